#include "broker/ops/moves.h"

#include "broker/core/moves/members.h"
#include "broker/ops/handlers.h"
#include "broker/ops/json_report.h"

uint64_t moves_taken_ms(const struct ops *ops)
{
    return ops->core->moves.taken_ms;
}

static json_t *describe_member(struct member member, bool answers, const struct move_report *report)
{
    static const char *const states[] = {[MEMBER_JOINED] = "joined",
                                         [MEMBER_BALANCED] = "balanced",
                                         [MEMBER_DRAINING] = "draining",
                                         [MEMBER_DRAINED] = "drained"};
    json_t *object = json_pack("{sosssb}", "brokerName", json_of_bytes(member.name), "state",
                               states[member.state], "answers", answers);
    if (member.heir.size)
        json_object_set_new(object, "heir", json_of_bytes(member.heir));
    if (!report)
        return object;
    report_set_count(object, "topicsLeft", report->topics_left);
    report_set_count(object, "pending", report->pending);
    report_set_count(object, "given", report->given);
    report_set_count(object, "taken", report->taken);
    if (report->waits_for.size)
        json_object_set_new(object, "waitsFor", json_of_bytes(report->waits_for));
    return object;
}

/* A group has finished only if it says so knowing all the commands that this one knows. */
json_t *moves_report(struct core *core)
{
    struct buffer own = {0};
    move_report_encode(&own, core);
    json_t *groups = json_array();
    bool commanded = false;
    bool finished = true;
    MEMBERS_EACH(member, core_members(core))
    {
        const struct topology_group *group = topology_group(&core->topology, member.name);
        bool is_own = bytes_equal(member.name, core_name(core));
        struct move_report report;
        bool known = (is_own || group) &&
                     move_report_decode(buffer_bytes(is_own ? &own : &group->report), &report);
        json_array_append_new(groups, describe_member(member, is_own || (group && group->answers),
                                                      known ? &report : NULL));
        commanded |= member.state != MEMBER_JOINED;
        finished &= member.state == MEMBER_DRAINED ||
                    (member.state != MEMBER_DRAINING && known && !report.topics_left &&
                     members_agree(core_members(core), report.members));
    }
    buffer_deinit(&own);
    return json_pack("{sbso}", "active", commanded && !finished, "groups", groups);
}

enum status op_rebalance(struct op_call *call, struct error *error)
{
    TRY(cluster_rebalance(call->ops->cluster, error));
    op_audit(call, "began a rebalance");
    return op_answer_json(call, moves_report(call->core));
}

enum status op_drain(struct op_call *call, struct error *error)
{
    const struct node_command *command = REQUEST_OF(call, struct node_command);
    if (!name_is_valid(command->node))
        return error_set(error, STATUS_INVALID, "\"%s\" is not the name of a broker group",
                         bytes_show(command->node).text);
    TRY(cluster_drain(call->ops->cluster, command->node, command->force, error));
    op_audit(call, "began to drain the group %.*s%s", BYTES_ARG(command->node),
             command->force ? ", force=true" : "");
    return op_answer_json(call, moves_report(call->core));
}
