"""The backlog rows: a year of timers, and what the broker can still do with them pending."""

import json
import random
import shutil
import signal
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median
from typing import Any

from comparison import remoting
from comparison.systems import MeasurementError, Server
from comparison.trial import IN_BATCHES, Figure, Trial, duration, faults, percentiles, say
from comparison.watch import MB, Watch

DAY_MS = 86_400_000
EDGE_DAYS = (1, 7, 30, 90, 180)
FLOW_S = 3  # of sends before the kill
FIRE_TIMEOUT_S = 120
PROBE_TOPIC = "compare-probe"
FREE_BYTES_MIN = 4 * 2**30  # for the merges that are under way, and the rest of the row


@dataclass(frozen=True)
class Backlog:
    topic: str
    pending: int


def _now_ms() -> int:
    return time.time_ns() // 1_000_000


@contextmanager
def _timed(times_ms: list[float]) -> Iterator[None]:
    started = time.monotonic()
    yield
    times_ms.append((time.monotonic() - started) * 1000)


def _due_times(page: bytes) -> Iterator[int]:
    """Of the timers in an answer to a list request."""
    at = 0
    while at < len(page):
        at += 2 + int.from_bytes(page[at : at + 2], "big")  # the handle
        due_ms, _, record_size = struct.unpack_from(">QII", page, at)
        at += 12 + record_size
        yield due_ms


def _lateness_while_inspecting(trial: Trial, backlog: Backlog, *options: str) -> Iterator[Figure]:
    """Each second, counts the whole backlog by time to come and lists a page from a random day."""
    count_ms: list[float] = []
    list_ms: list[float] = []
    wrong = 0
    with trial.launch("lateness", *options) as duebench:
        while not count_ms or duebench.poll() is None:
            next_s = time.monotonic() + 1
            edges = ",".join(str(_now_ms() + days * DAY_MS) for days in EDGE_DAYS)
            with _timed(count_ms):
                counts = trial.server.call(remoting.TIMER_COUNT, topic=backlog.topic, edges=edges)
            wrong += sum(json.loads(counts.body)["counts"]) != backlog.pending

            from_ms = _now_ms() + random.randrange(300 * DAY_MS)
            with _timed(list_ms):
                page = trial.server.call(remoting.TIMER_LIST, topic=backlog.topic, fromMs=from_ms)
            times = [from_ms, *_due_times(page.body)]
            wrong += times != sorted(times) or not (page.body or "cursor" in page.fields)
            time.sleep(max(next_s - time.monotonic(), 0))
        report = trial.collect(duebench)

    for name, times_ms in (("count", count_ms), ("list", list_ms)):
        yield Figure(f"{name} answered, median", median(times_ms), "ms")
        yield Figure(f"{name} answered, slowest", max(times_ms), "ms")
    yield Figure("wrong counts and lists", wrong, is_fault=True)
    yield from percentiles(report["latenessMs"], "p50", "p99", "max", of="lateness meanwhile")
    yield from faults(report, of="meanwhile:")


def _send_probe(server: Server, due_ms: int) -> None:
    properties = f"TIMER_DELIVER_MS\x01{due_ms}\x02"
    fields = {"a": "compare", "b": PROBE_TOPIC, "c": "TBW102", "i": properties}
    server.call(remoting.SEND_V2, b"probe", d=1, e=0, f=0, g=_now_ms(), h=0, **fields)


def _probes_fired(server: Server) -> int:
    return int(server.call(remoting.MAX_OFFSET, topic=PROBE_TOPIC, queueId=0).fields["offset"])


