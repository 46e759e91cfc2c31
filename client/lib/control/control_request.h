/* control_request.h: what the calls that inspect and control the broker share. They block, and run
 * on the application's thread. A request about a key goes to the broker group that owns it, and any
 * other to each group's master. */
#pragma once

#include "base/units.h"
#include "client/lib/control/masters.h"
#include "client/lib/json_reader.h"
#include "client/lib/produce/producer.h"

enum {
    CONTROL_FIELDS_MAX = 16
};

/* A request's fields. It borrows their texts, and holds their numbers, so it must not be copied. */
struct control_request {
    int32_t code;
    bool is_change;
    size_t count;
    struct field fields[CONTROL_FIELDS_MAX];
    struct units_text numbers[CONTROL_FIELDS_MAX];
};

/* These add nothing for NULL or 0. For DUE_NONE, control_add_number adds `none`, and
 * control_add_duration the word "none". */
void control_add_text(struct control_request *request, const char *name, const char *text);
void control_add_number(struct control_request *request, const char *name, uint64_t number,
                        const char *none);
void control_add_duration(struct control_request *request, const char *name, uint64_t duration_ms);

/* Checks the name, and adds it as the field `kind`, which is "topic" or "group". */
enum due_status control_add_name(struct control_request *request, const char *kind,
                                 const char *text, struct due_error *error);

/* Takes a producer's path, so that it cannot overtake a send of the key. `answer` and `receipt` may
 * be NULL. */
enum due_status control_call_owner(struct due_producer *producer, const char *topic,
                                   const char *key, const struct control_request *request,
                                   struct response_copy *answer, struct due_receipt *receipt,
                                   struct due_error *error);

/* Finds the broker groups. Release `*masters` with free. `error` is not NULL, as for the next. */
enum due_status control_find_masters(struct due_client *client, struct masters **masters,
                                     struct due_error *error);

enum due_status control_call(struct masters *masters, struct masters_group *group,
                             const struct control_request *request, struct response_copy *answer,
                             struct due_error *error);

/* What to do in one broker group. */
typedef enum due_status control_step(void *context, struct masters *masters,
                                     struct masters_group *group, struct due_error *error);

/* Takes the step in each broker group. DUE_NOT_FOUND only if every step is, since a topic or a
 * consumer group need not exist in all. A change that fails after a step has succeeded is
 * DUE_UNCERTAIN. */
enum due_status control_each_group(struct due_client *client, bool is_change, control_step *step,
                                   void *context, struct due_error *error);

/* The same, where the step is this request and its answer does not matter. But a change must
 * succeed in every broker group, so it waits for those that do not know the topic yet. */
enum due_status control_call_all(struct due_client *client, const struct control_request *request,
                                 struct due_error *error);

/* An answer whose body is JSON. Start it zeroed. */
struct control_answer {
    struct response_copy response;
    struct json_document document;
    struct json_value root;
};

/* Sets `root` from `response`, which it may do for one response after another. */
enum due_status control_answer_parse(struct control_answer *answer, struct due_error *error);
/* The same, where a failure is DUE_UNCERTAIN. */
enum due_status control_answer_parse_after_change(struct control_answer *answer,
                                                  struct due_error *error);
void control_answer_deinit(struct control_answer *answer);

/* 0 unless the value is a positive integer. */
uint64_t control_number(struct json_value value);
