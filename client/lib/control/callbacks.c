/* callbacks.c: making, changing and deleting callbacks. The first broker group makes a change, and
 * the others get a copy of its result, so that all have the same secret. */
#include "client/lib/arguments.h"
#include "client/lib/control/control_request.h"
#include "proto/remoting/codes.h"

struct callback_change {
    const char *name;
    const char *mode;
    const char *settings;
    struct control_answer answer; /* of the first broker group */
};

static enum due_status change_in_group(void *context, struct masters *masters,
                                       struct masters_group *group, struct due_error *error)
{
    struct callback_change *change = context;
    struct control_request request = {.code = REQUEST_DUE_CALLBACK_SET, .is_change = true};
    control_add_text(&request, "group", change->name);
    if (group == masters->items) {
        control_add_text(&request, "mode", change->mode);
        control_add_text(&request, "keys", change->settings);
        DUE_TRY(control_call(masters, group, &request, &change->answer.response, error));
        return control_answer_parse_after_change(&change->answer, error);
    }
    struct bytes definition = json_value_text(json_value_member(change->answer.root, "definition"));
    if (!definition.size)
        return DUE_NOT_FOUND; /* as the first has said, in `error` */
    control_add_text(&request, "mode", "copy");
    request.fields[request.count++] = (struct field){BYTES("definition"), definition};
    return control_call(masters, group, &request, NULL, error);
}

enum due_status due_callback_set(struct due_client *client, const char *name,
                                 enum due_callback_mode mode, const char *settings,
                                 char secret[DUE_SECRET_BYTES], struct due_error *error)
{
    static const char *const modes[] = {[DUE_CALLBACK_PUT] = "put",
                                        [DUE_CALLBACK_PATCH] = "patch",
                                        [DUE_CALLBACK_ROTATE] = "rotate"};
    if (secret)
        secret[0] = '\0';
    DUE_TRY(arguments_check_name("callback", name, GROUP_BYTES_MAX, error));
    if ((size_t)mode >= COUNT_OF(modes))
        return fail(error, DUE_INVALID, "the mode is not an enum due_callback_mode");
    struct callback_change change = {name, modes[mode], .settings = settings ? settings : "{}"};
    enum due_status status = control_each_group(client, true, change_in_group, &change, error);
    struct json_value callback = json_value_member(change.answer.root, "callback");
    if (secret)
        (void)snprintf(secret, DUE_SECRET_BYTES, "%.*s",
                       BYTES_ARG(json_value_text(json_value_member(callback, "secret"))));
    control_answer_deinit(&change.answer);
    return status;
}

enum due_status due_callback_delete(struct due_client *client, const char *name,
                                    struct due_error *error)
{
    struct control_request request = {.code = REQUEST_DUE_CALLBACK_DELETE, .is_change = true};
    DUE_TRY(arguments_check_name("callback", name, GROUP_BYTES_MAX, error));
    control_add_text(&request, "group", name);
    return control_call_all(client, &request, error);
}
