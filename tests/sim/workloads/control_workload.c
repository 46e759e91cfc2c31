#include "tests/sim/workloads/control_workload.h"

#include "proto/model/properties.h"
#include "tests/sim/checkers/model.h"

enum {
    EDGES_MAX = 8
};

/* The broker's account of the topic. */
struct account {
    uint64_t end_offset;
    uint64_t pending;
    uint64_t counts[COUNTER_COUNT];
};

/* What a list and a count by time said. */
struct listing {
    uint64_t began_us;
    ARRAY(struct observation) timers;
    size_t edge_count;
    uint64_t edges_ms[EDGES_MAX];
    uint64_t counts[EDGES_MAX + 1];
};

static const char *const counter_names[COUNTER_COUNT] = {
    [COUNTER_ACCEPTED] = "accepted",
    [COUNTER_FINISHED] = "finished",
    [COUNTER_CANCELLED] = "cancelled",
    [COUNTER_REPLACED] = "replaced",
};

struct control_workload *control_workload_open(struct world *world)
{
    struct control_workload *workload = NEW(struct control_workload);
    *workload = (struct control_workload){
        .world = world,
        .topic = {.name = "reminders", .queue_count = 1},
        .history = {.sim = &world->sim, .ledger = &world->ledger},
    };
    world->admin.has_other_topics = true;
    admin_create_topic(&world->admin, &workload->topic);
    control_client_init(&workload->control_client, &world->fleet, &workload->history,
                        workload->topic.name);
    control_consumer_init(&workload->control_consumer, &workload->control_client);
    return workload;
}

void control_workload_close(struct control_workload *workload)
{
    control_consumer_deinit(&workload->control_consumer);
    control_client_await(&workload->control_client);
    control_client_deinit(&workload->control_client);
    admin_delete_topic(&workload->world->admin, &workload->topic);
    if (workload->world->fleet.mode != FLEET_ALONE) /* a deposed master still has the topic */
        sim_await_calm(&workload->world->sim);
    history_deinit(&workload->history);
    free(workload);
}

void control_workload_wipe_key_index(struct control_workload *workload, struct node *node)
{
    ASSERT(!node->broker);
    NODE_NOTE(node, "the key index is lost");
    sim_key_index_wipe(&node->key_index);
    workload->history.cancel_tokens_lost_us = sim_now_us(&workload->world->sim);
}

/* Takes `fields`. */
static void ask(struct control_workload *workload, enum request_code code, json_t *fields)
{
    json_object_set_new(fields, "topic", json_string(workload->topic.name));
    SIM_CHECK(&workload->world->sim, admin_ask(&workload->world->admin, code, fields), "%s is gone",
              workload->topic.name);
}

static struct account read_account(struct control_workload *workload)
{
    ask(workload, REQUEST_DUE_TOPICS, json_object());
    json_t *answer = admin_parse_answer(&workload->world->admin);
    const json_t *topic = json_array_get(json_object_get(answer, "topics"), 0);
    const json_t *timers = json_object_get(topic, "timers");
    struct account account = {
        .end_offset = count_of(json_array_get(json_object_get(topic, "queues"), 0), "maxOffset"),
        .pending = count_of(timers, "pending"),
    };
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        account.counts[i] = count_of(timers, counter_names[i]);
    json_decref(answer);
    return account;
}

static bool lists_damaged_timer(struct bytes page)
{
    for (struct listed_timer listed; listed_timer_decode(&page, &listed);)
        if (properties_find(listed.delivery.message.properties, BYTES(PROPERTY_IS_DAMAGED)).size)
            return true;
    return false;
}

