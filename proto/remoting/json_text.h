/* json_text.h: escapes and unescapes JSON strings. The text is counted, so it can hold any byte. */
#pragma once

#include "base/buffer.h"

/* Appends `text` in quotes. Bytes above ASCII pass as they are. */
void json_text_append(struct buffer *out, struct bytes text);

/* Appends what `escaped` stands for, which is never longer. False on a bad escape. */
bool json_text_unescape(struct buffer *out, struct bytes escaped);

/* The same for the one escape that starts `rest`, without its backslash. Takes it from there. */
bool json_text_take_escape(struct bytes *rest, struct buffer *out);
