#include "client/duectl/rpc/merge.h"

#include <stdbool.h>
#include <string.h>

#include "base/check.h"

/* Numbers that every broker group repeats, and ages. The largest is kept. */
static const char *const repeated[] = {"readQueues",   "writeQueues",     "permissions",
                                       "online",       "retries",         "backoffMs",
                                       "backoffMaxMs", "oldestWaitingMs", "rate"};

/* Arrays whose elements may come from several groups, and the member that tells them apart. */
static const struct set {
    const char *array;
    const char *identity;
} sets[] = {{"members", "clientId"}, {"subscriptions", "topic"}};

static json_int_t merge_number(const char *name, json_int_t a, json_int_t b)
{
    for (size_t i = 0; i < COUNT_OF(repeated); i++)
        if (strcmp(name, repeated[i]) == 0)
            return a > b ? a : b;
    return (json_int_t)((unsigned long long)a + (unsigned long long)b);
}

static bool is_among(json_t *element, json_t *array, const char *identity)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_object_get(json_array_get(array, i), identity),
                       json_object_get(element, identity)))
            return true;
    return false;
}

static void merge_array(const char *name, json_t *whole, json_t *part)
{
    const char *identity = NULL;
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (strcmp(name, sets[i].array) == 0)
            identity = sets[i].identity;
    size_t index;
    json_t *element;
    json_array_foreach (part, index, element)
        if (!identity || !is_among(element, whole, identity))
            json_array_append(whole, element);
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth */
void merge_object(json_t *whole, json_t *part)
{
    const char *name;
    json_t *value;
    json_object_foreach (part, name, value) {
        json_t *known = json_object_get(whole, name);
        if (!known)
            json_object_set_new(whole, name, json_deep_copy(value));
        else if (json_is_object(known))
            merge_object(known, value);
        else if (json_is_array(known))
            merge_array(name, known, value);
        else if (json_is_integer(known))
            json_integer_set(
                known, merge_number(name, json_integer_value(known), json_integer_value(value)));
    }
}
