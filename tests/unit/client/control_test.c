/* Keys, repeats, cancels and moves: against a real broker, then against mocks that lose answers. */
#include "proto/model/properties.h"
#include "proto/remoting/codes.h"
#include "tests/unit/client/mock.h"
#include "tests/unit/client/timers.h"

enum {
    FAR_MS = 60 * 60 * 1000
};

static void expect_only(const struct rig *rig, const char *key, const char *text, int count)
{
    struct due_consumer *consumer = rig_join(rig, rig->client);
    for (int i = 0; i < count; i++) {
        const struct due_delivery *delivery = receive(consumer);
        cr_assert_str_eq(delivery->key, key);
        cr_assert_str_eq(delivery->body, text);
        due_finish(delivery);
    }
    expect_quiet(consumer);
    MUST(due_consumer_close(consumer, &error));
}

Test(control, a_key_replaces_unless_told_to_keep)
{
    struct rig *rig = rig_create();
    struct due_receipt first = schedule(rig, keyed("k", "first", FAR_MS));
    struct due_receipt second = schedule(rig, keyed("k", "second", FAR_MS));
    struct due_message third = keyed("k", "third", 1);
    third.if_pending = DUE_KEEP;

    cr_assert_str_eq(schedule(rig, third).recall_handle, second.recall_handle);

    cr_assert_eq(first.queue, second.queue);
    MUST_FAIL(due_cancel_handle(rig->producer, first.recall_handle, &error), DUE_NOT_PENDING,
              "not pending");
    MUST(due_move(rig->producer, rig->name, "k", 0, 0, NULL, &error));
    expect_only(rig, "k", "second", 1);
    rig_destroy(rig);
}

Test(control, a_cancel_says_whether_it_stopped_anything)
{
    struct rig *rig = rig_create();
    MUST_FAIL(due_cancel(rig->producer, rig->name, "a", &error), DUE_NOT_FOUND, "no topic");
    schedule(rig, keyed("a", "by key", FAR_MS));
    MUST_FAIL(due_cancel(rig->producer, rig->name, "b", &error), DUE_NOT_PENDING, "not pending");
    struct due_receipt receipt = schedule(rig, keyed("b", "by handle", FAR_MS));

    MUST(due_cancel(rig->producer, rig->name, "a", &error));
    MUST(due_cancel_handle(rig->producer, receipt.recall_handle, &error));

    MUST_FAIL(due_cancel(rig->producer, rig->name, "a", &error), DUE_NOT_PENDING, "not pending");
    MUST_FAIL(due_move(rig->producer, rig->name, "b", 1, 0, NULL, &error), DUE_NOT_PENDING,
              "not pending");
    expect_only(rig, "", "", 0);
    rig_destroy(rig);
}

Test(control, a_move_gives_a_new_handle_and_ends_the_old)
{
    struct rig *rig = rig_create();
    struct due_receipt old = schedule(rig, keyed(NULL, "moved", FAR_MS));
    struct due_receipt moved = DUE_RECEIPT_INIT;

    MUST(due_move_handle(rig->producer, old.recall_handle, FAR_MS, 0, &moved, &error));

    MUST_FAIL(due_move_handle(rig->producer, old.recall_handle, 1, 0, NULL, &error),
              DUE_NOT_PENDING, "not pending");
    MUST(due_move_handle(rig->producer, moved.recall_handle, 0, wall_ms() + 20, NULL, &error));
    expect_only(rig, "", "moved", 1);
    rig_destroy(rig);
}

Test(control, a_repeat_stops_at_its_count)
{
    struct rig *rig = rig_create();
    struct due_message message = keyed("beat", "again", 0);
    message.every_ms = 20;
    message.times = 3;

    schedule(rig, message);

    expect_only(rig, "beat", "again", 3);
    rig_destroy(rig);
}

