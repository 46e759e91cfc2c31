/* dead_letters.c: a consumer group's dead letters, of all broker groups. They are listed one broker
 * group after another, and so that a single number still names a place among them, an offset is
 *
 *   | the broker group's tag: 16 bits | the offset in that group: 36 bits | */
#include "broker/ops/consume/dead_letters.h"

#include <inttypes.h>

#include "broker/http/gather/gather.h"
#include "proto/model/placement.h"

enum {
    OFFSET_BITS = 36,
    TAGS = 1 << 16
};

/* Finds each group's base, which is its offset 0, and sorts them by that. A tag is made of the
 * name, so that an offset stays valid when broker groups are added. None is 0. */
static void assign_bases(struct gather *gather, json_int_t bases[])
{
    struct group_name *groups = gather->groups.items;
    for (size_t i = 0; i < gather->groups.count; i++) {
        struct group_name group = groups[i];
        json_int_t base = (json_int_t)(1 + placement_hash(bytes_of_text(group.text)) % (TAGS / 2))
                          << OFFSET_BITS;
        size_t at = 0;
        for (; at < i && bases[at] <= base; at++)
            if (bases[at] == base)
                base += 1LL << OFFSET_BITS;
        memmove(&groups[at + 1], &groups[at], (i - at) * sizeof(*groups));
        memmove(&bases[at + 1], &bases[at], (i - at) * sizeof(*bases));
        groups[at] = group;
        bases[at] = base;
    }
}

static json_int_t base_of(json_int_t offset)
{
    return offset >> OFFSET_BITS << OFFSET_BITS;
}

static json_int_t number_in(const json_t *object, const char *member)
{
    return json_integer_value(json_object_get(object, member));
}

/* ---- Listing ---- */

/* A place in the list. Its cursor is QUEUE-OFFSET, as in one broker group. */
struct place {
    int64_t queue;
    int64_t offset; /* 0 for none */
};

static struct place read_cursor(struct bytes cursor)
{
    struct place place = {0};
    bytes_to_i64(bytes_split(&cursor, '-'), &place.queue);
    bytes_to_i64(cursor, &place.offset);
    return place;
}

static json_t *show_cursor(struct place place)
{
    return json_sprintf("%" PRId64 "-%" PRId64, place.queue, place.offset);
}

static struct place start_of_page(const struct exchange *exchange)
{
    struct bytes cursor = exchange_parameter(exchange, "cursor");
    return cursor.data ? read_cursor(cursor)
                       : (struct place){.offset = exchange_query_number(exchange, "fromOffset", 0)};
}

/* The broker groups before the page are asked too, for their offsets. */
static void start_listing(struct gather *gather)
{
    struct place from = start_of_page(gather->exchange);
    bool has_cursor = exchange_parameter(gather->exchange, "cursor").data;
    json_int_t bases[GROUPS_ASKED_MAX];
    assign_bases(gather, bases);
    for (size_t i = 0; i < gather->groups.count; i++) {
        json_t *query = json_pack("{snsn}", "fromOffset", "cursor");
        struct place own = {from.queue, from.offset - bases[i]};
        if (bases[i] == base_of(from.offset) && has_cursor)
            json_object_set_new(query, "cursor", show_cursor(own));
        else if (bases[i] == base_of(from.offset))
            json_object_set_new(query, "fromOffset", json_sprintf("%" PRId64, own.offset));
        else if (bases[i] < base_of(from.offset))
            json_object_set_new(query, "limit", json_string("1"));
        gather_ask(gather, gather->groups.items[i].text, (struct part_request){.query = query})
            ->context = json_integer(bases[i]);
        json_decref(query);
    }
}

/* Returns where the next page begins, unless the broker group has no more. */
static struct place take_letters(json_t *letters, size_t limit, json_t *share,
                                 const struct part *part)
{
    json_int_t base = json_integer_value(part->context);
    size_t i;
    json_t *letter;
    json_array_foreach (json_object_get(share, "letters"), i, letter) {
        json_object_set_new(letter, "offset", json_integer(base + number_in(letter, "offset")));
        if (json_array_size(letters) == limit)
            return (struct place){number_in(letter, "queue"), number_in(letter, "offset")};
        json_object_set_new(letter, "brokerName", json_string(part->hop.group.text));
        json_array_append(letters, letter);
    }
    const json_t *cursor = json_object_get(share, "cursor");
    struct place next = read_cursor(json_bytes(cursor));
    return (struct place){next.queue, cursor ? base + next.offset : 0};
}

