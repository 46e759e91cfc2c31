"""The rows about a group of three nodes. Each has a group of its own."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from comparison.group import WAIT_S, Group, place
from comparison.systems import MeasurementError, Server
from comparison.trial import FAULTS, IN_BATCHES, Copies, Figure, Row, Trial, duration, faults
from comparison.watch import MB

SWITCHOVERS = 5
COPY_TIMEOUT_S = 1800
WRITE_BYTES = 8 * MB


def failover(trial: Trial, _: Group) -> Iterator[Figure]:
    options = "--follow", "--neighbour=1000", "--settle=5s", f"--kill={trial.server.pid}"
    report = trial.burst(*options)
    if "killedAt" not in report:
        raise MeasurementError("the burst stalled before a third of it had fired")
    yield Figure("fired before it", 100 * report["killedAt"] / report["acknowledged"], "%")
    yield Figure("sends resume after", report["neighbourSendPauseMs"] / 1000, "s")
    yield Figure("firing resumes after", report["neighbourLatenessMs"]["max"] / 1000, "s")
    if "pullableMs" in report:
        yield Figure("all can be pulled after", report["pullableMs"] / 1000, "s")
    yield from faults(report, "lost", "twice")


def switchover(trial: Trial, group: Group) -> Iterator[Figure]:
    """The figures are the worst of several, each in the middle of a steady flow."""
    flow = "--follow", f"--duration={duration(trial.seconds(3) + 3)}", "--delay-min=100ms"
    duectl = [str(trial.duebench.with_name("duectl")), "cluster", "switchover"]
    reports = []
    for _ in range(trial.count(SWITCHOVERS)):
        trial.server = group.settle()
        with trial.launch("lateness", *flow, "--delay-max=1s") as duebench:
            time.sleep(trial.seconds(3))
            if subprocess.call([*duectl, "-n", trial.server.address], stdout=subprocess.DEVNULL):
                raise MeasurementError("duectl cluster switchover failed")
            reports.append(trial.collect(duebench))
        if reports[-1]["masterChanges"] != 1:
            raise MeasurementError("duebench did not see exactly one change of master")

    yield Figure("longest pause in sends", max(r["sendPauseMs"] for r in reports), "ms")
    yield Figure("latest timer", max(r["latenessMs"]["max"] for r in reports), "ms")
    yield from faults({key: sum(r[key] for r in reports) for key in FAULTS}, "lost", "twice")


def _disk_rate(folder: Path, size: int) -> float:
    """Bytes a second, of one file that is written from start to end and then synced."""
    block, path = os.urandom(WRITE_BYTES), folder / "probe"
    started = time.monotonic()
    with path.open("wb") as file:
        for offset in range(0, size, WRITE_BYTES):
            file.write(block[: size - offset])
        file.flush()
        os.fdatasync(file)
    elapsed_s = time.monotonic() - started
    path.unlink()
    return size / elapsed_s


def _join(slave: Server) -> tuple[float, int]:
    """The seconds from its launch until it is in sync, and the size of its snapshot."""
    started, size = time.monotonic(), 0
    slave.restart()
    while not (its := place(slave)).get("inSync"):
        if time.monotonic() > started + COPY_TIMEOUT_S:
            raise MeasurementError(f"the new slave is not in sync:\n{slave.last_words}")
        size = its.get("snapshot", {}).get("totalBytes", size)
        time.sleep(0.01)
    return time.monotonic() - started, size


def _missing(slave: Server, pending: int) -> int:
    """A slave is in sync once it has the log, and counts its timers only as it replays that."""
    deadline = time.monotonic() + WAIT_S
    while (counted := int(place(slave).get("pending", 0))) != pending:
        if time.monotonic() > deadline:
            break
        time.sleep(0.1)
    return abs(pending - counted)


def copy(trial: Trial, group: Group) -> Iterator[Figure]:
    slave = next(node for node in group.nodes if node is not trial.server)
    slave.close()
    shutil.rmtree(slave.data)
    group.settle()
    count = trial.count(10_000_000)
    report = trial.run(
        "schedule", f"--count={count}", "--delay-min=2h", "--delay-max=1y", *IN_BATCHES
    )
    os.sync()

    joined_s, size = _join(slave)
    yield Figure("in sync after", joined_s, "s")
    missing = _missing(slave, place(trial.server)["pending"])
    yield from faults({**report, "lost": missing}, "lost")
    if not size:
        raise MeasurementError("the copy was over too soon to learn its size; raise --scale")

    os.sync()
    disk_rate = _disk_rate(group.folder, size)
    yield Figure("snapshot", size / MB, "MB")
    yield Figure("copied at", size / joined_s / MB, "MB/s")
    yield Figure("the disk writes and syncs at", disk_rate / MB, "MB/s")
    yield Figure("copy / disk", 100 * size / joined_s / disk_rate, "%")


def _row(
    name: str, title: str, measure: Callable[[Trial, Group], Iterator[Figure]], *flags: str
) -> Row:
    def with_group(trial: Trial) -> Iterator[Figure]:
        assert trial.group
        return measure(trial, trial.group)

    return Row(name, title, with_group, alone=True, flags=flags, copies=Copies.THREE)


GROUP_ROWS = (
    _row("failover", "kill -9 of the master in a burst", failover),
    _row("switchover", "Switchover at 5,000/s", switchover),
    _row("copy", "A new slave", copy, "--snapshot-rate=0"),
)
