#include "tests/sim/workloads/key_probes.h"

#include "base/memory.h"
#include "proto/model/properties.h"

#define TXN_TOPIC      "payments"
#define PRODUCER_GROUP "shop"

struct name {
    char text[24];
};

struct probe_call {
    struct call call;
    struct peer *peer;
    char **handle;         /* of a race */
    struct probe_txn *txn; /* of a transaction's begin */
    bool succeeded;
};

static struct name numbered(const char *prefix, size_t number)
{
    struct name name;
    (void)snprintf(name.text, sizeof(name.text), "%s-%u", prefix, (unsigned)number);
    return name;
}

static struct sim *sim_of(const struct key_probes *probes)
{
    return &probes->groups->world->sim;
}

static struct peer *peer_for(struct key_probes *probes, const struct sim_group *group)
{
    return &probes->peers[group - probes->groups->items];
}

struct key_probes *key_probes_open(struct groups *groups)
{
    struct key_probes *probes = NEW(struct key_probes);
    probes->groups = groups;
    ARRAY_EACH (group, groups) {
        peer_init(peer_for(probes, group), group->fleet);
        peer_for(probes, group)->patient = true; /* only a fault may explain a missing answer */
    }
    return probes;
}

static void send_timer(struct probe_call *call, const char *topic, const char *key,
                       struct bytes more_properties)
{
    struct buffer properties = {0};
    properties_append(&properties, BYTES(PROPERTY_DUE_KEY), bytes_of_text(key));
    properties_append_i64(&properties, BYTES(PROPERTY_DELAY_MS), (int64_t)YEAR_MS);
    buffer_append(&properties, more_properties);
    struct frame_writer writer = peer_request(call->peer, &call->call, REQUEST_SEND_V2);
    frame_add(&writer, BYTES("a"), BYTES(PRODUCER_GROUP));
    frame_add(&writer, BYTES("b"), bytes_of_text(topic));
    frame_add_i64(&writer, BYTES("e"), 0);
    frame_add_i64(&writer, BYTES("f"), call->txn ? MESSAGE_PREPARED : 0);
    frame_add_i64(&writer, BYTES("g"), 1);
    frame_add_i64(&writer, BYTES("h"), 0);
    frame_add(&writer, BYTES("i"), buffer_bytes(&properties));
    frame_begin_body(&writer);
    buffer_append(writer.out, BYTES("x"));
    frame_end(&writer);
    buffer_deinit(&properties);
}

/* ---- Races ---- */

static void take_handle(struct call *base, const struct frame *response)
{
    struct probe_call *call = CONTAINER_OF(base, struct probe_call, call);
    const struct sim *sim = call->peer->sim;
    bool succeeded = response && response->code == RESPONSE_OK;
    SIM_CHECK(sim, succeeded || !response || peer_met_fault(call->peer, base),
              "a send to a new topic is refused: %.*s", BYTES_ARG(response->remark));
    struct bytes handle = succeeded ? frame_field(response, BYTES("recallHandle")) : BYTES("");
    if (succeeded && !*call->handle)
        *call->handle = bytes_duplicate(handle);
    SIM_CHECK(sim, !succeeded || bytes_equal(handle, bytes_of_text(*call->handle)),
              "a key of a new topic has two timers: %s and %.*s", *call->handle, BYTES_ARG(handle));
    free(call);
}

static void run_race(struct key_probes *probes, size_t race, const struct sim_group *group)
{
    for (size_t key = 0; key < RACE_KEYS; key++) {
        struct probe_call *call = NEW(struct probe_call);
        *call = (struct probe_call){
            {.done = take_handle}, peer_for(probes, group), .handle = &probes->handles[race][key]};
        send_timer(call, numbered("race", race).text, numbered("key", key).text,
                   BYTES(PROPERTY_DUE_IF_PENDING "\1keep\2"));
    }
}

void key_probes_begin_race(struct key_probes *probes)
{
    probes->race_count += probes->race_count < RACES_MAX;
}

void key_probes_join_race(struct key_probes *probes, const struct sim_group *group)
{
    run_race(probes, probes->race_count - 1, group);
}

void key_probes_race(struct key_probes *probes)
{
    key_probes_begin_race(probes);
    ARRAY_EACH (group, probes->groups)
        if (group->state == GROUP_LIVE)
            key_probes_join_race(probes, group);
}

void key_probes_await_answers(struct key_probes *probes)
{
    ARRAY_EACH (group, probes->groups)
        SIM_AWAIT(sim_of(probes), peer_idle(peer_for(probes, group)));
}

/* ---- Transactions ---- */

