"""duectl, and libduemq under it, over several broker groups."""

import base64
import json
from contextlib import closing

import pytest

from client.shell import BAD_INPUT, NOT_FOUND, NOT_PENDING, UNAVAILABLE, Duectl, rows
from harness.codes import Request
from harness.program import PATIENCE_S
from harness.timing import DAY, now_ms, wait_for

KEYS = [f"order-{number}" for number in range(10, 22)] + ["订单-1"]
A, B, C = "broker-a", "broker-b", "broker-c"


class Fleet:
    """Groups of one node each."""

    def __init__(self, new_group, etcd):
        self._new_group, self._etcd = new_group, etcd
        self.nodes = {}

    def add(self, name):
        group = self._new_group(**self._etcd.flags, broker_name=name, min_in_sync=1).grow(1)
        self.nodes[name] = group.nodes[0]
        for node in self.nodes.values():
            wait_for(lambda node=node: self._masters(node) == len(self.nodes), f"news of {name}")

    @staticmethod
    def _masters(node):
        with closing(node.client()) as client:
            return client.ask(Request.CLUSTER_INFO).ok().body.count(b"{0:")

    def duectl(self, name=A):
        return Duectl(self.nodes[name].address)


@pytest.fixture
def fleet(new_group, etcd):
    fleet = Fleet(new_group, etcd)
    fleet.add(A)
    fleet.add(B)
    return fleet


def schedule(duectl, timers, topic="t"):
    lines = "".join(json.dumps({"topic": topic, "body": "x", **timer}) + "\n" for timer in timers)
    duectl.json("timer", "import", body=lines.encode())


def schedule_keys(duectl, topic="t"):
    """Returns the group of each key."""
    schedule(duectl, ({"key": key, "dueMs": now_ms() + DAY} for key in KEYS), topic)
    return {timer["key"]: group_of(timer) for timer in listed(duectl, topic)}


def listed(duectl, topic="t"):
    return duectl.json("timer", "list", topic, "--limit=10000")["timers"]


def group_of(timer):
    return base64.urlsafe_b64decode(timer["recallHandle"]).split()[2].decode()


def test_after_a_group_is_added_a_key_still_reaches_its_one_timer(fleet):
    owners = schedule_keys(fleet.duectl())
    assert [owners[key] for key in ("order-17", "order-18", "订单-1")] == [A, B, B]

    fleet.add(C)

    duectl = fleet.duectl(C)
    for key in KEYS:
        kept = duectl.json("send", "t", "y", "--in=1h", "--keep", "--key", key)
        assert (kept["kept"], kept["brokerName"]) == (True, owners[key])
        assert group_of(duectl.json("timer", "move", "t", "--in=2d", "--key", key)) == owners[key]
        assert duectl.json("timer", "show", "t", "--key", key)["body"] == "x"
    assert schedule_keys(duectl) == owners
    assert len(listed(duectl)) == len(KEYS)
    for key in KEYS:
        duectl.run("timer", "cancel", "t", "--key", key)
        duectl.run("timer", "show", "t", "--key", key, code=NOT_PENDING)

    schedule(duectl, [{"dueMs": now_ms() + DAY}] * 24)
    assert {group_of(timer) for timer in listed(duectl)} == {A, B, C}
    assert set(schedule_keys(duectl, "newer").values()) == {A, B, C}


def test_timers_are_counted_listed_and_cancelled_as_one_backlog(fleet):
    duectl, start_ms = fleet.duectl(), now_ms() + 2 * DAY
    schedule(duectl, ({"dueMs": start_ms + n // 7, "queue": n % 4} for n in range(2500)))

    whole = listed(duectl)
    order = [(timer["dueMs"], group_of(timer)) for timer in whole]
    assert order == sorted(order)
    assert [group for _, group in order].count(A) == len(whole) / 2 == 1250
    paged, cursor = [], ""
    while cursor is not None:
        page = duectl.json("timer", "list", "t", "--limit=333", f"--cursor={cursor}")
        paged, cursor = paged + page["timers"], page["cursor"]
    assert paged == whole
    assert "not a cursor" in duectl.run("timer", "list", "t", "--cursor=1.1@z", code=BAD_INPUT)

    exported = duectl.run("timer", "export", "--json").splitlines()
    assert [json.loads(line)["id"] for line in exported] == [timer["id"] for timer in whole]
    assert duectl.json("timer")["total"]["week"] == 2500
    for timer in whole[0], whole[6]:
        assert duectl.json("timer", "show", "--handle", timer["recallHandle"])["id"] == timer["id"]
        duectl.run("timer", "fire", "--handle", timer["recallHandle"])
    assert {message["brokerName"] for message in duectl.consume("t", 2)} == {A, B}
    assert duectl.json("timer", "cancel", "t", "--all", "--yes")["cancelled"] == 2498
    status = duectl.json("status")
    assert [broker["brokerName"] for broker in status["brokers"]] == [A, B]
    assert (status["timers"]["pending"], status["timers"]["cancelled"]) == (0, 2498)
    assert [row[0] for row in rows(duectl.run("status"))[:3]] == ["BROKER", A, B]


def test_topics_and_consumer_groups_span_the_broker_groups(fleet):
    duectl = fleet.duectl(B)
    duectl.run("topic", "create", "t", "--queues=2")
    schedule(duectl, [{"dueMs": now_ms()}] * 8)

    assert len(duectl.consume("t", 8, "--group=g")) == 8
    schedule(duectl, [{"dueMs": now_ms()}] * 4)

    wait_for(lambda: [group["lag"] for group in duectl.json("group")] == [4], "a lag of 4")
    assert ["t", "2", "12", "0", "no", "-"] in rows(duectl.run("topic"))
    queues = rows(duectl.run("topic", "show", "t"))[-4:]
    assert [row[:3] for row in queues] == [[name, n, "0"] for name in (A, B) for n in "01"]
    assert sum(int(row[3]) for row in queues) == 12
    lags = [row for row in rows(duectl.run("group", "show", "g")) if row[1:2] == ["t"]]
    assert [[row[0], row[2], row[4]] for row in lags] == [[q[0], q[1], q[3]] for q in queues]
    assert sum(int(row[5]) for row in lags) == 4
    duectl.run("group", "delete", "g")
    duectl.run("topic", "delete", "t")
    duectl.run("group", "show", "g", code=NOT_FOUND)
    duectl.run("timer", "list", "t", code=NOT_FOUND)


def test_a_group_that_is_down_fails_only_what_needs_it(fleet):
    duectl = fleet.duectl()
    schedule_keys(duectl)
    fleet.nodes[B].kill()

    commands = ["status", "topic", "timer", "timer list t", "topic delete t --force"]
    commands += ["timer show t --key=order-18", "send t x --in=1h --key=order-18"]
    for process in [duectl.start(*command.split()) for command in commands]:
        output, errors = process.communicate(timeout=PATIENCE_S)
        assert (process.returncode, output) == (UNAVAILABLE, b""), process.args
        assert B.encode() in errors, process.args

    assert duectl.json("timer", "show", "t", "--key=order-17")["body"] == "x"
    duectl.run("timer", "fire", "t", "--key=order-17")
    assert duectl.json("send", "t", "y")["brokerName"] == A
    for group in [], ["--group=g"]:
        assert {message["body"] for message in duectl.consume("t", 2, *group)} == {"x", "y"}
