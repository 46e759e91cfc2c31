"""Following a master, and the rows about groups, small."""

import pytest

from harness.codes import Request
from harness.timing import wait_for


def test_burst_follows_the_master_that_replaces_the_one_it_killed(duebench, group):
    old = group.master()
    options = f"--follow --neighbour=200 --kill={old.process.pid}"
    run = duebench(old, f"burst --json --count=3000 --lead=3s {options}")
    wait_for(lambda: old.process.poll() or run.process.poll(), "the kill")
    old.abandon()

    report = run.finish().report
    assert report["masterChanges"] == 1
    assert report["neighbourSendPauseMs"] > report["outageMs"] / 2 > 0


def test_lateness_follows_a_switchover(duebench, group):
    old = group.master()
    flow = "--rate=500 --duration=3s --delay-min=100ms --delay-max=200ms"
    run = duebench(old, f"lateness --json --follow {flow}")
    client = old.client()
    wait_for(lambda: client.status()["timers"]["finished"], "the flow")
    old.command(Request.DUE_SWITCH_OVER).ok()

    report = run.finish().report
    assert (report["masterChanges"], report["acknowledged"]) == (1, 1500)


@pytest.mark.long
@pytest.mark.parametrize(
    ("row", "figure"),
    [
        ("failover", "firing resumes after"),
        ("switchover", "longest pause in sends"),
        ("schedule", "rate"),
        ("copy", "copy / disk"),
        ("moves", "requests by an old handle"),
        ("hung", "after p99"),
    ],
)
def test_a_row_measures_three_nodes(compare, row, figure):
    flags = "--disk-reserve 0 --snapshot-rate 2MB"  # or so small a copy would pass unseen
    code, saved = compare("--systems=duemq-group", f"--rows={row}", f"--duemq={flags}")

    assert (code, saved["problems"]) == (0, [])
    [values] = (line["values"] for line in saved["figures"] if line["figure"] == figure)
    assert values["DueMQ, three nodes"][0] > 0
