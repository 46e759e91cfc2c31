#include "bench/duebench/grpc/sender.h"

#include "base/memory.h"
#include "bench/duebench/grpc/wire.h"

/* From RocketMQ's schema. */
enum {
    REQUEST_MESSAGES = 1,

    MESSAGE_TOPIC = 1,
    MESSAGE_SYSTEM_PROPERTIES = 3,
    MESSAGE_BODY = 4,

    SYSTEM_MESSAGE_ID = 3,
    SYSTEM_BODY_ENCODING = 5,
    SYSTEM_MESSAGE_TYPE = 6,
    SYSTEM_BORN_TIMESTAMP = 7,
    SYSTEM_BORN_HOST = 8,
    SYSTEM_DELIVERY_TIMESTAMP = 11,

    ENCODING_IDENTITY = 1,
    TYPE_NORMAL = 1,
    TYPE_DELAY = 3,
};

struct grpc_send {
    struct grpc_call call;
    struct grpc_sender *sender;
};

static enum status send_ended(struct grpc_call *call, struct error *error)
{
    struct grpc_send *send = CONTAINER_OF(call, struct grpc_send, call);
    struct producer *producer = send->sender->producer;
    uint32_t slot_index = (uint32_t)(send - send->sender->sends);
    enum status status = grpc_call_outcome(call, "a send", error);
    if (status == STATUS_OK) {
        producer_acknowledge(producer, slot_index);
    } else if (status == STATUS_BUSY || status == STATUS_IO) {
        producer_back_off(producer, error);
        producer_retry(producer, slot_index, status == STATUS_IO);
    } else {
        return status;
    }
    return STATUS_OK;
}

static void put_system_properties(struct buffer *out, const struct producer *producer,
                                  const struct send_spec *spec)
{
    size_t system = wire_begin(out, MESSAGE_SYSTEM_PROPERTIES);
    size_t id = wire_begin(out, SYSTEM_MESSAGE_ID);
    buffer_append(out, BYTES("01"));
    buffer_append_hex(out, producer->checker->salt, 16);
    buffer_append_hex(out, producer->checker->issued, 16);
    wire_end(out, id);
    wire_put_number(out, SYSTEM_BODY_ENCODING, ENCODING_IDENTITY);
    wire_put_number(out, SYSTEM_MESSAGE_TYPE, spec->kind == SEND_TIMER ? TYPE_DELAY : TYPE_NORMAL);
    wire_put_time(out, SYSTEM_BORN_TIMESTAMP, producer->target->loop->now_us / 1000);
    wire_put_bytes(out, SYSTEM_BORN_HOST, BYTES("localhost"));
    if (spec->kind == SEND_TIMER)
        wire_put_time(out, SYSTEM_DELIVERY_TIMESTAMP, spec->due_ms);
    wire_end(out, system);
}

/* The broker chooses the queue, so `queue` only chooses the connection. */
static bool send_one(struct transport *transport, uint32_t queue, uint32_t slot_index,
                     const struct send_spec *spec, struct stamp *stamp)
{
    struct grpc_sender *sender = CONTAINER_OF(transport, struct grpc_sender, transport);
    const struct producer *producer = sender->producer;
    struct grpc_channel *channel =
        &sender->channels[queue % producer->target->options->connections];
    ASSERT(spec->kind == SEND_TIMER || spec->kind == SEND_PLAIN);
    if (!channel->connection.up)
        return false;

    struct grpc_call *call = &sender->sends[slot_index].call;
    struct buffer *out = grpc_call_prepare(call);
    size_t message = wire_begin(out, REQUEST_MESSAGES);
    wire_put_name(out, MESSAGE_TOPIC, sender->topic);
    put_system_properties(out, producer, spec);
    size_t body = wire_begin(out, MESSAGE_BODY);
    *stamp = checker_issue(producer->checker, spec->due_ms,
                           buffer_extend(out, producer->checker->body_bytes));
    wire_end(out, body);
    wire_end(out, message);
    grpc_call_start(call, channel, GRPC_PATH("SendMessage"));
    return true;
}

static void explain(const struct transport *transport, struct error *error)
{
    const struct grpc_sender *sender = CONTAINER_OF(transport, const struct grpc_sender, transport);
    for (size_t i = 0; i < sender->producer->target->options->connections; i++)
        connection_check(&sender->channels[i].connection, error);
}

void grpc_sender_open(struct grpc_sender *sender, struct producer *producer, const char *topic)
{
    const struct options *options = producer->target->options;
    *sender = (struct grpc_sender){
        .transport = {send_one, explain},
        .producer = producer,
        .topic = topic,
        .channels = memory_zeroed(options->connections, sizeof(struct grpc_channel)),
        .sends = memory_zeroed(options->in_flight, sizeof(struct grpc_send)),
    };
    for (size_t i = 0; i < options->connections; i++)
        grpc_channel_open(&sender->channels[i], producer->target);
    for (size_t i = 0; i < options->in_flight; i++)
        sender->sends[i] = (struct grpc_send){{.on_end = send_ended}, sender};
}

void grpc_sender_step(struct grpc_sender *sender)
{
    for (size_t i = 0; i < sender->producer->target->options->connections; i++)
        grpc_channel_flush(&sender->channels[i]);
}

void grpc_sender_close(struct grpc_sender *sender)
{
    const struct options *options = sender->producer->target->options;
    for (size_t i = 0; i < options->connections; i++)
        grpc_channel_close(&sender->channels[i]);
    for (size_t i = 0; i < options->in_flight; i++)
        grpc_call_deinit(&sender->sends[i].call);
    free(sender->channels);
    free(sender->sends);
}
