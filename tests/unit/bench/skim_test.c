#include <criterion/criterion.h>

#include "bench/duebench/skim.h"

/* The opaque, or -1 if the frame has to be decoded. */
static int32_t skim(struct frame_head head)
{
    struct buffer out = {0};
    struct frame_writer writer = frame_begin(&out, head);
    frame_add(&writer, BYTES("msgId"), BYTES("\"opaque\":5,"));
    frame_end(&writer);
    struct frame frame;
    int32_t opaque = skim_success(buffer_bytes(&out), &frame) ? frame.opaque : -1;
    buffer_deinit(&out);
    return opaque;
}

Test(skim, finds_the_opaque_of_a_success)
{
    cr_assert_eq(skim((struct frame_head){FRAME_JSON, .opaque = 1000017}), 1000017);
}

Test(skim, leaves_refusals_and_binary_headers_to_the_decoder)
{
    cr_assert_eq(skim((struct frame_head){FRAME_JSON, .code = 14, .opaque = 7}), -1);
    cr_assert_eq(skim((struct frame_head){FRAME_BINARY, .opaque = 7}), -1);
}
