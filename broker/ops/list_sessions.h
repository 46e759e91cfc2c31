/* list_sessions.h: remembers, between the pages of a list of timers, the repeats that it has shown.
 *
 * A list is in firing order, and each firing moves a repeat further along it. Without this memory,
 * a reader that is slower than the repeats meets them again and again, and never reaches the end.
 *
 * A list by key prefix also leaves its search here, so that the next page need not find the same
 * timers again.
 *
 * A cursor names its session, and says how many repeats had been shown before it, so a page can be
 * asked for again. A session that is no longer known starts anew: a repeat may then be shown again,
 * but none is ever left out. Sessions are not stored. */
#pragma once

#include "base/id_set.h"
#include "broker/core/timers/bulk_change.h"

enum {
    LIST_SESSIONS_MAX = 256,
    LIST_SESSION_REPEATS_MAX = 512 * 1024,
    LIST_SESSIONS_REPEATS_MAX = 1024 * 1024, /* of all together, in 32 MiB at most */
    LIST_SESSIONS_SEARCHES_MAX = 4,
};

struct list_session {
    uint64_t id; /* 0 until it is first kept */
    uint32_t topic;
    struct id_set shown;         /* for each repeat, a number that its firings do not change */
    struct timer_search *search; /* owned; may be NULL */
};

/* Zeroed, it is empty. */
struct list_sessions {
    ARRAY(struct list_session) idle; /* the least recently used first */
    size_t repeat_count;
    uint64_t last_id;
};

void list_session_deinit(struct list_session *session);
void list_sessions_deinit(struct list_sessions *sessions);

/* Hands the caller that session as it was when it had shown `count` repeats, or else an empty one.
 * Any thread may then use it. Give it to list_sessions_keep, or deinit it. */
struct list_session list_sessions_take(struct list_sessions *sessions, uint32_t topic, uint64_t id,
                                       uint64_t count);

/* Takes the session, and returns its id. Forgets the least recently used ones to make room. */
uint64_t list_sessions_keep(struct list_sessions *sessions, struct list_session *session,
                            uint64_t wall_ms);

/* Whether the repeat is new to the list. Remembers it, unless the session is full. */
bool list_session_note(struct list_session *session, uint64_t repeat_id);
