/* telemetry.c: the two-way stream that a client keeps open. The client sends its settings on it,
 * and the broker answers with its own. */
#include "broker/grpc/channel.h"
#include "broker/grpc/service/handlers.h"
#include "broker/ops/consume/group_settings.h"

enum {
    SEND_ATTEMPTS = 3,
    SEND_BACKOFF_FIRST_MS = 10,
    SEND_BACKOFF_LAST_MS = 1000,
    PUSH_WAIT_MS = 20 * 1000,
    FIRST_REPEAT_MS = 50,
    LAST_REPEAT_MS = 6400,
};

static void set_publishing(struct rpc *rpc, Pb__ServerSettings *settings)
{
    struct pb_arena *arena = &rpc->arena;
    settings->publishing = PB_NEW(arena, Pb__ServerPublishing, PB(server_publishing),
                                  .max_body_size = (int32_t)rpc->grpc->settings->body_bytes_max,
                                  .validate_message_type = true);
    settings->backoff_policy =
        PB_NEW(arena, Pb__RetryPolicy, PB(retry_policy), .max_attempts = SEND_ATTEMPTS,
               .exponential = PB_NEW(arena, Pb__ExponentialBackoff, PB(exponential_backoff),
                                     .initial = pb_time(arena, SEND_BACKOFF_FIRST_MS),
                                     .max = pb_time(arena, SEND_BACKOFF_LAST_MS), .multiplier = 2));
}

static bool is_node_sdk(const struct rpc *rpc)
{
    struct bytes language = rpc_header(rpc, HEADER_LANGUAGE);
    return bytes_equal(language, BYTES("HTTP")) || bytes_equal(language, BYTES("NODE_JS"));
}

/* The group's back-off, or else the delay levels. */
static struct delay_levels waits_of(const struct rpc *rpc, const struct named_group_settings *group)
{
    if (!group->backoff_ms)
        return rpc->grpc->settings->delay_levels;
    struct delay_levels waits = {0};
    for (uint64_t wait_ms = group->backoff_ms; wait_ms < group->backoff_max_ms; wait_ms *= 2)
        waits.delays_ms[waits.count++] = wait_ms;
    waits.delays_ms[waits.count++] = group->backoff_max_ms;
    return waits;
}

_Static_assert(SETTINGS_DELAY_LEVELS_MAX > 40, "a millisecond doubles to ten years in 39 steps");

/* A push consumer waits for each of those in turn before it retries a message. */
static enum status set_subscription(struct rpc *rpc, struct bytes group,
                                    Pb__ServerSettings *settings, struct error *error)
{
    struct pb_arena *arena = &rpc->arena;
    struct named_group_settings found = {0};
    TRY(rpc_ask_as_broker(rpc, &(struct op_request){OP_GET_GROUP_SETTINGS, .group = group}, &found,
                          sizeof(found), error));
    uint64_t retries = found.settings.retry_queues ? found.settings.retries_max : 0;
    const struct delay_levels waits = waits_of(rpc, &found);

    Pb__CustomizedBackoff *backoff =
        PB_NEW(arena, Pb__CustomizedBackoff, PB(customized_backoff), .n_next = waits.count,
               .next = PB_LIST(arena, Pb__Time, waits.count));
    for (size_t i = 0; i < waits.count; i++)
        backoff->next[i] = pb_time(arena, waits.delays_ms[i]);
    settings->backoff_policy =
        PB_NEW(arena, Pb__RetryPolicy, PB(retry_policy),
               .max_attempts = (int32_t)min_u64(retries + 1, INT32_MAX), .customized = backoff);
    /* Node's SDK ignores a customized policy, and its FIFO consumer then never retries. */
    if (is_node_sdk(rpc)) {
        settings->backoff_policy->customized = NULL;
        settings->backoff_policy->exponential = PB_NEW(
            arena, Pb__ExponentialBackoff, PB(exponential_backoff), .initial = backoff->next[0],
            .max = backoff->next[waits.count - 1], .multiplier = 2);
    }
    settings->subscription =
        PB_NEW(arena, Pb__ServerSubscription, PB(server_subscription),
               .fifo = found.settings.orderly != 0, .receive_batch_size = POP_MESSAGES_MAX,
               .long_polling_timeout = pb_time(arena, PUSH_WAIT_MS));
    return STATUS_OK;
}

/* Node's SDK starts to wait for the settings only after its last route has come, and misses a
 * reply that was sooner. So it gets the first reply again, at doubling intervals. */
static void plan_repeats(struct rpc *rpc, const Pb__ServerCommand *reply)
{
    if (!is_node_sdk(rpc))
        return;
    rpc->settings.size = 0;
    pb_encode(&rpc->settings, &reply->base);
    if (rpc->repeat_interval_ms)
        return;
    rpc->repeat_interval_ms = FIRST_REPEAT_MS;
    wheel_arm(rpc->grpc->repeats, &rpc->repeat, grpc_now_ms(rpc->grpc) + FIRST_REPEAT_MS);
}

void telemetry_repeat_settings(struct rpc *rpc)
{
    buffer_append(&rpc->output, buffer_bytes(&rpc->settings));
    rpc_hold_output(rpc);
    rpc->repeat_interval_ms *= 2;
    if (rpc->repeat_interval_ms <= LAST_REPEAT_MS)
        wheel_arm(rpc->grpc->repeats, &rpc->repeat,
                  grpc_now_ms(rpc->grpc) + rpc->repeat_interval_ms);
}

enum status grpc_telemetry(struct rpc *rpc, struct error *error)
{
    const Pb__ClientSettings *asked = RPC_REQUEST(rpc, Pb__ClientCommand)->settings;
    if (!asked)
        return STATUS_OK;
    TRY(rpc_authenticate(rpc, error));
    rpc_accept_pushes(rpc);
    TRY(clients_register(rpc, asked, error));

    Pb__Metric metric = {PB(metric), .on = false};
    Pb__ServerSettings settings = {PB(server_settings), .client_type = asked->client_type,
                                   .metric = &metric};
    if (asked->subscription)
        TRY(set_subscription(rpc, pb_name(asked->subscription->group), &settings, error));
    else
        set_publishing(rpc, &settings);
    Pb__ServerCommand reply = {PB(server_command), .status = pb_ok(&rpc->arena),
                               .settings = &settings};
    plan_repeats(rpc, &reply);
    rpc_write(rpc, &reply.base);
    return STATUS_OK;
}

struct rpc *telemetry_of(const struct rpc *rpc)
{
    LIST_EACH (other, &rpc->channel->rpcs, struct rpc, link)
        if (other->session.front_end->pushes && !other->finished &&
            bytes_equal(rpc_header(other, HEADER_CLIENT_ID), rpc_header(rpc, HEADER_CLIENT_ID)))
            return other;
    return NULL;
}

/* The protocol has no commands for these three. */
static void skip_notice(struct op_session *session, struct bytes group, uint64_t wait_position)
{
    (void)session, (void)group, (void)wait_position;
}

static void skip_question(struct op_session *session, const struct consumer_question *question)
{
    (void)session, (void)question;
}

static void skip_reply(struct op_session *session, const struct send_request *reply, uint32_t queue,
                       uint64_t wait_position)
{
    (void)session, (void)reply, (void)queue, (void)wait_position;
}

const struct op_pushes telemetry_pushes = {skip_notice, skip_question, push_recover_transaction,
                                           skip_reply};
