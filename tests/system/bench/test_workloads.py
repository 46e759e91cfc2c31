"""Each workload, small, against a real broker."""

import json
import subprocess
import sys

import pytest

from harness.paths import ROOT
from harness.ports import Ports
from harness.timing import wait_for


@pytest.mark.parametrize("headers", ["", "--binary"])
def test_schedule_leaves_its_count_pending(duebench, duemq, headers):
    run = duebench(duemq, f"schedule --count=3000 --json --keep {headers}").finish()
    assert run.report["acknowledged"] == 3000
    assert "of 3000" in run.errors, "progress is shown"
    client = duemq.client()
    wait_for(lambda: client.pending(run.report["topic"]) == 3000, "all to be pending")


def test_run_that_passes_deletes_its_topic(duebench, duemq):
    run = duebench(duemq, "schedule --count=100 --quiet").finish()
    assert run.output.split()[-2:] == ["checks", "passed"]
    assert not run.errors
    client = duemq.client()
    wait_for(lambda: client.status()["timers"]["dropped"] == 100, "the timers to be dropped")


def test_lateness_times_every_message(duebench, duemq):
    arguments = "lateness --json --rate=1000 --duration=500ms --delay-min=200ms --delay-max=600ms"
    report = duebench(duemq, arguments).finish().report
    spread = report["latenessMs"]
    assert spread["samples"] == report["answerMs"]["samples"] == 500
    assert report["worstLateness"][0]["ms"] == spread["max"]
    assert report["worstAnswers"][0]["ms"] == report["answerMs"]["max"]
    assert 0 <= spread["p50"] <= spread["p90"] <= spread["p99"] <= spread["p99.9"] <= spread["max"]


@pytest.mark.parametrize(
    "options", ["--neighbour=2000 --delay-min=500ms", "--read-during --keyed=1 --batch=32"]
)
def test_burst_can_be_pulled_before_it_is_held(duebench, duemq, options):
    report = duebench(duemq, f"burst --json --count=3000 --lead=3s {options}").finish().report
    assert 0 < report["pullableMs"] <= report["heldMs"]
    assert ("neighbourLatenessMs" in report) == ("--neighbour" in options)


def test_burst_is_counted_through_a_kill(duebench, duemq):
    run = duebench(duemq, f"burst --json --count=5000 --lead=3s --kill={duemq.process.pid}")
    wait_for(lambda: duemq.process.poll() or run.process.poll(), "the kill")
    duemq.process = None
    duemq.start()
    report = run.finish().report
    assert report["killedAt"] * 3 >= 5000
    assert report["outageMs"] > 0


def test_missing_broker_is_named(duebench, new_broker):
    stopped = new_broker()
    errors = duebench(stopped, "schedule").finish(code=2).errors
    assert f"{stopped.address}: Connection refused" in errors


def test_compare_tabulates_each_system(tmp_path):
    ports = Ports()
    command = [sys.executable, ROOT / "bench/compare", f"--port={ports.first}", "--scale=0.001"]
    command += ["--systems=duemq,duemq-epoll", "--rows=idle", "--duemq=--disk-reserve 0"]
    command += [f"--data={tmp_path}", f"--json={tmp_path / 'figures.json'}"]
    try:
        table = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    finally:
        ports.release()

    assert "| Work | Figure | DueMQ | DueMQ on epoll | DueMQ on epoll / DueMQ |" in table
    figures = json.loads((tmp_path / "figures.json").read_text())["figures"]
    memory = next(figure for figure in figures if figure["figure"] == "resident memory")
    assert [values[0] > 0 for values in memory["values"].values()] == [True, True]
    assert [path.name for path in tmp_path.iterdir()] == ["figures.json"], "no data is left"


@pytest.mark.parametrize(
    "workload",
    [
        "fair-repeats --count=20 --lead=2s",
        "fair-large --count=4 --size=256KB --lead=2s",
        "fair-keyed --count=500 --lead=2s",
        "fair-sends --in-flight=8",
    ],
)
def test_the_quiet_topics_are_timed_beside_a_busy_one(duebench, duemq, workload):
    options = "--json --duration=500ms --delay-min=100ms --delay-max=200ms"
    report = duebench(duemq, f"{workload} {options}").finish().report
    assert report["busyRate"] > 0
    assert report["sendMs"]["samples"] > 0
    assert report["cancelMs"]["samples"] > 0
