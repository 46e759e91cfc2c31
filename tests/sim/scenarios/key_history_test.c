/* A key's history while the dispatch thread is behind. */
#include "proto/model/properties.h"
#include "tests/sim/engine/rig.h"

#define TOPIC "keyed"

enum {
    BURST = 2500, /* more firings than the overlay holds with the least memory */
};

static void schedule(struct rig *rig, int key, uint64_t due_ms)
{
    char properties[96];
    (void)snprintf(properties, sizeof(properties),
                   PROPERTY_DUE_KEY "\1%d\2" PROPERTY_DELIVER_MS "\1%lu", key, due_ms);
    admin_ask(&rig->world->admin, REQUEST_SEND,
              json_pack("{sssiss}", "topic", TOPIC, "queueId", 0, "properties", properties));
}

static void expect_history(struct rig *rig, int key, const char *expected)
{
    struct admin *admin = &rig->world->admin;
    admin_ask(admin, REQUEST_DUE_TIMER_HISTORY, json_pack("{sssi}", "topic", TOPIC, "key", key));
    json_t *history = admin_parse_answer(admin);
    struct buffer seen = {0};
    size_t index;
    json_t *event;
    json_array_foreach (json_object_get(history, "events"), index, event)
        buffer_printf(&seen, "%s ", json_string_value(json_object_get(event, "event")));
    cr_assert(bytes_equal(buffer_bytes(&seen), bytes_of_text(expected)), "key %d has: %.*s", key,
              BYTES_ARG(buffer_bytes(&seen)));
    buffer_deinit(&seen);
    json_decref(history);
}

Test(key_history, a_key_that_is_used_again_during_a_burst_of_firings_loses_no_event)
{
    struct rig rig = rig_create();
    rig.settings->memory_bytes = 16 * MIB;
    node_start(rig.node);
    admin_create_queues(&rig.world->admin, TOPIC, 1);
    uint64_t due_ms = sim_wall_ms(rig.sim) + 10 * MINUTE_MS;
    for (int key = 0; key < BURST; key++)
        schedule(&rig, key, due_ms);

    world_run_until(rig.world, due_ms - SECOND_MS);
    node_stall(rig.node, BROKER_DISPATCH, 10 * SECOND_US);
    world_run_until(rig.world, due_ms + SECOND_MS);
    cr_assert_eq(rig_count(&rig, "finished"), BURST);
    schedule(&rig, 0, due_ms + HOUR_MS);
    schedule(&rig, BURST - 1, due_ms + HOUR_MS);

    expect_history(&rig, 0, "scheduled fired scheduled ");
    expect_history(&rig, BURST - 1, "scheduled fired scheduled ");
    expect_history(&rig, BURST - 2, "scheduled fired ");
    world_destroy(rig.world);
    sim_check_leaks();
}
