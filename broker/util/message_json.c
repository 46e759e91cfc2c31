#include "broker/util/message_json.h"

#include "base/base64.h"
#include "base/pack.h"
#include "proto/model/decompress.h"
#include "proto/model/expiry.h"
#include "proto/model/properties.h"

enum member_type {
    MEMBER_TEXT,
    MEMBER_NUMBER,
    MEMBER_NUMBERS, /* joined by commas */
    MEMBER_FLAG,
    MEMBER_HIDDEN, /* the broker's bookkeeping */
};

/* Properties that become members of their own, or are hidden. */
static const struct lifted {
    const char *property;
    const char *member;
    enum member_type type;
} lifted[] = {
    {PROPERTY_UNIQUE_KEY, "id", MEMBER_TEXT},
    {PROPERTY_TAGS, "tag", MEMBER_TEXT},
    {PROPERTY_DUE_FIRED_KEY, "key", MEMBER_TEXT},
    {PROPERTY_DUE_KEY, "key", MEMBER_TEXT},
    {PROPERTY_DELIVER_MS, "dueMs", MEMBER_NUMBER},
    {PROPERTY_DUE_TIMES, "times", MEMBER_NUMBER},
    {PROPERTY_DUE_EVERY, "every", MEMBER_TEXT},
    {PROPERTY_DUE_CRON, "cron", MEMBER_TEXT},
    {PROPERTY_DUE_ZONE, "zone", MEMBER_TEXT},
    {PROPERTY_DUE_START, "start", MEMBER_TEXT},
    {PROPERTY_DUE_UNTIL, "until", MEMBER_TEXT},
    {PROPERTY_DUE_MISSED, "missed", MEMBER_TEXT},
    {PROPERTY_DUE_JITTER, "jitter", MEMBER_TEXT},
    {PROPERTY_DUE_JITTERED, "jittered", MEMBER_FLAG},
    {PROPERTY_DUE_EXPIRE, "expire", MEMBER_TEXT},
    {PROPERTY_EXPIRES_MS, "expiresMs", MEMBER_NUMBER},
    {PROPERTY_NEXT_MS, "nextMs", MEMBER_NUMBERS},
    {PROPERTY_IS_HELD, "held", MEMBER_FLAG},
    {PROPERTY_IS_DAMAGED, "damaged", MEMBER_FLAG},
    {PROPERTY_FAILURE, "reason", MEMBER_TEXT},
    {PROPERTY_CLUSTER, NULL, MEMBER_HIDDEN},
    {PROPERTY_FIRST_POP, NULL, MEMBER_HIDDEN},
    {PROPERTY_POP_PLACE, NULL, MEMBER_HIDDEN},
    {PROPERTY_RETRY_TOPIC, NULL, MEMBER_HIDDEN},
    {PROPERTY_ORIGIN_ID, NULL, MEMBER_HIDDEN},
    {PROPERTY_REGION, NULL, MEMBER_HIDDEN},
    {PROPERTY_FIRED_LEVEL, NULL, MEMBER_HIDDEN},
};

json_t *json_of_text(struct bytes text)
{
    json_t *string = json_of_bytes(text);
    if (string)
        return string;
    struct buffer replaced = {0};
    for (size_t i = 0; i < text.size; i++)
        buffer_append(&replaced,
                      text.data[i] < 0x80 ? bytes_of(&text.data[i], 1) : BYTES("\ufffd"));
    string = json_of_bytes(buffer_bytes(&replaced));
    buffer_deinit(&replaced);
    return string;
}

/* NULL if it is not to be shown. */
static json_t *member_of(enum member_type type, struct bytes value)
{
    int64_t number;
    if (type == MEMBER_TEXT)
        return json_of_text(value);
    if (type == MEMBER_FLAG)
        return json_true();
    if (type == MEMBER_NUMBER && bytes_to_i64(value, &number))
        return json_integer(number);
    if (type != MEMBER_NUMBERS)
        return NULL;
    json_t *numbers = json_array();
    while (bytes_to_i64(bytes_split(&value, ','), &number))
        json_array_append_new(numbers, json_integer(number));
    return numbers;
}

static void add_property(json_t *object, struct property property)
{
    for (const struct lifted *row = lifted; row < lifted + COUNT_OF(lifted); row++) {
        if (!bytes_equal(property.name, bytes_of_text(row->property)))
            continue;
        json_t *member = member_of(row->type, property.value);
        if (member)
            json_object_set_new(object, row->member, member);
        return;
    }
    json_t *name = json_of_text(property.name);
    json_object_setn_new(json_object_get(object, "properties"), json_string_value(name),
                         json_string_length(name), json_of_text(property.value));
    json_decref(name);
}

json_t *message_json(const struct delivery *delivery)
{
    json_t *object = json_pack("{sosIs{}}", "topic", json_of_text(delivery->topic), "queue",
                               (json_int_t)delivery->queue, "properties");
    struct bytes rest = delivery->message.properties;
    for (struct property property; properties_next(&rest, &property);)
        add_property(object, property);
    return object;
}

/* jansson would take a third of a second over 4 MB of control characters. */
static void write_string(struct buffer *out, struct bytes text)
{
    static const char letters[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                   ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
    size_t start = 0;
    buffer_reserve(out, text.size + 2);
    pack_u8(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        buffer_append(out, bytes_of(text.data + start, i - start));
        start = i + 1;
        if (letters[byte]) {
            buffer_append(out, bytes_of((char[]){'\\', letters[byte]}, 2));
        } else {
            buffer_append(out, BYTES("\\u00"));
            buffer_append_hex(out, byte, 2);
        }
    }
    buffer_append(out, bytes_after(text, start));
    pack_u8(out, '"');
}

static bool is_utf8(struct bytes text)
{
    uint8_t bits = 0;
    for (size_t i = 0; i < text.size; i++)
        bits |= text.data[i];
    json_t *copy = bits < 0x80 ? NULL : json_of_bytes(text);
    bool valid = bits < 0x80 || copy;
    json_decref(copy);
    return valid;
}

void message_json_write(struct buffer *out, json_t *object, const struct message *message,
                        size_t *inflation_bytes)
{
    struct bytes body = message->body;
    struct buffer inflated = {0};
    struct error error;
    bool compressed = message->system_flag & MESSAGE_COMPRESSED;
    if (compressed && decompress_body(&inflated, body, message->system_flag, *inflation_bytes,
                                      &error) == STATUS_OK) {
        body = buffer_bytes(&inflated);
        *inflation_bytes -= body.size;
        compressed = false;
    } else if (compressed) {
        json_object_set_new(object, "compression",
                            json_string(decompress_codec_name(message->system_flag)));
    }

    json_write(out, object);
    out->size--; /* the closing brace */
    if (!compressed && is_utf8(body)) {
        buffer_append(out, BYTES(",\"body\":"));
        write_string(out, body);
    } else {
        buffer_append(out, BYTES(",\"bodyBase64\":\""));
        base64_encode(out, body, BASE64_STANDARD);
        pack_u8(out, '"');
    }
    pack_u8(out, '}');
    buffer_deinit(&inflated);
}

json_t *message_json_received(const struct delivery *delivery)
{
    json_t *object = message_json(delivery);
    json_object_set_new(object, "attempt",
                        json_integer((json_int_t)delivery->message.reconsume_times + 1));
    return object;
}
