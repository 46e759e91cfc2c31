#include "proto/model/message.h"

#include <stdlib.h>

#include "proto/remoting/codes.h"
#include "proto/remoting/frame.h"
#include "tests/support/captures.h"
#include "tests/support/expect.h"

static struct buffer out;

/* Each takes one item from `rest`, and if that works and `to` is given, writes it there again. */
typedef bool copier(struct bytes *rest, struct buffer *to);

static bool copy_record(struct bytes *rest, struct buffer *to)
{
    struct delivery delivery;
    bool valid = delivery_decode(rest, &delivery);
    if (valid && to)
        delivery_encode(to, &delivery);
    return valid;
}

static bool copy_entry(struct bytes *rest, struct buffer *to)
{
    struct message message;
    bool valid = batch_entry_decode(rest, &message);
    if (valid && to)
        batch_entry_encode(to, &message);
    return valid;
}

static struct bytes body_of(const struct capture *capture)
{
    static struct buffer scratch;
    struct frame frame;
    struct error error;
    ASSERT_OK(frame_decode(capture->frame, &frame, &scratch, &error), &error);
    return frame.body;
}

static void check_body(const struct capture *capture, copier *copy)
{
    struct bytes body = body_of(capture);
    out.size = 0;
    for (struct bytes rest = body; rest.size;)
        cr_assert(copy(&rest, &out), "line %d", capture->line);
    cr_assert(bytes_equal(buffer_bytes(&out), body), "line %d", capture->line);

    struct bytes after_first = body;
    copy(&after_first, NULL);
    for (size_t size = 0; size < body.size - after_first.size; size++) {
        struct bytes cut = bytes_head(body, size);
        cr_assert_not(copy(&cut, NULL), "line %d cut at %zu", capture->line, size);
    }

    struct random random = {(uint64_t)capture->line};
    for (int round = 0; round < 2000; round++) {
        uint8_t *mutant = captures_mutate(body, &random);
        struct bytes rest = bytes_of(mutant, body.size);
        for (size_t before = rest.size; copy(&rest, NULL); before = rest.size)
            if (rest.size >= before)
                cr_assert_fail("seed %d, round %d: no progress", capture->line, round);
        free(mutant);
    }
}

static bool check_pull_response(const struct capture *capture)
{
    if (capture->code != RESPONSE_OK ||
        !(bytes_start_with(capture->description, BYTES("response to 11:")) ||
          bytes_start_with(capture->description, BYTES("response to 361:"))))
        return false;
    check_body(capture, copy_record);
    return true;
}

static bool check_batch(const struct capture *capture)
{
    if (capture->from_server || capture->code != REQUEST_SEND_BATCH)
        return false;
    check_body(capture, copy_entry);
    return true;
}

Test(message, captured_records_encode_again_byte_for_byte_and_withstand_damage)
{
    cr_assert_eq(captures_check(check_pull_response), 6);
}

Test(message, captured_batches_encode_again_byte_for_byte_and_withstand_damage)
{
    cr_assert_eq(captures_check(check_batch), 4);
}

Test(message, a_record_never_claims_an_ipv6_address)
{
    struct delivery sent = {
        .message = {.system_flag = MESSAGE_BORN_IPV6 | MESSAGE_COMPRESSED, .body = BYTES("body")},
        .topic = BYTES("Orders")};
    delivery_encode(&out, &sent);

    struct bytes rest = buffer_bytes(&out);
    struct delivery got;
    cr_assert(delivery_decode(&rest, &got));
    cr_assert_eq(got.message.system_flag, MESSAGE_COMPRESSED);
    ASSERT_BYTES(got.message.body, BYTES("body"));
}

Test(message, an_id_is_address_and_position_in_hex)
{
    struct address address = {IP_LOOPBACK, 10911};
    message_id_append(&out, address, 0xabc);
    ASSERT_BYTES(buffer_bytes(&out), BYTES("7F00000100002A9F0000000000000ABC"));
    cr_assert_str_eq(address_show(address).text, "127.0.0.1:10911");
}
