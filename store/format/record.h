/* record.h: one change, as the CommitLog holds it. A record states an outcome that the master has
 * already decided, so replaying it involves no choice.
 *
 *   | u64 checksum of the rest | u32 whole size | u8 type | u8 more | fields of that type |
 *
 * The checksum is bound to the record's position. record.c gives the fields, in order. */
#pragma once

#include "store/format/group_records.h"
#include "store/format/level.h"
#include "store/format/timer.h"

enum {
    RECORD_HEADER_BYTES = 14,
    RECORD_BYTES_MAX = 8 * 1024 * 1024,
    CANCEL_TOKEN_BYTES_MAX = 512
};

/* Stored: never renumber. */
enum record_type {
    RECORD_MARK = 1, /* begins each write, and proves that all before it had been synced */
    RECORD_MESSAGE = 2,
    RECORD_SCHEDULE = 3,
    RECORD_FIRE = 4, /* the whole message; it also marks the timer as done */
    RECORD_CANCEL = 5,
    RECORD_TOPIC = 6, /* creates a topic, or changes its topic_config */
    RECORD_TOPIC_DELETE = 7,
    RECORD_GROUP = 8, /* creates a consumer group, or changes its settings */
    RECORD_GROUP_DELETE = 9,
    RECORD_SUBSCRIBE = 10,
    RECORD_OFFSET = 11,
    RECORD_POP = 28,           /* this and the next three: format level 2 */
    RECORD_RELEASE = 29,       /* popped messages are acknowledged, or become timers */
    RECORD_GROUP_CONTROL = 30, /* a consumer group's pause and back-off */
    RECORD_SETTLE = 31,
    RECORD_END = 12,          /* a no-op, which can close an atomic group of records */
    RECORD_CANCEL_TOKEN = 13, /* saves a cancel token whose key a new timer takes over */
    RECORD_EPOCH = 14,        /* a node becomes the master */
    RECORD_REQUEST_MODE = 15,
    RECORD_LOCK = 16,            /* a queue has a new holder in a group, or none */
    RECORD_FORMAT = 17,          /* raises the format level */
    RECORD_INTEREST = 18,        /* format level 2 */
    RECORD_KEY_EVENTS = 19,      /* for a key's history, or a resend id; format level 2 */
    RECORD_TOPIC_CONTROLS = 24,  /* format level 2 */
    RECORD_CALLBACK = 34,        /* format level 2: sets or clears a consumer group's callback */
    RECORD_SETTING_VERSION = 36, /* format level 2: see catalog/setting_versions.h */
    RECORD_MEMBERS = 39,         /* this and the next three: format level 2; see moves.h */
    RECORD_KEY_OWNERS = 40,      /* a topic's key owners, and its struct key_move */
    RECORD_OUTBOX = 41,          /* the batch that is on its way to another broker group, or none */
    RECORD_KEY_ENTRY = 42,       /* sets an entry of the key index */
    RECORD_VOID = 63, /* a salvage puts it where records were lost. It cannot be replayed */
};

/* In lower case. */
const char *record_type_name(enum record_type type);

/* One node's uninterrupted time as the master. Only that node writes the log from `start` until the
 * next entry. So two logs that share an entry are identical up to where it ends in either. */
struct epoch_entry {
    uint32_t epoch;
    uint64_t nonce; /* a master that restarts may keep its epoch, but never this */
    uint64_t start;
};

struct topic_config {
    uint32_t read_queues;
    uint32_t write_queues;
    uint32_t permissions; /* PERMISSION_* */
};

/* How an operator has a topic's timers released. Zeros are the defaults. */
struct topic_controls {
    uint64_t paused;
    uint64_t rate;        /* timers a second, for the whole cluster; 0 for no limit */
    uint64_t expire_ms;   /* for a message without DUE_EXPIRE; 0 for never */
    uint64_t released_ms; /* when it last stopped being paused or limited */
};

struct group_settings {
    uint32_t may_consume;
    uint32_t may_broadcast;
    uint32_t notifies;     /* its members are told when they change */
    uint32_t retry_queues; /* with none, a failed message is a dead letter at once */
    uint32_t retries_max;  /* unless the consumer states its own limit */

    uint32_t from_min; /* this and `timeout_minutes` are only reported to RocketMQ's tools */
    uint32_t orderly;  /* its gRPC consumers pop in order */
    uint32_t timeout_minutes;
};

#define GROUP_SETTINGS_DEFAULT                                                                     \
    {                                                                                              \
        .may_consume = true, .may_broadcast = true, .notifies = true, .retry_queues = 1,           \
        .retries_max = 16, .from_min = true, .timeout_minutes = 15                                 \
    }

/* How a group that leaves the choice to the broker consumes a topic. */
struct request_mode {
    bool pops;
    uint32_t shared_with; /* how many other members' queues each also pops; 0 for all */
};

