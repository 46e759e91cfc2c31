#include "broker/core/moves/plan.h"

#include "broker/core/moves/search.h"
#include "broker/core/topics.h"

bool plan_is_due(const struct core *core, struct bytes topic_name, struct bytes owners)
{
    if (topic_is_for_group(topic_name))
        return false;
    MEMBERS_EACH(member, core_members(core))
    if (member.state != MEMBER_JOINED &&
        (member.state == MEMBER_BALANCED) != names_include(owners, member.name))
        return true;
    return false;
}

uint32_t plan_topics_left(struct core *core)
{
    if (core->moves.counted_at == core->topics_changed + 1)
        return core->moves.topics_left;
    uint32_t count = 0;
    HASH_EACH (topic, core_members(core).size ? core->store.catalog.topics : NULL)
        count +=
            !topic->internal && (topic_is_moving(topic) ||
                                 plan_is_due(core, topic->name, topic_key_owners(core, topic)));
    core->moves.counted_at = core->topics_changed + 1;
    return core->moves.topics_left = count;
}

static void log_move(struct core *core, const struct topic *topic, struct bytes owners,
                     struct key_move move, bool more)
{
    /* The arguments may point into the topic, which the record changes. */
    struct buffer bytes = {0};
    struct codec codec = codec_writer(&bytes);
    buffer_append(&bytes, owners);
    key_move_codec(&codec, &move);
    bool listed_alike = move.generation == key_move_decode(topic->key_move).generation &&
                        (move.handovers.size > 0) == topic_is_moving(topic);
    if (!topic->key_move.size)
        search_log_markers(core, topic, move.generation);
    core_append(core, &(struct record){.type = RECORD_KEY_OWNERS,
                                       .more = more,
                                       .topic = topic->id,
                                       .key_owners = bytes_head(buffer_bytes(&bytes), owners.size),
                                       .value = bytes_after(buffer_bytes(&bytes), owners.size)});
    core->topics_altered = listed_alike ? core->topics_altered : core->topics_changed;
    buffer_deinit(&bytes);
}

void plan_set_handover(struct core *core, const struct topic *topic, struct handover handover,
                       bool finished, bool more)
{
    struct key_move move = key_move_decode(topic->key_move);
    struct buffer handovers = {0};
    struct codec out = codec_writer(&handovers);
    for (struct codec in = codec_reader(move.handovers); in.in.rest.size;) {
        struct handover each = {0};
        handover_codec(&in, &each);
        if (each.gives != handover.gives || !bytes_equal(each.peer, handover.peer))
            handover_codec(&out, &each);
        else if (!finished)
            handover_codec(&out, &handover);
    }
    move.handovers = buffer_bytes(&handovers);
    log_move(core, topic, topic->key_owners, move, more);
    buffer_deinit(&handovers);
}

void plan_mark_moved(struct core *core, const struct topic *topic)
{
    if (!topic->key_move.size)
        log_move(core, topic, topic->key_owners, (struct key_move){0}, true);
}

/* A key goes to the owner with the highest claim. So between two groups that both stay, none moves.
 * `ours` are the owners that include this group, and `theirs` those on the other side of the
 * change.
 */
static void add_handovers(struct codec *out, struct bytes self, struct bytes ours,
                          struct bytes theirs, bool gives)
{
    if (!names_include(ours, self))
        return;
    bool stays = names_include(theirs, self);
    while (theirs.size) {
        struct bytes peer = bytes_split(&theirs, ',');
        if (!stays || !names_include(ours, peer))
            handover_codec(out, &(struct handover){peer, .gives = gives});
    }
}

static void begin(struct core *core, const struct topic *topic, uint32_t generation,
                  struct bytes previous, struct bytes owners)
{
    log_event(core->logger, LOG_INFO, "the keys of the topic %.*s move from %.*s to %.*s",
              BYTES_ARG(topic->name), BYTES_ARG(previous), BYTES_ARG(owners));
    struct buffer handovers = {0};
    struct codec out = codec_writer(&handovers);
    add_handovers(&out, core_name(core), previous, owners, true);
    add_handovers(&out, core_name(core), owners, previous, false);
    log_move(core, topic, owners, (struct key_move){generation, previous, buffer_bytes(&handovers)},
             false);
    buffer_deinit(&handovers);
}

static const struct topology_topic *listed_by(const struct core *core, struct bytes group_name,
                                              struct bytes topic_name)
{
    const struct topology_group *group = topology_group(&core->topology, group_name);
    return group ? topology_group_topic(group, topic_name) : NULL;
}

/* A giver's last batch normally ends a handover. This is for a group that has lost that batch to a
 * restore, or whose giver is gone. Returns whether it has ended one. */
static bool end_empty_handover(struct core *core, const struct topic *topic)
{
    struct key_move move = key_move_decode(topic->key_move);
    for (struct codec in = codec_reader(move.handovers); in.in.rest.size;) {
        struct handover handover = {0};
        handover_codec(&in, &handover);
        const struct topology_topic *theirs = listed_by(core, handover.peer, topic->name);
        bool giver_is_done = theirs && (theirs->generation > move.generation ||
                                        (theirs->generation == move.generation && !theirs->moving));
        if (!handover.gives &&
            (giver_is_done || member_named(core, handover.peer).state == MEMBER_DRAINED)) {
            if (giver_is_done)
                search_drop_marker(core, topic);
            plan_set_handover(core, topic, handover, true, false);
            return true;
        }
    }
    return false;
}

/* A group that holds keys starts from the owners by which it holds them. Those are the change's
 * previous owners, unless it was restored from a backup or made the topic apart from the others. */
