/* Orderly pops by several consumers, through crashes and failovers.
 *
 * The consumers acknowledge a message, give it back or forget it, and they try old receipts. The
 * simulation fails if a batch is out of order, or comes before an earlier message of its queue is
 * done with, or after a later batch; and in the end, if a message is lost, or did not come again
 * behind an earlier one that did. */
#include "broker/core/consume/inflight.h"
#include "tests/sim/engine/rig.h"

#define TOPIC "steps"

enum {
    QUEUES = 3,
    CONSUMERS = 3,
    MESSAGES_MAX = 60,
    ATTEMPTS_MAX = 17, /* by a group's default retries */
    INVISIBLE_MS_MAX = 2000,
};

/* What the clients know of one message. Its queue is its number modulo QUEUES. */
struct message_log {
    uint64_t offset;    /* NEVER until its send is answered, or it first comes */
    uint64_t attempts;  /* the highest seen */
    uint64_t ack_count; /* acknowledgements that have been sent, and not refused */
    uint64_t passed_us; /* when a batch first began after it in its queue; NEVER if none has */
    uint64_t asked_us;  /* when the last pop that gave it was sent */
    uint64_t came_us;   /* when it last came */
    struct receipt_handle receipt; /* the last seen */
};

struct clients {
    struct rig rig;
    struct peer peers[CONSUMERS];
    struct message_log messages[MESSAGES_MAX];
    size_t count;
    uint64_t unanswered_pops; /* each may have been an attempt that nobody saw */
    uint64_t redeliveries;
    bool acks_at_once;
};

struct client_call {
    struct call call;
    struct clients *clients;
    struct peer *peer;
    struct message_log *message;
};

static struct frame_writer request(struct clients *clients, struct message_log *message,
                                   enum request_code code,
                                   void (*done)(struct call *, const struct frame *))
{
    struct client_call *asked = NEW(struct client_call);
    *asked = (struct client_call){
        {.done = done}, clients, &ONE_OF(&clients->rig.sim->random, clients->peers), message};
    struct frame_writer writer = peer_request(asked->peer, &asked->call, code);
    frame_add(&writer, BYTES("topic"), BYTES(TOPIC));
    frame_add(&writer, BYTES("consumerGroup"), BYTES("workers"));
    return writer;
}

static void take_acceptance(struct call *call, const struct frame *response)
{
    struct client_call *asked = CONTAINER_OF(call, struct client_call, call);
    if (peer_answered(asked->peer, call, response, RESPONSE_OK))
        asked->message->offset = peer_field(asked->peer, response, "queueOffset");
    free(asked);
}

static void send_message(struct clients *clients)
{
    if (clients->count == MESSAGES_MAX)
        return;
    size_t number = clients->count++;
    struct message_log *message = &clients->messages[number];
    *message = (struct message_log){.offset = NEVER, .passed_us = NEVER};
    struct frame_writer writer = request(clients, message, REQUEST_SEND, take_acceptance);
    frame_add_i64(&writer, BYTES("queueId"), (int64_t)number % QUEUES);
    frame_add_i64(&writer, BYTES("flag"), (int64_t)number);
    frame_end(&writer);
}

static void read_receipt(const struct client_call *asked, const struct frame *response,
                         struct receipt_handle *receipt)
{
    int64_t serial = 0;
    frame_field_i64(response, BYTES("reviveQid"), &serial);
    SIM_CHECK(asked->peer->sim, serial == (int32_t)serial, "reviveQid does not fit an int");
    receipt->popped_ms = peer_field(asked->peer, response, "popTime");
    receipt->serial = (uint32_t)serial;
}

static void take_ack(struct call *call, const struct frame *response)
{
    struct client_call *asked = CONTAINER_OF(call, struct client_call, call);
    if (peer_answered(asked->peer, call, response, RESPONSE_ILLEGAL_OPERATION))
        asked->message->ack_count -= response->code != RESPONSE_OK;
    free(asked);
}

static void take_extension(struct call *call, const struct frame *response)
{
    struct client_call *asked = CONTAINER_OF(call, struct client_call, call);
    if (peer_answered(asked->peer, call, response, RESPONSE_ILLEGAL_OPERATION) &&
        response->code == RESPONSE_OK)
        read_receipt(asked, response, &asked->message->receipt);
    free(asked);
}

