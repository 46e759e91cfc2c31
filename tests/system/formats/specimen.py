"""Makes a specimen of today's formats: `python -m formats.specimen FILE.tar.xz`, from tests/.

A specimen is never made again. A release that changes a format adds one."""

import json
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from client.shell import Duectl
from harness import consumers, control, producers
from harness.group import Group
from harness.timing import DAY, HOUR, YEAR, now_ms

TOPIC = "orders"
STORED = ("UNIQ_KEY", "KEYS", "TAGS", "TIMER_DELIVER_MS")
HOST = "127.0.0.99"  # the nodes will dial their old addresses, so these are of no other test
# Those of the first release. A later one is left out while it is 0.
FIRST_COUNTS = ("pending", "accepted", "finished", "cancelled", "replaced", "dropped")


def stored(properties):
    return {name: properties[name] for name in STORED if name in properties}


def scheduled(properties):
    """Without a repeat's coming times, which the broker works out when it is asked."""
    return {name: value for name, value in properties.items() if name != "TIMER_NEXT_MS"}


def stock(client):
    """All that the broker holds, as it tells it."""
    timers = control.listed(client, TOPIC, bodies="true", limit=1000)
    group = client.group("billing")
    counts = client.topic(TOPIC)["timers"]
    return {
        "timers": [
            [t.fires_ms, t.handle, t.record.body.decode(), scheduled(t.record.properties)]
            for t in timers
        ],
        "messages": [
            [r.offset, r.body.decode(), stored(r.properties)] for r in client.contents(TOPIC)
        ],
        "counts": {name: count for name, count in counts.items() if count or name in FIRST_COUNTS},
        "offset": client.committed("billing", TOPIC),
        "group": [group["lag"], group["subscriptions"]],
        "loans": client.group("workers")["unacknowledged"],
        "transactions": client.status()["transactions"]["open"],
    }


def work(client, era):
    for name, delay_ms in {"near": HOUR, "far": 40 * DAY, "farthest": 9 * YEAR}.items():
        client.send(TOPIC, f"{era} {name}".encode(), TIMER_DELAY_MS=delay_ms, TAGS=name).ok()
    for key in ("kept", "cancelled", "moved"):
        client.send(TOPIC, key.encode(), TIMER_DELAY_MS=DAY, DUE_KEY=f"{era} {key}").ok()
    client.call(control.cancel(TOPIC, f"{era} cancelled")).ok()
    client.call(control.move(TOPIC, key=f"{era} moved", delayMs=2 * DAY)).ok()
    client.send(TOPIC, era.encode() * 4000, TIMER_DELAY_MS=3 * DAY).ok()
    client.send(TOPIC, b"yearly", DUE_KEY=f"{era} yearly", DUE_EVERY="365d").ok()
    client.send(TOPIC, f"{era} plain é".encode(), KEYS=era).ok()
    control.delivered_through(client, TOPIC, now_ms() + 20, f"{era} fired".encode())
    client.commit("billing", TOPIC, 1)
    consumers.pop_at_least(client, TOPIC, "workers", invisible_ms=HOUR)
    half = producers.half(TOPIC, "bank", era.encode(), CHECK_IMMUNITY_TIME_IN_SECONDS=3600)
    return producers.begin(client, half)


def make(folder):
    """A master and its slave, killed with some of their log past the checkpoint, and a backup."""
    with closing(Group(folder / "group")) as group:
        master, slave = group.add(bind=HOST), group.add(bind=HOST)
        master.host = slave.host = HOST
        master.start()
        slave.start(slave_of=master.address)
        client = group.settle().client()
        client.create_topic(TOPIC)
        work(client, "early")
        slave.restart()  # a clean stop writes a checkpoint
        master.restart()
        client = group.settle().client()
        open_transaction = work(client, "late")
        Duectl(master.address).run("backup", folder / "backup")
        facts = {"madeMs": now_ms(), "stock": stock(client), "transaction": vars(open_transaction)}
        facts["nodes"] = [node.place()["node"] for node in (master, slave)]
        master.kill()
        slave.kill()
    (folder / "facts.json").write_text(json.dumps(facts, indent=1))
    return {
        "master": master.data,
        "slave": slave.data,
        "backup": folder / "backup",
        "facts.json": folder / "facts.json",
    }


def impersonal(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return None if Path(member.name).name.startswith(("LOG", "OPTIONS")) else member


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(sys.argv[1], "x:xz") as archive:
        for name, path in make(Path(scratch)).items():
            archive.add(path, name, filter=impersonal)
