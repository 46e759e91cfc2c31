#include "broker/core/timers/produce.h"

#include <inttypes.h>

#include "broker/clock/delay_stamps.h"
#include "broker/core/consume/groups.h"
#include "broker/core/consume/locks.h"
#include "broker/core/consume/message_state.h"
#include "broker/core/moves/ownership.h"
#include "broker/core/timers/batch_cancels.h"
#include "broker/core/timers/expiry.h"
#include "broker/core/timers/repeats.h"
#include "broker/core/timers/schedule.h"
#include "broker/core/timers/timer_ops.h"
#include "broker/core/topics.h"

enum {
    /* Format level 1 stores 32,767 bytes of properties, which must include the broker's own. */
    LEVEL_1_SENT_PROPERTIES_BYTES_MAX = 32000,
};

/* Where and when a message is going. Its properties are in the core's scratch. */
struct destination {
    const struct topic *topic;
    uint32_t queue;
    uint64_t now_ms;
    bool more;
    struct bytes user;
    const struct resend_id *resend_id; /* NULL for a message of the broker's own making */
};

static struct accepted append_message(struct core *core, struct destination to,
                                      struct message message, struct bytes tag)
{
    struct record record = {
        .type = RECORD_MESSAGE,
        .more = to.more,
        .topic = to.topic->id,
        .queue = to.queue,
        .offset = to.topic->queues.items[to.queue].end_offset,
        .time_ms = to.now_ms,
        .tag_hash = tag_hash(tag),
        .message = message,
    };
    core_append(core, &record);
    return (struct accepted){
        .queue = to.queue, .position = record.position, .offset = record.offset};
}

/* Clears the key for a new timer, and returns the event that the timer is to carry. */
static struct bytes claim_key(struct core *core, const struct destination *to,
                              const struct key_state *state, const struct schedule *schedule,
                              struct history_space *space)
{
    struct key_event event = {state->kind == KEY_PENDING ? KEY_EVENT_REPLACED : KEY_EVENT_SCHEDULED,
                              .user = to->user};
    resend_id_add_to(core, to->resend_id, schedule->unique_key, &event);
    if (event.digest.size)
        event.offset = to->topic->counts.accepted;
    if (!bytes_equal(handle_unique_key(schedule->unique_key), schedule->unique_key))
        event.unique_key = schedule->unique_key;
    struct bytes history = history_begin(core, to->topic, state, event, space);
    timer_ops_claim_key(core, to->topic, state);
    return history;
}

/* A time that is past still makes a timer, so that it follows those that fell due before it. */
static struct accepted append_timer(struct core *core, struct destination to,
                                    struct message message, const struct schedule *schedule)
{
    struct accepted accepted = {
        .delayed = true, .queue = to.queue, .offset = to.topic->counts.accepted};
    struct key_state state = {0};
    if (schedule->business_key.size)
        state = timer_ops_known_state(core, to.topic, schedule->business_key);
    accepted.kept = schedule->keep && state.kind == KEY_PENDING;
    if (accepted.kept) {
        accepted.timer = state.timer;
    } else {
        struct history_space history;
        struct timer timer = {
            .epoch = catalog_epoch(&core->store.catalog),
            .queue = to.queue,
            .tag_hash = tag_hash(schedule->tag),
            .business_key = schedule->business_key,
            .repeats = schedule->repeats,
            .repeat = schedule->repeat,
            .stamp = schedule->stamp,
            .expire_ms = schedule->expire_ms,
            .schedule_hash = schedule->hash,
            .message = message,
        };
        if (schedule->business_key.size)
            timer.history = claim_key(core, &to, &state, schedule, &history);
        if (schedule->relative)
            timer.stamp = delay_stamp(core, to.now_ms);
        core_stage_timer(core, timer, schedule->due_ms);
        struct record record = {.more = to.more,
                                .topic = to.topic->id,
                                .key.due_ms = max_u64(schedule->due_ms, to.now_ms)};
        accepted.timer = core_append_staged(core, &record);
    }
    accepted.position = accepted.timer.key.id;
    return accepted;
}

static struct accepted append(struct core *core, struct destination to, struct message message,
                              const struct schedule *schedule)
{
    ASSERT(to.topic);
    message.properties = buffer_bytes(&core->properties);
    return schedule->delayed ? append_timer(core, to, message, schedule)
                             : append_message(core, to, message, schedule->tag);
}

