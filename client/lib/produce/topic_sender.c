#define HASH_NONFATAL_OOM 1 /* an item that cannot be added is left with no `hh.tbl` */
#include "client/lib/produce/topic_sender.h"

#include "base/fallible.h"
#include "proto/model/limits.h"
#include "proto/model/properties.h"
#include "proto/model/system_names.h"
#include "proto/remoting/codes.h"

enum {
    ROUTE_AGE_MS_MAX = 30000,
    /* For a route that lacks a master, or is the default route of a new topic. */
    TEMPORARY_ROUTE_AGE_MS_MAX = 1000,
    REVIEW_MS = 50,
    RESEND_MS_MAX = 30 * 60 * 1000, /* well within the hour for which a broker keeps an id */
    RECALL_MARGIN_MS = 10000, /* for RocketMQ to act on a cancel, and for the clocks to differ */
};

#define PRODUCER_GROUP "libduemq"

struct topic_sender {
    char topic[TOPIC_BYTES_MAX + 1];
    struct due_client *client;
    uint64_t attempt_timeout_ms;
    struct lookup lookup;
    uint64_t looked_up_ms;
    uint64_t route_expiry_ms;
    struct broker_selector selector;

    struct send *latest_by_key;  /* the last written request for each key, until it is answered */
    struct link returned;        /* held sends that are being retried; older than those in `held` */
    struct link held;            /* the others, oldest first */
    struct loop_timer review;    /* armed while any send is under way */
    struct due_error last_error; /* why they are held; DUE_OK if nothing has failed */
    bool has_expired_send;       /* a held send has timed out since the last review */
    UT_hash_handle hh;
};

/* It changes a pending timer, and is answered as a move is. */
static bool is_move(int32_t code)
{
    return code == REQUEST_DUE_TIMER_MOVE || code == REQUEST_DUE_RULE_CHANGE ||
           code == REQUEST_DUE_TIMER_SKIP;
}

static const char *action_of(const struct produce_request *request)
{
    if (request->read_into)
        return "look up a key in";
    if (request->is_cancel)
        return "cancel a timer in";
    return is_move(request->code) ? "move a timer in" : "send to";
}

static const char *advice_in_doubt(const struct send *send)
{
    if (send->request.is_cancel || is_move(send->request.code))
        return "it may have had effect, so \"not pending\" would now prove nothing";
    return send->wrote_resend_id
               ? "it may have been stored; for an hour, it is safe to send again with the same id"
               : "it may have been stored, so sending again may deliver it twice";
}

static void fail_send(struct send *send, const struct due_error *cause)
{
    const char *action = action_of(&send->request);
    struct due_error error;
    if (cause->status == DUE_UNCERTAIN || (send->in_doubt && cause->status != DUE_NOT_PENDING)) {
        struct due_error uncertain = *cause;
        uncertain.status = DUE_UNCERTAIN;
        fail_because(&error, &uncertain, "the request to %s \"%.*s\" was not confirmed", action,
                     BYTES_ARG(send->topic));
        fail_hint(&error, advice_in_doubt(send));
    } else {
        fail_because(&error, cause, "cannot %s \"%.*s\"", action, BYTES_ARG(send->topic));
    }
    send->done(send, NULL, &error);
}

/* ---- Holding ---- */

static void hold(struct send *send, struct link *list)
{
    if (send->target && send->request.route_key.kind != ROUTE_KEY_ANYWHERE)
        send->target->is_awaited = true;
    list_push(list, &send->held);
    loop_arm(send->sender->client->loop, &send->expiry, send->deadline_ms);
}

static bool holds_any(const struct topic_sender *sender)
{
    return !list_empty(&sender->returned) || !list_empty(&sender->held);
}

/* Moves them all to `sends`, oldest first. */
static void take_held(struct topic_sender *sender, struct link *sends)
{
    list_init(sends);
    list_splice(sends, &sender->returned);
    list_splice(sends, &sender->held);
    LIST_EACH (target, &sender->selector.all, struct send_target, link)
        target->is_awaited = false;
}

