"""What a row is written with: a running system, duebench, and figures."""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from comparison.group import Group
from comparison.systems import CLAIM_COUNT, DIES_WITH_PARENT, Kind, MeasurementError, Server

LEAD_FACTOR = 1.25
IN_BATCHES = ("--batch=256", "--in-flight=8192")  # for a load that is not itself the measurement

# As duebench names them.
FAULTS = {
    "lost": "lost",
    "twice": "twice",
    "early": "early",
    "damaged": "damaged",
    "outOfOrder": "out of order",
    "unwanted": "unwanted deliveries",
    "miscounted": "miscounted",
}


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    is_fault: bool = False
    curve: tuple[tuple[float, float], ...] = ()  # for the row's plot
    note: str = ""  # shown below the table


class LeadError(MeasurementError):
    """Timers fell due while they were being loaded."""


@dataclass
class Trial:
    """One run of one system."""

    server: Server  # of a group, the master
    duebench: Path
    scale: float
    lead_s: float | None  # None: from the rate of sending
    time_limit_s: float = math.inf  # for a long row's load or flow
    send_rate: float | None = None  # known once warm
    group: Group | None = None

    @property
    def servers(self) -> list[Server]:
        return self.group.running if self.group else [self.server]

    def count(self, full: int) -> int:
        return max(round(full * self.scale), 1)

    def seconds(self, full: float) -> float:
        return max(full * self.scale, 1)

    @contextmanager
    def launch(self, workload: str, *options: str) -> Iterator[subprocess.Popen[str]]:
        # Topics are kept: deleting one would be work for the broker during the next row.
        command = [str(self.duebench), workload, "-n", self.server.address, "--json", "--keep"]
        if not self.server.system.is_java:  # whose timers fire by the second
            command.append("--settle=200ms")
        # Its last words are needed to tell a lead that was too short from other failures.
        has_lead = any(option.startswith("--lead") for option in options)
        if has_lead or not sys.stderr.isatty():
            command.append("--quiet")
        with subprocess.Popen(
            [*DIES_WITH_PARENT, *command, *self.server.system.options, *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if has_lead else None,
            text=True,
            env={**os.environ, "PGUSER": "postgres", "PGDATABASE": "postgres"},
        ) as duebench:
            try:
                yield duebench
            finally:
                duebench.kill()

    def collect(self, duebench: subprocess.Popen[str]) -> Any:
        output, errors = duebench.communicate()
        if self.group:
            self.server = self.group.master()
        if not self.server.running:
            raise MeasurementError(f"the broker exited:\n{self.server.last_words}")
        if not output:
            failure = LeadError if "raise --lead" in (errors or "") else MeasurementError
            raise failure(f"duebench exited with {duebench.returncode}\n{errors or ''}".strip())
        for server in self.servers:
            server.wait_until_quiet()
        return json.loads(output)

    def run(self, workload: str, *options: str) -> Any:
        with self.launch(workload, *options) as duebench:
            return self.collect(duebench)

    def run_through_kill(self, workload: str, *options: str, cold: bool = False) -> Any:
        """Restarts the broker as soon as duebench has killed it; if `cold`, with nothing cached."""
        server = self.server
        with self.launch(workload, *options, f"--kill={server.pid}") as duebench:
            while server.running and duebench.poll() is None:
                time.sleep(0.002)
            if not server.running:
                if cold:
                    server.evict_files()
                server.restart()
            return self.collect(duebench)

    def with_lead(self, load_s: float, run: Callable[[str], Any]) -> Any:
        """Calls `run` with the option --lead, for a load that should take `load_s`. The margin is
        small, so a load that overruns it is repeated once with twice the lead."""
        lead_s = self.lead_s or LEAD_FACTOR * load_s + (5 if self.server.system.is_java else 2)
        try:
            return run(f"--lead={duration(lead_s)}")
        except LeadError:
            if self.lead_s:
                raise
        say(f"== a lead of {lead_s:.1f} s was too short, so it is doubled")
        time.sleep(1)  # for what was loaded to begin firing
        self.server.wait_until_quiet()
        return run(f"--lead={duration(2 * lead_s)}")

    def burst(self, *options: str, keyed: bool = False, restarts: bool = False) -> Any:
        """Half a million timers. With `restarts`, the broker is killed and launched again."""
        assert self.send_rate is not None
        count = self.count(500_000)
        run = self.run_through_kill if restarts else self.run
        options = (f"--count={count}", f"--pull={CLAIM_COUNT}", *["--keyed=1"] * keyed, *options)
        load_s = count / self.send_rate * (2 if keyed else 1)
        report = self.with_lead(load_s, lambda lead: run("burst", lead, *options))
        if not keyed:
            self.send_rate = report["sendRate"]
        return report

    def batched_load_s(self, count: int) -> float:
        """The time to load that many in batches, judged by a pilot of far timers."""
        pilot = self.run("schedule", f"--count={self.count(1_000_000)}", *IN_BATCHES)
        return count / float(pilot["sendRate"])

    def call(self, program: str, *arguments: object) -> list[Any]:
        """Runs one of bench/client, which prints lines of JSON."""
        command = [*DIES_WITH_PARENT, self.duebench.with_name(program), *arguments]
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE)
        if done.returncode:
            raise MeasurementError(f"{program} exited with {done.returncode}")
        return [json.loads(line) for line in done.stdout.splitlines()]

    def warm_up(self) -> None:
        """Learns the rate from 100,000 timers. Before, Java gets 50,000 that fire and are read."""
        if self.server.system.is_java:
            flow = "--rate=10000", f"--duration={duration(self.seconds(5))}"
            self.run("lateness", *flow, "--delay-min=1s", "--delay-max=2s")
        self.send_rate = self.run("schedule", f"--count={self.count(100_000)}")["sendRate"]


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    return f"{round(seconds * 1000)}ms"


def faults(report: Any, *shown: str, of: str = "") -> list[Figure]:
    """Those that the row is about, and any other that occurred."""
    return [
        Figure(f"{of} {name}".lstrip(), report[key], is_fault=True)
        for key, name in FAULTS.items()
        if key in shown or report[key]
    ]


def percentiles(spread: Any, *names: str, of: str = "") -> list[Figure]:
    return [Figure(f"{of} {name}".lstrip(), spread[name], "ms") for name in names if name in spread]


class Copies(Enum):
    """Whether a row is for a single broker, for a group, or for either."""

    ONE = auto()
    THREE = auto()
    ANY = auto()


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    measure: Callable[[Trial], Iterable[Figure]]
    warm: bool = True
    needs: Kind = Kind.DUEMQ
    alone: bool = False  # on a server of its own
    grpc: bool = False  # on a server that also speaks gRPC, which such rows share
    flags: tuple[str, ...] = ()  # for that broker
    copies: Copies = Copies.ONE
