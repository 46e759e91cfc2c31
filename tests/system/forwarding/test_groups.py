"""Any node passes a request to the broker group that owns its key, handle or receipt."""

import re
import subprocess
from contextlib import closing

import pytest

from forwarding.clusters import KEYS, READER_PATH, TOPIC, TOPIC_PATH
from harness import control, producers, requests
from harness.codes import Response
from harness.credentials import Caller
from harness.program import PATIENCE_S
from harness.timing import DAY, wait_for

COMMIT = 8


def assert_spread(cluster, keys=KEYS):
    shares = cluster.keys()
    assert all(shares)
    assert sorted(key for share in shares for key in share) == sorted(keys)


def test_keys_are_sent_shown_and_cancelled_at_any_node(start_cluster, visit):
    cluster = start_cluster(2, 1)
    a, b = cluster.masters()
    [slave] = cluster.groups[0].others(a)
    client, api = slave.client(), visit(b)

    for answer in client.call_all(
        requests.send(TOPIC, TIMER_DELAY_MS=DAY, DUE_KEY=k) for k in KEYS
    ):
        answer.ok()

    assert_spread(cluster)
    for key in KEYS[:10]:
        assert control.shown(client, TOPIC, key=key).record.properties["DUE_KEY"] == key
        api.patch(f"{TOPIC_PATH}/timers/{key}", delay="2h").ok()
        api.delete(f"{TOPIC_PATH}/timers/{key}").ok()
    assert control.were_pending(client, [control.cancel(TOPIC, key) for key in KEYS]) == [
        *[False] * 10,
        *[True] * 10,
    ]
    assert cluster.keys() == [[], []]


@pytest.mark.parametrize("java_version", ["5.5.0"])
def test_a_stock_producer_sends_and_cancels_by_key_with_no_selector(start_cluster, start_java):
    cluster = start_cluster(1, 1, 1)
    java = start_java(cluster.groups[0])
    timers = [{"body": key, "DUE_KEY": key, "setDelayTimeMs": str(DAY)} for key in KEYS]

    java.run("send", topic=TOPIC, messages=timers)
    assert_spread(cluster)

    java.run("send", topic=TOPIC, messages=[{"body": "-", "DUE_CANCEL": key} for key in KEYS])
    assert cluster.keys() == [[], [], []]


def test_a_signed_batch_is_split_among_the_owners_of_its_keys(start_cluster):
    cluster = start_cluster(1, 1, 1)
    entries = [(key.encode(), {"TIMER_DELAY_MS": DAY, "DUE_KEY": key}) for key in KEYS]

    with closing(Caller(cluster.masters()[0], "anyone")) as client:
        answer = client.call(requests.send_batch(TOPIC, entries)).ok()

        assert_spread(cluster)
        port_of = {
            key: master.port
            for master, keys in zip(cluster.masters(), cluster.keys(), strict=True)
            for key in keys
        }
        ports = [int(one[8:16], 16) for one in answer.fields["msgId"].split(",")]
        assert ports == [port_of[key] for key in KEYS]

        unknown = [(b"", {"DUE_CANCEL": f"no-{key}"}) for key in KEYS]
        assert client.call(requests.send_batch(TOPIC, unknown)).fields["reason"] == "not_pending"
        cancels = [(b"", {"DUE_CANCEL": key}) for key in [*KEYS, "none"]]
        answer = client.call(requests.send_batch(TOPIC, cancels))
    assert (answer.code, answer.fields["reason"]) == (Response.SYSTEM_ERROR, "unconfirmed")
    assert "only 2 of the 3 broker groups" in answer.remark


def test_a_keyed_transaction_is_committed_where_it_was_begun(start_cluster):
    cluster = start_cluster(1, 1)
    client = cluster.masters()[0].client()

    for key in KEYS:
        half = producers.half(TOPIC, "shop", DUE_KEY=key, TIMER_DELAY_MS=DAY)
        client.post(producers.begin(client, half).end(COMMIT, one_way=True))

    wait_for(lambda: sum(map(len, cluster.keys())) == len(KEYS), "the commits")
    assert_spread(cluster)
    assert not client.notices


def test_bulk_requests_and_receipts_reach_their_groups(start_cluster, visit):
    cluster = start_cluster(2, 1)
    a, b = cluster.masters()
    api = visit(cluster.groups[0].others(a)[0])
    items = [{"key": key, "delay": "1h", "body": key} for key in KEYS]

    sent = api.post(f"{TOPIC_PATH}/bulk/send", items=[*items, {"delay": "soon"}]).ok()

    assert [result["status"] for result in sent["results"]] == [200] * len(KEYS) + [400]
    assert_spread(cluster)
    cancels = [{"key": key} for key in [*KEYS[:10], KEYS[0]]]
    cancelled = api.post(f"{TOPIC_PATH}/bulk/cancel", items=cancels).ok()
    assert [result["status"] for result in cancelled["results"]] == [204] * 10 + [404]

    for key in KEYS[10:]:
        api.patch(f"{TOPIC_PATH}/timers/{key}", fire=True).ok()
    got = []
    while len(got) < 10:
        got += api.post(f"{READER_PATH}/receive", max=10, wait="5s").ok()["messages"]
    receipts = [{"receipt": message["receipt"]} for message in got]
    assert visit(b).post(f"{READER_PATH}/bulk/ack", items=receipts).ok()["failed"] == 0
    assert api.get("/v1/groups/readers").ok()["unacknowledged"] == 0