static void use_receipt(struct clients *clients, struct message_log *message, bool acks)
{
    message->ack_count += acks;
    struct frame_writer writer =
        acks ? request(clients, message, REQUEST_ACK, take_ack)
             : request(clients, message, REQUEST_CHANGE_INVISIBLE, take_extension);
    char text[64];
    (void)snprintf(text, sizeof(text), "0 %lu 0 %d", message->receipt.popped_ms,
                   (int32_t)message->receipt.serial);
    frame_add(&writer, BYTES("extraInfo"), bytes_of_text(text));
    frame_add_i64(&writer, BYTES("offset"), (int64_t)message->receipt.offset);
    frame_add_i64(&writer, BYTES("invisibleTime"),
                  (int64_t)any_scale(&clients->rig.sim->random, INVISIBLE_MS_MAX));
    frame_end(&writer);
}

static bool may_be_done(const struct clients *clients, const struct message_log *message)
{
    return message->ack_count || message->attempts + clients->unanswered_pops >= ATTEMPTS_MAX;
}

/* Answers on different connections can overtake each other, so only a pop that was sent after a
 * later message came is sure to be later itself. */
static void check_order(const struct client_call *asked, size_t number, bool is_first)
{
    struct clients *clients = asked->clients;
    const struct sim *sim = clients->rig.sim;
    const struct message_log *message = &clients->messages[number];
    SIM_CHECK(sim, asked->call.sent_us <= message->passed_us, "message %zu came after a later one",
              number);
    for (size_t i = number % QUEUES; is_first && message->offset != NEVER && i < clients->count;
         i += QUEUES) {
        struct message_log *earlier = &clients->messages[i];
        if (earlier->offset >= message->offset)
            continue;
        SIM_CHECK(sim, may_be_done(clients, earlier),
                  "message %zu came before message %zu was done with", number, i);
        earlier->passed_us = min_u64(earlier->passed_us, sim_now_us(sim));
    }
}

static struct message_log *take_delivery(const struct client_call *asked,
                                         const struct frame *response,
                                         const struct delivery *delivery, bool is_first)
{
    struct clients *clients = asked->clients;
    struct sim *sim = clients->rig.sim;
    size_t number = delivery->message.user_flag;
    SIM_CHECK(sim, number < clients->count, "message %zu was never sent", number);

    struct message_log *message = &clients->messages[number];
    if (delivery->message.reconsume_times == 0)
        message->offset = delivery->offset;
    else
        clients->redeliveries++;
    message->attempts = max_u64(message->attempts, delivery->message.reconsume_times + 1ULL);
    message->asked_us = max_u64(message->asked_us, asked->call.sent_us);
    message->came_us = sim_now_us(sim);
    message->receipt.offset = delivery->offset;
    read_receipt(asked, response, &message->receipt);
    check_order(asked, number, is_first);
    if (clients->acks_at_once || !one_in(&sim->random, 4))
        use_receipt(clients, message, clients->acks_at_once || !one_in(&sim->random, 3));
    return message;
}

static void take_batch(const struct client_call *asked, const struct frame *response)
{
    struct bytes records = response->body;
    const struct message_log *last = NULL;
    for (struct delivery delivery; delivery_decode(&records, &delivery);) {
        const struct message_log *message = take_delivery(asked, response, &delivery, !last);
        SIM_CHECK(asked->peer->sim,
                  !last || last->offset == NEVER || message->offset == NEVER ||
                      message->offset == last->offset + 1,
                  "a batch is out of order");
        last = message;
    }
}

static void take_popped(struct call *call, const struct frame *response)
{
    struct client_call *asked = CONTAINER_OF(call, struct client_call, call);
    if (peer_answered(asked->peer, call, response, RESPONSE_POP_EMPTY)) {
        asked->clients->unanswered_pops--;
        if (response->code == RESPONSE_OK)
            take_batch(asked, response);
    }
    free(asked);
}

static void pop(struct clients *clients, int64_t queue, uint64_t invisible_ms, uint64_t wait_ms)
{
    clients->unanswered_pops++;
    struct frame_writer writer = request(clients, NULL, REQUEST_POP, take_popped);
    frame_add(&writer, BYTES("order"), BYTES("true"));
    frame_add_i64(&writer, BYTES("queueId"), queue);
    frame_add_i64(&writer, BYTES("maxMsgNums"), 1 << random_below(&clients->rig.sim->random, 4));
    frame_add_i64(&writer, BYTES("invisibleTime"), (int64_t)invisible_ms);
    frame_add_i64(&writer, BYTES("pollTime"), (int64_t)wait_ms);
    frame_end(&writer);
}

static void step_clients(struct clients *clients)
{
    struct random *random = &clients->rig.sim->random;
    struct message_log *old = &clients->messages[random_below(random, MESSAGES_MAX)];
    int64_t queue = one_in(random, 2) ? -1 : (int64_t)random_below(random, QUEUES);
    uint64_t invisible_ms = any_scale(random, INVISIBLE_MS_MAX);
    if (one_in(random, 3))
        send_message(clients);
    else if (old->attempts && one_in(random, 2))
        use_receipt(clients, old, one_in(random, 2));
    else if (clients->unanswered_pops < ATTEMPTS_MAX / 2) /* with more, little could be checked */
        pop(clients, queue, invisible_ms, any_scale(random, 50));
}

