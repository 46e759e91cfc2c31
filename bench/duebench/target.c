#include "bench/duebench/target.h"

#include <errno.h>
#include <jansson.h>

#include "base/units.h"
#include "bench/duebench/address.h"
#include "proto/remoting/codes.h"

enum {
    RESPONSE_FLOW_CONTROL = 215
};

struct frame_writer target_begin_request(const struct target *target, struct buffer *out,
                                         int32_t code, int32_t opaque)
{
    enum frame_encoding encoding = target->options->binary ? FRAME_BINARY : FRAME_JSON;
    struct frame_writer writer =
        frame_begin(out, (struct frame_head){.encoding = encoding, .code = code, .opaque = opaque});
    login_add_fields(&target->options->login, &writer);
    return writer;
}

enum status target_refusal(const struct frame *response, const char *request, struct error *error)
{
    int32_t code = response->code;
    bool passing = code == RESPONSE_SYSTEM_ERROR || code == RESPONSE_BUSY ||
                   code == RESPONSE_UNAVAILABLE || code == RESPONSE_FLOW_CONTROL;
    return error_set(error, passing ? STATUS_BUSY : STATUS_INVALID,
                     "%s was refused with code %d: %.*s", request, code,
                     BYTES_ARG(response->remark));
}

enum status target_stray(const struct frame *response, struct error *error)
{
    return error_set(error, STATUS_INVALID, "request %d was not made, or was answered before",
                     response->opaque);
}

/* One request, on a connection of its own. */
struct call {
    struct address address;
    int32_t code;
    const struct field *fields;
    size_t field_count;
    struct bytes request_body;
    struct buffer *body; /* receives the response's; may be NULL */

    bool over;
    struct error *outcome;
};

static enum status call_answered(struct connection *connection, const struct frame *frame,
                                 struct error *error)
{
    (void)error;
    struct call *call = connection->owner;
    call->over = true;
    if (frame->code != RESPONSE_OK)
        target_refusal(frame, "the request", call->outcome);
    else if (call->body)
        buffer_append(call->body, frame->body);
    return STATUS_OK;
}

static void call_broken(struct connection *connection)
{
    struct call *call = connection->owner;
    call->over = true;
    connection_check(connection, call->outcome);
}

static enum status converse(const struct target *target, struct connection *connection,
                            struct error *error)
{
    struct call *call = connection->owner;
    uint64_t timeout_ms = target->options->timeout_ms;
    uint64_t deadline_us = target->loop->now_us + timeout_ms * 1000;
    for (bool asked = false; !call->over;) {
        if (target->loop->now_us > deadline_us)
            return error_system(error, ETIMEDOUT, "no answer from %s in %s",
                                address_show(call->address).text,
                                units_show_duration(timeout_ms).text);
        if (connection->up && !asked) {
            struct frame_writer writer =
                target_begin_request(target, &connection->output, call->code, 0);
            for (size_t i = 0; i < call->field_count; i++)
                frame_add(&writer, call->fields[i].name, call->fields[i].value);
            frame_begin_body(&writer);
            buffer_append(&connection->output, call->request_body);
            frame_end(&writer);
            asked = true;
        }
        TRY(loop_turn(target->loop, error));
    }
    return error->status;
}

static enum status make_call(const struct target *target, struct call call, struct error *error)
{
    struct connection connection = {
        .owner = &call, .on_response = call_answered, .on_break = call_broken};
    call.outcome = error;
    error->status = STATUS_OK;
    connection_open(&connection, target->loop, call.address);
    enum status status = converse(target, &connection, error);
    connection_close(&connection);
    return status;
}

/* What lies between the first `opening` and the next `closing`; empty if there is none.
 * RocketMQ's JSON may have bare integers as keys, which no JSON library reads. */
static struct bytes between(struct bytes text, struct bytes opening, uint8_t closing)
{
    const uint8_t *found =
        text.size ? memmem(text.data, text.size, opening.data, opening.size) : NULL;
    if (!found)
        return (struct bytes){0};
    struct bytes rest = bytes_after(text, (size_t)(found - text.data) + opening.size);
    return bytes_split(&rest, closing);
}

static enum status read_cluster(struct target *target, struct bytes cluster, struct error *error)
{
    struct bytes name = between(cluster, BYTES("\"brokerName\":\""), '"');
    struct bytes members = between(cluster, BYTES("\"brokerAddrs\":{"), '}');
    while (members.size) {
        struct bytes member = bytes_split(&members, ',');
        struct bytes id = bytes_split(&member, ':');
        if (bytes_equal(id, BYTES("0")) || bytes_equal(id, BYTES("\"0\""))) {
            (void)snprintf(target->name, sizeof(target->name), "%.*s", BYTES_ARG(name));
            return address_resolve(between(member, BYTES("\""), '"'), &target->address, error);
        }
    }
    return error_set(error, STATUS_NOT_FOUND, "the name server lists no master");
}

