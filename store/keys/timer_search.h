/* timer_search.h: a topic's pending timers, narrowed by due time, key prefix and tag. For the
 * dispatch thread, in steps of bounded work.
 *
 * With a prefix it reads that range of the key index, and so costs what it finds there. To give
 * those timers in firing order, it keeps the earliest few megabytes of them, and reads the range
 * again when they are used up. Without a prefix it walks the timers of the time range. */
#pragma once

#include "store/keys/keys.h"

enum {
    SEARCH_TAG_BYTES_MAX = 256,
};

/* An empty prefix or tag is not given. */
struct timer_filter {
    struct bytes prefix; /* at most BUSINESS_KEY_BYTES_MAX */
    struct bytes tag;    /* at most SEARCH_TAG_BYTES_MAX */
    uint64_t from_ms;
    uint64_t until_ms; /* exclusive; NEVER for no end */
};

enum search_mode {
    SEARCH_IN_ORDER,
    SEARCH_ANY_ORDER,
    SEARCH_COUNT, /* in any order, and a visit may get no value */
};

struct timer_visitor {
    /* `value` is borrowed for the call. Return false to end the step. */
    bool (*visit)(struct timer_visitor *visitor, struct timer_key key, struct bytes value);
};

struct timer_search;

/* Copies the filter. Starts at `from`, or at the filter's first time if that is later. */
struct timer_search *timer_search_create(uint32_t topic, const struct timer_filter *filter,
                                         struct timer_key from, enum search_mode mode);

/* NULL is harmless. */
void timer_search_destroy(struct timer_search *search);

/* Each timer that is pending from the first step to the last is visited, unless it is moved to a
 * time that the search has passed. */
enum status timer_search_step(struct timer_search *search, struct timers *timers,
                              struct key_index *index, struct timer_visitor *visitor,
                              struct error *error);

/* Visits a timer again if it is still pending; or else its key's present one, if that fits. */
enum status timer_search_again(struct timer_search *search, struct timers *timers,
                               struct key_index *index, struct timer_key key,
                               struct bytes business_key, struct timer_visitor *visitor,
                               struct error *error);

bool timer_search_is_done(const struct timer_search *search);

/* In firing order: every timer before this has been visited. */
struct timer_key timer_search_position(const struct timer_search *search);

/* Whether it holds timers that it has found and not visited, and so is worth keeping. */
bool timer_search_holds_timers(const struct timer_search *search);

/* Whether it goes on as a new search with these arguments would start. */
bool timer_search_continues(const struct timer_search *search, const struct timer_filter *filter,
                            struct timer_key from);
