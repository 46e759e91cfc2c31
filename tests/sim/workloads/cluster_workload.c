#include "tests/sim/workloads/cluster_workload.h"

#include "tests/sim/checkers/model.h"

#define TOPIC        "reminders"
#define DELAY_MS_MAX HOUR_MS
#define SETTLE_US    (2 * SECOND_US)

enum {
    CLIENTS_MAX = 48,
    TRICKLE_MAX = 24,
    CROWD_MAX = 120,
    SLOTS_MAX = 400,
    CANCELS_RESENT = 3, /* how far back a resend may reach */
};

struct cluster_workload *cluster_workload_open(struct groups *groups)
{
    static const uint64_t busy_counts[] = {2, 8, 30};
    struct world *world = groups->world;
    struct cluster_workload *workload = NEW(struct cluster_workload);
    *workload = (struct cluster_workload){
        .groups = groups,
        .sim = &world->sim,
        .history = {.sim = &world->sim, .ledger = &world->ledger},
        .busy_slots = ONE_OF(&world->sim.random, busy_counts),
    };
    admin_create_queues(&world->admin, TOPIC, 1);
    return workload;
}

void cluster_workload_add_group(struct cluster_workload *workload, struct sim_group *group)
{
    struct cluster_consumer *consumer = NEW(struct cluster_consumer);
    cluster_consumer_init(consumer, group->fleet, &workload->history, TOPIC);
    ARRAY_PUSH(&workload->consumers, consumer);
    cluster_consumer_catch_up(consumer); /* from now on, it is owed what fires */
}

void cluster_workload_drop_group(struct cluster_workload *workload, struct sim_group *group)
{
    for (size_t i = workload->clients.count; i-- > 0;) {
        struct control_client *client = workload->clients.items[i];
        if (client->peer.fleet != group->fleet)
            continue;
        control_client_await(client);
        control_client_deinit(client);
        free(client);
        ARRAY_REMOVE(&workload->clients, i, 1);
    }
    for (size_t i = workload->consumers.count; i-- > 0;) {
        struct cluster_consumer *consumer = workload->consumers.items[i];
        if (consumer->peer.fleet != group->fleet)
            continue;
        cluster_consumer_deinit(consumer);
        free(consumer);
        ARRAY_REMOVE(&workload->consumers, i, 1);
    }
}

/* One that has lost no answer of late, for any live group; NULL if there is none. */
static struct control_client *draw_client(struct cluster_workload *workload)
{
    struct fleet *fleet = groups_pick(workload->groups, GROUP_LIVE)->fleet;
    struct control_client *found = NULL;
    ARRAY_EACH (client, &workload->clients)
        if (control_client_ready(*client) && (*client)->peer.fleet == fleet &&
            (!found || peer_idle(&(*client)->peer)))
            found = *client;
    if (found || workload->clients.count == CLIENTS_MAX)
        return found;
    found = NEW(struct control_client);
    control_client_init(found, fleet, &workload->history, TOPIC);
    found->may_be_forwarded = true;
    ARRAY_PUSH(&workload->clients, found);
    return found;
}

static bool is_free(const struct slot *slot)
{
    return !slot->ops.count || (*ARRAY_LAST(&slot->ops))->decided_us != NEVER;
}

static void send(struct cluster_workload *workload, struct control_request request)
{
    struct control_client *client = draw_client(workload);
    if (client && is_free(request.slot))
        control_client_send(client, request);
}

static struct timing_request draw_timing(struct cluster_workload *workload, uint64_t far_in_four)
{
    struct random *random = &workload->sim->random;
    uint64_t delay_ms = random_below(random, 4) < far_in_four
                            ? between(random, MINUTE_MS, DELAY_MS_MAX)
                            : between(random, 1, one_in(random, 2) ? 300 : 8 * SECOND_MS);
    size_t body_bytes = one_in(random, 100) ? 9 * KIB : between(random, 1, 100);
    if (one_in(random, 2))
        return (struct timing_request){TIMING_DELAY_MS, (int64_t)delay_ms, body_bytes};
    return (struct timing_request){TIMING_DELIVER_MS,
                                   (int64_t)(sim_wall_ms(workload->sim) + delay_ms), body_bytes};
}

static struct control_request draw_schedule(struct cluster_workload *workload, struct slot *slot,
                                            uint64_t far_in_four)
{
    struct random *random = &workload->sim->random;
    struct control_request request = {VERB_SCHEDULE, slot, draw_timing(workload, far_in_four),
                                      .keep = slot->key[0] && one_in(random, 4)};
    if (slot->key[0] && one_in(random, 6))
        request.plan = (struct plan){.period_ms = between(random, 10, 2 * SECOND_MS),
                                     .times = between(random, 1, 12)};
    return request;
}

static void add_timer(struct cluster_workload *workload, uint64_t far_in_four)
{
    if (workload->history.slots.count == SLOTS_MAX)
        return;
    struct slot *slot = history_add_slot(&workload->history, !one_in(&workload->sim->random, 5));
    send(workload, draw_schedule(workload, slot, far_in_four));
}

static struct control_request draw_resend(struct cluster_workload *workload,
                                          const struct slot *slot)
{
    size_t back =
        random_below(&workload->sim->random, min_u64(slot->cancels.count, CANCELS_RESENT));
    const struct history_op *earlier = slot->cancels.items[slot->cancels.count - 1 - back];
    struct control_request request = earlier->control_request;
    if (!request.by_handle_of && !request.resend_of)
        request.resend_of = earlier;
    return request;
}

