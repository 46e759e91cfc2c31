/* timer_iter.c: with one broker group, a cursor is the broker's own. With several it is
 * DUE.POSITION@GROUP of the next timer; by the order of the merge, that also says where the
 * other broker groups continue. */
#include "client/duectl/timers/timer_iter.h"

#include <inttypes.h>

#include "base/id_set.h"
#include "base/memory.h"
#include "client/duectl/timers/range.h"
#include "client/lib/arguments.h"
#include "proto/model/handle.h"
#include "proto/model/placement.h"
#include "proto/model/properties.h"
#include "proto/remoting/codes.h"

enum {
    NEW_TIMERS_MIN = 10000 /* the lowest limit on the new timers visited */
};

/* One group's timers. */
struct group_pages {
    struct masters_group *group;
    uint64_t from_ms; /* unless the page has a cursor */
    struct response_copy page;
    struct bytes unread;
    bool is_last_page;
    bool has_next;
    struct listed_timer next;
    uint64_t first_log_end; /* timers from this position on are new; 0 if the broker does not say */
    /* The broker leaves out the repeats that it has listed, but forgets them in a failover. */
    struct id_set repeats;
};

struct merge_state {
    struct masters *masters;
    struct timer_iter *iter;
    uint64_t left;
    uint64_t new_left;
    size_t lacking_topic;
    struct buffer handle; /* scratch */
    struct group_pages sources[];
};

static enum due_status end_page(struct timer_iter *iter, struct due_error *error)
{
    return iter->end_page ? iter->end_page(iter, error) : DUE_OK;
}

static enum due_status fetch_page(struct merge_state *state, struct group_pages *source,
                                  struct due_error *error)
{
    const struct timer_iter *iter = state->iter;
    struct range range = iter->range;
    range.from_ms = source->from_ms;
    struct digits digits;
    uint64_t limit = min_u64(max_u64(state->left, 1), TIMER_PAGE_MAX);
    struct range_fields fields = {0};
    range_fields_push(&fields, "topic", bytes_of_text(iter->topic));
    range_fields_push(&fields, "limit", digits_of(&digits, limit));
    range_fields_push(&fields, "bodies", iter->with_bodies ? BYTES("true") : BYTES("false"));
    if (source->page.cursor.size)
        range_fields_push(&fields, "cursor", buffer_bytes(&source->page.cursor));
    range_fields_add(&fields, &range);
    struct masters_request request = {REQUEST_DUE_TIMER_LIST, fields.items, fields.count, false};
    enum due_status status =
        masters_call(state->masters, source->group, request, &source->page, error);
    if (status == DUE_NOT_FOUND) {
        source->is_last_page = true;
        return ++state->lacking_topic < state->masters->count
                   ? DUE_OK
                   : fail(error, status, "there is no topic \"%s\"", iter->topic);
    }
    if (!source->first_log_end)
        source->first_log_end = (uint64_t)source->page.log_end;
    source->unread = buffer_bytes(&source->page.body);
    source->is_last_page = source->page.cursor.size == 0;
    return status;
}

/* Sets `next`, fetching pages as needed. `has_next` stays false only at the end. */
static enum due_status read_next(struct merge_state *state, struct group_pages *source,
                                 struct due_error *error)
{
    while (source->unread.size == 0) {
        if (source->is_last_page)
            return DUE_OK;
        DUE_TRY(end_page(state->iter, error));
        DUE_TRY(fetch_page(state, source, error));
    }
    source->has_next = listed_timer_decode(&source->unread, &source->next);
    return source->has_next ? DUE_OK
                            : fail(error, DUE_DAMAGED, "the broker's list of timers is malformed");
}

/* `*earliest` is NULL at the end. */
static enum due_status find_earliest(struct merge_state *state, struct group_pages **earliest,
                                     struct due_error *error)
{
    *earliest = NULL;
    for (size_t i = 0; i < state->masters->count; i++) {
        struct group_pages *source = &state->sources[i];
        if (!source->has_next)
            DUE_TRY(read_next(state, source, error));
        if (source->has_next && (!*earliest || source->next.due_ms < (*earliest)->next.due_ms))
            *earliest = source;
    }
    return DUE_OK;
}

/* Whether to visit the broker group's next timer. */
static bool admit(struct merge_state *state, struct group_pages *source)
{
    /* A repeat keeps the handle, and so the position, of its first occurrence. That is in
     * the log of the broker group that the handle names, from which the timer may have moved. */
    struct handle handle;
    if (!handle_decode(source->next.handle, &handle, &state->handle))
        return true;
    if (handle.business_key.size &&
        !id_set_add(&source->repeats, handle.position ^ placement_hash(handle.broker_name)))
        return false;
    bool has_moved = !bytes_equal(handle.broker_name, bytes_of_text(source->group->name));
    if (has_moved || !source->first_log_end || handle.position < source->first_log_end)
        return true;
    if (state->new_left == 0) {
        state->iter->new_left_out++;
        return false;
    }
    state->new_left--;
    return true;
}

