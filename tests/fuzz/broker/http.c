/* http.c: no bytes on the HTTP port may stop a broker, or keep it from answering the next client.
 */
#include "tests/fuzz/broker/testbed.h"
#include "tests/fuzz/fuzz.h"

enum {
    INPUT_BYTES_MAX = 64 * KIB,
    CONVERSATION_MS = 200,
};

/* Sends `text` on a new connection, and appends the answers to `heard`. */
static void converse(struct machine *machine, struct bytes text, struct buffer *heard)
{
    struct stream_quality quality = {.delay_us = 10, .buffer_bytes = MIB, .split_one_in = 2};
    struct stream_end *end = stream_open(&machine->testbed->agenda, quality, text.size);
    end->address = (struct address){IP_LOOPBACK, 40000};
    bool admitted = sim_net_admit_http(&machine->net, end->peer);
    ASSERT(admitted);
    for (int size = 0; text.size && size >= 0; text = bytes_after(text, (size_t)size))
        size = stream_write(end, text);
    testbed_run(machine->testbed, CONVERSATION_MS);
    for (int size; stream_readable(end) &&
                   (size = stream_read(end, buffer_reserve(heard, 64 * KIB), 64 * KIB)) > 0;)
        heard->size += (size_t)size;
    stream_close(end);
}

FUZZ_TARGET(http)
{
    static const struct http_host http = {.listener = SIM_NET_HTTP_LISTENER};
    struct testbed *testbed = testbed_create();
    struct machine *machine = testbed->machines;
    machine->host.http = &http;
    machine_start(machine);

    struct buffer heard = {0};
    converse(machine, bytes_head(input, min_u64(input.size, INPUT_BYTES_MAX)), &heard);
    ASSERT(heard.size == 0 || bytes_start_with(buffer_bytes(&heard), BYTES("HTTP/1.1 ")));
    heard.size = 0;
    converse(machine, BYTES("GET /v1/counts HTTP/1.0\r\n\r\n"), &heard);
    ASSERT(bytes_start_with(buffer_bytes(&heard), BYTES("HTTP/1.1 200 ")));
    buffer_deinit(&heard);

    machine_crash(machine);
    machine_start(machine);
    machine_check(machine);
    testbed_destroy(testbed);
}
