/* dead_letters.c: listing a consumer group's dead letters, and resending or discarding them.
 *
 * An operation reads one page of one queue, so each handler runs again until it is done or time is
 * short. In between, `gathered` holds the answer so far, and under "at" how far it has got. */
#include "broker/ops/consume/dead_letters.h"

#include <inttypes.h>

#include "broker/http/routes.h"
#include "proto/model/properties.h"

enum {
    ROUND_MARGIN_MS = 5 * 1000, /* before the deadline, at which no more rounds begin */
};

struct place {
    uint64_t queue;
    uint64_t offset;
    uint64_t end_offset; /* messages that die meanwhile are not this request's */
    uint64_t last_queue;
};

static struct place place_of(const struct exchange *exchange)
{
    struct place place = {0};
    struct bytes stored = json_bytes(json_object_get(exchange->gathered, "at"));
    memcpy(&place, stored.data, sizeof(place));
    return place;
}

static void keep_place(struct exchange *exchange, struct place place)
{
    json_object_set_new(exchange->gathered, "at",
                        json_stringn_nocheck((const char *)&place, sizeof(place)));
}

/* Offsets belong to one queue, which is the first unless it is named. */
static enum status begin_rounds(struct exchange *exchange, bool names_offsets, struct place *place,
                                struct error *error)
{
    uint64_t queue = UINT64_MAX;
    TRY(exchange_unsigned(exchange, "queue", &queue, error));
    bool all_queues = queue == UINT64_MAX && !names_offsets;
    queue = queue == UINT64_MAX ? 0 : queue;
    *place =
        (struct place){queue, DEAD_LETTERS_FROM_FIRST, UINT64_MAX, all_queues ? UINT64_MAX : queue};
    return STATUS_OK;
}

/* Moves past what the round has covered. False if nothing is left. */
static bool advance(struct place *place, const struct dead_letters_response *round)
{
    place->offset = round->next_offset;
    place->end_offset = min_u64(place->end_offset, round->end_offset);
    if (place->offset < place->end_offset)
        return true;
    if (place->queue >= place->last_queue || place->queue + 1 >= round->queue_count)
        return false;
    *place =
        (struct place){place->queue + 1, DEAD_LETTERS_FROM_FIRST, UINT64_MAX, place->last_queue};
    return true;
}

static bool is_time_short(const struct exchange *exchange)
{
    return exchange_now_ms(exchange) + ROUND_MARGIN_MS >= exchange->deadline_ms;
}

static uint64_t gathered_count(const struct exchange *exchange, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(exchange->gathered, name));
}

static void gather_count(struct exchange *exchange, const char *name, uint64_t count)
{
    json_object_set_new(exchange->gathered, name, json_integer((json_int_t)count));
}

/* ---- Listing ---- */

static void write_dead_letter(struct buffer *out, struct delivery letter, size_t *inflation_bytes)
{
    struct bytes origin = properties_find(letter.message.properties, BYTES(PROPERTY_RETRY_TOPIC));
    if (origin.size)
        letter.topic = origin;
    json_t *object = message_json(&letter);
    json_object_update_new(object, json_pack("{sIsIsI}", "offset", (json_int_t)letter.offset,
                                             "diedMs", (json_int_t)letter.store_ms, "attempts",
                                             (json_int_t)letter.message.reconsume_times));
    message_json_write(out, object, &letter.message, inflation_bytes);
}

static void end_list(struct exchange *exchange, struct buffer *out, const struct place *next)
{
    buffer_printf(out,
                  "],\"firstOffset\":%" PRIu64 ",\"nextOffset\":%" PRIu64 ",\"maxOffset\":%" PRIu64,
                  gathered_count(exchange, "firstOffset"), gathered_count(exchange, "nextOffset"),
                  gathered_count(exchange, "maxOffset"));
    if (next)
        buffer_printf(out, ",\"cursor\":\"%" PRIu64 "-%" PRIu64 "\"", next->queue,
                      next->offset == DEAD_LETTERS_FROM_FIRST ? 0 : next->offset);
    buffer_append(out, BYTES("}\n"));
    exchange_reply(exchange, HTTP_STATUS_OK, JSON_TYPE);
}