static void finish_listing(struct gather *gather)
{
    if (gather_refuse_read(gather))
        return;
    json_int_t from = start_of_page(gather->exchange).offset;
    int64_t limit = exchange_query_number(gather->exchange, "limit", DEAD_LETTERS_PAGE_DEFAULT);
    json_t *letters = json_array();
    struct place next = {0};
    json_int_t first = 0;
    json_int_t max = 0;
    PART_EACH (part, gather) {
        json_t *share = part_json(part);
        json_int_t base = json_integer_value(part->context);
        if (!next.offset && base >= base_of(from))
            next = take_letters(letters, (size_t)limit, share, part);
        if (number_in(share, "firstOffset") < number_in(share, "maxOffset")) {
            first = first ? first : base + number_in(share, "firstOffset");
            max = base + number_in(share, "maxOffset");
        }
        json_decref(share);
    }
    json_t *page = json_pack("{sosIsIsI}", "letters", letters, "firstOffset", first, "nextOffset",
                             next.offset ? (json_int_t)next.offset : max, "maxOffset", max);
    if (next.offset)
        json_object_set_new(page, "cursor", show_cursor(next));
    gather_reply(gather, page);
}

const struct gathering gather_dead_letters = {start_listing, finish_listing, false};

/* ---- Resending and discarding ---- */

/* Leaves in the body only that broker group's offsets. One that is no offset is left for the master
 * to refuse. */
static void keep_own_offsets(json_t *body, json_int_t base)
{
    json_t *own = json_array();
    size_t i;
    json_t *offset;
    json_array_foreach (json_object_get(body, "offsets"), i, offset) {
        if (!json_is_integer(offset) || json_integer_value(offset) < 0)
            json_array_append(own, offset);
        else if (base_of(json_integer_value(offset)) == base)
            json_array_append_new(own, json_integer(json_integer_value(offset) - base));
    }
    if (json_array_size(own)) {
        json_object_set(body, "offsets", own);
    } else {
        json_object_del(body, "offsets");
        json_object_set_new(body, "untilOffset", json_integer(0));
    }
    json_decref(own);
}

/* An offset cannot tell which letters of the earlier broker groups the client has seen. They are
 * resent all the same, but are not discarded. */
static void start_clearing(struct gather *gather)
{
    struct exchange *exchange = gather->exchange;
    json_int_t until = exchange_number(exchange, "untilOffset", INT64_MAX);
    bool takes_earlier = exchange->op == OP_RESEND_DEAD_LETTERS || until == INT64_MAX;
    json_int_t bases[GROUPS_ASKED_MAX];
    assign_bases(gather, bases);
    for (size_t i = 0; i < gather->groups.count; i++) {
        json_t *body = exchange->body ? json_copy(exchange->body) : json_object();
        if (bases[i] < base_of(until) && takes_earlier)
            json_object_del(body, "untilOffset");
        else
            json_object_set_new(body, "untilOffset",
                                json_integer(bases[i] == base_of(until) ? until - bases[i] : 0));
        if (json_array_size(json_object_get(body, "offsets")))
            keep_own_offsets(body, bases[i]);
        gather_ask(gather, gather->groups.items[i].text, (struct part_request){.body = body})
            ->context = json_integer(bases[i]);
        json_decref(body);
    }
}

static void finish_clearing(struct gather *gather)
{
    json_int_t first = 0;
    PART_EACH (part, gather) {
        json_t *share = part_json(part);
        if (part_succeeded(part) && (!first || number_in(share, "count")))
            first = json_integer_value(part->context) + number_in(share, "firstOffset");
        json_decref(share);
    }
    if (gather_refuse_change(gather))
        return;
    json_t *whole = merge_parts(gather);
    json_object_set_new(whole, "firstOffset", json_integer(first));
    gather_reply(gather, whole);
}

const struct gathering gather_clearing = {start_clearing, finish_clearing, false};
