/* callback_seal.h: a callback's definition on its way to another broker group. It passes through
 * the client that made the change, and holds secrets that no client may see again. So it is
 * encrypted with the secret that the nodes share:
 *
 *   Base64 of | 12-byte nonce | AES-256-GCM of the definition | 16-byte tag |
 *
 * The tag also covers the callback's name. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "proto/security/secret.h"

struct callback_seal {
    const struct secret *secret;
    struct bytes name;
};

/* Both append to `out`. */
void callback_seal(struct callback_seal seal, struct bytes definition, struct buffer *out);
enum status callback_unseal(struct callback_seal seal, struct bytes sealed, struct buffer *out,
                            struct error *error);
