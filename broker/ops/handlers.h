/* handlers.h: the functions that the rows of table.c name, by the file that defines them. */
#pragma once

#include "broker/ops/op.h"

/* send.c */
op_function op_send;
op_prefetcher op_prefetch_send;
/* transactions.c */
op_function op_end_transaction;
op_prefetcher op_prefetch_end_transaction;
/* timers.c */
op_function op_cancel, op_show_timer, op_move_timer;
op_prefetcher op_prefetch_timer;
struct bytes timer_request_key(const struct op_request *request);
struct timer_request;
struct timer_selector;
enum status op_select_timer(struct ops *ops, const struct timer_request *request,
                            struct timer_selector *selector, struct error *error);
/* repeats.c */
op_function op_change_rule, op_skip_timer, op_preview_rule;
/* timer_list.c */
op_function op_list_timers, op_count_timers;
/* timer_bulk.c */
op_function op_change_timers;
/* timer_history.c */
op_function op_timer_history;
/* admin.c */
op_function op_set_topic, op_control_topic, op_delete_topic, op_delete_route, op_delete_group;
/* callbacks.c */
op_function op_list_callbacks, op_set_callback, op_delete_callback;
/* status.c, rates.c and cluster_report.c */
op_function op_status, op_list_topics, op_list_groups, op_rates, op_cluster;
op_function op_survey, op_rights;
/* routes.c */
op_function op_route, op_broker_groups, op_topic_names, op_topic_configs;
/* find.c */
op_function op_view_message, op_find_messages;
/* figures.c */
op_function op_node_figures, op_meter;
/* node.c */
op_function op_promote, op_detach, op_switch_over, op_accept_clock, op_copy_timer;
/* moves.c */
op_function op_rebalance, op_drain;

/* find.c, for any operation that searches for messages. */
struct search_job {
    struct op_job job;
    struct message_search search;
};

/* Takes `search`, which starts the operation's allocation. Call op_await_search_turn first. */
enum status search_job_start(const struct op_call *call, struct search_job *search,
                             struct message_search wanted,
                             enum status (*finish)(struct op_job *job, struct error *error));

/* Of a search by position. Fails if there is no such message, or the caller may not read it. */
enum status search_job_found(const struct search_job *job, struct record *record,
                             struct error *error);
