"""A bad block of timers is repaired from the log or another node. With neither, it costs its own
timers and no other."""

import os
import re

import pytest

from harness import control, requests
from harness.codes import Request
from harness.promises import assert_never_early, assert_timers
from harness.records import bodies
from harness.timing import DAY, HOUR, now_ms, wait_for

TOPIC = "orders"
SECTOR = 4096
# Random, so that they are stored uncompressed and can be found in a segment.
BODIES = [b"%03d " % number + os.urandom(300) for number in range(400)]
SHORT_LOG = {"log_file_size": "64KB", "retention": "100ms", "checkpoint_interval": "100ms"}


def schedule(broker, first_due_ms, sent=BODIES):
    sends = (
        requests.send(TOPIC, body, TIMER_DELIVER_MS=first_due_ms + number, DUE_KEY=f"k{number}")
        for number, body in enumerate(sent)
    )
    for answer in broker.client().call_all(sends):
        answer.ok()


def trim_logs(master, nodes):
    client = master.client()
    old = [path for node in nodes for path in node.files("log-*")]

    def trimmed():
        client.send("filler", bytes(20_000)).ok()
        return not any(path.exists() for path in old)

    wait_for(trimmed, "the logs to be trimmed")


def spoil(broker, body):
    """Wipes the sector that holds the middle of that body, in every segment that does."""
    mark = body[len(body) // 2 :][:16]
    spoiled = [path for path in broker.files("timers-*") if mark in path.read_bytes()]
    assert spoiled
    for path in spoiled:
        with path.open("r+b") as file:
            data = file.read()
            file.seek(data.index(mark) // SECTOR * SECTOR)
            file.write(b"\xff" * min(SECTOR, len(data) - file.tell()))
    return spoiled[-1]


def fire_all(broker):
    client = broker.restart_at(now_ms() + 3 * DAY, retention=f"{9 * DAY}ms").client()
    wait_for(lambda: client.pending(TOPIC) == 0, "the timers to fire")
    return client


@pytest.mark.parametrize("victim", [0, 200])
def test_the_scrub_finds_a_bad_sector_and_the_log_repairs_it(start_broker, victim):
    broker = start_broker()
    schedule(broker, now_ms() + DAY)
    broker.stop()
    spoiled = spoil(broker, BODIES[victim])

    client = broker.start(scrub_interval="100ms", checkpoint_interval="100ms").client()

    wait_for(lambda: not spoiled.exists(), "the segment to be replaced")
    assert re.search(rf"{spoiled.name} is damaged at offset \d+", broker.log)
    assert client.status()["disk"]["damagedSegments"] == 0
    broker.restart(**SHORT_LOG)
    trim_logs(broker, [broker])
    assert bodies(fire_all(broker).contents(TOPIC)) == BODIES


def test_with_no_other_copy_only_the_timers_of_that_block_are_lost_and_each_is_named(start_broker):
    broker = start_broker(**SHORT_LOG)
    schedule(broker, now_ms() + DAY)
    trim_logs(broker, [broker])
    broker.stop()
    spoiled = spoil(broker, BODIES[200])
    evidence = spoiled.read_bytes()

    client = broker.start(scrub_interval="100ms").client()
    wait_for(lambda: client.status()["disk"]["scrubRounds"] >= 3, "some rounds of scrubbing")
    assert client.status()["disk"]["damagedSegments"] == 1
    assert spoiled.read_bytes().startswith(evidence), "what cannot be repaired is kept as it is"
    assert_timers(client, TOPIC, pending=len(BODIES))
    listed = {each.record.properties["DUE_KEY"]: each for each in control.listed(client, TOPIC)}
    assert len(listed) == len(BODIES)
    assert listed["k200"].record.properties["TIMER_IS_DAMAGED"] == "true"
    assert "TIMER_IS_DAMAGED" not in listed["k0"].record.properties
    for request in (control.show(TOPIC, key="k200"), control.move(TOPIC, key="k200", delayMs=1)):
        assert "damaged" in client.call(request).remark
    assert (
        "damaged"
        in client.ask(Request.DUE_TIMER_LIST, topic=TOPIC, bodies="true", limit=400).remark
    )
    assert control.was_pending(client, control.cancel(TOPIC, "k200"))

    client = fire_all(broker)
    lost = [int(number) for number in re.findall(r'is lost to damage.*key "k(\d+)"', broker.log)]
    assert 0 < len(lost) < 120
    kept = [body for number, body in enumerate(BODIES) if number not in [200, *lost]]
    assert bodies(client.contents(TOPIC)) == kept
    assert_timers(client, TOPIC, cancelled=1, dropped=len(lost), finished=len(kept))


def test_a_block_that_reads_again_before_it_is_due_loses_nothing(start_broker):
    broker = start_broker(**SHORT_LOG)
    schedule(broker, now_ms() + HOUR)
    trim_logs(broker, [broker])
    broker.stop()
    whole = {path: path.read_bytes() for path in broker.files("timers-*")}
    spoiled = spoil(broker, BODIES[200])

    client = broker.start(scrub_interval="100ms", window="2h").client()
    wait_for(lambda: client.status()["disk"]["scrubRounds"] >= 3, "some rounds of scrubbing")
    with spoiled.open("r+b") as file:
        file.write(whole[spoiled])

    wait_for(lambda: client.status()["disk"]["damagedSegments"] == 0, "the segment to be replaced")
    assert bodies(fire_all(broker).contents(TOPIC)) == BODIES


def test_a_block_and_its_outline_hold_up_only_their_topic_and_only_until_they_return(start_broker):
    broker = start_broker()
    schedule(broker, now_ms() + DAY, BODIES[:10])
    broker.stop()
    [segment] = (path for path in broker.files("timers-*") if BODIES[0] in path.read_bytes())
    whole = segment.read_bytes()
    segment.write_bytes(whole[:12] + bytes(len(whole) - 12))

    broker.clock_shift_ms = 3 * DAY
    client = broker.start(retention="9d").client()

    wait_for(lambda: "cannot load the timers of topic orders" in broker.log, "the complaint")
    client.send("other", b"healthy", TIMER_DELAY_MS=200).ok()
    assert bodies(client.receive("other", 1)) == [b"healthy"]
    with segment.open("r+b") as file:
        file.write(whole)
    assert bodies(client.receive(TOPIC, 10)) == BODIES[:10]


@pytest.fixture
def pair(new_group):
    group = new_group(**SHORT_LOG, window="100ms", scrub_interval="0")
    master = group.add().start()
    slave = group.add(slave_of=master.address).start()
    group.settle()
    return group, master, slave


@pytest.mark.parametrize("size", [300, 100_000])
def test_master_and_slave_mend_each_other(pair, size):
    group, master, slave = pair
    sent = [os.urandom(size) for _ in range(400 if size < SECTOR else 8)]
    schedule(master, now_ms() + DAY, sent)
    trim_logs(master, group.nodes)
    master.stop()
    slave.stop()
    spoiled = [spoil(master, sent[1]), spoil(slave, sent[-2])]

    for node in group.nodes:
        node.start(scrub_interval="100ms")

    wait_for(lambda: not any(path.exists() for path in spoiled), "both segments to be replaced")
    slave.restart_at(now_ms() + 3 * DAY, retention=f"{9 * DAY}ms")
    master.restart_at(now_ms() + 3 * DAY, retention=f"{9 * DAY}ms")
    client = group.settle().client()
    wait_for(lambda: client.pending(TOPIC) == 0, "the timers to fire")
    assert bodies(client.contents(TOPIC)) == sent


def test_damage_that_is_first_met_when_due_is_repaired_from_the_slave(pair):
    group, master, slave = pair
    schedule(master, now_ms() + DAY)
    trim_logs(master, group.nodes)
    master.stop()
    slave.restart(retention=f"{9 * DAY}ms")
    spoil(master, BODIES[200])

    master.clock_shift_ms = 3 * DAY
    master.start(retention=f"{9 * DAY}ms")

    client = group.settle().client()
    wait_for(lambda: client.pending(TOPIC) == 0, "the timers to fire")
    fired = client.contents(TOPIC)
    assert bodies(fired) == BODIES
    assert_never_early(fired)
    assert "is damaged at offset" in master.log
