/* input.c: what duectl reads from people, and libduemq from servers. */
#include "client/duectl/output/instant.h"
#include "client/duectl/timers/import_row.h"
#include "client/duectl/timers/row_parser.h"
#include "client/duectl/timers/timer_json.h"
#include "client/lib/consume/fetched_message.h"
#include "client/lib/route/route.h"
#include "tests/fuzz/fuzz.h"

FUZZ_TARGET(instant)
{
    char *text = bytes_duplicate(input);
    uint64_t instant_ms;
    uint64_t again_ms;
    struct due_error error;
    if (instant_parse_typed(text, "--at", &instant_ms, &error) != DUE_OK)
        ASSERT(error.message[0]);
    else if (instant_parse_typed(instant_show(instant_ms).text, "--at", &again_ms, &error) ==
             DUE_OK)
        ASSERT(again_ms == instant_ms);
    free(text);
}

static enum due_status import_line(struct row_parser *parser, struct import_row *row,
                                   struct bytes line, struct due_error *error)
{
    json_t *object;
    DUE_TRY(row_parser_take(parser, line, &object, error));
    if (!object)
        return DUE_OK;
    DUE_TRY(import_row_read(row, object, error));
    DUE_TRY(import_row_identify(row, import_row_hash(row, 0), 1, error));
    fuzz_touch(row->produce_request.properties);
    fuzz_touch(row->produce_request.body);
    return DUE_OK;
}

/* JSON Lines or CSV. */
FUZZ_TARGET(import)
{
    struct due_client client = {0};
    struct row_parser parser = row_parser_of("note");
    struct import_row row = {.client = &client, .time_zone = "+08:00"};
    struct due_error error;
    enum due_status status;
    struct bytes line;
    do {
        line = input;
        bytes_split(&input, '\n');
        line.size -= input.size;
        status = import_line(&parser, &row, line, &error);
    } while (status == DUE_OK && line.size);
    ASSERT(status == DUE_OK || error.message[0]);
    import_row_deinit(&row);
    row_parser_deinit(&parser);
}

FUZZ_TARGET(pulled)
{
    for (struct delivery record; delivery_decode(&input, &record);) {
        struct fetched_message *fetched_message = fetched_message_create(&record, "broker-a", true);
        if (fetched_message_inflate(fetched_message, NULL) == DUE_OK)
            fuzz_touch(
                bytes_of(fetched_message->delivery.body, fetched_message->delivery.body_size));
        fetched_message_destroy(fetched_message);
    }
}

FUZZ_TARGET(listed)
{
    for (struct listed_timer timer; listed_timer_decode(&input, &timer);) {
        json_t *object = timer_json_describe(&timer);
        ASSERT(object);
        timer_json_add_stored_body(object, &timer);
        timer_json_add_handle(object, &timer);
        timer_json_add_summary(object, &timer);
        json_decref(object);
    }
}

FUZZ_TARGET(route)
{
    struct connections connections;
    struct route *route;
    connections_init(&connections, NULL);
    route_parse(input, &connections, &route);
    free(route);
    connections_deinit(&connections);
}
