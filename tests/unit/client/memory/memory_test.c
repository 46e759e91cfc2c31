/* Each test runs one story against a real broker again and again: first its first allocation fails,
 * then its second, and so on until it no longer reaches the one that would. The process must live,
 * every outcome must be true, and the handles must go on working. */
#include <dirent.h>
#include <libdeflate.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <zstd.h>

#include "client/lib/produce/producer.h"
#include "proto/model/message.h"
#include "proto/remoting/codes.h"
#include "tests/unit/client/memory/allocator.h"
#include "tests/unit/client/rig.h"

enum {
    LONG_SHORTAGE_MS = 20
};

struct run {
    struct rig *rig;
    struct due_client_options options;
    char name[64]; /* that no other run has */
    bool has_failed_allocation;
    bool may_hide_the_cause; /* OpenSSL may carry on with a handshake that the broker refuses */
};

static int count_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    ASSERT(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* A story calls this before it checks its outcomes through the rig's own client. */
static void end_shortage(struct run *run)
{
    run->has_failed_allocation = allocator_end();
}

static void fail_each_allocation(struct run *run, void (*story)(struct run *run),
                                 struct shortage shortage, long step)
{
    int descriptors = count_descriptors();
    run->options.size = sizeof(run->options);
    run->options.timeout_ms = PATIENCE_MS;
    long runs = 0;
    for (shortage.first = 1; runs == 0 || run->has_failed_allocation; shortage.first += step) {
        (void)snprintf(run->name, sizeof(run->name), "run-%ld-%d-%ld", shortage.first,
                       (int)shortage.duration_ms, step);
        allocator_begin(shortage);
        story(run);
        runs++;
    }
    cr_assert_gt(runs, 10, "malloc has not been replaced");
    cr_assert_eq(count_descriptors(), descriptors);
    cr_log_info("%ld runs", runs);
}

static void fail_each_alone_and_with_those_after_it(struct run *run, void (*story)(struct run *run))
{
    fail_each_allocation(run, story, (struct shortage){0}, 1);
    fail_each_allocation(run, story, (struct shortage){.duration_ms = LONG_SHORTAGE_MS}, 1);
}

/* Returns `status`, which must be a success or blame the memory. */
static enum due_status checked(const struct run *run, enum due_status status,
                               const struct due_error *error)
{
    bool is_fitting = status == DUE_SYSTEM || status == DUE_UNCERTAIN || status == DUE_UNAVAILABLE;
    if (status != DUE_OK &&
        !(is_fitting && (run->may_hide_the_cause || error_says(error, "out of memory"))))
        cr_assert_fail("%s: %s: %s: %s", run->name, due_status_name(status), error->message,
                       error->cause);
    return status;
}

/* Repeats a call, which fills `error`, until it succeeds. */
#define INSIST(run, call)                                                                          \
    for (struct due_error error; checked(run, call, &error) != DUE_OK;)                            \
    sleep_ms(1)

static struct due_client *insist_on_client(const struct run *run)
{
    struct due_client *client;
    INSIST(run, due_client_open(run->rig->address, &run->options, &client, &error));
    return client;
}

static struct due_producer *insist_on_producer(const struct run *run, struct due_client *client)
{
    struct due_producer_options options = DUE_PRODUCER_OPTIONS_INIT;
    options.timeout_ms = PATIENCE_MS;
    options.in_flight_max = 1; /* so that room which is not given back stops the next send */
    struct due_producer *producer;
    INSIST(run, due_producer_open(client, &options, &producer, &error));
    return producer;
}

/* ---- Producing ---- */

struct keyed {
    char key[80];
    struct due_message message;
    struct due_receipt receipt;
    struct due_error error;
    enum due_status status;
};

static void keyed_init(struct keyed *keyed, const struct run *run, int number)
{
    static const struct due_property properties[] = {{"colour", "blue"}, {"size", "large"}};
    *keyed = (struct keyed){.message = message_of("x"), .receipt = DUE_RECEIPT_INIT};
    (void)snprintf(keyed->key, sizeof(keyed->key), "%s-%d", run->name, number);
    keyed->message.key = keyed->key;
    keyed->message.delay_ms = DAY_MS;
    keyed->message.properties = properties;
    keyed->message.property_count = COUNT_OF(properties);
}

static void note_outcome(void *context, const struct due_receipt *receipt,
                         const struct due_error *error)
{
    (void)receipt;
    struct keyed *keyed = context;
    keyed->status = error ? error->status : DUE_OK;
    if (error)
        keyed->error = *error;
}

static void expect_true_outcome(const struct run *run, const struct keyed *keyed, bool had_effect)
{
    if (checked(run, keyed->status, &keyed->error) != DUE_UNCERTAIN)
        cr_assert_eq(had_effect, keyed->status == DUE_OK, "%s was %s", keyed->key,
                     due_status_name(keyed->status));
}

static void produce(struct run *run)
{
    enum {
        SEND,
        BATCH,
        ASYNC,
        CANCEL,
        CANCEL_HANDLE,
        MOVE,
        CALLS
    };
    const char *topic = run->rig->name;
    struct keyed all[CALLS];
    for (int i = 0; i < CALLS; i++)
        keyed_init(&all[i], run, i);
    struct due_client *client = insist_on_client(run);
    struct due_producer *producer = insist_on_producer(run, client);

    struct keyed *one = &all[SEND];
    one->status = due_send(producer, topic, &one->message, NULL, &one->error);
    one = &all[BATCH];
    struct due_message batch[] = {one->message, one->message};
    one->status = due_send_batch(producer, topic, batch, COUNT_OF(batch), NULL, &one->error);
    one = &all[ASYNC];
    struct due_error refusal;
    if (due_send_async(producer, topic, &one->message, note_outcome, one, &refusal) != DUE_OK)
        note_outcome(one, NULL, &refusal);
    for (one = &all[CANCEL]; one < all + CALLS; one++) {
        one->message.if_pending = DUE_KEEP;
        INSIST(run, due_send(producer, topic, &one->message, &one->receipt, &error));
    }
    one = &all[CANCEL];
    one->status = due_cancel(producer, topic, one->key, &one->error);
    one = &all[CANCEL_HANDLE];
    one->status = due_cancel_handle(producer, one->receipt.recall_handle, &one->error);
    one = &all[MOVE];
    one->status = due_move(producer, topic, one->key, 2 * DAY_MS, 0, NULL, &one->error);
    MUST(due_producer_close(producer, &error));
    MUST(due_client_close(client, &error));

    end_shortage(run);
    struct due_producer *witness = run->rig->producer;
    for (int i = 0; i < MOVE; i++) {
        bool is_pending = due_cancel(witness, topic, all[i].key, NULL) == DUE_OK;
        expect_true_outcome(run, &all[i], i < CANCEL ? is_pending : !is_pending);
    }
    expect_true_outcome(run, &all[MOVE],
                        due_cancel_handle(witness, all[MOVE].receipt.recall_handle, NULL) !=
                            DUE_OK);
}

Test(memory, sends_cancels_and_moves_have_true_outcomes)
{
    struct run run = {.rig = rig_create()};
    fail_each_alone_and_with_those_after_it(&run, produce);
    rig_destroy(run.rig);
}

/* ---- Consuming ---- */

static const char story_text[] = "a story, a story, a story, a story";

enum {
    MESSAGES = 4 /* one plain, and one for each codec */
};

static void send_packed(struct rig *rig, const uint8_t *packed, size_t size, uint32_t codec)
{
    struct buffer space = {0};
    struct produce_request produce_request;
    struct due_message message = {.size = sizeof(message), packed, size, .order_key = "one queue"};
    MUST(produce_request_pack(&produce_request, &space, rig->client, &message, &error));
    produce_request.system_flag = codec ? MESSAGE_COMPRESSED | codec : 0;
    MUST(
        producer_send_sync(rig->producer, bytes_of_text(rig->name), produce_request, NULL, &error));
    buffer_deinit(&space);
}

static void send_with_each_codec(struct rig *rig)
{
    uint8_t packed[256];
    size_t size = strlen(story_text);
    struct libdeflate_compressor *zlib = libdeflate_alloc_compressor(6);
    send_packed(rig, (const uint8_t *)story_text, size, 0);
    send_packed(rig, packed,
                libdeflate_zlib_compress(zlib, story_text, size, packed, sizeof(packed)),
                MESSAGE_CODEC_ZLIB);
    send_packed(rig, packed, LZ4F_compressFrame(packed, sizeof(packed), story_text, size, NULL),
                MESSAGE_CODEC_LZ4);
    send_packed(rig, packed, ZSTD_compress(packed, sizeof(packed), story_text, size, 3),
                MESSAGE_CODEC_ZSTD);
    libdeflate_free_compressor(zlib);
}

static struct due_consumer *insist_on_consumer(const struct run *run, struct due_client *client)
{
    struct due_subscription subscription = {run->rig->name, NULL};
    struct due_consumer_options options = in_group(run->name);
    struct due_consumer *consumer;
    INSIST(run, due_consumer_open(client, &subscription, 1, &options, &consumer, &error));
    return consumer;
}

static void consume(struct run *run)
{
    struct due_client *client = insist_on_client(run);
    struct due_consumer *consumer = insist_on_consumer(run, client);
    for (uint64_t offset = 0; offset < MESSAGES; offset++) {
        const struct due_delivery *delivery;
        INSIST(run, due_receive(consumer, PATIENCE_MS, &delivery, &error));
        cr_assert_eq(delivery->offset, offset, "in %s", run->name);
        cr_assert_str_eq(delivery->body, story_text);
        if (offset == 0)
            INSIST(run, due_retry(delivery, DUE_RETRY_NEVER, &error));
        else
            due_finish(delivery);
    }
    MUST(due_consumer_close(consumer, &error));
    MUST(due_client_close(client, &error));
    end_shortage(run);
}

Test(memory, a_consumer_gets_every_message_once_and_in_order)
{
    struct run run = {.rig = rig_create()};
    send_with_each_codec(run.rig);
    fail_each_allocation(&run, consume, (struct shortage){0}, 1);
    rig_destroy(run.rig);
}

static enum due_verdict count_story(void *context, const struct due_delivery *delivery)
{
    *(atomic_int *)context += strcmp(delivery->body, story_text) == 0;
    return DUE_DONE;
}

static void work(struct run *run)
{
    struct due_client *client = insist_on_client(run);
    struct due_consumer *consumer = insist_on_consumer(run, client);
    struct due_workers *workers;
    atomic_int handled = 0;
    INSIST(run, due_workers_open(consumer, 2, count_story, &handled, &workers, &error));
    for (uint64_t start_ms = wall_ms(); handled < MESSAGES && wall_ms() - start_ms < PATIENCE_MS;)
        sleep_ms(1);
    MUST(due_workers_close(workers, &error));
    MUST(due_consumer_close(consumer, &error));
    MUST(due_client_close(client, &error));
    end_shortage(run);
    cr_assert_eq(handled, MESSAGES, "in %s", run->name);
}

Test(memory, workers_make_no_dead_letter_of_a_body_that_they_had_no_room_to_inflate)
{
    struct run run = {.rig = rig_create()};
    send_with_each_codec(run.rig);
    fail_each_allocation(&run, work, (struct shortage){.duration_ms = LONG_SHORTAGE_MS}, 1);
    rig_destroy(run.rig);
}

/* ---- Asking ---- */

static enum due_verdict reply(void *context, const struct due_delivery *question)
{
    const struct run *run = context;
    while (due_reply(run->rig->producer, question, "yes", 3, NULL) == DUE_SYSTEM)
        sleep_ms(1);
    return DUE_DONE;
}

static void ask(struct run *run)
{
    struct due_client *client = insist_on_client(run);
    struct due_producer *producer = insist_on_producer(run, client);
    struct due_message message = message_of("well?");
    struct due_question question = {run->rig->name, &message, 0};
    struct due_ask_options options = DUE_ASK_OPTIONS_INIT;
    options.timeout_ms = 1000; /* a reply is lost if the connection that it should come by is */
    enum due_status status = DUE_SYSTEM;
    for (uint64_t start_ms = wall_ms(); status != DUE_OK; sleep_ms(1)) {
        struct due_answers *answers;
        status = due_ask(producer, &question, 1, &options, &answers, NULL);
        cr_assert_eq(answers == NULL, status == DUE_SYSTEM);
        if (answers)
            cr_assert_str_eq(due_answers_at(answers, 0)->body, status == DUE_OK ? "yes" : "");
        due_answers_free(answers);
        cr_assert_lt(wall_ms() - start_ms, PATIENCE_MS, "in %s", run->name);
    }
    MUST(due_producer_close(producer, &error));
    MUST(due_client_close(client, &error));
    end_shortage(run);
}

Test(memory, asking_and_replying_go_on)
{
    struct run run = {.rig = rig_create()};
    send_text(run.rig->producer, run.rig->name, "no question, but it makes the topic");
    struct due_consumer *consumer = rig_join(run.rig, run.rig->client);
    struct due_workers *workers;
    MUST(due_workers_open(consumer, 1, reply, &run, &workers, &error));
    fail_each_allocation(&run, ask, (struct shortage){0}, 1);
    MUST(due_workers_close(workers, &error));
    MUST(due_consumer_close(consumer, &error));
    rig_destroy(run.rig);
}

/* ---- Inspecting ---- */

static int count_timer(void *count, const struct due_timer *timer)
{
    *(uint64_t *)count += strcmp(timer->key, "k") == 0;
    return 0;
}

static void count_event(void *count, const struct due_event *event)
{
    *(uint64_t *)count += strcmp(event->event, "scheduled") == 0;
}

static void inspect(struct run *run)
{
    struct due_client *client = insist_on_client(run);
    struct due_producer *producer = insist_on_producer(run, client);
    const char *topic = run->rig->name;
    uint64_t count;
    INSIST(run, due_timers_count(producer, topic, NULL, &count, &error));
    INSIST(run, due_timers_list(producer, topic, NULL, count_timer, &count, &error));
    INSIST(run, due_show(producer, topic, "k", count_timer, &count, &error));
    INSIST(run, due_history(producer, topic, "k", count_event, NULL, &count, &error));
    MUST(due_producer_close(producer, &error));
    MUST(due_client_close(client, &error));
    end_shortage(run);
    cr_assert_eq(count, 4, "in %s", run->name);
}

Test(memory, what_is_read_of_timers_is_whole)
{
    struct run run = {.rig = rig_create()};
    struct due_message message = message_of("x");
    message.key = "k";
    message.delay_ms = DAY_MS;
    MUST(due_send(run.rig->producer, run.rig->name, &message, NULL, &error));
    fail_each_allocation(&run, inspect, (struct shortage){0}, 1);
    rig_destroy(run.rig);
}

/* ---- TLS and signatures ---- */

static void send_once(struct run *run)
{
    struct keyed keyed;
    keyed_init(&keyed, run, 0);
    struct due_client *client = insist_on_client(run);
    struct due_producer *producer = insist_on_producer(run, client);
    keyed.status = due_send(producer, run->rig->name, &keyed.message, NULL, &keyed.error);
    MUST(due_producer_close(producer, &error));
    MUST(due_client_close(client, &error));
    end_shortage(run);
    expect_true_outcome(run, &keyed,
                        due_cancel(run->rig->producer, run->rig->name, keyed.key, NULL) == DUE_OK);
}

/* OpenSSL makes thousands of allocations. DUEMQ_TEST_OPENSSL_STEP=1 fails every one of them. */
Test(memory, a_signed_send_under_tls_has_a_true_outcome)
{
    struct run run = {
        .rig = rig_create(),
        .options = {.size = sizeof(run.options),
                    .access_key = "shop",
                    .secret_key = "secret",
                    .tls = DUE_TLS_UNVERIFIED},
        .name = "warm-up",
    };
    run.rig->has_tls = true;
    rig_kill_broker(run.rig);
    rig_start_broker(run.rig);
    send_text(run.rig->producer, run.rig->name, "so that the rig has its socket again");
    send_once(&run); /* OpenSSL sets itself up once, and does not try again after a failure */
    const char *step = getenv("DUEMQ_TEST_OPENSSL_STEP");
    fail_each_allocation(&run, send_once, (struct shortage){.spares_openssl = true}, 1);
    run.may_hide_the_cause = true;
    fail_each_allocation(&run, send_once, (struct shortage){0}, step ? strtol(step, NULL, 10) : 97);
    rig_destroy(run.rig);
}
