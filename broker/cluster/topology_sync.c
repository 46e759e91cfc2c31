#include "broker/cluster/topology_sync.h"

#include "broker/core/moves/plan.h"
#include "broker/core/moves/search.h"
#include "broker/core/timers/rate_claims.h"
#include "broker/core/topics.h"

enum {
    PAGE_BYTES = 256 * KIB,
    SEARCH_KEPT_MS = 100, /* after its end, for the requests that wait */
};

struct remote_group {
    struct topology_group group;
    struct topology_sync *topology_sync;
    struct replica_set replica_set;
    uint64_t digest; /* of its text in etcd, which seldom changes */
    bool listed;     /* in etcd's last answer */

    struct peer master;
    bool asking;
    uint64_t ask_ms;
    uint64_t topics_altered;
    uint32_t next_topic;                    /* 0 at the start of a connection */
    struct topology_topic *reloaded_topics; /* the pages so far, when all are read anew */
    bool reloading;
    struct error conflict; /* its status is STATUS_OK unless a topic has two sets of key owners */
};

static struct remote_group *remote_group_of(const struct topology_group *group)
{
    return CONTAINER_OF(group, struct remote_group, group);
}

static struct topology *topology_of(const struct topology_sync *sync)
{
    return &sync->node_state->core->topology;
}

const struct replica_set *remote_group_replica_set(const struct topology_group *group)
{
    return &remote_group_of(group)->replica_set;
}

static void topic_codec(struct codec *codec, struct topology_topic *topic, bool with_moves)
{
    codec_counted(codec, &topic->name, 1);
    topic_config_codec(codec, &topic->config);
    codec_counted(codec, &topic->key_owners, 2);
    if (!with_moves)
        return;
    CODEC(codec, topic->generation, 4);
    codec_counted(codec, &topic->previous_owners, 2);
    CODEC(codec, topic->moving, 1);
    topic_controls_codec(codec, 1, &topic->controls);
    codec_tagged_end(codec);
}

static struct topology_topic listing_of(const struct core *core, const struct topic *topic)
{
    struct key_move move = key_move_decode(topic->key_move);
    return (struct topology_topic){.name = topic->name,
                                   .config = topic->config,
                                   .key_owners = topic_key_owners(core, topic),
                                   .controls = topic->controls,
                                   .generation = move.generation,
                                   .previous_owners = move.previous_owners,
                                   .moving = move.handovers.size > 0};
}

/* Its length is 0 while this group cannot take part in moves. */
static void write_report(struct buffer *page, struct core *core)
{
    pack_u32(page, 0);
    if (core_format_level(core) >= FORMAT_LEVEL_2)
        move_report_encode(page, core);
    pack_at(page->data, page->size - 4, 4);
}

static void write_claims(struct buffer *page, const struct core *core)
{
    size_t start = page->size;
    pack_u32(page, 0);
    rate_claims_write(page, &core->window);
    pack_at(page->data + start, page->size - start - 4, 4);
}

/* Another master's log may have other records at the same positions. */
static uint64_t settings_mark_of(const struct catalog *catalog)
{
    const struct setting_version *first = catalog->setting_versions.entries;
    const struct setting_version *last =
        first ? ELMT_FROM_HH(first->hh.tbl, first->hh.tbl->tail) : NULL;
    uint64_t nonce = catalog->epochs.count ? ARRAY_LAST(&catalog->epochs)->nonce >> 2 : 0;
    return 1 + nonce + (last ? last->logged_at : 0);
}

/* An answer that agrees on the list of broker groups waits for a read barrier, so it cannot come
 * from a deposed master. */
