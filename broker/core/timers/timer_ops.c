#include "broker/core/timers/timer_ops.h"

#include "base/units.h"
#include "broker/clock/delay_stamps.h"
#include "broker/core/moves/ownership.h"
#include "broker/core/timers/history.h"
#include "proto/model/reason.h"
#include "proto/remoting/codes.h"

struct timer_selector timer_selector_of_key(const struct core *core, struct bytes topic_name,
                                            struct bytes business_key, struct bytes request_id)
{
    ASSERT(business_key.size <= BUSINESS_KEY_BYTES_MAX);
    return (struct timer_selector){
        .topic = catalog_topic_named(&core->store.catalog, topic_name),
        .business_key = business_key,
        .request_id = request_id,
    };
}

struct timer_selector timer_selector_of_handle(const struct core *core, const struct handle *handle)
{
    struct timer_selector selector =
        timer_selector_of_key(core, handle->topic, handle->business_key, (struct bytes){0});
    selector.issuer = bytes_head(handle->broker_name, MEMBER_NAME_BYTES_MAX);
    selector.foreign = !bytes_equal(handle->broker_name, core_name(core));
    if (selector.topic && !selector.foreign && selector.topic->id != handle->topic_id)
        selector.topic = NULL;
    selector.by_handle = true;
    selector.origin = (struct timer_key){handle->due_ms, handle->position};
    selector.epoch = handle->epoch;
    selector.unique_key = handle->unique_key;
    return selector;
}

struct handle handle_of_timer(struct bytes broker_name, struct bytes topic_name, uint32_t topic_id,
                              const struct timer_ref *ref)
{
    struct timer_home home = ref->home.size
                                 ? timer_home_decode(ref->home)
                                 : (struct timer_home){broker_name, .topic_id = topic_id};
    return (struct handle){
        .topic = topic_name,
        .broker_name = home.broker_name,
        .due_ms = ref->origin.due_ms,
        .unique_key = ref->unique_key,
        .topic_id = home.topic_id,
        .epoch = ref->epoch,
        .position = ref->origin.id,
        .business_key = ref->repeats ? ref->business_key : (struct bytes){0},
    };
}

enum status timer_ops_not_pending(const struct timer_selector *selector, struct error *error)
{
    if (selector->by_handle)
        error_set(error, STATUS_NOT_FOUND,
                  "not pending: the timer has fired, was cancelled or replaced, or never was");
    else
        error_set(error, STATUS_NOT_FOUND, "not pending: no timer has the key \"%s\"",
                  bytes_show(selector->business_key).text);
    return error_because(error, REASON_NOT_PENDING);
}

/* The same, with the key's last event if it has one. That may have to be waited for. */
static enum status explain_not_pending(struct core *core, const struct timer_selector *selector,
                                       const struct key_state *state, struct error *error)
{
    struct key_event last = {0};
    if (!selector->by_handle)
        TRY(history_find_last(core, selector->topic, state, &last, error));
    if (!key_event_name(last.kind))
        return timer_ops_not_pending(selector, error);
    uint64_t ago_ms = minus_u64(clock_wall_ms(core->clock), last.at_ms);
    error_set(error, STATUS_NOT_FOUND,
              "not pending: no timer has the key \"%s\"; its last event is \"%s\", %s ago",
              bytes_show(selector->business_key).text, key_event_name(last.kind),
              units_show_duration(ago_ms < SECOND_MS ? ago_ms : ago_ms - ago_ms % SECOND_MS).text);
    return error_because(error, REASON_NOT_PENDING);
}

/* Sets `*value` to the timer's, or to empty if it is not pending. */
static enum status find_value(struct core *core, const struct topic *topic, struct timer_key key,
                              enum index_key_kind kind, struct bytes *value, struct error *error)
{
    struct index_key name;
    *value = (struct bytes){0};
    if (fired_watermark_covers(&topic->fired, key) ||
        window_find(&core->window, topic->id, key, value))
        return STATUS_OK;
    return key_overlay_get(&core->key_overlay, index_key_of_timer(&name, topic->id, kind, key),
                           value, error);
}

static struct key_state decode_key_state(const struct topic *topic, struct bytes value,
                                         struct bytes business_key)
{
    struct key_state state = key_state_decode(value, business_key);
    /* A key's entry outlives its timer's firing, until that is dispatched. */
    if (state.kind == KEY_PENDING && fired_watermark_covers(&topic->fired, state.timer.key))
        state.kind = KEY_FREE;
    return state;
}

/* A restored broker uses its log positions again, so the UNIQ_KEY must match as well. A repeating
 * timer's changes, but there the business key stands in for it. A damaged timer's is not known. */
