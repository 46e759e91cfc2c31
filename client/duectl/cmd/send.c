/* send.c: duectl send. */
#include <errno.h>
#include <unistd.h>

#include "base/units.h"
#include "client/duectl/commands.h"
#include "client/duectl/output/instant.h"
#include "client/duectl/output/json.h"
#include "client/duectl/output/text.h"
#include "client/duectl/timers/rule_options.h"
#include "client/duectl/timers/schedule_rules.h"
#include "proto/model/properties.h"

enum {
    OPTION_KEY = OPTION_LONG_FIRST,
    OPTION_KEEP,
    OPTION_IF_PENDING,
    OPTION_ID,
    OPTION_TAG,
    OPTION_KEYS,
    OPTION_ORDER_KEY,
    OPTION_PROPERTY = 'p',
};

const struct argp_option send_options[] = {
    TIME_OPTIONS,
    {"key", OPTION_KEY, "KEY", 0, "Name the timer, and replace a pending one of that name", 0},
    {"keep", OPTION_KEEP, NULL, 0, "If the key is pending, keep that timer and drop this", 0},
    {"if-pending", OPTION_IF_PENDING, "replace|keep|update", 0,
     "With update, a pending timer of the same schedule keeps its time", 0},
    RULE_OPTIONS,
    {"id", OPTION_ID, "ID", 0, "Name this send, so that it is safe to repeat for an hour", 0},
    {"tag", OPTION_TAG, "TAG", 0, "What consumers can filter by", 0},
    {"keys", OPTION_KEYS, "KEYS", 0, "The message's keys, separated by spaces", 0},
    {"order-key", OPTION_ORDER_KEY, "KEY", 0, "Messages that share it share a queue", 0},
    {"property", OPTION_PROPERTY, "NAME=VALUE", 0, "Set a property; may be repeated", 0},
    {0},
};

static enum due_status read_schedule(const struct invocation *invocation,
                                     struct due_message *message, struct due_error *error)
{
    message->key = invocation_option(invocation, OPTION_KEY);
    const char *if_pending = invocation_option(invocation, OPTION_IF_PENDING);
    if (if_pending && invocation_option(invocation, OPTION_KEEP))
        return fail(error, DUE_INVALID, "give --keep or --if-pending, not both");
    bool keeps = if_pending ? strcasecmp(if_pending, "keep") == 0
                            : invocation_option(invocation, OPTION_KEEP) != NULL;
    message->if_pending = keeps ? DUE_KEEP : DUE_REPLACE;
    message->cron = invocation_option(invocation, OPTION_CRON);
    message->zone = invocation_option(invocation, OPTION_ZONE);
    DUE_TRY(invocation_time(invocation, &message->delay_ms, &message->due_ms, error));
    DUE_TRY(invocation_duration(invocation, OPTION_EVERY, &message->every_ms, error));
    DUE_TRY(invocation_number(invocation, OPTION_TIMES, INT64_MAX, &message->times, error));
    if (invocation_option(invocation, OPTION_EVERY))
        DUE_TRY(schedule_rules_check_interval(message->every_ms, "--every", error));
    /* With a delay of 0, a repeating timer would first fire after a whole interval. */
    if (invocation_option(invocation, OPTION_IN) && !message->delay_ms &&
        (message->every_ms || message->cron))
        message->delay_ms = 1;
    return schedule_rules_check_together(message, "--", error);
}

/* Adds those that read_schedule() has left for the broker to check. They point into `rule`. */
static void add_scheduling_properties(const struct invocation *invocation,
                                      const struct rule_options *rule,
                                      struct due_property *properties, size_t *count)
{
    ARRAY_EACH (option, rule)
        if (option->key >= OPTION_START)
            properties[(*count)++] = (struct due_property){option->property, option->value};
    const char *if_pending = invocation_option(invocation, OPTION_IF_PENDING);
    if (if_pending && strcasecmp(if_pending, "keep") != 0)
        properties[(*count)++] = (struct due_property){PROPERTY_DUE_IF_PENDING, if_pending};
    const char *id = invocation_option(invocation, OPTION_ID);
    if (id)
        properties[(*count)++] = (struct due_property){PROPERTY_DUE_ID, id};
}

/* Splits each NAME=VALUE in place. */
static enum due_status read_properties(const struct invocation *invocation,
                                       struct due_property *properties, size_t *count,
                                       struct due_error *error)
{
    for (size_t i = 0; i < invocation->option_count; i++) {
        if (invocation->options[i].key != OPTION_PROPERTY)
            continue;
        char *name = invocation->options[i].value;
        char *equals = strchr(name, '=');
        if (!equals || equals == name)
            return fail(error, DUE_INVALID, "--property takes NAME=VALUE, not \"%s\"",
                        bytes_show(bytes_of_text(name)).text);
        *equals = '\0';
        properties[(*count)++] = (struct due_property){name, equals + 1};
    }
    return DUE_OK;
}

static enum due_status read_body(const char *argument, struct buffer *body, struct due_error *error)
{
    if (argument && strcmp(argument, "-") != 0) {
        buffer_append(body, bytes_of_text(argument));
        return DUE_OK;
    }
    if (isatty(STDIN_FILENO))
        (void)fputs("Type the body, and end it with Ctrl-D.\n", stderr);
    size_t room = DUE_BODY_BYTES_MAX + 1;
    body->size = fread(buffer_reserve(body, room), 1, room, stdin);
    if (ferror(stdin))
        return fail_system(error, DUE_SYSTEM, errno, "cannot read the body from standard input");
    if (body->size == room)
        return fail(error, DUE_INVALID, "the body is over the limit of %s",
                    units_show_size(DUE_BODY_BYTES_MAX).text);
    return DUE_OK;
}

