#include "tests/sim/faults/clock_faults.h"

#include "broker/clock/clock_file.h"

static void set_error(struct node *node, uint64_t error_ms)
{
    NODE_NOTE(node, "the wall clock is now wrong by %lu ms", error_ms);
    node->clock.error_ms = (int64_t)error_ms;
    node_notice_clock(node);
}

/* After a disk fault, the broker may not have been able to save what it believes. */
static bool can_restart(struct node *node)
{
    int64_t offset_us;
    node->disk.fail_at_call = 0;
    return node_running(node) && !node->steps_under_way &&
           clock_file_read(&node->disk.interface, SIM_BOOT_ID, &offset_us);
}

void fault_wrong_clock(struct context *context)
{
    struct node *node = context->node;
    context_await_calm(context);
    uint64_t error_ms = 2 * MINUTE_MS + any_scale(context->random, 10 * YEAR_MS);
    set_error(node, error_ms);
    context_run_traffic(context, between(context->random, 1, 2 * SECOND_US));

    if (one_in(context->random, 3) && can_restart(node)) {
        node_end(node, ENDING_CRASH, NEVER);
        node_start(node);
        consumer_review(&context->world->consumer);
    }
    uint64_t longest_ms = context_has_group(context) ? 5 * SECOND_MS
                          : error_ms < DAY_MS        ? 3 * MINUTE_MS
                                                     : HOUR_MS;
    sim_run(context->sim, any_scale(context->random, longest_ms) * MS_US);
    set_error(node, 0);

    context->sim->stamped_ms =
        max_u64(context->sim->stamped_ms, sim_wall_ms(context->sim) + error_ms);
}