static bool handle_names(const struct timer_selector *selector, const struct timer_ref *ref)
{
    bool same_issuer = ref->home.size
                           ? bytes_equal(timer_home_decode(ref->home).broker_name, selector->issuer)
                           : !selector->foreign;
    return same_issuer && timer_key_equal(ref->origin, selector->origin) &&
           ref->epoch == selector->epoch &&
           (ref->repeats || !ref->unique_key.size ||
            bytes_equal(ref->unique_key, selector->unique_key));
}

/* A timer without a business key that was rescheduled because of the clock has been given one. */
static enum status find_rescheduled(struct core *core, const struct timer_selector *selector,
                                    struct key_state *state, struct error *error)
{
    struct index_key name;
    struct bytes value;
    struct bytes key = rescheduled_key(core, selector->origin);
    TRY(key_overlay_get(&core->key_overlay,
                        index_key_of(&name, selector->topic->id, INDEX_BUSINESS_KEY, key), &value,
                        error));
    *state = decode_key_state(selector->topic, value, key);
    return STATUS_OK;
}

/* Looks under the business key or, without one, for the timer `at`. That is given as if it had an
 * entry in the key index. */
static enum status find_state(struct core *core, const struct timer_selector *selector,
                              struct bytes business_key, struct timer_key at,
                              struct key_state *state, struct error *error)
{
    const struct topic *topic = selector->topic;
    *state = (struct key_state){.timer.business_key = business_key};
    /* Timers and history that have come from another broker group were not accepted here. */
    if (!topic || (topic->counts.accepted == 0 && topic->key_move.size == 0))
        return STATUS_OK;

    struct bytes value;
    if (business_key.size) {
        struct index_key name;
        TRY(key_overlay_get(&core->key_overlay,
                            index_key_of(&name, topic->id, INDEX_BUSINESS_KEY, business_key),
                            &value, error));
        *state = decode_key_state(topic, value, business_key);
    } else {
        TRY(find_value(core, topic, at, INDEX_TIMER_HEAD, &value, error));
        struct timer timer = value.size ? timer_decode(value) : (struct timer){0};
        *state = key_state_of_timer(at, &timer);
        state->kind = value.size ? KEY_PENDING : KEY_FREE;
        if (!value.size && topic->counts.replaced)
            TRY(find_rescheduled(core, selector, state, error));
    }
    if (!selector->by_handle || handle_names(selector, &state->timer))
        return STATUS_OK;

    /* The header of a damaged timer does not say which first occurrence it comes from. */
    bool unsure = state->kind == KEY_PENDING && !state->timer.unique_key.size &&
                  (business_key.size || !timer_key_equal(at, selector->origin));
    state->kind = KEY_FREE;
    if (!unsure)
        return STATUS_OK;
    error_set(error, STATUS_DAMAGED,
              "the timer was damaged, and the broker cannot tell its handle");
    return error_hint(error, "name it by its key");
}

/* A restored broker group has timers whose keys it has given away, until it gives them again. */
static enum status check_still_ours(const struct core *core, const struct topic *topic,
                                    struct key_state *state, struct error *error)
{
    struct bytes key = state->timer.business_key;
    if (!key.size || !topic_is_moving(topic) ||
        ownership_check_not_taken(core, topic->name, topic, key, error) == STATUS_OK)
        return STATUS_OK;
    *state = (struct key_state){0};
    return error->status;
}

enum status timer_ops_key_state(struct core *core, const struct timer_selector *selector,
                                struct key_state *state, struct error *error)
{
    *state = (struct key_state){0};
    if (!selector->foreign)
        TRY(find_state(core, selector, selector->business_key, selector->origin, state, error));
    if (!selector->by_handle)
        return STATUS_OK;
    if (state->kind == KEY_PENDING)
        return check_still_ours(core, selector->topic, state, error);

    struct handle_entry moved;
    TRY(ownership_check_handle(core, selector->topic,
                               (struct timer_home){selector->issuer, .origin = selector->origin},
                               selector->epoch, &moved, error));
    return moved.moves ? find_state(core, selector, moved.business_key, moved.key, state, error)
                       : STATUS_OK;
}

enum status timer_ops_find(struct core *core, const struct timer_selector *selector,
                           struct timer_ref *ref, struct error *error)
{
    struct key_state state;
    TRY(timer_ops_key_state(core, selector, &state, error));
    *ref = state.timer;
    return state.kind == KEY_PENDING ? STATUS_OK : timer_ops_not_pending(selector, error);
}

