#include "tests/sim/workloads/campaign_workload.h"

#include "base/units.h"
#include "proto/model/properties.h"
#include "tests/sim/workloads/campaign_client.h"

enum {
    SENDS_MAX = 30, /* in one step */
    OCCURRENCES_MAX = 12,
    TIME_MS_MAX = 2000, /* of a delay, a jitter or an expiry */
};

/* A timer that does not repeat has one occurrence. */
struct job {
    uint64_t first_ms; /* without jitter */
    uint64_t every_ms; /* 0 if it does not repeat */
    uint64_t occurrences;
    uint64_t jitter_ms;
    uint64_t expire_ms; /* its own; 0 if it has none */

    bool certain;      /* it was accepted before its time, and no change to it is in doubt */
    uint64_t shift_ms; /* NEVER until an answer or a firing has shown it */
    uint32_t fired;    /* a bit for each occurrence */
    uint32_t skipped;
};

struct campaign_workload {
    struct campaign_client client;
    struct sim *sim;
    uint64_t rate;
    uint64_t expire_ms;
    ARRAY(struct job) jobs;
    size_t checked; /* firings */

    bool paused;
    bool controls_in_doubt;   /* an old request may yet arrive, and pause or resume the topic */
    uint64_t offset_at_pause; /* this and the next must stay while it is paused */
    uint64_t expired_at_pause;
    uint64_t paused_ms;
    uint64_t must_expire; /* timers whose whole time to fire lay within a pause */
};

static uint64_t expiry_of(const struct campaign_workload *workload, const struct job *job)
{
    return job->expire_ms ? job->expire_ms : workload->expire_ms;
}

/* A clock that was ahead makes the broker plan repeats again, and one that is set back delays all.
 */
static bool clock_was_true(const struct sim *sim)
{
    return sim->clock_steps.size == 0 && sim->stamped_ms == 0;
}

static json_t *duration(uint64_t duration_ms)
{
    return duration_ms ? json_string(units_show_duration(duration_ms).text) : NULL;
}

struct campaign_workload *campaign_workload_open(struct world *world)
{
    static const uint64_t rates[] = {0, 50, 200, 2000};
    struct random *random = &world->sim.random;
    struct campaign_workload *workload = NEW(struct campaign_workload);
    workload->sim = &world->sim;
    workload->rate = ONE_OF(random, rates);
    workload->expire_ms = one_in(random, 3) ? between(random, 1, TIME_MS_MAX) : 0;
    campaign_client_init(&workload->client, world);
    campaign_client_control(&workload->client,
                            json_pack("{sIso*}", "rate", (json_int_t)workload->rate, "expire",
                                      duration(workload->expire_ms)));
    return workload;
}

/* ---- Checks ---- */

static void check_firing(struct campaign_workload *workload, const struct campaign_firing *firing)
{
    const struct sim *sim = workload->sim;
    struct job *job = &workload->jobs.items[firing->number];
    uint64_t expire_ms = expiry_of(workload, job);
    SIM_CHECK(sim, firing->store_ms >= firing->due_ms && firing->due_ms >= job->first_ms,
              "job %u fired early", firing->number);
    SIM_CHECK(sim, firing->expires_ms == (expire_ms ? firing->due_ms + expire_ms : 0),
              "job %u has the wrong expiry", firing->number);
    SIM_CHECK(sim, !expire_ms || firing->store_ms <= firing->expires_ms,
              "job %u fired after it had expired", firing->number);

    /* A repeat's jitter is less than its interval. */
    uint64_t after_ms = firing->due_ms - job->first_ms;
    uint64_t index = job->every_ms ? after_ms / job->every_ms : 0;
    uint64_t shift_ms = after_ms - index * job->every_ms;
    SIM_CHECK(sim, index < job->occurrences, "job %u fired after its end", firing->number);
    SIM_CHECK(sim,
              shift_ms <= job->jitter_ms && (job->shift_ms == NEVER || job->shift_ms == shift_ms),
              "job %u is %lu ms off its plan", firing->number, shift_ms);
    job->shift_ms = shift_ms;
    if (!job->every_ms || (job->certain && clock_was_true(sim)))
        SIM_CHECK(sim, job->fired >> index == 0 && !(job->skipped >> index & 1),
                  "occurrence %lu of job %u was not to fire", index, firing->number);
    job->fired |= 1U << index;
}

