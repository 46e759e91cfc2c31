/* import_members.h: the names that an imported row may use, as members in JSON or columns in CSV.
 */
#pragma once

#include "client/lib/error.h"

bool import_member_exists(const char *name);

/* The member that a column stands for, or NULL. Case, spaces, '_' and '-' do not matter, so
 * "Due ms" and due_ms are dueMs. The same member always gives the same pointer. */
const char *import_member_of_column(struct bytes name);

/* Whether the name is in `ignored`, a list with commas that may be NULL. Case does not matter. */
bool import_member_is_ignored(const char *ignored, struct bytes name);

/* Fails for an unknown name. `kind` is "member" or "column". */
enum due_status import_member_refuse(const char *kind, struct bytes name, struct due_error *error);