Test(control, bad_keys_handles_and_times_are_refused_by_name)
{
    struct rig *rig = rig_create();
    struct due_producer *producer = rig->producer;
    char key[DUE_KEY_BYTES_MAX + 2] = "";
    memset(key, 'k', DUE_KEY_BYTES_MAX);
    schedule(rig, keyed(key, "", FAR_MS));
    MUST(due_cancel(producer, rig->name, key, &error));
    key[DUE_KEY_BYTES_MAX] = 'k';
    struct due_message batch[] = {keyed("a", "x", 1), keyed("b", "x", 1)};
    struct due_message on_mars = keyed("a", "x", 0);
    on_mars.cron = "0 9 * * *";
    on_mars.zone = "Mars/Olympus";

    MUST_FAIL(due_cancel(producer, "t", key, &error), DUE_INVALID, "1 to 256 bytes");
    MUST_FAIL(due_cancel(producer, "t", "", &error), DUE_INVALID, "1 to 256 bytes");
    MUST_FAIL(due_cancel(producer, "t", NULL, &error), DUE_INVALID, "NULL");
    MUST_FAIL(due_cancel_handle(producer, "", &error), DUE_INVALID, "not a recall handle");
    MUST_FAIL(due_cancel_handle(producer, "order-17", &error), DUE_INVALID, "not a recall handle");
    MUST_FAIL(due_move(NULL, "t", "a", 1, 0, NULL, &error), DUE_INVALID, "NULL");
    MUST_FAIL(due_move(producer, "t", "a", 1, wall_ms(), NULL, &error), DUE_INVALID, "both");
    MUST_FAIL(due_move(producer, "t", "a", 0, wall_ms() / 1000, NULL, &error), DUE_INVALID,
              "not milliseconds");
    MUST_FAIL(due_send_batch(producer, "t", batch, 2, NULL, &error), DUE_INVALID, "its key");
    MUST_FAIL(due_send(producer, "t", &on_mars, NULL, &error), DUE_INVALID, "Mars/Olympus");
    rig_destroy(rig);
}

/* ---- Lost answers ---- */

/* Hangs up on the first `losses` requests. */
struct flaky {
    struct mock mock;
    int losses;
    char first_id[64];
    bool ids_differ;
    int resend_ids; /* how many requests had their id as one */
    struct due_client *client;
    struct due_producer *producer;
};

static int lose_answers(struct mock *mock, const struct frame *request, struct frame *reply)
{
    (void)reply;
    struct flaky *flaky = CONTAINER_OF(mock, struct flaky, mock);
    struct bytes id = properties_find(frame_field(request, BYTES("i")), BYTES(PROPERTY_UNIQUE_KEY));
    if (mock->requests == 0)
        (void)snprintf(flaky->first_id, sizeof(flaky->first_id), "%.*s", BYTES_ARG(id));
    flaky->ids_differ |= !bytes_equal(id, bytes_of_text(flaky->first_id));
    flaky->resend_ids +=
        id.size &&
        bytes_equal(id, properties_find(frame_field(request, BYTES("i")), BYTES(PROPERTY_DUE_ID)));
    return mock->requests < flaky->losses ? MOCK_HANG_UP : RESPONSE_OK;
}

static void flaky_start(struct flaky *flaky, uint32_t timeout_ms)
{
    mock_start(&flaky->mock);
    flaky->client = open_client(flaky->mock.address);
    flaky->producer = open_producer(flaky->client, timeout_ms);
}

static void flaky_open(struct flaky *flaky, int losses, uint32_t timeout_ms)
{
    *flaky = (struct flaky){.mock.answer = lose_answers, .losses = losses};
    flaky_start(flaky, timeout_ms);
}

static void flaky_close(struct flaky *flaky)
{
    MUST(due_producer_close(flaky->producer, &error));
    MUST(due_client_close(flaky->client, &error));
    mock_stop(&flaky->mock);
}

Test(control, a_cancel_whose_answer_is_lost_is_asked_again_under_the_same_id)
{
    struct flaky flaky;
    flaky_open(&flaky, 2, PATIENCE_MS);

    MUST(due_cancel(flaky.producer, "t", "k", &error));

    flaky_close(&flaky);
    cr_assert_eq(flaky.mock.requests, 3);
    cr_assert(flaky.first_id[0] && !flaky.ids_differ);
}

Test(control, a_keyed_send_is_repeated_only_to_a_broker_that_announces_resend_ids)
{
    struct due_message message = keyed("k", "x", FAR_MS);
    struct due_message unkeyed = message_of("x");
    struct flaky older;
    struct flaky newer = {.mock = {.answer = lose_answers, .peers = "{\"resendIds\":true}"},
                          .losses = 3};
    flaky_open(&older, 1, PATIENCE_MS);
    flaky_start(&newer, PATIENCE_MS);

    MUST_FAIL(due_send(older.producer, "t", &message, NULL, &error), DUE_UNCERTAIN,
              "not confirmed");
    MUST_FAIL(due_send(newer.producer, "t", &unkeyed, NULL, &error), DUE_UNCERTAIN,
              "not confirmed");
    MUST(due_send(newer.producer, "t", &message, NULL, &error));

    flaky_close(&older);
    flaky_close(&newer);
    cr_assert(older.mock.requests == 1 && older.resend_ids == 0);
    cr_assert(newer.mock.requests == 4 && newer.resend_ids == 3);
}

