#include "broker/core/moves/search.h"

enum {
    SEARCHES_MAX = 4096,
    NAME_START = 5, /* of an index key: after its topic and its kind */
    NAME_BYTES_MAX = 20 + MEMBER_NAME_BYTES_MAX,
};

static void log_marker(struct core *core, const struct topic *topic, struct bytes group, bool holds)
{
    struct index_key space;
    struct bytes name = handle_entry_marker_name(&space, topic->id, group);
    core_append(core, &(struct record){.type = RECORD_KEY_ENTRY,
                                       .more = true,
                                       .topic = topic->id,
                                       .entry_name = bytes_after(name, sizeof(topic->id)),
                                       .value = holds ? handle_entry_marker_value() : BYTES(""),
                                       .expires_ms = NEVER});
}

/* A group that left before the topic's first move had no notes to lose. */
void search_log_markers(struct core *core, const struct topic *topic, uint32_t generation)
{
    log_marker(core, topic, core_name(core), true);
    MEMBERS_EACH(member, core_members(core))
    if (generation <= 1 && member.state == MEMBER_DRAINED)
        log_marker(core, topic, member.name, true);
}

void search_drop_marker(struct core *core, const struct topic *topic)
{
    log_marker(core, topic, core_name(core), false);
}

enum status search_is_needless(struct core *core, const struct topic *topic, bool *needless,
                               struct error *error)
{
    *needless = true;
    MEMBERS_EACH(member, core_members(core))
    {
        struct index_key space;
        struct bytes value;
        if (!bytes_equal(member_successor(core, member.name), core_name(core)))
            continue;
        TRY(key_overlay_get(&core->key_overlay,
                            handle_entry_marker_name(&space, topic->id, member.name), &value,
                            error));
        *needless &= value.size > 0;
    }
    return STATUS_OK;
}

static uint64_t stage_of(struct handle_entry entry)
{
    return entry.moves ? 2 * (uint64_t)entry.moves + !entry.taker.size : 0;
}

static struct handle_search *find(const struct core *core, struct bytes question)
{
    struct handle_search *search;
    HASH_FIND(hh, core->topology.searches, question.data, (unsigned)question.size, search);
    return search;
}

static void begin(struct core *core, struct bytes question)
{
    if (HASH_COUNT(core->topology.searches) >= SEARCHES_MAX)
        return;
    struct handle_search *search = memory_allocate(sizeof(*search) + question.size);
    *search = (struct handle_search){
        .id = ++core->topology.last_search_id,
        .begun_ms = clock_monotonic_ms(core->clock),
        .question = bytes_of(memcpy(search + 1, question.data, question.size), question.size)};
    HASH_ADD_KEYPTR(hh, core->topology.searches, search->question.data, (unsigned)question.size,
                    search);
}

/* A question is a u8-counted topic name, and the rest of the entry's index key. */
enum status search_for_handle(struct core *core, const struct topic *topic, struct bytes name,
                              struct handle_entry ours, const struct handle_search **found,
                              struct error *error)
{
    *found = NULL;
    if (list_empty(&core->topology.groups))
        return STATUS_OK;
    uint8_t bytes[1 + UINT8_MAX + NAME_BYTES_MAX];
    struct buffer question = BUFFER_OVER(bytes);
    pack_counted(&question, topic->name, 1);
    buffer_append(&question, bytes_after(name, NAME_START));
    const struct handle_search *search = find(core, buffer_bytes(&question));
    if (!search)
        begin(core, buffer_bytes(&question));
    if (!search || !search->ended_ms)
        return error->status = STATUS_WOULD_BLOCK;
    if (search->failed)
        return error_set(error, STATUS_BUSY,
                         "the handle's timer may be in a broker group that does not answer");
    *found = search->latest.stage > stage_of(ours) ? search : NULL;
    return STATUS_OK;
}

enum status search_answer(struct core *core, struct bytes asker, struct bytes question,
                          struct search_answer *answer, struct error *error)
{
    struct unpacker in = {.rest = question};
    const struct topic *topic = catalog_topic_named(&core->store.catalog, unpack_counted(&in, 1));
    *answer = (struct search_answer){0};
    if (in.failed || in.rest.size > NAME_BYTES_MAX)
        return error_set(error, STATUS_INVALID, "a question about a handle is malformed");
    if (!topic)
        return STATUS_OK;

    struct index_key space;
    struct bytes value;
    TRY(key_overlay_get(&core->key_overlay, index_key_of(&space, topic->id, INDEX_HANDLE, in.rest),
                        &value, error));
    struct handle_entry entry = handle_entry_decode(value);
    answer->stage = stage_of(entry);
    answer->leads_back = entry.taker.size &&
                         bytes_equal(member_successor(core, entry.taker), asker) &&
                         entry.sequence != batch_decode(core->store.catalog.outbox).sequence;
    return STATUS_OK;
}

void search_take_answer(struct core *core, uint64_t id, struct bytes question, const char *group,
                        struct search_answer answer)
{
    struct handle_search *search = find(core, question);
    if (!search || search->id != id || search->ended_ms)
        return;
    if (answer.stage > search->latest.stage) {
        search->latest = answer;
        (void)snprintf(search->latest_group, sizeof(search->latest_group), "%s", group);
    }
    if (--search->unanswered == 0)
        search_end(core, search, false);
}

void search_end(struct core *core, struct handle_search *search, bool failed)
{
    search->ended_ms = clock_monotonic_ms(core->clock);
    search->failed = failed;
}

void search_destroy(struct core *core, struct handle_search *search)
{
    HASH_DEL(core->topology.searches, search);
    free(search);
}
