/* receive.c: due_receive, due_finish and due_retry. */
#include "base/fallible.h"
#include "client/lib/arguments.h"
#include "client/lib/consume/fetcher.h"
#include "client/lib/utf8.h"
#include "proto/remoting/codes.h"

enum {
    DELAY_LEVEL_MAX = 18,
    PAUSE_MS = 100,
    REASON_BYTES_MAX = 256, /* as many as the broker keeps */
};

static struct fetched_message *fetched_message_of(const struct due_delivery *delivery)
{
    return CONTAINER_OF(delivery, struct fetched_message, delivery);
}

/* Safe on any thread: a fetcher outlives its messages, and these pointers never change. */
static struct due_consumer *consumer_of(const struct fetched_message *fetched)
{
    return fetched->fetcher->subscription->consumer;
}

enum due_status due_receive(struct due_consumer *consumer, uint32_t timeout_ms,
                            const struct due_delivery **delivery, struct due_error *error)
{
    ARGUMENTS_NEED(delivery, error);
    *delivery = NULL;
    ARGUMENTS_NEED(consumer, error);
    if (timeout_ms)
        DUE_TRY(loop_check_may_wait(consumer->client->loop, error));

    struct fetched_message *fetched =
        recv_queue_take(&consumer->recv_queue, timeout_ms ? loop_now_ms() + timeout_ms : 0);
    if (!fetched)
        return fail(error, DUE_TIMEOUT, "no message came within %u ms", timeout_ms);
    enum due_status status = fetched_message_inflate(fetched, error);
    if (status == DUE_SYSTEM)
        recv_queue_put_back(&consumer->recv_queue, fetched);
    else
        *delivery = &fetched->delivery;
    return status;
}

int due_consumer_descriptor(const struct due_consumer *consumer)
{
    return consumer ? consumer->recv_queue.descriptor : -1;
}

static void finish(struct task *task)
{
    fetcher_finish(CONTAINER_OF(task, struct fetched_message, finish));
}

void due_finish(const struct due_delivery *delivery)
{
    if (!delivery)
        return;
    struct fetched_message *fetched = fetched_message_of(delivery);
    fetched->finish.run = finish;
    loop_post(consumer_of(fetched)->client->loop, &fetched->finish);
}

enum due_status due_set_failure_reason(const struct due_delivery *delivery, const char *reason,
                                       struct due_error *error)
{
    ARGUMENTS_NEED(delivery, error);
    ARGUMENTS_NEED(reason, error);
    struct bytes text = bytes_of_text(reason);
    if (!utf8_valid(text))
        return fail(error, DUE_INVALID, "the reason is not UTF-8");
    size_t size = min_u64(text.size, REASON_BYTES_MAX);
    while (!utf8_valid(bytes_head(text, size)))
        size--;
    char *copy = bytes_try_duplicate(bytes_head(text, size));
    if (!copy)
        return fail_memory(error);
    struct fetched_message *fetched = fetched_message_of(delivery);
    free(fetched->failure_reason);
    fetched->failure_reason = copy;
    return DUE_OK;
}

struct retry {
    struct sync_task sync_task;
    struct call call;
    struct loop_timer again;
    uint64_t deadline_ms;
    struct fetched_message *fetched;
    int level;
};

static void write_retry(struct call *call, struct frame_writer *writer)
{
    const struct retry *retry = CONTAINER_OF(call, struct retry, call);
    const struct fetched_message *fetched = retry->fetched;
    frame_add_text(writer, BYTES("group"), consumer_of(fetched)->group);
    frame_add_i64(writer, BYTES("offset"), (int64_t)fetched->position);
    frame_add_i64(writer, BYTES("delayLevel"), retry->level);
    if (consumer_of(fetched)->retries_max)
        frame_add_i64(writer, BYTES("maxReconsumeTimes"), consumer_of(fetched)->retries_max);
    if (fetched->failure_reason)
        frame_add_text(writer, BYTES("reason"), fetched->failure_reason);
    frame_add_text(writer, BYTES("originMsgId"), fetched->delivery.id);
    frame_add_text(writer, BYTES("originTopic"), fetched->delivery.topic);
    frame_add_text(writer, BYTES("bname"), fetched->delivery.broker_name);
}

/* The request is repeated only if it certainly had no effect, or the message might be
 * redelivered twice. */
static void on_retried(struct call *call, const struct frame *response,
                       const struct due_error *error)
{
    struct retry *retry = CONTAINER_OF(call, struct retry, call);
    struct due_consumer *consumer = consumer_of(retry->fetched);
    struct due_error refusal;
    error = call_error(call, response, error, &refusal);
    if (error && error->retriable && loop_now_ms() + 2 * (uint64_t)PAUSE_MS < retry->deadline_ms) {
        route_watcher_check_soon(&consumer->route_watcher);
        loop_arm_within(consumer->client->loop, &retry->again, PAUSE_MS);
        return;
    }
    if (!error)
        fetcher_finish(retry->fetched);
    sync_task_end(&retry->sync_task, error);
}

static void send_back(struct loop_timer *timer)
{
    struct retry *retry = CONTAINER_OF(timer, struct retry, again);
    call_start(&retry->call, retry->fetched->fetcher->broker, retry->deadline_ms);
}

static void begin_retry(struct sync_task *sync_task)
{
    send_back(&CONTAINER_OF(sync_task, struct retry, sync_task)->again);
}

enum due_status due_retry(const struct due_delivery *delivery, int level, struct due_error *error)
{
    ARGUMENTS_NEED(delivery, error);
    struct fetched_message *fetched = fetched_message_of(delivery);
    struct due_consumer *consumer = consumer_of(fetched);
    if (level < DUE_RETRY_NEVER || level > DELAY_LEVEL_MAX)
        return fail(error, DUE_INVALID, "the retry level %d is not %d to %d", level,
                    DUE_RETRY_NEVER, DELAY_LEVEL_MAX);
    if (!consumer->has_group)
        return fail(error, DUE_INVALID, "only a consumer in a group can ask for a retry");

    struct retry retry = {
        .sync_task.begin = begin_retry,
        .call = {.code = REQUEST_SEND_BACK,
                 .payload_bytes = strlen(delivery->id) + strlen(delivery->topic) + REASON_BYTES_MAX,
                 .write = write_retry,
                 .done = on_retried},
        .again.fire = send_back,
        .deadline_ms = loop_now_ms() + consumer->client->timeout_ms,
        .fetched = fetched,
        .level = level,
    };
    struct due_error cause;
    if (loop_await(consumer->client->loop, &retry.sync_task, &cause) != DUE_OK)
        return fail_because(error, &cause, "cannot hand back message %s",
                            bytes_show(bytes_of_text(delivery->id)).text);
    return DUE_OK;
}
