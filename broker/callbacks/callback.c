#include "broker/callbacks/callback.h"

#include "base/memory.h"
#include "broker/callbacks/request.h"
#include "broker/ops/consume/group_settings.h"
#include "broker/ops/consume/pop.h"
#include "broker/ops/consume/reset_offsets.h"
#include "proto/model/placement.h"
#include "proto/model/properties.h"

enum {
    INVISIBLE_MARGIN_MS = 5000, /* beyond the timeout: for waiting, and for the acknowledgement */
    WAITING_MS_MAX = 3000,
    AHEAD_PERIOD_MS = 250,
    AHEAD_MESSAGES_MAX = 1024,
    PACED_AHEAD_MS = 500, /* with a rate: how early it pops, and how much */
    JITTER_DIVISOR = 4,   /* a back-off is longer by up to this part of it */
    POP_WAIT_MS = 5000,
    AFTER_REFUSAL_MS = 500,
    RETRY_CALL_MS = 5, /* after OP_RETRY, if nothing else wakes the loop */
    COMPLAINT_INTERVAL_MS = 10000,

    /* These bound one step's work, so that timers and clients are not kept waiting. */
    STEP_POPS_MAX = 4,
    STEP_ENCODED_BYTES_MAX = 1 * MIB,
};

/* A message from its pop until its acknowledgement or its new invisible time. */
struct held_message {
    struct link link;
    struct callback *callback;
    struct receipt_handle receipt;
    uint64_t pop_position; /* the log must be committed this far before it is posted */
    uint64_t give_back_ms;
    uint64_t id_hash;

    /* While it waits, the bytes of `delivery`; while it is posted, those of `post`. */
    struct buffer bytes;
    struct delivery delivery;
    struct post post;
    uint32_t failure_count; /* the retries that it has used up */

    /* Once it has ended. */
    bool taken;
    uint64_t back_off_ms;
    struct post_failure failure; /* empty unless it was posted and not taken */
};

static uint64_t now_ms(const struct callback *callback)
{
    return clock_monotonic_ms(callback->context->options.clock);
}

static void complain(struct callback *callback, const char *what, const char *cause)
{
    if (now_ms(callback) < callback->next_complaint_ms)
        return;
    callback->next_complaint_ms = now_ms(callback) + COMPLAINT_INTERVAL_MS;
    log_event(callback->context->options.logger, LOG_WARNING, "callback %s %s: %s",
              callback->config.name, what, cause);
}

/* ---- Held messages ---- */

static bool has_room(const struct callback *callback, size_t bytes)
{
    const struct callback_context *context = callback->context;
    return context->held_bytes < context->budget_bytes ||
           bytes < minus_u64(context->share_bytes, callback->held_bytes);
}

/* Takes `bytes` in place of those that the message had. */
static void set_bytes(struct held_message *message, struct buffer bytes)
{
    struct callback *callback = message->callback;
    callback->held_bytes += bytes.size - message->bytes.size;
    callback->context->held_bytes += bytes.size - message->bytes.size;
    buffer_deinit(&message->bytes);
    message->bytes = bytes;
}

static void hold_message(struct callback *callback, struct delivery delivery,
                         struct receipt_handle receipt, uint64_t pop_position)
{
    struct message *content = &delivery.message;
    struct buffer bytes = {0};
    buffer_reserve(&bytes, delivery.topic.size + content->properties.size + content->body.size);
    struct bytes *parts[] = {&delivery.topic, &content->properties, &content->body};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_append(&bytes, *parts[i]);
        parts[i]->data = bytes.data + bytes.size - parts[i]->size;
    }

    struct held_message *message = NEW(struct held_message);
    *message = (struct held_message){
        .callback = callback,
        .receipt = receipt,
        .pop_position = pop_position,
        .give_back_ms = now_ms(callback) + WAITING_MS_MAX,
        .id_hash = placement_hash(properties_find(content->properties, BYTES(PROPERTY_UNIQUE_KEY))),
        .delivery = delivery,
        .post.config = &callback->config,
        /* A message can arrive with a count from elsewhere, and must be posted all the same. */
        .failure_count = (uint32_t)min_u64(content->reconsume_times, callback->config.retries),
    };
    set_bytes(message, bytes);
    list_push(&callback->waiting, &message->link);
    callback->held_count++;
}

