"""The results as Markdown: a table for each group of rows, and one of the targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from comparison.results import Results
from comparison.systems import DUEMQ, ROCKETMQ
from comparison.targets import TARGETS, Target
from comparison.trial import Figure, Row


@dataclass(frozen=True)
class Section:
    title: str
    rows: Sequence[Row]
    systems: Sequence[str]  # a column for each that has figures
    ratios: Sequence[tuple[str, str]] = ((DUEMQ, ROCKETMQ),)
    about: Sequence[str] = ()  # if any, a row is shown only if one of these systems ran it


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _amount(value: float, unit: str) -> str:
    return _number(value) + (unit if unit[:1] in "/%" else f" {unit}")


def _cell(values: Sequence[float], unit: str) -> str:
    if not values:
        return ""
    text = _amount(median(values), unit)
    if min(values) == max(values):
        return text
    return f"{text} ({_number(min(values))} to {_number(max(values))})"


def _ratio(values: Sequence[float], baseline: Sequence[float]) -> str:
    if not values or not baseline or median(baseline) <= 0:
        return ""
    return _number(median(values) / median(baseline))


def describe(figure: Figure) -> str:
    note = f" ({figure.note})" if figure.note else ""
    return f"{figure.name}: {_amount(figure.value, figure.unit)}{note}"


def _table(head: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """Without the columns that are empty."""
    kept = [column for column in range(len(head)) if any(line[column] for line in lines)]
    rule = ["---", "---"] + ["--:"] * (len(head) - 2)
    return "\n".join(
        f"| {' | '.join(line[column] for column in kept)} |" for line in (head, rule, *lines)
    )


def _work(results: Results, row: Row, systems: Sequence[str]) -> str:
    counts = [count for system in systems if (count := len(results.runs(row.name, system)))]
    runs = " to ".join(map(str, sorted({min(counts), max(counts)})))
    scale = results.runs(row.name)[0].scale
    at_scale = "" if scale == 1 else f", at scale {scale:g}"
    return f"{row.title} ({runs} run{'s' * (max(counts) > 1)}{at_scale})"


def _lines(results: Results, section: Section, row: Row) -> Iterator[list[str]]:
    work = _work(results, row, section.systems)
    for line in results.lines(row.name):
        values = {name: results.values(row.name, name, line.name) for name in section.systems}
        if any(values.values()):
            cells = [_cell(each, line.unit) for each in values.values()]
            ratios = [
                "" if line.is_fault else _ratio(values.get(over, ()), values.get(under, ()))
                for over, under in section.ratios
            ]
            yield [work, line.name, *cells, *ratios]
            work = ""


def _section(results: Results, section: Section) -> Iterator[str]:
    wanted = section.about or section.systems
    rows = [row for row in section.rows if any(results.runs(row.name, name) for name in wanted)]
    if not rows:
        return
    head = ["Work", "Figure", *section.systems, *map(" / ".join, section.ratios)]
    yield f"## {section.title}"
    yield _table(head, [line for row in rows for line in _lines(results, section, row)])
    if notes := [
        f"- {row.title}, {run.system}, {figure.name}: {figure.note}"
        for row in rows
        for run in results.runs(row.name)
        for figure in run.figures
        if figure.note and run.system in section.systems
    ]:
        yield "\n".join(notes)


def _target_line(results: Results, target: Target) -> list[str]:
    value = target.value(results)
    unit = f"times that of {target.peer}" if target.peer else target.unit
    bound = f"{'at least' if target.at_least else 'at most'} {_amount(target.bound, unit)}"
    shown = "" if value is None else _amount(value, "times" if target.peer else unit)
    return [target.title, bound, shown, target.verdict(results)]


def markdown(results: Results, sections: Sequence[Section]) -> str:
    """Each cell is the median of the runs, and their range if they differ."""
    parts = [", ".join(f"{name}: {value}" for name, value in results.machine.items())]
    parts += (part for section in sections for part in _section(results, section))
    if lines := [_target_line(results, each) for each in TARGETS if each.runs(results)]:
        parts += "## Targets", _table(["Figure", "Target", "Measured", "Verdict"], lines)
        if missing := dict.fromkeys(each.row for each in TARGETS if not each.runs(results)):
            parts.append(f"These rows have targets, and were not run: {', '.join(missing)}.")
    return "\n\n".join(parts) + "\n"