/* For the firings from `first` on, which met no fault. */
static void check_pace(const struct campaign_workload *workload, size_t first)
{
    const struct campaign_firing *firings = workload->client.firings.items;
    uint64_t last_due_ms = 0;
    for (size_t last = first; last < workload->client.firings.count; last++) {
        for (size_t from = first; workload->rate && from <= last; from++) {
            uint64_t span_ms = firings[last].store_ms - firings[from].store_ms;
            SIM_CHECK(workload->sim,
                      (last - from + 1) * SECOND_MS <= (span_ms + 100) * workload->rate,
                      "%zu timers fired in %lu ms, at a rate of %lu", last - from + 1, span_ms,
                      workload->rate);
        }
        const struct job *job = &workload->jobs.items[firings[last].number];
        if (job->every_ms || !job->certain)
            continue;
        SIM_CHECK(workload->sim, firings[last].due_ms >= last_due_ms, "job %u fired out of order",
                  firings[last].number);
        last_due_ms = firings[last].due_ms;
    }
}

static void read_and_check(struct campaign_workload *workload)
{
    struct campaign_client *client = &workload->client;
    campaign_client_read(client);
    for (; workload->checked < client->firings.count; workload->checked++)
        check_firing(workload, &client->firings.items[workload->checked]);
    if (workload->paused && !workload->controls_in_doubt)
        SIM_CHECK(workload->sim,
                  client->offset == workload->offset_at_pause &&
                      campaign_client_count(client, "expired") == workload->expired_at_pause,
                  "a timer of a paused topic has fired or expired");
}

/* ---- Requests ---- */

static void count_doomed(struct campaign_workload *workload)
{
    ARRAY_EACH (job, &workload->jobs) {
        uint64_t expire_ms = expiry_of(workload, job);
        if (job->certain && !job->every_ms && expire_ms && job->first_ms > workload->paused_ms)
            workload->must_expire +=
                job->first_ms + job->shift_ms + expire_ms < sim_wall_ms(workload->sim);
    }
}

static void set_paused(struct campaign_workload *workload, bool paused)
{
    read_and_check(workload);
    if (workload->paused && !workload->controls_in_doubt)
        count_doomed(workload);
    workload->paused = false;
    workload->controls_in_doubt |= !campaign_client_control(
        &workload->client, json_pack("{ss}", "paused", paused ? "true" : "false"));
    read_and_check(workload);
    workload->offset_at_pause = workload->client.offset;
    workload->expired_at_pause = campaign_client_count(&workload->client, "expired");
    workload->paused_ms = sim_wall_ms(workload->sim);
    workload->paused = paused;
}

static json_t *key_of(const struct campaign_workload *workload, const struct job *job)
{
    return json_sprintf("job-%td", job - workload->jobs.items);
}

static uint64_t last_ms(const struct job *job)
{
    return job->first_ms + (job->occurrences - 1) * job->every_ms;
}

static bool send_job(struct campaign_workload *workload, const struct job *job)
{
    json_t *properties =
        job->every_ms
            ? json_pack("{sososIsIssss}", PROPERTY_DUE_KEY, key_of(workload, job),
                        PROPERTY_DUE_EVERY, duration(job->every_ms), PROPERTY_DUE_START,
                        (json_int_t)job->first_ms, PROPERTY_DUE_UNTIL, (json_int_t)last_ms(job),
                        PROPERTY_DUE_MISSED, "all", PROPERTY_DUE_IF_PENDING, "update")
            : json_pack("{sI}", PROPERTY_DELIVER_MS, (json_int_t)job->first_ms);
    json_object_update_new(properties,
                           json_pack("{so*so*}", PROPERTY_DUE_JITTER, duration(job->jitter_ms),
                                     PROPERTY_DUE_EXPIRE, duration(job->expire_ms)));
    return campaign_client_send(&workload->client, (uint32_t)(job - workload->jobs.items),
                                properties);
}

static void add_job(struct campaign_workload *workload, uint64_t first_ms)
{
    struct random *random = &workload->sim->random;
    struct job job = {first_ms, .occurrences = 1, .shift_ms = NEVER};
    if (one_in(random, 6)) {
        job.every_ms = between(random, 10, 300);
        job.occurrences = between(random, 1, OCCURRENCES_MAX);
    }
    if (one_in(random, 3))
        job.jitter_ms = random_below(random, job.every_ms ? job.every_ms : TIME_MS_MAX);
    if (one_in(random, 4))
        job.expire_ms = 1 + any_scale(random, TIME_MS_MAX);
    ARRAY_PUSH(&workload->jobs, job);

    struct job *added = ARRAY_LAST(&workload->jobs);
    added->certain = send_job(workload, added) && clock_was_true(workload->sim) &&
                     sim_wall_ms(workload->sim) < first_ms;
    if (added->certain)
        added->shift_ms = workload->client.due_ms - first_ms;
}