void topology_sync_answer(struct topology_sync *sync, struct connection *connection,
                          const struct repl_msg *question)
{
    struct core *core = sync->node_state->core;
    const struct catalog *catalog = &core->store.catalog;
    bool agrees = question->group_names.size && !core->topology.doubtful && !core->topology.stale &&
                  bytes_equal(question->group_names, core->topology.names);
    uint32_t from = question->topics_altered == core->topics_altered ? question->next_topic : 0;
    struct repl_msg answer = {.code = REQUEST_DUE_TOPOLOGY,
                              .flag = FRAME_FLAG_RESPONSE,
                              .broker_name = bytes_of_text(core->settings->broker_name),
                              .group_names = agrees ? core->topology.names : (struct bytes){0},
                              .topics_altered = core->topics_altered,
                              .next_topic = catalog->last_topic_id + 1,
                              .whole = true,
                              .with_moves = question->with_moves,
                              .settings_mark = settings_mark_of(catalog)};

    struct buffer in_touch = {0};
    TOPOLOGY_EACH (group, &core->topology) {
        if (plan_may_give_to(core, group)) {
            buffer_append(&in_touch, in_touch.size ? BYTES(",") : BYTES(""));
            buffer_append(&in_touch, bytes_of_text(group->name));
        }
    }
    answer.in_touch = buffer_bytes(&in_touch);

    struct buffer page = {0};
    struct codec codec = codec_writer(&page);
    if (answer.with_moves) {
        write_report(&page, core);
        write_claims(&page, core);
    }
    size_t topics_start = page.size;
    HASH_EACH (topic, from <= catalog->last_topic_id ? catalog->topics : NULL) {
        answer.whole = page.size - topics_start < PAGE_BYTES;
        if (!answer.whole) {
            answer.next_topic = topic->id;
            break;
        }
        struct topology_topic listing = listing_of(core, topic);
        if (topic->id >= from && !topic->internal)
            topic_codec(&codec, &listing, answer.with_moves);
    }

    struct buffer *out =
        connection_output(connection, agrees ? core_read_barrier(core) : core->topics_changed);
    struct frame_writer writer = repl_msg_begin(out, answer);
    buffer_append(out, buffer_bytes(&page));
    frame_end(&writer);
    buffer_deinit(&page);
    buffer_deinit(&in_touch);
}

enum status topology_sync_answer_search(struct topology_sync *sync, struct connection *connection,
                                        const struct repl_msg *msg, struct bytes question,
                                        struct error *error)
{
    struct core *core = sync->node_state->core;
    struct search_answer found;
    TRY(search_answer(core, msg->broker_name, question, &found, error));
    struct buffer *out = connection_output(connection, core_read_barrier(core));
    struct frame_writer writer =
        repl_msg_begin(out, (struct repl_msg){.code = REQUEST_DUE_TOPOLOGY,
                                              .flag = FRAME_FLAG_RESPONSE,
                                              .broker_name = core_name(core),
                                              .search_id = msg->search_id,
                                              .handle_stage = found.stage,
                                              .leads_back = found.leads_back});
    buffer_append(out, question);
    frame_end(&writer);
    return STATUS_OK;
}

/* Reports a topic whose key owners differ between two broker groups. That happens if a broker had
 * the topic before it joined, or if the topic was deleted in only some broker groups. */
static void check_owners(struct remote_group *remote, const struct topology_topic *theirs)
{
    const struct core *core = remote->topology_sync->node_state->core;
    const struct topic *ours = catalog_topic_named(&core->store.catalog, theirs->name);
    if (!ours || topic_is_for_group(theirs->name) ||
        key_move_decode(ours->key_move).generation != theirs->generation ||
        bytes_equal(topic_key_owners(core, ours), theirs->key_owners))
        return;
    error_set(&remote->conflict, STATUS_INVALID,
              "this group and %s made the topic %.*s apart, so a key may have a timer in each",
              remote->group.name, BYTES_ARG(theirs->name));
    error_hint(&remote->conflict,
               "run duectl cluster rebalance, which keeps one timer for each key");
}

/* The members that it lists are committed there, so they may be logged here. */
static enum status take_report(struct remote_group *remote, struct bytes *page, struct error *error)
{
    struct core *core = remote->topology_sync->node_state->core;
    struct unpacker in = {.rest = *page};
    struct bytes encoded = unpack_counted(&in, 4);
    struct bytes claims = unpack_counted(&in, 4);
    struct move_report report = {0};
    if (in.failed || (encoded.size && !move_report_decode(encoded, &report)))
        return error_set(error, STATUS_INVALID, "its report makes no sense");
    *page = in.rest;
    remote->group.report.size = 0;
    buffer_append(&remote->group.report, encoded);
    remote->group.claims.size = 0;
    buffer_append(&remote->group.claims, claims);
    remote->group.claims_known = true;
    if (core_serving(core) && core_members(core).size)
        members_merge(core, report.members);
    return STATUS_OK;
}

