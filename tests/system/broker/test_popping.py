"""A popped message stays invisible until it is acknowledged or its time is over."""

from dataclasses import replace

import pytest

from harness import consumers, requests
from harness.codes import Request, Response
from harness.consumers import pop, pop_at_least, popped_from
from harness.timing import DAY, HOUR, now_ms, wait_for


def texts(held):
    return sorted(popped.record.body for popped in held)


def numbered(count):
    return [b"%05d" % number for number in range(count)]


@pytest.mark.compatible
def test_consumers_share_all_queues_and_get_each_message_once(broker, client, name):
    client.create_topic(name, queues=4)
    client.call_all(requests.send(name, body, int(body) % 4) for body in numbered(40))
    members, held = [broker.client() for _ in range(3)], []

    def pop_together():
        asked = [(member, pop(name, name, maxMsgNums=3)) for member in members]
        for member, request in asked:
            member.post(request)
        for member, request in asked:
            held.extend(popped_from(member.answer(request), name))
        return len(held) >= 40

    wait_for(pop_together, "all the messages")
    client.call_all(popped.ack() for popped in held)

    assert texts(held) == numbered(40)
    assert client.call(pop(name, name)).code == Response.POP_EMPTY
    assert len(pop_at_least(client, name, name + "2", 40)) == 40


@pytest.mark.compatible
def test_only_what_is_not_acknowledged_comes_back(client, topic):
    client.call(requests.send_batch(topic, [(b"done", {}), (b"failed", {"TAGS": "t"})])).ok()
    done, failed = pop_at_least(client, topic, topic, 2)
    client.call(done.ack()).ok()
    failed = failed.changed_by(client.call(failed.change(300)))

    [again] = pop_at_least(client, topic, topic)

    assert (again.record.topic, again.record.body) == (topic, b"failed")
    assert again.record.reconsume_times == 1
    assert again.record.received_ms >= failed.visible_ms
    for name in ("UNIQ_KEY", "TAGS"):
        assert again.record.properties[name] == failed.record.properties[name]


@pytest.mark.compatible
def test_a_waiting_pop_gets_the_first_message_that_its_filter_wants(broker, client, topic):
    consumer, request = broker.client(), pop(topic, topic, wait_ms=20_000, exp="b || c")
    consumer.post(request)

    client.send(topic, b"no", TAGS="a").ok()
    client.send(topic, b"yes", TAGS="b").ok()

    assert texts(popped_from(consumer.answer(request), topic)) == [b"yes"]


def test_a_pop_can_filter_by_sql_and_keep_to_one_queue(client, name):
    client.create_topic(name, queues=2)
    client.call_all(requests.send(name, b"%d" % n, n % 2, n=n) for n in range(6))

    held = pop_at_least(client, name, "g", 2, queueId=1, expType="SQL92", exp="n > 1")

    assert texts(held) == [b"3", b"5"]
    assert (client.committed("g", name, 0), client.committed("g", name, 1)) == (None, 3)


def test_a_stale_receipt_does_not_act_on_a_later_delivery(client, topic):
    client.send(topic).ok()
    [first] = pop_at_least(client, topic, "g", invisible_ms=0)
    [second] = pop_at_least(client, topic, "g")
    third = second.changed_by(client.call(second.change(HOUR)))

    for stale in (first, second, replace(third, group="other")):
        for request in (stale.ack(), stale.change(0)):
            answer = client.call(request)
            assert answer.code == Response.NOT_PENDING
            assert answer.remark.startswith("not pending")
    assert client.group("g")["unacknowledged"] == 1
    client.call(third.ack()).ok()
    assert client.group("g")["unacknowledged"] == 0


@pytest.mark.parametrize("kill", [True, False])
def test_loans_and_receipts_outlast_a_restart(broker, client, topic, kill):
    client.call_all(requests.send(topic, body) for body in numbered(4))
    acked, acked_later, extended, forgotten = pop_at_least(client, topic, "g", 4, DAY)
    client.call(acked.ack()).ok()

    client = broker.restart(kill=kill).client()
    assert client.call(pop(topic, "g")).code == Response.POP_EMPTY
    client.call_all([acked_later.ack(), extended.change(3 * DAY)])

    client = broker.restart_at(now_ms() + 2 * DAY, kill=kill).client()
    assert texts(pop_at_least(client, topic, "g")) == [forgotten.record.body]
    assert client.group("g")["unacknowledged"] == 2


