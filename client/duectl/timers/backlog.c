#include "client/duectl/timers/backlog.h"

#include "client/duectl/rpc/collection.h"
#include "client/duectl/timers/range.h"
#include "client/lib/arguments.h"
#include "proto/remoting/codes.h"

static enum due_status add_counts(struct masters *masters, struct masters_group *group,
                                  const char *topic, const struct range *range, struct bytes edges,
                                  uint64_t *counts, size_t period_count, struct due_error *error)
{
    struct range_fields fields = {0};
    range_fields_add(&fields, range);
    bool narrows = fields.count > 0;
    range_fields_push(&fields, "topic", bytes_of_text(topic));
    range_fields_push(&fields, "edges", edges);
    json_t *answer;
    DUE_TRY(admin_fetch(masters, group, REQUEST_DUE_TIMER_COUNT, fields.items, fields.count,
                        &answer, error));
    const json_t *given = json_object_get(answer, "counts");
    bool is_whole = json_array_size(given) == period_count;
    for (size_t i = 0; i < period_count; i++)
        counts[i] += (uint64_t)json_integer_value(json_array_get(given, i));
    bool ignored = narrows && !json_is_true(json_object_get(answer, "narrowed"));
    json_decref(answer);
    if (ignored)
        return range_fail_unsupported(error);
    return is_whole ? DUE_OK : fail(error, DUE_DAMAGED, "the broker's answer lacks the counts");
}

/* A group that does not have the topic yet has no timers in it. */
static enum due_status sum_counts(struct masters *masters, const char *topic,
                                  const struct range *range, struct bytes edges, uint64_t *counts,
                                  size_t period_count, struct due_error *error)
{
    bool is_found = false;
    memset(counts, 0, period_count * sizeof(*counts));
    ARRAY_EACH (group, masters) {
        enum due_status status =
            add_counts(masters, group, topic, range, edges, counts, period_count, error);
        if (status != DUE_NOT_FOUND)
            DUE_TRY(status);
        is_found |= status == DUE_OK;
    }
    return is_found ? DUE_OK : fail(error, DUE_NOT_FOUND, "there is no topic \"%s\"", topic);
}

enum due_status backlog_count_between(struct invocation *invocation, const char *topic,
                                      const struct range *range, const uint64_t *edges_ms,
                                      size_t edge_count, uint64_t *counts, struct due_error *error)
{
    DUE_TRY(arguments_check_name("topic", topic, TOPIC_BYTES_MAX, error));
    DUE_TRY(invocation_find_masters(invocation, error));
    struct buffer edges = {0};
    for (size_t i = 0; i < edge_count; i++) {
        buffer_append(&edges, i ? BYTES(",") : BYTES(""));
        buffer_append_decimal(&edges, (int64_t)edges_ms[i]);
    }
    enum due_status status = sum_counts(&invocation->masters, topic, range, buffer_bytes(&edges),
                                        counts, edge_count + 1, error);
    buffer_deinit(&edges);
    return status;
}

enum due_status backlog_count(struct invocation *invocation, const char *topic, struct range range,
                              uint64_t *count, struct due_error *error)
{
    uint64_t edges_ms[] = {range.from_ms, range.until_ms};
    uint64_t counts[COUNT_OF(edges_ms) + 1] = {0};
    /* The edges alone do for a range of time, and every release knows those. */
    if (!range.prefix && !range.tag)
        range = (struct range){.until_ms = RANGE_END_MS};
    DUE_TRY(backlog_count_between(invocation, topic, &range, edges_ms, COUNT_OF(edges_ms), counts,
                                  error));
    *count = counts[1];
    return DUE_OK;
}

void backlog_end_output(const struct invocation *invocation, json_t *answer)
{
    bool is_partial = invocation->masters.met_move;
    if (answer && is_partial)
        json_object_set_new(answer, "partial", json_true());
    if (answer)
        json_print(answer);
    else if (is_partial)
        puts("\nThis is partial, because timers are moving between broker groups.");
}

enum due_status backlog_topics(struct invocation *invocation, json_t *names,
                               struct due_error *error)
{
    if (invocation->arguments[0]) {
        json_array_append_new(names, json_of_text(invocation->arguments[0]));
        return DUE_OK;
    }
    json_t *topics = json_array();
    enum due_status status = collection_fetch_all(invocation, &topic_collection, topics, error);
    size_t index;
    json_t *topic;
    json_array_foreach (topics, index, topic)
        if (json_integer_value(json_at(topic, "timers.pending")) > 0)
            json_array_append(names, json_at(topic, "name"));
    json_decref(topics);
    return status;
}
