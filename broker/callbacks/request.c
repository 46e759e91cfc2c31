#include "broker/callbacks/request.h"

#include <inttypes.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <xxhash.h>

#include "base/base64.h"
#include "base/io/clock.h"
#include "base/pack.h"
#include "broker/util/message_json.h"
#include "proto/model/properties.h"

enum {
    ID_DIGEST_BYTES = 16,
    SECRETS_MAX = 1 + CALLBACK_OLD_SECRETS_MAX,
};

struct digest {
    uint8_t bytes[SHA256_DIGEST_LENGTH];
};

struct signatures {
    struct digest own[SECRETS_MAX];
    struct digest standard[SECRETS_MAX];
    size_t count;
};

/* In lower case, since receivers compare it with their own digest as text. */
static void append_hex(struct buffer *out, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < 2 * size; i++)
        pack_u8(out, (uint8_t) "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15]);
}

/* A service drops a post whose id it has seen. So the message's own id will not do: its sender may
 * choose any bytes for it, use it again for other content, or give none, as in a Go producer's
 * batch. Nothing here changes on a retry, and the due time tells the occurrences of a repeat apart.
 */
static void append_webhook_id(struct buffer *out, const struct delivery *delivery)
{
    static const char *const names[] = {PROPERTY_UNIQUE_KEY, PROPERTY_DELIVER_MS,
                                        PROPERTY_DUE_FIRED_KEY, PROPERTY_KEYS, PROPERTY_TAGS};
    const struct message *message = &delivery->message;
    size_t start = out->size;
    pack_counted(out, delivery->topic, 4);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        pack_counted(out, properties_find(message->properties, bytes_of_text(names[i])), 4);
    pack_u64(out, XXH3_64bits(message->body.data, message->body.size));
    pack_u64(out, message->born_ms);
    struct digest digest;
    SHA256(out->data + start, out->size - start, digest.bytes);

    out->size = start;
    buffer_append(out, BYTES("msg_"));
    append_hex(out, digest.bytes, ID_DIGEST_BYTES);
}

static struct digest sign(struct bytes key, struct bytes text)
{
    struct digest digest;
    const uint8_t *made =
        HMAC(EVP_sha256(), key.data, (int)key.size, text.data, text.size, digest.bytes, NULL);
    ASSERT(made);
    return digest;
}

/* `text` is "id.time.body". Our own signature leaves out the id, and its key is always the secret's
 * text. The standard one's key is what a secret that starts with whsec_ stands for. */
static void add_signatures(struct signatures *signatures, const struct secret *secret,
                           struct bytes text)
{
    struct bytes key = bytes_of(secret->data, secret->size);
    struct bytes without_id = text;
    bytes_split(&without_id, '.');
    signatures->own[signatures->count] = sign(key, without_id);

    struct bytes prefix = BYTES(CALLBACK_SECRET_PREFIX);
    uint8_t space[SECRET_BYTES_MAX];
    struct buffer decoded = BUFFER_OVER(space);
    if (bytes_start_with(key, prefix) &&
        base64_decode(&decoded, bytes_after(key, prefix.size), BASE64_STANDARD))
        key = buffer_bytes(&decoded);
    signatures->standard[signatures->count++] = sign(key, text);
}

static void append_signatures(struct buffer *out, const struct signatures *signatures,
                              uint64_t time_s)
{
    buffer_printf(out, "DueMQ-Signature: t=%" PRIu64, time_s);
    for (size_t i = 0; i < signatures->count; i++) {
        buffer_append(out, BYTES(",v1="));
        append_hex(out, signatures->own[i].bytes, sizeof(struct digest));
    }
    buffer_printf(out, "%cwebhook-timestamp: %" PRIu64 "%cwebhook-signature:", '\0', time_s, '\0');
    for (size_t i = 0; i < signatures->count; i++) {
        buffer_append(out, BYTES(" v1,"));
        base64_encode(out, bytes_of(signatures->standard[i].bytes, sizeof(struct digest)),
                      BASE64_STANDARD);
    }
    pack_u8(out, '\0');
}

/* The buffer holds "id.time.body", which is signed; then the headers. */
struct buffer request_encode(struct post *post, const struct delivery *delivery, uint64_t wall_ms)
{
    const struct callback_config *config = post->config;
    struct buffer text = {0};
    buffer_reserve(&text, delivery->message.body.size + delivery->message.properties.size +
                              config->headers.size + 768);
    append_webhook_id(&text, delivery);
    struct shown id = bytes_show(buffer_bytes(&text));
    buffer_printf(&text, ".%" PRIu64 ".", wall_ms / SECOND_MS);
    size_t body_start = text.size;
    message_json_write(&text, message_json_received(delivery), &delivery->message,
                       &(size_t){INFLATION_BYTES_MAX});
    size_t body_end = text.size;

    struct signatures signatures = {0};
    add_signatures(&signatures, &config->secret, buffer_bytes(&text));
    for (size_t i = 0; i < CALLBACK_OLD_SECRETS_MAX; i++)
        if (old_secret_signs(&config->old_secrets[i], wall_ms))
            add_signatures(&signatures, &config->old_secrets[i].secret, buffer_bytes(&text));

    buffer_printf(&text, "Content-Type: " JSON_TYPE "%cwebhook-id: %s%c", '\0', id.text, '\0');
    append_signatures(&text, &signatures, wall_ms / SECOND_MS);
    buffer_append(&text, callback_config_headers(config));

    post->body = bytes_of(text.data + body_start, body_end - body_start);
    post->headers = bytes_after(buffer_bytes(&text), body_end);
    return text;
}
