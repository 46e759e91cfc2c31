/* handlers.h: the functions that request_table.c names, and those that encode pushes. */
#pragma once

#include "broker/ops/pushes.h"
#include "broker/remoting/request.h"

/* For a request that has nothing but a topic or a group, and whose answer is empty. */
request_handler handle_bare;

/* data/send.c */
request_handler handle_send;
void prefetch_send(const struct request *request);
void push_reply(struct op_session *to, const struct send_request *reply, uint32_t queue,
                uint64_t wait_position);
/* data/transactions.c */
request_handler handle_end_transaction;
void prefetch_end_transaction(const struct request *request);
void push_check_transaction(struct op_session *to, const struct half *half, uint64_t wait_position);
/* data/timers.c */
request_handler handle_recall, handle_timer_show, handle_timer_move, handle_timer_list,
    handle_timer_count, handle_timer_history, handle_change_timers;
void prefetch_timer(const struct request *request);
struct timer_request;
enum status request_read_timer(const struct request *request, struct timer_request *timer,
                               struct error *error);
op_encoder encode_moved;
/* data/controls.c */
request_handler handle_topic_control, handle_rule_change, handle_timer_skip, handle_rule_preview;
/* data/routes.c */
request_handler handle_route, handle_cluster_info, handle_topic_list;

/* admin/admin.c */
request_handler handle_update_topic, handle_delete_topic, handle_topic_config, handle_topic_configs,
    handle_system_topics;
/* admin/callbacks.c */
request_handler handle_callbacks, handle_set_callback;
/* admin/reports.c */
request_handler handle_report;

/* compat/find.c */
request_handler handle_view_message, handle_query_messages;
/* compat/figures.c */
request_handler handle_runtime_info, handle_broker_config, handle_stats_data;

/* node/trust.c */
request_handler handle_challenge, handle_prove;
/* node/link.c */
request_handler handle_link, handle_shared_settings;
/* node/commands.c */
request_handler handle_node_command;
/* node/replication.c */
request_handler handle_repl_msg, handle_copy;
void session_end_replication(struct session *session);
/* node/snapshot.c */
request_handler handle_snapshot;
void session_end_snapshot(struct session *session);
/* Returns the monotonic time at which a throttled request may go on, or NEVER. */
uint64_t snapshots_end_turn(struct snapshots *snapshots);
