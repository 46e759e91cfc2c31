/* timers.c: a page of the whole cluster's timers, in firing order.
 *
 * Its cursor has each broker group that may have more: NAME:CURSOR,NAME:CURSOR. One that has not
 * begun has @FROM_MS in place of a cursor. A group gives a cursor only for the end of a page, so
 * the first round finds out how many timers each contributes, and the second asks for just those.
 * A part's context is {"cursor": where it began, "page": its response}. */
#include <inttypes.h>

#include "broker/http/gather/gather.h"
#include "broker/ops/timers.h"

/* `limit` 0 is the client's. */
static void ask(struct gather *gather, const char *group, struct bytes cursor, size_t limit)
{
    json_t *query =
        bytes_start_with(cursor, BYTES("@"))
            ? json_pack("{snso}", "cursor", "fromMs", json_of_text(bytes_after(cursor, 1)))
            : json_pack("{so}", "cursor", json_of_text(cursor));
    if (limit)
        json_object_set_new(query, "limit", json_sprintf("%zu", limit));
    gather_ask(gather, group, (struct part_request){.query = query})->context =
        json_pack("{so}", "cursor", json_of_text(cursor));
    json_decref(query);
}

static struct bytes cursor_of_group(struct bytes cursors, const char *group)
{
    while (cursors.size) {
        struct bytes cursor = bytes_split(&cursors, ',');
        if (bytes_equal(bytes_split(&cursor, ':'), bytes_of_text(group)))
            return cursor;
    }
    return (struct bytes){0};
}

static void start_timers(struct gather *gather)
{
    struct exchange *exchange = gather->exchange;
    struct bytes cursors = exchange_parameter(exchange, "cursor");
    char first[32];
    (void)snprintf(first, sizeof(first), "@%" PRId64, exchange_query_number(exchange, "fromMs", 0));
    ARRAY_EACH (group, &gather->groups) {
        struct bytes cursor =
            cursors.data ? cursor_of_group(cursors, group->text) : bytes_of_text(first);
        if (cursor.size)
            ask(gather, group->text, cursor, 0);
    }
    if (!list_empty(&exchange->parts))
        return;
    struct error error;
    error_set(&error, STATUS_INVALID, "\"%s\" is not a cursor from an earlier page of this cluster",
              bytes_show(cursors).text);
    error_hint(&error, "if broker groups have been added or removed, begin the list again");
    exchange_refuse(exchange, &(struct op_refusal){.error = &error});
}

static json_t *page_member(const struct part *part, const char *member)
{
    return json_object_get(json_object_get(part->context, "page"), member);
}

/* Moves timers from the parts' pages to `timers`, earliest first. With `stops_at_gap` it ends where
 * a broker group's next page might have to come first. */
static void interleave(struct gather *gather, json_t *timers, size_t limit, bool stops_at_gap)
{
    PART_EACH (part, gather)
        part->taken_count = 0;
    while (json_array_size(timers) < limit) {
        struct part *earliest = NULL;
        json_t *first = NULL;
        PART_EACH (part, gather) {
            json_t *timer = json_array_get(page_member(part, "timers"), part->taken_count);
            if (!timer && stops_at_gap && page_member(part, "cursor"))
                return;
            if (timer && (!first || json_integer_value(json_object_get(timer, "dueMs")) <
                                        json_integer_value(json_object_get(first, "dueMs")))) {
                earliest = part;
                first = timer;
            }
        }
        if (!earliest)
            return;
        json_array_append(timers, first);
        earliest->taken_count++;
    }
}

/* Returns whether it has asked any broker group again. */
static bool ask_for_shares(struct gather *gather)
{
    json_t *timers = json_array();
    interleave(gather, timers,
               (size_t)exchange_query_number(gather->exchange, "limit", TIMER_PAGE_DEFAULT), true);
    json_decref(timers);
    bool has_asked = false;
    PART_EACH (part, gather) {
        if (part->state != PART_ENDED ||
            part->taken_count == json_array_size(page_member(part, "timers")))
            continue;
        json_t *cursor = json_object_get(part->context, "cursor");
        if (part->taken_count == 0 || gather->is_late) {
            json_object_set_new(part->context, "page", json_pack("{sO}", "cursor", cursor));
            continue;
        }
        ask(gather, part->hop.group.text, json_bytes(cursor), part->taken_count);
        part_destroy(part);
        has_asked = true;
    }
    return has_asked;
}

/* A broker group that has not answered is left out of the rest of the list. */
static void finish_timers(struct gather *gather)
{
    if (gather_refuse_read(gather))
        return;
    PART_EACH (part, gather)
        if (!json_object_get(part->context, "page"))
            json_object_set_new(part->context, "page", part_json(part));
    if (gather->round++ == 0 && ask_for_shares(gather))
        return;

    json_t *timers = json_array();
    json_t *page = json_pack("{so}", "timers", timers);
    struct buffer cursors = {0};
    interleave(gather, timers, SIZE_MAX, false);
    PART_EACH (part, gather) {
        if (page_member(part, "cursor"))
            buffer_printf(&cursors, "%s%s:%s", cursors.size ? "," : "", part->hop.group.text,
                          json_string_value(page_member(part, "cursor")));
    }
    if (cursors.size)
        json_object_set_new(page, "cursor", json_of_text(buffer_bytes(&cursors)));
    buffer_deinit(&cursors);
    gather_reply(gather, page);
}

const struct gathering gather_timers = {start_timers, finish_timers, false};
