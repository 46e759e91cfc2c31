/* window.h: the timers of the next `window_ms`, in memory, or as many as the budget allows.
 *
 * Each topic with pending timers has a struct topic_timers, with its nearest timers, whole and in
 * firing order. The wheel holds each topic by its next event. Topics with due timers take turns.
 *
 * Invariant: all of a topic's pending timers before its `loaded_until` are in memory, and only
 * those fire. A new timer enters when it is appended, if it is within the window and before
 * `admit_until`. Loads from the dispatch thread move `loaded_until` forward. It moves back when the
 * window is over budget and evicts timers of the largest topics.
 *
 * A paused topic has nothing in memory and no entry in the wheel. One with a rate is in the wheel
 * by the time of its next turn, and loads only a few seconds' worth. */
#pragma once

#include "base/wheel.h"
#include "broker/core/timers/pacer.h"
#include "store/store.h"

struct topic_timers;

struct window {
    struct store *store;
    uint64_t window_ms;
    uint64_t lead_ms; /* timers this near are loaded however short memory is */
    size_t budget_bytes;

    uint64_t notice_ms; /* see rate_claims.h. The caller keeps it current */

    uint64_t now_ms;
    struct wheel *wheel;
    struct topic_timers *topics;
    size_t timer_count;
    size_t bytes;

    struct link due_topics;
    size_t due_topic_count;
    size_t turn_bytes; /* fired by the first of them in its present turn */

    struct link urgent_topics; /* waiting for a load */
    struct link eager_topics;
    size_t load_count;
    size_t load_bytes;
    uint64_t next_complaint_ms; /* monotonic */
    struct error error;         /* why it cannot go on; its status is STATUS_OK if it can */
};

void window_init(struct window *window, struct store *store, uint64_t window_ms,
                 size_t budget_bytes);
/* Only after the store has given back all jobs. */
void window_deinit(struct window *window);

/* Takes in a record that was just appended. */
void window_apply(struct window *window, const struct record *record);

/* Tells it the time, which may have gone either way. */
void window_advance(struct window *window, uint64_t now_ms);

struct due_timer {
    uint32_t topic;
    struct timer_key key;
    struct bytes value; /* lasts until the window changes */
};

/* The timer to fire next, if any is due. It stays until its firing is applied. */
bool window_peek(struct window *window, struct due_timer *due);

/* For a topic with a rate, whose timer window_peek has just given. False if that must wait for this
 * broker group's slot, in which case it is no longer the next. */
bool window_take_slot(struct window *window, uint32_t topic, struct pacer_share share);

/* Sends the topic of the timer that window_peek has just given to the back of the line. */
void window_end_turn(struct window *window);

/* Whether the window can tell if that timer is pending. If it is, sets `*value`, which lasts until
 * the window changes. */
bool window_find(const struct window *window, uint32_t topic, struct timer_key key,
                 struct bytes *value);

/* False if no pending timer is due before `time_ms`; true if one is, or may be. It looks either at
 * the topics that hold their timers, or at the others. */
bool window_reaches_back(const struct window *window, uint64_t time_ms, bool held);

/* Asks the dispatch thread for the timers that topics need next. */
void window_load(struct window *window);

/* When to advance next. */
uint64_t window_next_ms(const struct window *window);