static void end_message(struct held_message *message)
{
    set_bytes(message, (struct buffer){0});
    link_remove(&message->link);
    list_push(&message->callback->ended, &message->link);
}

static void drop_message(struct held_message *message)
{
    set_bytes(message, (struct buffer){0});
    link_remove(&message->link);
    message->callback->held_count--;
    free(message);
}

/* ---- The session ---- */

static struct callback *callback_of(struct op_session *session)
{
    return CONTAINER_OF(session, struct callback, session);
}

static void refuse(const struct op_caller *caller, const struct op_refusal *refusal,
                   uint64_t wait_position)
{
    (void)wait_position;
    struct callback *callback = callback_of(caller->session);
    if (caller->tag == OP_RESET_OFFSETS && refusal->error->reason == REASON_NO_TOPIC) {
        callback->start_ms = 0; /* there is nothing to skip */
        callback->popping = false;
        return;
    }
    if (ops_serving(callback->context->options.ops) && !callback->stopping)
        complain(callback, "is refused by the broker", error_line(refusal->error).text);
    if (caller->tag == OP_ACK || caller->tag == OP_EXTEND)
        return; /* the message comes again when its invisible time ends */

    /* An operator may have deleted the consumer group, or replaced all its settings. */
    callback->has_set_retries = false;
    callback->popping = false;
    callback->next_pop_ms = now_ms(callback) + AFTER_REFUSAL_MS;
}

static void retain(struct op_session *session)
{
    callback_of(session)->reference_count++;
}

static void release(struct op_session *session)
{
    callback_of(session)->reference_count--;
}

/* A callback that may not post still pops once a day, with no room for a message. That shows that
 * its consumer group reads the topic, so that the messages are kept for it. */
static bool is_idle(const struct callback *callback)
{
    return callback->config.paused == CHOICE_YES || callback->is_blocked;
}

/* Never OUTPUT_ROOM_LATER, which would make other consumers queue behind a slow URL. */
static enum output_room room_for(struct op_session *session, size_t bytes)
{
    struct callback *callback = callback_of(session);
    if (callback->stopping || is_idle(callback))
        return OUTPUT_ROOM_NONE;
    bool fits = has_room(callback, bytes);
    callback->wanted_bytes = fits ? 0 : bytes;
    return fits ? OUTPUT_ROOM : OUTPUT_ROOM_NONE;
}

static const struct op_front_end front_end = {
    .refuse = refuse,
    .retain = retain,
    .release = release,
    .room_for = room_for,
};

static struct op_request request_for(const struct callback *callback, enum op_id op)
{
    return (struct op_request){op, bytes_of_text(callback->config.topic),
                               bytes_of_text(callback->config.name)};
}

/* A callback has every right, since only the operator can make one. */
static enum op_progress call(struct callback *callback, const struct op_request *request,
                             op_encoder *take_result)
{
    struct op_caller caller = {
        .session = &callback->session,
        .principal = {.ip = IP_LOOPBACK, .knows_secret = true},
        .encode = take_result,
        .tag = request->op,
    };
    return ops_call(callback->context->options.ops, &caller, request);
}

static void ignore_result(const struct op_caller *caller, const void *result,
                          uint64_t wait_position)
{
    (void)caller, (void)result, (void)wait_position;
}

/* ---- Popping ---- */

static struct recent_rate rate_at(struct recent_rate rate, uint64_t time_ms)
{
    uint64_t period = time_ms / AHEAD_PERIOD_MS;
    if (period == rate.period)
        return rate;
    return (struct recent_rate){period, 0, period == rate.period + 1 ? rate.count : 0};
}

static uint64_t concurrency_now(const struct callback *callback)
{
    return callback->target->circuit.is_open ? 1 : callback->concurrency;
}

/* Between posts, at this broker group's share of the rate; 0 without a rate. */
static uint64_t interval_us(const struct callback *callback)
{
    uint64_t rate = callback->config.rate;
    if (!rate)
        return 0;
    return (ops_callback_sharers(callback->context->options.ops) * SECOND_MS * 1000 + rate - 1) /
           rate;
}