/* The three offsets of the answer are those of the queue in which the list began. */
static void encode_page(struct exchange *exchange, const void *result)
{
    const struct dead_letters_response *page = result;
    struct place place = place_of(exchange);
    if (place.queue == gathered_count(exchange, "queue")) {
        gather_count(exchange, "firstOffset", page->first_offset);
        gather_count(exchange, "nextOffset", page->next_offset);
        gather_count(exchange, "maxOffset", page->end_offset);
    }

    struct buffer *out = exchange_content(exchange);
    size_t inflation_bytes = INFLATION_BYTES_MAX;
    buffer_append(out, json_bytes(json_object_get(exchange->gathered, "text")));
    for (size_t i = 0; i < page->messages.count; i++) {
        buffer_append(out, exchange->cursor++ ? BYTES(",") : BYTES(""));
        write_dead_letter(out, message_batch_get(&page->messages, i), &inflation_bytes);
    }
    if (!advance(&place, page)) {
        end_list(exchange, out, NULL);
    } else if (exchange->cursor >= gathered_count(exchange, "limit") || page->is_full ||
               out->size >= DEAD_LETTERS_PAGE_BYTES || is_time_short(exchange)) {
        end_list(exchange, out, &place);
    } else {
        keep_place(exchange, place);
        json_object_set_new(exchange->gathered, "text",
                            json_stringn_nocheck((const char *)out->data, out->size));
    }
}

static enum status read_cursor(struct bytes cursor, struct place *place, struct error *error)
{
    struct bytes rest = cursor;
    int64_t queue;
    int64_t offset;
    if (!bytes_to_i64(bytes_split(&rest, '-'), &queue) || !bytes_to_i64(rest, &offset) ||
        offset < 0)
        return error_set(error, STATUS_INVALID, "\"%s\" is not the cursor of a list",
                         bytes_show(cursor).text);
    place->queue = (uint64_t)queue;
    place->offset = offset ? (uint64_t)offset : DEAD_LETTERS_FROM_FIRST;
    return STATUS_OK;
}

static enum status begin_list(struct exchange *exchange, struct error *error)
{
    struct bytes cursor = exchange_parameter(exchange, "cursor");
    uint64_t limit = DEAD_LETTERS_PAGE_DEFAULT;
    struct place place;
    TRY(begin_rounds(exchange, exchange_parameter(exchange, "fromOffset").data, &place, error));
    TRY(exchange_unsigned(exchange, "fromOffset", &place.offset, error));
    TRY(exchange_unsigned(exchange, "limit", &limit, error));
    if (cursor.data)
        TRY(read_cursor(cursor, &place, error));
    exchange->gathered = json_pack("{sssIsI}", "text", "{\"letters\":[", "limit", (json_int_t)limit,
                                   "queue", (json_int_t)place.queue);
    keep_place(exchange, place);
    return STATUS_OK;
}

/* `cursor` counts the letters so far. */
enum status serve_dead_letters(struct exchange *exchange, struct error *error)
{
    if (!exchange->gathered)
        TRY(begin_list(exchange, error));
    struct place place = place_of(exchange);
    struct list_dead_letters_request request = {
        .head = exchange_op(exchange, OP_LIST_DEAD_LETTERS),
        .queue = place.queue,
        .from_offset = place.offset,
        .limit = gathered_count(exchange, "limit") - exchange->cursor,
        .choice.key = exchange_parameter(exchange, "key"),
    };
    return exchange_call(exchange, &request.head, encode_page);
}

/* ---- Resending and discarding ---- */

