/* Moves that random scenarios seldom come upon. The traffic, the hardware and the checks at the end
 * are those of a random scenario with three broker groups. */
#include "store/format/moves.h"
#include "tests/sim/engine/broker_catalog.h"
#include "tests/sim/engine/cluster_actions.h"
#include "tests/sim/engine/rig.h"
#include "tests/sim/faults/batch_faults.h"
#include "tests/sim/faults/faults.h"
#include "tests/support/fakes/files.h"

enum {
    GROUP_COUNT = 3,
    SEED_COUNT = 6
};

/* The first by name takes a drain's command, and is the heir. */
enum {
    OLDEST, /* it makes the topic */
    LAST_BY_NAME,
    FIRST_BY_NAME
};

static struct sim_group *group_of(const struct context *context, size_t number)
{
    return &context->groups->items[number];
}

static struct node *master_of(const struct context *context, size_t number)
{
    return fleet_await_master(group_of(context, number)->fleet);
}

/* No group has been started when `scenario` is called. */
static void run_seeds(void (*scenario)(struct context *context))
{
    static const char *const names[] = {
        [OLDEST] = "north", [LAST_BY_NAME] = "south", [FIRST_BY_NAME] = "east"};
    for (uint64_t seed = FIRST_MOVES_SEED + 18, left = SEED_COUNT; left; seed++) {
        struct context context;
        context_init(&context, seed);
        if (context.groups->count == GROUP_COUNT) {
            for (size_t i = 0; i < GROUP_COUNT; i++)
                ARRAY_EACH (node, &group_of(&context, i)->fleet->nodes)
                    (void)snprintf(node->settings.broker_name, sizeof(node->settings.broker_name),
                                   "%s", names[i]);
            scenario(&context);
            cluster_actions_close(&context);
            left--;
        }
        context_deinit(&context);
    }
}

static void open_oldest(struct context *context)
{
    cluster_actions_open(context, 1);
    context_burst(context);
    context_burst(context);
}

static void add(struct context *context, size_t number)
{
    cluster_start_group(context, group_of(context, number));
    cluster_workload_add_group(context->cluster_workload, group_of(context, number));
    context_await_calm(context);
}

static int32_t command(struct context *context, size_t number, enum request_code code,
                       json_t *fields)
{
    return admin_command(group_of(context, number)->fleet, master_of(context, number), code,
                         fields);
}

static void rebalance(struct context *context)
{
    cr_assert_eq(command(context, OLDEST, REQUEST_DUE_REBALANCE, json_object()), RESPONSE_OK);
}

static void drain_oldest(struct context *context, size_t asked)
{
    cr_assert_eq(
        command(context, asked, REQUEST_DUE_DRAIN, json_pack("{ss}", "brokerName", "north")),
        RESPONSE_OK);
}

static void spread_over_all(struct context *context)
{
    for (size_t number = LAST_BY_NAME; number <= FIRST_BY_NAME; number++) {
        add(context, number);
        rebalance(context);
        cluster_await_moves(context);
    }
}

static void repeat_batches(struct context *context)
{
    open_oldest(context);
    add(context, LAST_BY_NAME);
    drain_oldest(context, OLDEST);
    fault_repeat_batches(context);
}

Test(moves, a_batch_that_arrives_twice_is_taken_once)
{
    run_seeds(repeat_batches);
}

static void slow_batches(struct context *context)
{
    open_oldest(context);
    add(context, LAST_BY_NAME);
    ARRAY_EACH (node, &context->nodes)
        (*node)->disk_delay_us = 60 * MS_US;
    drain_oldest(context, OLDEST);
    batches_meet_requests(context, 20);
}

Test(moves, a_request_waits_for_a_batch_that_takes_longer_than_its_hops_would)
{
    run_seeds(slow_batches);
}

static bool has_given_all_keys(const struct catalog *catalog)
{
    struct bytes move = catalog_topic_named(catalog, BYTES("reminders"))->key_move;
    return move.size && !key_move_decode(move).handovers.size;
}

/* While the taker is paused, the second batch has been read, and waits to be given. */
static void race_unkeyed_batches(struct context *context)
{
    open_oldest(context);
    add(context, LAST_BY_NAME);
    drain_oldest(context, OLDEST);
    const struct catalog *catalog = broker_catalog(master_of(context, OLDEST)->broker);
    SIM_AWAIT(context->sim, has_given_all_keys(catalog));
    ARRAY_EACH (node, &group_of(context, LAST_BY_NAME)->fleet->nodes)
        node_pause(node, 2 * SECOND_US);
    sim_run(context->sim, SECOND_US);

    struct history *history = &context->cluster_workload->history;
    struct control_client client;
    control_client_init(&client, group_of(context, OLDEST)->fleet, history, "reminders");
    client.may_be_forwarded = true;
    ARRAY_EACH (slot, &history->slots)
        if (!(*slot)->key[0] && (*slot)->last_handle)
            control_client_send(
                &client,
                (struct control_request){VERB_CANCEL, *slot, .by_handle_of = (*slot)->last_handle});
    control_client_await(&client);
    control_client_deinit(&client);
}

Test(moves, a_timer_without_a_key_that_is_cancelled_after_its_reading_is_not_given)
{
    run_seeds(race_unkeyed_batches);
}

