/* core.h: the part of a master that decides what becomes of every message and timer, and logs the
 * outcome.
 *
 * Its functions know nothing of how requests are encoded. Each takes effect at once, in the
 * catalog. The operation layer (broker/ops) then holds the answer back until the log is committed.
 * All of it runs on the event loop. */
#pragma once

#include "base/random.h"
#include "base/time/zone.h"
#include "broker/clock/group_clocks.h"
#include "broker/config/settings.h"
#include "broker/core/backpressure.h"
#include "broker/core/consume/interests.h"
#include "broker/core/consume/pops.h"
#include "broker/core/consume/pulls.h"
#include "broker/core/health_issues.h"
#include "broker/core/moves/moves.h"
#include "broker/core/stats/stats.h"
#include "broker/core/timers/key_overlay.h"
#include "broker/core/timers/transactions.h"
#include "broker/core/timers/window.h"
#include "broker/core/topology.h"
#include "store/store.h"

/* What the node's role lets it serve. It fires timers only while SERVE_ACTIVE. */
enum serve_state {
    SERVE_ACTIVE,
    SERVE_PAUSED,     /* for a moment: requests wait */
    SERVE_NO_QUORUM,  /* nothing can be committed, so sends are refused */
    SERVE_NOT_MASTER, /* everything is refused */
};

struct core {
    const struct settings *settings;
    const struct logger *logger;
    struct clock *clock; /* that of `trusted_clock` */
    struct trusted_clock *trusted_clock;
    struct random random;
    /* A UNIQ_KEY of the broker's own is these two. Unlike a wholly random one, it compresses. */
    uint64_t unique_key_prefix; /* random at each start */
    uint64_t unique_key_count;

    struct store store;
    struct backpressure backpressure;
    struct window window;
    struct pulls pulls;
    struct transactions transactions;
    struct key_overlay key_overlay;
    struct zones zones;
    struct topology topology;
    struct moves moves;
    struct stats stats;
    struct health_issues health;
    struct interests interests;
    struct group_clocks group_clocks;

    enum serve_state serve_state;
    struct error refusal; /* why, with SERVE_NO_QUORUM or SERVE_NOT_MASTER */
    bool replicated;      /* another node may have become the master, unknown to this one */
    /* The highest level that every node of the group can read. The cluster keeps it up to date
     * between turns. The next append raises the log to it. */
    enum format_level readable_format;

    uint64_t topics_changed;   /* the log position after the last change to a topic */
    uint64_t topics_altered;   /* the same, for changes that this node made to existing topics */
    uint64_t topic_deleted_ms; /* monotonic; 0 if none has been */
    uint64_t leading_since_ms; /* monotonic: its start, or the last change of master */
    uint64_t locks_swept_ms;   /* monotonic */
    struct buffer properties;  /* scratch */
    struct buffer timer;       /* scratch */
    struct buffer timer_properties; /* scratch */
    char key_text[32];              /* scratch */
};

/* `core` must not move until closed. The caller sets the disk, key index, logger, wakers and seed
 * of `options`. */
enum status core_open(struct core *core, const struct settings *settings,
                      struct trusted_clock *clock, struct store_options options,
                      struct zone_source *zones, struct error *error);
void core_close(struct core *core);
void core_settings_changed(struct core *core);

/* The level at which records may be appended now. */
static inline enum format_level core_format_level(const struct core *core)
{
    enum format_level level = catalog_format_level(&core->store.catalog);
    return core->readable_format > level ? core->readable_format : level;
}

/* From now on another node may become the master without this one knowing. */
static inline void core_set_replicated(struct core *core)
{
    core->replicated = true;
}

/* The highest format level that every node of the broker group can read. */
static inline void core_set_readable_format(struct core *core, enum format_level level)
{
    core->readable_format = level;
}

/* Appends a RECORD_FORMAT if the log is below `readable_format`. */
void core_raise_format(struct core *core);

/* Logs a record, and brings all that is in memory up to date with it. */
void core_append(struct core *core, struct record *record);

/* Applies about a megabyte of a slave's log, before `end`, to all that is in memory. */
enum status core_replay(struct core *core, uint64_t end, struct error *error);

/* The position that must be committed before an answer may tell of all that is in memory; NEVER if
 * none will do. Its commit also proves that the node was the master after this call. */
uint64_t core_read_barrier(struct core *core);

/* Copies `refusal`, which only SERVE_NO_QUORUM and SERVE_NOT_MASTER need. */
void core_set_serve_state(struct core *core, enum serve_state serve_state,
                          const struct error *refusal);

/* Copies a timer into the core's scratch, with `due_ms` as its TIMER_DELIVER_MS. The timer may
 * point into something that an append in between will free. */
void core_stage_timer(struct core *core, struct timer timer, uint64_t due_ms);

/* Appends the staged timer. `record` gives the topic, time and flags. The result lasts until the
 * next timer is staged. */
struct timer_ref core_append_staged(struct core *core, struct record *record);

/* Appends a new UNIQ_KEY to the scratch for properties, and returns its value there. */
struct bytes core_add_unique_key(struct core *core);

static inline bool core_serving(const struct core *core)
{
    return core->serve_state == SERVE_ACTIVE && !core->store.stopping;
}

/* Whether such a request must wait for back-pressure. Whatever makes room will wake the loop. A
 * request that is going to be refused does not wait. */
bool core_sends_must_wait(const struct core *core);
bool core_metadata_must_wait(const struct core *core);

/* When to take the next step, by each clock. */
struct wake {
    uint64_t wall_ms;
    uint64_t monotonic_ms;
};

/* Takes in the other threads' work, serves waiting pulls, and fires what is due. */
void core_begin_turn(struct core *core);

/* Starts to commit what the turn has appended. */
struct wake core_end_turn(struct core *core);

/* Fails waiting pulls and pops, and stops firing. Nothing may be appended after this. */
void core_stop(struct core *core);
