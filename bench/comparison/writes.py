"""The rows that count what DueMQ writes to the disk over the whole life of a timer."""

import ctypes
import json
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from comparison import remoting, usage
from comparison.systems import MeasurementError, Server
from comparison.trial import Figure, Row, Trial
from comparison.watch import TIMER_FILES

SHIFTED_CLOCK = Path(__file__).resolve().parents[2] / "tests/support/harness/shifted_clock.c"
HOUR_S = 3600
DAY_S = 24 * HOUR_S
FIRE_TIMEOUT_S = 120
QUIET_CORES = 0.3  # more than steady firing takes, and less than a compaction


def _finish_work(server: Server) -> int:
    """Returns all that this process has written."""
    server.wait_until_quiet(QUIET_CORES, over_s=1)
    return usage.written_bytes(server.pid)


def _skip_to(server: Server, shift_s: int) -> None:
    library, shift = (server.data.with_name(name) for name in ("clock.so", "clock-shift"))
    if not library.exists():
        flags = ["-O2", "-D_GNU_SOURCE", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, "-o", library, SHIFTED_CLOCK], check=True)
    server.stop()  # with a checkpoint, or its merges would be done again
    shift.write_bytes(ctypes.c_longlong(shift_s * 1000))
    server.restart({"LD_PRELOAD": str(library), "CLOCK_SHIFT_FILE": str(shift)})


def _await_firing(server: Server) -> None:
    deadline = time.monotonic() + FIRE_TIMEOUT_S
    while json.loads(server.call(remoting.STATUS).body)["timers"]["pending"]:
        if time.monotonic() > deadline:
            raise MeasurementError("the timers have not fired")
        time.sleep(0.2)


def life(trial: Trial, delay_s: int) -> Iterator[Figure]:
    """The clock halves the time that is left again and again, so that no move between buckets is
    skipped. Due times are spread over a tenth of the delay."""
    server, count = trial.server, trial.count(1_000_000)
    last_s = delay_s + delay_s // 10
    trial.run("schedule", f"--count={count}", f"--delay-min={delay_s}s", f"--delay-max={last_s}s")
    written = 0
    shifts_s = [delay_s - (delay_s >> n) for n in range(1, 32) if delay_s >> n > HOUR_S // 8]
    if shifts_s:
        shifts_s += range(delay_s, last_s, max((last_s - delay_s) // 20, HOUR_S // 8))
        shifts_s.append(last_s + 60)
    for shift_s in shifts_s:
        written += _finish_work(server)
        _skip_to(server, shift_s)
        if shift_s == shifts_s[0]:
            each = usage.disk_bytes(server.data, TIMER_FILES) / count
            yield Figure("timer files each", each, "bytes")
    _await_firing(server)
    yield Figure("written each", (written + _finish_work(server)) / count, "bytes")


WRITE_ROWS = tuple(
    Row(
        f"life-{name}",
        f"A delay of {name}",
        partial(life, delay_s=delay_s),
        warm=False,
        alone=True,
    )
    for name, delay_s in {"15s": 15, "2h": 2 * HOUR_S, "30d": 30 * DAY_S, "1y": 365 * DAY_S}.items()
)
