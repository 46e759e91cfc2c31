"""A topic's pause and rate in a cluster, and during an upgrade."""

import json
from itertools import pairwise

from client.shell import BAD_INPUT, Duectl
from harness import control
from harness.load import numbered, send_in_batches
from harness.timing import SECOND, now_ms, wait_for
from replication.steps import TOPIC
from replication.test_groups_together import await_routes, start_groups  # noqa: F401


def test_the_groups_share_a_rate_and_a_new_master_keeps_the_pause(start_groups):  # noqa: F811
    a, b = start_groups(b_nodes=3)
    duectl = Duectl(a.address)
    duectl.run("topic", "set", TOPIC, "--rate=200/s")
    duectl.run("topic", "pause", TOPIC)
    for group in (a, b):
        due = {"TIMER_DELIVER_MS": now_ms()}
        send_in_batches(group.master().client(), TOPIC, ((body, due) for body in numbered(60)))

    b.master().kill()

    assert b.master().client().max_offset(TOPIC) == 0
    shown = duectl.json("topic", "show", TOPIC)
    assert (shown["paused"], shown["rate"], shown["timers"]["held"]) == (True, 200, 120)
    duectl.run("topic", "resume", TOPIC)
    for group in (a, b):
        records = group.master().client().receive(TOPIC, 60)
        assert [record.body for record in records] == numbered(60)
        assert records[-1].store_ms - records[0].store_ms >= (60 - 10) * SECOND / 100


def fired_ms(group, count):
    return [record.store_ms for record in group.master().client().receive(TOPIC, count)]


def test_a_group_that_has_all_the_due_timers_gets_the_whole_rate(start_groups):  # noqa: F811
    a, _ = start_groups()
    Duectl(a.address).run("topic", "set", TOPIC, "--rate=4/s")

    due = {"TIMER_DELIVER_MS": now_ms()}
    send_in_batches(a.master().client(), TOPIC, ((body, due) for body in numbered(8)))

    # With half the rate, no gap would be much under 500 ms.
    gaps_ms = sorted(later - earlier for earlier, later in pairwise(fired_ms(a, 8)))
    assert 150 < gaps_ms[len(gaps_ms) // 2] < 400


def test_groups_take_turns_at_a_rate_that_is_below_their_number(start_groups):  # noqa: F811
    groups = start_groups()
    Duectl(groups[0].address).run("topic", "set", TOPIC, "--rate=1/s")

    due = {"TIMER_DELIVER_MS": now_ms()}
    for group in groups:
        send_in_batches(group.master().client(), TOPIC, ((body, due) for body in numbered(2)))

    times_ms = sorted(time_ms for group in groups for time_ms in fired_ms(group, 2))
    # A loaded machine may delay one firing towards the next. Groups that do not take turns fire in
    # pairs, so that two of the three gaps are short.
    assert sorted(later - earlier for earlier, later in pairwise(times_ms))[1] > SECOND / 2


def test_each_control_waits_for_the_last_node_of_an_upgrade(new_group, released):
    group = new_group()
    master = group.add()
    master.executable = released / "duemq"
    master.start().client().create_topic(TOPIC)
    slave = group.add(slave_of=master.address)
    slave.executable = master.executable
    slave.start()
    group.settle()
    master.executable = None
    client = master.restart().client()
    group.settle()
    duectl = Duectl(master.address)
    repeat = {"DUE_KEY": "k", "DUE_EVERY": "1h"}
    client.send(TOPIC, **repeat).ok()
    due_ms = duectl.json("timer", "skip", TOPIC, "--key=k")["dueMs"]

    for name, value in [
        ("DUE_EXPIRE", "1h"),
        ("DUE_JITTER", "1m"),
        ("DUE_START", now_ms()),
        ("DUE_UNTIL", 2 * now_ms()),
        ("DUE_MISSED", "all"),
        ("DUE_IF_PENDING", "update"),
    ]:
        remark = client.send(TOPIC, **repeat, **{name: value}).remark
        assert name in remark
        assert slave.address in remark
    assert slave.address in duectl.run("topic", "pause", TOPIC, code=BAD_INPUT)
    assert slave.address in duectl.run(
        "timer", "set", TOPIC, "--key=k", "--times=2", code=BAD_INPUT
    )

    slave.executable = None
    slave.restart()

    wait_for(lambda: client.send(TOPIC, **repeat, DUE_IF_PENDING="update").code == 0, "level 2")
    assert duectl.json("timer", "show", TOPIC, "--key=k")["dueMs"] == due_ms


def test_a_group_that_joins_later_holds_the_topic_too(start_groups, new_group, etcd):  # noqa: F811
    a, b = start_groups()
    Duectl(a.address).run("topic", "set", TOPIC, "--rate=50", "--expire=1h")
    Duectl(a.address).run("topic", "pause", TOPIC)
    c = new_group(**etcd.flags, broker_name="broker-c", min_in_sync=1).grow(1)
    await_routes(TOPIC, a, b, c)

    client = c.master().client()
    client.send(TOPIC, b"held", TIMER_DELIVER_MS=now_ms()).ok()

    topic = client.topic(TOPIC)
    assert (topic["paused"], topic["rate"], topic["expire"]) == (True, 50, "1h")
    assert topic["timers"]["held"] == 1


def test_held_timers_stay_held_and_keep_their_rule_when_they_move(start_groups):  # noqa: F811
    a, b = start_groups()
    duectl = Duectl(a.address)
    duectl.run("topic", "pause", TOPIC)
    for number in range(8):
        rule = ("--in=1ms", "--every=1d", "--missed=all", "--expire=1h")
        duectl.run("send", TOPIC, "job", f"--key=job-{number}", *rule)
    assert b.master().client().pending(TOPIC)

    with duectl.start("cluster", "drain", "broker-b") as drain:
        wait_for(lambda: a.master().client().pending(TOPIC) == 8, "the timers to move")
        drain.kill()

    timers = control.listed(a.master().client(), TOPIC)
    assert len(timers) == 8
    for timer in timers:
        properties = timer.record.properties
        assert (properties["TIMER_IS_HELD"], properties["DUE_EXPIRE"]) == ("true", "1h")


def test_a_list_has_every_repeat_that_has_come_from_another_group(start_groups):  # noqa: F811
    """Among so many, some in each group began at the same position of that group's log."""
    a, _ = start_groups()
    duectl = Duectl(a.address)
    keys = [f"job-{number}" for number in range(3000)]
    rows = [{"key": key, "every": "1d", "body": "x" * (1 + n % 37)} for n, key in enumerate(keys)]
    duectl.run(
        "timer", "import", f"--topic={TOPIC}", body="\n".join(map(json.dumps, rows)).encode()
    )

    duectl.run("cluster", "drain", "broker-b")

    assert len(control.listed(a.master().client(), TOPIC)) == len(keys)
    exported = duectl.run("timer", "export", TOPIC, "--json").splitlines()
    assert sorted(json.loads(line)["key"] for line in exported) == sorted(keys)
