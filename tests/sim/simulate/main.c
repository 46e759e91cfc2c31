/* main.c: `simulate` runs the scenarios of a range of seeds, on several cores.
 *
 * A scenario that fails ends its process, so they run in worker processes. Each shows the parent,
 * in shared memory, which seed it is at. */
#include <argp.h>
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/sim/engine/scenario.h"

enum {
    JOBS_MAX = 256,
    KIND_MOVES = FLEET_MODE_COUNT, /* the other kinds of scenario are the modes */
    KIND_COUNT,
    SCENARIO_SECONDS_MAX = 40, /* of the processor: more is taken for an endless loop */
};

struct options {
    struct range seeds;
    uint64_t jobs;
    bool keep_going;
};

/* Sums, over the scenarios of one kind that have passed. */
struct total {
    _Atomic uint64_t scenarios;
    _Atomic uint64_t messages;
    _Atomic uint64_t faults;
    _Atomic uint64_t starts;
    _Atomic uint64_t epochs;
    _Atomic uint64_t processor_us;
};

struct progress {
    _Atomic uint64_t next_seed;
    struct total totals[KIND_COUNT][PACE_COUNT];
    struct worker {
        pid_t pid;
        _Atomic uint64_t seed;
    } workers[JOBS_MAX];
};

static uint64_t processor_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * SECOND_US + (uint64_t)now.tv_nsec / 1000;
}

static void run_seed(struct progress *progress, uint64_t seed)
{
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = SCENARIO_SECONDS_MAX}, NULL);
    uint64_t began_us = processor_us();
    struct scenario_summary summary = scenario_run(seed);

    struct profile profile = profile_of(seed);
    struct total *total =
        &progress->totals[profile.moves ? KIND_MOVES : (int)profile.mode][profile.pace];
    total->scenarios++;
    total->messages += summary.messages;
    total->faults += summary.faults;
    total->starts += summary.starts;
    total->epochs += summary.epochs;
    total->processor_us += processor_us() - began_us;
}

static void start_worker(struct progress *progress, struct worker *worker, uint64_t last_seed)
{
    pid_t pid = fork();
    ASSERT(pid >= 0);
    if (pid > 0) {
        worker->pid = pid;
        return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    mallopt(M_TOP_PAD, 64 * MIB); /* or each scenario would fault its memory in anew */
    for (uint64_t seed; (seed = atomic_fetch_add(&progress->next_seed, 1)) <= last_seed;) {
        worker->seed = seed;
        run_seed(progress, seed);
    }
    exit(EXIT_SUCCESS); /* which is when a sanitizer looks for leaks */
}

static void print_totals(const struct progress *progress)
{
    static const char *const modes[KIND_COUNT] = {"alone", "manual", "etcd", "moves"};
    static const char *const paces[PACE_COUNT] = {"short", "long"};
    printf("%-13s %8s %10s %8s %8s %8s %8s\n", "kind", "seeds", "messages", "faults", "starts",
           "epochs", "ms each");
    for (size_t mode = 0; mode < KIND_COUNT; mode++) {
        for (size_t pace = 0; pace < PACE_COUNT; pace++) {
            const struct total *total = &progress->totals[mode][pace];
            if (total->scenarios)
                printf("%-6s %-6s %8lu %10lu %8lu %8lu %8lu %8.1f\n", modes[mode], paces[pace],
                       total->scenarios, total->messages, total->faults, total->starts,
                       total->epochs,
                       (double)total->processor_us / MS_US / (double)total->scenarios);
        }
    }
}

/* Returns how many seeds failed. */
static uint64_t sweep(const struct options *options)
{
    struct progress *progress =
        mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ASSERT(progress != MAP_FAILED);
    progress->next_seed = options->seeds.low;
    for (size_t i = 0; i < options->jobs; i++)
        start_worker(progress, &progress->workers[i], options->seeds.high);

    uint64_t failures = 0;
    int status;
    for (pid_t pid; (pid = wait(&status)) > 0;) {
        struct worker *worker = progress->workers;
        while (worker->pid != pid)
            worker++;
        worker->pid = 0;
        if (status == 0)
            continue;
        failures++;
        (void)fprintf(stderr, "FAILED (%s); to replay it: %s %lu\n",
                      WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "Exited",
                      program_invocation_name, worker->seed);
        if (options->keep_going)
            start_worker(progress, worker, options->seeds.high);
        else
            progress->next_seed = options->seeds.high + 1;
    }
    print_totals(progress);
    munmap(progress, sizeof(*progress));
    return failures;
}

static uint64_t read_number(const struct argp_state *state, struct bytes text, struct range allowed)
{
    int64_t number;
    if (!bytes_to_i64(text, &number) || !range_holds(allowed, (uint64_t)number))
        argp_error(state, "\"%s\" is not a number from %lu to %lu", bytes_show(text).text,
                   RANGE_ARG(allowed));
    return (uint64_t)number;
}

static error_t take_option(int key, char *text, struct argp_state *state)
{
    struct options *options = state->input;
    if (key == 'j')
        options->jobs = read_number(state, bytes_of_text(text), (struct range){1, JOBS_MAX});
    else if (key == 'k')
        options->keep_going = true;
    else if (key == ARGP_KEY_ARG && state->arg_num == 0)
        options->seeds.low = options->seeds.high =
            read_number(state, bytes_of_text(text), (struct range){0, INT64_MAX});
    else if (key == ARGP_KEY_ARG && state->arg_num == 1)
        options->seeds.high =
            read_number(state, bytes_of_text(text), (struct range){options->seeds.low, INT64_MAX});
    else if (key == ARGP_KEY_NO_ARGS)
        argp_usage(state);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

int main(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"jobs", 'j', "N", 0, "Run N scenarios at a time (default: one for each core)", 0},
        {"keep-going", 'k', NULL, 0, "Go on after a seed has failed", 0},
        {0},
    };
    static const struct argp parser = {
        .options = flags,
        .parser = take_option,
        .args_doc = "FIRST LAST\nSEED",
        .doc = "Runs the simulator on a range of seeds, or replays one with the brokers' logs.",
    };
    struct options options = {.jobs = min_u64((uint64_t)sysconf(_SC_NPROCESSORS_ONLN), JOBS_MAX)};
    argp_parse(&parser, argc, argv, 0, NULL, &options);

    if (options.seeds.low == options.seeds.high) {
        setenv(SIM_LOG_VARIABLE, "1", true);
        printf("seed %lu passes, with the trace %016lx\n", options.seeds.low,
               scenario_run(options.seeds.low).trace);
        return EXIT_SUCCESS;
    }
    uint64_t failures = sweep(&options);
    if (failures)
        printf("%lu failed\n", failures);
    else
        printf("seeds %lu to %lu pass\n", RANGE_ARG(options.seeds));
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
