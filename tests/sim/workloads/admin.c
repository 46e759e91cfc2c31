#include "tests/sim/workloads/admin.h"

enum {
    RETRY_PAUSE_US = 100000,
};

static void take_answer(struct call *call, const struct frame *response)
{
    struct admin *admin = CONTAINER_OF(call, struct admin, call);
    admin->code = response ? response->code : ADMIN_NO_ANSWER;
    admin->met_fault = !response || peer_excuses(&admin->peer, call, response);
    admin->body.size = admin->cursor.size = admin->nonce.size = 0;
    if (!response)
        return;
    buffer_append(&admin->body, response->code ? response->remark : response->body);
    buffer_append(&admin->cursor, frame_field(response, BYTES("cursor")));
    buffer_append(&admin->nonce, frame_field(response, BYTES("nonce")));
}

void admin_init(struct admin *admin, struct fleet *fleet, const struct ledger *ledger)
{
    *admin = (struct admin){.ledger = ledger, .call.done = take_answer};
    peer_init(&admin->peer, fleet);
}

void admin_deinit(struct admin *admin)
{
    peer_deinit(&admin->peer);
    buffer_deinit(&admin->body);
    buffer_deinit(&admin->cursor);
    buffer_deinit(&admin->nonce);
}

static void add_fields(struct frame_writer *writer, json_t *fields)
{
    for (void *at = json_object_iter(fields); at; at = json_object_iter_next(fields, at)) {
        struct bytes name = bytes_of_text(json_object_iter_key(at));
        const json_t *value = json_object_iter_value(at);
        if (json_is_string(value))
            frame_add(writer, name, bytes_of_text(json_string_value(value)));
        else
            frame_add_i64(writer, name, json_integer_value(value));
    }
}

static void ask_once(struct admin *admin, enum request_code code, json_t *fields)
{
    struct frame_writer writer = peer_request(&admin->peer, &admin->call, code);
    add_fields(&writer, fields);
    frame_end(&writer);
    SIM_AWAIT(admin->peer.sim, !call_under_way(&admin->call));
}

bool admin_ask(struct admin *admin, enum request_code code, json_t *fields)
{
    for (ask_once(admin, code, fields); admin->met_fault; ask_once(admin, code, fields))
        sim_run(admin->peer.sim, RETRY_PAUSE_US);
    json_decref(fields);

    SIM_CHECK(admin->peer.sim, admin->code == RESPONSE_OK || admin->code == RESPONSE_NO_TOPIC,
              "request %d is answered with %d: %.*s", code, admin->code,
              BYTES_ARG(buffer_bytes(&admin->body)));
    return admin->code == RESPONSE_OK;
}

/* Takes `fields`. */
static bool succeeds(struct admin *admin, enum request_code code, json_t *fields)
{
    ask_once(admin, code, fields);
    json_decref(fields);
    return admin->code == RESPONSE_OK;
}

static bool prove_secret(struct admin *admin)
{
    const struct secret *secret = &admin->peer.node->settings.secret;
    struct nonces nonces = {.caller = secret_nonce(secret, random_next(&admin->peer.sim->random))};
    if (!succeeds(admin, REQUEST_DUE_CHALLENGE, json_pack("{ss}", "nonce", nonces.caller.text)))
        return false;
    SIM_CHECK(admin->peer.sim, token_read(&nonces.answerer, buffer_bytes(&admin->nonce)),
              "a challenge is answered with no nonce");
    struct token proof = secret_proof(secret, PROVER_CALLER, &nonces);
    return succeeds(admin, REQUEST_DUE_PROVE, json_pack("{ss}", "proof", proof.text));
}

int32_t admin_command(struct fleet *fleet, struct node *node, enum request_code code,
                      json_t *fields)
{
    struct admin admin = {.call.done = take_answer};
    peer_init_pinned(&admin.peer, fleet, node);
    if (prove_secret(&admin))
        ask_once(&admin, code, fields);
    NODE_NOTE(node, "request %d is answered with %d %.*s", code, admin.code,
              BYTES_ARG(buffer_bytes(&admin.body)));
    json_decref(fields);
    admin_deinit(&admin);
    return admin.code;
}