struct outcome {
    struct due_receipt receipt;
    uint64_t sent_ms;
    uint64_t due_ms; /* 0 if the message is not delayed */
    bool ended;      /* it declared a repeat that has no occurrence left */
    bool as_asked;   /* no jitter, update or resend can have changed the time */
};

/* DueMQ gives the exact due time, unless that was past. With RocketMQ it has to be estimated. */
static uint64_t due_ms_of(const struct outcome *outcome, const struct due_message *message)
{
    const struct due_receipt *receipt = &outcome->receipt;
    if (receipt->kept || outcome->ended)
        return 0;
    if (message->due_ms && outcome->as_asked)
        return message->due_ms;
    return receipt->due_ms || !message->delay_ms ? receipt->due_ms
                                                 : outcome->sent_ms + message->delay_ms;
}

static void print_outcome(const char *topic, const struct due_message *message,
                          const struct outcome *outcome)
{
    const struct due_receipt *receipt = &outcome->receipt;
    uint64_t due_ms = outcome->due_ms;
    if (receipt->duplicate)
        printf("Sent nothing new: %s had been sent to %s before", receipt->id, topic);
    else if (outcome->ended)
        printf("Scheduled nothing in %s: the repeat has no occurrence left", topic);
    else if (receipt->kept)
        printf("Kept the timer that is pending under this key in %s", topic);
    else
        printf("Sent %s to %s, queue %u", receipt->id, topic, receipt->queue);
    if (due_ms >= outcome->sent_ms)
        printf(", due %s (in %s)", instant_show(due_ms).text,
               message->delay_ms && outcome->as_asked
                   ? units_show_duration(message->delay_ms).text
                   : instant_show_wait(due_ms, outcome->sent_ms).text);
    else if (due_ms)
        printf(", due %s (in the past, so at once)", instant_show(due_ms).text);
    putchar('\n');
    if (receipt->recall_handle[0])
        text_print_handle(receipt->recall_handle);
}

static json_t *describe_outcome(const char *topic, const struct outcome *outcome)
{
    const struct due_receipt *receipt = &outcome->receipt;
    uint64_t due_ms = outcome->due_ms;
    return json_pack(
        "{s:s, s:s, s:o, s:I, s:o?, s:s?, s:o?, s:b, s:o*, s:o*}", "id", receipt->id, "topic",
        topic, "brokerName", json_of_text(receipt->broker_name), "queue",
        (json_int_t)receipt->queue, "dueMs", due_ms ? json_integer((json_int_t)due_ms) : NULL,
        "due", due_ms ? instant_show(due_ms).text : NULL, "recallHandle",
        receipt->recall_handle[0] ? json_of_text(receipt->recall_handle) : NULL, "kept",
        receipt->kept != 0, "duplicate", receipt->duplicate ? json_true() : NULL, "ended",
        outcome->ended ? json_true() : NULL);
}

static enum due_status send_message(struct invocation *invocation,
                                    const struct due_message *message, struct due_error *error)
{
    const char *topic = invocation->arguments[0];
    DUE_TRY(invocation_connect(invocation, error));
    struct outcome outcome = {.receipt = DUE_RECEIPT_INIT, .sent_ms = instant_now_ms()};
    DUE_TRY(due_send(invocation->producer, topic, message, &outcome.receipt, error));
    outcome.as_asked = !outcome.receipt.duplicate &&
                       !invocation_option(invocation, OPTION_JITTER) &&
                       !invocation_option(invocation, OPTION_IF_PENDING);
    /* Only such a repeat is accepted with DUE_IF_PENDING and gets no timer. */
    outcome.ended =
        invocation_option(invocation, OPTION_IF_PENDING) && !outcome.receipt.recall_handle[0];
    outcome.due_ms = due_ms_of(&outcome, message);

    if (invocation->json)
        json_print(describe_outcome(topic, &outcome));
    else
        print_outcome(topic, message, &outcome);
    return DUE_OK;
}

enum due_status run_send(struct invocation *invocation, struct due_error *error)
{
    struct due_property properties[OPTIONS_MAX];
    struct due_message message = DUE_MESSAGE_INIT;
    message.id = invocation_option(invocation, OPTION_ID);
    message.tag = invocation_option(invocation, OPTION_TAG);
    message.keys = invocation_option(invocation, OPTION_KEYS);
    message.order_key = invocation_option(invocation, OPTION_ORDER_KEY);
    message.properties = properties;
    DUE_TRY(read_schedule(invocation, &message, error));
    DUE_TRY(read_properties(invocation, properties, &message.property_count, error));
    struct rule_options rule;
    DUE_TRY(rule_options_read(invocation, &rule, error));
    add_scheduling_properties(invocation, &rule, properties, &message.property_count);

    struct buffer body = {0};
    enum due_status status = read_body(invocation->arguments[1], &body, error);
    message.body = body.data;
    message.body_size = body.size;
    if (status == DUE_OK)
        status = send_message(invocation, &message, error);
    buffer_deinit(&body);
    return status;
}
