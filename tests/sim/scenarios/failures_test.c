/* Retries, back-off, pause, expiry and dead letters, against a model, with faults in between and
 * during resends. The rules are in tests/sim/README.md. */
#include <inttypes.h>

#include "proto/model/properties.h"
#include "tests/sim/engine/rig.h"
#include "tests/sim/workloads/worker.h"

enum {
    TASKS_MAX = 40,
    RETRIES = 2,
    BACKOFF_MS = 300,
    BACKOFF_MAX_MS = 500,
    STEPS = 300,
};

struct task {
    enum {
        TASK_WAITING,
        TASK_IN_FLIGHT,
        TASK_BACKING_OFF,
        TASK_DEAD,
        TASK_GONE /* acknowledged or discarded */
    } state;
    uint32_t attempts;
    uint64_t visible_ms;
    uint64_t expires_after_ms; /* its expiry lies between these two, which are NEVER without one */
    uint64_t expires_before_ms;
    struct receipt_handle receipt;
    char reason[32]; /* of its last attempt */
};

struct model {
    struct rig rig;
    struct sim *sim;
    struct admin *admin;
    struct worker worker;
    bool paused;
    size_t count;
    struct task tasks[TASKS_MAX];
    uint64_t expired_retries;
    uint64_t chosen_count;
};

static uint64_t now_ms(const struct model *model)
{
    return sim_wall_range(model->sim, sim_now_us(model->sim), sim_now_us(model->sim)).high;
}

static struct bytes reason_of(const struct delivery *delivery)
{
    return properties_find(delivery->message.properties, BYTES(PROPERTY_FAILURE));
}

static void control(struct model *model, json_t *fields)
{
    json_object_set_new(fields, "group", json_string("workers"));
    admin_ask(model->admin, REQUEST_DUE_GROUP_CONTROL, fields);
}

static void set_paused(struct model *model, bool paused)
{
    control(model, json_pack("{ss}", "paused", paused ? "true" : "false"));
    model->paused = paused;
}

static void send_task(struct model *model)
{
    if (model->count == TASKS_MAX)
        return;
    struct task *task = &model->tasks[model->count];
    bool expires = one_in(&model->sim->random, 2);
    task->expires_after_ms = expires ? now_ms(model) + 2 * SECOND_MS - 1 : NEVER;
    worker_send(&model->worker, (uint32_t)model->count++, expires ? "DUE_EXPIRE\0012s" : "", 1);
    task->expires_before_ms = expires ? now_ms(model) + 2 * SECOND_MS : NEVER;
}

static void take_delivery(struct model *model, const struct delivery *delivery)
{
    uint32_t number = delivery->message.user_flag;
    struct task *task = &model->tasks[number];
    uint64_t popped_ms = model->worker.receipt.popped_ms;
    SIM_CHECK(model->sim, !model->paused, "a paused group got task %u", number);
    SIM_CHECK(model->sim, task->state < TASK_DEAD, "task %u came after its end", number);
    SIM_CHECK(model->sim, popped_ms >= task->visible_ms, "task %u came early", number);
    SIM_CHECK(model->sim, popped_ms <= task->expires_before_ms, "task %u had expired", number);
    SIM_CHECK(model->sim,
              delivery->message.reconsume_times == task->attempts && task->attempts <= RETRIES,
              "task %u came with %u retries, not %u", number, delivery->message.reconsume_times,
              task->attempts);
    SIM_CHECK(model->sim, bytes_equal(reason_of(delivery), bytes_of_text(task->reason)),
              "task %u came with another reason than \"%s\"", number, task->reason);
    task->state = TASK_IN_FLIGHT;
    task->attempts++;
    task->visible_ms = popped_ms + model->worker.invisible_ms;
    task->receipt = model->worker.receipt;
    task->receipt.offset = delivery->offset;
    task->reason[0] = '\0';
}

static void pop_tasks(struct model *model, uint64_t count, uint64_t invisible_ms)
{
    struct bytes records = worker_pop(&model->worker, count, invisible_ms);
    for (struct delivery delivery; delivery_decode(&records, &delivery);)
        take_delivery(model, &delivery);
}

static void check_refusal(const struct model *model, const struct task *task)
{
    SIM_CHECK(model->sim, now_ms(model) >= task->visible_ms, "a receipt is refused in its time");
}

static void ack(struct model *model, struct task *task)
{
    if (worker_ack(&model->worker, task->receipt))
        task->state = TASK_GONE;
    else
        check_refusal(model, task);
}

