/* timer_view.h: how results show a pending timer. */
#pragma once

#include "broker/core/topics.h"
#include "broker/ops/op.h"
#include "broker/ops/timers.h"

/* The timer's handle, which lasts until the next call. */
struct bytes op_handle_text(const struct op_call *call, const struct topic *topic,
                            const struct timer_ref *ref);

/* Shows the timers of one topic. It holds all that it needs, so another thread can use it. */
struct timer_view {
    struct bytes broker_name;
    struct topic_name topic_name;
    uint32_t topic_id;
    bool with_bodies;
    bool holds_timers;
    uint64_t now_ms;
    struct zones zones;
    struct buffer handle;     /* scratch */
    struct buffer properties; /* scratch */
};

void timer_view_init(struct timer_view *view, const struct core *core, const struct topic *topic,
                     bool with_bodies);
void timer_view_deinit(struct timer_view *view);

/* The result points into `timer`, and into `view` until the next call. */
struct listed_timer timer_view_show(struct timer_view *view, struct timer_key key,
                                    const struct timer *timer);