/* Leaves the properties to deliver in the core's scratch. */
static enum status examine(struct core *core, const struct message *message, uint64_t now_ms,
                           struct schedule *schedule, struct error *error)
{
    if (message->body.size > BODY_BYTES_MAX)
        return error_set(error, STATUS_INVALID, "a body of %zu bytes is over the limit of %d",
                         message->body.size, BODY_BYTES_MAX);
    if (message->system_flag & MESSAGE_TRANSACTION_MASK)
        return error_set(error, STATUS_INVALID,
                         "the message is flagged as a transaction, but " PROPERTY_TRANSACTION
                         " is not true");
    if (message->properties.size > LEVEL_1_SENT_PROPERTIES_BYTES_MAX &&
        core_format_level(core) < FORMAT_LEVEL_2) {
        error_set(error, STATUS_INVALID,
                  "properties of %zu bytes are over the limit of %d, which holds while a node of "
                  "the group runs an older release",
                  message->properties.size, LEVEL_1_SENT_PROPERTIES_BYTES_MAX);
        return error_hint(error, "upgrade the node that \"duectl health\" names");
    }
    core->properties.size = 0;
    return schedule_read(message->properties, now_ms, &core->zones, &core->settings->delay_levels,
                         schedule, &core->properties, error);
}

/* The checks that depend on settings, which may change before a transaction is committed. */
static enum status check_new(struct core *core, struct schedule *schedule, uint64_t now_ms,
                             struct error *error)
{
    if (schedule->timed && !schedule->level)
        TRY(schedule_check_delay(core->settings, schedule->due_ms, now_ms, error));
    return repeats_check_new(core, schedule, error);
}

static struct accepted accepted_before(const struct key_event *first, struct bytes business_key)
{
    return (struct accepted){
        .delayed = first->origin.due_ms != 0,
        .kept = first->kept,
        .duplicate = true,
        .queue = first->queue,
        .position = first->origin.id,
        .offset = first->offset,
        .unique_key = first->kept && first->id.size ? first->id : first->unique_key,
        .timer = {first->origin, first->origin, first->epoch, first->queue, first->repeats,
                  handle_unique_key(first->unique_key), business_key, first->home},
    };
}

/* OK once it is known whether the message's key is pending, and whether it is a resend. */
static enum status look_up(struct core *core, const struct send *send, struct outgoing *outgoing,
                           const struct schedule *schedule, struct error *error)
{
    if (!schedule->business_key.size && !schedule->id.size && send->unique_key_ids != UNIQUE_KEY_ID)
        return STATUS_OK;
    struct key_state state = {0};
    struct key_event first;
    struct timer_selector selector =
        timer_selector_of_key(core, send->topic_name, schedule->business_key, (struct bytes){0});
    if (schedule->business_key.size)
        TRY(timer_ops_key_state(core, &selector, &state, error));
    outgoing->resend_id = resend_id_of(core, &outgoing->message, schedule, send->unique_key_ids);
    TRY(resends_find(core, selector.topic, &outgoing->resend_id, &state, schedule->keep, &first,
                     error));
    if (first.kind != KEY_EVENT_NONE) {
        outgoing->accepted = accepted_before(&first, schedule->business_key);
        outgoing->key_use.action = KEY_UNUSED;
    }
    return STATUS_OK;
}

/* Whether what the message asks for goes with the way in which it was sent. */
static enum status check_combination(const struct send *send, const struct message *message,
                                     const struct schedule *schedule, struct error *error)
{
    if (send->batch && message_is_half(message))
        return error_set(error, STATUS_INVALID,
                         "a transaction cannot be in a batch; send it by itself");
    if (send->at_once &&
        (send->batch || schedule->delayed || schedule->cancel_key.size || message_is_half(message)))
        return error_set(error, STATUS_INVALID,
                         "a reply cannot be delayed, keyed, batched, a cancel or a transaction");
    if (send->at_once && schedule->id.size)
        return error_set(error, STATUS_INVALID, "a reply cannot have a " PROPERTY_DUE_ID);
    return STATUS_OK;
}

static struct bytes cancel_id_of(const struct schedule *schedule)
{
    return schedule->id.size ? schedule->id : schedule->unique_key;
}

static struct key_use key_use_of(const struct schedule *schedule)
{
    if (schedule->cancel_key.size)
        return (struct key_use){KEY_CANCELS, schedule->cancel_key, cancel_id_of(schedule)};
    return (struct key_use){schedule->business_key.size ? KEY_SCHEDULES : KEY_UNUSED,
                            .key = schedule->business_key};
}

