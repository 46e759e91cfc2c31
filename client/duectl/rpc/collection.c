#include "client/duectl/rpc/collection.h"

#include "client/duectl/rpc/merge.h"
#include "client/lib/arguments.h"
#include "proto/remoting/codes.h"

enum {
    ITEMS_MAX = 1000000
};

const struct collection topic_collection = {REQUEST_DUE_TOPICS, "topic", "topics", TOPIC_BYTES_MAX};
const struct collection group_collection = {REQUEST_DUE_GROUPS, "group", "groups", GROUP_BYTES_MAX};

/* A group that lacks it adds nothing. */
static enum due_status add_part(struct masters *masters, struct masters_group *group,
                                const struct collection *collection, const char *name, json_t *item,
                                struct due_error *error)
{
    struct field field = {bytes_of_text(collection->noun), bytes_of_text(name)};
    json_t *answer;
    enum due_status status =
        admin_fetch(masters, group, collection->code, &field, 1, &answer, error);
    if (status != DUE_OK)
        return status == DUE_NOT_FOUND ? DUE_OK : status;

    json_t *part = json_array_get(json_object_get(answer, collection->plural), 0);
    json_t *queues = json_object_get(part, "queues");
    for (size_t i = 0; masters->count > 1 && i < json_array_size(queues); i++)
        json_object_set_new(json_array_get(queues, i), "brokerName", json_of_text(group->name));
    merge_object(item, part);
    status = part ? DUE_OK : fail(error, DUE_DAMAGED, "the broker's answer is empty");
    json_decref(answer);
    return status;
}

enum due_status collection_fetch_one(struct invocation *invocation,
                                     const struct collection *collection, const char *name,
                                     json_t **item, struct due_error *error)
{
    DUE_TRY(arguments_check_name(collection->noun, name, collection->name_bytes_max, error));
    DUE_TRY(invocation_find_masters(invocation, error));
    struct masters *masters = &invocation->masters;
    *item = json_object();
    enum due_status status = DUE_OK;
    for (size_t i = 0; i < masters->count && status == DUE_OK; i++)
        status = add_part(masters, &masters->items[i], collection, name, *item, error);
    if (status == DUE_OK && json_object_size(*item) == 0)
        status = fail(error, DUE_NOT_FOUND, "there is no %s \"%s\"", collection->noun, name);
    if (status != DUE_OK)
        json_decref(*item);
    return status;
}

static void add_page(json_t *by_name, json_t *page)
{
    size_t index;
    json_t *item;
    json_array_foreach (page, index, item) {
        const char *name = json_string_value(json_object_get(item, "name"));
        json_t *known = json_object_get(by_name, name);
        if (known)
            merge_object(known, item);
        else
            json_object_set(by_name, name, item);
    }
}

static enum due_status add_pages(struct masters *masters, struct masters_group *group,
                                 const struct collection *collection, json_t *by_name,
                                 struct due_error *error)
{
    for (json_int_t from = 0; json_object_size(by_name) <= ITEMS_MAX;) {
        struct digits digits;
        struct field field = {BYTES("from"), digits_of(&digits, (uint64_t)from)};
        json_t *page;
        DUE_TRY(admin_fetch(masters, group, collection->code, &field, from > 0, &page, error));
        add_page(by_name, json_object_get(page, collection->plural));
        json_int_t next = json_integer_value(json_object_get(page, "next"));
        json_decref(page);
        if (next <= from)
            return DUE_OK;
        from = next;
    }
    return fail(error, DUE_UNSUPPORTED, "there are over %d %s", ITEMS_MAX, collection->plural);
}

enum due_status collection_fetch_all(struct invocation *invocation,
                                     const struct collection *collection, json_t *items,
                                     struct due_error *error)
{
    DUE_TRY(invocation_find_masters(invocation, error));
    struct masters *masters = &invocation->masters;
    json_t *by_name = json_object(); /* which keeps the order of adding */
    enum due_status status = DUE_OK;
    for (size_t i = 0; i < masters->count && status == DUE_OK; i++)
        status = add_pages(masters, &masters->items[i], collection, by_name, error);
    const char *name;
    json_t *item;
    json_object_foreach (by_name, name, item)
        json_array_append(items, item);
    json_decref(by_name);
    return status;
}

enum due_status collection_print(struct invocation *invocation, const struct collection *collection,
                                 const struct column *columns, struct due_error *error)
{
    json_t *items = json_array();
    enum due_status status = collection_fetch_all(invocation, collection, items, error);
    for (size_t i = 0; invocation->masters.met_move && i < json_array_size(items); i++)
        json_object_set_new(json_array_get(items, i), "partial", json_true());
    if (status == DUE_OK && invocation->json)
        json_print(json_incref(items));
    else if (status == DUE_OK && json_array_size(items) == 0)
        printf("There are no %s.\n", collection->plural);
    else if (status == DUE_OK)
        table_print(columns, items);
    json_decref(items);
    return status;
}
