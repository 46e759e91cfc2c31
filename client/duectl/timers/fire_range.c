#include "client/duectl/timers/fire_range.h"

#include <unistd.h>

#include "client/duectl/output/progress.h"
#include "client/duectl/timers/backlog.h"
#include "client/lib/arguments.h"
#include "proto/model/system_names.h"
#include "proto/remoting/codes.h"

/* The most that one request fires, so that it is answered well within its time-out. */
#define REQUEST_TIMERS_MAX "10000"

struct fire_range {
    struct invocation *invocation;
    struct range range;
    json_t *topics;
    bool dry_run;
    uint64_t count;
    struct progress progress;
};

/* Replaces `cursor`, which is empty at the start and at the end. */
static enum due_status fire_some(struct fire_range *job, struct masters_group *group,
                                 const char *topic, struct buffer *cursor, struct due_error *error)
{
    struct range_fields fields = {0};
    range_fields_push(&fields, "topic", bytes_of_text(topic));
    range_fields_push(&fields, "all", BYTES("true"));
    range_fields_push(&fields, "dryRun", job->dry_run ? BYTES("true") : BYTES("false"));
    range_fields_push(&fields, "limit", BYTES(REQUEST_TIMERS_MAX));
    if (cursor->size)
        range_fields_push(&fields, "cursor", buffer_bytes(cursor));
    range_fields_add(&fields, &job->range);

    struct response_copy answer = {0};
    struct masters_request request = {REQUEST_DUE_TIMER_FIRE_MANY, fields.items, fields.count,
                                      !job->dry_run};
    enum due_status status =
        masters_call(&job->invocation->masters, group, request, &answer, error);
    json_t *body = json_loadb((const char *)answer.body.data, answer.body.size, 0, NULL);
    const json_t *next = json_object_get(body, "cursor");
    if (status == DUE_OK && !json_is_integer(json_object_get(body, "count")))
        status = fail(error, DUE_UNCERTAIN, "the broker's answer lacks the count");
    job->count += json_count_at(body, "count");
    cursor->size = 0;
    buffer_append(cursor, bytes_of(json_string_value(next), json_string_length(next)));
    json_decref(body);
    response_copy_deinit(&answer);
    return status;
}

/* A broker group that does not have the topic yet has no timers in it. */
static enum due_status fire_topic(struct fire_range *job, const char *topic,
                                  struct due_error *error)
{
    DUE_TRY(arguments_check_name("topic", topic, TOPIC_BYTES_MAX, error));
    DUE_TRY(invocation_find_masters(job->invocation, error));
    bool is_found = false;
    ARRAY_EACH (group, &job->invocation->masters) {
        struct buffer cursor = {0};
        enum due_status status;
        while ((status = fire_some(job, group, topic, &cursor, error)) == DUE_OK && cursor.size)
            progress_show(&job->progress, job->count);
        buffer_deinit(&cursor);
        if (status != DUE_NOT_FOUND)
            DUE_TRY(status);
        is_found |= status == DUE_OK;
    }
    return is_found ? DUE_OK : fail(error, DUE_NOT_FOUND, "there is no topic \"%s\"", topic);
}

static enum due_status fire_topics(struct fire_range *job, struct due_error *error)
{
    size_t index;
    json_t *name;
    job->count = 0;
    json_array_foreach (job->topics, index, name) {
        const char *topic = json_string_value(name);
        if (job->invocation->arguments[0] ||
            !bytes_start_with(bytes_of_text(topic), BYTES(RETRY_TOPIC_PREFIX)))
            DUE_TRY(fire_topic(job, topic, error));
    }
    return DUE_OK;
}

static const char *scope_of(const struct fire_range *job)
{
    return job->invocation->arguments[0] ? job->invocation->arguments[0] : "all topics";
}

static void print_count(const struct fire_range *job)
{
    if (job->invocation->json) {
        json_print(json_pack("{s:s*, s:I}", "topic", job->invocation->arguments[0],
                             job->dry_run ? "wouldFire" : "fired", (json_int_t)job->count));
        return;
    }
    printf("%s ", job->dry_run ? "Would fire" : "Fired");
    range_print(stdout, scope_of(job), &job->range, job->count);
    putchar('\n');
}

static enum due_status run(struct fire_range *job, enum range_mode mode, struct due_error *error)
{
    DUE_TRY(backlog_topics(job->invocation, job->topics, error));
    job->dry_run = true;
    DUE_TRY(fire_topics(job, error));
    if (mode == RANGE_DRY_RUN) {
        print_count(job);
        return DUE_OK;
    }
    if (mode == RANGE_ASK_FIRST && (job->count || !isatty(STDIN_FILENO)))
        DUE_TRY(range_confirm("fire", "fired", scope_of(job), &job->range, job->count, error));

    job->dry_run = false;
    job->progress = progress_begin("Fired", job->count);
    enum due_status status = fire_topics(job, error);
    progress_end(&job->progress);
    print_count(job);
    DUE_TRY(status);
    return masters_check_settled(&job->invocation->masters, error);
}

enum due_status fire_range_run(struct invocation *invocation, struct range range,
                               enum range_mode mode, struct due_error *error)
{
    struct fire_range job = {invocation, range, .topics = json_array()};
    enum due_status status = run(&job, mode, error);
    json_decref(job.topics);
    return status;
}
