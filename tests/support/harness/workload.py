"""A mixed load that carries on through faults, and writes down its history.

A producer runs many flows at once. Consumers read and commit as stock ones do, so after a fault
they read again from the last committed offset."""

import heapq
import itertools
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from harness import control, trust
from harness.broker import Broker
from harness.client import PIPELINE_DEPTH, PULL_CODES, Client
from harness.codes import Request, Response
from harness.flows import QUEUES, TOPIC, Clock, Flow, Flows
from harness.history import History, name_of
from harness.records import Record, decode_records
from harness.remoting import Frame
from harness.timing import MINUTE, PATIENCE_S, wait_for

GROUP = "checkers"
TICK_S = 0.02
COMMIT_INTERVAL_S = 0.3
# Flags under which checkpoints, loads, compactions and new log files are always under way.
BUSY = {
    "window": "500ms",
    "bucket": "100ms",
    "log_file_size": "64KB",
    "checkpoint_size": "64KB",
    "checkpoint_interval": "200ms",
}


def _is_unconfirmed(answer: Frame) -> bool:
    """It was forwarded, and says no more than a connection that breaks."""
    return answer.fields.get("reason") == "unconfirmed"


def _served(answer: Frame) -> Frame:
    if _is_unconfirmed(answer):
        raise ConnectionResetError(answer.remark)
    if answer.code == Response.UNAVAILABLE:
        raise ConnectionRefusedError(answer.remark)
    return answer.ok()


@contextmanager
def _operator(broker: Broker) -> Iterator[Client]:
    with closing(broker.dial()) as client:
        if path := broker.flags.get("secret_file"):
            trust.prove(client, Path(str(path)).read_text().strip()).ok()
        yield client


class Workload:
    """Starts `rate` flows a second on whichever of `brokers` serves, until `finish` or `close`.
    Most timers are due within `near_ms`. A request is in doubt after `timeout_s`."""

    def __init__(
        self,
        brokers: Sequence[Broker],
        *,
        rate: int = 300,
        near_ms: int = 2000,
        body_bytes: int = 100,
        timeout_s: float = PATIENCE_S,
    ) -> None:
        self.history = History()
        self.acknowledged = self.fired = 0
        self._brokers, self.rate, self._timeout_s = brokers, rate, timeout_s
        self.clock = Clock(brokers[0])
        self.flows = Flows(self.history, self.clock, near_ms, body_bytes)
        self.ending, self.closed = threading.Event(), threading.Event()
        self._threads = ThreadPoolExecutor(1 + QUEUES)
        self._producer = self._start(_Producer(self).serve)
        self._consumers = [self._start(_Consumer(self, queue).serve) for queue in range(QUEUES)]

    def await_progress(self, timeout_s: float = PATIENCE_S) -> None:
        """Until more requests have been acknowledged and more timers have been consumed."""
        acknowledged, fired = self.acknowledged, self.fired

        def progressed() -> bool:
            self._raise_failures()
            return self.acknowledged > acknowledged and self.fired > fired

        wait_for(progressed, "the load to make progress", timeout_s)

    def finish(self, broker: Broker) -> History:
        """Ends the load, lets the near timers fire, and audits `broker`."""
        self.ending.set()
        self._producer.result(2 * PATIENCE_S)
        with _operator(broker) as client:
            wait_for(
                lambda: control.counts(client, TOPIC, [broker.now_ms() + MINUTE])[0] == 0,
                "the near timers to fire",
                2 * PATIENCE_S,
            )
        self.close()
        self._raise_failures()
        self.audit(broker)
        print(self.history)
        return self.history

    def audit(self, broker: Broker) -> None:
        """Reads all that `broker` holds once more, and checks the history."""
        with _operator(broker) as client:
            for queue in range(QUEUES):
                self._read_again(client, queue)
            timers = control.listed(client, TOPIC, bodies="true", limit=1000)
            self.history.pending = {name_of(timer.record) for timer in timers}
            self.history.counts = client.topic(TOPIC)["timers"]
        self.history.check()

    def close(self) -> None:
        self.closed.set()
        self._threads.shutdown()

    def _start(self, serve: Callable[[Client], bool]) -> Future[None]:
        return self._threads.submit(self._keep_serving, serve)

    def _keep_serving(self, serve: Callable[[Client], bool]) -> None:
        """Tries one broker after another, until `serve` says that it is done."""
        for broker in itertools.cycle(self._brokers):
            with suppress(ConnectionError, TimeoutError), closing(broker.dial()) as client:
                client.socket.settimeout(self._timeout_s)
                # So that a request that was given up is not sent on by the kernel.
                no_linger = struct.pack("ii", 1, 0)
                client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
                if serve(client):
                    return
            if self.closed.wait(TICK_S):
                return

    def _raise_failures(self) -> None:
        for thread in (self._producer, *self._consumers):
            if thread.done():
                thread.result()

    def see(self, records: list[Record]) -> None:
        for record in records:
            record.received_ms = self.clock.furthest_ms()
            self.history.see(record)

    def _read_again(self, client: Client, queue: int) -> None:
        offset, end = 0, client.max_offset(TOPIC, queue)
        while offset < end:
            answer = client.pull(TOPIC, offset, queue, count=1024)
            assert answer.code in (Response.OK, Response.PULL_OFFSET_MOVED), answer
            self.see(decode_records(answer.body))
            offset = answer.number("nextBeginOffset")
        if (queue, end) in self.history.deliveries:
            self.history.blame("gone from its queue", (queue, end))


