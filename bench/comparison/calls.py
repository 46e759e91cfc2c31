"""The rows about libduemq's own calls while a broker fails."""

import signal
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from comparison.group import WAIT_S, place
from comparison.systems import MeasurementError
from comparison.trial import Copies, Figure, Row, Trial, percentiles


def deadlines(trial: Trial) -> list[Figure]:
    server = trial.server
    [spread] = trial.call("failures", "deadlines", server.address, server.pid, trial.count(100_000))
    return percentiles(spread, "p50", "p99", "max", of=spread["name"])


def tail(trial: Trial, fault: signal.Signals) -> Iterator[Figure]:
    assert trial.group
    with closing(trial.group.start_neighbour("broker-b")) as spare:
        deadline = time.monotonic() + WAIT_S
        while not all(place(node).get("others") for node in (*trial.group.nodes, spare)):
            if time.monotonic() > deadline:
                raise MeasurementError(f"the groups have not met:\n{spare.last_words}")
            time.sleep(0.1)
        time.sleep(2)  # for each to hear of the other's topics
        addresses = f"{trial.server.address};{spare.address}"
        for spread in trial.call("failures", "tail", addresses, trial.server.pid, int(fault)):
            yield from percentiles(spread, "p50", "p99", "p99.9", "max", of=spread["name"])
            yield Figure(f"{spread['name']} failed", spread["failed"], is_fault=True)


_row = partial(Row, warm=False, alone=True)

CALL_ROWS = (
    _row("deadlines", "100,000 calls time out", deadlines),
    _row(
        "dead",
        "Sends, as the first tier is killed",
        partial(tail, fault=signal.SIGKILL),
        copies=Copies.THREE,
    ),
    _row(
        "hung",
        "Sends, as the first tier hangs",
        partial(tail, fault=signal.SIGSTOP),
        copies=Copies.THREE,
    ),
)
