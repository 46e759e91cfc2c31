"""A topic's pause, rate and default expiry, and a message's own expiry and jitter."""

import time

import pytest

from client.shell import BAD_INPUT, NOT_FOUND, Duectl, rows
from harness import control, usage
from harness.load import numbered, send_in_batches
from harness.timing import DAY, HOUR, MINUTE, SECOND, now_ms, wait_for

TOPIC = "/v1/topics/mail"


@pytest.fixture
def mail(server, api):
    """A client, once the topic exists with one queue."""
    api.put(TOPIC, queues=1).ok()
    return server.client()


def send_due(client, bodies, **properties):
    due = {"TIMER_DELIVER_MS": now_ms(), **properties}
    send_in_batches(client, "mail", ((body, due) for body in bodies))


def test_held_timers_outlast_a_kill_raise_no_alarm_and_can_be_changed(server, visit, api, mail):
    api.patch(TOPIC, paused=True).ok()
    for key in "abcd":
        api.put(f"{TOPIC}/timers/{key}", body=key).ok()
    api.post(f"{TOPIC}/messages", body="plain").ok()

    server.restart(kill=True)
    api = visit(server.restart_at(now_ms() + HOUR))
    duectl = Duectl(server.address)

    topic = api.get(TOPIC).ok()
    assert (topic["paused"], topic["timers"]["pending"], topic["timers"]["held"]) == (True, 4, 4)
    assert [timer["held"] for timer in api.get(f"{TOPIC}/timers").ok()["timers"]] == [True] * 4
    assert rows(duectl.run("timer", "list", "mail"))[1][1] == "held"
    assert duectl.run("health").startswith("OK")
    assert (api.metrics()["timers_held"], api.metrics()["timers_overdue"]) == (4, 0)
    api.delete(f"{TOPIC}/timers/b").ok()
    api.patch(f"{TOPIC}/timers/c", delay="1h").ok()
    assert [record.body for record in server.client().contents("mail")] == [b"plain"]

    duectl.run("topic", "resume", "mail")

    assert [record.body for record in server.client().receive("mail", 3)] == [b"plain", b"a", b"d"]
    assert api.get("/v1/rates").ok()["lateness"]["maxMs"] < 10 * MINUTE


def test_timers_fire_in_order_and_no_faster_than_the_rate(server, mail):
    assert Duectl(server.address).json("topic", "set", "mail", "--rate", "12000/m")["rate"] == 200

    send_due(mail, numbered(150))

    records = mail.receive("mail", 150)
    assert [record.body for record in records] == numbered(150)
    for first, earlier in enumerate(records):
        for count, later in enumerate(records[first:], 1):
            assert count <= 20 + (later.store_ms - earlier.store_ms) * 200 / SECOND


def test_a_timer_that_is_too_late_expires_by_its_own_limit_or_the_topics(server, visit, api, mail):
    api.patch(TOPIC, paused=True, expire="1h").ok()
    api.put(f"{TOPIC}/timers/default", body="default").ok()
    api.put(f"{TOPIC}/timers/short", body="short", delay="119m", expire="1s").ok()
    due_ms = api.put(f"{TOPIC}/timers/long", body="long", expire="1d").ok()["dueMs"]

    api = visit(server.restart_at(now_ms() + 2 * HOUR))
    api.patch(TOPIC, paused=False).ok()

    [record] = server.client().receive("mail", 1)
    assert (record.body, record.system_flag) == (b"long", 0)
    assert int(record.properties["TIMER_EXPIRES_MS"]) == due_ms + DAY
    wait_for(lambda: api.get(TOPIC).ok()["timers"]["pending"] == 0, "the last expiry")
    events = api.get(f"{TOPIC}/timers/short/history").ok()["events"]
    assert [event["event"] for event in events] == ["scheduled", "expired"]
    for kill in (True, False):
        api = visit(server.restart(kill=kill))
        assert api.get(TOPIC).ok()["timers"]["expired"] == 2
        assert api.metrics()['timers_ended_total{outcome="expired"}'] == 2


def test_a_message_without_a_delay_gets_its_expiry_and_a_resend_does_not_keep_it(api, mail):
    mail.send("mail", b"own", DUE_EXPIRE="2h").ok()
    mail.send("mail", b"resent", TIMER_EXPIRES_MS=now_ms()).ok()
    api.patch(TOPIC, expire="1h").ok()
    mail.send("mail", b"default").ok()

    own, resent, default = mail.contents("mail")

    assert int(own.properties["TIMER_EXPIRES_MS"]) == own.store_ms + 2 * HOUR
    assert "TIMER_EXPIRES_MS" not in resent.properties
    assert int(default.properties["TIMER_EXPIRES_MS"]) == default.store_ms + HOUR


def test_jitter_spreads_timers_evenly_and_the_answer_has_the_real_time(api, mail):
    start_ms = now_ms() + DAY
    send_due(mail, numbered(1000), TIMER_DELIVER_MS=start_ms, DUE_JITTER="10m")

    edges = [start_ms + step * 2 * MINUTE for step in range(5)] + [start_ms + 10 * MINUTE + 1]
    before, *fifths, after = control.counts(mail, "mail", edges)
    assert (before, after) == (0, 0)
    assert all(120 < count < 280 for count in fifths), fifths
    sent = api.put(f"{TOPIC}/timers/k", dueMs=start_ms, jitter="30d").ok()
    assert start_ms < sent["dueMs"] == api.get(f"{TOPIC}/timers/k").ok()["dueMs"]


