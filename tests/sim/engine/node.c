#include "tests/sim/engine/node.h"

#include "base/memory.h"
#include "store/snapshot/staging.h"
#include "tests/support/fakes/files.h"

enum {
    /* Steps in a row that touch neither disk nor network, and ask for no real sleep. */
    SPIN_STEPS_MAX = 20000,
    RECOVERY_CHANGES_MAX = 40,
    PREEMPT_US_MAX = 2000,
};

#define GARBAGE BYTES("the end of an unfinished run")

static const char *const ending_names[] = {
    [ENDING_CLEAN] = "a clean stop",
    [ENDING_CRASH] = "a crash",
    [ENDING_POWER_CUT] = "a power cut",
};

static void wake_loop(struct node *node)
{
    sim_thread_wake(&node->threads[BROKER_LOOP].thread);
}

static void note_serving(struct node *node, bool serving)
{
    if (serving == node->serving)
        return;
    node->serving = serving;
    node->epochs += serving;
    node->state_waker->wake(node->state_waker);
}

static void close_broker(struct node *node, bool orderly)
{
    uint64_t changes = node->disk.changes;
    sim_net_abandon(&node->net);
    if (node->broker)
        broker_close(node->broker);
    sim_key_index_crash(&node->key_index);
    sim_registry_close(&node->registry, orderly);
    node->broker = NULL;
    node->stopping = false;
    note_serving(node, false);
    SIM_CHECK(node->sim, node->disk.changes == changes, "closing the broker changed the disk");
    SIM_CHECK(node->sim, !node->disk.open_files, "%zu files left open", node->disk.open_files);
    SIM_CHECK(node->sim, !node->net.open_sockets, "%zu sockets left open", node->net.open_sockets);

    event_cancel(&node->disk_turn);
    for (size_t i = 0; i < BROKER_THREAD_COUNT; i++)
        sim_thread_halt(&node->threads[i].thread);
}

/* The process is gone, by `ending`. */
static void clean_up_process(struct node *node, enum ending ending)
{
    NODE_NOTE(node, "%s%s", ending_names[ending], node->broker ? "" : " while starting");
    if (ending == ENDING_POWER_CUT) {
        sim_net_power_cut(&node->net);
        sim_disk_power_cut(&node->disk);
    } else {
        sim_disk_crash(&node->disk);
    }
    sim_net_close_listener(&node->net);
    close_broker(node, ending == ENDING_CLEAN);

    event_cancel(&node->restart);
    sim_disturb(node->sim, 0);
    if (node->down_us != NEVER)
        node_start_in(node, node->down_us);
}

/* A running broker must outlast a full disk, unless it has a change in its group to record. */
static bool lacks_room(const struct node *node, const struct error *failure)
{
    return failure->status == STATUS_NO_SPACE &&
           sim_now_us(node->sim) <= node->sim->disk_ok_since_us &&
           (!node_running(node) || strstr(failure->message, "/replica"));
}

static void take_failure(struct node *node, const char *what, const struct error *failure)
{
    SIM_CHECK(node->sim, node->may_fail || lacks_room(node, failure), "the broker %s: %s", what,
              error_line(failure).text);
    NODE_NOTE(node, "the broker %s: %s", what, error_line(failure).text);
    node->failures++;
    if (!node->stopping)
        node->down_us = between(&node->sim->random, 1, 2 * SECOND_US);
    if (one_in(&node->sim->random, 4))
        sim_disk_evict(&node->disk);
    clean_up_process(node, ENDING_CRASH);
}

/* A start cuts back every file that it needs, and may leave the others to be deleted later. These
 * are emptied here, so that any later read of one fails. */
static void empty_uncut_files(struct node *node)
{
    HASH_EACH (entry, node->disk.folder.cached) {
        struct bytes contents = buffer_bytes(&entry->file->inode.cached);
        if (bytes_equal(bytes_after(contents, minus_u64(contents.size, GARBAGE.size)), GARBAGE))
            sim_file_cut(&node->disk, entry->name, 0);
    }
}

/* No crash may spoil the newest checkpoint. Falling back to the older would hide that from every
 * client, so it is caught here: the file is then replaced, where otherwise it is followed. Only a
 * snapshot is allowed to replace it. */