/* Adds the timers from `span.low` up to, but not including, `span.high`. */
static void list_span(struct control_workload *workload, struct range span, uint64_t limit,
                      struct listing *listing)
{
    struct sim *sim = &workload->world->sim;
    const struct admin *admin = &workload->world->admin;
    bool bodies = one_in(&sim->random, 2) || sim->disk_ok_since_us >= sim_now_us(sim);
    json_t *fields =
        json_pack("{sIsIsIss}", "fromMs", (json_int_t)span.low, "untilMs", (json_int_t)span.high,
                  "limit", (json_int_t)limit, "bodies", bodies ? "true" : "false");
    do {
        ask(workload, REQUEST_DUE_TIMER_LIST, json_incref(fields));
        /* Such a timer has no message to know it by. A list with bodies waits until it has. */
        if (!bodies && lists_damaged_timer(buffer_bytes(&admin->body))) {
            bodies = true;
            json_object_set_new(fields, "bodies", json_string("true"));
            ask(workload, REQUEST_DUE_TIMER_LIST, json_incref(fields));
        }
        uint64_t count = 0;
        for (struct bytes rest = buffer_bytes(&admin->body); rest.size; count++) {
            struct listed_timer listed;
            ARRAY_PUSH(&listing->timers, control_client_read_timer(&workload->control_client, &rest,
                                                                   bodies, &listed));
            SIM_CHECK(sim, span.low <= listed.due_ms && listed.due_ms < span.high,
                      "a list gives a timer at %lu, out of order or of range", listed.due_ms);
            span.low = listed.due_ms;
        }
        SIM_CHECK(sim, count <= limit, "a page of %lu timers has %lu", limit, count);
        if (admin->cursor.size)
            json_object_set_new(fields, "cursor",
                                json_stringn((const char *)admin->cursor.data, admin->cursor.size));
    } while (admin->cursor.size);
    json_decref(fields);
}

/* The edges fall on listed timers, or just after. */
static void count_by_time(struct control_workload *workload, struct listing *listing)
{
    struct random *random = &workload->world->sim.random;
    struct buffer edges = {0};
    uint64_t last_ms = 0;
    ARRAY_EACH (timer, &listing->timers) {
        if (listing->edge_count == EDGES_MAX || timer->turn_ms <= last_ms ||
            !one_in(random, 1 + listing->timers.count / EDGES_MAX))
            continue;
        last_ms = listing->edges_ms[listing->edge_count++] =
            timer->turn_ms + random_below(random, 2);
        buffer_printf(&edges, "%s%lu", edges.size ? "," : "", last_ms);
    }
    ask(workload, REQUEST_DUE_TIMER_COUNT, json_pack("{ss*}", "edges", (const char *)edges.data));
    buffer_deinit(&edges);

    json_t *answer = admin_parse_answer(&workload->world->admin);
    for (size_t i = 0; i <= listing->edge_count; i++)
        listing->counts[i] =
            (uint64_t)json_integer_value(json_array_get(json_object_get(answer, "counts"), i));
    json_decref(answer);
}

static void take_listing(struct control_workload *workload, uint64_t pending,
                         struct listing *listing)
{
    struct sim *sim = &workload->world->sim;
    uint64_t limit = min_u64(1 + pending / 16 + any_scale(&sim->random, pending), TIMER_PAGE_MAX);
    uint64_t middle_ms = sim_wall_ms(sim) + any_scale(&sim->random, YEAR_MS);
    listing->began_us = sim_now_us(sim);
    list_span(workload, (struct range){0, middle_ms}, limit, listing);
    list_span(workload, (struct range){middle_ms, INT64_MAX}, limit, listing);
    count_by_time(workload, listing);
}

static void check_listing(const struct sim *sim, const struct listing *listing, uint64_t pending)
{
    SIM_CHECK(sim, listing->timers.count == pending, "%lu timers are pending, but %zu are listed",
              pending, listing->timers.count);
    size_t next = 0;
    for (size_t i = 0; i <= listing->edge_count; i++) {
        uint64_t until_ms = i < listing->edge_count ? listing->edges_ms[i] : NEVER;
        uint64_t listed = 0;
        for (; next < pending && listing->timers.items[next].turn_ms < until_ms; next++)
            listed++;
        SIM_CHECK(sim, listing->counts[i] == listed,
                  "%lu timers are counted before %lu, but %lu are listed", listing->counts[i],
                  until_ms, listed);
    }
}

