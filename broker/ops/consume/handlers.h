/* handlers.h: the functions that the consuming operations' rows name, and what they share. */
#pragma once

#include "broker/ops/op.h"

op_function op_pop, op_ack, op_extend, op_pull, op_send_back;
op_prefetcher prefetch_receipt;
op_function op_get_offset, op_commit_offset, op_queue_range, op_seek_time, op_reset_offsets;
op_function op_heartbeat, op_unregister, op_list_consumers, op_check_filter;
op_function op_lock_queues, op_unlock_queues, op_assign_queues, op_set_mode;
op_function op_get_group_settings, op_list_group_settings, op_set_group_settings, op_control_group;
op_function op_list_dead_letters, op_resend_dead_letters, op_discard_dead_letters;
op_function op_topic_progress, op_group_progress, op_topic_readers;
op_function op_consumer_connections, op_producer_connections, op_all_producers;
op_function op_consumer_running_info, op_consume_directly, op_consumer_offsets;

/* NULL if the consumer group has no member online. */
static inline struct member_list *op_consumers(const struct op_call *call, struct bytes group)
{
    return memberships_consumers(&call->ops->consume.memberships, group);
}

/* The same, but it fails with REASON_NOT_ONLINE. */
enum status op_find_consumers(const struct op_call *call, struct bytes group,
                              const struct member_list **consumers, struct error *error);

/* A queue of the request's topic. Fails with REASON_NO_TOPIC or REASON_NO_QUEUE. */
enum status op_find_queue(const struct op_call *call, int64_t queue, struct queue_id *id,
                          struct error *error);

/* A consumer group's offset in its own dead-letter topic marks the dead letters that have been
 * resent or discarded. So a commit or a pop there discards them: it needs the same right, and is
 * audited. The check passes for any other topic. */
bool is_own_dead_letter_topic(struct bytes topic, struct bytes group);
enum status op_check_consuming_dead_letters(const struct op_call *call, struct error *error);

/* Commits an offset of the request's consumer group, unless a reset has made it stale. */
enum status consume_commit(const struct op_call *call, struct queue_id queue, uint64_t offset,
                           struct error *error);

/* `verb` is in the past tense. Logs nothing if `count` is 0. */
void audit_dead_letters(const struct op_call *call, const char *verb, uint64_t count,
                        struct bytes group);
