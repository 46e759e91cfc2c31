/* A topic's pause, rate and expiry, and the rules of repeats, at exact times and over long spans.
 */
#include "proto/model/properties.h"
#include "tests/sim/engine/rig.h"
#include "tests/sim/workloads/campaign_client.h"

struct campaign {
    struct rig rig;
    struct campaign_client client;
    uint64_t began_ms;
};

static void begin(struct campaign *it, json_t *controls)
{
    it->rig = rig_create();
    it->rig.settings->scrub_interval_ms = 0;
    node_start(it->rig.node);
    campaign_client_init(&it->client, it->rig.world);
    campaign_client_control(&it->client, controls);
    it->began_ms = sim_wall_ms(it->rig.sim);
}

static void finish(struct campaign *it)
{
    campaign_client_deinit(&it->client);
    rig_finish(&it->rig);
}

static void send_due(struct campaign *it, uint32_t count, uint64_t due_ms)
{
    for (uint32_t number = 0; number < count; number++)
        cr_assert(campaign_client_send(&it->client, number,
                                       json_pack("{sI}", PROPERTY_DELIVER_MS, (json_int_t)due_ms)));
}

/* Its first time is an hour after the beginning. Takes the other properties. */
static void send_repeat(struct campaign *it, uint32_t number, json_t *properties)
{
    json_object_update_new(properties, json_pack("{sosI}", PROPERTY_DUE_KEY,
                                                 json_sprintf("job-%u", number), PROPERTY_DUE_START,
                                                 (json_int_t)it->began_ms + (json_int_t)HOUR_MS));
    cr_assert(campaign_client_send(&it->client, number, properties));
}

/* Returns how many timers have fired in all, by a second later. */
static size_t resume_at(struct campaign *it, uint64_t after_ms)
{
    world_run_until(it->rig.world, it->began_ms + after_ms);
    campaign_client_control(&it->client, json_pack("{ss}", "paused", "false"));
    rig_run(&it->rig, SECOND_MS);
    campaign_client_read(&it->client);
    return it->client.firings.count;
}

Test(campaign, a_topic_that_is_paused_for_a_day_writes_nothing_and_delays_no_other)
{
    struct campaign it;
    begin(&it, json_pack("{ss}", "paused", "true"));
    send_due(&it, 500, it.began_ms + MINUTE_MS);
    rig_run(&it.rig, 2 * HOUR_MS);
    uint64_t written_bytes = it.rig.disk->written_bytes;

    rig_run(&it.rig, DAY_MS);

    cr_assert_eq(it.rig.disk->written_bytes, written_bytes);
    json_t *status = admin_status(it.client.admin);
    cr_assert_eq(count_of(json_object_get(status, "window"), "timers"), 0);
    json_decref(status);
    cr_assert_eq(campaign_client_count(&it.client, "held"), 500);
    rig_send(&it.rig, TIMING_DELAY_MS, 100);
    rig_run(&it.rig, SECOND_MS);

    cr_assert_eq(resume_at(&it, 2 * DAY_MS), 500);
    for (uint32_t number = 0; number < 500; number++)
        cr_assert_eq(it.client.firings.items[number].number, number);
    rig_run(&it.rig, HOUR_MS);
    cr_assert_eq(sim_files_count(it.rig.disk, "timers-"), 0);
    finish(&it);
}

Test(campaign, a_rate_is_reached_and_not_passed_even_by_timers_that_come_one_by_one)
{
    struct campaign it;
    begin(&it, json_pack("{si}", "rate", 200));
    send_due(&it, 600, it.began_ms);
    rig_run(&it.rig, 4 * SECOND_MS);
    campaign_client_read(&it.client);

    const struct campaign_firing *firings = it.client.firings.items;
    cr_assert_eq(it.client.firings.count, 600);
    for (size_t i = 20; i < 600; i++)
        cr_assert_geq(firings[i].store_ms - firings[0].store_ms, (i - 19) * 5);
    cr_assert_leq(firings[599].store_ms - firings[0].store_ms, 3 * SECOND_MS);
    finish(&it);
}

