/* commands.c: an operator's commands to a node. */
#include "broker/ops/node.h"
#include "broker/remoting/handlers.h"
#include "broker/remoting/json.h"

static void encode_target(const struct op_caller *caller, const void *result,
                          uint64_t wait_position)
{
    const struct address *target = result;
    struct frame_writer reply = reply_begin(reply_to(caller, wait_position), RESPONSE_OK);
    frame_add(&reply, BYTES("node"), bytes_of_text(address_show(*target).text));
    frame_end(&reply);
}

enum status handle_node_command(struct request *request, struct error *error)
{
    enum op_id op = request->head.op;
    struct node_command command = {request->head, request_field(request, "node"),
                                   request_flag(request, "force")};
    if (op == OP_DETACH)
        TRY(request_text(request, "node", &command.node, error));
    if (op == OP_DRAIN)
        TRY(request_text(request, "brokerName", &command.node, error));
    return request_run(request, &command.head, op == OP_SWITCH_OVER ? encode_target : encode_json,
                       error);
}
