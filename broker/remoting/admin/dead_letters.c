/* dead_letters.c: listing a consumer group's dead letters, and resending or discarding them. */
#include "broker/ops/consume/dead_letters.h"

#include <inttypes.h>

#include "broker/remoting/consume_handlers.h"

/* Leaves `*value` as it is if there is no such field. */
static enum status read_optional(const struct request *request, const char *name, uint64_t *value,
                                 struct error *error)
{
    int64_t given;
    if (!frame_field(request->frame, bytes_of_text(name)).data)
        return STATUS_OK;
    TRY(request_i64(request, name, &given, error));
    *value = (uint64_t)given;
    return given < 0 ? error_set(error, STATUS_INVALID, "%s is negative", name) : STATUS_OK;
}

static struct frame_writer begin_reply(struct reply_target to,
                                       const struct dead_letters_response *response)
{
    struct frame_writer reply = reply_begin(to, RESPONSE_OK);
    frame_add_i64(&reply, BYTES("firstOffset"), (int64_t)response->first_offset);
    frame_add_i64(&reply, BYTES("maxOffset"), (int64_t)response->end_offset);
    frame_add_i64(&reply, BYTES("nextOffset"), (int64_t)response->next_offset);
    return reply;
}

static void encode_page(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    const struct dead_letters_response *page = result;
    struct frame_writer reply = begin_reply(reply_to(caller, wait_position), page);
    char cursor[96];
    (void)snprintf(cursor, sizeof(cursor), "%" PRIu64 " %" PRIu64 " %" PRIu64, page->next_offset,
                   page->end_offset, page->queue_count);
    frame_add(&reply, BYTES("cursor"), bytes_of_text(cursor));
    reply_end_with_messages(&reply, session_of(caller->session), &page->messages);
}

enum status handle_dead_letters(struct request *request, struct error *error)
{
    struct list_dead_letters_request list = {request->head, .from_offset = DEAD_LETTERS_FROM_FIRST,
                                             .limit = DEAD_LETTERS_PAGE_DEFAULT};
    list.choice.key = request_field(request, "key");
    TRY(read_optional(request, "queue", &list.queue, error));
    TRY(read_optional(request, "limit", &list.limit, error));
    TRY(read_optional(request, "fromOffset", &list.from_offset, error));
    return request_run(request, &list.head, encode_page, error);
}

static void encode_count(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    const struct dead_letters_response *response = result;
    struct frame_writer reply = begin_reply(reply_to(caller, wait_position), response);
    frame_add_i64(&reply, BYTES("count"), (int64_t)response->count);
    frame_end(&reply);
}

static enum status run_settle(struct request *request, struct settle_dead_letters_request *settle,
                              struct error *error)
{
    settle->head = request->head;
    settle->until_offset = UINT64_MAX;
    if (request_flag(request, "discard"))
        settle->head.op = OP_DISCARD_DEAD_LETTERS;
    TRY(read_optional(request, "queue", &settle->queue, error));
    TRY(read_optional(request, "untilOffset", &settle->until_offset, error));
    return request_run(request, &settle->head, encode_count, error);
}

enum status handle_resend(struct request *request, struct error *error)
{
    return run_settle(request, &(struct settle_dead_letters_request){0}, error);
}

static enum status read_offsets(struct bytes text, struct letter_choice *choice,
                                struct error *error)
{
    for (struct bytes rest = text; rest.size;) {
        int64_t offset;
        if (choice->offset_count == LETTER_CHOICE_MAX ||
            !bytes_to_i64(bytes_trim(bytes_split(&rest, ',')), &offset) || offset < 0)
            return error_set(error, STATUS_INVALID,
                             "offsets is up to %d whole numbers, separated by commas",
                             LETTER_CHOICE_MAX);
        choice->offsets[choice->offset_count++] = (uint64_t)offset;
    }
    return STATUS_OK;
}

/* It has a code of its own, since an older broker would ignore the choice and take them all. */
enum status handle_resend_chosen(struct request *request, struct error *error)
{
    struct settle_dead_letters_request settle = {.choice.key = request_field(request, "key")};
    TRY(read_offsets(request_field(request, "offsets"), &settle.choice, error));
    TRY(read_optional(request, "fromOffset", &settle.from_offset, error));
    if (!settle.choice.key.size == !settle.choice.offset_count)
        return error_set(error, STATUS_INVALID, "give either key or offsets");
    return run_settle(request, &settle, error);
}
