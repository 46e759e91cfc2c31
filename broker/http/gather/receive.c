/* receive.c: a receive from whichever broker group has messages.
 *
 * The groups are first tried one after another, without waiting, so that a worker with a backlog
 * takes no more than it has asked for. If all are empty, it waits at all of them. The first
 * messages end the other waits. What those have found meanwhile, and is too much for the worker, is
 * given back, and uses up no retry.
 *
 * `result` is the array of messages, `bound` the end of the wait, and `round` the stage. */
#include <inttypes.h>

#include "broker/http/gather/gather.h"

enum {
    SLOW_MS = 250,   /* after that, the next broker group is tried as well */
    AGAIN_MS = 500,  /* between waits at a broker group that ends them early */
    GRACE_MS = 1000, /* for the last answers */
};

enum stage {
    STAGE_TRYING,
    STAGE_WAITING,
    STAGE_ENDING,
    STAGE_GIVING_BACK,
};

static void take_response(struct part *part);
static void on_alarm(struct exchange *exchange);

void reply_no_messages(struct exchange *exchange)
{
    exchange_reply_bytes(exchange, JSON_TYPE, BYTES("{\"messages\":[]}\n"));
}

static uint64_t wait_left_ms(const struct gather *gather)
{
    return minus_u64(gather->bound, exchange_now_ms(gather->exchange));
}

static bool has_answer(const struct gather *gather)
{
    return gather->result != NULL;
}

static bool is_asking(struct gather *gather, const char *group)
{
    PART_EACH (part, gather)
        if (part->state != PART_ENDED && (!group || strcmp(part->hop.group.text, group) == 0))
            return true;
    return false;
}

static struct part *ask(struct gather *gather, const char *group, uint64_t wait_ms)
{
    PART_EACH (part, gather)
        if (strcmp(part->hop.group.text, group) == 0)
            part_destroy(part);
    json_t *body = gather->exchange->body ? json_copy(gather->exchange->body) : json_object();
    json_object_set_new(body, "wait", json_sprintf("%" PRIu64 "ms", wait_ms));
    struct part *part =
        gather_ask(gather, group, (struct part_request){.ended = take_response, .body = body});
    json_decref(body);
    return part;
}

static void reply(struct gather *gather)
{
    if (gather->round != STAGE_GIVING_BACK && gather_refuse_read(gather))
        return;
    gather_reply(gather, json_pack("{sO}", "messages", gather->result));
}

static void give_back_surplus(struct gather *gather)
{
    size_t count_max = (size_t)exchange_number(gather->exchange, "max", 1);
    json_t *body = json_pack("{ss}", "invisible", "0ms");
    gather_drop_parts(gather);
    gather->round = STAGE_GIVING_BACK;
    while (json_array_size(gather->result) > count_max) {
        char segment[128];
        const json_t *message = json_array_get(gather->result, count_max);
        (void)snprintf(segment, sizeof(segment), "/receipts/%.*s",
                       BYTES_ARG(json_bytes(json_object_get(message, "receipt"))));
        gather_ask(gather, json_string_value(json_object_get(message, "brokerName")),
                   (struct part_request){.method = "PATCH", .last_segment = segment, .body = body});
        json_array_remove(gather->result, count_max);
    }
    json_decref(body);
    exchange_set_alarm(gather->exchange, GRACE_MS, on_alarm);
}

/* All parts have ended, or have been given up. */
static void finish_receive(struct gather *gather)
{
    if (json_array_size(gather->result) > (size_t)exchange_number(gather->exchange, "max", 1)) {
        give_back_surplus(gather);
        if (!gather->is_late)
            return;
    }
    /* Messages are worth having, whatever the other broker groups have said. */
    if (json_array_size(gather->result))
        gather->round = STAGE_GIVING_BACK;
    reply(gather);
}

static void end_waits(struct gather *gather)
{
    gather->round = STAGE_ENDING;
    PART_EACH (part, gather)
        if (part->state == PART_UNWRITTEN || (part->state == PART_WRITTEN && !part_hasten(part)))
            part_give_up(part);
    if (is_asking(gather, NULL))
        exchange_set_alarm(gather->exchange, GRACE_MS, on_alarm);
    else
        finish_receive(gather);
}

static void wait_at_all(struct gather *gather)
{
    uint64_t left_ms = wait_left_ms(gather);
    gather->round = STAGE_WAITING;
    /* While no broker group has answered, it waits for an election as any request does. */
    if (left_ms == 0 && (has_answer(gather) || !is_asking(gather, NULL))) {
        end_waits(gather);
        return;
    }
    ARRAY_EACH (group, &gather->groups)
        if (left_ms && !is_asking(gather, group->text))
            ask(gather, group->text, left_ms);
    exchange_set_alarm(gather->exchange, left_ms ? min_u64(left_ms, AGAIN_MS) : AGAIN_MS, on_alarm);
}

static void try_next(struct gather *gather)
{
    size_t count = gather->groups.count;
    while (count > 1 && gather->tried_count < count) {
        const char *group =
            gather->groups.items[(gather->first_group + gather->tried_count++) % count].text;
        if (hop_is_stalled(&ask(gather, group, 0)->hop))
            continue;
        exchange_set_alarm(gather->exchange, SLOW_MS, on_alarm);
        return;
    }
    if (count == 1)
        ask(gather, gather->groups.items[0].text, wait_left_ms(gather));
    wait_at_all(gather);
}

static void take_messages(struct gather *gather, const struct part *part)
{
    json_t *response = part_json(part);
    size_t i;
    json_t *message;
    if (!gather->result)
        gather->result = json_array();
    json_array_foreach (json_object_get(response, "messages"), i, message) {
        json_object_set_new(message, "brokerName", json_string(part->hop.group.text));
        json_array_append(gather->result, message);
    }
    json_decref(response);
}

/* A broker group that lacks the topic or the consumer group must not hide the others' messages. */
static bool faults_request(const struct gather *gather, const struct part *part)
{
    if (part->http_status == HTTP_STATUS_NOT_FOUND)
        return !has_answer(gather) && gather->round != STAGE_TRYING;
    return !part_succeeded(part) && !part_found_no_master(part);
}

static void take_response(struct part *part)
{
    struct gather *gather = part->exchange->gather;
    if (part_succeeded(part))
        take_messages(gather, part);
    if (gather->round == STAGE_ENDING) {
        if (!is_asking(gather, NULL))
            finish_receive(gather);
    } else if (json_array_size(gather->result) || faults_request(gather, part)) {
        end_waits(gather);
    } else if (gather->round == STAGE_TRYING) {
        try_next(gather);
    } else if (wait_left_ms(gather) == 0 && !is_asking(gather, NULL)) {
        finish_receive(gather);
    }
}

static void on_alarm(struct exchange *exchange)
{
    struct gather *gather = exchange->gather;
    if (gather->round == STAGE_TRYING) {
        try_next(gather);
    } else if (gather->round == STAGE_WAITING) {
        wait_at_all(gather);
    } else {
        PART_EACH (part, gather)
            part_give_up(part);
        finish_receive(gather);
    }
}

static void start_receive(struct gather *gather)
{
    struct exchange *exchange = gather->exchange;
    gather->bound = exchange->is_long_poll ? exchange->wait_ends_ms : 0;
    gather->first_group = exchange->http->receive_count++;
    try_next(gather);
}

const struct gathering gather_receive = {start_receive, finish_receive, false};