def test_history_shows_once_for_each_group_that_a_queued_message_expired(server, visit, api, mail):
    api.put(f"{TOPIC}/timers/late", body="late", expire="10m").ok()
    mail.receive("mail", 1, group="prompt")
    api.post(f"{TOPIC}/messages", body="lasting").ok()

    api = visit(server.restart_at(now_ms() + HOUR))
    for _ in range(2):
        assert server.client().receive("mail", 1, group="pullers")[0].body == b"lasting"
    popped = api.post(f"{TOPIC}/groups/workers/receive", max=32).ok()["messages"]

    assert [message["body"] for message in popped] == ["lasting"]
    history = visit(server.restart(kill=True)).get(f"{TOPIC}/timers/late/history").ok()
    assert [(event["event"], event.get("group")) for event in history["events"]] == [
        ("scheduled", None),
        ("fired", None),
        ("expired", "pullers"),
        ("expired", "workers"),
    ]
    states = {group["group"]: group["state"] for group in history["groups"]}
    assert (states["pullers"], states["workers"]) == ("expired", "expired")


def test_a_salvage_keeps_the_controls_and_revives_no_expired_timer(server, visit, api, mail):
    api.post(f"{TOPIC}/messages", dueMs=now_ms() - HOUR, expire="1m").ok()
    wait_for(lambda: api.get(TOPIC).ok()["timers"]["expired"] == 1, "the expiry")
    api.patch(TOPIC, paused=True, rate=5, expire="1d").ok()
    api.put(f"{TOPIC}/timers/job", every="1h", jitter="1m", missed="all").ok()
    before = api.get(TOPIC).ok(), api.get(f"{TOPIC}/timers").ok()
    server.kill()
    old = server.data.rename(server.data.with_name("old"))

    Duectl(server.address).run("store", "salvage", str(old), f"--into={server.data}")

    api = visit(server.start())
    assert (api.get(TOPIC).ok(), api.get(f"{TOPIC}/timers").ok()) == before


def test_a_resend_with_duectl_gets_the_first_jittered_time(server, mail):
    duectl = Duectl(server.address)
    send = ("send", "mail", "hello", "--in=1h", "--jitter=30d", "--expire=1h", "--id=request-1")

    first, again = duectl.json(*send), duectl.json(*send)

    assert again == first | {"duplicate": True}
    [timer] = control.listed(mail, "mail")
    assert (timer.fires_ms, timer.record.properties["DUE_EXPIRE"]) == (first["dueMs"], "1h")


def test_bad_controls_are_refused_with_the_cause(server, api, mail):
    duectl = Duectl(server.address)
    api.patch(TOPIC).refused("invalid", "at least one of")
    api.patch(TOPIC, rate=1_000_001).refused("invalid", "from 1 to 1000000")
    api.patch(TOPIC, paused=True, expire="soon").refused("invalid", "expire")
    api.patch("/v1/topics/male", paused=True).refused("not_found", "there is no topic")
    api.post(f"{TOPIC}/messages", expire="0s").refused("invalid", "DUE_EXPIRE=0s is out of range")
    api.post(f"{TOPIC}/messages", jitter="367d").refused("invalid", "is out of range")
    assert "whole number" in duectl.run("topic", "set", "mail", "--rate=90/m", code=BAD_INPUT)
    assert "expire" in duectl.run("topic", "set", "mail", "--expire=soon", code=BAD_INPUT)
    assert "no topic" in duectl.run("topic", "pause", "male", code=NOT_FOUND)
    assert api.get(TOPIC).ok()["paused"] is False

    duectl.run("topic", "set", "mail", "--rate=1000000", "--expire=1h")
    assert not {"rate", "expire"} & set(
        duectl.json("topic", "set", "mail", "--rate=none", "--expire=none")
    )


def written_bytes(broker):
    return {path.name: path.stat().st_size for path in broker.files("timers-*")}


@pytest.mark.long
def test_ten_million_overdue_in_a_paused_topic_cost_nothing(server, visit, api, mail):
    count = 10_000_000
    api.patch(TOPIC, paused=True).ok()
    due = {"TIMER_DELIVER_MS": now_ms()}
    send_in_batches(mail, "mail", ((b"%09d" % number, due) for number in range(count)))

    # With such narrow buckets, a minute holds as many chances to compact as hours do by default.
    api = visit(server.restart_at(now_ms() + DAY, bucket="4s"))
    time.sleep(30)
    files, cpu_seconds = written_bytes(server), usage.cpu_seconds(server)
    time.sleep(60)

    assert written_bytes(server) == files
    assert usage.cpu_seconds(server) - cpu_seconds < 1
    assert api.get("/v1/status").ok()["window"]["timers"] == 0
    assert api.get(TOPIC).ok()["timers"]["held"] == count
    server.client().send("other", b"on time", TIMER_DELAY_MS=100).ok()
    [record] = server.client().receive("other", 1)
    assert record.store_ms - record.due_ms < SECOND
