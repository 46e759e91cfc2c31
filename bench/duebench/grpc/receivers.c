#include "bench/duebench/grpc/receivers.h"

#include "base/memory.h"
#include "bench/duebench/grpc/wire.h"

#define BACK_OFF_US  ((uint64_t)10 * 1000)
#define WAIT_MS      (15 * SECOND_MS)
#define INVISIBLE_MS (5 * MINUTE_MS)

/* From RocketMQ's schema. */
enum {
    COMMAND_SETTINGS = 2,
    SETTINGS_CLIENT_TYPE = 1,
    SETTINGS_SUBSCRIPTION = 6,
    SUBSCRIPTION_GROUP = 1,
    SUBSCRIPTION_ENTRIES = 2,
    SUBSCRIBED_TOPIC = 1,
    SUBSCRIBED_FILTER = 2,
    FILTER_TYPE = 1,
    FILTER_EXPRESSION = 2,

    RECEIVE_GROUP = 1,
    RECEIVE_QUEUE = 2,
    RECEIVE_FILTER = 3,
    RECEIVE_BATCH_SIZE = 4,
    RECEIVE_INVISIBLE_DURATION = 5,
    RECEIVE_LONG_POLLING_TIMEOUT = 7,
    QUEUE_TOPIC = 1,

    RECEIVED_MESSAGE = 2,
    MESSAGE_SYSTEM_PROPERTIES = 3,
    MESSAGE_BODY = 4,
    SYSTEM_MESSAGE_ID = 3,
    SYSTEM_RECEIPT_HANDLE = 12,

    ACK_GROUP = 1,
    ACK_TOPIC = 2,
    ACK_ENTRIES = 3,
    ENTRY_MESSAGE_ID = 1,
    ENTRY_RECEIPT_HANDLE = 2,

    CLIENT_SIMPLE_CONSUMER = 3,
    FILTER_BY_TAG = 1,
};

/* RocketMQ serves a consumer only once it has declared its settings on the Telemetry stream. */
struct grpc_client {
    struct grpc_channel channel;
    struct grpc_call telemetry;
};

struct grpc_ack {
    struct grpc_call call;
    struct grpc_receiver *receiver;
};

struct grpc_receiver {
    struct grpc_receivers *receivers;
    struct grpc_client *client;
    struct grpc_call receive;
    struct grpc_ack *acks; /* for as many messages as a receive asks for */
    size_t calls_under_way;
};

static void put_filter(struct buffer *out, uint32_t field)
{
    size_t filter = wire_begin(out, field);
    wire_put_number(out, FILTER_TYPE, FILTER_BY_TAG);
    wire_put_bytes(out, FILTER_EXPRESSION, BYTES("*"));
    wire_end(out, filter);
}

static void declare_settings(struct grpc_client *client, const char *topic)
{
    struct buffer *out = grpc_call_prepare(&client->telemetry);
    size_t settings = wire_begin(out, COMMAND_SETTINGS);
    wire_put_number(out, SETTINGS_CLIENT_TYPE, CLIENT_SIMPLE_CONSUMER);
    size_t subscription = wire_begin(out, SETTINGS_SUBSCRIPTION);
    wire_put_name(out, SUBSCRIPTION_GROUP, TARGET_GROUP);
    size_t entry = wire_begin(out, SUBSCRIPTION_ENTRIES);
    wire_put_name(out, SUBSCRIBED_TOPIC, topic);
    put_filter(out, SUBSCRIBED_FILTER);
    wire_end(out, entry);
    wire_end(out, subscription);
    wire_end(out, settings);
    grpc_call_start(&client->telemetry, &client->channel, GRPC_PATH("Telemetry"));
}

static enum status telemetry_ended(struct grpc_call *call, struct error *error)
{
    enum status status = grpc_call_outcome(call, "the Telemetry call", error);
    call->response.size = 0;
    return status == STATUS_IO ? STATUS_OK : status;
}

static enum status ack_ended(struct grpc_call *call, struct error *error)
{
    struct grpc_receiver *receiver = CONTAINER_OF(call, struct grpc_ack, call)->receiver;
    struct grpc_receivers *receivers = receiver->receivers;
    enum status status = grpc_call_outcome(call, "an acknowledgement", error);
    receiver->calls_under_way--;
    receivers->acks_under_way--;
    receivers->acks_failed += status != STATUS_OK;
    receivers->acked_us = receivers->consumer->target->loop->now_us;
    return status == STATUS_INVALID ? status : STATUS_OK;
}

static void add_entry(struct grpc_call *ack, const char *topic, bool is_first, struct bytes message)
{
    struct buffer *out = is_first ? grpc_call_prepare(ack) : &ack->request;
    if (is_first) {
        wire_put_name(out, ACK_GROUP, TARGET_GROUP);
        wire_put_name(out, ACK_TOPIC, topic);
    }
    struct bytes system = wire_bytes(message, MESSAGE_SYSTEM_PROPERTIES);
    size_t entry = wire_begin(out, ACK_ENTRIES);
    wire_put_bytes(out, ENTRY_MESSAGE_ID, wire_bytes(system, SYSTEM_MESSAGE_ID));
    wire_put_bytes(out, ENTRY_RECEIPT_HANDLE, wire_bytes(system, SYSTEM_RECEIPT_HANDLE));
    wire_end(out, entry);
}

