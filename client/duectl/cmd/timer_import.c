/* timer_import.c: duectl timer import. It reads its input twice: to check it, then to send it.
 *
 * Each row is sent with a resend id, made of a hash of the row and the count of equal rows up to
 * it. So the broker knows the rows that an earlier run has sent, also if other rows have been
 * mended, added or removed since, and duectl keeps no state between runs. */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>
#include <xxhash.h>

#include "client/duectl/commands.h"
#include "client/duectl/output/error_convert.h"
#include "client/duectl/output/instant.h"
#include "client/duectl/output/progress.h"
#include "client/duectl/output/text.h"
#include "client/duectl/rpc/collection.h"
#include "client/duectl/rpc/pipeline.h"
#include "client/duectl/timers/import_row.h"
#include "client/duectl/timers/line_reader.h"
#include "client/duectl/timers/row_parser.h"
#include "client/duectl/timers/row_tally.h"
#include "client/lib/arguments.h"
#include "client/lib/produce/producer.h"
#include "client/lib/produce/topic_sender.h"
#include "proto/remoting/codes.h"

enum {
    OPTION_TOPIC = 't',
    OPTION_KEEP = OPTION_LONG_FIRST,
    OPTION_ZONE,
    OPTION_DRY_RUN,
    OPTION_AGAIN,
    OPTION_IGNORE,
};

const struct argp_option timer_import_options[] = {
    {"topic", OPTION_TOPIC, "TOPIC", 0, "Send every line here, whatever topic it names", 0},
    {"keep", OPTION_KEEP, NULL, 0, "If a line's key is pending, keep that timer", 0},
    {"zone", OPTION_ZONE, "ZONE", 0, "The zone of due times that have none, such as UTC", 0},
    {"ignore", OPTION_IGNORE, "NAME,...", 0, "Skip these columns or members", 0},
    {"again", OPTION_AGAIN, "NAME", OPTION_ARG_OPTIONAL,
     "Load rows again on purpose. The same NAME continues such a load", 0},
    {"dry-run", OPTION_DRY_RUN, NULL, 0, "Only check the lines", 0},
    {0},
};

enum {
    TOPICS_MAX = 100000,
    ROUTE_TRIES_MAX = 100,
    ROUTE_PAUSE_MS = 20,
};

struct import {
    struct line_reader lines;
    uint64_t row_line; /* where the latest row starts */
    uint64_t hash;     /* of the lines so far */
    struct import_row row;
    struct row_tally tally;
    struct progress progress;
    struct pipeline pipeline;
    const char *ignored; /* may be NULL */
    char again[64];      /* the name of a load that repeats an earlier one on purpose; or empty */
    uint64_t seed;       /* of the resend ids */

    /* What the check found. */
    uint64_t file_hash;
    uint64_t count;
    uint64_t overdue;
    uint64_t first_due_ms;
    uint64_t last_due_ms;
    json_t *queues_by_topic; /* how many each needs */
};

typedef enum due_status import_row_visitor(struct import *import, struct due_error *error);

static enum due_status parse_rows(struct import *import, struct row_parser *parser,
                                  import_row_visitor *visit, struct due_error *error)
{
    struct bytes line;
    do {
        json_t *object;
        if (!row_parser_is_in_row(parser))
            import->row_line = import->lines.number + 1;
        DUE_TRY(line_reader_next(&import->lines, &line, error));
        import->hash = XXH3_64bits_withSeed(line.data, line.size, import->hash);
        DUE_TRY(row_parser_take(parser, line, &object, error));
        if (!object)
            continue;
        DUE_TRY(import_row_read(&import->row, object, error));
        DUE_TRY(visit(import, error));
    } while (line.size);
    return DUE_OK;
}

static enum due_status visit_rows(struct import *import, import_row_visitor *visit,
                                  struct due_error *error)
{
    struct row_parser parser = row_parser_of(import->ignored);
    import->row.number = import->hash = 0;
    enum due_status status = parse_rows(import, &parser, visit, error);
    row_parser_deinit(&parser);
    return status;
}

/* ---- Checking ---- */

static enum due_status note_row(struct import *import, struct due_error *error)
{
    const struct import_row *row = &import->row;
    json_int_t queues = (json_int_t)row->queue + 1;
    if (queues > json_integer_value(json_object_get(import->queues_by_topic, row->topic)))
        json_object_set_new(import->queues_by_topic, row->topic, json_integer(queues));
    if (json_object_size(import->queues_by_topic) > TOPICS_MAX)
        return fail(error, DUE_INVALID, "it is over the limit of %d topics", TOPICS_MAX);
    if (row->due_ms) {
        import->overdue += row->due_ms < instant_now_ms();
        import->first_due_ms = min_u64(import->first_due_ms, row->due_ms);
        import->last_due_ms = max_u64(import->last_due_ms, row->due_ms);
    }
    progress_show(&import->progress, ++import->count);
    return DUE_OK;
}

