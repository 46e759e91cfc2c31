#include "bench/duebench/send_template.h"

#include "base/pack.h"
#include "proto/model/properties.h"
#include "proto/remoting/codes.h"
#include "proto/remoting/json_text.h"

/* Each blank is as wide as its value, and looks like nothing else in a header. */
#define BLANK_OPAQUE   "<opaque"
#define BLANK_BORN     "<born_time__>"
#define BLANK_DUE      "<due_time___>"
#define BLANK_SEQUENCE "<sequence______>"
#define BLANK_ID       "<resend_id_____>"
#define BLANK_KEY      "<key_____>"

#define CANCEL_BODY "-"

/* A cancel's UNIQ_KEY is this plus its key: unlike any message's, and the same in a retry. */
#define CANCEL_SEQUENCE_BASE ((uint64_t)1 << 63)

enum {
    OPAQUE_BASE = SEND_TEMPLATE_SLOTS_MAX, /* gives every slot index seven digits */
    BINARY_OPAQUE_AT = 13, /* after the sizes, the code, the language and the version */
    ENTRY_BODY_AT = 20,    /* after the size, twelve zeros and the body's size */
};

/* Not by frame_begin: a broker should be timed on the very bytes that Java sends. */
static void write_json(struct buffer *out, const struct field *fields, size_t count)
{
    pack_u64(out, 0);
    buffer_printf(out, "{\"code\":%d,\"extFields\":", REQUEST_SEND_V2);
    for (size_t i = 0; i < count; i++) {
        pack_u8(out, i ? ',' : '{');
        json_text_append(out, fields[i].name);
        pack_u8(out, ':');
        json_text_append(out, fields[i].value);
    }
    buffer_printf(out,
                  "},\"flag\":0,\"language\":\"JAVA\",\"opaque\":" BLANK_OPAQUE
                  ",\"serializeTypeCurrentRPC\":\"JSON\",\"version\":%d}",
                  FRAME_VERSION);
    pack_at(out->data + 4, out->size - 8, 4);
}

static void write_binary(struct buffer *out, const struct field *fields, size_t count)
{
    struct frame_writer writer =
        frame_begin(out, (struct frame_head){.encoding = FRAME_BINARY, .code = REQUEST_SEND_V2});
    for (size_t i = 0; i < count; i++)
        frame_add(&writer, fields[i].name, fields[i].value);
    frame_end(&writer);
}

/* 0 if the template has none. */
static size_t find_blank(const struct send_template *send_template, struct bytes blank)
{
    const uint8_t *found =
        memmem(send_template->frame.data, send_template->frame.size, blank.data, blank.size);
    return found ? (size_t)(found - send_template->frame.data) : 0;
}

static void find_blanks(struct send_template *send_template)
{
    send_template->opaque_at =
        send_template->binary ? BINARY_OPAQUE_AT : find_blank(send_template, BYTES(BLANK_OPAQUE));
    send_template->born_at = find_blank(send_template, BYTES(BLANK_BORN));
    send_template->due_at = find_blank(send_template, BYTES(BLANK_DUE));
    send_template->key_at = find_blank(send_template, BYTES(BLANK_KEY));
    send_template->sequence_at = find_blank(send_template, BYTES(BLANK_SEQUENCE));
    send_template->id_at = find_blank(send_template, BYTES(BLANK_ID));
}

static void write_schedule(struct buffer *properties, enum send_kind kind)
{
    if (kind == SEND_CANCEL)
        properties_append(properties, BYTES(PROPERTY_DUE_CANCEL), BYTES("order-" BLANK_KEY));
    else if (kind != SEND_PLAIN)
        properties_append(properties, BYTES(PROPERTY_DELIVER_MS), BYTES(BLANK_DUE));
    if (kind == SEND_REPEAT)
        properties_append(properties, BYTES(PROPERTY_DUE_EVERY), BYTES("10ms"));
    if (kind == SEND_KEYED_TIMER || kind == SEND_REPEAT)
        properties_append(properties, BYTES(PROPERTY_DUE_KEY), BYTES("order-" BLANK_KEY));
}

/* What a client adds to every message by itself. */
static void write_client_properties(struct buffer *properties, const struct options *options,
                                    const struct checker *checker, enum send_kind kind)
{
    struct buffer key = {0};
    buffer_append_hex(&key, checker->salt, 16);
    buffer_append(&key, BYTES(BLANK_SEQUENCE));
    properties_append(properties, BYTES(PROPERTY_UNIQUE_KEY), buffer_bytes(&key));
    /* The same text as the UNIQ_KEY, as libduemq sends it. */
    if (kind == SEND_KEYED_TIMER && options->ids) {
        key.size -= BYTES(BLANK_SEQUENCE).size;
        buffer_append(&key, BYTES(BLANK_ID));
        properties_append(properties, BYTES(PROPERTY_DUE_ID), buffer_bytes(&key));
    }
    properties_append(properties, BYTES("WAIT"), BYTES("true"));
    buffer_deinit(&key);
}

void send_template_init_entry(struct send_template *send_template, const struct options *options,
                              const struct checker *checker, enum send_kind kind)
{
    *send_template = (struct send_template){.kind = kind, .is_entry = true};
    write_schedule(&send_template->frame, kind);
    if (!options->bare)
        write_client_properties(&send_template->frame, options, checker, kind);
    find_blanks(send_template);
}

