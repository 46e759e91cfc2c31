/* setting_versions.h: the version of each setting that the broker groups of a cluster share. The
 * store looks inside neither a key nor a version: broker/ops/shared_settings.h explains both. */
#pragma once

#include "base/hash.h"
#include "store/format/record.h"

enum {
    SETTING_VERSIONS_MAX = 64 * 1024 /* with more, the one that was logged first is forgotten */
};

struct setting_version {
    struct bytes key;
    uint64_t version;
    uint64_t logged_at; /* the log position after its record */
    UT_hash_handle hh;
};

/* Zeroed, it is empty. */
struct setting_versions {
    struct setting_version *entries; /* listed in the order of the log */
    uint64_t highest;
};

void setting_versions_deinit(struct setting_versions *versions);

/* For a RECORD_SETTING_VERSION. */
void setting_versions_apply(struct setting_versions *versions, const struct record *record);

/* 0 if the setting has none. */
uint64_t setting_versions_find(const struct setting_versions *versions, struct bytes key);

/* The first entry that was logged after `position`, or NULL. It searches from the end. */
const struct setting_version *setting_versions_after(const struct setting_versions *versions,
                                                     uint64_t position);

/* An optional part of a checkpoint's catalog, which is left out while there are none. */
void setting_versions_encode(struct buffer *out, const struct setting_versions *versions);
void setting_versions_decode(struct unpacker *in, struct setting_versions *versions);
