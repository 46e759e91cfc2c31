/* In etcd, under /duemq/CLUSTER/:
 *
 *   groups/NAME     the replica set
 *   nodes/NAME/ID   while the node is alive: see presence.h
 */
#include "broker/cluster/election/election.h"

enum {
    PATH_BYTES_MAX = 2 * SETTINGS_NAME_BYTES_MAX + 64,
    RETRY_GAP_MS_MAX = 1000, /* between two tries of one command */
};

struct path {
    char text[PATH_BYTES_MAX];
};

static struct path path_of(const struct node_state *node_state, const char *folder,
                           const char *name, const char *node)
{
    struct path path;
    (void)snprintf(path.text, sizeof(path.text), "/duemq/%s/%s%s%s%s",
                   node_state->settings->cluster, folder, name, node ? "/" : "", node ? node : "");
    return path;
}

void election_init(struct election *election, struct node_state *node_state,
                   struct registry *registry)
{
    *election = (struct election){
        .node_state = node_state, .registry = registry, .disagrees_ms = NEVER, .waits_ms = NEVER};
}

static bool key_under(const struct registry_entry *entry, struct path path, struct bytes *rest)
{
    struct bytes prefix = bytes_of_text(path.text);
    *rest = bytes_after(entry->key, min_u64(prefix.size, entry->key.size));
    return bytes_start_with(entry->key, prefix);
}

bool election_is_record(const struct election *election, const struct registry_entry *entry,
                        struct bytes *name)
{
    return key_under(entry, path_of(election->node_state, "groups/", "", NULL), name);
}

bool election_is_node_with_data(const struct election *election, const struct registry_entry *entry,
                                struct bytes *name)
{
    struct bytes rest;
    if (!key_under(entry, path_of(election->node_state, "nodes/", "", NULL), &rest))
        return false;
    *name = bytes_split(&rest, '/');
    return presence_decode(entry->value).has_data;
}

static void read_live_nodes(const struct election *election, const struct registry_answer *answer,
                            struct live_nodes *live_nodes)
{
    const struct node_state *node_state = election->node_state;
    struct path folder = path_of(node_state, "nodes/", node_state->settings->broker_name, "");
    live_nodes_init(live_nodes, election->revision);
    ARRAY_EACH (entry, &answer->entries) {
        struct bytes name;
        uint64_t id;
        if (key_under(entry, folder, &name) && id_read(name, &id))
            live_nodes_add(live_nodes, &node_state->replica_set, id, presence_decode(entry->value));
    }
}

static bool agrees(const struct election *election)
{
    const struct replica_set *known = &election->node_state->replica_set;
    if (election->revision == 0)
        return !known->elected;
    return election->record.group && election->record.group == known->group &&
           !replica_set_newer(known, &election->record);
}

/* There is no election while the master is heard from and serves. */
static bool lacks_master(struct election_input input)
{
    return !input.leading && !input.master_serves;
}

/* While a broker group moves to etcd, only its master can write the first record. */
static bool is_eligible(const struct election *election, struct election_input input)
{
    const struct node_state *node_state = election->node_state;
    return input.may_stand && agrees(election) &&
           (node_state->replica_set.elected || node_state_is_master(node_state));
}

/* Fails once the node has been unable to verify its log for long enough to tell the operator. */
static enum status verify_log(struct election *election, const struct live_nodes *live_nodes,
                              struct election_input input, struct error *error)
{
    struct node_state *node_state = election->node_state;
    bool tries = !node_state->verified && lacks_master(input) && agrees(election) &&
                 replica_set_in_sync(&node_state->replica_set, node_state->self.id);
    if (tries)
        node_state->verified =
            candidacy_verify(node_state, live_nodes, election->own_number, error) == STATUS_OK;

    bool waits = tries && !node_state->verified &&
                 (node_state_is_master(node_state) ||
                  !live_nodes_master(live_nodes, &node_state->replica_set));
    election->waits_ms = waits ? min_u64(election->waits_ms, node_state->now_ms) : NEVER;
    return waits && node_state_timed_out(node_state, election->waits_ms) ? error->status
                                                                         : STATUS_OK;
}

static bool should_found(const struct election *election, const struct live_nodes *live_nodes,
                         struct election_input input)
{
    const struct node_state *node_state = election->node_state;
    return !node_state->replica_set.group && input.may_stand && agrees(election) &&
           (!node_state_is_empty(node_state) || !live_nodes->any_data);
}

