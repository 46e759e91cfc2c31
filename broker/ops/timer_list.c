/* timer_list.c: lists and counts of pending timers. The dispatch thread does the work, once it has
 * reached the end that the log had at the request, so neither disturbs firing. */
#include <inttypes.h>

#include "broker/core/timers/timer_ops.h"
#include "broker/ops/handlers.h"
#include "broker/ops/timer_narrowing.h"
#include "broker/ops/timer_view.h"
#include "proto/model/placement.h"

enum {
    PAGE_BYTES = 1 * MIB,
    /* These two keep the dispatch thread free to load timers that are nearly due. */
    LISTINGS_MAX = 2,       /* lists and counts under way */
    COUNT_TOPICS_MAX = 100, /* in one job */
    PAGE_STEPS_MAX = 128,   /* of a search that walks all timers: about a million of them */
};

/* The job itself waits for the read barrier, so its answer need not. */
static void start_listing(const struct op_call *call, struct op_job *job)
{
    op_defer(call, job)->position = core_read_barrier(call->core);
    job->call.barrier = BARRIER_NONE;
    call->ops->listing_count++;
    core_ask_dispatch(call->core, &job->job);
}

static void end_listing(struct op_job *job)
{
    job->call.ops->listing_count--;
}

struct page {
    struct op_job job;
    struct timer_visitor visitor;
    struct timer_view view;
    struct list_session session;
    struct buffer timers;
    uint64_t room;
    uint64_t steps_left;
    enum status status;
};

static bool has_room(const struct page *page)
{
    return page->status == STATUS_OK && page->room > 0 && page->timers.size < PAGE_BYTES;
}

/* The position of its first occurrence, which may be in the log of another broker group. */
static uint64_t repeat_id_of(struct timer_key key, const struct timer *timer)
{
    struct timer_ref ref = timer_ref_of(key, timer);
    struct handle first = handle_of_timer(BYTES(""), BYTES(""), 0, &ref);
    return first.position ^ placement_hash(first.broker_name);
}

static bool list_one(struct timer_visitor *visitor, struct timer_key key, struct bytes value)
{
    struct page *page = CONTAINER_OF(visitor, struct page, visitor);
    struct timer timer = timer_decode(value);
    if (timer.repeats && !list_session_note(&page->session, repeat_id_of(key, &timer)))
        return true;
    if (page->view.with_bodies)
        page->status = timer_check_whole(&timer, &page->job.job.error);
    struct listed_timer listed = timer_view_show(&page->view, key, &timer);
    listed_timer_encode(&page->timers, &listed);
    page->room--;
    return has_room(page);
}

static enum status run_page(struct job *job, const struct job_tools *tools, struct error *error)
{
    struct page *page = CONTAINER_OF(job, struct page, job.job);
    struct timer_search *search = page->session.search;
    TRY(timer_search_step(search, tools->timers, tools->key_index, &page->visitor, error));
    job->stays = has_room(page) && !timer_search_is_done(search) && --page->steps_left > 0;
    return page->status;
}

/* DUE.POSITION of the next timer, and if there is a session to keep, .SESSION.COUNT. */
struct list_cursor {
    struct timer_key from;
    uint64_t session_id;
    uint64_t repeat_count;
};

static void write_cursor(struct page *page, struct buffer *out)
{
    struct ops *ops = page->job.call.ops;
    size_t count = page->session.shown.ids.count;
    struct timer_key from = timer_search_position(page->session.search);
    buffer_printf(out, "%" PRIu64 ".%" PRIu64, from.due_ms, from.id);
    if (!timer_search_holds_timers(page->session.search)) {
        timer_search_destroy(page->session.search);
        page->session.search = NULL;
    }
    /* A node of format level 1, which may be the next master, refuses the longer cursor. */
    if ((count == 0 && !page->session.search) || core_format_level(ops->core) < FORMAT_LEVEL_2)
        return;
    uint64_t id =
        list_sessions_keep(&ops->list_sessions, &page->session, clock_wall_ms(ops->core->clock));
    buffer_printf(out, ".%" PRIu64 ".%zu", id, count);
}

static bool take_number(struct bytes *rest, uint64_t *number)
{
    int64_t value = -1;
    bytes_to_i64(bytes_split(rest, '.'), &value);
    *number = (uint64_t)value;
    return value >= 0;
}

static enum status read_cursor(struct bytes text, struct list_cursor *cursor, struct error *error)
{
    struct bytes rest = text;
    bool valid = take_number(&rest, &cursor->from.due_ms) && take_number(&rest, &cursor->from.id);
    if (valid && rest.size)
        valid =
            take_number(&rest, &cursor->session_id) && take_number(&rest, &cursor->repeat_count);
    if (!valid || rest.size)
        return error_set(error, STATUS_INVALID, "\"%s\" is not a cursor from an earlier page",
                         bytes_show(text).text);
    return STATUS_OK;
}

