#include "client/duectl/timers/timer_json.h"

#include "base/time/cron.h"
#include "client/duectl/output/instant.h"
#include "proto/model/properties.h"

/* The properties that are members of their own. */
static const struct promoted {
    struct bytes property;
    const char *member; /* NULL if another member tells it, or an import does not need it */
    enum member_type {
        MEMBER_TEXT,
        MEMBER_NUMBER,
        MEMBER_FLAG
    } type;
} promoted[] = {
    {BYTES_INIT(PROPERTY_DUE_KEY), "key", MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_DUE_EVERY), "every", MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_DUE_CRON), "cron", MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_DUE_ZONE), "zone", MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_DUE_TIMES), "times", MEMBER_NUMBER},
    {BYTES_INIT(PROPERTY_DUE_START), "start", MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_DUE_UNTIL), "until", MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_DUE_MISSED), "missed", MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_DUE_JITTER), "jitter", MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_DUE_JITTERED), "jittered", MEMBER_FLAG},
    {BYTES_INIT(PROPERTY_DUE_EXPIRE), "expire", MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_UNIQUE_KEY), "id", MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_TAGS), "tag", MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_KEYS), "keys", MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_DELIVER_MS), NULL, MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_DUE_FIRED_KEY), NULL, MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_NEXT_MS), NULL, MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_IS_HELD), NULL, MEMBER_TEXT},
    {BYTES_INIT(PROPERTY_IS_DAMAGED), NULL, MEMBER_TEXT},
};

static const struct codec {
    const char *name;
    uint32_t flag;
} codecs[] = {
    {"zlib", MESSAGE_CODEC_ZLIB}, /* also where the flags name none */
    {"lz4", MESSAGE_CODEC_LZ4},
    {"zstd", MESSAGE_CODEC_ZSTD},
};

static json_t *member_of(enum member_type type, struct bytes value)
{
    int64_t number;
    if (type == MEMBER_FLAG)
        return json_true();
    return type == MEMBER_NUMBER && bytes_to_i64(value, &number) ? json_integer(number)
                                                                 : json_of_bytes(value);
}

static void add_property(json_t *object, json_t *others, struct property property)
{
    for (const struct promoted *row = promoted; row < promoted + COUNT_OF(promoted); row++) {
        if (!bytes_equal(property.name, row->property))
            continue;
        if (row->member)
            json_object_set_new(object, row->member, member_of(row->type, property.value));
        return;
    }
    json_t *name = json_of_bytes(property.name);
    json_object_set_new(others, json_string_value(name), json_of_bytes(property.value));
    json_decref(name);
}

static void set_unless_zero(json_t *object, const char *member, json_int_t number)
{
    if (number)
        json_object_set_new(object, member, json_integer(number));
}

void timer_json_add_cron_dialect(json_t *object, struct bytes expression)
{
    struct cron cron;
    struct error error;
    if (expression.size && cron_parse(expression, &cron, &error) == STATUS_OK)
        json_object_set_new(object, "cronDialect", json_string(cron_dialect_name(cron.dialect)));
}

json_t *timer_json_describe(const struct listed_timer *timer)
{
    const struct message *message = &timer->delivery.message;
    json_t *object =
        json_pack("{s:o, s:I, s:I}", "topic", json_of_bytes(timer->delivery.topic), "queue",
                  (json_int_t)timer->delivery.queue, "dueMs", (json_int_t)timer->due_ms);
    json_t *others = json_object();
    struct bytes rest = message->properties;
    for (struct property property; properties_next(&rest, &property);)
        add_property(object, others, property);
    timer_json_add_cron_dialect(object,
                                properties_find(message->properties, BYTES(PROPERTY_DUE_CRON)));
    if (json_object_size(others))
        json_object_set(object, "properties", others);
    json_decref(others);

    set_unless_zero(object, "bornMs", (json_int_t)min_u64(message->born_ms, INT64_MAX));
    set_unless_zero(object, "flag", (int32_t)message->user_flag);
    set_unless_zero(object, "retries", message->reconsume_times);
    return object;
}

