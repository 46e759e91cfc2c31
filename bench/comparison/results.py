"""The figures of all systems and runs, and their form in JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from comparison.systems import MeasurementError
from comparison.trial import Figure

Curve = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Measurement:
    """One run of one row on one system."""

    row: str
    system: str
    scale: float
    figures: Sequence[Figure]


@dataclass
class Results:
    machine: dict[str, object]
    measurements: list[Measurement] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def runs(self, row: str, system: str | None = None) -> list[Measurement]:
        return [
            each for each in self.measurements if each.row == row and system in (None, each.system)
        ]

    def lines(self, row: str) -> list[Figure]:
        """One figure of each name that any run of the row gave."""
        return list({f.name: f for run in self.runs(row) for f in run.figures}.values())

    def figures(self, row: str, system: str, name: str) -> list[Figure]:
        return [f for run in self.runs(row, system) for f in run.figures if f.name == name]

    def values(self, row: str, system: str, name: str) -> list[float]:
        """A fault that a run did not mention is one that it did not have."""
        values = [figure.value for figure in self.figures(row, system, name)]
        if any(line.name == name and line.is_fault for line in self.lines(row)):
            values += [0] * (len(self.runs(row, system)) - len(values))
        return values

    def curves(self, row: str) -> dict[str, Curve]:
        """For each system, that of the median run."""
        drawn: dict[str, list[Figure]] = {}
        for run in self.runs(row):
            for figure in run.figures:
                if figure.curve:
                    drawn.setdefault(run.system, []).append(figure)
        return {
            system: sorted(figures, key=lambda figure: figure.value)[len(figures) // 2].curve
            for system, figures in drawn.items()
        }

    def _by_figure(self) -> Iterator[dict[str, Any]]:
        for row in dict.fromkeys(each.row for each in self.measurements):
            for line in self.lines(row):
                systems = (run.system for run in self.runs(row))
                values = {system: self.values(row, system, line.name) for system in systems}
                yield {"row": row, "figure": line.name, "unit": line.unit, "values": values}

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"figures": list(self._by_figure()), **asdict(self)}) + "\n")


def _load(path: Path) -> Results:
    try:
        saved = json.loads(path.read_text())
        measurements = [
            Measurement(**{**each, "figures": [Figure(**figure) for figure in each["figures"]]})
            for each in saved["measurements"]
        ]
        return Results(saved["machine"], measurements, saved["problems"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise MeasurementError(f"{path} is not a file that --json wrote: {error!r}") from error


def merge(paths: Sequence[Path]) -> Results:
    """Runs of the same row and system add up."""
    merged = _load(paths[0])
    for path in paths[1:]:
        more = _load(path)
        if more.machine != merged.machine:
            raise MeasurementError(f"{path} is from another machine than {paths[0]}")
        merged.measurements += more.measurements
        merged.problems += more.problems
    for each in merged.measurements:
        if each.scale != merged.runs(each.row)[0].scale:
            raise MeasurementError(f"the row {each.row} was measured at different scales")
    return merged
