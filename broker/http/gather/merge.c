/* merge.c: makes one answer of those of several broker groups. Unless the table names a member,
 * numbers are added, objects are merged, arrays are joined, a flag is set if any is, and the first
 * text stays. */
#include "broker/http/gather/gather.h"

enum rule {
    RULE_BY_TYPE,
    RULE_FIRST, /* a setting, which is the same in all */
    RULE_MAX,
    RULE_ALL,      /* a flag that is set only if all are */
    RULE_UNLESS,   /* any other text replaces the row's */
    RULE_NEWEST,   /* the object in which the row's member is highest */
    RULE_BY_INDEX, /* arrays of numbers */
    RULE_BY_KEY,   /* arrays of objects, which are merged if the row's member is the same */
    RULE_BY_GROUP, /* arrays of objects, each of which gets its group's name */
};

static const struct member_rule {
    const char *member;
    enum rule rule;
    const char *text;
} rules[] = {
    {"readQueues", .rule = RULE_FIRST},   {"writeQueues", .rule = RULE_FIRST},
    {"permissions", .rule = RULE_FIRST},  {"rate", .rule = RULE_FIRST},
    {"retries", .rule = RULE_FIRST},      {"concurrency", .rule = RULE_FIRST},
    {"headerNames", .rule = RULE_FIRST},

    {"online", .rule = RULE_MAX}, /* a stock consumer is a member in every group */
    {"failuresInARow", .rule = RULE_MAX}, {"done", .rule = RULE_ALL},
    {"state", RULE_UNLESS, "running"},    {"lastFailure", RULE_NEWEST, "atMs"},

    {"counts", .rule = RULE_BY_INDEX},    {"callbacks", RULE_BY_KEY, "name"},
    {"members", RULE_BY_KEY, "clientId"}, {"subscriptions", RULE_BY_KEY, "topic"},
    {"queues", .rule = RULE_BY_GROUP},
};

/* No time or duration is a sum. */
static struct member_rule rule_for(const char *member)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (strcmp(rules[i].member, member) == 0)
            return rules[i];
    size_t size = strlen(member);
    bool is_time = size > 2 && strcmp(member + size - 2, "Ms") == 0;
    return (struct member_rule){.rule = is_time ? RULE_MAX : RULE_BY_TYPE};
}

static json_t *sum_of(const json_t *a, const json_t *b)
{
    return json_is_real(a) || json_is_real(b)
               ? json_real(json_number_value(a) + json_number_value(b))
               : json_integer(json_integer_value(a) + json_integer_value(b));
}

/* NOLINTBEGIN(misc-no-recursion): answers are nested a few levels deep */
static void merge_by_key(json_t *whole, json_t *share, const char *key, const char *group)
{
    json_t *known = json_object();
    size_t i;
    json_t *item;
    json_array_foreach (whole, i, item)
        json_object_set(known, json_string_value(json_object_get(item, key)), item);
    json_array_foreach (share, i, item) {
        const char *name = json_string_value(json_object_get(item, key));
        json_t *same = json_object_get(known, name);
        if (same)
            merge_share(same, item, group);
        else
            json_array_append(whole, item);
    }
    json_decref(known);
}

/* Returns a new reference to the member's value in the whole. */
static json_t *combine(struct member_rule how, json_t *old, json_t *new, const char *group)
{
    bool replaces = false;
    switch (how.rule) {
    case RULE_FIRST:
        break;
    case RULE_MAX:
        replaces = json_number_value(new) > json_number_value(old);
        break;
    case RULE_ALL:
        replaces = json_is_false(new);
        break;
    case RULE_UNLESS:
        replaces = bytes_equal(json_bytes(old), bytes_of_text(how.text));
        break;
    case RULE_NEWEST:
        replaces = json_number_value(json_object_get(new, how.text)) >
                   json_number_value(json_object_get(old, how.text));
        break;
    case RULE_BY_INDEX:
        for (size_t i = 0; i < json_array_size(old); i++)
            json_array_set_new(old, i, sum_of(json_array_get(old, i), json_array_get(new, i)));
        break;
    case RULE_BY_KEY:
        merge_by_key(old, new, how.text, group);
        break;
    default:
        if (json_is_number(old))
            return sum_of(old, new);
        if (json_is_object(old))
            merge_share(old, new, group);
        if (json_is_array(old))
            json_array_extend(old, new);
        replaces = json_is_true(new);
    }
    return json_incref(replaces ? new : old);
}

void merge_share(json_t *whole, json_t *share, const char *group)
{
    const char *member;
    json_t *new;
    json_object_foreach (share, member, new) {
        struct member_rule how = rule_for(member);
        for (size_t i = 0; how.rule == RULE_BY_GROUP && i < json_array_size(new); i++)
            json_object_set_new(json_array_get(new, i), "brokerName", json_string(group));
        json_t *old = json_object_get(whole, member);
        json_object_set_new(whole, member, old ? combine(how, old, new, group) : json_incref(new));
    }
}
/* NOLINTEND(misc-no-recursion) */

json_t *merge_parts(struct gather *gather)
{
    json_t *whole = json_object();
    PART_EACH (part, gather) {
        json_t *share = part_succeeded(part) ? part_json(part) : NULL;
        merge_share(whole, share, part->hop.group.text);
        json_decref(share);
    }
    return whole;
}
