#include "broker/core/timers/fire.h"

#include <inttypes.h>

#include "broker/clock/delay_stamps.h"
#include "broker/core/timers/expiry.h"
#include "broker/core/timers/history.h"
#include "broker/core/timers/rate_claims.h"
#include "broker/core/timers/repeats.h"
#include "broker/core/topics.h"
#include "proto/model/expiry.h"

static void drop_lost(struct core *core, const struct topic *topic, struct timer_key key,
                      const struct timer *timer)
{
    log_event(core->logger, LOG_ERROR,
              "a timer is lost to damage on the disk: topic %.*s, due at %" PRIu64 ", id %" PRIu64
              ", key \"%s\"",
              BYTES_ARG(topic->name), key.due_ms, key.id, bytes_show(timer->business_key).text);
    struct record record = {
        .type = RECORD_CANCEL,
        .topic = topic->id,
        .key = key,
        .reason = CANCEL_LOST,
        .time_ms = core->window.now_ms,
        .business_key = timer->business_key,
    };
    history_append_end(core, &record, timer,
                       (struct key_event){KEY_EVENT_CANCELLED, .reason = BYTES("lost to damage")});
}

/* Unless `next_ms` is NEVER, a repeat's next occurrence is staged, and counts as a new timer. */
static void expire(struct core *core, const struct occurrence *occurrence, uint64_t next_ms)
{
    struct record record = {
        .type = RECORD_CANCEL,
        .more = next_ms != NEVER,
        .topic = occurrence->topic_id,
        .key = occurrence->key,
        .reason = CANCEL_EXPIRED,
        .time_ms = occurrence->now_ms,
        .business_key = occurrence->timer->business_key,
    };
    history_append_end(core, &record, occurrence->timer,
                       (struct key_event){.kind = KEY_EVENT_EXPIRED});
    if (next_ms != NEVER)
        core_append_staged(core,
                           &(struct record){.topic = occurrence->topic_id,
                                            .key.due_ms = max_u64(next_ms, occurrence->now_ms)});
}

/* Its properties last until the core's scratch is next used. */
static struct message message_to_deliver(struct core *core, const struct timer *timer,
                                         uint64_t expires_ms)
{
    struct message message = timer->message;
    if (!timer->repeat.begun && expires_ms == NEVER)
        return message;

    core->properties.size = 0;
    if (expires_ms != NEVER) {
        message.system_flag |= MESSAGE_EXPIRES;
        properties_append_i64(&core->properties, BYTES(PROPERTY_EXPIRES_MS), (int64_t)expires_ms);
    }
    /* The stored message keeps the producer's unique key, which is the first occurrence's. */
    for (struct property property; properties_next(&message.properties, &property);)
        if (!(timer->repeat.begun && bytes_equal(property.name, BYTES(PROPERTY_UNIQUE_KEY))) &&
            !bytes_equal(property.name, BYTES(PROPERTY_EXPIRES_MS)))
            properties_append(&core->properties, property.name, property.value);
    if (timer->repeat.begun)
        core_add_unique_key(core);
    message.properties = buffer_bytes(&core->properties);
    return message;
}

static void fire(struct core *core, const struct topic *topic, const struct due_timer *due,
                 uint64_t now_ms)
{
    struct timer timer = timer_decode(due->value);
    if (timer.lost) {
        drop_lost(core, topic, due->key, &timer);
        return;
    }
    if (delay_put_off(core, topic, due->key, &timer))
        return; /* it was accepted while the clock was in doubt, and its delay has not run out */
    bool is_half = bytes_equal(topic->name, BYTES(TRANSACTIONS_TOPIC));
    if (is_half)
        timer = transaction_fall_due(core, due->key, due->value);

    uint64_t expire_ms = expiry_of_timer_ms(topic, &timer);
    uint64_t expires_ms = expire_ms ? timer_due_ms(due->key, &timer) + expire_ms : NEVER;
    struct occurrence occurrence = {topic->id, due->key,  &timer,
                                    now_ms,    expire_ms, now_ms > expires_ms};
    uint64_t next_ms;
    if (!repeats_prepare_next(core, &occurrence, &next_ms))
        return; /* it waits for its time zone, and has been moved */
    if (occurrence.expired) {
        expire(core, &occurrence, next_ms);
        return;
    }
    bool again = next_ms != NEVER;
    /* Nobody reads the queue of half messages. */
    timer.message = is_half ? (struct message){0} : message_to_deliver(core, &timer, expires_ms);

    /* The topic may have lost queues while the timer waited. */
    uint32_t queue = timer.queue % topic->config.read_queues;
    struct record record = {
        .type = RECORD_FIRE,
        .more = again,
        .repeats = again,
        .topic = topic->id,
        .key = due->key,
        .business_key = timer.business_key,
        .queue = queue,
        .offset = topic->queues.items[queue].end_offset,
        .time_ms = now_ms,
        .held_until_ms = topic_held_until_ms(topic, now_ms),
        .tag_hash = timer.tag_hash,
        .message = timer.message,
    };
    history_append_end(core, &record, &timer, (struct key_event){.kind = KEY_EVENT_FIRED});
    if (again)
        core_append_staged(core, &(struct record){.repeats = true,
                                                  .topic = topic->id,
                                                  .key.due_ms = max_u64(next_ms, now_ms)});
}

void fire_due(struct core *core)
{
    struct window *window = &core->window;
    struct backpressure *backpressure = &core->backpressure;
    /* On every turn, so that a checkpoint is asked for before the next send would be refused. */
    backpressure_disk_state(backpressure);

    window->notice_ms = rate_claims_notice_ms(core);

    size_t passed_over = 0; /* topics in a row */
    for (struct due_timer due;
         window_peek(window, &due) && passed_over < window->due_topic_count;) {
        const struct topic *topic = catalog_topic(&core->store.catalog, due.topic);
        if (topic->controls.rate &&
            !window_take_slot(window, due.topic, rate_claims_share(core, topic)))
            continue;
        bool over_limit = !backpressure_allows_fire(backpressure);
        if (over_limit && !backpressure_for_any_firing(backpressure))
            return;
        if (over_limit && !backpressure_share_admits_firing(backpressure, due.topic)) {
            window_end_turn(window);
            passed_over++;
            continue;
        }
        passed_over = 0;

        uint64_t start = store_end(&core->store);
        fire(core, topic, &due, window->now_ms);
        uint64_t bytes = store_end(&core->store) - start;
        backpressure_note_fired(backpressure, bytes);
        if (over_limit)
            backpressure_charge_firing(backpressure, due.topic, bytes);
    }
}
