#include "tests/sim/workloads/control_client.h"

#include "proto/model/handle.h"
#include "proto/model/placement.h"
#include "proto/model/properties.h"

/* One request, for the operations from `first` on. */
struct asking {
    struct call call;
    struct control_client *client;
    size_t first;
    size_t count;
    bool batch;
};

void control_client_init(struct control_client *client, struct fleet *fleet,
                         struct history *history, const char *topic)
{
    *client = (struct control_client){.history = history, .topic = topic};
    peer_init(&client->peer, fleet);
    client->peer.patient = true;
}

void control_client_deinit(struct control_client *client)
{
    peer_deinit(&client->peer);
    free(client->lost.items);
    buffer_deinit(&client->scratch);
}

bool control_client_ready(struct control_client *client)
{
    const struct sim *sim = client->peer.sim;
    const struct node *node = client->peer.node;
    if (client->lost.count &&
        (client->may_be_forwarded || client->lost_at_slave ||
         (node->broker && node->starts == client->lost_in_start)) &&
        sim_calm_us(sim, client->lost_us) < LATE_EFFECT_US)
        return false;
    client->lost_at_slave = false;
    while (client->lost.count)
        client->lost.items[--client->lost.count]->decided_us = sim_now_us(sim);
    return true;
}

static void await_ready(struct control_client *client)
{
    while (!control_client_ready(client))
        sim_run(client->peer.sim, LATE_EFFECT_US / 4);
}

void control_client_await(struct control_client *client)
{
    do {
        SIM_AWAIT(client->peer.sim, peer_idle(&client->peer));
        await_ready(client);
    } while (!peer_idle(&client->peer));
}

static uint64_t position_in(struct control_client *client, struct bytes text)
{
    struct handle handle;
    SIM_CHECK(client->peer.sim, handle_decode(text, &handle, &client->scratch),
              "\"%s\" is not a handle", bytes_show(text).text);
    /* Two broker groups use the same positions. */
    return handle.position +
           (client->may_be_forwarded ? placement_hash(handle.broker_name) << 40 : 0);
}

struct observation control_client_read_timer(struct control_client *client, struct bytes *rest,
                                             bool with_body, struct listed_timer *listed)
{
    SIM_CHECK(client->peer.sim, listed_timer_decode(rest, listed), "a malformed listed timer");
    struct observation observation = history_identify(client->history, &listed->delivery.message,
                                                      with_body, BYTES(PROPERTY_DUE_KEY));
    SIM_CHECK(client->peer.sim,
              listed->body_bytes == observation.message->control_request.timing_request.body_bytes,
              "the message of request %lu is listed with another size", observation.message->id);
    observation.handle = position_in(client, listed->handle);
    observation.turn_ms = listed->due_ms;
    return observation;
}

static void take_success(struct control_client *client, struct history_op *op,
                         const struct frame *response)
{
    enum verb verb = op->control_request.verb;
    if (verb == VERB_CANCEL)
        return;

    struct listed_timer listed = {.handle = frame_field(response, BYTES("recallHandle"))};
    struct bytes body = response->body;
    if (verb == VERB_SHOW)
        op->observation = control_client_read_timer(client, &body, true, &listed);
    else
        op->observation.handle = position_in(client, listed.handle);
    if (verb == VERB_MOVE || verb == VERB_FIRE)
        op->observation.turn_ms = peer_field(&client->peer, response, "deliverMs");
    op->handle = bytes_duplicate(listed.handle);
    op->control_request.slot->last_handle = op;
}

static enum outcome outcome_of(const struct asking *asking, const struct history_op *op,
                               const struct frame *response)
{
    const struct peer *peer = &asking->client->peer;
    if (response->code == RESPONSE_OK)
        return OUTCOME_DONE;
    if (peer_excuses(peer, &asking->call, response))
        return OUTCOME_REFUSED;

    bool sent_as_message =
        op->control_request.verb == VERB_CANCEL && !op->control_request.by_handle_of;
    int32_t not_pending = sent_as_message ? RESPONSE_ILLEGAL_MESSAGE : RESPONSE_ILLEGAL_OPERATION;
    SIM_CHECK(peer->sim,
              response->code == not_pending &&
                  bytes_start_with(response->remark, BYTES(REMARK_NOT_PENDING)),
              "request %lu is answered with %d: %.*s", op->id, response->code,
              BYTES_ARG(response->remark));
    return OUTCOME_NOT_PENDING;
}

static void take_loss(struct control_client *client, struct history_op *op)
{
    ARRAY_PUSH(&client->lost, op);
    client->lost_us = sim_now_us(client->peer.sim);
    client->lost_at_slave |= client->peer.astray;
    client->lost_in_start = client->peer.node->broker ? client->peer.node->starts : 0;
}

static void take_answer(struct call *call, const struct frame *response)
{
    struct asking *asking = CONTAINER_OF(call, struct asking, call);
    struct control_client *client = asking->client;
    for (size_t i = 0; i < asking->count; i++) {
        struct history_op *op = client->history->ops.items[asking->first + i];
        if (!response) {
            take_loss(client, op);
            continue;
        }
        op->decided_us = sim_now_us(client->peer.sim);
        op->outcome = outcome_of(asking, op, response);
        if (op->outcome == OUTCOME_DONE && !asking->batch)
            take_success(client, op, response);
    }
    free(asking);
}

