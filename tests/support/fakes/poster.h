/* poster.h: broker/callbacks/poster.h on an agenda. The test plays the HTTP endpoint. */
#pragma once

#include "broker/callbacks/poster.h"
#include "tests/support/fakes/agenda.h"

struct sim_response {
    unsigned status;   /* 0 if the connection fails */
    uint64_t delay_us; /* past the callback's timeout, the post ends unanswered */
    uint64_t retry_after_ms;
};

struct sim_poster {
    struct poster interface;
    /* The endpoint, which sees each post at the moment that it is submitted. */
    struct sim_response (*respond)(struct sim_poster *poster, const struct post *post);

    /* Tests may read these. They count from submission to collection. */
    size_t post_count;
    size_t body_bytes;

    struct agenda *agenda;
    struct waker *waker; /* NULL while closed */
    struct link exchanges;
};

/* Set `respond` afterwards. A closed poster holds no memory. */
void sim_poster_init(struct sim_poster *poster, struct agenda *agenda);
