#include "bench/duebench/peaks.h"

#include <stddef.h>

#define EVENT_US ((uint64_t)1000 * 1000)

void peaks_add(struct peaks *peaks, uint64_t at_us, uint64_t value)
{
    struct peak *worst = peaks->worst;
    size_t place = 0;
    while (place < PEAKS_MAX - 1 &&
           (at_us > worst[place].at_us + EVENT_US || worst[place].at_us > at_us + EVENT_US))
        place++;
    if (value <= worst[place].value)
        return;
    for (; place > 0 && worst[place - 1].value < value; place--)
        worst[place] = worst[place - 1];
    worst[place] = (struct peak){at_us, value};
}
