/* selection.h: a `struct due_selection` as the fields of a request. */
#pragma once

#include "client/lib/control/control_request.h"

/* Adds the topic and what narrows it, and reads the application's `given`, which may be NULL, into
 * `selection`. An empty prefix or tag is refused: it is more likely an unset variable than a wish
 * to select everything. */
enum due_status selection_add(struct control_request *request, const char *topic,
                              const struct due_selection *given, struct due_selection *selection,
                              struct due_error *error);
