#include "broker/forward/settings_sync.h"

#include "broker/core/topics.h"
#include "broker/ops/op.h"
#include "broker/ops/shared_settings.h"
#include "proto/remoting/codes.h"
#include "proto/remoting/frame.h"

/* An internal topic, whose existence says that the settings with no version have been copied. */
#define COPIED_TOPIC INTERNAL_TOPIC_PREFIX "settings-copied"

enum {
    RETRY_MS = 250,
    POLL_MS = 1000,
};

struct source {
    struct hop hop; /* it names the broker group */
    struct settings_sync *sync;
    struct link link;
    enum {
        SOURCE_COPYING,
        SOURCE_CATCHING_UP,
        SOURCE_CURRENT
    } stage;
    int64_t from; /* this and the next are from its last page */
    int64_t nonce;
    uint64_t asked_mark; /* the group's `settings_mark` when it was last asked */
    uint64_t read_mark;  /* the same, once all that it had then has been read */
    uint64_t ask_ms;     /* monotonic; NEVER while it is being asked */
};

static struct source *source_of(struct hop *hop)
{
    return CONTAINER_OF(hop, struct source, hop);
}

static bool may_log(const struct core *core)
{
    return core_serving(core) && core_format_level(core) >= FORMAT_LEVEL_2 &&
           backpressure_allows_metadata(&core->backpressure);
}

static bool has_copied(const struct core *core)
{
    return catalog_internal_topic(core_catalog(core), BYTES(COPIED_TOPIC));
}

/* ---- One question ---- */

static void end_question(struct source *source, uint64_t pause_ms)
{
    hop_deinit(&source->hop);
    source->ask_ms = clock_monotonic_ms(source->sync->ops->core->clock) + pause_ms;
}

static void writable(struct hop *hop)
{
    const struct source *source = source_of(hop);
    struct frame_writer question =
        frame_begin(connection_output(hop->stream, 0),
                    (struct frame_head){FRAME_BINARY, .code = REQUEST_DUE_SETTINGS});
    frame_add_i64(&question, BYTES("from"), source->from);
    if (source->stage != SOURCE_COPYING)
        frame_add_i64(&question, BYTES("nonce"), source->nonce);
    frame_end(&question);
}

static void lost(struct hop *hop)
{
    end_question(source_of(hop), RETRY_MS);
}

static void unreachable(struct hop *hop, const struct op_refusal *refusal)
{
    (void)refusal;
    lost(hop);
}

/* False if the page must be read again. A setting that is past one of this broker group's limits
 * must not hold up the later ones. */
static bool take_items(struct core *core, const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        struct error error;
        enum status status = shared_settings_take(core, item, &error);
        if (status == STATUS_WOULD_BLOCK || status == STATUS_BUSY)
            return false;
        if (status != STATUS_OK)
            log_event(core->logger, LOG_WARNING,
                      "cannot take the setting \"%s\" from another broker group: %s",
                      json_string_value(json_object_get(item, "key")), error.message);
    }
    return true;
}

/* Returns the pause before the next question. */
static uint64_t take_page(struct source *source, const json_t *page)
{
    struct core *core = source->sync->ops->core;
    const json_t *items = json_object_get(page, "items");
    if (!items || !may_log(core) || !take_items(core, items))
        return RETRY_MS;
    source->from = json_integer_value(json_object_get(page, "next"));
    source->nonce = json_integer_value(json_object_get(page, "nonce"));
    if (!json_is_true(json_object_get(page, "isLast")))
        return 0;
    source->read_mark = source->asked_mark;
    source->stage = source->stage == SOURCE_COPYING ? SOURCE_CATCHING_UP : SOURCE_CURRENT;
    return source->stage == SOURCE_CURRENT ? POLL_MS : 0;
}

static enum handled consume(struct hop *hop, struct bytes input, size_t *size, struct error *error)
{
    struct source *source = source_of(hop);
    struct frame answer;
    if (frame_measure(input, size, error) != STATUS_OK)
        return HANDLED_BADLY;
    if (*size == 0 || *size > input.size)
        return HANDLED_INCOMPLETE;
    if (frame_decode(bytes_head(input, *size), &answer, &source->sync->header, error) != STATUS_OK)
        return HANDLED_BADLY;

