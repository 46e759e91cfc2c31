/* frame.h: one request or response of the remoting protocol.
 *
 *   | u32 size of the rest | u8 encoding | u24 header size | header | body |
 *
 * The header is JSON or binary. Both carry the same things, named fields above all. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum frame_encoding {
    FRAME_JSON = 0,
    FRAME_BINARY = 1
};

enum {
    FRAME_FLAG_RESPONSE = 1,
    FRAME_FLAG_ONE_WAY = 2
};

enum {
    FRAME_BYTES_MAX = 16 * 1024 * 1024,
    FRAME_HEADER_BYTES_MAX = 2 * 1024 * 1024, /* room for the ids of the largest batch */
    FRAME_FIELDS_MAX = 64,
    FRAME_VERSION = 513, /* the RocketMQ release whose protocol we speak: 5.5.0 */
};

struct field {
    struct bytes name;
    struct bytes value;
};

struct frame {
    enum frame_encoding encoding;
    int32_t code;
    struct bytes language; /* of the sender, by name; may be empty */
    int32_t version;
    int32_t opaque; /* chosen by the requester, echoed in the response */
    int32_t flag;
    struct bytes remark;
    struct bytes body;
    size_t field_count;
    struct field fields[FRAME_FIELDS_MAX];
};

/* For a decoder. False if the frame has no room for another. */
static inline bool frame_push_field(struct frame *frame, struct bytes name, struct bytes value)
{
    if (frame->field_count == FRAME_FIELDS_MAX)
        return false;
    frame->fields[frame->field_count++] = (struct field){name, value};
    return true;
}

/* Sets `*size` to the whole size of the frame that starts `input`, or to 0 if too little has
 * arrived to tell. Fails on a size that no frame may have. */
enum status frame_measure(struct bytes input, size_t *size, struct error *error);

/* Decodes exactly one frame. `frame` points into `input` and into `scratch`, which is
 * overwritten, and lasts until either changes. */
enum status frame_decode(struct bytes input, struct frame *frame, struct buffer *scratch,
                         struct error *error);

/* A frame's language as a constant that every client can read: "OTHER" if it is unknown. */
const char *frame_language_name(struct bytes language);

/* `data` is NULL if there is no such field. */
struct bytes frame_field(const struct frame *frame, struct bytes name);

/* False, leaving `*value` alone, if the field is missing or no integer. */
bool frame_field_i64(const struct frame *frame, struct bytes name, int64_t *value);

/* Writes a frame straight into `out`, in this order:
 *
 *   frame_begin, any frame_add*, frame_begin_body, any appends to `out`, frame_end
 *
 * Without a body, frame_begin_body may be left out. */
struct frame_writer {
    struct buffer *out;
    enum frame_encoding encoding;
    size_t start;
    size_t fields_start;
    bool in_body;
};

struct frame_head {
    enum frame_encoding encoding;
    int32_t code;
    int32_t opaque;
    int32_t flag;
    struct bytes remark;
};

struct frame_writer frame_begin(struct buffer *out, struct frame_head head);
void frame_add(struct frame_writer *writer, struct bytes name, struct bytes value);
void frame_add_i64(struct frame_writer *writer, struct bytes name, int64_t value);
void frame_begin_body(struct frame_writer *writer);
void frame_end(struct frame_writer *writer);
