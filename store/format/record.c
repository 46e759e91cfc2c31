#include "store/format/record.h"

#include "proto/model/limits.h"
#include "proto/remoting/codes.h"
#include "store/format/files.h"
#include "store/format/key_event.h"
#include "store/format/moves.h"

enum {
    CHECKSUM_BYTES = 8
};

const char *record_type_name(enum record_type type)
{
    static const char *const names[] = {
        [RECORD_MARK] = "mark",
        [RECORD_MESSAGE] = "message",
        [RECORD_SCHEDULE] = "schedule",
        [RECORD_FIRE] = "fire",
        [RECORD_CANCEL] = "cancel",
        [RECORD_TOPIC] = "topic",
        [RECORD_TOPIC_CONTROLS] = "topic controls",
        [RECORD_TOPIC_DELETE] = "delete topic",
        [RECORD_GROUP] = "group",
        [RECORD_GROUP_DELETE] = "delete group",
        [RECORD_SUBSCRIBE] = "subscribe",
        [RECORD_OFFSET] = "offset",
        [RECORD_POP] = "pop",
        [RECORD_RELEASE] = "release",
        [RECORD_GROUP_CONTROL] = "group control",
        [RECORD_SETTLE] = "settle",
        [RECORD_END] = "end",
        [RECORD_CANCEL_TOKEN] = "receipt",
        [RECORD_KEY_EVENTS] = "key events",
        [RECORD_EPOCH] = "reign",
        [RECORD_REQUEST_MODE] = "request mode",
        [RECORD_LOCK] = "lock",
        [RECORD_FORMAT] = "format",
        [RECORD_INTEREST] = "interest",
        [RECORD_CALLBACK] = "callback",
        [RECORD_SETTING_VERSION] = "setting version",
        [RECORD_MEMBERS] = "members",
        [RECORD_KEY_OWNERS] = "key owners",
        [RECORD_OUTBOX] = "outbox",
        [RECORD_KEY_ENTRY] = "key entry",
        [RECORD_VOID] = "void",
    };
    return type < COUNT_OF(names) && names[type] ? names[type] : "other";
}

bool topic_config_is_valid(struct topic_config config)
{
    return config.read_queues >= 1 && config.read_queues <= TOPIC_QUEUES_MAX &&
           config.write_queues >= 1 && config.write_queues <= TOPIC_QUEUES_MAX;
}

void topic_config_codec(struct codec *codec, struct topic_config *config)
{
    CODEC(codec, config->read_queues, 2);
    CODEC(codec, config->write_queues, 2);
    CODEC(codec, config->permissions, 1);
}

void topic_controls_codec(struct codec *codec, uint8_t first_tag, struct topic_controls *controls)
{
    codec_tagged_u64(codec, first_tag, &controls->paused);
    codec_tagged_u64(codec, first_tag + 1, &controls->rate);
    codec_tagged_u64(codec, first_tag + 2, &controls->expire_ms);
    codec_tagged_u64(codec, first_tag + 3, &controls->released_ms);
    codec->in.failed |= controls->rate > TOPIC_RATE_MAX || controls->expire_ms > AHEAD_MS_MAX;
}

void group_settings_codec(struct codec *codec, struct group_settings *settings)
{
    CODEC(codec, settings->may_consume, 1);
    CODEC(codec, settings->may_broadcast, 1);
    CODEC(codec, settings->notifies, 1);
    CODEC(codec, settings->retry_queues, 2);
    CODEC(codec, settings->retries_max, 4);
    CODEC(codec, settings->from_min, 1);
    CODEC(codec, settings->orderly, 1);
    CODEC(codec, settings->timeout_minutes, 4);
}

void request_mode_codec(struct codec *codec, struct request_mode *mode)
{
    CODEC(codec, mode->pops, 1);
    CODEC(codec, mode->shared_with, 4);
}

void interest_codec(struct codec *codec, struct interest *interest)
{
    CODEC(codec, interest->state, 1);
    CODEC(codec, interest->time_ms, 8);
    codec_tagged_u64(codec, 1, &interest->other_filter_ms);
    codec->in.failed |= interest->state < INTEREST_READING ||
                        interest->state > INTEREST_ABANDONED ||
                        max_u64(interest->time_ms, interest->other_filter_ms) > STORED_NUMBER_MAX;
}

void epoch_entry_codec(struct codec *codec, struct epoch_entry *epoch_entry)
{
    CODEC(codec, epoch_entry->epoch, 4);
    CODEC(codec, epoch_entry->nonce, 8);
    CODEC(codec, epoch_entry->start, 8);
}

static void describe_place(struct codec *codec, struct record *record)
{
    CODEC(codec, record->topic, 4);
    CODEC(codec, record->queue, 2);
    CODEC(codec, record->offset, 8);
}

