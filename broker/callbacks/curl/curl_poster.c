/* curl_poster.c: libcurl says which sockets to watch, and epoll which of them are ready. So a turn
 * costs nothing for a request that is only waiting, and a slow URL delays no other. */
#include "broker/callbacks/curl/curl_poster.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/array.h"
#include "base/io/clock.h"
#include "base/linux/eventfd_waker.h"
#include "base/memory.h"
#include "broker/util/curl_common.h"

enum {
    OWN_DESCRIPTORS = 4,  /* epoll's, the waker's, and a pair that libcurl keeps */
    POST_DESCRIPTORS = 2, /* libcurl may try two addresses at once */
    EVENTS_MAX = 256,     /* taken from epoll in one turn */
    POSTS_MAX = 2 * CALLBACK_CONFIGS_MAX * CALLBACK_CONFIG_CONCURRENCY_MAX,
};

struct curl_poster {
    struct poster poster;
    pthread_t thread;
    atomic_bool closing;
    struct eventfd_waker waker;
    struct mailbox submitted;
    struct mailbox ended;

    /* The thread's own, while it runs. */
    struct clock clock;
    int epoll;
    CURLM *multi;
    uint64_t timer_ms; /* monotonic: when libcurl wants to be called, or NEVER */
    struct link transfers;
};

struct transfer {
    struct link link;
    struct post *post;
    CURL *easy;
    struct curl_slist *headers;
};

/* ---- Transfers ---- */

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl sets the type */
static size_t discard(char *data, size_t one, size_t size, void *context)
{
    (void)data, (void)one, (void)context;
    return size;
}

static void begin_transfer(struct curl_poster *self, struct post *post)
{
    struct transfer *transfer = NEW(struct transfer);
    CURL *easy = curl_easy_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    for (struct bytes rest = post->headers; headers && rest.size;)
        headers = curl_slist_append(headers, (const char *)bytes_split(&rest, '\0').data);
    ASSERT(easy && headers);
    *transfer = (struct transfer){.post = post, .easy = easy, .headers = headers};
    list_push(&self->transfers, &transfer->link);

    curl_confine(easy, post->config->ca_file);
    curl_easy_setopt(easy, CURLOPT_URL, post->config->url);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)post->config->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, post->body.data);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)post->body.size);
    CURLMcode code = curl_multi_add_handle(self->multi, easy);
    ASSERT(code == CURLM_OK); /* it fails only without memory */
}

static void free_transfer(struct curl_poster *self, struct transfer *transfer)
{
    curl_multi_remove_handle(self->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->headers);
    link_remove(&transfer->link);
    free(transfer);
}

static void report_ended(struct curl_poster *self)
{
    int left;
    for (const CURLMsg *done; (done = curl_multi_info_read(self->multi, &left));) {
        char *private;
        long status = 0;
        curl_off_t wait_s = 0; /* negative for a date that has passed */
        curl_easy_getinfo(done->easy_handle, CURLINFO_RETRY_AFTER, &wait_s);
        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &private);
        curl_easy_getinfo(done->easy_handle, CURLINFO_RESPONSE_CODE, &status);
        struct transfer *transfer = (struct transfer *)(void *)private;
        struct post *post = transfer->post;
        /* A final status counts even if the response's body was then cut off. */
        post->status = status >= 200 ? (unsigned)status : 0;
        post->retry_after_ms =
            wait_s > 0 ? min_u64((uint64_t)wait_s, RETRY_AFTER_S_MAX) * SECOND_MS : 0;
        post->failure = curl_easy_strerror(done->data.result);
        free_transfer(self, transfer);
        mailbox_post(&self->ended, &post->link);
    }
}

/* ---- The thread ---- */

/* NOLINTNEXTLINE(bugprone-easily-swappable-parameters): libcurl sets the type */
static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *unused)
{
    (void)easy, (void)unused;
    const struct curl_poster *self = context;
    struct epoll_event event = {
        .events = (what & CURL_POLL_IN ? EPOLLIN : 0U) | (what & CURL_POLL_OUT ? EPOLLOUT : 0U),
        .data.fd = socket,
    };
    /* If a socket cannot be watched, its request times out. */
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(self->epoll, EPOLL_CTL_DEL, socket, NULL);
    else if (epoll_ctl(self->epoll, EPOLL_CTL_ADD, socket, &event) < 0)
        epoll_ctl(self->epoll, EPOLL_CTL_MOD, socket, &event);
    return 0;
}

static int set_timer(CURLM *multi, long wait_ms, void *context)
{
    (void)multi;
    struct curl_poster *self = context;
    self->timer_ms = wait_ms < 0 ? NEVER : clock_monotonic_ms(&self->clock) + (uint64_t)wait_ms;
    return 0;
}

