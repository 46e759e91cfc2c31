/* curl_common.h: what all of the broker's own HTTP requests have in common. */
#pragma once

#include <curl/curl.h>

/* `ca_file` is empty for the system's authorities. */
static inline void curl_confine(CURL *transfer, const char *ca_file)
{
    curl_easy_setopt(transfer, CURLOPT_PROXY, ""); /* not even if the environment names one */
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_DNS_CACHE_TIMEOUT, 1L); /* a server may have moved */
    curl_easy_setopt(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(transfer, CURLOPT_USERAGENT, "duemq/" DUEMQ_VERSION);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(transfer, CURLOPT_QUICK_EXIT, 1L); /* or a timeout waits for the resolver */
#endif
    if (ca_file[0]) {
        curl_easy_setopt(transfer, CURLOPT_CAINFO, ca_file);
        curl_easy_setopt(transfer, CURLOPT_CAPATH, NULL); /* instead of the system's, not beside */
    }
}