static void describe_enqueued(struct codec *codec, struct record *record)
{
    describe_place(codec, record);
    CODEC(codec, record->time_ms, 8);
    CODEC(codec, record->tag_hash, 4);
    message_codec(codec, &record->message);
}

/* The message runs to the end of a firing, so a flag announces its history. */
static void describe_firing(struct codec *codec, struct record *record)
{
    enum {
        REPEATS = 1,
        HAS_HISTORY = 2
    };
    unsigned flags = (record->repeats ? REPEATS : 0) | (record->history.size ? HAS_HISTORY : 0);
    timer_key_codec(codec, &record->key);
    CODEC(codec, flags, 1);
    record->repeats = flags & REPEATS;
    codec_counted(codec, &record->business_key, 2);
    if (flags & HAS_HISTORY)
        codec_counted(codec, &record->history, 2);
    describe_enqueued(codec, record);
}

static void describe_schedule(struct codec *codec, struct record *record)
{
    enum {
        REPEATS = 1,
        TAKEN = 2
    };
    unsigned flags = (record->repeats ? REPEATS : 0) | (record->taken ? TAKEN : 0);
    CODEC(codec, record->topic, 4);
    CODEC(codec, record->key.due_ms, 8);
    CODEC(codec, flags, 1);
    record->repeats = flags & REPEATS;
    record->taken = flags & TAKEN;
    codec_rest(codec, &record->timer);
    record->key.id = record->position;
}

/* The records that begin with a consumer group's name. False for any other type. */
static bool describe_of_group(struct codec *codec, struct record *record)
{
    codec_counted(codec, &record->group, 1);
    switch (record->type) {
    case RECORD_GROUP:
        group_settings_codec(codec, &record->settings);
        return true;
    case RECORD_GROUP_DELETE:
        return true;
    case RECORD_SUBSCRIBE:
        codec_counted(codec, &record->topic_name, 1);
        CODEC(codec, record->version, 8);
        CODEC(codec, record->filter_kind, 1);
        codec_counted(codec, &record->expression, 2);
        return true;
    case RECORD_REQUEST_MODE:
        codec_counted(codec, &record->topic_name, 1);
        request_mode_codec(codec, &record->mode);
        return true;
    case RECORD_POP:
        pop_record_codec(codec, &record->pop);
        return true;
    case RECORD_RELEASE:
        release_record_codec(codec, &record->pop);
        return true;
    case RECORD_GROUP_CONTROL:
        group_control_codec(codec, &record->group_control);
        return true;
    case RECORD_SETTLE:
        describe_place(codec, record);
        settlement_codec(codec, &record->settlement);
        return true;
    case RECORD_LOCK:
        CODEC(codec, record->topic, 4);
        CODEC(codec, record->queue, 2);
        codec_counted(codec, &record->holder, 1);
        return true;
    case RECORD_CALLBACK:
        codec_counted(codec, &record->callback, 2);
        return true;
    case RECORD_INTEREST:
        CODEC(codec, record->topic, 4);
        interest_codec(codec, &record->interest);
        return true;
    case RECORD_OFFSET:
        describe_place(codec, record);
        CODEC(codec, record->reset, 1);
        return true;
    default:
        return false;
    }
}

/* False for a type that we do not know. */
static bool describe(struct codec *codec, struct record *record)
{
    CODEC(codec, record->type, 1);
    CODEC(codec, record->more, 1);

    switch (record->type) {
    case RECORD_MARK:
    case RECORD_END:
        return true;
    case RECORD_VOID:
        codec_rest(codec, &record->padding);
        return true;
    case RECORD_MESSAGE:
        describe_enqueued(codec, record);
        return true;
    case RECORD_SCHEDULE:
        describe_schedule(codec, record);
        return true;
    case RECORD_MEMBERS:
    case RECORD_KEY_OWNERS:
    case RECORD_OUTBOX:
    case RECORD_KEY_ENTRY:
        move_record_codec(codec, record);
        return true;
    case RECORD_FIRE:
        describe_firing(codec, record);
        return true;
    case RECORD_CANCEL:
        CODEC(codec, record->topic, 4);
        timer_key_codec(codec, &record->key);
        CODEC(codec, record->reason, 1);
        CODEC(codec, record->time_ms, 8);
        codec_counted(codec, &record->business_key, 2);
        codec_counted(codec, &record->cancel_token, 2);
        codec_tagged_bytes(codec, 1, &record->history);
        return true;
    case RECORD_KEY_EVENTS:
        CODEC(codec, record->topic, 4);
        codec_counted(codec, &record->history_key, 2);
        codec_rest(codec, &record->history);
        return true;
    case RECORD_CANCEL_TOKEN:
        CODEC(codec, record->topic, 4);
        CODEC(codec, record->time_ms, 8);
        codec_counted(codec, &record->cancel_token, 2);
        return true;
    case RECORD_TOPIC:
        CODEC(codec, record->topic, 4);
        codec_counted(codec, &record->topic_name, 1);
        topic_config_codec(codec, &record->config);
        codec_counted(codec, &record->key_owners, 2);
        codec_tagged_u64(codec, 1, &record->message_type);
        return true;
    case RECORD_TOPIC_CONTROLS:
        CODEC(codec, record->topic, 4);
        topic_controls_codec(codec, 1, &record->controls);
        return true;
    case RECORD_EPOCH:
        epoch_entry_codec(codec, &record->epoch_entry);
        return true;
    case RECORD_FORMAT:
        CODEC(codec, record->format_level, 4);
        return true;
    case RECORD_TOPIC_DELETE:
        CODEC(codec, record->topic, 4);
        return true;
    case RECORD_SETTING_VERSION:
        codec_counted(codec, &record->entry_name, 2);
        CODEC(codec, record->version, 8);
        return true;
    default:
        return describe_of_group(codec, record);
    }
}

