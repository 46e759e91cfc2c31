#include <criterion/criterion.h>

#include "bench/duebench/peaks.h"

#define SECOND_US ((uint64_t)1000 * 1000)

Test(peaks, keeps_the_highest_events_in_order_and_each_once)
{
    const struct peak added[] = {
        {10 * SECOND_US, 5}, {20 * SECOND_US, 7}, {20 * SECOND_US + 1, 9}, {20 * SECOND_US + 2, 8},
        {30 * SECOND_US, 2}, {40 * SECOND_US, 6}, {50 * SECOND_US, 1},
    };
    struct peaks peaks = {0};
    for (size_t i = 0; i < sizeof(added) / sizeof(added[0]); i++)
        peaks_add(&peaks, added[i].at_us, added[i].value);

    const struct peak expected[] = {
        {20 * SECOND_US + 1, 9}, {40 * SECOND_US, 6}, {10 * SECOND_US, 5}};
    cr_assert_arr_eq(peaks.worst, expected, sizeof(expected));
}
