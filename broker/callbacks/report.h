/* report.h: a callback's state, for its GET, for metrics and for health. Figures count from this
 * node's start. */
#pragma once

#include "broker/callbacks/callback.h"

json_t *callback_report(const struct callback *callback, bool with_url);
json_t *callback_metrics(const struct callback *callback);

/* Whether it should be posting, and its posts keep failing or are not allowed. */
bool callback_is_in_trouble(const struct callback *callback);

/* The health issue for a callback that is in trouble, as `other_count` others are. */
void callback_explain_trouble(const struct callback *callback, size_t other_count,
                              struct error *reason);
