"""duectl cluster rebalance and drain move keys between broker groups, with all that they have."""

import os
import subprocess
from contextlib import closing

import pytest

from client.shell import REFUSED, Duectl
from harness import control, producers, requests
from harness.codes import Request, Response
from harness.records import bodies
from harness.timing import DAY, HOUR, PATIENCE_S, now_ms, wait_for
from harness.web import Api
from replication.steps import TOPIC

KEYS = [f"order-{number}" for number in range(60)]

UNCERTAIN = 5


@pytest.fixture
def add_group(new_group, etcd):
    """Starts a group of one node, and gives that node. Its batches hold a few timers each."""

    def add(name, **flags):
        flags = {"broker_name": name, "min_in_sync": 1, "checkpoint_size": "64KB", **flags}
        return new_group(**etcd.flags, **flags).grow(1).master()

    return add


@pytest.fixture
def a(add_group):
    node = add_group("broker-a")
    node.client().create_topic(TOPIC)
    return node


def move(node, *arguments):
    """Runs the command to its end. It may say on standard error what it waits for."""
    with Duectl(node.address).start("cluster", *arguments) as process:
        output, errors = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == 0, errors
    return output.decode()


def schedule(client, keys, **properties):
    """Gives each key's handle."""
    frames = [
        requests.send(TOPIC, key.encode(), TIMER_DELAY_MS=DAY, DUE_KEY=key, **properties)
        for key in keys
    ]
    return dict(zip(keys, map(control.handle_of, client.call_all(frames)), strict=True))


def held_by(node):
    return node.place()["pending"]


def group_in(report, name):
    [group] = (group for group in report["groups"] if group["brokerName"] == name)
    return group


def waits_for(node, name):
    return group_in(node.place()["moves"], name).get("waitsFor", "")


def routed(node):
    """Each group's permissions, as a stock client sees them."""
    with closing(node.client()) as client:
        return {
            queues["brokerName"]: queues["perm"] for queues in client.route(TOPIC)["queueDatas"]
        }


def test_a_rebalance_gives_a_new_group_its_share_of_an_older_topic(a, add_group):
    handles = schedule(a.client(), KEYS)
    before = {key: control.shown(a.client(), TOPIC, key=key) for key in KEYS[:20]}
    b = add_group("broker-b")

    output = move(a, "rebalance")

    assert held_by(a) + held_by(b) == len(KEYS)
    assert 15 < held_by(b) < 45
    assert output == f"Moved {held_by(b)} timers. Keys are spread over broker-a, broker-b\n"
    for client in (a.client(), b.client()):
        for key, old in before.items():
            for now in (
                control.shown(client, TOPIC, key=key),
                control.shown(client, TOPIC, handle=handles[key]),
            ):
                assert (now.handle, now.fires_ms) == (handles[key], old.fires_ms)
                assert (now.record.body, now.record.properties) == (
                    old.record.body,
                    old.record.properties,
                )
    schedule(b.client(), KEYS)
    assert held_by(a) + held_by(b) == len(KEYS)
    assert move(b, "rebalance").startswith("Moved 0 timers")


def test_resend_ids_cancel_receipts_and_history_go_with_their_keys(a, add_group):
    client = a.client()
    first = schedule(client, KEYS, DUE_ID="first")
    cancels = [control.cancel(TOPIC, key, UNIQ_KEY=f"stop-{key}") for key in KEYS]
    assert all(control.were_pending(client, cancels))
    second = schedule(client, KEYS[:40], DUE_ID="second")
    b = add_group("broker-b")

    move(a, "drain", "broker-a")
    a.stop()

    client = b.client()
    assert schedule(client, KEYS, DUE_ID="first") == first
    assert all(control.were_pending(client, cancels))
    assert {key: control.shown(client, TOPIC, key=key).handle for key in second} == second
    assert held_by(b) == len(second)
    with closing(Api(b)) as web:
        events = web.get(f"/v1/topics/{TOPIC}/timers/{KEYS[0]}/history").ok()["events"]
    assert [event["event"] for event in events] == ["scheduled", "cancelled", "scheduled"]


def test_handles_outlast_every_group_that_their_timers_have_been_in(a, add_group):
    client = a.client()
    handles = list(schedule(client, KEYS).values())
    handles += [control.handle_of(client.send(TOPIC, TIMER_DELAY_MS=DAY)) for _ in range(20)]
    handles += schedule(client, [f"tick-{n}" for n in range(10)], DUE_EVERY="1d").values()
    recalls = [control.recall(TOPIC, handle) for handle in handles]
    assert all(control.were_pending(client, recalls[::9]))
    b = add_group("broker-b")
    move(a, "rebalance")
    c = add_group("broker-c")
    d = add_group("broker-d")

    move(b, "drain", "broker-a")
    a.stop()
    move(c, "drain", "broker-b")
    b.stop()
    c.kill()
    c.start().await_place(serving=True)

    assert routed(d) == {"broker-c": 6, "broker-d": 6}
    assert held_by(c) + held_by(d) == len(handles) - len(handles[::9])
    for node in (d, c):
        assert all(control.were_pending(node.client(), recalls))
    assert held_by(c) + held_by(d) == 0


def test_a_drain_waits_for_consumers_and_says_so(a, add_group):
    client = a.client()
    client.send(TOPIC, b"unread").ok()
    client.pull(TOPIC, 0, group="billing").ok()
    client.commit("billing", TOPIC, 0)
    b = add_group("broker-b")

    errors = Duectl(a.address).run("cluster", "drain", "broker-a", "--timeout=0s", code=UNCERTAIN)

    assert "goes on by itself" in errors
    wait_for(lambda: "billing has 1 messages" in waits_for(b, "broker-a"), "the reason to show")
    assert "draining, with 0 topics left" in Duectl(b.address).run("cluster", "status")
    assert routed(b) == {"broker-a": 4, "broker-b": 6}
    client.send(TOPIC, b"new").ok()
    assert bodies(b.client().contents(TOPIC)) == [b"new"]

    client.commit("billing", TOPIC, 1)
    assert "broker-a has left the cluster" in move(b, "drain", "broker-a")
    assert routed(a) == routed(b) == {"broker-b": 6}


