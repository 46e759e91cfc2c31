#include "broker/remoting/delivered_properties.h"

#include "proto/model/expiry.h"
#include "proto/model/properties.h"
#include "proto/model/system_names.h"
#include "proto/remoting/codes.h"

enum {
    NUMBER_DIGITS_MAX = sizeof("-9223372036854775808")
};

/* All that the broker adds to a message, most important first. */
static const struct bytes added_names[] = {
    BYTES_INIT(PROPERTY_UNIQUE_KEY),    BYTES_INIT(PROPERTY_CHECK_TIMES),
    BYTES_INIT(PROPERTY_DUE_FIRED_KEY), BYTES_INIT(PROPERTY_RETRY_TOPIC),
    BYTES_INIT(PROPERTY_REAL_TOPIC),    BYTES_INIT(PROPERTY_REAL_QUEUE),
    BYTES_INIT(PROPERTY_DELIVER_MS),    BYTES_INIT(PROPERTY_FIRED_LEVEL),
    BYTES_INIT(PROPERTY_DELAY_LEVEL),   BYTES_INIT(PROPERTY_CLUSTER),
    BYTES_INIT(PROPERTY_ORIGIN_ID),     BYTES_INIT(PROPERTY_FIRST_POP),
    BYTES_INIT(PROPERTY_REGION),        BYTES_INIT(PROPERTY_EXPIRES_MS),
    BYTES_INIT(PROPERTY_POP_PLACE),
};

static bool is_added(struct bytes name)
{
    for (size_t i = 0; i < COUNT_OF(added_names); i++)
        if (bytes_equal(name, added_names[i]))
            return true;
    return false;
}

/* The separator after the last value is optional, so it is not counted. */
static void append_if_it_fits(struct buffer *out, struct bytes name, struct bytes value)
{
    if (value.size && out->size + name.size + 1 + value.size <= PROPERTIES_BYTES_MAX)
        properties_append(out, name, value);
}

static void shorten(struct buffer *properties)
{
    struct bytes all = buffer_bytes(properties);
    struct buffer kept = {0};

    /* These all fit, since a send with more is refused. */
    struct bytes rest = all;
    for (struct property property; properties_next(&rest, &property);)
        if (!is_added(property.name))
            append_if_it_fits(&kept, property.name, property.value);
    for (size_t i = 0; i < COUNT_OF(added_names); i++)
        append_if_it_fits(&kept, added_names[i], properties_find(all, added_names[i]));

    properties->size = 0;
    buffer_append(properties, bytes_head(buffer_bytes(&kept), PROPERTIES_BYTES_MAX));
    buffer_deinit(&kept);
}

/* The stored properties that decide what is added. Each is empty if it is absent. */
struct deciding {
    struct bytes cluster, region, fired_level, due_ms;
};

static struct deciding find_deciding(struct bytes rest)
{
    struct deciding found = {0};
    for (struct property property; properties_next(&rest, &property);) {
        if (bytes_equal(property.name, BYTES(PROPERTY_CLUSTER)))
            found.cluster = property.value;
        else if (bytes_equal(property.name, BYTES(PROPERTY_REGION)))
            found.region = property.value;
        else if (bytes_equal(property.name, BYTES(PROPERTY_FIRED_LEVEL)))
            found.fired_level = property.value;
        else if (bytes_equal(property.name, BYTES(PROPERTY_DELIVER_MS)))
            found.due_ms = property.value;
    }
    return found;
}

static void append_level(struct buffer *out, int64_t level, struct bytes due_ms)
{
    properties_append_i64(out, BYTES(PROPERTY_DELAY_LEVEL), level);
    uint8_t text[2 * NUMBER_DIGITS_MAX + 1];
    struct buffer marker = BUFFER_OVER(text);
    buffer_append_decimal(&marker, level);
    buffer_append(&marker, BYTES("@"));
    buffer_append(&marker, bytes_head(due_ms, NUMBER_DIGITS_MAX));
    properties_append(out, BYTES(PROPERTY_FIRED_LEVEL), buffer_bytes(&marker));
}

void delivered_properties_write(struct buffer *out, struct bytes stored, const char *cluster)
{
    struct deciding found = find_deciding(stored);
    int64_t level;
    out->size = 0;
    /* A half message has its properties as they were sent, so its marker is not a bare level. */
    if (found.fired_level.size && bytes_to_i64(found.fired_level, &level)) {
        properties_copy_without(out, stored, BYTES(PROPERTY_FIRED_LEVEL));
        append_level(out, level, found.due_ms);
    } else {
        buffer_append(out, stored);
    }
    /* A reply needs the cluster, and a consumer's trace the region. They are the same on every
     * message, so they are not stored. */
    if (found.cluster.size == 0)
        properties_append(out, BYTES(PROPERTY_CLUSTER), bytes_of_text(cluster));
    if (found.region.size == 0)
        properties_append(out, BYTES(PROPERTY_REGION), BYTES(REGION));
    if (out->size > PROPERTIES_BYTES_MAX)
        shorten(out);
}
