"""The rows of the comparison: what is done to a running system, and the figures that it gives."""

import operator
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from comparison import usage
from comparison.limit import share_of_limit
from comparison.syncs import Syncs
from comparison.systems import Kind, MeasurementError
from comparison.trial import Copies, Figure, Row, Trial, duration, faults, percentiles


def idle(trial: Trial) -> list[Figure]:
    server = trial.server
    # RocketMQ takes a whole core for its first ten seconds.
    time.sleep(trial.seconds(15) if server.system.is_java else 1)
    cores = server.cores_used(trial.seconds(5))
    is_broker = server.system.kind >= Kind.BROKER  # a database's start includes setting it up
    return [
        *[Figure("start", server.start_s, "s")] * is_broker,
        Figure("resident memory", usage.resident_bytes(server.pid) / 2**20, "MB"),
        Figure("CPU", 100 * cores, "% of a core"),
    ]


def _over_shares(times_ms: list[float]) -> tuple[tuple[float, float], ...]:
    """From duebench's times at each thousandth, the per cent of all that had come by each."""
    return tuple((time_ms, per_mille / 10) for per_mille, time_ms in enumerate(times_ms))


def lateness(trial: Trial, rate: int) -> Iterator[Figure]:
    syncs = Syncs(trial.server) if trial.server.system.kind is Kind.DUEMQ else None
    report = trial.run("lateness", f"--rate={rate}", f"--duration={duration(trial.seconds(15))}")
    if report["sendRate"] < 0.95 * rate:
        yield Figure("kept up only", report["sendRate"], "/s")
    median, *tail = percentiles(report["latenessMs"], "p50", "p99", "p99.9", "max")
    yield replace(median, curve=_over_shares(report["latenessCurveMs"]))
    yield from tail
    if syncs:
        yield Figure("sync p99, at most", syncs.bound_ms(0.99), "ms")
    yield from faults(report, "early")


def loading(trial: Trial) -> Iterator[Figure]:
    """These enter the window of 30 s during the flow, and the broker is gone before they fire."""
    trial.run("schedule", f"--count={trial.count(1_000_000)}", "--delay-min=40s", "--delay-max=41s")
    yield from lateness(trial, 50_000)


def burst_figures(report: Any) -> Iterator[Figure]:
    if "pullableRate" in report:
        yield Figure("until all can be pulled", report["pullableRate"], "/s")
    yield from percentiles(report["neighbourLatenessMs"], "p50", "p99", of="another topic's")
    yield from faults(report, "outOfOrder")


def burst(trial: Trial, keyed: bool = False) -> Iterator[Figure]:
    return burst_figures(trial.burst("--neighbour=1000", keyed=keyed))


def drain(trial: Trial) -> Iterator[Figure]:
    report = trial.burst("--read-during", "--neighbour=1000")
    if "heldRate" in report:
        curve = _over_shares(report["heldCurveMs"])
        yield Figure("until a consumer holds all", report["heldRate"], "/s", curve=curve)
    yield from percentiles(report["neighbourLatenessMs"], "p50", "p99", of="another topic's")
    yield from faults(report)


def _spent(trial: Trial) -> tuple[float, float, int]:
    """Seconds of CPU, those of the master's first thread, and bytes of disk so far. The first and
    the last cover all the nodes of a group."""
    return (
        sum(usage.cpu_seconds(server.pid) for server in trial.servers),
        usage.main_thread_cpu_seconds(trial.server.pid),
        sum(usage.disk_bytes(server.data) for server in trial.servers),
    )


def schedule(trial: Trial, full_count: int = 1_000_000) -> Iterator[Figure]:
    count = trial.count(full_count)
    before = _spent(trial)
    report = trial.run("schedule", f"--count={count}")
    cpu_s, loop_s, disk_bytes = map(operator.sub, _spent(trial), before)
    yield Figure("rate", report["sendRate"], "/s")
    yield from share_of_limit(trial, report["sendRate"])
    yield Figure("broker CPU each", cpu_s * 1e6 / count, "µs")
    if trial.server.system.kind is Kind.DUEMQ:
        yield Figure("of that, the event loop's", loop_s * 1e6 / count, "µs")
        yield Figure("of that, other threads'", (cpu_s - loop_s) * 1e6 / count, "µs")
    yield Figure("duebench's CPU each", report["ownCpuMs"] * 1000 / count, "µs")
    yield Figure("disk each", disk_bytes / count, "bytes")
    yield from faults(report)


def batches(trial: Trial) -> list[Figure]:
    [report] = trial.call("batches", trial.server.address, trial.count(2_000_000))
    trial.server.wait_until_quiet()
    rate = report["sendRate"]
    return [Figure("rate", rate, "/s"), *share_of_limit(trial, rate, in_flight=4096)]


def plain(trial: Trial) -> Iterator[Figure]:
    for size, body_bytes, count in (("256", 256, 500_000), ("4KB", 4096, 200_000)):
        report = trial.run("plain", f"--size={size}", f"--count={trial.count(count)}")
        if "heldRate" in report:
            yield Figure(f"bodies of {size}", report["heldRate"], "/s")
            yield from share_of_limit(
                trial, report["heldRate"], body_bytes=body_bytes, of=f"{size}:"
            )
        yield from faults(report, of=size)


def memory(trial: Trial) -> list[Figure]:
    step = trial.count(500_000)
    curve = [(0, trial.server.own_bytes() / 2**20)]
    for part in range(1, 5):
        trial.run("schedule", f"--count={step}")
        curve.append((part * step, trial.server.own_bytes() / 2**20))
    return [Figure(f"with {4 * step:,} pending", curve[-1][1], "MB", curve=tuple(curve))]


def kill(trial: Trial) -> list[Figure]:
    report = trial.burst("--settle=5s", restarts=True)
    if "killedAt" not in report:
        raise MeasurementError("the burst stalled before a third of it had fired")
    return [
        Figure("fired before it", 100 * report["killedAt"] / report["acknowledged"], "%"),
        Figure("back after", report["outageMs"] / 1000, "s"),
        *faults(report, "lost", "twice"),
    ]


_for_all = partial(Row, needs=Kind.DATABASE, copies=Copies.ANY)
_for_brokers = partial(Row, needs=Kind.BROKER, copies=Copies.ANY)

# In the order of running: a fresh process first, and last the row that cools the JIT again.
ROWS = (
    Row("idle", "Idle", idle, warm=False, needs=Kind.DATABASE),
    _for_all("lateness", "Lateness at 5,000/s", partial(lateness, rate=5_000)),
    _for_all("busy", "Lateness at 50,000/s", partial(lateness, rate=50_000)),
    Row(
        "loading",
        "Lateness at 50,000/s, while a big bucket loads",
        loading,
        warm=False,
        alone=True,
        flags=("--window=30s",),
    ),
    _for_brokers("burst", "500,000 due at once", burst),
    Row(
        "burst-keyed",
        "500,000 with keys due at once",
        partial(burst, keyed=True),
        copies=Copies.ANY,
    ),
    _for_all("drain", "500,000 due at once, read as they fire", drain),
    _for_all("schedule", "Scheduling 1 million", schedule),
    Row("batches", "Scheduling in batches from libduemq", batches, copies=Copies.ANY),
    _for_brokers("plain", "Send and consume with no delay", plain),
    Row("kill", "kill -9 in a burst", kill, needs=Kind.BROKER),
    Row("memory", "Memory", memory, warm=False, alone=True, needs=Kind.DATABASE),
)
