#include "bench/duebench/producer.h"

#include "base/memory.h"
#include "base/units.h"

#define PACE_US     ((uint64_t)1000) /* paced sends go out this often, at most */
#define BACK_OFF_US ((uint64_t)10 * 1000)

/* Room for one request that awaits its response. Its index is the request's slot index. */
struct send_slot {
    struct link link; /* while idle or failed */
    uint64_t index;
    enum send_kind kind;
    struct stamp stamp;
};

void send_without_delay(void *context, uint64_t index, struct send_spec *spec)
{
    (void)context, (void)index;
    spec->kind = SEND_PLAIN;
}

void send_some_keyed(void *context, uint64_t index, struct send_spec *spec)
{
    const struct options *options = context;
    if (options->keyed && index % options->keyed == 0) {
        spec->kind = SEND_KEYED_TIMER;
        spec->key = index / options->keyed;
    }
}

void producer_acknowledge(struct producer *producer, uint32_t slot_index)
{
    uint64_t now_us = producer->target->loop->now_us;
    struct send_slot *slot = &producer->slots[slot_index];
    list_push(&producer->idle_slots, &slot->link);
    producer->in_flight--;
    if (slot->kind != SEND_CANCEL)
        checker_acknowledge(producer->checker, slot->stamp, now_us);
    if (producer->plan.timed) {
        uint64_t planned_us = producer->started_us + slot->index * 1000000 / producer->plan.rate;
        uint64_t time_us = minus_u64(now_us, planned_us);
        samples_add(&producer->answer_times, (int64_t)time_us);
        peaks_add(&producer->worst_answer_times, planned_us, time_us);
    }
    if (producer->acknowledged++)
        producer->pause_max_us =
            max_u64(producer->pause_max_us, minus_u64(now_us, producer->progress_us));
    producer->progress_us = now_us;
    producer->refusal.status = STATUS_OK;
}

void producer_retry(struct producer *producer, uint32_t slot_index, bool may_be_stored)
{
    list_push(&producer->failed_slots, &producer->slots[slot_index].link);
    producer->in_flight--;
    producer->unconfirmed += may_be_stored;
    producer->refused += !may_be_stored;
}

void producer_back_off(struct producer *producer, const struct error *refusal)
{
    producer->resume_us = producer->target->loop->now_us + BACK_OFF_US;
    producer->refusal = *refusal;
}

void producer_init(struct producer *producer, const struct target *target,
                   struct transport *transport, struct checker *checker, struct plan plan)
{
    *producer = (struct producer){
        .progress_us = target->loop->now_us,
        .target = target,
        .transport = transport,
        .checker = checker,
        .plan = plan,
        .random = {checker->salt},
        .slots = memory_zeroed(target->options->in_flight, sizeof(struct send_slot)),
    };
    list_init(&producer->idle_slots);
    list_init(&producer->failed_slots);
    for (size_t i = 0; i < target->options->in_flight; i++)
        list_push(&producer->idle_slots, &producer->slots[i].link);
}

void producer_deinit(struct producer *producer)
{
    samples_deinit(&producer->answer_times);
    free(producer->slots);
}

void producer_follow(struct producer *producer, struct plan plan)
{
    ASSERT(producer_done(producer));
    ASSERT(list_empty(&producer->failed_slots));
    producer->plan = plan;
    producer->acknowledged = producer->next_index = producer->started_us = 0;
    producer->progress_us = producer->target->loop->now_us;
}

static uint64_t choose_due_ms(struct producer *producer, uint64_t now_ms)
{
    const struct options *options = producer->target->options;
    if (producer->plan.due_ms)
        return producer->plan.due_ms;
    uint64_t choices = options->delay_max_ms - options->delay_min_ms + 1;
    return now_ms + options->delay_min_ms + random_below(&producer->random, choices);
}

/* False if the window is full, or the connection whose turn it is is down. */
static bool send_one(struct producer *producer, uint64_t now_us)
{
    bool again = !list_empty(&producer->failed_slots);
    struct link *slots = again ? &producer->failed_slots : &producer->idle_slots;
    if (list_empty(slots))
        return false;
    struct send_slot *slot = LIST_POP(slots, struct send_slot, link);
    if (!again)
        slot->index = producer->next_index++;

    struct checker *checker = producer->checker;
    struct send_spec spec = {.due_ms = choose_due_ms(producer, now_us / 1000)};
    if (producer->plan.script)
        producer->plan.script(producer->plan.context, slot->index, &spec);
    bool cancels = spec.kind == SEND_CANCEL;
    uint32_t queue =
        cancels ? (uint32_t)(slot->index % checker->queues) : checker_next_queue(checker);
    uint32_t slot_index = (uint32_t)(slot - producer->slots);
    if (!producer->transport->send(producer->transport, queue, slot_index, &spec, &slot->stamp)) {
        list_push(&producer->failed_slots, &slot->link);
        return false;
    }

    slot->kind = spec.kind;
    producer->in_flight++;
    if (!cancels && spec.unwanted)
        checker_disown(checker, slot->stamp);
    else if (!cancels)
        producer->due_max_ms = max_u64(producer->due_max_ms, spec.due_ms);
    if (!producer->started_us)
        producer->started_us = now_us;
    return true;
}

/* How many messages should have been sent by now. */
static uint64_t quota(const struct producer *producer, uint64_t now_us)
{
    const struct plan *plan = &producer->plan;
    if (!plan->rate)
        return plan->count;
    uint64_t elapsed_ms = producer->started_us ? minus_u64(now_us, producer->started_us) / 1000 : 0;
    return min_u64(plan->count, 1 + elapsed_ms * plan->rate / SECOND_MS);
}

static enum status explain_stall(const struct producer *producer, struct error *error)
{
    const struct options *options = producer->target->options;
    error_set(error, STATUS_IO, "the broker does not answer");
    if (producer->refusal.status != STATUS_OK)
        *error = producer->refusal;
    if (producer->transport->explain)
        producer->transport->explain(producer->transport, error);
    return error_wrap(error, "no send was acknowledged for %s",
                      units_show_duration(options->timeout_ms).text);
}

enum status producer_step(struct producer *producer, struct error *error)
{
    struct loop *loop = producer->target->loop;
    uint64_t now_us = loop->now_us;
    if (producer_done(producer))
        return STATUS_OK;

    uint64_t interval_ms = producer->plan.rate ? SECOND_MS / producer->plan.rate : 0;
    uint64_t patience_ms = interval_ms + producer->target->options->timeout_ms;
    if (now_us > producer->progress_us + patience_ms * 1000)
        return explain_stall(producer, error);
    if (now_us < producer->resume_us) {
        loop_wake_at(loop, producer->resume_us);
        return STATUS_OK;
    }

    uint64_t wanted = minus_u64(quota(producer, now_us), producer->acknowledged);
    while (producer->in_flight < wanted && send_one(producer, now_us))
        continue;
    if (producer->plan.rate)
        loop_wake_at(loop, now_us + PACE_US);
    return STATUS_OK;
}

void producer_stop(struct producer *producer)
{
    producer->plan.count = producer->next_index;
}

bool producer_done(const struct producer *producer)
{
    return producer->acknowledged == producer->plan.count;
}

uint64_t producer_elapsed_us(const struct producer *producer)
{
    return minus_u64(producer->progress_us, producer->started_us);
}
