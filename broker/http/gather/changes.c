/* changes.c: a change of settings, or a deletion, in every broker group. One that only
 * some groups have made is reported as unconfirmed, with their names. */
#include "broker/http/gather/gather.h"

static void reply_incomplete(struct gather *gather, const struct part *failed)
{
    struct buffer done = {0};
    PART_EACH (part, gather)
        if (part_succeeded(part))
            buffer_printf(&done, "%s%s", done.size ? ", " : "", part->hop.group.text);
    json_t *refusal = part_json(failed);
    struct error error;
    error_set(&error, STATUS_IO, "%.*s",
              BYTES_ARG(json_bytes(json_object_get(refusal, "message"))));
    error_wrap(&error, "the change is made in %.*s, but is not confirmed by %s",
               BYTES_ARG(buffer_bytes(&done)), failed->hop.group.text);
    error_hint(&error, "ask again once that group answers");
    error_because(&error, REASON_UNCONFIRMED);
    json_decref(refusal);
    buffer_deinit(&done);
    exchange_refuse(gather->exchange, &(struct op_refusal){.error = &error});
}

/* The higher status says more: 504 that it may have had an effect, 503 that 404 is not the whole
 * truth. A broker group that does not find the topic or the consumer group has nothing to change.
 */
bool gather_refuse_change(struct gather *gather)
{
    struct part *succeeded = NULL;
    struct part *failed = NULL;
    struct part *not_found = NULL;
    PART_EACH (part, gather) {
        if (part_succeeded(part))
            succeeded = part;
        else if (part->http_status == HTTP_STATUS_NOT_FOUND)
            not_found = part;
        else if (!failed || part->http_status > failed->http_status)
            failed = part;
    }
    if (!succeeded)
        part_reply(failed ? failed : not_found);
    else if (failed)
        reply_incomplete(gather, failed);
    return !succeeded || failed;
}

static void finish_change(struct gather *gather)
{
    if (gather_refuse_change(gather))
        return;
    json_t *whole = merge_parts(gather);
    if (json_object_size(whole))
        gather_reply(gather, json_incref(whole));
    else
        exchange_reply_empty(gather->exchange, NULL);
    json_decref(whole);
}

const struct gathering gather_change = {.finish = finish_change};

/* ---- Deleting a topic: in no broker group, unless all are there and none would refuse ---- */

static void start_deletion(struct gather *gather)
{
    json_t *query = json_pack("{sn}", "force");
    gather_ask_all(gather, (struct part_request){.method = "GET", .query = query});
    json_decref(query);
}

static enum status check_deletion(struct gather *gather, struct error *error)
{
    struct exchange *exchange = gather->exchange;
    PART_EACH (part, gather) {
        if (!gather->is_late && !part_found_no_master(part))
            continue;
        error_set(error, STATUS_BUSY,
                  "a topic is deleted only while all broker groups answer, and "
                  "%s has not in time",
                  part->hop.group.text);
        return error_hint(error, "nothing was changed, so try again");
    }
    if (gather->has_met_move)
        return error_set(
            error, STATUS_BUSY,
            "a topic is not deleted while its timers are moving between broker groups");
    json_t *topic = merge_parts(gather);
    json_int_t pending =
        json_integer_value(json_object_get(json_object_get(topic, "timers"), "pending"));
    json_decref(topic);
    if (pending == 0 || exchange_query_flag(exchange, "force"))
        return STATUS_OK;
    error_set(
        error, STATUS_INVALID, "the topic \"%s\" has %" JSON_INTEGER_FORMAT " pending timer%s",
        bytes_show(exchange_parameter(exchange, "topic")).text, pending, pending == 1 ? "" : "s");
    return error_because(error, REASON_HAS_TIMERS);
}

static void finish_deletion(struct gather *gather)
{
    struct error error;
    if (gather->round++ > 0) {
        finish_change(gather);
    } else if (check_deletion(gather, &error) != STATUS_OK) {
        exchange_refuse(gather->exchange, &(struct op_refusal){.error = &error});
    } else {
        gather_drop_parts(gather);
        gather_ask_all(gather, (struct part_request){0});
    }
}

const struct gathering gather_topic_deletion = {start_deletion, finish_deletion, false};

/* ---- A callback: the first broker group in reach makes its secret, and the others copy it ---- */

/* All nodes choose alike, so that changes that come together are made one after the other. */
static void start_callback(struct gather *gather)
{
    gather_ask(gather, gather->groups.items[gather->first_group].text, (struct part_request){0});
}

static void copy_callback(struct gather *gather, json_t *definition)
{
    json_t *body = json_pack("{sO}", "definition", definition);
    bool rotates = strcmp(gather->exchange->route->method, "POST") == 0;
    struct part_request copy = {.method = "PUT", .last_segment = rotates ? "" : NULL, .body = body};
    for (size_t i = 0; i < gather->groups.count; i++)
        if (i != gather->first_group)
            gather_ask(gather, gather->groups.items[i].text, copy);
    json_decref(body);
}

/* An error would lose the secret, so a broker group that has missed the change is named instead. */
static void finish_callback(struct gather *gather)
{
    struct part *first = LIST_PEEK(&gather->exchange->parts, struct part, link);
    if (first->http_status == HTTP_STATUS_SERVICE_UNAVAILABLE && !gather->is_late &&
        ++gather->first_group < gather->groups.count) {
        part_destroy(first);
        start_callback(gather);
        return;
    }
    if (!part_succeeded(first)) {
        part_reply(first);
        return;
    }
    if (gather->round++ == 0) {
        gather->result = part_json(first);
        copy_callback(gather, json_object_get(gather->result, "definition"));
        json_object_del(gather->result, "definition");
        if (!gather->is_late)
            return;
    }
    PART_EACH (part, gather)
        if (!part_succeeded(part))
            gather_note_missing(gather, part->hop.group.text);
    gather_reply(gather, json_incref(gather->result));
}

const struct gathering gather_callback = {start_callback, finish_callback, false};