/* The master's lease only decides when to try. Safety rests on the compare-and-set. */
static bool should_stand(const struct election *election, const struct live_nodes *live_nodes,
                         struct election_input input)
{
    const struct node_state *node_state = election->node_state;
    if (!lacks_master(input) || !is_eligible(election, input) ||
        !replica_set_in_sync(&node_state->replica_set, node_state->self.id))
        return false;
    if (!node_state->verified || candidacy_yields(node_state, live_nodes))
        return false;
    /* It was the master before it restarted. A new epoch supersedes whatever it had proposed
     * then. */
    if (node_state_is_master(node_state))
        return true;
    const struct presence *master = live_nodes_master(live_nodes, &node_state->replica_set);
    size_t min_in_sync = node_state_min_in_sync(node_state);
    return !master || (master->stuck && live_nodes->slaves >= min_in_sync &&
                       replica_set_in_sync_count(&node_state->replica_set) >= min_in_sync);
}

/* Takes in the other nodes' reports, and stands if it is time to. */
static enum status consider_standing(struct election *election,
                                     const struct registry_answer *answer,
                                     struct election_input input, struct error *error)
{
    struct node_state *node_state = election->node_state;
    struct live_nodes live_nodes;
    read_live_nodes(election, answer, &live_nodes);
    if (lacks_master(input) && live_nodes.digest != election->live_digest)
        election->ask_ms = 0; /* another node may be waiting for a new report */
    election->live_digest = live_nodes.digest;

    TRY(verify_log(election, &live_nodes, input, error));
    bool founds = should_found(election, &live_nodes, input);
    if (election->proposing == PROPOSING_NOTHING &&
        (founds || should_stand(election, &live_nodes, input))) {
        node_state->verified |= founds;
        election->proposal = node_state_claim(node_state);
        election->proposing = PROPOSING_ONCE;
        election->ask_ms = 0;
    }
    return STATUS_OK;
}

static enum status read_record(struct election *election, const struct registry_answer *answer,
                               struct error *error)
{
    struct node_state *node_state = election->node_state;
    struct registry_entry found = {0};
    ARRAY_EACH (entry, &answer->entries) {
        struct bytes name;
        if (election_is_record(election, entry, &name) &&
            bytes_equal(name, bytes_of_text(node_state->settings->broker_name)))
            found = *entry;
    }
    if (found.revision != election->revision)
        election->proposing = PROPOSING_NOTHING;
    election->revision = found.revision;
    uint64_t digest = files_checksum(0, 0, found.value);
    if (!election->record.group || digest != election->digest)
        TRY(replica_set_decode(found.value, &election->record, error));
    election->digest = digest;
    TRY(node_state_adopt(node_state, &election->record, error));

    /* A replica set relayed by another node may briefly be newer than a slow answer from etcd. */
    election->disagrees_ms =
        agrees(election) ? NEVER : min_u64(election->disagrees_ms, node_state->now_ms);
    if (minus_u64(node_state->now_ms, election->disagrees_ms) <
        node_state->settings->failover_timeout_ms)
        return STATUS_OK;
    error_set(error, STATUS_DAMAGED, "it is missing or out of date, so there can be no failover");
    return error_hint(error, "if etcd has lost data, run duectl cluster promote --force on the "
                             "last master");
}

static void report_reachability(struct node_state *node_state, struct error error)
{
    bool full = error.status == STATUS_NO_SPACE;
    bool silent = error.status != STATUS_OK && !full;
    if (error.status != STATUS_OK)
        error_wrap(&error, "etcd %s, so there can be no failover",
                   full ? "refuses writes" : "does not answer");
    health_issue_set(&node_state->core->health, HEALTH_ETCD, silent ? &error : NULL);
    health_issue_set(&node_state->core->health, HEALTH_ETCD_WRITES, full ? &error : NULL);
}

const struct registry_answer *election_collect(struct election *election,
                                               struct election_input input)
{
    struct node_state *node_state = election->node_state;
    const struct registry_answer *answer =
        election->asking ? election->registry->answer(election->registry) : NULL;
    if (!answer)
        return NULL;
    election->asking = false;
    election->reachable = answer->error.status == STATUS_OK;

    election->answered_ms = election->asked_ms;
    report_reachability(node_state, answer->error);
    if (!election->reachable) {
        if (election->proposing == PROPOSING_ONCE)
            election->proposing = PROPOSING_NOTHING;
        return NULL;
    }

    struct error error;
    uint32_t epoch = node_state->replica_set.epoch;
    enum status status = read_record(election, answer, &error);
    if (status != STATUS_OK)
        error_wrap(&error, "cannot use etcd's record of %s", node_state->settings->broker_name);
    /* After a change of epoch, the input describes the old master. */
    else if (epoch == node_state->replica_set.epoch)
        status = consider_standing(election, answer, input, &error);
    health_issue_set(&node_state->core->health, HEALTH_REPLICA_SET,
                     status == STATUS_OK ? NULL : &error);
    return answer;
}

