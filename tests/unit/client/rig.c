#include "tests/unit/client/rig.h"

#include <arpa/inet.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "base/bytes.h"
#include "base/io/clock.h"
#include "base/memory.h"

/* Shared with tests/support/harness/ports.py, as is the way to claim a block. */
enum {
    PORT_FIRST = 12000,
    PORT_BLOCK = 10,
    PORT_BLOCKS = 800
};

uint64_t wall_ms(void)
{
    struct clock clock = clock_real();
    return clock_wall_ms(&clock);
}

void sleep_ms(unsigned duration_ms)
{
    usleep(duration_ms * 1000);
}

void expect_no_leaks(void)
{
#ifdef __SANITIZE_ADDRESS__
    cr_assert_eq(__lsan_do_recoverable_leak_check(), 0, "memory leaked");
#endif
}

bool error_says(const struct due_error *error, const char *words)
{
    return strstr(error->message, words) || strstr(error->cause, words);
}

/* ---- The broker ---- */

static bool is_free(int port)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    bool bound = bind(probe, (struct sockaddr *)&address, sizeof(address)) == 0;
    close(probe);
    return bound;
}

static void claim_port(struct rig *rig)
{
    for (int tried = 0; tried < PORT_BLOCKS; tried++) {
        rig->port = PORT_FIRST + (getpid() + tried) % PORT_BLOCKS * PORT_BLOCK;
        struct sockaddr_un name = {.sun_family = AF_UNIX};
        int size = snprintf(name.sun_path + 1, 64, "duemq-test-ports-%d", rig->port);
        rig->port_claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (bind(rig->port_claim, (struct sockaddr *)&name,
                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)size)) == 0 &&
            is_free(rig->port) && is_free(rig->port + 1))
            return;
        close(rig->port_claim);
    }
    cr_assert_fail("no port is free");
}

void rig_start_broker(struct rig *rig)
{
    pid_t broker = fork();
    cr_assert_geq(broker, 0);
    if (broker == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl(DUEMQ_PROGRAM, "duemq", "--data", rig->folder, "--port",
              strchr(rig->address, ':') + 1, "--disk-reserve", "0", "--log-level", "error", "--tls",
              rig->has_tls ? "permissive" : "disabled", "--callback-hosts", "127.0.0.1", NULL);
        _exit(127);
    }
    rig->broker = broker;

    struct due_client *probe;
    for (uint64_t start_ms = wall_ms(); due_client_open(rig->address, NULL, &probe, NULL);) {
        cr_assert_eq(waitpid(broker, NULL, WNOHANG), 0, "the broker has exited");
        cr_assert_lt(wall_ms() - start_ms, PATIENCE_MS, "the broker does not answer");
        sleep_ms(10);
    }
    MUST(due_client_close(probe, &error));
}

static int end_broker(struct rig *rig, int signal)
{
    cr_assert_gt(rig->broker, 0, "the rig has no broker of its own running");
    int status = -1;
    kill(rig->broker, signal);
    waitpid(rig->broker, &status, 0);
    rig->broker = 0;
    return status;
}

void rig_kill_broker(struct rig *rig)
{
    cr_assert_eq(end_broker(rig, SIGKILL), SIGKILL, "the broker had exited");
}

struct rig *rig_create(void)
{
    struct rig *rig = NEW(struct rig);
    (void)snprintf(rig->name, sizeof(rig->name), "t%d-%u", getpid(), (unsigned)wall_ms());
    const char *peer = getenv("DUEMQ_TEST_PEER");
    if (peer) {
        (void)snprintf(rig->address, sizeof(rig->address), "%s", peer);
    } else {
        claim_port(rig);
        (void)snprintf(rig->address, sizeof(rig->address), "127.0.0.1:%d", rig->port);
        (void)snprintf(rig->folder, sizeof(rig->folder), "/tmp/duemq-client-test-XXXXXX");
        cr_assert_not_null(mkdtemp(rig->folder));
        rig_start_broker(rig);
    }
    rig->client = open_client(rig->address);
    rig->producer = open_producer(rig->client, PATIENCE_MS);
    return rig;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info;
    (void)kind;
    (void)walk;
    return remove(path);
}

