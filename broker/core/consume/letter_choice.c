#include "broker/core/consume/letter_choice.h"

#include "proto/model/properties.h"

static bool has_key(struct bytes properties, struct bytes key)
{
    for (struct bytes keys = properties_find(properties, BYTES(PROPERTY_KEYS)); keys.size;)
        if (bytes_equal(bytes_split(&keys, ' '), key))
            return true;
    return bytes_equal(properties_find(properties, BYTES(PROPERTY_DUE_FIRED_KEY)), key);
}

static bool has_id_among(struct bytes properties, struct bytes ids)
{
    struct bytes id = properties_find(properties, BYTES(PROPERTY_UNIQUE_KEY));
    for (struct unpacker in = {.rest = ids}; in.rest.size && !in.failed;)
        if (bytes_equal(unpack_counted(&in, 1), id))
            return true;
    return false;
}

bool letter_choice_takes(const struct letter_choice *choice, const struct record *letter)
{
    if (choice->key.size)
        return has_key(letter->message.properties, choice->key);
    if (choice->ids.size)
        return has_id_among(letter->message.properties, choice->ids);
    return letter_choice_next(choice, letter->offset) == letter->offset;
}

uint64_t letter_choice_next(const struct letter_choice *choice, uint64_t offset)
{
    uint64_t next = choice->offset_count ? NEVER : offset;
    for (size_t i = 0; i < choice->offset_count; i++)
        if (choice->offsets[i] >= offset)
            next = min_u64(next, choice->offsets[i]);
    return next;
}
