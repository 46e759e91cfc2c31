/* topic.c: duectl topic list, show, create and delete. */
#include <inttypes.h>

#include "client/duectl/commands.h"
#include "client/duectl/output/text.h"
#include "client/duectl/rpc/collection.h"
#include "client/duectl/timers/backlog.h"
#include "client/lib/produce/topic_sender.h"
#include "proto/remoting/codes.h"

enum {
    OPTION_QUEUES = OPTION_LONG_FIRST,
    OPTION_FORCE,
};

const struct argp_option topic_create_options[] = {
    {"queues", OPTION_QUEUES, "N", 0,
     "How many consumers can share it, in each broker group (default: 4)", 0},
    {0},
};

const struct argp_option topic_delete_options[] = {
    {"force", OPTION_FORCE, NULL, 0, "Even if it has pending timers, which are dropped", 0},
    {0},
};

static const struct column list_columns[] = {
    {"TOPIC", "name", CELL_TEXT},
    {"QUEUES", "writeQueues", CELL_COUNT},
    {"MESSAGES", "messages", CELL_COUNT},
    {"PENDING", "timers.pending", CELL_COUNT},
    {"PAUSED", "paused", CELL_TEXT},
    {"RATE", "rate", CELL_COUNT},
    {0},
};

static const struct column lines[] = {
    {"Topic", "name", CELL_TEXT},
    {"Messages", "messages", CELL_COUNT},
    {"Paused", "paused", CELL_TEXT},
    {"Rate a second", "rate", CELL_COUNT},
    {"Expire after", "expire", CELL_TEXT},
    {"Timers pending", "timers.pending", CELL_COUNT},
    {"  held", "timers.held", CELL_COUNT},
    {"Timers accepted", "timers.accepted", CELL_COUNT},
    {"  finished", "timers.finished", CELL_COUNT},
    {"  cancelled", "timers.cancelled", CELL_COUNT},
    {"  replaced", "timers.replaced", CELL_COUNT},
    {"  expired", "timers.expired", CELL_COUNT},
    {0},
};

static const struct column queue_columns[] = {
    {"BROKER", "brokerName", CELL_TEXT}, /* left out if there is only one */
    {"QUEUE", "queue", CELL_COUNT},           {"FIRST OFFSET", "minOffset", CELL_COUNT},
    {"NEXT OFFSET", "maxOffset", CELL_COUNT}, {0},
};

enum due_status run_topic_list(struct invocation *invocation, struct due_error *error)
{
    DUE_TRY(collection_print(invocation, &topic_collection, list_columns, error));
    if (!invocation->json)
        backlog_end_output(invocation, NULL);
    return DUE_OK;
}

enum due_status run_topic_show(struct invocation *invocation, struct due_error *error)
{
    json_t *topic;
    DUE_TRY(collection_fetch_one(invocation, &topic_collection, invocation->arguments[0], &topic,
                                 error));
    if (invocation->json) {
        backlog_end_output(invocation, topic);
        return DUE_OK;
    }
    table_print_one(lines, topic);
    putchar('\n');
    table_print(&queue_columns[invocation->masters.count == 1], json_at(topic, "queues"));
    backlog_end_output(invocation, NULL);
    json_decref(topic);
    return DUE_OK;
}

struct summary {
    uint64_t queues;
    uint64_t permissions;
    uint64_t pending;
};

static enum due_status fetch_summary(struct invocation *invocation, struct summary *summary,
                                     struct due_error *error)
{
    json_t *topic;
    DUE_TRY(collection_fetch_one(invocation, &topic_collection, invocation->arguments[0], &topic,
                                 error));
    summary->queues =
        max_u64(json_count_at(topic, "readQueues"), json_count_at(topic, "writeQueues"));
    summary->permissions = json_count_at(topic, "permissions");
    summary->pending = json_count_at(topic, "timers.pending");
    json_decref(topic);
    return DUE_OK;
}

enum due_status run_topic_create(struct invocation *invocation, struct due_error *error)
{
    const char *name = invocation->arguments[0];
    uint64_t queues = 0;
    DUE_TRY(invocation_number(invocation, OPTION_QUEUES, INT32_MAX, &queues, error));
    struct summary old = {.permissions = PERMISSION_READ | PERMISSION_WRITE};
    enum due_status status = fetch_summary(invocation, &old, error);
    bool is_new = status == DUE_NOT_FOUND;
    if (!is_new)
        DUE_TRY(status);
    if (queues == 0)
        queues = is_new ? NEW_TOPIC_QUEUES : old.queues;
    if (queues < old.queues)
        return fail(error, DUE_DENIED,
                    "\"%s\" has %" PRIu64 " queues, and fewer would strand their messages", name,
                    old.queues);
    if (queues != old.queues || invocation->masters.count > 1) /* some group may lack them */
        DUE_TRY(admin_update_topic(invocation, name, queues, old.permissions, error));

    if (invocation->json)
        json_print(json_pack("{s:s, s:I, s:b}", "name", name, "queues", (json_int_t)queues,
                             "created", is_new));
    else
        printf(is_new ? "Created topic %s, with %" PRIu64 " queue%s\n"
                      : "Topic %s exists, and has %" PRIu64 " queue%s\n",
               name, queues, text_plural(queues));
    return DUE_OK;
}

enum due_status run_topic_delete(struct invocation *invocation, struct due_error *error)
{
    const char *name = invocation->arguments[0];
    struct summary old;
    DUE_TRY(fetch_summary(invocation, &old, error));
    if (old.pending && !invocation_option(invocation, OPTION_FORCE)) {
        fail(error, DUE_DENIED, "\"%s\" has %" PRIu64 " pending timer%s", name, old.pending,
             text_plural(old.pending));
        fail_hint(error, "add --force to drop them with the topic");
        return DUE_DENIED;
    }
    /* The broker checks again, in case a timer has come since. */
    bool force = invocation_option(invocation, OPTION_FORCE);
    const struct field fields[] = {{BYTES("topic"), bytes_of_text(name)},
                                   {BYTES("ifNoTimers"), force ? BYTES("false") : BYTES("true")}};
    DUE_TRY(admin_change(invocation, REQUEST_DELETE_TOPIC, fields, COUNT_OF(fields), error));
    /* The topic is gone by now, so a failure must not read as "nothing was changed". */
    if (admin_change(invocation, REQUEST_DELETE_ROUTE, fields, 1, error) != DUE_OK)
        return error->status = DUE_UNCERTAIN;

    if (invocation->json)
        json_print(json_pack("{s:s, s:b}", "name", name, "deleted", true));
    else
        printf("Deleted topic %s\n", name);
    return DUE_OK;
}
