#include "store/keys/recent_keys.h"

enum {
    SET_SLOTS = 8,
    SET_BYTES = SET_SLOTS * sizeof(uint64_t), /* one line of the CPU cache */
    SIZE_SHIFT = 40,
    TAG_SHIFT = 52,
};

#define POSITION_MASK (((uint64_t)1 << SIZE_SHIFT) - 1)

/* The pages take no memory until a key lands in them, which memset would spoil. */
void recent_keys_init(struct recent_keys *recent, size_t budget_bytes)
{
    size_t set_count = min_u64(1 + budget_bytes / SET_BYTES, UINT32_MAX);
    uint8_t *memory = memory_zeroed(set_count + 1, SET_BYTES);
    void *aligned = memory + SET_BYTES - (uintptr_t)memory % SET_BYTES;
    *recent = (struct recent_keys){aligned, set_count, memory};
}

void recent_keys_deinit(struct recent_keys *recent)
{
    free(recent->memory);
}

static _Atomic uint64_t *set_of(const struct recent_keys *recent, uint64_t hash)
{
    return &recent->slots[((hash >> 32) * recent->set_count >> 32) * SET_SLOTS];
}

static bool has_tag(uint64_t slot, uint64_t hash)
{
    return slot && (slot ^ hash << TAG_SHIFT) >> TAG_SHIFT == 0;
}

/* How far before `position` the slot's record lies. */
static uint64_t age_of(uint64_t slot, uint64_t position)
{
    return slot ? (position - slot) & POSITION_MASK : UINT64_MAX;
}

void recent_keys_prefetch(const struct recent_keys *recent, uint64_t hash)
{
    __builtin_prefetch((const void *)set_of(recent, hash));
}

void recent_keys_note(struct recent_keys *recent, uint64_t hash, struct extent record)
{
    _Atomic uint64_t *set = set_of(recent, hash);
    bool fits = record.size > 0 && record.size <= RECENT_RECORD_BYTES_MAX;
    uint64_t noted =
        hash << TAG_SHIFT | record.size << SIZE_SHIFT | (record.offset & POSITION_MASK);

    size_t oldest = 0;
    uint64_t oldest_age = 0;
    for (size_t i = 0; i < SET_SLOTS; i++) {
        uint64_t slot = atomic_load_explicit(&set[i], memory_order_relaxed);
        if (has_tag(slot, hash)) {
            atomic_store_explicit(&set[i], fits ? noted : 0, memory_order_release);
            return;
        }
        uint64_t age = age_of(slot, record.offset);
        oldest = age > oldest_age ? i : oldest;
        oldest_age = max_u64(age, oldest_age);
    }
    if (fits)
        atomic_store_explicit(&set[oldest], noted, memory_order_release);
}

struct extent recent_keys_find(const struct recent_keys *recent, uint64_t hash, uint64_t log_end)
{
    const _Atomic uint64_t *set = set_of(recent, hash);
    for (size_t i = 0; i < SET_SLOTS; i++) {
        uint64_t slot = atomic_load_explicit(&set[i], memory_order_acquire);
        if (has_tag(slot, hash))
            return (struct extent){log_end - age_of(slot, log_end),
                                   slot >> SIZE_SHIFT & RECENT_RECORD_BYTES_MAX};
    }
    return (struct extent){0};
}
