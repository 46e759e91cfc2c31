/* table.c: every operation, with what it needs before it may run. */
#include "broker/ops/consume/handlers.h"
#include "broker/ops/handlers.h"

/* clang-format off */
const struct op op_table[OP_COUNT] = {
    [OP_SEND] = {"send", OP_SENDS, RANK_CLIENT, SENDS_TO_TOPIC, op_send, .prefetch = op_prefetch_send},
    [OP_REPLY] = {"reply", OP_SENDS, RANK_CLIENT, SENDS_TO_TOPIC, .run = op_send},
    [OP_END_TRANSACTION] = {"end_transaction", OP_SENDS, RANK_CLIENT, .run = op_end_transaction, .prefetch = op_prefetch_end_transaction},

    [OP_CANCEL] = {"cancel", OP_SENDS, RANK_CLIENT, SENDS_TO_TOPIC, op_cancel, .route_key = timer_request_key, .prefetch = op_prefetch_timer},
    [OP_SHOW_TIMER] = {"show_timer", OP_READS, RANK_CLIENT, READS_TOPIC, op_show_timer, .route_key = timer_request_key},
    [OP_MOVE_TIMER] = {"move_timer", OP_SENDS, RANK_CLIENT, SENDS_TO_TOPIC, op_move_timer, .route_key = timer_request_key, .prefetch = op_prefetch_timer},
    [OP_LIST_TIMERS] = {"list_timers", OP_READS, RANK_CLIENT, READS_TOPIC, .run = op_list_timers},
    [OP_COUNT_TIMERS] = {"count_timers", OP_READS, RANK_OBSERVER, .run = op_count_timers},
    [OP_TIMER_HISTORY] = {"timer_history", OP_READS, RANK_CLIENT, READS_TOPIC, op_timer_history, .route_key = timer_request_key},
    [OP_CANCEL_TIMERS] = {"cancel_timers", OP_SENDS, RANK_CLIENT, SENDS_TO_TOPIC | READS_TOPIC, .run = op_change_timers},
    [OP_FIRE_TIMERS] = {"fire_timers", OP_SENDS, RANK_CLIENT, SENDS_TO_TOPIC | READS_TOPIC, .run = op_change_timers},

    [OP_CHANGE_RULE] = {"change_rule", OP_SENDS, RANK_CLIENT, SENDS_TO_TOPIC, op_change_rule, .route_key = timer_request_key},
    [OP_SKIP_TIMER] = {"skip_timer", OP_SENDS, RANK_CLIENT, SENDS_TO_TOPIC, op_skip_timer, .route_key = timer_request_key},
    [OP_PREVIEW_RULE] = {"preview_rule", OP_ANY_NODE, RANK_CLIENT, .run = op_preview_rule},

    [OP_CONTROL_TOPIC] = {"control_topic", OP_METADATA, RANK_ADMIN, .run = op_control_topic},
    [OP_SET_TOPIC] = {"set_topic", OP_METADATA, RANK_ADMIN, .run = op_set_topic},
    [OP_DELETE_TOPIC] = {"delete_topic", OP_METADATA, RANK_ADMIN, .run = op_delete_topic},
    [OP_DELETE_ROUTE] = {"delete_route", OP_ANY_NODE, RANK_ADMIN, .run = op_delete_route},
    [OP_DELETE_GROUP] = {"delete_group", OP_METADATA, RANK_ADMIN, .run = op_delete_group},

    [OP_LIST_CALLBACKS] = {"list_callbacks", OP_READS, RANK_OBSERVER, .run = op_list_callbacks},
    [OP_SET_CALLBACK] = {"set_callback", OP_METADATA, RANK_ADMIN, .run = op_set_callback},
    [OP_DELETE_CALLBACK] = {"delete_callback", OP_METADATA, RANK_ADMIN, .run = op_delete_callback},

    [OP_STATUS] = {"status", OP_ANY_NODE, RANK_OBSERVER, .run = op_status, .barrier = BARRIER_NOT_STUCK},
    [OP_RATES] = {"rates", OP_ANY_NODE, RANK_OBSERVER, .run = op_rates},
    [OP_CLUSTER] = {"cluster", OP_ANY_NODE, RANK_CLIENT, .run = op_cluster},
    [OP_SURVEY] = {"survey", OP_ANY_NODE, RANK_OBSERVER, .run = op_survey},
    [OP_RIGHTS] = {"rights", OP_ANY_NODE, RANK_OBSERVER, .run = op_rights},
    [OP_LIST_TOPICS] = {"list_topics", OP_READS, RANK_OBSERVER, .run = op_list_topics},
    [OP_LIST_GROUPS] = {"list_groups", OP_READS, RANK_OBSERVER, .run = op_list_groups},

    [OP_ROUTE] = {"route", OP_ANY_NODE, RANK_ANYONE, .run = op_route, .barrier = BARRIER_ROUTES},
    [OP_BROKER_GROUPS] = {"broker_groups", OP_ANY_NODE, RANK_ANYONE, .run = op_broker_groups, .barrier = BARRIER_ROUTES},
    [OP_TOPIC_NAMES] = {"topic_names", OP_ANY_NODE, RANK_OBSERVER, .run = op_topic_names, .barrier = BARRIER_ROUTES},
    [OP_TOPIC_CONFIGS] = {"topic_configs", OP_READS, RANK_OBSERVER, .run = op_topic_configs},

    [OP_VIEW_MESSAGE] = {"view_message", OP_READS, RANK_CLIENT, .run = op_view_message},
    [OP_FIND_MESSAGES] = {"find_messages", OP_READS, RANK_CLIENT, READS_TOPIC, .run = op_find_messages},

    [OP_NODE_FIGURES] = {"node_figures", OP_ANY_NODE, RANK_OBSERVER, .run = op_node_figures},
    [OP_METER] = {"meter", OP_ANY_NODE, RANK_OBSERVER, .run = op_meter},

    [OP_PROMOTE] = {"promote", OP_ANY_NODE, RANK_NODE, .run = op_promote},
    [OP_DETACH] = {"detach", OP_ANY_NODE, RANK_NODE, .run = op_detach},
    [OP_SWITCH_OVER] = {"switch_over", OP_ANY_NODE, RANK_NODE, .run = op_switch_over},
    [OP_REBALANCE] = {"rebalance", OP_METADATA, RANK_ADMIN, .run = op_rebalance},
    [OP_DRAIN] = {"drain", OP_METADATA, RANK_ADMIN, .run = op_drain},
    [OP_ACCEPT_CLOCK] = {"accept_clock", OP_ANY_NODE, RANK_ADMIN, .run = op_accept_clock},
    [OP_COPY_TIMER] = {"copy_timer", OP_ANY_NODE, RANK_NODE, .run = op_copy_timer},

    [OP_PROVE_SECRET] = {"prove_secret", OP_ANY_NODE, .rank = RANK_ANYONE},
    [OP_REPLICATE] = {"replicate", OP_ANY_NODE, .rank = RANK_NODE},
    [OP_SHARE_TOPOLOGY] = {"share_topology", OP_READS, RANK_NODE, .barrier = BARRIER_NONE},

    [OP_POP] = {"pop", OP_METADATA, RANK_CLIENT, READS_TOPIC | USES_GROUP, .run = op_pop},
    [OP_ACK] = {"ack", OP_METADATA, RANK_CLIENT, READS_TOPIC | USES_GROUP, .run = op_ack, .prefetch = prefetch_receipt},
    [OP_EXTEND] = {"extend", OP_SENDS, RANK_CLIENT, READS_TOPIC | USES_GROUP, .run = op_extend, .prefetch = prefetch_receipt},
    [OP_PULL] = {"pull", OP_METADATA, RANK_CLIENT, READS_TOPIC | USES_GROUP, .run = op_pull},
    [OP_SEND_BACK] = {"send_back", OP_SENDS, RANK_CLIENT, USES_GROUP, .run = op_send_back},

    [OP_GET_OFFSET] = {"get_offset", OP_READS, RANK_CLIENT, READS_TOPIC | USES_GROUP, .run = op_get_offset},
    [OP_COMMIT_OFFSET] = {"commit_offset", OP_METADATA, RANK_CLIENT, READS_TOPIC | USES_GROUP, .run = op_commit_offset},
    [OP_QUEUE_RANGE] = {"queue_range", OP_READS, RANK_CLIENT, READS_TOPIC, .run = op_queue_range, .barrier = BARRIER_TOPICS},
    [OP_SEEK_TIME] = {"seek_time", OP_READS, RANK_CLIENT, READS_TOPIC, .run = op_seek_time, .barrier = BARRIER_TOPICS},
    [OP_RESET_OFFSETS] = {"reset_offsets", OP_METADATA, RANK_ADMIN, .run = op_reset_offsets},

    [OP_HEARTBEAT] = {"heartbeat", OP_METADATA, RANK_CLIENT, .run = op_heartbeat},
    [OP_UNREGISTER] = {"unregister", OP_ANY_NODE, RANK_CLIENT, .run = op_unregister},
    [OP_LIST_CONSUMERS] = {"list_consumers", OP_READS, RANK_CLIENT, USES_GROUP, .run = op_list_consumers, .barrier = BARRIER_NONE},
    [OP_CHECK_FILTER] = {"check_filter", OP_ANY_NODE, RANK_CLIENT, .run = op_check_filter},
    [OP_LOCK_QUEUES] = {"lock_queues", OP_METADATA, RANK_CLIENT, .run = op_lock_queues},
    [OP_UNLOCK_QUEUES] = {"unlock_queues", OP_METADATA, RANK_CLIENT, .run = op_unlock_queues},
    [OP_ASSIGN_QUEUES] = {"assign_queues", OP_METADATA, RANK_CLIENT, .run = op_assign_queues},
    [OP_SET_MODE] = {"set_mode", OP_METADATA, RANK_ADMIN, .run = op_set_mode},

    [OP_GET_GROUP_SETTINGS] = {"get_group_settings", OP_READS, RANK_OBSERVER, .run = op_get_group_settings},
    [OP_LIST_GROUP_SETTINGS] = {"list_group_settings", OP_READS, RANK_OBSERVER, .run = op_list_group_settings},
    [OP_SET_GROUP_SETTINGS] = {"set_group_settings", OP_METADATA, RANK_ADMIN, .run = op_set_group_settings},
    [OP_CONTROL_GROUP] = {"control_group", OP_METADATA, RANK_ADMIN, .run = op_control_group},

    [OP_LIST_DEAD_LETTERS] = {"list_dead_letters", OP_READS, RANK_CLIENT, USES_GROUP, .run = op_list_dead_letters},
    [OP_RESEND_DEAD_LETTERS] = {"resend_dead_letters", OP_SENDS, RANK_CLIENT, USES_GROUP, .run = op_resend_dead_letters},
    [OP_DISCARD_DEAD_LETTERS] = {"discard_dead_letters", OP_SENDS, RANK_CLIENT, USES_GROUP, .run = op_discard_dead_letters},

    [OP_TOPIC_PROGRESS] = {"topic_progress", OP_READS, RANK_OBSERVER, .run = op_topic_progress},
    [OP_GROUP_PROGRESS] = {"group_progress", OP_READS, RANK_OBSERVER, .run = op_group_progress},
    [OP_TOPIC_READERS] = {"topic_readers", OP_READS, RANK_OBSERVER, .run = op_topic_readers},
    [OP_CONSUMER_CONNECTIONS] = {"consumer_connections", OP_READS, RANK_OBSERVER, .run = op_consumer_connections},
    [OP_PRODUCER_CONNECTIONS] = {"producer_connections", OP_READS, RANK_OBSERVER, .run = op_producer_connections},
    [OP_ALL_PRODUCERS] = {"all_producers", OP_READS, RANK_OBSERVER, .run = op_all_producers},
    [OP_CONSUMER_RUNNING_INFO] = {"consumer_running_info", OP_READS, RANK_ADMIN, .run = op_consumer_running_info},
    [OP_CONSUME_DIRECTLY] = {"consume_directly", OP_READS, RANK_ADMIN, .run = op_consume_directly},
    [OP_CONSUMER_OFFSETS] = {"consumer_offsets", OP_READS, RANK_ADMIN, .run = op_consumer_offsets},
};
/* clang-format on */
