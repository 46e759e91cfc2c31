#include "broker/core/consume/deliver.h"

#include "broker/clock/delay_stamps.h"
#include "broker/core/consume/dead_letters.h"
#include "broker/core/consume/groups.h"
#include "broker/core/consume/inflight_timers.h"
#include "broker/core/consume/message_state.h"
#include "broker/core/consume/retries.h"
#include "proto/model/expiry.h"
#include "proto/model/system_names.h"
#include "store/catalog/settled.h"

/* One fetch on its way to a consumer. */
struct handover {
    const struct group *group;
    const struct topic *topic; /* that the consumer asked for */
    struct fetch *fetch;
    uint64_t now_ms;
    bool has_retries;  /* the fetch is from the group's retry topic or an in-flight topic */
    bool has_timeouts; /* from the latter, where `reconsume_times` counts the failed deliveries */
    struct topic *dead;
};

enum verdict {
    VERDICT_DELIVER,
    VERDICT_EXPIRED,
    VERDICT_EXPIRED_RETRY,
    VERDICT_EXHAUSTED,
};

bool deliver_may_log(const struct core *core)
{
    return core_serving(core) && !core_sends_must_wait(core) &&
           core->store.log.error.status == STATUS_OK;
}

static struct handover handover_of(const struct core *core, const struct group *group,
                                   const struct topic *topic, struct fetch *fetch)
{
    struct handover handover = {group, topic, fetch, clock_wall_ms(core->clock),
                                .has_timeouts = fetch->queue.topic != topic->id};
    handover.has_retries =
        handover.has_timeouts ||
        (group && bytes_start_with(topic->name, BYTES(RETRY_TOPIC_PREFIX)) &&
         bytes_equal(bytes_after(topic->name, strlen(RETRY_TOPIC_PREFIX)), group->name));
    return handover;
}

/* A dead letter never expires. */
static enum verdict judge(const struct core *core, const struct handover *handover,
                          const struct message *message)
{
    if (handover->has_timeouts &&
        retries_exhausted(core, handover->group->name, message->reconsume_times, RETRIES_OF_GROUP))
        return VERDICT_EXHAUSTED;
    if (!message_has_expired(message, handover->now_ms) ||
        bytes_start_with(handover->topic->name, BYTES(DEAD_TOPIC_PREFIX)))
        return VERDICT_DELIVER;
    return handover->has_retries ? VERDICT_EXPIRED_RETRY : VERDICT_EXPIRED;
}

/* Creating the dead-letter topic later would split an atomic group of records. */
static enum status ensure_dead_topic(struct core *core, struct handover *handover,
                                     struct error *error)
{
    const struct fetch *fetch = handover->fetch;
    for (size_t i = 0; handover->has_retries && i < fetch->chosen.count; i++) {
        struct record record;
        fetch_record(fetch, &fetch->chosen.items[i], &record);
        if (judge(core, handover, &record.message) != VERDICT_DELIVER)
            return retries_ensure_topic(core, handover->group->name, true, &handover->dead, error);
    }
    return STATUS_OK;
}

/* Logs that the message is not delivered, atomically with the next record. A pull can come to a
 * message many times, so only the first counts. */
static void withhold(struct core *core, const struct handover *handover,
                     const struct record *record, enum verdict verdict)
{
    const struct group *group = handover->group;
    if (verdict == VERDICT_EXHAUSTED) {
        dead_letters_append(core, handover->dead, group, handover->topic, record->message,
                            retries_reason_or(&record->message, BYTES(FAILURE_TIMED_OUT)));
        return;
    }
    if (settled_has(group, handover->fetch->queue, record->offset))
        return;
    if (verdict == VERDICT_EXPIRED_RETRY)
        dead_letters_append(core, handover->dead, group, handover->topic, record->message,
                            BYTES(FAILURE_EXPIRED));
    else
        message_state_note(core, group, handover->topic, &record->message,
                           (struct key_event){.kind = KEY_EVENT_EXPIRED});
    core_append(core, &(struct record){.type = RECORD_SETTLE,
                                       .more = true,
                                       .group = group->name,
                                       .topic = record->topic,
                                       .queue = record->queue,
                                       .offset = record->offset,
                                       .settlement = {.count = 1, .expired = true}});
}

static void withhold_all(struct core *core, const struct handover *handover)
{
    struct fetch *fetch = handover->fetch;
    size_t kept = 0;
    ARRAY_EACH (fetched, &fetch->chosen) {
        struct record record;
        fetch_record(fetch, fetched, &record);
        enum verdict verdict = judge(core, handover, &record.message);
        if (verdict == VERDICT_DELIVER || (verdict != VERDICT_EXPIRED && !handover->dead))
            fetch->chosen.items[kept++] = *fetched;
        else
            withhold(core, handover, &record, verdict);
    }
    fetch->chosen.count = kept;
}

/* Atomic with the next record. */
static void note_retries(struct core *core, const struct handover *handover)
{
    ARRAY_EACH (fetched, &handover->fetch->chosen) {
        struct record record;
        fetch_record(handover->fetch, fetched, &record);
        message_state_note(core, handover->group, handover->topic, &record.message,
                           message_state_retry_at(&record));
    }
}

/* ---- Pops ---- */