enum status timer_ops_read(struct core *core, const struct timer_selector *selector,
                           struct timer_key *key, struct timer *timer, struct error *error)
{
    struct key_state state;
    struct bytes value;
    TRY(timer_ops_key_state(core, selector, &state, error));
    if (state.kind != KEY_PENDING)
        return explain_not_pending(core, selector, &state, error);
    TRY(find_value(core, selector->topic, state.timer.key, INDEX_TIMER_WHOLE, &value, error));
    if (value.size == 0)
        return error_set(error, STATUS_DAMAGED, "the key index names a timer that is not stored");
    *key = state.timer.key;
    *timer = timer_decode(value);
    return timer_check_whole(timer, error);
}

/* What makes two cancels the same request. Empty if nothing does. */
static struct bytes cancel_token_of(const struct timer_selector *selector, struct buffer *out)
{
    if (selector->by_handle) {
        pack_u8(out, 0);
        pack_u64(out, selector->origin.id);
        pack_u64(out, selector->origin.due_ms);
        pack_u32(out, selector->epoch);
        if (selector->foreign)
            buffer_append(out, selector->issuer);
    } else if (selector->request_id.size) {
        pack_counted(out, selector->request_id, 1);
        buffer_append(out, selector->business_key);
    }
    return buffer_bytes(out);
}

static bool is_fresh(const struct core *core, uint64_t cancelled_ms)
{
    return clock_wall_ms(core->clock) <= cancelled_ms + CANCEL_TOKEN_MS;
}

/* Whether the same request has succeeded before, going by cancel tokens that have entries of their
 * own. */
static enum status has_cancel_token(struct core *core, const struct timer_selector *selector,
                                    bool *has, struct error *error)
{
    uint8_t bytes[CANCEL_TOKEN_BYTES_MAX];
    struct bytes cancel_token = cancel_token_of(selector, &BUFFER_OVER(bytes));
    const struct topic *topic = selector->topic;
    *has = false;
    if (!topic || cancel_token.size == 0 ||
        (topic->counts.cancelled == 0 && !topic->key_move.size) ||
        (!selector->by_handle && clock_wall_ms(core->clock) > topic->moved_tokens_ms))
        return STATUS_OK;

    struct index_key name;
    struct unpacker time = {0};
    TRY(key_overlay_get(&core->key_overlay,
                        index_key_of(&name, topic->id, INDEX_CANCEL_TOKEN, cancel_token),
                        &time.rest, error));
    *has = time.rest.size && is_fresh(core, unpack_u64(&time));
    return STATUS_OK;
}

static enum status look_up_cancel(struct core *core, const struct timer_selector *selector,
                                  struct key_state *state, bool *repeated, struct error *error)
{
    enum status found = timer_ops_key_state(core, selector, state, error);
    *repeated = state->kind == KEY_CANCELLED &&
                bytes_equal(state->request_id, selector->request_id) &&
                is_fresh(core, state->cancelled_ms);
    /* A handle that is pending cannot have been cancelled before. A key can. */
    if (*repeated || (selector->by_handle && state->kind == KEY_PENDING))
        return STATUS_OK;
    /* Even if the key's entry has to be waited for, so that both look-ups start together. */
    TRY(has_cancel_token(core, selector, repeated, error));
    return *repeated ? STATUS_OK : found;
}

void timer_ops_prefetch_cancel(struct core *core, const struct timer_selector *selector)
{
    struct key_state state;
    bool repeated;
    struct error error;
    if (look_up_cancel(core, selector, &state, &repeated, &error) == STATUS_OK &&
        state.kind == KEY_FREE && !selector->by_handle)
        history_find_last(core, selector->topic, &state, &(struct key_event){0}, &error);
}

static enum status check_cancel(struct core *core, const struct timer_selector *selector,
                                struct key_state *state, bool *repeated, struct error *error)
{
    TRY(look_up_cancel(core, selector, state, repeated, error));
    return *repeated || state->kind == KEY_PENDING
               ? STATUS_OK
               : explain_not_pending(core, selector, state, error);
}

enum status timer_ops_check_cancel(struct core *core, const struct timer_selector *selector,
                                   bool *repeated, struct error *error)
{
    struct key_state state;
    return check_cancel(core, selector, &state, repeated, error);
}

