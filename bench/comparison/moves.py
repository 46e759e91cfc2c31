"""The row about moving keys: a second broker group is added under load, takes its share, and then
takes everything. Each group is one node, since all share this machine."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from comparison import remoting
from comparison.group import WAIT_S, place
from comparison.syncs import Syncs
from comparison.systems import DIES_WITH_PARENT, MeasurementError, Server
from comparison.trial import IN_BATCHES, Copies, Figure, Row, Trial, faults, percentiles
from comparison.watch import MB, Watch

HANDLE_ONE_IN = 50  # as in duebench
BEFORE_S = 3  # of requests while nothing moves


def _await(what: str, has_happened: Callable[[], object]) -> None:
    deadline = time.monotonic() + WAIT_S
    while not has_happened():
        if time.monotonic() > deadline:
            raise MeasurementError(f"waited in vain for {what}")
        time.sleep(0.05)


def _replaced(server: Server) -> int:
    return int(json.loads(server.call(remoting.STATUS).body)["timers"]["replaced"])


def _begin_phase(duebench: subprocess.Popen[str], name: str) -> None:
    if duebench.poll() is not None:
        raise MeasurementError(f"duebench exited with {duebench.returncode}")
    print(name, file=duebench.stdin, flush=True)


def _move(trial: Trial, duebench: subprocess.Popen[str], command: str, *names: str) -> Figure:
    duectl = [str(trial.duebench.with_name("duectl")), "-n", trial.server.address]
    _begin_phase(duebench, command)
    started_s = time.monotonic()
    done = subprocess.run(
        [*DIES_WITH_PARENT, *duectl, "cluster", command, *names, "--json"], stdout=subprocess.PIPE
    )
    elapsed_s = time.monotonic() - started_s
    if done.returncode:
        raise MeasurementError(f"duectl cluster {command} failed")
    return Figure(f"{command}: timers moved", json.loads(done.stdout)["moved"] / elapsed_s, "/s")


def _under_traffic(trial: Trial, old: Server, topic: str, count: int) -> Iterator[Figure]:
    new = trial.server
    options = f"--topic={topic}", f"--count={count}", f"--giver={old.address}"
    with trial.launch("traffic", *options, "--no-route", "--commit") as duebench:
        _await(
            "duebench to have its handles",
            lambda: _replaced(old) >= count // HANDLE_ONE_IN or duebench.poll() is not None,
        )
        old.wait_until_quiet()
        syncs = Syncs(old), Syncs(new)
        _begin_phase(duebench, "before")
        time.sleep(trial.seconds(BEFORE_S))
        yield _move(trial, duebench, "rebalance")
        yield _move(trial, duebench, "drain", place(old)["brokerName"])
        report = trial.collect(duebench)

    for phase in ("before", "rebalance", "drain"):
        yield from percentiles(report[f"{phase}Ms"], "p50", "p99", "max", of=f"{phase}: request")
    yield from percentiles(report["latenessMs"], "p99", "max", of="near timers' lateness")
    yield Figure("slowest sync, at most", max(each.bound_ms() for each in syncs), "ms")
    yield Figure("requests by an old handle", report["byHandle"])
    yield Figure("refused", report["refused"], is_fault=True)
    yield from faults(report, "lost", "twice", "early", of="near timers")
    miscount = abs(place(new)["pending"] - count + report["ended"]) + place(old)["pending"]
    yield Figure("far timers lost or twice", miscount, is_fault=True)


def moves(trial: Trial) -> Iterator[Figure]:
    assert trial.group
    old = trial.server
    for node in trial.group.nodes:
        if node is not old:
            node.close()
    trial.group.settle()
    count = trial.count(10_000_000)
    shape = "--size=256", "--keyed=1", "--changes=0", "--delay-min=1d", "--delay-max=4d"
    loaded = trial.run("backlog", f"--count={count}", *shape, *IN_BATCHES)
    yield from faults(loaded, of="loading:")

    with closing(trial.group.start_neighbour("added")) as new:
        _await("the groups to meet", lambda: place(new).get("serving") and place(old).get("others"))
        with closing(Watch(old)) as giver, closing(Watch(new)) as taker:
            at_new = replace(trial, server=new, group=None)
            yield from _under_traffic(at_new, old, loaded["topic"], count)
    for name, watch in (("giver", giver), ("taker", taker)):
        peak = max(sample.peak_resident_bytes for sample in watch.samples)
        yield Figure(f"the {name}'s peak resident memory", peak / MB, "MB")


MOVE_ROWS = (
    Row(
        "moves",
        "A rebalance and a drain of 10 million keyed timers",
        moves,
        warm=False,
        alone=True,
        flags=("--min-in-sync=1",),
        copies=Copies.THREE,
    ),
)
