#include "broker/core/send_share.h"

#include "broker/core/core.h"

bool send_share_admit(struct core *core, struct bytes topic_name, struct send_permit *permit)
{
    if (core->serve_state != SERVE_ACTIVE)
        return false;
    const struct topic *topic = catalog_topic_named(&core->store.catalog, topic_name);
    struct key_overlay *key_overlay = &core->key_overlay;
    *permit = (struct send_permit){
        .topic = topic ? topic->id : 0,
        .log_end = store_end(&core->store),
        .key_changes = key_overlay_change_count(key_overlay),
    };
    struct backlog_level key_changes = {key_overlay_change_count(key_overlay),
                                        store_dispatched(&core->store)};
    permit->granted = fair_share_admits(&key_overlay->changes, key_changes, permit->topic) &&
                      backpressure_share_admits_send(&core->backpressure, permit->topic);
    return permit->granted;
}

void send_share_charge(struct core *core, const struct send_permit *permit)
{
    if (!permit->granted)
        return;
    uint64_t end = store_end(&core->store);
    backpressure_charge_send(&core->backpressure, permit->topic, end - permit->log_end);
    fair_share_charge(&core->key_overlay.changes, permit->topic,
                      minus_u64(key_overlay_change_count(&core->key_overlay), permit->key_changes),
                      end);
}
