"""Failures can be seen and mended: docs/guide/failures.md."""

import json
import re

import pytest

from client.shell import BAD_INPUT, NOT_FOUND, Duectl
from harness import consumers, requests
from harness.codes import Response
from harness.recipes import run_recipes
from harness.records import bodies
from harness.timing import now_ms, wait_for

GROUP = "/v1/groups/billing"
DEAD = f"{GROUP}/dead-letters"
WORKER = "/v1/topics/orders/groups/billing"


@pytest.fixture
def duectl(server):
    return Duectl(server.address)


def send(api, body, **members):
    api.post("/v1/topics/orders/messages", body=body, queue=0, **members).ok()


def receive(api, **options):
    def some():
        return api.post(f"{WORKER}/receive", wait="1s", **options).ok()["messages"]

    return wait_for(some, "a message")


def report(api, message, **members):
    return api.patch(f"{WORKER}/receipts/{message['receipt']}", **members).ok()


def let_die(api, count):
    for number in range(count):
        send(api, str(number), key=f"k{number}", id=f"id{number}", delay="1ms")
        report(api, receive(api)[0], dead=True, reason=f"reason {number}")


def dead_bodies(api, query=""):
    return [letter["body"] for letter in api.get(DEAD + query).ok()["letters"]]


def figures(api, *names):
    group = api.get(GROUP).ok()
    return tuple(group[name] for name in names)


def metric(api, name):
    text = api.get("/metrics").content.decode()
    return float(re.search(rf'^duemq_group_{name}{{group="billing"}} (.*)', text, re.MULTILINE)[1])


def test_the_recipe_works_as_written(server):
    lines = run_recipes("docs/guide/failures.md", server).splitlines()

    assert json.loads(lines[2])["invisibleMs"] == 1000
    assert json.loads(lines[3]) == {"dead": True}
    assert re.search(r"orders +order-4711 +\w+ +2 +card declined +charge", lines[5]), lines
    assert lines[6] == "Resent 1 dead letter"
    [again] = json.loads(lines[7])["messages"]
    assert (again["key"], again["attempt"], "reason" in again) == ("order-4711", 1, False)


def test_the_back_off_doubles_to_its_limit_and_the_retry_shows(server, api, visit):
    api.patch(GROUP, retries=3, backoff="20ms", backoffMax="50ms").ok()
    api = visit(server.restart(kill=True))
    send(api, "x")
    waits = []

    for attempt in (1, 2, 3):
        [message] = receive(api)
        assert message["attempt"] == attempt
        assert figures(api, "retrying") == (int(attempt > 1),)
        waits.append(report(api, message, retry=True, reason="no\n\x01" + "é" * 200)["invisibleMs"])
        assert metric(api, "retrying_messages") == 1
    [message] = receive(api)

    assert waits == [20, 40, 50]
    assert message["reason"] == "no  " + "é" * 126
    assert report(api, message, retry=True, reason="last") == {"dead": True}
    [letter] = api.get(DEAD).ok()["letters"]
    assert (letter["attempts"], letter["reason"]) == (4, "last")
    assert figures(api, "retrying", "lag", "deadLetters") == (0, 0, 1)
    rows = api.get(GROUP).ok()["queues"]
    assert {(row["lag"], row.get("dead")) for row in rows} == {(0, None), (1, True)}


def test_a_last_attempt_that_times_out_says_so(api):
    api.patch(GROUP, retries=1).ok()
    send(api, "x")
    report(api, receive(api)[0], invisible="0s", reason="an earlier failure")
    receive(api, invisible="600ms")

    wait_for(lambda: not api.post(f"{WORKER}/receive").ok()["messages"] and dead_bodies(api), "it")

    assert api.get(DEAD).ok()["letters"][0]["reason"] == "not acknowledged in time"


def test_a_pull_consumer_gets_the_back_off_too(server, api):
    client = server.client()
    api.patch(GROUP, backoff="1h").ok()
    client.send("orders").ok()

    client.call(requests.send_back("billing", client.receive("orders", 1)[0].position)).ok()

    [timer] = api.get("/v1/topics/%25RETRY%25billing/timers").ok()["timers"]
    assert timer["dueMs"] > now_ms() + 50 * 60_000
    assert figures(api, "retrying") == (1,)


def test_chosen_dead_letters_go_once_and_the_rest_stay(server, api, visit):
    let_die(api, 7)

    assert dead_bodies(api, "?key=k3") == ["3"]
    assert api.post(f"{DEAD}/resend", key="k3").ok()["count"] == 1
    assert api.post(f"{DEAD}/discard", ids=["id1", "id5", "none"]).ok()["count"] == 2
    api = visit(server.restart(kill=True))
    assert api.post(f"{DEAD}/resend", offsets=[3, 5, 99]).ok()["count"] == 0
    api = visit(server.restart())

    assert (dead_bodies(api), figures(api, "deadLetters")) == (["0", "2", "4", "6"], (4,))
    assert api.post(f"{DEAD}/discard", offsets=[0]).ok()["firstOffset"] == 2
    assert api.post(f"{DEAD}/resend", untilOffset=5).ok()["count"] == 2
    assert api.post(f"{DEAD}/discard").ok()["count"] == 1
    assert [receive(api)[0]["body"] for _ in range(3)] == ["3", "2", "4"]
    assert figures(api, "lag", "deadLetters") == (0, 0)


