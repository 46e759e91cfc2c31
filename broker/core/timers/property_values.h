/* property_values.h: reads the value of one scheduling property. Every refusal is STATUS_INVALID,
 * and quotes the property. */
#pragma once

#include "base/error.h"
#include "proto/model/properties.h"

/* "NAME=VALUE `why`", with `fix` as the hint. */
enum status property_refuse(struct property property, const char *why, const char *fix,
                            struct error *error);

/* For a value that another module has refused. */
enum status property_blame(struct property property, struct error *error);

/* One that is absent has no name. */
static inline bool property_is_given(struct property property)
{
    return property.name.size > 0;
}

/* Whether its value is that word, in any case. */
static inline bool property_says(struct property property, const char *word)
{
    return bytes_equal_any_case(bytes_trim(property.value), bytes_of_text(word));
}

enum status property_read_integer(struct property property, const char *fix, int64_t *value,
                                  struct error *error);

/* Leaves `*duration_ms` alone if the property is absent. `fix` states the range. */
enum status property_read_duration(struct property property, uint64_t min_ms, uint64_t max_ms,
                                   const char *fix, uint64_t *duration_ms, struct error *error);

/* Appends nothing for 0. */
void property_write_duration(struct buffer *out, struct bytes name, uint64_t duration_ms);