/* An older broker ignores a prefix and a tag. */
static enum due_status check_fits(const struct range *range, const struct listed_timer *timer,
                                  struct due_error *error)
{
    struct bytes properties = timer->delivery.message.properties;
    bool is_damaged = properties_find(properties, BYTES(PROPERTY_DELIVER_MS)).size == 0;
    if ((range->prefix && !bytes_start_with(properties_find(properties, BYTES(PROPERTY_DUE_KEY)),
                                            bytes_of_text(range->prefix))) ||
        (range->tag && !is_damaged &&
         !bytes_equal(properties_find(properties, BYTES(PROPERTY_TAGS)),
                      bytes_of_text(range->tag))))
        return range_fail_unsupported(error);
    return DUE_OK;
}

static enum due_status visit_all(struct merge_state *state, struct due_error *error)
{
    for (struct group_pages *source; state->left;) {
        DUE_TRY(find_earliest(state, &source, error));
        if (!source)
            break;
        DUE_TRY(check_fits(&state->iter->range, &source->next, error));
        if (admit(state, source)) {
            DUE_TRY(state->iter->visit(state->iter, &source->next, error));
            state->left--;
        }
        source->has_next = false;
    }
    return end_page(state->iter, error);
}

static enum due_status read_cursor(struct merge_state *state, struct bytes cursor,
                                   struct due_error *error)
{
    struct bytes name = cursor;
    struct bytes own = bytes_split(&name, '@');
    if (state->masters->count == 1) {
        buffer_append(&state->sources[0].page.cursor, own);
        return DUE_OK;
    }
    const struct masters_group *group = masters_group_named(state->masters, name);
    struct bytes position = own;
    int64_t due_ms;
    if (!group || !bytes_to_i64(bytes_split(&position, '.'), &due_ms) || due_ms < 0 ||
        due_ms == INT64_MAX)
        return fail(error, DUE_INVALID, "\"%s\" is not a cursor from an earlier page",
                    bytes_show(cursor).text);
    for (size_t i = 0; i < state->masters->count; i++) {
        struct group_pages *source = &state->sources[i];
        source->from_ms = (uint64_t)due_ms + (source->group < group);
        if (source->group == group)
            buffer_append(&source->page.cursor, own);
    }
    return DUE_OK;
}

static enum due_status write_cursor(struct merge_state *state, struct buffer *cursor,
                                    struct due_error *error)
{
    cursor->size = 0;
    if (state->masters->count == 1) { /* it was asked for no more than was left */
        buffer_append(cursor, buffer_bytes(&state->sources[0].page.cursor));
        return DUE_OK;
    }
    struct group_pages *source;
    DUE_TRY(find_earliest(state, &source, error));
    if (source)
        buffer_printf(cursor, "%" PRIu64 ".%" PRIu64 "@%s", source->next.due_ms,
                      source->next.delivery.position, source->group->name);
    return DUE_OK;
}

static enum due_status run(struct merge_state *state, struct buffer *cursor,
                           struct due_error *error)
{
    if (cursor && cursor->size)
        DUE_TRY(read_cursor(state, buffer_bytes(cursor), error));
    DUE_TRY(visit_all(state, error));
    return cursor ? write_cursor(state, cursor, error) : DUE_OK;
}

void timer_iter_warn_of_new_timers(const struct timer_iter *iter)
{
    if (iter->new_left_out)
        (void)fprintf(stderr,
                      "warning: timers kept being scheduled after the start, and at least %" PRIu64
                      " of those were passed over\n",
                      iter->new_left_out);
}

enum due_status timer_iter_run(struct invocation *invocation, struct timer_iter *iter,
                               struct buffer *cursor, struct due_error *error)
{
    DUE_TRY(arguments_check_name("topic", iter->topic, TOPIC_BYTES_MAX, error));
    DUE_TRY(invocation_find_masters(invocation, error));
    struct masters *masters = &invocation->masters;
    struct merge_state *state =
        memory_zeroed(1, sizeof(*state) + masters->count * sizeof(struct group_pages));
    state->masters = masters;
    state->iter = iter;
    state->left = iter->limit ? iter->limit : UINT64_MAX;
    state->new_left = max_u64(iter->pending, NEW_TIMERS_MIN);
    for (size_t i = 0; i < masters->count; i++)
        state->sources[i] =
            (struct group_pages){.group = &masters->items[i], .from_ms = iter->range.from_ms};

    enum due_status status = run(state, cursor, error);
    for (size_t i = 0; i < masters->count; i++) {
        response_copy_deinit(&state->sources[i].page);
        id_set_deinit(&state->sources[i].repeats);
    }
    buffer_deinit(&state->handle);
    free(state);
    return status;
}
