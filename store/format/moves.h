/* moves.h: the stored layouts by which keys and timers move between broker groups. All of them need
 * FORMAT_LEVEL_2. docs/internals/moves.md explains how they are used.
 *
 * Each codec points into the bytes that it decodes. */
#pragma once

#include "store/format/record.h"

enum {
    MEMBER_NAME_BYTES_MAX = 64,
    MEMBERS_MAX = 256, /* drained broker groups included */
};

/* It only ever rises, so two lists are merged by taking the higher. Stored: never renumber. */
enum member_state {
    MEMBER_UNKNOWN = 0,
    MEMBER_JOINED = 1,   /* it owns keys of the topics that are made from now on */
    MEMBER_BALANCED = 2, /* it is to own keys of every topic */
    MEMBER_DRAINING = 3, /* it is to own nothing */
    MEMBER_DRAINED = 4,  /* it has left the cluster */
};

/* One broker group of the cluster. A list of them is stored end to end, in the order of names. */
struct member {
    struct bytes name;
    enum member_state state;
    struct bytes heir; /* from MEMBER_DRAINING on: the group that gets what has no key */
    uint64_t sequence; /* of the last batch taken from it; in a group's own entry, given by it */
};

void member_codec(struct codec *codec, struct member *member);
bool members_are_valid(struct bytes members);

/* The keys of one topic that are still to pass between this broker group and another. They pass in
 * the order of memcmp. A list of these is stored end to end. */
struct handover {
    struct bytes peer;
    bool gives;        /* otherwise this group takes */
    bool all_given;    /* only the acknowledgement of the last batch is missing */
    struct bytes next; /* the keys before this one have passed */
};

void handover_codec(struct codec *codec, struct handover *handover);

/* The last change of a topic's key owners, as far as this broker group has got with it. */
struct key_move {
    uint32_t generation; /* how many changes there have been */
    struct bytes previous_owners;
    struct bytes handovers; /* empty once this group has done its part */
};

void key_move_codec(struct codec *codec, struct key_move *move);
bool key_move_is_valid(struct bytes value);

/* `value` must be valid. An empty one gives zeros. */
struct key_move key_move_decode(struct bytes value);

/* What a timer keeps of the broker group that issued its handle, once it has left that group. */
struct timer_home {
    struct bytes broker_name;
    uint32_t topic_id;
    struct timer_key origin;
    uint32_t moves; /* how many times it has changed groups */
};

void timer_home_codec(struct codec *codec, struct timer_home *home);
bool timer_home_is_valid(struct bytes value);

/* `value` must be valid, or come from the key index. */
struct timer_home timer_home_decode(struct bytes value);

/* Keys with all that belongs to them, or a part of whatever else a draining group holds. */
struct batch {
    uint64_t sequence; /* rises with each batch of the giver. 0 only asks if the taker is ready */
    struct bytes giver;
    struct bytes taker;
    struct bytes topic_name;
    uint32_t generation;
    bool of_keys;       /* it has every key that the taker gets, in this range: */
    struct bytes from;  /* inclusive */
    struct bytes until; /* exclusive; empty for no end */
    struct bytes items;
};

/* A pending timer or, if `timer` is empty, an entry of the key index. */
struct batch_item {
    struct bytes timer;
    uint64_t time_ms;  /* when the timer is due, or the entry expires */
    struct bytes name; /* without the topic's id */
    struct bytes value;
};

void batch_codec(struct codec *codec, struct batch *batch);
void batch_item_codec(struct codec *codec, struct batch_item *item);
bool batch_is_valid(struct bytes value);

/* `value` must be valid. An empty one gives zeros. */
struct batch batch_decode(struct bytes value);

/* For RECORD_MEMBERS, RECORD_KEY_OWNERS, RECORD_OUTBOX and RECORD_KEY_ENTRY. */
void move_record_codec(struct codec *codec, struct record *record);
bool move_record_is_valid(const struct record *record);

/* As memcmp orders them, a prefix first. */
static inline bool key_before(struct bytes a, struct bytes b)
{
    return bytes_compare(a, b) < 0;
}

/* An empty `until` is no end. */
static inline bool key_in_range(struct bytes key, struct bytes from, struct bytes until)
{
    return !key_before(key, from) && (!until.size || key_before(key, until));
}