def test_a_dead_group_holds_up_only_its_own_keys(start_cluster):
    cluster = start_cluster(2, 1)
    a, b = cluster.masters()
    [slave] = cluster.groups[0].others(a)
    for key in KEYS:
        a.client().send(TOPIC, TIMER_DELAY_MS=DAY, DUE_KEY=key).ok()
    [of_a, *_], [of_b, *_] = cluster.keys()
    wait_for(lambda: slave.place()["pending"], "the slave to have the topic")
    a.kill()
    slave.await_place(lambda place: "trouble" in place)

    for node in (b, slave):
        client = node.client()
        waiting = control.cancel(TOPIC, of_a)
        client.post(waiting)
        client.send(TOPIC, TIMER_DELAY_MS=DAY, DUE_KEY=of_b).ok()
        assert waiting.opaque not in client.answers
    assert client.answer(waiting).code == Response.UNAVAILABLE


@pytest.mark.long
def test_a_group_of_the_last_release_is_named_in_a_refusal(new_group, etcd, released, visit):
    a, b = (new_group(**etcd.flags, broker_name=n, min_in_sync=1) for n in ("broker-a", "broker-b"))
    b.add().executable = released / "duemq"
    b.nodes[0].start()
    near = a.grow(1).master()
    near.await_place(lambda place: place["others"])
    api = visit(near)
    wait_for(lambda: near.client().send(TOPIC).code == Response.OK, "the topic")

    replies = [api.put(f"{TOPIC_PATH}/timers/{key}", delay="1h") for key in KEYS]

    error = next(reply for reply in replies if reply.status != 200).refused("wrong_group")
    assert (error["brokerName"], error["addresses"]) == ("broker-b", [b.master().address])
    assert api.get(TOPIC_PATH).ok()["missing"] == ["broker-b"]


def test_handles_histories_and_ranges_span_the_groups(start_cluster, visit):
    cluster = start_cluster(1, 1)
    a, b = map(visit, cluster.masters())
    sent = [a.put(f"{TOPIC_PATH}/timers/{key}", delay="1h").ok() for key in KEYS]

    for key, timer in zip(KEYS[:8], sent, strict=False):
        assert b.get(f"{TOPIC_PATH}/handles/{timer['handle']}").ok()["key"] == key
        moved = a.patch(f"{TOPIC_PATH}/handles/{timer['handle']}", delay="2h").ok()
        cluster.masters()[1].client().call(control.recall(TOPIC, moved["handle"])).ok()
        events = a.get(f"{TOPIC_PATH}/timers/{key}/history").ok()["events"]
        assert [event["event"] for event in events] == ["scheduled", "moved", "cancelled"]

    assert b.get(f"/v1/counts?topic={TOPIC}&prefix=order-1").ok()["counts"] == [10]
    assert b.delete(f"{TOPIC_PATH}/timers?prefix=order-1").ok() == {"count": 10}
    assert a.post(f"{TOPIC_PATH}/fire?prefix=order-").ok() == {"count": 2}


def test_any_node_recognises_the_resend_of_a_message_without_a_key(start_cluster, visit):
    cluster = start_cluster(1, 1)
    a, b = map(visit, cluster.masters())

    for name in KEYS:
        assert "duplicate" not in a.post(f"{TOPIC_PATH}/messages", id=name, delay="1h").ok()
        assert b.post(f"{TOPIC_PATH}/messages", id=name, delay="1h").ok()["duplicate"]

    assert a.get(TOPIC_PATH).ok()["timers"]["pending"] == len(KEYS)


def field(number, value):
    """Of protobuf, with a length of one or two bytes."""
    size = len(value)
    length = bytes([size] if size < 128 else [size & 127 | 128, size >> 7])
    return bytes([number << 3 | 2]) + length + value


def grpc_send(node, messages):
    """No SDK sends several messages in one call, though the protocol allows it."""
    request = b""
    for number, properties in enumerate(messages):
        parts = [field(1, field(2, TOPIC.encode())), field(3, field(3, b"id-%02d" % number))]
        parts += [field(2, field(1, n.encode()) + field(2, v.encode())) for n, v in properties]
        request += field(1, b"".join([*parts, field(4, b"body")]))
    command = [
        "curl",
        "--silent",
        "--http2-prior-knowledge",
        "--noproxy",
        "*",
        "--data-binary",
        "@-",
    ]
    command += ["-H", "content-type: application/grpc", "-H", "x-mq-client-id: test"]
    command += [f"http://{node.address}/apache.rocketmq.v2.MessagingService/SendMessage"]
    content = b"\0" + len(request).to_bytes(4, "big") + request
    return subprocess.check_output(command, input=content, timeout=PATIENCE_S)


def test_a_grpc_batch_is_split_and_each_message_has_its_own_status(start_cluster):
    cluster = start_cluster(1, 1)
    node = cluster.masters()[0]

    answer = grpc_send(node, [[("DUE_KEY", key), ("TIMER_DELAY_MS", str(DAY))] for key in KEYS])

    assert re.findall(rb"OK\x12\x05id-(\d\d)", answer) == [b"%02d" % n for n in range(len(KEYS))]
    assert_spread(cluster)
    before = cluster.keys()

    answer = grpc_send(node, [[("DUE_CANCEL", key)] for key in [*KEYS, "none"]])

    assert cluster.keys() in ([before[0], []], [[], before[1]])
    assert answer.count(b"OK\x12") == len(KEYS) - sum(map(len, cluster.keys()))
    assert b"results differ" in answer
