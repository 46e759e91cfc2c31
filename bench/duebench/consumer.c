#include "bench/duebench/consumer.h"

#include "base/memory.h"
#include "proto/model/message.h"
#include "proto/remoting/codes.h"

#define BACK_OFF_US ((uint64_t)10 * 1000)

/* As the stock Java push consumer asks. */
#define PARK_MS        (15 * SECOND_MS)
#define PULL_BYTES_MAX (256 * KIB)

/* A queue's number is the opaque of its pull. */
struct cursor {
    struct link link; /* while not pulling */
    uint64_t offset;
    bool pulling;
};

static void rest(struct consumer *consumer, struct cursor *cursor)
{
    cursor->pulling = false;
    list_push(&consumer->idle_cursors, &cursor->link);
}

void consumer_take(struct consumer *consumer, uint32_t queue, uint64_t offset, struct bytes body)
{
    struct checker *checker = consumer->checker;
    uint64_t now_us = consumer->target->loop->now_us;
    uint64_t delivered_before = checker->delivered;
    checker_deliver(checker, queue, consumer->offset_base + offset, body, now_us);
    consumer->progress_us = now_us;
    if (checker->delivered > delivered_before && !checker->faults.lost)
        consumer->complete_us = now_us;
}

static void read_records(struct consumer *consumer, uint32_t queue, struct bytes records)
{
    for (struct delivery delivery; records.size;) {
        if (!delivery_decode(&records, &delivery)) {
            consumer->checker->faults.damaged++;
            return;
        }
        consumer_take(consumer, queue, delivery.offset, delivery.message.body);
    }
}

static enum status pull_answered(struct connection *connection, const struct frame *frame,
                                 struct error *error)
{
    struct consumer *consumer = connection->owner;
    uint32_t queue = (uint32_t)frame->opaque;
    if (queue >= consumer->checker->queues || !consumer->cursors[queue].pulling)
        return target_stray(frame, error);
    struct cursor *cursor = &consumer->cursors[queue];
    rest(consumer, cursor);

    switch (frame->code) {
    case RESPONSE_OK:
        read_records(consumer, queue, frame->body);
        break;
    case RESPONSE_PULL_AT_END:
    case RESPONSE_PULL_AGAIN:
    case RESPONSE_PULL_OFFSET_MOVED:
        break;
    default:
        consumer->resume_us = connection->loop->now_us + BACK_OFF_US;
        if (target_refusal(frame, "a pull", &consumer->refusal) == STATUS_BUSY)
            return STATUS_OK;
        return target_refusal(frame, "a pull", error);
    }

    int64_t next;
    if (!frame_field_i64(frame, BYTES("nextBeginOffset"), &next) || next < 0)
        return error_set(error, STATUS_INVALID, "the answer to a pull has no nextBeginOffset");
    cursor->offset = (uint64_t)next;
    consumer->refusal.status = STATUS_OK;
    return STATUS_OK;
}

static void pulls_broken(struct connection *connection)
{
    struct consumer *consumer = connection->owner;
    for (uint32_t queue = 0; queue < consumer->checker->queues; queue++)
        if (consumer->cursors[queue].pulling)
            rest(consumer, &consumer->cursors[queue]);
}

void consumer_open(struct consumer *consumer, const struct target *target, const char *topic,
                   struct checker *checker)
{
    *consumer = (struct consumer){
        .connection = {.owner = consumer, .on_response = pull_answered, .on_break = pulls_broken},
        .target = target,
        .topic = topic,
        .checker = checker,
        .cursors = memory_zeroed(checker->queues, sizeof(struct cursor)),
    };
    list_init(&consumer->idle_cursors);
    for (uint32_t queue = 0; queue < checker->queues; queue++)
        rest(consumer, &consumer->cursors[queue]);
    if (consumer_pulls(consumer))
        connection_open(&consumer->connection, target->loop, target->address);
}

void consumer_close(struct consumer *consumer)
{
    connection_close(&consumer->connection);
    free(consumer->cursors);
}

static void pull(struct consumer *consumer, struct cursor *cursor)
{
    const struct target *target = consumer->target;
    uint32_t queue = (uint32_t)(cursor - consumer->cursors);
    bool commits = target->options->commit;
    struct place place = target_place(target, consumer->topic, queue);
    struct frame_writer writer =
        target_begin_request(target, &consumer->connection.output, REQUEST_PULL, (int32_t)queue);
    frame_add(&writer, BYTES("consumerGroup"), BYTES(TARGET_GROUP));
    frame_add(&writer, BYTES("topic"), bytes_of_text(place.topic));
    frame_add_i64(&writer, BYTES("queueId"), place.queue);
    frame_add_i64(&writer, BYTES("queueOffset"), (int64_t)cursor->offset);
    frame_add_i64(&writer, BYTES("maxMsgNums"), (int64_t)target->options->pull_count);
    frame_add_i64(&writer, BYTES("maxMsgBytes"), PULL_BYTES_MAX);
    frame_add_i64(&writer, BYTES("sysFlag"),
                  PULL_FLAG_MAY_PARK | PULL_FLAG_SUBSCRIPTION | (commits ? PULL_FLAG_COMMIT : 0));
    frame_add_i64(&writer, BYTES("suspendTimeoutMillis"), PARK_MS);
    frame_add_i64(&writer, BYTES("commitOffset"), commits ? (int64_t)cursor->offset : 0);
    frame_add(&writer, BYTES("subscription"), BYTES("*"));
    frame_add(&writer, BYTES("subVersion"), BYTES("0"));
    frame_add(&writer, BYTES("expressionType"), BYTES("TAG"));
    frame_end(&writer);
    cursor->pulling = true;
}

void consumer_step(struct consumer *consumer)
{
    uint64_t now_us = consumer->target->loop->now_us;
    if (consumer->paused)
        consumer->progress_us = now_us;
    if (consumer->paused || !consumer->connection.up || now_us < consumer->resume_us)
        return;
    while (!list_empty(&consumer->idle_cursors))
        pull(consumer, LIST_POP(&consumer->idle_cursors, struct cursor, link));
}

enum status consumer_check(const struct consumer *consumer, struct error *error)
{
    if (consumer_pulls(consumer))
        TRY(connection_check(&consumer->connection, error));
    if (consumer->refusal.status != STATUS_OK)
        *error = consumer->refusal;
    return consumer->refusal.status;
}
