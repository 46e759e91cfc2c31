#include "tests/support/fakes/stream.h"

#include <errno.h>

#include "base/memory.h"
#include "tests/support/fakes/chance.h"

enum {
    RETRY_US_MAX = 400000,
    GIVE_UP_ONE_IN = 50, /* retries */
};

struct stream {
    struct agenda *agenda;
    struct stream_quality quality;
    struct random random;
    struct stream_end ends[2];
};

static void notify(const struct stream_end *end)
{
    if (end->waker)
        end->waker->wake(end->waker);
}

/* All of `size`, or now and then a part that is not empty. */
static size_t piece_of(struct stream *stream, size_t size)
{
    if (size && one_in(&stream->random, stream->quality.split_one_in))
        return 1 + any_scale(&stream->random, size - 1);
    return size;
}

static void plan_arrival(struct stream_end *end)
{
    struct stream *stream = end->stream;
    if (!event_planned(&end->arrival))
        agenda_plan(stream->agenda, &end->arrival,
                    1 + any_scale(&stream->random, stream->quality.delay_us));
}

bool stream_reachable(const struct stream_end *end)
{
    const struct path *path = end->path;
    return !path || (!path->dark && path->cut_until_us <= agenda_now_us(end->stream->agenda));
}

bool stream_rejected(const struct stream_end *end)
{
    return !stream_reachable(end) && !end->path->dark && end->path->rejects;
}

static void retry(struct stream_end *end)
{
    struct stream *stream = end->stream;
    if (stream_rejected(end) || one_in(&stream->random, GIVE_UP_ONE_IN))
        stream_drop(end->peer);
    else
        agenda_plan(stream->agenda, &end->arrival, between(&stream->random, 1, RETRY_US_MAX));
}

static void arrive(struct event *event)
{
    struct stream_end *end = CONTAINER_OF(event, struct stream_end, arrival);
    bool unwanted = (end->closed || end->reset) && end->inbound.size;
    if (!stream_reachable(end) || (unwanted && !stream_reachable(end->peer))) {
        retry(end);
        return;
    }
    if (unwanted) {
        stream_reset(end);
        return;
    }
    end->arrived += piece_of(end->stream, end->inbound.size - end->arrived);
    if (end->arrived < end->inbound.size)
        plan_arrival(end);
    else
        end->peer_finished |= end->peer->shut && !end->peer->reset;
    notify(end);
}

struct stream_end *stream_open(struct agenda *agenda, struct stream_quality quality, uint64_t seed)
{
    struct stream *stream = NEW(struct stream);
    *stream = (struct stream){.agenda = agenda, .quality = quality, .random = {seed}};
    for (size_t i = 0; i < 2; i++)
        stream->ends[i] = (struct stream_end){
            .stream = stream,
            .peer = &stream->ends[1 - i],
            .arrival.happen = arrive,
        };
    return &stream->ends[0];
}

static size_t room_bytes(const struct stream_end *end)
{
    return end->stream->quality.buffer_bytes - end->peer->inbound.size;
}

bool stream_readable(const struct stream_end *end)
{
    return end->arrived || end->peer_finished || end->shut || end->reset;
}

bool stream_writable(const struct stream_end *end)
{
    return room_bytes(end) || end->shut || end->reset;
}

int stream_read(struct stream_end *end, uint8_t *data, size_t size)
{
    if (end->reset)
        return -ECONNRESET;
    size = piece_of(end->stream, min_u64(size, end->arrived));
    if (size) {
        if (!room_bytes(end->peer))
            notify(end->peer);
        memcpy(data, end->inbound.data, size);
        buffer_drop(&end->inbound, size);
        end->arrived -= size;
    }
    return (int)size;
}

int stream_write(struct stream_end *end, struct bytes bytes)
{
    if (end->reset || end->shut)
        return -EPIPE;
    size_t size = piece_of(end->stream, min_u64(bytes.size, room_bytes(end)));
    buffer_append(&end->peer->inbound, bytes_head(bytes, size));
    plan_arrival(end->peer);
    return (int)size;
}

void stream_shutdown(struct stream_end *end)
{
    end->shut = true;
    plan_arrival(end->peer);
    notify(end);
}

void stream_close(struct stream_end *end)
{
    end->closed = true;
    end->waker = NULL;
    stream_shutdown(end);
    if (end->inbound.size)
        plan_arrival(end); /* to be answered with a reset */
    if (!end->peer->closed)
        return;

    struct stream *stream = end->stream;
    for (size_t i = 0; i < 2; i++) {
        event_cancel(&stream->ends[i].arrival);
        buffer_deinit(&stream->ends[i].inbound);
    }
    free(stream);
}

void stream_drop(struct stream_end *end)
{
    end->reset = true;
    end->inbound.size = end->arrived = 0;
    end->peer->inbound.size = end->peer->arrived;
    event_cancel(&end->arrival);
    event_cancel(&end->peer->arrival);
    notify(end);
    notify(end->peer);
}

void stream_reset(struct stream_end *end)
{
    stream_drop(end);
    stream_drop(end->peer);
}
