#include "client/lib/produce/producer.h"

#include <pthread.h>

#include "base/fallible.h"
#include "client/lib/arguments.h"
#include "client/lib/produce/timer_control.h"
#include "client/lib/produce/topic_sender.h"
#include "client/lib/route/tiers.h"
#include "proto/remoting/codes.h"

enum {
    TIMEOUT_MS_DEFAULT = 5000,
    IN_FLIGHT_DEFAULT = 4096,
    IN_FLIGHT_BYTES_DEFAULT = 32 * 1024 * 1024,
};

struct load {
    size_t sends;
    size_t bytes;
};

struct due_producer {
    struct due_client *client;
    uint32_t timeout_ms;
    struct load limit;

    pthread_mutex_t mutex;
    pthread_cond_t room_released;
    struct load in_flight;

    /* Only the loop thread uses these. */
    struct topic_senders senders;
    /* Sends completed in this turn; subtracted from `in_flight` at its end, under one lock. */
    struct load completed;
    struct task release_room;
    bool dropped_resend_id;

    struct sync_task closing;
};

/* A send in flight. The same allocation holds copies of its topic, properties and body. */
struct async_send {
    struct send send;
    struct task start;
    struct due_producer *producer;
    due_sent_callback *callback;
    void *context;
    size_t size;
    uint8_t copies[];
};

static void give_back_room(struct due_producer *producer, struct load load)
{
    pthread_mutex_lock(&producer->mutex);
    producer->in_flight.sends -= load.sends;
    producer->in_flight.bytes -= load.bytes;
    pthread_mutex_unlock(&producer->mutex);
    pthread_cond_broadcast(&producer->room_released);
}

/* ---- On the loop ---- */

static void release_room(struct task *task)
{
    struct due_producer *producer = CONTAINER_OF(task, struct due_producer, release_room);
    give_back_room(producer, producer->completed);
    producer->completed = (struct load){0};
}

/* Text that does not fit is left out entirely, since a truncated handle would be invalid. */
static void set_text(char *field, size_t capacity, struct bytes text)
{
    size_t size = text.size < capacity ? text.size : 0;
    if (size)
        memcpy(field, text.data, size);
    field[size] = '\0';
}

static void complete(struct send *send, const struct frame *response, const struct due_error *error)
{
    struct async_send *async = CONTAINER_OF(send, struct async_send, send);
    struct due_receipt receipt = DUE_RECEIPT_INIT;
    if (response) {
        int64_t queue = send->queue;
        frame_field_i64(response, BYTES("queueId"), &queue);
        receipt.queue = (uint32_t)queue;
        set_text(receipt.broker_name, sizeof(receipt.broker_name),
                 bytes_of_text(send->broker_name));
        set_text(receipt.recall_handle, sizeof(receipt.recall_handle),
                 frame_field(response, BYTES("recallHandle")));
        receipt.kept = bytes_equal(frame_field(response, BYTES("kept")), BYTES("true"));
        struct timer_location timer;
        if (receipt.recall_handle[0] && !receipt.kept &&
            timer_control_locate(receipt.recall_handle, &timer, NULL) == DUE_OK)
            receipt.due_ms = timer.due_ms;
        /* After a lost answer, the first send was the library's own attempt. */
        receipt.duplicate = !send->in_doubt &&
                            bytes_equal(frame_field(response, BYTES("duplicate")), BYTES("true"));
    }
    for (struct bytes id; produce_request_next_id(&send->request, &id);) {
        set_text(receipt.id, sizeof(receipt.id), id);
        async->callback(async->context, &receipt, error);
    }

    struct due_producer *producer = async->producer;
    producer->dropped_resend_id |= send->dropped_resend_id;
    producer->completed.sends++;
    producer->completed.bytes += async->size;
    loop_defer(producer->client->loop, &producer->release_room);
    free(async);
}

static void start(struct task *task)
{
    struct async_send *async = CONTAINER_OF(task, struct async_send, start);
    topic_senders_send(&async->producer->senders, &async->send);
}

static void close_topic_senders(struct sync_task *sync_task)
{
    topic_senders_deinit(&CONTAINER_OF(sync_task, struct due_producer, closing)->senders);
    sync_task_end(sync_task, NULL);
}

/* ---- Pipelined sends ---- */

/* With the mutex held. False once the deadline has passed. */
static bool await_completion(struct due_producer *producer, uint64_t deadline_ms)
{
    struct timespec deadline = {(time_t)(deadline_ms / 1000), (long)(deadline_ms % 1000) * 1000000};
    return pthread_cond_clockwait(&producer->room_released, &producer->mutex, CLOCK_MONOTONIC,
                                  &deadline) == 0;
}

static bool has_room(const struct due_producer *producer, size_t size)
{
    struct load load = producer->in_flight;
    return load.sends == 0 ||
           (load.sends < producer->limit.sends && load.bytes + size <= producer->limit.bytes);
}

