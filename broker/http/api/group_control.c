/* group_control.c: pausing a consumer group, setting its retries and back-off, and replaying. */
#include "broker/ops/consume/group_control.h"

#include "base/time/instant.h"
#include "broker/http/routes.h"
#include "broker/ops/reports.h"

static struct optional_number read_number(const struct exchange *exchange, const char *member)
{
    const json_t *value = json_object_get(exchange->body, member);
    return (struct optional_number){value != NULL, json_is_true(value) + json_integer_value(value)};
}

/* A value may be given as text or in milliseconds. Sets `*text` to the first, which may be empty.
 */
static enum status read_either(const struct exchange *exchange, const char *member,
                               const char *ms_member, struct bytes *text,
                               struct optional_number *ms, struct error *error)
{
    *text = exchange_text(exchange, member);
    *ms = read_number(exchange, ms_member);
    if (text->size && ms->given)
        return error_set(error, STATUS_INVALID, "give only one of %s and %s", member, ms_member);
    return STATUS_OK;
}

static enum status read_wait(const struct exchange *exchange, const char *member,
                             const char *ms_member, struct optional_number *wait_ms,
                             struct error *error)
{
    struct bytes text;
    uint64_t duration_ms = 0;
    TRY(read_either(exchange, member, ms_member, &text, wait_ms, error));
    TRY(exchange_duration(exchange, member, &duration_ms, error));
    if (text.size)
        *wait_ms = (struct optional_number){true, (int64_t)min_u64(duration_ms, INT64_MAX)};
    return STATUS_OK;
}

static enum status read_replay(const struct exchange *exchange, struct optional_number *from_ms,
                               struct error *error)
{
    struct bytes text;
    TRY(read_either(exchange, "replayFrom", "replayFromMs", &text, from_ms, error));
    if (!text.size)
        return STATUS_OK;
    uint64_t instant_ms = bytes_equal(text, BYTES("end")) ? INT64_MAX : 0;
    enum status status = STATUS_OK;
    if (!instant_ms && !bytes_equal(text, BYTES("beginning"))) {
        struct zones database = {.source = exchange->http->options.zones};
        status =
            instant_parse(text, &(struct instant_zones){.database = &database}, &instant_ms, error);
        zones_deinit(&database);
    }
    *from_ms = (struct optional_number){true, (int64_t)instant_ms};
    return status == STATUS_OK
               ? STATUS_OK
               : error_wrap(error, "replayFrom is a time, \"beginning\" or \"end\"");
}

static void encode_group(struct exchange *exchange, const void *report)
{
    exchange_reply_json(exchange,
                        json_incref(json_array_get(json_object_get(report, "groups"), 0)));
}

static void note_changed(struct exchange *exchange, const void *result)
{
    (void)result;
    exchange->cursor = 1;
}

/* A refusal would say that nothing was changed. */
static void reply_without_group(struct exchange *exchange, const struct op_refusal *refusal)
{
    (void)refusal;
    exchange_reply_empty(exchange, NULL);
}

/* It runs twice: to make the change, and then to show the group. */
enum status serve_control_group(struct exchange *exchange, struct error *error)
{
    if (exchange->cursor) {
        struct report_request show = {.head = exchange_op(exchange, OP_LIST_GROUPS)};
        exchange->on_refusal = reply_without_group;
        return exchange_call(exchange, &show.head, encode_group);
    }
    struct control_group_request request = {.head = exchange_op(exchange, OP_CONTROL_GROUP),
                                            .paused = read_number(exchange, "paused"),
                                            .retries = read_number(exchange, "retries")};
    request.head.topic = exchange_text(exchange, "topic");
    TRY(read_wait(exchange, "backoff", "backoffMs", &request.backoff_ms, error));
    TRY(read_wait(exchange, "backoffMax", "backoffMaxMs", &request.backoff_max_ms, error));
    TRY(read_replay(exchange, &request.replay_from_ms, error));
    return exchange_call(exchange, &request.head, note_changed);
}
