#include "store/catalog/catalog_moves.h"

#include "store/catalog/catalog_groups.h"
#include "store/format/moves.h"
#include "store/keys/keys.h"

enum {
    SECTION_TAG = RECORD_MEMBERS
};

static void replace(struct bytes *owned, struct bytes value)
{
    struct bytes copy = value.size ? own(value) : (struct bytes){0};
    disown(*owned);
    *owned = copy;
}

bool catalog_apply_to_moves(struct catalog *catalog, struct topic *topic,
                            const struct record *record)
{
    if (record->type == RECORD_MEMBERS) {
        replace(&catalog->members, record->value);
        return true;
    }
    if (!catalog->members.size)
        return false;
    if (record->type == RECORD_OUTBOX) {
        replace(&catalog->outbox, record->value);
        return true;
    }
    if (topic && record->type == RECORD_KEY_OWNERS) {
        replace(&topic->key_owners, record->key_owners);
        replace(&topic->key_move, record->value);
    }
    if (topic && record->type == RECORD_KEY_ENTRY &&
        record->entry_name.data[0] == INDEX_CANCEL_TOKEN)
        topic->moved_tokens_ms = max_u64(topic->moved_tokens_ms, record->expires_ms);
    return topic;
}

static void counts_codec(struct codec *codec, struct timer_counts *counts)
{
    CODEC(codec, counts->given, 8);
    CODEC(codec, counts->taken, 8);
}

void catalog_encode_moves(struct buffer *out, const struct catalog *catalog)
{
    if (!catalog->members.size)
        return;
    struct codec codec = codec_writer(out);
    struct timer_counts totals = catalog->totals;
    pack_u8(out, SECTION_TAG);
    pack_counted(out, catalog->members, 4);
    pack_counted(out, catalog->outbox, 4);
    counts_codec(&codec, &totals);
    HASH_EACH (topic, catalog->topics) {
        if (!topic->key_move.size)
            continue;
        pack_u32(out, topic->id);
        pack_counted(out, topic->key_move, 4);
        counts_codec(&codec, &topic->counts);
    }
    pack_u32(out, 0);
}

void catalog_decode_moves(struct unpacker *in, struct catalog *catalog)
{
    if (!in->rest.size || in->rest.data[0] != SECTION_TAG)
        return;
    struct codec codec = codec_reader(bytes_after(in->rest, 1));
    replace(&catalog->members, unpack_counted(&codec.in, 4));
    replace(&catalog->outbox, unpack_counted(&codec.in, 4));
    counts_codec(&codec, &catalog->totals);
    /* Internal topics do not move. */
    catalog->client_totals.given = catalog->totals.given;
    catalog->client_totals.taken = catalog->totals.taken;
    bool valid = members_are_valid(catalog->members) &&
                 (!catalog->outbox.size || batch_is_valid(catalog->outbox));

    for (uint32_t id; valid && (id = unpack_u32(&codec.in));) {
        struct topic *topic = catalog_topic(catalog, id);
        struct bytes key_move = unpack_counted(&codec.in, 4);
        valid = topic && key_move_is_valid(key_move);
        if (valid) {
            replace(&topic->key_move, key_move);
            counts_codec(&codec, &topic->counts);
        }
    }
    *in = valid ? codec.in : (struct unpacker){.failed = true};
}
