#include "broker/core/health_issues.h"

#include <string.h>

const struct health_issue_type health_issue_types[HEALTH_ISSUE_COUNT] = {
    [HEALTH_LOG_WRITE] = {"log_write", .critical = true},
    [HEALTH_REPLICA_SET] = {"replica_set"},
    [HEALTH_REPLICATION] = {"replication"},
    [HEALTH_ETCD] = {"etcd"},
    [HEALTH_ETCD_WRITES] = {"etcd_writes"},
    [HEALTH_OTHER_GROUPS] = {"other_groups"},
    [HEALTH_KEY_MOVE] = {"key_move", .critical = true},
    [HEALTH_CLOCK_STEP] = {"clock_step"},
    [HEALTH_CLOCK_SKEW] = {"clock_skew"},
    [HEALTH_TIME_ZONE] = {"time_zone"},
    [HEALTH_FORMAT_LEVEL] = {"format_level"},
    [HEALTH_CALLBACK] = {"callback"},
    [HEALTH_MESSAGES_DROPPED] = {"messages_dropped"},
    [HEALTH_MESSAGES_HELD] = {"messages_held"},
};

void health_issue_set(struct health_issues *issues, enum health_issue issue,
                      const struct error *reason)
{
    struct error *known = &issues->reasons[issue];
    if (!reason) {
        if (known->status != STATUS_OK)
            log_event(issues->logger, LOG_INFO, "no longer so: %s", known->message);
        known->status = STATUS_OK;
        return;
    }
    ASSERT(reason->status != STATUS_OK);
    if (known->status != reason->status || strcmp(known->message, reason->message) != 0)
        log_event(issues->logger, health_issue_types[issue].critical ? LOG_ERROR : LOG_WARNING,
                  "%s", error_line(reason).text);
    *known = *reason;
}

const struct error *health_issue_reason(const struct health_issues *issues, enum health_issue issue)
{
    return issues->reasons[issue].status == STATUS_OK ? NULL : &issues->reasons[issue];
}
