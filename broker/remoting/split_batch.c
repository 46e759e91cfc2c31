#include "broker/remoting/split_batch.h"

#include "broker/ops/owners.h"
#include "broker/remoting/forward.h"
#include "broker/remoting/refusal.h"
#include "proto/model/message.h"

enum {
    NO_SHARE = UINT8_MAX
};

struct share {
    struct group_name group;
    struct buffer ids; /* of its messages, joined by commas */
};

struct split {
    struct session *session; /* NULL once the client has gone */
    struct request_tag tag;
    struct buffer share_of; /* for each entry, its index in `shares`, or NO_SHARE */
    ARRAY(struct share) shares;
    size_t awaited_count;
    size_t stored_count;
    struct buffer answer; /* a refusal, or else the first share's answer */
    struct error refusal; /* if a share has not been answered at all */
};

enum status share_unwrap(struct remoting *remoting, struct frame *frame, struct bytes *entries,
                         struct error *error)
{
    size_t size;
    *entries = frame_field(frame, BYTES("entries"));
    TRY(frame_measure(frame->body, &size, error));
    if (frame->encoding != FRAME_BINARY || !entries->size || size == 0 || size != frame->body.size)
        return error_set(error, STATUS_INVALID, "a share of a batch is malformed");
    TRY(frame_decode(frame->body, frame, &remoting->header, error));
    const struct request_type *type = request_type_find(frame->code);
    return type && type->op == OP_SEND
               ? STATUS_OK
               : error_set(error, STATUS_INVALID, "a share of a batch holds no send");
}

struct bytes share_select(struct remoting *remoting, struct bytes body, struct bytes entries)
{
    remoting->share.size = 0;
    for (size_t i = 0; i < entries.size; i++) {
        struct bytes entry = body;
        if (!batch_entry_decode(&body, &(struct message){0}))
            break;
        if (entries.data[i] == '1')
            buffer_append(&remoting->share, bytes_head(entry, entry.size - body.size));
    }
    return buffer_bytes(&remoting->share);
}

/* ---- Splitting ---- */

static void split_destroy(struct split *split)
{
    ARRAY_EACH (share, &split->shares)
        buffer_deinit(&share->ids);
    free(split->shares.items);
    buffer_deinit(&split->share_of);
    buffer_deinit(&split->answer);
    free(split);
}

static uint8_t share_for(struct split *split, struct bytes group)
{
    ARRAY_EACH (share, &split->shares)
        if (bytes_equal(bytes_of_text(share->group.text), group))
            return (uint8_t)(share - split->shares.items);
    ARRAY_PUSH(&split->shares, {.group = group_name_of(group)});
    return (uint8_t)(split->shares.count - 1);
}

/* An entry without a key goes where the one before it goes. */
static void assign_entries(struct split *split, const struct frame *batch, struct bytes entries)
{
    const struct request_type *type = &request_types[split->tag.row];
    struct bytes topic = frame_field(batch, bytes_of_text(type->topic));
    struct bytes rest = batch->body;
    struct error scratch;
    uint8_t share = 0;
    for (struct message message = {0}; rest.size && batch_entry_decode(&rest, &message);) {
        size_t index = split->share_of.size;
        bool is_chosen = !entries.data || (index < entries.size && entries.data[index] == '1');
        struct bytes owner = is_chosen ? ops_owner_of(split->session->remoting->ops, topic,
                                                      message.properties, &scratch)
                                       : (struct bytes){0};
        if (owner.size)
            share = share_for(split, owner);
        *buffer_extend(&split->share_of, 1) = is_chosen ? share : NO_SHARE;
    }
}

static void send_shares(struct split *split, struct bytes batch, bool one_way)
{
    struct buffer entries = {0};
    struct buffer frame = {0};
    for (size_t share = 0; share < split->shares.count; share++) {
        entries.size = frame.size = 0;
        for (size_t i = 0; i < split->share_of.size; i++)
            *buffer_extend(&entries, 1) = split->share_of.data[i] == share ? '1' : '0';
        struct frame_writer writer =
            frame_begin(&frame, (struct frame_head){FRAME_BINARY, REQUEST_DUE_BATCH_PART,
                                                    .opaque = split->tag.opaque});
        frame_add(&writer, BYTES("entries"), buffer_bytes(&entries));
        frame_begin_body(&writer);
        buffer_append(&frame, batch);
        frame_end(&writer);
        session_relay(
            split->session, bytes_of_text(split->shares.items[share].group.text),
            (struct relayed_request){split->tag, one_way, .split = one_way ? NULL : split},
            buffer_bytes(&frame));
    }
    buffer_deinit(&entries);
    buffer_deinit(&frame);
}

bool frame_is_batch(const struct frame *frame)
{
    struct bytes name = frame->code == REQUEST_SEND ? BYTES("batch") : BYTES("m");
    return bytes_equal(frame_field(frame, name), BYTES("true"));
}

