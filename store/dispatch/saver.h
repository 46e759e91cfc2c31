/* saver.h: the thread that makes a checkpoint durable. All of that is waiting for the disk, which
 * would otherwise hold up the dispatch thread, and with it every load and look-up of a timer.
 *
 * Crash safety rests on the order: the derived files are synced, then the manifest that names them,
 * and only then is anything deleted. */
#pragma once

#include <stdatomic.h>

#include "store/dispatch/checkpoint.h"
#include "store/options.h"

/* One checkpoint's work. The saver changes only the last three fields. */
struct save {
    struct checkpoint_needs needs;
    struct buffer manifest;
    file_list unsynced;
    file_list distant; /* segments that will not be read for long, to drop from the page cache */
    file_list unneeded;

    bool is_durable; /* the manifest is; deleting may have failed after that */
    enum status status;
    struct error error;
};

void save_deinit(struct save *save);

/* Does the work on the calling thread. */
void save_run(struct save *save, const struct store_options *options);

/* Zeroed, it is idle. `save` belongs to the saver's thread while the state is SAVER_BUSY, and
 * otherwise to the dispatch thread. */
struct saver {
    _Atomic enum saver_state {
        SAVER_IDLE,
        SAVER_BUSY,
        SAVER_DONE
    } state;
    struct save save;
};

/* The step of the saver's thread. It wakes the dispatch thread when it is done. */
void saver_step(struct saver *saver, const struct store_options *options);
