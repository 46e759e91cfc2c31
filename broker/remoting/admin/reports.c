/* reports.c: the requests for DueMQ's own reports, whose bodies are JSON. */
#include "broker/ops/reports.h"

#include "broker/remoting/handlers.h"
#include "broker/remoting/json.h"

static void encode_share(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    reply_json_share(reply_to(caller, wait_position), json_incref((json_t *)result));
}

enum status handle_report(struct request *request, struct error *error)
{
    struct report_request report = {
        {request->head.op, request_field(request, "topic"), request_field(request, "group")},
        request_i64_or(request, "from", 0)};
    bool counts_timers = report.head.op == OP_STATUS || report.head.op == OP_LIST_TOPICS;
    return request_run(request, &report.head, counts_timers ? encode_share : encode_json, error);
}
