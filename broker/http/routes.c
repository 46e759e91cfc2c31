#include "broker/http/routes.h"

#define INPUTS(...) ((const struct input[]){__VA_ARGS__, {0}})

/* clang-format off */
#define TEXT(name)     {name, .type = INPUT_TEXT}
#define ANY_TEXT(name) {name, .type = INPUT_ANY_TEXT}
#define NUMBER(name)   {name, .type = INPUT_NUMBER}
#define FLAG(name)     {name, .type = INPUT_FLAG}
#define OBJECT(name)   {name, .type = INPUT_OBJECT}

#define WHEN    TEXT("delay"), NUMBER("delayMs"), TEXT("at"), NUMBER("dueMs")
#define RULE    TEXT("every"), TEXT("cron"), TEXT("zone"), NUMBER("times"), TEXT("start"),      \
                TEXT("until"), TEXT("missed"), TEXT("jitter"), TEXT("expire")
#define MESSAGE WHEN, RULE, FLAG("keep"), TEXT("ifPending"),                                    \
                TEXT("id"), TEXT("tag"), NUMBER("queue"), OBJECT("properties"),                 \
                ANY_TEXT("body"), ANY_TEXT("bodyBase64")

#define BULK(...) serve_bulk, .members = INPUTS({"items", .type = INPUT_ARRAY}), \
                  .item = &(const struct route){__VA_ARGS__}
#define CALLBACK_KEYS TEXT("topic"), TEXT("url"), TEXT("tags"), OBJECT("headers"),               \
                      NUMBER("rate"), TEXT("timeout"), NUMBER("concurrency"), NUMBER("retries"), \
                      TEXT("backOff"), TEXT("back-off"), FLAG("paused"), TEXT("secret")
#define LETTERS NUMBER("untilOffset"), NUMBER("queue"), {"key", INPUT_TEXT, .chooses = true},   \
                {"ids", INPUT_ARRAY, .chooses = true}, {"offsets", INPUT_ARRAY, .chooses = true}
#define NARROWING TEXT("prefix"), TEXT("tag"), NUMBER("fromMs"), NUMBER("untilMs"), TEXT("within")
#define IN_BULK   NARROWING, FLAG("all"), FLAG("dryRun")

#define TOPIC    "/v1/topics/{topic}"
#define KEY      TOPIC "/timers/{key}"
#define HANDLE   TOPIC "/handles/{handle}"
#define CALLBACK "/v1/callbacks/{name}"
#define CONSUMER TOPIC "/groups/{group}"
#define GROUP    "/v1/groups/{group}"