class _Producer:
    """Sends the steps of all flows that are due, a batch at a time."""

    def __init__(self, load: Workload) -> None:
        self._load = load
        self._steps: list[tuple[float, int, Frame, Flow]] = []  # a heap, by time
        self._numbers = itertools.count()
        self._begun_s = time.monotonic()

    def serve(self, client: Client) -> bool:
        load = self._load
        while self._steps or not load.ending.is_set():
            if load.closed.wait(TICK_S):
                break
            if not load.ending.is_set():
                self._begin_flows()
            if not self._play(client):
                return False
        return True

    def _begin_flows(self) -> None:
        """Those that an outage has missed are not made up for."""
        now_s, rate = time.monotonic(), self._load.rate
        count = int((now_s - self._begun_s) * rate)
        self._begun_s += count / rate
        for _ in range(min(count, PIPELINE_DEPTH // 2)):
            self._advance(self._load.flows.any(), None)

    def _advance(self, flow: Flow, answer: Frame | None) -> None:
        with suppress(StopIteration):
            pause_ms, request = flow.send(answer)
            due_s = time.monotonic() + pause_ms / 1000
            heapq.heappush(self._steps, (due_s, next(self._numbers), request, flow))

    def _play(self, client: Client) -> bool:
        """False after a refusal, since another node may serve."""
        refused = False
        batch: deque[tuple[Frame, Flow]] = deque()
        while self._steps and self._steps[0][0] <= time.monotonic() and len(batch) < PIPELINE_DEPTH:
            batch.append(heapq.heappop(self._steps)[2:])
        try:
            client.post(*(request for request, _ in batch))
            while batch:
                answer = client.answer(batch[0][0])
                refused |= answer.code == Response.UNAVAILABLE
                self._load.acknowledged += answer.code == Response.OK
                self._advance(batch.popleft()[1], None if _is_unconfirmed(answer) else answer)
        finally:
            for _, flow in batch:
                self._advance(flow, None)
        return not refused


class _Consumer:
    def __init__(self, load: Workload, queue: int) -> None:
        self._load, self._queue = load, queue
        self._place = {"consumerGroup": GROUP, "topic": TOPIC, "queueId": queue}
        self._committed = self._reached = 0

    def serve(self, client: Client) -> bool:
        offset, commit_s = self._resume(client), time.monotonic() + COMMIT_INTERVAL_S
        while not self._load.closed.is_set():
            answer = client.pull(TOPIC, offset, self._queue, group=GROUP, wait_ms=200, count=1024)
            if answer.code in (Response.UNAVAILABLE, Response.NO_TOPIC) or _is_unconfirmed(answer):
                return False
            assert answer.code in PULL_CODES, f"{answer}, for offset {offset}"
            records = decode_records(answer.body)
            self._load.see(records)
            self._load.fired += any(
                record.offset >= self._reached and "TIMER_DELIVER_MS" in record.properties
                for record in records
            )
            offset = answer.number("nextBeginOffset")
            self._reached = max(self._reached, offset)
            if time.monotonic() >= commit_s:
                _served(client.ask(Request.UPDATE_OFFSET, **self._place, commitOffset=offset))
                self._committed, commit_s = offset, time.monotonic() + COMMIT_INTERVAL_S
        return True

    def _resume(self, client: Client) -> int:
        answer = client.ask(Request.QUERY_OFFSET, **self._place, setZeroIfNotFound="false")
        unknown = answer.code in (Response.NO_OFFSET, Response.NO_TOPIC)
        offset = 0 if unknown else _served(answer).number("offset")
        if not self._committed <= offset <= self._reached:
            self._load.history.blame("wrong offset", (self._queue, self._committed, offset))
        return offset
