/* redis.c: timers as the members of a sorted set for each queue, scored by due time, and claimed by
 * a script. A body starts with its sequence number, which orders equal scores. */
#include <hiredis.h>
#include <inttypes.h>

#include "bench/duebench/baselines/database.h"

#define CLAIM                                                                                      \
    "local due = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, ARGV[2]) "      \
    "if #due > 0 then redis.call('ZREMRANGEBYRANK', KEYS[1], 0, #due - 1) end "                    \
    "return due"

static enum status failure(const char *text, struct error *error)
{
    return error_set(error, STATUS_IO, "Redis: %s", text);
}

static enum status connect_to(struct session *session, struct address address, struct error *error)
{
    struct address_text host = ip_show(address.ip);
    redisContext *context = session->driver = redisConnect(host.text, address.port);
    if (context->err)
        return failure(context->errstr, error);
    session->watch.socket = context->fd;
    return STATUS_OK;
}

static enum status drop(struct session *session, struct error *error)
{
    redisContext *context = session->driver;
    for (uint32_t queue = 0; queue < session->queues && !context->err; queue++)
        freeReplyObject(redisCommand(context, "UNLINK %s:%u", session->table, queue));
    return context->err ? failure(context->errstr, error) : STATUS_OK;
}

static void close_session(struct session *session)
{
    redisFree(session->driver);
}

static void insert(struct session *session, uint32_t queue, struct stamp stamp, struct bytes body)
{
    redisAppendCommand(session->driver, "ZADD %s:%u %" PRIu64 " %b", session->table, queue,
                       stamp.due_ms, body.data, body.size);
}

static void claim(struct session *session, uint32_t queue, uint64_t now_ms, uint64_t count)
{
    redisAppendCommand(session->driver, "EVAL %s 1 %s:%u %" PRIu64 " %" PRIu64, CLAIM,
                       session->table, queue, now_ms, count);
}

static enum status flush(struct session *session, struct error *error)
{
    redisContext *context = session->driver;
    for (int done = 0; !done;)
        if (redisBufferWrite(context, &done) != REDIS_OK)
            return failure(context->errstr, error);
    return STATUS_OK;
}

static enum status tell(struct session *session, const redisReply *reply, struct error *error)
{
    if (reply->type == REDIS_REPLY_ERROR)
        return failure(reply->str, error);
    if (reply->type == REDIS_REPLY_INTEGER) {
        session->on_inserted(session);
        return STATUS_OK;
    }
    for (size_t i = 0; i < reply->elements; i++)
        session->on_row(session, bytes_of(reply->element[i]->str, reply->element[i]->len));
    session->on_claimed(session, reply->elements);
    return STATUS_OK;
}

static enum status receive(struct session *session, struct error *error)
{
    redisContext *context = session->driver;
    void *reply;
    redisBufferRead(context);
    while (!context->err && redisGetReplyFromReader(context, &reply) == REDIS_OK && reply) {
        enum status status = tell(session, reply, error);
        freeReplyObject(reply);
        TRY(status);
    }
    return context->err ? failure(context->errstr, error) : STATUS_OK;
}

const struct database database_redis = {connect_to, drop,  close_session, insert,
                                        claim,      flush, receive};