static void send_any(struct cluster_workload *workload, struct slot *slot)
{
    static const enum verb verbs[] = {VERB_SCHEDULE, VERB_SCHEDULE, VERB_SCHEDULE, VERB_CANCEL,
                                      VERB_CANCEL,   VERB_CANCEL,   VERB_MOVE,     VERB_FIRE,
                                      VERB_SHOW,     VERB_SHOW};
    struct random *random = &workload->sim->random;
    struct control_request request = {.verb = ONE_OF(random, verbs), .slot = slot};
    if (!slot->key[0] || one_in(random, 3))
        request.by_handle_of = slot->last_handle;
    if ((!slot->key[0] && request.verb == VERB_SCHEDULE) ||
        (request.verb == VERB_CANCEL && slot->cancels.count == SLOT_CANCELS_MAX))
        request.verb = VERB_SHOW;

    if (request.verb == VERB_SCHEDULE)
        request = draw_schedule(workload, slot, 2);
    else if (request.verb == VERB_MOVE)
        request.timing_request = draw_timing(workload, 2);
    else if (request.verb == VERB_CANCEL && slot->cancels.count && one_in(random, 2))
        request = draw_resend(workload, slot);
    if (request.by_handle_of || slot->key[0])
        send(workload, request);
}

static uint64_t scaled(const struct cluster_workload *workload, uint64_t most)
{
    return workload->groups->small ? most / 6 : most;
}

void cluster_workload_trickle(struct cluster_workload *workload)
{
    struct random *random = &workload->sim->random;
    const struct history *history = &workload->history;
    for (uint64_t count = between(random, 1, scaled(workload, TRICKLE_MAX)); count; count--) {
        if (one_in(random, 2))
            sim_run(workload->sim, any_scale(random, 5 * MS_US));
        uint64_t among = one_in(random, 2) ? workload->busy_slots : SLOTS_MAX;
        if (!history->slots.count || one_in(random, 10))
            add_timer(workload, 1);
        else
            send_any(
                workload,
                history->slots.items[random_below(random, min_u64(among, history->slots.count))]);
    }
}

void cluster_workload_crowd(struct cluster_workload *workload)
{
    for (uint64_t count = between(&workload->sim->random, 10, scaled(workload, CROWD_MAX)); count;
         count--)
        add_timer(workload, 3);
}

void cluster_workload_pause_consumer(struct cluster_workload *workload)
{
    struct random *random = &workload->sim->random;
    workload->consumers.items[random_below(random, workload->consumers.count)]->rests_until_us =
        sim_now_us(workload->sim) + between(random, 1, 20) * SECOND_US;
}

static void await_answers(struct cluster_workload *workload)
{
    ARRAY_EACH (client, &workload->clients)
        control_client_await(*client);
}

/* Every slot gets a show, or one of its last cancels again. */
static void examine_slots(struct cluster_workload *workload, enum verb verb, bool by_handle)
{
    ARRAY_EACH (slot, &workload->history.slots) {
        struct control_request request = {VERB_SHOW, .slot = *slot};
        if (verb == VERB_CANCEL &&
            (!(*slot)->cancels.count || (*slot)->cancels.count == SLOT_CANCELS_MAX))
            continue;
        if (verb == VERB_CANCEL)
            request = draw_resend(workload, *slot);
        else if (by_handle)
            request.by_handle_of = (*slot)->last_handle;
        if (request.by_handle_of || (!by_handle && (*slot)->key[0]))
            send(workload, request);
    }
    await_answers(workload);
}

static void end_repeats(struct cluster_workload *workload)
{
    ARRAY_EACH (slot, &workload->history.slots) {
        bool repeats = false;
        ARRAY_EACH (op, &(*slot)->ops)
            repeats |= (*op)->control_request.plan.period_ms > 0;
        if (repeats)
            send(workload, (struct control_request){VERB_SCHEDULE, *slot,
                                                    .timing_request = draw_timing(workload, 4)});
    }
    await_answers(workload);
}

void cluster_workload_close(struct cluster_workload *workload)
{
    struct sim *sim = workload->sim;
    await_answers(workload);
    examine_slots(workload, VERB_SHOW, true);
    examine_slots(workload, VERB_SHOW, false);
    examine_slots(workload, VERB_CANCEL, false);
    end_repeats(workload);

    uint64_t end_ms = sim_wall_range(sim, 0, sim_now_us(sim)).high + 2 * DELAY_MS_MAX;
    sim_set_clock(sim, end_ms);
    ARRAY_EACH (group, workload->groups)
        ARRAY_EACH (node, &group->fleet->nodes)
            node_notice_clock(node);
    sim_run(sim, SETTLE_US);
    ARRAY_EACH (group, workload->groups)
        while (group->state == GROUP_LIVE && sim_group_ask(group).overdue && !sim_calm(sim))
            sim_run(sim, SETTLE_US);
    ARRAY_EACH (consumer, &workload->consumers)
        cluster_consumer_catch_up(*consumer);

    struct model model = {&workload->history, workload->groups->world->checker.lateness_ms_max,
                          end_ms};
    ARRAY_EACH (slot, &workload->history.slots)
        model_judge(&model, *slot);

    ARRAY_EACH (group, workload->groups)
        cluster_workload_drop_group(workload, group);
    history_deinit(&workload->history);
    free((void *)workload->clients.items);
    free((void *)workload->consumers.items);
    free(workload);
}
