#include "client/duectl/timers/import_row.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/base64.h"
#include "base/time/cron.h"
#include "base/time/instant.h"
#include "client/duectl/output/error_convert.h"
#include "client/duectl/output/instant.h"
#include "client/duectl/timers/schedule_rules.h"
#include "client/duectl/timers/timer_json.h"
#include "client/lib/arguments.h"
#include "proto/model/limits.h"
#include "proto/model/properties.h"
#include "proto/remoting/codes.h"

void import_row_deinit(struct import_row *row)
{
    zones_deinit(&row->zones);
    json_decref(row->object);
    buffer_deinit(&row->cron);
    buffer_deinit(&row->body);
    buffer_deinit(&row->packed);
    free(row->properties.items);
}

/* ---- Members ---- */

static json_t *get(json_t *object, const char *name)
{
    json_t *value = json_object_get(object, name);
    return json_is_null(value) ? NULL : value;
}

/* An integer is taken as its digits. Leaves `*text` alone if the member is absent or empty. */
static enum due_status get_text(json_t *object, const char *name, const char **text,
                                struct due_error *error)
{
    json_t *value = get(object, name);
    if (json_is_integer(value)) {
        value = json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
        json_object_set_new(object, name, value);
    }
    if (!value)
        return DUE_OK;
    if (!json_is_string(value) || strlen(json_string_value(value)) != json_string_length(value))
        return fail(error, DUE_INVALID, "%s is not a string, or holds a NUL",
                    bytes_show(bytes_of_text(name)).text);
    if (json_string_length(value))
        *text = json_string_value(value);
    return DUE_OK;
}

/* A fraction rounds up, if `rounds`, and is otherwise refused. */
static bool to_integer(const json_t *value, bool rounds, int64_t *number)
{
    if (json_is_string(value))
        return bytes_to_i64(
            bytes_trim(bytes_of(json_string_value(value), json_string_length(value))), number);
    *number = json_integer_value(value);
    double real = json_real_value(value);
    if (!json_is_real(value) || real < -0x1p53 || real > 0x1p53)
        return json_is_integer(value);
    int64_t whole = (int64_t)real;
    *number = whole + ((double)whole < real);
    return rounds || (double)whole == real;
}

/* Leaves `*number` alone if the member is absent. */
static enum due_status get_integer(json_t *object, const char *name, int64_t least, int64_t most,
                                   int64_t *number, struct due_error *error)
{
    const json_t *value = get(object, name);
    if (value && (!to_integer(value, false, number) || *number < least || *number > most))
        return fail(error, DUE_INVALID, "%s is not an integer from %" PRId64 " to %" PRId64, name,
                    least, most);
    return DUE_OK;
}

/* Leaves `*instant_ms` alone if the member is absent. */
static enum due_status get_instant(struct import_row *row, const char *name, uint64_t *instant_ms,
                                   struct due_error *error)
{
    const json_t *value = get(row->object, name);
    struct instant_zones zones = {
        .database = &row->zones,
        .default_zone = row->time_zone,
        .no_zone_hint = "or name the zone of all such times with --zone, like --zone UTC",
        .is_end = strcmp(name, "until") == 0,
    };
    struct error cause;
    int64_t number;
    if (!value)
        return DUE_OK;
    if (json_is_string(value)) {
        struct bytes text = bytes_of(json_string_value(value), json_string_length(value));
        if (instant_parse(text, &zones, instant_ms, &cause) != STATUS_OK)
            return fail_value(error, &cause, name);
    } else if (to_integer(value, true, &number) && number > 0) {
        *instant_ms = (uint64_t)number;
        if (instant_check_ms(number, &cause) != STATUS_OK)
            return fail_value(error, &cause, name);
    } else {
        return fail(error, DUE_INVALID, "%s is neither milliseconds since 1970 nor a date and time",
                    name);
    }
    return DUE_OK;
}

static enum due_status get_due(struct import_row *row, const char *name, uint64_t *due_ms,
                               struct due_error *error)
{
    DUE_TRY(get_instant(row, name, due_ms, error));
    return *due_ms ? schedule_rules_check_due(*due_ms, name, error) : DUE_OK;
}

