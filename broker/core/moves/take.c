#include "broker/core/moves/take.h"

#include <inttypes.h>

#include "broker/core/moves/plan.h"
#include "broker/core/timers/timer_ops.h"
#include "broker/core/topics.h"

struct taking {
    struct core *core;
    const struct topic *topic;
    struct batch batch;
    bool expected;            /* the batch belongs to a handover that is under way */
    struct handover handover; /* that one */
    uint64_t dropped;
};

static struct bytes full_name(struct index_key *space, uint32_t topic, struct bytes name)
{
    return index_key_of(space, topic, name.data[0], bytes_after(name, 1));
}

/* Whether this very timer has been here before, at this stage of its travels or a later one. */
static enum status was_taken(const struct taking *taking, struct bytes value, bool *taken,
                             struct error *error)
{
    struct timer timer = timer_decode(value);
    struct timer_home home = timer_home_decode(timer.home);
    struct index_key name;
    struct bytes entry;
    TRY(key_overlay_get(&taking->core->key_overlay,
                        handle_entry_name(&name, taking->topic->id, home, timer.epoch), &entry,
                        error));
    *taken = entry.size && handle_entry_decode(entry).moves >= home.moves;
    return STATUS_OK;
}

/* Sets whether what this group has already is to stay, instead of the item.
 *
 * A key that this group has owned since before the batch comes from a giver that was restored from
 * a backup, or that made the topic apart. The giver's timer is then taken only if the key is free,
 * and the timer has not ended here already.
 */
static enum status is_superseded(const struct taking *taking, const struct batch_item *item,
                                 bool *superseded, struct error *error)
{
    struct core *core = taking->core;
    *superseded = false;
    if (!item->timer.size && item->name.data[0] == INDEX_HANDLE) {
        struct index_key name;
        struct bytes ours;
        TRY(key_overlay_get(&core->key_overlay, full_name(&name, taking->topic->id, item->name),
                            &ours, error));
        *superseded =
            !handle_entry_is_later(handle_entry_decode(item->value), handle_entry_decode(ours));
        return STATUS_OK;
    }

    struct bytes key = {0};
    if (item->timer.size)
        key = timer_decode(item->timer).business_key;
    else if (item->name.data[0] == INDEX_BUSINESS_KEY)
        key = bytes_after(item->name, 1);
    if (!key.size || !taking->batch.of_keys ||
        (taking->expected && !key_before(key, taking->handover.next)))
        return STATUS_OK;
    struct timer_ref ref;
    enum status status = timer_ops_find(
        core, &(struct timer_selector){.topic = taking->topic, .business_key = key}, &ref, error);
    *superseded = status == STATUS_OK;
    if (status == STATUS_NOT_FOUND && item->timer.size)
        return was_taken(taking, item->timer, superseded, error);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

/* Starts all look-ups before it waits for any. */
static enum status look_up_items(const struct taking *taking, struct error *error)
{
    enum status outcome = STATUS_OK;
    for (struct codec items = codec_reader(taking->batch.items); items.in.rest.size;) {
        struct batch_item item = {0};
        bool superseded;
        batch_item_codec(&items, &item);
        enum status status = is_superseded(taking, &item, &superseded, error);
        if (status != STATUS_OK && status != STATUS_WOULD_BLOCK)
            return status;
        outcome = status == STATUS_OK ? outcome : status;
    }
    return outcome;
}

static void append_item(struct taking *taking, const struct batch_item *item)
{
    struct record record = {.more = true, .topic = taking->topic->id};
    if (item->timer.size) {
        record.type = RECORD_SCHEDULE;
        record.taken = true;
        record.key.due_ms = item->time_ms;
        record.timer = item->timer;
    } else {
        record.type = RECORD_KEY_ENTRY;
        record.entry_name = item->name;
        record.value = item->value;
        record.expires_ms = item->time_ms;
    }
    core_append(taking->core, &record);
}

static void append_items(struct taking *taking)
{
    for (struct codec items = codec_reader(taking->batch.items); items.in.rest.size;) {
        struct batch_item item = {0};
        bool superseded;
        struct error error;
        batch_item_codec(&items, &item);
        (void)is_superseded(taking, &item, &superseded, &error); /* it has been looked up */
        if (superseded)
            taking->dropped += item.timer.size > 0;
        else
            append_item(taking, &item);
    }
}

static enum status check_ready(struct core *core, const struct batch *batch, struct error *error)
{
    if (!bytes_equal(batch->taker, core_name(core)))
        return error_set(error, STATUS_INVALID, "it is %s", core->settings->broker_name);
    if (!member_named(core, batch->giver).state)
        return error_set(error, STATUS_BUSY, "it has not heard of the group %s yet",
                         bytes_show(batch->giver).text);
    return STATUS_OK;
}

static enum status find_topic(struct taking *taking, struct error *error)
{
    const struct batch *batch = &taking->batch;
    struct topic *topic;
    TRY(topic_ensure_if_routed(taking->core, batch->topic_name, &topic, error));
    struct key_move move = key_move_decode(topic->key_move);
    if (batch->of_keys && move.generation < batch->generation)
        return error_set(error, STATUS_BUSY, "it has not heard of the topic's new owners yet");
    taking->topic = topic;
    taking->expected = batch->of_keys && move.generation == batch->generation &&
                       handover_find(move, batch->giver, false, &taking->handover);
    return STATUS_OK;
}

static void append_batch(struct taking *taking)
{
    struct core *core = taking->core;
    const struct batch *batch = &taking->batch;
    plan_mark_moved(core, taking->topic);
    append_items(taking);
    if (taking->expected && (!batch->until.size || key_before(taking->handover.next, batch->until)))
        plan_set_handover(core, taking->topic,
                          (struct handover){batch->giver, .next = batch->until}, !batch->until.size,
                          true);
    members_set_sequence(core, batch->giver, batch->sequence);

    core->moves.taken_ends[0] = core->moves.taken_ends[1];
    core->moves.taken_ends[1] = store_end(&core->store);
    core->moves.taken_ms = clock_monotonic_ms(core->clock);
    if (taking->dropped)
        log_event(core->logger, LOG_WARNING,
                  "dropped %" PRIu64 " timers of the topic %.*s from the group %.*s, because they "
                  "have been here before, or their keys have timers here",
                  taking->dropped, BYTES_ARG(batch->topic_name), BYTES_ARG(batch->giver));
}

enum status take_batch(struct core *core, struct bytes encoded, uint64_t *sequence,
                       struct error *error)
{
    /* Batches must not fill the backlogs that sends are held to. This comes first, since a batch
     * that waits is offered again in every turn. */
    if (store_dispatched(&core->store) < core->moves.taken_ends[0] &&
        backpressure_check_disk(&core->backpressure, error) == STATUS_OK)
        return error->status = STATUS_WOULD_BLOCK;
    if (!batch_is_valid(encoded))
        return error_set(error, STATUS_INVALID, "a batch of timers is malformed");
    struct taking taking = {core, .batch = batch_decode(encoded)};
    const struct batch *batch = &taking.batch;
    TRY(check_ready(core, batch, error));
    *sequence = member_named(core, batch->giver).sequence;
    if (batch->sequence && batch->sequence <= *sequence)
        return STATUS_OK;
    TRY(backpressure_check_disk(&core->backpressure, error));
    if (!batch->sequence)
        return STATUS_OK;

    TRY(find_topic(&taking, error));
    TRY(look_up_items(&taking, error));
    append_batch(&taking);
    *sequence = batch->sequence;
    return STATUS_OK;
}
