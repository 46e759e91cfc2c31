/* timer_change.c: duectl timer cancel, move and fire. */
#include "client/duectl/commands.h"
#include "client/duectl/output/json.h"
#include "client/duectl/timers/cancel_range.h"
#include "client/duectl/timers/fire_range.h"
#include "client/duectl/timers/rescheduled.h"
#include "client/duectl/timers/timer_choice.h"

enum {
    OPTION_ALL = OPTION_AFTER_TIMER_CHOICE,
    OPTION_DRY_RUN,
    OPTION_YES = 'y',
};

const struct argp_option timer_move_options[] = {TIMER_CHOICE_OPTIONS, TIME_OPTIONS, {0}};
const struct argp_option timer_range_options[] = {
    TIMER_CHOICE_OPTIONS,
    RANGE_OPTIONS,
    {"all", OPTION_ALL, NULL, 0, "Every timer in TOPIC", 0},
    {"dry-run", OPTION_DRY_RUN, NULL, 0, "With --all or a range: only count them", 0},
    {"yes", OPTION_YES, NULL, 0, "With --all or a range: do not ask first", 0},
    {0},
};

/* Whether the options name one timer, or else a range. */
static enum due_status read_scope(const struct invocation *invocation, bool *picks_one,
                                  struct range *range, struct due_error *error)
{
    *picks_one =
        invocation_option(invocation, OPTION_KEY) || invocation_option(invocation, OPTION_HANDLE);
    bool picks_all = invocation_option(invocation, OPTION_ALL);
    if (*picks_one + range_is_given(invocation) + picks_all != 1)
        return fail(error, DUE_INVALID,
                    "give one of --key, --handle, --all, or a range with --from, --until, --prefix "
                    "and --tag");
    if (*picks_one && invocation_option(invocation, OPTION_DRY_RUN)) {
        fail(error, DUE_INVALID, "--dry-run needs --all, --from, --until, --prefix or --tag");
        fail_hint(error, "to look at one timer, use \"duectl timer show\"");
        return DUE_INVALID;
    }
    return invocation_range(invocation, range, error);
}

static enum range_mode mode_of(const struct invocation *invocation)
{
    if (invocation_option(invocation, OPTION_DRY_RUN))
        return RANGE_DRY_RUN;
    return invocation_option(invocation, OPTION_YES) ? RANGE_AT_ONCE : RANGE_ASK_FIRST;
}

/* ---- cancel ---- */

static enum due_status cancel_one(struct invocation *invocation, struct due_error *error)
{
    struct timer_choice choice;
    DUE_TRY(timer_choice_read(invocation, &choice, error));
    DUE_TRY(invocation_connect(invocation, error));
    DUE_TRY(choice.key ? due_cancel(invocation->producer, choice.topic, choice.key, error)
                       : due_cancel_handle(invocation->producer, choice.handle, error));
    if (invocation->json)
        json_print(json_pack("{s:s, s:i}", "topic", choice.topic, "cancelled", 1));
    else
        printf("Cancelled 1 timer in %s\n", choice.topic);
    return DUE_OK;
}

enum due_status run_timer_cancel(struct invocation *invocation, struct due_error *error)
{
    bool picks_one;
    struct range range = {0};
    DUE_TRY(read_scope(invocation, &picks_one, &range, error));
    if (picks_one)
        return cancel_one(invocation, error);
    if (!invocation->arguments[0])
        return fail(error, DUE_INVALID, "expected TOPIC");
    return cancel_range_run(invocation, range, mode_of(invocation), error);
}

/* ---- move and fire ---- */

static enum due_status move(struct invocation *invocation, uint64_t delay_ms, uint64_t due_ms,
                            const char *done, struct due_error *error)
{
    struct timer_choice choice;
    struct due_receipt receipt = DUE_RECEIPT_INIT;
    DUE_TRY(timer_choice_read(invocation, &choice, error));
    DUE_TRY(invocation_connect(invocation, error));
    struct due_producer *producer = invocation->producer;
    DUE_TRY(choice.key
                ? due_move(producer, choice.topic, choice.key, delay_ms, due_ms, &receipt, error)
                : due_move_handle(producer, choice.handle, delay_ms, due_ms, &receipt, error));
    return rescheduled_print(invocation, done, choice.topic, receipt.recall_handle, error);
}

enum due_status run_timer_move(struct invocation *invocation, struct due_error *error)
{
    uint64_t delay_ms = 0;
    uint64_t due_ms = 0;
    DUE_TRY(invocation_time(invocation, &delay_ms, &due_ms, error));
    if (delay_ms || due_ms)
        return move(invocation, delay_ms, due_ms, "Moved 1 timer", error);
    fail(error, DUE_INVALID, "give --at, or --in with a delay above 0");
    fail_hint(error, "to deliver it now, use \"duectl timer fire\"");
    return DUE_INVALID;
}

enum due_status run_timer_fire(struct invocation *invocation, struct due_error *error)
{
    bool picks_one;
    struct range range = {0};
    DUE_TRY(read_scope(invocation, &picks_one, &range, error));
    return picks_one ? move(invocation, 0, 0, "Fired 1 timer", error)
                     : fire_range_run(invocation, range, mode_of(invocation), error);
}
