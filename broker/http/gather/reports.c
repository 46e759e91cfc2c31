/* reports.c: counts, and the reports on topics and consumer groups, of the whole cluster. */
#include "broker/http/gather/gather.h"
#include "proto/model/placement.h"

enum {
    PAGE_ITEMS_MAX = 1000,
    NODE_REPORT_MS = 1000, /* an operator must not wait long for a node's own figures */
};

static void finish_sum(struct gather *gather)
{
    if (!gather_refuse_read(gather))
        gather_reply(gather, merge_parts(gather));
}

const struct gathering gather_sum = {.finish = finish_sum};

/* ---- Status and rates: the node's own, but for the figures that add up ---- */

static void start_node_report(struct gather *gather)
{
    gather->exchange->deadline_ms = exchange_now_ms(gather->exchange) + NODE_REPORT_MS;
    gather_ask_all(gather, (struct part_request){0});
}

static void finish_node_report(struct gather *gather)
{
    static const char *const sums[] = {"timers", "transactions", "perSecond", "totals", "lateness"};
    if (gather_refuse_read(gather))
        return;
    json_t *whole = merge_parts(gather);
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        if (json_object_get(whole, sums[i]))
            json_object_set(gather->result, sums[i], json_object_get(whole, sums[i]));
    json_decref(whole);
    gather_reply(gather, json_incref(gather->result));
}

const struct gathering gather_node_report = {start_node_report, finish_node_report, true};

/* ---- Lists of topics or consumer groups ----
 *
 * Each broker group lists them in its own order, so all its pages are read. A page of the cluster
 * has the names whose hashes are from `from` up to `bound`, which falls as the page fills.
 * `result` holds them by name. */

/* JavaScript can hold it. */
static uint64_t hash_of(struct bytes name)
{
    return placement_hash(name) >> 11;
}

static const char *list_name(const struct gather *gather)
{
    return gather->exchange->op == OP_LIST_TOPICS ? "topics" : "groups";
}

static bool lists_all(const struct gather *gather)
{
    return !strchr(gather->exchange->route->path, '{');
}

static int compare_hashes(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void cut_to_page(struct gather *gather)
{
    if (json_object_size(gather->result) <= PAGE_ITEMS_MAX)
        return;
    ARRAY(uint64_t) hashes = {0};
    const char *name;
    json_t *item;
    void *next;
    json_object_foreach (gather->result, name, item)
        ARRAY_PUSH(&hashes, hash_of(bytes_of_text(name)));
    ASSERT(hashes.count > PAGE_ITEMS_MAX);
    qsort(hashes.items, hashes.count, sizeof(uint64_t), compare_hashes);
    gather->bound = hashes.items[PAGE_ITEMS_MAX];
    free(hashes.items);
    json_object_foreach_safe(gather->result, next, name, item)
    {
        if (hash_of(bytes_of_text(name)) >= gather->bound)
            json_object_del(gather->result, name);
    }
}

static void ask_page(struct gather *gather, const char *group, json_int_t from)
{
    json_t *query = json_pack("{so}", "from", json_sprintf("%" JSON_INTEGER_FORMAT, from));
    gather_ask(gather, group, (struct part_request){.query = query});
    json_decref(query);
}

static void take_page(struct gather *gather, const struct part *part)
{
    int64_t from = exchange_query_number(gather->exchange, "from", 0);
    json_t *page = part_json(part);
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(page, list_name(gather)), i, item) {
        const json_t *name = json_object_get(item, "name");
        uint64_t hash = hash_of(json_bytes(name));
        json_t *same = json_object_get(gather->result, json_string_value(name));
        if (same)
            merge_share(same, item, part->hop.group.text);
        else if ((int64_t)hash >= from && hash < gather->bound)
            json_object_set(gather->result, json_string_value(name), item);
    }
    cut_to_page(gather);

    const json_t *next = json_object_get(page, "next");
    if (next && gather->is_late)
        gather_note_missing(gather, part->hop.group.text);
    else if (next)
        ask_page(gather, part->hop.group.text, json_integer_value(next));
    json_decref(page);
}

static void start_names(struct gather *gather)
{
    gather->bound = UINT64_MAX;
    ARRAY_EACH (group, &gather->groups)
        if (lists_all(gather))
            ask_page(gather, group->text, 0);
        else
            gather_ask(gather, group->text, (struct part_request){0});
}

static void finish_names(struct gather *gather)
{
    if (!lists_all(gather)) {
        finish_sum(gather);
        return;
    }
    if (gather_refuse_read(gather))
        return;
    if (!gather->result)
        gather->result = json_object();
    PART_EACH (part, gather) {
        if (part->state != PART_ENDED)
            continue;
        take_page(gather, part);
        part_destroy(part);
    }
    if (!list_empty(&gather->exchange->parts))
        return;

    json_t *items = json_array();
    const char *name;
    json_t *item;
    json_object_foreach (gather->result, name, item)
        json_array_append(items, item);
    json_t *page = json_pack("{so}", list_name(gather), items);
    if (gather->bound != UINT64_MAX)
        json_object_set_new(page, "next", json_integer((json_int_t)gather->bound));
    gather_reply(gather, page);
}

const struct gathering gather_names = {start_names, finish_names, false};
