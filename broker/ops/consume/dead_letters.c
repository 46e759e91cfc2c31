#include "broker/ops/consume/dead_letters.h"

#include <inttypes.h>

#include "broker/core/consume/dead_letters.h"
#include "broker/core/consume/groups.h"
#include "broker/core/format_check.h"
#include "broker/core/topics.h"
#include "broker/ops/consume/handlers.h"

struct page_job {
    struct op_job job;
    struct fetch fetch;
    uint64_t from_offset;
    uint64_t limit; /* of a list */
    bool resends;
    struct letter_choice choice;
    struct bytes group;
    uint8_t text[]; /* what the last two point to */
};

bool is_own_dead_letter_topic(struct bytes topic, struct bytes group)
{
    return bytes_start_with(topic, BYTES(DEAD_TOPIC_PREFIX)) &&
           bytes_equal(bytes_after(topic, strlen(DEAD_TOPIC_PREFIX)), group);
}

enum status op_check_consuming_dead_letters(const struct op_call *call, struct error *error)
{
    if (!is_own_dead_letter_topic(call->request->topic, call->request->group))
        return STATUS_OK;
    TRY(name_check("group", call->request->group, GROUP_BYTES_MAX, error));
    return op_check_dead_letters(call, call->request->group, error);
}

void audit_dead_letters(const struct op_call *call, const char *verb, uint64_t count,
                        struct bytes group)
{
    if (count)
        op_audit(call, "%s %" PRIu64 " dead letter%s of the group \"%.*s\"", verb, count,
                 count == 1 ? "" : "s", BYTES_ARG(group));
}

/* The topic's id is 0 if the consumer group has had no dead letter. */
static enum status find_queue(const struct op_call *call, uint64_t number, struct queue_id *id,
                              struct error *error)
{
    const struct catalog *catalog = core_catalog(call->core);
    struct bytes group = call->request->group;
    if (call->caller.session->job_count)
        return STATUS_WOULD_BLOCK;
    TRY(name_check("group", group, GROUP_BYTES_MAX, error));

    const struct topic *topic = dead_letters_topic(catalog, group);
    *id = (struct queue_id){topic ? topic->id : 0, (uint32_t)number};
    if (!topic)
        return catalog_group(catalog, group) ? STATUS_OK : group_not_found(group, error);
    if (number >= topic->queues.count)
        return error_set(error, STATUS_INVALID, "topic %.*s has only %zu queues",
                         BYTES_ARG(topic->name), topic->queues.count);
    return op_check_topic(call, RIGHT_READ, topic->name, error);
}

/* Adds the offsets between which dead letters wait. */
static enum status answer(const struct op_call *call, struct bytes group, struct queue_id id,
                          struct dead_letters_response response)
{
    if (id.topic) {
        response.first_offset = dead_letters_first(core_catalog(call->core), group, id);
        response.end_offset = catalog_queue(core_catalog(call->core), id)->end_offset;
        response.queue = id.queue;
        response.queue_count = catalog_topic(core_catalog(call->core), id.topic)->queues.count;
    }
    return op_answer(call, &response);
}

static enum status read_page(struct job *job, const struct job_tools *tools, struct error *error)
{
    return dead_letters_read(&CONTAINER_OF(job, struct page_job, job.job)->fetch, tools, error);
}

static void release_page(struct op_job *job)
{
    fetch_deinit(&CONTAINER_OF(job, struct page_job, job)->fetch);
}

static struct bytes copy_text(uint8_t **space, struct bytes text)
{
    struct bytes copy = bytes_of(*space, text.size);
    if (text.size)
        *space = mempcpy(*space, text.data, text.size);
    return copy;
}

/* Moves the start of the range past those that the request cannot be about. */
static struct offset_range narrow(const struct op_call *call, struct offset_range range,
                                  const struct letter_choice *choice)
{
    range.low =
        dead_letters_skip(core_catalog(call->core), call->request->group, range.queue, range.low);
    range.low = letter_choice_next(choice, range.low);
    return range;
}

/* Plans to read the first committed dead letters in the range. The caller sets the job's `finish`,
 * and calls start_page. */
static struct page_job *plan_page(const struct op_call *call, struct offset_range range,
                                  const struct letter_choice *choice)
{
    struct bytes group = call->request->group;
    struct page_job *page =
        memory_zeroed(1, sizeof(*page) + group.size + choice->key.size + choice->ids.size);
    uint8_t *space = page->text;
    page->job = (struct op_job){.job.run = read_page, .release = release_page};
    page->group = copy_text(&space, group);
    page->choice = *choice;
    page->choice.key = copy_text(&space, choice->key);
    page->choice.ids = copy_text(&space, choice->ids);
    page->fetch =
        (struct fetch){.count_max = DEAD_LETTERS_PAGE_MAX, .bytes_max = DEAD_LETTERS_PAGE_BYTES};
    page->from_offset = dead_letters_plan_read(call->core, range, &page->fetch);
    return page;
}

static enum status start_page(const struct op_call *call, struct page_job *page)
{
    core_ask_reader(call->core, op_defer(call, &page->job));
    return STATUS_OK;
}

static enum status find_page_topic(const struct page_job *page, const struct topic **topic,
                                   struct error *error)
{
    *topic = catalog_topic(core_catalog(page->job.call.core), page->fetch.queue.topic);
    if (*topic)
        return STATUS_OK;
    error_set(error, STATUS_NOT_FOUND, "the dead letters have been deleted");
    return error_because(error, REASON_NO_TOPIC);
}