void send_template_init(struct send_template *send_template, const struct target *target,
                        const char *topic, uint32_t queue, const struct checker *checker,
                        enum send_kind kind)
{
    char queue_text[12];
    (void)snprintf(queue_text, sizeof(queue_text), "%u", queue);
    struct buffer properties = {0};
    write_schedule(&properties, kind);
    write_client_properties(&properties, target->options, checker, kind);

    const struct login *login = &target->options->login;
    const struct field fields[] = {
        {BYTES(FIELD_ACCESS_KEY), bytes_of_text(login->user)},
        {BYTES(FIELD_SIGNATURE), BYTES(SIGNATURE_BLANK)},
        {BYTES("a"), BYTES(TARGET_GROUP)},
        {BYTES("b"), bytes_of_text(topic)},
        {BYTES("c"), BYTES(DEFAULT_TOPIC)},
        {BYTES("d"), BYTES("4")}, /* queues, should the topic not exist */
        {BYTES("e"), bytes_of_text(queue_text)},
        {BYTES("f"), BYTES("0")}, /* system flag */
        {BYTES("g"), BYTES(BLANK_BORN)},
        {BYTES("h"), BYTES("0")}, /* user flag */
        {BYTES("i"), buffer_bytes(&properties)},
        {BYTES("j"), BYTES("0")},     /* times consumed */
        {BYTES("k"), BYTES("false")}, /* unit mode */
        {BYTES("m"), BYTES("false")}, /* batch */
        {BYTES("n"), bytes_of_text(target->name)},
    };
    *send_template = (struct send_template){.kind = kind, .binary = target->options->binary};
    size_t first = login->user[0] ? 0 : 2;
    (send_template->binary ? write_binary : write_json)(&send_template->frame, fields + first,
                                                        COUNT_OF(fields) - first);
    size_t body_bytes = kind == SEND_CANCEL ? BYTES(CANCEL_BODY).size : checker->body_bytes;
    pack_at(send_template->frame.data, send_template->frame.size - 4 + body_bytes, 4);
    buffer_deinit(&properties);
    find_blanks(send_template);
}

void send_template_deinit(struct send_template *send_template)
{
    buffer_deinit(&send_template->frame);
}

static inline void fill_blank(uint8_t *at, struct bytes blank, uint64_t value, unsigned base)
{
    for (size_t i = blank.size; i > 0; value /= base)
        at[--i] = (uint8_t) "0123456789ABCDEF"[value % base];
    ASSERT(value == 0);
}

/* Makes room for a request or an entry, and says where its body and its copy of `frame` go. */
static uint8_t *lay_out(const struct send_template *send_template, struct buffer *out,
                        size_t body_bytes, uint8_t **body)
{
    size_t frame_bytes = send_template->frame.size;
    if (!send_template->is_entry) {
        uint8_t *request = buffer_extend(out, frame_bytes + body_bytes);
        *body = request + frame_bytes;
        return request;
    }

    size_t size = ENTRY_BODY_AT + body_bytes + 2 + frame_bytes;
    uint8_t *entry = memset(buffer_extend(out, size), 0, ENTRY_BODY_AT);
    *body = entry + ENTRY_BODY_AT;
    pack_at(entry, size, 4);
    pack_at(*body - 4, body_bytes, 4);
    pack_at(*body + body_bytes, frame_bytes, 2);
    return *body + body_bytes + 2;
}

struct stamp send_template_fill(const struct send_template *send_template, struct buffer *out,
                                struct checker *checker, uint32_t slot_index, uint64_t born_ms,
                                const struct send_spec *spec)
{
    ASSERT(spec->kind == send_template->kind);
    bool cancels = send_template->kind == SEND_CANCEL;
    size_t body_bytes = cancels ? BYTES(CANCEL_BODY).size : checker->body_bytes;
    uint8_t *body;
    uint8_t *request = lay_out(send_template, out, body_bytes, &body);
    memcpy(request, send_template->frame.data, send_template->frame.size);

    struct stamp stamp = {0};
    if (cancels)
        memcpy(body, CANCEL_BODY, body_bytes);
    else
        stamp = checker_issue(checker, spec->due_ms, body);
    if (send_template->due_at)
        fill_blank(request + send_template->due_at, BYTES(BLANK_DUE), spec->due_ms, 10);
    if (send_template->key_at)
        fill_blank(request + send_template->key_at, BYTES(BLANK_KEY), spec->key, 10);
    uint64_t sequence = cancels ? CANCEL_SEQUENCE_BASE + spec->key : stamp.sequence;
    if (send_template->sequence_at)
        fill_blank(request + send_template->sequence_at, BYTES(BLANK_SEQUENCE), sequence, 16);
    if (send_template->id_at)
        fill_blank(request + send_template->id_at, BYTES(BLANK_ID), sequence, 16);
    if (send_template->is_entry)
        return stamp;

    if (send_template->binary)
        pack_at(request + send_template->opaque_at, OPAQUE_BASE + slot_index, 4);
    else
        fill_blank(request + send_template->opaque_at, BYTES(BLANK_OPAQUE),
                   OPAQUE_BASE + slot_index, 10);
    fill_blank(request + send_template->born_at, BYTES(BLANK_BORN), born_ms, 10);
    return stamp;
}

int32_t send_template_opaque(uint32_t slot_index)
{
    return (int32_t)(OPAQUE_BASE + slot_index);
}

uint32_t send_template_slot_index(const struct frame *response)
{
    return (uint32_t)response->opaque - OPAQUE_BASE;
}
