"""What DueMQ aims for, and whether a set of results reaches it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from statistics import median

from comparison.results import Measurement, Results
from comparison.systems import DUEMQ, GROUP, REDIS, ROCKETMQ, ROCKETMQ_100MS, ROCKETMQ_ROCKSDB

BUDGET_MB = 512


@dataclass(frozen=True)
class Target:
    title: str
    row: str
    figure: str
    bound: float
    unit: str = ""
    at_least: bool = False
    peer: str = ""  # if any, the bound is on the ratio to this system's figure
    peer_row: str = ""  # if not the same row
    every_run: bool = False  # the highest run counts, and not the median
    system: str = DUEMQ

    def runs(self, results: Results) -> list[Measurement]:
        return results.runs(self.row, self.system)

    def value(self, results: Results) -> float | None:
        own = results.values(self.row, self.system, self.figure)
        peers = results.values(self.peer_row or self.row, self.peer, self.figure)
        baseline = peers if self.peer else [1.0]
        if not own or not baseline or min(baseline) <= 0:
            return None
        if not self.every_run:
            return median(own) / median(baseline)
        if len(own) != len(baseline):
            return max(own) / min(baseline)
        return max(ours / theirs for ours, theirs in zip(own, baseline, strict=True))

    def verdict(self, results: Results) -> str:
        runs = self.runs(results)
        if any(figure.is_fault and figure.value for run in runs for figure in run.figures):
            return "missed: a check failed"
        if (value := self.value(results)) is None:
            return "not measured"
        for run in (*runs, *results.runs(self.peer_row)):
            if run.scale != 1:
                return f"not judged at scale {run.scale:g}"
        is_met = value >= self.bound if self.at_least else value <= self.bound
        return "met" if is_met else "missed"


_at_least = partial(Target, at_least=True)
_at_most = partial(Target, at_least=False)
_always_at_most = partial(Target, every_run=True)
_PULLABLE = "until all can be pulled"


def _keys(row: str, size: str) -> Iterator[Target]:
    for work in ("scheduling", "cancelling"):
        figure = f"{work} by key, share"
        title = f"{size} keys: {work}, as a share of the rate without keys"
        yield _at_least(title, row, figure, 75, "%")


def _pending(row: str, name: str, count: int) -> Iterator[Target]:
    yield _at_least(f"{name}: loaded", row, "loaded", count)
    yield _always_at_most(f"{name}: peak memory", row, "peak resident memory", BUDGET_MB, "MB")
    yield _at_most(f"{name}: near timers' p99 lateness", row, "lateness p99", 20, "ms")
    yield _at_most(f"{name}: firing after kill -9", row, "kill -9: fires after", 2, "s")


def _moves() -> Iterator[Target]:
    target = partial(Target, row="moves", system=GROUP)
    for phase in ("rebalance", "drain"):
        moved, p99 = f"{phase}: timers moved", f"{phase}: request p99"
        yield target(moved.capitalize(), figure=moved, bound=50_000, unit="/s", at_least=True)
        yield target(p99.capitalize(), figure=p99, bound=100, unit="ms")
    for node in ("giver", "taker"):
        peak = f"the {node}'s peak resident memory"
        yield target(f"Moving keys: {peak}", figure=peak, bound=BUDGET_MB, unit="MB")


TARGETS = (
    _at_least("Scheduling: rate", "schedule", "rate", 10, peer=ROCKETMQ),
    _at_most("Scheduling: CPU", "schedule", "broker CPU each", 1 / 20, peer=ROCKETMQ),
    *_keys("keys-2m", "2 million"),
    *_keys("keys-10m", "10 million"),
    _at_least("500,000 due at once: rate", "burst", _PULLABLE, 15, peer=ROCKETMQ_ROCKSDB),
    _at_least(
        "500,000 with keys due at once: rate",
        "burst-keyed",
        _PULLABLE,
        7.5,
        peer=ROCKETMQ_ROCKSDB,
        peer_row="burst",
    ),
    _at_most(
        "500,000 due at once: another topic's p99",
        "burst",
        "another topic's p99",
        1 / 200,
        peer=ROCKETMQ_ROCKSDB,
    ),
    _at_most(
        "5 million due at once: another topic's p99", "burst-5m", "another topic's p99", 20, "ms"
    ),
    _at_most("Lateness at 5,000/s: p50", "lateness", "p50", 1 / 100, peer=ROCKETMQ_100MS),
    _at_most("Lateness at 5,000/s: p99", "lateness", "p99", 1 / 50, peer=ROCKETMQ_100MS),
    _always_at_most("Lateness at 50,000/s: p99 in every run", "busy", "p99", 1 / 4, peer=REDIS),
    _at_least("Steady at 20,000/s: duration", "soak", "lasted", 1800, "s"),
    _always_at_most("Steady at 20,000/s: worst lateness", "soak", "worst lateness", 50, "ms"),
    _always_at_most("Steady at 20,000/s: slowest send", "soak", "slowest send", 50, "ms"),
    *(
        _at_most(f"Written for a timer of {delay}", f"life-{delay}", "written each", 1200, "bytes")
        for delay in ("15s", "2h", "30d", "1y")
    ),
    *_pending("billion", "A billion timers", 1_000_000_000),
    *_pending("keys-200m", "200 million keys", 200_000_000),
    *_moves(),
)