static void change_repeat(struct campaign_workload *workload, struct job *job)
{
    struct campaign_client *client = &workload->client;
    struct random *random = &workload->sim->random;
    if (one_in(random, 3)) {
        /* Neither this nor the next may change when it fires. But at its last time, it may have
         * ended and then begin anew. */
        bool may_end = sim_wall_ms(workload->sim) <= last_ms(job);
        send_job(workload, job);
        job->certain &= !may_end || sim_wall_ms(workload->sim) < last_ms(job);
    } else if (one_in(random, 2)) {
        campaign_client_ask(client, REQUEST_DUE_RULE_CHANGE,
                            json_pack("{soss}", "key", key_of(workload, job), "missed", "all"));
    } else if (campaign_client_ask(client, REQUEST_DUE_TIMER_SKIP,
                                   json_pack("{so}", "key", key_of(workload, job)))) {
        /* The answer shows the next occurrence only if that is still to come. */
        job->certain &= sim_wall_ms(workload->sim) < client->due_ms;
        if (job->certain)
            job->skipped |= 1U << ((client->due_ms - job->first_ms) / job->every_ms - 1);
    } else {
        job->certain &= !client->met_fault;
    }
}

void campaign_workload_step(struct campaign_workload *workload)
{
    struct sim *sim = workload->sim;
    struct random *random = &sim->random;
    uint64_t began_us = sim_now_us(sim);
    read_and_check(workload);
    size_t first_firing = workload->checked;

    if (one_in(random, workload->paused ? 2 : 3))
        set_paused(workload, !workload->paused);
    uint64_t first_ms = sim_wall_ms(sim) + any_scale(random, TIME_MS_MAX);
    for (uint64_t count = between(random, 1, SENDS_MAX); count; count--)
        add_job(workload, first_ms + (one_in(random, 2) ? any_scale(random, TIME_MS_MAX) : 0));
    sim_run(sim, any_scale(random, TIME_MS_MAX) * MS_US);
    for (size_t i = minus_u64(workload->jobs.count, 2 * (size_t)SENDS_MAX);
         i < workload->jobs.count; i++)
        if (workload->jobs.items[i].every_ms && one_in(random, 2))
            change_repeat(workload, &workload->jobs.items[i]);

    read_and_check(workload);
    if (sim->calm_since_us < began_us && clock_was_true(sim))
        check_pace(workload, first_firing);
}

static void check_complete_campaign(struct campaign_workload *workload)
{
    struct campaign_client *client = &workload->client;
    uint64_t expired = campaign_client_count(client, "expired");
    if (campaign_client_count(client, "dropped"))
        return;
    SIM_CHECK(workload->sim, expired >= workload->must_expire,
              "%lu timers were too late, but only %lu have expired", workload->must_expire,
              expired);
    if (client->missed_some)
        return;
    expired += client->offset - client->firings.count; /* in the queue */
    uint64_t missing_jobs = 0;
    ARRAY_EACH (job, &workload->jobs) {
        if (!job->certain || (job->fired | job->skipped) == (1U << job->occurrences) - 1)
            continue;
        SIM_CHECK(workload->sim, expiry_of(workload, job),
                  "job %td has not fired at each of its times", job - workload->jobs.items);
        missing_jobs++;
    }
    SIM_CHECK(workload->sim, missing_jobs <= expired,
              "%lu jobs are incomplete, but only %lu timers have expired", missing_jobs, expired);
}

void campaign_workload_close(struct campaign_workload *workload)
{
    struct sim *sim = workload->sim;
    if (clock_was_true(sim)) {
        uint64_t until_ms = sim_wall_ms(sim) + 10 * MINUTE_MS;
        do {
            set_paused(workload, false);
            SIM_CHECK(sim, sim_wall_ms(sim) < until_ms, "the campaign's timers do not all fire");
            sim_run(sim, 300 * MS_US);
        } while (campaign_client_count(&workload->client, "pending"));
        read_and_check(workload);
        check_complete_campaign(workload);
    } else {
        read_and_check(workload);
    }
    admin_ask(workload->client.admin, REQUEST_DELETE_TOPIC,
              json_pack("{ss}", "topic", CAMPAIGN_TOPIC));
    campaign_client_deinit(&workload->client);
    free(workload->jobs.items);
    free(workload);
}
