#include "broker/ops/list_sessions.h"

#include "base/bytes.h"

static struct list_session remove_idle(struct list_sessions *sessions, size_t index)
{
    struct list_session session = sessions->idle.items[index];
    ARRAY_REMOVE(&sessions->idle, index, 1);
    sessions->repeat_count -= session.shown.ids.count;
    return session;
}

void list_session_deinit(struct list_session *session)
{
    id_set_deinit(&session->shown);
    timer_search_destroy(session->search);
}

static void forget_oldest(struct list_sessions *sessions)
{
    struct list_session oldest = remove_idle(sessions, 0);
    list_session_deinit(&oldest);
}

static void forget_old_searches(struct list_sessions *sessions)
{
    size_t count = 0;
    for (size_t i = sessions->idle.count; i-- > 0;) {
        struct list_session *session = &sessions->idle.items[i];
        if (session->search && ++count > LIST_SESSIONS_SEARCHES_MAX) {
            timer_search_destroy(session->search);
            session->search = NULL;
        }
    }
}

void list_sessions_deinit(struct list_sessions *sessions)
{
    while (sessions->idle.count)
        forget_oldest(sessions);
    free(sessions->idle.items);
}

struct list_session list_sessions_take(struct list_sessions *sessions, uint32_t topic, uint64_t id,
                                       uint64_t count)
{
    for (size_t i = 0; i < sessions->idle.count; i++) {
        const struct list_session *idle = &sessions->idle.items[i];
        if (idle->id != id || idle->topic != topic || count > idle->shown.ids.count)
            continue;
        struct list_session session = remove_idle(sessions, i);
        if (count < session.shown.ids.count) {
            /* An earlier page is asked for again, so the cursors of later ones no longer fit. */
            id_set_truncate(&session.shown, count);
            session.id = 0;
        }
        return session;
    }
    return (struct list_session){.topic = topic};
}

uint64_t list_sessions_keep(struct list_sessions *sessions, struct list_session *session,
                            uint64_t wall_ms)
{
    /* Ids follow the clock, so that a cursor from another process names no session here. */
    if (!session->id)
        session->id = sessions->last_id = max_u64(sessions->last_id + 1, wall_ms * 1000);
    uint64_t id = session->id;
    sessions->repeat_count += session->shown.ids.count;
    ARRAY_PUSH(&sessions->idle, *session);
    *session = (struct list_session){0};
    while (sessions->idle.count > LIST_SESSIONS_MAX ||
           sessions->repeat_count > LIST_SESSIONS_REPEATS_MAX)
        forget_oldest(sessions);
    forget_old_searches(sessions);
    return id;
}

bool list_session_note(struct list_session *session, uint64_t repeat_id)
{
    if (session->shown.ids.count == LIST_SESSION_REPEATS_MAX)
        return !id_set_contains(&session->shown, repeat_id);
    return id_set_add(&session->shown, repeat_id);
}