/* For the next `count` operations that are added to the history. */
static struct frame_writer begin_request(struct control_client *client, enum request_code code,
                                         size_t count)
{
    await_ready(client);
    struct asking *asking = NEW(struct asking);
    *asking = (struct asking){
        .call.done = take_answer,
        .client = client,
        .first = client->history->ops.count,
        .count = count,
        .batch = code == REQUEST_SEND_BATCH,
    };
    return peer_request(&client->peer, &asking->call, code);
}

static struct frame_writer begin_send(struct control_client *client, enum request_code code,
                                      size_t count)
{
    struct frame_writer writer = begin_request(client, code, count);
    frame_add(&writer, BYTES("a"), BYTES("control"));
    frame_add(&writer, BYTES("b"), bytes_of_text(client->topic));
    frame_add_i64(&writer, BYTES("e"), 0);
    frame_add_i64(&writer, BYTES("f"), 0);
    frame_add_i64(&writer, BYTES("g"), (int64_t)sim_wall_ms(client->peer.sim));
    return writer;
}

static void append_plan(struct buffer *properties, const struct plan *plan)
{
    char interval[32];
    (void)snprintf(interval, sizeof(interval), "%lums", plan->period_ms);
    if (plan->cron)
        properties_append(properties, BYTES(PROPERTY_DUE_CRON), bytes_of_text(plan->cron));
    else if (plan->period_ms)
        properties_append(properties, BYTES(PROPERTY_DUE_EVERY), bytes_of_text(interval));
    if (plan->times)
        properties_append_i64(properties, BYTES(PROPERTY_DUE_TIMES), (int64_t)plan->times);
}

/* The message lasts until the next call. */
static struct message compose(struct control_client *client, const struct history_op *op)
{
    const struct control_request *control_request = &op->control_request;
    struct bytes key = bytes_of_text(control_request->slot->key);
    struct buffer *properties = &client->scratch;
    properties->size = 0;
    properties_append_i64(
        properties, BYTES(PROPERTY_UNIQUE_KEY),
        (int64_t)(control_request->resend_of ? control_request->resend_of : op)->id);
    if (control_request->verb == VERB_CANCEL)
        properties_append(properties, BYTES(PROPERTY_DUE_CANCEL), key);
    else if (key.size)
        properties_append(properties, BYTES(PROPERTY_DUE_KEY), key);
    if (control_request->keep)
        properties_append(properties, BYTES(PROPERTY_DUE_IF_PENDING), BYTES("keep"));
    timing_request_append(properties, control_request->timing_request);
    append_plan(properties, &control_request->plan);
    return (struct message){
        .user_flag = (uint32_t)op->id,
        .properties = buffer_bytes(properties),
        .body = history_body(client->history, op),
    };
}

static struct history_op *send_message(struct control_client *client,
                                       struct control_request control_request)
{
    struct frame_writer writer = begin_send(client, REQUEST_SEND_V2, 1);
    struct history_op *op = history_add_op(client->history, control_request);
    struct message message = compose(client, op);
    frame_add_i64(&writer, BYTES("h"), message.user_flag);
    frame_add(&writer, BYTES("i"), message.properties);
    frame_begin_body(&writer);
    buffer_append(writer.out, message.body);
    frame_end(&writer);
    return op;
}

struct history_op *control_client_send(struct control_client *client,
                                       struct control_request control_request)
{
    static const enum request_code codes[] = {
        [VERB_CANCEL] = REQUEST_RECALL,
        [VERB_MOVE] = REQUEST_DUE_TIMER_MOVE,
        [VERB_FIRE] = REQUEST_DUE_TIMER_MOVE,
        [VERB_SHOW] = REQUEST_DUE_TIMER_SHOW,
    };
    if (control_request.verb == VERB_SCHEDULE ||
        (control_request.verb == VERB_CANCEL && !control_request.by_handle_of))
        return send_message(client, control_request);

    struct frame_writer writer = begin_request(client, codes[control_request.verb], 1);
    frame_add(&writer, BYTES("topic"), bytes_of_text(client->topic));
    if (control_request.by_handle_of)
        frame_add(&writer, BYTES("recallHandle"),
                  bytes_of_text(control_request.by_handle_of->handle));
    else
        frame_add(&writer, BYTES("key"), bytes_of_text(control_request.slot->key));
    if (control_request.verb == VERB_FIRE)
        frame_add(&writer, BYTES("fire"), BYTES("true"));
    if (control_request.verb == VERB_MOVE)
        frame_add_i64(&writer,
                      control_request.timing_request.timing == TIMING_DELAY_MS ? BYTES("delayMs")
                                                                               : BYTES("deliverMs"),
                      control_request.timing_request.value);
    frame_end(&writer);
    return history_add_op(client->history, control_request);
}

void control_client_send_batch(struct control_client *client,
                               const struct control_request *control_requests, size_t count)
{
    struct frame_writer writer = begin_send(client, REQUEST_SEND_BATCH, count);
    frame_add_i64(&writer, BYTES("h"), 0);
    frame_add(&writer, BYTES("m"), BYTES("true"));
    frame_begin_body(&writer);
    for (size_t i = 0; i < count; i++) {
        struct message message =
            compose(client, history_add_op(client->history, control_requests[i]));
        batch_entry_encode(writer.out, &message);
    }
    frame_end(&writer);
}