static enum status open_checked(struct node *node, struct error *error)
{
    const char *newest = sim_files_last(&node->disk, CHECKPOINT_PREFIX);
    char *name = bytes_duplicate(bytes_of_text(newest ? newest : ""));
    bool installs = sim_file_exists(&node->disk, INCOMING_WHOLE) ||
                    sim_file_exists(&node->disk, INCOMING_PLACING);
    if (installs)
        disk_fault_undo_in_snapshot(node);
    uint64_t serial = newest && !installs ? sim_file_serial(&node->disk, name) : 0;

    node->tampered |= node->sim->flipped_bits > 0;
    struct broker *broker = NULL;
    enum status status = broker_open(&node->host, &broker, error);
    if (status == STATUS_OK) {
        node->broker = broker;
        newest = sim_files_last(&node->disk, CHECKPOINT_PREFIX);
        SIM_CHECK(node->sim,
                  node->tampered || !serial || strcmp(newest, name) > 0 ||
                      sim_file_serial(&node->disk, newest) == serial,
                  "the broker could not use %s", name);
        node->tampered = false;
        empty_uncut_files(node);
    }
    free(name);
    return status;
}

static enum status open_broker(struct node *node, struct error *error)
{
    node->host.seed = random_next(&node->sim->random);
    node->may_fail = node->sim->flipped_bits > 0;
    enum status status = open_checked(node, error);
    if (node->disk.halted) {
        clean_up_process(node, node->planned_ending);
        return STATUS_OK;
    }
    if (status != STATUS_OK) {
        SIM_CHECK(node->sim, !node->disk.open_files, "a refusal to start left files open");
        return status;
    }

    for (size_t i = 0; i < BROKER_THREAD_COUNT; i++)
        sim_thread_wake(&node->threads[i].thread);
    node->serving = broker_serving(node->broker);
    node->state_waker->wake(node->state_waker);
    return STATUS_OK;
}

/* The process lives on, with its listener and any crash that is planned for it. */
static void reopen(struct node *node)
{
    NODE_NOTE(node, "reopening");
    node->reopenings++;
    node->disk.commit = NULL;
    close_broker(node, true);

    struct error error;
    if (open_broker(node, &error) != STATUS_OK)
        take_failure(node, "cannot reopen", &error);
}

static void drive_disk(struct node *node)
{
    const struct disk_commit *commit = node->disk.commit;
    if (sim_disk_commit_ready(&node->disk))
        wake_loop(node);
    else if (commit && !event_planned(&node->disk_turn))
        agenda_plan(
            &node->sim->agenda, &node->disk_turn,
            1 + commit->bytes.size / node->disk_bytes_per_us +
                any_scale(&node->sim->random, node->disk_delay_us + node->disk_fault.slowness_us));
}

static void take_disk_turn(struct event *event)
{
    struct node *node = CONTAINER_OF(event, struct node, disk_turn);
    sim_disk_advance_commit(&node->disk);
    if (!node->disk.halted)
        drive_disk(node);
    else if (!node->steps_under_way)
        clean_up_process(node, node->planned_ending);
}

static void preempt(struct sim_disk *disk)
{
    struct node *node = CONTAINER_OF(disk, struct node, disk);
    struct node_thread *preempted = node->running;
    uint64_t slowness_us = node->disk_fault.slowness_us;
    if (!preempted || disk->halted ||
        !one_in(&node->sim->random, slowness_us ? 4 : node->preempt_one_in))
        return;
    node->running = NULL;
    sim_run(node->sim, any_scale(&node->sim->random, PREEMPT_US_MAX + slowness_us));
    node->running = preempted;
}

static void check_progress(struct node *node, enum broker_thread thread, uint64_t wait_us)
{
    uint64_t work = node->disk.changes + node->disk.read_bytes + node->net.completions;
    if (work != node->work || (wait_us > MS_US && wait_us != NEVER))
        node->steps_since_work = 0;
    node->work = work;
    node->steps++;
    SIM_CHECK(node->sim, ++node->steps_since_work < SPIN_STEPS_MAX, "thread %d spins", thread);
    sim_trace(node->sim, work ^ wait_us ^ node->disk.written_bytes << 16 ^ thread);
}

