"""Many sends, cancels or acknowledgements in one request."""

import json
import re
from pathlib import Path

import pytest

from client.test_groups import A, B, fleet  # noqa: F401
from harness.timing import DAY

TOPIC = "/v1/topics/orders"
READER = f"{TOPIC}/groups/billing"
GUIDE = Path(__file__).parents[3] / "docs/guide/http.md"


def bulk(api, action, items, under=TOPIC):
    answer = api.post(f"{under}/bulk/{action}", items=items).ok()
    assert len(answer["results"]) == len(items)
    assert answer["failed"] == sum(result["status"] >= 400 for result in answer["results"])
    return answer["results"]


def outcomes(results):
    return [result.get("error", result["status"]) for result in results]


def pending(api):
    timers = api.get(f"{TOPIC}/timers?limit=1000&bodies=true").ok()["timers"]
    return [(timer.get("key"), timer["body"]) for timer in timers]


def test_the_recipe_of_the_guide(api):
    calls = re.findall(r"curl \$orders(\S*/bulk/\w+) --json '(.*)'", GUIDE.read_text())

    answers = [api.raw("POST", TOPIC + path, body.encode()).ok() for path, body in calls]

    assert [outcomes(answer["results"]) for answer in answers] == [
        [200, "invalid"],
        [204, "not_pending"],
        ["invalid"],
    ]


def test_items_run_in_order_and_a_refusal_affects_no_other(api):
    items = [
        {"key": "a", "delay": "1h", "body": "first"},
        {"dealy": "1h"},
        {"key": "a", "delay": "1h", "body": "second", "id": "x"},
        7,
        {"key": "a", "delay": "1h", "body": "third", "keep": True},
        {"delay": "11y"},
        {"delayMs": str(DAY), "bodyBase64": "Zm91cnRo", "tag": None},
        {"body": "now", "id": "y"},
        {"body": "now", "id": "y"},
    ]

    results = bulk(api, "send", items)

    assert outcomes(results) == [200, "invalid", 200, "invalid", 200, "invalid", 200, 200, 200]
    assert 'did you mean "delay"' in results[1]["message"]
    assert (results[4]["kept"], results[4]["handle"]) == (True, results[2]["handle"])
    assert results[7:] == [
        {"status": 200, "id": "y"},
        {"status": 200, "id": "y", "duplicate": True},
    ]
    assert pending(api) == [("a", "second"), (None, "fourth")]

    handle = results[6]["handle"]
    cancels = [{"key": "a", "id": "c"}, {"key": "a"}, {"key": "a", "id": "c"}, {}]
    cancels += [{"key": "a", "handle": handle}, {"handle": handle}]
    results = bulk(api, "cancel", cancels)

    assert outcomes(results) == [204, "not_pending", 204, "invalid", "invalid", 204]
    assert pending(api) == []


def test_a_thousand_keys_on_the_disk_share_their_look_ups_and_outlast_a_kill(server, api, visit):
    items = [{"key": f"k{i}", "delay": "1d", "body": "old"} for i in range(1000)]
    assert set(outcomes(bulk(api, "send", items))) == {200}
    api = visit(server.restart(kill=True))
    syncs = api.get("/v1/rates").ok()["histograms"]["syncs"]["buckets"]

    cancelled = bulk(api, "cancel", [{"key": f"k{i}"} for i in range(0, 2000, 2)])
    sent = bulk(api, "send", [item | {"body": "new", "keep": True} for item in items])

    assert outcomes(cancelled) == [204] * 500 + ["not_pending"] * 500
    assert [result.get("kept", False) for result in sent] == [False, True] * 500
    assert sum(api.get("/v1/rates").ok()["histograms"]["syncs"]["buckets"]) - sum(syncs) < 30
    assert dict(pending(api)) == {f"k{i}": ["new", "old"][i % 2] for i in range(1000)}


def test_acknowledged_messages_do_not_come_again(api):
    bulk(api, "send", [{"body": str(i), "queue": 0} for i in range(5)])
    messages = api.post(f"{READER}/receive", max=5, invisible="1h").ok()["messages"]
    receipts = [{"receipt": message["receipt"]} for message in messages]

    results = bulk(api, "ack", [*receipts[:2], {"receipt": "x"}, {}, *receipts[3:]], READER)

    assert outcomes(results) == [204, 204, "invalid", "invalid", 204, 204]
    api.patch(f"{READER}/receipts/{messages[2]['receipt']}", invisible="0s").ok()
    again = api.post(f"{READER}/receive", max=5, wait="10s").ok()["messages"]
    assert [message["body"] for message in again] == ["2"]
    assert api.get("/v1/groups/billing").ok()["unacknowledged"] == 1


def test_a_request_past_a_limit_changes_nothing(api):
    send = f"{TOPIC}/bulk/send"
    crowded = {"properties": {f"p{i}": "v" for i in range(40)}}

    api.post(send, items=[{}] * 1001).refused("invalid", "at most 1000 items")
    api.post(send, items=[crowded] * 1000).refused("invalid", "at most 32000 values")
    api.post(send).refused("invalid", "needs the member items")
    api.post(send, items={}).refused("invalid", "must be an array")
    api.raw("POST", send, json.dumps([{}]).encode()).refused("invalid", "must be an object")

    assert bulk(api, "send", []) == []
    api.get(TOPIC).refused("not_found")


def test_each_item_reaches_the_group_that_owns_it(fleet, visit):  # noqa: F811
    api, other = (visit(fleet.nodes[name]) for name in (A, B))
    items = [{"key": f"k{i % 20}", "delay": "1h", "body": str(i)} for i in range(40)]

    assert outcomes(bulk(api, "send", [*items, {"delay": "x"}])) == [200] * 40 + ["invalid"]
    cancelled = bulk(other, "cancel", [{"key": f"k{i}"} for i in range(10, 30)])

    assert outcomes(cancelled) == [204] * 10 + ["not_pending"] * 10
    bodies = [api.get(f"{TOPIC}/timers/k{i}").ok()["body"] for i in range(10)]
    assert bodies == [str(i + 20) for i in range(10)]
    assert all(node.client().status()["timers"]["accepted"] for node in fleet.nodes.values())


@pytest.mark.long
def test_no_item_is_confirmed_without_its_commit(new_group, visit):
    group = new_group()
    master = group.add().start()
    slave = group.add(slave_of=master.address).start()
    api = visit(group.settle())
    bulk(api, "send", [{}])

    slave.freeze()
    reply = api.post(f"{TOPIC}/bulk/send", items=[{}, {}])
    slave.thaw()

    reply.refused("no_answer")
