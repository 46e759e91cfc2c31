#include "broker/core/format_check.h"

enum status format_check(const struct core *core, const char *feature, struct error *error)
{
    if (core_format_level(core) >= FORMAT_LEVEL_2)
        return STATUS_OK;
    const struct error *reason = health_issue_reason(&core->health, HEALTH_FORMAT_LEVEL);
    error_set(error, STATUS_INVALID, "%s",
              reason ? reason->message : "not every node is known to run this release");
    error_wrap(error, "%s needs format level 2, which this broker group has not reached", feature);
    return error_hint(error, "upgrade all nodes of the group");
}