def test_a_key_stays_until_its_open_transaction_has_ended(a, add_group):
    client = a.client()
    schedule(client, KEYS)
    half = producers.half(TOPIC, "shop", b"committed", TIMER_DELAY_MS=DAY, DUE_KEY=KEYS[30])
    transaction = producers.begin(client, half)
    b = add_group("broker-b")

    with closing(Api(b)) as web:
        assert web.post("/v1/cluster/drain", brokerName="broker-a").ok()["active"]
        wait_for(lambda: KEYS[30] in waits_for(b, "broker-a"), "the move to wait")
        assert client.ask(Request.DELETE_TOPIC, topic=TOPIC).code == Response.UNAVAILABLE
        client.call(transaction.end(producers.COMMIT)).ok()
        wait_for(lambda: not web.get("/v1/cluster").ok()["moves"]["active"], "the drain to end")

    assert held_by(b) == len(KEYS)
    assert control.shown(b.client(), TOPIC, key=KEYS[30]).record.body == b"committed"


def test_topics_and_programs_of_the_last_release_take_part(add_group, new_group, etcd, released):
    a = new_group(**etcd.flags).add(broker_name="broker-a", min_in_sync=1)
    a.executable = released / "duemq"
    a.start().await_place(serving=True)

    def old_duectl(node, *arguments):
        environment = {**os.environ, "NAMESRV_ADDR": node.address}
        command = [released / "duectl", *arguments]
        subprocess.run(command, env=environment, check=True, timeout=PATIENCE_S)

    a.client().create_topic(TOPIC)
    handles = schedule(a.client(), KEYS)
    b = add_group("broker-b")
    wait_for(lambda: len(routed(b)) == 2 if b.client().route(TOPIC) else False, "the routes")
    errors = Duectl(b.address).run("cluster", "rebalance", code=REFUSED)
    assert "runs an older release" in errors
    a.stop()
    a.executable = None
    a.start().await_place(serving=True, formatLevel=2)
    b.await_place(lambda place: "pending" in group_in(place["moves"], "broker-a"))

    move(b, "drain", "broker-a")
    a.stop()

    old_duectl(b, "timer", "cancel", "--handle", handles[KEYS[0]])
    old_duectl(b, "timer", "cancel", TOPIC, "--key", KEYS[1])
    Duectl(b.address).run("timer", "show", "--handle", handles[KEYS[2]])
    Duectl(b.address).run("timer", "cancel", "--handle", handles[KEYS[2]])
    assert held_by(b) == len(KEYS) - 3


def test_a_rebalance_leaves_one_timer_for_a_key_that_two_groups_had(a, new_group, etcd):
    schedule(a.client(), KEYS)
    lone = new_group(broker_name="broker-b").add(min_in_sync=1).start()
    schedule(lone.client(), [*KEYS[:30], "only-in-b"])
    lone.stop()
    lone.flags |= etcd.flags
    lone.start()
    a.await_place(lambda place: "cluster rebalance" in place.get("trouble", ""))

    move(a, "rebalance")

    assert held_by(a) + held_by(lone) == len(KEYS) + 1
    a.await_place(lambda place: "trouble" not in place)


def test_a_group_is_remembered_when_etcd_has_forgotten_it(a, add_group, etcd):
    b = add_group("broker-b")
    wait_for(lambda: len(routed(a)) == 2, "the routes")
    wait_for(lambda: not b.client().send("only-in-b").code, "a new topic")
    a.kill()
    b.kill()
    etcd.wipe()
    etcd.start()
    a.start()
    a.command(Request.DUE_PROMOTE, force="true").ok()
    a.await_place(serving=True)

    answer = a.client().send("only-in-b", TIMER_DELIVER_MS=now_ms() + HOUR, DUE_KEY="order")

    assert answer.code == Response.UNAVAILABLE
    assert "broker-b" in answer.remark
    a.await_place(lambda place: "drain --force broker-b" in place.get("trouble", ""))
    move(a, "drain", "broker-b", "--force")
    a.client().send("only-in-b", TIMER_DELAY_MS=HOUR, DUE_KEY="order").ok()


def test_a_new_group_makes_no_topic_while_etcd_lacks_the_record_of_a_live_one(a, add_group, etcd):
    etcd.wipe()
    etcd.start()
    a.await_place(lambda place: "missing or out of date" in place.get("trouble", ""))
    b = add_group("broker-b")

    answer = b.client().send(TOPIC, TIMER_DELAY_MS=HOUR, DUE_KEY="order")

    assert answer.code == Response.UNAVAILABLE
    assert held_by(b) == 0


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["broker-x"], 'no broker group "broker-x"'),
        (["broker-a"], "no other group could take"),
        (["a,b"], "not the name of a broker group"),
    ],
)
def test_a_drain_that_cannot_work_is_refused(a, arguments, reason):
    assert reason in Duectl(a.address).run("cluster", "drain", *arguments, code=REFUSED)


def test_a_running_group_cannot_be_given_up(a, add_group):
    b = add_group("broker-b")
    move(b, "rebalance")

    errors = Duectl(a.address).run("cluster", "drain", "broker-b", "--force", code=REFUSED)

    assert "broker-b is running" in errors
