#include "broker/core/timers/rate_claims.h"

#include "broker/core/timers/topic_timers.h"
#include "proto/model/placement.h"

/* A claim is a hash of the topic's name, and a list of them is sorted. A collision can only make a
 * topic slower. */
enum {
    CLAIM_BYTES = 4
};

static int compare_claims(const void *a, const void *b)
{
    return memcmp(a, b, CLAIM_BYTES);
}

void rate_claims_write(struct buffer *out, const struct window *window)
{
    size_t start = out->size;
    HASH_EACH (near, window->topics)
        if (topic_timers_claims_rate(window, near))
            pack_u32(out, (uint32_t)placement_hash(near->topic->name));
    if (out->size > start)
        qsort(out->data + start, (out->size - start) / CLAIM_BYTES, CLAIM_BYTES, compare_claims);
}

uint64_t rate_claims_notice_ms(const struct core *core)
{
    /* Two heartbeats between masters. */
    return list_empty(&core->topology.groups)
               ? 0
               : min_u64(core->settings->failover_timeout_ms / 4, 2 * SECOND_MS);
}

static bool may_claim(const struct topology_group *group, const struct topic *topic)
{
    uint8_t claim[CLAIM_BYTES];
    pack_u32(&BUFFER_OVER(claim), (uint32_t)placement_hash(topic->name));
    size_t count = group->claims.size / CLAIM_BYTES;
    return !group->claims_known ||
           (count && bsearch(claim, group->claims.data, count, CLAIM_BYTES, compare_claims));
}

struct pacer_share rate_claims_share(const struct core *core, const struct topic *topic)
{
    struct pacer_share share = {.sharers = 1};
    TOPOLOGY_EACH (group, &core->topology)
        if (may_claim(group, topic)) {
            share.sharers++;
            share.rank += strcmp(group->name, core->settings->broker_name) < 0;
        }
    return share;
}
