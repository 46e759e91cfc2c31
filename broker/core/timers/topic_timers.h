/* topic_timers.h: one topic's part of the window. window.c maintains it, and window_load.c loads
 * timers into it. */
#pragma once

#include "broker/core/timers/window.h"

struct load;

/* Schedules and cancels that are not reflected in memory, so that a load must wait until they are
 * dispatched. None concerns a timer before `first`, and all lie before the log position `end`. */
struct topic_timers_changes {
    struct timer_key first;
    uint64_t end; /* 0 if there are none */
};

struct topic_timers {
    const struct topic *topic;
    uint32_t topic_id;
    struct timer_map timers;

    struct timer_key loaded_until;
    /* New timers before this are kept in memory. It equals `loaded_until`, except during a load,
     * when those between the two wait to be joined by the older ones that the load brings. */
    struct timer_key admit_until;
    struct load *load;
    bool
        evicted; /* it has lost timers to eviction since it last fired, so it loads nothing early */
    uint64_t retry_load_ms; /* a load has failed or met a damaged timer; none starts before this */
    uint64_t changed_at;    /* the log position after its last schedule or cancel */
    /* The newer become the older once those are dispatched. */
    struct topic_timers_changes older_changes;
    struct topic_timers_changes newer_changes;

    struct pacer pacer; /* counts firings while the topic has a rate */

    struct wheel_timer wheel_timer;
    struct link due_link;
    struct link load_link;
    UT_hash_handle hh;
};

/* NULL only if the topic has no pending timer. */
struct topic_timers *topic_timers_find(const struct window *window, uint32_t topic_id);

void topic_timers_insert(struct window *window, struct topic_timers *near, struct timer_key key,
                         struct bytes value);

/* Drops every timer from `key` on, and moves `loaded_until` and `admit_until` back to it. */
void topic_timers_cut(struct window *window, struct topic_timers *near, struct timer_key key);

/* After any change: puts the topic in the lists and the wheel where it belongs, and evicts timers
 * if the window is over budget. */
void topic_timers_settle(struct window *window, struct topic_timers *near);

/* Whether this broker group wants a share of the topic's rate now. See rate_claims.h. */
bool topic_timers_claims_rate(const struct window *window, const struct topic_timers *near);

/* Queues the topic for a load if it needs one now, or returns when it will. */
uint64_t topic_timers_plan_load(struct window *window, struct topic_timers *near);

/* The timer was cancelled, and must not come back with the load. */
void load_exclude(struct load *load, struct timer_key key);