static void serve_sockets(struct curl_poster *self)
{
    uint64_t wait_ms =
        min_u64(minus_u64(self->timer_ms, clock_monotonic_ms(&self->clock)), HOUR_MS);
    bool sleeps = wait_ms && eventfd_waker_may_sleep(&self->waker);
    struct epoll_event events[EVENTS_MAX];
    int count = epoll_wait(self->epoll, events, EVENTS_MAX, sleeps ? (int)wait_ms : 0);
    eventfd_waker_wake(&self->waker);

    for (int i = 0; i < count; i++) {
        uint32_t ready = events[i].events;
        int mask = (ready & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0) |
                   (ready & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
                   (ready & EPOLLERR ? CURL_CSELECT_ERR : 0);
        if (events[i].data.fd == self->waker.event)
            eventfd_read(self->waker.event, &(eventfd_t){0});
        else
            curl_multi_socket_action(self->multi, events[i].data.fd, mask, &(int){0});
    }
}

static void serve_timer(struct curl_poster *self)
{
    uint64_t now_ms = clock_monotonic_ms(&self->clock);
    if (now_ms < self->timer_ms)
        return;
    self->timer_ms = NEVER;
    curl_multi_socket_action(self->multi, CURL_SOCKET_TIMEOUT, 0, &(int){0});
    /* libcurl does not repeat a deadline that is unchanged, as when this call came a fraction of a
     * millisecond early. */
    long wait_ms = -1;
    curl_multi_timeout(self->multi, &wait_ms);
    set_timer(self->multi, wait_ms, self);
}

static void *run(void *context)
{
    struct curl_poster *self = context;
    while (!atomic_load(&self->closing)) {
        struct link submitted;
        list_init(&submitted);
        mailbox_collect(&self->submitted, &submitted);
        for (struct post *post; (post = LIST_POP(&submitted, struct post, link));)
            begin_transfer(self, post);
        serve_timer(self);
        report_ended(self);
        serve_sockets(self);
        report_ended(self);
    }
    LIST_EACH (transfer, &self->transfers, struct transfer, link)
        free_transfer(self, transfer);
    return NULL;
}

/* ---- The event loop ---- */

static void release(struct curl_poster *self)
{
    curl_multi_cleanup(self->multi);
    mailbox_deinit(&self->submitted);
    mailbox_deinit(&self->ended);
    if (self->epoll >= 0)
        close(self->epoll);
    eventfd_waker_close(&self->waker);
}

static enum status start_thread(struct curl_poster *self, struct error *error)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = self->waker.event};
    self->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (self->epoll < 0 || epoll_ctl(self->epoll, EPOLL_CTL_ADD, self->waker.event, &event) < 0)
        return error_system(error, errno, "cannot create an epoll instance for callbacks");
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(self->multi = curl_multi_init()))
        return error_set(error, STATUS_IO, "cannot start libcurl");
    curl_multi_setopt(self->multi, CURLMOPT_MAXCONNECTS, (long)self->poster.posts_max);
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETDATA, self);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERDATA, self);

    int code = pthread_create(&self->thread, NULL, run, self);
    if (code != 0)
        return error_system(error, code, "cannot start the thread for callbacks");
    pthread_setname_np(self->thread, "duemq-callbacks");
    return STATUS_OK;
}

static enum status open_poster(struct poster *poster, struct waker *waker, struct error *error)
{
    struct curl_poster *self = CONTAINER_OF(poster, struct curl_poster, poster);
    TRY(eventfd_waker_open(&self->waker, error));
    mailbox_init(&self->submitted, &self->waker.waker);
    mailbox_init(&self->ended, waker);
    list_init(&self->transfers);
    atomic_store(&self->closing, false);
    self->multi = NULL;
    self->timer_ms = NEVER;
    if (start_thread(self, error) == STATUS_OK)
        return STATUS_OK;
    release(self);
    return error->status;
}

static void close_poster(struct poster *poster)
{
    struct curl_poster *self = CONTAINER_OF(poster, struct curl_poster, poster);
    atomic_store(&self->closing, true);
    self->waker.waker.wake(&self->waker.waker);
    pthread_join(self->thread, NULL);
    release(self);
}

static void submit(struct poster *poster, struct post *post)
{
    mailbox_post(&CONTAINER_OF(poster, struct curl_poster, poster)->submitted, &post->link);
}

static void collect(struct poster *poster, struct link *ended)
{
    mailbox_collect(&CONTAINER_OF(poster, struct curl_poster, poster)->ended, ended);
}

uint64_t curl_poster_descriptors(const callback_config_list *configs, uint64_t spare)
{
    uint64_t posts = 0;
    ARRAY_EACH (config, configs)
        posts += config->concurrency;
    uint64_t growth = min_u64(spare / 8 / POST_DESCRIPTORS, POSTS_MAX);
    return OWN_DESCRIPTORS + POST_DESCRIPTORS * max_u64(max_u64(posts, growth), 1);
}

struct poster *curl_poster_create(uint64_t descriptors)
{
    struct curl_poster *self = NEW(struct curl_poster);
    self->poster = (struct poster){open_poster, submit, collect, close_poster,
                                   (descriptors - OWN_DESCRIPTORS) / POST_DESCRIPTORS};
    self->clock = clock_real();
    return &self->poster;
}

void curl_poster_destroy(struct poster *poster)
{
    if (poster)
        free(CONTAINER_OF(poster, struct curl_poster, poster));
}
