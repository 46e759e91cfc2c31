#include "broker/cluster/remote_group.h"

#include "broker/core/moves/plan.h"
#include "broker/core/moves/search.h"
#include "broker/core/timers/rate_claims.h"
#include "broker/core/topics.h"

enum {
    PAGE_BYTES = 256 * KIB
};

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
void remote_group_answer(struct core *core, struct connection *connection,
                         const struct repl_msg *question)
{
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

/* Reports a topic whose key owners differ between two broker groups. That happens if a broker had
 * the topic before it joined, or if the topic was deleted in only some broker groups. */
static void check_owners(struct remote_group *remote, const struct topology_topic *theirs)
{
    const struct core *core = remote->node_state->core;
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
    struct core *core = remote->node_state->core;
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
    remote->node_state->core->topology.version += page.size || remote->reloading;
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
        search_take_answer(remote->node_state->core, msg.search_id, page, group->name,
                           (struct search_answer){msg.handle_stage, msg.leads_back});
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
                     bytes_equal(msg.group_names, remote->node_state->core->topology.names);
    return STATUS_OK;
}

struct remote_group *remote_group_create(struct node_state *node_state, struct peers *peers,
                                         struct bytes name)
{
    struct remote_group *remote = NEW(struct remote_group);
    memcpy(remote->group.name, name.data, name.size);
    remote->group.heard_ms = node_state->now_ms;
    remote->node_state = node_state;
    remote->master = (struct peer){.peers = peers, .receive = receive};
    list_push(&node_state->core->topology.groups, &remote->group.link);
    return remote;
}

void remote_group_destroy(struct remote_group *remote)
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

void remote_group_poll(struct remote_group *remote)
{
    const struct node_state *node_state = remote->node_state;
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
