#include "tests/sim/workloads/cluster_consumer.h"

#include "tests/sim/workloads/control_consumer.h"

#define POLL_US_MAX (8 * SECOND_US)

/* Within a group, the queue gives the order. Between groups the times do, unless the clock has been
 * set back by more than they differ. A later request's timer must then be the later to fire, and a
 * repeat's first delivery is the one with the sender's unique key. */
static bool fired_before(const struct sim *sim, const struct firing *new, const struct firing *old)
{
    const struct observation *a = &new->observation;
    const struct observation *b = &old->observation;
    uint64_t setback_ms = sim_setback_ms(sim, 0, sim_now_us(sim));
    if (new->queue == old->queue || new->store_ms > old->store_ms + setback_ms)
        return false;
    if (new->store_ms + setback_ms < old->store_ms)
        return true;
    if (a->message != b->message)
        return a->message->id < b->message->id;
    if (new->has_senders_unique_key != old->has_senders_unique_key)
        return new->has_senders_unique_key;
    return new->store_ms < old->store_ms;
}

static void take_delivery(struct cluster_consumer *consumer, const struct delivery *delivery)
{
    struct firing firing = history_read_firing(consumer->history, delivery);
    firing.queue = consumer->peer.fleet;

    /* Another group's consumer may have seen a later firing first. */
    struct slot *slot = firing.observation.message->control_request.slot;
    size_t at = slot->firings.count;
    while (at > 0 && fired_before(consumer->peer.sim, &firing, &slot->firings.items[at - 1]))
        at--;
    ARRAY_INSERT(&slot->firings, at, firing);
}

static void take_answer(struct call *call, const struct frame *response)
{
    struct cluster_consumer *consumer = CONTAINER_OF(call, struct cluster_consumer, pull);
    const struct peer *peer = &consumer->peer;
    bool found = response && response->code == RESPONSE_OK;
    sim_thread_wake_in(&consumer->thread, found ? 0 : between(&peer->sim->random, 0, POLL_US_MAX));
    if (!response || response->code == RESPONSE_PULL_AGAIN) /* retention has overtaken the read */
        return;
    /* A group that has just started has yet to hear of the topic. */
    if ((response->code == RESPONSE_NO_TOPIC && peer_met_fault(peer, call)) ||
        !peer_answered(peer, call, response, RESPONSE_PULL_AT_END))
        return;

    for (struct bytes records = response->body; records.size; consumer->offset++) {
        struct delivery delivery;
        SIM_CHECK(peer->sim,
                  delivery_decode(&records, &delivery) && delivery.offset == consumer->offset,
                  "a pull gave no record for offset %lu", consumer->offset);
        take_delivery(consumer, &delivery);
    }
    if (!found)
        consumer->caught_up_us = call->sent_us;
}

static uint64_t step(struct sim_thread *thread)
{
    struct cluster_consumer *consumer = CONTAINER_OF(thread, struct cluster_consumer, thread);
    if (call_under_way(&consumer->pull))
        return NEVER;
    if (sim_now_us(consumer->peer.sim) < consumer->rests_until_us)
        return consumer->rests_until_us - sim_now_us(consumer->peer.sim);
    control_consumer_pull(&consumer->peer, &consumer->pull, consumer->topic, consumer->offset,
                          true);
    return NEVER;
}

void cluster_consumer_init(struct cluster_consumer *consumer, struct fleet *fleet,
                           struct history *history, const char *topic)
{
    *consumer =
        (struct cluster_consumer){.history = history, .topic = topic, .pull.done = take_answer};
    peer_init(&consumer->peer, fleet);
    sim_thread_init(&consumer->thread, &fleet->sim->agenda, random_next(&fleet->sim->random), step);
}

void cluster_consumer_deinit(struct cluster_consumer *consumer)
{
    peer_deinit(&consumer->peer);
    sim_thread_halt(&consumer->thread);
}

void cluster_consumer_catch_up(struct cluster_consumer *consumer)
{
    uint64_t now_us = sim_now_us(consumer->peer.sim);
    consumer->rests_until_us = 0;
    sim_thread_wake(&consumer->thread);
    SIM_AWAIT(consumer->peer.sim, consumer->caught_up_us > now_us);
}
