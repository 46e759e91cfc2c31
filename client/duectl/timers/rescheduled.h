/* rescheduled.h: the output of the commands that give one timer a new due time and handle. */
#pragma once

#include "client/duectl/command.h"

/* `done` opens the line, as "Moved 1 timer" does. The due time is read from `handle`, so one that
 * cannot be decoded gives DUE_UNCERTAIN. */
enum due_status rescheduled_print(const struct invocation *invocation, const char *done,
                                  const char *topic, const char *handle, struct due_error *error);
