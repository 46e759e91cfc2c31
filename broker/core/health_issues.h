/* health_issues.h: the conditions under which a node cannot keep a promise, or soon will not.
 *
 * The code that detects a condition raises its issue, and clears it when the condition ends. Each
 * issue then appears in the log, in `duectl health`, in the metric duemq_health_issue and in an
 * alert, with no further code. Only the event loop may use this. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/logger.h"

/* The issue that best explains the others comes first. */
enum health_issue {
    HEALTH_LOG_WRITE,        /* writes to the CommitLog fail */
    HEALTH_REPLICA_SET,      /* etcd's record of the group is unusable, or no node can be elected */
    HEALTH_REPLICATION,      /* the master cannot commit, or a slave cannot follow */
    HEALTH_ETCD,             /* etcd does not answer */
    HEALTH_ETCD_WRITES,      /* etcd answers but refuses writes, so there can be no failover */
    HEALTH_OTHER_GROUPS,     /* another broker group is unreachable, or disagrees about a topic */
    HEALTH_KEY_MOVE,         /* another broker group has not taken the timers that it was given */
    HEALTH_CLOCK_STEP,       /* the wall clock has jumped, and the new time is not yet believed */
    HEALTH_CLOCK_SKEW,       /* this node's clock is far from its group's */
    HEALTH_TIME_ZONE,        /* the time zone of a stored repeat cannot be loaded */
    HEALTH_FORMAT_LEVEL,     /* a node of an older release holds the format level back */
    HEALTH_CALLBACK,         /* the posts of a callback keep failing */
    HEALTH_MESSAGES_DROPPED, /* messages that a consumer group was owed have been deleted */
    HEALTH_MESSAGES_HELD,    /* a consumer group is owed messages that are older than retention */
    HEALTH_ISSUE_COUNT
};

struct health_issue_type {
    const char *name; /* users see it in JSON and as a label of the metric */
    bool critical;    /* otherwise it is a warning */
};

extern const struct health_issue_type health_issue_types[HEALTH_ISSUE_COUNT];

/* Set `logger` and zero the rest: no issue is raised. */
struct health_issues {
    const struct logger *logger;
    struct error reasons[HEALTH_ISSUE_COUNT]; /* STATUS_OK for an issue that is not raised */
};

/* Copies `reason`, or clears the issue if that is NULL. A change of the reason's message is logged,
 * so figures that keep changing belong in its cause. */
void health_issue_set(struct health_issues *issues, enum health_issue issue,
                      const struct error *reason);

/* NULL if the issue is not raised. */
const struct error *health_issue_reason(const struct health_issues *issues,
                                        enum health_issue issue);
