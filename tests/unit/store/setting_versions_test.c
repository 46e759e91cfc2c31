#include "store/catalog/setting_versions.h"

#include <criterion/criterion.h>

/* Setting N has the key N. Its record ends at the position `version`. */
static void change(struct setting_versions *versions, uint32_t setting, uint64_t version)
{
    setting_versions_apply(versions, &(struct record){.entry_name = bytes_of(&setting, 4),
                                                      .version = version,
                                                      .position = version});
}

static uint64_t version_of(const struct setting_versions *versions, uint32_t setting)
{
    return setting_versions_find(versions, bytes_of(&setting, 4));
}

Test(setting_versions, past_the_limit_the_oldest_change_is_forgotten_also_after_a_checkpoint)
{
    struct setting_versions saved = {0};
    struct setting_versions versions = {0};
    struct buffer checkpoint = {0};
    for (uint32_t i = 1; i <= SETTING_VERSIONS_MAX; i++)
        change(&saved, i, i);
    change(&saved, 1, SETTING_VERSIONS_MAX + 1);
    setting_versions_encode(&checkpoint, &saved);
    struct unpacker in = {.rest = buffer_bytes(&checkpoint)};
    setting_versions_decode(&in, &versions);
    cr_assert(unpack_done(&in));
    cr_assert_eq(version_of(&versions, 2), 2);

    change(&versions, 0, SETTING_VERSIONS_MAX + 2);

    cr_assert_eq(version_of(&versions, 2), 0);
    cr_assert_eq(version_of(&versions, 1), SETTING_VERSIONS_MAX + 1);
    cr_assert_eq(setting_versions_after(&versions, 5)->version, 6);
    cr_assert_null(setting_versions_after(&versions, SETTING_VERSIONS_MAX + 2));
    setting_versions_deinit(&saved);
    setting_versions_deinit(&versions);
    buffer_deinit(&checkpoint);
}
