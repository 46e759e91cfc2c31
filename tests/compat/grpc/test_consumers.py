"""Simple and push consumers: filters, order, retries and dead letters."""

import pytest

from harness.consumers import configure
from harness.records import bodies
from harness.sdk_application import RefusedError
from harness.timing import SECOND, now_ms, wait_for

GROUP_CONTROL = 21060


def dead_letters(client):
    wait_for(lambda: client.route("%DLQ%readers"), "the topic of dead letters")
    return bodies(client.receive("%DLQ%readers", 1, group="undertakers"))


def test_a_message_comes_again_unless_it_is_acknowledged(app):
    app.start_consumer("simple", "orders")
    done, left = (app.send("orders", body)["id"] for body in (b"done", b"left"))
    app.receive(2, ack=False)

    app.call("hide", id=done, invisibleS=30)
    app.call("ack", id=done)
    hidden_ms = now_ms()
    app.call("hide", id=left, invisibleS=1)

    [again] = app.receive()
    assert (again.id, again.topic, again.body, again.attempt) == (left, "orders", b"left", 2)
    assert again.received_ms >= hidden_ms + SECOND


def test_a_used_receipt_is_refused_by_the_name_of_its_code(app):
    sent = app.start_consumer("simple", "orders").send("orders")
    app.receive()

    with pytest.raises(RefusedError, match="INVALID_RECEIPT_HANDLE: not pending"):
        app.call("hide", id=sent["id"], invisibleS=30)


def test_tags_and_sql_choose_messages_for_each_group(app):
    for tag, amount in (("a", "500"), ("b", "5"), ("c", "50"), ("d", "5000")):
        app.send("orders", tag.encode(), tag=tag, amount=amount, group="one queue")

    app.start_consumer("simple", "orders", group="tagged", tags="b || d")
    assert bodies(app.receive(2)) == [b"b", b"d"]
    app.start_consumer("simple", "orders", group="rich", sql="amount > 100")
    assert bodies(app.receive(2)) == [b"a", b"d"]


def test_a_wrong_filter_is_refused(app):
    with pytest.raises(RefusedError, match=r"40010|ILLEGAL_FILTER_EXPRESSION"):
        app.start_consumer("simple", "orders", sql="amount >").receive()


def test_a_message_that_keeps_failing_is_retried_and_becomes_a_dead_letter(app, client):
    client.call(configure("readers", retryMaxTimes=1)).ok()
    app.start_consumer("push", "orders")
    app.send("orders", b"fail")
    app.send("orders", b"fine")

    got = sorted((each.body, each.attempt, each.topic) for each in app.pushed(3))

    assert got == [(b"fail", 1, "orders"), (b"fail", 2, "orders"), (b"fine", 1, "orders")]
    assert dead_letters(client) == [b"fail"]


def test_a_push_consumer_waits_for_its_groups_back_off(app, client, language):
    if language == "node":
        pytest.skip("NOT TESTED WITH NODE: its SDK reads the seconds of a back-off as milliseconds")
    client.ask(GROUP_CONTROL, group="readers", retries=1, backoffMs=2500).ok()
    app.start_consumer("push", "orders")
    sent_ms = now_ms()
    app.send("orders", b"fail")

    _, second = app.pushed(2)

    assert second.received_ms >= sent_ms + 2500
    assert dead_letters(client) == [b"fail"]


def test_an_orderly_group_gets_each_message_group_in_order(app, client):
    client.call(configure("readers", consumeMessageOrderly=True, retryMaxTimes=1)).ok()
    steps = {"ann": [b"1", b"fail", b"3", b"4"], "bob": [b"1", b"2", b"3", b"4"]}
    for step in range(4):
        for group, each in steps.items():
            app.send("orders", each[step], group=group)

    got = app.start_consumer("push", "orders").pushed(9)

    assert [each.body for each in got if each.group == "ann"] == [
        b"1",
        b"fail",
        b"fail",
        b"3",
        b"4",
    ]
    assert [each.body for each in got if each.group == "bob"] == steps["bob"]
    assert dead_letters(client) == [b"fail"]


def test_in_an_orderly_group_a_message_in_flight_holds_back_the_next(app, client):
    client.call(configure("readers", consumeMessageOrderly=True)).ok()
    app.start_consumer("simple", "orders").send("orders", b"first", group="ann")
    [first] = app.receive(ack=False)
    app.send("orders", b"second", group="ann")

    assert app.call("receive", invisibleS=60)["messages"] == []
    app.call("ack", id=first.id)
    assert bodies(app.receive()) == [b"second"]


@pytest.mark.sdk("node")
def test_node_starts_with_several_topics(broker, start_sdk):
    """It waits for the broker's settings only after its last route, and misses an earlier reply."""
    topics = ["invoices", "orders", "parcels"]
    app = start_sdk(broker).start_producer(*topics).start_consumer("push", *topics)

    for topic in topics:
        app.send(topic)

    assert sorted(each.topic for each in app.pushed(3)) == topics
