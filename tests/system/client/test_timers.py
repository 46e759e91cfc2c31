"""duectl timer, and the options of send that name and repeat a timer."""

import json
import os
import pty
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from client.shell import BAD_INPUT, NEXT_YEAR, NOT_FOUND, NOT_PENDING, REFUSED, rows
from harness.timing import PATIENCE_S, now_ms

HOUR_MS = 3_600_000


def fill(duectl, topic, hours):
    """A timer that many hours ahead for each number, keyed by its place."""
    now = now_ms()
    lines = [{"key": i, "body": "x", "due": now + int(h * HOUR_MS)} for i, h in enumerate(hours)]
    duectl.run("timer", "import", "-t", topic, body="\n".join(map(json.dumps, lines)).encode())


def keys(page):
    return [int(timer["key"]) for timer in page["timers"]]


def pending(duectl, topic):
    return duectl.json("topic", "show", topic)["timers"]["pending"]


def test_one_timer_is_kept_shown_moved_and_fired(duectl):
    sent = duectl.json("send", "t", "first\x1b", "--key=k", "--in=2h", "--tag=a", "-pcup=1")
    again = duectl.json("send", "t", "second", "--key=k", "--in=1s", "--keep")
    assert (sent["kept"], again["kept"]) == (False, True)
    assert again["recallHandle"] == sent["recallHandle"]

    shown = duectl.json("timer", "show", "t", "--key=k")
    assert shown == duectl.json("timer", "show", "--handle", sent["recallHandle"])
    assert (shown["body"], shown["tag"], shown["dueMs"]) == ("first\x1b", "a", sent["dueMs"])
    text = rows(duectl.run("timer", "show", "t", "--key=k"))
    assert text[-2:] == [["cup=1"], ["Body", "first\\x1b"]]

    moved = duectl.json("timer", "move", "t", "--key=k", f"--at={NEXT_YEAR}-06-01T09:00Z")
    assert moved["due"] == f"{NEXT_YEAR}-06-01T11:00:00.000+02:00"
    assert duectl.json("timer", "show", "t", "--key=k")["dueMs"] == moved["dueMs"]

    duectl.run("timer", "fire", "--handle", moved["recallHandle"])
    [got] = duectl.consume("t", 1)
    assert (got["key"], got["body"]) == ("k", "first\x1b")


def test_each_command_that_reschedules_a_timer_says_what_it_did(duectl):
    duectl.run("send", "t", "x", "--key=k", "--every=1h")

    for done, verb, *options in (
        ("Moved 1 timer", "move", "--in=2h"),
        ("Changed 1 repeat", "set", "--every=3h"),
        ("Skipped 1 occurrence", "skip"),
        ("Fired 1 timer", "fire"),
    ):
        said, handle = duectl.run("timer", verb, "t", "--key=k", *options).splitlines()
        assert said.startswith(f"{done} in t, now due ")
        assert duectl.json("timer", "show", "--handle", handle.split()[1])["key"] == "k"


def test_a_cancelled_timer_is_not_pending_to_any_command(duectl):
    handle = rows(duectl.run("send", "t", "x", "--in=1h"))[1][1]
    duectl.run("send", "t", "x", "--in=1h", "--key=k")

    assert duectl.run("timer", "cancel", "--handle", handle) == "Cancelled 1 timer in t\n"
    assert duectl.json("timer", "cancel", "t", "--key=k")["cancelled"] == 1

    assert pending(duectl, "t") == 0
    for verb in (["show"], ["cancel"], ["fire"], ["move", "--in=1h"]):
        assert "not pending" in duectl.run("timer", *verb, "t", "--key=k", code=NOT_PENDING)
        assert 'no topic "u"' in duectl.run("timer", *verb, "u", "--key=k", code=NOT_FOUND)
    assert "for the topic" in duectl.run("timer", "show", "u", "--handle", handle, code=BAD_INPUT)
    assert "no topic" in duectl.run("timer", "list", "u", code=NOT_FOUND)