/* Each delivery is numbered as an offset of its own, so that every second one counts as `twice`. */
static enum status take_batch(struct grpc_receiver *receiver, struct error *error)
{
    struct grpc_receivers *receivers = receiver->receivers;
    struct consumer *consumer = receivers->consumer;
    const struct options *options = consumer->target->options;
    struct bytes rest = buffer_bytes(&receiver->receive.response);
    size_t count = 0;
    for (struct bytes response; grpc_next_message(&rest, &response);) {
        struct bytes message = wire_bytes(response, RECEIVED_MESSAGE);
        if (!message.size)
            continue;
        if (count == options->pull_count)
            return error_set(error, STATUS_INVALID, "a receive got more than it asked for");
        consumer_take(consumer, 0, receivers->received++, wire_bytes(message, MESSAGE_BODY));
        add_entry(&receiver->acks[count / options->ack_entries].call, consumer->topic,
                  count % options->ack_entries == 0, message);
        count++;
    }
    for (size_t i = 0; i * options->ack_entries < count; i++) {
        grpc_call_start(&receiver->acks[i].call, &receiver->client->channel,
                        GRPC_PATH("AckMessage"));
        receiver->calls_under_way++;
        receivers->acks_under_way++;
    }
    return STATUS_OK;
}

static enum status receive_ended(struct grpc_call *call, struct error *error)
{
    struct grpc_receiver *receiver = CONTAINER_OF(call, struct grpc_receiver, receive);
    struct consumer *consumer = receiver->receivers->consumer;
    enum status status = grpc_call_outcome(call, "a receive", error);
    receiver->calls_under_way--;
    if (status == STATUS_OK) {
        consumer->refusal.status = STATUS_OK;
        return receiver->client->channel.connection.up ? take_batch(receiver, error) : STATUS_OK;
    }
    consumer->refusal = *error;
    consumer->resume_us = consumer->target->loop->now_us + BACK_OFF_US;
    return status == STATUS_INVALID ? status : STATUS_OK;
}

static void receive(struct grpc_receiver *receiver)
{
    const struct consumer *consumer = receiver->receivers->consumer;
    struct buffer *out = grpc_call_prepare(&receiver->receive);
    wire_put_name(out, RECEIVE_GROUP, TARGET_GROUP);
    size_t queue = wire_begin(out, RECEIVE_QUEUE);
    wire_put_name(out, QUEUE_TOPIC, consumer->topic);
    wire_end(out, queue);
    put_filter(out, RECEIVE_FILTER);
    wire_put_number(out, RECEIVE_BATCH_SIZE, consumer->target->options->pull_count);
    wire_put_time(out, RECEIVE_INVISIBLE_DURATION, INVISIBLE_MS);
    wire_put_time(out, RECEIVE_LONG_POLLING_TIMEOUT, WAIT_MS);
    grpc_call_start(&receiver->receive, &receiver->client->channel, GRPC_PATH("ReceiveMessage"));
    receiver->calls_under_way++;
}

void grpc_receivers_step(struct grpc_receivers *receivers)
{
    const struct consumer *consumer = receivers->consumer;
    const struct target *target = consumer->target;
    bool may_ask = !consumer->paused && target->loop->now_us >= consumer->resume_us;
    for (size_t i = 0; may_ask && i < receivers->count; i++) {
        struct grpc_receiver *receiver = &receivers->all[i];
        struct grpc_client *client = receiver->client;
        if (client->channel.connection.up && !link_listed(&client->telemetry.link))
            declare_settings(client, consumer->topic);
        if (client->telemetry.response.size && !receiver->calls_under_way)
            receive(receiver);
    }
    for (size_t i = 0; i < target->options->connections; i++)
        grpc_channel_flush(&receivers->clients[i].channel);
}

void grpc_receivers_open(struct grpc_receivers *receivers, struct consumer *consumer)
{
    const struct options *options = consumer->target->options;
    ASSERT(options->connections > 0);
    size_t count = max_u64(options->in_flight / options->pull_count, 1);
    *receivers = (struct grpc_receivers){
        .consumer = consumer,
        .clients = memory_zeroed(options->connections, sizeof(struct grpc_client)),
        .all = memory_zeroed(count, sizeof(struct grpc_receiver)),
        .count = count,
    };
    for (size_t i = 0; i < options->connections; i++) {
        grpc_channel_open(&receivers->clients[i].channel, consumer->target);
        receivers->clients[i].telemetry = (struct grpc_call){telemetry_ended, .stays_open = true};
    }
    for (size_t i = 0; i < count; i++) {
        struct grpc_receiver *receiver = &receivers->all[i];
        *receiver = (struct grpc_receiver){
            .receivers = receivers,
            .client = &receivers->clients[i % options->connections],
            .receive.on_end = receive_ended,
            .acks = memory_zeroed(options->pull_count, sizeof(struct grpc_ack)),
        };
        for (size_t j = 0; j < options->pull_count; j++)
            receiver->acks[j] = (struct grpc_ack){{.on_end = ack_ended}, receiver};
    }
}

void grpc_receivers_hang_up(struct grpc_receivers *receivers)
{
    for (size_t i = 0; i < receivers->consumer->target->options->connections; i++)
        connection_close(&receivers->clients[i].channel.connection);
}

void grpc_receivers_close(struct grpc_receivers *receivers)
{
    const struct options *options = receivers->consumer->target->options;
    for (size_t i = 0; i < options->connections; i++) {
        grpc_channel_close(&receivers->clients[i].channel);
        grpc_call_deinit(&receivers->clients[i].telemetry);
    }
    for (size_t i = 0; i < receivers->count; i++) {
        grpc_call_deinit(&receivers->all[i].receive);
        for (size_t j = 0; j < options->pull_count; j++)
            grpc_call_deinit(&receivers->all[i].acks[j].call);
        free(receivers->all[i].acks);
    }
    free(receivers->all);
    free(receivers->clients);
}
