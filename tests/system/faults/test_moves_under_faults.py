"""A drain between two groups of two nodes, each on a host of its own. The move is held at one of
its steps, and a master on either side is then killed or cut off, all under a load whose history is
checked."""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from harness import control, requests, trust
from harness.client import PULL_CODES
from harness.codes import Request, Response
from harness.load import send_in_batches
from harness.records import decode_records
from harness.timing import DAY, PATIENCE_S, now_ms, wait_for
from harness.workload import BUSY

TOPIC, READERS = "orders", "billing"
FAILOVER_S = 2
CLIENTS = 3
SECRET = "only for this test"


class Site:
    def __init__(self, switch, start_etcd, new_group, secret_file):
        self.switch, self.hosts = switch, {}
        etcd = start_etcd(1, hosts=[switch.add_host()])
        flags = {**etcd.flags, **BUSY, "failover_timeout": f"{FAILOVER_S}s", "min_in_sync": 1}
        self.giver, self.taker = (
            new_group(broker_name=name, secret_file=secret_file, **flags)
            for name in ("giver", "taker")
        )
        for group in (self.giver, self.taker):
            for host in (switch.add_host() for _ in range(2)):
                node = group.add(bind=host.ip)
                node.host, node.launcher, self.hosts[node] = host.ip, host.launcher, host

    def start(self, group):
        for node in group.nodes:
            node.start()
        return group.settle()

    def on(self, group):
        return [self.hosts[node] for node in group.nodes]

    def heal(self):
        self.switch.heal()
        for node in self.hosts:
            if node.frozen:
                node.thaw()
            elif not node.runs:
                node.start()


