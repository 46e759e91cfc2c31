#include "broker/remoting/request_table.h"

#include "broker/remoting/consume_handlers.h"
#include "broker/remoting/handlers.h"

/* clang-format off */
const struct request_type request_types[] = {
    {REQUEST_SEND_V2, OP_SEND, handle_send, prefetch_send, .topic = "b"},
    {REQUEST_SEND, OP_SEND, handle_send, prefetch_send, .topic = "topic"},
    {REQUEST_SEND_BATCH, OP_SEND, handle_send, .topic = "b"},
    {REQUEST_REPLY, OP_REPLY, handle_send, .topic = "topic"},
    {REQUEST_REPLY_V2, OP_REPLY, handle_send, .topic = "b"},
    {REQUEST_END_TRANSACTION, OP_END_TRANSACTION, handle_end_transaction, .prefetch = prefetch_end_transaction},
    {REQUEST_RECALL, OP_CANCEL, handle_recall, prefetch_timer, .topic = "topic", .not_found = RESPONSE_ILLEGAL_OPERATION},

    {REQUEST_PULL, OP_PULL, handle_pull, .topic = "topic", .group = "consumerGroup", .code_for = pull_refusal_code},
    {REQUEST_LITE_PULL, OP_PULL, handle_pull, .topic = "topic", .group = "consumerGroup", .code_for = pull_refusal_code},
    {REQUEST_POP, OP_POP, handle_pop, .topic = "topic", .group = "consumerGroup"},
    {REQUEST_ACK, OP_ACK, handle_ack, prefetch_ack, .topic = "topic", .group = "consumerGroup", .not_found = RESPONSE_ILLEGAL_OPERATION},
    {REQUEST_CHANGE_INVISIBLE, OP_EXTEND, handle_change_invisible, prefetch_ack, .topic = "topic", .group = "consumerGroup", .not_found = RESPONSE_ILLEGAL_OPERATION},
    {REQUEST_SEND_BACK, OP_SEND_BACK, handle_send_back, .group = "group"},

    {REQUEST_QUERY_OFFSET, OP_GET_OFFSET, handle_query_offset, .topic = "topic", .group = "consumerGroup"},
    {REQUEST_UPDATE_OFFSET, OP_COMMIT_OFFSET, handle_update_offset, .topic = "topic", .group = "consumerGroup"},
    {REQUEST_MIN_OFFSET, OP_QUEUE_RANGE, handle_min_offset, .topic = "topic"},
    {REQUEST_MAX_OFFSET, OP_QUEUE_RANGE, handle_max_offset, .topic = "topic"},
    {REQUEST_OFFSET_BY_TIME, OP_SEEK_TIME, handle_offset_by_time, .topic = "topic"},
    {REQUEST_EARLIEST_TIME, OP_SEEK_TIME, handle_earliest_time, .topic = "topic"},

    {REQUEST_HEARTBEAT, OP_HEARTBEAT, .handle = handle_heartbeat, .not_found = RESPONSE_NO_GROUP, .code_for = heartbeat_refusal_code},
    {REQUEST_UNREGISTER, OP_UNREGISTER, .handle = handle_unregister},
    {REQUEST_CONSUMER_LIST, OP_LIST_CONSUMERS, handle_consumer_list, .group = "consumerGroup", .code_for = offline_refusal_code},
    {REQUEST_CHECK_CLIENT, OP_CHECK_FILTER, .handle = handle_check_client},
    {REQUEST_LOCK, OP_LOCK_QUEUES, .handle = handle_lock},
    {REQUEST_UNLOCK, OP_UNLOCK_QUEUES, .handle = handle_lock},
    {REQUEST_ASSIGNMENT, OP_ASSIGN_QUEUES, .handle = handle_assignment},

    {REQUEST_SET_MODE, OP_SET_MODE, .handle = handle_set_mode},
    {REQUEST_UPDATE_GROUP, OP_SET_GROUP_SETTINGS, .handle = handle_update_group},
    {REQUEST_GROUP_CONFIG, OP_GET_GROUP_SETTINGS, .handle = handle_group_config},
    {REQUEST_GROUP_CONFIGS, OP_LIST_GROUP_SETTINGS, .handle = handle_group_configs},
    {REQUEST_TOPIC_STATS, OP_TOPIC_PROGRESS, .handle = handle_topic_stats},
    {REQUEST_CONSUME_STATS, OP_GROUP_PROGRESS, .handle = handle_consume_stats},
    {REQUEST_TOPIC_READERS, OP_TOPIC_READERS, .handle = handle_topic_readers},
    {REQUEST_RESET_OFFSET, OP_RESET_OFFSETS, .handle = handle_reset_offset},
    {REQUEST_CONSUMER_CONNECTIONS, OP_CONSUMER_CONNECTIONS, .handle = handle_consumer_connections},
    {REQUEST_PRODUCER_CONNECTIONS, OP_PRODUCER_CONNECTIONS, .handle = handle_producer_connections, .code_for = offline_refusal_code},
    {REQUEST_ALL_PRODUCERS, OP_ALL_PRODUCERS, .handle = handle_all_producers},
    {REQUEST_RUNNING_INFO, OP_CONSUMER_RUNNING_INFO, .handle = handle_running_info, .code_for = offline_refusal_code},
    {REQUEST_CONSUME_DIRECTLY, OP_CONSUME_DIRECTLY, .handle = handle_consume_directly, .not_found = RESPONSE_SYSTEM_ERROR, .code_for = offline_refusal_code},
    {REQUEST_CONSUMER_STATUS, OP_CONSUMER_OFFSETS, .handle = handle_consumer_status, .code_for = offline_refusal_code},

    {REQUEST_DUE_DEAD_LETTERS, OP_LIST_DEAD_LETTERS, handle_dead_letters, .group = "group"},
    {REQUEST_DUE_RESEND, OP_RESEND_DEAD_LETTERS, handle_resend, .group = "group"},
    {REQUEST_DUE_RESEND_CHOSEN, OP_RESEND_DEAD_LETTERS, handle_resend_chosen, .group = "group"},
    {REQUEST_DUE_GROUP_CONTROL, OP_CONTROL_GROUP, handle_group_control, .group = "group"},

    {REQUEST_ROUTE, OP_ROUTE, handle_route, .topic = "topic"},
    {REQUEST_CLUSTER_INFO, OP_BROKER_GROUPS, .handle = handle_cluster_info},
    {REQUEST_TOPIC_LIST, OP_TOPIC_NAMES, .handle = handle_topic_list},

    {REQUEST_UPDATE_TOPIC, OP_SET_TOPIC, handle_update_topic, .topic = "topic"},
    {REQUEST_DELETE_TOPIC, OP_DELETE_TOPIC, handle_delete_topic, .topic = "topic"},
    {REQUEST_DELETE_ROUTE, OP_DELETE_ROUTE, .handle = handle_bare},
    {REQUEST_DELETE_SETTING, OP_DELETE_ROUTE, .handle = handle_bare}, /* mqadmin sends it along */
    {REQUEST_DELETE_GROUP, OP_DELETE_GROUP, handle_bare, .group = "groupName"},
    {REQUEST_TOPIC_CONFIG, OP_TOPIC_CONFIGS, handle_topic_config, .topic = "topic"},
    {REQUEST_TOPIC_CONFIGS, OP_TOPIC_CONFIGS, .handle = handle_topic_configs},
    {REQUEST_SYSTEM_TOPICS, OP_NODE_FIGURES, .handle = handle_system_topics},

    {REQUEST_QUERY_MESSAGES, OP_FIND_MESSAGES, handle_query_messages, .topic = "topic", .not_found = RESPONSE_NO_MESSAGE},
    {REQUEST_VIEW_MESSAGE, OP_VIEW_MESSAGE, handle_view_message, .not_found = RESPONSE_SYSTEM_ERROR},
    {REQUEST_RUNTIME_INFO, OP_NODE_FIGURES, .handle = handle_runtime_info},
    {REQUEST_BROKER_CONFIG, OP_NODE_FIGURES, .handle = handle_broker_config},
    {REQUEST_STATS_DATA, OP_METER, handle_stats_data, .not_found = RESPONSE_SYSTEM_ERROR},

    {REQUEST_DUE_STATUS, OP_STATUS, .handle = handle_report},
    {REQUEST_DUE_TOPICS, OP_LIST_TOPICS, .handle = handle_report},
    {REQUEST_DUE_GROUPS, OP_LIST_GROUPS, .handle = handle_report},
    {REQUEST_DUE_RATES, OP_RATES, .handle = handle_report},
    {REQUEST_DUE_CLUSTER, OP_CLUSTER, .handle = handle_report},
    {REQUEST_DUE_TIMER_LIST, OP_LIST_TIMERS, handle_timer_list, .topic = "topic"},
    {REQUEST_DUE_TIMER_SHOW, OP_SHOW_TIMER, handle_timer_show, .topic = "topic", .not_found = RESPONSE_ILLEGAL_OPERATION},
    {REQUEST_DUE_TIMER_COUNT, OP_COUNT_TIMERS, .handle = handle_timer_count},
    {REQUEST_DUE_TOPIC_CONTROL, OP_CONTROL_TOPIC, handle_topic_control, .topic = "topic", .invalid = RESPONSE_ILLEGAL_MESSAGE},
    {REQUEST_DUE_RULE_PREVIEW, OP_PREVIEW_RULE, handle_rule_preview, .invalid = RESPONSE_ILLEGAL_MESSAGE},
    {REQUEST_DUE_RULE_CHANGE, OP_CHANGE_RULE, handle_rule_change, .topic = "topic", .invalid = RESPONSE_ILLEGAL_MESSAGE, .not_found = RESPONSE_ILLEGAL_OPERATION},
    {REQUEST_DUE_TIMER_SKIP, OP_SKIP_TIMER, handle_timer_skip, .topic = "topic", .invalid = RESPONSE_ILLEGAL_MESSAGE, .not_found = RESPONSE_ILLEGAL_OPERATION},
    {REQUEST_DUE_TIMER_HISTORY, OP_TIMER_HISTORY, handle_timer_history, .topic = "topic"},
    {REQUEST_DUE_TIMER_CANCEL_MANY, OP_CANCEL_TIMERS, handle_change_timers, .topic = "topic"},
    {REQUEST_DUE_TIMER_FIRE_MANY, OP_FIRE_TIMERS, handle_change_timers, .topic = "topic"},
    {REQUEST_DUE_TIMER_MOVE, OP_MOVE_TIMER, handle_timer_move, prefetch_timer, .topic = "topic", .invalid = RESPONSE_ILLEGAL_MESSAGE, .not_found = RESPONSE_ILLEGAL_OPERATION},

    {REQUEST_DUE_CALLBACKS, OP_LIST_CALLBACKS, .handle = handle_callbacks},
    {REQUEST_DUE_CALLBACK_SET, OP_SET_CALLBACK, handle_set_callback, .group = "group"},
    {REQUEST_DUE_CALLBACK_DELETE, OP_DELETE_CALLBACK, handle_bare, .group = "group"},
    {REQUEST_DUE_CLOCK_ACCEPT, OP_ACCEPT_CLOCK, .handle = handle_node_command},
    {REQUEST_DUE_PROMOTE, OP_PROMOTE, handle_node_command, .invalid = RESPONSE_ILLEGAL_OPERATION},
    {REQUEST_DUE_DETACH, OP_DETACH, handle_node_command, .invalid = RESPONSE_ILLEGAL_OPERATION},
    {REQUEST_DUE_SWITCHOVER, OP_SWITCH_OVER, handle_node_command, .invalid = RESPONSE_ILLEGAL_OPERATION},
    {REQUEST_DUE_REBALANCE, OP_REBALANCE, handle_node_command, .invalid = RESPONSE_ILLEGAL_OPERATION},
    {REQUEST_DUE_DRAIN, OP_DRAIN, handle_node_command, .invalid = RESPONSE_ILLEGAL_OPERATION},
    {REQUEST_DUE_CHALLENGE, OP_PROVE_SECRET, .handle = handle_challenge},
    {REQUEST_DUE_PROVE, OP_PROVE_SECRET, .handle = handle_prove},
    {REQUEST_DUE_SNAPSHOT, OP_REPLICATE, .handle = handle_snapshot},
    {REQUEST_DUE_FOLLOW, OP_REPLICATE, .handle = handle_repl_msg},
    {REQUEST_DUE_SYNCED, OP_REPLICATE, .handle = handle_repl_msg},
    {REQUEST_DUE_REPLICA_SET, OP_REPLICATE, .handle = handle_repl_msg},
    {REQUEST_DUE_BATCH, OP_SHARE_TOPOLOGY, .handle = handle_repl_msg},
    {REQUEST_DUE_TOPOLOGY, OP_SHARE_TOPOLOGY, .handle = handle_repl_msg},
    {REQUEST_DUE_LINK, OP_REPLICATE, .handle = handle_link},
    {REQUEST_DUE_SETTINGS, OP_SHARE_TOPOLOGY, .handle = handle_shared_settings},
    {REQUEST_DUE_COPY, OP_COPY_TIMER, .handle = handle_copy},
};
/* clang-format on */

_Static_assert(COUNT_OF(request_types) <= UINT8_MAX, "a struct request_tag holds a row's number");

const struct request_type *request_type_find(int32_t code)
{
    for (size_t i = 0; i < COUNT_OF(request_types); i++)
        if ((int32_t)request_types[i].code == code)
            return &request_types[i];
    return NULL;
}
