/* consumer.c: opens and closes a consumer. */
#include "client/lib/consume/consumer.h"

#include "base/fallible.h"
#include "client/lib/arguments.h"
#include "client/lib/consume/membership.h"
#include "client/lib/consume/subscription.h"
#include "client/lib/consume/tags.h"
#include "proto/remoting/codes.h"

enum {
    UNFINISHED_DEFAULT = 1024,
    LAST_ERROR_KEPT_MS = 3000,
    RECONNECT_MS = 50,
};

/* Sent for a consumer without a group. RocketMQ's tools use this group, so every RocketMQ broker
 * permits it. */
#define NO_GROUP "TOOLS_CONSUMER"

/* ---- On the loop ---- */

static void end_opening(struct due_consumer *consumer, const struct due_error *error)
{
    consumer->state = CONSUMER_OPEN;
    loop_disarm(consumer->client->loop, &consumer->opening_deadline);
    sync_task_end(&consumer->sync_task, error);
}

void consumer_note_error(struct due_consumer *consumer, const struct due_error *error)
{
    struct due_error last_error = error_of_read(error);
    pthread_mutex_lock(&consumer->last_error_mutex);
    consumer->last_error = last_error;
    consumer->last_error_ms = loop_now_ms();
    pthread_mutex_unlock(&consumer->last_error_mutex);
    route_watcher_check_soon(&consumer->route_watcher);

    bool is_lasting = error->status == DUE_INVALID || error->status == DUE_DENIED;
    if (consumer->state == CONSUMER_OPENING && is_lasting)
        end_opening(consumer, &last_error);
}

static void on_opening_deadline(struct loop_timer *timer)
{
    struct due_consumer *consumer = CONTAINER_OF(timer, struct due_consumer, opening_deadline);
    struct due_error error = consumer->last_error;
    if (error.status == DUE_OK)
        fail(&error, DUE_TIMEOUT, "the consumer did not get its queues within %u ms",
             consumer->client->timeout_ms);
    end_opening(consumer, &error);
}

/* A closing consumer commits before it unregisters, since that makes other members take over its
 * queues. */
static void review(struct task *task)
{
    struct due_consumer *consumer = CONTAINER_OF(task, struct due_consumer, review);
    if (consumer->state == CONSUMER_OPEN)
        return;
    bool ready = true;
    bool reading = false;
    LIST_EACH (subscription, &consumer->subscriptions, struct topic_subscription, link) {
        ready &= subscription_is_ready(subscription);
        reading |= !list_empty(&subscription->fetchers);
    }
    if (consumer->state == CONSUMER_OPENING && ready) {
        end_opening(consumer, NULL);
    } else if (consumer->state == CONSUMER_CLOSING && !reading && memberships_leave(consumer)) {
        route_watcher_stop(&consumer->route_watcher);
        link_remove(&consumer->in_client);
        sync_task_end(&consumer->sync_task, &consumer->commit_error);
    }
}

static void rebalance_all(struct due_consumer *consumer, uint64_t wait_ms)
{
    LIST_EACH (subscription, &consumer->subscriptions, struct topic_subscription, link)
        subscription_rebalance(subscription, wait_ms);
}

static void on_event(struct listener *listener, const struct frame *request)
{
    struct due_consumer *consumer = CONTAINER_OF(listener, struct due_consumer, listener);
    if (!request) /* a broker forgets the members of a lost connection */
        rebalance_all(consumer, RECONNECT_MS);
    else if (request->code == REQUEST_MEMBERS_CHANGED &&
             bytes_equal(frame_field(request, BYTES("consumerGroup")),
                         bytes_of_text(consumer->group)))
        rebalance_all(consumer, 0);
}

static void begin_opening(struct sync_task *sync_task)
{
    struct due_consumer *consumer = CONTAINER_OF(sync_task, struct due_consumer, sync_task);
    struct due_client *client = consumer->client;
    /* A broker identifies a member by its connection, so two on one client would count as one. */
    LIST_EACH (other, &client->consumers, struct due_consumer, in_client)
        if (consumer->has_group && other->has_group && strcmp(other->group, consumer->group) == 0) {
            struct due_error error;
            fail(&error, DUE_INVALID, "the client already has a consumer in the group \"%s\"",
                 consumer->group);
            fail_hint(&error, "let threads share that consumer, or open another client");
            end_opening(consumer, &error);
            return;
        }
    list_push(&client->consumers, &consumer->in_client);
    list_push(&client->connections.listeners, &consumer->listener.link);
    loop_arm_within(client->loop, &consumer->opening_deadline, client->timeout_ms);
    route_watcher_start(&consumer->route_watcher, consumer);
    rebalance_all(consumer, 0);
}

static void begin_closing(struct sync_task *sync_task)
{
    struct due_consumer *consumer = CONTAINER_OF(sync_task, struct due_consumer, sync_task);
    consumer->state = CONSUMER_CLOSING;
    consumer->closing_deadline_ms = loop_now_ms() + consumer->client->timeout_ms;
    link_remove(&consumer->listener.link);
    LIST_EACH (subscription, &consumer->subscriptions, struct topic_subscription, link)
        subscription_stop(subscription);
    consumer_review(consumer);
}

/* ---- On the application's threads ---- */

static const char *tags_of(const struct due_subscription *subscription)
{
    return subscription->tags && subscription->tags[0] ? subscription->tags : TAGS_ALL;
}

