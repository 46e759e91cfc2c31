/* reader.h: a thread that waits for the disk in place of the event loop and dispatch, in one of
 * the roles of options.h. */
#pragma once

#include "store/job.h"
#include "store/options.h"

struct reader {
    struct mailbox jobs;
    struct mailbox *finished_jobs;
    struct files files;
    struct block_cache cache;
    struct job_tools tools;
};

/* Borrows everything until deinit. `shared` gives the log files and the queue index. */
void reader_init(struct reader *reader, const struct store_options *options, struct waker *waker,
                 uint64_t salt, struct job_tools shared, struct mailbox *finished_jobs);

/* Jobs that have not run are posted to `finished_jobs`. */
void reader_deinit(struct reader *reader);

/* Runs the jobs that have arrived. The thread may then sleep until it is woken. */
void reader_step(struct reader *reader);