/* How many more messages may wait, so that the rate keeps none waiting for long. */
static uint64_t paced_count(const struct callback *callback)
{
    uint64_t interval = interval_us(callback);
    if (!interval)
        return UINT64_MAX;
    return minus_u64(max_u64((uint64_t)PACED_AHEAD_MS * 1000 / interval, 1),
                     callback->held_count - callback->posting_count);
}

static uint64_t ahead_count(const struct callback *callback)
{
    if (callback->target->circuit.is_open)
        return 0;
    struct recent_rate taken = rate_at(callback->taken, now_ms(callback));
    return min_u64(max_u64(taken.count, taken.previous_count), AHEAD_MESSAGES_MAX);
}

/* How many messages the next pop should ask for; 0 if there should be none. */
static uint64_t pop_count(const struct callback *callback)
{
    if (callback->popping || callback->stopping || !ops_serving(callback->context->options.ops) ||
        !has_room(callback, callback->wanted_bytes))
        return 0;
    uint64_t ahead = ahead_count(callback);
    uint64_t count = minus_u64(concurrency_now(callback) + ahead, callback->held_count);
    count = min_u64(count, paced_count(callback));
    /* While plenty are waiting, it is cheaper to pop a whole batch later. */
    return count >= min_u64(ahead / 2, POP_MESSAGES_MAX) ? count : 0;
}

static uint64_t pop_at_ms(const struct callback *callback)
{
    const struct callback_target *target = callback->target;
    if (!pop_count(callback))
        return NEVER;
    return max_u64(max_u64(callback->next_pop_ms, target_resume_ms(target)),
                   minus_u64(target_paced_ms(target), PACED_AHEAD_MS));
}

static void take_popped(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    struct callback *callback = callback_of(caller->session);
    const struct pop_response *response = result;
    callback->popping = false;
    if (is_idle(callback))
        callback->next_pop_ms = now_ms(callback) + DAY_MS;
    for (size_t i = 0; i < response->messages.count; i++) {
        struct delivery delivery = message_batch_get(&response->messages, i);
        hold_message(callback, delivery, pop_receipt(response, &delivery), wait_position);
    }
}

static void take_retries_set(const struct op_caller *caller, const void *result,
                             uint64_t wait_position)
{
    (void)result, (void)wait_position;
    callback_of(caller->session)->has_set_retries = true;
}

/* The consumer group's other settings, such as consumeEnable, are the operator's. */
static enum op_progress set_retries(struct callback *callback)
{
    struct set_group_settings_request request = {
        .head = {.op = OP_SET_GROUP_SETTINGS, .group = bytes_of_text(callback->config.name)},
        .settings.retries_max = (uint32_t)callback->config.retries,
        .which = GROUP_SETTING(retries_max),
    };
    return call(callback, &request.head, take_retries_set);
}

/* For a request whose answer may come on a later turn. */
static enum op_progress call_and_wait(struct callback *callback, const struct op_request *request,
                                      op_encoder *take_result)
{
    callback->popping = true;
    enum op_progress progress = call(callback, request, take_result);
    if (progress == OP_RETRY)
        callback->popping = false;
    return progress;
}

static void take_skipped(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    (void)result, (void)wait_position;
    struct callback *callback = callback_of(caller->session);
    callback->popping = false;
    callback->start_ms = 0;
}

/* It goes by time, so a crash before this, or a broker group that learns of the callback late,
 * skips nothing that came after the callback was made. */
static enum op_progress skip_to_start(struct callback *callback)
{
    struct reset_offsets_request request = {.head = request_for(callback, OP_RESET_OFFSETS),
                                            .queue = -1,
                                            .time_ms = callback->start_ms,
                                            .force = true};
    return call_and_wait(callback, &request.head, take_skipped);
}

static enum op_progress pop(struct callback *callback)
{
    struct pop_request request = {
        .head = request_for(callback, OP_POP),
        .filter = {FILTER_TAGS, bytes_of_text(callback->config.tags)},
        .queue = -1,
        .count_max = max_u64(pop_count(callback), 1),
        .wait_ms = is_idle(callback) ? 0 : POP_WAIT_MS,
        .invisible_ms = (int64_t)callback->config.timeout_ms + INVISIBLE_MARGIN_MS,
        .ignores_range = true,
        .subscribe = true,
        .spares_last_attempt = true,
    };
    return call_and_wait(callback, &request.head, take_popped);
}

