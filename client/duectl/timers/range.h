/* range.h: a range of timers, in a request and in a sentence. */
#pragma once

#include "client/duectl/rpc/admin.h"

/* How a command changes a range. */
enum range_mode {
    RANGE_ASK_FIRST, /* ask for confirmation; refuse without a terminal */
    RANGE_AT_ONCE,
    RANGE_DRY_RUN,
};

/* A request's fields. Those that range_fields_add appends point into it, so it must not move. */
struct range_fields {
    struct field items[10];
    size_t count;
    struct digits digits[2];
};

static inline void range_fields_push(struct range_fields *fields, const char *name,
                                     struct bytes value)
{
    ASSERT(fields->count < COUNT_OF(fields->items));
    fields->items[fields->count++] = (struct field){bytes_of_text(name), value};
}

/* Appends what narrows the range; at most four fields. */
void range_fields_add(struct range_fields *fields, const struct range *range);

/* Whether any of RANGE_OPTIONS is given. */
bool range_is_given(const struct invocation *invocation);

/* For a broker that has ignored the prefix or the tag. */
enum due_status range_fail_unsupported(struct due_error *error);

/* "3 timers in orders, due before ..." */
void range_print(FILE *stream, const char *topic, const struct range *range, uint64_t count);

/* Asks "Cancel 3 timers in orders?", with `verb` in lower case and `past` as its past participle.
 * Refuses if there is no terminal. */
enum due_status range_confirm(const char *verb, const char *past, const char *topic,
                              const struct range *range, uint64_t count, struct due_error *error);
