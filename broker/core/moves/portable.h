/* portable.h: rewrites timers and entries of the key index so that they make sense in another
 * broker group. Whatever names a place in this group's log gains this group's name. */
#pragma once

#include "store/format/moves.h"
#include "store/keys/keys.h"

/* Set the first three fields and zero the rest. */
struct portable {
    struct bytes self;
    struct bytes taker;
    uint32_t topic_id;
    struct buffer name; /* scratch, as are the rest */
    struct buffer value;
    struct buffer events;
};

void portable_deinit(struct portable *portable);

/* Each result lasts until the next call. */
struct batch_item portable_timer(struct portable *portable, struct timer_key key,
                                 struct bytes value);
struct batch_item portable_entry(struct portable *portable, struct key_entry entry);