static void open_pop(struct core *core, const struct pop_delivery *pop_delivery,
                     const struct topic *inflight, const struct fetch *fetch)
{
    uint8_t bytes[POP_RECORD_MESSAGES_MAX * sizeof(struct popped_message)];
    struct buffer messages = BUFFER_OVER(bytes);
    struct codec codec = codec_writer(&messages);
    ASSERT(fetch->chosen.count <= POP_RECORD_MESSAGES_MAX);
    ARRAY_EACH (fetched, &fetch->chosen)
        popped_message_codec(&codec,
                             &(struct popped_message){fetched->offset, fetched->entry.position,
                                                      fetched->entry.size});
    struct receipt_handle receipt = pop_delivery->receipt;
    struct pop_record pop = {.key = {receipt.popped_ms, receipt.serial, inflight->id},
                             .held = (uint32_t)((1ULL << fetch->chosen.count) - 1),
                             .source_topic = fetch->queue.topic,
                             .source_queue = fetch->queue.queue,
                             .uncounted = pop_delivery->spares_last_attempt,
                             .due_ms = receipt.popped_ms + pop_delivery->invisible_ms,
                             .oldest_ms = fetch->chosen.items[0].entry.store_ms,
                             .messages = buffer_bytes(&messages)};
    core_append(core, &(struct record){.type = RECORD_POP,
                                       .more = true,
                                       .group = pop_delivery->group->name,
                                       .pop = pop});
    pop_timeouts_watch(core, pop_delivery->invisible_ms);
}

static void append_timers(struct core *core, const struct pop_delivery *pop_delivery,
                          const struct topic *inflight, const struct fetch *fetch)
{
    struct receipt_handle receipt = pop_delivery->receipt;
    ARRAY_EACH (fetched, &fetch->chosen) {
        struct record record;
        fetch_record(fetch, fetched, &record);
        receipt.offset = record.offset;
        inflight_timer_stage(core,
                             inflight_timer_of(core, pop_delivery->group, inflight, &record,
                                               receipt.popped_ms,
                                               pop_delivery->spares_last_attempt),
                             receipt, delay_stamp(core, receipt.popped_ms));
        inflight_timer_append(core, inflight->id, receipt.popped_ms + pop_delivery->invisible_ms);
        message_state_note(core, pop_delivery->group, pop_delivery->topic, &record.message,
                           (struct key_event){.kind = KEY_EVENT_RETRYING});
    }
}

enum status deliver_popped(struct core *core, struct pop_delivery *pop_delivery,
                           struct fetch *fetch, struct error *error)
{
    const struct group *group = pop_delivery->group;
    struct topic *inflight;
    /* Both offsets first: at the limit on offsets, a message that timed out could not be popped
     * again. */
    TRY(inflight_ensure_destination(core, pop_delivery, &inflight, error));
    if (!group_offset(group, fetch->queue))
        TRY(group_commit(core, group->name, fetch->queue, pop_delivery->from_offset, error));

    /* Without a dead-letter topic, what should go there is delivered again. */
    struct handover handover = handover_of(core, group, pop_delivery->topic, fetch);
    ensure_dead_topic(core, &handover, &(struct error){0});
    if (handover.has_retries || fetch->may_expire)
        withhold_all(core, &handover);

    pop_delivery->receipt = inflight_new_receipt(core, group, inflight, pop_delivery->ordered_queue,
                                                 fetch->has_keys || handover.has_retries);
    if (fetch->chosen.count && pop_timeouts_can_watch(core, fetch, pop_delivery->invisible_ms)) {
        open_pop(core, pop_delivery, inflight, fetch);
        if (handover.has_retries)
            note_retries(core, &handover);
    } else {
        append_timers(core, pop_delivery, inflight, fetch);
    }
    core_append(core, &(struct record){.type = RECORD_OFFSET,
                                       .group = group->name,
                                       .topic = fetch->queue.topic,
                                       .queue = fetch->queue.queue,
                                       .offset = fetch->next_offset});
    return STATUS_OK;
}

/* ---- Pulls ---- */

/* The index of the first message that may not be delivered; the count if there is none. */
static size_t first_withheld(const struct core *core, const struct handover *handover)
{
    const struct fetch *fetch = handover->fetch;
    for (size_t i = 0; i < fetch->chosen.count; i++) {
        struct record record;
        fetch_record(fetch, &fetch->chosen.items[i], &record);
        if (judge(core, handover, &record.message) != VERDICT_DELIVER)
            return i;
    }
    return fetch->chosen.count;
}

/* Makes what withhold_all needs. False if it cannot be called now. */
static bool prepare_log(struct core *core, struct bytes group_name, struct handover *handover)
{
    struct group *group;
    struct error error;
    if (!deliver_may_log(core) || group_ensure(core, group_name, &group, &error) != STATUS_OK)
        return false;
    *handover = handover_of(core, group, handover->topic, handover->fetch);
    return ensure_dead_topic(core, handover, &error) == STATUS_OK;
}

/* False if it has not changed the fetch. */
static bool withhold_expired(struct core *core, struct bytes group_name, struct handover *handover)
{
    size_t first = first_withheld(core, handover);
    if (first == handover->fetch->chosen.count)
        return false;
    if (prepare_log(core, group_name, handover))
        withhold_all(core, handover);
    else
        fetch_stop_before(handover->fetch, first);
    return true;
}

bool deliver_pulled(struct core *core, struct bytes group_name, struct fetch *fetch)
{
    const struct catalog *catalog = &core->store.catalog;
    const struct topic *topic = catalog_topic(catalog, fetch->queue.topic);
    /* Tools inspect a queue, and consume nothing. */
    if ((!fetch->may_expire && !topic_is_for_group(topic->name)) ||
        bytes_equal(group_name, BYTES(TOOLS_GROUP)))
        return false;

    uint64_t log_end = store_end(&core->store);
    struct handover handover = handover_of(core, catalog_group(catalog, group_name), topic, fetch);
    bool has_changed = fetch->may_expire && withhold_expired(core, group_name, &handover);
    if (handover.has_retries && core_serving(core) && core->store.log.error.status == STATUS_OK)
        note_retries(core, &handover);
    if (store_end(&core->store) != log_end)
        core_append(core, &(struct record){.type = RECORD_END});
    return has_changed;
}
