/* timer_list.c: duectl timer list. */
#include "client/duectl/commands.h"
#include "client/duectl/output/table.h"
#include "client/duectl/output/text.h"
#include "client/duectl/timers/backlog.h"
#include "client/duectl/timers/timer_iter.h"
#include "client/duectl/timers/timer_json.h"

enum {
    OPTION_LIMIT = OPTION_LONG_FIRST,
    OPTION_CURSOR,
};

const struct argp_option timer_list_options[] = {
    RANGE_OPTIONS,
    {"limit", OPTION_LIMIT, "N", 0, "At most this many, up to 10000 (default: 100)", 0},
    {"cursor", OPTION_CURSOR, "CURSOR", 0, "Go on from where an earlier list stopped", 0},
    {0},
};

enum {
    LIMIT_DEFAULT = 100,
    LIMIT_MAX = 10000,
};

static const struct column columns[] = {
    {"DUE", "due", CELL_TEXT},        {"IN", "inMs", CELL_DURATION}, {"KEY", "key", CELL_TEXT},
    {"REPEAT", "repeat", CELL_TEXT},  {"TAG", "tag", CELL_TEXT},     {"QUEUE", "queue", CELL_COUNT},
    {"BODY", "bodyBytes", CELL_SIZE}, {"ID", "id", CELL_TEXT},       {0},
};

struct timer_page {
    struct timer_iter iter;
    bool json;
    json_t *timers;
};

static enum due_status add_timer(struct timer_iter *iter, const struct listed_timer *timer,
                                 struct due_error *error)
{
    (void)error;
    struct timer_page *page = CONTAINER_OF(iter, struct timer_page, iter);
    json_t *object = timer_json_describe(timer);
    timer_json_add_handle(object, timer);
    if (!page->json)
        timer_json_add_summary(object, timer);
    json_array_append_new(page->timers, object);
    return DUE_OK;
}

static void print_page(const struct invocation *invocation, const struct timer_page *page,
                       struct bytes cursor)
{
    if (page->json) {
        backlog_end_output(invocation, json_pack("{s:O, s:o?}", "timers", page->timers, "cursor",
                                                 cursor.size ? json_of_bytes(cursor) : NULL));
        return;
    }
    if (json_array_size(page->timers))
        table_print(columns, page->timers);
    else
        puts("There are no such timers.");
    backlog_end_output(invocation, NULL);
    if (cursor.size) {
        printf("\nFor more, add: --cursor ");
        text_print(stdout, cursor);
        putchar('\n');
    }
}

enum due_status run_timer_list(struct invocation *invocation, struct due_error *error)
{
    struct timer_page page = {
        .iter = {.topic = invocation->arguments[0], .limit = LIMIT_DEFAULT, .visit = add_timer},
        .json = invocation->json,
    };
    DUE_TRY(invocation_range(invocation, &page.iter.range, error));
    DUE_TRY(invocation_number(invocation, OPTION_LIMIT, LIMIT_MAX, &page.iter.limit, error));

    struct buffer cursor = {0};
    const char *start = invocation_option(invocation, OPTION_CURSOR);
    buffer_append(&cursor, bytes_of_text(start ? start : ""));
    page.timers = json_array();
    enum due_status status = timer_iter_run(invocation, &page.iter, &cursor, error);
    if (status == DUE_OK)
        print_page(invocation, &page, buffer_bytes(&cursor));
    json_decref(page.timers);
    buffer_deinit(&cursor);
    return status;
}
