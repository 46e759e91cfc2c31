/* cluster_move.c: duectl cluster rebalance and drain. The brokers do the work by themselves, so
 * each command only begins it, and then watches through whichever node answers. */
#include <inttypes.h>
#include <unistd.h>

#include "base/units.h"
#include "client/duectl/commands.h"
#include "client/duectl/output/progress.h"
#include "client/duectl/output/text.h"
#include "client/duectl/rpc/node_command.h"
#include "proto/remoting/codes.h"

enum {
    OPTION_FORCE = OPTION_NODE_COMMAND_NEXT,
    OPTION_TIMEOUT,

    REQUEST_TIMEOUT_MS = 10000,
    BEGIN_MS = 30000,     /* long enough for a failover */
    REMINDER_MS = 10000,  /* between two notes of what the work waits for */
    INTERVAL_US = 100000, /* between two tries, or two looks */
};

/* clang-format off */
#define TIMEOUT_OPTION                                                                             \
    {"timeout", OPTION_TIMEOUT, "DURATION", 0, "Stop watching after this long (default: never)", 0}
/* clang-format on */

const struct argp_option cluster_rebalance_options[] = {TIMEOUT_OPTION, {0}};
const struct argp_option cluster_drain_options[] = {
    {"force", OPTION_FORCE, NULL, 0, "Give up a group that is gone for good, with its timers", 0},
    TIMEOUT_OPTION,
    {0},
};

struct move {
    struct node_command *command;
    const char *drained; /* NULL for a rebalance */
    json_t *begun;       /* the report with which the command was accepted */
    size_t node;         /* the index of the node to ask next */
    uint64_t reminded_ms;
};

static json_t *groups_of(json_t *report)
{
    return json_object_get(report, "groups");
}

static json_t *group_named(json_t *report, const char *name)
{
    size_t index;
    json_t *group;
    json_array_foreach (groups_of(report), index, group)
        if (node_is(group, "brokerName", name))
            return group;
    return NULL;
}

/* Goes on to the next node. Any will do, since a node forwards what is not for it. */
static const char *next_address(struct move *move)
{
    json_t *nodes = move->command->nodes;
    return node_text(json_array_get(nodes, ++move->node % json_array_size(nodes)), "address");
}

static enum due_status ask(struct move *move, struct node_rpc *request, struct due_error *error)
{
    struct node_command *command = move->command;
    if (command->secret.size)
        DUE_TRY(
            node_client_authenticate(&command->client, request->address, &command->secret, error));
    return node_rpc_call(request, &command->client, error);
}

/* Repeating the request is harmless. */
static enum due_status begin(struct move *move, struct due_error *error)
{
    const struct invocation *invocation = move->command->invocation;
    struct node_rpc request = {.code = move->drained ? REQUEST_DUE_DRAIN : REQUEST_DUE_REBALANCE,
                               .force = invocation_option(invocation, OPTION_FORCE),
                               .timeout_ms = REQUEST_TIMEOUT_MS};
    if (move->drained)
        request.field = (struct field){BYTES("brokerName"), bytes_of_text(move->drained)};
    uint64_t until_ms = loop_now_ms() + BEGIN_MS;
    for (;; usleep(INTERVAL_US)) {
        request.address = next_address(move);
        enum due_status status = ask(move, &request, error);
        if (status == DUE_OK)
            break;
        if (error->response_code == RESPONSE_ILLEGAL_OPERATION)
            error->status = DUE_DENIED;
        if (status == DUE_UNSUPPORTED) {
            fail(error, DUE_DENIED, "%s runs an older release", request.address);
            fail_hint(error, "upgrade every node of the cluster first");
        }
        bool may_pass = error->status == DUE_UNAVAILABLE || error->status == DUE_UNCERTAIN;
        if (!may_pass || loop_now_ms() >= until_ms) {
            buffer_deinit(&request.answer);
            return fail_because(error, error, "\"%s\" failed", invocation->command->name);
        }
    }
    move->begun = json_loadb((const char *)request.answer.data, request.answer.size, 0, NULL);
    buffer_deinit(&request.answer);
    return DUE_OK;
}