    json_t *page = json_loadb((const char *)answer.body.data, answer.body.size, 0, NULL);
    end_question(source, take_page(source, page));
    json_decref(page);
    return HANDLED;
}

/* ---- The sources ---- */

static struct source *source_for(struct settings_sync *sync, const char *group)
{
    static const struct hop_handler handler = {writable, unreachable, consume, lost};
    LIST_EACH (known, &sync->sources, struct source, link)
        if (strcmp(known->hop.group.text, group) == 0)
            return known;
    struct source *source = NEW(struct source);
    source->sync = sync;
    source->stage = has_copied(sync->ops->core) ? SOURCE_CATCHING_UP : SOURCE_COPYING;
    hop_init(&source->hop, sync->ops, &handler, bytes_of_text(group),
             (struct origin){.knows_secret = true});
    list_push(&sync->sources, &source->link);
    return source;
}

static void source_destroy(struct source *source)
{
    hop_deinit(&source->hop);
    link_remove(&source->link);
    free(source);
}

/* Only a group at format level 2 gives a report. One that agrees on the list of groups puts a
 * version on each change from then on. */
static bool can_be_asked(const struct topology_group *group, const struct source *source)
{
    return source->stage == SOURCE_COPYING ? group->agrees : group->report.size > 0;
}

static bool is_up_to_date(const struct source *source, const struct topology_group *group)
{
    return source->stage == SOURCE_CURRENT && group->answers && group->settings_mark &&
           group->settings_mark == source->read_mark;
}

/* A timer that a new broker group took before it knew of its topic's pause would fire. */
static void hold_sends(struct settings_sync *sync, uint64_t now_ms)
{
    const struct core *core = sync->ops->core;
    const struct catalog *catalog = core_catalog(core);
    bool is_empty = HASH_COUNT(catalog->topics) == catalog->internal_topic_count;
    if (!sync->patience_ms)
        sync->patience_ms = now_ms + (is_empty ? core->settings->failover_timeout_ms : 0);
    sync->ops->awaits_settings = now_ms < sync->patience_ms;
}

/* Logs that the copy is made, if it is. */
static bool finish_copy(struct settings_sync *sync)
{
    struct core *core = sync->ops->core;
    struct topic *mark;
    struct error error;
    LIST_EACH (source, &sync->sources, struct source, link)
        if (source->stage != SOURCE_CURRENT)
            return false;
    return may_log(core) &&
           topic_ensure_internal(core, BYTES(COPIED_TOPIC), &mark, &error) == STATUS_OK;
}

void settings_sync_init(struct settings_sync *sync, struct ops *ops)
{
    *sync = (struct settings_sync){.ops = ops};
    list_init(&sync->sources);
}

void settings_sync_deinit(struct settings_sync *sync)
{
    LIST_EACH (source, &sync->sources, struct source, link)
        source_destroy(source);
    buffer_deinit(&sync->header);
}

uint64_t settings_sync_step(struct settings_sync *sync)
{
    struct core *core = sync->ops->core;
    sync->ops->awaits_settings = false;
    LIST_EACH (source, &sync->sources, struct source, link)
        if (ops_not_master(sync->ops) ||
            !topology_group(&core->topology, bytes_of_text(source->hop.group.text)))
            source_destroy(source);
    if (list_empty(&core->topology.groups) || !core_serving(core) ||
        core_format_level(core) < FORMAT_LEVEL_2)
        return NEVER;

    uint64_t now_ms = clock_monotonic_ms(core->clock);
    uint64_t again_ms = has_copied(core) ? NEVER : now_ms + RETRY_MS;
    TOPOLOGY_EACH (group, &core->topology) {
        struct source *source = source_for(sync, group->name);
        if (is_up_to_date(source, group))
            continue;
        again_ms = now_ms + RETRY_MS;
        if (now_ms >= source->ask_ms && can_be_asked(group, source) && may_log(core)) {
            source->ask_ms = NEVER;
            source->asked_mark = group->settings_mark;
            hop_retry(&source->hop);
        }
    }
    if (!has_copied(core) && !finish_copy(sync))
        hold_sends(sync, now_ms);
    return again_ms;
}
