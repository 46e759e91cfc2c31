#include "tests/sim/faults/faults.h"

#include "tests/support/fakes/files.h"

enum {
    FIRST_SPOILED_BYTE = 12 /* past the format version: a newer one is refused, not passed over */
};

static uint64_t draw_down_us(struct context *context)
{
    if (context_has_group(context) && one_in(context->random, 2))
        return between(context->random, 0, 8 * SECOND_US);
    uint64_t most_ms =
        !context_has_group(context) && one_in(context->random, 6) ? 40 * DAY_MS : SECOND_MS;
    return any_scale(context->random, most_ms * MS_US);
}

static void end_broker(struct context *context, enum ending ending)
{
    node_end(context->node, ending, draw_down_us(context));
    consumer_review(&context->world->consumer);
}

void fault_stop(struct context *context)
{
    end_broker(context, ENDING_CLEAN);
}

void fault_crash(struct context *context)
{
    end_broker(context, ENDING_CRASH);
}

void fault_cut_power(struct context *context)
{
    end_broker(context, ENDING_POWER_CUT);
}

void fault_end_at_change(struct context *context)
{
    enum ending ending = one_in(context->random, 3) ? ENDING_CRASH : ENDING_POWER_CUT;
    uint64_t nth = 1 + any_scale(context->random, 100);
    node_end_at_change(context->node, ending, nth, draw_down_us(context));
}

void fault_change_layout(struct context *context)
{
    fault_crash(context);
    context_draw_layout(context, context->node);
}

void fault_spoil_checkpoint(struct context *context)
{
    struct sim_disk *disk = &context->node->disk;
    fault_cut_power(context);
    if (sim_files_count(disk, CHECKPOINT_PREFIX) < 2)
        return;
    const char *newest = sim_files_last(disk, CHECKPOINT_PREFIX);
    NODE_NOTE(context->node, "spoiling %s", newest);
    context->node->tampered = true;
    sim_file_flip(
        disk, newest,
        between(context->random, FIRST_SPOILED_BYTE, sim_file_read(disk, newest).size - 1));
}

void fault_leave_garbage(struct context *context)
{
    fault_crash(context);
    node_append_garbage(context->node);
}

void fault_lose_key_index(struct context *context)
{
    fault_cut_power(context);
    context_wipe_key_index(context, context->node);
}

/* A group's idle time is not free. */
static uint64_t longest_ms(const struct context *context)
{
    return context_has_group(context) ? 10 * SECOND_MS : HOUR_MS;
}

static void allow_refusals(struct context *context, bool allowed)
{
    for (size_t i = 0; i < WORLD_PRODUCERS; i++)
        context->world->producers[i].may_be_refused = allowed;
    context->world->consumer.may_be_refused = allowed;
}

void fault_fill_disk(struct context *context)
{
    const struct settings *settings = &context->node->settings;
    struct sim_disk *disk = &context->node->disk;

    uint64_t duration_us =
        (longest_ms(context) / 2 + any_scale(context->random, longest_ms(context))) * MS_US;
    context_await_calm(context);
    world_settle(context->world);
    sim_run(context->sim, 2 * settings->checkpoint_interval_ms * MS_US);

    sim_folder_sync(&disk->folder); /* space cannot be taken until its release is durable */
    uint64_t free_bytes = between(context->random, 1, 4) * settings->disk_reserve_bytes / 2;
    NODE_NOTE(context->node, "the disk has only %lu bytes left", free_bytes);
    disk->capacity_bytes = sim_folder_used_bytes(&disk->folder) + free_bytes;
    sim_disturb(context->sim, duration_us);
    allow_refusals(context, true);
    sim_run(context->sim, SECOND_US);
    for (uint64_t count = between(context->random, 1, 5); count; count--)
        context_burst(context);
    if (context->control_requests.control_workload)
        control_requests_trickle(&context->control_requests);
    /* A run takes two sectors at least. So tiny checkpoints can write several times their log, and
     * use up the reserve, and no broker starts on a full disk. */
    if (context->node->broker && one_in(context->random, 2) &&
        settings->checkpoint_bytes >= 64 * KIB)
        node_end(context->node, ENDING_POWER_CUT, SECOND_US);
    sim_run(context->sim, minus_u64(context->sim->calm_since_us, sim_now_us(context->sim)));

    disk->capacity_bytes = SIM_DISK_BYTES;
    sim_disturb(context->sim, 2 * SECOND_US);
    sim_run(context->sim, 2 * SECOND_US);
    allow_refusals(context, false);
}

void fault_stall(struct context *context)
{
    enum broker_thread thread =
        (enum broker_thread)random_below(context->random, BROKER_THREAD_COUNT);
    if (one_in(context->random, 2))
        thread = BROKER_DISPATCH;
    uint64_t most_ms = thread == BROKER_DISPATCH ? MINUTE_MS : 2 * SECOND_MS;
    node_stall(context->node, thread, any_scale(context->random, most_ms) * MS_US);
}

void fault_break_connections(struct context *context)
{
    NODE_NOTE(context->node, "every connection breaks");
    sim_net_reset(&context->node->net);
    sim_disturb(context->sim, 0);
}

void fault_step_clock(struct context *context)
{
    uint64_t now_ms = sim_wall_ms(context->sim);
    bool back =
        one_in(context->random, 2) || context->sim->flipped_bits; /* a repair needs the log */
    uint64_t to_ms = back ? now_ms - any_scale(context->random, 2 * longest_ms(context))
                          : now_ms + any_scale(context->random, 2 * DAY_MS);
    /* Further back, a restart would plan repeats again, which the model of a key does not know. */
    uint64_t reached_ms = sim_wall_range(context->sim, 0, sim_now_us(context->sim)).high;
    if (context->control_requests.control_workload || context->groups)
        to_ms = max_u64(to_ms, reached_ms - CLOCK_STEP_MS + SECOND_MS);
    world_set_clock(context->world, to_ms);
    ARRAY_EACH (node, &context->nodes)
        if (context->groups)
            node_notice_clock(*node);
}
