"""Pops and group control in a group that still has a node of the last release."""

from client.shell import Duectl
from harness.consumers import pop_at_least
from harness.timing import wait_for

GROUP_CONTROL = 21060


def test_what_was_in_flight_stays_good_and_new_controls_wait_for_the_last_node(new_group, released):
    group = new_group()
    master = group.add()
    master.executable = released / "duemq"
    master.start().client().create_topic("jobs")
    slave = group.add(slave_of=master.address)
    slave.executable = master.executable
    slave.start()
    group.settle()
    client = master.client()
    for body in (b"acknowledged", b"failed"):
        client.send("jobs", body).ok()
    acknowledged, failed = pop_at_least(client, "jobs", "g", 2, invisible_ms=600_000)
    assert "no dead letters" in Duectl(master.address).run("dead", "list", "g")

    master.executable = None
    client = master.restart().client()
    group.settle()
    client.send("jobs", b"mixed").ok()
    [mixed] = pop_at_least(client, "jobs", "g", invisible_ms=600_000)
    client.ask(GROUP_CONTROL, group="g", retries=3).ok()
    assert slave.address in client.ask(GROUP_CONTROL, group="g", paused="true").remark
    group.settle()

    slave.executable = None
    slave.restart()
    wait_for(lambda: client.ask(GROUP_CONTROL, group="g", backoffMs=1).code == 0, "level 2")

    client.call(acknowledged.ack()).ok()
    client.call(mixed.ack()).ok()
    client.call(failed.change(0)).ok()
    [again] = pop_at_least(client, "jobs", "g")
    assert (again.record.body, again.record.reconsume_times) == (b"failed", 1)
