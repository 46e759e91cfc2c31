#include "broker/core/timers/produce.h"

#include <inttypes.h>

#include "broker/core/consume/groups.h"
#include "broker/core/consume/locks.h"
#include "broker/core/consume/message_state.h"
#include "broker/core/moves/ownership.h"
#include "broker/core/timers/batch_cancels.h"
#include "broker/core/timers/repeats.h"
#include "broker/core/timers/schedule.h"
#include "broker/core/timers/timer_ops.h"
#include "broker/core/topics.h"

enum {
    /* Format level 1 stores 32,767 bytes of properties, which must include the broker's own. */
    LEVEL_1_SENT_PROPERTIES_BYTES_MAX = 32000,
};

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

/* The same for one of a send's messages. `common` is the schedule of its batch, or zeros. */
static enum status examine_entry(struct core *core, const struct message *message,
                                 const struct schedule *common, uint64_t now_ms,
                                 struct schedule *schedule, struct error *error)
{
    TRY(examine(core, message, now_ms, schedule, error));
    return common->timed ? schedule_take_batch_time(schedule, common, now_ms, error) : STATUS_OK;
}

/* The checks that depend on settings, which may change before a transaction is committed. */
static enum status check_new(struct core *core, struct schedule *schedule, uint64_t now_ms,
                             struct error *error)
{
    if (schedule->timed && !schedule->level)
        TRY(schedule_check_delay(core->settings, schedule->due_ms, now_ms, error));
    return repeats_check_new(core, schedule, error);
}

/* OK once it is known whether the message's key is pending, and whether it is a resend. Only then
 * can it refuse a repeat that has ended. */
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
    TRY(resends_find(core, selector.topic, &outgoing->resend_id, &state, schedule, &first, error));
    if (first.kind != KEY_EVENT_NONE) {
        outgoing->accepted = accepted_before(&first, schedule->business_key);
        outgoing->key_use.action = KEY_UNUSED;
        return STATUS_OK;
    }
    /* A transaction's message was checked when it began. */
    bool may_have_ended =
        schedule->update || send->validated_ms || (schedule->keep && state.kind == KEY_PENDING);
    return may_have_ended ? STATUS_OK : schedule_check_not_ended(schedule, error);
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
static enum status examine_all(struct core *core, const struct send *send,
                               const struct schedule *common, uint64_t now_ms,
                               struct schedule *first, struct error *error)
{
    bool waits = false;
    for (size_t i = send->count; i-- > 0;) {
        enum status status =
            examine_entry(core, &send->messages[i].message, common, now_ms, first, error);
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

/* As the earlier entries of a batch have left the key. */
static bool is_pending(const struct core *core, const struct topic *topic, struct bytes key)
{
    return timer_ops_known_state(core, topic, key).kind == KEY_PENDING;
}

static void cancel_in_batch(struct core *core, const struct send *send, struct outgoing *outgoing)
{
    const struct key_use *use = &outgoing->key_use;
    struct timer_selector selector =
        timer_selector_of_key(core, send->topic_name, use->key, use->request_id);
    selector.user = send->user;
    outgoing->accepted = (struct accepted){.position = store_end(&core->store)};
    /* An earlier entry that declared a repeat which has ended has left nothing to cancel. */
    if (use->action == KEY_CANCELS && is_pending(core, selector.topic, use->key))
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
    TRY(examine_all(core, send, &common, send->validated_ms ? send->validated_ms : to.now_ms,
                    &schedule, error));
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
            i ? examine_entry(core, &outgoing->message, &common, to.now_ms, &schedule, error)
              : STATUS_OK;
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
        schedule.delayed = schedule.delayed && !dead;
        if (outgoing->kept_times.due_ms && !is_pending(core, to.topic, schedule.business_key))
            outgoing->kept_times = (struct kept_times){0};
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
    if (!schedule.update)
        TRY(schedule_check_not_ended(&schedule, error));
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
    accept_in_queue(core, to, message, properties_find(message.properties, BYTES(PROPERTY_TAGS)));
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
    struct key_event death = {KEY_EVENT_DEAD, .reason = retries_reason_or(&message, BYTES(""))};
    message_state_note(core, group, source, &message,
                       dead ? death : (struct key_event){.kind = KEY_EVENT_RETRYING});
    write_retry_properties(core, original, source, retry);
    message.reconsume_times++;
    accept_as_it_is(core, to, message, &schedule);
    stats_note_sent_back(&core->stats, original, retry.group);
    return STATUS_OK;
}
