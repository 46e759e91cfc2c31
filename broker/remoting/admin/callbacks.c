/* callbacks.c: making, changing and listing callbacks. */
#include "broker/ops/callbacks.h"

#include "broker/remoting/handlers.h"
#include "broker/remoting/json.h"

enum status handle_callbacks(struct request *request, struct error *error)
{
    struct op_request list = {OP_LIST_CALLBACKS, .group = request_field(request, "group")};
    return request_run(request, &list, encode_json, error);
}

static void encode_result(const struct op_caller *caller, const void *answer,
                          uint64_t wait_position)
{
    const struct callback_result *result = answer;
    reply_json(reply_to(caller, wait_position),
               json_pack("{sOso}", "callback", result->report, "definition",
                         json_of_bytes(result->definition)));
}

enum status handle_set_callback(struct request *request, struct error *error)
{
    struct set_callback_request set = {request->head,
                                       .definition = request_field(request, "definition")};
    struct bytes mode;
    TRY(request_text(request, "mode", &mode, error));
    while (!bytes_equal(mode, bytes_of_text(callback_change_names[set.change])))
        if (++set.change == CALLBACK_CHANGE_COUNT)
            return error_set(error, STATUS_INVALID, "mode must be put, patch, rotate or copy");

    struct bytes keys = request_field(request, "keys");
    if (keys.size)
        set.keys = json_loadb((const char *)keys.data, keys.size, JSON_REJECT_DUPLICATES, NULL);
    enum status status = keys.size && !json_is_object(set.keys)
                             ? error_set(error, STATUS_INVALID, "keys is not a JSON object")
                             : request_run(request, &set.head, encode_result, error);
    json_decref(set.keys);
    return status;
}
