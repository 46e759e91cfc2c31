#include "broker/cluster/repl_msg.h"

enum {
    REPL_MSG_VERSION = 1
};

static void address_codec(struct codec *codec, struct address *address)
{
    codec_ipv4(codec, &address->ip);
    CODEC(codec, address->port, 2);
}

static void describe_greeting(struct codec *codec, struct repl_msg *msg)
{
    codec_counted(codec, &msg->cluster_name, 1);
    codec_counted(codec, &msg->broker_name, 1);
    codec_counted(codec, &msg->replica_set, 2);
    if (msg->code == REQUEST_DUE_REPLICA_SET)
        return;

    CODEC(codec, msg->salt, 8);
    CODEC(codec, msg->position, 8);
    if (msg->flag & FRAME_FLAG_RESPONSE) {
        CODEC(codec, msg->sync_mode, 1);
        return;
    }
    CODEC(codec, msg->node.id, 8);
    address_codec(codec, &msg->node.address);
    address_codec(codec, &msg->node.advertise);
    codec_counted(codec, &msg->epochs, 2);
}

static void describe(struct codec *codec, struct repl_msg *msg)
{
    if (msg->code == REQUEST_DUE_REPLICA_SET || msg->code == REQUEST_DUE_FOLLOW) {
        describe_greeting(codec, msg);
        return;
    }
    if (msg->code == REQUEST_DUE_TOPOLOGY) {
        codec_counted(codec, &msg->broker_name, 1);
        codec_counted(codec, &msg->group_names, 2);
        CODEC(codec, msg->topics_altered, 8);
        CODEC(codec, msg->next_topic, 4);
        CODEC(codec, msg->whole, 1);
        return;
    }
    if (msg->code == REQUEST_DUE_BATCH) {
        CODEC(codec, msg->position, 8);
        return;
    }
    if (msg->code == REQUEST_DUE_COPY) {
        CODEC(codec, msg->salt, 8);
        CODEC(codec, msg->timer.topic, 4);
        CODEC(codec, msg->timer.major, 8);
        CODEC(codec, msg->timer.minor, 8);
        return;
    }
    CODEC(codec, msg->epoch, 4);
    CODEC(codec, msg->position, 8);
    if (msg->code == REQUEST_DUE_LOG) {
        CODEC(codec, msg->file_base, 8);
        CODEC(codec, msg->committed, 8);
        CODEC(codec, msg->stuck, 1);
    }
}

/* A header field whose value is 0 is left out. */
static void add_number(struct frame_writer *writer, const char *name, uint64_t value)
{
    if (value)
        frame_add_i64(writer, bytes_of_text(name), (int64_t)value);
}

static uint64_t read_number(const struct frame *frame, const char *name)
{
    int64_t value = 0;
    frame_field_i64(frame, bytes_of_text(name), &value);
    return (uint64_t)value;
}

/* The body has room only for IPv4, so an IPv6 address is in the header. */
static void add_ipv6(struct frame_writer *writer, const char *name, struct ip ip)
{
    if (ip.is_ipv6)
        frame_add(writer, bytes_of_text(name), bytes_of_text(ip_show(ip).text));
}

static void write_header(struct frame_writer *writer, const struct repl_msg *msg)
{
    add_number(writer, "sender", msg->sender.id);
    add_number(writer, "reads", msg->sender.readable_format);
    add_number(writer, "httpPort", msg->node.http_port);
    add_number(writer, "detaching", msg->detach_notice);
    add_number(writer, "moves", msg->with_moves);
    add_number(writer, "settings", msg->settings_mark);
    add_number(writer, "search", msg->search_id);
    add_number(writer, "stage", msg->handle_stage);
    add_number(writer, "leadsBack", msg->leads_back);
    if (msg->in_touch.size)
        frame_add(writer, BYTES("inTouch"), msg->in_touch);
    add_ipv6(writer, "address", msg->node.address.ip);
    add_ipv6(writer, "advertise", msg->node.advertise.ip);
    if (msg->sender.clocks.size)
        frame_add(writer, BYTES("clocks"), msg->sender.clocks);
}

static void read_header(const struct frame *frame, struct repl_msg *msg)
{
    msg->sender.id = read_number(frame, "sender");
    msg->sender.readable_format = format_level_of(read_number(frame, "reads"));
    ip_read(frame_field(frame, BYTES("address")), &msg->node.address.ip);
    ip_read(frame_field(frame, BYTES("advertise")), &msg->node.advertise.ip);
    msg->sender.clocks = frame_field(frame, BYTES("clocks"));
    msg->detach_notice = read_number(frame, "detaching");
    msg->with_moves = read_number(frame, "moves");
    msg->node.readable_format = msg->sender.readable_format;
    uint64_t http_port = read_number(frame, "httpPort");
    msg->node.http_port = http_port <= UINT16_MAX ? (uint16_t)http_port : 0;
    if (msg->code != REQUEST_DUE_TOPOLOGY)
        return;
    msg->settings_mark = read_number(frame, "settings");
    msg->search_id = read_number(frame, "search");
    msg->handle_stage = read_number(frame, "stage");
    msg->leads_back = read_number(frame, "leadsBack");
    msg->in_touch = frame_field(frame, BYTES("inTouch"));
}

/* A request's opaque is its code, so that its answer tells what it answers. */
struct frame_writer repl_msg_begin(struct buffer *out, struct repl_msg msg)
{
    int32_t code = msg.flag & FRAME_FLAG_RESPONSE ? RESPONSE_OK : (int32_t)msg.code;
    struct frame_writer writer =
        frame_begin(out, (struct frame_head){FRAME_BINARY, code, (int32_t)msg.code, msg.flag, {0}});
    write_header(&writer, &msg);
    frame_begin_body(&writer);
    pack_u16(out, REPL_MSG_VERSION);
    struct codec codec = codec_writer(out);
    describe(&codec, &msg);
    return writer;
}

enum status repl_msg_decode(const struct frame *frame, struct repl_msg *msg, struct bytes *rest,
                            struct error *error)
{
    int32_t code = frame->flag & FRAME_FLAG_RESPONSE ? frame->opaque : frame->code;
    *msg = (struct repl_msg){.code = (enum request_code)code, .flag = frame->flag};
    struct codec codec = codec_reader(frame->body);
    uint16_t version = unpack_u16(&codec.in);
    if (version > REPL_MSG_VERSION) {
        error_set(error, STATUS_UNSUPPORTED,
                  "a node speaks replication version %u, and this one up to %d", version,
                  REPL_MSG_VERSION);
        return error_hint(error, "upgrade the older node");
    }
    describe(&codec, msg);
    read_header(frame, msg);
    *rest = codec.in.rest;
    if (codec.in.failed || version == 0 || msg->sync_mode > SYNC_FROM_SNAPSHOT)
        return error_set(error, STATUS_INVALID, "a node's frame of code %d is malformed", code);
    return STATUS_OK;
}
