#include "broker/ops/callback_seal.h"

#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "base/base64.h"

#define KEY_PURPOSE "DueMQ callback definition"

enum {
    KEY_BYTES = 32,
    NONCE_BYTES = 12,
    TAG_BYTES = 16,
};

/* Encrypts or decrypts in place what lies between the nonce and the tag. False if the tag is wrong.
 */
static bool run_cipher(struct callback_seal seal, struct buffer *box, bool encrypts)
{
    uint8_t key[KEY_BYTES];
    struct bytes purpose = BYTES(KEY_PURPOSE);
    uint8_t *text = box->data + NONCE_BYTES;
    uint8_t *tag = box->data + box->size - TAG_BYTES;
    int size;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool succeeded =
        cipher &&
        HMAC(EVP_sha256(), seal.secret->data, (int)seal.secret->size, purpose.data, purpose.size,
             key, NULL) &&
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key, box->data, encrypts) &&
        EVP_CipherUpdate(cipher, NULL, &size, seal.name.data, (int)seal.name.size) &&
        EVP_CipherUpdate(cipher, text, &size, text, (int)(tag - text)) &&
        (encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, tag)) &&
        EVP_CipherFinal_ex(cipher, tag, &size) &&
        (!encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, tag));
    EVP_CIPHER_CTX_free(cipher);
    return succeeded;
}

void callback_seal(struct callback_seal seal, struct bytes definition, struct buffer *out)
{
    struct buffer box = {0};
    bool has_nonce = RAND_bytes(buffer_extend(&box, NONCE_BYTES), NONCE_BYTES) == 1;
    buffer_append(&box, definition);
    buffer_extend(&box, TAG_BYTES);
    bool is_sealed = has_nonce && run_cipher(seal, &box, true);
    ASSERT(is_sealed); /* it fails only without memory */
    base64_encode(out, buffer_bytes(&box), BASE64_STANDARD);
    buffer_deinit(&box);
}

enum status callback_unseal(struct callback_seal seal, struct bytes sealed, struct buffer *out,
                            struct error *error)
{
    struct buffer box = {0};
    bool is_genuine = base64_decode(&box, sealed, BASE64_STANDARD) &&
                      box.size > NONCE_BYTES + TAG_BYTES && run_cipher(seal, &box, false);
    if (is_genuine)
        buffer_append(out, bytes_of(box.data + NONCE_BYTES, box.size - NONCE_BYTES - TAG_BYTES));
    buffer_deinit(&box);
    if (is_genuine)
        return STATUS_OK;
    error_set(error, STATUS_INVALID,
              "the definition of the callback \"%s\" is not from a node of this cluster",
              bytes_show(seal.name).text);
    return error_hint(error, "give every broker group the same --secret-file");
}
