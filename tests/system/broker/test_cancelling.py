"""Cancelled means never delivered. Not pending means that the request stopped nothing."""

import base64
import os
import random

import pytest

from harness import control, requests
from harness.codes import Response
from harness.control import cancel, delivered_through, handle_of, recall, was_pending, were_pending
from harness.load import numbered
from harness.promises import assert_each_once, assert_never_early, assert_timers
from harness.records import bodies
from harness.timing import DAY, HOUR, MINUTE, SECOND, YEAR, now_ms, sleep_until, wait_for

long = pytest.mark.long


def schedule(client, topic, sent, due_times):
    """Keys each body by itself. Returns a cancel for each, by key and by handle in turn."""
    answers = client.call_all(
        requests.send(topic, body, DUE_KEY=body.decode(), TIMER_DELIVER_MS=due_ms)
        for body, due_ms in zip(sent, due_times, strict=True)
    )
    return [
        recall(topic, handle_of(answer)) if index % 2 else cancel(topic, body.decode())
        for index, (body, answer) in enumerate(zip(sent, answers, strict=True))
    ]


def test_a_cancelled_message_is_never_delivered_and_nor_is_the_cancel(broker, client, topic):
    start_ms, sent = now_ms(), numbered(6)
    delays = [10 * MINUTE, 10 * MINUTE, YEAR, YEAR, 10 * MINUTE, YEAR]
    cancels = schedule(client, topic, sent, [start_ms + delay for delay in delays])

    assert all(were_pending(client, cancels[:4]))

    client = broker.restart_at(start_ms + YEAR, kill=True).client()
    assert bodies(delivered_through(client, topic, start_ms + YEAR)) == sent[4:]
    assert were_pending(client, cancels[4:]) == [False, False]
    assert_timers(client, topic, cancelled=4, pending=0)


def test_a_recall_needs_no_key_and_answers_with_the_id_of_the_message(client, topic):
    answer = client.send(topic, UNIQ_KEY="C0FFEE", DELAY=18)

    assert client.call(recall(topic, handle_of(answer))).ok().fields["msgId"] == "C0FFEE"
    assert_timers(client, topic, cancelled=1, pending=0)


def test_what_never_was_is_not_pending(client, topic):
    handle = handle_of(client.send(topic, DUE_KEY="k", TIMER_DELAY_MS=YEAR))
    parts = base64.urlsafe_b64decode(handle).split(b" ")
    others = [parts[:5], [*parts[:2], b"broker-b", *parts[3:]]]
    others += [[*parts[:at], b"%d" % (int(parts[at]) + 1), *parts[at + 1 :]] for at in (3, 5, 6, 7)]
    handles = ["?", *(base64.urlsafe_b64encode(b" ".join(each)).decode() for each in others)]
    misses = [recall(topic, each) for each in handles]
    client.create_topic("other")
    misses += [recall("other", handle), cancel("other", "k"), cancel(topic, "K")]

    assert not any(were_pending(client, misses))

    assert_timers(client, topic, pending=1)


def test_a_mistyped_topic_does_not_look_like_too_late(client, topic):
    handle = handle_of(client.send(topic, DUE_KEY="k", TIMER_DELAY_MS=YEAR))

    answers = [client.call(cancel("nowhere", "k")), client.call(recall("nowhere", handle))]

    assert [answer.code for answer in answers] == [Response.ILLEGAL_MESSAGE, Response.NOT_PENDING]
    assert {answer.remark for answer in answers} == {'there is no topic "nowhere"'}
    assert client.route("nowhere") is None


def test_requests_on_one_connection_take_effect_in_order(client, topic):
    frames = []
    for _ in range(100):
        frames += [requests.send(topic, DUE_KEY="k", TIMER_DELAY_MS=YEAR)]
        frames += [cancel(topic, "k"), cancel(topic, "k")]

    assert were_pending(client, frames) == [True, True, False] * 100
    assert_timers(client, topic, cancelled=100, replaced=0, pending=0)


@pytest.mark.threads
@pytest.mark.parametrize("count", [500, pytest.param(10_000, marks=long)])
def test_a_cancel_within_5_ms_of_the_due_time_is_answered_truly(client, topic, count):
    sent, chance = numbered(count), random.Random(1)
    first_ms = now_ms() + 500 + count // 2
    due_times = [first_ms + index for index in range(count)]
    cancels = schedule(client, topic, sent, due_times)

    plan = sorted((due_ms + chance.randint(-5, 5), index) for index, due_ms in enumerate(due_times))
    for posted, (time_ms, index) in enumerate(plan):
        sleep_until(time_ms)
        client.post(cancels[index])
        if posted >= 1000:  # a broker stops reading from a client that does not
            client.read()
    found = [control.found_pending(request, client.answer(request)) for request in cancels]

    records = delivered_through(client, topic, due_times[-1])
    too_late = [body for body, cancelled in zip(sent, found, strict=True) if not cancelled]
    assert_each_once(bodies(records), too_late)
    assert_never_early(records)
    assert_timers(client, topic, cancelled=sum(found), pending=0)
    if all(found) or not any(found):
        pytest.skip("NOT TESTED: this machine was too slow to cancel on both sides of due")