Test(campaign, a_rate_goes_on_when_the_clock_is_set_back)
{
    struct campaign it;
    begin(&it, json_pack("{sssi}", "paused", "true", "rate", 10));
    send_due(&it, 50, it.began_ms);
    cr_assert_lt(resume_at(&it, HOUR_MS), 13);

    world_set_clock(it.rig.world, sim_wall_ms(it.rig.sim) - 30 * SECOND_MS);
    rig_run(&it.rig, 5 * SECOND_MS);

    cr_assert_eq(campaign_client_count(&it.client, "pending"), 0);
    finish(&it);
}

Test(campaign, expired_timers_take_no_part_of_the_rate_and_stay_gone_after_a_power_cut)
{
    struct campaign it;
    begin(&it, json_pack("{sssiss}", "paused", "true", "rate", 2, "expire", "1h"));
    send_due(&it, 200, it.began_ms + MINUTE_MS);
    send_due(&it, 2, it.began_ms + MINUTE_MS + 2 * SECOND_MS);

    cr_assert_eq(resume_at(&it, HOUR_MS + MINUTE_MS + 1), 2);

    rig_end(&it.rig, ENDING_POWER_CUT);
    node_start(it.rig.node);
    cr_assert_eq(resume_at(&it, 2 * HOUR_MS), 2);
    cr_assert_eq(campaign_client_count(&it.client, "expired"), 200);
    cr_assert_eq(campaign_client_count(&it.client, "pending"), 0);
    finish(&it);
}

Test(campaign, a_repeat_catches_up_with_a_thousand_occurrences_and_no_more)
{
    struct campaign it;
    begin(&it, json_pack("{ss}", "paused", "true"));
    send_repeat(&it, 0, json_pack("{ssss}", PROPERTY_DUE_EVERY, "1m", PROPERTY_DUE_MISSED, "all"));

    cr_assert_eq(resume_at(&it, DAY_MS + SECOND_MS), 1000);
    cr_assert_eq(resume_at(&it, DAY_MS + MINUTE_MS), 1001);

    cr_assert_eq(it.client.firings.items[999].due_ms, it.began_ms + HOUR_MS + 999 * MINUTE_MS);
    cr_assert_eq(it.client.firings.items[1000].due_ms, it.began_ms + DAY_MS + MINUTE_MS);
    finish(&it);
}

Test(campaign, a_repeat_skips_what_has_expired_and_delivers_what_has_not)
{
    struct campaign it;
    begin(&it, json_pack("{ssss}", "paused", "true", "expire", "150m"));
    send_repeat(&it, 0, json_pack("{ssss}", PROPERTY_DUE_EVERY, "1h", PROPERTY_DUE_MISSED, "all"));
    send_repeat(&it, 1, json_pack("{sssi}", PROPERTY_DUE_EVERY, "1h", PROPERTY_DUE_TIMES, 1));
    send_repeat(&it, 2, json_pack("{ssss}", PROPERTY_DUE_EVERY, "1h", PROPERTY_DUE_EXPIRE, "1m"));

    cr_assert_eq(resume_at(&it, 10 * HOUR_MS + 5 * MINUTE_MS), 4);

    uint32_t hours[3] = {0}; /* a bit for each at which that repeat was due */
    ARRAY_EACH (firing, &it.client.firings)
        hours[firing->number] |= 1U << (firing->due_ms - it.began_ms) / HOUR_MS;
    cr_assert_eq(hours[0], 1U << 8 | 1U << 9 | 1U << 10);
    cr_assert_eq(hours[1], 1U << 10);
    cr_assert_eq(hours[2], 0);
    cr_assert_eq(campaign_client_count(&it.client, "expired"), 3);
    cr_assert_eq(campaign_client_count(&it.client, "pending"), 2);
    finish(&it);
}
