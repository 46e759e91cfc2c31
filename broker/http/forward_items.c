/* forward_items.c: the items of a bulk request that other masters must handle. Each master gets its
 * share as one bulk request, in the client's order. `exchange->foreign_items` is an object: for
 * each broker group, the indexes of its items. */
#include "broker/http/forward.h"

void exchange_set_item_aside(struct exchange *exchange, struct bytes group)
{
    if (!exchange->foreign_items)
        exchange->foreign_items = json_object();
    json_t *indexes =
        json_object_getn(exchange->foreign_items, (const char *)group.data, group.size);
    if (!indexes) {
        indexes = json_array();
        json_object_setn_new(exchange->foreign_items, (const char *)group.data, group.size,
                             indexes);
    }
    json_array_append_new(indexes, json_integer((json_int_t)exchange->item));
}

/* A response that has no results refuses all items alike. */
static void take_results(struct part *part)
{
    struct exchange *exchange = part->exchange;
    json_t *response = part_json(part);
    size_t i;
    json_t *index;
    json_array_foreach (part->context, i, index) {
        json_t *result = json_array_get(json_object_get(response, "results"), i);
        json_int_t http_status = json_integer_value(json_object_get(result, "status"));
        struct buffer *content = exchange_content(exchange);
        json_object_del(result, "status");
        if (!result)
            buffer_append(content, buffer_bytes(&part->content));
        else if (json_object_size(result))
            json_write(content, json_incref(result));
        exchange->item = (size_t)json_integer_value(index);
        exchange_send(exchange, result ? (unsigned)http_status : part->http_status, JSON_TYPE);
    }
    json_decref(response);
    part_destroy(part);
}

void exchange_forward_items(struct exchange *exchange)
{
    const json_t *all = json_object_get(exchange->body, "items");
    const char *group;
    json_t *indexes;
    json_object_foreach (exchange->foreign_items, group, indexes) {
        json_t *items = json_array();
        for (size_t i = 0; i < json_array_size(indexes); i++)
            json_array_append(
                items, json_array_get(all, (size_t)json_integer_value(json_array_get(indexes, i))));
        json_t *body = json_pack("{so}", "items", items);
        part_start(exchange,
                   (struct part_request){bytes_of_text(group), take_results, .body = body})
            ->context = json_incref(indexes);
        json_decref(body);
    }
    json_object_clear(exchange->foreign_items);
}