static void take_outcome(struct call *base, const struct frame *response)
{
    struct probe_call *call = CONTAINER_OF(base, struct probe_call, call);
    call->succeeded = response && response->code == RESPONSE_OK;
    if (response && !call->succeeded)
        SIM_NOTE(call->peer->sim, "a probe is answered with %d %.*s", response->code,
                 BYTES_ARG(response->remark));
    if (!call->succeeded || !call->txn)
        return;
    char *id = bytes_duplicate(frame_field(response, BYTES("msgId")));
    *call->txn = (struct probe_txn){strtoull(id + 16, NULL, 16),
                                    peer_field(call->peer, response, "queueOffset")};
    free(id);
}

static bool succeeds(struct probe_call *call)
{
    SIM_AWAIT(call->peer->sim, !call_under_way(&call->call));
    return call->succeeded;
}

/* Until whatever has become of a request that a fault may have met is settled. */
static void await_settled(const struct probe_call *call, const char *what)
{
    struct sim *sim = call->peer->sim;
    SIM_CHECK(sim, peer_met_fault(call->peer, &call->call), "a transaction cannot %s", what);
    sim_await_calm(sim);
    sim_run(sim, LATE_EFFECT_US);
}

/* A resend finds the transaction that is open already. */
void key_probes_begin_transaction(struct key_probes *probes)
{
    if (probes->txn_count == PROBE_TXNS_MAX)
        return;
    struct name key = numbered("payment", probes->txn_count);
    struct probe_call call = {{.done = take_outcome},
                              peer_for(probes, groups_pick(probes->groups, GROUP_LIVE)),
                              .txn = &probes->txns[probes->txn_count++]};
    for (;; await_settled(&call, "begin")) {
        send_timer(&call, TXN_TOPIC, key.text,
                   BYTES(PROPERTY_TRANSACTION "\1true\2" PROPERTY_PRODUCER_GROUP "\1" PRODUCER_GROUP
                                              "\2" PROPERTY_UNIQUE_KEY "\1paid\2"));
        if (succeeds(&call))
            return;
    }
}

/* The group that has the transaction is one of those that are asked. */
static void send_commit(struct key_probes *probes, const struct probe_txn *txn)
{
    ARRAY_EACH (group, probes->groups) {
        if (group->state != GROUP_LIVE)
            continue;
        struct probe_call call = {{.done = take_outcome}, .peer = peer_for(probes, group)};
        struct frame_writer writer = peer_request(call.peer, &call.call, REQUEST_END_TRANSACTION);
        frame_add(&writer, BYTES("producerGroup"), BYTES(PRODUCER_GROUP));
        frame_add_i64(&writer, BYTES("commitLogOffset"), (int64_t)txn->position);
        frame_add_i64(&writer, BYTES("tranStateTableOffset"), (int64_t)txn->number);
        frame_add_i64(&writer, BYTES("commitOrRollback"), MESSAGE_COMMIT);
        frame_end(&writer);
        succeeds(&call);
    }
}

static void commit(struct key_probes *probes, size_t number)
{
    struct probe_call show = {{.done = take_outcome},
                              .peer = peer_for(probes, groups_pick(probes->groups, GROUP_LIVE))};
    for (;; await_settled(&show, "be committed")) {
        uint64_t began_us = sim_now_us(sim_of(probes));
        send_commit(probes, &probes->txns[number]);
        struct frame_writer writer = peer_request(show.peer, &show.call, REQUEST_DUE_TIMER_SHOW);
        frame_add(&writer, BYTES("topic"), BYTES(TXN_TOPIC));
        frame_add(&writer, BYTES("key"), bytes_of_text(numbered("payment", number).text));
        frame_end(&writer);
        if (succeeds(&show))
            return;
        show.call.sent_us = began_us; /* a fault may have met the commit instead */
    }
}

void key_probes_commit_transactions(struct key_probes *probes)
{
    while (probes->committed_count < probes->txn_count)
        commit(probes, probes->committed_count++);
}

uint64_t key_probes_close(struct key_probes *probes)
{
    for (size_t race = 0; race < probes->race_count; race++)
        ARRAY_EACH (group, probes->groups)
            if (group->state == GROUP_LIVE)
                run_race(probes, race, group);
    key_probes_await_answers(probes);

    uint64_t pending = probes->race_count * RACE_KEYS + probes->committed_count;
    ARRAY_EACH (group, probes->groups)
        peer_deinit(peer_for(probes, group));
    for (size_t race = 0; race < RACES_MAX; race++)
        for (size_t key = 0; key < RACE_KEYS; key++)
            free(probes->handles[race][key]);
    free(probes);
    return pending;
}
