#include "tests/support/fakes/poster.h"

#include "base/memory.h"

struct exchange {
    struct link link;
    struct event end; /* planned until the post has ended */
    struct waker *waker;
    struct post *post;
    unsigned status;
    uint64_t retry_after_ms;
};

static struct sim_poster *sim_poster_of(struct poster *interface)
{
    return CONTAINER_OF(interface, struct sim_poster, interface);
}

static enum status open_poster(struct poster *interface, struct waker *waker, struct error *error)
{
    (void)error;
    struct sim_poster *poster = sim_poster_of(interface);
    ASSERT(!poster->waker);
    poster->waker = waker;
    return STATUS_OK;
}

static void end_exchange(struct event *event)
{
    struct waker *waker = CONTAINER_OF(event, struct exchange, end)->waker;
    waker->wake(waker);
}

static void submit(struct poster *interface, struct post *post)
{
    struct sim_poster *poster = sim_poster_of(interface);
    ASSERT(poster->waker);
    poster->post_count++;
    poster->body_bytes += post->body.size;
    struct sim_response response = poster->respond(poster, post);
    uint64_t timeout_us = post->config->timeout_ms * 1000;

    struct exchange *exchange = NEW(struct exchange);
    *exchange = (struct exchange){.end.happen = end_exchange,
                                  .waker = poster->waker,
                                  .post = post,
                                  .retry_after_ms = response.retry_after_ms,
                                  .status = response.delay_us < timeout_us ? response.status : 0};
    list_push(&poster->exchanges, &exchange->link);
    agenda_plan(poster->agenda, &exchange->end, min_u64(response.delay_us, timeout_us));
}

static void free_exchange(struct sim_poster *poster, struct exchange *exchange)
{
    poster->post_count--;
    poster->body_bytes -= exchange->post->body.size;
    event_cancel(&exchange->end);
    link_remove(&exchange->link);
    free(exchange);
}

static void collect(struct poster *interface, struct link *ended)
{
    struct sim_poster *poster = sim_poster_of(interface);
    LIST_EACH (exchange, &poster->exchanges, struct exchange, link) {
        if (event_planned(&exchange->end))
            continue;
        exchange->post->status = exchange->status;
        exchange->post->retry_after_ms = exchange->status ? exchange->retry_after_ms : 0;
        exchange->post->failure = "the simulated endpoint does not answer";
        list_push(ended, &exchange->post->link);
        free_exchange(poster, exchange);
    }
}

static void close_poster(struct poster *interface)
{
    struct sim_poster *poster = sim_poster_of(interface);
    LIST_EACH (exchange, &poster->exchanges, struct exchange, link)
        free_exchange(poster, exchange);
    poster->waker = NULL;
}

void sim_poster_init(struct sim_poster *poster, struct agenda *agenda)
{
    *poster = (struct sim_poster){.interface = {open_poster, submit, collect, close_poster},
                                  .agenda = agenda};
    list_init(&poster->exchanges);
}
