#include "broker/http/forward.h"

#include <ctype.h>

#include "base/base64.h"
#include "base/scan.h"
#include "broker/http/gather/gather.h"

enum {
    REPEATS_MAX = 3
};

static struct part *part_of(struct hop *hop)
{
    return CONTAINER_OF(hop, struct part, hop);
}

/* ---- The request ---- */

static void write_escaped(struct buffer *out, struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        bool plain = isalnum(byte) || byte == '-' || byte == '_' || byte == '.' || byte == ',';
        *buffer_extend(out, 1) = plain ? byte : '%';
        if (!plain)
            buffer_append_hex(out, byte, 2);
    }
}

static void write_parameter(struct buffer *out, struct bytes name, struct bytes value)
{
    buffer_append(out, name);
    buffer_append(out, BYTES("="));
    write_escaped(out, value);
    buffer_append(out, BYTES("&"));
}

/* The exchange's parameters are those of the path, in order, and then those of the query. */
static void write_target(struct buffer *out, const struct exchange *exchange,
                         struct part_request request)
{
    const json_t *query = request.query;
    const struct parameter *parameter = exchange->parameters;
    for (struct bytes pattern = bytes_after(bytes_of_text(exchange->route->path), 1);
         pattern.size;) {
        struct bytes segment = bytes_split(&pattern, '/');
        if (!pattern.size && request.last_segment) {
            buffer_append(out, bytes_of_text(request.last_segment));
            break;
        }
        buffer_append(out, BYTES("/"));
        if (bytes_start_with(segment, BYTES("{")))
            write_escaped(out, parameter++->value);
        else
            buffer_append(out, segment);
    }
    buffer_append(out, BYTES("?"));
    for (; parameter < exchange->parameters + exchange->parameter_count; parameter++)
        if (!json_object_getn(query, (const char *)parameter->name.data, parameter->name.size))
            write_parameter(out, parameter->name, parameter->value);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)query, name, value)
        if (json_is_string(value))
            write_parameter(out, bytes_of_text(name), json_bytes(value));
}

static void write_request(struct buffer *out, struct exchange *exchange,
                          struct part_request request)
{
    const json_t *body = request.body ? request.body : exchange->body;
    struct buffer *content = exchange_content(exchange);
    if (body)
        json_write(content, json_incref((json_t *)body));

    buffer_append(out, bytes_of_text(request.method));
    buffer_append(out, BYTES(" "));
    write_target(out, exchange, request);
    buffer_append(out, BYTES(" HTTP/1.1\r\nContent-Type: " JSON_TYPE "\r\nContent-Length: "));
    buffer_append_decimal(out, (int64_t)content->size);
    if (exchange->login.size) {
        buffer_append(out, BYTES("\r\nAuthorization: Basic "));
        base64_encode(out, buffer_bytes(&exchange->login), BASE64_STANDARD);
    }
    buffer_append(out, BYTES("\r\n\r\n"));
    buffer_append(out, buffer_bytes(content));
}

/* ---- The hop ---- */

static void count_bytes(struct part *part, size_t added, size_t removed)
{
    struct connection *client = part->exchange->connection;
    client->handler_input_bytes += added - removed;
    connection_recount(client);
}

static void drop_request(struct part *part)
{
    count_bytes(part, 0, part->request.size);
    buffer_deinit(&part->request);
}

static void stop(struct part *part)
{
    part->state = PART_ENDED;
    hop_deinit(&part->hop);
    drop_request(part);
}

/* `ended` may destroy the part. */
static void end(struct part *part)
{
    struct exchange *exchange = part->exchange;
    stop(part);
    part->ended(part);
    exchange_proceed(exchange);
}

static void set_refusal(struct part *part, const struct op_refusal *refusal)
{
    if (refusal->error->reason == REASON_NOT_MASTER)
        part->exchange->keep_alive = false;
    part->content.size = 0;
    part->http_status = refusal_write(&part->content, FAULT_BY_ERROR, refusal);
}

static void set_unconfirmed(struct part *part)
{
    struct error error;
    hop_unconfirmed(&part->hop, &error);
    set_refusal(part, &(struct op_refusal){.error = &error});
}

static void writable(struct hop *hop)
{
    struct part *part = part_of(hop);
    buffer_append(connection_output(hop->stream, 0), buffer_bytes(&part->request));
    part->state = PART_WRITTEN;
    hop->awaits_change = !part->is_repeatable;
    if (!part->is_repeatable)
        drop_request(part);
}

static void unreachable(struct hop *hop, const struct op_refusal *refusal)
{
    set_refusal(part_of(hop), refusal);
    end(part_of(hop));
}

static bool repeat(struct part *part)
{
    if (!part->is_repeatable || part->repeat_count++ == REPEATS_MAX)
        return false;
    part->state = PART_UNWRITTEN;
    hop_deinit(&part->hop);
    hop_retry(&part->hop);
    return true;
}