def test_past_the_groups_retry_limit_it_is_a_dead_letter(client, topic):
    client.call(consumers.configure("g", retryMaxTimes=2)).ok()
    due_ms = now_ms() - HOUR
    client.send(topic, b"poison", TIMER_DELIVER_MS=due_ms).ok()

    held = [pop_at_least(client, topic, "g", invisible_ms=0)[0].record for _ in range(3)]
    wait_for(
        lambda: (
            not popped_from(client.call(pop(topic, "g", wait_ms=50)), "g")
            and client.route("%DLQ%g")
        ),
        "a dead letter",
    )

    assert [(record.reconsume_times, record.due_ms) for record in held] == [
        (times, due_ms) for times in range(3)
    ]
    [dead] = client.contents("%DLQ%g")
    assert (dead.body, dead.properties["RETRY_TOPIC"]) == (b"poison", topic)
    assert (client.group("g")["unacknowledged"], client.group("g")["lag"]) == (0, 0)


def test_a_backlog_on_the_disk_is_lent_once_to_many_consumers(broker, client, topic):
    client.call_all(requests.send(topic, body) for body in numbered(2000))
    broker.restart()
    members, held = [broker.client() for _ in range(4)], []

    while len(held) < 2000:
        asked = [(member, pop(topic, "g", wait_ms=20)) for member in members * 2]
        for member, request in asked:
            member.post(request)
        held += [
            popped
            for member, request in asked
            for popped in popped_from(member.answer(request), "g")
        ]

    assert texts(held) == numbered(2000)
    members[0].call_all(popped.ack() for popped in held)
    assert members[0].group("g")["unacknowledged"] == 0


def test_a_consumer_that_has_gone_takes_nothing(broker, client, topic):
    gone = broker.client()
    gone.post(pop(topic, "g", wait_ms=20_000))
    gone.status()
    gone.close()
    wait_for(lambda: client.status()["connections"] == 1, "the connection to close")

    client.send(topic, b"kept").ok()

    assert texts(pop_at_least(client, topic, "g")) == [b"kept"]


def test_loans_are_not_the_topics_timers_and_go_with_their_group_or_topic(client, topic):
    client.send(topic).ok()
    [first], [second] = pop_at_least(client, topic, "g"), pop_at_least(client, topic, "h")
    [uncopied] = pop_at_least(client, topic, "i")
    for popped in (first, second):
        client.call(popped.change(60_000)).ok()
    status = client.status()
    assert (status["topics"], status["timers"]["accepted"], status["window"]["timers"]) == (1, 0, 2)
    assert [row["topic"] for row in client.group("g")["queues"]] == [topic]

    client.ask(Request.DELETE_GROUP, groupName="g").ok()
    assert client.status()["window"]["timers"] == 1
    waiting = pop(topic, "h", wait_ms=20_000)
    client.post(waiting)
    client.delete_topic(topic)

    assert client.answer(waiting).code == Response.NO_TOPIC
    assert client.status()["window"]["timers"] == client.status()["timers"]["dropped"] == 0
    assert {client.call(popped.ack()).code for popped in (first, second)} == {Response.NOT_PENDING}
    assert client.call(uncopied.ack()).code == Response.NOT_PENDING
    assert client.group("i")["unacknowledged"] == 0


def test_bad_pops_are_refused_with_the_cause(client, topic):
    client.send(topic).ok()
    [popped] = pop_at_least(client, topic, "g")

    for request, code, cause in [
        (pop(topic, "g", invisible_ms=-1), Response.INVALID_PARAMETER, "invisibleTime"),
        (pop(topic, "g", queueId=1), Response.INVALID_PARAMETER, "no queue 1"),
        (pop(topic, "a g"), Response.INVALID_PARAMETER, "group"),
        (pop("missing", "g"), Response.NO_TOPIC, "missing"),
        (pop(topic, "g", expType="SQL92", exp="a >"), Response.BAD_FILTER, ""),
        (popped.change(2**62), Response.INVALID_PARAMETER, "10 years"),
        (replace(popped, receipt=("x",) * 8).ack(), Response.INVALID_PARAMETER, "offset"),
        (replace(popped, receipt=("x", *popped.receipt[1:])).ack(), 29, "extraInfo"),
    ]:
        answer = client.call(request)
        assert (answer.code, cause in answer.remark) == (code, True), answer
    client.call(popped.ack()).ok()
