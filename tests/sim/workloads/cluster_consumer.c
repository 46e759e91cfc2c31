#include "tests/sim/workloads/cluster_consumer.h"

#include "proto/model/properties.h"

#define POLL_US_MAX (8 * SECOND_US)

static bool fired_before(const struct firing *a, const struct firing *b)
{
    return a->store_ms != b->store_ms ? a->store_ms < b->store_ms
                                      : a->observation.message->id < b->observation.message->id;
}

static void take_delivery(struct cluster_consumer *consumer, const struct delivery *delivery)
{
    const struct sim *sim = consumer->peer.sim;
    struct firing firing = {
        .observation = history_identify(consumer->history, &delivery->message, true,
                                        BYTES(PROPERTY_DUE_FIRED_KEY)),
        .store_ms = delivery->store_ms,
        .seen_us = sim_now_us(sim),
        .excused_ms = sim_wall_range(sim, 0, sim->calm_since_us).high,
    };
    const struct history_op *message = firing.observation.message;
    struct bytes unique_key =
        properties_find(delivery->message.properties, BYTES(PROPERTY_UNIQUE_KEY));
    int64_t id;
    firing.has_senders_unique_key = bytes_to_i64(unique_key, &id) && (uint64_t)id == message->id;
    SIM_CHECK(sim, firing.store_ms >= firing.observation.due_ms,
              "the message of request %lu fired early", message->id);

    /* Another group's consumer may have seen a later firing first. */
    struct slot *slot = message->control_request.slot;
    size_t at = slot->firings.count;
    while (at > 0 && slot->firings.items[at - 1].seen_us > consumer->history->ordered_since_us &&
           fired_before(&firing, &slot->firings.items[at - 1]))
        at--;
    ARRAY_INSERT(&slot->firings, at, firing);
}

static void take_answer(struct call *call, const struct frame *response)
{
    struct cluster_consumer *consumer = CONTAINER_OF(call, struct cluster_consumer, pull);
    const struct peer *peer = &consumer->peer;
    bool found = response && response->code == RESPONSE_OK;
    sim_thread_wake_in(&consumer->thread, found ? 0 : between(&peer->sim->random, 0, POLL_US_MAX));
    /* A group that has just started has yet to hear of the topic. */
    if (!response || (response->code == RESPONSE_NO_TOPIC && peer_met_fault(peer, call)) ||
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
    struct frame_writer writer = peer_request(&consumer->peer, &consumer->pull, REQUEST_PULL);
    frame_add(&writer, BYTES("consumerGroup"), BYTES("collectors"));
    frame_add(&writer, BYTES("topic"), bytes_of_text(consumer->topic));
    frame_add_i64(&writer, BYTES("queueId"), 0);
    frame_add_i64(&writer, BYTES("queueOffset"), (int64_t)consumer->offset);
    frame_add_i64(&writer, BYTES("maxMsgNums"), 32);
    frame_add_i64(&writer, BYTES("sysFlag"), PULL_FLAG_SUBSCRIPTION | PULL_FLAG_COMMIT);
    frame_add_i64(&writer, BYTES("commitOffset"), (int64_t)consumer->offset);
    frame_add_i64(&writer, BYTES("suspendTimeoutMillis"), 0);
    frame_add(&writer, BYTES("subscription"), BYTES("*"));
    frame_add_i64(&writer, BYTES("subVersion"), 0);
    frame_end(&writer);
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
