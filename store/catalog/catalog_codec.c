/* catalog_codec.c: encodes the catalog for a checkpoint. Decoding applies the records that would
 * create each topic and consumer group, and then sets the counts, offsets and watermarks
 * directly. */
#include "store/catalog/catalog.h"

#include "proto/model/limits.h"
#include "proto/remoting/codes.h"
#include "store/catalog/catalog_groups.h"
#include "store/catalog/catalog_moves.h"

static void counts_codec(struct codec *codec, struct timer_counts *counts)
{
    CODEC(codec, counts->accepted, 8);
    CODEC(codec, counts->finished, 8);
    CODEC(codec, counts->cancelled, 8);
    CODEC(codec, counts->replaced, 8);
    CODEC(codec, counts->dropped, 8);
}

static void history_codec(struct codec *codec, struct topic *topic)
{
    counts_codec(codec, &topic->counts);
    fired_watermark_codec(codec, &topic->fired);
    CODEC(codec, topic->moved_tokens_ms, 8);
    ARRAY_EACH (queue, &topic->queues) {
        CODEC(codec, queue->min_offset, 8);
        CODEC(codec, queue->end_offset, 8);
        if (!codec->out)
            queue->log_offset = queue->min_offset;
    }
}

/* What format level 2 adds to a topic. */
static void topic_tagged_codec(struct codec *codec, struct topic *topic)
{
    codec_tagged_u64(codec, 1, &topic->repeat_fired_ms);
    codec_tagged_u64(codec, 2, &topic->message_type);
    codec_tagged_u64(codec, 3, &topic->counts.expired);
    topic_controls_codec(codec, 4, &topic->controls); /* tags 4 to 7 */
    codec_tagged_end(codec);
    ARRAY_EACH (queue, &topic->queues) {
        uint64_t sparse_count = queue->log_offset - queue->min_offset;
        codec_tagged_u64(codec, 1, &sparse_count);
        codec_tagged_end(codec);
        queue->log_offset = queue->min_offset + sparse_count;
    }
}

/* These end the catalog, without a closing zero. In a checkpoint, a zero byte always follows. */
static void totals_tagged_codec(struct codec *codec, struct catalog *catalog)
{
    codec_tagged_u64(codec, 1, &catalog->totals.expired);
    codec_tagged_u64(codec, 2, &catalog->client_totals.expired);
}

static void encode_topic(struct buffer *out, enum format_level level, struct topic *topic)
{
    struct codec codec = codec_writer(out);
    pack_u32(out, topic->id);
    pack_counted(out, topic->name, 1);
    pack_counted(out, topic->key_owners, 2);
    pack_u16(out, (uint16_t)topic->queues.count);
    topic_config_codec(&codec, &topic->config);
    history_codec(&codec, topic);
    if (level >= FORMAT_LEVEL_2)
        topic_tagged_codec(&codec, topic);
}

static void encode_group(struct buffer *out, enum format_level level, struct group *group)
{
    struct codec codec = codec_writer(out);
    pack_u32(out, group->id);
    pack_counted(out, group->name, 1);
    group_settings_codec(&codec, &group->settings);
    pack_u32(out, HASH_COUNT(group->subscriptions));
    HASH_EACH (subscription, group->subscriptions) {
        pack_counted(out, subscription->topic_name, 1);
        pack_u64(out, subscription->version);
        pack_u8(out, (uint8_t)subscription->filter_kind);
        pack_counted(out, subscription->expression, 2);
    }
    pack_u32(out, HASH_COUNT(group->offsets));
    HASH_EACH (offset, group->offsets) {
        pack_u32(out, offset->id.topic);
        pack_u16(out, (uint16_t)offset->id.queue);
        pack_u64(out, offset->offset);
        pack_u8(out, offset->reset);
    }
    pack_u32(out, HASH_COUNT(group->modes));
    HASH_EACH (mode, group->modes) {
        pack_counted(out, mode->topic_name, 1);
        request_mode_codec(&codec, &mode->mode);
    }
    pack_u32(out, HASH_COUNT(group->locks));
    HASH_EACH (lock, group->locks) {
        pack_u32(out, lock->id.topic);
        pack_u16(out, (uint16_t)lock->id.queue);
        pack_counted(out, lock->holder, 1);
    }
    if (level < FORMAT_LEVEL_2)
        return;
    pack_u32(out, HASH_COUNT(group->interests));
    HASH_EACH (entry, group->interests) {
        pack_u32(out, entry->topic);
        interest_codec(&codec, &entry->interest);
        codec_tagged_end(&codec);
    }
    group_encode_end(out, group);
}

void catalog_encode(struct buffer *out, const struct catalog *catalog)
{
    pack_u32(out, HASH_COUNT(catalog->topics));
    HASH_EACH (topic, catalog->topics)
        encode_topic(out, catalog_format_level(catalog), topic);
    pack_u32(out, HASH_COUNT(catalog->groups));
    HASH_EACH (group, catalog->groups)
        encode_group(out, catalog_format_level(catalog), group);

    pack_u32(out, catalog->last_topic_id);
    pack_u32(out, catalog->last_group_id);
    struct codec codec = codec_writer(out);
    struct timer_counts totals = catalog->totals;
    counts_codec(&codec, &totals);
    totals = catalog->client_totals;
    counts_codec(&codec, &totals);
    epoch_history epochs = catalog->epochs;
    epoch_history_codec(&codec, &epochs);
    totals_tagged_codec(&codec, &(struct catalog){.totals = catalog->totals,
                                                  .client_totals = catalog->client_totals});
    setting_versions_encode(out, &catalog->setting_versions);
    catalog_encode_moves(out, catalog);
}