/* Checks every message and looks up every new timer's key, so that nothing can fail afterwards. It
 * goes backwards, leaving the first examined: the usual single message is read only once. */
static enum status examine_all(struct core *core, const struct send *send, uint64_t now_ms,
                               struct schedule *first, struct error *error)
{
    bool waits = false;
    for (size_t i = send->count; i-- > 0;) {
        enum status status = examine(core, &send->messages[i].message, now_ms, first, error);
        if (status == STATUS_OK)
            status = check_combination(send, &send->messages[i].message, first, error);
        /* A transaction's message was checked when it began. */
        if (status == STATUS_OK && !send->validated_ms)
            status = check_new(core, first, now_ms, error);
        if (status == STATUS_OK)
            status = resends_check(core, first, error);
        send->messages[i].key_use = key_use_of(first);
        struct bytes key = send->messages[i].key_use.key;
        if (status == STATUS_OK && key.size)
            TRY(topic_check_key(core, send->topic_name, key, error));
        if (status == STATUS_OK)
            status = look_up(core, send, &send->messages[i], first, error);
        if (status == STATUS_OK && first->update)
            status = schedule_find_kept(core, send->topic_name, first,
                                        &send->messages[i].kept_times, error);

        waits |= status == STATUS_WOULD_BLOCK;
        if (status != STATUS_OK && status != STATUS_WOULD_BLOCK)
            return send->batch ? error_wrap(error, "message %zu of the batch", i + 1) : status;
    }
    return waits ? STATUS_WOULD_BLOCK : STATUS_OK;
}

static enum status examine_batch(struct core *core, const struct send *send, uint64_t now_ms,
                                 struct schedule *common, struct error *error)
{
    TRY(examine(core, &(struct message){.properties = send->batch_properties}, now_ms, common,
                error));
    if (common->business_key.size || common->cancel_key.size || common->id.size ||
        common->expire_ms || common->jitter_ms)
        return error_set(error, STATUS_INVALID,
                         "DUE_* properties belong on the messages of a batch, not on the batch");
    return check_new(core, common, now_ms, error);
}

/* A consumer whose request for a retry failed sends the message to the retry topic itself. An
 * orderly one retries by itself, and does so only when it has given up. */
static bool is_exhausted_retry(const struct core *core, const struct send *send)
{
    if (!bytes_start_with(send->topic_name, BYTES(RETRY_TOPIC_PREFIX)) ||
        send->topic_name.size > TOPIC_BYTES_MAX || send->validated_ms)
        return false;
    struct bytes group = bytes_after(send->topic_name, strlen(RETRY_TOPIC_PREFIX));
    return retries_exhausted(core, group, send->messages[0].message.reconsume_times,
                             send->reconsume_times_max) ||
           locks_held(core, group);
}

static enum status choose_queue(struct core *core, struct bytes name, struct send *send,
                                struct destination *to, struct error *error)
{
    struct topic *topic;
    TRY(backpressure_check_disk(&core->backpressure, error));
    send->topic_at_fault = true;
    TRY(topic_ensure(core, name, send->queues_if_new, &topic, error));
    if (send->validated_ms)
        send->queue %= (int64_t)max_u64(topic->config.read_queues, topic->config.write_queues);
    else if (!(topic->config.permissions & PERMISSION_WRITE))
        return error_set(error, STATUS_DENIED, "topic %.*s is not writable", BYTES_ARG(name));

    if (send->queue < 0)
        send->queue = (int64_t)random_below(&core->random, topic->config.write_queues);
    if (send->queue >= (int64_t)max_u64(topic->config.read_queues, topic->config.write_queues))
        return error_set(error, STATUS_INVALID, "topic %.*s has no queue %" PRId64 ", only %u",
                         BYTES_ARG(name), send->queue, topic->config.write_queues);
    send->topic_at_fault = false;
    send->topic = to->topic = topic;
    to->queue = (uint32_t)send->queue;
    return STATUS_OK;
}

