/* job.h: work that the event loop hands to another thread because it may wait for the disk. */
#pragma once

#include "base/io/mailbox.h"
#include "store/keys/key_index.h"
#include "store/log/log_files.h"
#include "store/options.h"
#include "store/queues/queue_index.h"
#include "store/timers/timers.h"

/* What the thread that runs a job lends it. */
struct job_tools {
    struct block_cache *cache; /* and, through it, that thread's files */
    struct log_files *log_files;
    struct queue_index *queue_index;
    struct key_index *key_index;
    struct timers *timers; /* on the dispatch thread alone */
};

/* Embedded in a struct that holds the job's input and result. */
struct job {
    /* On the other thread. */
    enum status (*run)(struct job *job, const struct job_tools *tools, struct error *error);
    /* Back on the event loop, exactly once. Unless it `ran`, the store is closing, and the only
     * thing to do is to free the job. */
    void (*finish)(struct job *job, bool ran);

    /* May be NULL. While it returns true, the `finish` of a reader's job is postponed. */
    bool (*must_wait)(struct job *job);

    /* Long work is done in slices. If `run` succeeds and leaves this set, the job goes to the back
     * of the reader's queue, to be run again. */
    bool unfinished;
    /* The same for a job of the dispatch thread that is to be run again there. */
    bool stays;

    enum reader_role reader; /* the one that store_ask_reader gives it to */
    uint64_t position; /* the dispatch thread runs it only when it has got this far in the log */
    enum status status;
    struct error error;
    struct link link;
};

/* Runs the job and posts it back. */
static inline void job_run(struct job *job, const struct job_tools *tools, struct mailbox *finished)
{
    job->unfinished = false;
    job->status = job->run(job, tools, &job->error);
    mailbox_post(finished, &job->link);
}
