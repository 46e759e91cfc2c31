"""The workloads and rows for large backlogs, small, against a real broker."""

import signal

import pytest

from harness.timing import wait_for


def test_backlog_cancels_half_of_its_changes_and_moves_half(duebench, duemq):
    report = duebench(duemq, "backlog --json --keep --count=5000 --changes=200").finish().report
    timers = duemq.client().status()["timers"]
    assert (timers["accepted"], timers["cancelled"], timers["replaced"]) == (5100, 100, 100)
    assert report["pending"] == timers["pending"] == 4900


@pytest.mark.parametrize("options", ["", "--bare", "--binary"])
def test_batches_carry_every_timer_and_its_key(duebench, duemq, options):
    shape = f"--count=5001 --changes=200 --keyed=2 --batch=16 --in-flight=100 {options}"
    report = duebench(duemq, f"backlog --json --keep {shape}").finish().report
    timers = duemq.client().status()["timers"]
    assert (timers["accepted"], timers["cancelled"], timers["replaced"]) == (5101, 100, 100)
    assert report["pending"] == 4901


def test_backlog_that_is_told_to_stop_checks_what_it_has_loaded(duebench, duemq):
    run = duebench(duemq, "backlog --json --keep --count=1000000000 --changes=0 --batch=16")
    client = duemq.client()
    wait_for(lambda: client.status()["timers"]["accepted"], "the loading")
    run.process.send_signal(signal.SIGUSR1)
    report = run.finish().report
    assert 0 < report["acknowledged"] == report["pending"] == client.status()["timers"]["pending"]


def test_keys_cancels_its_changes_and_leaves_the_rest(duebench, duemq):
    duebench(duemq, "keys --keep --count=1000 --changes=300").finish()
    timers = duemq.client().status()["timers"]
    assert (timers["cancelled"], timers["pending"]) == (300, 700)


def test_window_is_pending_at_once_and_then_delivered(duebench, duemq):
    report = duebench(duemq, "window --json --count=2000 --lead=3s --spread=200ms").finish().report
    assert report["pendingAtOnce"] == report["delivered"] == 2000


def test_window_whose_lead_is_too_short_says_how_many_were_pending(duebench, duemq):
    report = duebench(duemq, "window --json --count=5000 --lead=1ms --spread=100ms").finish().report
    assert report["pendingAtOnce"] < report["delivered"] == 5000


def test_cold_delivers_only_its_near_timers_through_a_kill(duebench, duemq):
    arguments = (
        f"cold --json --keep --count=500 --lead=2s --spread=200ms --kill={duemq.process.pid}"
    )
    run = duebench(duemq, arguments)
    wait_for(lambda: duemq.process.poll() or run.process.poll(), "the kill")
    duemq.process = None
    duemq.start()
    report = run.finish().report
    assert report["latenessMs"]["samples"] == 500
    assert duemq.client().pending(report["topic"]) == 1500


def test_cancel_leaves_a_twentieth_to_fire(duebench, duemq):
    report = duebench(duemq, "cancel --json --count=2000 --spread=200ms").finish().report
    timers = duemq.client().status()["timers"]
    assert (timers["cancelled"], timers["finished"], report["delivered"]) == (1900, 100, 100)


def test_topics_gives_each_its_share(duebench, duemq):
    flow = "--rate=1000 --duration=300ms --delay-min=100ms --delay-max=200ms"
    run = duebench(duemq, f"topics --json --keep --topics=30 --queues=2 --count=120 {flow}")
    report = run.finish().report
    client = duemq.client()
    assert report["latenessMs"]["samples"] == 300
    assert {client.pending(f"{report['topic']}-{number}") for number in range(30)} == {4}


def test_backlog_row_inspects_and_kills_the_broker(compare):
    code, saved = compare("--systems=duemq", "--rows=backlog", "--duemq=--disk-reserve 0")
    figures = {figure["figure"]: figure["values"]["DueMQ"][0] for figure in saved["figures"]}
    assert (code, saved["problems"]) == (0, [])
    assert figures["pending"] == 9995
    assert 0 < figures["kill -9: accepts after"] <= figures["kill -9: fires after"]
    for name in ("count answered, median", "peak resident memory", "most open files"):
        assert figures[name] > 0


def test_row_that_fails_does_not_stop_the_next(compare):
    code, saved = compare("--systems=duemq", "--rows=window,cancel", "--duemq=--no-such-flag")
    assert code == 1
    assert ["DueMQ did not start" in problem for problem in saved["problems"]] == [True, True]