/* A node that has not heard of the command yet also says that nothing is under way. */
static bool is_done(const struct move *move, json_t *report)
{
    size_t index;
    json_t *then;
    json_array_foreach (groups_of(move->begun), index, then) {
        json_t *now = group_named(report, node_text(then, "brokerName"));
        bool leaves = json_object_get(then, "heir");
        if (!now || (leaves ? !node_is(now, "state", "drained")
                            : node_is(now, "state", "joined") && !node_is(then, "state", "joined")))
            return false;
    }
    return report && !node_says(report, "active");
}

static uint64_t count_moved(const struct move *move, json_t *report)
{
    uint64_t moved = 0;
    size_t index;
    json_t *now;
    json_array_foreach (groups_of(report), index, now) {
        json_t *then = group_named(move->begun, node_text(now, "brokerName"));
        moved += minus_u64(json_count_at(now, "taken"), json_count_at(then, "taken"));
    }
    return moved;
}

static void remind(struct move *move, json_t *report, const struct progress *progress)
{
    if (loop_now_ms() < move->reminded_ms)
        return;
    size_t index;
    json_t *group;
    json_array_foreach (groups_of(report), index, group) {
        bool silent = !node_says(group, "answers") && !node_is(group, "state", "drained");
        const char *text = silent ? "its master does not answer" : node_text(group, "waitsFor");
        if (!text[0])
            continue;
        move->reminded_ms = loop_now_ms() + REMINDER_MS;
        progress_end(progress);
        (void)fprintf(stderr, "Waiting for %s: ", node_text(group, "brokerName"));
        text_print(stderr, bytes_of_text(text));
        (void)fputc('\n', stderr);
    }
}

/* Gives a new reference to the last report, or NULL if the time has run out. */
static json_t *watch(struct move *move, uint64_t watch_ms)
{
    struct progress progress = progress_begin("Moved", 0);
    const char *address = next_address(move);
    uint64_t start_ms = loop_now_ms();
    move->reminded_ms = start_ms + SECOND_MS;
    json_t *last = NULL;
    for (; !last && loop_now_ms() - start_ms <= watch_ms; usleep(INTERVAL_US)) {
        json_t *node = discovery_query(&move->command->client, address);
        json_t *report = json_object_get(node, "moves");
        if (is_done(move, report))
            last = json_incref(report);
        progress_show(&progress, count_moved(move, report));
        remind(move, report, &progress);
        /* A slave that is cut off from its master would show the same for ever. */
        if (!node_is(node, "role", "master") || !node_says(node, "serving"))
            address = next_address(move);
        json_decref(node);
    }
    progress_end(&progress);
    return last;
}

static void print_outcome(const struct move *move, json_t *report)
{
    uint64_t moved = count_moved(move, report);
    if (move->command->invocation->json) {
        json_object_set_new(report, "moved", json_integer((json_int_t)moved));
        json_print(json_incref(report));
        return;
    }
    printf("Moved %" PRIu64 " timer%s. ", moved, moved == 1 ? "" : "s");
    if (move->drained) {
        printf("%s has left the cluster, and its nodes can be stopped\n", move->drained);
        return;
    }
    printf("Keys are spread over");
    size_t count = 0;
    size_t index;
    json_t *group;
    json_array_foreach (groups_of(report), index, group)
        if (node_is(group, "state", "balanced"))
            printf("%s %s", count++ ? "," : "", node_text(group, "brokerName"));
    printf("%s\n", count ? "" : " the only group");
}

static enum due_status run_move(struct node_command *command, struct due_error *error)
{
    uint64_t watch_ms = NEVER;
    DUE_TRY(invocation_duration(command->invocation, OPTION_TIMEOUT, &watch_ms, error));
    struct move move = {command, command->invocation->arguments[0], .node = SIZE_MAX};
    DUE_TRY(begin(&move, error));
    json_t *report = watch(&move, watch_ms);
    if (report) {
        print_outcome(&move, report);
    } else {
        fail(error, DUE_UNCERTAIN, "it has not finished after %s, and goes on by itself",
             units_show_duration(watch_ms).text);
        fail_hint(error, "run the command again to watch it");
    }
    json_decref(report);
    json_decref(move.begun);
    return report ? DUE_OK : DUE_UNCERTAIN;
}

enum due_status run_cluster_move(struct invocation *invocation, struct due_error *error)
{
    return node_command_run(invocation, run_move, error);
}
