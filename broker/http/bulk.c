#include "broker/http/bulk.h"

#include "broker/http/request.h"

struct item_result {
    unsigned http_status; /* 0 until it is answered */
    size_t start;         /* of its content in `contents` */
    size_t size;
};

struct bulk {
    size_t count;
    size_t started_count;
    size_t answered_count;
    bool is_prefetching;
    uint64_t wait_position; /* of the results so far */
    struct buffer contents;
    struct item_result results[];
};

void bulk_destroy(struct bulk *bulk)
{
    if (bulk)
        buffer_deinit(&bulk->contents);
    free(bulk);
}

bool bulk_is_prefetching(const struct bulk *bulk)
{
    return bulk && bulk->is_prefetching;
}

/* ---- Results ---- */

void bulk_take_reply(struct exchange *exchange, unsigned http_status)
{
    struct bulk *bulk = exchange->bulk;
    struct item_result *result = &bulk->results[exchange->item];
    struct bytes content = bytes_trim(buffer_bytes(&exchange->http->content));
    bulk->answered_count += !result->http_status;
    bulk->wait_position = max_u64(bulk->wait_position, exchange->wait_position);
    *result = (struct item_result){http_status, bulk->contents.size, content.size};
    buffer_append(&bulk->contents, content);
    exchange->fault = FAULT_BY_ERROR;
}

static void refuse_item(struct exchange *exchange, size_t item, const struct error *error)
{
    exchange->item = item;
    exchange_refuse(exchange, &(struct op_refusal){.error = error});
}

static struct bytes content_of(const struct bulk *bulk, const struct item_result *result)
{
    return bytes_head(bytes_after(buffer_bytes(&bulk->contents), result->start), result->size);
}

/* These statuses concern the caller or the node, and HTTP clients and load balancers act on them by
 * themselves. So a request whose items all have the same one gets it too. */
static bool is_refused_whole(const struct bulk *bulk)
{
    unsigned first = bulk->count ? bulk->results[0].http_status : 0;
    for (size_t i = 1; i < bulk->count; i++)
        if (bulk->results[i].http_status != first)
            return false;
    return first == HTTP_STATUS_UNAUTHORIZED || first == HTTP_STATUS_FORBIDDEN ||
           first == HTTP_STATUS_SERVICE_UNAVAILABLE || first == HTTP_STATUS_GATEWAY_TIMEOUT;
}

/* Each is the object that the item's handler wrote, with the status as its first member. */
static void write_results(struct buffer *out, const struct bulk *bulk)
{
    size_t failed_count = 0;
    buffer_append(out, BYTES("{\"results\":["));
    for (size_t i = 0; i < bulk->count; i++) {
        const struct item_result *result = &bulk->results[i];
        buffer_append(out, i ? BYTES(",{\"status\":") : BYTES("{\"status\":"));
        buffer_append_decimal(out, result->http_status);
        buffer_append(out, result->size ? BYTES(",") : BYTES("}"));
        buffer_append(out, bytes_after(content_of(bulk, result), result->size > 0));
        failed_count += result->http_status >= HTTP_STATUS_BAD_REQUEST;
    }
    buffer_printf(out, "],\"failed\":%zu}", failed_count);
}

static void reply(struct exchange *exchange)
{
    struct bulk *bulk = exchange->bulk;
    struct buffer *out = exchange_content(exchange);
    bool is_refused = is_refused_whole(bulk);
    if (is_refused)
        buffer_append(out, content_of(bulk, &bulk->results[0]));
    else
        write_results(out, bulk);
    buffer_append(out, BYTES("\n"));
    exchange->bulk = NULL;
    exchange->on_timeout = NULL;
    exchange_reply(exchange, is_refused ? bulk->results[0].http_status : HTTP_STATUS_OK, JSON_TYPE);
    bulk_destroy(bulk);
}

/* The results that have come stand, if they are committed. */
static void reply_in_part(struct exchange *exchange)
{
    struct bulk *bulk = exchange->bulk;
    const struct ops *ops = exchange->http->options.ops;
    bool is_committed =
        !bulk->wait_position || (!ops_not_master(ops) && bulk->wait_position <= ops_committed(ops));
    for (size_t i = 0; i < bulk->count; i++) {
        if (bulk->results[i].http_status && is_committed)
            continue;
        struct error error;
        bool has_started = i < bulk->started_count;
        error_set(&error, STATUS_BUSY, "the broker has not answered in time");
        error_hint(&error, has_started ? "the item may or may not have taken effect"
                                       : "the item changed nothing, so try again");
        exchange->fault = has_started ? FAULT_NO_ANSWER : FAULT_UNAVAILABLE;
        refuse_item(exchange, i, &error);
    }
    reply(exchange);
}

/* ---- Items ---- */

/* Shows the handler the item as its request: as the body, and for what a path would hold, as
 * parameters. */
static enum status serve_item(struct exchange *exchange, size_t index, struct error *error)
{
    const struct route *route = exchange->route->item;
    json_t *body = exchange->body;
    json_t *item = json_array_get(json_object_get(body, "items"), index);
    if (!json_is_object(item))
        return error_set(error, STATUS_INVALID, "an item must be an object");
    TRY(request_check_members(route->members ? route->members : route->query, item, error));

    size_t parameter_count = exchange->parameter_count;
    for (const struct input *input = route->query; input && input->name; input++)
        exchange->parameters[exchange->parameter_count++] = (struct parameter){
            bytes_of_text(input->name), json_bytes(json_object_get(item, input->name))};
    exchange->body = item;
    exchange->item = index;
    enum status status = route->serve(exchange, error);
    exchange->body = body;
    exchange->parameter_count = parameter_count;
    return status;
}

/* An item that waits for a look-up holds up the rest. Asking for theirs now lets them share the
 * wait. */
static void prefetch_rest(struct exchange *exchange)
{
    struct bulk *bulk = exchange->bulk;
    struct error ignored;
    bulk->is_prefetching = true;
    for (size_t i = bulk->started_count + 1; i < bulk->count; i++)
        (void)serve_item(exchange, i, &ignored);
    bulk->is_prefetching = false;
    exchange->fault = FAULT_BY_ERROR;
}

static enum status begin(struct exchange *exchange, struct error *error)
{
    const json_t *items = json_object_get(exchange->body, "items");
    size_t count = json_array_size(items);
    if (!items)
        return error_set(error, STATUS_INVALID, "the request's body needs the member items");
    if (count > BULK_ITEMS_MAX)
        return error_set(error, STATUS_INVALID, "a request has at most %d items, and this has %zu",
                         BULK_ITEMS_MAX, count);
    exchange->bulk = memory_zeroed(1, sizeof(struct bulk) + count * sizeof(struct item_result));
    exchange->bulk->count = count;
    exchange->on_timeout = reply_in_part;
    return STATUS_OK;
}

enum status serve_bulk(struct exchange *exchange, struct error *error)
{
    if (!exchange->bulk)
        TRY(begin(exchange, error));
    struct bulk *bulk = exchange->bulk;
    const struct ops *ops = exchange->http->options.ops;
    for (; bulk->started_count < bulk->count; bulk->started_count++) {
        uint64_t lookup_count = ops_lookup_count(ops);
        enum status status = serve_item(exchange, bulk->started_count, error);
        if (status == STATUS_WOULD_BLOCK) {
            if (ops_lookup_count(ops) != lookup_count)
                prefetch_rest(exchange);
            return status;
        }
        if (status != STATUS_OK)
            refuse_item(exchange, bulk->started_count, error);
    }
    if (bulk->answered_count == bulk->count)
        reply(exchange);
    return STATUS_OK;
}
