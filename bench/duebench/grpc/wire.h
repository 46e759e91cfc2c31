/* wire.h: protobuf's wire format, written in place and read without copying. A generated codec
 * would cost more processor time for each message than the broker does. */
#pragma once

#include "base/buffer.h"

void wire_put_number(struct buffer *out, uint32_t field, uint64_t value);
void wire_put_bytes(struct buffer *out, uint32_t field, struct bytes value);

/* A field whose value is all that is appended until wire_end, which takes what this returns. */
size_t wire_begin(struct buffer *out, uint32_t field);
void wire_end(struct buffer *out, size_t begun);

/* A Resource, which names a topic or a group; and a Timestamp or a Duration. */
void wire_put_name(struct buffer *out, uint32_t field, const char *name);
void wire_put_time(struct buffer *out, uint32_t field, uint64_t ms);

/* The first such field of the message. Empty or 0 if it is absent, or the message is malformed. */
struct bytes wire_bytes(struct bytes message, uint32_t field);
uint64_t wire_number(struct bytes message, uint32_t field);
