/* timers.c: requests about pending timers: recall, show, move, list, count and history,
 * and cancelling or firing many. */
#include "broker/ops/timers.h"

#include "broker/remoting/handlers.h"
#include "broker/remoting/json.h"
#include "proto/model/properties.h"
#include "proto/model/system_names.h"

/* The timer's key, if it may have one and does, or else its handle. */
enum status request_read_timer(const struct request *request, struct timer_request *timer,
                               struct error *error)
{
    *timer = (struct timer_request){.head = request->head};
    if (request->head.op != OP_CANCEL)
        timer->key = request_field(request, "key");
    return timer->key.data ? STATUS_OK
                           : request_text(request, "recallHandle", &timer->handle, error);
}

void prefetch_timer(const struct request *request)
{
    struct timer_request timer;
    struct error error;
    if (request_read_timer(request, &timer, &error) == STATUS_OK)
        ops_prefetch(request->ops, &timer.head);
}

static void encode_recalled(const struct op_caller *caller, const void *result,
                            uint64_t wait_position)
{
    const struct cancel_result *cancelled = result;
    struct frame_writer reply = reply_begin(reply_to(caller, wait_position), RESPONSE_OK);
    frame_add(&reply, BYTES("msgId"), cancelled->id);
    frame_add(&reply, BYTES(PROPERTY_REGION), BYTES(REGION));
    frame_end(&reply);
}

enum status handle_recall(struct request *request, struct error *error)
{
    struct timer_request timer;
    TRY(request_read_timer(request, &timer, error));
    return request_run(request, &timer.head, encode_recalled, error);
}

static void encode_shown(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    struct reply_target to = reply_to(caller, wait_position);
    struct frame_writer reply = reply_begin(to, RESPONSE_OK);
    frame_begin_body(&reply);
    listed_timer_encode(reply.out, result);
    frame_end(&reply);
    connection_recount(&to.session->connection);
}

enum status handle_timer_show(struct request *request, struct error *error)
{
    struct timer_request timer;
    TRY(request_read_timer(request, &timer, error));
    return request_run(request, &timer.head, encode_shown, error);
}

void encode_moved(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    const struct move_result *moved = result;
    struct frame_writer reply = reply_begin(reply_to(caller, wait_position), RESPONSE_OK);
    frame_add(&reply, BYTES("recallHandle"), moved->handle);
    frame_add_i64(&reply, BYTES("deliverMs"), (int64_t)moved->due_ms);
    frame_end(&reply);
}

static enum status read_due(const struct request *request, struct timer_request *move,
                            struct error *error)
{
    struct bytes instant = request_field(request, "deliverMs");
    struct bytes delay = request_field(request, "delayMs");
    move->fire = request_flag(request, "fire");
    if ((instant.data != NULL) + (delay.data != NULL) + move->fire != 1)
        return error_set(error, STATUS_INVALID,
                         "a move takes exactly one of deliverMs, delayMs and fire");
    if (move->fire)
        return STATUS_OK;

    struct bytes text = delay.data ? delay : instant;
    move->due.kind = delay.data ? DUE_AFTER : DUE_AT;
    if (bytes_to_i64(text, &move->due.ms))
        return STATUS_OK;
    error_set(error, STATUS_INVALID, "%s=%s is not an integer of 64 bits",
              delay.data ? "delayMs" : "deliverMs", bytes_show(text).text);
    return error_hint(error, "give whole milliseconds%s",
                      delay.data ? ", up to 10 years" : " since 1970");
}

enum status handle_timer_move(struct request *request, struct error *error)
{
    struct timer_request move;
    TRY(request_read_timer(request, &move, error));
    TRY(read_due(request, &move, error));
    return request_run(request, &move.head, encode_moved, error);
}

/* Leaves `*value` alone if the field is missing. */
static enum status read_optional(const struct request *request, const char *name, uint64_t *value,
                                 struct error *error)
{
    int64_t given;
    if (!request_field(request, name).data)
        return STATUS_OK;
    TRY(request_i64(request, name, &given, error));
    *value = given > 0 ? (uint64_t)given : 0;
    return STATUS_OK;
}

static enum status read_narrowing(const struct request *request, struct narrowing *narrowing,
                                  struct error *error)
{
    *narrowing = (struct narrowing){request_field(request, "prefix"), request_field(request, "tag"),
                                    .until_ms = NEVER};
    TRY(read_optional(request, "fromMs", &narrowing->from_ms, error));
    return read_optional(request, "untilMs", &narrowing->until_ms, error);
}

static void encode_page(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    const struct timer_page *page = result;
    struct reply_target to = reply_to(caller, wait_position);
    struct frame_writer reply = reply_begin_share(to);
    if (page->cursor.size)
        frame_add(&reply, BYTES("cursor"), page->cursor);
    frame_add_i64(&reply, BYTES("logEnd"), (int64_t)page->log_end);
    frame_begin_body(&reply);
    buffer_append(reply.out, page->timers);
    frame_end(&reply);
    connection_recount(&to.session->connection);
}

enum status handle_timer_list(struct request *request, struct error *error)
{
    struct list_timers_request list = {request->head, request_field(request, "cursor"),
                                       .limit = TIMER_PAGE_DEFAULT,
                                       .bodies = request_flag(request, "bodies")};
    TRY(read_narrowing(request, &list.narrowing, error));
    TRY(read_optional(request, "limit", &list.limit, error));
    return request_run(request, &list.head, encode_page, error);
}

static void encode_counts(const struct op_caller *caller, const void *result,
                          uint64_t wait_position)
{
    const struct timer_histogram *histogram = result;
    json_t *counts = json_array();
    for (size_t i = 0; i < histogram->count; i++)
        json_array_append_new(counts, json_integer(histogram->counts[i]));
    json_t *body = json_pack("{so}", "counts", counts);
    if (histogram->next)
        json_set_count(body, "next", histogram->next);
    /* An older broker ignores a prefix or a tag, and its client must be able to tell. */
    if (histogram->narrowed)
        json_object_set_new(body, "narrowed", json_true());
    reply_json_share(reply_to(caller, wait_position), body);
}

enum status handle_timer_count(struct request *request, struct error *error)
{
    struct narrowing narrowing;
    TRY(read_narrowing(request, &narrowing, error));
    struct count_timers_request count = {request->head, request_field(request, "edges"), true,
                                         request_i64_or(request, "from", 0), &narrowing};
    count.head.topic = request_field(request, "topic");
    return request_run(request, &count.head, encode_counts, error);
}

enum status handle_timer_history(struct request *request, struct error *error)
{
    struct timer_request timer = {.head = request->head};
    TRY(request_text(request, "key", &timer.key, error));
    return request_run(request, &timer.head, encode_json, error);
}

static void encode_changed(const struct op_caller *caller, const void *result,
                           uint64_t wait_position)
{
    const struct bulk_result *changed = result;
    json_t *body = json_object();
    json_set_count(body, "count", changed->count);
    if (changed->cursor.size)
        json_object_set_new(body, "cursor", json_of_bytes(changed->cursor));
    reply_json_share(reply_to(caller, wait_position), body);
}

enum status handle_change_timers(struct request *request, struct error *error)
{
    struct bulk_request bulk = {request->head, .all = request_flag(request, "all"),
                                .dry_run = request_flag(request, "dryRun"),
                                .cursor = request_field(request, "cursor")};
    TRY(read_narrowing(request, &bulk.narrowing, error));
    TRY(read_optional(request, "limit", &bulk.limit, error));
    return request_run(request, &bulk.head, encode_changed, error);
}