static enum due_status check_all(struct import *import, struct due_error *error)
{
    import->progress = progress_begin("Checked", 0);
    enum due_status status = visit_rows(import, note_row, error);
    progress_end(&import->progress);
    if (status != DUE_OK)
        return fail_because(error, error, "nothing was imported, because of line %" PRIu64 " of %s",
                            import->row_line, import->lines.name);
    import->file_hash = import->hash;
    return DUE_OK;
}

/* ---- Sending ---- */

/* A slave's routes lag a little, and the first sends would be routed as to a topic of 4 queues. */
static void await_route(struct invocation *invocation, const char *name)
{
    struct field topic = {BYTES("topic"), bytes_of_text(name)};
    for (int tries = 0; tries < ROUTE_TRIES_MAX; tries++) {
        if (client_request(invocation->client, REQUEST_ROUTE, &topic, 1, NULL, NULL) !=
            DUE_NOT_FOUND)
            return;
        usleep(ROUTE_PAUSE_MS * 1000);
    }
}

/* A send would create them too, but with too few queues. */
static enum due_status create_wide_topics(struct invocation *invocation, json_t *queues_by_topic,
                                          struct due_error *error)
{
    const char *name;
    json_t *needed;
    json_object_foreach (queues_by_topic, name, needed) {
        uint64_t queues = (uint64_t)json_integer_value(needed);
        if (queues <= NEW_TOPIC_QUEUES)
            continue;
        json_t *topic;
        enum due_status status =
            collection_fetch_one(invocation, &topic_collection, name, &topic, error);
        if (status != DUE_NOT_FOUND) {
            DUE_TRY(status);
            json_decref(topic);
            continue;
        }
        DUE_TRY(admin_update_topic(invocation, name, queues, PERMISSION_READ | PERMISSION_WRITE,
                                   error));
        await_route(invocation, name);
    }
    return DUE_OK;
}

static volatile sig_atomic_t is_interrupted;

static void on_interrupt(int number)
{
    (void)number;
    is_interrupted = true;
}

/* The first signal ends the import once the rows under way are answered, and a second at once. One
 * that is ignored, as under nohup, stays so. */
static void catch_interrupts(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = on_interrupt,
                               .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    struct sigaction before;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
}

static enum due_status fail_changed(const struct import *import, struct due_error *error)
{
    return fail(error, DUE_UNCERTAIN, "%s changed while it was imported", import->lines.name);
}

static enum due_status send_row(struct import *import, struct due_error *error)
{
    struct pipeline *pipeline = &import->pipeline;
    DUE_TRY(pipeline_check(pipeline, error));
    if (is_interrupted)
        return fail(error, DUE_UNCERTAIN, "it was interrupted");
    progress_show(&import->progress, pipeline->done);
    if (import->row.number > import->count)
        return fail_changed(import, error);
    uint64_t hash = import_row_hash(&import->row, import->seed);
    DUE_TRY(import_row_identify(&import->row, hash, row_tally_add(&import->tally, hash), error));
    void *request = pipeline_context(pipeline, import->row_line);
    enum due_status status =
        producer_send_async(pipeline->producer, bytes_of_text(import->row.topic),
                            import->row.produce_request, pipeline_on_sent, request, error);
    if (status != DUE_OK)
        free(request);
    return status;
}

static uint64_t count_new(const struct pipeline *pipeline)
{
    return pipeline->done - pipeline->kept - pipeline->duplicate;
}

static struct shown show_outcomes(const struct pipeline *pipeline)
{
    struct shown shown;
    (void)snprintf(shown.text, sizeof(shown.text),
                   "%" PRIu64 " new, %" PRIu64 " kept, %" PRIu64 " duplicate", count_new(pipeline),
                   (uint64_t)pipeline->kept, (uint64_t)pipeline->duplicate);
    return shown;
}

static void hint_at_next_run(const struct import *import, bool lacks_ids, struct due_error *error)
{
    char hint[sizeof(error->hint)];
    (void)snprintf(
        hint, sizeof(hint),
        "all lines before it are in; import the file%s%s to add the rest. You may mend it first, "
        "and no unchanged row is scheduled twice",
        import->again[0] ? " with --again=" : " again", import->again);
    fail_hint(error, !lacks_ids
                         ? hint
                         : "all lines before it are in, and some later ones may be; this broker "
                           "keeps no resend ids, so import only the rest, or timers fire twice");
}

static enum due_status send_all(struct invocation *invocation, struct import *import,
                                struct due_error *error)
{
    struct pipeline *pipeline = &import->pipeline;
    DUE_TRY(line_reader_rewind(&import->lines, error));
    DUE_TRY(row_tally_open(&import->tally, import->count, error));
    DUE_TRY(create_wide_topics(invocation, import->queues_by_topic, error));
    DUE_TRY(pipeline_open(pipeline, invocation->client, error));
    import->progress = progress_begin("Imported", import->count);
    catch_interrupts();
    enum due_status status = visit_rows(import, send_row, error);
    due_producer_flush(pipeline->producer, UINT32_MAX, NULL);
    bool lacks_ids = producer_dropped_resend_id(pipeline->producer);
    status = pipeline_close(pipeline, status, error);
    progress_end(&import->progress);
    if (status == DUE_OK && import->hash != import->file_hash)
        return fail_changed(import, error);
    if (status == DUE_OK)
        return DUE_OK;