static enum status finish_list(struct op_job *job, struct error *error)
{
    struct page_job *page = CONTAINER_OF(job, struct page_job, job);
    struct fetch *fetch = &page->fetch;
    const struct topic *topic;
    TRY(find_page_topic(page, &topic, error));
    bool is_full = letter_choice_takes_all(&page->choice) && fetch->chosen.count &&
                   fetch->next_offset < fetch->end_offset;
    dead_letters_select(core_catalog(job->call.core), page->group, &page->choice, 0, fetch);
    if (fetch->chosen.count > page->limit)
        fetch_stop_before(fetch, page->limit);
    return answer(&job->call, page->group, fetch->queue,
                  (struct dead_letters_response){.messages = message_batch_of(fetch, topic),
                                                 .is_full = is_full,
                                                 .next_offset = fetch->next_offset});
}

enum status op_list_dead_letters(struct op_call *call, struct error *error)
{
    const struct list_dead_letters_request *request =
        REQUEST_OF(call, struct list_dead_letters_request);
    const struct catalog *catalog = core_catalog(call->core);
    struct offset_range range = {0};
    TRY(find_queue(call, request->queue, &range.queue, error));
    if (request->limit < 1 || request->limit > DEAD_LETTERS_PAGE_MAX)
        return error_set(error, STATUS_INVALID, "a page has 1 to %d dead letters",
                         DEAD_LETTERS_PAGE_MAX);
    if (!range.queue.topic)
        return op_answer(call, &(struct dead_letters_response){0});

    /* A resend of the last page may have moved the first past where this page was to start. */
    range.low = dead_letters_first(catalog, request->head.group, range.queue);
    if (request->from_offset != DEAD_LETTERS_FROM_FIRST)
        range.low = max_u64(range.low, request->from_offset);
    range = narrow(call, range, &request->choice);
    range.high = letter_choice_takes_all(&request->choice) ? range.low + request->limit : NEVER;
    struct page_job *page = plan_page(call, range, &request->choice);
    page->job.finish = finish_list;
    page->limit = request->limit;
    return start_page(call, page);
}

/* The dead letters that a resend or a discard applies to. `low` is at least `high` if none. */
static enum status find_range(const struct op_call *call, struct offset_range *range,
                              struct error *error)
{
    const struct settle_dead_letters_request *request =
        REQUEST_OF(call, struct settle_dead_letters_request);
    const struct catalog *catalog = core_catalog(call->core);
    bool chosen = !letter_choice_takes_all(&request->choice);
    TRY(find_queue(call, request->queue, &range->queue, error));
    TRY(op_check_dead_letters(call, request->head.group, error));
    if (chosen)
        TRY(format_check(call->core, "choosing among dead letters", error));
    if (range->queue.topic) {
        range->low = max_u64(dead_letters_first(catalog, request->head.group, range->queue),
                             chosen ? request->from_offset : 0);
        range->high =
            min_u64(request->until_offset, catalog_queue(catalog, range->queue)->end_offset);
        *range = narrow(call, *range, &request->choice);
    }
    return STATUS_OK;
}

static bool settling_must_wait(struct job *job)
{
    return core_sends_must_wait(CONTAINER_OF(job, struct op_job, job)->call.core);
}

static enum status finish_settling(struct op_job *job, struct error *error)
{
    struct page_job *page = CONTAINER_OF(job, struct page_job, job);
    struct fetch *fetch = &page->fetch;
    struct core *core = job->call.core;
    const struct topic *topic;
    TRY(find_page_topic(page, &topic, error));
    if (!core_serving(core))
        return error_set(error, STATUS_BUSY, "the broker has stopped taking sends");

    struct letter_settlement how = {page->resends, !letter_choice_takes_all(&page->choice)};
    uint64_t first = dead_letters_first(core_catalog(core), page->group, fetch->queue);
    if (!how.chosen && first < page->from_offset)
        fetch_rewind(fetch, first); /* the consumer group's offset has been set back meanwhile */
    dead_letters_select(core_catalog(core), page->group, &page->choice, first, fetch);
    enum status status = dead_letters_settle(core, page->group, fetch, how, error);
    if (status == STATUS_WOULD_BLOCK)
        return error_set(error, STATUS_BUSY, "the group's retry topic is being made; try again");
    TRY(status);

    audit_dead_letters(&job->call, how.resends ? "resent" : "discarded", fetch->chosen.count,
                       page->group);
    return answer(&job->call, page->group, fetch->queue,
                  (struct dead_letters_response){.count = fetch->chosen.count,
                                                 .next_offset = fetch->next_offset});
}

static enum status discard_all(const struct op_call *call, struct offset_range range,
                               struct error *error)
{
    struct bytes group = call->request->group;
    uint64_t count = dead_letters_count_in(core_catalog(call->core), group, range);
    TRY(group_commit(call->core, group, range.queue, range.high, error));
    audit_dead_letters(call, "discarded", count, group);
    return answer(call, group, range.queue,
                  (struct dead_letters_response){.count = count, .next_offset = range.high});
}

static enum status settle(struct op_call *call, bool resends, struct error *error)
{
    const struct letter_choice *choice =
        &REQUEST_OF(call, struct settle_dead_letters_request)->choice;
    struct offset_range range = {0};
    TRY(find_range(call, &range, error));
    if (range.high <= range.low)
        return answer(call, call->request->group, range.queue,
                      (struct dead_letters_response){.next_offset = range.high});
    if (!resends && letter_choice_takes_all(choice))
        return discard_all(call, range, error);

    struct page_job *page = plan_page(call, range, choice);
    page->job.job.must_wait = settling_must_wait;
    page->job.finish = finish_settling;
    page->resends = resends;
    return start_page(call, page);
}

enum status op_discard_dead_letters(struct op_call *call, struct error *error)
{
    return settle(call, false, error);
}

enum status op_resend_dead_letters(struct op_call *call, struct error *error)
{
    return settle(call, true, error);
}
