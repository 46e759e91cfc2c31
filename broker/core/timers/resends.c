#include "broker/core/timers/resends.h"

#include "broker/core/format_check.h"

#include <xxhash.h>

enum {
    /* A digest need only differ from those of the same key. */
    KEYED_DIGEST_BYTES = 8,
};

enum status resends_check(const struct core *core, const struct schedule *schedule,
                          struct error *error)
{
    if (schedule->id.size > RESEND_ID_BYTES_MAX)
        return error_set(error, STATUS_INVALID,
                         PROPERTY_DUE_ID " has %zu bytes, which is over the limit of %d",
                         schedule->id.size, RESEND_ID_BYTES_MAX);
    if (schedule->id_lasts.size && !schedule->id.size)
        return error_set(error, STATUS_INVALID, PROPERTY_DUE_ID_LASTS " needs " PROPERTY_DUE_ID);
    if (schedule->id_lasts.size && !bytes_equal(schedule->id_lasts, BYTES("retention"))) {
        error_set(error, STATUS_INVALID, PROPERTY_DUE_ID_LASTS "=%s is not known",
                  bytes_show(schedule->id_lasts).text);
        return error_hint(error, "give retention, or remove it for an hour");
    }
    return schedule->id.size ? format_check(core, PROPERTY_DUE_ID, error) : STATUS_OK;
}

/* A client may change these between two tries. The id is hashed by itself. */
static bool is_content(struct bytes name)
{
    return !bytes_equal(name, BYTES(PROPERTY_UNIQUE_KEY)) &&
           !bytes_equal(name, BYTES(PROPERTY_DUE_ID)) &&
           !bytes_equal(name, BYTES(PROPERTY_DUE_IF_PENDING));
}

/* The properties are summed, since clients write them in the order of a hash table. */
static XXH128_hash_t digest_of(struct bytes id, const struct message *message,
                               const struct schedule *schedule)
{
    uint64_t seed = XXH3_64bits(message->body.data, message->body.size) + schedule->batch_hash;
    struct bytes rest = message->properties;
    for (struct property property; properties_next(&rest, &property);)
        if (is_content(property.name))
            seed += XXH3_64bits_withSeed(property.value.data, property.value.size,
                                         XXH3_64bits(property.name.data, property.name.size));
    return XXH3_128bits_withSeed(id.data, id.size, seed);
}

struct resend_id resend_id_of(const struct core *core, const struct message *message,
                              const struct schedule *schedule, enum unique_key_ids unique_key_ids)
{
    bool keyed = schedule->business_key.size > 0;
    struct resend_id id = {.id = schedule->id, .lasting = schedule->id_lasts.size > 0};
    if (!id.id.size &&
        (unique_key_ids == UNIQUE_KEY_ID || (keyed && unique_key_ids == UNIQUE_KEY_ID_IF_KEYED)))
        id.id = schedule->unique_key;
    if (!id.id.size || schedule->cancel_key.size || core_format_level(core) < FORMAT_LEVEL_2)
        return (struct resend_id){0};

    XXH128_hash_t digest = digest_of(id.id, message, schedule);
    pack_at(id.digest, digest.low64, 8);
    pack_at(id.digest + 8, digest.high64, 8);
    id.digest_size = keyed ? KEYED_DIGEST_BYTES : sizeof(id.digest);
    return id;
}

static struct bytes digest_bytes(const struct resend_id *id)
{
    return bytes_of(id->digest, id->digest_size);
}

static struct key_event newest_send(const struct key_state *state)
{
    struct key_event event;
    key_history_take(state, &(struct bytes){state->history.data, state->history.size}, &event);
    return event;
}

bool resend_made_pending(const struct resend_id *id, const struct key_state *state)
{
    return id->digest_size && state->kind == KEY_PENDING &&
           bytes_equal(newest_send(state).digest, digest_bytes(id));
}

/* A send that made no timer has left no trace in the key's entry. */
static bool may_have_own_entry(const struct resend_id *id, const struct key_state *state,
                               const struct key_event *newest, const struct schedule *schedule,
                               uint64_t now_ms)
{
    uint64_t bits = history_digest_bits(digest_bytes(id));
    return state->timer.business_key.size == 0 || schedule_has_ended(schedule) ||
           (schedule->keep && (state->kind == KEY_PENDING || state->history.size)) ||
           (newest->earlier_until_ms > now_ms && (newest->earlier_digests & bits) == bits);
}

enum status resends_find(struct core *core, const struct topic *topic, const struct resend_id *id,
                         const struct key_state *state, const struct schedule *schedule,
                         struct key_event *first, struct error *error)
{
    *first = (struct key_event){0};
    /* While the first is pending, DUE_IF_PENDING decides. But an import that is run again must
     * neither restart its delays nor undo a move. */
    if (!id->digest_size || !topic ||
        (resend_made_pending(id, state) && (schedule->keep || !id->lasting)))
        return STATUS_OK;

    uint64_t now_ms = clock_wall_ms(core->clock);
    struct key_event found = newest_send(state);
    if (!found.remembers_ms || !bytes_equal(found.digest, digest_bytes(id))) {
        if (!may_have_own_entry(id, state, &found, schedule, now_ms))
            return STATUS_OK;
        struct index_key name;
        struct bytes value;
        TRY(key_overlay_get(&core->key_overlay,
                            key_history_name(&name, topic->id, INDEX_RESEND,
                                             state->timer.business_key, digest_bytes(id)),
                            &value, error));
        key_event_take(&value, &found);
    }
    if (key_event_resend_end_ms(&found) > now_ms)
        *first = found;
    return STATUS_OK;
}

void resend_id_add_to(const struct core *core, const struct resend_id *id, struct bytes unique_key,
                      struct key_event *event)
{
    if (!id->digest_size)
        return;
    event->digest = digest_bytes(id);
    event->remembers_ms = max_u64(RESEND_ID_MS, id->lasting ? core->settings->retention_ms : 0);
    if (!bytes_equal(id->id, unique_key))
        event->id = id->id;
}
