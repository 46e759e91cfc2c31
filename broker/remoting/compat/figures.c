/* figures.c: the broker's statistics and settings under RocketMQ's names. Each is true, or is among
 * the zeros that tools insist on; docs/reference/protocol.md lists those. */
#include <inttypes.h>

#include "broker/ops/figures.h"
#include "broker/remoting/handlers.h"
#include "broker/remoting/json.h"
#include "broker/remoting/report.h"
#include "proto/model/limits.h"

/* Of machinery that DueMQ does not have. The exporter gives up if one is missing. */
static const char *const meaningless_keys[] = {
    "sendThreadPoolQueueSize",
    "sendThreadPoolQueueCapacity",
    "sendThreadPoolQueueHeadWaitTimeMills",
    "pullThreadPoolQueueSize",
    "pullThreadPoolQueueCapacity",
    "pullThreadPoolQueueHeadWaitTimeMills",
    "queryThreadPoolQueueSize",
    "queryThreadPoolQueueCapacity",
    "queryThreadPoolQueueHeadWaitTimeMills",
    "putMessageEntireTimeMax",
    "getMessageEntireTimeMax",
    "dispatchMaxBuffer",
    "pageCacheLockTimeMills",
    "startAcceptSendRequestTimeStamp",
    "remainTransientStoreBufferNumbs",
    "timerOffsetBehind",
};

/* Every value is a string. */
#define SET(table, name, ...) json_object_set_new(table, name, json_sprintf(__VA_ARGS__))

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static void set_count(json_t *table, const char *name, uint64_t count)
{
    SET(table, name, "%" PRIu64, count);
}

static double per_second(const struct meter *meter, enum period period, uint64_t now_ms)
{
    return rate_per_second(meter_rate(meter, period, now_ms));
}

/* Over the last seconds, minute and ten minutes, of one meter or the sum of two. */
static void set_rates(json_t *table, const char *name, const struct meter *meter,
                      const struct meter *other, uint64_t now_ms)
{
    double rates[PERIOD_TEN_MINUTES + 1];
    for (enum period period = 0; period < COUNT_OF(rates); period++)
        rates[period] =
            per_second(meter, period, now_ms) + (other ? per_second(other, period, now_ms) : 0);
    SET(table, name, "%.3f %.3f %.3f", rates[0], rates[1], rates[2]);
}

static void describe_put_times(json_t *table, const struct put_times *times, uint64_t now_ms)
{
    struct buffer text = {0};
    for (size_t i = 0; i < PUT_TIME_RANGES; i++)
        buffer_printf(&text, "[%s]:%" PRIu64 " ", put_time_ranges[i].name,
                      put_times_count(times, i, now_ms));
    json_object_set_new(table, "putMessageDistributeTime", json_of_bytes(buffer_bytes(&text)));
    buffer_deinit(&text);
}

static void describe_traffic(json_t *table, const struct stats *stats, uint64_t now_ms)
{
    struct tally put = stats->put.total;
    set_count(table, "msgPutTotalYesterdayMorning", stats->yesterday.put);
    set_count(table, "msgPutTotalTodayMorning", stats->today.put);
    set_count(table, "msgPutTotalTodayNow", put.count);
    set_count(table, "msgGetTotalYesterdayMorning", stats->yesterday.got);
    set_count(table, "msgGetTotalTodayMorning", stats->today.got);
    set_count(table, "msgGetTotalTodayNow", stats->got.total.count);
    set_count(table, "putMessageTimesTotal", put.count);
    set_count(table, "putMessageSizeTotal", put.bytes);
    SET(table, "putMessageAverageSize", "%.1f", (double)put.bytes / (double)max_u64(put.count, 1));
    describe_put_times(table, &stats->put_times, now_ms);

    set_rates(table, "putTps", &stats->put, NULL, now_ms);
    set_rates(table, "getTransferredTps", &stats->got, NULL, now_ms);
    set_rates(table, "getTransferedTps", &stats->got, NULL, now_ms); /* as 4.9 spells it */
    set_rates(table, "getFoundTps", &stats->fruitful_pulls, NULL, now_ms);
    set_rates(table, "getMissTps", &stats->empty_pulls, NULL, now_ms);
    set_rates(table, "getTotalTps", &stats->fruitful_pulls, &stats->empty_pulls, now_ms);
    SET(table, "timerEnqueueTps", "%.3f", per_second(&stats->accepted, PERIOD_SECONDS, now_ms));
    SET(table, "timerDequeueTps", "%.3f", per_second(&stats->fired, PERIOD_SECONDS, now_ms));
}

static void describe_store(json_t *table, const struct node_figures *node)
{
    const struct store_figures *store = &node->store;
    set_count(table, "commitLogMinOffset", store->start);
    set_count(table, "commitLogMaxOffset", store->committed);
    set_count(table, "dispatchBehindBytes", minus_u64(store->committed, store->dispatched));
    SET(table, "remainHowManyDataToFlush", "%" PRIu64 " B", store->unsynced_bytes);
    set_count(table, "earliestMessageTimeStamp",
              min_u64(node->disk.earliest_message_ms, node->wall_ms));
    set_count(table, "timerReadBehind", node->late_ms / SECOND_MS);
    set_count(table, "timerCongestNum", node->pending);

    int64_t total_bytes = node->disk.total_bytes;
    int64_t free_bytes = node->disk.free_bytes;
    if (total_bytes <= 0 || free_bytes < 0)
        return;
    double used = 1 - (double)free_bytes / (double)total_bytes;
    SET(table, "commitLogDiskRatio", "%.4f", used);
    SET(table, "consumeQueueDiskRatio", "%.4f", used);
    SET(table, "commitLogDirCapacity", "Total : %.1f GiB, Free : %.1f GiB.",
        (double)total_bytes / (1024 * MIB), (double)free_bytes / (1024 * MIB));
}

