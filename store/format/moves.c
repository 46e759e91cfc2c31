#include "store/format/moves.h"

#include "proto/model/limits.h"
#include "proto/remoting/codes.h"
#include "store/keys/keys.h"

static void counted_codec(struct codec *codec, struct bytes *bytes, size_t size_max)
{
    codec_counted(codec, bytes, size_max > UINT8_MAX ? 2 : 1);
    codec->in.failed |= bytes->size > size_max;
}

void member_codec(struct codec *codec, struct member *member)
{
    counted_codec(codec, &member->name, MEMBER_NAME_BYTES_MAX);
    CODEC(codec, member->state, 1);
    counted_codec(codec, &member->heir, MEMBER_NAME_BYTES_MAX);
    CODEC(codec, member->sequence, 8);
}

bool members_are_valid(struct bytes members)
{
    struct codec codec = codec_reader(members);
    struct bytes previous = {0};
    for (size_t count = 0; codec.in.rest.size; count++) {
        struct member member = {0};
        member_codec(&codec, &member);
        if (codec.in.failed || count == MEMBERS_MAX || !key_before(previous, member.name) ||
            member.state < MEMBER_JOINED || member.state > MEMBER_DRAINED ||
            (member.state >= MEMBER_DRAINING) != (member.heir.size > 0) ||
            member.sequence > STORED_NUMBER_MAX)
            return false;
        previous = member.name;
    }
    return true;
}

void handover_codec(struct codec *codec, struct handover *handover)
{
    counted_codec(codec, &handover->peer, MEMBER_NAME_BYTES_MAX);
    CODEC(codec, handover->gives, 1);
    CODEC(codec, handover->all_given, 1);
    counted_codec(codec, &handover->next, BUSINESS_KEY_BYTES_MAX);
}

void key_move_codec(struct codec *codec, struct key_move *move)
{
    CODEC(codec, move->generation, 4);
    codec_counted(codec, &move->previous_owners, 2);
    codec_rest(codec, &move->handovers);
}

bool key_move_is_valid(struct bytes value)
{
    struct key_move move = {0};
    struct codec codec = codec_reader(value);
    key_move_codec(&codec, &move);
    struct codec handovers = codec_reader(move.handovers);
    while (handovers.in.rest.size && !handovers.in.failed)
        handover_codec(&handovers, &(struct handover){0});
    return !codec.in.failed && !handovers.in.failed && move.generation < UINT32_MAX;
}

struct key_move key_move_decode(struct bytes value)
{
    struct key_move move = {0};
    struct codec codec = codec_reader(value);
    key_move_codec(&codec, &move);
    return move;
}

void timer_home_codec(struct codec *codec, struct timer_home *home)
{
    counted_codec(codec, &home->broker_name, MEMBER_NAME_BYTES_MAX);
    CODEC(codec, home->topic_id, 4);
    timer_key_codec(codec, &home->origin);
    CODEC(codec, home->moves, 2);
}

bool timer_home_is_valid(struct bytes value)
{
    struct timer_home home = {0};
    struct codec codec = codec_reader(value);
    timer_home_codec(&codec, &home);
    return unpack_done(&codec.in) && timer_key_is_valid(home.origin);
}

struct timer_home timer_home_decode(struct bytes value)
{
    struct timer_home home = {0};
    struct codec codec = codec_reader(value);
    timer_home_codec(&codec, &home);
    return codec.in.failed ? (struct timer_home){0} : home;
}

void batch_codec(struct codec *codec, struct batch *batch)
{
    CODEC(codec, batch->sequence, 8);
    counted_codec(codec, &batch->giver, MEMBER_NAME_BYTES_MAX);
    counted_codec(codec, &batch->taker, MEMBER_NAME_BYTES_MAX);
    counted_codec(codec, &batch->topic_name, TOPIC_BYTES_MAX);
    CODEC(codec, batch->generation, 4);
    CODEC(codec, batch->of_keys, 1);
    counted_codec(codec, &batch->from, BUSINESS_KEY_BYTES_MAX);
    counted_codec(codec, &batch->until, BUSINESS_KEY_BYTES_MAX);
    codec_rest(codec, &batch->items);
}

void batch_item_codec(struct codec *codec, struct batch_item *item)
{
    codec_counted(codec, &item->timer, 4);
    CODEC(codec, item->time_ms, 8);
    if (item->timer.size)
        return;
    codec_counted(codec, &item->name, 2);
    codec_counted(codec, &item->value, 2);
}

static bool key_entry_is_valid(struct bytes name, struct bytes value)
{
    if (name.size < 2 || name.size > 1 + CANCEL_TOKEN_BYTES_MAX || value.size > UINT16_MAX)
        return false;
    enum index_key_kind kind = name.data[0];
    if (kind == INDEX_BUSINESS_KEY)
        return name.size <= 1 + BUSINESS_KEY_BYTES_MAX &&
               key_state_decode(value, (struct bytes){0}).kind != KEY_PENDING;
    return kind != INDEX_PROGRESS && kind != INDEX_TIMER_HEAD && kind != INDEX_TIMER_WHOLE;
}

static bool item_is_valid(const struct batch_item *item)
{
    if (!item->timer.size)
        return key_entry_is_valid(item->name, item->value);
    return item->time_ms <= STORED_NUMBER_MAX && timer_is_valid(item->timer) &&
           timer_decode(item->timer).home.size;
}

bool batch_is_valid(struct bytes value)
{
    struct batch batch = {0};
    struct codec codec = codec_reader(value);
    batch_codec(&codec, &batch);
    for (struct codec items = codec_reader(batch.items); items.in.rest.size;) {
        struct batch_item item = {0};
        batch_item_codec(&items, &item);
        if (items.in.failed || !item_is_valid(&item))
            return false;
    }
    return !codec.in.failed && batch.sequence < STORED_NUMBER_MAX;
}

struct batch batch_decode(struct bytes value)
{
    struct batch batch = {0};
    struct codec codec = codec_reader(value);
    batch_codec(&codec, &batch);
    return batch;
}

void move_record_codec(struct codec *codec, struct record *record)
{
    if (record->type == RECORD_KEY_OWNERS) {
        CODEC(codec, record->topic, 4);
        codec_counted(codec, &record->key_owners, 2);
    } else if (record->type == RECORD_KEY_ENTRY) {
        CODEC(codec, record->topic, 4);
        CODEC(codec, record->expires_ms, 8);
        codec_counted(codec, &record->entry_name, 2);
    }
    codec_rest(codec, &record->value);
}

bool move_record_is_valid(const struct record *record)
{
    if (record->type == RECORD_MEMBERS)
        return record->value.size && members_are_valid(record->value);
    if (record->type == RECORD_KEY_OWNERS)
        return key_move_is_valid(record->value);
    if (record->type == RECORD_OUTBOX)
        return !record->value.size || batch_is_valid(record->value);
    return key_entry_is_valid(record->entry_name, record->value);
}
