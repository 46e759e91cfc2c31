/* grpc.c: no HTTP/2 frames and no gRPC requests may stop a broker, or keep it from answering the
 * next client. */
#include "base/pack.h"
#include "tests/fuzz/broker/testbed.h"
#include "tests/fuzz/fuzz.h"

#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

enum {
    INPUT_BYTES_MAX = 16000, /* a request fits in one frame */
    CALLS_MAX = 16,
    PAUSE_MS = 30,
};

enum frame_type {
    FRAME_DATA = 0,
    FRAME_HEADERS = 1,
    FRAME_RESET = 3,
    FRAME_SETTINGS = 4
};

enum {
    END_STREAM = 1,
    END_HEADERS = 4
};

static const char *const methods[] = {
    "QueryRoute",
    "QueryAssignment",
    "Telemetry",
    "Heartbeat",
    "SendMessage",
    "RecallMessage",
    "EndTransaction",
    "ReceiveMessage",
    "ChangeInvisibleDuration",
    "AckMessage",
    "ForwardMessageToDeadLetterQueue",
    "NotifyClientTermination",
};

static void add_frame(struct buffer *out, enum frame_type type, uint8_t flags, uint32_t stream,
                      struct bytes payload)
{
    pack_at(buffer_extend(out, 3), payload.size, 3);
    pack_u8(out, (uint8_t)type);
    pack_u8(out, flags);
    pack_u32(out, stream);
    buffer_append(out, payload);
}

/* As a literal of HPACK. Both texts are shorter than 127 bytes. */
static void add_header(struct buffer *block, const char *name, const char *value)
{
    pack_u8(block, 0);
    pack_counted(block, bytes_of_text(name), 1);
    pack_counted(block, bytes_of_text(value), 1);
}

static void add_call(struct buffer *out, uint32_t stream, const char *method, struct bytes request)
{
    char path[100];
    struct buffer payload = {0};
    (void)snprintf(path, sizeof(path), "/apache.rocketmq.v2.MessagingService/%s", method);
    add_header(&payload, ":method", "POST");
    add_header(&payload, ":scheme", "http");
    add_header(&payload, ":authority", "broker");
    add_header(&payload, ":path", path);
    add_header(&payload, "content-type", "application/grpc");
    add_header(&payload, "x-mq-client-id", "fuzzer");
    add_header(&payload, "x-mq-language", "HTTP");
    add_frame(out, FRAME_HEADERS, END_HEADERS, stream, buffer_bytes(&payload));
    payload.size = 0;
    pack_u8(&payload, 0);
    pack_counted(&payload, request, 4);
    add_frame(out, FRAME_DATA, strcmp(method, "Telemetry") == 0 ? 0 : END_STREAM, stream,
              buffer_bytes(&payload));
    buffer_deinit(&payload);
}

/* Sends and empties `out`, and lets the broker work. */
static void transmit(struct machine *machine, struct stream_end *end, struct buffer *out)
{
    struct bytes rest = buffer_bytes(out);
    for (int size; rest.size && (size = stream_write(end, rest)) > 0;)
        rest = bytes_after(rest, (size_t)size);
    buffer_deinit(out);
    testbed_run(machine->testbed, PAUSE_MS);
}

static struct stream_end *dial(struct machine *machine, uint64_t seed)
{
    struct stream_quality quality = {.delay_us = 10, .buffer_bytes = MIB, .split_one_in = 2};
    struct stream_end *end = stream_open(&machine->testbed->agenda, quality, seed);
    struct buffer out = {0};
    end->address = (struct address){IP_LOOPBACK, 40000};
    bool admitted = sim_net_admit(&machine->net, end->peer);
    ASSERT(admitted);
    buffer_append(&out, BYTES(PREFACE));
    add_frame(&out, FRAME_SETTINGS, 0, 0, (struct bytes){0});
    transmit(machine, end, &out);
    return end;
}

static void check_answers(struct machine *machine)
{
    struct stream_end *end = dial(machine, 1);
    struct buffer buffer = {0};
    add_call(&buffer, 1, "NotifyClientTermination", BYTES(""));
    transmit(machine, end, &buffer);
    for (int size;
         stream_readable(end) && (size = stream_read(end, buffer_reserve(&buffer, KIB), KIB)) > 0;)
        buffer.size += (size_t)size;
    struct bytes status_ok = BYTES("\x08\xa0\x9c\x01");
    ASSERT(buffer.data && memmem(buffer.data, buffer.size, status_ok.data, status_ok.size));
    buffer_deinit(&buffer);
    stream_close(end);
}

typedef void conversation(struct machine *machine, struct stream_end *end, struct bytes input);

static void try_on_broker(conversation *converse, struct bytes input)
{
    struct testbed *testbed = testbed_create();
    struct machine *machine = testbed->machines;
    machine->settings.transaction_timeout_ms = PAUSE_MS;
    machine_start(machine);
    struct stream_end *end = dial(machine, input.size);
    converse(machine, end, bytes_head(input, INPUT_BYTES_MAX));
    check_answers(machine);
    stream_close(end);
    testbed_run(testbed, PAUSE_MS);

    machine_crash(machine);
    machine_start(machine);
    machine_check(machine);
    testbed_destroy(testbed);
}

static void send_frames(struct machine *machine, struct stream_end *end, struct bytes input)
{
    struct buffer out = {0};
    buffer_append(&out, input);
    transmit(machine, end, &out);
}

/* The input is what follows the connection's preface and its first SETTINGS. */
FUZZ_TARGET(http2)
{
    try_on_broker(send_frames, input);
}

static void send_calls(struct machine *machine, struct stream_end *end, struct bytes input)
{
    struct unpacker in = {.rest = input};
    for (uint32_t stream = 1; in.rest.size && stream < 2 * CALLS_MAX; stream += 2) {
        struct buffer out = {0};
        uint8_t choice = unpack_u8(&in);
        add_call(&out, stream, methods[(choice & 0x7f) % COUNT_OF(methods)],
                 unpack_counted(&in, 1));
        if (choice & 0x80 && stream > 1)
            add_frame(&out, FRAME_RESET, 0, stream - 2, BYTES("\0\0\0\x08"));
        transmit(machine, end, &out);
    }
}

/* The input is a list of calls: a byte that chooses the method, the request's size in a byte, and
 * the request. The first byte's high bit also resets the stream of the call before. */
FUZZ_TARGET(grpc)
{
    try_on_broker(send_calls, input);
}
