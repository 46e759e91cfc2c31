/* format_check.h: refuses a feature that a node of the broker group could not read. */
#pragma once

#include "broker/core/core.h"

/* Below FORMAT_LEVEL_2 it gives STATUS_INVALID, naming `feature` and the node that is behind. */
enum status format_check(const struct core *core, const char *feature, struct error *error);
