#include "store/format/group_records.h"

#include "store/format/record.h"

enum {
    POPPED_MESSAGE_BYTES = 8 + 8 + 4
};

void popped_message_codec(struct codec *codec, struct popped_message *message)
{
    CODEC(codec, message->offset, 8);
    CODEC(codec, message->position, 8);
    CODEC(codec, message->size, 4);
}

size_t pop_record_count(const struct pop_record *pop)
{
    return pop->messages.size / POPPED_MESSAGE_BYTES;
}

static void held_codec(struct codec *codec, struct pop_record *pop)
{
    CODEC(codec, pop->key.inflight_topic, 4);
    CODEC(codec, pop->key.popped_ms, 8);
    CODEC(codec, pop->key.serial, 4);
    CODEC(codec, pop->held, 4);
    codec->in.failed |= pop->held == 0 || pop->key.popped_ms > STORED_NUMBER_MAX;
}

static bool messages_are_valid(const struct pop_record *pop)
{
    struct codec codec = codec_reader(pop->messages);
    size_t count = pop_record_count(pop);
    for (size_t i = 0; i < count; i++) {
        struct popped_message message = {0};
        popped_message_codec(&codec, &message);
        if (max_u64(message.offset, message.position) > STORED_NUMBER_MAX ||
            message.size < RECORD_HEADER_BYTES || message.size > RECORD_BYTES_MAX)
            return false;
    }
    return unpack_done(&codec.in) && count <= POP_RECORD_MESSAGES_MAX &&
           (uint64_t)pop->held >> count == 0;
}

void pop_record_codec(struct codec *codec, struct pop_record *pop)
{
    held_codec(codec, pop);
    CODEC(codec, pop->source_topic, 4);
    CODEC(codec, pop->source_queue, 2);
    CODEC(codec, pop->uncounted, 1);
    CODEC(codec, pop->due_ms, 8);
    CODEC(codec, pop->oldest_ms, 8);
    codec_counted(codec, &pop->messages, 2);
    codec->in.failed |= !codec->out && (max_u64(pop->due_ms, pop->oldest_ms) > STORED_NUMBER_MAX ||
                                        !messages_are_valid(pop));
}

void release_record_codec(struct codec *codec, struct pop_record *pop)
{
    held_codec(codec, pop);
    CODEC(codec, pop->lost, 1);
}

void group_control_codec(struct codec *codec, struct group_control *control)
{
    CODEC(codec, control->paused, 1);
    CODEC(codec, control->backoff_ms, 8);
    CODEC(codec, control->backoff_max_ms, 8);
    codec->in.failed |= max_u64(control->backoff_ms, control->backoff_max_ms) > STORED_NUMBER_MAX;
}

void settlement_codec(struct codec *codec, struct settlement *settlement)
{
    CODEC(codec, settlement->count, 8);
    CODEC(codec, settlement->expired, 1);
    codec->in.failed |= settlement->count == 0 || settlement->count > STORED_NUMBER_MAX;
}
