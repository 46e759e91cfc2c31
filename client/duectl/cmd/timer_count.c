/* timer_count.c: duectl timer count. */
#include "base/io/clock.h"
#include "client/duectl/commands.h"
#include "client/duectl/timers/backlog.h"
#include "proto/remoting/codes.h"

const struct argp_option timer_count_options[] = {RANGE_OPTIONS, {0}};

/* Each period starts where the one before it ends. */
static const struct period {
    struct column column;
    uint64_t end_ms; /* from now */
} periods[] = {
    {{"OVERDUE", "overdue", CELL_COUNT}, 0},      {{"MINUTE", "minute", CELL_COUNT}, MINUTE_MS},
    {{"HOUR", "hour", CELL_COUNT}, HOUR_MS},      {{"DAY", "day", CELL_COUNT}, DAY_MS},
    {{"WEEK", "week", CELL_COUNT}, 7 * DAY_MS},   {{"MONTH", "month", CELL_COUNT}, 30 * DAY_MS},
    {{"YEAR", "year", CELL_COUNT}, 365 * DAY_MS}, {{"LATER", "later", CELL_COUNT}, NEVER},
};

enum {
    PERIODS = COUNT_OF(periods)
};

/* `name` may be NULL. */
static json_t *describe(const char *name, const uint64_t *counts)
{
    uint64_t pending = 0;
    for (size_t i = 0; i < PERIODS; i++)
        pending += counts[i];
    json_t *row = json_pack("{s:s*, s:I}", "name", name, "pending", (json_int_t)pending);
    for (size_t i = 0; i < PERIODS; i++)
        json_object_set_new(row, periods[i].column.path, json_integer((json_int_t)counts[i]));
    return row;
}

/* Reads a master's clock, since that clock decides whether a timer is overdue. */
static enum due_status read_clock(struct invocation *invocation, uint64_t *now_ms,
                                  struct due_error *error)
{
    json_t *status;
    DUE_TRY(invocation_find_masters(invocation, error));
    DUE_TRY(admin_fetch(&invocation->masters, &invocation->masters.items[0], REQUEST_DUE_STATUS,
                        NULL, 0, &status, error));
    *now_ms = json_count_at(status, "nowMs");
    json_decref(status);
    return DUE_OK;
}

static enum due_status count_topics(struct invocation *invocation, const struct range *range,
                                    json_t *names, json_t *rows, uint64_t *totals,
                                    struct due_error *error)
{
    uint64_t now_ms;
    DUE_TRY(read_clock(invocation, &now_ms, error));
    uint64_t edges_ms[PERIODS - 1];
    for (size_t i = 0; i < COUNT_OF(edges_ms); i++)
        edges_ms[i] = now_ms + periods[i].end_ms;

    size_t index;
    json_t *name;
    json_array_foreach (names, index, name) {
        uint64_t counts[PERIODS];
        DUE_TRY(backlog_count_between(invocation, json_string_value(name), range, edges_ms,
                                      COUNT_OF(edges_ms), counts, error));
        json_array_append_new(rows, describe(json_string_value(name), counts));
        for (size_t i = 0; i < PERIODS; i++)
            totals[i] += counts[i];
    }
    return DUE_OK;
}

static void print_table(const struct invocation *invocation, json_t *rows, const uint64_t *totals)
{
    struct column columns[2 + PERIODS + 1] = {{"TOPIC", "name", CELL_TEXT},
                                              {"PENDING", "pending", CELL_COUNT}};
    for (size_t i = 0; i < PERIODS; i++)
        columns[2 + i] = periods[i].column;
    if (json_array_size(rows) != 1)
        json_array_append_new(rows, describe("(all)", totals));
    table_print(columns, rows);
    backlog_end_output(invocation, NULL);
}

enum due_status run_timer_count(struct invocation *invocation, struct due_error *error)
{
    struct range range;
    DUE_TRY(invocation_range(invocation, &range, error));
    json_t *names = json_array();
    json_t *rows = json_array();
    uint64_t totals[PERIODS] = {0};
    enum due_status status = backlog_topics(invocation, names, error);
    if (status == DUE_OK)
        status = count_topics(invocation, &range, names, rows, totals, error);
    if (status == DUE_OK && invocation->json)
        backlog_end_output(
            invocation, json_pack("{s:O, s:o}", "topics", rows, "total", describe(NULL, totals)));
    else if (status == DUE_OK)
        print_table(invocation, rows, totals);
    json_decref(rows);
    json_decref(names);
    return status;
}