static struct send *release(struct link *sends)
{
    struct send *send = LIST_POP(sends, struct send, held);
    if (send)
        loop_disarm(send->sender->client->loop, &send->expiry);
    return send;
}

static struct due_error why_held(const struct send *send)
{
    const struct send_target *target = send->target;
    struct due_error cause;
    if (target && !target->broker.master)
        fail(&cause, DUE_UNAVAILABLE, "the broker group \"%s\" has no master",
             bytes_show(bytes_of_text(target->broker.name)).text);
    else if (send->sender->last_error.status != DUE_OK)
        cause = send->sender->last_error;
    else if (!target && send->request.route_key.kind == ROUTE_KEY_BROKER)
        fail(&cause, DUE_UNAVAILABLE, "the broker that gave the handle is not in the route");
    else
        fail(&cause, DUE_UNAVAILABLE, "no master was ready for it in time");
    return cause;
}

static void on_expiry(struct loop_timer *timer)
{
    struct send *send = CONTAINER_OF(timer, struct send, expiry);
    struct due_error cause = why_held(send);
    link_remove(&send->held);
    send->sender->has_expired_send = true;
    fail_send(send, &cause);
}

/* ---- Sending ---- */

/* Whether the send may be retried in another broker group, at the risk of a duplicate. */
static bool may_fall_back(const struct send *send)
{
    return send->sender->attempt_timeout_ms && send->request.route_key.kind == ROUTE_KEY_ANYWHERE &&
           send->sender->selector.routed_count > 1;
}

static void dispatch(struct send *send)
{
    struct topic_sender *sender = send->sender;
    if (!broker_selector_choose(&sender->selector, send->request.route_key, &send->target,
                                &send->queue)) {
        hold(send, &sender->held);
        if (send->request.fails_fast && sender->selector.queue_count)
            loop_arm(sender->client->loop, &send->expiry, 0);
        return;
    }
    struct send_target *target = send->target;
    target->unanswered++;
    target->last_used = target->broker.master;
    send->broker_name = target->broker.name;
    uint64_t deadline_ms = send->deadline_ms;
    if (may_fall_back(send))
        deadline_ms = min_u64(deadline_ms, loop_now_ms() + sender->attempt_timeout_ms);
    call_start(&send->call, target->broker.master, deadline_ms);
}

static void dispatch_held(struct topic_sender *sender)
{
    struct link sends;
    take_held(sender, &sends);
    for (struct send *send; (send = release(&sends));)
        dispatch(send);
}

static void look_up(struct topic_sender *sender)
{
    if (lookup_under_way(&sender->lookup))
        return;
    sender->looked_up_ms = loop_now_ms();
    sender->route_expiry_ms = sender->looked_up_ms + TEMPORARY_ROUTE_AGE_MS_MAX;
    lookup_start(&sender->lookup, sender->client, sender->topic);
}

/* Looks up the route at the next name server, since the last one's may be stale. */
static void look_up_elsewhere(struct topic_sender *sender)
{
    if (lookup_under_way(&sender->lookup) || loop_now_ms() - sender->looked_up_ms < REVIEW_MS / 2)
        return;
    name_servers_rotate(&sender->client->name_servers);
    look_up(sender);
}

static void forget_latest(struct send *send)
{
    if (send->is_latest)
        HASH_DELETE(hh, send->sender->latest_by_key, send);
    send->is_latest = false;
}

static void note_written(struct send *send)
{
    if (send->request.route_key.kind != ROUTE_KEY_KEY || send->request.read_into)
        return;
    struct topic_sender *sender = send->sender;
    struct send *earlier;
    HASH_FIND(hh, sender->latest_by_key, &send->request.route_key.hash, sizeof(uint64_t), earlier);
    if (earlier) {
        earlier->is_overtaken = true;
        forget_latest(earlier);
    }
    HASH_ADD(hh, sender->latest_by_key, request.route_key.hash, sizeof(uint64_t), send);
    send->is_latest = send->hh.tbl != NULL;
    send->is_overtaken |= !send->is_latest; /* without memory for the table, assume the worst */
}

/* A reply is routed by its question's topic, since the reply topic may not exist on that broker
 * yet. */
