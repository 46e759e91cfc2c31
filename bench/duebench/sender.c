#include "bench/duebench/sender.h"

#include "base/memory.h"
#include "proto/remoting/codes.h"

#define NO_SLOT UINT32_MAX

/* How one send travels. The opaque of a batch names its first send, which leads to the others. */
struct carriage {
    struct connection *connection; /* NULL unless it is under way, or in a batch */
    uint32_t next_slot;
};

struct batch {
    struct buffer entries;
    uint64_t count;
    uint32_t first_slot;
    uint32_t last_slot;
};

static bool says_not_pending(const struct frame *response)
{
    return response->code == RESPONSE_ILLEGAL_MESSAGE &&
           bytes_start_with(response->remark, BYTES(REMARK_NOT_PENDING));
}

static enum status send_answered(struct connection *connection, const struct frame *frame,
                                 struct error *error)
{
    struct sender *sender = connection->owner;
    struct producer *producer = sender->producer;
    uint32_t slot_index = send_template_slot_index(frame);
    if (slot_index >= producer->target->options->in_flight ||
        sender->carriages[slot_index].connection != connection)
        return target_stray(frame, error);

    bool is_done = frame->code == RESPONSE_OK || says_not_pending(frame);
    bool is_stored =
        frame->code >= RESPONSE_FLUSH_TIMEOUT && frame->code <= RESPONSE_REPLICA_TIMEOUT;
    if (is_done) {
        /* Only pending timers are cancelled. */
        producer->checker->faults.miscounted += frame->code != RESPONSE_OK;
    } else {
        enum status status = target_refusal(frame, "a send", error);
        if (!is_stored && status != STATUS_BUSY)
            return status;
        producer_back_off(producer, error);
    }

    for (; slot_index != NO_SLOT; slot_index = sender->carriages[slot_index].next_slot) {
        sender->carriages[slot_index].connection = NULL;
        if (is_done)
            producer_acknowledge(producer, slot_index);
        else
            producer_retry(producer, slot_index, is_stored);
    }
    return STATUS_OK;
}

static struct connection *connection_of(const struct sender *sender, uint32_t queue)
{
    return &sender->connections[queue % (uint32_t)sender->producer->target->options->connections];
}

static void sends_broken(struct connection *connection)
{
    struct sender *sender = connection->owner;
    struct producer *producer = sender->producer;
    for (uint32_t slot_index = 0; slot_index < producer->target->options->in_flight; slot_index++) {
        if (sender->carriages[slot_index].connection == connection) {
            sender->carriages[slot_index].connection = NULL;
            producer_retry(producer, slot_index, true);
        }
    }
    for (uint32_t queue = 0; queue < producer->checker->queues; queue++)
        if (connection_of(sender, queue) == connection)
            sender->batches[queue].count = sender->batches[queue].entries.size = 0;
}

static void send_batch(struct sender *sender, uint32_t queue)
{
    const struct target *target = sender->producer->target;
    struct batch *batch = &sender->batches[queue];
    struct buffer *out = &connection_of(sender, queue)->output;
    struct place place = target_place(target, sender->topic, queue);
    struct frame_writer writer = target_begin_request(target, out, REQUEST_SEND_BATCH,
                                                      send_template_opaque(batch->first_slot));
    frame_add(&writer, BYTES("a"), BYTES(TARGET_GROUP));
    frame_add(&writer, BYTES("b"), bytes_of_text(place.topic));
    frame_add_i64(&writer, BYTES("e"), place.queue);
    frame_add_i64(&writer, BYTES("g"), (int64_t)(target->loop->now_us / 1000));
    frame_add(&writer, BYTES("m"), BYTES("true"));
    frame_begin_body(&writer);
    buffer_append(out, buffer_bytes(&batch->entries));
    frame_end(&writer);
    batch->count = batch->entries.size = 0;
}

static struct stamp add_to_batch(struct sender *sender, uint32_t queue, uint32_t slot_index,
                                 const struct send_spec *spec)
{
    ASSERT(spec->kind < COUNT_OF(sender->entry_templates));
    struct batch *batch = &sender->batches[queue];
    if (batch->count++)
        sender->carriages[batch->last_slot].next_slot = slot_index;
    else
        batch->first_slot = slot_index;
    batch->last_slot = slot_index;
    struct stamp stamp = send_template_fill(&sender->entry_templates[spec->kind], &batch->entries,
                                            sender->producer->checker, slot_index, 0, spec);
    if (batch->count == sender->producer->target->options->batch)
        send_batch(sender, queue);
    return stamp;
}