static void encode_runtime_info(const struct op_caller *caller, const void *result,
                                uint64_t wait_position)
{
    const struct node_figures *node = result;
    uint64_t up_ms = node->up_ms;
    json_t *table = json_object();
    for (size_t i = 0; i < COUNT_OF(meaningless_keys); i++)
        set_count(table, meaningless_keys[i], 0);
    set_count(table, "brokerVersion", FRAME_VERSION);
    SET(table, "brokerVersionDesc", "DueMQ_%s", DUEMQ_VERSION);
    SET(table, "brokerActive", "%s", truth(node->serving));
    set_count(table, "bootTimestamp", minus_u64(node->wall_ms, up_ms));
    SET(table, "runtime", "[ %" PRIu64 " days, %" PRIu64 " hours, %" PRIu64 " minutes ]",
        up_ms / DAY_MS, up_ms % DAY_MS / HOUR_MS, up_ms % HOUR_MS / MINUTE_MS);
    describe_traffic(table, node->stats, node->stats_now_ms);
    describe_store(table, node);
    reply_json(reply_to(caller, wait_position), json_pack("{so}", "table", table));
}

enum status handle_runtime_info(struct request *request, struct error *error)
{
    return request_run(request, &request->head, encode_runtime_info, error);
}

static void encode_config(const struct op_caller *caller, const void *result,
                          uint64_t wait_position)
{
    const struct node_figures *node = result;
    const struct settings *settings = node->settings;
    const char *master = node->alone ? "ASYNC_MASTER" : "SYNC_MASTER";
    struct reply_target to = reply_to(caller, wait_position);
    struct buffer *out = report_begin(to);
    buffer_printf(out, "brokerClusterName=%s\n", settings->cluster);
    buffer_printf(out, "brokerName=%s\n", settings->broker_name);
    buffer_printf(out, "brokerRole=%s\n", node->slave ? "SLAVE" : master);
    buffer_printf(out, "listenPort=%" PRIu64 "\n", settings->port);
    buffer_printf(out, "fileReservedTime=%g\n", (double)settings->retention_ms / HOUR_MS);
    buffer_printf(out, "mappedFileSizeCommitLog=%" PRIu64 "\n", settings->log_file_bytes);
    buffer_printf(out, "maxMessageSize=%" PRIu64 "\n", settings->body_bytes_max);
    buffer_printf(out, "maxTransferCountOnMessageInMemory=%" PRIu64 "\n",
                  settings->pull_messages_max);
    buffer_printf(out, "maxTransferBytesOnMessageInMemory=%" PRIu64 "\n", settings->pull_bytes_max);
    buffer_printf(out, "defaultTopicQueueNums=%" PRIu64 "\n", settings->auto_queues_max);
    buffer_printf(out, "autoCreateTopicEnable=%s\n",
                  truth(settings->auto_create_topics == CHOICE_YES));
    buffer_printf(out, "autoCreateSubscriptionGroup=%s\n",
                  truth(settings->auto_create_groups == CHOICE_YES));
    buffer_printf(out, "aclEnable=%s\n", truth(settings->users_file[0]));
    buffer_printf(out, "timerMaxDelaySec=%" PRIu64 "\n", settings->delay_ms_max / SECOND_MS);
    buffer_printf(out, "timerPrecisionMs=1\nflushDiskType=SYNC_FLUSH\nenablePropertyFilter=true\n"
                       "recallMessageEnable=true\nuseServerSideResetOffset=true\n");
    report_send(to);
}

enum status handle_broker_config(struct request *request, struct error *error)
{
    return request_run(request, &request->head, encode_config, error);
}

static const struct statistic {
    const char *name;
    enum meter_subject subject;
    bool in_bytes;
} statistics[] = {
    {"BROKER_PUT_NUMS", METER_BROKER_PUT, false},      {"BROKER_GET_NUMS", METER_BROKER_GOT, false},
    {"TOPIC_PUT_NUMS", METER_TOPIC_PUT, false},        {"TOPIC_PUT_SIZE", METER_TOPIC_PUT, true},
    {"GROUP_GET_NUMS", METER_GROUP_GOT, false},        {"GROUP_GET_SIZE", METER_GROUP_GOT, true},
    {"SNDBCK_PUT_NUMS", METER_GROUP_SENT_BACK, false},
};

static json_t *describe_rate(struct rate rate)
{
    return json_pack("{sIsfsf}", "sum", (json_int_t)rate.sum.count, "tps", rate_per_second(rate),
                     "avgpt", 0.0);
}

static void encode_rates(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    const struct meter_rates *rates = result;
    reply_json(reply_to(caller, wait_position),
               json_pack("{sososo}", "statsMinute", describe_rate(rates->minute), "statsHour",
                         describe_rate(rates->hour), "statsDay", describe_rate(rates->day)));
}

enum status handle_stats_data(struct request *request, struct error *error)
{
    struct meter_request meter = {.head = request->head};
    TRY(request_text(request, "statsName", &meter.name, error));
    TRY(request_text(request, "statsKey", &meter.key, error));
    for (size_t i = 0; i < COUNT_OF(statistics); i++) {
        if (bytes_equal(meter.name, bytes_of_text(statistics[i].name))) {
            meter.subject = statistics[i].subject;
            meter.in_bytes = statistics[i].in_bytes;
        }
    }
    return request_run(request, &meter.head, encode_rates, error);
}
