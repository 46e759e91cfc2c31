/* selection.c: also counts, cancels and fires the timers that are selected. */
#include "client/lib/control/selection.h"

#include "client/lib/arguments.h"
#include "proto/remoting/codes.h"

enum {
    TIMERS_IN_REQUEST = 10000, /* so that each is answered well within the timeout */
    CURSOR_BYTES_MAX = 1024,
};

enum due_status selection_add(struct control_request *request, const char *topic,
                              const struct due_selection *given, struct due_selection *selection,
                              struct due_error *error)
{
    DUE_TRY(ARGUMENTS_READ(due_selection, selection, given, error));
    DUE_TRY(control_add_name(request, "topic", topic, error));
    if ((selection->prefix && !selection->prefix[0]) || (selection->tag && !selection->tag[0]))
        return fail(error, DUE_INVALID, "a selection's prefix or tag is empty, and not NULL");
    DUE_TRY(arguments_check_time(0, selection->from_ms, error));
    DUE_TRY(arguments_check_time(0, selection->until_ms, error));
    control_add_text(request, "prefix", selection->prefix);
    control_add_text(request, "tag", selection->tag);
    control_add_number(request, "fromMs", selection->from_ms, NULL);
    control_add_number(request, "untilMs", selection->until_ms, NULL);
    return DUE_OK;
}

/* A request that each broker group answers with a count. */
struct tally {
    struct control_request request;
    bool is_narrowed;
    struct control_answer answer;
    uint64_t count;
    struct due_error unsettled; /* DUE_OK unless timers may have been left out */
};

static enum due_status ask(struct tally *tally, struct masters *masters,
                           struct masters_group *group, struct due_error *error)
{
    DUE_TRY(control_call(masters, group, &tally->request, &tally->answer.response, error));
    return tally->request.is_change ? control_answer_parse_after_change(&tally->answer, error)
                                    : control_answer_parse(&tally->answer, error);
}

static enum due_status count_in_group(void *context, struct masters *masters,
                                      struct masters_group *group, struct due_error *error)
{
    struct tally *tally = context;
    DUE_TRY(ask(tally, masters, group, error));
    struct json_value root = tally->answer.root;
    if (tally->is_narrowed && !json_value_member(root, "narrowed").document)
        return fail(error, DUE_UNSUPPORTED, "the broker is too old to count only some timers");
    JSON_VALUE_EACH (count, json_value_member(root, "counts"))
        tally->count += control_number(count);
    return DUE_OK;
}

static enum due_status change_in_group(void *context, struct masters *masters,
                                       struct masters_group *group, struct due_error *error)
{
    struct tally *tally = context;
    size_t field_count = tally->request.count;
    char cursor[CURSOR_BYTES_MAX] = "";
    do {
        control_add_text(&tally->request, "cursor", cursor[0] ? cursor : NULL);
        enum due_status status = ask(tally, masters, group, error);
        tally->request.count = field_count;
        if (status != DUE_OK && cursor[0]) {
            error->status = DUE_UNCERTAIN;
            return fail_because(error, error, "it is done for only some of the timers");
        }
        DUE_TRY(status);
        struct json_value root = tally->answer.root;
        tally->count += control_number(json_value_member(root, "count"));
        (void)snprintf(cursor, sizeof(cursor), "%.*s",
                       BYTES_ARG(json_value_text(json_value_member(root, "cursor"))));
    } while (cursor[0]);
    (void)masters_check_settled(masters, &tally->unsettled); /* the other groups are still asked */
    return DUE_OK;
}

static enum due_status run(struct due_producer *producer, int32_t code, const char *topic,
                           const struct due_selection *selection, uint64_t *count,
                           struct due_error *error)
{
    bool is_change = code != REQUEST_DUE_TIMER_COUNT;
    struct tally tally = {.request = {.code = code, .is_change = is_change}};
    struct due_selection known;
    if (count)
        *count = 0;
    ARGUMENTS_NEED(producer, error);
    DUE_TRY(selection_add(&tally.request, topic, selection, &known, error));
    tally.is_narrowed = known.prefix || known.tag || known.from_ms || known.until_ms;
    if (is_change) {
        if (selection && !tally.is_narrowed)
            return fail(error, DUE_INVALID,
                        "the selection sets no field; for all timers, pass NULL");
        control_add_text(&tally.request, "all", selection ? NULL : "true");
        control_add_number(&tally.request, "limit", TIMERS_IN_REQUEST, NULL);
    }
    enum due_status status =
        control_each_group(producer_client(producer), is_change,
                           is_change ? change_in_group : count_in_group, &tally, error);
    control_answer_deinit(&tally.answer);
    if (count && (status == DUE_OK || is_change))
        *count = tally.count;
    DUE_TRY(status);
    return fail_as(error, &tally.unsettled);
}

enum due_status due_timers_count(struct due_producer *producer, const char *topic,
                                 const struct due_selection *selection, uint64_t *count,
                                 struct due_error *error)
{
    return run(producer, REQUEST_DUE_TIMER_COUNT, topic, selection, count, error);
}

enum due_status due_timers_cancel(struct due_producer *producer, const char *topic,
                                  const struct due_selection *selection, uint64_t *count,
                                  struct due_error *error)
{
    return run(producer, REQUEST_DUE_TIMER_CANCEL_MANY, topic, selection, count, error);
}

enum due_status due_timers_fire(struct due_producer *producer, const char *topic,
                                const struct due_selection *selection, uint64_t *count,
                                struct due_error *error)
{
    return run(producer, REQUEST_DUE_TIMER_FIRE_MANY, topic, selection, count, error);
}