static void add_topic(struct frame_writer *writer, const struct send *send)
{
    if (send->call.code != REQUEST_REPLY_V2) {
        frame_add(writer, BYTES("b"), send->topic);
        return;
    }
    char topic[TOPIC_BYTES_MAX + sizeof(REPLY_TOPIC_SUFFIX)];
    (void)snprintf(topic, sizeof(topic), "%.*s" REPLY_TOPIC_SUFFIX,
                   BYTES_ARG(properties_find(send->request.properties, BYTES(PROPERTY_CLUSTER))));
    frame_add_text(writer, BYTES("b"), topic);
}

static void write_send(struct call *call, struct frame_writer *writer)
{
    struct send *send = CONTAINER_OF(call, struct send, call);
    note_written(send);
    frame_add(writer, BYTES("a"), BYTES(PRODUCER_GROUP));
    add_topic(writer, send);
    frame_add(writer, BYTES("c"), BYTES(DEFAULT_TOPIC));
    frame_add_i64(writer, BYTES("d"), NEW_TOPIC_QUEUES);
    frame_add_i64(writer, BYTES("e"), send->queue);
    frame_add_i64(writer, BYTES("f"), send->request.system_flag);
    frame_add_i64(writer, BYTES("g"), (int64_t)send->request.born_ms);
    frame_add_i64(writer, BYTES("h"), (int32_t)send->request.user_flag);
    if (send->request.retries) {
        frame_add_i64(writer, BYTES("j"), send->request.retries);
        frame_add_i64(writer, BYTES("l"), INT32_MAX); /* or it may become a dead letter */
    }
    send->wrote_resend_id = send->request.resend_id_bytes &&
                            connection_server_kind(call->connection) == SERVER_DUEMQ_RESEND_IDS;
    send->dropped_resend_id |= send->request.resend_id_bytes && !send->wrote_resend_id;
    if (call->code == REQUEST_SEND_BATCH)
        frame_add(writer, BYTES("m"), BYTES("true"));
    else if (send->wrote_resend_id)
        frame_add(writer, BYTES("i"), send->request.properties);
    else
        frame_add(writer, BYTES("i"), produce_request_own_properties(&send->request));
    frame_add_text(writer, BYTES("n"), send->broker_name);
    frame_begin_body(writer);
    buffer_append(writer->out, send->request.body);
}

static void write_fields(struct call *call, struct frame_writer *writer)
{
    struct send *send = CONTAINER_OF(call, struct send, call);
    note_written(send);
    frame_add(writer, BYTES("producerGroup"), BYTES(PRODUCER_GROUP));
    frame_add(writer, BYTES("topic"), send->topic);
    frame_add_text(writer, BYTES("bname"), send->broker_name);
    struct bytes rest = send->request.properties;
    for (struct property field; properties_next(&rest, &field);)
        frame_add(writer, field.name, field.value);
}

/* RocketMQ answers a cancel once it has queued it, and may fire a timer that is nearly due all the
 * same. Returns the error for such a success, made in `doubt`, or NULL. */
static const struct due_error *check_late_recall(const struct send *send,
                                                 struct due_error *uncertain)
{
    if (send->request.code != REQUEST_RECALL ||
        connection_server_kind(send->call.connection) >= SERVER_DUEMQ)
        return NULL;
    struct clock clock = clock_real();
    if (clock_wall_ms(&clock) + RECALL_MARGIN_MS <= send->request.recalled_due_ms)
        return NULL;
    fail(uncertain, DUE_UNCERTAIN,
         "RocketMQ took the cancel, but may not stop a timer that is due within %d s",
         RECALL_MARGIN_MS / 1000);
    return uncertain;
}

/* Returns an error, made in `no_memory`, or NULL. */
static const struct due_error *copy_body(const struct send *send, const struct frame *response,
                                         struct due_error *no_memory)
{
    if (buffer_try_append(send->request.read_into, response->body))
        return NULL;
    fail_memory(no_memory);
    return no_memory;
}

