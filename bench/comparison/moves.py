"""The row about moving keys: a second broker group is added under load, takes its share, and then
takes everything. Each group is one node, since all share this machine."""

import json
import random
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from comparison import remoting
from comparison.group import place
from comparison.systems import DIES_WITH_PARENT, LOOPBACK, MeasurementError, Server
from comparison.trial import Copies, Figure, Row, Trial
from comparison.watch import MB, Watch

TOPIC = "orders"
BODY = "x" * 256
DAY_MS = 24 * 3600 * 1000
REQUEST_RATE = 2000
CONNECTIONS = 64  # since a request that waits holds up those behind it
SETTLE_S = 3  # for the last near timers to fire


def _key(number: int) -> str:
    """Keys are in no order of their due times, which is the slow case."""
    return f"order-{number * 2654435761 % 2**32:08x}"


def _duectl(trial: Trial, server: Server, *arguments: str) -> list[str]:
    duectl = str(trial.duebench.with_name("duectl"))
    return [*DIES_WITH_PARENT, duectl, "-n", server.address, *arguments]


def _load(trial: Trial, count: int) -> None:
    command = _duectl(trial, trial.server, "timer", "import", "--topic", TOPIC)
    first_ms = round(time.time() * 1000) + DAY_MS
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
    ) as duectl:
        assert duectl.stdin
        for number in range(count):
            due_ms = first_ms + random.randrange(3 * DAY_MS)
            duectl.stdin.write(f'{{"key":"{_key(number)}","body":"{BODY}","dueMs":{due_ms}}}\n')
    if duectl.returncode:
        raise MeasurementError("duectl timer import failed")
    trial.server.wait_until_quiet()


class Traffic:
    """Moves, cancels and near timers at a steady rate. Each request's time counts from when it
    should have been sent."""

    def __init__(self, server: Server, count: int) -> None:
        self.waits_s: list[float] = []
        self.cancelled = self.near = self.refused = 0
        self._keys = iter(range(count))
        address = (LOOPBACK, int(server.address.rpartition(":")[2]))
        self._sockets = [socket.create_connection(address) for _ in range(CONNECTIONS)]
        for each in self._sockets:
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._sent = 0
        self._ending = threading.Event()
        self._started_s = time.monotonic()
        self._threads = ThreadPoolExecutor(1 + CONNECTIONS)
        self._sender = self._threads.submit(self._send)
        self._receivers = [self._threads.submit(self._receive, each) for each in self._sockets]

    def _next_request(self) -> tuple[int, dict[str, object]]:
        kind = self._sent % 3
        number = next(self._keys, None) if kind else None
        if number is None:
            self.near += 1
            properties = f"DUE_KEY\1{_key(self._sent)}-near\2TIMER_DELAY_MS\0011000\2"
        elif kind == 1:
            return remoting.TIMER_MOVE, {"topic": TOPIC, "key": _key(number), "delayMs": DAY_MS}
        else:
            self.cancelled += 1
            properties = f"DUE_CANCEL\1{_key(number)}\2"
        fields = {"a": "bench", "b": TOPIC, "e": 0, "f": 0, "g": 1, "h": 0, "i": properties}
        return remoting.SEND_V2, fields

    def _send(self) -> None:
        while not self._ending.wait(0.001):
            while self._sent < (time.monotonic() - self._started_s) * REQUEST_RATE:
                code, fields = self._next_request()
                texts = {name: str(value) for name, value in fields.items()}
                head = {"code": code, "flag": 0, "opaque": self._sent, "extFields": texts}
                header = json.dumps(head).encode()
                sizes = remoting.SIZES.pack(4 + len(header) + 1, len(header))
                self._sockets[self._sent % CONNECTIONS].sendall(sizes + header + b"x")
                self._sent += 1

    def _receive(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as stream:
            while sizes := stream.read(remoting.SIZES.size):
                size, header_size = remoting.SIZES.unpack(sizes)
                head = json.loads(stream.read(size - 4)[:header_size])
                planned_s = self._started_s + head["opaque"] / REQUEST_RATE
                self.waits_s.append(time.monotonic() - planned_s)
                if head["code"] != 0:
                    self.refused += 1
                    if self.refused.bit_count() == 1:
                        print(f"refusal {self.refused}: {head.get('remark')}", file=sys.stderr)

    def close(self) -> None:
        self._ending.set()
        self._sender.result()
        while len(self.waits_s) < self._sent and not any(each.done() for each in self._receivers):
            time.sleep(0.01)
        for each in self._sockets:
            each.shutdown(socket.SHUT_RDWR)
            each.close()
        self._threads.shutdown()


def _time(trial: Trial, server: Server, traffic: Traffic, *command: str) -> Iterator[Figure]:
    first, started_s = len(traffic.waits_s), time.monotonic()
    done = subprocess.run(
        _duectl(trial, server, "cluster", *command, "--json"), stdout=subprocess.PIPE, check=False
    )
    elapsed_s = time.monotonic() - started_s
    if done.returncode:
        raise MeasurementError(f"duectl cluster {command[0]} failed")
    waits_ms = sorted(1000 * wait_s for wait_s in traffic.waits_s[first:])
    yield Figure(f"{command[0]}: timers moved", json.loads(done.stdout)["moved"] / elapsed_s, "/s")
    yield Figure(f"{command[0]}: request p99", waits_ms[len(waits_ms) * 99 // 100], "ms")
    yield Figure(f"{command[0]}: slowest request", waits_ms[-1], "ms")


def _finished(server: Server) -> int:
    return int(json.loads(server.call(remoting.STATUS).body)["timers"]["finished"])


def moves(trial: Trial) -> Iterator[Figure]:
    assert trial.group
    old = trial.server
    for node in trial.group.nodes:
        if node is not old:
            node.close()
    trial.group.settle()
    count = trial.count(10_000_000)
    _load(trial, count)

    with closing(trial.group.start_neighbour("added")) as new:
        while not place(new).get("serving") or not place(old).get("others"):
            time.sleep(0.1)
        with closing(Watch(old)) as giver, closing(Watch(new)) as taker:
            with closing(Traffic(new, count)) as traffic:
                yield from _time(trial, new, traffic, "rebalance")
                yield from _time(trial, new, traffic, "drain", place(old)["brokerName"])
            time.sleep(SETTLE_S)
        for name, watch in (("giver", giver), ("taker", taker)):
            peak = max(sample.peak_resident_bytes for sample in watch.samples)
            yield Figure(f"the {name}'s peak resident memory", peak / MB, "MB")
        fault = Figure("", 0, is_fault=True)
        fired = _finished(old) + _finished(new)
        yield replace(fault, name="refused", value=traffic.refused)
        yield replace(fault, name="near timers lost or twice", value=abs(fired - traffic.near))
        miscount = abs(place(new)["pending"] - count + traffic.cancelled)
        yield replace(fault, name="far timers lost or twice", value=miscount)


MOVE_ROWS = (
    Row(
        "moves",
        "A rebalance and a drain of 10 million keyed timers",
        moves,
        warm=False,
        by_default=False,
        alone=True,
        flags=("--min-in-sync=1",),
        copies=Copies.THREE,
    ),
)
