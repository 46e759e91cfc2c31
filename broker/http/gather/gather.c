#include "broker/http/gather/gather.h"

static void finish_when_all_ended(struct part *ended)
{
    struct gather *gather = ended->exchange->gather;
    gather->has_met_move |= ended->is_moving;
    PART_EACH (part, gather)
        if (part->state != PART_ENDED)
            return;
    gather->how->finish(gather);
}

static void finish_late(struct exchange *exchange)
{
    struct gather *gather = exchange->gather;
    gather->is_late = true;
    PART_EACH (part, gather)
        part_give_up(part);
    gather->how->finish(gather);
}

void gathering_start(struct exchange *exchange, const struct gathering *how, const json_t *own)
{
    struct gather *gather = exchange->gather = NEW(struct gather);
    *gather =
        (struct gather){exchange, how, .result = json_deep_copy(own), .missing = json_array()};
    forwarding_list_groups(exchange->http->options.ops, &exchange->connection->origin,
                           &gather->groups);
    ASSERT(gather->groups.count <= GROUPS_ASKED_MAX);
    exchange->on_timeout = finish_late;
    if (how->start)
        how->start(gather);
    else
        gather_ask_all(gather, (struct part_request){0});
}

void gathering_end(struct gather *gather)
{
    if (!gather)
        return;
    json_decref(gather->result);
    json_decref(gather->missing);
    free(gather->groups.items);
    free(gather);
}

struct part *gather_ask(struct gather *gather, const char *group, struct part_request request)
{
    request.group = bytes_of_text(group);
    request.one_group = true;
    if (!request.ended)
        request.ended = finish_when_all_ended;
    return part_start(gather->exchange, request);
}

void gather_ask_all(struct gather *gather, struct part_request request)
{
    ARRAY_EACH (group, &gather->groups)
        gather_ask(gather, group->text, request);
}

void gather_drop_parts(struct gather *gather)
{
    PART_EACH (part, gather)
        part_destroy(part);
}

void gather_note_missing(struct gather *gather, const char *group)
{
    for (size_t i = 0; i < json_array_size(gather->missing); i++)
        if (strcmp(json_string_value(json_array_get(gather->missing, i)), group) == 0)
            return;
    json_array_append_new(gather->missing, json_string(group));
}

/* A broker group creates a topic or a consumer group only when it first needs it, so one that does
 * not find it has simply no share. */
bool gather_refuse_read(struct gather *gather)
{
    struct part *refusal = NULL;
    bool has_answer = gather->result != NULL;
    PART_EACH (part, gather) {
        if (part_succeeded(part)) {
            has_answer = true;
        } else if (part_found_no_master(part)) {
            gather_note_missing(gather, part->hop.group.text);
            refusal = part;
        } else if (part->http_status == HTTP_STATUS_NOT_FOUND) {
            refusal = refusal ? refusal : part;
        } else {
            part_reply(part);
            return true;
        }
    }
    if (!has_answer && refusal) {
        part_reply(refusal);
        return true;
    }
    PART_EACH (part, gather)
        if (!part_succeeded(part))
            part_destroy(part);
    return false;
}

void gather_reply(struct gather *gather, json_t *object)
{
    if (json_array_size(gather->missing) || gather->has_met_move)
        json_object_set_new(object, "partial", json_true());
    if (json_array_size(gather->missing))
        json_object_set(object, "missing", gather->missing);
    json_write(exchange_content(gather->exchange), object);
    buffer_append(&gather->exchange->http->content, BYTES("\n"));
    exchange_send(gather->exchange, HTTP_STATUS_OK, JSON_TYPE);
}
