/* repl_msg.h: encodes and decodes the messages between nodes. No I/O.
 *
 * Each is a remoting frame whose body starts with a u16 version; repl_msg.c lists the fields in
 * order. A node refuses a body of a later version, but ignores unknown header fields. So anything
 * that an older release can safely ignore goes into a named header field. */
#pragma once

#include "broker/cluster/replica_set.h"
#include "proto/remoting/codes.h"
#include "proto/remoting/frame.h"
#include "store/format/run.h"

enum sync_mode {
    SYNC_NONE = 0, /* the node is not the master; its replica set says who is */
    SYNC_FROM_LOG = 1,
    SYNC_FROM_SNAPSHOT = 2,
};

/* What a node tells the other nodes of its broker group about itself, in the header of every
 * greeting and heartbeat. A greeting is a REQUEST_DUE_REPLICA_SET or REQUEST_DUE_FOLLOW. */
struct sender {
    uint64_t id;                       /* 0 if the frame does not say */
    enum format_level readable_format; /* the highest level that it can read */
    struct bytes clocks;               /* what it knows of the nodes' wall clocks; may be empty */
};

/* Each kind uses a few of these fields. Byte strings are borrowed.
 *
 *   REQUEST_DUE_REPLICA_SET  the newest replica set that the sender knows; so is the answer
 *   REQUEST_DUE_FOLLOW       a slave describes its log; the answer has a `sync_mode`
 *   REQUEST_DUE_LOG          the next bytes of the master's log; with none, a heartbeat
 *   REQUEST_DUE_SYNCED       a slave acknowledges how far it has synced
 *   REQUEST_DUE_TOPOLOGY     asks another broker group's master for a page of its topics
 *   REQUEST_DUE_BATCH        gives it a batch of timers; the answer has a `position`
 *   REQUEST_DUE_COPY         asks for a copy of a timer that is damaged on the sender's disk
 */
struct repl_msg {
    enum request_code code;
    int32_t flag; /* FRAME_FLAG_* */
    struct sender sender;

    struct bytes cluster_name;
    struct bytes broker_name;
    struct bytes replica_set; /* encoded */
    struct node node;
    uint64_t salt;
    struct bytes epochs; /* encoded */
    enum sync_mode sync_mode;

    uint32_t epoch;
    /* From a slave: where its log ends. In the answer to REQUEST_DUE_FOLLOW: where the two logs
     * diverge. In REQUEST_DUE_LOG: where the bytes start. In the answer to REQUEST_DUE_BATCH: the
     * sequence number of the last batch taken. */
    uint64_t position;
    uint64_t file_base;
    uint64_t committed;
    bool stuck; /* the master cannot commit, and another might */
    /* In a heartbeat, unless 0: the slave may be detached at any moment, so it must not let itself
     * be promoted. Its acknowledgements repeat the number. */
    uint64_t detach_notice;

    struct bytes group_names; /* as topology.names; empty unless agreement is sought or given */
    uint64_t topics_altered;  /* if it differs from the asker's, the page is the first */
    uint32_t next_topic;      /* the lowest id that the asker lacks */
    bool whole;               /* in an answer: no topic follows this page */
    bool with_moves;        /* the page begins with a report, and tells of each topic's last move */
    uint64_t settings_mark; /* in an answer: as in struct topology_group */
    struct bytes in_touch;  /* the same */
    /* Unless it is 0, the payload is a question about a handle (core/moves/search.h). The answer
     * repeats both, and has the next two in place of a page. */
    uint64_t search_id;
    uint64_t handle_stage;
    bool leads_back;

    struct run_key timer;
};

/* Writes all but the payload (log bytes, a page of topics, a batch or a timer), which the caller
 * appends before frame_end. */
struct frame_writer repl_msg_begin(struct buffer *out, struct repl_msg msg);

/* Sets `*rest` to the payload. */
enum status repl_msg_decode(const struct frame *frame, struct repl_msg *msg, struct bytes *rest,
                            struct error *error);
