/* dump.c: duectl store dump. Findings go to standard error. */
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "client/duectl/offline/offline.h"
#include "client/duectl/output/instant.h"
#include "client/duectl/timers/timer_json.h"
#include "store/offline/rebuild.h"

/* Takes `object`. As text, it is name=value for each member, and the values are JSON. */
static enum status print(const struct offline *offline, json_t *object, struct error *error)
{
    if (offline->json) {
        json_print(object);
    } else {
        const char *name;
        const char *separator = "";
        json_t *value;
        json_object_foreach (object, name, value) {
            printf("%s%s=", separator, name);
            json_dumpf(value, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
            separator = " ";
        }
        putchar('\n');
        json_decref(object);
    }
    return ferror(stdout) ? error_system(error, errno, "cannot write the output") : STATUS_OK;
}

/* These two leave out what is zero or empty. */

static void add(json_t *object, const char *member, uint64_t count)
{
    if (count)
        json_put_count(object, member, count);
}

static void add_text(json_t *object, const char *member, struct bytes text)
{
    if (text.size)
        json_object_set_new(object, member, json_of_bytes(text));
}

/* As timer export has it, less the topic. */
static void add_message(json_t *object, const struct message *message, uint32_t queue,
                        uint64_t due_ms)
{
    struct listed_timer listed = {.due_ms = due_ms,
                                  .delivery = {.message = *message, .queue = queue}};
    json_t *members = timer_json_describe(&listed);
    timer_json_add_stored_body(members, &listed);
    json_object_del(members, "topic");
    if (!due_ms)
        json_object_del(members, "dueMs");
    json_object_update_new(object, members);
}

static void add_timer(json_t *object, struct timer_key key, struct bytes value)
{
    struct timer timer = timer_decode(value);
    add_text(object, "key", timer.business_key);
    if (timer.repeat.every_ms)
        add_text(object, "every", bytes_of_text(units_show_duration(timer.repeat.every_ms).text));
    add_text(object, "cron", timer.repeat.cron);
    timer_json_add_cron_dialect(object, timer.repeat.cron);
    add_text(object, "zone", timer.repeat.zone);
    add(object, "times", timer.repeat.times_left);
    add_message(object, &timer.message, timer.queue, key.due_ms);
}

/* ---- The log ---- */

struct log_dump {
    struct log_walk walk;
    struct offline *offline;
};

static enum status print_record(struct log_walk *walk, struct record *record, struct error *error)
{
    json_t *object = json_pack("{sosssi}", "position", json_of_count(record->position), "type",
                               record_type_name(record->type), "bytes", (int)record->size);
    if (record->more)
        json_object_set_new(object, "more", json_true());
    add(object, "topicId", record->topic);
    add_text(object, "topic", record->topic_name);
    add(object, "readQueues", record->config.read_queues);
    add(object, "writeQueues", record->config.write_queues);
    add(object, "permissions", record->config.permissions);
    add_text(object, "group", record->group);
    add_text(object, "expression", record->expression);
    add_text(object, "holder", record->holder);
    add(object, "epoch", record->epoch_entry.epoch);
    add(object, "timerId", record->key.id);
    add(object, "dueMs", record->key.due_ms);
    add_text(object, "key", record->business_key);
    add(object, "timeMs", record->time_ms);

    bool enqueues = record->type == RECORD_MESSAGE || record->type == RECORD_FIRE;
    if (enqueues || record->type == RECORD_OFFSET)
        json_put_count(object, "offset", record->offset);
    if (enqueues || (record->topic && record->group.size))
        json_put_count(object, "queue", record->queue);
    if (enqueues)
        add_message(object, &record->message, record->queue, record->key.due_ms);
    if (record->type == RECORD_SCHEDULE)
        add_timer(object, record->key, record->timer);
    if (record->type == RECORD_CANCEL && record->reason == CANCEL_REPLACED)
        json_object_set_new(object, "replaced", json_true());
    if (record->type == RECORD_CANCEL && record->reason == CANCEL_EXPIRED)
        json_object_set_new(object, "expired", json_true());
    return print(CONTAINER_OF(walk, struct log_dump, walk)->offline, object, error);
}

static enum status print_hole(struct log_walk *walk, const struct hole *hole, struct error *error)
{
    struct offline *offline = CONTAINER_OF(walk, struct log_dump, walk)->offline;
    if (hole->what)
        report_fault(&offline->reporter, hole->file, hole->extent, hole->what);
    return print(offline,
                 json_pack("{sossso}", "position", json_of_count(hole->start), "type", "void",
                           "bytes", json_of_count(hole->end - hole->start)),
                 error);
}

static enum status dump_log(struct offline *offline, struct error *error)
{
    struct log_dump dump = {{print_record, print_hole}, offline};
    return log_walk(&offline->source, offline->source.log_start, &dump.walk, error);
}

/* ---- Pending timers ---- */

struct timer_dump {
    struct offline *offline;
    struct rebuild rebuild;
};

static enum status print_timer(void *context, struct timer_copy timer_copy, struct error *error)
{
    struct timer_dump *dump = context;
    const struct topic *topic = catalog_topic(&dump->rebuild.catalog, timer_copy.key.topic);
    if (topic->internal)
        return STATUS_OK;
    json_t *object = json_pack("{soso}", "topic", json_of_bytes(topic->name), "timerId",
                               json_of_count(timer_copy.key.minor));
    add_timer(object, timer_key_of_run(timer_copy.key), timer_copy.value);
    return print(dump->offline, object, error);
}

static enum status dump_timers(struct offline *offline, struct error *error)
{
    const char *parent = getenv("TMPDIR");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof(path), "%s/duectl-XXXXXX", parent && parent[0] ? parent : "/tmp");
    if (!mkdtemp(path))
        return error_system(error, errno, "cannot make the temporary folder %s", path);