static enum op_progress prepare_or_pop(struct callback *callback)
{
    if (!callback->has_set_retries)
        return set_retries(callback);
    if (callback->start_ms &&
        ops_callback_has_begun(callback->context->options.ops, &callback->config))
        callback->start_ms = 0;
    return callback->start_ms ? skip_to_start(callback) : pop(callback);
}

static void pop_more(struct callback *callback)
{
    for (int i = 0; i < STEP_POPS_MAX && pop_at_ms(callback) <= now_ms(callback); i++)
        if (prepare_or_pop(callback) == OP_RETRY)
            callback->next_pop_ms = now_ms(callback) + RETRY_CALL_MS;
}

/* ---- Posting ---- */

/* When the oldest waiting message may be posted. Encoding makes a message larger, so it needs room,
 * but one post is always allowed: only posts make room again. */
static uint64_t post_at_ms(const struct callback *callback)
{
    const struct ops *ops = callback->context->options.ops;
    const struct held_message *first = LIST_PEEK(&callback->waiting, struct held_message, link);
    const struct callback_target *target = callback->target;
    bool may_post = first && !is_idle(callback) && first->pop_position <= ops_committed(ops) &&
                    ops_serving(ops) && target->posting_count < concurrency_now(callback) &&
                    (callback->posting_count == 0 || has_room(callback, 0));
    return may_post ? max_u64(target_resume_ms(target), target_paced_ms(target)) : NEVER;
}

static void give_back_overdue(struct callback *callback)
{
    LIST_EACH (message, &callback->waiting, struct held_message, link) {
        if (!callback->stopping && now_ms(callback) < message->give_back_ms)
            return;
        end_message(message);
    }
}

static void begin_posts(struct callback *callback)
{
    const struct callbacks_options *options = &callback->context->options;
    for (size_t encoded_bytes = 0;
         encoded_bytes < STEP_ENCODED_BYTES_MAX && post_at_ms(callback) <= now_ms(callback);) {
        struct held_message *message = LIST_POP(&callback->waiting, struct held_message, link);
        set_bytes(message, request_encode(&message->post, &message->delivery,
                                          clock_wall_ms(options->clock)));
        encoded_bytes += message->bytes.size;
        list_push(&callback->posting, &message->link);
        callback->posting_count++;
        target_begin_post(callback->target, interval_us(callback), now_ms(callback));
        options->poster->submit(options->poster, &message->post);
    }
}

static void log_outcome(struct callback *callback, const struct held_message *message,
                        bool was_open)
{
    const struct logger *logger = callback->context->options.logger;
    const char *name = callback->config.name;
    if (was_open && !callback->target->circuit.is_open)
        log_event(logger, LOG_INFO, "callback %s goes on", name);
    if (message->taken)
        return;

    const char *cause = message->failure.text;
    if (!was_open && callback->target->circuit.is_open)
        log_event(logger, LOG_WARNING, "callback %s is paused until its URL answers: %s", name,
                  cause);
    complain(callback, "has failed", cause);
}

/* The jitter keeps messages that failed together from coming back together. */
static uint64_t choose_back_off_ms(const struct held_message *message, struct verdict verdict)
{
    const struct callback *callback = message->callback;
    uint64_t failures =
        max_u64(message->delivery.message.reconsume_times, verdict.unanswered_tries);
    uint64_t wait_ms =
        min_u64(callback->config.back_off_ms << min_u64(failures, 32), CALLBACK_BACK_OFF_MS_MAX);
    wait_ms += ops_random_below(callback->context->options.ops, wait_ms / JITTER_DIVISOR + 1);
    return max_u64(wait_ms, message->post.retry_after_ms);
}

