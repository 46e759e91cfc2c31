/* members.h: the broker groups of the cluster, as this group's log has them.
 *
 * A member is never forgotten and its state only rises, so masters spread the list by merging each
 * other's copies, in any order. etcd only brings news of a group and says where its master is. */
#pragma once

#include "broker/core/core.h"
#include "store/format/moves.h"

_Static_assert((int)MEMBER_NAME_BYTES_MAX == (int)SETTINGS_NAME_BYTES_MAX, "a member is a group");

/* Declares the struct member `each`, and visits every one of a valid list. `break` does not end it.
 */
#define MEMBERS_EACH(each, members)                                                                \
    for (struct bytes each##_rest = (members); each##_rest.size;)                                  \
        for (struct member each = members_pop(&each##_rest); (each).state; (each).state = 0)

struct member members_pop(struct bytes *members);

static inline struct bytes core_name(const struct core *core)
{
    return bytes_of_text(core->settings->broker_name);
}

static inline struct bytes core_members(const struct core *core)
{
    return core->store.catalog.members;
}

/* Zeros if it is not a member. The result lasts until the next append. */
struct member member_named(const struct core *core, struct bytes name);

/* The group that answers for `name`: itself or, if it has been drained, its heir. */
struct bytes member_successor(const struct core *core, struct bytes name);

/* Whether the two lists have the same members in the same states. */
bool members_agree(struct bytes ours, struct bytes theirs);

/* Sets REASON_WRONG_GROUP, with the successor of `name` as the subject. The message is `what`,
 * followed by that group's name. */
enum status members_redirect(const struct core *core, struct bytes name, const char *what,
                             struct error *error);

/* The rest append, and need format level 2. */

/* Logs whatever `theirs`, a valid list, adds to this group's. */
void members_merge(struct core *core, struct bytes theirs);
void members_raise(struct core *core, struct member member);

/* Logs the member's `sequence`. It closes an atomic group of records. */
void members_set_sequence(struct core *core, struct bytes name, uint64_t sequence);
