/* catalog.h: the metadata that results from applying the log: topics, queues, timer counts, and
 * consumer groups with their settings, subscriptions, interests, offsets and locks. Here, "group"
 * always means a consumer group.
 *
 * There are two catalogs. The event loop applies each record to its own as it appends it, so that
 * every decision sees all earlier ones. The dispatch thread applies committed records to the other,
 * which is what a checkpoint saves. Outside this module both are read-only, except for the fields
 * marked as not logged. */
#pragma once

#include "base/error.h"
#include "base/hash.h"
#include "store/catalog/epoch_history.h"
#include "store/catalog/fired_watermark.h"
#include "store/catalog/queue.h"
#include "store/catalog/setting_versions.h"

struct timer_counts {
    uint64_t accepted;
    uint64_t finished;
    uint64_t cancelled;
    uint64_t replaced;
    uint64_t expired;
    uint64_t dropped; /* lost to damage; in the totals, also those deleted with their topic */
    uint64_t taken;   /* from other broker groups */
    uint64_t given;   /* to them */
};

static inline uint64_t timer_counts_pending(const struct timer_counts *counts)
{
    return counts->accepted - counts->finished - counts->cancelled - counts->replaced -
           counts->expired - counts->dropped + counts->taken - counts->given;
}

/* Starts the name of a topic that the broker keeps for itself. No client's name can. */
#define INTERNAL_TOPIC_PREFIX "."

struct topic {
    uint32_t id; /* never reused */
    struct bytes name;
    bool internal; /* clients must neither see nor name it */
    struct topic_config config;
    /* The broker groups among which its business keys are divided, joined by commas. Empty means
     * this broker group alone. */
    struct bytes key_owners;
    struct bytes key_move; /* an encoded struct key_move, once any of its timers may have moved */
    /* RocketMQ's attribute message.type, which is only reported to its tools; 0 if it is not set.
     * Setting it needs format level 2. */
    uint64_t message_type;
    struct topic_controls controls;
    ARRAY(struct queue) queues; /* as many as it has ever had */
    struct timer_counts counts;
    fired_watermark fired;
    uint64_t moved_tokens_ms; /* when the last token that a RECORD_CANCEL_TOKEN moved expires */
    uint64_t repeat_fired_ms; /* the latest time at which a repeat has fired or expired */
    UT_hash_handle hh;
    UT_hash_handle by_name;
};

/* Whether its timers may have to wait past their time, because an operator wants it. */
static inline bool topic_holds_timers(const struct topic *topic)
{
    return topic->controls.paused || topic->controls.rate;
}

struct queue_id {
    uint32_t topic;
    uint32_t queue;
};

static inline bool queue_id_equal(struct queue_id a, struct queue_id b)
{
    return a.topic == b.topic && a.queue == b.queue;
}

struct group_offset {
    struct queue_id id;
    uint64_t offset;
    uint64_t changed_at; /* the log position after its record, if that is since start-up */
    bool reset;          /* no consumer has committed since an operator set it */
    /* How far a consumer has been served; NEVER if none has since start-up, or since the reset. Not
     * logged: the event loop writes it itself. */
    uint64_t pulled;
    uint32_t open_count; /* in an in-flight topic: the messages that open pops hold */
    UT_hash_handle hh;
};

struct subscription {
    struct bytes topic_name; /* the topic need not exist */
    enum filter_kind filter_kind;
    struct bytes expression;
    uint64_t version;
    UT_hash_handle hh;
};

struct topic_mode {
    struct bytes topic_name; /* the topic need not exist */
    struct request_mode mode;
    UT_hash_handle hh;
};

struct queue_lock {
    struct queue_id id;
    struct bytes holder;
    uint64_t renewed_ms; /* monotonic. Not logged: the event loop writes it itself */
    UT_hash_handle hh;
};

struct group_interest {
    uint32_t topic;
    struct interest interest;
    UT_hash_handle hh;
};

