"""The row that compares requests through a slave with requests to the master."""

from collections.abc import Iterator

from comparison.trial import Copies, Figure, Row, Trial, faults


def forwarded(trial: Trial) -> Iterator[Figure]:
    assert trial.group
    master = trial.group.settle()
    slave = next(node for node in trial.group.running if node is not master)
    count = f"--count={trial.count(300_000)}"
    kinds = (
        ("on the main port", "schedule", "sendRate"),
        ("over HTTP", "http-put", "putRate"),
        ("over gRPC", "schedule", "sendRate"),
    )
    for name, workload, key in kinds:
        rates = []
        for node in (master, slave):
            trial.server = node
            grpc = [f"--grpc-port={node.port}"] if name == "over gRPC" else []
            report = trial.run(workload, count, "--no-route", *grpc)
            rates.append(report[key])
            yield from faults(report, of=name)
        yield Figure(f"{name}, to the master", rates[0], "/s")
        yield Figure(f"{name}, through a slave", rates[1], "/s")
        yield Figure(f"{name}, the slave's share of that", 100 * rates[1] / rates[0], "%")


FORWARDING_ROWS = (
    Row(
        "forwarded",
        "Scheduling through a slave",
        forwarded,
        warm=False,
        alone=True,
        copies=Copies.THREE,
    ),
)
