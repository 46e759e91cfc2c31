/* rights_report.c: who the caller is and what it may do, so that a page offers nothing else. */
#include "broker/ops/handlers.h"
#include "broker/ops/json_report.h"

static void set_right(json_t *report, const char *name, enum status check)
{
    json_object_set_new(report, name, json_boolean(check == STATUS_OK));
}

enum status op_rights(struct op_call *call, struct error *error)
{
    (void)error;
    const struct access *access = call->ops->access;
    const struct principal *caller = &call->caller.principal;
    struct bytes topic = call->request->topic;
    struct bytes group = call->request->group;
    struct error refusal;

    json_t *report = json_object();
    if (caller->user[0] || caller->knows_secret)
        json_object_set_new(report, "user",
                            json_string(caller->user[0] ? caller->user : SECRET_USER));
    set_right(report, "admin", access_check_admin(access, caller, &refusal));
    if (topic.data) {
        set_right(report, "send", access_check_topic(access, caller, RIGHT_SEND, topic, &refusal));
        set_right(report, "read", access_check_topic(access, caller, RIGHT_READ, topic, &refusal));
    }
    if (group.data) {
        set_right(report, "consume", access_check_group(access, caller, group, &refusal));
        set_right(report, "clear", access_check_dead_letters(access, caller, group, &refusal));
    }
    return op_answer_json(call, report);
}
