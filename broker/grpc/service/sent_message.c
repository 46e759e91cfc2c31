/* sent_message.c: a message as a producer sends it. The limits are RocketMQ's. */
#include "broker/grpc/refusal.h"
#include "broker/grpc/service/message.h"

enum {
    USER_PROPERTIES_MAX = 128,
    USER_BYTES_MAX = 16 * KIB, /* of user properties, tag and keys together */
    KEYS_MAX = 4096,
    MESSAGE_GROUP_BYTES_MAX = 63,
    MESSAGE_ID_BYTES_MAX = 255,
    TRACE_CONTEXT_BYTES_MAX = 4 * KIB,
    LIKELY_SECONDS_MIN = 1000000000, /* as seconds since 1970, the year 2001 */
};

static bool has_control_character(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < ' ' || text.data[i] == 0x7f)
            return true;
    return false;
}

static bool is_plain_text(struct bytes text, size_t bytes_max)
{
    return bytes_trim(text).size > 0 && text.size <= bytes_max && !has_control_character(text);
}

static enum status refuse_text(struct rpc *rpc, Pb__Code code, const char *what, struct bytes text,
                               const char *rule, struct error *error)
{
    error_set(error, STATUS_INVALID, "\"%s\" is not a valid %s", bytes_show(text).text, what);
    return refuse_with(rpc, code, error_hint(error, "%s, and no control characters", rule));
}

static enum status check_sizes(struct rpc *rpc, const Pb__SentMessage *sent, struct error *error)
{
    const Pb__SentProperties *system = sent->system_properties;
    size_t size = system->tag.len;
    for (size_t i = 0; i < system->n_keys; i++)
        size += system->keys[i].len;
    for (size_t i = 0; i < sent->n_user_properties; i++)
        size += sent->user_properties[i]->name.len + sent->user_properties[i]->value.len;
    if (size > USER_BYTES_MAX || sent->n_user_properties > USER_PROPERTIES_MAX ||
        system->n_keys > KEYS_MAX)
        return refuse_with(
            rpc, PB__CODE__MESSAGE_PROPERTIES_TOO_LARGE,
            error_set(error, STATUS_INVALID,
                      "a message has at most %d properties and %d keys, of %d bytes with its tag",
                      USER_PROPERTIES_MAX, KEYS_MAX, USER_BYTES_MAX));

    size_t body_bytes_max = rpc->grpc->settings->body_bytes_max;
    if (sent->body.len > body_bytes_max)
        return refuse_with(rpc, PB__CODE__MESSAGE_BODY_TOO_LARGE,
                           error_set(error, STATUS_INVALID,
                                     "a body of %zu bytes is over the limit of %zu", sent->body.len,
                                     body_bytes_max));
    return STATUS_OK;
}

static enum status add_user_property(struct rpc *rpc, const Pb__Property *property,
                                     struct buffer *out, struct error *error)
{
    const Pb__Code code = PB__CODE__ILLEGAL_MESSAGE_PROPERTY_KEY;
    struct bytes name = bytes_of_pb(property->name);
    struct bytes value = bytes_of_pb(property->value);
    if (is_system_property(name))
        return refuse_with(
            rpc, code,
            error_set(error, STATUS_INVALID, "the property %s is reserved", bytes_show(name).text));
    if (!is_plain_text(name, USER_BYTES_MAX) || has_control_character(value))
        return refuse_text(rpc, code, "property", name, "give a name and a value", error);
    properties_append(out, name, value);
    return STATUS_OK;
}

static enum status add_keys(struct rpc *rpc, const Pb__SentProperties *system, struct buffer *out,
                            struct error *error)
{
    struct buffer keys = {0};
    for (size_t i = 0; i < system->n_keys; i++)
        if (!is_plain_text(bytes_of_pb(system->keys[i]), USER_BYTES_MAX))
            return refuse_text(rpc, PB__CODE__ILLEGAL_MESSAGE_KEY, "key",
                               bytes_of_pb(system->keys[i]), "use more than white space", error);
    for (size_t i = 0; i < system->n_keys; i++) {
        buffer_append(&keys, i ? BYTES(" ") : BYTES(""));
        buffer_append(&keys, bytes_of_pb(system->keys[i]));
    }
    if (keys.size)
        properties_append(out, BYTES(PROPERTY_KEYS), buffer_bytes(&keys));
    buffer_deinit(&keys);
    return STATUS_OK;
}

static void add_if_given(struct buffer *out, struct bytes name, struct bytes value)
{
    if (value.size)
        properties_append(out, name, value);
}