enum status split_batch(struct session *session, struct request_tag tag, struct bytes raw,
                        struct error *error)
{
    struct remoting *remoting = session->remoting;
    struct frame frame;
    struct bytes entries = {0};
    struct error ignored;
    if (frame_decode(raw, &frame, &remoting->header, &ignored) != STATUS_OK)
        return STATUS_NOT_FOUND;
    if (frame.code == REQUEST_DUE_BATCH_PART) {
        raw = frame.body;
        TRY(share_unwrap(remoting, &frame, &entries, error));
    }

    struct split *split = NEW(struct split);
    *split = (struct split){session, .tag = tag};
    assign_entries(split, &frame, entries);
    enum status status = split->shares.count > 1 ? STATUS_OK : STATUS_NOT_FOUND;
    for (size_t i = 0; i < split->shares.count && status == STATUS_OK; i++)
        status =
            session_check_room(session, bytes_of_text(split->shares.items[i].group.text), error);
    bool one_way = frame.flag & FRAME_FLAG_ONE_WAY;
    split->awaited_count = split->shares.count;
    if (status == STATUS_OK)
        send_shares(split, raw, one_way);
    if (status != STATUS_OK || one_way)
        split_destroy(split);
    return status;
}

/* ---- Answering ---- */

static void reply_stored(struct split *split, const struct frame *first)
{
    struct buffer ids = {0};
    struct bytes rests[NO_SHARE];
    for (size_t i = 0; i < split->shares.count; i++)
        rests[i] = buffer_bytes(&split->shares.items[i].ids);
    for (size_t i = 0; i < split->share_of.size; i++) {
        if (split->share_of.data[i] == NO_SHARE)
            continue;
        buffer_append(&ids, ids.size ? BYTES(",") : BYTES(""));
        buffer_append(&ids, bytes_split(&rests[split->share_of.data[i]], ','));
    }
    struct frame_writer reply = reply_begin(
        (struct reply_target){split->session, .opaque = split->tag.opaque}, RESPONSE_OK);
    for (const struct field *field = first->fields; field < first->fields + first->field_count;
         field++)
        frame_add(&reply, field->name,
                  bytes_equal(field->name, BYTES("msgId")) ? buffer_bytes(&ids) : field->value);
    frame_end(&reply);
    buffer_deinit(&ids);
}

/* A refusal says that nothing was stored, so it is the answer only if that holds for all shares. */
static void reply(struct split *split)
{
    struct frame answer = {0};
    struct error *error = &split->refusal;
    struct error ignored;
    if (split->answer.size)
        (void)frame_decode(buffer_bytes(&split->answer), &answer,
                           &split->session->remoting->relayed_header, &ignored);
    if (split->stored_count == split->shares.count) {
        reply_stored(split, &answer);
        return;
    }
    if (split->stored_count == 0 && error->status == STATUS_OK) {
        buffer_append(connection_output(&split->session->connection, 0),
                      buffer_bytes(&split->answer));
        return;
    }
    if (error->status == STATUS_OK)
        error_set(error, STATUS_IO, "%.*s", BYTES_ARG(answer.remark));
    if (split->stored_count) {
        error_wrap(error,
                   "unconfirmed: only %zu of the %zu broker groups that own the batch's keys "
                   "have confirmed their messages",
                   split->stored_count, split->shares.count);
        error->status = STATUS_IO;
        error_because(error, REASON_UNCONFIRMED);
    }
    reply_error((struct reply_target){split->session, .opaque = split->tag.opaque}, RESPONSE_OK,
                error);
}

static void end_share(struct split *split)
{
    if (--split->awaited_count > 0)
        return;
    if (split->session)
        reply(split);
    split_destroy(split);
}

void split_take_answer(struct split *split, const char *group, const struct frame *answer,
                       struct bytes raw)
{
    bool is_stored = answer->code == RESPONSE_OK;
    split->stored_count += is_stored;
    buffer_append(&split->shares.items[share_for(split, bytes_of_text(group))].ids,
                  frame_field(answer, BYTES("msgId")));
    if (answer->code == RESPONSE_SYSTEM_ERROR) {
        error_set(&split->refusal, STATUS_IO, "%.*s", BYTES_ARG(answer->remark));
        error_because(&split->refusal, REASON_UNCONFIRMED);
    } else if (!is_stored || split->answer.size == 0) {
        split->answer.size = 0;
        buffer_append(&split->answer, raw);
    }
    end_share(split);
}

void split_take_refusal(struct split *split, const struct error *refusal)
{
    if (!refusal)
        split->session = NULL;
    else if (split->refusal.reason != REASON_UNCONFIRMED)
        split->refusal = *refusal;
    end_share(split);
}
