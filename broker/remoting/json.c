#include "broker/remoting/json.h"

#include "broker/ops/owners.h"

enum status request_json(const struct request *request, json_t **body, struct error *error)
{
    struct bytes text = request->frame->body;
    if (text.size > JSON_BODY_BYTES_MAX)
        return error_set(error, STATUS_INVALID, "a JSON body of %zu bytes is over the limit of %d",
                         text.size, JSON_BODY_BYTES_MAX);

    json_error_t fault = {.text = "it is no object"};
    *body = text.size ? json_loadb((const char *)text.data, text.size, 0, &fault) : NULL;
    if (json_is_object(*body))
        return STATUS_OK;
    json_decref(*body);
    return error_set(error, STATUS_INVALID, "the request's body is not a JSON object: %s",
                     bytes_show(bytes_of_text(fault.text)).text);
}

struct bytes json_member_text(const json_t *object, const char *name)
{
    return json_bytes(json_object_get(object, name));
}

void json_set_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name, json_integer((json_int_t)count));
}

static void end_with_json(struct frame_writer reply, json_t *body)
{
    frame_begin_body(&reply);
    json_write(reply.out, body);
    frame_end(&reply);
}

void reply_json(struct reply_target caller, json_t *body)
{
    end_with_json(reply_begin(caller, RESPONSE_OK), body);
}

struct frame_writer reply_begin_share(struct reply_target caller)
{
    struct frame_writer reply = reply_begin(caller, RESPONSE_OK);
    if (ops_timers_are_moving(caller.session->remoting->ops, (struct bytes){0}))
        frame_add(&reply, BYTES("moving"), BYTES("true"));
    return reply;
}

void reply_json_share(struct reply_target caller, json_t *body)
{
    end_with_json(reply_begin_share(caller), body);
}

void encode_json(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    reply_json(reply_to(caller, wait_position), json_incref((json_t *)result));
}
