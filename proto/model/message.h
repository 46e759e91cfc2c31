/* message.h: a message, and the two forms in which the remoting protocol carries several:
 * the entries of a batch send, and the records of a pull response. */
#pragma once

#include "base/buffer.h"
#include "base/io/net.h"

enum {
    MESSAGE_COMPRESSED = 0x1,
    MESSAGE_MULTI_TAG = 0x2,
    MESSAGE_TRANSACTION_MASK = 0xc, /* 0 or one of the next three */
    MESSAGE_PREPARED = 0x4,
    MESSAGE_COMMIT = 0x8,
    MESSAGE_ROLLBACK = 0xc,
    MESSAGE_BORN_IPV6 = 0x10,
    MESSAGE_STORE_IPV6 = 0x20,
    MESSAGE_CODEC_MASK = 0x700, /* 0 or one of the next three */
    MESSAGE_CODEC_LZ4 = 0x100,
    MESSAGE_CODEC_ZSTD = 0x200,
    MESSAGE_CODEC_ZLIB = 0x300,
    MESSAGE_EXPIRES = 0x40000000, /* DueMQ's own, and never sent to a client; see expiry.h */
};

/* What the producer gave. */
struct message {
    uint32_t user_flag;
    uint32_t system_flag; /* MESSAGE_* */
    uint32_t reconsume_times;
    uint64_t born_ms;
    struct address born_address;
    struct bytes properties;
    struct bytes body;
};

/* Whether it is a half message: one that is held until its transaction commits. */
bool message_is_half(const struct message *message);

/* A message in its place in a queue, as a consumer sees it. */
struct delivery {
    struct message message;
    struct bytes topic;
    uint32_t queue;
    uint64_t offset;
    uint64_t position; /* RocketMQ's "physical offset": names the message in later requests */
    uint64_t store_ms;
    struct address store_address;
};

/* Appends one record of a pull response. Stock clients cannot read one whose properties are over
 * PROPERTIES_BYTES_MAX. */
void delivery_encode(struct buffer *out, const struct delivery *delivery);

/* Takes one record from `rest`, which `delivery` then points into. False if it is malformed.
 * An IPv6 address reads as 0.0.0.0. */
bool delivery_decode(struct bytes *rest, struct delivery *delivery);

/* Appends RocketMQ's "offset message id": 32 hex digits of address and position. */
void message_id_append(struct buffer *out, struct address store_address, uint64_t position);

/* A batch entry holds a message's user flag, body and properties; decoding sets only those. */
void batch_entry_encode(struct buffer *out, const struct message *message);
bool batch_entry_decode(struct bytes *rest, struct message *message);
