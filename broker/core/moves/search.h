/* search.h: asks the other broker groups where a handle's timer has gone.
 *
 * A group notes in its key index which timers it has given and taken. A rebuilt index lacks some
 * of those notes. So a marker entry is logged before a topic's first note, and no rebuild brings it
 * back. A drained group's marker goes to its heir with the notes. Only a group that lacks a marker
 * has to ask. cluster/search_sync.h carries the questions. */
#pragma once

#include "broker/core/moves/members.h"
#include "store/keys/handle_entry.h"

/* What one group's entry says of a handle. */
struct search_answer {
    uint64_t stage;  /* rises as the timer is given and taken; 0 if there is no entry */
    bool leads_back; /* the timer was given to the group that asks, which has taken it */
};

struct handle_search {
    uint64_t id;
    uint64_t begun_ms; /* monotonic */
    uint64_t ended_ms; /* monotonic; 0 while it is under way */
    bool asked;
    bool failed;
    size_t unanswered;
    struct search_answer latest;
    char latest_group[SETTINGS_NAME_BYTES_MAX + 1];
    struct bytes question;
    UT_hash_handle hh;
};

/* Logs the markers of a topic that is about to move for the first time in this group. It is atomic
 * with the next record. */
void search_log_markers(struct core *core, const struct topic *topic, uint32_t generation);

/* For a group that has lost batches to a restore, and with them its entries. Atomic as above. */
void search_drop_marker(struct core *core, const struct topic *topic);

/* Sets whether this group still has every note that it has made or inherited for the topic. */
enum status search_is_needless(struct core *core, const struct topic *topic, bool *needless,
                               struct error *error);

/* `name` and `ours` are the handle's entry in this group. Sets `*found` if another group has a
 * later one, and otherwise to NULL; that lasts for this turn. STATUS_WOULD_BLOCK until all groups
 * have answered, and STATUS_BUSY if one does not. */
enum status search_for_handle(struct core *core, const struct topic *topic, struct bytes name,
                              struct handle_entry ours, const struct handle_search **found,
                              struct error *error);

/* For the group that is asked. It may return STATUS_WOULD_BLOCK. */
enum status search_answer(struct core *core, struct bytes asker, struct bytes question,
                          struct search_answer *answer, struct error *error);

/* Ignores an answer to a search that has ended. */
void search_take_answer(struct core *core, uint64_t id, struct bytes question, const char *group,
                        struct search_answer answer);

void search_end(struct core *core, struct handle_search *search, bool failed);
void search_destroy(struct core *core, struct handle_search *search);
