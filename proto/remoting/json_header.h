/* json_header.h: decodes a frame's JSON header.
 *
 * It fills in the frame as it reads. A general JSON parser would make tokens first, and that was
 * the largest single cost of a send.
 *
 * It reads JSON as any parser does, but is no validator. It lets through a trailing comma, control
 * bytes, bad UTF-8, a bare word as a value, and faulty structure inside a member that it skips. */
#pragma once

#include "proto/remoting/frame.h"

/* `frame` is zeroed up to its fields. Strings with escapes go into `scratch`, which is overwritten.
 * False if the header cannot be read, or has too many fields. */
bool json_header_decode(struct bytes header, struct frame *frame, struct buffer *scratch);
