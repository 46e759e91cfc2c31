#include "tests/sim/workloads/resend_workload.h"

#include "proto/model/properties.h"

#define TOPIC    "resends"
#define LIFE_MS  (HOUR_MS / 2) /* the longest for which a key is followed */
#define DELAY_MS (2 * HOUR_MS) /* so it fires only when it is told to */

enum stage {
    SCHEDULE,
    REPLACE,
    END,
    AWAIT_END,
    RESEND_FIRST,
    RESEND_SECOND,
    READ_HISTORY,
};

enum end_by {
    CANCEL_BY_PROPERTY,
    CANCEL_BY_PREFIX,
    FIRE_BY_PREFIX,
    END_BY_COUNT,
};

/* One key's. */
struct life {
    char key[32];
    enum stage stage;
    bool replaces;
    enum end_by end_by;
    uint64_t began_us;
    uint64_t began_ms;
    bool in_doubt; /* a request had no answer, and may have taken effect twice */
    bool index_lost;
    char answers[2][64]; /* the message id that each send was given */
};

struct resend_workload {
    struct admin *admin;
    struct peer peer;
    struct call call;
    uint64_t life_count;
    struct life life;
};

static void begin_life(struct resend_workload *workload)
{
    struct sim *sim = workload->peer.sim;
    struct life *life = &workload->life;
    *life = (struct life){.replaces = one_in(&sim->random, 2),
                          .end_by = (enum end_by)random_below(&sim->random, END_BY_COUNT),
                          .began_us = sim_now_us(sim),
                          .began_ms = sim_wall_ms(sim)};
    (void)snprintf(life->key, sizeof(life->key), "k%lu:", ++workload->life_count);
}

/* Whether every broker must take the key's events to be younger than that. */
static bool is_younger(const struct resend_workload *workload, uint64_t age_ms)
{
    const struct sim *sim = workload->peer.sim;
    const struct life *life = &workload->life;
    uint64_t latest_ms = sim_wall_range(sim, life->began_us, sim_now_us(sim)).high;
    return !life->index_lost && max_u64(latest_ms, sim->stamped_ms) < life->began_ms + age_ms &&
           !sim_setback_ms(sim, life->began_us, sim_now_us(sim));
}

/* ---- Requests ---- */

static void send_message(struct resend_workload *workload, const char *id, bool cancels)
{
    struct buffer properties = {0};
    properties_append(&properties, BYTES(PROPERTY_DUE_ID), bytes_of_text(id));
    properties_append(&properties, cancels ? BYTES(PROPERTY_DUE_CANCEL) : BYTES(PROPERTY_DUE_KEY),
                      bytes_of_text(workload->life.key));
    if (!cancels)
        properties_append_i64(&properties, BYTES(PROPERTY_DELAY_MS), DELAY_MS);
    struct frame_writer writer = peer_request(&workload->peer, &workload->call, REQUEST_SEND);
    frame_add(&writer, BYTES("topic"), BYTES(TOPIC));
    frame_add_i64(&writer, BYTES("queueId"), 0);
    frame_add(&writer, BYTES("properties"), buffer_bytes(&properties));
    frame_end(&writer);
    buffer_deinit(&properties);
}

static void ask_about_key(struct resend_workload *workload, enum request_code code, struct bytes as)
{
    struct frame_writer writer = peer_request(&workload->peer, &workload->call, code);
    frame_add(&writer, BYTES("topic"), BYTES(TOPIC));
    frame_add(&writer, as, bytes_of_text(workload->life.key));
    frame_end(&writer);
}

static void ask(struct resend_workload *workload)
{
    const struct life *life = &workload->life;
    if (life->stage == SCHEDULE || life->stage == RESEND_FIRST)
        send_message(workload, "first", false);
    else if (life->stage == REPLACE || life->stage == RESEND_SECOND)
        send_message(workload, "second", false);
    else if (life->stage == AWAIT_END)
        ask_about_key(workload, REQUEST_DUE_TIMER_SHOW, BYTES("key"));
    else if (life->stage == READ_HISTORY)
        ask_about_key(workload, REQUEST_DUE_TIMER_HISTORY, BYTES("key"));
    else if (life->end_by == CANCEL_BY_PROPERTY)
        send_message(workload, "cancel", true);
    else
        ask_about_key(workload,
                      life->end_by == FIRE_BY_PREFIX ? REQUEST_DUE_TIMER_FIRE_MANY
                                                     : REQUEST_DUE_TIMER_CANCEL_MANY,
                      BYTES("prefix"));
}

/* ---- Answers ---- */