class Load:
    """Repeats each request, through any node, until it has a definite answer. Resend ids and cancel
    tokens make that harmless. So every timer has one known fate."""

    def __init__(self, site, handles, unkeyed):
        self.unkeyed = unkeyed
        self.pending = {key.encode() for key in handles}
        self.to_fire = set()
        self.fired = {}  # by group and offset
        self._site = site
        self._unused = random.sample(sorted(handles.items()), len(handles))
        self._numbers = itertools.count()
        self.ending, self._closed = threading.Event(), threading.Event()
        self.reading = threading.Event()
        self.reading.set()
        self._threads = ThreadPoolExecutor(CLIENTS + 2)
        self._clients = [self._threads.submit(self._request) for _ in range(CLIENTS)]
        self._readers = [self._threads.submit(self._read, g) for g in (site.giver, site.taker)]

    def _call(self, nodes, request, accepted=(Response.OK,)):
        while not self._closed.is_set():
            with suppress(OSError), closing(random.choice(nodes).dial()) as client:
                client.socket.settimeout(2 * FAILOVER_S)
                answer = client.call(request)
                if answer.code in accepted:
                    return answer
                doubtful = answer.fields.get("reason") == "unconfirmed"
                assert doubtful or answer.code in (Response.UNAVAILABLE, Response.NO_TOPIC), answer
            time.sleep(0.05)
        raise TimeoutError(f"no answer to {request}")

    def _schedule_near(self, nodes, key):
        body = f"near-{next(self._numbers)}".encode()
        properties = {"DUE_KEY": key, "DUE_ID": body.decode(), "DUE_IF_PENDING": "keep"}
        due_ms = now_ms() + random.randrange(1500)
        self._call(nodes, requests.send(TOPIC, body, TIMER_DELIVER_MS=due_ms, **properties))
        self.to_fire.add(body)

    def _request(self):
        nodes = list(self._site.hosts)
        while not self.ending.wait(0.02):
            self._schedule_near(nodes, f"order-{random.randrange(1000)}-{next(self._numbers)}")
            if len(self._unused) < len(self.pending) // 2:
                continue
            key, handle = self._unused.pop()
            shown = self._call(nodes, control.show(TOPIC, key=key))
            assert control.decode_listed(shown.body)[0].handle == handle
            by_key = control.cancel(TOPIC, key)
            self._call(nodes, random.choice([by_key, control.recall(TOPIC, handle)]))
            self.pending.remove(key.encode())
            self._schedule_near(nodes, key)

    def _read(self, group):
        offset = 0
        while not self._closed.wait(0.05):
            if not self.reading.is_set():
                continue
            pull = requests.pull(TOPIC, offset, group=READERS, commit=offset, count=1024)
            for record in decode_records(self._call(group.nodes, pull, PULL_CODES).body):
                assert min(record.store_ms, now_ms()) >= record.due_ms, "early"
                assert record.offset == offset
                self.fired[group, offset] = record.body
                offset += 1

    def finish(self):
        self.ending.set()
        for client in self._clients:
            client.result(4 * PATIENCE_S)

    def check(self, master):
        client = master.client()
        trust.prove(client, SECRET).ok()

        def has_read_all():
            for reader in self._readers:
                if reader.done():
                    reader.result()
            end = client.max_offset(TOPIC)
            near = control.counts(client, TOPIC, [now_ms() + DAY // 2])[0]
            return (
                not near
                and len(self.fired) >= len(self.to_fire)
                and (not end or (self._site.taker, end - 1) in self.fired)
            )

        wait_for(has_read_all, "the near timers to fire and be read")
        assert Counter(self.fired.values()) == Counter(self.to_fire)
        listed = control.listed(client, TOPIC, bodies="true", limit=1000)
        assert Counter(timer.record.body for timer in listed) == Counter(
            self.pending | self.unkeyed
        )

    def close(self):
        self.ending.set()
        self._closed.set()
        self._threads.shutdown()


def own_progress(master):
    place = master.place()
    [own] = (g for g in place["moves"]["groups"] if g["brokerName"] == place["brokerName"])
    return own


def await_batches(giver):
    wait_for(lambda: own_progress(giver)["given"] > 20, "some batches")
    assert own_progress(giver)["topicsLeft"], "the move has ended before its fault"


# Each holds the move at one step.


def being_planned(site, load, giver, taker):
    pass


def given_but_not_committed(site, load, giver, taker):
    """The batch before is forgotten in the same commit, so that is not committed either."""
    await_batches(giver)
    site.giver.others(giver)[0].freeze()


def committed_but_not_sent(site, load, giver, taker):
    await_batches(giver)
    site.switch.mute(site.on(site.giver), site.on(site.taker))


def taken_but_not_committed(site, load, giver, taker):
    await_batches(giver)
    site.taker.others(taker)[0].freeze()


def taken_but_not_acknowledged(site, load, giver, taker):
    """The acknowledgement waits for the slave, and its way is cut meanwhile."""
    taken_but_not_committed(site, load, giver, taker)
    time.sleep(FAILOVER_S / 10)
    site.switch.mute(site.on(site.taker), site.on(site.giver))
    site.taker.others(taker)[0].thaw()


def moving_timers_without_keys(site, load, giver, taker):
    wait_for(lambda: not own_progress(giver)["topicsLeft"], "the keys to move", 10 * PATIENCE_S)
    site.taker.others(taker)[0].freeze()
    assert own_progress(giver)["pending"], "the move has ended before its fault"


def waiting_for_consumers(site, load, giver, taker):
    load.reading.clear()
    wait_for(lambda: "to consume" in own_progress(giver).get("waitsFor", ""), "it", 10 * PATIENCE_S)


STEPS = [
    being_planned,
    given_but_not_committed,
    committed_but_not_sent,
    taken_but_not_committed,
    taken_but_not_acknowledged,
    moving_timers_without_keys,
    waiting_for_consumers,
]
QUICK = (taken_but_not_acknowledged, "kill", "giver")
CASES = [
    pytest.param(*QUICK, 1000, id="small"),
    *(
        pytest.param(step, fault, side, 5000, marks=pytest.mark.long, id=f"{step.__name__}-{name}")
        for step, fault, side in itertools.product(STEPS, ("kill", "cut"), ("giver", "taker"))
        for name in [f"{fault}-{side}"]
    ),
]


@pytest.fixture
def site(switch, start_etcd, new_group, tmp_path):
    (tmp_path / "secret").write_text(SECRET)
    made = Site(switch, start_etcd, new_group, tmp_path / "secret")
    yield made
    made.heal()


@pytest.mark.parametrize(("step", "fault", "side", "count"), CASES)
def test_a_drain_loses_and_doubles_nothing_at_whatever_step_it_is_struck(
    site, step, fault, side, count
):
    giver = site.start(site.giver)
    client = giver.client()
    trust.prove(client, SECRET).ok()
    client.create_topic(TOPIC)
    keys = [f"order-{number}" for number in range(count)]
    send_in_batches(
        client, TOPIC, ((k.encode(), {"DUE_KEY": k, "TIMER_DELAY_MS": DAY}) for k in keys)
    )
    listed = control.listed(client, TOPIC, limit=1000)
    handles = {timer.record.properties["DUE_KEY"]: timer.handle for timer in listed}
    unkeyed = {f"no-key-{number}".encode() for number in range(count)}
    send_in_batches(client, TOPIC, ((body, {"TIMER_DELAY_MS": DAY}) for body in unkeyed))
    taker = site.start(site.taker)

    with closing(Load(site, handles, unkeyed)) as load:
        wait_for(lambda: load.fired, "the load to begin")
        giver.command(Request.DUE_DRAIN, brokerName="giver").ok()
        step(site, load, giver, taker)
        time.sleep(FAILOVER_S / 10)
        victim = giver if side == "giver" else taker
        if fault == "kill":
            victim.kill()
        else:
            site.switch.cut([site.hosts[victim]])
        for node in site.hosts:
            if node.frozen:
                node.thaw()
        getattr(site, side).master(other_than=victim)
        site.heal()
        load.reading.set()

        def has_left():
            moves = site.taker.master().place()["moves"]
            return not moves["active"] and moves["groups"][0]["state"] == "drained"

        wait_for(has_left, "the drain to end", 10 * PATIENCE_S)
        load.finish()
        assert site.giver.master().place()["pending"] == 0
        master = site.taker.settle()
        load.check(master)
        load.check(site.taker.switch_over(site.taker.others(master)[0]))
