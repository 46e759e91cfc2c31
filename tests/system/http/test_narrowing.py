"""A prefix, a tag and a range narrow a list, a count, an export, a cancel and a fire."""

import json
import random
from typing import NamedTuple
from urllib.parse import urlencode

import pytest

from client.shell import BAD_INPUT, REFUSED, Duectl
from harness import control, requests
from harness.timing import DAY, HOUR, now_ms

TOPIC = "/v1/topics/mail"


class Timer(NamedTuple):
    due_ms: int
    number: int
    key: str
    tag: str


def schedule(server, count, seed=1):
    """Returns them in firing order. Half are in segments, and half in memory."""
    chance = random.Random(seed)
    start_ms = now_ms() + HOUR
    timers = [
        Timer(
            start_ms + chance.randrange(14 * 24) * HOUR,
            number,
            chance.choice([f"spring:{number}", f"spring2:{number}", f"fall:{number}", ""]),
            chance.choice(["sms", "email", ""]),
        )
        for number in range(count)
    ]
    client = server.client()
    client.create_topic("mail")
    for part in (timers[: count // 2], timers[count // 2 :]):
        client = server.restart().client()
        for i in range(0, len(part), 500):
            entries = [(b"%d" % t.number, properties_of(t)) for t in part[i : i + 500]]
            client.call(requests.send_batch("mail", entries)).ok()
    return sorted(timers)


def properties_of(timer):
    given = {"TIMER_DELIVER_MS": timer.due_ms, "DUE_KEY": timer.key, "TAGS": timer.tag}
    return {name: value for name, value in given.items() if value}


def matching(timers, query):
    return [
        timer.number
        for timer in timers
        if timer.key.startswith(query.get("prefix", ""))
        and query.get("tag", timer.tag) == timer.tag
        and query.get("fromMs", 0) <= timer.due_ms < query.get("untilMs", 2**62)
    ]


def listed(api, query, limit=1000, between_pages=lambda: None):
    numbers, cursor = [], {}
    while True:
        wish = urlencode({**query, **cursor, "limit": limit, "bodies": "true"})
        page = api.get(f"{TOPIC}/timers?{wish}").ok()
        numbers += [int(timer["body"]) for timer in page["timers"]]
        if "cursor" not in page:
            return numbers
        cursor = {"cursor": page["cursor"]}
        between_pages()


def queries(timers):
    span = {"fromMs": timers[len(timers) // 4].due_ms, "untilMs": timers[-20].due_ms}
    return [
        {"prefix": "spring:", "tag": "sms", **span},
        {"prefix": "spring:"},
        {"prefix": "nothing"},
        {"tag": "email", **span},
        {"prefix": "spring"},
        {"tag": "sms"},
        span,
    ]


def test_lists_counts_and_cancels_agree_with_a_model(server, visit):
    timers = schedule(server, 200)
    api = visit(server)

    for query in queries(timers):
        expected = matching(timers, query)
        wish = urlencode(query)
        edge_ms = timers[len(timers) // 2].due_ms
        early = sum(timer.due_ms < edge_ms and timer.number in expected for timer in timers)
        assert listed(api, query, limit=7) == expected
        counts = api.get(f"/v1/counts?topic=mail&edges={edge_ms}&{wish}").ok()["counts"]
        assert counts == [early, len(expected) - early]
        assert api.delete(f"{TOPIC}/timers?{wish}&dryRun=true").ok() == {"count": len(expected)}

        assert api.delete(f"{TOPIC}/timers?{wish}").ok() == {"count": len(expected)}

        timers = [timer for timer in timers if timer.number not in expected]
        assert listed(api, {}) == matching(timers, {})


def test_a_list_by_prefix_shows_each_timer_once_while_they_repeat_and_move(server, api):
    for i in range(6):
        api.put(f"{TOPIC}/timers/user7:{i}", every="10ms", body=f"{i}").ok()
    api.put(f"{TOPIC}/timers/user7:late", delay="1h", body="6").ok()
    api.put(f"{TOPIC}/timers/user70:0", every="10ms", body="70").ok()

    def move():
        api.patch(f"{TOPIC}/timers/user7:late", delay="2h").ok()

    assert sorted(listed(api, {"prefix": "user7:"}, 2, move)) == list(range(7))
    assert api.delete(f"{TOPIC}/timers?prefix=user7:").ok() == {"count": 7}
    assert listed(api, {}) == [70]
    last = api.get(f"{TOPIC}/timers/user7:0/history").ok()["events"][-1]
    assert (last["event"], last["reason"]) == ("cancelled", "in bulk")


def test_a_cancel_that_races_the_firings_counts_exactly_what_it_stopped(server, api):
    client = server.client()
    client.create_topic("mail")
    start_ms = now_ms() + 300
    for part in range(3):
        entries = [
            (b"x", {"DUE_KEY": f"a:{part}:{i}", "TIMER_DELIVER_MS": start_ms + 3 * i})
            for i in range(500)
        ]
        client.call(requests.send_batch("mail", entries)).ok()
    client.receive("mail", 1)

    count = api.delete(f"{TOPIC}/timers?prefix=a:").ok()["count"]

    assert client.pending("mail") == 0
    assert client.max_offset("mail") == 1500 - count


@pytest.mark.parametrize("query", [{}, {"prefix": "spring"}])
def test_the_next_seven_days_fire_in_order(server, visit, query):
    timers = schedule(server, 2500)
    api, client = visit(server), server.client()
    until_ms = timers[0].due_ms - HOUR + 7 * DAY + 1
    expected = matching(timers, {**query, "untilMs": until_ms})

    answer = api.post(f"{TOPIC}/fire?{urlencode({**query, 'within': '7d'})}").ok()

    assert answer == {"count": len(expected)}
    assert [int(record.body) for record in client.receive("mail", len(expected))] == expected
    assert client.pending("mail") == len(timers) - len(expected)


def test_a_fire_goes_on_from_its_cursor_and_fires_a_repeat_once(server, api):
    client = server.client()
    client.create_topic("mail")
    due_ms = api.put(f"{TOPIC}/timers/daily", every="1d", body="1").ok()["dueMs"]
    for day in range(2, 6):
        api.post(f"{TOPIC}/messages", delay=f"{day}d", body=f"{day}").ok()

    counts, answer = [], {}
    while not counts or "cursor" in answer:
        cursor = {"cursor": answer["cursor"]} if counts else {}
        answer = json.loads(
            client.ask(21042, topic="mail", all="true", limit=2, **cursor).ok().body
        )
        counts.append(answer["count"])
        client.receive("mail", sum(counts))

    assert counts == [2, 2, 1]
    assert [int(record.body) for record in client.contents("mail")] == [1, 2, 3, 4, 5]
    assert api.get(f"{TOPIC}/timers/daily").ok()["dueMs"] == due_ms


def test_a_request_that_could_mean_everything_by_mistake_is_refused(api):
    api.put(f"{TOPIC}/timers/a", delay="1h", body="1").ok()

    api.delete(f"{TOPIC}/timers").refused("invalid", "which timers")
    api.post(f"{TOPIC}/fire").refused("invalid", "which timers")
    api.delete(f"{TOPIC}/timers?prefix=&all=true").refused("invalid", "prefix")
    api.delete(f"{TOPIC}/timers?prefix={'x' * 257}").refused("invalid", "256")
    api.delete(f"{TOPIC}/timers?within=soon").refused("invalid", "within")
    api.get("/v1/counts?prefix=a").refused("invalid", "needs a topic")

    assert api.delete(f"{TOPIC}/timers?all=true").ok() == {"count": 1}


def test_duectl_narrows_in_the_same_way(server):
    timers = schedule(server, 120)
    duectl, client = Duectl(server.address), server.client()
    options = ["mail", "--prefix", "spring:", "--tag", "sms"]
    expected = matching(timers, {"prefix": "spring:", "tag": "sms"})

    shown = duectl.json("timer", "list", *options)["timers"]
    exported = duectl.run("timer", "export", *options, "--json").splitlines()
    assert [timer["key"] for timer in shown] == [f"spring:{number}" for number in expected]
    assert [int(json.loads(line)["body"]) for line in exported] == expected
    assert duectl.json("timer", "count", *options)["total"]["pending"] == len(expected)
    assert duectl.json("timer", "cancel", *options, "--dry-run")["wouldCancel"] == len(expected)
    assert "empty" in duectl.run("timer", "cancel", "mail", "--prefix=", "-y", code=BAD_INPUT)
    assert duectl.json("timer", "cancel", *options, "--yes")["cancelled"] == len(expected)

    until_ms = timers[0].due_ms + 7 * DAY
    week = [n for n in matching(timers, {"untilMs": until_ms}) if n not in expected]
    fire = ["timer", "fire", "--until", str(until_ms)]
    assert f"would fire {len(week)} timers" in duectl.run(*fire, code=REFUSED)
    assert duectl.json(*fire, "--yes") == {"fired": len(week)}
    assert [int(record.body) for record in client.receive("mail", len(week))] == week


@pytest.mark.long
def test_a_prefix_with_more_timers_than_a_search_holds_is_listed_whole_and_in_order(server):
    client = server.client()
    client.create_topic("mail")
    chance = random.Random(1)
    times = [now_ms() + DAY + chance.randrange(DAY) for _ in range(40_000)]
    for start in range(0, len(times), 500):
        entries = [
            (b"x", {"DUE_KEY": f"{i:0>250}", "TIMER_DELIVER_MS": times[i]})
            for i in range(start, start + 500)
        ]
        client.call(requests.send_batch("mail", entries)).ok()

    found = control.listed(client, "mail", prefix="0", limit=1000)

    assert [timer.fires_ms for timer in found] == sorted(times)