void rig_destroy(struct rig *rig)
{
    MUST(due_producer_close(rig->producer, &error));
    MUST(due_client_close(rig->client, &error));
    if (rig->broker)
        cr_assert_eq(end_broker(rig, SIGTERM), 0, "the broker did not stop cleanly");
    if (rig->port) {
        nftw(rig->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
        close(rig->port_claim);
    }
    free(rig);
    expect_no_leaks();
}

/* ---- Opening ---- */

struct due_client *open_client(const char *address)
{
    struct due_client_options options = DUE_CLIENT_OPTIONS_INIT;
    options.timeout_ms = PATIENCE_MS;
    struct due_client *client;
    MUST(due_client_open(address, &options, &client, &error));
    return client;
}

struct due_producer *open_producer(struct due_client *client, uint32_t timeout_ms)
{
    struct due_producer_options options = DUE_PRODUCER_OPTIONS_INIT;
    options.timeout_ms = timeout_ms;
    struct due_producer *producer;
    MUST(due_producer_open(client, &options, &producer, &error));
    return producer;
}

struct due_consumer_options in_group(const char *group)
{
    struct due_consumer_options options = DUE_CONSUMER_OPTIONS_INIT;
    options.group = group;
    return options;
}

struct due_consumer *open_consumer(struct due_client *client, struct due_subscription subscription,
                                   struct due_consumer_options options)
{
    struct due_consumer *consumer;
    MUST(due_consumer_open(client, &subscription, 1, &options, &consumer, &error));
    return consumer;
}

struct due_consumer *rig_join(const struct rig *rig, struct due_client *client)
{
    return open_consumer(client, (struct due_subscription){rig->name, NULL}, in_group(rig->name));
}

/* ---- Sending and receiving ---- */

struct due_message message_of(const char *text)
{
    struct due_message message = DUE_MESSAGE_INIT;
    message.body = text;
    message.body_size = strlen(text);
    return message;
}

void send_text(struct due_producer *producer, const char *topic, const char *text)
{
    struct due_message message = message_of(text);
    MUST(due_send(producer, topic, &message, NULL, &error));
}

static void count_stored(void *context, const struct due_receipt *receipt,
                         const struct due_error *error)
{
    (void)receipt;
    *(int *)context += error == NULL;
}

void rig_send_numbers(const struct rig *rig, int first, int count)
{
    int stored = 0;
    for (int number = first; number < first + count; number++) {
        char text[16];
        (void)snprintf(text, sizeof(text), "%d", number);
        struct due_message message = message_of(text);
        if (due_send_async(rig->producer, rig->name, &message, count_stored, &stored, NULL))
            break;
    }
    MUST(due_producer_flush(rig->producer, PATIENCE_MS, &error));
    cr_assert_eq(stored, count);
}

const struct due_delivery *receive(struct due_consumer *consumer)
{
    const struct due_delivery *delivery;
    struct due_error error;
    if (due_receive(consumer, PATIENCE_MS, &delivery, &error) != DUE_OK) {
        due_consumer_check(consumer, &error);
        cr_assert_fail("%s: %s", error.message, error.cause);
    }
    return delivery;
}

void expect_text(struct due_consumer *consumer, const char *text)
{
    const struct due_delivery *delivery = receive(consumer);
    cr_assert_str_eq(delivery->body, text);
    due_finish(delivery);
}

int number_in(const struct due_delivery *delivery)
{
    int64_t number = -1;
    bytes_to_i64(bytes_of(delivery->body, delivery->body_size), &number);
    return (int)number;
}

void expect_numbers(struct due_consumer *consumer, int first, int count)
{
    bool *seen = memory_zeroed((size_t)count, sizeof(bool));
    for (int i = 0; i < count; i++) {
        const struct due_delivery *delivery = receive(consumer);
        int number = number_in(delivery);
        if (number < first || number >= first + count || seen[number - first])
            cr_assert_fail("%d is not expected, or came twice", number);
        else
            seen[number - first] = true;
        due_finish(delivery);
    }
    free(seen);
}

void expect_quiet(struct due_consumer *consumer)
{
    const struct due_delivery *delivery;
    enum due_status status = due_receive(consumer, QUIET_MS, &delivery, NULL);
    cr_assert_eq(status, DUE_TIMEOUT, "got \"%s\"", delivery ? (const char *)delivery->body : "");
}