static enum status finish_page(struct op_job *job, struct error *error)
{
    (void)error;
    struct page *page = CONTAINER_OF(job, struct page, job);
    struct buffer *cursor = &page->view.handle;
    cursor->size = 0;
    if (!timer_search_is_done(page->session.search))
        write_cursor(page, cursor);
    return op_answer(&job->call, &(struct timer_page){buffer_bytes(&page->timers),
                                                      buffer_bytes(cursor), job->job.position});
}

static void release_page(struct op_job *job)
{
    struct page *page = CONTAINER_OF(job, struct page, job);
    end_listing(job);
    timer_view_deinit(&page->view);
    buffer_deinit(&page->timers);
    list_session_deinit(&page->session);
}

enum status op_list_timers(struct op_call *call, struct error *error)
{
    const struct list_timers_request *request = REQUEST_OF(call, struct list_timers_request);
    struct topic *topic;
    struct timer_filter filter;
    struct list_cursor cursor = {0};
    if (call->ops->listing_count >= LISTINGS_MAX ||
        op_room_for(call, request->bodies ? PAGE_BYTES : 0) != OUTPUT_ROOM)
        return STATUS_WOULD_BLOCK;
    TRY(topic_find(call->core, request->head.topic, &topic, error));
    TRY(timer_filter_of(call->core, &request->narrowing, &filter, error));
    if (request->cursor.size)
        TRY(read_cursor(request->cursor, &cursor, error));
    if (request->limit < 1 || request->limit > TIMER_PAGE_MAX)
        return error_set(error, STATUS_INVALID, "a page has 1 to %d timers", TIMER_PAGE_MAX);

    struct page *page = NEW(struct page);
    page->job =
        (struct op_job){.job.run = run_page, .finish = finish_page, .release = release_page};
    page->visitor.visit = list_one;
    page->session = list_sessions_take(&call->ops->list_sessions, topic->id, cursor.session_id,
                                       cursor.repeat_count);
    struct timer_search **search = &page->session.search;
    if (!*search || !timer_search_continues(*search, &filter, cursor.from)) {
        timer_search_destroy(*search);
        *search = timer_search_create(topic->id, &filter, cursor.from, SEARCH_IN_ORDER);
    }
    page->room = request->limit;
    page->steps_left = filter.prefix.size ? UINT64_MAX : PAGE_STEPS_MAX;
    timer_view_init(&page->view, call->core, topic, request->bodies);
    start_listing(call, &page->job);
    return STATUS_OK;
}

struct count {
    struct op_job job;
    bool paged;
    uint32_t topics[COUNT_TOPICS_MAX];
    size_t topic_count;
    uint32_t next_topic; /* 0 if there are no more */
    struct timer_tally tally;
};

static enum status run_count(struct job *job, const struct job_tools *tools, struct error *error)
{
    struct count *count = CONTAINER_OF(job, struct count, job.job);
    for (size_t i = 0; i < count->topic_count; i++) {
        struct timer_tally one = count->tally;
        TRY(timers_count(tools->timers, count->topics[i], &one, error));
        for (size_t span = 0; span <= one.edge_count; span++)
            count->tally.counts[span] += one.counts[span];
    }
    return STATUS_OK;
}

static void choose_topics(const struct core *core, int64_t from, struct count *count)
{
    HASH_EACH (topic, core_catalog(core)->topics) {
        if (topic->id < from || topic->internal || !timer_counts_pending(&topic->counts))
            continue;
        if (count->topic_count == COUNT_TOPICS_MAX) {
            count->next_topic = topic->id;
            return;
        }
        count->topics[count->topic_count++] = topic->id;
    }
}

static enum status finish_count(struct op_job *job, struct error *error);

static struct count *count_create(const struct timer_tally *tally, bool paged)
{
    struct count *count = NEW(struct count);
    *count = (struct count){{.job.run = run_count, .finish = finish_count, .release = end_listing},
                            paged,
                            .tally = *tally};
    return count;
}

static enum status finish_count(struct op_job *job, struct error *error)
{
    const struct count *count = CONTAINER_OF(job, struct count, job);
    const struct timer_tally *tally = &count->tally;
    if (count->paged || !count->next_topic)
        return op_answer(&job->call, &(struct timer_histogram){tally->counts, tally->edge_count + 1,
                                                               count->next_topic, false});
    if (core_stopping(job->call.core) || job->call.core->serve_state == SERVE_NOT_MASTER)
        return error_set(error, STATUS_BUSY, "the broker stopped serving during the count");

    /* The first job has passed the read barrier, and what is committed now is newer. */
    struct count *rest = count_create(tally, false);
    choose_topics(job->call.core, count->next_topic, rest);
    op_defer(&job->call, &rest->job)->position = core_committed(job->call.core);
    job->call.ops->listing_count++;
    core_ask_dispatch(job->call.core, &rest->job.job);
    return STATUS_OK;
}

/* A count of one topic that is narrowed. */
struct narrow_count {
    struct op_job job;
    uint32_t topic;
    struct timer_tally tally;
    uint64_t from_ms;
    uint64_t until_ms;
    struct timer_search *search; /* NULL if only the range narrows it */
    struct timer_visitor visitor;
};