def test_a_resent_cancel_succeeds_for_an_hour_and_stops_nothing_more(broker, client, topic):
    start_ms, sent = now_ms(), numbered(2)
    cancels = schedule(client, topic, sent, [start_ms + YEAR] * 2)
    assert all(were_pending(client, cancels))
    assert all(were_pending(client, cancels))
    schedule(client, topic, sent, [start_ms + YEAR] * 2)

    assert all(were_pending(client, cancels))
    assert all(were_pending(broker.restart(kill=True).client(), cancels))
    client = broker.restart_at(start_ms + 55 * MINUTE).client()
    assert all(were_pending(client, cancels))
    assert_timers(client, topic, cancelled=2, pending=2)

    client = broker.restart_at(now_ms() + HOUR + SECOND).client()
    assert not was_pending(client, cancels[1])


def test_each_cancel_of_a_reused_key_can_be_resent_unless_it_has_no_id(broker, client, topic):
    cancels, nameless = [cancel(topic, "k") for _ in range(3)], cancel(topic, "k", UNIQ_KEY=None)
    for request in (cancels[0], nameless, *cancels[1:]):
        client.send(topic, DUE_KEY="k", TIMER_DELAY_MS=YEAR).ok()
        assert was_pending(client, request)
        assert not was_pending(client, nameless)
    assert all(were_pending(client, cancels))
    client.send(topic, DUE_KEY="k", TIMER_DELAY_MS=YEAR).ok()

    for kill in (True, False):
        client = broker.restart(kill=kill).client()
        assert all(were_pending(client, cancels))
        assert_timers(client, topic, cancelled=4, pending=1)


def test_only_the_cancel_that_stopped_a_timer_succeeds_again(client, topic):
    handle = handle_of(client.send(topic, DUE_KEY="k", TIMER_DELAY_MS=YEAR))
    assert was_pending(client, cancel(topic, "k", UNIQ_KEY="A"))

    others = [cancel(topic, "k", UNIQ_KEY="B"), cancel(topic, "k", UNIQ_KEY=None)]
    others += [cancel(topic, "other", UNIQ_KEY="A"), recall(topic, handle)]
    assert not any(were_pending(client, others))


@pytest.mark.threads
@pytest.mark.parametrize("count", [300, pytest.param(10_000, marks=long)])
def test_cancels_cut_off_by_a_kill_can_be_resent(start_broker, count):
    broker = start_broker(checkpoint_size="64KB")
    client, due_ms = broker.client(), now_ms() + DAY
    cancels = schedule(client, "orders", numbered(count), [due_ms] * count)

    assert all(were_pending(client, cancels[:-200]))
    client.post(*cancels[-200:])
    client.answer(cancels[-200]).ok()
    client = broker.restart(kill=True).client()

    assert client.pending("orders") < 200
    assert all(were_pending(client, cancels))
    assert_timers(client, "orders", cancelled=count, pending=0)


@pytest.mark.threads
@pytest.mark.parametrize("count", [100, pytest.param(10_000, marks=long)])
def test_a_far_cancel_holds_through_log_expiry_and_restarts(start_broker, count):
    broker = start_broker(log_file_size="64KB", checkpoint_interval="100ms", retention="200ms")
    client, sent, due_ms = broker.client(), numbered(count), now_ms() + YEAR
    cancels = schedule(client, "orders", sent, [due_ms] * count)
    control.checkpoint(client)
    assert all(were_pending(client, cancels[: count // 5]))
    cancelled_at = client.status()["log"]["end"]

    def has_expired():
        client.call_all(requests.send("traffic", os.urandom(4096)) for _ in range(16))
        return client.status()["log"]["start"] > cancelled_at

    wait_for(has_expired, "the cancels to leave the log")
    client = broker.restart_at(due_ms - DAY, kill=True, retention="1h").client()
    # This tombstone goes to a narrower bucket than its timer is in.
    assert all(were_pending(client, cancels[-1:]))
    control.checkpoint(client)

    client = broker.restart_at(due_ms, kill=True).client()
    assert bodies(delivered_through(client, "orders", due_ms)) == sent[count // 5 : -1]


def test_cancels_work_while_a_full_disk_refuses_sends(broker, client, topic):
    start_ms, sent = now_ms(), numbered(5)
    due_times = [start_ms + MINUTE] * 2 + [start_ms + YEAR] * 3
    cancels = schedule(client, topic, sent, due_times)

    client = broker.restart_at(start_ms + HOUR, disk_reserve="1000000GB").client()

    assert client.send(topic, DUE_KEY=sent[4].decode()).code == Response.UNAVAILABLE
    assert all(were_pending(client, cancels[:4]))
    client = broker.restart_at(start_ms + YEAR, kill=True, disk_reserve=0).client()
    assert bodies(delivered_through(client, topic, start_ms + YEAR)) == sent[4:]


@pytest.mark.parametrize("count", [400, pytest.param(20_000, marks=long)])
def test_cancelled_timers_give_their_space_back(new_broker, count):
    broker = new_broker(checkpoint_interval="100ms", bucket="10s").start()
    client, keys = broker.client(), [str(number) for number in range(count)]
    client.call_all(
        requests.send("orders", os.urandom(1024), DUE_KEY=key, TIMER_DELAY_MS=DAY) for key in keys
    )
    control.checkpoint(client)

    def stored_bytes():
        try:
            return sum(path.stat().st_size for path in broker.files("timers-*"))
        except FileNotFoundError:
            return stored_bytes()

    assert stored_bytes() > count * 1024
    assert all(were_pending(client, [cancel("orders", key) for key in keys[count // 20 :]]))

    wait_for(lambda: stored_bytes() < count * 1024 // 4, "the segments to shrink")
    left = [timer.record.properties["DUE_KEY"] for timer in control.listed(client, "orders")]
    assert left == keys[: count // 20]
