/* client_request.c: the blocking requests of client.h. */
#include "base/fallible.h"
#include "client/lib/client.h"
#include "client/lib/route/namesrv_request.h"

struct sync_request {
    struct sync_task sync_task;
    struct namesrv_request namesrv_request; /* with an `address`, only its call is used */
    struct due_client *client;
    const char *address;
    const struct field *fields;
    size_t field_count;
    struct response_copy *answer;
};

static void write_request(struct call *call, struct frame_writer *writer)
{
    const struct sync_request *request =
        CONTAINER_OF(call, struct sync_request, namesrv_request.call);
    for (size_t i = 0; i < request->field_count; i++)
        frame_add(writer, request->fields[i].name, request->fields[i].value);
}

static void copy_refusal(struct response_copy *answer, const struct frame *response)
{
    answer->refusal = refusal_of(response);
    struct bytes address = frame_field(response, BYTES("redirectAddress"));
    if (dial_can_reach(address))
        (void)snprintf(answer->redirect_address, sizeof(answer->redirect_address), "%.*s",
                       BYTES_ARG(address));
}

static void on_answer(struct call *call, const struct frame *response,
                      const struct due_error *error)
{
    struct sync_request *request = CONTAINER_OF(call, struct sync_request, namesrv_request.call);
    struct due_error refusal;
    error = call_error(call, response, error, &refusal);
    struct response_copy *answer = request->answer;
    if (response && error && answer)
        copy_refusal(answer, response);
    if (response && !error && answer) {
        answer->body.size = answer->cursor.size = 0;
        answer->log_end = 0;
        answer->moving = frame_field(response, BYTES("moving")).size > 0;
        frame_field_i64(response, BYTES("logEnd"), &answer->log_end);
        if (!buffer_try_append(&answer->body, response->body) ||
            !buffer_try_append(&answer->cursor, frame_field(response, BYTES("cursor")))) {
            fail(&refusal, DUE_UNCERTAIN, "out of memory for the answer");
            error = &refusal;
        }
    }
    sync_task_end(&request->sync_task, error);
}

static void on_namesrv_response(struct namesrv_request *namesrv_request,
                                const struct frame *response, const struct due_error *error)
{
    on_answer(&namesrv_request->call, response, error);
}

static void start(struct sync_task *sync_task)
{
    struct sync_request *request = CONTAINER_OF(sync_task, struct sync_request, sync_task);
    struct due_client *client = request->client;
    uint64_t deadline_ms = loop_now_ms() + client->timeout_ms;
    struct call *call = &request->namesrv_request.call;
    for (size_t i = 0; i < request->field_count; i++) /* each has two lengths, in 6 bytes */
        call->payload_bytes += 6 + request->fields[i].name.size + request->fields[i].value.size;
    if (!request->address) {
        namesrv_request_start(&request->namesrv_request, &client->name_servers, deadline_ms);
        return;
    }
    struct connection *server =
        connections_get(&client->connections, bytes_of_text(request->address));
    if (server) {
        call_start(call, server, deadline_ms);
        return;
    }
    struct due_error error;
    fail_memory(&error);
    sync_task_end(sync_task, &error);
}

void response_copy_deinit(struct response_copy *answer)
{
    buffer_deinit(&answer->body);
    buffer_deinit(&answer->cursor);
}

enum due_status client_request_at(struct due_client *client, const char *address, int32_t code,
                                  const struct field *fields, size_t field_count,
                                  struct response_copy *answer, struct due_error *error)
{
    if (answer) {
        answer->refusal = (struct refusal){0};
        answer->redirect_address[0] = '\0';
    }
    struct sync_request request = {
        .sync_task.begin = start,
        .namesrv_request = {.call = {.code = code, .write = write_request, .done = on_answer},
                            .done = on_namesrv_response},
        .client = client,
        .address = address,
        .fields = fields,
        .field_count = field_count,
        .answer = answer,
    };
    return loop_await(client->loop, &request.sync_task, error);
}

static void rotate(struct sync_task *sync_task)
{
    name_servers_rotate(
        &CONTAINER_OF(sync_task, struct sync_request, sync_task)->client->name_servers);
    sync_task_end(sync_task, NULL);
}

void client_rotate_name_server(struct due_client *client)
{
    struct sync_request request = {.sync_task.begin = rotate, .client = client};
    loop_await(client->loop, &request.sync_task, NULL);
}