static enum due_status check_subscriptions(const struct due_subscription *subscriptions,
                                           size_t count, struct due_error *error)
{
    ARGUMENTS_NEED(subscriptions, error);
    if (count == 0 || count > DUE_SUBSCRIPTIONS_MAX)
        return fail(error, DUE_INVALID, "a consumer must have 1 to %d subscriptions, not %zu",
                    DUE_SUBSCRIPTIONS_MAX, count);
    for (size_t i = 0; i < count; i++) {
        const char *topic = subscriptions[i].topic;
        DUE_TRY(arguments_check_name("topic", topic, TOPIC_BYTES_MAX, error));
        DUE_TRY(tags_check(tags_of(&subscriptions[i]), error));
        for (size_t j = 0; j < i; j++)
            if (strcmp(subscriptions[j].topic, topic) == 0)
                return fail(error, DUE_INVALID, "the topic \"%s\" is subscribed to twice", topic);
    }
    return DUE_OK;
}

static enum due_status check_options(const struct due_consumer_options *options,
                                     struct due_error *error)
{
    if (options->start > DUE_START_LAST)
        return fail(error, DUE_INVALID, "the start %u is not a DUE_START_*", options->start);
    if (options->retries_max > INT32_MAX)
        return fail(error, DUE_INVALID, "retries_max is over %d", INT32_MAX);
    if (options->group)
        return arguments_check_name("group", options->group, GROUP_BYTES_MAX, error);
    return DUE_OK;
}

/* False if memory has run out. */
static bool subscribe(struct due_consumer *consumer, const struct due_subscription *subscriptions,
                      size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!subscription_create(consumer, subscriptions[i].topic, tags_of(&subscriptions[i])))
            return false;
    if (!consumer->has_group)
        return true;

    char topic[TOPIC_BYTES_MAX + 1];
    (void)snprintf(topic, sizeof(topic), "%s%s", RETRY_TOPIC_PREFIX, consumer->group);
    LIST_EACH (named, &consumer->subscriptions, struct topic_subscription, link)
        if (strcmp(named->topic, topic) == 0)
            subscription_destroy(named);
    struct topic_subscription *retries = subscription_create(consumer, topic, TAGS_ALL);
    if (!retries)
        return false;
    retries->is_retry = true;
    retries->start = DUE_START_FIRST;
    return membership_prepare(consumer);
}

/* NULL if memory has run out. */
static struct due_consumer *create(struct due_client *client,
                                   const struct due_consumer_options *options)
{
    struct clock clock = clock_real();
    struct due_consumer *consumer = TRY_NEW(struct due_consumer);
    if (!consumer)
        return NULL;
    *consumer = (struct due_consumer){
        .client = client,
        .has_group = options->group != NULL,
        .start = options->start,
        .unfinished_max = or_default(options->unfinished_max, UNFINISHED_DEFAULT),
        .retries_max = options->retries_max,
        .opened_ms = clock_wall_ms(&clock),
        .last_error_mutex = PTHREAD_MUTEX_INITIALIZER,
        .listener.on_event = on_event,
        .sync_task.begin = begin_opening,
        .opening_deadline.fire = on_opening_deadline,
        .review.run = review,
    };
    (void)snprintf(consumer->group, sizeof(consumer->group), "%s",
                   options->group ? options->group : NO_GROUP);
    list_init(&consumer->subscriptions);
    list_init(&consumer->memberships);
    client->users++;
    return consumer;
}

static void destroy(struct due_consumer *consumer)
{
    LIST_EACH (subscription, &consumer->subscriptions, struct topic_subscription, link)
        subscription_destroy(subscription);
    consumer->client->users--;
    pthread_mutex_destroy(&consumer->last_error_mutex);
    buffer_deinit(&consumer->heartbeat);
    free(consumer);
}

enum due_status due_consumer_open(struct due_client *client,
                                  const struct due_subscription *subscriptions, size_t count,
                                  const struct due_consumer_options *options,
                                  struct due_consumer **consumer, struct due_error *error)
{
    ARGUMENTS_NEED(consumer, error);
    *consumer = NULL;
    ARGUMENTS_NEED(client, error);
    DUE_TRY(loop_check_may_wait(client->loop, error));
    struct due_consumer_options known;
    DUE_TRY(ARGUMENTS_READ(due_consumer_options, &known, options, error));
    DUE_TRY(check_options(&known, error));
    DUE_TRY(check_subscriptions(subscriptions, count, error));

    struct due_consumer *opened = create(client, &known);
    if (!opened)
        return fail_memory(error);
    enum due_status status = subscribe(opened, subscriptions, count)
                                 ? recv_queue_open(&opened->recv_queue, error)
                                 : fail_memory(error);
    if (status != DUE_OK) {
        destroy(opened);
        return status;
    }

    status = loop_await(client->loop, &opened->sync_task, error);
    if (status == DUE_OK)
        *consumer = opened;
    else
        due_consumer_close(opened, NULL);
    return status;
}

enum due_status due_consumer_close(struct due_consumer *consumer, struct due_error *error)
{
    if (!consumer)
        return DUE_OK;
    DUE_TRY(loop_check_may_wait(consumer->client->loop, error));
    if (consumer->pools)
        return fail(error, DUE_INVALID, "the consumer still has workers");
    consumer->sync_task.begin = begin_closing;
    enum due_status status = loop_await(consumer->client->loop, &consumer->sync_task, error);
    recv_queue_close(&consumer->recv_queue);
    destroy(consumer);
    return status;
}

enum due_status due_consumer_check(struct due_consumer *consumer, struct due_error *error)
{
    ARGUMENTS_NEED(consumer, error);
    pthread_mutex_lock(&consumer->last_error_mutex);
    bool is_recent = loop_now_ms() - consumer->last_error_ms < LAST_ERROR_KEPT_MS;
    enum due_status status = is_recent ? fail_as(error, &consumer->last_error) : DUE_OK;
    pthread_mutex_unlock(&consumer->last_error_mutex);
    return status;
}
