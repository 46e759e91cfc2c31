"""Over HTTP, lists, counts, receives and settings are the whole cluster's."""

import json
import random

from client.shell import Duectl
from forwarding.clusters import KEYS, READER_PATH, TOPIC, TOPIC_PATH
from harness import requests
from harness.codes import Request
from harness.load import send_in_batches
from harness.timing import DAY, SECOND, now_ms, wait_for

GROUP_PATH = "/v1/groups/readers"


def pages(api, path, member, token, parameter):
    page = api.get(path).ok()
    yield page[member]
    while token in page:
        page = api.get(f"{path}&{parameter}={page[token]}").ok()
        yield page[member]


def receive(api, count, **members):
    got = []
    while len(got) < count:
        batch = api.post(f"{READER_PATH}/receive", wait="20s", **members).ok()["messages"]
        assert 1 <= len(batch) <= members.get("max", 1)
        got += batch
    return got


def test_timers_are_listed_in_firing_order_and_counted(start_cluster, visit):
    cluster = start_cluster(1, 1, 1)
    api, first_ms, chance = visit(cluster.masters()[1]), now_ms() + DAY, random.Random(3)
    due = {f"k{n}": first_ms + at for n, at in enumerate(chance.sample(range(1000), 60))}
    items = [{"key": key, "dueMs": at} for key, at in due.items()]
    assert api.post(f"{TOPIC_PATH}/bulk/send", items=items).ok()["failed"] == 0
    in_order = sorted(due, key=due.__getitem__)

    for limit in (1, 7, 60):
        listed = list(
            pages(api, f"{TOPIC_PATH}/timers?limit={limit}", "timers", "cursor", "cursor")
        )
        assert [timer["key"] for page in listed for timer in page] == in_order
        assert max(map(len, listed)) == limit
    edge_ms = due[in_order[25]]
    later = pages(
        api, f"{TOPIC_PATH}/timers?limit=2&fromMs={edge_ms}", "timers", "cursor", "cursor"
    )
    assert [timer["key"] for page in later for timer in page] == in_order[25:]
    assert api.get(f"/v1/counts?edges={edge_ms}").ok() == {"counts": [25, 35]}
    topic = api.get(TOPIC_PATH).ok()
    assert (topic["timers"]["pending"], topic["writeQueues"]) == (60, 1)
    assert [queue["brokerName"] for queue in topic["queues"]] == [
        "broker-a",
        "broker-b",
        "broker-c",
    ]
    assert api.get("/v1/status").ok()["timers"]["pending"] == 60
    assert api.get("/v1/rates").ok()["totals"]["accepted"] == 60
    assert api.metrics()["timers_pending"] == len(cluster.keys()[1])
    api.get("/v1/topics/none/timers").refused("not_found")
    api.get(f"{TOPIC_PATH}/timers?cursor=1.2").refused("invalid", "cursor")
    api.get(f"{TOPIC_PATH}/timers?limit=0").refused("invalid", "page")


def test_every_topic_is_listed_once_however_many_groups_have_it(start_cluster, visit):
    cluster = start_cluster(1, 1)
    names = [f"t{number}" for number in range(1500)]
    for master, share in zip(cluster.masters(), (names[:1100], names[900:]), strict=True):
        for answer in master.client().call_all(requests.send(name) for name in share):
            answer.ok()
    api = visit(cluster.masters()[0])

    page = json.loads(api_text(api, "/v1/topics"))
    rest = json.loads(api_text(api, f"/v1/topics?from={page['next']}"))

    assert (len(page["topics"]), "next" in rest) == (1000, False)
    counts = sorted((topic["name"], topic["messages"]) for topic in page["topics"] + rest["topics"])
    wanted = [(name, 2 if 900 <= number < 1100 else 1) for number, name in enumerate(names)]
    assert counts == sorted([*wanted, (TOPIC, 0)])


def api_text(api, path):
    """Checking a thousand topics against the schema would take seconds."""
    api.connection.request("GET", path)
    return api.connection.getresponse().read()


def test_a_worker_gets_the_messages_of_all_groups_and_no_more_than_it_asks_for(
    start_cluster, visit
):
    cluster = start_cluster(1, 1)
    api = visit(cluster.masters()[0])
    assert api.post(f"{READER_PATH}/receive").ok() == {"messages": []}
    assert api.post(f"{READER_PATH}/receive", wait="100ms").ok() == {"messages": []}
    for key in KEYS:
        api.put(f"{TOPIC_PATH}/timers/{key}", delayMs=1, body=key).ok()
    wait_for(lambda: api.get(GROUP_PATH).ok()["lag"] == len(KEYS), "the lag")

    assert sorted(message["body"] for message in receive(api, len(KEYS), max=3)) == sorted(KEYS)

    # Both groups fire at the same time, into a receive that waits at both.
    for _ in range(3):
        due_ms = now_ms() + SECOND // 4
        for master in cluster.masters():
            master.client().send(TOPIC, TIMER_DELIVER_MS=due_ms).ok()
        got = receive(api, 2, invisible="1h")
        assert [message["attempt"] for message in got] == [1, 1]
    assert api.get(GROUP_PATH).ok().items() >= {"lag": 0, "unacknowledged": len(KEYS) + 6}.items()