/* Leaves `*duration_ms` alone if the member is absent. */
static enum due_status get_duration(json_t *object, const char *name, uint64_t *duration_ms,
                                    struct due_error *error)
{
    const char *text = NULL;
    struct error cause;
    DUE_TRY(get_text(object, name, &text, error));
    if (text && units_parse_duration(bytes_of_text(text), duration_ms, &cause) != STATUS_OK)
        return fail_value(error, &cause, name);
    if (text && *duration_ms > AHEAD_MS_MAX)
        return fail(error, DUE_INVALID, "%s is over 10 years", name);
    return DUE_OK;
}

/* Sets `*index` to the place of the member's word in `words`, which are parted by ", ". Leaves it
 * alone if the member is absent. */
static enum due_status get_choice(json_t *object, const char *name, const char *words,
                                  uint64_t *index, struct due_error *error)
{
    const json_t *value = get(object, name);
    const char *text = json_is_boolean(value) ? json_is_true(value) ? "true" : "false" : NULL;
    if (!text)
        DUE_TRY(get_text(object, name, &text, error));
    if (!text)
        return DUE_OK;
    struct bytes rest = bytes_of_text(words);
    for (*index = 0; rest.size; ++*index)
        if (bytes_equal_any_case(bytes_trim(bytes_split(&rest, ',')),
                                 bytes_trim(bytes_of_text(text))))
            return DUE_OK;
    return fail(error, DUE_INVALID, "%s is \"%s\", and not one of %s", name,
                bytes_show(bytes_of_text(text)).text, words);
}

/* ---- The message ---- */

static enum due_status read_topic(struct import_row *row, struct due_error *error)
{
    row->topic = row->topic_for_all;
    if (!row->topic)
        DUE_TRY(get_text(row->object, "topic", &row->topic, error));
    if (row->topic)
        return arguments_check_name("topic", row->topic, TOPIC_BYTES_MAX, error);
    fail(error, DUE_INVALID, "it has no topic");
    fail_hint(error, "give one for all lines with --topic");
    return DUE_INVALID;
}

static enum due_status read_due(struct import_row *row, struct due_message *message,
                                struct due_error *error)
{
    uint64_t other_ms = 0;
    DUE_TRY(get_due(row, "due", &message->due_ms, error));
    DUE_TRY(get_due(row, "dueMs", &other_ms, error));
    if (message->due_ms && other_ms && message->due_ms != other_ms)
        return fail(error, DUE_INVALID, "due and dueMs disagree");
    row->due_ms = message->due_ms = max_u64(message->due_ms, other_ms);
    if (!message->due_ms && !message->every_ms && !message->cron)
        return fail(error, DUE_INVALID, "it has no due time: due and dueMs are missing or null");
    return DUE_OK;
}

/* Tells the broker the line's cronDialect, by the prefix that an expression has for that. Where it
 * changes nothing the prefix is left out, since a broker of an older release would refuse it. */
static enum due_status read_cron_dialect(struct import_row *row, struct due_message *message,
                                         struct due_error *error)
{
    const char *dialect = NULL;
    DUE_TRY(get_text(row->object, "cronDialect", &dialect, error));
    if (!dialect)
        return DUE_OK;
    if (!message->cron)
        return fail(error, DUE_INVALID, "cronDialect needs cron");

    struct bytes text = bytes_of_text(message->cron);
    struct cron cron;
    struct error cause;
    if (cron_parse(text, &cron, &cause) == STATUS_OK) {
        bool agrees = strcasecmp(dialect, cron_dialect_name(cron.dialect)) == 0;
        if (agrees && cron_check_unambiguous(text, &cause) == STATUS_OK)
            return DUE_OK;
        if (cron.names_dialect)
            return fail(error, DUE_INVALID,
                        "cronDialect and the expression's own dialect disagree");
    }
    row->cron.size = 0;
    buffer_printf(&row->cron, CRON_DIALECT_PREFIX "%s %s", dialect, message->cron);
    message->cron = (const char *)row->cron.data;
    return DUE_OK;
}

static enum due_status read_repeat(struct import_row *row, struct due_message *message,
                                   struct due_error *error)
{
    const char *every = NULL;
    int64_t times = 0;
    DUE_TRY(get_text(row->object, "every", &every, error));
    DUE_TRY(get_text(row->object, "cron", &message->cron, error));
    DUE_TRY(get_text(row->object, "zone", &message->zone, error));
    DUE_TRY(get_integer(row->object, "times", 1, INT64_MAX, &times, error));
    message->times = (uint64_t)times;
    if (every) {
        struct error cause;
        if (units_parse_duration(bytes_of_text(every), &message->every_ms, &cause) != STATUS_OK)
            return fail_value(error, &cause, "every");
        DUE_TRY(schedule_rules_check_interval(message->every_ms, "every", error));
    }
    DUE_TRY(read_cron_dialect(row, message, error));
    return schedule_rules_check_together(message, "", error);
}

