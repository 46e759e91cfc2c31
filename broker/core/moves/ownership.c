#include "broker/core/moves/ownership.h"

#include "broker/core/moves/search.h"
#include "broker/core/topics.h"

bool handover_find(struct key_move move, struct bytes peer, bool gives, struct handover *found)
{
    for (struct codec codec = codec_reader(move.handovers); codec.in.rest.size;) {
        handover_codec(&codec, found);
        if (found->gives == gives && bytes_equal(found->peer, peer))
            return true;
    }
    *found = (struct handover){0};
    return false;
}

/* The taker would send the request back, since it does not have the batch yet. */
static enum status await_outbox(struct core *core, struct bytes taker, struct error *error)
{
    core->moves.outbox_awaited = true;
    uint64_t since_ms = max_u64(core->moves.outbox_ms, core->leading_since_ms);
    bool overdue = clock_monotonic_ms(core->clock) > since_ms + core->settings->failover_timeout_ms;
    return error_set(error, overdue ? STATUS_BUSY : STATUS_WOULD_BLOCK,
                     "the timer is on its way to the group %.*s, which has not answered yet",
                     BYTES_ARG(taker));
}

static bool is_in_outbox(const struct core *core, const struct topic *topic, struct bytes taker,
                         struct bytes key)
{
    struct batch outbox = batch_decode(core->store.catalog.outbox);
    return outbox.of_keys && bytes_equal(outbox.topic_name, topic->name) &&
           bytes_equal(outbox.taker, taker) && key_in_range(key, outbox.from, outbox.until);
}

static bool has_passed(const struct handover *handover, struct bytes key)
{
    return handover->all_given || key_before(key, handover->next);
}

static enum status redirect_key(const struct core *core, struct bytes business_key,
                                struct bytes owner, struct error *error)
{
    char what[sizeof(struct shown) + 32];
    (void)snprintf(what, sizeof(what), "the key \"%s\" belongs to", bytes_show(business_key).text);
    return members_redirect(core, owner, what, error);
}

enum status ownership_check_key(struct core *core, const struct topic *topic, struct bytes owners,
                                struct bytes business_key, struct error *error)
{
    struct bytes self = core_name(core);
    struct bytes owner = names_choose(owners, business_key);
    if (topic && topic_is_moving(topic)) {
        struct key_move move = key_move_decode(topic->key_move);
        struct bytes previous = names_choose(move.previous_owners, business_key);
        bool gives = bytes_equal(previous, self);
        struct handover handover = {0};
        if ((gives || bytes_equal(owner, self)) &&
            handover_find(move, gives ? owner : previous, gives, &handover) &&
            !has_passed(&handover, business_key))
            owner = previous;
        else if (gives && is_in_outbox(core, topic, owner, business_key))
            return await_outbox(core, owner, error);
    }
    if (bytes_equal(owner, self))
        return STATUS_OK;
    return redirect_key(core, business_key, owner, error);
}

enum status ownership_check_not_taken(const struct core *core, struct bytes topic_name,
                                      const struct topic *topic, struct bytes business_key,
                                      struct error *error)
{
    const struct topology_topic *latest = topology_topic(&core->topology, topic_name);
    if (!latest || !latest->generation ||
        (topic && key_move_decode(topic->key_move).generation > latest->generation))
        return STATUS_OK;
    struct bytes owner = names_choose(latest->key_owners, business_key);
    const struct topology_group *group = topology_group(&core->topology, owner);
    const struct topology_topic *theirs = group ? topology_group_topic(group, topic_name) : NULL;
    bool taken = theirs && theirs->generation == latest->generation && !theirs->moving;
    return taken ? redirect_key(core, business_key, owner, error) : STATUS_OK;
}

/* This group's own entry may be missing or out of date. Changes `*next` if another group knows
 * better: to this group's name if the timer has ended here. */
static enum status make_up_for_lost_entry(struct core *core, const struct topic *topic,
                                          struct bytes name, struct handle_entry ours,
                                          struct bytes *next, struct error *error)
{
    bool needless;
    TRY(search_is_needless(core, topic, &needless, error));
    if (needless)
        return STATUS_OK;
    /* The timer may be in a batch from before the loss, which its taker does not have yet. */
    struct batch outbox = batch_decode(core->store.catalog.outbox);
    if (outbox.sequence && core->moves.outbox_ms <= core->leading_since_ms)
        return await_outbox(core, outbox.taker, error);

    const struct handle_search *found;
    enum status status = search_for_handle(core, topic, name, ours, &found, error);
    if (found)
        *next = found->latest.leads_back ? core_name(core) : bytes_of_text(found->latest_group);
    /* The next group may know enough without the one that does not answer. */
    return status == STATUS_BUSY && !bytes_equal(*next, core_name(core)) ? STATUS_OK : status;
}

enum status ownership_check_handle(struct core *core, const struct topic *topic,
                                   struct timer_home home, uint32_t epoch,
                                   struct handle_entry *entry, struct error *error)
{
    struct bytes value = {0};
    struct index_key space;
    bool has_moved = topic && topic->key_move.size;
    struct bytes name = has_moved ? handle_entry_name(&space, topic->id, home, epoch) : BYTES("");
    if (has_moved)
        TRY(key_overlay_get(&core->key_overlay, name, &value, error));
    *entry = handle_entry_decode(value);
    if (entry->moves && !entry->taker.size)
        return STATUS_OK;
    if (entry->moves && clock_wall_ms(core->clock) >= entry->until_ms) {
        *entry = (struct handle_entry){0};
        return STATUS_OK;
    }

    struct bytes next = member_successor(core, entry->moves ? entry->taker : home.broker_name);
    if (entry->moves && entry->sequence == batch_decode(core->store.catalog.outbox).sequence)
        return await_outbox(core, next, error);
    if (has_moved)
        TRY(make_up_for_lost_entry(core, topic, name, *entry, &next, error));
    *entry = (struct handle_entry){0};
    if (topology_group(&core->topology, next))
        return members_redirect(core, next, "the handle's timer belongs to", error);
    /* A group serves from its first moment, before the others have heard of it. */
    if (core->settings->etcd.urls[0] && !bytes_equal(next, core_name(core)))
        return error_set(
            error, STATUS_BUSY,
            "the handle is of the broker group \"%s\", which this one has not heard of",
            bytes_show(next).text);
    return STATUS_OK;
}

/* Retries and dead letters stay with the group whose consumers caused them, until it has left and
 * nobody would read them. */
enum status ownership_check_unkeyed(const struct core *core, struct bytes topic_name,
                                    struct error *error)
{
    struct bytes heir = core->topology.heir;
    if (!heir.size || (topic_is_for_group(topic_name) &&
                       member_named(core, core_name(core)).state != MEMBER_DRAINED))
        return STATUS_OK;
    return members_redirect(core, heir, "this group is being drained, and its messages go to",
                            error);
}

enum status ownership_check_settled(const struct core *core, const struct topic *topic,
                                    struct error *error)
{
    if (!topic_is_moving(topic) &&
        !bytes_equal(batch_decode(core->store.catalog.outbox).topic_name, topic->name))
        return STATUS_OK;
    error_set(error, STATUS_BUSY, "timers of the topic %.*s are moving between broker groups",
              BYTES_ARG(topic->name));
    return error_hint(error, "try again when the rebalance or the drain has finished");
}