/* Fields that its type does not have are zeros, which pass. */
static bool is_valid(const struct record *record)
{
    size_t cancel_token_max = record->reason == CANCEL_BY_KEY ? UINT8_MAX : CANCEL_TOKEN_BYTES_MAX;
    if (record->type == RECORD_SCHEDULE &&
        (!timer_is_valid(record->timer) || timer_header(record->timer).size == record->timer.size))
        return false;
    if (record->type >= RECORD_MEMBERS && record->type <= RECORD_KEY_ENTRY &&
        !move_record_is_valid(record))
        return false;
    if (record->type == RECORD_SETTING_VERSION && record->entry_name.size == 0)
        return false;
    if (record->type == RECORD_TOPIC &&
        (!topic_config_is_valid(record->config) || record->topic_name.size == 0 ||
         record->topic_name.size > TOPIC_BYTES_MAX))
        return false;
    return record->topic < UINT32_MAX && timer_key_is_valid(record->key) &&
           record->time_ms <= STORED_NUMBER_MAX && message_is_valid(&record->message) &&
           record->business_key.size <= BUSINESS_KEY_BYTES_MAX &&
           record->history_key.size <= BUSINESS_KEY_BYTES_MAX &&
           record->history.size <= KEY_EVENTS_BYTES_MAX &&
           record->cancel_token.size <= cancel_token_max && record->group.size <= GROUP_BYTES_MAX;
}

void record_encode(struct buffer *out, struct record *record, uint64_t position, uint64_t salt)
{
    size_t start = out->size;
    struct codec codec = codec_writer(out);
    record->position = position;
    buffer_extend(out, CHECKSUM_BYTES + 4);
    bool known = describe(&codec, record);
    ASSERT(known);
    ASSERT(is_valid(record));
    ASSERT(out->size - start <= RECORD_BYTES_MAX);

    record->size = (uint32_t)(out->size - start);
    pack_at(out->data + start + CHECKSUM_BYTES, record->size, 4);
    struct bytes covered = bytes_after(buffer_bytes(out), start + CHECKSUM_BYTES);
    pack_at(out->data + start, files_checksum(salt, position, covered), CHECKSUM_BYTES);
}

size_t record_measure(const uint8_t *header)
{
    size_t size = unpack_at(header + CHECKSUM_BYTES, 4);
    return size >= RECORD_HEADER_BYTES && size <= RECORD_BYTES_MAX ? size : 0;
}

static bool decode_fields(struct bytes whole, uint64_t position, struct record *record)
{
    *record = (struct record){.position = position, .size = (uint32_t)whole.size};
    struct codec codec = codec_reader(bytes_after(whole, CHECKSUM_BYTES + 4));
    return describe(&codec, record) && unpack_done(&codec.in);
}

bool record_decode(struct bytes bytes, uint64_t position, uint64_t salt, struct record *record)
{
    size_t size = bytes.size < RECORD_HEADER_BYTES ? 0 : record_measure(bytes.data);
    if (size == 0 || size > bytes.size)
        return false;
    struct bytes whole = bytes_head(bytes, size);
    uint64_t checksum = files_checksum(salt, position, bytes_after(whole, CHECKSUM_BYTES));
    return checksum == unpack_at(whole.data, CHECKSUM_BYTES) &&
           decode_fields(whole, position, record) && is_valid(record);
}

void record_reread(struct bytes bytes, uint64_t position, struct record *record)
{
    bool valid = decode_fields(bytes_head(bytes, record_measure(bytes.data)), position, record);
    ASSERT(valid);
}