static void drain_unread_messages(struct context *context)
{
    open_oldest(context);
    add(context, LAST_BY_NAME);
    context->cluster_workload->consumers.items[OLDEST]->rests_until_us =
        sim_now_us(context->sim) + 20 * SECOND_US;
    context_burst(context);
    context_run_traffic(context, SECOND_US);
    drain_oldest(context, OLDEST);
}

Test(moves, a_drain_waits_for_a_consumer_that_rests)
{
    run_seeds(drain_unread_messages);
}

static void inherit_old_entries(struct context *context)
{
    open_oldest(context);
    spread_over_all(context);
    drain_oldest(context, FIRST_BY_NAME);
}

Test(moves, an_heir_keeps_its_own_entry_for_a_timer_that_came_by_way_of_a_third_group)
{
    run_seeds(inherit_old_entries);
}

/* The files that the node's log has now are deleted first, so no rebuild finds their records. */
static void lose_index_and_old_log(struct context *context, struct node *node)
{
    char *newest = bytes_duplicate(bytes_of_text(sim_files_last(&node->disk, "log-")));
    for (size_t rounds = 0; sim_file_exists(&node->disk, newest); rounds++) {
        cr_assert_lt(rounds, 200, "%s never expires", newest);
        context_trickle(context);
        context_trickle(context);
        sim_run(context->sim, SECOND_US / 2);
    }
    free(newest);
    context->node = node;
    fault_lose_key_index(context);
    context_await_calm(context);
}

static void lose_handle_entries(struct context *context)
{
    ARRAY_EACH (group, context->groups) {
        ARRAY_EACH (node, &group->fleet->nodes) {
            node->settings.retention_ms = 10 * SECOND_MS;
            node->settings.checkpoint_interval_ms = SECOND_MS;
            node->settings.log_file_bytes = 4 * KIB;
        }
    }
    open_oldest(context);
    spread_over_all(context);
    for (size_t number = OLDEST; number <= LAST_BY_NAME; number++)
        ARRAY_EACH (node, &group_of(context, number)->fleet->nodes)
            lose_index_and_old_log(context, node);
}

Test(moves, a_handle_finds_its_timer_after_its_former_groups_have_lost_their_entries)
{
    run_seeds(lose_handle_entries);
}

static void inherit_lost_entries(struct context *context)
{
    lose_handle_entries(context);
    drain_oldest(context, FIRST_BY_NAME);
}

Test(moves, a_handle_finds_its_timer_after_a_group_that_lost_its_entries_has_been_drained)
{
    run_seeds(inherit_lost_entries);
}

static void force_as_move_begins(struct context *context)
{
    open_oldest(context);
    add(context, LAST_BY_NAME);
    add(context, FIRST_BY_NAME);
    rebalance(context);
    const struct catalog *catalog = broker_catalog(master_of(context, OLDEST)->broker);
    SIM_AWAIT(context->sim, catalog_topic_named(catalog, BYTES("reminders"))->key_move.size);
    struct fleet *lost = group_of(context, LAST_BY_NAME)->fleet;
    ARRAY_EACH (node, &lost->nodes)
        node_end(node, ENDING_CRASH, NEVER);
    sim_run(context->sim, 10 * MS_US);

    cr_assert_neq(command(context, FIRST_BY_NAME, REQUEST_DUE_DRAIN,
                          json_pack("{ssss}", "brokerName", "south", "force", "true")),
                  RESPONSE_OK);

    fleet_start(lost);
}

Test(moves, a_group_is_not_given_up_just_as_another_begins_to_give_it_keys)
{
    run_seeds(force_as_move_begins);
}

static const char *far_handle(const struct context *context)
{
    ARRAY_EACH (slot, &context->cluster_workload->history.slots) {
        const struct history_op *op = (*slot)->ops.count == 1 ? (*slot)->last_handle : NULL;
        if (op && op->control_request.timing_request.timing == TIMING_DELAY_MS &&
            op->control_request.timing_request.value >= 10 * (int64_t)MINUTE_MS)
            return op->handle;
    }
    sim_fail(context->sim, "no timer is far off");
}

/* The newcomer has had no time to hear of the topic. */
static void ask_newcomer(struct context *context)
{
    open_oldest(context);
    context_await_calm(context);
    struct sim_group *group = group_of(context, LAST_BY_NAME);
    ARRAY_EACH (old, &group_of(context, OLDEST)->fleet->nodes)
        node_pause(old, 2 * SECOND_US);
    cluster_start_group(context, group);
    master_of(context, LAST_BY_NAME);

    json_t *fields = json_pack("{ssss}", "topic", "reminders", "recallHandle", far_handle(context));
    int32_t code = command(context, LAST_BY_NAME, REQUEST_DUE_TIMER_SHOW, fields);
    cr_assert(code == RESPONSE_OK || code == RESPONSE_UNAVAILABLE, "the answer is %d", code);
    fields = json_pack("{ssss}", "topic", "reminders", "paused", "false");
    code = command(context, LAST_BY_NAME, REQUEST_DUE_TOPIC_CONTROL, fields);
    cr_assert_eq(code, RESPONSE_OK, "the answer is %d", code);

    cluster_workload_add_group(context->cluster_workload, group);
}

Test(moves, a_group_that_has_not_heard_from_the_others_does_not_deny_their_topic)
{
    run_seeds(ask_newcomer);
}
