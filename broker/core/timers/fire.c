#include "broker/core/timers/fire.h"

#include <inttypes.h>

#include "broker/clock/delay_stamps.h"
#include "broker/core/timers/history.h"
#include "broker/core/timers/repeats.h"

static void drop_lost(struct core *core, const struct topic *topic, struct timer_key key,
                      struct bytes business_key)
{
    log_event(core->logger, LOG_ERROR,
              "a timer is lost to damage on the disk: topic %.*s, due at %" PRIu64 ", id %" PRIu64
              ", key \"%s\"",
              BYTES_ARG(topic->name), key.due_ms, key.id, bytes_show(business_key).text);
    core_append(core, &(struct record){
                          .type = RECORD_CANCEL,
                          .topic = topic->id,
                          .key = key,
                          .reason = CANCEL_LOST,
                          .time_ms = core->window.now_ms,
                          .business_key = business_key,
                      });
}

static void fire(struct core *core, const struct due_timer *due, uint64_t now_ms)
{
    const struct topic *topic = catalog_topic(&core->store.catalog, due->topic);
    struct timer timer = timer_decode(due->value);
    if (timer.lost) {
        drop_lost(core, topic, due->key, timer.business_key);
        return;
    }
    if (delay_put_off(core, topic, due->key, &timer))
        return; /* it was accepted while the clock was in doubt, and its delay has not run out */
    bool is_half = bytes_equal(topic->name, BYTES(TRANSACTIONS_TOPIC));
    if (is_half)
        timer = transaction_fall_due(core, due->key, due->value);
    uint64_t next_ms;
    if (!repeats_prepare_firing(core, topic->id, due->key, &timer, now_ms, &next_ms))
        return; /* it waits for its time zone, and has been moved */
    bool again = next_ms != NEVER;

    if (is_half) {
        timer.message = (struct message){0}; /* nobody reads that queue */
    } else if (timer.repeat.begun) {
        /* The stored message keeps the producer's unique key, which is the first occurrence's. */
        core->properties.size = 0;
        properties_copy_without(&core->properties, timer.message.properties,
                                BYTES(PROPERTY_UNIQUE_KEY));
        core_add_unique_key(core);
        timer.message.properties = buffer_bytes(&core->properties);
    }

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
        .tag_hash = timer.tag_hash,
        .message = timer.message,
    };
    history_append_end(core, &record, &timer, (struct key_event){.kind = KEY_EVENT_FIRED});
    if (again)
        core_append_staged(
            core, &(struct record){.repeats = true, .topic = topic->id, .key.due_ms = next_ms});
}

void fire_due(struct core *core)
{
    struct window *window = &core->window;
    struct backpressure *backpressure = &core->backpressure;
    /* On every turn, so that a checkpoint is asked for before the next send would be refused. */
    backpressure_disk_state(backpressure);

    size_t passed_over = 0; /* topics in a row */
    for (struct due_timer due;
         window_peek(window, &due) && passed_over < window->due_topic_count;) {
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
        fire(core, &due, window->now_ms);
        uint64_t bytes = store_end(&core->store) - start;
        backpressure_note_fired(backpressure, bytes);
        if (over_limit)
            backpressure_charge_firing(backpressure, due.topic, bytes);
    }
}
