/* metrics.c: the broker's reports in Prometheus's text format. docs/operations/monitoring.md
 * describes them.
 */
#include "broker/callbacks/callbacks.h"
#include "broker/http/routes.h"
#include "broker/ops/reports.h"

enum {
    SERIES_MAX = 100, /* of a metric by topic, group or the like: those with the highest values */
    LISTS_MS = 4000,  /* for topics and groups, which a master whose log is stuck cannot give */
};

/* Values are named by paths, such as "status.timers.pending", into one object of all reports. */
struct metric {
    const char *name; /* a counter if it ends in _total; rows of one name are adjacent */
    const char *help; /* NULL after the first row of a name */
    const char *path;
    const char *less;   /* the path of a value to subtract */
    const char *labels; /* fixed ones; or with `list`, the label that an item's "name" goes in */
    const char *list;   /* a series for each item there, from which `path` then starts */
    double unit;        /* 0 for 1 */
};

/* clang-format off */
static const struct metric metrics[] = {
    {"uptime_seconds", "Since the broker opened its data folder.", "status.uptimeMs", .unit = 1e-3},
    {"connections", "Open on the main port.", .path = "status.connections"},
    {"topics", "Topics that exist.", .path = "status.topics"},
    {"groups", "Consumer groups that exist.", .path = "status.groups"},

    {"timers_pending", "Timers yet to fire.", .path = "status.timers.pending"},
    {"timers_overdue", "Pending timers that were due over a second ago.", .path = "cluster.overdue"},
    {"timers_held", "Due timers that wait for their topic's pause or rate.", .path = "cluster.held"},
    {"timers_accepted_total", "Timers ever scheduled.", .path = "status.timers.accepted"},
    {"timers_ended_total", "Timers that are no longer pending, by what became of them.",
     "status.timers.finished", .labels = "outcome=\"finished\""},
    {"timers_ended_total", .path = "status.timers.cancelled", .labels = "outcome=\"cancelled\""},
    {"timers_ended_total", .path = "status.timers.replaced", .labels = "outcome=\"replaced\""},
    {"timers_ended_total", .path = "status.timers.expired", .labels = "outcome=\"expired\""},
    {"timers_ended_total", .path = "status.timers.dropped", .labels = "outcome=\"dropped\""},
    {"firings_total", "Occurrences that this node has fired.", .path = "rates.totals.fired"},
    {"messages_put_total", "Messages that entered a queue.", .path = "rates.totals.put"},
    {"messages_got_total", "Messages given to consumers.", .path = "rates.totals.got"},
    {"put_bytes_total", "Size of the messages put.", .path = "rates.totals.putBytes"},
    {"got_bytes_total", "Size of the messages got.", .path = "rates.totals.gotBytes"},

    {"topic_timers_pending", "Timers yet to fire, in the topics with the most.", "timers.pending",
     .labels = "topic", .list = "topics"},
    {"group_lag_messages", "Messages yet to be consumed, in the groups with the most.", "lag",
     .labels = "group", .list = "groups"},
    {"group_unacknowledged_messages", "Messages popped and invisible, in the groups with the most.",
     "unacknowledged", .labels = "group", .list = "groups"},
    {"group_oldest_waiting_seconds", "Age of the oldest message yet to be consumed, in the groups with the oldest.",
     "oldestWaitingMs", .labels = "group", .list = "groups", .unit = 1e-3},
    {"group_retrying_messages", "Messages that are being retried, in the groups with the most.",
     "retrying", .labels = "group", .list = "groups"},
    {"group_expired_messages_total", "Messages withheld as expired, in the groups with the most.",
     "expired", .labels = "group", .list = "groups"},
    {"group_paused", "1 while the group is paused.", "paused", .labels = "group", .list = "groups"},
    {"group_dead_letters", "Dead letters neither resent nor discarded, in the groups with the most.",
     "deadLetters", .labels = "group", .list = "groups"},
    {"group_held_messages", "Messages kept past retention, in the groups that are owed the most.",
     "held", .labels = "group", .list = "groups"},
    {"group_dropped_messages_total", "Messages deleted while owed, in the groups that lost the most.",
     "dropped", .labels = "group", .list = "groups"},

    {"callback_taken_total", "Posts that the URL took.", "taken", .labels = "callback",
     .list = "callbacks"},
    {"callback_refused_total", "Posts that it answered with an error.", "refused",
     .labels = "callback", .list = "callbacks"},
    {"callback_unanswered_total", "Posts that found it down or overloaded.", "unanswered",
     .labels = "callback", .list = "callbacks"},
    {"callback_paused", "1 while its circuit breaker is open; a pause does not set it.",
     "paused", .labels = "callback",
     .list = "callbacks"},

    {"serving", "1 if this node is the master and takes sends.", .path = "cluster.serving"},
    {"in_sync", "1 if this node has all that is committed.", .path = "cluster.inSync"},
    {"format_level", "What the log may contain. It rises once every node can read the next level.",
     .path = "cluster.formatLevel"},
    {"epoch", "Rises with each new master.", .path = "cluster.epoch"},
    {"replication_lag_bytes", "What the master has synced and the slave has not.", "lagBytes",
     .labels = "slave", .list = "rates.slaves"},
    {"commit_lag_bytes", "Appended and not committed.", "status.log.end",
     .less = "status.log.committed"},
    {"dispatch_lag_bytes", "Committed and not dispatched.", "status.log.committed",
     .less = "status.log.dispatched"},
    {"checkpoint_lag_bytes", "What a restart would replay.", "status.log.committed",
     .less = "status.log.checkpointed"},

    {"log_bytes", "The log that is retained.", "status.log.end", .less = "status.log.start"},
    {"disk_free_bytes", "On the data folder's file system.", .path = "status.disk.freeBytes"},
    {"disk_reserve_bytes", "With less free, sends are refused.", .path = "process.reserveBytes"},
    {"damaged_segments", "Segments that wait to be repaired.", .path = "status.disk.damagedSegments"},
    {"scrub_rounds_total", "Checks of all segments.", .path = "status.disk.scrubRounds"},
    {"memory_resident_bytes", "Of the whole process.", .path = "process.residentBytes"},
    {"memory_budget_bytes", "The setting memory.", .path = "process.budgetBytes"},
    {"window_timers", "Near timers that are in memory.", .path = "status.window.timers"},
    {"window_bytes", "The memory that they take.", .path = "status.window.bytes"},
};
/* clang-format on */