static void follow(struct core *core, const struct topic *topic)
{
    const struct topology_topic *latest = topology_topic(&core->topology, topic->name);
    struct bytes owners = topic_key_owners(core, topic);
    if (latest && latest->generation > key_move_decode(topic->key_move).generation &&
        !topic_is_moving(topic))
        begin(core, topic, latest->generation,
              names_include(owners, core_name(core)) ? owners : latest->previous_owners,
              latest->key_owners);
    while (end_empty_handover(core, topic))
        continue;
}

bool plan_may_give_to(const struct core *core, const struct topology_group *taker)
{
    if (taker->answers)
        return true;
    TOPOLOGY_EACH (group, &core->topology) {
        HASH_EACH (listed, group->topics) {
            if (!listed->generation || !names_include(listed->previous_owners, core_name(core)) ||
                !names_include(listed->key_owners, bytes_of_text(taker->name)))
                continue;
            const struct topic *topic = catalog_topic_named(&core->store.catalog, listed->name);
            if (topic ? key_move_decode(topic->key_move).generation < listed->generation
                      : listed->moving)
                return true;
        }
    }
    return false;
}

/* The first owner that has not left or, if all have, the first member that has not. */
static bool is_leader(const struct core *core, struct bytes owners)
{
    while (owners.size) {
        struct bytes name = bytes_split(&owners, ',');
        if (member_named(core, name).state != MEMBER_DRAINED)
            return bytes_equal(name, core_name(core));
    }
    MEMBERS_EACH(member, core_members(core))
    if (member.state != MEMBER_DRAINED)
        return bytes_equal(member.name, core_name(core));
    return false;
}

/* Whether every owner has finished the topic's last change, and nobody knows of a later one. */
static bool is_at_rest(const struct core *core, const struct topic *topic)
{
    uint32_t generation = key_move_decode(topic->key_move).generation;
    TOPOLOGY_EACH (group, &core->topology) {
        const struct topology_topic *theirs = topology_group_topic(group, topic->name);
        uint32_t their_generation = theirs ? theirs->generation : 0;
        if (!group->agrees || !group->answers || !group->report.size ||
            (theirs && theirs->moving) || their_generation > generation ||
            (their_generation < generation &&
             names_include(topic_key_owners(core, topic), bytes_of_text(group->name))))
            return false;
    }
    return !topic_is_moving(topic);
}

static void lead(struct core *core, const struct topic *topic)
{
    struct bytes owners = topic_key_owners(core, topic);
    if (!plan_is_due(core, topic->name, owners) || !is_leader(core, owners) ||
        !is_at_rest(core, topic))
        return;
    for (struct bytes rest = owners; rest.size;) {
        struct bytes name = bytes_split(&rest, ',');
        if (!member_named(core, name).state) {
            error_set(&core->moves.plan_obstacle, STATUS_BUSY,
                      "the group %.*s, which owns keys of the topic %.*s, is not in the cluster",
                      BYTES_ARG(name), BYTES_ARG(topic->name));
            error_hint(&core->moves.plan_obstacle, "if it is gone for good, drain it with --force");
            return;
        }
    }

    struct buffer next = {0};
    MEMBERS_EACH(member, core_members(core))
    if (member.state == MEMBER_BALANCED ||
        (member.state == MEMBER_JOINED && names_include(owners, member.name)))
        buffer_printf(&next, "%s%.*s", next.size ? "," : "", BYTES_ARG(member.name));
    if (names_are_valid(buffer_bytes(&next)))
        begin(core, topic, key_move_decode(topic->key_move).generation + 1, owners,
              buffer_bytes(&next));
    buffer_deinit(&next);
}

/* A group makes a topic only on first use, so it may lack one in whose change it has a part. */
static bool is_needed_here(const struct core *core, const struct topology_topic *topic)
{
    struct bytes self = core_name(core);
    return (topic->generation && names_include(topic->key_owners, self)) ||
           (topic->moving && names_include(topic->previous_owners, self)) ||
           (plan_is_due(core, topic->name, topic->key_owners) &&
            is_leader(core, topic->key_owners));
}

/* False if it has to be tried again. */
static bool make_needed_topics(struct core *core)
{
    bool made_all = true;
    TOPOLOGY_EACH (group, &core->topology) {
        HASH_EACH (listed, group->topics) {
            struct topic *topic;
            struct error error;
            if (!catalog_topic_named(&core->store.catalog, listed->name) &&
                is_needed_here(core, listed))
                made_all &= !core_metadata_must_wait(core) &&
                            topic_ensure_if_routed(core, listed->name, &topic, &error) == STATUS_OK;
        }
    }
    return made_all;
}

void plan_step(struct core *core)
{
    struct moves *moves = &core->moves;
    struct error error;
    if (moves->planned_at == core->topics_changed &&
        moves->planned_version == core->topology.version)
        return;
    /* What this pass logs may need another: a new handover's giver may be gone already. */
    uint64_t changed = core->topics_changed;
    moves->plan_obstacle.status = STATUS_OK;
    bool sure = topology_check_sure(&core->topology, &error) == STATUS_OK;
    bool finished = make_needed_topics(core) && sure;
    HASH_EACH (topic, core->store.catalog.topics) {
        if (core_metadata_must_wait(core))
            return;
        if (topic->internal || topic_is_for_group(topic->name))
            continue;
        follow(core, topic);
        if (sure)
            lead(core, topic);
    }
    if (finished && moves->plan_obstacle.status == STATUS_OK) {
        moves->planned_at = changed;
        moves->planned_version = core->topology.version;
    }
}