static bool take_room(struct due_producer *producer, size_t size, uint64_t deadline_ms)
{
    bool may_wait = !loop_is_current(producer->client->loop);
    pthread_mutex_lock(&producer->mutex);
    while (!has_room(producer, size) && may_wait)
        may_wait = await_completion(producer, deadline_ms);
    bool taken = has_room(producer, size);
    if (taken) {
        producer->in_flight.sends++;
        producer->in_flight.bytes += size;
    }
    pthread_mutex_unlock(&producer->mutex);
    return taken;
}

static struct bytes copy_into(struct buffer *copies, struct bytes bytes)
{
    buffer_append(copies, bytes);
    return bytes_after(buffer_bytes(copies), copies->size - bytes.size);
}

enum due_status producer_send_async(struct due_producer *producer, struct bytes topic,
                                    struct produce_request request, due_sent_callback *callback,
                                    void *context, struct due_error *error)
{
    uint64_t deadline_ms =
        request.deadline_ms ? request.deadline_ms : loop_now_ms() + producer->timeout_ms;
    size_t size = topic.size + request.properties.size + request.body.size;
    if (!take_room(producer, size, deadline_ms))
        return fail(error, DUE_TIMEOUT, "the producer is at its limit of sends in flight");

    struct async_send *async = malloc(sizeof(*async) + size);
    if (!async) {
        give_back_room(producer, (struct load){1, size});
        return fail_memory(error);
    }
    *async = (struct async_send){
        .send = {.request = request, .deadline_ms = deadline_ms, .done = complete},
        .start.run = start,
        .producer = producer,
        .callback = callback,
        .context = context,
        .size = size,
    };
    if (request.code == REQUEST_SEND_V2)
        async->send.request.requirement = requirement_max(
            request.requirement,
            requirement_of_message(produce_request_own_properties(&request), false));
    struct buffer copies = {.data = async->copies, .capacity = size};
    async->send.topic = copy_into(&copies, topic);
    async->send.request.properties = copy_into(&copies, request.properties);
    async->send.request.body = copy_into(&copies, request.body);
    loop_post(producer->client->loop, &async->start);
    return DUE_OK;
}

/* The messages of any of the four sending calls. */
struct send_input {
    const struct due_message *messages;
    size_t count;
    bool is_batch;
};

static enum due_status send_async(struct due_producer *producer, const char *topic,
                                  struct send_input input, due_sent_callback *callback,
                                  void *context, struct due_error *error)
{
    ARGUMENTS_NEED(producer, error);
    ARGUMENTS_NEED(callback, error);
    DUE_TRY(arguments_check_name("topic", topic, TOPIC_BYTES_MAX, error));

    struct buffer space = {0};
    struct produce_request request;
    struct due_client *client = producer->client;
    enum due_status status =
        input.is_batch ? produce_request_pack_batch(&request, &space, client, input.messages,
                                                    input.count, error)
                       : produce_request_pack_send(&request, &space, client, input.messages, error);
    if (status == DUE_OK)
        status =
            producer_send_async(producer, bytes_of_text(topic), request, callback, context, error);
    buffer_deinit(&space);
    return status;
}

enum due_status due_send_async(struct due_producer *producer, const char *topic,
                               const struct due_message *message, due_sent_callback *callback,
                               void *context, struct due_error *error)
{
    return send_async(producer, topic, (struct send_input){message, 1, false}, callback, context,
                      error);
}

enum due_status due_send_batch_async(struct due_producer *producer, const char *topic,
                                     const struct due_message *messages, size_t count,
                                     due_sent_callback *callback, void *context,
                                     struct due_error *error)
{
    struct send_input input = {messages, count, true};
    return send_async(producer, topic, input, callback, context, error);
}

/* ---- Blocking sends ---- */

struct sync_send {
    struct sync_task sync_task;
    size_t left;
    char *receipts; /* those still to fill, as the caller's release lays them out; or NULL */
    uint32_t receipt_size;
};

static void on_sync_sent(void *context, const struct due_receipt *receipt,
                         const struct due_error *error)
{
    struct sync_send *sync = context;
    if (sync->receipts) {
        memset(sync->receipts, 0, sync->receipt_size);
        memcpy(sync->receipts, receipt, min_u64(sync->receipt_size, sizeof(*receipt)));
        memcpy(sync->receipts, &sync->receipt_size, sizeof(sync->receipt_size));
        sync->receipts += sync->receipt_size;
    }
    if (--sync->left == 0)
        sync_task_end(&sync->sync_task, error);
}

