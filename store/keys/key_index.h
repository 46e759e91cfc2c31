/* key_index.h: the interface to the on-disk map of business keys and cancel tokens. rocks/
 * implements it on RocksDB, and the simulator replaces it.
 *
 * It needs no write-ahead log. After a crash it holds every batch up to some point no earlier than
 * the last flush, and replaying the CommitLog writes the rest again. Until its first batch it costs
 * nothing, and has nothing on the disk. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct key_entry {
    struct bytes key;
    struct bytes value;
    uint64_t expires_ms;
};

struct key_visitor {
    /* The entry is borrowed for the call. Return false to make this visit the last. */
    bool (*visit)(struct key_visitor *visitor, struct key_entry entry);
};

struct key_index {
    /* From any thread. Appends the value, which is never empty, or nothing if there is none. */
    enum status (*get)(struct key_index *index, struct bytes key, struct buffer *value,
                       struct error *error);
    /* From any thread. Visits the entries from the key `first` on, in the order of memcmp.
     * `first` is not read after the first visit has begun. */
    enum status (*scan)(struct key_index *index, struct bytes first, struct key_visitor *visitor,
                        struct error *error);
    /* From any thread. Roughly the size of all keys and values. */
    uint64_t (*estimate_bytes)(struct key_index *index);

    /* The rest are for the dispatch thread. These three copy their arguments into a batch. */

    /* From the wall time `expires_ms` on, which may be NEVER, the entry may vanish. So may one that
     * event_counter_is_surplus names. */
    void (*put)(struct key_index *index, struct bytes key, struct bytes value, uint64_t expires_ms);
    void (*remove)(struct key_index *index, struct bytes key);
    /* From `first` up to, but not including, `end`, in the order of memcmp. */
    void (*remove_range)(struct key_index *index, struct bytes first, struct bytes end);

    /* Makes the batch visible, all at once. After a failure the batch is still there. */
    enum status (*apply)(struct key_index *index, struct error *error);
    /* Makes all that has been applied durable. The saver's thread may call it instead. */
    enum status (*flush)(struct key_index *index, struct error *error);
    /* Durably empties it, even if it is damaged. Only while no other thread uses it. */
    enum status (*clear)(struct key_index *index, struct error *error);
};