/* The process can end only when no step is under way, so a preempted step finishes first. */
static void clean_up_if_ended(struct node *node)
{
    if (node->steps_under_way)
        return;
    if (node->disk.halted) {
        clean_up_process(node, node->planned_ending);
    } else if (broker_failure(node->broker)) {
        take_failure(node, "failed", broker_failure(node->broker));
    } else if (broker_stopped(node->broker)) {
        SIM_CHECK(node->sim, node->stopping || broker_must_reopen(node->broker),
                  "the broker stopped unasked");
        if (node->stopping)
            clean_up_process(node, ENDING_CLEAN);
        else
            reopen(node);
    }
}

static uint64_t run_broker(struct node *node, enum broker_thread thread)
{
    if (thread != BROKER_LOOP)
        return broker_step(node->broker, thread);

    if (sim_disk_commit_ready(&node->disk)) {
        sim_disk_advance_commit(&node->disk);
        if (node->commit_waker)
            node->commit_waker->wake(node->commit_waker);
    }
    sim_net_complete(&node->net);
    uint64_t wait_us = broker_step(node->broker, thread);
    drive_disk(node);
    note_serving(node, broker_serving(node->broker));
    return wait_us;
}

static uint64_t step(struct sim_thread *woken)
{
    struct node_thread *own = CONTAINER_OF(woken, struct node_thread, thread);
    struct node *node = own->node;
    enum broker_thread thread = (enum broker_thread)(own - node->threads);
    own->woken_in_step = own->in_step;
    if (own->in_step || !node->broker || node->disk.halted)
        return NEVER;
    if (broker_stopped(node->broker)) {
        clean_up_if_ended(node);
        return NEVER;
    }

    own->in_step = true;
    node->running = own;
    node->steps_under_way++;
    uint64_t wait_us = run_broker(node, thread);
    node->steps_under_way--;
    node->running = NULL;
    own->in_step = false;

    check_progress(node, thread, wait_us);
    clean_up_if_ended(node);
    return own->woken_in_step ? 0 : wait_us;
}

enum status node_try_start(struct node *node, struct error *error)
{
    ASSERT(!node->broker);
    event_cancel(&node->restart);
    node->starts++;
    trusted_clock_init(&node->trusted_clock, &node->clock.interface, SIM_BOOT_ID);

    sim_disturb(node->sim, 0);
    TRY(open_broker(node, error));
    if (node->broker)
        sim_net_listen(&node->net);
    return STATUS_OK;
}

void node_start(struct node *node)
{
    struct error error;
    if (node_try_start(node, &error) != STATUS_OK)
        take_failure(node, "cannot start", &error);
}

void node_start_in(struct node *node, uint64_t down_us)
{
    sim_disturb(node->sim, down_us);
    agenda_plan(&node->sim->agenda, &node->restart, down_us);
}

static void restart(struct event *event)
{
    struct node *node = CONTAINER_OF(event, struct node, restart);
    struct random *random = &node->sim->random;
    if (one_in(random, node->recovery_fault_one_in))
        node_end_at_change(node, one_in(random, 3) ? ENDING_CRASH : ENDING_POWER_CUT,
                           1 + any_scale(random, RECOVERY_CHANGES_MAX),
                           any_scale(random, SECOND_US));
    node_start(node);
}

void node_end(struct node *node, enum ending ending, uint64_t down_us)
{
    node->down_us = down_us;
    if (ending != ENDING_CLEAN) {
        clean_up_process(node, ending);
    } else if (node_running(node)) {
        NODE_NOTE(node, "asking the broker to stop");
        sim_disturb(node->sim, 0);
        node->stopping = true;
        broker_stop(node->broker);
        wake_loop(node);
    }
}

void node_end_at_change(struct node *node, enum ending ending, uint64_t nth, uint64_t down_us)
{
    ASSERT(ending != ENDING_CLEAN);
    node->planned_ending = ending;
    node->down_us = down_us;
    sim_disk_halt_at(&node->disk, nth);
}

void node_stall(struct node *node, enum broker_thread thread, uint64_t duration_us)
{
    NODE_NOTE(node, "thread %d stalls for %lu us", thread, duration_us);
    sim_thread_stall(&node->threads[thread].thread, duration_us);
    sim_disturb(node->sim, duration_us);
}

