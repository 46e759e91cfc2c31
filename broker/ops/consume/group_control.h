/* group_control.h: pausing a consumer group, setting its retries and back-off, and replaying. */
#pragma once

#include "broker/ops/admin.h"
#include "broker/ops/consume/progress.h"

/* OP_CONTROL_GROUP names a consumer group, creates it if need be, and changes what is given. It
 * gives a progress_report of the offsets that a replay has set. Pausing and a back-off need format
 * level 2. */
struct control_group_request {
    struct op_request head; /* a `topic` narrows the replay, from all that the group reads */
    struct optional_number paused;
    struct optional_number retries;
    struct optional_number backoff_ms;     /* 0 for the delay levels */
    struct optional_number backoff_max_ms; /* 0 for the default */
    struct optional_number replay_from_ms; /* earlier messages are skipped, later ones come again */
};
