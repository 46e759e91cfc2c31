"""Pops, group control and dead letters beside the programs of the last release."""

import json
import subprocess

from client.shell import Duectl
from harness import consumers
from harness.consumers import pop_at_least
from harness.timing import PATIENCE_S, wait_for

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


def test_the_released_duectl_lists_resends_and_discards_dead_letters(new_broker, released):
    broker = new_broker().start()
    client = broker.client()
    client.call(consumers.configure("g", retryMaxTimes=0)).ok()
    for key in "abcd":
        client.send("jobs", key.encode(), KEYS=key).ok()
    for popped in pop_at_least(client, "jobs", "g", 4):
        request = popped.change(0)
        request.fields["dead"] = "true"
        client.call(request).ok()
    duectl = Duectl(broker.address)
    duectl.run("dead", "discard", "g", "--key=b")

    def dead(*arguments):
        command = [released / "duectl", "dead", *arguments, "g", "--json"]
        output = subprocess.check_output(command, env=duectl.environment, timeout=PATIENCE_S)
        return [json.loads(line) for line in output.splitlines()]

    assert client.group("g").items() >= {"lag": 0, "oldestWaitingMs": 0, "deadLetters": 3}.items()
    assert "%DLQ%" not in duectl.run("group", "show", "g")
    assert [letter["body"] for letter in dead("list")] == ["a", "c", "d"]
    assert dead("resend", "--limit=2") == [{"resent": 2}]
    assert dead("discard") == [{"discarded": 1}]
    assert dead("list") == []
    assert [again.record.body for again in pop_at_least(client, "jobs", "g", 2)] == [b"a", b"c"]