def test_every_queue_of_the_dead_letter_topic_is_listed_and_searched(server, api, duectl):
    api.patch(GROUP, retries=0).ok()
    client = server.client()
    client.create_topic("%DLQ%billing", queues=3)
    sends = [
        requests.send("%DLQ%billing", b"%d" % n, queue=2 * (n % 2), KEYS=f"any k{n}")
        for n in range(2200)
    ]
    client.call_all(sends)

    listed, query = [], "?limit=1000"
    while query:
        page = api.get(DEAD + query).ok()
        listed += [int(letter["body"]) for letter in page["letters"]]
        query = "cursor" in page and f"?limit=1000&cursor={page['cursor']}"

    assert listed == [*range(0, 2200, 2), *range(1, 2200, 2)]
    assert dead_bodies(api, "?key=k2199") == ["2199"]
    assert duectl.json("dead", "discard", "billing", "--key=k2198", "--key=k7") == {"discarded": 2}
    assert "k7 " not in duectl.run("dead", "list", "billing", "--key=k7")
    assert duectl.json("dead", "discard", "billing", "--limit=1500") == {"discarded": 1500}
    assert api.post(f"{DEAD}/discard").ok()["count"] == 698


def test_duectl_shows_and_chooses_dead_letters(api, duectl):
    let_die(api, 3)

    letter = duectl.json("dead", "list", "billing", "--id=id1")
    assert (letter["key"], letter["attempts"], letter["reason"]) == ("k1", 1, "reason 1")
    assert duectl.json("dead", "resend", "billing", "--id=id1") == {"resent": 1}
    assert "is empty" in duectl.run("dead", "discard", "billing", "--key=", code=BAD_INPUT)
    assert dead_bodies(api) == ["0", "2"]


def test_a_paused_group_waits_and_no_other_does(server, api, duectl, visit):
    send(api, "first")
    [held] = receive(api)
    assert duectl.run("group", "pause", "billing") == "Paused group billing\n"
    api = visit(server.restart())
    send(api, "second")
    client = server.client()
    popping = consumers.pop("orders", "billing", wait_ms=20_000)
    pulling = requests.pull("orders", 1, group="billing", wait_ms=20_000)
    client.post(popping)
    client.post(pulling)

    assert api.post(f"{WORKER}/receive").ok()["messages"] == []
    assert client.pull("orders", 0, group="billing").code == Response.PULL_AT_END
    assert len(consumers.pop_at_least(client, "orders", "other", 2)) == 2
    api.delete(f"{WORKER}/receipts/{held['receipt']}").ok()
    assert metric(api, "paused") == 1

    assert duectl.json("group", "resume", "billing")["paused"] is False
    assert [client.answer(each).code for each in (popping, pulling)] == [Response.OK] * 2


def test_a_replay_starts_at_its_time(api, duectl):
    send(api, "old")
    receive(api)
    between_ms = now_ms() + 1
    wait_for(lambda: now_ms() > between_ms, "the next millisecond")
    send(api, "new")
    receive(api)

    assert api.patch(GROUP, replayFromMs=between_ms).ok()["lag"] == 1
    assert [message["body"] for message in receive(api, max=32)] == ["new"]
    assert duectl.json("group", "reset", "billing", "--to=1h")["lag"] == 2
    assert api.patch(GROUP, replayFrom="end", topic="orders").ok()["lag"] == 0
    assert duectl.json("group", "reset", "billing", "--to=beginning", "--topic=orders")["lag"] == 2


def test_the_age_of_the_oldest_waiting_message_is_known_from_memory_and_from_disk(server, visit):
    api = visit(server)
    api.post(f"{WORKER}/receive").ok()
    before_ms = now_ms()
    send(api, "old")
    after_ms = now_ms()

    for _ in ("memory", "disk"):
        least_ms = now_ms() - after_ms
        age_ms = metric(api, "oldest_waiting_seconds") * 1000
        assert least_ms - 2 <= age_ms <= now_ms() - before_ms + 2
        api = visit(server.restart())

    receive(api)
    assert figures(api, "oldestWaitingMs") == (0,)