static void on_outcome(struct call *call, const struct frame *response,
                       const struct due_error *error)
{
    struct send *send = CONTAINER_OF(call, struct send, call);
    struct due_error refusal;
    forget_latest(send);
    send->target->unanswered--;
    error = call_error(call, response, error, &refusal);
    if (!error) {
        connection_reset_breaker(call->connection);
        send->sender->last_error.status = DUE_OK;
        error = send->request.read_into ? copy_body(send, response, &refusal)
                                        : check_late_recall(send, &refusal);
        if (error)
            fail_send(send, error);
        else
            send->done(send, response, NULL);
        return;
    }
    if (send->request.read_into) {
        refusal = error_of_read(error);
        error = &refusal;
    }
    if (error->response_code != RESPONSE_ILLEGAL_MESSAGE && error->status != DUE_NOT_PENDING)
        send->sender->route_expiry_ms = 0; /* the route may be stale */
    bool is_recognised = send->wrote_resend_id && !send->outlasts_resend_id;
    bool repeats_in_doubt = error->status == DUE_UNCERTAIN &&
                            (send->request.is_cancel || is_recognised || may_fall_back(send));
    if (repeats_in_doubt && is_recognised)
        call->requirement = (struct requirement){SERVER_DUEMQ_RESEND_IDS, "a second attempt"};
    send->in_doubt |= repeats_in_doubt;
    /* A send that could not be written for lack of memory has been overtaken by the sends queued
     * behind it, so it is not retried. */
    if (send->is_overtaken || error->status == DUE_SYSTEM ||
        (!error->retriable && !repeats_in_doubt)) {
        fail_send(send, error);
        return;
    }
    connection_back_off(call->connection);
    fail_because(&refusal, error, "the broker group \"%s\" did not serve it",
                 bytes_show(bytes_of_text(send->broker_name)).text);
    send->sender->last_error = refusal;
    if (send->request.route_key.kind == ROUTE_KEY_ANYWHERE && loop_now_ms() < send->deadline_ms)
        dispatch(send); /* to another broker: this one is backing off */
    else
        hold(send, &send->sender->returned);
    look_up_elsewhere(send->sender);
}

/* ---- The route ---- */

/* False if memory has run out. */
static bool adopt_route(struct topic_sender *sender, const struct route *route, bool is_default)
{
    if (!broker_selector_adopt(&sender->selector, route,
                               is_default ? NEW_TOPIC_QUEUES : ROUTE_QUEUES_MAX))
        return false;
    bool is_temporary = is_default;
    for (size_t i = 0; i < route->broker_count; i++)
        is_temporary |= !route->brokers[i].master;
    if (!is_temporary && sender->route_expiry_ms)
        sender->route_expiry_ms = sender->looked_up_ms + ROUTE_AGE_MS_MAX;
    return true;
}

/* There is no writable queue. Held sends fail at once, unless a later look-up may find one. */
static void lack_queues(struct topic_sender *sender, const struct due_error *lookup_error)
{
    struct due_error error;
    if (!lookup_error)
        fail(&error, DUE_DENIED, "none of its queues may be written");
    else if (lookup_error->status == DUE_NOT_FOUND)
        fail(&error, DUE_NOT_FOUND, "there is no such topic, and no broker creates topics");
    else
        error = *lookup_error;

    sender->last_error = error;
    if (error.retriable)
        return;
    struct link sends;
    take_held(sender, &sends);
    for (struct send *send; (send = release(&sends));)
        fail_send(send, &error);
}

/* A failed look-up leaves the old route in use. */
static void on_route(struct lookup *lookup, struct route *route, const struct due_error *error)
{
    struct topic_sender *sender = CONTAINER_OF(lookup, struct topic_sender, lookup);
    bool is_default = lookup->topic != sender->topic;
    if (error && error->status == DUE_NOT_FOUND && !is_default) {
        lookup_start(lookup, sender->client, DEFAULT_TOPIC);
        return;
    }
    struct due_error no_memory;
    if (route && !adopt_route(sender, route, is_default)) {
        fail_memory(&no_memory);
        error = &no_memory;
    }
    free(route);
    if (sender->selector.queue_count == 0)
        lack_queues(sender, error);
    else
        dispatch_held(sender);
}

