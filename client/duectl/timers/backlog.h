/* backlog.h: counts pending timers, over all broker groups. */
#pragma once

#include "client/duectl/rpc/admin.h"

/* Fills `edge_count` + 1 counts: before the first edge, between each two, and from the last on.
 * Only the timers of `range` count. */
enum due_status backlog_count_between(struct invocation *invocation, const char *topic,
                                      const struct range *range, const uint64_t *edges_ms,
                                      size_t edge_count, uint64_t *counts, struct due_error *error);

enum due_status backlog_count(struct invocation *invocation, const char *topic, struct range range,
                              uint64_t *count, struct due_error *error);

/* Prints a list or a count as JSON, and takes it. `answer` is NULL if it has been printed as text.
 * Either way, it says if timers were moving between broker groups, so that some may be missing. */
void backlog_end_output(const struct invocation *invocation, json_t *answer);

/* The names of the topic that the first argument gives, or else of all that have pending timers.
 * Appends them to the array `names`. */
enum due_status backlog_topics(struct invocation *invocation, json_t *names,
                               struct due_error *error);