static void lost(struct hop *hop)
{
    struct part *part = part_of(hop);
    if (repeat(part))
        return;
    set_unconfirmed(part);
    end(part);
}

/* Reads a response as response.c writes it, since only nodes are at the other end. */
static enum handled consume(struct hop *hop, struct bytes input, size_t *size, struct error *error)
{
    struct part *part = part_of(hop);
    const uint8_t *blank_line = memmem(input.data, input.size, "\r\n\r\n", 4);
    if (!blank_line)
        return HANDLED_INCOMPLETE;
    struct bytes head = bytes_head(input, (size_t)(blank_line - input.data) + 4);
    struct bytes lines = head;
    int64_t http_status = 0;
    int64_t length = 0;
    bytes_split(&lines, ' ');
    bool valid = bytes_to_i64(bytes_split(&lines, ' '), &http_status);
    while (lines.size) {
        struct bytes line = bytes_split(&lines, '\r');
        if (scan_prefix(&line, "\nContent-Length: "))
            valid = valid && bytes_to_i64(line, &length) && length >= 0;
    }
    if (!valid) {
        error_set(error, STATUS_INVALID, "the response of a master is malformed");
        return HANDLED_BADLY;
    }
    *size = head.size + (size_t)length;
    if (*size > input.size)
        return HANDLED_INCOMPLETE;
    if (!exchange_has_room(part->exchange, (size_t)length))
        return HANDLED_LATER;

    part->http_status = (unsigned)http_status;
    part->is_moving = memmem(head.data, head.size, MOVING_HEADER, strlen(MOVING_HEADER));
    buffer_append(&part->content, bytes_after(bytes_head(input, *size), head.size));
    part->counted_content = part->content.size;
    count_bytes(part, part->counted_content, 0);
    end(part);
    return HANDLED;
}

struct part *part_start(struct exchange *exchange, struct part_request request)
{
    static const struct hop_handler handler = {writable, unreachable, consume, lost};
    struct origin origin = connection_origin(exchange->connection);
    origin.is_http = true;
    origin.one_group |= request.one_group;
    if (!request.method)
        request.method = exchange->route->method;

    struct part *part = NEW(struct part);
    part->exchange = exchange;
    part->ended = request.ended;
    part->is_repeatable = strcmp(request.method, "GET") == 0 || forwarding_may_repeat(exchange->op);
    hop_init(&part->hop, exchange->http->options.ops, &handler, request.group, origin);
    list_push(&exchange->parts, &part->link);
    write_request(&part->request, exchange, request);
    count_bytes(part, part->request.size, 0);
    if (hop_prepare(&part->hop))
        writable(&part->hop);
    return part;
}

void part_give_up(struct part *part)
{
    struct error error;
    if (part->state == PART_WRITTEN) {
        set_unconfirmed(part);
    } else if (part->state == PART_UNWRITTEN) {
        error_set(&error, STATUS_BUSY, "the broker group %s has had no master in time",
                  part->hop.group.text);
        error_hint(&error, "nothing was changed there, so try again");
        set_refusal(part, &(struct op_refusal){.error = &error});
    }
    stop(part);
}

bool part_hasten(struct part *part)
{
    part->is_repeatable = false;
    if (hop_end_output(&part->hop))
        return true;
    hop_abort(&part->hop);
    return false;
}

void part_destroy(struct part *part)
{
    count_bytes(part, 0, part->counted_content);
    stop(part);
    link_remove(&part->link);
    json_decref(part->context);
    buffer_deinit(&part->content);
    free(part);
}

json_t *part_json(const struct part *part)
{
    return json_loadb((const char *)part->content.data, part->content.size, JSON_ALLOW_NUL, NULL);
}

void part_reply(struct part *part)
{
    struct exchange *exchange = part->exchange;
    buffer_append(exchange_content(exchange), buffer_bytes(&part->content));
    exchange_send(exchange, part->http_status, part->content.size ? JSON_TYPE : NULL);
}

static void give_up_only_part(struct exchange *exchange)
{
    struct part *part = LIST_PEEK(&exchange->parts, struct part, link);
    part_give_up(part);
    part_reply(part);
}

/* A request of several calls cannot begin again elsewhere once one has had its effect. */
bool exchange_forward(struct exchange *exchange, const struct error *error)
{
    struct origin origin = connection_origin(exchange->connection);
    struct bytes group = forwarding_target(exchange->http->options.ops, &origin, error);
    if (group.size && exchange->bulk) {
        exchange_set_item_aside(exchange, group);
        return true;
    }
    /* This node has been deposed while the receive was waiting. */
    if (group.size && exchange->op == OP_POP && exchange->body) {
        gathering_start(exchange, &gather_receive, NULL);
        return true;
    }
    if (!group.size || exchange->has_called || !route_spans_cluster(exchange->route))
        return false;
    exchange->on_timeout = give_up_only_part;
    part_start(exchange, (struct part_request){group, .ended = part_reply});
    return true;
}
