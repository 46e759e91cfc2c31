/* target.h: the broker under test: finding it, and giving it topics. These calls turn the loop
 * until they are answered, so they belong before and after a measurement. */
#pragma once

#include "bench/duebench/loop.h"
#include "bench/duebench/options.h"

struct target {
    struct loop *loop;
    const struct options *options;
    struct address address;
    char name[128];
};

/* The consumer group and the producer group. */
#define TARGET_GROUP "duebench"

/* Asks the name server, and takes the first master that it lists. Borrows both arguments. */
enum status target_find(struct target *target, struct loop *loop, const struct options *options,
                        struct error *error);

/* With --topics, a stream is spread over TOPIC-0, TOPIC-1 and so on, and numbers their queues
 * through. This says where one of those is. */
struct place {
    char topic[80];
    uint32_t queue;
};
struct place target_place(const struct target *target, const char *topic, uint32_t queue);

enum status target_create_topic(const struct target *target, const char *topic,
                                struct error *error);
enum status target_delete_topic(const struct target *target, const char *topic,
                                struct error *error);

/* RocketMQ turns away a gRPC consumer whose group does not exist. */
enum status target_create_group(const struct target *target, struct error *error);

/* How many timers are pending in the topics whose names start with `prefix`. DueMQ only. */
enum status target_count_pending(const struct target *target, const char *prefix, uint64_t *pending,
                                 struct error *error);

/* Starts a request with the kind of header that the options ask for. */
struct frame_writer target_begin_request(const struct target *target, struct buffer *out,
                                         int32_t code, int32_t opaque);

/* Describes a response that is no success. STATUS_BUSY means that a retry may succeed. */
enum status target_refusal(const struct frame *response, const char *request, struct error *error);

/* For a response whose opaque belongs to no request that is under way. */
enum status target_stray(const struct frame *response, struct error *error);