static json_t *find(json_t *value, const char *path)
{
    for (struct bytes rest = bytes_of_text(path); rest.size;) {
        struct bytes step = bytes_split(&rest, '.');
        value = json_object_getn(value, (const char *)step.data, step.size);
    }
    return value;
}

static double value_at(json_t *object, const char *path)
{
    const json_t *value = find(object, path);
    return json_is_true(value) ? 1 : json_number_value(value);
}

static void write_head(struct buffer *out, const char *name, const char *help, const char *type)
{
    buffer_printf(out, "# HELP duemq_%s %s\n# TYPE duemq_%s %s\n", name, help, name, type);
}

static void write_label(struct buffer *out, const char *name, const json_t *value)
{
    struct bytes text = json_bytes(value);
    buffer_printf(out, "%s=\"", name);
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte == '\\' || byte == '"' || byte == '\n')
            buffer_append(out, BYTES("\\"));
        buffer_append(out, byte == '\n' ? BYTES("n") : bytes_of(&byte, 1));
    }
    buffer_append(out, BYTES("\""));
}

struct series {
    double value;
    size_t index;
};

static int highest_first(const void *left, const void *right)
{
    const struct series *a = left;
    const struct series *b = right;
    if (a->value != b->value)
        return a->value > b->value ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

/* The caller frees it. */
static struct series *rank(const json_t *items, const char *path)
{
    size_t count = json_array_size(items);
    struct series *ranked = memory_zeroed(count + 1, sizeof(*ranked));
    for (size_t i = 0; i < count; i++)
        ranked[i] = (struct series){value_at(json_array_get(items, i), path), i};
    qsort(ranked, count, sizeof(*ranked), highest_first);
    return ranked;
}

static void write_list(struct buffer *out, const struct metric *metric, const json_t *items)
{
    struct series *ranked = rank(items, metric->path);
    for (size_t i = 0; i < min_u64(json_array_size(items), SERIES_MAX); i++) {
        buffer_printf(out, "duemq_%s{", metric->name);
        write_label(out, metric->labels, find(json_array_get(items, ranked[i].index), "name"));
        buffer_printf(out, "} %.15g\n", ranked[i].value * (metric->unit ? metric->unit : 1));
    }
    free(ranked);
}

static void write_metric(struct buffer *out, const struct metric *metric, json_t *reports)
{
    if (metric->help)
        write_head(out, metric->name, metric->help,
                   strstr(metric->name, "_total") ? "counter" : "gauge");
    if (metric->list) {
        write_list(out, metric, find(reports, metric->list));
        return;
    }
    double value =
        value_at(reports, metric->path) - (metric->less ? value_at(reports, metric->less) : 0);
    buffer_printf(out, "duemq_%s", metric->name);
    if (metric->labels)
        buffer_printf(out, "{%s}", metric->labels);
    buffer_printf(out, " %.15g\n", value < 0 ? 0 : value * (metric->unit ? metric->unit : 1));
}

static void write_histogram(struct buffer *out, const char *name, const char *help,
                            json_t *histogram)
{
    const json_t *bounds = find(histogram, "boundsUs");
    const json_t *buckets = find(histogram, "buckets");
    double count = 0;
    write_head(out, name, help, "histogram");
    for (size_t i = 0; i < json_array_size(buckets); i++) {
        const json_t *bound = json_array_get(bounds, i);
        count += json_number_value(json_array_get(buckets, i));
        if (bound)
            buffer_printf(out, "duemq_%s_bucket{le=\"%g\"} %.0f\n", name,
                          json_number_value(bound) / 1e6, count);
    }
    buffer_printf(out, "duemq_%s_bucket{le=\"+Inf\"} %.0f\n", name, count);
    buffer_printf(out, "duemq_%s_sum %.6f\n", name, value_at(histogram, "sumUs") / 1e6);
    buffer_printf(out, "duemq_%s_count %.0f\n", name, count);
}

static void write_health_issues(struct buffer *out, const json_t *raised)
{
    write_head(out, "health_issue", "1 while the issue is raised; duectl health gives the details.",
               "gauge");
    for (size_t i = 0; i < HEALTH_ISSUE_COUNT; i++) {
        const struct health_issue_type *type = &health_issue_types[i];
        bool is_raised = false;
        for (size_t j = 0; j < json_array_size(raised); j++)
            is_raised |= bytes_equal(json_bytes(find(json_array_get(raised, j), "name")),
                                     bytes_of_text(type->name));
        buffer_printf(out, "duemq_health_issue{issue=\"%s\",severity=\"%s\"} %d\n", type->name,
                      type->critical ? "critical" : "warning", is_raised);
    }
}

static void write_all(struct buffer *out, json_t *reports)
{
    static const char *const facts[][2] = {{"version", "status.version"},
                                           {"cluster", "status.cluster"},
                                           {"broker_name", "status.brokerName"},
                                           {"io", "status.io"}};
    write_head(out, "info", "Always 1; the labels say which broker this is.", "gauge");
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        buffer_append(out, i ? BYTES(",") : BYTES("duemq_info{"));
        write_label(out, facts[i][0], find(reports, facts[i][1]));
    }
    buffer_append(out, BYTES("} 1\n"));

    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        write_metric(out, &metrics[i], reports);
    write_health_issues(out, find(reports, "cluster.issues"));
    write_histogram(out, "lateness_seconds", "From a timer's due time to its firing.",
                    find(reports, "rates.histograms.lateness"));
    write_histogram(out, "sync_seconds", "From a write of the log to the end of its sync.",
                    find(reports, "rates.histograms.syncs"));
}

