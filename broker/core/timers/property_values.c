#include "broker/core/timers/property_values.h"

#include "base/units.h"

enum status property_refuse(struct property property, const char *why, const char *fix,
                            struct error *error)
{
    error_set(error, STATUS_INVALID, "%s=%s %s", bytes_show(property.name).text,
              bytes_show(property.value).text, why);
    return error_hint(error, "%s", fix);
}

enum status property_blame(struct property property, struct error *error)
{
    error_wrap(error, "%s=%s is not valid", bytes_show(property.name).text,
               bytes_show(property.value).text);
    return error->status = STATUS_INVALID;
}

enum status property_read_integer(struct property property, const char *fix, int64_t *value,
                                  struct error *error)
{
    return bytes_to_i64(property.value, value)
               ? STATUS_OK
               : property_refuse(property, "is not an integer of 64 bits", fix, error);
}

enum status property_read_duration(struct property property, uint64_t min_ms, uint64_t max_ms,
                                   const char *fix, uint64_t *duration_ms, struct error *error)
{
    if (!property_is_given(property))
        return STATUS_OK;
    if (units_parse_duration(property.value, duration_ms, error) != STATUS_OK)
        return property_blame(property, error);
    if (*duration_ms < min_ms || *duration_ms > max_ms)
        return property_refuse(property, "is out of range", fix, error);
    return STATUS_OK;
}

void property_write_duration(struct buffer *out, struct bytes name, uint64_t duration_ms)
{
    if (duration_ms)
        properties_append(out, name, bytes_of_text(units_show_duration(duration_ms).text));
}
