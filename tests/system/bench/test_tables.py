"""Merging saved runs into tables, and the verdicts on the targets."""

import json
import subprocess
import sys

import pytest

from harness.paths import ROOT


def run(row, system, name, value, scale=1, **more):
    figures = [{"name": name, "value": value, "unit": "/s"}]
    figures += [{"name": fault, "value": count, "is_fault": True} for fault, count in more.items()]
    return {"row": row, "system": system, "scale": scale, "figures": figures}


@pytest.fixture
def merge(tmp_path):
    """Gives each run a file of its own."""

    def call(*runs):
        paths = [tmp_path / f"{number}.json" for number in range(len(runs))]
        for path, each in zip(paths, runs, strict=True):
            path.write_text(json.dumps({"machine": {}, "measurements": [each], "problems": []}))
        command = [sys.executable, ROOT / "bench/compare", "--merge", *paths]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return call


def verdict(done, title):
    [line] = (line for line in done.stdout.splitlines() if line.startswith(f"| {title}"))
    return line.split(" | ")[-1].removesuffix(" |")


def test_runs_from_several_files_give_a_median_a_range_and_a_ratio(merge):
    ours = (run("schedule", "DueMQ", "rate", rate) for rate in (900, 1200, 1100))
    done = merge(run("schedule", "RocketMQ", "rate", 100), *ours)
    assert "(1 to 3 runs) | rate | 100/s | 1,100/s (900 to 1,200) | 11 |" in done.stdout


@pytest.mark.parametrize(
    ("rate", "more", "expected"),
    [
        (1000, {}, "met"),
        (999, {}, "missed"),
        (2000, {"early": 1}, "missed: a check failed"),
        (2000, {"scale": 0.1}, "not judged at scale 0.1"),
    ],
)
def test_target_is_met_only_by_a_clean_run_of_full_size(merge, rate, more, expected):
    peer = run("schedule", "RocketMQ", "rate", 100, scale=more.get("scale", 1))
    done = merge(peer, run("schedule", "DueMQ", "rate", rate, **more))
    assert verdict(done, "Scheduling: rate") == expected
    assert verdict(done, "Scheduling: CPU") != "met"


def test_target_for_every_run_is_missed_by_one(merge):
    redis = (run("busy", "Redis", "p99", 8) for _ in range(3))
    done = merge(*redis, *(run("busy", "DueMQ", "p99", p99) for p99 in (1, 1, 3)))
    assert verdict(done, "Lateness at 50,000/s: p99") == "missed"


def test_runs_of_different_scales_are_not_mixed(merge):
    done = merge(run("busy", "DueMQ", "p99", 1), run("busy", "DueMQ", "p99", 1, scale=0.5))
    assert (done.returncode, done.stdout) == (1, "")
    assert "different scales" in done.stderr
