#include "client/duectl/timers/range.h"

#include <ctype.h>
#include <inttypes.h>
#include <unistd.h>

#include "client/duectl/output/instant.h"
#include "client/duectl/output/text.h"

void range_fields_add(struct range_fields *fields, const struct range *range)
{
    if (range->from_ms)
        range_fields_push(fields, "fromMs", digits_of(&fields->digits[0], range->from_ms));
    if (range->until_ms != RANGE_END_MS)
        range_fields_push(fields, "untilMs", digits_of(&fields->digits[1], range->until_ms));
    if (range->prefix)
        range_fields_push(fields, "prefix", bytes_of_text(range->prefix));
    if (range->tag)
        range_fields_push(fields, "tag", bytes_of_text(range->tag));
}

bool range_is_given(const struct invocation *invocation)
{
    for (int key = OPTION_DUE_FROM; key <= OPTION_ONLY_TAG; key++)
        if (invocation_option(invocation, key))
            return true;
    return false;
}

enum due_status range_fail_unsupported(struct due_error *error)
{
    fail(error, DUE_INVALID, "the broker runs a release that cannot narrow timers in that way");
    fail_hint(error, "upgrade it");
    return DUE_INVALID;
}

void range_print(FILE *stream, const char *topic, const struct range *range, uint64_t count)
{
    (void)fprintf(stream, "%" PRIu64 " timer%s in %s", count, text_plural(count), topic);
    if (range->prefix)
        (void)fprintf(stream, ", with the prefix \"%s\"",
                      bytes_show(bytes_of_text(range->prefix)).text);
    if (range->tag)
        (void)fprintf(stream, ", with the tag \"%s\"", bytes_show(bytes_of_text(range->tag)).text);
    if (range->from_ms)
        (void)fprintf(stream, ", due from %s", instant_show(range->from_ms).text);
    if (range->until_ms != RANGE_END_MS)
        (void)fprintf(stream, "%s %s", range->from_ms ? " until" : ", due before",
                      instant_show(range->until_ms).text);
}

enum due_status range_confirm(const char *verb, const char *past, const char *topic,
                              const struct range *range, uint64_t count, struct due_error *error)
{
    if (!isatty(STDIN_FILENO)) {
        fail(error, DUE_DENIED,
             "this would %s %" PRIu64 " timer%s, and there is no terminal to ask on", verb, count,
             text_plural(count));
        fail_hint(error, "add --yes");
        return DUE_DENIED;
    }
    (void)fprintf(stderr, "%c%s ", toupper((unsigned char)verb[0]), verb + 1);
    range_print(stderr, topic, range, count);
    (void)fputs("? [y/N] ", stderr);
    char reply[16];
    if (fgets(reply, sizeof(reply), stdin) &&
        (strcasecmp(reply, "y\n") == 0 || strcasecmp(reply, "yes\n") == 0))
        return DUE_OK;
    return fail(error, DUE_DENIED, "nothing was %s", past);
}