def test_dead_letters_are_listed_resent_and_discarded_in_all_groups(start_cluster, visit):
    cluster = start_cluster(1, 1)
    api = visit(cluster.masters()[0])
    for key in KEYS:
        api.put(f"{TOPIC_PATH}/timers/{key}", delayMs=1, body=key).ok()
    for message in receive(api, len(KEYS), max=20):
        api.patch(f"{READER_PATH}/receipts/{message['receipt']}", dead=True).ok()
    path = f"{GROUP_PATH}/dead-letters"

    letters = [
        one for page in pages(api, f"{path}?limit=3", "letters", "cursor", "cursor") for one in page
    ]

    assert sorted(letter["body"] for letter in letters) == sorted(KEYS)
    by_offset, page = [], {"nextOffset": 0, "maxOffset": 1}
    while page["nextOffset"] < page["maxOffset"]:
        page = api.get(f"{path}?limit=6&fromOffset={page['nextOffset']}").ok()
        by_offset += page["letters"]
    assert by_offset == letters
    assert api.post(f"{path}/discard", offsets=[letters[-1]["offset"]]).ok()["count"] == 1
    assert api.post(f"{path}/resend", untilOffset=letters[17]["offset"]).ok()["count"] == 17
    assert {m["body"] for m in receive(api, 17, max=20)} == {one["body"] for one in letters[:17]}
    assert api.post(f"{path}/discard").ok().items() >= {"count": 2, "done": True}.items()
    assert api.get(path).ok()["letters"] == []


def test_an_answer_without_a_dead_group_says_so(start_cluster, visit):
    cluster = start_cluster(1, 1)
    a, b = cluster.masters()
    api = visit(a)
    for key in KEYS:
        api.put(f"{TOPIC_PATH}/timers/{key}", delay="1h").ok()
    own, _ = cluster.keys()
    api.post(f"{TOPIC_PATH}/messages", body="here").ok()
    b.kill()

    assert [message["body"] for message in receive(api, 1)] == ["here"]

    partial = {"partial": True, "missing": ["broker-b"]}
    assert api.get("/v1/counts").ok() == {"counts": [len(own)], **partial}
    for path in (TOPIC_PATH, "/v1/topics", f"{TOPIC_PATH}/timers", GROUP_PATH, "/v1/status"):
        assert api.get(path).ok().items() >= partial.items()
    assert api.post(f"{READER_PATH}/receive").ok() == {"messages": [], **partial}
    api.patch(TOPIC_PATH, paused=True).refused("no_answer", "made in broker-a")
    api.delete(f"{TOPIC_PATH}?force=true").refused("unavailable", "broker-b")
    assert api.get(TOPIC_PATH).ok()["timers"]["pending"] == len(own)


def test_settings_are_set_once_and_reach_a_group_that_joins_later(start_cluster, visit):
    cluster = start_cluster(1, 1, callback_hosts="localhost")
    api = visit(cluster.masters()[1])
    url = f"http://localhost:{cluster.masters()[0].port + 1}/nowhere"

    api.put("/v1/topics/invoices", queues=3).ok()
    api.patch("/v1/topics/invoices", paused=True, rate=50, expire="1h").ok()
    group = api.patch(GROUP_PATH, paused=True, retries=3, backoffMs=500).ok()
    made = api.put("/v1/callbacks/hook", topic="invoices", url=url, rate=10).ok()
    rotated = api.post("/v1/callbacks/hook/rotate").ok()
    cluster.add_group()

    assert (group["retries"], group["backoffMs"]) == (3, 500)
    assert made["secret"] != rotated["secret"]
    for master in cluster.masters():
        client = master.client()
        [hook] = wait_for(
            lambda client=client: client.ask(Request.DUE_CALLBACKS).json()["callbacks"],
            "the callback",
        )
        assert (hook["rate"], hook["oldSecretUntilMs"]) == (10, rotated["oldSecretUntilMs"])
        topic = client.topic("invoices")
        assert [topic[name] for name in ("writeQueues", "paused", "rate")] == [3, True, 50]
        wanted = {"paused": True, "retries": 3, "backoffMs": 500}
        assert client.group("readers").items() >= wanted.items()
    assert [hook["rate"] for hook in api.get("/v1/callbacks").ok()["callbacks"]] == [10]

    api.delete("/v1/callbacks/hook").ok()
    assert api.get("/v1/callbacks").ok() == {"callbacks": []}
    api.put("/v1/topics/invoices/timers/k", delay="1h").ok()
    api.delete("/v1/topics/invoices").refused("conflict", "1 pending timer")
    assert len(api.get("/v1/topics/invoices").ok()["queues"]) == 9
    api.delete("/v1/topics/invoices?force=true").ok()
    api.get("/v1/topics/invoices").refused("not_found")


def test_a_count_is_exact_or_says_that_timers_are_moving(start_cluster, visit):
    cluster = start_cluster(1)
    [old] = cluster.masters()
    entries = ((b"x", {"TIMER_DELAY_MS": DAY, "DUE_KEY": f"k{n}"}) for n in range(5000))
    send_in_batches(old.client(), TOPIC, entries)
    api = visit(cluster.add_group().master())
    answers = []

    with Duectl(old.address).start("cluster", "rebalance") as rebalance:
        while rebalance.poll() is None:
            answers.append(api.get(f"/v1/counts?topic={TOPIC}").ok())

    assert rebalance.returncode == 0
    assert any("partial" in answer for answer in answers)
    assert all("partial" in answer or answer["counts"] == [5000] for answer in answers)
    assert api.get("/v1/counts").ok() == {"counts": [5000]}