static enum status take_page(struct remote_group *remote, struct bytes page, bool with_moves,
                             struct error *error)
{
    if (with_moves)
        TRY(take_report(remote, &page, error));
    else
        remote->group.report.size = 0;
    topology_of(remote->topology_sync)->version += page.size || remote->reloading;
    struct topology_topic **topics =
        remote->reloading ? &remote->reloaded_topics : &remote->group.topics;
    for (struct codec codec = codec_reader(page); codec.in.rest.size;) {
        struct topology_topic topic = {0};
        topic_codec(&codec, &topic, with_moves);
        TRY(name_check("topic", topic.name, TOPIC_BYTES_MAX, error));
        if (codec.in.failed || !names_are_valid(topic.key_owners) ||
            topic.generation >= UINT32_MAX - 1 ||
            (topic.generation && !names_are_valid(topic.previous_owners)) ||
            HASH_COUNT(*topics) >= TOPICS_MAX)
            return error_set(error, STATUS_INVALID, "its list of topics makes no sense");
        check_owners(remote, &topic);
        topology_topics_put(topics, topic);
    }
    return STATUS_OK;
}

static enum status receive(struct peer *master, const struct frame *frame, struct error *error)
{
    struct remote_group *remote = CONTAINER_OF(master, struct remote_group, master);
    struct topology_group *group = &remote->group;
    struct repl_msg msg;
    struct bytes page;
    TRY(repl_msg_decode(frame, &msg, &page, error));
    if (!bytes_equal(msg.broker_name, bytes_of_text(group->name)))
        return error_set(error, STATUS_INVALID, "it is %s", bytes_show(msg.broker_name).text);
    if (msg.search_id) {
        search_take_answer(remote->topology_sync->node_state->core, msg.search_id, page,
                           group->name, (struct search_answer){msg.handle_stage, msg.leads_back});
        return STATUS_OK;
    }

    if (remote->next_topic == 0 || msg.topics_altered != remote->topics_altered) {
        topology_topics_clear(&remote->reloaded_topics);
        remote->reloading = true;
        remote->conflict.status = STATUS_OK;
    }
    TRY(take_page(remote, page, msg.with_moves, error));
    remote->topics_altered = msg.topics_altered;
    remote->next_topic = msg.next_topic;
    remote->asking = false;
    group->settings_mark = msg.settings_mark;
    if (!msg.whole) {
        remote->ask_ms = 0;
        return STATUS_OK;
    }

    if (remote->reloading) {
        topology_topics_clear(&group->topics);
        group->topics = remote->reloaded_topics;
        remote->reloaded_topics = NULL;
        remote->reloading = false;
    }
    group->in_touch.size = 0;
    buffer_append(&group->in_touch, msg.in_touch);
    group->agrees |= msg.group_names.size &&
                     bytes_equal(msg.group_names, topology_of(remote->topology_sync)->names);
    return STATUS_OK;
}

static void remote_group_destroy(struct remote_group *remote)
{
    peer_hang_up(&remote->master);
    topology_topics_clear(&remote->group.topics);
    topology_topics_clear(&remote->reloaded_topics);
    buffer_deinit(&remote->group.report);
    buffer_deinit(&remote->group.claims);
    buffer_deinit(&remote->group.in_touch);
    link_remove(&remote->group.link);
    free(remote);
}

void topology_sync_init(struct topology_sync *sync, struct node_state *node_state,
                        struct peers *peers)
{
    *sync = (struct topology_sync){.node_state = node_state, .peers = peers};
}

void topology_sync_deinit(struct topology_sync *sync)
{
    TOPOLOGY_EACH (group, topology_of(sync))
        remote_group_destroy(remote_group_of(group));
    while (topology_of(sync)->searches)
        search_destroy(sync->node_state->core, topology_of(sync)->searches);
    buffer_deinit(&sync->names);
    buffer_deinit(&sync->heir);
}

