#include "tests/unit/store/site.h"

enum {
    MANY = 100
};

struct noted_job {
    struct job job;
    bool finished;
};

static enum status run(struct job *job, const struct job_tools *tools, struct error *error)
{
    (void)job, (void)tools, (void)error;
    return STATUS_OK;
}

static void finish(struct job *job, bool ran)
{
    CONTAINER_OF(job, struct noted_job, job)->finished = ran;
}

Test(readers, no_kind_of_work_waits_for_the_readers_of_the_others)
{
    for (enum reader_role role = 0; role < READER_KEYS; role++) {
        struct site *site = site_create(1);
        struct store *store = &site->store;
        RIG_OK(site->rig, site_open(site));
        struct noted_job *others = memory_zeroed(MANY, sizeof(*others));
        for (size_t i = 0; i < MANY; i++) {
            others[i].job = (struct job){run, finish, .reader = (role + 1 + i % 2) % READER_KEYS};
            (i % 3 ? store_ask_reader : store_ask_keys)(store, &others[i].job);
        }
        struct noted_job last = {.job = {run, finish, .reader = role}};
        store_ask_reader(store, &last.job);

        store_feed_readers(store);
        reader_step(&store->readers[role]);
        store_collect(store);

        cr_assert(last.finished);
        for (size_t i = 0; i < MANY; i++)
            cr_assert_not(others[i].finished);
        site_destroy(site);
        free(others);
    }
}
