"""Each type of message, and DueMQ's own properties, through the SDKs."""

import pytest

from harness import control
from harness.records import bodies
from harness.sdk_application import Delivery, RefusedError
from harness.timing import HOUR, SECOND, YEAR, now_ms


def in_seconds(count):
    """A due time that Python's SDK, which sends whole seconds, can express too."""
    return (now_ms() // SECOND + 1 + count) * SECOND


def test_a_message_arrives_with_all_that_it_was_given(app):
    body = bytes(range(256))
    sent = app.send("orders", body, tag="paid", keys=["k1", "k2"], city="Zürich 東京")

    [got] = app.start_consumer("simple", "orders").receive()

    assert (got.id, got.topic, got.body, got.attempt) == (sent["id"], "orders", body, 1)
    assert (got.tag, got.keys, got.properties) == ("paid", ["k1", "k2"], {"city": "Zürich 東京"})


def test_delayed_messages_come_at_their_times_and_never_early(app):
    app.start_consumer("simple", "orders")
    times = {b"later": in_seconds(2), b"sooner": in_seconds(1), b"past": in_seconds(-60)}
    for body, due_ms in times.items():
        app.send("orders", body, due_ms=due_ms)

    got = app.receive(3)

    assert sorted(bodies(got)) == sorted(times)
    assert all(each.received_ms >= times[each.body] for each in got)
    assert all(each.due_ms == times[each.body] for each in got if each.body != b"past")


def test_a_tiny_timestamp_is_past_but_one_that_looks_like_seconds_is_refused(app):
    app.start_consumer("simple", "orders")
    app.send("orders", b"1970", due_ms=10 * SECOND)

    assert bodies(app.receive()) == [b"1970"]
    with pytest.raises(RefusedError, match="seconds"):
        app.send("orders", due_ms=now_ms() // SECOND // SECOND * SECOND)


def test_a_timer_years_ahead_is_recalled_unless_it_was_cancelled_first(app, client):
    due_ms = in_seconds(0) + 9 * YEAR
    first = app.send("orders", due_ms=due_ms)
    second = app.send("orders", due_ms=due_ms, DUE_KEY="second")
    assert [timer.fires_ms for timer in control.listed(client, "orders")] == [due_ms, due_ms]

    app.call("recall", topic="orders", handle=first["handle"])
    app.send("orders", DUE_CANCEL="second")

    assert client.pending("orders") == 0
    with pytest.raises(RefusedError, match="not pending"):
        app.call("recall", topic="orders", handle=second["handle"])


def test_a_key_replaces_or_keeps_its_timer(app, client):
    due_ms = in_seconds(0) + HOUR
    app.send("orders", b"first", due_ms=due_ms, DUE_KEY="order-1")
    app.send("orders", b"second", due_ms=due_ms, DUE_KEY="order-1")
    app.send("orders", b"third", due_ms=due_ms, DUE_KEY="order-1", DUE_IF_PENDING="keep")

    assert client.pending("orders") == 1
    assert control.shown(client, "orders", key="order-1").record.body == b"second"


def test_a_repeat_fires_as_often_as_it_was_told_and_is_then_not_pending(app):
    app.start_consumer("simple", "orders")
    app.send("orders", b"tick", DUE_KEY="clock", DUE_EVERY="100ms", DUE_TIMES="3")

    got = app.receive(3)

    assert [(each.body, each.properties["DUE_FIRED_KEY"]) for each in got] == [
        (b"tick", "clock")
    ] * 3
    assert len({each.id for each in got}) == 3
    with pytest.raises(RefusedError, match="not pending"):
        app.send("orders", DUE_CANCEL="clock")


def test_a_cron_rule_fires_at_the_times_that_it_names(app):
    app.start_consumer("simple", "orders")
    app.send("orders", DUE_KEY="clock", DUE_CRON="* * * * * *", DUE_ZONE="UTC", DUE_TIMES="2")

    got = app.receive(2)

    assert [each.due_ms % SECOND for each in got] == [0, 0]
    assert all(each.received_ms >= each.due_ms for each in got)
    assert got[0].due_ms != got[1].due_ms


def test_a_delay_in_milliseconds_is_a_property(app):
    app.start_consumer("simple", "orders")
    sent_ms = now_ms()
    app.send("orders", TIMER_DELAY_MS="750")

    [got] = app.receive()

    assert got.received_ms >= got.due_ms >= sent_ms + 750


def test_a_refusal_reaches_the_application_with_its_cause(app, client):
    with pytest.raises(RefusedError, match="DUE_EVERY"):
        app.send("orders", DUE_KEY="clock", DUE_EVERY="15")
    with pytest.raises(RefusedError, match="DUE_KYE"):
        app.send("orders", DUE_KYE="order-1")
    with pytest.raises(RefusedError, match="year"):
        app.send("orders", due_ms=in_seconds(0) + 11 * YEAR)

    app.send("orders", due_ms=in_seconds(0) + HOUR)
    assert client.pending("orders") == 1


@pytest.mark.every_sdk
def test_a_transaction_ends_as_its_producer_says_at_once_or_when_asked(start_broker, start_sdk):
    broker = start_broker(transaction_timeout="500ms", transaction_check_interval="500ms")
    app = start_sdk(broker).start_producer("orders").start_consumer("push", "orders")

    app.send("orders", b"roll back now", transaction="rollback")
    app.send("orders", b"commit now", transaction="commit")
    dropped = app.send("orders", b"roll back when asked", transaction="open")
    app.wait("check", id=dropped["id"])
    kept = app.send("orders", b"commit when asked", transaction="open", order="17")

    assert sorted(bodies(app.pushed(2))) == [b"commit now", b"commit when asked"]
    asked = Delivery.of(app.events("check", id=kept["id"])[0])
    assert (asked.topic, asked.properties["order"]) == ("orders", "17")