static void extend_wait(struct topology_sync *sync)
{
    const struct node_state *node_state = sync->node_state;
    topology_of(sync)->patience_ms = node_state->now_ms + node_state->settings->failover_timeout_ms;
}

void topology_sync_doubt(struct topology_sync *sync)
{
    sync->doubt_ms = sync->node_state->now_ms;
    topology_of(sync)->doubtful = true;
    extend_wait(sync);
}

static struct remote_group *ensure_remote(struct topology_sync *sync, struct bytes name)
{
    const struct topology_group *known = topology_group(topology_of(sync), name);
    if (known)
        return remote_group_of(known);
    struct remote_group *remote = NEW(struct remote_group);
    memcpy(remote->group.name, name.data, name.size);
    remote->group.heard_ms = sync->node_state->now_ms;
    remote->topology_sync = sync;
    remote->master = (struct peer){.peers = sync->peers, .receive = receive};
    list_push(&topology_of(sync)->groups, &remote->group.link);
    log_event(sync->node_state->core->logger, LOG_INFO, "routes now include the group %s",
              remote->group.name);
    return remote;
}

/* False unless it is of a group that is open for routes. */
static bool take_record(struct topology_sync *sync, struct bytes name, struct bytes record)
{
    const struct topology_group *known = topology_group(topology_of(sync), name);
    uint64_t digest = files_checksum(0, 0, record);
    if (known && remote_group_of(known)->digest == digest)
        return remote_group_of(known)->listed = true;
    struct replica_set replica_set;
    struct error error;
    if (replica_set_decode(record, &replica_set, &error) != STATUS_OK || !replica_set.opened)
        return false;

    struct remote_group *remote = ensure_remote(sync, name);
    if (replica_set.master != remote->replica_set.master)
        peer_hang_up(&remote->master);
    remote->replica_set = replica_set;
    remote->digest = digest;
    remote->group.master = node_public_address(replica_set_find(&replica_set, replica_set.master));
    return remote->listed = true;
}

static int compare_names(const void *left, const void *right)
{
    const struct bytes *a = left;
    const struct bytes *b = right;
    return key_before(*b, *a) - key_before(*a, *b);
}

static bool takes_new_keys(const struct core *core, struct bytes name, bool listed)
{
    enum member_state state = member_named(core, name).state;
    return state ? state < MEMBER_DRAINING : listed;
}

/* If they change, every broker group must agree again, on the new list. */
static void update_names(struct topology_sync *sync)
{
    const struct core *core = sync->node_state->core;
    struct topology *topology = topology_of(sync);
    struct bytes sorted[TOPOLOGY_GROUPS_MAX + 1] = {core_name(core)};
    size_t count = takes_new_keys(core, core_name(core), sync->listed);
    TOPOLOGY_EACH (group, topology)
        if (takes_new_keys(core, bytes_of_text(group->name), remote_group_of(group)->listed))
            sorted[count++] = bytes_of_text(group->name);
    qsort(sorted, count, sizeof(sorted[0]), compare_names);
    topology->doubtful |= count > TOPOLOGY_GROUPS_MAX;

    struct buffer names = {0};
    for (size_t i = 0; i < count && !list_empty(&topology->groups); i++)
        buffer_printf(&names, "%s%.*s", i ? "," : "", BYTES_ARG(sorted[i]));
    if (!bytes_equal(buffer_bytes(&names), topology->names)) {
        TOPOLOGY_EACH (group, topology)
            group->agrees = false;
        extend_wait(sync);
    }
    buffer_deinit(&sync->names);
    sync->names = names;
    topology->names = buffer_bytes(&sync->names);
}

/* Below format level 2 there are no members. A group that is not in etcd but still answers is then
 * kept, since etcd may have lost its record. */