static void cause_fault(struct fleet *fleet)
{
    static const enum ending endings[] = {ENDING_CLEAN, ENDING_CRASH, ENDING_POWER_CUT};
    struct random *random = &fleet->sim->random;
    struct node *master = fleet_await_master(fleet);
    uint64_t duration_us = any_scale(random, 10 * SECOND_US) + MS_US;
    if (fleet->mode == FLEET_ETCD && one_in(random, 4))
        fleet_isolate(fleet, master, duration_us);
    else
        node_end(master, ONE_OF(random, endings), duration_us);
}

static void await_answers(struct clients *clients)
{
    for (int round = 0; round < 2; round++) /* the answer to a pop leads to another request */
        for (size_t i = 0; i < CONSUMERS; i++)
            SIM_AWAIT(clients->rig.sim, peer_idle(&clients->peers[i]));
}

static bool has_work_left(struct admin *admin)
{
    admin_ask(admin, REQUEST_DUE_GROUPS, json_pack("{ss}", "group", "workers"));
    json_t *answer = admin_parse_answer(admin);
    const json_t *group = json_array_get(json_object_get(answer, "groups"), 0);
    bool left = count_of(group, "lag") || count_of(group, "unacknowledged");
    json_decref(answer);
    return left;
}

static void check_last_deliveries(const struct clients *clients, size_t number)
{
    const struct message_log *message = &clients->messages[number];
    for (size_t i = number % QUEUES; message->ack_count && i < clients->count; i += QUEUES) {
        const struct message_log *earlier = &clients->messages[i];
        SIM_CHECK(clients->rig.sim,
                  message->offset == NEVER || earlier->offset >= message->offset ||
                      earlier->asked_us <= message->came_us,
                  "message %zu did not come again after message %zu", number, i);
    }
}

static void finish(struct clients *clients)
{
    struct sim *sim = clients->rig.sim;
    sim_await_calm(sim);
    clients->acks_at_once = true;
    size_t rounds = 0;
    do {
        SIM_CHECK(sim, rounds++ < (size_t)3 * MESSAGES_MAX, "a queue is stuck");
        for (int64_t queue = 0; queue < QUEUES; queue++)
            pop(clients, queue, 10 * SECOND_MS, 100);
        await_answers(clients);
    } while (has_work_left(&clients->rig.world->admin));

    for (size_t i = 0; i < clients->count; i++) {
        check_last_deliveries(clients, i);
        SIM_CHECK(sim,
                  clients->messages[i].offset == NEVER ||
                      may_be_done(clients, &clients->messages[i]),
                  "message %zu is lost", i);
    }
}

/* Returns how many messages came again. */
static uint64_t run_with_faults(enum fleet_mode mode, size_t node_count, uint64_t seed)
{
    struct clients clients = {.rig = rig_create_group(mode, node_count)};
    struct rig *rig = &clients.rig;
    rig->sim->seed = seed;
    rig->sim->random = (struct random){seed};
    fleet_start(rig->fleet);
    sim_await_calm(rig->sim);
    admin_create_queues(&rig->world->admin, TOPIC, QUEUES);
    for (size_t i = 0; i < CONSUMERS; i++)
        peer_init(&clients.peers[i], rig->fleet);

    for (int round = 0; round < 5; round++) {
        for (int i = 0; i < 40; i++) {
            step_clients(&clients);
            sim_run(rig->sim, any_scale(&rig->sim->random, i < 35 ? 100 * MS_US : MS_US));
        }
        cause_fault(rig->fleet);
        await_answers(&clients);
        fleet_await_master(rig->fleet);
    }
    finish(&clients);

    for (size_t i = 0; i < CONSUMERS; i++)
        peer_deinit(&clients.peers[i]);
    world_destroy(rig->world);
    return clients.redeliveries;
}

Test(orderly_pop, keeps_each_queue_in_order_through_crashes)
{
    uint64_t redeliveries = 0;
    for (uint64_t seed = 1; seed <= 20; seed++)
        redeliveries += run_with_faults(FLEET_ALONE, 1, seed);
    cr_assert_gt(redeliveries, 100);
    sim_check_leaks();
}

Test(orderly_pop, keeps_each_queue_in_order_through_failovers)
{
    uint64_t redeliveries = 0;
    for (uint64_t seed = 1; seed <= 6; seed++)
        redeliveries += run_with_faults(FLEET_ETCD, 3, seed);
    cr_assert_gt(redeliveries, 30);
    sim_check_leaks();
}
