"""An orderly pop gets a queue's next messages only when those before them are done with."""

import pytest

from harness import consumers, requests
from harness.codes import Response
from harness.consumers import Popped, pop, pop_at_least, popped_from
from harness.remoting import Connection
from harness.timing import DAY, wait_for

ONE = {"order": "true", "maxMsgNums": 1}


def next_in_order(client: Connection, topic: str, invisible_ms: int = DAY) -> Popped:
    [popped] = pop_at_least(client, topic, "g", invisible_ms=invisible_ms, **ONE)
    return popped


def is_held_up(client: Connection, topic: str) -> bool:
    return client.call(pop(topic, "g", order="true")).code == Response.POP_EMPTY


def test_a_message_holds_up_only_its_own_queue_until_it_is_acknowledged(broker, client, name):
    client.create_topic(name, queues=2)
    client.call_all(requests.send(name, b"%d" % n, n % 2) for n in range(4))
    held = {each.record.body: each for each in pop_at_least(client, name, "g", 2, DAY, **ONE)}
    assert sorted(held) == [b"0", b"1"]

    client = broker.restart(kill=True).client()
    assert is_held_up(client, name)
    waiting = pop(name, "g", wait_ms=20_000, order="true")
    client.post(waiting)
    broker.client().call(held[b"1"].ack()).ok()

    assert [each.record.body for each in popped_from(client.answer(waiting), "g")] == [b"3"]
    assert (client.group("g")["unacknowledged"], client.group("g")["lag"]) == (2, 1)


def test_a_failed_message_comes_first_until_it_is_a_dead_letter(client, topic):
    client.call(consumers.configure("g", retryMaxTimes=2)).ok()
    client.call_all(requests.send(topic, body) for body in (b"poison", b"next"))

    timed_out = next_in_order(client, topic, invisible_ms=0)
    given_back = next_in_order(client, topic)
    given_back = given_back.changed_by(client.call(given_back.change(DAY)))
    assert is_held_up(client, topic)
    client.call(given_back.change(0)).ok()
    held = [timed_out, given_back, next_in_order(client, topic, 0), next_in_order(client, topic)]

    assert [(each.record.body, each.record.reconsume_times) for each in held] == [
        (b"poison", 0),
        (b"poison", 1),
        (b"poison", 2),
        (b"next", 0),
    ]
    assert [dead.body for dead in client.contents("%DLQ%g")] == [b"poison"]


def next_batch(client: Connection, topic: str, count: int, invisible_ms: int = DAY) -> list[Popped]:
    return pop_at_least(client, topic, "g", 1, invisible_ms, order="true", maxMsgNums=count)


def text_of(batch: list[Popped]) -> bytes:
    return b"".join(each.record.body for each in batch)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_batch_comes_again_from_its_first_failure(broker, client, topic, restarts):
    client.call_all(requests.send(topic, b"%d" % n) for n in range(5))
    zero, one, two, three = next_batch(client, topic, 4)
    for request in (three.change(0), two.ack(), zero.ack()):
        client.call(request).ok()
    assert is_held_up(client, topic)
    assert client.call(two.ack()).code == Response.NOT_PENDING
    if restarts:
        client = broker.restart().client()
    client.call(one.change(0)).ok()

    again = next_batch(client, topic, 2)

    assert text_of(again) == b"12"
    assert is_held_up(client, topic)
    assert [answer.code for answer in client.call_all(each.ack() for each in again)] == [0, 0]
    [last] = next_batch(client, topic, 32)
    client.call(last.ack()).ok()
    assert text_of([last, *next_batch(client, topic, 32)]) == b"34"


def test_a_batch_that_is_acknowledged_backwards_does_not_come_again(client, topic):
    client.call_all(requests.send(topic, b"%d" % n) for n in range(4))
    for each in reversed(next_batch(client, topic, 3)):
        client.call(each.ack()).ok()

    assert text_of(next_batch(client, topic, 3)) == b"3"
    assert (client.group("g")["unacknowledged"], client.group("g")["lag"]) == (1, 0)


@pytest.mark.parametrize("retries", [0, 2])
def test_those_behind_a_failing_message_do_not_die_with_it(client, topic, retries):
    client.call(consumers.configure("g", retryMaxTimes=retries)).ok()
    client.call_all(requests.send(topic, body) for body in (b"x", b"1", b"2"))
    for _ in range(retries + 1):
        assert text_of(next_batch(client, topic, 3, invisible_ms=0)) == b"x12"

    assert text_of(next_batch(client, topic, 3)) == b"12"
    assert [dead.body for dead in client.contents("%DLQ%g")] == [b"x"]


def test_a_group_that_stops_being_orderly_loses_nothing(client, topic):
    client.call_all(requests.send(topic, body) for body in (b"first", b"second"))
    next_in_order(client, topic, invisible_ms=0)

    held = pop_at_least(client, topic, "g", 2)

    assert sorted(each.record.body for each in held) == [b"first", b"second"]
    assert [answer.code for answer in client.call_all(each.ack() for each in held)] == [0, 0]
    assert client.group("g")["unacknowledged"] == 0


def test_it_is_refused_until_the_last_node_is_upgraded(new_group, released):
    group = new_group()
    master = group.add()
    master.executable = released / "duemq"
    master.start().client().create_topic("steps")
    slave = group.add(slave_of=master.address)
    slave.executable = master.executable
    slave.start()
    group.settle()
    master.executable = None
    client = master.restart().client()
    group.settle()
    client.send("steps", b"first").ok()

    remark = client.call(pop("steps", "g", order="true")).remark
    assert "needs format level 2" in remark
    assert slave.address in remark

    slave.executable = None
    slave.restart()
    wait_for(lambda: client.call(pop("steps", "g", order="true")).code == 0, "level 2")
