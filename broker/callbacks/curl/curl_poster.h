/* curl_poster.h: the real poster: libcurl's multi interface, on one thread for all callbacks. The
 * thread exists only while the poster is open. */
#pragma once

#include "broker/callbacks/poster.h"

/* How many file descriptors to keep for posts. That is all that `configs` need, or an eighth of
 * `spare` if that is more, for callbacks that are added later. */
uint64_t curl_poster_descriptors(const callback_config_list *configs, uint64_t spare);

/* Its `posts_max` is what fits in `descriptors`, a result of the above. */
struct poster *curl_poster_create(uint64_t descriptors);
/* Only while it is closed. Harmless for NULL. */
void curl_poster_destroy(struct poster *poster);
