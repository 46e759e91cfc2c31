#include <criterion/criterion.h>

#include "broker/clock/delay_stamps.h"

#define START_MS ((int64_t)1798761600000)
#define MINUTE   ((int64_t)MINUTE_MS)
#define HOUR     ((int64_t)HOUR_MS)
#define YEAR     (365 * (int64_t)DAY_MS)

/* A machine whose clocks move only by hand. */
struct machine {
    struct clock host;
    int64_t passed_ms;
    int64_t error_ms;
    struct trusted_clock trusted;
    struct group_clocks group;
};

static uint64_t read_wall(struct clock *clock)
{
    const struct machine *machine = CONTAINER_OF(clock, struct machine, host);
    return (uint64_t)(START_MS + machine->passed_ms + machine->error_ms) * 1000;
}

static uint64_t read_boot(struct clock *clock)
{
    return (uint64_t)CONTAINER_OF(clock, struct machine, host)->passed_ms * 1000;
}

static void machine_init(struct machine *machine, uint64_t id)
{
    *machine = (struct machine){
        .host = {.wall_us = read_wall, .monotonic_us = read_boot, .boot_us = read_boot},
        .group = {.clock = &machine->trusted, .self = id},
    };
    trusted_clock_init(&machine->trusted, &machine->host, id);
    trusted_clock_review(&machine->trusted);
}

static int64_t earlier_ms(struct machine *machine)
{
    return (int64_t)clock_wall_ms(&machine->trusted.clock) - START_MS;
}

static int64_t later_ms(struct machine *machine)
{
    return (int64_t)clock_latest_ms(&machine->trusted.clock) - START_MS;
}

Test(clock, a_step_of_a_minute_is_followed_and_a_larger_one_is_doubted_before_any_review)
{
    static const struct {
        int64_t step_ms, earlier_ms, later_ms;
    } cases[] = {
        {MINUTE, MINUTE, MINUTE},
        {-MINUTE, -MINUTE, -MINUTE},
        {MINUTE + 1, 0, MINUTE + 1},
        {-MINUTE - 1, -MINUTE - 1, 0},
        {YEAR, 0, YEAR},
        {-YEAR, -YEAR, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct machine machine;
        machine_init(&machine, 1);
        machine.error_ms = cases[i].step_ms;
        for (int reviews = 0; reviews < 2; reviews++) {
            cr_assert_eq(earlier_ms(&machine), cases[i].earlier_ms, "case %zu", i);
            cr_assert_eq(later_ms(&machine), cases[i].later_ms, "case %zu", i);
            trusted_clock_review(&machine.trusted);
        }
    }
}

Test(clock, a_suspend_is_no_step)
{
    struct machine machine;
    machine_init(&machine, 1);
    machine.passed_ms = YEAR;
    cr_assert_eq(earlier_ms(&machine), YEAR);
    trusted_clock_review(&machine.trusted);
    cr_assert_eq(trusted_clock_step_ms(&machine.trusted), 0);
}

/* Where the delay that was accepted at time 0, with the clock wrong by `error_ms`, is found to
 * begin by another machine at `now_ms`. */
static int64_t start_on_another_machine_ms(int64_t error_ms, int64_t now_ms)
{
    static struct core core;
    struct machine first;
    machine_init(&first, 1);
    first.error_ms = error_ms;
    core = (struct core){.clock = &first.trusted.clock,
                         .trusted_clock = &first.trusted,
                         .readable_format = FORMAT_LEVEL_2};
    struct timer timer = {.stamp = delay_stamp(&core, clock_wall_ms(core.clock))};

    struct machine second;
    machine_init(&second, 2);
    second.passed_ms = now_ms;
    core.clock = &second.trusted.clock;
    core.trusted_clock = &second.trusted;
    return (int64_t)delay_start_ms(&core, &timer, timer.stamp.earlier_ms) - START_MS;
}

Test(clock, another_machine_counts_a_delay_from_the_later_time_unless_that_is_still_to_come)
{
    cr_assert_eq(start_on_another_machine_ms(-HOUR, 1000), 0);
    cr_assert_eq(start_on_another_machine_ms(YEAR, 1000), 0);
    cr_assert_eq(start_on_another_machine_ms(HOUR, 2 * HOUR), HOUR);
}

enum {
    NODES_MAX = 5
};

static void tell(struct machine *from, struct machine *to)
{
    struct buffer report = {0};
    group_clocks_encode(&from->group, &report);
    group_clocks_take(&to->group, buffer_bytes(&report));
    buffer_deinit(&report);
}

/* The first node is the master, and the others hear only it. */
static void form_group(struct machine *nodes, size_t count, const int64_t *errors_ms)
{
    struct replica_set replica_set = {.count = count};
    for (size_t i = 0; i < count; i++)
        replica_set.nodes[i] =
            (struct node){.id = i + 1, .address = {IP_LOOPBACK, (uint16_t)(i + 1)}};
    for (size_t i = 0; i < count; i++) {
        machine_init(&nodes[i], i + 1);
        nodes[i].error_ms = errors_ms[i];
        trusted_clock_review(&nodes[i].trusted);
        group_clocks_set_members(&nodes[i].group, &replica_set);
    }
    for (size_t i = 1; i < count; i++)
        tell(&nodes[i], &nodes[0]);
    for (size_t i = 1; i < count; i++)
        tell(&nodes[0], &nodes[i]);
}

Test(clock, every_node_learns_which_clocks_are_outvoted)
{
    struct machine nodes[NODES_MAX];
    form_group(nodes, 5, (int64_t[]){YEAR, 0, 1000, -HOUR, 0});
    for (size_t i = 0; i < 5; i++) {
        for (uint64_t id = 1; id <= 5; id++)
            cr_assert_eq(group_clocks_outvoted(&nodes[i].group, id), id == 1 || id == 4);
        int64_t offset_ms;
        cr_assert(group_clocks_majority(&nodes[i].group, &offset_ms));
        cr_assert(clocks_agree(offset_ms, START_MS));
    }
    cr_assert_eq(group_clocks_skew_ms(&nodes[3].group), -HOUR);
    cr_assert_eq(group_clocks_skew_ms(&nodes[2].group), 0);
}

Test(clock, one_node_or_half_a_group_is_no_majority)
{
    struct machine nodes[NODES_MAX];
    int64_t offset_ms;
    form_group(nodes, 1, (int64_t[]){YEAR});
    cr_assert_not(group_clocks_majority(&nodes[0].group, &offset_ms));

    form_group(nodes, 4, (int64_t[]){YEAR, YEAR, 0, 0});
    cr_assert_not(group_clocks_majority(&nodes[0].group, &offset_ms));
    cr_assert_not(group_clocks_outvoted(&nodes[0].group, 1));
    cr_assert_eq(group_clocks_skew_ms(&nodes[0].group), YEAR);
}

Test(clock, a_silent_node_still_outvotes_but_confirms_nothing)
{
    struct machine nodes[NODES_MAX];
    form_group(nodes, 3, (int64_t[]){0, 0, YEAR});
    nodes[2].passed_ms = HOUR;
    int64_t offset_ms;
    cr_assert(group_clocks_outvoted(&nodes[2].group, 3));
    cr_assert_not(group_clocks_majority(&nodes[2].group, &offset_ms));
}
