#include "bench/duebench/skim.h"

#include "base/pack.h"

/* Within a JSON string the second quote would be escaped, and a field's value is a string. */
#define OPAQUE_MEMBER BYTES("\"opaque\":")

bool skim_success(struct bytes input, struct frame *frame)
{
    struct unpacker in = {.rest = input};
    unpack_u32(&in);
    uint8_t encoding = unpack_u8(&in);
    struct bytes header = unpack_counted(&in, 3);
    if (encoding != FRAME_JSON || !bytes_start_with(header, BYTES("{\"code\":0,")))
        return false;
    const uint8_t *found = memmem(header.data, header.size, OPAQUE_MEMBER.data, OPAQUE_MEMBER.size);
    if (!found)
        return false;

    struct bytes rest = bytes_after(header, (size_t)(found - header.data) + OPAQUE_MEMBER.size);
    int64_t opaque;
    if (!bytes_to_i64(bytes_split(&rest, ','), &opaque) || opaque != (int32_t)opaque)
        return false;
    memset(frame, 0, offsetof(struct frame, fields));
    frame->flag = FRAME_FLAG_RESPONSE;
    frame->opaque = (int32_t)opaque;
    return true;
}
