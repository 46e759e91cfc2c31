#include "broker/core/timers/accept.h"

#include "broker/clock/delay_stamps.h"
#include "broker/core/timers/expiry.h"
#include "broker/core/timers/timer_ops.h"

struct accepted accept_in_queue(struct core *core, struct destination to, struct message message,
                                struct bytes tag)
{
    struct record record = {
        .type = RECORD_MESSAGE,
        .more = to.more,
        .topic = to.topic->id,
        .queue = to.queue,
        .offset = to.topic->queues.items[to.queue].end_offset,
        .time_ms = to.now_ms,
        .tag_hash = tag_hash(tag),
        .message = message,
    };
    core_append(core, &record);
    return (struct accepted){
        .queue = to.queue, .position = record.position, .offset = record.offset};
}

/* Clears the key for a new timer, and returns the event that the timer is to carry. */
static struct bytes claim_key(struct core *core, const struct destination *to,
                              const struct key_state *state, const struct schedule *schedule,
                              struct history_space *space)
{
    struct key_event event = {state->kind == KEY_PENDING ? KEY_EVENT_REPLACED : KEY_EVENT_SCHEDULED,
                              .user = to->user};
    resend_id_add_to(core, to->resend_id, schedule->unique_key, &event);
    if (event.digest.size)
        event.offset = to->topic->counts.accepted;
    if (!bytes_equal(handle_unique_key(schedule->unique_key), schedule->unique_key))
        event.unique_key = schedule->unique_key;
    struct bytes history = history_begin(core, to->topic, state, event, space);
    timer_ops_claim_key(core, to->topic, state);
    return history;
}

/* A repeat that is declared with no occurrence left takes the pending timer's place with nothing.
 */
static struct accepted end_repeat(struct core *core, struct destination to,
                                  const struct key_state *state)
{
    struct timer_selector selector = {to.topic, .business_key = state->timer.business_key,
                                      .user = to.user, .reason = BYTES("its rule has ended")};
    if (state->kind == KEY_PENDING && to.more)
        timer_ops_cancel_atomic(core, &selector);
    else if (state->kind == KEY_PENDING)
        timer_ops_cancel_known(core, &selector, state);
    return (struct accepted){.ended = true, .queue = to.queue, .position = store_end(&core->store)};
}

/* A time that is past still makes a timer, so that it follows those that fell due before it. */
static struct accepted append_timer(struct core *core, struct destination to,
                                    struct message message, const struct schedule *schedule)
{
    struct accepted accepted = {
        .delayed = true, .queue = to.queue, .offset = to.topic->counts.accepted};
    struct key_state state = {0};
    if (schedule->business_key.size)
        state = timer_ops_known_state(core, to.topic, schedule->business_key);
    accepted.kept = schedule->keep && state.kind == KEY_PENDING;
    if (accepted.kept) {
        accepted.timer = state.timer;
    } else if (schedule_has_ended(schedule)) {
        return end_repeat(core, to, &state);
    } else {
        struct history_space history;
        struct timer timer = {
            .epoch = catalog_epoch(&core->store.catalog),
            .queue = to.queue,
            .tag_hash = tag_hash(schedule->tag),
            .business_key = schedule->business_key,
            .repeats = schedule->repeats,
            .repeat = schedule->repeat,
            .stamp = schedule->stamp,
            .expire_ms = schedule->expire_ms,
            .schedule_hash = schedule->hash,
            .message = message,
        };
        if (schedule->business_key.size)
            timer.history = claim_key(core, &to, &state, schedule, &history);
        if (schedule->relative)
            timer.stamp = delay_stamp(core, to.now_ms);
        core_stage_timer(core, timer, schedule->due_ms);
        struct record record = {.more = to.more,
                                .topic = to.topic->id,
                                .key.due_ms = max_u64(schedule->due_ms, to.now_ms)};
        accepted.timer = core_append_staged(core, &record);
    }
    accepted.position = accepted.timer.key.id;
    return accepted;
}

struct accepted accept_as_it_is(struct core *core, struct destination to, struct message message,
                                const struct schedule *schedule)
{
    ASSERT(to.topic);
    message.properties = buffer_bytes(&core->properties);
    return schedule->delayed ? append_timer(core, to, message, schedule)
                             : accept_in_queue(core, to, message, schedule->tag);
}

/* A new timer with a business key carries its resend id. Any other send's has its own record. */
static bool id_needs_record(const struct core *core, const struct destination *to,
                            const struct schedule *schedule)
{
    if (!to->resend_id->digest_size)
        return false;
    if (!schedule->business_key.size || !schedule->delayed || schedule_has_ended(schedule))
        return true;
    if (!schedule->keep)
        return false;
    struct key_state state = timer_ops_known_state(core, to->topic, schedule->business_key);
    return state.kind == KEY_PENDING && !resend_made_pending(to->resend_id, &state);
}

static void record_id(struct core *core, const struct destination *to,
                      const struct accepted *accepted, struct bytes business_key)
{
    struct key_event event = {
        KEY_EVENT_SENT,
        .unique_key = accepted->kept ? accepted->timer.unique_key : accepted->unique_key,
        .queue = accepted->queue,
        .offset = accepted->offset,
        .origin =
            accepted->delayed ? accepted->timer.origin : (struct timer_key){0, accepted->position},
        .epoch = accepted->timer.epoch,
        .home = accepted->timer.home,
        .repeats = accepted->timer.repeats || accepted->ended,
        .kept = accepted->kept,
    };
    resend_id_add_to(core, to->resend_id, event.unique_key, &event);
    /* No history shows this event, so it needs no id but that of the answer. */
    event.id = accepted->kept ? accepted->unique_key : (struct bytes){0};
    history_note(core, to->topic, business_key, event, to->more);
}

struct accepted accept_message(struct core *core, struct destination to, struct message message,
                               const struct schedule *schedule)
{
    /* A node of format level 1 would take the marker of a resent message for the user's own. */
    if (schedule->level && core_format_level(core) >= FORMAT_LEVEL_2)
        properties_append_i64(&core->properties, BYTES(PROPERTY_FIRED_LEVEL),
                              (int64_t)schedule->level);
    expiry_accept(core, to.topic, schedule, to.now_ms, &message);
    struct bytes unique_key =
        schedule->unique_key.size ? schedule->unique_key : core_add_unique_key(core);
    bool records_id = id_needs_record(core, &to, schedule);
    struct destination message_to = to;
    message_to.more |= records_id;
    struct accepted accepted = accept_as_it_is(core, message_to, message, schedule);
    accepted.unique_key = unique_key;
    if (records_id)
        record_id(core, &to, &accepted, schedule->business_key);
    return accepted;
}

struct accepted accepted_before(const struct key_event *first, struct bytes business_key)
{
    return (struct accepted){
        .delayed = first->origin.due_ms != 0,
        .kept = first->kept,
        .duplicate = true,
        .ended = first->origin.due_ms == 0 && first->repeats,
        .queue = first->queue,
        .position = first->origin.id,
        .offset = first->offset,
        .unique_key = first->kept && first->id.size ? first->id : first->unique_key,
        .timer = {first->origin, first->origin, first->epoch, first->queue, first->repeats,
                  handle_unique_key(first->unique_key), business_key, first->home},
    };
}
