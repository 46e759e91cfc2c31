/* peaks.h: the worst moments of a run. Values within a second of each other are one event, so a
 * single stall takes only one place. A zeroed struct is empty. */
#pragma once

#include <stdint.h>

enum {
    PEAKS_MAX = 3
};

struct peaks {
    struct peak {
        uint64_t at_us;
        uint64_t value; /* 0 for a place that is not taken */
    } worst[PEAKS_MAX]; /* the highest first */
};

void peaks_add(struct peaks *peaks, uint64_t at_us, uint64_t value);
