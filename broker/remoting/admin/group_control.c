/* group_control.c: pausing a consumer group, setting its retries and back-off, and replaying. */
#include "broker/ops/consume/group_control.h"

#include "broker/remoting/consume_handlers.h"

static enum status read_optional(const struct request *request, const char *name,
                                 struct optional_number *number, struct error *error)
{
    number->given = request_field(request, name).data != NULL;
    return number->given ? request_i64(request, name, &number->value, error) : STATUS_OK;
}

enum status handle_group_control(struct request *request, struct error *error)
{
    struct bytes paused = request_field(request, "paused");
    struct control_group_request control = {
        request->head, .paused = {paused.data != NULL, request_flag(request, "paused")}};
    control.head.topic = request_field(request, "topic");
    if (paused.data && !control.paused.value && !bytes_equal(paused, BYTES("false")))
        return error_set(error, STATUS_INVALID, "paused is true or false");
    TRY(read_optional(request, "retries", &control.retries, error));
    TRY(read_optional(request, "backoffMs", &control.backoff_ms, error));
    TRY(read_optional(request, "backoffMaxMs", &control.backoff_max_ms, error));
    TRY(read_optional(request, "replayFromMs", &control.replay_from_ms, error));
    return request_run(request, &control.head, encode_empty, error);
}
