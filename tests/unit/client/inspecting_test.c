/* Resends, rules, history, selections, and the controls of topics and groups, against a real
 * broker. tests/system/client/test_library.py also runs them against two broker groups. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/client/timers.h"

enum {
    HOUR_MS = 60 * 60 * 1000,
    DAY_MS = 24 * HOUR_MS,
};

static uint64_t count(const struct rig *rig, const struct due_selection *selection)
{
    uint64_t found;
    MUST(due_timers_count(rig->producer, rig->name, selection, &found, &error));
    return found;
}

struct seen {
    size_t count;
    size_t wanted; /* 0 for all */
    char text[256];
    uint64_t due_ms;
    uint64_t next_ms[5];
    size_t next_count;
    bool held;
};

static void add_word(struct seen *seen, const char *word)
{
    size_t size = strlen(seen->text);
    (void)snprintf(seen->text + size, sizeof(seen->text) - size, "%s%s", size ? " " : "", word);
}

static int note_timer(void *context, const struct due_timer *timer)
{
    struct seen *seen = context;
    cr_assert_geq(timer->due_ms, seen->due_ms);
    cr_assert_leq(timer->next_count, 5);
    add_word(seen, timer->body_size ? timer->body : timer->key);
    seen->due_ms = timer->due_ms;
    seen->held = timer->held;
    seen->next_count = timer->next_count;
    memcpy(seen->next_ms, timer->next_ms, timer->next_count * sizeof(uint64_t));
    return ++seen->count == seen->wanted;
}

static struct seen show(const struct rig *rig, const char *key)
{
    struct seen seen = {0};
    MUST(due_show(rig->producer, rig->name, key, note_timer, &seen, &error));
    return seen;
}

static void note_event(void *context, const struct due_event *event)
{
    cr_assert_gt(event->at_ms, 0);
    add_word(context, event->event);
}

static void note_state(void *context, const char *group, const char *state)
{
    cr_assert_neq(group[0], '\0');
    add_word(context, state);
}

static struct seen history(const struct rig *rig, const char *key)
{
    struct seen seen = {0};
    MUST(due_history(rig->producer, rig->name, key, note_event, note_state, &seen, &error));
    return seen;
}

