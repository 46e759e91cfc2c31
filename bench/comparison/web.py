"""The rows about the HTTP port and callbacks."""

import secrets
from collections.abc import Iterator
from functools import partial
from typing import Any

from comparison import usage
from comparison.limit import share_of_limit
from comparison.systems import LOOPBACK
from comparison.trial import Figure, Row, Trial, duration, faults, percentiles


def _statuses(report: Any) -> list[Figure]:
    return [
        Figure(key.replace("status", "status "), count)
        for key, count in report.items()
        if key.startswith("status") or (key == "broken" and count)
    ]


def _peak_memory(trial: Trial) -> Figure:
    return Figure("peak resident memory", usage.peak_resident_bytes(trial.server.pid) / 2**20, "MB")


def puts(trial: Trial) -> Iterator[Figure]:
    report = trial.run("http-put", f"--count={trial.count(200_000)}")
    yield Figure("over HTTP", report["putRate"], "/s")
    yield from share_of_limit(trial, report["putRate"], in_flight=128)
    yield Figure("on the main port", report["sendRate"], "/s")
    yield Figure("HTTP's share of that", 100 * report["putRate"] / report["sendRate"], "%")
    yield from _statuses(report)
    yield from faults(report)


def waiting(trial: Trial) -> Iterator[Figure]:
    times = f"--lead={duration(trial.seconds(3))}", f"--duration={duration(trial.seconds(5))}"
    report = trial.run("http-wait", f"--clients={trial.count(10_000)}", *times)
    yield Figure("receives that waited", report["waiting"])
    yield from percentiles(report["healthMs"], "p50", "max", of="/health/master")
    yield Figure("/health/master failed", report["healthFailed"])
    yield _peak_memory(trial)
    yield from _statuses(report)


def large(trial: Trial) -> Iterator[Figure]:
    clients = f"--clients={trial.count(180)}"
    report = trial.run("http-large", clients, f"--duration={duration(trial.seconds(5))}")
    yield _peak_memory(trial)
    yield Figure("reads", report["readRate"], "/s")
    yield from _statuses(report)


def callback(trial: Trial) -> Iterator[Figure]:
    server = trial.server
    port = server.port + 2  # after the HTTP port
    key, config = server.data.with_name("key"), server.data.with_name("callbacks.conf")
    key.write_text(secrets.token_hex(32))
    config.write_text(
        f"[duebench]\ntopic = duebench-callback\nurl = http://{LOOPBACK}:{port}/\n"
        f"secret-file = {key}\n"
    )
    server.system = server.system.with_defaults([f"--callbacks-file={config}"])
    server.restart()

    count = trial.count(100_000)
    lead = duration(trial.lead_s or 2 + count / 50_000)
    report = trial.run("callback", f"--count={count}", f"--lead={lead}", f"--listen-port={port}")
    yield Figure("rate", report["postRate"], "/s")
    yield Figure("posted within 20 s", report["posted"])
    yield Figure("posted again", report["postedAgain"])
    yield from faults(report)


_row = partial(Row, warm=False, alone=True)

HTTP_ROWS = (
    _row("http-put", "Keyed PUTs, 128 at once", puts),
    _row("http-wait", "10,000 receives wait", waiting),
    _row("http-large", "180 clients read one 4 MB timer", large),
    _row("callback", "A callback, with 100,000 due at once", callback),
)
