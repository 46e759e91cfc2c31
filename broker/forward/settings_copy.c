#include "broker/forward/settings_copy.h"

#include "broker/core/topics.h"
#include "broker/ops/op.h"
#include "proto/remoting/codes.h"
#include "proto/remoting/frame.h"

/* An internal topic, whose existence says that the settings have been copied. */
#define COPIED_TOPIC INTERNAL_TOPIC_PREFIX "settings-copied"

enum {
    RETRY_MS = 250
};

static struct settings_copy *copy_of(struct hop *hop)
{
    return CONTAINER_OF(hop, struct settings_copy, hop);
}

static void end_question(struct settings_copy *copy, uint64_t pause_ms)
{
    hop_deinit(&copy->hop);
    copy->is_asking = false;
    copy->again_ms = clock_monotonic_ms(copy->ops->core->clock) + pause_ms;
}

static void writable(struct hop *hop)
{
    struct frame_writer question =
        frame_begin(connection_output(hop->stream, 0),
                    (struct frame_head){FRAME_BINARY, .code = REQUEST_DUE_SETTINGS});
    frame_add_i64(&question, BYTES("from"), copy_of(hop)->from);
    frame_end(&question);
}

static void lost(struct hop *hop)
{
    end_question(copy_of(hop), RETRY_MS);
}

static void unreachable(struct hop *hop, const struct op_refusal *refusal)
{
    (void)refusal;
    lost(hop);
}

static bool may_log(const struct core *core)
{
    return core_serving(core) && core_format_level(core) >= FORMAT_LEVEL_2 &&
           backpressure_allows_metadata(&core->backpressure);
}

static enum handled consume(struct hop *hop, struct bytes input, size_t *size, struct error *error)
{
    struct settings_copy *copy = copy_of(hop);
    struct core *core = copy->ops->core;
    struct frame answer;
    if (frame_measure(input, size, error) != STATUS_OK)
        return HANDLED_BADLY;
    if (*size == 0 || *size > input.size)
        return HANDLED_INCOMPLETE;
    if (frame_decode(bytes_head(input, *size), &answer, &copy->header, error) != STATUS_OK)
        return HANDLED_BADLY;

    json_t *page = json_loadb((const char *)answer.body.data, answer.body.size, 0, NULL);
    bool is_taken = page && may_log(core) && shared_settings_take(core, page, error) == STATUS_OK;
    if (is_taken)
        copy->from = json_integer_value(json_object_get(page, "next"));
    if (is_taken && copy->from == 0)
        copy->done = hop->group;
    json_decref(page);
    end_question(copy, is_taken ? 0 : RETRY_MS);
    return HANDLED;
}

/* NULL if all have been read. */
static const struct topology_group *next_source(const struct settings_copy *copy)
{
    const struct topology_group *next = NULL;
    TOPOLOGY_EACH (group, &copy->ops->core->topology)
        if (strcmp(group->name, copy->done.text) > 0 &&
            (!next || strcmp(group->name, next->name) < 0))
            next = group;
    return next;
}

static void ask(struct settings_copy *copy, const struct topology_group *source)
{
    static const struct hop_handler handler = {writable, unreachable, consume, lost};
    if (strcmp(source->name, copy->hop.group.text) != 0)
        copy->from = 0;
    hop_init(&copy->hop, copy->ops, &handler, bytes_of_text(source->name),
             (struct origin){.knows_secret = true});
    copy->is_asking = true;
    hop_retry(&copy->hop);
}

/* A timer that a new broker group took before it knew of its topic's pause would fire. */
static void hold_sends(struct settings_copy *copy, uint64_t now_ms)
{
    const struct core *core = copy->ops->core;
    const struct catalog *catalog = core_catalog(core);
    bool is_empty = HASH_COUNT(catalog->topics) == catalog->internal_topic_count;
    if (!copy->patience_ms)
        copy->patience_ms = now_ms + (is_empty ? core->settings->failover_timeout_ms : 0);
    copy->ops->awaits_settings = now_ms < copy->patience_ms;
}

/* A group that agrees on the list of groups sends its later changes here too. */
uint64_t settings_copy_step(struct settings_copy *copy)
{
    struct core *core = copy->ops->core;
    copy->ops->awaits_settings = false;
    if (list_empty(&core->topology.groups) || !core_serving(core) ||
        catalog_internal_topic(core_catalog(core), BYTES(COPIED_TOPIC)))
        return NEVER;
    uint64_t now_ms = clock_monotonic_ms(core->clock);
    if (core_format_level(core) >= FORMAT_LEVEL_2)
        hold_sends(copy, now_ms);
    if (copy->is_asking || now_ms < copy->again_ms || !may_log(core))
        return now_ms + RETRY_MS;

    const struct topology_group *source = next_source(copy);
    struct topic *mark;
    struct error error;
    if (source && source->agrees)
        ask(copy, source);
    else if (!source &&
             topic_ensure_internal(core, BYTES(COPIED_TOPIC), &mark, &error) == STATUS_OK)
        copy->ops->awaits_settings = false;
    return now_ms + RETRY_MS;
}

void settings_copy_deinit(struct settings_copy *copy)
{
    hop_deinit(&copy->hop);
    buffer_deinit(&copy->header);
}
