/* timer_json.h: a pending timer as a JSON object. import_row.h reads it back;
 * docs/reference/duectl.md lists the members. One that does not apply is left out. */
#pragma once

#include "client/duectl/output/json.h"
#include "proto/remoting/listed_timer.h"

/* Everything needed to schedule the timer again, except its body. Gives a new reference. */
json_t *timer_json_describe(const struct listed_timer *timer);

/* Adds the body as it is stored: compressed, if its producer compressed it. */
void timer_json_add_stored_body(json_t *object, const struct listed_timer *timer);

/* Adds the members for show and list, which an import does not need: "recallHandle",
 * "bodyBytes", "held", "damaged", "nextMs", and "due" in local time. */
void timer_json_add_handle(json_t *object, const struct listed_timer *timer);

/* For tables, after timer_json_add_handle: "inMs", "repeat", and "then" for its later times. */
void timer_json_add_summary(json_t *object, const struct listed_timer *timer);

/* The system flag that a value of "compression" stands for; 0 if none does. */
uint32_t timer_json_compression_flag(const char *name);

/* Adds "cronDialect", which makes an import read a stored expression as its broker did. Adds
 * nothing for an empty one. */
void timer_json_add_cron_dialect(json_t *object, struct bytes expression);