const struct route routes[] = {
    {"GET", "/", serve_page, .kind = ROUTE_PAGE},
    {"GET", "/console/{file}", serve_page, .kind = ROUTE_PAGE},
    {"GET", "/console/{folder}/{file}", serve_page, .kind = ROUTE_PAGE},

    {"GET", "/health", serve_health, .kind = ROUTE_PROBE},
    {"GET", "/health/master", serve_master_health, .kind = ROUTE_PROBE},
    {"GET", "/metrics", .serve = serve_metrics},

    {"GET", "/v1", .serve = serve_index},
    {"GET", "/v1/openapi.yaml", .serve = serve_openapi},
    {"GET", "/v1/status", serve_report, .op = OP_STATUS},
    {"GET", "/v1/cluster", serve_report, .op = OP_CLUSTER},
    {"POST", "/v1/cluster/rebalance", serve_move_keys, .op = OP_REBALANCE},
    {"POST", "/v1/cluster/drain", serve_move_keys, .op = OP_DRAIN,
     .members = INPUTS(TEXT("brokerName"), FLAG("force"))},
    {"GET", "/v1/cluster/health", .serve = serve_cluster_health},
    {"GET", "/v1/cluster/rates", serve_cluster_rates, .op = OP_RATES},
    {"GET", "/v1/rights", serve_report, OP_RIGHTS, .query = INPUTS(TEXT("topic"), TEXT("group"))},
    {"GET", "/v1/rates", serve_report, OP_RATES, .query = INPUTS(TEXT("topic"))},
    {"GET", "/v1/counts", serve_counts, .query = INPUTS(TEXT("topic"), TEXT("edges"), NARROWING)},
    {"POST", "/v1/preview", serve_preview,
     .members = INPUTS(WHEN, RULE, TEXT("key"), NUMBER("count"))},

    {"GET", "/v1/topics", serve_report, OP_LIST_TOPICS, .query = INPUTS(NUMBER("from"))},
    {"GET", TOPIC, serve_one, .op = OP_LIST_TOPICS},
    {"PUT", TOPIC, serve_set_topic, .members = INPUTS(NUMBER("queues"), NUMBER("permissions"))},
    {"PATCH", TOPIC, serve_control_topic,
     .members = INPUTS(FLAG("paused"), NUMBER("rate"), TEXT("expire"))},
    {"DELETE", TOPIC, serve_delete_topic, .query = INPUTS(FLAG("force"))},

    {"POST", TOPIC "/messages", serve_send, .members = INPUTS(MESSAGE, TEXT("key"))},
    {"POST", TOPIC "/bulk/send", BULK(.serve = serve_send, .members = INPUTS(MESSAGE, TEXT("key")))},
    {"POST", TOPIC "/bulk/cancel",
     BULK(.serve = serve_cancel, .query = INPUTS(TEXT("key"), TEXT("handle"), TEXT("id")))},
    {"GET", TOPIC "/timers", serve_timers,
     .query = INPUTS(NARROWING, TEXT("cursor"), NUMBER("limit"), FLAG("bodies"), TEXT("key"))},
    {"DELETE", TOPIC "/timers", serve_change_timers, OP_CANCEL_TIMERS, .query = INPUTS(IN_BULK)},
    {"POST", TOPIC "/fire", serve_change_timers, OP_FIRE_TIMERS, .query = INPUTS(IN_BULK)},
    {"GET", KEY "/history", .serve = serve_timer_history},
    {"PUT", KEY, serve_send, .members = INPUTS(MESSAGE)},
    {"GET", KEY, .serve = serve_timer},
    {"PATCH", KEY, serve_change_timer, .members = INPUTS(WHEN, RULE, FLAG("fire"), FLAG("skip"))},
    {"DELETE", KEY, serve_cancel, .query = INPUTS(TEXT("id"))},
    {"GET", HANDLE, .serve = serve_timer},
    {"PATCH", HANDLE, serve_change_timer, .members = INPUTS(WHEN, RULE, FLAG("fire"), FLAG("skip"))},
    {"DELETE", HANDLE, .serve = serve_cancel},

    {"POST", CONSUMER "/receive", serve_receive,
     .members = INPUTS(NUMBER("max"), TEXT("wait"), TEXT("invisible"), TEXT("tags"), TEXT("sql"))},
    {"DELETE", CONSUMER "/receipts/{receipt}", .serve = serve_ack},
    {"POST", CONSUMER "/bulk/ack", BULK(.serve = serve_ack, .query = INPUTS(TEXT("receipt")))},
    {"PATCH", CONSUMER "/receipts/{receipt}", serve_extend,
     .members = INPUTS(TEXT("invisible"), FLAG("retry"), FLAG("dead"), ANY_TEXT("reason"))},

    {"GET", "/v1/callbacks", .serve = serve_callbacks},
    {"GET", CALLBACK, .serve = serve_callbacks},
    {"PUT", CALLBACK, serve_set_callback, .members = INPUTS(CALLBACK_KEYS, TEXT("from"), TEXT("definition"))},
    {"PATCH", CALLBACK, serve_set_callback, .members = INPUTS(CALLBACK_KEYS)},
    {"DELETE", CALLBACK, .serve = serve_delete_callback},
    {"POST", CALLBACK "/rotate", serve_set_callback,
     .members = INPUTS(TEXT("overlap"), TEXT("secret"))},

    {"GET", "/v1/groups", serve_report, OP_LIST_GROUPS, .query = INPUTS(NUMBER("from"))},
    {"GET", GROUP, serve_one, .op = OP_LIST_GROUPS},
    {"PATCH", GROUP, serve_control_group,
     .members = INPUTS(FLAG("paused"), NUMBER("retries"), TEXT("backoff"), NUMBER("backoffMs"),
                       TEXT("backoffMax"), NUMBER("backoffMaxMs"), TEXT("replayFrom"),
                       NUMBER("replayFromMs"), TEXT("topic"))},
    {"DELETE", GROUP, .serve = serve_delete_group},
    {"GET", GROUP "/dead-letters", serve_dead_letters,
     .query = INPUTS(NUMBER("fromOffset"), NUMBER("limit"), NUMBER("queue"), TEXT("key"),
                     TEXT("cursor"))},
    {"POST", GROUP "/dead-letters/resend", serve_clear_dead_letters, OP_RESEND_DEAD_LETTERS,
     .members = INPUTS(LETTERS)},
    {"POST", GROUP "/dead-letters/discard", serve_clear_dead_letters, OP_DISCARD_DEAD_LETTERS,
     .members = INPUTS(LETTERS)},
    {0},
};
/* clang-format on */