static json_t *describe_process(const struct http_options *options)
{
    uint64_t resident_bytes = options->host->resident_bytes ? options->host->resident_bytes() : 0;
    return json_pack("{sIsIsI}", "residentBytes", (json_int_t)resident_bytes, "budgetBytes",
                     (json_int_t)options->settings->memory_bytes, "reserveBytes",
                     (json_int_t)options->settings->disk_reserve_bytes);
}

/* Keeps only the items that could be among the highest of some metric. */
static void thin_out(json_t *reports, const char *name)
{
    json_t *items = find(reports, name);
    size_t count = json_array_size(items);
    json_t *kept = json_array();
    bool *wanted = memory_zeroed(count + 1, sizeof(bool));
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        if (!metric->list || strcmp(metric->list, name) != 0)
            continue;
        struct series *ranked = rank(items, metric->path);
        for (size_t i = 0; i < min_u64(count, SERIES_MAX); i++)
            wanted[ranked[i].index] = true;
        free(ranked);
    }
    for (size_t i = 0; i < count; i++)
        if (wanted[i])
            json_array_append(kept, json_array_get(items, i));
    json_object_set_new(reports, name, kept);
    free(wanted);
}

/* The reports to gather, in order. The last two are lists, which come a page at a time. */
static const struct source {
    const char *name;
    enum op_id op;
    bool is_list;
} sources[] = {
    {"status", OP_STATUS, false},     {"cluster", OP_CLUSTER, false},   {"rates", OP_RATES, false},
    {"groups", OP_LIST_GROUPS, true}, {"topics", OP_LIST_TOPICS, true},
};

