"""Draws the rows that have curves, as SVG."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from matplotlib import rc_context, ticker
from matplotlib.figure import Figure

from comparison.results import Curve, Results
from comparison.systems import DUEMQ, POSTGRES, REDIS, ROCKETMQ

COLOURS = {ROCKETMQ: "#d55e00", POSTGRES: "#0072b2", REDIS: "#cc79a7", DUEMQ: "#009e73"}


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    x_scale: str = "log"


PLOTS = {
    "lateness": Plot("Lateness at 5,000 timers a second", "ms after the due time", "% received"),
    "drain": Plot("A burst, due in one millisecond", "ms after the due time", "% received"),
    "memory": Plot("Memory against backlog", "pending timers", "MB", x_scale="linear"),
}


def _draw(plot: Plot, curves: Mapping[str, Curve], path: Path) -> None:
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": path.name}):
        figure = Figure(figsize=(7, 3.4), layout="constrained")
        axes = figure.subplots()
        for system, curve in curves.items():
            xs, ys = zip(*curve, strict=True)
            axes.plot(xs, ys, label=system, color=COLOURS[system], linewidth=2)
        axes.set(title=plot.title, xlabel=plot.x_label, ylabel=plot.y_label, xscale=plot.x_scale)
        axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
        axes.locator_params(axis="both" if plot.x_scale == "linear" else "y", nbins=5)
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
        figure.legend(loc="outside right center", frameon=False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def draw_all(results: Results, folder: Path) -> None:
    for row, plot in PLOTS.items():
        if curves := {
            name: curve for name, curve in results.curves(row).items() if name in COLOURS
        }:
            _draw(plot, curves, folder / f"{row}.svg")
