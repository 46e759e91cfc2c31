/* settings_pages.c: the answers to REQUEST_DUE_SETTINGS. A page is
 *
 *   {"items": [...], "next": where the next begins, "isLast": true or false, "nonce": N} */
#include "broker/core/store_view.h"
#include "broker/forward/settings_sync.h"
#include "broker/ops/shared_settings.h"

enum {
    PAGE_ITEMS_MAX = 100 /* a callback's definition may have 60 KB */
};

#define FIRST_GROUP ((int64_t)1 << 32) /* as a place in the list, with the id added */

/* Another master's log may have other records at the same positions, after a forced promotion. */
static int64_t nonce_of(const struct catalog *catalog)
{
    return catalog->epochs.count ? (int64_t)(ARRAY_LAST(&catalog->epochs)->nonce >> 1) : 0;
}

static json_t *page_of(const struct core *core, json_t *items, int64_t next, bool is_last)
{
    return json_pack("{sosIsbsI}", "items", items, "next", (json_int_t)next, "isLast", is_last,
                     "nonce", (json_int_t)nonce_of(core_catalog(core)));
}

json_t *settings_page_of_unversioned(const struct core *core, int64_t from)
{
    json_t *items = json_array();
    HASH_EACH (topic, core_catalog(core)->topics) {
        if (json_array_size(items) >= PAGE_ITEMS_MAX)
            return page_of(core, items, topic->id, false);
        if (topic->id >= from && !topic->internal)
            shared_settings_list_topic(core, topic, items);
    }
    HASH_EACH (group, core_catalog(core)->groups) {
        if (json_array_size(items) >= PAGE_ITEMS_MAX)
            return page_of(core, items, FIRST_GROUP + group->id, false);
        if (FIRST_GROUP + group->id >= from)
            shared_settings_list_group(core, group, items);
    }
    return page_of(core, items, 0, true);
}

json_t *settings_page_of_changes(const struct core *core, int64_t from, int64_t nonce)
{
    const struct catalog *catalog = core_catalog(core);
    json_t *items = json_array();
    uint64_t next = nonce == nonce_of(catalog) ? (uint64_t)from : 0;
    const struct setting_version *entry = setting_versions_after(&catalog->setting_versions, next);
    for (; entry && json_array_size(items) < PAGE_ITEMS_MAX; entry = entry->hh.next) {
        json_t *item = shared_settings_item(core, entry);
        if (item)
            json_array_append_new(items, item);
        next = entry->logged_at;
    }
    return page_of(core, items, (int64_t)next, !entry);
}
