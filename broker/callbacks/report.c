#include "broker/callbacks/report.h"

#include <inttypes.h>

static uint64_t now_ms(const struct callback *callback)
{
    return clock_monotonic_ms(callback->context->options.clock);
}

static bool is_paused(const struct callback *callback)
{
    return callback->config.paused == CHOICE_YES ||
           ops_callback_group_paused(callback->context->options.ops, &callback->config);
}

static bool is_failing(const struct callback *callback)
{
    return target_is_failing(callback->target, callback->config.retries, now_ms(callback));
}

bool callback_is_in_trouble(const struct callback *callback)
{
    return (callback->is_blocked || is_failing(callback)) && !is_paused(callback);
}

void callback_explain_trouble(const struct callback *callback, size_t other_count,
                              struct error *reason)
{
    const struct callback_config *config = &callback->config;
    const struct callback_target *target = callback->target;
    if (ops_check_callback_host(callback->context->options.ops, config, reason) == STATUS_OK) {
        error_set(reason, STATUS_IO, "%" PRIu64 " in a row, the last with %s",
                  target->failures_in_a_row, target->last_failure.text);
        error_hint(reason, "see \"duectl callback show %s\"", config->name);
    }
    if (other_count)
        error_wrap(reason, "the posts of the callback \"%s\" and of %zu more are failing",
                   config->name, other_count);
    else
        error_wrap(reason, "the posts of the callback \"%s\" are failing", config->name);
}

static const char *state_of(const struct callback *callback)
{
    if (is_paused(callback))
        return "paused";
    if (callback->is_blocked)
        return "blocked";
    if (is_failing(callback))
        return "failing";
    return callback->target->retry_after_ms > now_ms(callback) ? "waiting" : "running";
}

static void put_count(json_t *object, const char *member, uint64_t count)
{
    json_object_set_new(object, member, json_integer((json_int_t)count));
}

static void put_outcomes(json_t *object, const struct circuit *circuit)
{
    put_count(object, "taken", circuit->outcomes[POST_TAKEN]);
    put_count(object, "refused", circuit->outcomes[POST_REFUSED]);
    put_count(object, "unanswered", circuit->outcomes[POST_UNANSWERED]);
}

static json_t *describe_failure(const struct post_failure *failure)
{
    json_t *object = json_pack("{ss}", "reason", failure->text);
    put_count(object, "atMs", failure->wall_ms);
    if (failure->status)
        put_count(object, "status", failure->status);
    return object;
}

json_t *callback_report(const struct callback *callback, bool with_url)
{
    const struct callback_target *target = callback->target;
    const struct old_secret *old = &callback->config.old_secrets[0];
    uint64_t wall_ms = clock_wall_ms(callback->context->options.clock);
    uint64_t wait_ms = minus_u64(target_resume_ms(target), now_ms(callback));

    json_t *object = callback_config_describe(&callback->config, with_url);
    json_object_set_new(object, "state", json_string(state_of(callback)));
    put_outcomes(object, &target->circuit);
    put_count(object, "posting", target->posting_count);
    put_count(object, "failuresInARow", target->failures_in_a_row);
    if (target->last_failure.wall_ms)
        json_object_set_new(object, "lastFailure", describe_failure(&target->last_failure));
    if (wait_ms)
        put_count(object, "resumesMs", wall_ms + wait_ms);
    if (old->until_ms > wall_ms)
        put_count(object, "oldSecretUntilMs", old->until_ms);
    return object;
}

json_t *callback_metrics(const struct callback *callback)
{
    const struct circuit *circuit = &callback->target->circuit;
    json_t *object = json_pack("{sssb}", "name", callback->config.name, "paused", circuit->is_open);
    put_outcomes(object, circuit);
    return object;
}
