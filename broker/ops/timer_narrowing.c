#include "broker/ops/timer_narrowing.h"

static enum status check_text(const char *name, struct bytes text, size_t size_max,
                              struct error *error)
{
    if (text.data && (text.size == 0 || text.size > size_max))
        return error_set(error, STATUS_INVALID, "%s must have 1 to %zu bytes, and has %zu", name,
                         size_max, text.size);
    return STATUS_OK;
}

enum status timer_filter_of(const struct core *core, const struct narrowing *narrowing,
                            struct timer_filter *filter, struct error *error)
{
    TRY(check_text("prefix", narrowing->prefix, BUSINESS_KEY_BYTES_MAX, error));
    TRY(check_text("tag", narrowing->tag, SEARCH_TAG_BYTES_MAX, error));
    *filter = (struct timer_filter){narrowing->prefix, narrowing->tag, narrowing->from_ms,
                                    narrowing->until_ms > STORED_NUMBER_MAX ? NEVER
                                                                            : narrowing->until_ms};
    if (narrowing->has_within)
        filter->until_ms =
            clock_wall_ms(core->clock) + min_u64(narrowing->within_ms, STORED_NUMBER_MAX) + 1;
    return STATUS_OK;
}
