"""Steps that the tests of replication share: traffic and commands for a group, and checks."""

import random
import select
import time

from harness import control, requests
from harness.codes import Request
from harness.load import Sender, numbered, send_in_batches
from harness.promises import assert_each_once, assert_never_early, assert_timers
from harness.records import bodies
from harness.timing import DAY, HOUR, SECOND, now_ms, wait_for

TOPIC = "orders"
# So that a short test goes through many files, buckets and checkpoints.
TINY = {"window": "500ms", "bucket": "100ms", "log_file_size": "256KB", "checkpoint_size": "256KB"}
FORGETFUL = {
    "log_file_size": "64KB",
    "checkpoint_size": "64KB",
    "checkpoint_interval": "50ms",
    "retention": "100ms",
}


def with_topic(master):
    client = master.client()
    client.create_topic(TOPIC)
    return client


def stays_unanswered(client, request, seconds=1.0):
    """On a connection with nothing else under way."""
    client.post(request)
    return not select.select([client.socket], [], [], seconds)[0]


def acknowledges(node, body=b"x", seconds=1.0):
    """Whether a send succeeds within that time, rather than being refused or kept waiting."""
    client, request = node.client(), requests.send(TOPIC, body)
    try:
        return not stays_unanswered(client, request, seconds) and not client.answer(request).code
    except ConnectionError:
        return False


def assert_not_master(node):
    assert not node.place()["serving"]
    assert (node.health("/health"), node.health("/health/master")) == (200, 503)


def promote(node, **fields):
    node.command(Request.DUE_PROMOTE, **fields).ok()
    node.await_place(role="master")


def detach(master, slave, **fields):
    master.command(Request.DUE_DETACH, node=slave.address, **fields).ok()


def load_burst(client, count):
    """Half are due in one millisecond and the rest over the next second, so that whatever happens
    once the first has fired finds some that have and some that have not."""
    due_ms = now_ms() + SECOND + count // 20
    burst = numbered(count, 64)
    times = (due_ms + max(0, 2 * SECOND * number // count - SECOND) for number in range(count))
    entries = ((body, {"TIMER_DELIVER_MS": at}) for body, at in zip(burst, times, strict=True))
    send_in_batches(client, TOPIC, entries)
    return burst


def await_firing(client):
    """Returns the first records that a consumer gets."""
    return client.receive(TOPIC, 1, timeout_s=120)


def assert_burst_arrived(master, burst, seen):
    """`seen` were read from an earlier master."""
    client = master.client()
    wait_for(lambda: client.pending(TOPIC) == 0, "all to fire", 120)
    records = client.contents(TOPIC)
    assert_each_once(bodies(records), burst)
    assert bodies(records) == burst, "they are out of order"
    assert [(r.offset, r.body) for r in records[: len(seen)]] == [(r.offset, r.body) for r in seen]
    assert_never_early(records)
    assert_timers(client, TOPIC, accepted=len(burst), finished=len(burst))


class Traffic:
    """Plain messages and near timers, flat out, to one master after another."""

    def __init__(self):
        self._senders = []
        self._chance = random.Random(5)

    def _make(self, body):
        delay_ms = self._chance.choice([None, self._chance.randrange(1, 1500)])
        return requests.send(TOPIC, body, TIMER_DELAY_MS=delay_ms)

    def start(self, master):
        """Returns once it flows."""
        sender = Sender(master.client(), f"s{len(self._senders)}", self._make)
        self._senders.append(sender)
        wait_for(lambda: sender.acknowledged, "the first answers")
        time.sleep(self._chance.uniform(0.05, 0.3))

    def finish(self):
        for sender in self._senders:
            sender.finish()

    def assert_arrived(self, master):
        """All that was acknowledged, once, and nothing that was refused."""
        self.finish()
        client = master.client()
        wait_for(lambda: client.pending(TOPIC) == 0, "all to fire", 120)
        records = client.contents(TOPIC)
        acknowledged = [body for sender in self._senders for body in sender.acknowledged]
        in_doubt = [body for sender in self._senders for body in sender.in_doubt]
        assert_each_once(bodies(records), acknowledged, in_doubt)
        assert_never_early(record for record in records if "TIMER_DELIVER_MS" in record.properties)
        assert_timers(client, TOPIC)


def load_far_timers(client, count):
    """With keys, over a year. Returns their bodies, in firing order."""
    far, first_ms = numbered(count, 100), now_ms() + HOUR
    entries = (
        (body, {"TIMER_DELIVER_MS": first_ms + 365 * DAY * n // count, "DUE_KEY": f"far-{n}"})
        for n, body in enumerate(far)
    )
    send_in_batches(client, TOPIC, entries)
    return far


def assert_far_timers(master, far):
    client = master.client()
    listed = control.listed(client, TOPIC, bodies="true", limit=1000)
    assert [timer.record.body for timer in listed] == far
    assert control.shown(client, TOPIC, key="far-0").record.body == far[0]
    assert client.pending(TOPIC) == len(far)


def forget_log(client):
    """Writes until a FORGETFUL master has deleted all the log that it has now."""
    end = client.status()["log"]["end"]

    def forgotten():
        client.send("filler", bytes(30_000)).ok()
        return client.status()["log"]["start"] > end

    wait_for(forgotten, "the log to be deleted")