struct group {
    uint32_t id; /* rises in order of creation */
    struct bytes name;
    struct subscription *subscriptions;
    struct group_offset *offsets;
    struct group_settings settings;
    struct topic_mode *modes;
    struct queue_lock *locks;
    struct group_interest *interests;
    struct group_control control;
    struct settled_queue *settled; /* settled.h */
    struct open_pop *open_pops;    /* open_pops.h */
    uint64_t pop_count;            /* how many open pops it has ever had */
    uint64_t open_retry_count;     /* their messages that had been delivered before */
    uint64_t expired_count;        /* messages that had expired when its consumers came to them */
    /* The definition of the callback that a request has made under this name, or empty. It holds
     * secrets, so it is never shown. The store does not look inside. */
    struct bytes callback;

    /* Not logged. Dispatch finds these as it expires messages, and tells the event loop. */
    uint64_t held_count;    /* messages past retention that are kept for it; an estimate */
    uint64_t dropped_count; /* messages that were deleted while it was owed them */
    UT_hash_handle hh;
};

/* Zeroed, it is empty. */
struct catalog {
    enum format_level raised_format; /* 0 until a RECORD_FORMAT; see catalog_format_level */
    epoch_history epochs;
    uint32_t last_topic_id;
    uint32_t last_group_id;
    struct timer_counts totals;
    struct timer_counts client_totals; /* without internal topics: the ones to report */
    struct topic *topics;              /* by id, and listed in that order */
    struct topic *topics_by_name;
    struct group *groups;
    struct bytes members; /* the cluster's broker groups, as in store/format/moves.h */
    struct bytes outbox;  /* an encoded struct batch; empty if none is under way */
    struct setting_versions setting_versions;

    size_t internal_topic_count;
    size_t queue_count;
    size_t subscription_count;
    size_t expression_bytes;
    size_t offset_count;
    size_t mode_count;
    size_t lock_count;
    size_t interest_count;
    size_t settled_range_count;
    size_t open_pop_bytes;       /* the memory of all open pops */
    uint64_t open_message_bytes; /* the records of the messages that they hold */
    uint64_t callback_changes;   /* since start-up: rises when one is made, changed or deleted */
};

void catalog_deinit(struct catalog *catalog);

static inline uint32_t catalog_epoch(const struct catalog *catalog)
{
    return catalog->epochs.count ? ARRAY_LAST(&catalog->epochs)->epoch : 0;
}

static inline enum format_level catalog_format_level(const struct catalog *catalog)
{
    return catalog->raised_format ? catalog->raised_format : FORMAT_LEVEL_1;
}

/* False, having changed nothing, if the record cannot follow those before it. */
bool catalog_apply(struct catalog *catalog, const struct record *record);

struct log_scan;

/* Reads the scan's next record, as log_scan_next does, and applies it. */
enum status catalog_replay(struct catalog *catalog, struct log_scan *scan, uint64_t end,
                           struct record *record, struct error *error);

/* NULL means none. By name, an internal topic is found only by the call for those. */
struct topic *catalog_topic(const struct catalog *catalog, uint32_t id);
struct topic *catalog_topic_named(const struct catalog *catalog, struct bytes name);
struct topic *catalog_internal_topic(const struct catalog *catalog, struct bytes name);
struct queue *catalog_queue(const struct catalog *catalog, struct queue_id id);
struct group *catalog_group(const struct catalog *catalog, struct bytes name);
struct subscription *group_subscription(const struct group *group, struct bytes topic_name);
struct group_offset *group_offset(const struct group *group, struct queue_id id);
struct group_offset *catalog_offset(const struct catalog *catalog, struct bytes group,
                                    struct queue_id id);
struct topic_mode *group_mode(const struct group *group, struct bytes topic_name);
struct group_interest *group_interest(const struct group *group, uint32_t topic);
struct queue_lock *group_lock(const struct group *group, struct queue_id id);

/* Everything but the queues' recent entries, in the layout of the catalog's format level. Decoding
 * needs that level and an empty catalog, and after a failure leaves one that can only be freed. */
void catalog_encode(struct buffer *out, const struct catalog *catalog);
void catalog_decode(struct unpacker *in, enum format_level level, struct catalog *catalog);

/* Copies what catalog_encode would save, into an empty catalog. */
void catalog_copy(struct catalog *to, const struct catalog *from);