static enum status add_texts(struct rpc *rpc, const Pb__SentProperties *system, struct buffer *out,
                             struct error *error)
{
    struct bytes id = bytes_of_pb(system->message_id);
    struct bytes tag = bytes_of_pb(system->tag);
    struct bytes group = bytes_of_pb(system->message_group);
    struct bytes trace = bytes_of_pb(system->trace_context);
    if (!is_plain_text(id, MESSAGE_ID_BYTES_MAX))
        return refuse_text(rpc, PB__CODE__ILLEGAL_MESSAGE_ID, "message id", id,
                           "use 1 to 255 bytes", error);
    if (tag.size && (!is_plain_text(tag, USER_BYTES_MAX) || bytes_contain(tag, '|')))
        return refuse_text(rpc, PB__CODE__ILLEGAL_MESSAGE_TAG, "tag", tag,
                           "use more than white space, no |", error);
    if (group.size && !is_plain_text(group, MESSAGE_GROUP_BYTES_MAX))
        return refuse_text(rpc, PB__CODE__ILLEGAL_MESSAGE_GROUP, "message group", group,
                           "use 1 to 63 bytes", error);
    if (trace.size && !is_plain_text(trace, TRACE_CONTEXT_BYTES_MAX))
        return refuse_text(rpc, PB__CODE__BAD_REQUEST, "trace context", trace,
                           "use at most 4,096 bytes", error);
    add_if_given(out, BYTES(PROPERTY_UNIQUE_KEY), id);
    add_if_given(out, BYTES(PROPERTY_TAGS), tag);
    add_if_given(out, BYTES(PROPERTY_MESSAGE_GROUP), group);
    add_if_given(out, BYTES(PROPERTY_TRACE_CONTEXT), trace);
    return STATUS_OK;
}

/* A timestamp has a unit, so a tiny one is just in the past, which 0 says. One that looks like
 * today's time in seconds is still refused later, since most SDKs take it as a plain number. */
static int64_t delivery_ms_of(const Pb__Time *timestamp)
{
    int64_t delivery_ms = pb_time_ms(timestamp);
    return delivery_ms < LIKELY_SECONDS_MIN ? 0 : delivery_ms;
}

/* gRPC has no producer groups, so the topic's name stands for the group of all its producers. */
static void add_transaction(const Pb__SentMessage *sent, struct buffer *out)
{
    const Pb__Time *first_check = sent->system_properties->orphaned_transaction_recovery_duration;
    properties_append(out, BYTES(PROPERTY_TRANSACTION), BYTES("true"));
    properties_append(out, BYTES(PROPERTY_PRODUCER_GROUP), pb_name(sent->topic));
    if (first_check)
        properties_append_i64(out, BYTES(PROPERTY_FIRST_CHECK), first_check->seconds);
}

enum status message_from_pb(struct rpc *rpc, const Pb__SentMessage *sent, struct buffer *properties,
                            struct message *message, struct error *error)
{
    const Pb__SentProperties *system = sent->system_properties;
    if (!system)
        return error_set(error, STATUS_INVALID, "the message has no system properties");
    if (system->body_encoding == PB__ENCODING__GZIP)
        return error_set(error, STATUS_UNSUPPORTED, "send the body with the encoding IDENTITY");
    TRY(check_sizes(rpc, sent, error));

    properties->size = 0;
    for (size_t i = 0; i < sent->n_user_properties; i++)
        TRY(add_user_property(rpc, sent->user_properties[i], properties, error));
    if (!sent->body.len &&
        !properties_find(buffer_bytes(properties), BYTES(PROPERTY_DUE_CANCEL)).size)
        return refuse_with(rpc, PB__CODE__MESSAGE_BODY_EMPTY,
                           error_set(error, STATUS_INVALID, "the message's body is empty"));
    TRY(add_texts(rpc, system, properties, error));
    TRY(add_keys(rpc, system, properties, error));
    if (system->delivery_timestamp)
        properties_append_i64(properties, BYTES(PROPERTY_DELIVER_MS),
                              delivery_ms_of(system->delivery_timestamp));
    if (system->message_type == PB__MESSAGE_TYPE__TRANSACTION)
        add_transaction(sent, properties);

    int64_t born_ms = system->born_timestamp ? pb_time_ms(system->born_timestamp) : 0;
    *message = (struct message){
        .born_ms =
            born_ms > 0 ? (uint64_t)born_ms : clock_wall_ms(rpc->grpc->server->options.clock),
        .properties = buffer_bytes(properties),
        .body = bytes_of_pb(sent->body),
    };
    return STATUS_OK;
}