static void update_groups(struct topology_sync *sync)
{
    const struct core *core = sync->node_state->core;
    struct topology *topology = topology_of(sync);
    MEMBERS_EACH(member, core_members(core))
    if (member.state != MEMBER_DRAINED && !bytes_equal(member.name, core_name(core)))
        ensure_remote(sync, member.name);

    size_t count = 0;
    TOPOLOGY_EACH (group, topology) {
        struct remote_group *remote = remote_group_of(group);
        enum member_state state = member_named(core, bytes_of_text(group->name)).state;
        bool stays = state ? state != MEMBER_DRAINED : remote->listed || remote->master.trusted;
        group->draining = state == MEMBER_DRAINING;
        count += stays;
        topology->doubtful |= count > TOPOLOGY_GROUPS_MAX;
        if (!stays || count > TOPOLOGY_GROUPS_MAX)
            remote_group_destroy(remote);
    }
    sync->heir.size = 0;
    buffer_append(&sync->heir, member_named(core, core_name(core)).heir);
    topology->heir = buffer_bytes(&sync->heir);
    update_names(sync);
}

/* False if a group has to be logged, and cannot be now. */
static bool log_member(struct core *core, struct bytes name)
{
    if (!member_named(core, name).state && core_serving(core))
        members_raise(core, (struct member){name, .state = MEMBER_JOINED});
    return member_named(core, name).state;
}

/* A master uses a list of groups only once all of them are in its log. So neither it nor its
 * successors can forget one, whatever becomes of etcd. */
void topology_sync_settle(struct topology_sync *sync, bool leads)
{
    struct core *core = sync->node_state->core;
    struct topology *topology = topology_of(sync);
    if (!topology->stale)
        return;
    bool logged = true;
    if (leads && core_format_level(core) >= FORMAT_LEVEL_2)
        TOPOLOGY_EACH (group, topology)
            logged &=
                log_member(core, core_name(core)) && log_member(core, bytes_of_text(group->name));
    update_groups(sync);
    topology->stale = !logged;
}

static bool has_record(const struct election *election, const struct registry_answer *answer,
                       struct bytes name)
{
    struct bytes other;
    ARRAY_EACH (entry, &answer->entries)
        if (election_is_record(election, entry, &other) && bytes_equal(other, name))
            return true;
    return false;
}

/* Live nodes announce themselves again when etcd has lost its data, but their group's record comes
 * back only with an operator's help. A new group has no other way to learn of that one. */
static bool lacks_a_record(const struct topology_sync *sync, const struct election *election,
                           const struct registry_answer *answer)
{
    const struct core *core = sync->node_state->core;
    struct bytes name;
    ARRAY_EACH (entry, &answer->entries)
        if (election_is_node_with_data(election, entry, &name) && !member_named(core, name).state &&
            !has_record(election, answer, name))
            return true;
    return false;
}

/* An etcd that lacks this broker group's record has lost data, so its list of the others is
 * ignored. */
void topology_sync_take_records(struct topology_sync *sync, const struct election *election,
                                const struct registry_answer *answer)
{
    const struct core *core = sync->node_state->core;
    struct topology *topology = topology_of(sync);
    if (!election->record.group)
        return;
    TOPOLOGY_EACH (group, topology)
        remote_group_of(group)->listed = false;

    sync->listed = election->record.opened;
    size_t count = sync->listed;
    ARRAY_EACH (entry, &answer->entries) {
        struct bytes name;
        if (election_is_record(election, entry, &name) && name_is_valid(name) &&
            !bytes_equal(name, core_name(core)) &&
            member_named(core, name).state != MEMBER_DRAINED && count <= TOPOLOGY_GROUPS_MAX)
            count += take_record(sync, name, entry->value);
    }
    topology->doubtful = election->asked_ms < sync->doubt_ms || count > TOPOLOGY_GROUPS_MAX ||
                         !sync->listed || lacks_a_record(sync, election, answer);
    topology->stale = true;
}

