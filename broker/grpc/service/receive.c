/* receive.c: ReceiveMessage, which is a pop from any of the topic's queues. Its answer is a stream:
 * a status, the messages, and the broker's time. */
#include "broker/grpc/holders.h"
#include "broker/grpc/input.h"
#include "broker/grpc/service/handlers.h"
#include "broker/grpc/service/message.h"

enum {
    WAIT_MS_DEFAULT = 20 * 1000,
    ANSWER_MS = 1000,          /* how long before the call's deadline a wait ends */
    REQUEST_TIMEOUT_MS = 3000, /* an SDK's default */
    TIMEOUT_DIGITS_MAX = 8,
    COMPRESSED_MESSAGES_MAX = 4, /* of one answer, which holds them decompressed */
};

static void write_message(struct rpc *rpc, const struct pop_response *popped, size_t index,
                          Pb__Resource *topic)
{
    struct pb_arena arena = {0};
    struct delivery delivery = message_batch_get(&popped->messages, index);
    delivery.store_address = op_session_broker_address(&rpc->session);
    Pb__ReceiveResponse response = {PB(receive_response),
                                    .message = message_to_pb(rpc->grpc, &arena, &delivery, topic)};
    Pb__DeliveredProperties *system = response.message->system_properties;
    system->has_receipt_handle = true;
    system->receipt_handle = show_receipt(&arena, pop_receipt(popped, &delivery));
    system->invisible_duration = pb_time(&arena, popped->invisible_ms);
    rpc_write(rpc, &response.base);
    pb_arena_clear(&arena);
}

static void encode_popped(const struct op_caller *caller, const void *result,
                          uint64_t wait_position)
{
    const struct pop_response *popped = result;
    struct rpc *rpc = rpc_answering(caller->session, wait_position);
    struct pb_arena *arena = &rpc->arena;
    Pb__Resource *topic = pb_resource(arena, rpc->progress);
    rpc->consumer_key = popped->consumer_key;
    rpc->receipt = popped->receipt;
    rpc_write_status(rpc, popped->messages.count
                              ? pb_ok(arena)
                              : pb_status(arena, PB__CODE__MESSAGE_NOT_FOUND, "no new message"));
    for (size_t i = 0; i < popped->messages.count; i++)
        write_message(rpc, popped, i, topic);

    uint64_t now_ms = clock_wall_ms(rpc->grpc->server->options.clock);
    Pb__ReceiveResponse last = {PB(receive_response), .delivery_timestamp = pb_time(arena, now_ms)};
    rpc_write(rpc, &last.base);
    if (rpc->taken)
        rpc_finish(rpc);
}

/* The header grpc-timeout is a number and a unit. NEVER if it is absent or malformed. */
static uint64_t timeout_ms(struct bytes text)
{
    static const struct {
        uint8_t unit;
        uint64_t times, over;
    } units[] = {{'H', HOUR_MS, 1}, {'M', MINUTE_MS, 1}, {'S', SECOND_MS, 1},
                 {'m', 1, 1},       {'u', 1, 1000},      {'n', 1, 1000000}};
    int64_t number;
    if (text.size == 0 || text.size > TIMEOUT_DIGITS_MAX + 1 ||
        !bytes_to_i64(bytes_head(text, text.size - 1), &number) || number < 0)
        return NEVER;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (units[i].unit == text.data[text.size - 1])
            return (uint64_t)number * units[i].times / units[i].over;
    return NEVER;
}

/* An older SDK names no wait, and only adds it to its request time-out to make the deadline. */
static uint64_t wait_ms(const struct rpc *rpc, const Pb__Time *asked)
{
    int64_t asked_ms = asked ? pb_time_ms(asked) : WAIT_MS_DEFAULT;
    return min_u64(asked_ms > 0 ? (uint64_t)asked_ms : 0,
                   minus_u64(timeout_ms(rpc_header(rpc, HEADER_TIMEOUT)),
                             asked ? ANSWER_MS : REQUEST_TIMEOUT_MS));
}

/* A request may be large, and must not hold its memory for the whole wait. */
static void keep_only_topic(struct rpc *rpc)
{
    struct pb_arena kept = {0};
    rpc->progress = pb_resource(&kept, rpc->progress);
    rpc->request = NULL;
    pb_arena_clear(&rpc->arena);
    rpc->arena = kept;
    input_discard(rpc);
}

enum status grpc_receive(struct rpc *rpc, struct error *error)
{
    const Pb__ReceiveRequest *request = RPC_REQUEST(rpc, Pb__ReceiveRequest);
    struct pop_request pop = {
        .head.op = OP_POP,
        .filter = read_filter(request->filter),
        .queue = -1,
        .count_max = request->batch_size > 0 ? (uint64_t)request->batch_size : 0,
        .compressed_max = COMPRESSED_MESSAGES_MAX,
        .wait_ms = wait_ms(rpc, request->long_polling_timeout),
        .orderly_if_group_is = true,
        .attempt_id = bytes_of_pb(request->attempt_id),
        .subscribe = true,
    };
    Pb__Resource *topic = request->queue ? request->queue->topic : NULL;
    TRY(read_topic(rpc, topic, &pop.head.topic, error));
    TRY(read_group(rpc, request->group, &pop.head.group, error));
    if (request->auto_renew)
        TRY(holders_find(rpc, &pop.holder, error));
    else
        TRY(read_invisible_ms(rpc, OP_POP, request->invisible_duration, &pop.invisible_ms, error));
    rpc->progress = topic;
    if (request->queue && request->queue->broker)
        rpc->named_group = bytes_of_pb(request->queue->broker->name);
    TRY(rpc_run(rpc, &pop.head, encode_popped, error));
    /* A pop that is answered at once borrows from the request until it returns. */
    if (rpc->output.size)
        rpc_finish(rpc);
    else
        keep_only_topic(rpc);
    return STATUS_OK;
}
