#include "broker/core/timers/bulk_change.h"

#include "broker/core/timers/history.h"
#include "broker/core/timers/timer_ops.h"

enum {
    BATCH_TIMERS_MAX = 1024,
    BATCH_BYTES = 1 * MIB,
};

struct found {
    struct timer_key key;
    struct bytes value;
    struct timer timer;
};

static void add_to_batch(struct bulk_change *change, struct timer_key key, struct bytes value)
{
    pack_u64(&change->batch, key.due_ms);
    pack_u64(&change->batch, key.id);
    pack_counted(&change->batch, value, 4);
    change->batch_count++;
}

static bool take_found(struct unpacker *batch, struct found *found)
{
    if (batch->rest.size == 0)
        return false;
    found->key.due_ms = unpack_u64(batch);
    found->key.id = unpack_u64(batch);
    found->value = unpack_counted(batch, 4);
    found->timer = timer_decode(found->value);
    return true;
}

/* Leaves the batch empty. */
static struct buffer take_batch(struct bulk_change *change)
{
    struct buffer batch = change->batch;
    change->batch = (struct buffer){0};
    change->batch_count = 0;
    return batch;
}

static bool visit(struct timer_visitor *visitor, struct timer_key key, struct bytes value)
{
    struct bulk_change *change = CONTAINER_OF(visitor, struct bulk_change, visitor);
    struct timer timer = timer_decode(value);
    /* The origin of a timer that has come from another broker group is in that group's log. */
    bool is_new = !timer.home.size && timer_ref_of(key, &timer).origin.id >= change->start;
    if (is_new || (timer.lost && change->action == BULK_FIRE))
        return true;
    /* The body comes last. */
    size_t unneeded = change->action == BULK_CANCEL ? timer.message.body.size : 0;
    add_to_batch(change, key, bytes_head(value, value.size - unneeded));
    return change->batch_count < min_u64(BATCH_TIMERS_MAX, change->room) &&
           change->batch.size < BATCH_BYTES;
}

static bool count(struct timer_visitor *visitor, struct timer_key key, struct bytes value)
{
    (void)key, (void)value;
    CONTAINER_OF(visitor, struct bulk_change, visitor)->count++;
    return true;
}

void bulk_change_init(struct bulk_change *change, const struct core *core, struct bulk_plan plan)
{
    enum search_mode mode = plan.action == BULK_FIRE ? SEARCH_IN_ORDER : SEARCH_ANY_ORDER;
    if (plan.action == BULK_FIRE)
        plan.filter.from_ms = max_u64(plan.filter.from_ms, clock_wall_ms(core->clock));
    *change = (struct bulk_change){
        .action = plan.action,
        .dry_run = plan.dry_run,
        .topic = plan.topic,
        .start = plan.start ? plan.start : store_end(&core->store),
        .room = plan.limit ? plan.limit : UINT64_MAX,
        .from_ms = plan.filter.from_ms,
        .search = timer_search_create(plan.topic, &plan.filter, TIMER_KEY_FIRST,
                                      plan.dry_run ? SEARCH_COUNT : mode),
        .visitor.visit = plan.dry_run ? count : visit,
    };
}

void bulk_change_deinit(struct bulk_change *change)
{
    timer_search_destroy(change->search);
    buffer_deinit(&change->batch);
}

bool bulk_change_is_done(const struct bulk_change *change)
{
    return change->batch_count == 0 && timer_search_is_done(change->search);
}

enum status bulk_change_find(struct bulk_change *change, const struct job_tools *tools,
                             struct error *error)
{
    change->seen = tools->timers->log->position;
    if (change->batch_count == 0)
        return timer_search_step(change->search, tools->timers, tools->key_index, &change->visitor,
                                 error);

    struct buffer doubtful = take_batch(change);
    struct unpacker rest = {.rest = buffer_bytes(&doubtful)};
    enum status status = STATUS_OK;
    for (struct found found; status == STATUS_OK && take_found(&rest, &found);) {
        /* A repeat that has fired by itself need not be fired again. */
        struct bytes key =
            change->action == BULK_CANCEL ? found.timer.business_key : (struct bytes){0};
        status = timer_search_again(change->search, tools->timers, tools->key_index, found.key, key,
                                    &change->visitor, error);
    }
    buffer_deinit(&doubtful);
    return status;
}

/* Whether the timer is pending for certain. If so it sets `state`. */
static bool is_pending(const struct bulk_change *change, struct core *core,
                       const struct timer_selector *selector, const struct found *found,
                       struct key_state *state)
{
    *state = key_state_of_timer(found->key, &found->timer);
    if (!fired_watermark_covers(&selector->topic->fired, found->key))
        return !key_overlay_may_be_cancelled(&core->key_overlay, found->key, change->seen);
    if (change->action == BULK_FIRE || !found->timer.repeats)
        return false;

    /* A quick repeat has always fired again by the time that it has been found. */
    struct timer_key origin = state->timer.origin;
    struct timer_selector by_key = {selector->topic, .business_key = found->timer.business_key};
    struct error error;
    return timer_ops_key_state(core, &by_key, state, &error) == STATUS_OK &&
           state->kind == KEY_PENDING && timer_key_equal(state->timer.origin, origin);
}

static void apply_batch(struct bulk_change *change, struct core *core,
                        const struct timer_selector *selector, struct bytes batch)
{
    bool fires = change->action == BULK_FIRE;
    uint64_t now_ms = clock_wall_ms(core->clock);
    struct unpacker rest = {.rest = batch};
    for (struct found found; take_found(&rest, &found);) {
        struct key_state state;
        /* Nothing may fire before a timer that is in doubt. */
        if ((fires && change->batch_count) || !is_pending(change, core, selector, &found, &state)) {
            add_to_batch(change, found.key, found.value);
            continue;
        }
        if (!fires)
            timer_ops_cancel_known(core, selector, &state);
        else if (found.key.due_ms > now_ms)
            timer_ops_move_known(core, selector, found.key, found.timer,
                                 (struct move){now_ms, now_ms, .keeps_plan = true});
        else
            continue; /* it is due already, and keeps its place */
        change->count++;
        change->room--;
    }
}

enum status bulk_change_apply(struct bulk_change *change, struct core *core, struct bytes user,
                              struct error *error)
{
    bool fires = change->action == BULK_FIRE;
    struct timer_selector selector = {
        catalog_topic(&core->store.catalog, change->topic), .user = user,
        .reason = fires ? BYTES(REASON_TEXT_FIRE_NOW) : BYTES("in bulk")};
    if (!selector.topic)
        return error_set(error, STATUS_NOT_FOUND, "the topic has been deleted");
    if (fires && !change->dry_run)
        TRY(backpressure_check_disk(&core->backpressure, error));

    struct buffer batch = take_batch(change);
    apply_batch(change, core, &selector, buffer_bytes(&batch));
    buffer_deinit(&batch);
    if (change->batch_count == 0)
        change->from_ms = timer_search_position(change->search).due_ms;
    return STATUS_OK;
}
