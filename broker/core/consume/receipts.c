#include "broker/core/consume/receipts.h"

#include "broker/clock/delay_stamps.h"
#include "broker/core/consume/dead_letters.h"
#include "broker/core/consume/inflight_timers.h"
#include "broker/core/consume/message_state.h"
#include "broker/core/consume/ordered_batch.h"
#include "broker/core/consume/retries.h"
#include "proto/model/reason.h"

/* Where an in-flight message is: in an open pop, or else in the timer that `selector` names. */
struct holding {
    struct open_pop *pop; /* NULL unless it holds the message */
    uint32_t bit;
    struct timer_selector selector;
    struct receipt_key key;
};

static void find_holding(const struct core *core, struct delivered delivered,
                         struct holding *holding)
{
    struct receipt_handle receipt = delivered.receipt;
    const struct topic *inflight =
        delivered.group
            ? inflight_topic_of_receipt(&core->store.catalog,
                                        (struct consumer_key){delivered.topic, delivered.group->id},
                                        receipt)
            : NULL;
    struct open_pop *pop =
        inflight ? open_pop_find(delivered.group,
                                 (struct pop_key){receipt.popped_ms, receipt.serial, inflight->id})
                 : NULL;
    holding->bit = pop ? open_pop_bit(pop, receipt.offset) : 0;
    holding->pop = holding->bit ? pop : NULL;
    holding->selector = inflight_timer_selector(inflight, receipt, &holding->key);
}

static enum status explain(enum status status, struct error *error)
{
    if (status != STATUS_NOT_FOUND)
        return status;
    error_set(error, STATUS_NOT_FOUND,
              "not pending: the receipt has been used, or its invisible time is over");
    return error_because(error, REASON_NOT_PENDING);
}

/* The message is read for its business key. A damaged one can still be acknowledged. */
static enum status ack_timer(struct core *core, struct delivered delivered,
                             const struct timer_selector *selector, struct error *error)
{
    struct timer_key place;
    struct timer timer = {0};
    if (!receipt_may_have_key(delivered.receipt))
        return timer_ops_cancel(core, selector, error);
    TRY(timer_ops_find(core, selector, &(struct timer_ref){0}, error));
    enum status status = timer_ops_read(core, selector, &place, &timer, error);
    if (status == STATUS_WOULD_BLOCK)
        return status;
    if (status == STATUS_OK)
        message_state_note(core, delivered.group,
                           catalog_topic(&core->store.catalog, delivered.topic), &timer.message,
                           (struct key_event){.kind = KEY_EVENT_DONE});
    timer_ops_cancel_found(core, selector);
    return STATUS_OK;
}

/* Reads the timer of a message that is about to be logged again. It lasts until an append. */
static enum status read_for_copy(struct core *core, struct delivered delivered,
                                 struct holding *holding, struct timer_key *place,
                                 struct timer *timer, struct error *error)
{
    TRY(backpressure_check_disk(&core->backpressure, error));
    find_holding(core, delivered, holding);
    if (holding->pop)
        TRY(pop_timeouts_copy(core, delivered.group, holding->pop, holding->bit, error));
    return explain(timer_ops_read(core, &holding->selector, place, timer, error), error);
}

static enum status ack_out_of_turn(struct core *core, struct delivered delivered,
                                   struct holding *holding, struct error *error)
{
    struct timer_key place;
    struct timer timer = {0};
    TRY(read_for_copy(core, delivered, holding, &place, &timer, error));
    ordered_batch_append_acked(core, holding->selector.topic, timer.message);
    timer_ops_cancel_found(core, &holding->selector);
    return STATUS_OK;
}

