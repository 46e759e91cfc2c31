/* json_header.h: decodes a frame's JSON header.
 *
 * It fills in the frame as it reads. A general JSON parser would make tokens first, and that was
 * the largest single cost of a send. */
#pragma once

#include "proto/remoting/frame.h"

/* `frame` is zeroed up to its fields. Strings with escapes go into `scratch`, which is overwritten.
 * False if the header is malformed, or has too many fields. */
bool json_header_decode(struct bytes header, struct frame *frame, struct buffer *scratch);
