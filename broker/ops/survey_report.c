/* survey_report.c: the reports of the other nodes. */
#include "broker/cluster/survey.h"
#include "broker/ops/handlers.h"
#include "broker/ops/json_report.h"

enum status op_survey(struct op_call *call, struct error *error)
{
    (void)error;
    const json_t *nodes = survey_nodes(call->ops->survey);
    return nodes ? op_answer_json(call, json_copy((json_t *)nodes)) : STATUS_WOULD_BLOCK;
}