static int hang_up_and_downgrade(struct mock *mock, const struct frame *request,
                                 struct frame *reply)
{
    (void)request, (void)reply;
    mock->peers[0] = '\0';
    return MOCK_HANG_UP;
}

Test(control, a_keyed_send_is_not_repeated_to_a_successor_that_would_store_it_again)
{
    struct due_message message = keyed("k", "x", FAR_MS);
    struct flaky flaky = {
        .mock = {.answer = hang_up_and_downgrade, .peers = "{\"resendIds\":true}"}};
    flaky_start(&flaky, PATIENCE_MS);

    MUST_FAIL(due_send(flaky.producer, "t", &message, NULL, &error), DUE_UNCERTAIN, "resend ids");

    flaky_close(&flaky);
    cr_assert_eq(flaky.mock.requests, 1);
}

Test(control, a_read_whose_answer_is_lost_is_asked_again)
{
    struct flaky flaky;
    flaky_open(&flaky, 1, PATIENCE_MS);

    MUST_FAIL(due_history(flaky.producer, "t", "k", NULL, NULL, NULL, &error), DUE_DAMAGED,
              "not JSON");

    flaky_close(&flaky);
    cr_assert_eq(flaky.mock.requests, 2);
}

Test(control, a_recall_whose_answer_is_lost_is_asked_again)
{
    struct flaky flaky;
    flaky_open(&flaky, 1, PATIENCE_MS);

    MUST(due_cancel_handle(flaky.producer, "djEgdCBtb2NrIDEgaWQ=", &error)); /* v1 t mock 1 id */

    flaky_close(&flaky);
    cr_assert_eq(flaky.mock.requests, 2);
}

Test(control, a_cancel_that_is_never_answered_is_uncertain)
{
    struct flaky flaky;
    flaky_open(&flaky, INT32_MAX, 2 * QUIET_MS);

    MUST_FAIL(due_cancel(flaky.producer, "t", "k", &error), DUE_UNCERTAIN, "not confirmed");

    flaky_close(&flaky);
}

Test(control, a_move_whose_answer_is_lost_is_not_repeated)
{
    struct flaky flaky;
    flaky_open(&flaky, 1, PATIENCE_MS);

    MUST_FAIL(due_move(flaky.producer, "t", "k", 1, 0, NULL, &error), DUE_UNCERTAIN,
              "not confirmed");

    flaky_close(&flaky);
    cr_assert_eq(flaky.mock.requests, 1);
}

/* Hangs up with two requests unanswered. */
static int lose_a_pair(struct mock *mock, const struct frame *request, struct frame *reply)
{
    (void)request, (void)reply;
    if (mock->requests < 2)
        return mock->requests == 0 ? MOCK_STAY_SILENT : MOCK_HANG_UP;
    return RESPONSE_OK;
}

static void note_status(void *status, const struct due_receipt *receipt,
                        const struct due_error *error)
{
    (void)receipt;
    *(enum due_status *)status = error ? error->status : DUE_OK;
}

Test(control, a_cancel_is_not_repeated_behind_a_later_send_of_its_key)
{
    struct flaky flaky = {.mock.answer = lose_a_pair};
    mock_start(&flaky.mock);
    flaky.client = open_client(flaky.mock.address);
    flaky.producer = open_producer(flaky.client, PATIENCE_MS);
    struct due_message cancel = message_of("-");
    cancel.properties = &(struct due_property){PROPERTY_DUE_CANCEL, "k"};
    cancel.property_count = 1;
    struct due_message timer = keyed("k", "armed again", FAR_MS);
    enum due_status statuses[2];

    MUST(due_send_async(flaky.producer, "t", &cancel, note_status, &statuses[0], &error));
    MUST(due_send_async(flaky.producer, "t", &timer, note_status, &statuses[1], &error));

    flaky_close(&flaky);
    cr_assert(statuses[0] == DUE_UNCERTAIN && statuses[1] == DUE_UNCERTAIN);
    cr_assert_eq(flaky.mock.requests, 2);
}