void node_pause(struct node *node, uint64_t duration_us)
{
    NODE_NOTE(node, "paused for %lu ms", duration_us / MS_US);
    for (size_t i = 0; i < BROKER_THREAD_COUNT; i++)
        sim_thread_stall(&node->threads[i].thread, duration_us);
    sim_disturb(node->sim, duration_us);
}

void node_wipe(struct node *node)
{
    ASSERT(!node->broker);
    NODE_NOTE(node, "the disk is wiped");
    for (const char *name; (name = sim_files_first(&node->disk, ""));)
        sim_file_delete(&node->disk, name);
    sim_key_index_wipe(&node->key_index);
}

void node_append_garbage(struct node *node)
{
    ASSERT(!node->broker);
    HASH_EACH (entry, node->disk.folder.cached) {
        struct file_id id;
        struct sim_inode *inode = &entry->file->inode;
        if (file_id_parse(entry->name, &id) && (id.kind == FILE_TIMERS || id.kind == FILE_QUEUES))
            sim_inode_write(inode, inode->cached.size + SECTOR_BYTES, GARBAGE);
    }
}

void node_notice_clock(struct node *node)
{
    uint64_t wait_us = between(&node->sim->random, 0, SECOND_US);
    sim_thread_wake_in(&node->threads[BROKER_LOOP].thread, wait_us);
    sim_disturb(node->sim, SECOND_US);
}

static ssize_t write_labelled(void *context, const char *line, size_t size)
{
    const struct node *node = context;
    (void)fprintf(node->sim->logger.stream, "[%zu] %.*s", node_number(node), (int)size, line);
    return (ssize_t)size;
}

static void open_logger(struct node *node)
{
    node->logger = node->sim->logger;
    if (!node->logger.stream)
        return;
    node->logger.stream = fopencookie(node, "w", (cookie_io_functions_t){.write = write_labelled});
    ASSERT(node->logger.stream);
    (void)setvbuf(node->logger.stream, NULL, _IOLBF, 0);
}

void node_init(struct node *node, struct sim *sim, struct sim_etcd *etcd, struct waker *state_waker)
{
    *node = (struct node){
        .sim = sim,
        .state_waker = state_waker,
        .disk_delay_us = 200,
        .disk_bytes_per_us = 2000,
        .disk_turn.happen = take_disk_turn,
        .restart.happen = restart,
    };
    open_logger(node);
    host_clock_init(&node->clock, &sim->agenda.clock);
    settings_init(&node->settings);
    node->settings.scrub_interval_ms = 0; /* scenarios last years */
    node->host = (struct broker_host){
        .settings = &node->settings,
        .logger = &node->logger,
        .clock = &node->trusted_clock,
        .disk = &node->disk.interface,
        .key_index = &node->key_index.interface,
        .net = &node->net.interface,
        .listener = SIM_NET_LISTENER,
        .io_name = "simulated",
    };
    for (size_t i = 0; i < BROKER_THREAD_COUNT; i++) {
        node->threads[i].node = node;
        sim_thread_init(&node->threads[i].thread, &sim->agenda, random_next(&sim->random), step);
        node->host.wakers[i] = &node->threads[i].thread.waker;
    }
    trusted_clock_init(&node->trusted_clock, &node->clock.interface, SIM_BOOT_ID);
    sim_disk_init(&node->disk, random_next(&sim->random));
    node->disk.on_call = preempt;
    disk_fault_init(node);
    sim_key_index_init(&node->key_index, &node->disk, &node->trusted_clock.clock,
                       random_next(&sim->random));
    sim_net_init(&node->net, &sim->lan, node->host.wakers[BROKER_LOOP]);
    sim_registry_init(&node->registry, etcd, node->host.wakers[BROKER_LOOP]);
}

void node_deinit(struct node *node)
{
    if (node->broker)
        node_end(node, ENDING_CRASH, NEVER);
    event_cancel(&node->restart);
    event_cancel(&node->disk_fault.repair);
    sim_key_index_deinit(&node->key_index);
    sim_disk_deinit(&node->disk);
    if (node->logger.stream)
        (void)fclose(node->logger.stream);
}