/* A whole list is as good as a show of every slot. */
static void judge_listing(const struct model *model, struct history *history,
                          const struct listing *listing)
{
    struct history_op *shows = memory_zeroed(history->slots.count + 1, sizeof(*shows));
    for (size_t i = 0; i < history->slots.count; i++) {
        struct slot *slot = history->slots.items[i];
        shows[i] = (struct history_op){
            .control_request = {VERB_SHOW, slot},
            .sent_us = listing->began_us,
            .decided_us = sim_now_us(history->sim),
            .outcome = OUTCOME_NOT_PENDING,
        };
        ARRAY_PUSH(&slot->ops, &shows[i]);
    }
    ARRAY_EACH (timer, &listing->timers) {
        const struct slot *slot = timer->message->control_request.slot;
        struct history_op *show = &shows[*ARRAY_LAST(&slot->ops) - shows];
        SIM_CHECK(history->sim, show->outcome != OUTCOME_DONE, "the key \"%s\" has two timers",
                  slot->key);
        show->outcome = OUTCOME_DONE;
        show->observation = *timer;
    }
    ARRAY_EACH (slot, &history->slots)
        model_judge(model, *slot);
    free(shows);
}

static void check_account(const struct history *history, const struct account *account)
{
    uint64_t ended = 0;
    for (size_t i = 0; i < COUNTER_COUNT; i++) {
        struct range total = {0, 0};
        ARRAY_EACH (slot, &history->slots) {
            struct range own = {NEVER, 0};
            ARRAY_EACH (state, &(*slot)->states)
                own = range_hull(own, state->counts[i]);
            total = (struct range){total.low + own.low, total.high + own.high};
        }
        SIM_CHECK(history->sim, range_holds(total, account->counts[i]),
                  "%lu timers under control count as %s, not %lu..%lu", account->counts[i],
                  counter_names[i], RANGE_ARG(total));
        ended += i == COUNTER_ACCEPTED ? 0 : account->counts[i];
    }
    SIM_CHECK(history->sim, account->pending == account->counts[COUNTER_ACCEPTED] - ended,
              "the counts of timers under control do not add up");
}

static void judge(struct control_workload *workload, const struct model *model)
{
    workload->last_turn_ms = 0;
    ARRAY_EACH (slot, &workload->history.slots) {
        model_judge(model, *slot);
        ARRAY_EACH (state, &(*slot)->states)
            workload->last_turn_ms = max_u64(workload->last_turn_ms, state->timer.turn_ms.high);
    }
}

void control_workload_audit(struct control_workload *workload)
{
    struct sim *sim = &workload->world->sim;
    struct control_consumer *control_consumer = &workload->control_consumer;
    uint64_t firings_max = control_consumer->firings_max;
    control_consumer->firings_max = NEVER;
    control_client_await(&workload->control_client);

    struct model model = {&workload->history, workload->world->checker.lateness_ms_max, 0};
    if (sim_calm_us(sim, 0) > model.lateness_ms_max * MS_US)
        model.fired_until_ms = sim_wall_ms(sim) - model.lateness_ms_max;
    struct listing listing = {0};
    struct account account = read_account(workload);
    take_listing(workload, account.pending, &listing);
    control_consumer_await(control_consumer, read_account(workload).end_offset);

    if (!control_consumer->missed_some && control_consumer->offset == account.end_offset) {
        judge_listing(&model, &workload->history, &listing);
        check_listing(sim, &listing, account.pending);
        check_account(&workload->history, &account);
    }
    if (!control_consumer->missed_some)
        judge(workload, &model);
    free(listing.timers.items);
    control_consumer->firings_max = firings_max;
}

void control_workload_drain(struct control_workload *workload)
{
    for (control_workload_audit(workload);
         workload->last_turn_ms && !workload->control_consumer.missed_some;
         control_workload_audit(workload)) {
        world_run_until(workload->world, workload->last_turn_ms);
        sim_run(&workload->world->sim, 2 * SECOND_US);
    }
}