enum status receipt_ack(struct core *core, struct delivered delivered, struct error *error)
{
    struct holding holding;
    find_holding(core, delivered, &holding);
    const struct topic *inflight = holding.selector.topic;
    if (inflight && inflight_is_ordered(inflight) &&
        !ordered_batch_ack_is_final(delivered.group, inflight, holding.pop, holding.bit)) {
        enum status status = ack_out_of_turn(core, delivered, &holding, error);
        if (status == STATUS_OK || status == STATUS_WOULD_BLOCK || status == STATUS_NOT_FOUND)
            return status;
        find_holding(core, delivered, &holding); /* no copy can be made, so it is final after all */
    }
    if (!holding.pop)
        return explain(ack_timer(core, delivered, &holding.selector, error), error);
    core_append(core, &(struct record){.type = RECORD_RELEASE,
                                       .group = delivered.group->name,
                                       .pop = {.key = holding.pop->key, .held = holding.bit}});
    return STATUS_OK;
}

void receipt_prefetch(struct core *core, struct delivered delivered)
{
    struct holding holding;
    find_holding(core, delivered, &holding);
    if (!holding.pop)
        timer_ops_prefetch_cancel(core, &holding.selector);
}

static void count_failures(struct message *message, struct extension extension)
{
    if (extension.failure_count)
        message->reconsume_times = *extension.failure_count;
    else if (extension.uncounted && message->reconsume_times)
        message->reconsume_times--;
}

enum status receipt_extend(struct core *core, struct delivered *delivered,
                           struct extension *extension, struct error *error)
{
    const struct group *group = delivered->group;
    struct holding holding;
    struct timer_key place;
    struct timer timer = {0};
    TRY(read_for_copy(core, *delivered, &holding, &place, &timer, error));
    count_failures(&timer.message, *extension);
    uint32_t failure_count = timer.message.reconsume_times;
    if (extension->backs_off) {
        extension->invisible_ms = retries_backoff_ms(core, group->name, failure_count);
        extension->dead |= retries_exhausted(core, group->name, failure_count, RETRIES_OF_GROUP);
    }

    if (extension->dead) {
        /* A stale receipt has created no topic. Creating it is an append. */
        struct topic *dead;
        TRY(retries_ensure_topic(core, group->name, true, &dead, error));
        TRY(read_for_copy(core, *delivered, &holding, &place, &timer, error));
        timer.message.reconsume_times = failure_count;
        dead_letters_append(core, dead, group,
                            catalog_topic(&core->store.catalog, delivered->topic), timer.message,
                            extension->reason);
    } else {
        struct receipt_handle *receipt = &delivered->receipt;
        uint64_t offset = receipt->offset;
        *receipt =
            inflight_new_receipt(core, group, holding.selector.topic,
                                 receipt_ordered_queue(*receipt), receipt_may_have_key(*receipt));
        receipt->offset = offset;
        retries_set_reason(core, &timer.message, extension->reason, &core->properties);
        inflight_timer_stage(core, timer, *receipt, delay_stamp(core, receipt->popped_ms));
        inflight_timer_append(core, holding.selector.topic->id,
                              receipt->popped_ms + extension->invisible_ms);
    }
    timer_ops_cancel_found(core, &holding.selector);
    return STATUS_OK;
}

enum status receipt_renew(struct core *core, struct delivered delivered, struct extension extension,
                          struct error *error)
{
    struct holding holding;
    struct timer_key place = {0};
    struct timer timer = {0};
    TRY(read_for_copy(core, delivered, &holding, &place, &timer, error));

    uint64_t now_ms = clock_wall_ms(core->clock);
    uint32_t topic = holding.selector.topic->id;
    count_failures(&timer.message, extension);
    /* Before the cancel frees what it points into. */
    inflight_timer_stage(core, timer, delivered.receipt, delay_stamp(core, now_ms));
    core_append(core, &(struct record){.type = RECORD_CANCEL,
                                       .more = true,
                                       .topic = topic,
                                       .key = place,
                                       .reason = CANCEL_REPLACED,
                                       .time_ms = now_ms});
    core_append_staged(
        core, &(struct record){.topic = topic, .key.due_ms = now_ms + extension.invisible_ms});
    return STATUS_OK;
}