/* `gathered` has a member for each source that is begun. `cursor` is the next page of a list. */
static const struct source *next_source(const struct exchange *exchange)
{
    size_t index = json_object_size(exchange->gathered) - (exchange->cursor != 0);
    if (index == COUNT_OF(sources) ||
        (sources[index].is_list && !json_is_true(find(exchange->gathered, "cluster.serving"))))
        return NULL;
    return &sources[index];
}

static void reply(struct exchange *exchange)
{
    const struct http_options *options = &exchange->http->options;
    json_object_set_new(exchange->gathered, "process", describe_process(options));
    if (options->callbacks)
        json_object_set_new(exchange->gathered, "callbacks",
                            callbacks_describe(options->callbacks));
    write_all(exchange_content(exchange), exchange->gathered);
    exchange_reply(exchange, HTTP_STATUS_OK, "text/plain; version=0.0.4; charset=utf-8");
}

/* The lists need a commit. If that fails, the other metrics matter more than ever. */
static void reply_without_lists(struct exchange *exchange)
{
    json_object_del(exchange->gathered, "groups");
    json_object_del(exchange->gathered, "topics");
    exchange->wait_position = 0;
    reply(exchange);
}

static void on_list_refused(struct exchange *exchange, const struct op_refusal *refusal)
{
    (void)refusal;
    reply_without_lists(exchange);
}

static void take_report(struct exchange *exchange, const void *result)
{
    json_t *report = (json_t *)result;
    const struct source *source = next_source(exchange);
    if (source->is_list) {
        if (!exchange->cursor)
            json_object_set_new(exchange->gathered, source->name, json_array());
        json_array_extend(find(exchange->gathered, source->name), find(report, source->name));
        thin_out(exchange->gathered, source->name);
        exchange->cursor = (uint64_t)json_integer_value(find(report, "next"));
    } else {
        json_object_set(exchange->gathered, source->name, report);
    }
    if (!next_source(exchange))
        reply(exchange);
}

enum status serve_metrics(struct exchange *exchange, struct error *error)
{
    (void)error;
    if (!exchange->gathered)
        exchange->gathered = json_object();
    const struct source *source = next_source(exchange);
    if (source->is_list && !exchange->on_timeout) {
        exchange->on_refusal = on_list_refused;
        exchange->on_timeout = reply_without_lists;
        exchange->deadline_ms =
            min_u64(exchange->deadline_ms, exchange_now_ms(exchange) + LISTS_MS);
    }
    struct report_request request = {{.op = source->op}, (int64_t)exchange->cursor};
    return exchange_call(exchange, &request.head, take_report);
}