    struct folder scratch;
    enum status status = folder_open(&scratch, path, NULL, error);
    if (status == STATUS_OK) {
        scratch.disk.remove(&scratch.disk, "lock");
        struct timer_dump dump = {.offline = offline};
        status =
            rebuild_init(&dump.rebuild, &offline->source, &scratch.disk, &offline->reporter, error);
        rmdir(path);
        if (status == STATUS_OK)
            status = rebuild_walk(&dump.rebuild, print_timer, &dump, error);
        rebuild_deinit(&dump.rebuild);
        folder_close(&scratch);
    }
    rmdir(path);
    return status;
}

/* ---- The checkpoint ---- */

static json_t *describe_topic(const struct topic *topic)
{
    json_t *queues = json_array();
    ARRAY_EACH (queue, &topic->queues)
        json_array_append_new(queues,
                              json_pack("{soso}", "minOffset", json_of_count(queue->min_offset),
                                        "maxOffset", json_of_count(queue->end_offset)));
    return json_pack("{sssososososososo}", "kind", "topic", "topic", json_of_bytes(topic->name),
                     "topicId", json_of_count(topic->id), "pending",
                     json_of_count(timer_counts_pending(&topic->counts)), "finished",
                     json_of_count(topic->counts.finished), "cancelled",
                     json_of_count(topic->counts.cancelled), "replaced",
                     json_of_count(topic->counts.replaced), "queues", queues);
}

static json_t *describe_group(const struct group *group)
{
    json_t *subscriptions = json_array();
    json_t *offsets = json_array();
    HASH_EACH (each, group->subscriptions)
        json_array_append_new(subscriptions,
                              json_pack("{soso}", "topic", json_of_bytes(each->topic_name),
                                        "expression", json_of_bytes(each->expression)));
    HASH_EACH (each, group->offsets)
        json_array_append_new(offsets,
                              json_pack("{sososo}", "topicId", json_of_count(each->id.topic),
                                        "queue", json_of_count(each->id.queue), "offset",
                                        json_of_count(each->offset)));
    return json_pack("{sssososo}", "kind", "group", "group", json_of_bytes(group->name),
                     "subscriptions", subscriptions, "offsets", offsets);
}

static json_t *describe_segment(const struct segment *segment)
{
    uint64_t items = 0;
    ARRAY_EACH (run, &segment->runs)
        items += run->items;
    return json_pack("{sssssososososo}", "kind", "segment", "file",
                     file_name(segment_file(segment)).text, "bytes", json_of_count(segment->size),
                     "fromMs", json_of_count(segment->bucket.start_ms), "untilMs",
                     json_of_count(bucket_end_ms(segment->bucket)), "runs",
                     json_of_count(segment->runs.count), "items", json_of_count(items));
}

static json_t *describe_span(const struct span *span)
{
    return json_pack("{sssssoso}", "kind", "span", "file", file_name(span_file(span)).text,
                     "position", json_of_count(span->start), "untilMs",
                     json_of_count(span->end_ms));
}

static enum status dump_checkpoint(struct offline *offline, struct error *error)
{
    if (offline->source.checkpoints.count == 0)
        return STATUS_OK;
    const struct state *state = offline->source.checkpoints.items[0];
    struct file_name name = file_name((struct file_id){FILE_CHECKPOINT, state->number});
    TRY(print(offline,
              json_pack("{sssssososo}", "kind", "checkpoint", "file", name.text, "logStart",
                        json_of_count(queue_index_start(&state->queue_index)), "position",
                        json_of_count(state->queue_index.end), "epoch",
                        json_of_count(catalog_epoch(&state->catalog))),
              error));
    HASH_EACH (topic, state->catalog.topics)
        TRY(print(offline, describe_topic(topic), error));
    HASH_EACH (group, state->catalog.groups)
        TRY(print(offline, describe_group(group), error));
    ARRAY_EACH (segment, &state->segments.list)
        TRY(print(offline, describe_segment(*segment), error));
    ARRAY_EACH (span, &state->queue_index.list)
        TRY(print(offline, describe_span(span), error));
    return STATUS_OK;
}

offline_body *offline_find_dump(const char *name)
{
    static const struct {
        const char *name;
        offline_body *dump;
    } parts[] = {{"log", dump_log}, {"timers", dump_timers}, {"checkpoint", dump_checkpoint}};

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcmp(name, parts[i].name) == 0)
            return parts[i].dump;
    return NULL;
}
