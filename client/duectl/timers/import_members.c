#include "client/duectl/timers/import_members.h"

#include <ctype.h>

#include "base/scan.h"
#include "base/spelling.h"

/* clang-format off */
static const char *const members[] = {
    "topic", "queue", "due", "dueMs", "key", "ifPending", "expire", "jitter", "jittered",
    "every", "cron", "cronDialect", "zone", "times", "start", "until", "missed",
    "id", "tag", "keys", "properties", "body", "bodyBase64",
    "compression", "bornMs", "flag", "retries",
    /* Ignored, so that the output of timer show, timer list and store dump can be imported.
     * "damaged" is not among them, since such a row lacks its message. */
    "recallHandle", "bodyBytes", "timerId", "nextMs", "held",
};
/* clang-format on */

bool import_member_exists(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (strcmp(name, members[i]) == 0)
            return true;
    return false;
}

static bool spells(struct bytes name, const char *member)
{
    for (;; member++, name = bytes_after(name, 1)) {
        scan_span(&name, " _-");
        if (!name.size || !*member)
            return !name.size && !*member;
        if (tolower(name.data[0]) != tolower((uint8_t)*member))
            return false;
    }
}

const char *import_member_of_column(struct bytes name)
{
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (spells(name, members[i]))
            return members[i];
    return NULL;
}

bool import_member_is_ignored(const char *ignored, struct bytes name)
{
    for (struct bytes rest = bytes_of_text(ignored ? ignored : ""); rest.size;)
        if (bytes_equal_any_case(bytes_trim(bytes_split(&rest, ',')), bytes_trim(name)))
            return true;
    return false;
}

enum due_status import_member_refuse(const char *kind, struct bytes name, struct due_error *error)
{
    struct guess guess = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        guess_consider(&guess, bytes_of_text(members[i]));
    if (guess.best.size)
        fail(error, DUE_INVALID, "the %s \"%s\" is unknown; did you mean \"%.*s\"?", kind,
             bytes_show(name).text, BYTES_ARG(guess.best));
    else
        fail(error, DUE_INVALID, "the %s \"%s\" is unknown", kind, bytes_show(name).text);
    fail_hint(error, strcmp(kind, "column") == 0
                         ? "a CSV file starts with a header of names such as body, due, key, topic "
                           "and tag; rename a column, or skip it with --ignore"
                         : "the usual ones are body, due, key, topic and tag; put your own in an "
                           "object called properties, or skip them with --ignore");
    return DUE_INVALID;
}
