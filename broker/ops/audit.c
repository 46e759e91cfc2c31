#include "broker/ops/audit.h"

#include <inttypes.h>
#include <stdarg.h>

#include "proto/remoting/codes.h"

enum {
    FIRST_LINE_DELAY_MS = 1000,
    NEXT_LINE_DELAY_MS = 60 * 1000, /* while the same user goes on cancelling */
    TALLIES_MAX = 4096,             /* past this, all are logged early */
    ACT_BYTES_MAX = 800,
};

/* Zero-filled, because it is hashed whole. */
struct tally_key {
    struct principal principal;
    char topic[TOPIC_BYTES_MAX + 1];
};

struct cancel_tally {
    struct tally_key key;
    uint64_t count; /* since its last line */
    uint64_t due_ms;
    UT_hash_handle hh;
};

void audit_log(const struct audit *audit, const struct principal *principal, const char *format,
               ...)
{
    char act[ACT_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(act, sizeof(act), format, arguments);
    va_end(arguments);

    struct address_text ip = ip_show(principal->ip);
    if (principal->user[0])
        log_event(audit->logger, LOG_INFO, "audit: the user \"%s\" at %s %s", principal->user,
                  ip.text, act);
    else
        log_event(audit->logger, LOG_INFO, "audit: %s at %s %s",
                  principal->knows_secret ? "a holder of the secret" : "an anonymous client",
                  ip.text, act);
}

static void log_tally(const struct audit *audit, struct cancel_tally *tally)
{
    if (tally->count)
        audit_log(audit, &tally->key.principal, "cancelled %" PRIu64 " timer%s in the topic \"%s\"",
                  tally->count, tally->count == 1 ? "" : "s", tally->key.topic);
    tally->count = 0;
}

static void log_and_forget_all(struct audit *audit)
{
    struct cancel_tally *first = audit->tallies;
    HASH_CLEAR(hh, audit->tallies);
    HASH_EACH (tally, first) {
        log_tally(audit, tally);
        free(tally);
    }
}

void audit_deinit(struct audit *audit)
{
    log_and_forget_all(audit);
}

void audit_count_cancel(struct audit *audit, const struct principal *principal, struct bytes topic,
                        uint64_t now_ms)
{
    ASSERT(topic.size <= TOPIC_BYTES_MAX);
    struct tally_key key;
    memset(&key, 0, sizeof(key));
    key.principal.ip = principal->ip;
    key.principal.knows_secret = principal->knows_secret;
    memcpy(key.principal.user, principal->user, strlen(principal->user));
    memcpy(key.topic, topic.data, topic.size);

    struct cancel_tally *tally;
    HASH_FIND(hh, audit->tallies, &key, sizeof(key), tally);
    if (!tally) {
        if (HASH_COUNT(audit->tallies) == TALLIES_MAX)
            log_and_forget_all(audit);
        tally = NEW(struct cancel_tally);
        memcpy(&tally->key, &key, sizeof(key));
        tally->due_ms = now_ms + FIRST_LINE_DELAY_MS;
        audit->next_flush_ms =
            audit->tallies ? min_u64(audit->next_flush_ms, tally->due_ms) : tally->due_ms;
        HASH_ADD(hh, audit->tallies, key, sizeof(key), tally);
    }
    tally->count++;
}

uint64_t audit_flush(struct audit *audit, uint64_t now_ms)
{
    if (!audit->tallies)
        return NEVER;
    if (now_ms < audit->next_flush_ms)
        return audit->next_flush_ms;

    uint64_t next_ms = NEVER;
    HASH_EACH (tally, audit->tallies) {
        if (tally->due_ms <= now_ms && tally->count == 0) {
            ASSERT(audit->tallies);
            HASH_DELETE(hh, audit->tallies, tally);
            free(tally);
            continue;
        }
        if (tally->due_ms <= now_ms) {
            log_tally(audit, tally);
            tally->due_ms = now_ms + NEXT_LINE_DELAY_MS;
        }
        next_ms = min_u64(next_ms, tally->due_ms);
    }
    /* Scan the table at most once a second, however many tallies there are. */
    audit->next_flush_ms = max_u64(next_ms, now_ms + FIRST_LINE_DELAY_MS);
    return audit->next_flush_ms;
}