def test_repeats_are_sent_and_listed(duectl):
    cron = ["--cron=30 9 * * *", "--zone=Asia/Tokyo", "--times=5"]
    sent = duectl.json("send", "t", "x", "--key=daily", *cron)
    duectl.run("send", "t", "x", "--key=weekly", "--every=7d", "--keep")
    duectl.run("send", "beats", "x", "--key=beat", "--every=10ms", "--times=2")

    first = datetime.fromtimestamp(sent["dueMs"] / 1000, ZoneInfo("Asia/Tokyo"))
    assert (first.hour, first.minute) == (9, 30)
    _, daily, weekly = duectl.run("timer", "list", "t").splitlines()
    assert "30 9 * * * in Asia/Tokyo, 5 left" in daily
    assert "every 7d" in weekly
    assert [got["key"] for got in duectl.consume("beats", 2)] == ["beat", "beat"]


def test_a_list_is_paged_in_firing_order_within_its_range(duectl):
    fill(duectl, "t", [5, 1, 4, 2, 3, 6])
    arguments = ["timer", "list", "t", "--from=90m", "--until=330m", "--limit=3"]

    first = duectl.json(*arguments)
    second = duectl.json(*arguments, "--cursor", first["cursor"])

    assert (keys(first), keys(second), second["cursor"]) == ([3, 4, 2], [0], None)
    # Any place between the two pages is a valid cursor, so two runs may print different ones.
    printed = rows(duectl.run(*arguments))[-1][-2:]
    assert keys(duectl.json(*arguments, *printed)) == [0]


def test_counts_go_by_topic_and_by_time_to_come(duectl):
    fill(duectl, "a", [0.016, 0.5, 0.5, 5, 100, 500, 5000, 9000, 9000])
    fill(duectl, "b", [5])
    duectl.run("topic", "create", "idle")

    assert rows(duectl.run("timer")) == [
        ["TOPIC", "PENDING", "OVERDUE", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "YEAR", "LATER"],
        ["a", "9", "0", "1", "2", "1", "1", "1", "1", "2"],
        ["b", "1", "0", "0", "0", "1", "0", "0", "0", "0"],
        ["(all)", "10", "0", "1", "2", "2", "1", "1", "1", "2"],
    ]
    total = duectl.json("timer", "count", "b")["total"]
    assert (total["pending"], total["day"]) == (1, 1)


def test_a_bulk_cancel_takes_its_range_and_no_more(duectl):
    fill(duectl, "t", [1, *[3] * 2500, 5])
    fill(duectl, "other", [3])
    arguments = ["timer", "cancel", "t", "--from=2h", "--until=4h"]

    assert duectl.json(*arguments, "--dry-run", "--yes")["wouldCancel"] == 2500
    assert "--yes" in duectl.run(*arguments, body=b"y\n", code=REFUSED)
    assert pending(duectl, "t") == 2502

    counts = duectl.json(*arguments, "--yes")

    assert counts == {"topic": "t", "cancelled": 2500, "notPending": 0, "uncertain": 0}
    assert keys(duectl.json("timer", "list", "t")) == [0, 2501]
    assert pending(duectl, "other") == 1


def test_a_bulk_cancel_asks_on_a_terminal(duectl):
    fill(duectl, "t", [1, 2])
    for reply, code, left in [(b"\n", REFUSED, 2), (b"y\n", 0, 0)]:
        keyboard, terminal = pty.openpty()
        os.write(keyboard, reply)
        with duectl.start("timer", "cancel", "t", "--all", stdin=terminal) as process:
            _, prompt = process.communicate(timeout=PATIENCE_S)
        os.close(keyboard)
        os.close(terminal)

        assert prompt.startswith(b"Cancel 2 timers in t? [y/N]")
        assert (process.returncode, pending(duectl, "t")) == (code, left)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("send t x --every=1m", "--every needs --key"),
        ("send t x --key=k --every=0", "from 10ms"),
        ("send t x --key=k --zone=UTC", "--zone needs --cron"),
        ("timer show --key=k", "TOPIC and --key"),
        ("timer fire --handle=order-17", "not a recall handle"),
        ("timer move t --key=k", "--at"),
        ("timer cancel t", "--all"),
        ("timer cancel --all", "TOPIC"),
        ("timer cancel t --key=k --until=1h", "one of"),
        ("timer cancel t --key=k --dry-run", "timer show"),
        ("timer list t --from=2h --until=1h", "not before"),
    ],
)
def test_bad_arguments_are_refused_before_connecting(offline, command, words):
    assert words in offline.run(*command.split(), code=BAD_INPUT)