static enum due_status sync_send_init(struct sync_send *sync, struct due_producer *producer,
                                      size_t count, struct due_receipt *receipts,
                                      struct due_error *error)
{
    ARGUMENTS_NEED(producer, error);
    DUE_TRY(loop_check_may_wait(producer->client->loop, error));
    *sync = (struct sync_send){.left = count, .receipts = (char *)receipts};
    if (receipts) {
        sync->receipt_size = receipts->size;
        DUE_TRY(arguments_check_size(receipts->size, "due_receipt", error));
    }
    sync_task_init(&sync->sync_task);
    return DUE_OK;
}

enum due_status producer_send_sync(struct due_producer *producer, struct bytes topic,
                                   struct produce_request request, struct due_receipt *receipt,
                                   struct due_error *error)
{
    struct sync_send sync;
    DUE_TRY(sync_send_init(&sync, producer, 1, receipt, error));
    DUE_TRY(producer_send_async(producer, topic, request, on_sync_sent, &sync, error));
    return sync_task_await(&sync.sync_task, error);
}

static enum due_status send_and_wait(struct due_producer *producer, const char *topic,
                                     struct send_input input, struct due_receipt *receipts,
                                     struct due_error *error)
{
    struct sync_send sync;
    DUE_TRY(sync_send_init(&sync, producer, input.count, receipts, error));
    enum due_status status = send_async(producer, topic, input, on_sync_sent, &sync, error);
    return status == DUE_OK ? sync_task_await(&sync.sync_task, error) : status;
}

enum due_status due_send(struct due_producer *producer, const char *topic,
                         const struct due_message *message, struct due_receipt *receipt,
                         struct due_error *error)
{
    return send_and_wait(producer, topic, (struct send_input){message, 1, false}, receipt, error);
}

enum due_status due_send_batch(struct due_producer *producer, const char *topic,
                               const struct due_message *messages, size_t count,
                               struct due_receipt *receipts, struct due_error *error)
{
    return send_and_wait(producer, topic, (struct send_input){messages, count, true}, receipts,
                         error);
}

/* ---- The producer ---- */

enum due_status due_producer_open(struct due_client *client,
                                  const struct due_producer_options *options,
                                  struct due_producer **producer, struct due_error *error)
{
    ARGUMENTS_NEED(producer, error);
    *producer = NULL;
    ARGUMENTS_NEED(client, error);
    struct due_producer_options known;
    DUE_TRY(ARGUMENTS_READ(due_producer_options, &known, options, error));
    const char *tiers = known.tiers ? known.tiers : "";
    DUE_TRY(tiers_check(tiers, error));

    char *own_tiers = bytes_try_duplicate(bytes_of_text(tiers));
    *producer = own_tiers ? TRY_NEW(struct due_producer) : NULL;
    if (!*producer) {
        free(own_tiers);
        return fail_memory(error);
    }
    **producer = (struct due_producer){
        .client = client,
        .timeout_ms = or_default(known.timeout_ms, TIMEOUT_MS_DEFAULT),
        .limit = {or_default(known.in_flight_max, IN_FLIGHT_DEFAULT),
                  or_default(known.in_flight_bytes_max, IN_FLIGHT_BYTES_DEFAULT)},
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .room_released = PTHREAD_COND_INITIALIZER,
        .senders = {client, own_tiers, min_u64(known.attempt_timeout_ms, UINT32_MAX)},
        .release_room.run = release_room,
        .closing.begin = close_topic_senders,
    };
    client->users++;
    return DUE_OK;
}

struct due_client *producer_client(const struct due_producer *producer)
{
    return producer->client;
}

uint32_t producer_timeout_ms(const struct due_producer *producer)
{
    return producer->timeout_ms;
}

bool producer_dropped_resend_id(const struct due_producer *producer)
{
    return producer->dropped_resend_id;
}

enum due_status due_producer_flush(struct due_producer *producer, uint32_t timeout_ms,
                                   struct due_error *error)
{
    ARGUMENTS_NEED(producer, error);
    DUE_TRY(loop_check_may_wait(producer->client->loop, error));
    uint64_t deadline_ms = loop_now_ms() + timeout_ms;
    pthread_mutex_lock(&producer->mutex);
    for (bool may_wait = true; producer->in_flight.sends && may_wait;)
        may_wait = await_completion(producer, deadline_ms);
    size_t left = producer->in_flight.sends;
    pthread_mutex_unlock(&producer->mutex);
    return left ? fail(error, DUE_TIMEOUT, "%zu sends are still in flight", left) : DUE_OK;
}

enum due_status due_producer_close(struct due_producer *producer, struct due_error *error)
{
    if (!producer)
        return DUE_OK;
    DUE_TRY(due_producer_flush(producer, UINT32_MAX, error));
    DUE_TRY(loop_await(producer->client->loop, &producer->closing, error));
    producer->client->users--;
    pthread_cond_destroy(&producer->room_released);
    pthread_mutex_destroy(&producer->mutex);
    free(producer->senders.tiers);
    free(producer);
    return DUE_OK;
}
