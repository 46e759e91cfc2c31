/* temporary_file.h: room on disk for what an import does not keep in memory. */
#pragma once

/* A new file under $TMPDIR that has no name, so it is gone once it is closed. On failure -1, with
 * errno set. */
int temporary_file_open(void);