static void ask(struct remote_group *remote)
{
    const struct node_state *node_state = remote->topology_sync->node_state;
    struct peer *master = &remote->master;
    const struct node *node = replica_set_find(&remote->replica_set, remote->replica_set.master);
    peer_check(master);
    remote->group.answers = master->trusted;
    if (master->trusted)
        remote->group.heard_ms = node_state->now_ms;
    remote->group.claims_known &= master->trusted;
    if (!node)
        error_set(&master->error, STATUS_NOT_FOUND, "etcd has no record of that group");
    else if (!master->connection &&
             node_state->now_ms >= master->dialled_ms + node_state_heartbeat_ms(node_state)) {
        remote->asking = false;
        remote->ask_ms = remote->next_topic = 0;
        peer_dial(master, node->address);
    }
    if (!master->trusted || remote->asking || node_state->now_ms < remote->ask_ms)
        return;

    remote->asking = true;
    remote->ask_ms = node_state->now_ms + node_state_heartbeat_ms(node_state);
    struct repl_msg question = {.code = REQUEST_DUE_TOPOLOGY,
                                .topics_altered = remote->topics_altered,
                                .next_topic = remote->next_topic,
                                .with_moves = true};
    if (!remote->group.agrees)
        question.group_names = node_state->core->topology.names;
    struct frame_writer writer = repl_msg_begin(peer_output(master), question);
    frame_end(&writer);
}

/* A group that gives no report runs an older release, and has taken no timers. */
static void ask_for_handle(struct topology_sync *sync, struct handle_search *search)
{
    struct core *core = sync->node_state->core;
    TOPOLOGY_EACH (group, &core->topology) {
        if (!group->report.size)
            continue;
        struct buffer *out = peer_output(&remote_group_of(group)->master);
        struct frame_writer writer =
            repl_msg_begin(out, (struct repl_msg){.code = REQUEST_DUE_TOPOLOGY,
                                                  .broker_name = core_name(core),
                                                  .search_id = search->id});
        buffer_append(out, search->question);
        frame_end(&writer);
        search->unanswered++;
    }
    search->asked = true;
    if (!search->unanswered)
        search_end(core, search, false);
}

/* A search waits for a connection that is being made, but not for a group that stays away. */
static void step_searches(struct topology_sync *sync)
{
    struct node_state *node_state = sync->node_state;
    struct core *core = node_state->core;
    bool ready = true;
    bool hopeless = false;
    TOPOLOGY_EACH (group, &core->topology) {
        ready &= group->answers && remote_group_of(group)->next_topic;
        hopeless |= node_state_since_ms(node_state, group->heard_ms) >
                    2 * node_state_heartbeat_ms(node_state);
    }
    HASH_EACH (search, core->topology.searches) {
        if (search->ended_ms) {
            if (node_state->now_ms > search->ended_ms + SEARCH_KEPT_MS)
                search_destroy(core, search);
            continue;
        }
        if (hopeless || node_state_timed_out(node_state, search->begun_ms))
            search_end(core, search, true);
        else if (ready && !search->asked)
            ask_for_handle(sync, search);
        node_state->wants_turn |= search->ended_ms > 0;
    }
}

void topology_sync_step(struct topology_sync *sync)
{
    struct node_state *node_state = sync->node_state;
    struct error issue;
    issue.status = STATUS_OK;
    TOPOLOGY_EACH (group, topology_of(sync)) {
        struct remote_group *remote = remote_group_of(group);
        ask(remote);
        if (remote->conflict.status != STATUS_OK) {
            issue = remote->conflict;
        } else if (!group->agrees && node_state->now_ms >= topology_of(sync)->patience_ms) {
            issue = remote->master.error;
            issue.status = STATUS_BUSY;
            error_wrap(&issue, "no topic can be made until the master of %s answers", group->name);
            error_hint(&issue, "if it is gone for good, run duectl cluster drain --force %s",
                       group->name);
        }
    }
    if (topology_of(sync)->searches)
        step_searches(sync);
    if (topology_of(sync)->heir.size &&
        member_named(node_state->core, core_name(node_state->core)).state == MEMBER_DRAINED) {
        error_set(&issue, STATUS_INVALID, "a group of this name has been drained");
        error_hint(&issue, "stop its nodes; a new group needs another name");
    }
    health_issue_set(&node_state->core->health, HEALTH_OTHER_GROUPS,
                     issue.status == STATUS_OK ? NULL : &issue);
}