static struct presence own_presence(struct election *election, struct election_input input)
{
    struct node_state *node_state = election->node_state;
    struct presence presence = {.has_data = !node_state_is_empty(node_state),
                                .stuck = input.leading && input.stuck};
    if (node_state->verified)
        election->own_number = 0;
    else if (!election->own_number)
        election->own_number = random_next(&node_state->core->random) >> 2 | 1;
    if (lacks_master(input)) {
        presence.seen = election->live_digest;
        presence.log = candidacy_own_rank(node_state);
        presence.unverified = election->own_number;
        presence.abstains = !is_eligible(election, input);
    }
    return presence;
}

uint64_t election_ask(struct election *election, struct election_input input)
{
    const struct node_state *node_state = election->node_state;
    if (!election->registry || election->asking)
        return NEVER;
    if (node_state->now_ms < election->ask_ms)
        return election->ask_ms;

    const char *name = node_state->settings->broker_name;
    struct path prefix = path_of(node_state, "", "", NULL);
    struct path own_key = path_of(node_state, "nodes/", name, id_show(node_state->self.id).text);
    struct path record_key = path_of(node_state, "groups/", name, NULL);
    struct buffer presence = {0};
    struct buffer proposal = {0};
    struct presence own = own_presence(election, input);
    presence_encode(&presence, &own);
    if (election->proposing != PROPOSING_NOTHING)
        replica_set_encode(&proposal, &election->proposal);

    election->registry->ask(election->registry,
                            &(struct registry_question){
                                .prefix = bytes_of_text(prefix.text),
                                .own_key = bytes_of_text(own_key.text),
                                .own_value = buffer_bytes(&presence),
                                .lease_ms = node_state->settings->failover_timeout_ms,
                                .swap_key = bytes_of_text(proposal.size ? record_key.text : ""),
                                .swap_value = buffer_bytes(&proposal),
                                .swap_revision = election->revision,
                            });
    buffer_deinit(&presence);
    buffer_deinit(&proposal);
    election->asking = true;
    election->asked_ms = node_state->now_ms;
    election->ask_ms = node_state->now_ms + node_state_heartbeat_ms(node_state);
    return NEVER;
}

static enum status check_ready(const struct election *election, struct error *error)
{
    if (election->registry && !election->reachable) {
        bool full = health_issue_reason(&election->node_state->core->health, HEALTH_ETCD_WRITES);
        return error_set(error, STATUS_BUSY, full ? "etcd refuses writes" : "etcd does not answer");
    }
    if (election->proposing != PROPOSING_NOTHING)
        return error_set(error, STATUS_BUSY, "another change to the group is under way");
    return STATUS_OK;
}

enum status election_check_open(const struct election *election, struct error *error)
{
    TRY(check_ready(election, error));
    if (election->registry && !agrees(election))
        return error_set(error, STATUS_BUSY, "etcd's record of the group is not this node's");
    return STATUS_OK;
}

enum status election_confirm(struct election *election, bool *record_agrees, struct error *error)
{
    uint64_t now_ms = clock_monotonic_ms(election->node_state->core->clock);
    if (!election->last_try_ms || now_ms - election->last_try_ms > RETRY_GAP_MS_MAX)
        election->first_try_ms = now_ms;
    election->last_try_ms = now_ms;
    if (election->answered_ms <= election->first_try_ms)
        return error_set(error, STATUS_BUSY, "etcd has not answered yet");
    TRY(check_ready(election, error));
    election->last_try_ms = 0;
    *record_agrees = agrees(election);
    return STATUS_OK;
}

void election_propose(struct election *election, const struct replica_set *replica_set)
{
    ASSERT(election->proposing == PROPOSING_NOTHING);
    struct error error;
    if (!election->registry) {
        node_state_adopt(election->node_state, replica_set, &error); /* a failure ends the node */
        return;
    }
    election->proposal = *replica_set;
    election->proposing = PROPOSING_UNTIL_SETTLED;
    election->ask_ms = 0;
}

bool election_awaits(const struct election *election, uint64_t node)
{
    return election->proposing != PROPOSING_NOTHING &&
           replica_set_in_sync(&election->proposal, node);
}

enum status election_force(struct election *election, struct error *error)
{
    TRY(check_ready(election, error));
    struct replica_set replica_set = node_state_claim(election->node_state);
    replica_set.epoch = (uint32_t)max_u64(replica_set.epoch, election->record.epoch + 1);
    for (size_t i = 0; i < replica_set.count; i++)
        replica_set.nodes[i].in_sync = replica_set.nodes[i].id == replica_set.master;
    replica_set.committed = 0;
    election->node_state->verified = true; /* the operator has said so */
    election_propose(election, &replica_set);
    return STATUS_OK;
}
