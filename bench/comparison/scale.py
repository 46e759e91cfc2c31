"""The rows that load DueMQ far beyond its memory. Each watches a broker of its own."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from comparison import backlog, rows
from comparison.limit import share_of_limit
from comparison.syncs import Syncs
from comparison.systems import CLAIM_COUNT, MeasurementError
from comparison.trial import IN_BATCHES, Figure, Row, Trial, duration, faults, percentiles
from comparison.watch import MB, Watch

SWEEP_TIMEOUT_S = 150
SWEPT_SHARE = 0.05  # of the timer files at their largest


def _span_options(trial: Trial, count: int, filler: int = 0) -> list[str]:
    """For `count` timers that fall due over the minute after they have been loaded."""
    lead_s = trial.lead_s or 2 * trial.batched_load_s(count * (1 + filler)) + 5
    return [
        f"--count={count}",
        f"--filler={filler}",
        f"--lead={duration(lead_s)}",
        f"--spread={duration(trial.seconds(60))}",
        *IN_BATCHES,
    ]


def large_schedule(trial: Trial, _: Watch) -> Iterator[Figure]:
    return rows.schedule(trial, 10_000_000)


def large_burst(trial: Trial, _: Watch) -> Iterator[Figure]:
    count = trial.count(5_000_000)
    options = f"--count={count}", "--neighbour=1000", f"--pull={CLAIM_COUNT}", *IN_BATCHES
    load_s = 1.5 * trial.batched_load_s(count)
    report = trial.with_lead(load_s, lambda lead: trial.run("burst", lead, *options))
    return rows.burst_figures(report)


def keys(trial: Trial, _: Watch, full_count: int, ids: bool = False) -> Iterator[Figure]:
    sample = trial.count(2_000_000)
    unkeyed = trial.run("schedule", f"--count={sample}")
    yield Figure("scheduling without keys", unkeyed["sendRate"], "/s")
    yield from faults(unkeyed, of="without keys:")

    def beside_unkeyed(name: str, rate: float) -> Iterator[Figure]:
        yield Figure(name, rate, "/s")
        yield Figure(f"{name}, share", 100 * rate / unkeyed["sendRate"], "%")

    count = f"--count={trial.count(full_count)}"
    report = trial.run("keys", count, f"--changes={sample}", "--timeout=3m")
    yield from beside_unkeyed("scheduling by key", report["sendRate"])
    yield from beside_unkeyed("cancelling by key", report["cancelRate"])
    yield from share_of_limit(trial, report["sendRate"], of="scheduling by key:")
    yield from faults(report, "miscounted")
    if ids:
        report = trial.run("keys", count, "--changes=0", "--ids")
        yield from beside_unkeyed("with resend ids too", report["sendRate"])
        yield from faults(report, of="with ids:")


def window(trial: Trial, _: Watch) -> Iterator[Figure]:
    report = trial.run("window", *_span_options(trial, trial.count(20_000_000)), "--timeout=3m")
    yield Figure("pending at once", report["pendingAtOnce"])
    yield Figure("delivered", report["delivered"])
    if "heldRate" in report:
        yield Figure("delivery", report["heldRate"], "/s")
    yield from percentiles(report["latenessMs"], "p50", "p99", "max", of="lateness")
    yield from faults(report, "lost", "outOfOrder")


def cancel(trial: Trial, watch: Watch) -> Iterator[Figure]:
    options = f"--count={trial.count(10_000_000)}", f"--spread={duration(trial.seconds(20))}"
    report = trial.run("cancel", *options, "--timeout=3m")
    yield Figure("scheduling with keys", report["sendRate"], "/s")
    yield Figure("cancelling by key", report["cancelRate"], "/s")
    yield Figure("survivors delivered", report["delivered"])
    yield from percentiles(report["latenessMs"], "p50", "p99", "max", of="their lateness")
    yield from faults(report, "lost", "unwanted", "miscounted")

    loaded = watch.nearest(report["loadedAtMs"] / 1000).timer_bytes
    largest = max(sample.timer_bytes for sample in watch.samples)
    yield Figure("timer files when loaded", loaded / MB, "MB")
    yield Figure("timer files at their largest", largest / MB, "MB")
    started = time.monotonic()
    deadline = started + SWEEP_TIMEOUT_S
    while (left := watch.sample().timer_bytes) > largest * SWEPT_SHARE:
        if time.monotonic() > deadline:
            break
        time.sleep(1)
    yield Figure("timer files afterwards", left / MB, "MB")
    yield Figure("waited for that", time.monotonic() - started, "s")


def topics(trial: Trial, _: Watch) -> Iterator[Figure]:
    options = f"--count={trial.count(1_000_000)}", f"--duration={duration(trial.seconds(15))}"
    many = trial.count(10_000)
    for name, shape in (
        ("one topic:", ["--topics=1", "--queues=4"]),
        (f"{many:,} topics:", [f"--topics={many}"]),
    ):
        report = trial.run("topics", *options, *shape)
        yield Figure(f"{name} scheduling", report["sendRate"], "/s")
        yield from percentiles(report["latenessMs"], "p50", "p99", "max", of=f"{name} lateness")
        yield from faults(report, of=name)


def cold(trial: Trial, _: Watch) -> Iterator[Figure]:
    options = _span_options(trial, trial.count(1_000_000), filler=3)
    report = trial.run("cold", *options)
    yield from percentiles(report["latenessMs"], "p50", "p99", "max", of="warm: lateness")
    yield from faults(report, of="warm:")

    report = trial.run_through_kill("cold", *options, cold=True)
    yield from percentiles(report["latenessMs"], "p50", "p99", "max", of="cold: lateness")
    yield Figure("cold: back before the first by", report["headStartMs"] / 1000, "s")
    yield from faults(report, of="cold:")


def fairness(trial: Trial, _: Watch) -> Iterator[Figure]:
    for_a_while = f"--duration={duration(trial.seconds(15))}"
    large, keyed = trial.count(500), trial.count(3_000_000)
    for name, workload, load_s, *options in (
        ("repeats:", "fair-repeats", 1, f"--count={trial.count(20_000)}", for_a_while),
        ("4 MB timers:", "fair-large", large / 50, f"--count={large}"),
        ("keyed timers:", "fair-keyed", keyed / 150_000, f"--count={keyed}", *IN_BATCHES),
        ("keyed sends:", "fair-sends", None, for_a_while),
    ):
        run = partial(trial.run, workload, *options)
        syncs = Syncs(trial.server)
        report = run() if load_s is None else trial.with_lead(load_s, run)
        yield Figure(f"{name} the busy topic", report["busyRate"], "/s")
        yield from percentiles(report["sendMs"], "p99", "max", of=f"{name} others' sends")
        yield from percentiles(report["cancelMs"], "p99", "max", of=f"{name} others' cancels")
        yield from percentiles(report["latenessMs"], "p99", "max", of=f"{name} others' lateness")
        yield Figure(f"{name} slowest sync, at most", syncs.bound_ms(), "ms")
        yield from faults(report, of=name)


def _row(
    name: str, title: str, measure: Callable[[Trial, Watch], Iterator[Figure]], *flags: str
) -> Row:
    def watched(trial: Trial) -> Iterator[Figure]:
        try:
            with closing(Watch(trial.server)) as watch:
                yield from measure(trial, watch)
        except MeasurementError:
            yield from watch.peaks()  # they may be the reason
            raise
        yield from watch.peaks()

    return Row(name, title, watched, warm=False, alone=True, flags=flags)


def _backlog(name: str, title: str, count: int, *shape: str) -> Row:
    measure = partial(backlog.measure, full_count=count, shape=shape)
    return _row(name, title, measure, "--retention-size=1GB")


KEY_ROWS = (
    _row("keys-2m", "2 million keys", partial(keys, full_count=2_000_000, ids=True)),
    _row("keys-10m", "10 million keys", partial(keys, full_count=10_000_000)),
    _row("cancel", "10 million keys, 95% cancelled", cancel, "--checkpoint-interval=5s"),
)
SCALE_ROWS = (
    _row("schedule-10m", "Scheduling 10 million", large_schedule),
    _row("burst-5m", "5 million due at once", large_burst),
    _backlog("backlog", "100 million pending over a year", 100_000_000),
    _backlog("billion", "A billion small timers", 1_000_000_000, "--keyed=0", "--bare"),
    _backlog("keys-200m", "200 million with keys", 200_000_000, "--keyed=1", "--bare"),
    _row("window", "20 million due within one minute", window),
    _row("topics", "Many topics", topics),
    _row("cold", "Thinly written, and read cold", cold),
)
FAIRNESS_ROWS = (_row("fairness", "Beside a topic that overloads", fairness),)
