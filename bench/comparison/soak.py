"""The row that looks for rare stalls in a long, steady flow."""

from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any

from comparison.syncs import Syncs
from comparison.trial import Figure, Row, Trial, duration, faults, percentiles

RATE = 20_000


def _moment(peak: Any) -> str:
    at = datetime.fromtimestamp(peak["atMs"] / 1000, timezone.utc)
    return f"{peak['ms']:.1f} ms after {peak['afterS']:.1f} s, at {at:%H:%M:%S} UTC"


def _worst(name: str, peaks: Any) -> Figure:
    highest_ms = max((peak["ms"] for peak in peaks), default=0)
    return Figure(name, highest_ms, "ms", note="; ".join(map(_moment, peaks)))


def soak(trial: Trial) -> Iterator[Figure]:
    """Nothing samples the broker meanwhile, since that would compete with it."""
    lasts_s = min(trial.seconds(1800), trial.time_limit_s)
    syncs = Syncs(trial.server)
    report = trial.run("lateness", f"--rate={RATE}", f"--duration={duration(lasts_s)}", "--commit")
    yield Figure("lasted", lasts_s, "s")
    yield Figure("rate", report["sendRate"], "/s")
    yield from percentiles(report["latenessMs"], "p50", "p99", "p99.9", of="lateness")
    yield _worst("worst lateness", report["worstLateness"])
    yield from percentiles(report["answerMs"], "p50", "p99", "p99.9", of="sends")
    yield _worst("slowest send", report["worstAnswers"])
    yield Figure("slowest sync, at most", syncs.bound_ms(), "ms")
    yield _worst("duebench's own longest pause", report["worstOwnPauses"])
    yield from faults(report, "lost", "early")


SOAK_ROWS = (
    Row(
        "soak",
        "A steady 20,000/s",
        soak,
        warm=False,
        alone=True,
        flags=("--retention-size=4GB",),
    ),
)
