#include "tests/sim/workloads/worker.h"

#include <inttypes.h>

static uint64_t number_in(const struct frame *response, const char *name)
{
    int64_t number = 0;
    bytes_to_i64(frame_field(response, bytes_of_text(name)), &number);
    return (uint64_t)number;
}

static void take_answer(struct call *call, const struct frame *response)
{
    struct worker *worker = CONTAINER_OF(call, struct worker, call);
    SIM_CHECK(worker->peer.sim, response, "a worker's request got no answer");
    worker->code = response->code;
    worker->body.size = 0;
    buffer_append(&worker->body, response->code ? response->remark : response->body);
    worker->receipt = (struct receipt_handle){.popped_ms = number_in(response, "popTime"),
                                              .serial = (uint32_t)number_in(response, "reviveQid")};
    worker->invisible_ms = number_in(response, "invisibleTime");
    worker->dead = frame_field(response, BYTES("dead")).size;
}

void worker_init(struct worker *worker, struct fleet *fleet)
{
    *worker = (struct worker){.call.done = take_answer};
    peer_init(&worker->peer, fleet);
}

void worker_deinit(struct worker *worker)
{
    peer_deinit(&worker->peer);
    buffer_deinit(&worker->body);
}

json_t *worker_fields(json_t *fields)
{
    json_object_update_new(fields,
                           json_pack("{ssss}", "topic", "tasks", "consumerGroup", "workers"));
    return fields;
}

/* Takes `fields`. The answer must be RESPONSE_OK or `other`; returns whether it is the first. */
static bool ask(struct worker *worker, enum request_code code, json_t *fields, size_t body_bytes,
                enum response_code other)
{
    struct frame_writer writer = peer_request(&worker->peer, &worker->call, code);
    for (void *at = json_object_iter(worker_fields(fields)); at;
         at = json_object_iter_next(fields, at)) {
        struct bytes name = bytes_of_text(json_object_iter_key(at));
        const json_t *value = json_object_iter_value(at);
        if (json_is_string(value))
            frame_add(&writer, name, bytes_of_text(json_string_value(value)));
        else
            frame_add_i64(&writer, name, json_integer_value(value));
    }
    json_decref(fields);
    frame_begin_body(&writer);
    memset(buffer_extend(writer.out, body_bytes), 'x', body_bytes);
    frame_end(&writer);
    SIM_AWAIT(worker->peer.sim, !call_under_way(&worker->call));
    SIM_CHECK(worker->peer.sim, worker->code == RESPONSE_OK || worker->code == (int32_t)other,
              "request %d is answered with %d: %.*s", code, worker->code,
              BYTES_ARG(buffer_bytes(&worker->body)));
    return worker->code == RESPONSE_OK;
}

void worker_send(struct worker *worker, uint32_t number, const char *properties, size_t body_bytes)
{
    ask(worker, REQUEST_SEND,
        json_pack("{sisIss}", "queueId", 0, "flag", (json_int_t)number, "properties", properties),
        body_bytes, RESPONSE_OK);
}

struct bytes worker_pop(struct worker *worker, uint64_t count, uint64_t invisible_ms)
{
    json_t *fields = json_pack("{sisIsI}", "queueId", -1, "maxMsgNums", (json_int_t)count,
                               "invisibleTime", (json_int_t)invisible_ms);
    return ask(worker, REQUEST_POP, fields, 0, RESPONSE_POP_EMPTY) ? buffer_bytes(&worker->body)
                                                                   : BYTES("");
}

static json_t *receipt_fields(struct receipt_handle receipt)
{
    return json_pack("{sosIsi}", "extraInfo",
                     json_sprintf("0 %" PRIu64 " 0 %u", receipt.popped_ms, receipt.serial),
                     "offset", (json_int_t)receipt.offset, "invisibleTime", 0);
}

bool worker_ack(struct worker *worker, struct receipt_handle receipt)
{
    return ask(worker, REQUEST_ACK, receipt_fields(receipt), 0, RESPONSE_ILLEGAL_OPERATION);
}

bool worker_fail(struct worker *worker, struct receipt_handle receipt, const char *how,
                 const char *reason)
{
    json_t *fields = receipt_fields(receipt);
    json_object_update_new(fields, json_pack("{ssss}", how, "true", "reason", reason));
    return ask(worker, REQUEST_CHANGE_INVISIBLE, fields, 0, RESPONSE_ILLEGAL_OPERATION);
}

uint64_t worker_figure(struct admin *admin, const char *name)
{
    admin_ask(admin, REQUEST_DUE_GROUPS, json_pack("{ss}", "group", "workers"));
    json_t *answer = admin_parse_answer(admin);
    uint64_t figure = count_of(json_array_get(json_object_get(answer, "groups"), 0), name);
    json_decref(answer);
    return figure;
}
