/* health.c: duectl health, which behaves like a Nagios plug-in: one line of output, and an exit
 * code. */
#include "client/duectl/commands.h"
#include "client/duectl/output/text.h"
#include "client/duectl/rpc/node_command.h"
#include "proto/health/verdict.h"

static void report(struct invocation *invocation, struct verdict *result, size_t node_count)
{
    invocation->exit_code = (int)result->health;
    if (invocation->json) {
        json_print(json_pack("{s:s, s:O, s:I, s:I}", "health", health_name(result->health),
                             "problems", result->problems, "nodes", (json_int_t)node_count,
                             "pending", result->pending));
        return;
    }
    printf("%s", health_name(result->health));
    if (result->health == HEALTH_OK)
        printf(" - %zu node%s, %" JSON_INTEGER_FORMAT " timer%s pending", node_count,
               text_plural(node_count), result->pending, text_plural((uint64_t)result->pending));
    for (size_t i = 0; i < json_array_size(result->problems); i++) {
        printf(i ? "; " : " - ");
        text_print(stdout, bytes_of_text(json_string_value(json_array_get(result->problems, i))));
    }
    putchar('\n');
}

static enum due_status check(struct node_command *command, struct due_error *error)
{
    (void)error;
    struct verdict result = verdict_of(command->nodes);
    report(command->invocation, &result, json_array_size(command->nodes));
    json_decref(result.problems);
    return DUE_OK;
}

enum due_status run_health(struct invocation *invocation, struct due_error *error)
{
    enum due_status status = node_command_run(invocation, check, error);
    if (status != DUE_UNAVAILABLE) {
        invocation->exit_code = status == DUE_OK ? invocation->exit_code : EXIT_HEALTH_UNKNOWN;
        return status;
    }
    struct verdict result = {.problems = json_array()};
    json_t *message = json_of_text(error->message);
    json_t *cause = json_of_text(error->cause);
    verdict_add(&result, HEALTH_CRITICAL, json_string_value(message), json_string_value(cause));
    json_decref(message);
    json_decref(cause);
    report(invocation, &result, 0);
    json_decref(result.problems);
    return DUE_OK;
}
