#include "broker/ops/send_options.h"

#include "proto/model/limits.h"

/* Adds nothing if there is no value. */
static enum status add_text(struct buffer *out, struct bytes name, struct bytes value,
                            struct error *error)
{
    if (!properties_can_hold(name) || !properties_can_hold(value))
        return error_set(error, STATUS_INVALID,
                         "\"%s\" holds the byte 1 or 2, which RocketMQ's messages cannot carry",
                         bytes_show(properties_can_hold(name) ? value : name).text);
    if (out->size + name.size + value.size > SENT_PROPERTIES_BYTES_MAX)
        return error_set(error, STATUS_INVALID, "a message's properties have at most %d bytes",
                         SENT_PROPERTIES_BYTES_MAX);
    if (value.size)
        properties_append(out, name, value);
    return STATUS_OK;
}

/* Such a property would overrule the options, or make the message something else. */
static bool is_reserved(struct bytes name)
{
    static const char *const names[] = {PROPERTY_DELAY_LEVEL, PROPERTY_START_DELIVER, PROPERTY_TAGS,
                                        PROPERTY_UNIQUE_KEY, PROPERTY_TRANSACTION};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (bytes_equal(name, bytes_of_text(names[i])))
            return true;
    return bytes_start_with(name, BYTES("DUE_")) || bytes_start_with(name, BYTES("TIMER_"));
}

static enum status add_own(struct buffer *out, struct property property, struct error *error)
{
    if (is_reserved(property.name)) {
        error_set(error, STATUS_INVALID, "the property %s is reserved",
                  bytes_show(property.name).text);
        return error_hint(error, "use members such as delay, key, tag and id");
    }
    if (!property.name.size || !property.value.size)
        return error_set(error, STATUS_INVALID,
                         "the property \"%s\" needs a name, and a string that is not empty",
                         bytes_show(property.name).text);
    return add_text(out, property.name, property.value, error);
}

enum status send_options_write(const struct send_options *options, struct buffer *out,
                               struct error *error)
{
    if (options->due.kind == DUE_AFTER)
        properties_append_i64(out, BYTES(PROPERTY_DELAY_MS), options->due.ms);
    if (options->due.kind == DUE_AT)
        properties_append_i64(out, BYTES(PROPERTY_DELIVER_MS), options->due.ms);
    if (options->has_times)
        properties_append_i64(out, BYTES(PROPERTY_DUE_TIMES), options->times);
    if (options->keep && options->if_pending.size)
        return error_set(error, STATUS_INVALID, "give only one of keep and ifPending");
    TRY(add_text(out, BYTES(PROPERTY_DUE_IF_PENDING),
                 options->keep ? BYTES("keep") : options->if_pending, error));
    TRY(add_text(out, BYTES(PROPERTY_DUE_KEY), options->key, error));
    TRY(add_text(out, BYTES(PROPERTY_DUE_EVERY), options->every, error));
    TRY(add_text(out, BYTES(PROPERTY_DUE_CRON), options->cron, error));
    TRY(add_text(out, BYTES(PROPERTY_DUE_ZONE), options->zone, error));
    TRY(add_text(out, BYTES(PROPERTY_DUE_START), options->start, error));
    TRY(add_text(out, BYTES(PROPERTY_DUE_UNTIL), options->until, error));
    TRY(add_text(out, BYTES(PROPERTY_DUE_MISSED), options->missed, error));
    TRY(add_text(out, BYTES(PROPERTY_DUE_JITTER), options->jitter, error));
    TRY(add_text(out, BYTES(PROPERTY_DUE_EXPIRE), options->expire, error));
    TRY(add_text(out, BYTES(PROPERTY_UNIQUE_KEY), options->id, error));
    TRY(add_text(out, BYTES(PROPERTY_TAGS), options->tag, error));
    for (size_t i = 0; i < options->property_count; i++)
        TRY(add_own(out, options->properties[i], error));
    return STATUS_OK;
}