static void report_failure(struct model *model, struct task *task, bool gives_up)
{
    struct worker *worker = &model->worker;
    char reason[sizeof(task->reason)];
    (void)snprintf(reason, sizeof(reason), "error %" PRIu64, random_next(&model->sim->random));
    if (!worker_fail(worker, task->receipt, gives_up ? "dead" : "retry", reason)) {
        check_refusal(model, task);
        return;
    }
    SIM_CHECK(model->sim, worker->dead == (gives_up || task->attempts > RETRIES),
              "the end of attempt %u is wrong", task->attempts);
    SIM_CHECK(model->sim,
              worker->dead ||
                  worker->invisible_ms == (task->attempts == 1 ? BACKOFF_MS : BACKOFF_MAX_MS),
              "attempt %u backs off for %" PRIu64 " ms", task->attempts, worker->invisible_ms);
    memcpy(task->reason, reason, sizeof(reason));
    task->state = worker->dead ? TASK_DEAD : TASK_BACKING_OFF;
    task->visible_ms = worker->receipt.popped_ms + worker->invisible_ms;
}

static void end_an_attempt(struct model *model)
{
    struct random *random = &model->sim->random;
    size_t start = random_below(random, TASKS_MAX);
    for (size_t i = 0; i < TASKS_MAX; i++) {
        struct task *task = &model->tasks[(start + i) % TASKS_MAX];
        if (task->state != TASK_IN_FLIGHT)
            continue;
        if (one_in(random, 6))
            ack(model, task);
        else
            report_failure(model, task, one_in(random, 3));
        return;
    }
}

/* The broker makes a dead letter by itself when a pop comes to a retry that cannot be delivered. */
static void check_letter(struct model *model, const struct delivery *letter)
{
    uint32_t number = letter->message.user_flag;
    struct task *task = &model->tasks[number];
    if (task->state != TASK_DEAD) {
        bool is_exhausted = task->attempts > RETRIES;
        SIM_CHECK(model->sim,
                  task->state != TASK_GONE && task->attempts &&
                      letter->store_ms >= task->visible_ms &&
                      (is_exhausted || letter->store_ms > task->expires_after_ms),
                  "task %u is a dead letter without cause", number);
        (void)snprintf(task->reason, sizeof(task->reason), "%s",
                       is_exhausted ? "not acknowledged in time" : "expired");
        model->expired_retries += !is_exhausted;
        task->state = TASK_DEAD;
    }
    SIM_CHECK(model->sim,
              letter->message.reconsume_times == task->attempts &&
                  bytes_equal(reason_of(letter), bytes_of_text(task->reason)),
              "the dead letter of task %u has the wrong attempts or reason", number);
}

/* Sets each task's offset among the dead letters, or NEVER. */
static void audit_letters(struct model *model, uint64_t offsets[TASKS_MAX])
{
    memset(offsets, 0xff, TASKS_MAX * sizeof(*offsets));
    uint64_t count = 0;
    admin_ask(model->admin, REQUEST_DUE_DEAD_LETTERS,
              json_pack("{sssi}", "group", "workers", "limit", 1000));
    for (bool more = true; more;) {
        struct bytes records = buffer_bytes(&model->admin->body);
        for (struct delivery letter; delivery_decode(&records, &letter); count++) {
            SIM_CHECK(model->sim, offsets[letter.message.user_flag] == NEVER, "a task died twice");
            offsets[letter.message.user_flag] = letter.offset;
            check_letter(model, &letter);
        }
        struct bytes cursor = buffer_bytes(&model->admin->cursor);
        int64_t next = 0;
        int64_t end = 0;
        bytes_to_i64(bytes_split(&cursor, ' '), &next);
        bytes_to_i64(bytes_split(&cursor, ' '), &end);
        more = next < end &&
               admin_ask(model->admin, REQUEST_DUE_DEAD_LETTERS,
                         json_pack("{sssI}", "group", "workers", "fromOffset", (json_int_t)next));
    }
    for (size_t i = 0; i < model->count; i++)
        SIM_CHECK(model->sim, (model->tasks[i].state == TASK_DEAD) == (offsets[i] != NEVER),
                  "the dead letter of task %zu is lost", i);
    SIM_CHECK(model->sim, worker_figure(model->admin, "deadLetters") == count,
              "the count of dead letters is wrong");
}

static void cause_fault(struct model *model)
{
    static const enum ending endings[] = {ENDING_CLEAN, ENDING_CRASH, ENDING_POWER_CUT};
    struct random *random = &model->sim->random;
    node_end(fleet_await_master(model->rig.fleet), ONE_OF(random, endings),
             any_scale(random, 10 * SECOND_US) + MS_US);
}

static void recover(struct model *model)
{
    sim_await_calm(model->sim);
    fleet_await_master(model->rig.fleet);
}

static void ignore_answer(struct call *call, const struct frame *response)
{
    (void)call, (void)response;
}

