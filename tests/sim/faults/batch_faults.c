#include "tests/sim/faults/batch_faults.h"

#include "tests/sim/engine/outbox.h"
#include "tests/sim/faults/faults.h"
#include "tests/sim/faults/group_faults.h"

#define GAP_US (300 * MS_US) /* more than a move usually takes from one step to the next */

/* The last batch that was seen to be under way. Once there is a giver, only its batches count. */
struct flight {
    struct buffer batch;
    struct node *giver;
};

static bool is_between_steps(const struct node *node)
{
    return node_serving(node) && !node->steps_under_way && !node->disk.halted;
}

static bool find_batch(const struct context *context, struct flight *flight)
{
    ARRAY_EACH (node, &context->nodes) {
        struct bytes batch = is_between_steps(*node) ? broker_outbox((*node)->broker) : BYTES("");
        if (batch.size && (!flight->giver || flight->giver == *node) &&
            !bytes_equal(batch, buffer_bytes(&flight->batch))) {
            flight->batch.size = 0;
            buffer_append(&flight->batch, batch);
            flight->giver = *node;
            return true;
        }
    }
    return false;
}

/* Runs until another batch is under way, or for that long. */
static bool await_batch(struct context *context, struct flight *flight, uint64_t duration_us)
{
    uint64_t until_us = sim_now_us(context->sim) + duration_us;
    while (!find_batch(context, flight))
        if (!agenda_advance(&context->sim->agenda, until_us))
            return false;
    return true;
}

/* The same for as long as a move's first batch should take, with some traffic. */
static bool await_first_batch(struct context *context, struct flight *flight)
{
    struct sim *sim = context->sim;
    uint64_t until_us = sim_now_us(sim) + context->node->settings.failover_timeout_ms * MS_US;
    while (!await_batch(context, flight, any_scale(context->random, SECOND_US))) {
        if (sim_now_us(sim) >= until_us)
            return false;
        cluster_workload_trickle(context->cluster_workload);
    }
    return true;
}

/* Runs until a master has appended the batch, and returns it; NULL if none does soon. */
static struct node *await_taker(struct context *context, const struct flight *flight)
{
    uint64_t until_us = sim_now_us(context->sim) + GAP_US;
    do {
        ARRAY_EACH (node, &context->nodes)
            if (is_between_steps(*node) &&
                broker_has_taken((*node)->broker, buffer_bytes(&flight->batch)))
                return *node;
    } while (agenda_advance(&context->sim->agenda, until_us));
    return NULL;
}

/* The node goes on for a moment with a commit that never ends, so whatever it tells of that is
 * lost. */
static void cut_power_in_commit(struct context *context)
{
    struct node *node = context->node;
    uint64_t usual_us = node->disk_delay_us;
    sim_disturb(context->sim, 0);
    node->disk_delay_us = 200 * MS_US;
    sim_run(context->sim, between(context->random, 1, 60 * MS_US));
    node->disk_delay_us = usual_us;
    if (node_running(node))
        fault_cut_power(context);
}

static void strike_master_of(struct context *context, struct bytes name)
{
    ARRAY_EACH (group, context->groups) {
        struct node *victim = bytes_equal(bytes_of_text(sim_group_name(group)), name)
                                  ? fleet_pick(group->fleet, node_serving)
                                  : NULL;
        if (victim) {
            context_turn_to(context, group);
            context->node = victim;
            (one_in(context->random, 2) ? fault_strike : cut_power_in_commit)(context);
        }
    }
}

void fault_strike_batch(struct context *context)
{
    struct flight flight = {0};
    if (!await_first_batch(context, &flight))
        return;
    if (one_in(context->random, 2))
        cluster_workload_trickle(context->cluster_workload);
    else
        sim_run(context->sim, any_scale(context->random, 10 * MS_US));
    strike_master_of(context, one_in(context->random, 2)
                                  ? batch_taker(buffer_bytes(&flight.batch))
                                  : bytes_of_text(flight.giver->settings.broker_name));
    buffer_deinit(&flight.batch);
    context_run_traffic(context, 1 + any_scale(context->random, 2 * SECOND_US));
}

void fault_tear_batch(struct context *context)
{
    struct random *random = context->random;
    struct flight flight = {0};
    bool found = await_first_batch(context, &flight);
    while (found && one_in(random, 2))
        found = await_batch(context, &flight, GAP_US);
    struct node *victim = !found              ? NULL
                          : one_in(random, 2) ? flight.giver
                                              : await_taker(context, &flight);
    buffer_deinit(&flight.batch);
    if (!victim)
        return;
    node_end_at_change(victim, ENDING_POWER_CUT, between(random, 1, 2),
                       any_scale(random, SECOND_US));
    context_run_traffic(context, 1 + any_scale(random, 2 * SECOND_US));
}

void fault_repeat_batches(struct context *context)
{
    struct flight flight = {0};
    for (bool found = await_first_batch(context, &flight); found;) {
        struct node *taker;
        while ((taker = await_taker(context, &flight)) &&
               !broker_offer_batch(taker->broker, buffer_bytes(&flight.batch)))
            sim_run(context->sim, 100);
        found = taker && await_batch(context, &flight, GAP_US);
    }
    buffer_deinit(&flight.batch);
}

void batches_meet_requests(struct context *context, uint64_t batch_count)
{
    struct flight flight = {0};
    for (bool found = await_first_batch(context, &flight); found;
         found = --batch_count && await_batch(context, &flight, GAP_US))
        for (uint64_t count = between(context->random, 1, 6); count; count--)
            cluster_workload_trickle(context->cluster_workload);
    buffer_deinit(&flight.batch);
}