static bool count_one(struct timer_visitor *visitor, struct timer_key key, struct bytes value)
{
    (void)value;
    struct timer_tally *tally = &CONTAINER_OF(visitor, struct narrow_count, visitor)->tally;
    size_t span = 0;
    while (span < tally->edge_count && key.due_ms >= tally->edges_ms[span])
        span++;
    tally->counts[span]++;
    return true;
}

/* The runs' indexes count a range without reading its timers. */
static enum status count_range(struct narrow_count *count, struct timers *timers,
                               struct error *error)
{
    struct timer_tally *tally = &count->tally;
    for (size_t span = 0; span <= tally->edge_count; span++) {
        uint64_t from_ms = max_u64(count->from_ms, span ? tally->edges_ms[span - 1] : 0);
        uint64_t until_ms =
            min_u64(count->until_ms, span < tally->edge_count ? tally->edges_ms[span] : NEVER);
        struct timer_tally one = {until_ms == NEVER ? 1 : 2, .edges_ms = {from_ms, until_ms}};
        if (from_ms < until_ms)
            TRY(timers_count(timers, count->topic, &one, error));
        tally->counts[span] = one.counts[1];
    }
    return STATUS_OK;
}

static enum status run_narrow_count(struct job *job, const struct job_tools *tools,
                                    struct error *error)
{
    struct narrow_count *count = CONTAINER_OF(job, struct narrow_count, job.job);
    if (!count->search)
        return count_range(count, tools->timers, error);
    TRY(timer_search_step(count->search, tools->timers, tools->key_index, &count->visitor, error));
    job->stays = !timer_search_is_done(count->search);
    return STATUS_OK;
}

static enum status finish_narrow_count(struct op_job *job, struct error *error)
{
    (void)error;
    const struct timer_tally *tally = &CONTAINER_OF(job, struct narrow_count, job)->tally;
    return op_answer(&job->call, &(struct timer_histogram){tally->counts, tally->edge_count + 1,
                                                           .narrowed = true});
}

static void release_narrow_count(struct op_job *job)
{
    end_listing(job);
    timer_search_destroy(CONTAINER_OF(job, struct narrow_count, job)->search);
}

static enum status start_narrow_count(const struct op_call *call, const struct topic *topic,
                                      const struct timer_filter *filter,
                                      const struct timer_tally *tally, struct error *error)
{
    if (!topic)
        return error_set(error, STATUS_INVALID, "a count by prefix, tag or range needs a topic");
    bool searches = filter->prefix.size || filter->tag.size;
    /* Such counts would let an observer spell out the keys. */
    if (searches)
        TRY(op_check_topic(call, RIGHT_READ, topic->name, error));

    struct narrow_count *count = NEW(struct narrow_count);
    *count = (struct narrow_count){
        {.job.run = run_narrow_count,
         .finish = finish_narrow_count,
         .release = release_narrow_count},
        topic->id,
        *tally,
        filter->from_ms,
        filter->until_ms,
        searches ? timer_search_create(topic->id, filter, TIMER_KEY_FIRST, SEARCH_COUNT) : NULL,
        .visitor.visit = count_one,
    };
    start_listing(call, &count->job);
    return STATUS_OK;
}

static enum status read_edges(struct bytes rest, struct timer_tally *tally, struct error *error)
{
    for (int64_t edge, last = -1; rest.size; last = edge) {
        if (tally->edge_count == TIMER_COUNT_EDGES_MAX ||
            !bytes_to_i64(bytes_split(&rest, ','), &edge) || edge <= last)
            return error_set(
                error, STATUS_INVALID,
                "edges must be up to %d rising times in milliseconds, joined by commas",
                TIMER_COUNT_EDGES_MAX);
        tally->edges_ms[tally->edge_count++] = (uint64_t)edge;
    }
    return STATUS_OK;
}

enum status op_count_timers(struct op_call *call, struct error *error)
{
    const struct count_timers_request *request = REQUEST_OF(call, struct count_timers_request);
    struct topic *topic = NULL;
    struct timer_tally tally = {0};
    if (call->ops->listing_count >= LISTINGS_MAX)
        return STATUS_WOULD_BLOCK;
    if (request->head.topic.data)
        TRY(topic_find(call->core, request->head.topic, &topic, error));
    TRY(read_edges(request->edges, &tally, error));
    struct timer_filter filter = {.until_ms = NEVER};
    if (request->narrowing)
        TRY(timer_filter_of(call->core, request->narrowing, &filter, error));
    if (timer_filter_narrows(&filter))
        return start_narrow_count(call, topic, &filter, &tally, error);

    struct count *count = count_create(&tally, request->paged);
    if (topic)
        count->topics[count->topic_count++] = topic->id;
    else
        choose_topics(call->core, request->from, count);
    start_listing(call, &count->job);
    return STATUS_OK;
}