/* The request may be cut short by a fault, and is then made again. */
static void settle_a_letter(struct model *model)
{
    struct random *random = &model->sim->random;
    uint64_t offsets[TASKS_MAX];
    audit_letters(model, offsets);
    size_t number = random_below(random, TASKS_MAX);
    for (size_t i = 0; i < TASKS_MAX && offsets[number] == NEVER; i++)
        number = (number + 1) % TASKS_MAX;
    if (offsets[number] == NEVER)
        return;

    const char *discards = one_in(random, 4) ? "true" : "false";
    if (one_in(random, 4)) {
        struct call call = {.done = ignore_answer};
        struct frame_writer writer =
            peer_request(&model->worker.peer, &call, REQUEST_DUE_RESEND_CHOSEN);
        frame_add(&writer, BYTES("group"), BYTES("workers"));
        frame_add(&writer, BYTES("discard"), bytes_of_text(discards));
        frame_add_i64(&writer, BYTES("offsets"), (int64_t)offsets[number]);
        frame_end(&writer);
        sim_run(model->sim, any_scale(random, 3 * MS_US));
        cause_fault(model);
        SIM_AWAIT(model->sim, !call_under_way(&call));
        recover(model);
    }
    admin_ask(model->admin, REQUEST_DUE_RESEND_CHOSEN,
              json_pack("{sssssI}", "group", "workers", "discard", discards, "offsets",
                        (json_int_t)offsets[number]));
    model->tasks[number] = (struct task){*discards == 't' ? TASK_GONE : TASK_WAITING,
                                         .expires_after_ms = NEVER, .expires_before_ms = NEVER};
    model->chosen_count++;
}

static void step(struct model *model)
{
    struct random *random = &model->sim->random;
    uint64_t draw = random_below(random, 100);
    if (draw < 15) {
        send_task(model);
    } else if (draw < 50) {
        pop_tasks(model, between(random, 1, 4), between(random, 300, 2000));
    } else if (draw < 85) {
        end_an_attempt(model);
    } else if (draw < 94) {
        settle_a_letter(model);
    } else if (draw < 98) {
        set_paused(model, !model->paused && one_in(random, 2));
    } else {
        cause_fault(model);
        recover(model);
    }
    sim_run(model->sim, any_scale(random, 500 * MS_US));
}

static void finish(struct model *model)
{
    set_paused(model, false);
    for (int round = 0;
         worker_figure(model->admin, "lag") || worker_figure(model->admin, "unacknowledged");
         round++) {
        SIM_CHECK(model->sim, round < 100, "a task never comes");
        pop_tasks(model, 32, MINUTE_MS);
        for (size_t i = 0; i < model->count; i++)
            if (model->tasks[i].state == TASK_IN_FLIGHT)
                ack(model, &model->tasks[i]);
        rig_run(&model->rig, 200);
    }
    uint64_t offsets[TASKS_MAX];
    audit_letters(model, offsets);
    uint64_t expired = model->expired_retries;
    for (size_t i = 0; i < model->count; i++) {
        const struct task *task = &model->tasks[i];
        bool has_expired = task->state == TASK_WAITING && now_ms(model) > task->expires_after_ms;
        SIM_CHECK(model->sim, task->state >= TASK_DEAD || has_expired, "task %zu is lost", i);
        expired += has_expired;
    }
    SIM_CHECK(model->sim, worker_figure(model->admin, "expired") == expired,
              "the count of expired messages is not %" PRIu64, expired);
    SIM_CHECK(model->sim, !worker_figure(model->admin, "retrying"), "something is still retried");
}

static void run_seeds(enum fleet_mode mode, size_t node_count, uint64_t seed_count)
{
    uint64_t expired_retries = 0;
    uint64_t chosen_count = 0;
    for (uint64_t seed = 1; seed <= seed_count; seed++) {
        struct model model = {.rig = rig_create_group(mode, node_count)};
        model.sim = model.rig.sim;
        model.admin = &model.rig.world->admin;
        model.sim->seed = seed;
        model.sim->random = (struct random){seed};
        fleet_start(model.rig.fleet);
        recover(&model);
        admin_create_queues(model.admin, "tasks", 1);
        worker_init(&model.worker, model.rig.fleet);
        control(&model, json_pack("{sisisi}", "retries", RETRIES, "backoffMs", BACKOFF_MS,
                                  "backoffMaxMs", BACKOFF_MAX_MS));
        for (int i = 0; i < STEPS; i++)
            step(&model);
        finish(&model);
        expired_retries += model.expired_retries;
        chosen_count += model.chosen_count;
        worker_deinit(&model.worker);
        world_destroy(model.rig.world);
    }
    cr_assert_gt(expired_retries, seed_count);
    cr_assert_gt(chosen_count, 5 * seed_count);
    sim_check_leaks();
}

Test(failures, keep_to_the_model_through_crashes)
{
    run_seeds(FLEET_ALONE, 1, 12);
}

Test(failures, keep_to_the_model_through_failovers)
{
    run_seeds(FLEET_ETCD, 3, 3);
}