static bool ask(struct admin *admin, enum request_code code, const struct ledger_topic *topic)
{
    return admin_ask(admin, code, json_pack("{ss*}", "topic", topic ? topic->name : NULL));
}

json_t *admin_parse_answer(const struct admin *admin)
{
    json_error_t error;
    json_t *answer = json_loadb((const char *)admin->body.data, admin->body.size, 0, &error);
    SIM_CHECK(admin->peer.sim, answer, "an answer is no JSON: %s", error.text);
    return answer;
}

void admin_create_queues(struct admin *admin, const char *topic, int queues)
{
    json_t *fields =
        json_pack("{sssisisi}", "topic", topic, "readQueueNums", queues, "writeQueueNums", queues,
                  "perm", PERMISSION_READ | PERMISSION_WRITE);
    SIM_CHECK(admin->peer.sim, admin_ask(admin, REQUEST_UPDATE_TOPIC, fields), "cannot create %s",
              topic);
}

void admin_create_topic(struct admin *admin, const struct ledger_topic *topic)
{
    admin_create_queues(admin, topic->name, (int)topic->queue_count);
}

json_t *admin_topic(struct admin *admin, const char *topic)
{
    if (!admin_ask(admin, REQUEST_DUE_TOPICS, json_pack("{ss}", "topic", topic)))
        return NULL;
    json_t *answer = admin_parse_answer(admin);
    json_t *described = json_incref(json_array_get(json_object_get(answer, "topics"), 0));
    json_decref(answer);
    return described;
}

void admin_delete_topic(struct admin *admin, const struct ledger_topic *topic)
{
    ask(admin, REQUEST_DELETE_TOPIC, topic);
}

json_t *admin_status(struct admin *admin)
{
    ask(admin, REQUEST_DUE_STATUS, NULL);
    return admin_parse_answer(admin);
}

/* Counts only grow, so the floor is from before the question and the ceiling from after. */
static void check_count(const struct admin *admin, const char *owner, const json_t *timers,
                        const char *name, struct range before, struct range after)
{
    struct range expected = {before.low, after.high};
    SIM_CHECK(admin->peer.sim, range_holds(expected, count_of(timers, name)),
              "%s counts %lu timers %s, not %lu..%lu", owner, count_of(timers, name), name,
              RANGE_ARG(expected));
}

/* With NULL, the whole broker. */
static void audit(struct admin *admin, const struct ledger_topic *topic)
{
    struct tally before = ledger_tally(admin->ledger, topic);
    bool exists = ask(admin, topic ? REQUEST_DUE_TOPICS : REQUEST_DUE_STATUS, topic);
    struct tally after = ledger_tally(admin->ledger, topic);
    /* Any node gives a status, and from what it has. */
    if (!topic && admin->peer.fleet->mode != FLEET_ALONE &&
        peer_met_fault(&admin->peer, &admin->call))
        return;
    bool partial = !topic && admin->has_other_topics;
    if (partial)
        after.accepted.high = after.finished.high = after.dropped.high = NEVER;

    json_t *answer = exists ? admin_parse_answer(admin) : NULL;
    const json_t *holder = topic ? json_array_get(json_object_get(answer, "topics"), 0) : answer;
    const json_t *timers = json_object_get(holder, "timers");
    const char *owner = topic ? topic->name : "the broker";
    check_count(admin, owner, timers, "accepted", before.accepted, after.accepted);
    check_count(admin, owner, timers, "finished", before.finished, after.finished);
    check_count(admin, owner, timers, "dropped", before.dropped, after.dropped);

    uint64_t pending =
        count_of(timers, "accepted") - count_of(timers, "finished") - count_of(timers, "dropped");
    if (partial)
        pending -= count_of(timers, "cancelled") + count_of(timers, "replaced") +
                   count_of(timers, "expired");
    struct range exactly = {pending, pending};
    check_count(admin, owner, timers, "pending", exactly, exactly);
    json_decref(answer);
}

void admin_audit(struct admin *admin)
{
    LIST_EACH (topic, &admin->ledger->topics, struct ledger_topic, link)
        if (topic->deleted_us == NEVER)
            audit(admin, topic);
    audit(admin, NULL);
}
