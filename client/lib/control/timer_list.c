/* timer_list.c: showing one pending timer, and listing many, merged from all broker groups with one
 * page of each in memory. */
#include "base/fallible.h"
#include "client/lib/arguments.h"
#include "client/lib/consume/fetched_message.h"
#include "client/lib/control/selection.h"
#include "proto/model/properties.h"
#include "proto/remoting/codes.h"
#include "proto/remoting/listed_timer.h"

enum {
    NEXT_TIMES_MAX = 16
};

static enum due_status fail_malformed(struct due_error *error)
{
    return fail(error, DUE_DAMAGED, "the broker's list of timers is malformed");
}

static size_t read_next_times(struct bytes properties, uint64_t times_ms[NEXT_TIMES_MAX])
{
    struct bytes rest = properties_find(properties, BYTES(PROPERTY_NEXT_MS));
    size_t count = 0;
    for (int64_t time_ms;
         count < NEXT_TIMES_MAX && bytes_to_i64(bytes_split(&rest, ','), &time_ms);)
        times_ms[count++] = (uint64_t)time_ms;
    return count;
}

/* Sets `*stops` if the visitor wants no more. */
static enum due_status visit_timer(const struct listed_timer *listed, due_timer_visitor *visit,
                                   void *context, bool *stops, struct due_error *error)
{
    struct fetched_message *fetched = fetched_message_create(&listed->delivery, "", false);
    if (!fetched)
        return fail_memory(error);
    char *handle = bytes_try_duplicate(listed->handle);
    enum due_status status = handle ? DUE_OK : fail_memory(error);
    if (status == DUE_OK && listed->delivery.message.body.size)
        status = fetched_message_inflate(fetched, error);
    if (status == DUE_OK) {
        const struct due_delivery *message = &fetched->delivery;
        const char *key = due_delivery_property(message, PROPERTY_DUE_KEY);
        uint64_t next_ms[NEXT_TIMES_MAX];
        struct due_timer timer = {
            .key = key ? key : "",
            .recall_handle = handle,
            .due_ms = listed->due_ms,
            .next_ms = next_ms,
            .next_count = read_next_times(listed->delivery.message.properties, next_ms),
            .held = due_delivery_property(message, PROPERTY_IS_HELD) != NULL,
            .id = message->id,
            .tag = message->tag,
            .body = message->body,
            .body_size = message->body_size,
            .properties = message->properties,
            .property_count = message->property_count,
        };
        *stops = visit(context, &timer) != 0;
    }
    free(handle);
    fetched_message_destroy(fetched);
    return status;
}

enum due_status due_show(struct due_producer *producer, const char *topic, const char *key,
                         due_timer_visitor *visit, void *context, struct due_error *error)
{
    ARGUMENTS_NEED(visit, error);
    struct control_request request = {.code = REQUEST_DUE_TIMER_SHOW};
    struct response_copy answer = {0};
    enum due_status status =
        control_call_owner(producer, topic, key, &request, &answer, NULL, error);
    struct bytes body = buffer_bytes(&answer.body);
    struct listed_timer listed;
    if (status == DUE_OK)
        status = listed_timer_decode(&body, &listed)
                     ? visit_timer(&listed, visit, context, &(bool){false}, error)
                     : fail_malformed(error);
    response_copy_deinit(&answer);
    return status;
}

/* ---- Lists ---- */

/* One broker group's timers. */
struct source {
    struct response_copy page;
    struct bytes unread;
    bool is_last_page;
    bool has_next;
    struct listed_timer next;
};

struct listing {
    struct control_request request;
    struct due_selection selection;
    struct masters *masters;
    struct source *sources; /* one for each of the masters */
    size_t lacking_topic;
};

static enum due_status fetch_page(struct listing *listing, size_t index, struct due_error *error)
{
    struct control_request *request = &listing->request;
    struct source *source = &listing->sources[index];
    size_t field_count = request->count;
    if (source->page.cursor.size)
        request->fields[request->count++] =
            (struct field){BYTES("cursor"), buffer_bytes(&source->page.cursor)};
    enum due_status status = control_call(listing->masters, &listing->masters->items[index],
                                          request, &source->page, error);
    request->count = field_count;
    source->is_last_page = status != DUE_OK || !source->page.cursor.size;
    if (status == DUE_OK)
        source->unread = buffer_bytes(&source->page.body);
    if (status == DUE_NOT_FOUND && ++listing->lacking_topic < listing->masters->count)
        return DUE_OK;
    return status;
}

static bool is_selected(const struct due_selection *selection, const struct listed_timer *timer)
{
    struct bytes properties = timer->delivery.message.properties;
    return (!selection->prefix ||
            bytes_start_with(properties_find(properties, BYTES(PROPERTY_DUE_KEY)),
                             bytes_of_text(selection->prefix))) &&
           (!selection->tag || bytes_equal(properties_find(properties, BYTES(PROPERTY_TAGS)),
                                           bytes_of_text(selection->tag)));
}

/* `has_next` stays false only at the end. A broker of an older release ignores the prefix and the
 * tag, so they are checked here too. */
static enum due_status read_next(struct listing *listing, size_t index, struct due_error *error)
{
    struct source *source = &listing->sources[index];
    while (!source->has_next && (source->unread.size || !source->is_last_page)) {
        if (!source->unread.size)
            DUE_TRY(fetch_page(listing, index, error));
        else if (listed_timer_decode(&source->unread, &source->next))
            source->has_next = is_selected(&listing->selection, &source->next);
        else
            return fail_malformed(error);
    }
    return DUE_OK;
}

static enum due_status merge(struct listing *listing, due_timer_visitor *visit, void *context,
                             struct due_error *error)
{
    for (bool stops = false; !stops;) {
        struct source *earliest = NULL;
        for (size_t i = 0; i < listing->masters->count; i++) {
            struct source *source = &listing->sources[i];
            DUE_TRY(read_next(listing, i, error));
            if (source->has_next && (!earliest || source->next.due_ms < earliest->next.due_ms))
                earliest = source;
        }
        if (!earliest)
            break;
        earliest->has_next = false;
        DUE_TRY(visit_timer(&earliest->next, visit, context, &stops, error));
    }
    return DUE_OK;
}

static enum due_status list(struct listing *listing, due_timer_visitor *visit, void *context,
                            struct due_error *error)
{
    size_t count = listing->masters->count;
    listing->sources = calloc(count, sizeof(struct source));
    if (!listing->sources)
        return fail_memory(error);
    enum due_status status = merge(listing, visit, context, error);
    for (size_t i = 0; i < count; i++)
        response_copy_deinit(&listing->sources[i].page);
    free(listing->sources);
    return status;
}

enum due_status due_timers_list(struct due_producer *producer, const char *topic,
                                const struct due_selection *selection, due_timer_visitor *visit,
                                void *context, struct due_error *error)
{
    ARGUMENTS_NEED(producer, error);
    ARGUMENTS_NEED(visit, error);
    struct listing listing = {.request.code = REQUEST_DUE_TIMER_LIST};
    DUE_TRY(selection_add(&listing.request, topic, selection, &listing.selection, error));
    control_add_number(&listing.request, "limit", TIMER_PAGE_MAX, NULL);

    struct due_error cause;
    enum due_status status =
        control_find_masters(producer_client(producer), &listing.masters, &cause);
    if (status == DUE_OK)
        status = list(&listing, visit, context, &cause);
    free(listing.masters);
    return status == DUE_OK ? DUE_OK : fail_as(error, &cause);
}
