/* group_records.h: the fields of the records about a consumer group that format level 2 adds. */
#pragma once

#include "store/format/timer.h"

enum {
    POP_RECORD_MESSAGES_MAX = 32
};

/* What the receipts of one pop share, with its in-flight topic. It is a hash key, so it has no
 * padding. */
struct pop_key {
    uint64_t popped_ms;
    uint32_t serial;
    uint32_t inflight_topic;
};

/* Where a popped message is. */
struct popped_message {
    uint64_t offset;
    uint64_t position;
    uint32_t size;
};

/* A RECORD_POP has all but `lost`. A RECORD_RELEASE has `key`, `held` and `lost`. */
struct pop_record {
    struct pop_key key;
    uint32_t held; /* a bit for each message that it puts in flight, or takes out */
    bool lost;     /* they could not be read again */
    uint32_t source_topic;
    uint32_t source_queue;
    bool uncounted;        /* running out of time uses up no retry */
    uint64_t due_ms;       /* when the invisible time ends */
    uint64_t oldest_ms;    /* when the first message entered its queue */
    struct bytes messages; /* each through popped_message_codec */
};

/* What an operator has set for a group, besides RocketMQ's settings. */
struct group_control {
    bool paused;             /* its pulls and pops get nothing */
    uint64_t backoff_ms;     /* before the first retry; 0 to go by the delay levels */
    uint64_t backoff_max_ms; /* it doubles for each further retry up to this; 0 for the default */
};

/* A RECORD_SETTLE: the group is done with `count` messages from the record's offset on, although
 * its own offset has not reached them. */
struct settlement {
    uint64_t count;
    bool expired;
};

void popped_message_codec(struct codec *codec, struct popped_message *message);
size_t pop_record_count(const struct pop_record *pop);

void pop_record_codec(struct codec *codec, struct pop_record *pop);
void release_record_codec(struct codec *codec, struct pop_record *pop);
void group_control_codec(struct codec *codec, struct group_control *control);
void settlement_codec(struct codec *codec, struct settlement *settlement);