static bool sends_batches(const struct producer *producer)
{
    return producer->plan.batched && producer->target->options->batch > 1;
}

void sender_step(struct sender *sender)
{
    const struct producer *producer = sender->producer;
    /* With no room in flight, more will come as soon as a full batch is answered. */
    if (!sends_batches(producer) || producer->in_flight == producer->target->options->in_flight)
        return;
    for (uint32_t queue = 0; queue < producer->checker->queues; queue++)
        if (sender->batches[queue].count)
            send_batch(sender, queue);
}

static struct send_template *send_template_of(const struct sender *sender, uint32_t queue,
                                              enum send_kind kind)
{
    return &sender->templates[queue * SEND_KIND_COUNT + kind];
}

static bool send_one(struct transport *transport, uint32_t queue, uint32_t slot_index,
                     const struct send_spec *spec, struct stamp *stamp)
{
    struct sender *sender = CONTAINER_OF(transport, struct sender, transport);
    const struct producer *producer = sender->producer;
    struct connection *connection = connection_of(sender, queue);
    if (!connection->up)
        return false;
    sender->carriages[slot_index] = (struct carriage){connection, NO_SLOT};
    if (sends_batches(producer))
        *stamp = add_to_batch(sender, queue, slot_index, spec);
    else
        *stamp = send_template_fill(send_template_of(sender, queue, spec->kind),
                                    &connection->output, producer->checker, slot_index,
                                    producer->target->loop->now_us / 1000, spec);
    return true;
}

static void explain(const struct transport *transport, struct error *error)
{
    const struct sender *sender = CONTAINER_OF(transport, const struct sender, transport);
    for (size_t i = 0; i < sender->producer->target->options->connections; i++)
        connection_check(&sender->connections[i], error);
}

void sender_open(struct sender *sender, struct producer *producer, const char *topic)
{
    const struct target *target = producer->target;
    const struct options *options = target->options;
    const struct checker *checker = producer->checker;
    ASSERT(options->in_flight <= SEND_TEMPLATE_SLOTS_MAX);
    *sender = (struct sender){
        .transport = {send_one, explain},
        .producer = producer,
        .templates = memory_zeroed(checker->queues, SEND_KIND_COUNT * sizeof(struct send_template)),
        .connections = memory_zeroed(options->connections, sizeof(struct connection)),
        .carriages = memory_zeroed(options->in_flight, sizeof(struct carriage)),
        .topic = topic,
        .batches = memory_zeroed(checker->queues, sizeof(struct batch)),
    };
    for (enum send_kind kind = 0; kind < COUNT_OF(sender->entry_templates); kind++)
        send_template_init_entry(&sender->entry_templates[kind], options, checker, kind);
    for (uint32_t queue = 0; queue < checker->queues; queue++) {
        struct place place = target_place(target, topic, queue);
        for (enum send_kind kind = 0; kind < SEND_KIND_COUNT; kind++)
            send_template_init(send_template_of(sender, queue, kind), target, place.topic,
                               place.queue, checker, kind);
    }
    for (size_t i = 0; i < options->connections; i++) {
        sender->connections[i] = (struct connection){
            .owner = sender, .on_response = send_answered, .on_break = sends_broken, .skims = true};
        connection_open(&sender->connections[i], target->loop, target->address);
    }
}

void sender_close(struct sender *sender)
{
    const struct producer *producer = sender->producer;
    for (size_t i = 0; i < producer->target->options->connections; i++)
        connection_close(&sender->connections[i]);
    for (size_t i = 0; i < (size_t)producer->checker->queues * SEND_KIND_COUNT; i++)
        send_template_deinit(&sender->templates[i]);
    for (size_t i = 0; i < COUNT_OF(sender->entry_templates); i++)
        send_template_deinit(&sender->entry_templates[i]);
    for (size_t i = 0; i < producer->checker->queues; i++)
        buffer_deinit(&sender->batches[i].entries);
    free(sender->batches);
    free(sender->carriages);
    free(sender->connections);
    free(sender->templates);
}