static void reply_cleared(struct exchange *exchange, bool done)
{
    exchange_reply_json(
        exchange, json_pack("{sIsIsb}", "count", (json_int_t)exchange->cursor, "firstOffset",
                            (json_int_t)gathered_count(exchange, "firstOffset"), "done", done));
}

/* A 503 would say that nothing was changed, so earlier rounds are reported instead. The client
 * meets the refusal when it asks for the rest. */
static void refuse_round(struct exchange *exchange, const struct op_refusal *refusal)
{
    enum status status = refusal->error->status;
    if (status == STATUS_BUSY || status == STATUS_NO_SPACE)
        reply_cleared(exchange, false);
    else
        exchange_refuse(exchange, refusal);
}

static void encode_cleared(struct exchange *exchange, const void *result)
{
    const struct dead_letters_response *round = result;
    struct place place = place_of(exchange);
    exchange->cursor += round->count;
    exchange->on_refusal = refuse_round;
    if (place.queue == 0 || place.last_queue != UINT64_MAX)
        gather_count(exchange, "firstOffset", round->first_offset);
    bool done = !advance(&place, round);
    keep_place(exchange, place);
    if (done || is_time_short(exchange))
        reply_cleared(exchange, done);
}

/* Joins the ids in the exchange's content. An empty list must not be taken for no choice, which
 * means all. */
static enum status read_choice(struct exchange *exchange, struct letter_choice *choice,
                               struct error *error)
{
    const json_t *ids = json_object_get(exchange->body, "ids");
    const json_t *offsets = json_object_get(exchange->body, "offsets");
    const json_t *list = ids ? ids : offsets;
    choice->key = exchange_text(exchange, "key");
    if ((ids != NULL) + (offsets != NULL) + (choice->key.size > 0) > 1)
        return error_set(error, STATUS_INVALID, "give only one of key, ids and offsets");
    if (list && (json_array_size(list) < 1 || json_array_size(list) > LETTER_CHOICE_MAX))
        return error_set(error, STATUS_INVALID, "choose 1 to %d dead letters", LETTER_CHOICE_MAX);

    struct buffer *text = exchange_content(exchange);
    for (size_t i = 0; i < json_array_size(ids); i++) {
        struct bytes id = json_bytes(json_array_get(ids, i));
        if (!id.size || id.size > UINT8_MAX)
            return error_set(error, STATUS_INVALID, "ids must be strings of 1 to 255 bytes");
        pack_counted(text, id, 1);
    }
    choice->ids = buffer_bytes(text);
    for (; choice->offset_count < json_array_size(offsets); choice->offset_count++) {
        const json_t *offset = json_array_get(offsets, choice->offset_count);
        if (!json_is_integer(offset) || json_integer_value(offset) < 0)
            return error_set(error, STATUS_INVALID, "offsets must be whole numbers from 0");
        choice->offsets[choice->offset_count] = (uint64_t)json_integer_value(offset);
    }
    return STATUS_OK;
}

/* `cursor` counts the letters so far. */
enum status serve_clear_dead_letters(struct exchange *exchange, struct error *error)
{
    struct place place;
    if (!exchange->gathered) {
        TRY(begin_rounds(exchange,
                         json_object_get(exchange->body, "untilOffset") ||
                             json_object_get(exchange->body, "offsets"),
                         &place, error));
        TRY(exchange_unsigned(exchange, "untilOffset", &place.end_offset, error));
        exchange->gathered = json_object();
        keep_place(exchange, place);
    }
    place = place_of(exchange);
    struct settle_dead_letters_request request = {
        .head = exchange_op(exchange, exchange->route->op),
        .queue = place.queue,
        .from_offset = place.offset == DEAD_LETTERS_FROM_FIRST ? 0 : place.offset,
        .until_offset = place.end_offset};
    TRY(read_choice(exchange, &request.choice, error));
    return exchange_call(exchange, &request.head, encode_cleared);
}
