/* A record of a pull response:
 *
 *   u32 size, itself included   u32 magic           u32 body CRC     u32 queue
 *   u32 user flag               u64 offset          u64 position     u32 system flag
 *   u64 born time               born IP, u32 port   u64 store time   store IP, u32 port
 *   u32 reconsume times         u64 unused          u32+body   u8+topic   u16+properties
 *
 * A batch entry:
 *
 *   u32 size, itself included   u64 unused   u32 user flag   u32+body   u16+properties */
#include "proto/model/message.h"

#include <libdeflate.h>

#include "base/pack.h"
#include "proto/model/properties.h"
#include "proto/remoting/codes.h"

#define MAGIC            0xdaa320a7U
#define MAGIC_LONG_TOPIC 0xdaa320abU /* the topic's length takes two bytes */

/* Java reads the word in any case. */
bool message_is_half(const struct message *message)
{
    struct bytes value = properties_find(message->properties, BYTES(PROPERTY_TRANSACTION));
    return bytes_equal_any_case(value, BYTES("true"));
}

static void pack_address(struct buffer *out, struct address address)
{
    buffer_append(out, ip_bytes(&address.ip));
    pack_u32(out, address.port);
}

static struct address unpack_address(struct unpacker *in, bool ipv6)
{
    struct address address = {.ip = ip_of_bytes(unpack_bytes(in, ipv6 ? 16 : 4))};
    address.port = (uint16_t)unpack_u32(in);
    return address;
}

/* Takes from `rest` something that starts with its own size, and returns what follows the size. */
static struct unpacker take_sized(struct bytes *rest)
{
    struct unpacker all = {.rest = *rest};
    uint32_t size = unpack_u32(&all);
    struct bytes inside = unpack_bytes(&all, minus_u64(size, 4));
    *rest = all.rest;
    return (struct unpacker){inside, all.failed};
}

void delivery_encode(struct buffer *out, const struct delivery *delivery)
{
    const struct message *message = &delivery->message;
    ASSERT(delivery->topic.size <= TOPIC_BYTES_MAX);
    ASSERT(message->properties.size <= UINT16_MAX);

    size_t start = out->size;
    pack_u32(out, 0);
    pack_u32(out, MAGIC);
    pack_u32(out, libdeflate_crc32(0, message->body.data, message->body.size) & INT32_MAX);
    pack_u32(out, delivery->queue);
    pack_u32(out, message->user_flag);
    pack_u64(out, delivery->offset);
    pack_u64(out, delivery->position);
    pack_u32(out, (message->system_flag &
                   ~(uint32_t)(MESSAGE_BORN_IPV6 | MESSAGE_STORE_IPV6 | MESSAGE_EXPIRES)) |
                      (message->born_address.ip.is_ipv6 ? MESSAGE_BORN_IPV6 : 0U) |
                      (delivery->store_address.ip.is_ipv6 ? MESSAGE_STORE_IPV6 : 0U));
    pack_u64(out, message->born_ms);
    pack_address(out, message->born_address);
    pack_u64(out, delivery->store_ms);
    pack_address(out, delivery->store_address);
    pack_u32(out, message->reconsume_times);
    pack_u64(out, 0);
    pack_counted(out, message->body, 4);
    pack_counted(out, delivery->topic, 1);
    pack_counted(out, message->properties, 2);
    pack_at(out->data + start, out->size - start, 4);
}

bool delivery_decode(struct bytes *rest, struct delivery *delivery)
{
    struct message *message = &delivery->message;
    struct unpacker in = take_sized(rest);
    uint32_t magic = unpack_u32(&in);
    unpack_u32(&in);
    delivery->queue = unpack_u32(&in);
    message->user_flag = unpack_u32(&in);
    delivery->offset = unpack_u64(&in);
    delivery->position = unpack_u64(&in);
    message->system_flag = unpack_u32(&in);
    message->born_ms = unpack_u64(&in);
    message->born_address = unpack_address(&in, message->system_flag & MESSAGE_BORN_IPV6);
    delivery->store_ms = unpack_u64(&in);
    delivery->store_address = unpack_address(&in, message->system_flag & MESSAGE_STORE_IPV6);
    message->reconsume_times = unpack_u32(&in);
    unpack_u64(&in);
    message->body = unpack_counted(&in, 4);
    delivery->topic = unpack_counted(&in, magic == MAGIC_LONG_TOPIC ? 2 : 1);
    message->properties = unpack_counted(&in, 2);
    return !in.failed && (magic == MAGIC || magic == MAGIC_LONG_TOPIC);
}

void message_id_append(struct buffer *out, struct address store_address, uint64_t position)
{
    struct bytes ip = ip_bytes(&store_address.ip);
    for (size_t at = 0; at < ip.size; at += 4)
        buffer_append_hex(out, unpack_at(ip.data + at, 4), 8);
    buffer_append_hex(out, store_address.port, 8);
    buffer_append_hex(out, position, 16);
}

void batch_entry_encode(struct buffer *out, const struct message *message)
{
    size_t start = out->size;
    pack_u32(out, 0);
    pack_u64(out, 0);
    pack_u32(out, message->user_flag);
    pack_counted(out, message->body, 4);
    pack_counted(out, message->properties, 2);
    pack_at(out->data + start, out->size - start, 4);
}

bool batch_entry_decode(struct bytes *rest, struct message *message)
{
    struct unpacker in = take_sized(rest);
    unpack_u64(&in);
    message->user_flag = unpack_u32(&in);
    message->body = unpack_counted(&in, 4);
    message->properties = unpack_counted(&in, 2);
    return unpack_done(&in);
}