/* Runs every REVIEW_MS while sends are in flight or held. A connection is abandoned only if it
 * has stalled and the route names another master: a stalled master may just be slow, and a route
 * may be stale. With both, no response will come, and waiting would delay the sends that the new
 * master can take. */
static void review(struct loop_timer *timer)
{
    struct topic_sender *sender = CONTAINER_OF(timer, struct topic_sender, review);
    bool awaits_answers = false;
    bool has_stalled_master = false;
    LIST_EACH (target, &sender->selector.all, struct send_target, link) {
        if (send_target_is_stalled(target) && send_target_has_moved(target)) {
            name_servers_avoid(&sender->client->name_servers, target->last_used);
            connection_abandon(target->last_used);
        }
        awaits_answers |= target->unanswered > 0;
        has_stalled_master |= send_target_is_stalled(target);
    }
    if (awaits_answers || holds_any(sender))
        loop_arm_within(sender->client->loop, timer, REVIEW_MS);
    dispatch_held(sender);
    if (has_stalled_master || holds_any(sender) || sender->has_expired_send)
        look_up_elsewhere(sender);
    sender->has_expired_send = false;
}

/* ---- The set ---- */

/* NULL if memory has run out. */
static struct topic_sender *get_topic_sender(struct topic_senders *senders, struct bytes topic)
{
    struct topic_sender *sender;
    HASH_FIND(hh, senders->by_topic, topic.data, topic.size, sender);
    if (sender)
        return sender;

    sender = TRY_NEW(struct topic_sender);
    if (!sender)
        return NULL;
    ASSERT(topic.size <= TOPIC_BYTES_MAX);
    memcpy(sender->topic, topic.data, topic.size);
    sender->client = senders->client;
    sender->attempt_timeout_ms = senders->attempt_timeout_ms;
    sender->lookup.done = on_route;
    sender->review.fire = review;
    /* Start at a random queue, or every short-lived producer would send to the first. */
    broker_selector_init(&sender->selector, senders->tiers, senders->client->random >> 32);
    list_init(&sender->returned);
    list_init(&sender->held);
    HASH_ADD_KEYPTR(hh, senders->by_topic, sender->topic, topic.size, sender);
    if (sender->hh.tbl)
        return sender;
    free(sender);
    return NULL;
}

void topic_senders_send(struct topic_senders *senders, struct send *send)
{
    struct topic_sender *sender = get_topic_sender(senders, send->topic);
    if (!sender) {
        struct due_error error;
        fail_memory(&error);
        fail_send(send, &error);
        return;
    }
    struct clock clock = clock_real();
    send->sender = sender;
    send->is_latest = send->is_overtaken = false;
    if (!send->request.born_ms)
        send->request.born_ms = clock_wall_ms(&clock);
    send->outlasts_resend_id = send->deadline_ms > loop_now_ms() + RESEND_MS_MAX;
    send->expiry.fire = on_expiry;
    send->call.code = send->request.code;
    bool has_fields =
        send->call.code == REQUEST_RECALL || is_move(send->call.code) || send->request.read_into;
    send->call.write = has_fields ? write_fields : write_send;
    send->call.done = on_outcome;
    send->call.needs_commit = !send->request.read_into;
    send->call.not_pending_code = send->request.not_pending_code;
    send->call.requirement = send->request.requirement;
    send->call.payload_bytes = send->request.properties.size + send->request.body.size;

    if (sender->selector.queue_count == 0 || loop_now_ms() >= sender->route_expiry_ms)
        look_up(sender);
    if (!wheel_timer_armed(&sender->review.wheel_timer))
        loop_arm_within(senders->client->loop, &sender->review, REVIEW_MS);
    dispatch(send);
}

void topic_senders_deinit(struct topic_senders *senders)
{
    struct topic_sender *all = senders->by_topic;
    HASH_CLEAR(hh, senders->by_topic);
    HASH_EACH (sender, all) {
        ASSERT(!holds_any(sender));
        lookup_cancel(&sender->lookup);
        loop_disarm(senders->client->loop, &sender->review);
        broker_selector_deinit(&sender->selector);
        free(sender);
    }
}
