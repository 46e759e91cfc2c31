"""The rows about gRPC. They share one start of each broker, which for RocketMQ has its proxy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from comparison import usage
from comparison.limit import share_of_limit
from comparison.systems import Kind
from comparison.trial import Figure, Row, Trial, duration, faults, percentiles

DELAY_MAX = "--delay-max=23h"  # RocketMQ's proxy refuses more than a day


def _run(trial: Trial, workload: str, *options: str) -> Any:
    port = trial.server.port + trial.server.system.grpc_port_offset
    return trial.run(workload, f"--grpc-port={port}", *options)


def _warm_up(trial: Trial) -> None:
    """Gives a JIT compiler 150,000 sends, two thirds of which are received and acknowledged."""
    if trial.send_rate is None and trial.server.system.is_java:
        count = f"--count={trial.count(50_000)}"
        _run(trial, "receive", count)
        trial.send_rate = _run(trial, "schedule", count, DELAY_MAX)["sendRate"]
        _run(trial, "lateness", "--rate=5000", f"--duration={duration(trial.seconds(10))}")


def lateness(trial: Trial) -> Iterator[Figure]:
    _warm_up(trial)
    report = _run(trial, "lateness", f"--duration={duration(trial.seconds(15))}")
    if report["sendRate"] < 0.95 * 5000:
        yield Figure("kept up only", report["sendRate"], "/s")
    yield from percentiles(report["latenessMs"], "p50", "p99", "p99.9", "max")
    yield from faults(report, "early")


def receive(trial: Trial) -> Iterator[Figure]:
    _warm_up(trial)
    report = _run(trial, "receive", f"--count={trial.count(100_000)}")
    if "receiveRate" in report:
        yield Figure("rate", report["receiveRate"], "/s")
    yield Figure("failed acknowledgements", report["acksFailed"], is_fault=True)
    yield from faults(report)


def schedule(trial: Trial) -> Iterator[Figure]:
    _warm_up(trial)
    count = trial.count(300_000)
    cpu_before = usage.cpu_seconds(trial.server.pid)
    report = _run(trial, "schedule", f"--count={count}", DELAY_MAX)
    cpu_s = usage.cpu_seconds(trial.server.pid) - cpu_before
    yield Figure("rate", report["sendRate"], "/s")
    yield from share_of_limit(trial, report["sendRate"])
    yield Figure("broker CPU each", cpu_s * 1e6 / count, "µs")
    yield from faults(report)


_row = partial(Row, warm=False, needs=Kind.BROKER, grpc=True)

GRPC_ROWS = (
    _row("grpc-lateness", "Lateness at 5,000/s over gRPC", lateness),
    _row("grpc-receive", "Receive and acknowledge over gRPC", receive),
    _row("grpc-schedule", "Scheduling over gRPC", schedule),
)
