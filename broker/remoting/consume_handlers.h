/* consume_handlers.h: the handlers of consumers' requests and of admin requests about consumers. */
#pragma once

#include "broker/ops/consume/message_batch.h"
#include "broker/ops/consume/progress.h"
#include "broker/ops/consume/pull.h"
#include "broker/ops/pushes.h"
#include "broker/remoting/request.h"

/* data/ */
request_handler handle_pull, handle_send_back;
request_handler handle_pop, handle_ack, handle_change_invisible;
void prefetch_ack(const struct request *request);
request_handler handle_query_offset, handle_update_offset, handle_min_offset, handle_max_offset,
    handle_offset_by_time, handle_earliest_time;
request_handler handle_heartbeat, handle_unregister, handle_consumer_list, handle_check_client;
request_handler handle_lock, handle_assignment, handle_set_mode;

/* admin/ */
request_handler handle_update_group, handle_group_config, handle_group_configs;
request_handler handle_dead_letters, handle_resend, handle_resend_chosen;
request_handler handle_reset_offset, handle_group_control;

/* compat/ */
request_handler handle_topic_stats, handle_consume_stats, handle_topic_readers;
request_handler handle_consumer_connections, handle_producer_connections, handle_all_producers;
request_handler handle_running_info, handle_consume_directly, handle_consumer_status;

/* The codes of the refusals for which the usual ones will not do. */
enum response_code pull_refusal_code(const struct error *error);
enum response_code offline_refusal_code(const struct error *error);
enum response_code heartbeat_refusal_code(const struct error *error);

/* For struct op_pushes. */
void push_members_changed(struct op_session *session, struct bytes group, uint64_t wait_position);
void push_consumer_question(struct op_session *session, const struct consumer_question *question);

/* Takes in a client's response to such a question. */
void handle_consumer_answer(struct session *session, const struct frame *frame);

/* Ends a reply, with the messages as its body. */
void reply_end_with_messages(struct frame_writer *reply, struct session *session,
                             const struct message_batch *messages);

/* Appends the member `offsetTable`, whose keys are the report's queues. */
void offset_table_write(struct buffer *out, const struct progress_report *report,
                        void (*write_value)(struct buffer *out,
                                            const struct queue_progress *queue));

/* The filter of a heartbeat or a pull. RocketMQ has no limit on a list of tags, and every client
 * checks the tags of what it pulls, so a list that is too long to store selects everything. */
struct filter subscription_filter(struct bytes type, struct bytes expression);
