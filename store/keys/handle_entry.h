/* handle_entry.h: the entries of the key index by which a handle finds a timer that has changed
 * broker groups. The group that gave the timer away says where to, and the group that took it says
 * where it is stored. */
#pragma once

#include "store/format/moves.h"
#include "store/keys/keys.h"

/* How long after its due time a timer that does not repeat can still be found in this way. */
#define HANDLE_ENTRY_MS (90 * DAY_MS)

struct handle_entry {
    uint32_t moves; /* as in struct timer_home; 0 if there is no entry */

    struct bytes taker; /* empty if the timer has not been given on */
    uint64_t sequence;  /* of the batch in which it was */
    uint64_t until_ms;  /* from then on the taker may have forgotten it, and must not be asked */

    struct timer_key key; /* otherwise: where it was stored */
    struct bytes business_key;
};

/* Builds the entry's index key in `name`. Only the broker name and the origin of `home` count. */
struct bytes handle_entry_name(struct index_key *name, uint32_t topic, struct timer_home home,
                               uint32_t epoch);

/* A marker says that none of a broker group's entries is missing. It is the entry of a handle that
 * the group can never issue. A rebuild of the index does not bring it back. */
struct bytes handle_entry_marker_name(struct index_key *name, uint32_t topic, struct bytes group);
struct bytes handle_entry_marker_value(void);
bool handle_entry_sets_marker(const struct record *record);

/* Points into `value`, which may be empty. */
struct handle_entry handle_entry_decode(struct bytes value);

/* Whether `a` tells of a later state of the timer than `b` does. */
bool handle_entry_is_later(struct handle_entry a, struct handle_entry b);

/* Gives `sink` the entry for a timer that has a home. It sets `moves` and `until_ms`. */
void handle_entry_set(struct key_sink *sink, uint32_t topic, uint64_t due_ms,
                      const struct timer *timer, struct handle_entry entry);
