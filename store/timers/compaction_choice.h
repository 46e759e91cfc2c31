/* compaction_choice.h: which segments to compact next, by the rules in compaction.h. */
#pragma once

#include "store/timers/compaction.h"

struct compaction_order {
    uint32_t tier; /* of the output */
    bool may_copy; /* the disk has room for it */
};

/* Marks the inputs of the most urgent compaction as `compacting`; false if none is due. Sets
 * `*again_ms` as compaction_start does. */
bool compaction_choose(struct compaction *compaction, uint64_t now_ms,
                       struct compaction_order *order, uint64_t *again_ms);

/* That fraction of the narrowest bucket's width, but at least a second. */
uint64_t compaction_rest_ms(const struct compaction *compaction, uint64_t per_bucket);
