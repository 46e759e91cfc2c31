#include "store/keys/handle_entry.h"

enum {
    NAME_BYTES_MAX = 20 + MEMBER_NAME_BYTES_MAX,
    VALUE_BYTES_MAX = 32 + MEMBER_NAME_BYTES_MAX + BUSINESS_KEY_BYTES_MAX
};

struct bytes handle_entry_name(struct index_key *name, uint32_t topic, struct timer_home home,
                               uint32_t epoch)
{
    uint8_t bytes[NAME_BYTES_MAX];
    struct buffer rest = BUFFER_OVER(bytes);
    pack_u64(&rest, home.origin.id);
    pack_u64(&rest, home.origin.due_ms);
    pack_u32(&rest, epoch);
    buffer_append(&rest, bytes_head(home.broker_name, MEMBER_NAME_BYTES_MAX));
    return index_key_of(name, topic, INDEX_HANDLE, buffer_bytes(&rest));
}

struct bytes handle_entry_marker_name(struct index_key *name, uint32_t topic, struct bytes group)
{
    return handle_entry_name(name, topic, (struct timer_home){.broker_name = group}, 0);
}

struct bytes handle_entry_marker_value(void)
{
    static const uint8_t stored_nowhere[19] = {[1] = 1}; /* one move, no taker, a zero timer key */
    return bytes_of(stored_nowhere, sizeof(stored_nowhere));
}

bool handle_entry_sets_marker(const struct record *record)
{
    struct index_key space;
    struct bytes start = handle_entry_marker_name(&space, record->topic, (struct bytes){0});
    return record->type == RECORD_KEY_ENTRY &&
           bytes_start_with(record->entry_name, bytes_after(start, sizeof(record->topic)));
}

static void entry_codec(struct codec *codec, struct handle_entry *entry)
{
    CODEC(codec, entry->moves, 2);
    codec_counted(codec, &entry->taker, 1);
    if (entry->taker.size) {
        CODEC(codec, entry->sequence, 8);
        CODEC(codec, entry->until_ms, 8);
        return;
    }
    timer_key_codec(codec, &entry->key);
    codec_rest(codec, &entry->business_key);
}

struct handle_entry handle_entry_decode(struct bytes value)
{
    struct handle_entry entry = {0};
    struct codec codec = codec_reader(value);
    entry_codec(&codec, &entry);
    bool valid = !codec.in.failed && entry.business_key.size <= BUSINESS_KEY_BYTES_MAX;
    return valid ? entry : (struct handle_entry){0};
}

/* Within one move, the timer is first given and then taken. */
bool handle_entry_is_later(struct handle_entry a, struct handle_entry b)
{
    return a.moves != b.moves ? a.moves > b.moves : !a.taker.size && b.taker.size;
}

void handle_entry_set(struct key_sink *sink, uint32_t topic, uint64_t due_ms,
                      const struct timer *timer, struct handle_entry entry)
{
    struct timer_home home = timer_home_decode(timer->home);
    entry.moves = home.moves;
    entry.until_ms = timer->repeats ? NEVER : due_ms + HANDLE_ENTRY_MS;
    uint8_t bytes[VALUE_BYTES_MAX];
    struct buffer value = BUFFER_OVER(bytes);
    struct codec codec = codec_writer(&value);
    entry_codec(&codec, &entry);

    struct index_key name;
    sink->set(sink, handle_entry_name(&name, topic, home, timer->epoch), buffer_bytes(&value),
              entry.until_ms);
}