static void append_cancel(struct core *core, const struct timer_selector *selector,
                          const struct key_state *state, bool more)
{
    uint8_t bytes[CANCEL_TOKEN_BYTES_MAX];
    struct record record = {
        .type = RECORD_CANCEL,
        .more = more,
        .topic = selector->topic->id,
        .key = state->timer.key,
        .reason = selector->by_handle ? CANCEL_BY_HANDLE : CANCEL_BY_KEY,
        .time_ms = cancel_token_start_ms(core),
        .business_key = state->timer.business_key,
        .cancel_token = selector->by_handle ? cancel_token_of(selector, &BUFFER_OVER(bytes))
                                            : selector->request_id,
    };
    history_append_end_of(core, &record, state,
                          (struct key_event){KEY_EVENT_CANCELLED, .id = selector->request_id,
                                             .user = selector->user, .reason = selector->reason});
}

enum status timer_ops_cancel(struct core *core, const struct timer_selector *selector,
                             struct error *error)
{
    struct key_state state;
    bool repeated;
    TRY(check_cancel(core, selector, &state, &repeated, error));
    if (!repeated)
        append_cancel(core, selector, &state, false);
    return STATUS_OK;
}

struct key_state timer_ops_known_state(const struct core *core, const struct topic *topic,
                                       struct bytes business_key)
{
    struct index_key name;
    struct bytes value = key_overlay_peek(
        &core->key_overlay, index_key_of(&name, topic->id, INDEX_BUSINESS_KEY, business_key));
    return decode_key_state(topic, value, business_key);
}

void timer_ops_cancel_atomic(struct core *core, const struct timer_selector *selector)
{
    ASSERT(selector->topic);
    struct key_state state = timer_ops_known_state(core, selector->topic, selector->business_key);
    ASSERT(state.kind == KEY_PENDING);
    append_cancel(core, selector, &state, true);
}

void timer_ops_cancel_known(struct core *core, const struct timer_selector *selector,
                            const struct key_state *state)
{
    append_cancel(core, selector, state, false);
}

void timer_ops_cancel_found(struct core *core, const struct timer_selector *selector)
{
    struct error error;
    enum status status = timer_ops_cancel(core, selector, &error);
    ASSERT(status == STATUS_OK);
}

static void cancel_replaced(struct core *core, const struct topic *topic, struct timer_key key)
{
    core_append(core, &(struct record){
                          .type = RECORD_CANCEL,
                          .more = true,
                          .topic = topic->id,
                          .key = key,
                          .reason = CANCEL_REPLACED,
                          .time_ms = clock_wall_ms(core->clock),
                      });
}

void timer_ops_claim_key(struct core *core, const struct topic *topic,
                         const struct key_state *state)
{
    if (state->kind == KEY_PENDING)
        cancel_replaced(core, topic, state->timer.key);

    if (state->kind == KEY_CANCELLED && is_fresh(core, state->cancelled_ms)) {
        uint8_t bytes[CANCEL_TOKEN_BYTES_MAX];
        struct timer_selector canceller = {.business_key = state->timer.business_key,
                                           .request_id = state->request_id};
        core_append(core, &(struct record){
                              .type = RECORD_CANCEL_TOKEN,
                              .more = true,
                              .topic = topic->id,
                              .time_ms = state->cancelled_ms,
                              .cancel_token = cancel_token_of(&canceller, &BUFFER_OVER(bytes)),
                          });
    }
}

enum status timer_ops_move(struct core *core, const struct timer_selector *selector,
                           struct move move, struct timer_ref *moved, struct error *error)
{
    struct timer_key old = {0};
    struct timer timer = {0};
    TRY(backpressure_check_disk(&core->backpressure, error));
    TRY(timer_ops_read(core, selector, &old, &timer, error));
    *moved = timer_ops_move_known(core, selector, old, timer, move);
    return STATUS_OK;
}

struct timer_ref timer_ops_move_known(struct core *core, const struct timer_selector *selector,
                                      struct timer_key old, struct timer timer, struct move move)
{
    struct history_space history;
    history_begin_again(
        core, selector->topic, old, &timer,
        (struct key_event){KEY_EVENT_MOVED, .user = selector->user, .reason = selector->reason},
        &history);
    timer.epoch = catalog_epoch(&core->store.catalog);
    timer.repeat.origin = TIMER_KEY_FIRST;
    timer.home = (struct bytes){0};
    timer.stamp = move.relative ? delay_stamp(core, move.now_ms) : (struct clock_stamp){0};
    if (!move.keeps_plan)
        timer.repeat.planned_ms = move.due_ms;
    core_stage_timer(core, timer, move.due_ms);

    cancel_replaced(core, selector->topic, old);
    struct record record = {.topic = selector->topic->id,
                            .key.due_ms = max_u64(move.due_ms, move.now_ms)};
    return core_append_staged(core, &record);
}