void callback_end_post(struct post *post)
{
    struct held_message *message = CONTAINER_OF(post, struct held_message, post);
    struct callback *callback = message->callback;
    struct callback_target *target = callback->target;
    bool was_open = target->circuit.is_open;
    struct verdict verdict = target_end_post(target, post, message->id_hash, now_ms(callback));

    message->taken = post_outcome_of(post->status) == POST_TAKEN;
    if (!message->taken) {
        message->failure_count += verdict.uses_retry;
        message->back_off_ms = choose_back_off_ms(message, verdict);
        message->failure = post_failure_of(post, clock_wall_ms(callback->context->options.clock));
        target->last_failure = message->failure;
    }
    callback->taken = rate_at(callback->taken, now_ms(callback));
    callback->taken.count += message->taken;
    callback->posting_count--;
    log_outcome(callback, message, was_open);
    end_message(message);
}

/* ---- Acknowledging and retrying ---- */

union settle_request {
    struct op_request head;
    struct ack_request ack;
    struct extend_request extend;
};

static union settle_request settle_request_for(const struct held_message *message)
{
    if (message->taken)
        return (union settle_request){
            .ack = {request_for(message->callback, OP_ACK), message->receipt}};
    return (union settle_request){.extend = {request_for(message->callback, OP_EXTEND),
                                             message->receipt, (int64_t)message->back_off_ms,
                                             .ignores_range = true,
                                             .failure_count = &message->failure_count,
                                             .reason = bytes_of_text(message->failure.text)}};
}

/* A new invisible time is a copy of the message, so it can be put off while acknowledgements are
 * not. */
static void settle_ended(struct callback *callback)
{
    bool acks_wait = false;
    bool extensions_wait = false;
    LIST_EACH (message, &callback->ended, struct held_message, link) {
        union settle_request request = settle_request_for(message);
        bool *must_wait = message->taken ? &acks_wait : &extensions_wait;
        *must_wait = *must_wait || call(callback, &request.head, ignore_result) == OP_RETRY;
        if (*must_wait)
            ops_prefetch(callback->context->options.ops, &request.head);
        else
            drop_message(message);
    }
    callback->next_settle_ms =
        list_empty(&callback->ended) ? NEVER : now_ms(callback) + RETRY_CALL_MS;
}

/* ---- The whole ---- */

struct callback *callback_create(struct callback_context *context,
                                 const struct callback_config *config,
                                 const struct callback *replacing)
{
    struct callback *callback = NEW(struct callback);
    struct address loopback = {.ip = IP_LOOPBACK};
    struct error ignored;
    callback->config = *config;
    callback->is_blocked =
        ops_check_callback_host(context->options.ops, config, &ignored) != STATUS_OK;
    if (config->start == CALLBACK_FROM_NOW)
        callback->start_ms = config->origin == CALLBACK_OF_REQUEST
                                 ? config->created_ms
                                 : clock_wall_ms(context->options.clock);
    callback->target = replacing ? replacing->target : NEW(struct callback_target);
    callback->target->user_count++;
    if (replacing && strcmp(replacing->config.url, config->url) != 0)
        target_start_afresh(callback->target);
    callback->context = context;
    callback->session =
        (struct op_session){.front_end = &front_end, .local = loopback, .peer = loopback};
    callback->next_settle_ms = NEVER;
    list_init(&callback->waiting);
    list_init(&callback->posting);
    list_init(&callback->ended);
    op_session_open(context->options.ops, &callback->session);
    return callback;
}

void callback_close(struct callback *callback)
{
    op_session_close(callback->context->options.ops, &callback->session);
    list_splice(&callback->ended, &callback->waiting);
    list_splice(&callback->ended, &callback->posting);
    LIST_EACH (message, &callback->ended, struct held_message, link)
        drop_message(message);
}

void callback_destroy(struct callback *callback)
{
    ASSERT(callback->held_count == 0);
    if (--callback->target->user_count == 0)
        free(callback->target);
    free(callback);
}

/* Posts go first, so that the poster's thread works while the event loop does the rest. */
void callback_step(struct callback *callback)
{
    give_back_overdue(callback);
    begin_posts(callback);
    settle_ended(callback);
    pop_more(callback);
}

uint64_t callback_next_ms(const struct callback *callback)
{
    const struct held_message *first = LIST_PEEK(&callback->waiting, struct held_message, link);
    uint64_t next_ms = min_u64(post_at_ms(callback), pop_at_ms(callback));
    if (first)
        next_ms = min_u64(next_ms, callback->stopping ? 0 : first->give_back_ms);
    return min_u64(next_ms, callback->next_settle_ms);
}
