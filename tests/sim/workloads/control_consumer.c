#include "tests/sim/workloads/control_consumer.h"

#include "base/hash.h"
#include "proto/model/properties.h"

#define LOOK_AFTER_US (20 * MS_US)
#define POLL_US_MAX   (1500 * MS_US)

struct unique_key {
    UT_hash_handle hh;
    uint8_t text[];
};

static void check_unique(struct control_consumer *consumer, struct bytes text)
{
    struct unique_key *key;
    HASH_FIND(hh, consumer->unique_keys, text.data, (unsigned)text.size, key);
    SIM_CHECK(consumer->peer.sim, text.size && !key, "two firings have the unique key \"%s\"",
              bytes_show(text).text);
    key = memory_zeroed(1, sizeof(*key) + text.size);
    memcpy(key->text, text.data, text.size);
    HASH_ADD(hh, consumer->unique_keys, text, (unsigned)text.size, key);
}

static void check_spent(const struct sim *sim, struct bytes properties)
{
    for (struct property property; properties_next(&properties, &property);)
        SIM_CHECK(sim,
                  !bytes_start_with(property.name, BYTES("DUE_")) ||
                      bytes_equal(property.name, BYTES(PROPERTY_DUE_FIRED_KEY)),
                  "a delivered message still has %.*s", BYTES_ARG(property.name));
}

static void take_delivery(struct control_consumer *consumer, const struct delivery *delivery)
{
    const struct sim *sim = consumer->peer.sim;
    struct control_client *control_client = consumer->control_client;
    struct bytes properties = delivery->message.properties;
    struct bytes unique_key = properties_find(properties, BYTES(PROPERTY_UNIQUE_KEY));
    check_unique(consumer, unique_key);
    check_spent(sim, properties);

    struct firing firing = history_read_firing(control_client->history, delivery);
    const struct history_op *message = firing.observation.message;
    struct slot *slot = message->control_request.slot;
    ARRAY_PUSH(&slot->firings, firing);
    if (++slot->firing_count >= consumer->firings_max && message->control_request.plan.period_ms &&
        control_client_ready(control_client) && peer_idle(&control_client->peer))
        control_client_send(
            control_client,
            (struct control_request){VERB_SCHEDULE, slot, .timing_request.body_bytes = 1});
}

static void look(struct control_consumer *consumer)
{
    consumer->look_wanted = true;
    sim_thread_wake_in(&consumer->thread, LOOK_AFTER_US);
}

static void wake(struct waker *waker)
{
    look(CONTAINER_OF(waker, struct control_consumer, waker));
}

static void take_answer(struct call *call, const struct frame *response)
{
    struct control_consumer *consumer = CONTAINER_OF(call, struct control_consumer, pull);
    const struct peer *peer = &consumer->peer;
    if (!response || peer_excuses(peer, call, response)) {
        look(consumer);
        return;
    }

    for (struct bytes records = response->body; records.size; consumer->offset++) {
        struct delivery delivery;
        SIM_CHECK(peer->sim,
                  delivery_decode(&records, &delivery) && delivery.offset == consumer->offset,
                  "a pull gave no record for offset %lu", consumer->offset);
        take_delivery(consumer, &delivery);
    }
    uint64_t next_offset = peer_field(peer, response, "nextBeginOffset");
    SIM_CHECK(peer->sim, next_offset >= consumer->offset, "a queue has become shorter");
    consumer->missed_some |= next_offset > consumer->offset;
    consumer->offset = next_offset;
    consumer->look_wanted |= response->code != RESPONSE_PULL_AT_END;
    if (consumer->look_wanted) {
        sim_thread_wake_in(&consumer->thread, response->code == RESPONSE_OK ? 0 : LOOK_AFTER_US);
    } else if (peer->fleet->mode != FLEET_ALONE) {
        consumer->look_wanted = true;
        sim_thread_wake_in(&consumer->thread, between(&peer->sim->random, 0, POLL_US_MAX));
    }
}

void control_consumer_pull(struct peer *peer, struct call *call, const char *topic, uint64_t offset,
                           bool commits)
{
    struct frame_writer writer = peer_request(peer, call, REQUEST_PULL);
    frame_add(&writer, BYTES("consumerGroup"), BYTES("collectors"));
    frame_add(&writer, BYTES("topic"), bytes_of_text(topic));
    frame_add_i64(&writer, BYTES("queueId"), 0);
    frame_add_i64(&writer, BYTES("queueOffset"), (int64_t)offset);
    frame_add_i64(&writer, BYTES("maxMsgNums"), 32);
    frame_add_i64(&writer, BYTES("sysFlag"),
                  PULL_FLAG_SUBSCRIPTION | (commits ? PULL_FLAG_COMMIT : 0));
    frame_add_i64(&writer, BYTES("commitOffset"), commits ? (int64_t)offset : 0);
    frame_add_i64(&writer, BYTES("suspendTimeoutMillis"), 0);
    frame_add(&writer, BYTES("subscription"), BYTES("*"));
    frame_add_i64(&writer, BYTES("subVersion"), 0);
    frame_end(&writer);
}

static uint64_t step(struct sim_thread *thread)
{
    struct control_consumer *consumer = CONTAINER_OF(thread, struct control_consumer, thread);
    if (!consumer->look_wanted || call_under_way(&consumer->pull))
        return NEVER;
    consumer->look_wanted = false;
    control_consumer_pull(&consumer->peer, &consumer->pull, consumer->control_client->topic,
                          consumer->offset, false);
    return NEVER;
}

void control_consumer_init(struct control_consumer *consumer, struct control_client *control_client)
{
    struct sim *sim = control_client->peer.sim;
    *consumer = (struct control_consumer){.control_client = control_client,
                                          .waker.wake = wake,
                                          .pull.done = take_answer,
                                          .firings_max = NEVER};
    peer_init(&consumer->peer, control_client->peer.fleet);
    sim_thread_init(&consumer->thread, &sim->agenda, random_next(&sim->random), step);
    if (control_client->peer.fleet->mode == FLEET_ALONE)
        control_client->peer.node->commit_waker = &consumer->waker;
    else
        look(consumer);
}

void control_consumer_deinit(struct control_consumer *consumer)
{
    consumer->peer.node->commit_waker = NULL;
    peer_deinit(&consumer->peer);
    sim_thread_halt(&consumer->thread);
    struct unique_key *keys = consumer->unique_keys;
    HASH_CLEAR(hh, consumer->unique_keys);
    HASH_EACH (key, keys)
        free(key);
}

void control_consumer_await(struct control_consumer *consumer, uint64_t offset)
{
    look(consumer);
    SIM_AWAIT(consumer->peer.sim, consumer->offset >= offset);
}