/* Stored: never renumber. */
enum interest_state {
    INTEREST_READING = 1,      /* the group is owed the topic's messages until it commits them */
    INTEREST_BROADCASTING = 2, /* it is owed nothing */
    INTEREST_ABANDONED = 3,    /* it has not read the topic for 30 days */
};

/* How a consumer group reads one topic. */
struct interest {
    enum interest_state state;
    uint64_t time_ms; /* of its last read, to the hour; or when it was abandoned */
    /* When it last read with another filter than its subscription's; 0 if not in the last 30 days.
     * While this is set, it is owed every message. */
    uint64_t other_filter_ms;
};

/* Why a timer stopped being pending without firing. Stored: never renumber. */
enum cancel_reason {
    CANCEL_BY_HANDLE = 0,
    CANCEL_REPLACED = 1,
    CANCEL_BY_KEY = 2,
    CANCEL_LOST = 3,    /* it fell due, and damage had left no copy of it */
    CANCEL_EXPIRED = 4, /* its turn to fire came too late. Format level 2 */
    CANCEL_GIVEN = 5,   /* to another broker group. Format level 2 */
};

/* How long a cancel token lasts. Until then, repeating a successful cancel succeeds again. */
#define CANCEL_TOKEN_MS HOUR_MS

/* Stored: never renumber. */
enum filter_kind {
    FILTER_TAGS = 0,
    FILTER_SQL = 1
};

/* Each type uses a few of these fields. Byte strings are borrowed. */
struct record {
    enum record_type type;
    bool more;         /* atomic with the next record: recovery keeps both or neither */
    uint64_t position; /* set by encoding and decoding, as is the size */
    uint32_t size;

    uint32_t topic;
    struct bytes topic_name;
    struct topic_config config;
    struct bytes key_owners; /* as in struct topic */
    uint64_t message_type;   /* as in struct topic */
    struct topic_controls controls;
    struct epoch_entry epoch_entry;
    enum format_level format_level;

    uint32_t queue;
    uint64_t offset;
    uint64_t time_ms;
    uint32_t tag_hash;
    struct message message;

    struct timer_key key;
    struct bytes timer; /* the encoded timer */
    struct bytes business_key;
    bool repeats;           /* a firing that is not the last, and the schedule that follows it */
    uint64_t held_until_ms; /* of a firing, which is late only after this. Not stored */
    enum cancel_reason reason;
    struct bytes cancel_token; /* identifies the cancel request, so that a repeat of it succeeds */
    /* Encoded key events: those of a RECORD_KEY_EVENTS, which are about `history_key`, or those
     * that a firing or a cancel leaves for its business key. They need format level 2. */
    struct bytes history;
    struct bytes history_key;

    bool taken;              /* of a schedule: the timer comes from another broker group */
    struct bytes value;      /* of the four records of moves.h */
    struct bytes entry_name; /* an index key, without the topic's id; or a setting's key */
    uint64_t expires_ms;

    struct bytes group;
    bool reset; /* of an offset: an operator has set it */
    enum filter_kind filter_kind;
    struct bytes expression;
    uint64_t version;
    struct group_settings settings;
    union {
        struct pop_record pop;
        struct group_control group_control;
        struct settlement settlement;
    };
    struct request_mode mode;
    struct interest interest;
    struct bytes callback; /* as in struct group */
    struct bytes holder;   /* a client's id */
    struct bytes padding;
};

/* Appends the record, which will be at `position` of the log. */
void record_encode(struct buffer *out, struct record *record, uint64_t position, uint64_t salt);

/* The size that a header of RECORD_HEADER_BYTES states; 0 if no record can have it. */
size_t record_measure(const uint8_t *header);

/* The header's `more` flag, before the checksum has been checked. */
static inline bool record_says_more(const uint8_t *header)
{
    return header[RECORD_HEADER_BYTES - 1];
}

/* Whether a header is plausible enough to try its checksum, when searching damaged bytes. */
static inline bool record_is_likely(const uint8_t *header)
{
    return header[RECORD_HEADER_BYTES - 1] <= 1 && header[RECORD_HEADER_BYTES - 2] <= RECORD_VOID &&
           record_measure(header);
}

/* Decodes the record that starts `bytes`. False unless it is whole, was written at `position`, and
 * keeps to the limits that a broker does. */
bool record_decode(struct bytes bytes, uint64_t position, uint64_t salt, struct record *record);

/* Decodes, without the checksum, a record that has passed record_decode before. */
void record_reread(struct bytes bytes, uint64_t position, struct record *record);

bool topic_config_is_valid(struct topic_config config);

void topic_config_codec(struct codec *codec, struct topic_config *config);
/* Four tagged fields, from `first_tag` on. */
void topic_controls_codec(struct codec *codec, uint8_t first_tag, struct topic_controls *controls);
void group_settings_codec(struct codec *codec, struct group_settings *settings);
void request_mode_codec(struct codec *codec, struct request_mode *mode);
void interest_codec(struct codec *codec, struct interest *interest);
void epoch_entry_codec(struct codec *codec, struct epoch_entry *epoch_entry);