static enum status cancel(struct core *core, struct send *send, const struct schedule *schedule,
                          struct error *error)
{
    struct timer_selector selector =
        timer_selector_of_key(core, send->topic_name, schedule->cancel_key, cancel_id_of(schedule));
    selector.user = send->user;
    if (!selector.topic)
        TRY(topic_check_exists(core, send->topic_name, error));
    TRY(timer_ops_cancel(core, &selector, error));
    send->queue = send->queue < 0 ? 0 : send->queue;
    send->messages[0].accepted =
        (struct accepted){.position = store_end(&core->store), .unique_key = schedule->unique_key};
    return STATUS_OK;
}

static void cancel_in_batch(struct core *core, const struct send *send, struct outgoing *outgoing)
{
    const struct key_use *use = &outgoing->key_use;
    struct timer_selector selector =
        timer_selector_of_key(core, send->topic_name, use->key, use->request_id);
    selector.user = send->user;
    outgoing->accepted = (struct accepted){.position = store_end(&core->store)};
    if (use->action == KEY_CANCELS)
        timer_ops_cancel_atomic(core, &selector);
}

static bool uses_keys(const struct send *send)
{
    for (size_t i = 0; i < send->count; i++)
        if (send->messages[i].key_use.key.size)
            return true;
    return false;
}

static size_t count_cancels(const struct send *send)
{
    size_t count = 0;
    for (size_t i = 0; i < send->count; i++)
        count += send->messages[i].key_use.action == KEY_CANCELS;
    return count;
}

/* Chooses the topic and the queue for the messages. `dead` sends them to the dead-letter topic. */
static enum status find_destination(struct core *core, struct send *send, bool dead,
                                    struct destination *to, struct error *error)
{
    if (!bytes_start_with(send->topic_name, BYTES(RETRY_TOPIC_PREFIX)))
        return choose_queue(core, send->topic_name, send, to, error);

    /* Retention keeps retries and dead letters only for a group that exists. */
    struct bytes group_name = bytes_after(send->topic_name, strlen(RETRY_TOPIC_PREFIX));
    struct group *group;
    if (send->messages[0].message.reconsume_times)
        TRY(group_ensure(core, group_name, &group, error));
    if (!dead)
        return choose_queue(core, send->topic_name, send, to, error);
    struct topic_name dead_name = retries_topic_name(group_name, true);
    send->queue = -1;
    return choose_queue(core, topic_name_bytes(&dead_name), send, to, error);
}

/* A level that is left over from a delivery delays neither a retry nor a dead letter. But a stock
 * consumer that sends a retry itself sets the level of the back-off, which may be the same. */
static bool ignores_level(const struct send *send, const struct message *message,
                          const struct schedule *schedule)
{
    if (!schedule->level_is_leftover || !topic_is_for_group(send->topic_name))
        return false;
    return !bytes_start_with(send->topic_name, BYTES(RETRY_TOPIC_PREFIX)) ||
           schedule->level + 1 != FIRST_RETRY_LEVEL + (uint64_t)message->reconsume_times;
}

/* A new timer with a business key carries its resend id. Any other send's has its own record. */
static bool id_needs_record(const struct core *core, const struct destination *to,
                            const struct schedule *schedule)
{
    if (!to->resend_id->digest_size)
        return false;
    if (!schedule->business_key.size || !schedule->delayed)
        return true;
    if (!schedule->keep)
        return false;
    struct key_state state = timer_ops_known_state(core, to->topic, schedule->business_key);
    return state.kind == KEY_PENDING && !resend_made_pending(to->resend_id, &state);
}

static void record_id(struct core *core, const struct destination *to,
                      const struct accepted *accepted, struct bytes business_key)
{
    struct key_event event = {
        KEY_EVENT_SENT,
        .unique_key = accepted->kept ? accepted->timer.unique_key : accepted->unique_key,
        .queue = accepted->queue,
        .offset = accepted->offset,
        .origin =
            accepted->delayed ? accepted->timer.origin : (struct timer_key){0, accepted->position},
        .epoch = accepted->timer.epoch,
        .home = accepted->timer.home,
        .repeats = accepted->timer.repeats,
        .kept = accepted->kept,
    };
    resend_id_add_to(core, to->resend_id, event.unique_key, &event);
    /* No history shows this event, so it needs no id but that of the answer. */
    event.id = accepted->kept ? accepted->unique_key : (struct bytes){0};
    history_note(core, to->topic, business_key, event, to->more);
}

