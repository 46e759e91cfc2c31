/* resends.h: tells a send that is tried again from a new one, by its id and its content.
 *
 * The entry of a business key, which a keyed send reads anyway, holds the digest of the key's
 * newest send and a filter of the earlier ones. So only a send without a key, or one that may keep
 * a pending timer, usually costs a look-up of its own. */
#pragma once

#include "broker/core/timers/history.h"
#include "broker/core/timers/schedule.h"

#define RESEND_ID_MS HOUR_MS

enum {
    RESEND_ID_BYTES_MAX = CANCEL_UNIQUE_KEY_BYTES_MAX, /* a cancel may have one too */
};

/* For which messages without a DUE_ID the front end vouches that UNIQ_KEY names one request. */
enum unique_key_ids {
    UNIQUE_KEY_NO_ID,
    UNIQUE_KEY_ID_IF_KEYED,
    UNIQUE_KEY_ID,
};

/* What identifies one message's send. Zeroed, nothing does. */
struct resend_id {
    struct bytes id;
    uint8_t digest[16];
    uint8_t digest_size;
    bool lasting; /* for `retention` */
};

/* Refuses a DUE_ID that is too long, or that the format level cannot honour. */
enum status resends_check(const struct core *core, const struct schedule *schedule,
                          struct error *error);

/* Points into the message's properties, of which `schedule` was read. */
struct resend_id resend_id_of(const struct core *core, const struct message *message,
                              const struct schedule *schedule, enum unique_key_ids unique_key_ids);

/* If the send is a resend that must change nothing, sets `*first` to the first's event, which lasts
 * until the next append or turn. Otherwise that is of kind KEY_EVENT_NONE. `state` is that of the
 * message's business key, or zeros. STATUS_WOULD_BLOCK is as in timer_ops.h. */
enum status resends_find(struct core *core, const struct topic *topic, const struct resend_id *id,
                         const struct key_state *state, const struct schedule *schedule,
                         struct key_event *first, struct error *error);

/* Whether the key's pending timer was made by a send with this id. */
bool resend_made_pending(const struct resend_id *id, const struct key_state *state);

/* Adds the id, if there is one, to the event of its send. The event points into it. */
void resend_id_add_to(const struct core *core, const struct resend_id *id, struct bytes unique_key,
                      struct key_event *event);
