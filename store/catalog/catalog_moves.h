/* catalog_moves.h: the catalog's part in moving keys between broker groups. Only the catalog uses
 * this header. */
#pragma once

#include "store/catalog/catalog.h"

/* As catalog_apply, for RECORD_MEMBERS, RECORD_OUTBOX, RECORD_KEY_OWNERS and RECORD_KEY_ENTRY.
 * `topic` is the record's, or NULL. */
bool catalog_apply_to_moves(struct catalog *catalog, struct topic *topic,
                            const struct record *record);

/* An optional last part of a checkpoint's catalog, which a broker group that has never known
 * another leaves out. */
void catalog_encode_moves(struct buffer *out, const struct catalog *catalog);
void catalog_decode_moves(struct unpacker *in, struct catalog *catalog);