/* `schedule` and the core's scratch are as examine() has left them for this message. */
static struct accepted accept_message(struct core *core, struct destination to,
                                      struct message message, const struct schedule *schedule)
{
    /* A node of format level 1 would take the marker of a resent message for the user's own. */
    if (schedule->level && core_format_level(core) >= FORMAT_LEVEL_2)
        properties_append_i64(&core->properties, BYTES(PROPERTY_FIRED_LEVEL),
                              (int64_t)schedule->level);
    expiry_accept(core, to.topic, schedule, to.now_ms, &message);
    struct bytes unique_key =
        schedule->unique_key.size ? schedule->unique_key : core_add_unique_key(core);
    bool records_id = id_needs_record(core, &to, schedule);
    struct destination message_to = to;
    message_to.more |= records_id;
    struct accepted accepted = append(core, message_to, message, schedule);
    accepted.unique_key = unique_key;
    if (records_id)
        record_id(core, &to, &accepted, schedule->business_key);
    return accepted;
}

enum status produce(struct core *core, struct send *send, struct error *error)
{
    ASSERT(send->count > 0);
    struct destination to = {.now_ms = clock_wall_ms(core->clock),
                             .more = send->batch || send->validated_ms,
                             .user = send->user};
    struct schedule common = {0};
    struct schedule schedule = {0};
    if (send->batch)
        TRY(examine_batch(core, send, to.now_ms, &common, error));
    TRY(examine_all(core, send, send->validated_ms ? send->validated_ms : to.now_ms, &schedule,
                    error));
    if (schedule.cancel_key.size && !send->batch)
        return cancel(core, send, &schedule, error);
    if (send->messages[0].accepted.duplicate && !send->batch) {
        send->topic = catalog_topic_named(&core->store.catalog, send->topic_name);
        send->queue = send->messages[0].accepted.queue;
        return STATUS_OK;
    }

    if (!send->validated_ms && !uses_keys(send))
        TRY(ownership_check_unkeyed(core, send->topic_name, error));

    bool dead = is_exhausted_retry(core, send);
    size_t cancels = count_cancels(send);
    if (cancels && dead)
        return error_set(error, STATUS_INVALID,
                         "a batch of dead letters cannot hold a " PROPERTY_DUE_CANCEL);
    if (cancels)
        TRY(batch_cancels_check(core, send, error));
    /* Cancels alone need no queue, so they work on a full disk, as a single one does. */
    if (cancels < send->count)
        TRY(find_destination(core, send, dead, &to, error));
    else if (send->queue < 0)
        send->queue = 0;

    for (size_t i = 0; i < send->count; i++) {
        struct outgoing *outgoing = &send->messages[i];
        enum status status =
            i ? examine(core, &outgoing->message, to.now_ms, &schedule, error) : STATUS_OK;
        ASSERT(status == STATUS_OK);
        /* An entry without a key may be a resend of an earlier one in the same batch. */
        if (i && !schedule.business_key.size && !outgoing->accepted.duplicate)
            look_up(core, send, outgoing, &schedule, error);
        if (outgoing->accepted.duplicate)
            continue;
        to.resend_id = &outgoing->resend_id;
        if (schedule.cancel_key.size) {
            cancel_in_batch(core, send, outgoing);
            continue;
        }
        if (ignores_level(send, &outgoing->message, &schedule)) {
            schedule.due_ms = schedule.repeat.planned_ms = to.now_ms;
            schedule.relative = false;
        }
        if (common.timed && !schedule.timed) {
            schedule.due_ms = schedule.repeat.planned_ms = common.due_ms;
            schedule.relative = common.relative;
            schedule.level = common.level;
        }
        schedule.delayed = (schedule.delayed || common.timed) && !dead;
        schedule_settle(core, &schedule, &outgoing->kept_times);
        message_state_note_sent(core, send->topic_name, &outgoing->message, dead);
        outgoing->accepted = accept_message(core, to, outgoing->message, &schedule);
    }
    /* Any entry may have been dropped in favour of a pending one, the last too. */
    if (send->batch)
        core_append(core, &(struct record){.type = RECORD_END});
    return STATUS_OK;
}

enum status produce_validate(struct core *core, struct send *send, struct error *error)
{
    struct destination to = {.now_ms = clock_wall_ms(core->clock)};
    struct schedule schedule = {0};
    TRY(examine(core, &send->messages[0].message, to.now_ms, &schedule, error));
    TRY(check_new(core, &schedule, to.now_ms, error));
    TRY(resends_check(core, &schedule, error));
    if (send->batch || schedule.cancel_key.size)
        return error_set(error, STATUS_INVALID,
                         "a transaction cannot be a batch or a " PROPERTY_DUE_CANCEL);
    if (schedule.business_key.size)
        TRY(topic_check_key(core, send->topic_name, schedule.business_key, error));
    else
        TRY(ownership_check_unkeyed(core, send->topic_name, error));
    return choose_queue(core, send->topic_name, send, &to, error);
}