static enum due_status read_bounds(struct import_row *row, struct due_message *message,
                                   struct due_error *error)
{
    DUE_TRY(get_due(row, "start", &message->start_ms, error));
    DUE_TRY(get_instant(row, "until", &message->until_ms, error));
    DUE_TRY(get_choice(row->object, "missed", "one, all", &message->missed, error));
    if ((message->start_ms || message->until_ms || message->missed) && !message->every_ms &&
        !message->cron)
        return fail(error, DUE_INVALID, "start, until and missed need a repeat, such as every");
    if (message->until_ms && message->until_ms < message->start_ms)
        return fail(error, DUE_INVALID, "until is before start");
    return DUE_OK;
}

/* A row's own ifPending overrules --keep. Both count only in a row that has a key, so that a whole
 * column can hold the same word. */
static enum due_status read_if_pending(struct import_row *row, struct due_message *message,
                                       struct due_error *error)
{
    uint64_t choice = row->keep ? DUE_KEEP : DUE_REPLACE;
    DUE_TRY(get_choice(row->object, "ifPending", "replace, keep, update", &choice, error));
    message->if_pending = message->key ? choice : DUE_REPLACE;
    return DUE_OK;
}

static enum due_status read_properties(struct import_row *row, struct due_message *message,
                                       struct due_error *error)
{
    json_t *properties = get(row->object, "properties");
    if (properties && !json_is_object(properties))
        return fail(error, DUE_INVALID, "properties is not an object");
    row->properties.count = 0;
    const char *name;
    json_t *value;
    json_object_foreach (properties, name, value) {
        struct due_property property = {name, ""};
        DUE_TRY(schedule_rules_check_property(name, error));
        DUE_TRY(get_text(properties, name, &property.value, error));
        ARRAY_PUSH(&row->properties, property);
    }
    uint64_t jittered = 0;
    DUE_TRY(get_choice(row->object, "jittered", "false, true, f, t", &jittered, error));
    if (jittered % 2)
        ARRAY_PUSH(&row->properties, {PROPERTY_DUE_JITTERED, "true"});
    message->properties = row->properties.items;
    message->property_count = row->properties.count;
    return DUE_OK;
}

static enum due_status read_body(struct import_row *row, struct bytes *body,
                                 struct due_error *error)
{
    const json_t *plain = get(row->object, "body");
    const json_t *encoded = get(row->object, "bodyBase64");
    if (plain && encoded)
        return fail(error, DUE_INVALID, "it has both body and bodyBase64");
    if (!json_object_get(row->object, "body") && !json_object_get(row->object, "bodyBase64"))
        return fail(error, DUE_INVALID, "it has no body");
    row->body.size = 0;
    const json_t *given = plain ? plain : encoded;
    struct bytes rest = bytes_of(json_string_value(given), json_string_length(given));
    if (json_is_integer(plain)) {
        buffer_append_decimal(&row->body, json_integer_value(plain));
    } else if (given && !json_is_string(given)) {
        fail(error, DUE_INVALID, "its body is not a string");
        fail_hint(error, "cast it to text, so that it arrives byte for byte");
        return DUE_INVALID;
    } else if (plain) {
        buffer_append(&row->body, rest);
    } else {
        while (rest.size) /* databases break Base64 into lines */
            if (!base64_decode(&row->body, bytes_trim(bytes_split(&rest, '\n')), BASE64_STANDARD))
                return fail(error, DUE_INVALID, "bodyBase64 is not Base64");
    }
    *body = buffer_bytes(&row->body);
    return DUE_OK;
}