enum status target_find(struct target *target, struct loop *loop, const struct options *options,
                        struct error *error)
{
    *target = (struct target){.loop = loop, .options = options, .address = options->name_server};
    if (options->baseline)
        return STATUS_OK;
    struct buffer body = {0};
    struct call call = {options->name_server, REQUEST_CLUSTER_INFO, .body = &body};
    enum status status = make_call(target, call, error);
    if (status == STATUS_OK)
        status = read_cluster(target, buffer_bytes(&body), error);
    buffer_deinit(&body);
    if (options->no_route)
        target->address = options->name_server;
    if (status == STATUS_OK)
        return STATUS_OK;
    error_wrap(error, "cannot find a broker through %s", address_show(call.address).text);
    return error_hint(error, "start one, or give its name server with -n HOST:PORT");
}

struct place target_place(const struct target *target, const char *topic, uint32_t queue)
{
    uint32_t queues = (uint32_t)target->options->queues;
    struct place place = {.queue = queue % queues};
    if (target->options->topics == 1)
        (void)snprintf(place.topic, sizeof(place.topic), "%s", topic);
    else
        (void)snprintf(place.topic, sizeof(place.topic), "%s-%u", topic, queue / queues);
    return place;
}

enum status target_create_topic(const struct target *target, const char *topic, struct error *error)
{
    /* RocketMQ's gRPC proxy takes timers only for a topic of that type, and then nothing else. */
    bool is_grpc_timer = target->options->grpc_port && target->options->delay_max_ms;
    char queues[24];
    (void)snprintf(queues, sizeof(queues), "%zu", (size_t)target->options->queues);
    const struct field fields[] = {
        {BYTES("topic"), bytes_of_text(topic)},
        {BYTES("defaultTopic"), BYTES(DEFAULT_TOPIC)},
        {BYTES("readQueueNums"), bytes_of_text(queues)},
        {BYTES("writeQueueNums"), bytes_of_text(queues)},
        {BYTES("perm"), BYTES("6")},
        {BYTES("topicFilterType"), BYTES("SINGLE_TAG")},
        {BYTES("order"), BYTES("false")},
        {BYTES("attributes"), is_grpc_timer ? BYTES("+message.type=DELAY") : BYTES("")},
    };
    struct call call = {target->address, REQUEST_UPDATE_TOPIC, fields,
                        .field_count = COUNT_OF(fields)};
    if (make_call(target, call, error) != STATUS_OK)
        return error_wrap(error, "cannot create topic %s", topic);
    return STATUS_OK;
}

enum status target_create_group(const struct target *target, struct error *error)
{
    struct call call = {target->address, REQUEST_UPDATE_GROUP,
                        .request_body = BYTES("{\"groupName\":\"" TARGET_GROUP "\"}")};
    if (make_call(target, call, error) != STATUS_OK)
        return error_wrap(error, "cannot create consumer group " TARGET_GROUP);
    return STATUS_OK;
}

enum status target_delete_topic(const struct target *target, const char *topic, struct error *error)
{
    const struct field field = {BYTES("topic"), bytes_of_text(topic)};
    const struct call calls[] = {
        {target->address, REQUEST_DELETE_TOPIC, &field, .field_count = 1},
        {target->options->name_server, REQUEST_DELETE_ROUTE, &field, .field_count = 1},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (make_call(target, calls[i], error) != STATUS_OK)
            return error_wrap(error, "cannot delete topic %s", topic);
    return STATUS_OK;
}

/* Adds to `*pending`, and sets `*next` to where the following page starts, or to 0. */
static enum status read_topics(struct bytes page, const char *prefix, uint64_t *pending,
                               json_int_t *next, struct error *error)
{
    json_t *root = json_loadb((const char *)page.data, page.size, 0, NULL);
    json_t *topics = NULL;
    *next = 0;
    bool sound = json_unpack(root, "{so s?I}", "topics", &topics, "next", next) == 0;
    for (size_t i = 0; sound && i < json_array_size(topics); i++) {
        const char *name;
        json_int_t count;
        sound = json_unpack(json_array_get(topics, i), "{ss s{sI}}", "name", &name, "timers",
                            "pending", &count) == 0;
        if (sound && bytes_start_with(bytes_of_text(name), bytes_of_text(prefix)))
            *pending += (uint64_t)count;
    }
    json_decref(root);
    return sound ? STATUS_OK : error_set(error, STATUS_INVALID, "the list of topics is malformed");
}

enum status target_count_pending(const struct target *target, const char *prefix, uint64_t *pending,
                                 struct error *error)
{
    struct buffer page = {0};
    json_int_t next = 0;
    enum status status;
    *pending = 0;
    do {
        char from[24];
        (void)snprintf(from, sizeof(from), "%" JSON_INTEGER_FORMAT, next);
        const struct field field = {BYTES("from"), bytes_of_text(from)};
        struct call call = {target->address, REQUEST_DUE_TOPICS, &field, .field_count = next != 0,
                            .body = &page};
        page.size = 0;
        status = make_call(target, call, error);
        if (status == STATUS_OK)
            status = read_topics(buffer_bytes(&page), prefix, pending, &next, error);
    } while (status == STATUS_OK && next);
    buffer_deinit(&page);
    return status == STATUS_OK ? STATUS_OK : error_wrap(error, "cannot count pending timers");
}