def _recovery(trial: Trial, backlog: Backlog) -> Iterator[Figure]:
    """Kills the broker under full load, and launches it again once a timer is overdue."""
    server = trial.server
    with trial.launch("schedule", "--count=1000000000", "--size=64", "--quiet"):
        time.sleep(trial.seconds(FLOW_S))
        due_ms = _now_ms() + 2000
        _send_probe(server, due_ms)
        log = json.loads(server.call(remoting.STATUS).body)["log"]
        server.close()
    if _now_ms() >= due_ms:
        raise MeasurementError("the timer that was to wait for the restart fell due too soon")
    time.sleep(max(due_ms - _now_ms(), 0) / 1000)
    yield Figure("kill -9: log to replay", (log["end"] - log["checkpointed"]) / MB, "MB")

    launched = time.monotonic()
    server.restart()
    _send_probe(server, _now_ms() + DAY_MS)
    accepted_s = time.monotonic() - launched
    while not (fired := _probes_fired(server)) and time.monotonic() < launched + FIRE_TIMEOUT_S:
        time.sleep(0.002)
    fired_s = time.monotonic() - launched

    yield Figure("kill -9: accepts after", accepted_s, "s")
    if fired:
        yield Figure("kill -9: fires after", fired_s, "s")
    (topic,) = json.loads(server.call(remoting.TOPICS, topic=backlog.topic).body)["topics"]
    off_by = abs(topic["timers"]["pending"] - backlog.pending) + abs(fired - 1)
    yield Figure("kill -9: lost or repeated", off_by, is_fault=True)


def _load(trial: Trial, count: int, shape: Sequence[str]) -> tuple[Any, str]:
    """duebench's report, and why the loading was cut short if it was."""
    options = f"--count={count}", f"--changes={trial.count(100_000)}", "--neighbour=1000"
    deadline_s = time.monotonic() + trial.time_limit_s
    reason = ""
    with trial.launch(
        "backlog", *options, *shape, *IN_BATCHES, "--commit", "--timeout=3m"
    ) as duebench:
        while duebench.poll() is None and not reason:
            time.sleep(0.5)
            if shutil.disk_usage(trial.server.data).free < FREE_BYTES_MIN:
                reason = f"the disk had under {FREE_BYTES_MIN >> 30} GB left"
            elif time.monotonic() > deadline_s:
                reason = f"the time limit of {trial.time_limit_s:g} s had passed"
        duebench.send_signal(signal.SIGUSR1)
        report = trial.collect(duebench)
    loaded = report["acknowledged"]
    return report, f"loading stopped at {loaded:,} of {count:,}: {reason}" * (loaded < count)


def measure(trial: Trial, watch: Watch, full_count: int, shape: Sequence[str]) -> Iterator[Figure]:
    report, shortfall = _load(trial, trial.count(full_count), shape)
    if shortfall:
        say(f"== {shortfall}. The row goes on with those")
    yield Figure("loaded", report["acknowledged"], note=shortfall)
    yield Figure("pending", report["pending"])
    yield Figure("rate in batches", report["sendRate"], "/s")
    if "firstRate" in report:
        yield Figure("first hundredth", report["firstRate"], "/s")
        yield Figure("last hundredth", report["lastRate"], "/s")
    yield from percentiles(report["neighbourLatenessMs"], "p99", "max", of="lateness while loading")
    if report["changeRate"]:
        yield Figure("cancels and moves", report["changeRate"], "/s")
    loaded = watch.sample()
    yield Figure("data folder when loaded", loaded.data_bytes / MB, "MB")
    yield Figure("timer files each", loaded.timer_bytes / max(report["pending"], 1), "bytes")
    yield from faults(report, "miscounted")
    backlog = Backlog(report["topic"], report["pending"])

    times = {"duration": 15, "delay-min": 2, "delay-max": 5}
    flow = [f"--{name}={duration(trial.seconds(full))}" for name, full in times.items()]
    flow.append("--commit")
    report = trial.run("lateness", *flow)
    yield from percentiles(report["latenessMs"], "p50", "p99", "max", of="lateness")
    yield from faults(report, of="lateness run:")
    try:
        yield from _lateness_while_inspecting(trial, backlog, *flow)
    except MeasurementError:
        yield from _recovery(trial, backlog)  # the backlog took too long to build to waste it
        raise
    yield from _recovery(trial, backlog)