static enum due_status pack_message(struct import_row *row, struct due_error *error)
{
    struct due_message message = DUE_MESSAGE_INIT;
    struct bytes body = {0};
    DUE_TRY(get_text(row->object, "key", &message.key, error));
    DUE_TRY(get_text(row->object, "id", &message.id, error));
    row->has_own_id = message.id;
    DUE_TRY(get_text(row->object, "tag", &message.tag, error));
    DUE_TRY(get_text(row->object, "keys", &message.keys, error));
    DUE_TRY(read_repeat(row, &message, error));
    DUE_TRY(read_bounds(row, &message, error));
    DUE_TRY(read_due(row, &message, error));
    DUE_TRY(get_duration(row->object, "expire", &message.expire_ms, error));
    DUE_TRY(get_duration(row->object, "jitter", &message.jitter_ms, error));
    DUE_TRY(read_if_pending(row, &message, error));
    if (message.cron)
        DUE_TRY(schedule_rules_check_cron(&message, &row->zones, error));
    DUE_TRY(read_properties(row, &message, error));
    DUE_TRY(read_body(row, &body, error));
    message.body = body.data;
    message.body_size = body.size;
    DUE_TRY(
        produce_request_pack(&row->produce_request, &row->packed, row->client, &message, error));
    return schedule_rules_check_properties_size(row->produce_request.properties.size, error);
}

/* Reads the members that an export carries over from the first broker, and that `struct
 * due_message` lacks. */
static enum due_status read_origin(struct import_row *row, struct due_error *error)
{
    int64_t queue = -1;
    int64_t born_ms = 0;
    int64_t flag = 0;
    int64_t retries = 0;
    const char *compression = NULL;
    DUE_TRY(get_integer(row->object, "queue", 0, TOPIC_QUEUES_MAX - 1, &queue, error));
    DUE_TRY(get_integer(row->object, "bornMs", 0, INT64_MAX, &born_ms, error));
    DUE_TRY(get_integer(row->object, "flag", INT32_MIN, INT32_MAX, &flag, error));
    DUE_TRY(get_integer(row->object, "retries", 0, INT32_MAX, &retries, error));
    DUE_TRY(get_text(row->object, "compression", &compression, error));

    struct produce_request *produce_request = &row->produce_request;
    produce_request->born_ms = (uint64_t)born_ms;
    produce_request->user_flag = (uint32_t)flag;
    produce_request->retries = (uint32_t)retries;
    produce_request->system_flag = compression ? timer_json_compression_flag(compression) : 0;
    if (compression && !produce_request->system_flag)
        return fail(error, DUE_INVALID, "compression is not zlib, lz4 or zstd");
    row->queue = queue < 0 ? 0 : (uint64_t)queue;
    if (queue >= 0)
        route_key_at_queue_number(&produce_request->route_key, row->queue);
    return DUE_OK;
}

enum due_status import_row_read(struct import_row *row, json_t *object, struct due_error *error)
{
    json_decref(row->object);
    row->object = object;
    row->number++;
    DUE_TRY(read_topic(row, error));
    DUE_TRY(pack_message(row, error));
    return read_origin(row, error);
}

static uint64_t hash_bytes(struct bytes bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

/* The properties are summed, since their order means nothing. A message id that duectl has made up
 * differs in each run, and so may --keep. */
uint64_t import_row_hash(const struct import_row *row, uint64_t seed)
{
    uint64_t hash = hash_bytes(row->produce_request.body, seed);
    struct bytes rest = row->produce_request.properties;
    for (struct property property; properties_next(&rest, &property);)
        if ((row->has_own_id || !bytes_equal(property.name, BYTES(PROPERTY_UNIQUE_KEY))) &&
            !bytes_equal(property.name, BYTES(PROPERTY_DUE_IF_PENDING)))
            hash += hash_bytes(property.value, hash_bytes(property.name, 0));
    return hash_bytes(bytes_of_text(row->topic), hash);
}

enum due_status import_row_identify(struct import_row *row, uint64_t hash, uint32_t count,
                                    struct due_error *error)
{
    char id[64];
    (void)snprintf(id, sizeof(id), "%016" PRIx64 "-%" PRIu32, hash, count);
    struct produce_request *request = &row->produce_request;
    /* Only the broker group that took the row knows its id, so a second run must go there too. */
    if (request->route_key.kind == ROUTE_KEY_ANYWHERE) {
        request->route_key = route_key_at_id(bytes_of_text(id));
        route_key_at_queue_number(&request->route_key, row->number);
    }
    uint8_t space[2 * sizeof(id)];
    struct buffer properties = BUFFER_OVER(space);
    properties_append(&properties, BYTES(PROPERTY_DUE_ID), bytes_of_text(id));
    properties_append(&properties, BYTES(PROPERTY_DUE_ID_LASTS), BYTES("retention"));
    return produce_request_add_resend_id(request, &row->packed, buffer_bytes(&properties), error);
}
