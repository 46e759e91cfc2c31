#include "store/catalog/setting_versions.h"

#include "store/catalog/catalog_groups.h"

enum {
    SECTION_TAG = RECORD_SETTING_VERSION
};

static struct setting_version *find(const struct setting_versions *versions, struct bytes key)
{
    struct setting_version *entry;
    HASH_FIND(hh, versions->entries, key.data, (unsigned)key.size, entry);
    return entry;
}

static void forget(struct setting_versions *versions, struct setting_version *entry)
{
    HASH_DELETE(hh, versions->entries, entry);
    disown(entry->key);
    free(entry);
}

static void put(struct setting_versions *versions, struct bytes key, uint64_t version,
                uint64_t logged_at)
{
    struct setting_version *entry = NEW(struct setting_version);
    *entry = (struct setting_version){own(key), version, .logged_at = logged_at};
    struct setting_version *old = find(versions, key);
    if (old || HASH_COUNT(versions->entries) == SETTING_VERSIONS_MAX)
        forget(versions, old ? old : versions->entries);
    HASH_ADD_KEYPTR(hh, versions->entries, entry->key.data, (unsigned)entry->key.size, entry);
    versions->highest = max_u64(versions->highest, version);
}

void setting_versions_deinit(struct setting_versions *versions)
{
    while (versions->entries)
        forget(versions, versions->entries);
}

void setting_versions_apply(struct setting_versions *versions, const struct record *record)
{
    put(versions, record->entry_name, record->version, record->position + record->size);
}

uint64_t setting_versions_find(const struct setting_versions *versions, struct bytes key)
{
    const struct setting_version *entry = find(versions, key);
    return entry ? entry->version : 0;
}

const struct setting_version *setting_versions_after(const struct setting_versions *versions,
                                                     uint64_t position)
{
    if (!versions->entries)
        return NULL;
    const UT_hash_table *table = versions->entries->hh.tbl;
    const struct setting_version *first = NULL;
    for (const struct setting_version *entry =
             CONTAINER_OF(table->tail, struct setting_version, hh);
         entry && entry->logged_at > position; entry = entry->hh.prev)
        first = entry;
    return first;
}

void setting_versions_encode(struct buffer *out, const struct setting_versions *versions)
{
    if (!versions->entries)
        return;
    pack_u8(out, SECTION_TAG);
    pack_u32(out, HASH_COUNT(versions->entries));
    HASH_EACH (entry, versions->entries) {
        pack_counted(out, entry->key, 2);
        pack_u64(out, entry->version);
        pack_u64(out, entry->logged_at);
    }
}

void setting_versions_decode(struct unpacker *in, struct setting_versions *versions)
{
    if (!in->rest.size || in->rest.data[0] != SECTION_TAG)
        return;
    unpack_u8(in);
    for (uint32_t left = unpack_u32(in); left > 0 && !in->failed; left--) {
        struct bytes key = unpack_counted(in, 2);
        uint64_t version = unpack_u64(in);
        uint64_t logged_at = unpack_u64(in);
        in->failed |= key.size == 0;
        if (!in->failed)
            put(versions, key, version, logged_at);
    }
}