def test_bad_requests_change_nothing(api, duectl):
    let_die(api, 1)

    api.patch(GROUP, paused=True, retries=-1).refused("invalid", "retries is from 0")
    api.patch(GROUP, paused=True, backoff="1h", backoffMax="1m").refused("invalid", "is over")
    api.patch(GROUP, backoffMax="1m").refused("invalid", "needs a first")
    api.patch(GROUP, paused=True, replayFrom="yesterday").refused("invalid", "replayFrom")
    api.patch(GROUP, paused=True, topic="orders").refused("invalid", "only with a replay")
    api.post(f"{DEAD}/discard", ids=[]).refused("invalid", "choose 1 to 200")
    api.post(f"{DEAD}/discard", offsets=[*range(201)]).refused("invalid", "choose 1 to 200")
    api.post(f"{DEAD}/discard", key="k0", ids=["x"]).refused("invalid", "only one")
    api.get(f"{DEAD}?cursor=x").refused("invalid", "cursor")
    api.patch(f"{WORKER}/receipts/1-1-1", retry=True, dead=True).refused("invalid", "only one")
    assert "no group" in duectl.run("group", "pause", "biling", code=NOT_FOUND)
    assert "--retries" in duectl.run("group", "set", "billing", code=BAD_INPUT)

    assert figures(api, "paused", "retries", "backoffMs", "deadLetters") == (False, 16, 10_000, 1)
    assert "limit of 2, and a back-off from 5s to 2h" in duectl.run(
        "group", "set", "billing", "--retries=2", "--backoff=5s"
    )


def test_an_expired_message_is_withheld_and_counted_once_for_each_group(server, api):
    client = server.client()
    send(api, "late", expire="1s", key="k", delay="1ms")
    wait_for(lambda: client.max_offset("orders") == 1, "the firing")
    send(api, "lasting")
    server.restart_at(now_ms() + 10_000)
    client = server.client()
    api.close()

    for _ in range(2):
        assert bodies(client.receive("orders", 1, group="pullers")) == [b"lasting"]
    assert [message["body"] for message in receive(api, max=32)] == ["lasting"]

    assert client.group("pullers")["expired"] == metric(api, "expired_messages_total") == 1
    assert figures(api, "deadLetters") == (0,)


def test_a_retry_that_expires_is_a_dead_letter_and_a_resend_clears_the_expiry(server, api):
    client = server.client()
    api.patch("/v1/groups/pullers", backoff="1h").ok()
    send(api, "x", expire="30m")
    report(api, receive(api)[0], invisible="1h")
    client.call(requests.send_back("pullers", client.receive("orders", 1)[0].position)).ok()
    server.restart_at(now_ms() + 2 * 3_600_000)
    client = server.client()
    api.close()

    wait_for(lambda: not api.post(f"{WORKER}/receive").ok()["messages"] and dead_bodies(api), "it")
    wait_for(lambda: client.max_offset("%RETRY%pullers") == 1, "the retry")
    for _ in range(2):
        assert client.pull("%RETRY%pullers", 0, group="pullers").code == Response.PULL_AGAIN

    for group in ("billing", "pullers"):
        [letter] = api.get(f"/v1/groups/{group}/dead-letters").ok()["letters"]
        assert (letter["reason"], client.group(group)["expired"]) == ("expired", 1)
        api.post(f"/v1/groups/{group}/dead-letters/resend").ok()
    assert "expiresMs" not in receive(api)[0]
    assert client.pull("%RETRY%pullers", 1, group="pullers").code == Response.OK


def test_history_shows_what_each_group_did_with_a_key(server, api):
    def history():
        return api.get("/v1/topics/orders/timers/k/history").ok()

    def state():
        return next(row["state"] for row in history()["groups"] if row["group"] == "billing")

    send(api, "x", key="k", delay="1ms")
    [message] = receive(api)
    states = [state()]
    report(api, message, invisible="0s")
    states.append(state())
    report(api, receive(api)[0], dead=True, reason="no card")
    states.append(state())
    api.post(f"{DEAD}/resend").ok()
    [message] = receive(api)
    states.append(state())
    api.delete(f"{WORKER}/receipts/{message['receipt']}").ok()

    assert [*states, state()] == ["in_flight", "in_flight", "dead", "in_flight", "done"]
    dead = history()["events"][-1]
    assert (dead["event"], dead["group"], dead["reason"]) == ("dead", "billing", "no card")


def test_a_pulled_retry_is_done_when_its_offset_is_committed(server, api):
    def states():
        groups = api.get("/v1/topics/orders/timers/k/history").ok()["groups"]
        return [row["state"] for row in groups if row["group"] == "billing"]

    client = server.client()
    api.patch(GROUP, backoff="1ms").ok()
    send(api, "x", key="k", delay="1ms")
    send(api, "another")
    for record in client.receive("orders", 2):
        level = 0 if record.body == b"x" else 18
        client.call(requests.send_back("billing", record.position, level)).ok()
    client.receive("%RETRY%billing", 1, group="billing")
    assert states() == ["in_flight"]

    client.commit("billing", "%RETRY%billing", 1)

    assert (states(), figures(api, "retrying")) == (["done"], (1,))
