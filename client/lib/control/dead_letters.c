/* dead_letters.c: shows a consumer group's dead letters to the application a page at a time, and
 * then resends and discards those of the page that it has chosen. */
#include "client/lib/arguments.h"
#include "client/lib/consume/fetched_message.h"
#include "client/lib/control/control_request.h"
#include "proto/remoting/codes.h"

enum {
    PAGE_LETTERS_MAX = 200, /* as many as one request may choose */
    OFFSETS_BYTES_MAX = PAGE_LETTERS_MAX * sizeof("-9223372036854775808,"),
};

struct review {
    const char *group;
    due_dead_letter_visitor *visit;
    void *context;
    bool has_stopped;
    bool has_changed;

    /* The queue that is being read. */
    struct masters *masters;
    struct masters_group *broker;
    uint64_t queue;
    uint64_t queue_count;
    uint64_t offset;     /* 0 for the first that waits */
    uint64_t end_offset; /* as of the first page, since a resent letter may die again */
    struct response_copy page;
};

static void begin_request(const struct review *review, struct control_request *request)
{
    control_add_text(request, "group", review->group);
    control_add_number(request, "queue", review->queue, NULL);
}

static enum due_status fetch_page(struct review *review, struct due_error *error)
{
    struct control_request request = {.code = REQUEST_DUE_DEAD_LETTERS};
    begin_request(review, &request);
    control_add_number(&request, "limit", PAGE_LETTERS_MAX, NULL);
    control_add_number(&request, "fromOffset", review->offset, NULL);
    DUE_TRY(control_call(review->masters, review->broker, &request, &review->page, error));

    struct bytes cursor = buffer_bytes(&review->page.cursor);
    int64_t numbers[3];
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (!bytes_to_i64(bytes_split(&cursor, ' '), &numbers[i]))
            return fail(error, DUE_UNSUPPORTED, "the broker is too old to choose dead letters");
    review->offset = (uint64_t)numbers[0];
    review->end_offset = min_u64(review->end_offset, (uint64_t)numbers[1]);
    review->queue_count = (uint64_t)numbers[2];
    return DUE_OK;
}

/* A body that cannot be decompressed is shown as it was stored. */
static enum due_status show(struct review *review, const struct delivery *record,
                            enum due_choice *choice, struct due_error *error)
{
    struct fetched_message *letter = fetched_message_create(record, review->broker->name, true);
    if (!letter)
        return fail_memory(error);
    bool has_memory = fetched_message_inflate(letter, error) != DUE_SYSTEM;
    if (has_memory)
        *choice = review->visit(review->context, &letter->delivery);
    fetched_message_destroy(letter);
    return has_memory ? DUE_OK : DUE_SYSTEM;
}

static enum due_status settle(struct review *review, struct bytes offsets, const char *discard,
                              struct due_error *error)
{
    if (!offsets.size)
        return DUE_OK;
    struct control_request request = {.code = REQUEST_DUE_RESEND_CHOSEN, .is_change = true};
    begin_request(review, &request);
    control_add_text(&request, "discard", discard);
    request.fields[request.count++] = (struct field){BYTES("offsets"), offsets};
    DUE_TRY(control_call(review->masters, review->broker, &request, NULL, error));
    review->has_changed = true;
    return DUE_OK;
}

static enum due_status review_page(struct review *review, struct due_error *error)
{
    DUE_TRY(fetch_page(review, error));
    uint8_t space[2][OFFSETS_BYTES_MAX];
    struct buffer resent = BUFFER_OVER(space[0]);
    struct buffer discarded = BUFFER_OVER(space[1]);
    struct bytes rest = buffer_bytes(&review->page.body);
    for (size_t count = 0; rest.size && !review->has_stopped; count++) {
        struct delivery record;
        if (count == PAGE_LETTERS_MAX || !delivery_decode(&rest, &record))
            return fail(error, DUE_DAMAGED, "the broker's list of dead letters is malformed");
        if (record.offset >= review->end_offset)
            break;
        enum due_choice choice = DUE_LEAVE;
        DUE_TRY(show(review, &record, &choice, error));
        review->has_stopped = choice == DUE_STOP;
        if (choice != DUE_RESEND && choice != DUE_DISCARD)
            continue;
        struct buffer *offsets = choice == DUE_RESEND ? &resent : &discarded;
        buffer_append(offsets, offsets->size ? BYTES(",") : BYTES(""));
        buffer_append_decimal(offsets, (int64_t)record.offset);
    }
    DUE_TRY(settle(review, buffer_bytes(&discarded), "true", error));
    return settle(review, buffer_bytes(&resent), "false", error);
}

static enum due_status review_broker(void *context, struct masters *masters,
                                     struct masters_group *broker, struct due_error *error)
{
    struct review *review = context;
    review->masters = masters;
    review->broker = broker;
    review->queue_count = 1;
    for (review->queue = 0; review->queue < review->queue_count; review->queue++) {
        review->offset = 0;
        review->end_offset = UINT64_MAX;
        while (review->offset < review->end_offset && !review->has_stopped)
            DUE_TRY(review_page(review, error));
    }
    return DUE_OK;
}

enum due_status due_dead_letters(struct due_client *client, const char *group,
                                 due_dead_letter_visitor *visit, void *context,
                                 struct due_error *error)
{
    ARGUMENTS_NEED(visit, error);
    DUE_TRY(arguments_check_name("group", group, GROUP_BYTES_MAX, error));
    struct review review = {.group = group, .visit = visit, .context = context};
    struct due_error cause;
    enum due_status status = control_each_group(client, false, review_broker, &review, &cause);
    response_copy_deinit(&review.page);
    if (status == DUE_OK)
        return DUE_OK;
    if (!review.has_changed)
        return fail_as(error, &cause);
    cause.status = DUE_UNCERTAIN;
    return fail_because(error, &cause, "only some of the chosen dead letters have been settled");
}