static void check_sent(struct resend_workload *workload, const struct frame *response)
{
    const struct sim *sim = workload->peer.sim;
    struct life *life = &workload->life;
    bool resent = life->stage >= RESEND_FIRST;
    char *first = life->answers[life->stage == REPLACE || life->stage == RESEND_SECOND];
    /* The rest of a message id is the address of the node that answers. */
    struct bytes id = frame_field(response, BYTES("msgId"));
    struct bytes position = bytes_after(id, id.size - 16);
    SIM_CHECK(sim, (frame_field(response, BYTES("duplicate")).size > 0) == resent,
              "a %s of the key %s was taken for a %s", resent ? "resend" : "new send", life->key,
              resent ? "new send" : "resend");
    if (!resent)
        (void)snprintf(first, sizeof(life->answers[0]), "%.*s", BYTES_ARG(position));
    SIM_CHECK(sim, life->in_doubt || bytes_equal(position, bytes_of_text(first)),
              "a resend of the key %s did not get the first's answer", life->key);
}

static void check_changed(const struct resend_workload *workload, const struct frame *response)
{
    const struct life *life = &workload->life;
    SIM_CHECK(workload->peer.sim,
              bytes_equal(response->body, BYTES("{\"count\":1}")) ||
                  (life->in_doubt && bytes_equal(response->body, BYTES("{\"count\":0}"))),
              "the prefix %s, which has one timer, gave %.*s", life->key,
              BYTES_ARG(response->body));
}

/* A request that is in doubt may replace or move its own timer once more. */
static void check_history(const struct resend_workload *workload, const struct frame *response)
{
    const struct life *life = &workload->life;
    json_t *history = json_loadb((const char *)response->body.data, response->body.size, 0, NULL);
    struct buffer seen = {0};
    size_t index;
    json_t *event;
    json_array_foreach (json_object_get(history, "events"), index, event) {
        const char *name = json_string_value(json_object_get(event, "event"));
        if (!life->in_doubt || (strcmp(name, "replaced") != 0 && strcmp(name, "moved") != 0))
            buffer_printf(&seen, "%s ", name);
    }
    bool fires = life->end_by == FIRE_BY_PREFIX;
    char expected[64];
    (void)snprintf(expected, sizeof(expected), "scheduled %s%s%s ",
                   life->replaces && !life->in_doubt ? "replaced " : "",
                   fires && !life->in_doubt ? "moved " : "", fires ? "fired" : "cancelled");
    SIM_CHECK(workload->peer.sim, bytes_equal(buffer_bytes(&seen), bytes_of_text(expected)),
              "the history of the key %s should be %sand is %.*s", life->key, expected,
              BYTES_ARG(response->body));
    buffer_deinit(&seen);
    json_decref(history);
}

static void advance(struct resend_workload *workload, const struct frame *response)
{
    struct life *life = &workload->life;
    switch (life->stage) {
    case END:
        if (life->end_by != CANCEL_BY_PROPERTY)
            check_changed(workload, response);
        life->stage = AWAIT_END;
        break;
    case AWAIT_END:
        if (response->code != RESPONSE_OK)
            life->stage = RESEND_FIRST;
        else if (life->in_doubt)
            life->stage = END;
        break;
    case READ_HISTORY:
        if (is_younger(workload, workload->peer.node->settings.retention_ms / 2))
            check_history(workload, response);
        begin_life(workload);
        break;
    default:
        check_sent(workload, response);
        life->stage += life->replaces || life->stage == REPLACE ? 1 : 2;
    }
}

static void take_answer(struct call *call, const struct frame *response)
{
    struct resend_workload *workload = CONTAINER_OF(call, struct resend_workload, call);
    struct life *life = &workload->life;
    /* Until a group has heard from all its nodes, it refuses what is new. */
    if (response && response->remark.size &&
        memmem(response->remark.data, response->remark.size, "format level", 12))
        return;
    if (!is_younger(workload, LIFE_MS))
        begin_life(workload);
    else if (peer_answered(&workload->peer, call, response,
                           life->stage == AWAIT_END ? RESPONSE_ILLEGAL_OPERATION : RESPONSE_OK))
        advance(workload, response);
    else
        life->in_doubt = true;
}

struct resend_workload *resend_workload_open(struct admin *admin)
{
    struct resend_workload *workload = NEW(struct resend_workload);
    *workload = (struct resend_workload){admin, .call.done = take_answer};
    peer_init(&workload->peer, admin->peer.fleet);
    admin->has_other_topics = true;
    admin_create_queues(admin, TOPIC, 1);
    begin_life(workload);
    return workload;
}

void resend_workload_step(struct resend_workload *workload)
{
    struct sim *sim = workload->peer.sim;
    for (uint64_t count = between(&sim->random, 1, 24); count; count--) {
        if (!call_under_way(&workload->call)) {
            if (!is_younger(workload, LIFE_MS))
                begin_life(workload);
            ask(workload);
        }
        sim_run(sim, any_scale(&sim->random, 50 * MS_US));
    }
}

void resend_workload_note_lost_key_index(struct resend_workload *workload)
{
    workload->life.index_lost = true;
}

void resend_workload_close(struct resend_workload *workload)
{
    SIM_AWAIT(workload->peer.sim, peer_idle(&workload->peer));
    admin_ask(workload->admin, REQUEST_DELETE_TOPIC, json_pack("{ss}", "topic", TOPIC));
    peer_deinit(&workload->peer);
    free(workload);
}