static bool replay(struct unpacker *in, struct catalog *catalog, const struct record *record)
{
    if (in->failed || !catalog_apply(catalog, record))
        *in = (struct unpacker){.failed = true};
    return !in->failed;
}

static bool is_valid(const struct topic *topic)
{
    ARRAY_EACH (queue, &topic->queues)
        if (queue->min_offset > queue->log_offset || queue->log_offset > queue->end_offset ||
            queue->end_offset > STORED_NUMBER_MAX)
            return false;
    ARRAY_EACH (step, &topic->fired)
        if (!timer_key_is_valid(step->key))
            return false;
    return topic_config_is_valid(topic->config) && topic->id < UINT32_MAX &&
           max_u64(topic->config.read_queues, topic->config.write_queues) <= topic->queues.count;
}

static void decode_topic(struct codec *codec, struct catalog *catalog)
{
    struct record record = {.type = RECORD_TOPIC};
    record.topic = unpack_u32(&codec->in);
    record.topic_name = unpack_counted(&codec->in, 1);
    record.key_owners = unpack_counted(&codec->in, 2);
    record.config.read_queues = unpack_u16(&codec->in);
    codec->in.failed |=
        record.config.read_queues > TOPIC_QUEUES_MAX || record.topic_name.size > TOPIC_BYTES_MAX;
    if (!replay(&codec->in, catalog, &record))
        return;
    struct topic *topic = catalog_topic(catalog, record.topic);
    topic_config_codec(codec, &topic->config);
    history_codec(codec, topic);
    if (catalog_format_level(catalog) >= FORMAT_LEVEL_2)
        topic_tagged_codec(codec, topic);
    codec->in.failed |= !is_valid(topic);
}

static void decode_group(struct codec *codec, struct catalog *catalog)
{
    struct unpacker *in = &codec->in;
    struct record record = {.type = RECORD_GROUP};
    catalog->last_group_id = unpack_u32(in) - 1;
    record.group = unpack_counted(in, 1);
    group_settings_codec(codec, &record.settings);
    replay(in, catalog, &record);

    record.type = RECORD_SUBSCRIBE;
    for (uint32_t left = unpack_u32(in); left > 0 && !in->failed; left--) {
        record.topic_name = unpack_counted(in, 1);
        record.version = unpack_u64(in);
        record.filter_kind = unpack_u8(in);
        record.expression = unpack_counted(in, 2);
        replay(in, catalog, &record);
    }
    record.type = RECORD_OFFSET;
    for (uint32_t left = unpack_u32(in); left > 0 && !in->failed; left--) {
        record.topic = unpack_u32(in);
        record.queue = unpack_u16(in);
        record.offset = unpack_u64(in);
        record.reset = unpack_u8(in);
        replay(in, catalog, &record);
    }
    record.type = RECORD_REQUEST_MODE;
    for (uint32_t left = unpack_u32(in); left > 0 && !in->failed; left--) {
        record.topic_name = unpack_counted(in, 1);
        request_mode_codec(codec, &record.mode);
        replay(in, catalog, &record);
    }
    record.type = RECORD_LOCK;
    for (uint32_t left = unpack_u32(in); left > 0 && !in->failed; left--) {
        record.topic = unpack_u32(in);
        record.queue = unpack_u16(in);
        record.holder = unpack_counted(in, 1);
        replay(in, catalog, &record);
    }
    if (catalog_format_level(catalog) < FORMAT_LEVEL_2)
        return;
    record.type = RECORD_INTEREST;
    for (uint32_t left = unpack_u32(in); left > 0 && !in->failed; left--) {
        record.topic = unpack_u32(in);
        interest_codec(codec, &record.interest);
        codec_tagged_end(codec);
        replay(in, catalog, &record);
    }
    if (!in->failed)
        group_decode_end(codec, catalog, catalog_group(catalog, record.group));
}

void catalog_decode(struct unpacker *in, enum format_level level, struct catalog *catalog)
{
    catalog->raised_format = level;
    struct codec codec = {.in = *in};
    for (uint32_t left = unpack_u32(&codec.in); left > 0 && !codec.in.failed; left--)
        decode_topic(&codec, catalog);
    for (uint32_t left = unpack_u32(&codec.in); left > 0 && !codec.in.failed; left--)
        decode_group(&codec, catalog);

    catalog->last_topic_id = unpack_u32(&codec.in);
    catalog->last_group_id = unpack_u32(&codec.in);
    counts_codec(&codec, &catalog->totals);
    counts_codec(&codec, &catalog->client_totals);
    epoch_history_codec(&codec, &catalog->epochs);
    totals_tagged_codec(&codec, catalog);
    setting_versions_decode(&codec.in, &catalog->setting_versions);
    catalog_decode_moves(&codec.in, catalog);
    *in = codec.in;
}

void catalog_copy(struct catalog *to, const struct catalog *from)
{
    struct buffer bytes = {0};
    catalog_encode(&bytes, from);
    struct unpacker in = {.rest = buffer_bytes(&bytes)};
    catalog_decode(&in, catalog_format_level(from), to);
    ASSERT(unpack_done(&in));
    buffer_deinit(&bytes);
}