#define AWAIT(condition)                                                                           \
    for (uint64_t deadline_ms = wall_ms() + PATIENCE_MS; !(condition); sleep_ms(20))               \
    cr_assert_lt(wall_ms(), deadline_ms, "never came true: %s", #condition)

Test(inspecting, a_keyed_message_sent_again_under_its_id_is_not_delivered_again)
{
    struct rig *rig = rig_create();
    struct due_message message = keyed("k", "once", 1);
    struct due_receipt first = schedule(rig, message);
    struct due_consumer *consumer = rig_join(rig, rig->client);
    expect_text(consumer, "once");

    message.id = first.id;
    struct due_receipt second = schedule(rig, message);

    cr_assert(second.duplicate && !first.duplicate);
    cr_assert_str_eq(second.recall_handle, first.recall_handle);
    expect_quiet(consumer);
    message.id = NULL;
    cr_assert_not(schedule(rig, message).duplicate);
    expect_text(consumer, "once");
    MUST(due_consumer_close(consumer, &error));
    rig_destroy(rig);
}

Test(inspecting, history_tells_what_became_of_a_key)
{
    struct rig *rig = rig_create();
    schedule(rig, keyed("cancelled", "x", HOUR_MS));
    schedule(rig, keyed("fired", "x", 1));
    MUST(due_move(rig->producer, rig->name, "cancelled", DAY_MS, 0, NULL, &error));
    MUST(due_cancel(rig->producer, rig->name, "cancelled", &error));
    struct due_consumer *consumer = rig_join(rig, rig->client);
    expect_text(consumer, "x");
    MUST(due_consumer_close(consumer, &error));

    cr_assert_str_eq(history(rig, "cancelled").text, "scheduled moved cancelled");
    cr_assert_str_eq(history(rig, "fired").text, "scheduled fired done");
    struct seen unknown = {0};
    AWAIT(due_history(rig->producer, rig->name, "unknown", note_event, note_state, &unknown,
                      NULL) == DUE_OK);
    cr_assert_str_eq(unknown.text, "");
    MUST_FAIL(due_show(rig->producer, rig->name, "fired", note_timer, NULL, &error),
              DUE_NOT_PENDING, "not pending");
    MUST_FAIL(due_history(rig->producer, "missing", "k", NULL, NULL, NULL, &error), DUE_NOT_FOUND,
              "missing");
    rig_destroy(rig);
}

Test(inspecting, a_repeat_is_previewed_declared_again_skipped_and_changed)
{
    struct rig *rig = rig_create();
    uint64_t start_ms = wall_ms() + DAY_MS;
    struct due_message message = keyed("k", "old", 0);
    message.every_ms = HOUR_MS;
    message.start_ms = start_ms;
    message.until_ms = start_ms + 2 * HOUR_MS;
    message.missed = DUE_MISSED_ALL;
    message.jitter_ms = 60000;
    message.if_pending = DUE_UPDATE;
    uint64_t times_ms[5];
    size_t time_count = 5;
    MUST(due_preview(rig->producer, &message, times_ms, &time_count, &error));
    cr_assert_eq(time_count, 3);
    cr_assert(times_ms[0] >= start_ms && times_ms[0] <= start_ms + 60000);

    cr_assert_eq(schedule(rig, message).due_ms, times_ms[0]);
    cr_assert_arr_eq(show(rig, "k").next_ms, times_ms, 3 * sizeof(uint64_t));
    struct due_receipt receipt = DUE_RECEIPT_INIT;
    MUST(due_skip(rig->producer, rig->name, "k", &receipt, &error));
    cr_assert_eq(receipt.due_ms, times_ms[1]);
    message.body = "new";
    schedule(rig, message);
    struct due_message rule = DUE_MESSAGE_INIT;
    rule.until_ms = DUE_NONE;
    MUST(due_change_rule(rig->producer, rig->name, "k", &rule, NULL, &error));

    struct seen seen = show(rig, "k");
    cr_assert_str_eq(seen.text, "new");
    cr_assert_eq(seen.due_ms, times_ms[1]);
    cr_assert_eq(seen.next_count, 5);
    rule.cron = "61 * * * *";
    MUST_FAIL(due_change_rule(rig->producer, rig->name, "k", &rule, NULL, &error), DUE_INVALID,
              "61");
    MUST(due_cancel(rig->producer, rig->name, "k", &error));
    MUST_FAIL(due_skip(rig->producer, rig->name, "k", NULL, &error), DUE_NOT_PENDING,
              "not pending");
    rig_destroy(rig);
}

static void insist_on_success(void *context, const struct due_receipt *receipt,
                              const struct due_error *error)
{
    (void)context, (void)receipt;
    if (error)
        abort();
}

Test(inspecting, timers_are_listed_counted_cancelled_and_fired_by_prefix_tag_and_time)
{
    enum {
        MANY = 10500 /* more than one request lists or cancels */
    };
    struct rig *rig = rig_create();
    uint64_t base_ms = wall_ms() + DAY_MS;
    for (int i = 0; i < MANY + 4; i++) {
        char key[16];
        (void)snprintf(key, sizeof(key), "%s%d", i < 4 ? "b" : "a", i);
        struct due_message message = keyed(key, key, 0);
        message.due_ms = base_ms - (uint64_t)i;
        message.tag = i % 2 ? "odd" : "even";
        MUST(due_send_async(rig->producer, rig->name, &message, insist_on_success, NULL, &error));
    }
    MUST(due_producer_flush(rig->producer, PATIENCE_MS, &error));
    struct due_selection a = {sizeof(a), .prefix = "a"};
    struct due_selection b = {sizeof(b), .prefix = "b"};
    struct due_selection odd_b = {sizeof(b), .prefix = "b", .tag = "odd"};
    struct due_selection middle = {sizeof(b), .from_ms = base_ms - 2, .until_ms = base_ms};

    struct seen listed = {0};
    struct seen page_and_more = {.wanted = 2100};
    MUST(due_timers_list(rig->producer, rig->name, &b, note_timer, &listed, &error));
    MUST(due_timers_list(rig->producer, rig->name, NULL, note_timer, &page_and_more, &error));
    cr_assert_str_eq(listed.text, "b3 b2 b1 b0");
    cr_assert_eq(page_and_more.due_ms, base_ms - (MANY + 4 - 2100));
    cr_assert_eq(count(rig, &odd_b), 2);
    cr_assert_eq(count(rig, &middle), 2);

    uint64_t done;
    MUST(due_timers_cancel(rig->producer, rig->name, &a, &done, &error));
    cr_assert_eq(done, MANY);
    odd_b.from_ms = base_ms - 1;
    MUST(due_timers_fire(rig->producer, rig->name, &odd_b, &done, &error));
    cr_assert_eq(done, 1);
    struct due_consumer *consumer = rig_join(rig, rig->client);
    expect_text(consumer, "b1");
    MUST(due_consumer_close(consumer, &error));

    struct due_selection unset = DUE_SELECTION_INIT;
    MUST_FAIL(due_timers_cancel(rig->producer, rig->name, &unset, NULL, &error), DUE_INVALID,
              "sets no field");
    unset.prefix = "";
    MUST_FAIL(due_timers_fire(rig->producer, rig->name, &unset, NULL, &error), DUE_INVALID,
              "empty");
    MUST_FAIL(due_timers_count(rig->producer, "missing", NULL, &done, &error), DUE_NOT_FOUND,
              "missing");
    MUST_FAIL(due_timers_list(rig->producer, "missing", NULL, note_timer, NULL, &error),
              DUE_NOT_FOUND, "missing");
    MUST(due_timers_cancel(rig->producer, rig->name, NULL, &done, &error));
    cr_assert_eq(done, 3);
    cr_assert_eq(count(rig, NULL), 0);
    rig_destroy(rig);
}

Test(inspecting, a_paused_topic_holds_its_timers_and_late_ones_expire)
{
    struct rig *rig = rig_create();
    schedule(rig, keyed("far", "x", DAY_MS));
    struct due_topic_settings settings = {sizeof(settings), .rate = 100, .expire_ms = 1};
    MUST(due_topic_pause(rig->client, rig->name, &error));
    MUST(due_topic_set(rig->client, rig->name, &settings, &error));
    struct due_message patient = keyed("patient", "patient", 1);
    patient.expire_ms = HOUR_MS;
    schedule(rig, keyed("late", "late", 1));
    schedule(rig, patient);
    struct due_consumer *consumer = rig_join(rig, rig->client);
    expect_quiet(consumer);
    cr_assert(show(rig, "patient").held);

    MUST(due_topic_resume(rig->client, rig->name, &error));

    expect_text(consumer, "patient");
    AWAIT(strcmp(history(rig, "late").text, "scheduled expired") == 0);
    settings.rate = settings.expire_ms = DUE_NONE;
    MUST(due_topic_set(rig->client, rig->name, &settings, &error));
    MUST(due_topic_pause(rig->client, rig->name, &error));
    schedule(rig, keyed("late", "in time", 1));
    expect_quiet(consumer);
    MUST(due_topic_resume(rig->client, rig->name, &error));
    expect_text(consumer, "in time");
    MUST(due_consumer_close(consumer, &error));
    MUST_FAIL(due_topic_pause(rig->client, "missing", &error), DUE_NOT_FOUND, "missing");
    rig_destroy(rig);
}

Test(inspecting, a_group_is_paused_given_a_back_off_and_replayed)
{
    struct rig *rig = rig_create();
    MUST_FAIL(due_group_pause(rig->client, rig->name, &error), DUE_NOT_FOUND, rig->name);
    struct due_group_settings settings = {sizeof(settings), .retries = 3, .backoff_ms = DAY_MS,
                                          .backoff_max_ms = DAY_MS};
    MUST(due_group_set(rig->client, rig->name, &settings, &error));
    MUST(due_group_pause(rig->client, rig->name, &error));
    send_text(rig->producer, rig->name, "x");
    struct due_consumer *consumer = rig_join(rig, rig->client);
    expect_quiet(consumer);

    MUST(due_group_resume(rig->client, rig->name, &error));
    MUST(due_retry(receive(consumer), DUE_RETRY_BACK_OFF, &error));

    char retry_topic[64];
    uint64_t waiting;
    struct due_selection tomorrow = {sizeof(tomorrow), .from_ms = wall_ms() + DAY_MS - HOUR_MS};
    (void)snprintf(retry_topic, sizeof(retry_topic), "%%RETRY%%%s", rig->name);
    MUST(due_timers_count(rig->producer, retry_topic, &tomorrow, &waiting, &error));
    cr_assert_eq(waiting, 1);
    MUST(due_consumer_close(consumer, &error));
    MUST(due_group_reset(rig->client, rig->name, rig->name, 0, &error));
    consumer = rig_join(rig, rig->client);
    expect_text(consumer, "x");
    MUST(due_consumer_close(consumer, &error));
    send_text(rig->producer, rig->name, "skipped");
    MUST(due_group_reset(rig->client, rig->name, NULL, DUE_NONE, &error));
    consumer = rig_join(rig, rig->client);
    expect_quiet(consumer);
    MUST(due_consumer_close(consumer, &error));
    rig_destroy(rig);
}

static enum due_choice choose_by_key(void *context, const struct due_delivery *letter)
{
    struct seen *seen = context;
    add_word(seen, letter->key);
    if (++seen->count == seen->wanted)
        return DUE_STOP;
    if (strcmp(letter->key, "resend") == 0)
        return DUE_RESEND;
    return strcmp(letter->key, "discard") == 0 ? DUE_DISCARD : DUE_LEAVE;
}

static struct seen review(const struct rig *rig, size_t wanted)
{
    struct seen seen = {.wanted = wanted};
    MUST(due_dead_letters(rig->client, rig->name, choose_by_key, &seen, &error));
    return seen;
}

Test(inspecting, chosen_dead_letters_are_resent_or_discarded)
{
    static const char *const keys[] = {"leave", "resend", "discard"};
    struct rig *rig = rig_create();
    for (size_t i = 0; i < 3; i++)
        schedule(rig, keyed(keys[i], keys[i], 1));
    struct due_consumer *consumer = rig_join(rig, rig->client);
    for (size_t i = 0; i < 3; i++)
        MUST(due_retry(receive(consumer), DUE_RETRY_NEVER, &error));

    cr_assert_eq(review(rig, 1).count, 1);
    cr_assert_eq(review(rig, 0).count, 3);

    expect_text(consumer, "resend");
    expect_quiet(consumer);
    cr_assert_str_eq(review(rig, 0).text, "leave");
    MUST(due_consumer_close(consumer, &error));
    MUST_FAIL(due_dead_letters(rig->client, "missing", choose_by_key, NULL, &error), DUE_NOT_FOUND,
              "missing");
    rig_destroy(rig);
}

static enum due_choice note_reason(void *context, const struct due_delivery *letter)
{
    add_word(context, due_delivery_property(letter, "FAILURE_REASON"));
    return DUE_LEAVE;
}

Test(inspecting, the_groups_retry_limit_ends_in_a_dead_letter_with_the_last_reason)
{
    struct rig *rig = rig_create();
    struct due_group_settings settings = {sizeof(settings), .retries = 1, .backoff_ms = 1};
    MUST(due_group_set(rig->client, rig->name, &settings, &error));
    send_text(rig->producer, rig->name, "x");
    struct due_consumer *consumer = rig_join(rig, rig->client);
    char long_reason[301] = "";
    for (size_t i = 0; i < 100; i++)
        memcpy(long_reason + 3 * i, "蓝", 3);

    const struct due_delivery *delivery = receive(consumer);
    MUST_FAIL(due_set_failure_reason(delivery, "\xff", &error), DUE_INVALID, "UTF-8");
    MUST(due_set_failure_reason(delivery, long_reason, &error));
    MUST(due_retry(delivery, DUE_RETRY_BACK_OFF, &error));
    delivery = receive(consumer);
    cr_assert_eq(strlen(due_delivery_property(delivery, "FAILURE_REASON")), 255);
    MUST(due_set_failure_reason(delivery, "declined", &error));
    MUST(due_retry(delivery, DUE_RETRY_BACK_OFF, &error));

    struct seen seen = {0};
    MUST(due_dead_letters(rig->client, rig->name, note_reason, &seen, &error));
    cr_assert_str_eq(seen.text, "declined");
    MUST(due_consumer_close(consumer, &error));
    rig_destroy(rig);
}

/* It is paused, and its topic is empty, so nothing is posted. */
Test(inspecting, a_callback_shows_each_secret_once)
{
    struct rig *rig = rig_create();
    const char *name = rig->name;
    char settings[256];
    char first[DUE_SECRET_BYTES];
    char secret[DUE_SECRET_BYTES];
    (void)snprintf(settings, sizeof(settings),
                   "{\"topic\":\"%s\",\"url\":\"http://%s/\",\"paused\":true}", name, rig->address);
    MUST_FAIL(due_callback_set(rig->client, name, DUE_CALLBACK_PATCH, NULL, NULL, &error),
              DUE_NOT_FOUND, name);

    MUST(due_callback_set(rig->client, name, DUE_CALLBACK_PUT, settings, first, &error));
    cr_assert_eq(strncmp(first, "whsec_", 6), 0);
    MUST(due_callback_set(rig->client, name, DUE_CALLBACK_PATCH, "{\"rate\":5}", secret, &error));
    cr_assert_str_empty(secret);
    MUST(due_callback_set(rig->client, name, DUE_CALLBACK_ROTATE, NULL, secret, &error));
    cr_assert(secret[0] && strcmp(secret, first) != 0);
    MUST_FAIL(due_callback_set(rig->client, name, DUE_CALLBACK_PATCH, "[", NULL, &error),
              DUE_INVALID, "JSON");

    MUST(due_callback_delete(rig->client, name, &error));
    MUST(due_callback_set(rig->client, name, DUE_CALLBACK_PUT, settings, secret, &error));
    cr_assert_str_not_empty(secret, "only a new callback gets a secret");
    rig_destroy(rig);
}