    hint_at_next_run(import, lacks_ids, error);
    return fail_because(error, error,
                        "the import stopped at line %" PRIu64 " of %s, with %" PRIu64 " of %" PRIu64
                        " timers confirmed (%s)",
                        pipeline->has_failed ? pipeline->failed_number : import->row_line,
                        import->lines.name, (uint64_t)pipeline->done, import->count,
                        show_outcomes(pipeline).text);
}

/* ---- The command ---- */

static void print_json(const struct import *import, bool is_dry_run)
{
    const struct pipeline *pipeline = &import->pipeline;
    bool has_times = import->last_due_ms > 0;
    json_t *summary =
        json_pack("{s:I, s:I, s:o?, s:o?}", is_dry_run ? "wouldImport" : "imported",
                  (json_int_t)import->count, "overdue", (json_int_t)import->overdue, "firstDueMs",
                  has_times ? json_integer((json_int_t)import->first_due_ms) : NULL, "lastDueMs",
                  has_times ? json_integer((json_int_t)import->last_due_ms) : NULL);
    if (!is_dry_run)
        json_object_update_new(summary,
                               json_pack("{s:I, s:I, s:I}", "new", (json_int_t)count_new(pipeline),
                                         "kept", (json_int_t)pipeline->kept, "duplicate",
                                         (json_int_t)pipeline->duplicate));
    json_print(summary);
}

static void print_summary(const struct import *import, bool is_dry_run)
{
    printf("%s %" PRIu64 " timer%s", is_dry_run ? "Would import" : "Imported", import->count,
           text_plural(import->count));
    if (!is_dry_run)
        printf(" (%s)", show_outcomes(&import->pipeline).text);
    if (import->last_due_ms)
        printf(", due from %s to %s", instant_show(import->first_due_ms).text,
               instant_show(import->last_due_ms).text);
    if (import->overdue)
        printf("; %" PRIu64 " in the past, so at once", import->overdue);
    putchar('\n');
    if (import->pipeline.duplicate)
        puts("An earlier import sent the duplicates, so they changed nothing. To "
             "schedule them once more, add --again.");
}

/* Without a name the load gets a new one. It is printed at once, since after a kill it is needed
 * to continue. */
static enum due_status name_load(struct import *import, const struct invocation *invocation,
                                 struct due_error *error)
{
    const char *name = invocation_option(invocation, OPTION_AGAIN);
    if (name && name[0]) {
        DUE_TRY(arguments_check_name("load's", name, sizeof(import->again) - 1, error));
        memcpy(import->again, name, strlen(name) + 1);
    } else if (name) {
        (void)snprintf(import->again, sizeof(import->again), "%08" PRIx32,
                       (uint32_t)invocation->client->random);
        if (!invocation->json) {
            printf("If this load stops, continue it with --again=%s\n", import->again);
            return text_flush(error);
        }
    }
    return DUE_OK;
}

/* Equal rows of two files are two timers. A file goes by its name, so it may be mended or moved. */
static uint64_t seed_of(const char *path, const char *again)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    const char *name = slash ? slash + 1 : path ? path : "-";
    return XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(again, strlen(again)));
}

static enum due_status check_zone(const char *name, struct zone_source *source,
                                  struct due_error *error)
{
    if (!name[0])
        return fail(error, DUE_INVALID, "--zone is empty");
    struct zones zones = {.source = source};
    const struct zone *zone;
    struct error cause;
    enum status status = zones_find(&zones, bytes_of_text(name), &zone, &cause);
    zones_deinit(&zones);
    return status == STATUS_OK ? DUE_OK : fail_value(error, &cause, "--zone");
}

enum due_status run_timer_import(struct invocation *invocation, struct due_error *error)
{
    bool is_dry_run = invocation_option(invocation, OPTION_DRY_RUN);
    struct zone_source zone_source = zone_source_real();
    const char *time_zone = invocation_option(invocation, OPTION_ZONE);
    if (time_zone)
        DUE_TRY(check_zone(time_zone, &zone_source, error));
    DUE_TRY(invocation_connect(invocation, error));
    struct import import = {
        .row = {.client = invocation->client,
                .zones.source = &zone_source,
                .topic_for_all = invocation_option(invocation, OPTION_TOPIC),
                .time_zone = time_zone,
                .keep = invocation_option(invocation, OPTION_KEEP)},
        .ignored = invocation_option(invocation, OPTION_IGNORE),
        .first_due_ms = NEVER,
    };
    DUE_TRY(name_load(&import, invocation, error));
    import.seed = seed_of(invocation->arguments[0], import.again);
    DUE_TRY(line_reader_open(&import.lines, invocation->arguments[0], error));
    import.queues_by_topic = json_object();

    enum due_status status = check_all(&import, error);
    if (status == DUE_OK && !is_dry_run)
        status = send_all(invocation, &import, error);
    if (status == DUE_OK)
        (invocation->json ? print_json : print_summary)(&import, is_dry_run);
    json_decref(import.queues_by_topic);
    row_tally_close(&import.tally);
    import_row_deinit(&import.row);
    line_reader_close(&import.lines);
    return status;
}