void produce_atomic(struct core *core, const struct topic *topic, struct message message)
{
    struct destination to = {topic, 0, clock_wall_ms(core->clock), .more = true};
    append_message(core, to, message, properties_find(message.properties, BYTES(PROPERTY_TAGS)));
}

void produce_prefetch(struct core *core, struct bytes topic_name, const struct message *message,
                      enum unique_key_ids unique_key_ids)
{
    struct schedule schedule;
    struct error error;
    if (examine(core, message, clock_wall_ms(core->clock), &schedule, &error) != STATUS_OK)
        return;
    look_up(core, &(struct send){topic_name, .unique_key_ids = unique_key_ids},
            &(struct outgoing){.message = *message}, &schedule, &error);
    if (schedule.cancel_key.size && resends_check(core, &schedule, &error) == STATUS_OK) {
        struct timer_selector selector =
            timer_selector_of_key(core, topic_name, schedule.cancel_key, cancel_id_of(&schedule));
        timer_ops_prefetch_cancel(core, &selector);
    }
}

void produce_name_origin(struct core *core, struct bytes properties, const struct topic *source,
                         struct bytes group)
{
    struct topic_name retry_name = topic_name_for_group(BYTES(RETRY_TOPIC_PREFIX), group);
    struct bytes origin = properties_find(properties, BYTES(PROPERTY_RETRY_TOPIC));
    if (!origin.size || !bytes_equal(source->name, topic_name_bytes(&retry_name)))
        origin = source->name;
    core->properties.size = 0;
    properties_copy_without(&core->properties, properties, BYTES(PROPERTY_RETRY_TOPIC));
    properties_append(&core->properties, BYTES(PROPERTY_RETRY_TOPIC), origin);
}

/* The original's properties, with where it came from. */
static void write_retry_properties(struct core *core, const struct record *original,
                                   const struct topic *source, struct retry retry)
{
    struct buffer *out = &core->properties;
    struct bytes all = original->message.properties;
    produce_name_origin(core, all, source, retry.group);
    if (properties_find(all, BYTES(PROPERTY_ORIGIN_ID)).size == 0) {
        core->timer.size = 0;
        message_id_append(&core->timer, retry.store_address, original->position);
        properties_append(out, BYTES(PROPERTY_ORIGIN_ID), buffer_bytes(&core->timer));
    }
}

enum status produce_retry(struct core *core, const struct record *original, struct retry retry,
                          struct error *error)
{
    const struct topic *source = catalog_topic(&core->store.catalog, original->topic);
    if (!source)
        return error_set(error, STATUS_NOT_FOUND, "the message's topic has been deleted");
    if (source->internal)
        return error_set(error, STATUS_INVALID, "a popped message is retried by its receipt");

    struct message message = original->message;
    bool dead =
        retry.level < 0 || retries_exhausted(core, retry.group, message.reconsume_times + 1ULL,
                                             retry.reconsume_times_max);
    struct topic_name name = retries_topic_name(retry.group, dead);
    struct destination to = {.now_ms = clock_wall_ms(core->clock)};
    struct group *group;
    TRY(group_ensure(core, retry.group, &group, error));
    TRY(choose_queue(core, topic_name_bytes(&name), &(struct send){.queue = -1}, &to, error));

    struct schedule schedule = {.delayed = !dead,
                                .relative = true,
                                .tag = properties_find(message.properties, BYTES(PROPERTY_TAGS))};
    if (!dead)
        schedule.due_ms =
            to.now_ms +
            (retry.level ? delay_level_ms(&core->settings->delay_levels, retry.level)
                         : retries_backoff_ms(core, retry.group, message.reconsume_times + 1ULL));
    message_state_note(core, group, source, &message,
                       (struct key_event){.kind = dead ? KEY_EVENT_DEAD : KEY_EVENT_RETRYING});
    write_retry_properties(core, original, source, retry);
    message.reconsume_times++;
    append(core, to, message, &schedule);
    stats_note_sent_back(&core->stats, original, retry.group);
    return STATUS_OK;
}