void timer_json_add_stored_body(json_t *object, const struct listed_timer *timer)
{
    const struct message *message = &timer->delivery.message;
    if (!(message->system_flag & MESSAGE_COMPRESSED)) {
        json_set_body(object, message->body);
        return;
    }
    const struct codec *codec = &codecs[COUNT_OF(codecs) - 1];
    while (codec > codecs && codec->flag != (message->system_flag & MESSAGE_CODEC_MASK))
        codec--;
    json_object_set_new(object, "compression", json_string(codec->name));
    json_object_set_new(object, "bodyBase64", json_of_base64(message->body));
}

uint32_t timer_json_compression_flag(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        if (strcmp(name, codecs[i].name) == 0)
            return MESSAGE_COMPRESSED | codecs[i].flag;
    return 0;
}

void timer_json_add_handle(json_t *object, const struct listed_timer *timer)
{
    json_object_set_new(object, "due", json_string(instant_show(timer->due_ms).text));
    json_object_set_new(object, "bodyBytes", json_integer(timer->body_bytes));
    json_object_set_new(object, "recallHandle", json_of_bytes(timer->handle));

    struct bytes properties = timer->delivery.message.properties;
    if (properties_find(properties, BYTES(PROPERTY_IS_HELD)).size)
        json_object_set_new(object, "held", json_true());
    if (properties_find(properties, BYTES(PROPERTY_IS_DAMAGED)).size)
        json_object_set_new(object, "damaged", json_true());
    struct bytes times = properties_find(properties, BYTES(PROPERTY_NEXT_MS));
    if (times.size)
        json_object_set_new(object, "nextMs", json_array());
    for (int64_t time_ms; bytes_to_i64(bytes_split(&times, ','), &time_ms);)
        json_array_append_new(json_object_get(object, "nextMs"), json_integer(time_ms));
}

void timer_json_add_summary(json_t *object, const struct listed_timer *timer)
{
    static const struct {
        const char *before, *property, *after;
    } parts[] = {
        {"every ", PROPERTY_DUE_EVERY, ""},
        {"", PROPERTY_DUE_CRON, ""},
        {" in ", PROPERTY_DUE_ZONE, ""},
        {" from ", PROPERTY_DUE_START, ""},
        {" until ", PROPERTY_DUE_UNTIL, ""},
        {", jitter ", PROPERTY_DUE_JITTER, ""},
        {", delivers ", PROPERTY_DUE_MISSED, " missed"},
        {", ", PROPERTY_DUE_TIMES, " left"},
    };
    struct buffer repeat = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct bytes value =
            properties_find(timer->delivery.message.properties, bytes_of_text(parts[i].property));
        if (value.size)
            buffer_printf(&repeat, "%s%.*s%s", parts[i].before, BYTES_ARG(value), parts[i].after);
    }
    if (repeat.size)
        json_object_set_new(object, "repeat", json_of_bytes(buffer_bytes(&repeat)));
    buffer_deinit(&repeat);

    struct buffer later = {0};
    json_t *times = json_object_get(object, "nextMs");
    for (size_t i = 1; i < json_array_size(times); i++)
        buffer_printf(&later, "%s%s", i > 1 ? ", " : "",
                      instant_show((uint64_t)json_integer_value(json_array_get(times, i))).text);
    if (later.size)
        json_object_set_new(object, "then", json_of_bytes(buffer_bytes(&later)));
    buffer_deinit(&later);

    json_t *wait = json_integer((json_int_t)minus_u64(timer->due_ms, instant_now_ms()));
    json_object_set_new(object, "inMs", wait);
    if (json_object_get(object, "held"))
        json_object_set_new(object, "inMs", json_string("held"));
    if (json_object_get(object, "damaged"))
        json_object_set_new(object, "inMs", json_string("damaged"));
}
