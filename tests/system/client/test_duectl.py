"""duectl, as a person or a script would use it."""

import base64
import json
import os
import re
import signal
from datetime import datetime

import pytest

from client.shell import (
    BAD_INPUT,
    NEXT_YEAR,
    NOT_FOUND,
    REFUSED,
    TIMED_OUT,
    UNAVAILABLE,
    rows,
)
from harness.requests import update_topic
from harness.timing import PATIENCE_S, wait_for


def test_a_delayed_message_is_shown_with_its_lateness(duectl):
    sent = duectl.json(
        "send", "t", "tea", "--in=300ms", "--tag=hot", "--keys=a b", "-p", "cup=x=1", "-pSIZE=2"
    )

    [got] = duectl.consume("t", 1)
    assert (got["id"], got["queue"]) == (sent["id"], sent["queue"])
    assert (got["body"], got["tag"], got["keys"]) == ("tea", "hot", "a b")
    assert got["properties"].items() >= {"cup": "x=1", "SIZE": "2"}.items()
    assert got["dueMs"] >= sent["dueMs"]
    assert got["lateMs"] == got["receivedMs"] - got["dueMs"] >= 0

    header, row = rows(duectl.run("consume", "t", "--count=1"))
    assert header == ["RECEIVED", "LATE", "TAG", "BODY"]
    assert re.fullmatch(r"\d\d:\d\d:\d\d\.\d{3} \d+m?s hot tea", " ".join(row))


def test_times_are_understood_and_shown_in_the_local_zone(duectl):
    for typed, meant in {
        "01-01": "01-01T00:00:00.000+01:00",
        "01-01 09:00": "01-01T09:00:00.000+01:00",
        "07-01T09:00:30": "07-01T09:00:30.000+02:00",
        "01-01T09:00:00Z": "01-01T10:00:00.000+01:00",
        "01-01 09:00 UTC": "01-01T10:00:00.000+01:00",
        "01-01T09:00:00.25-05:30": "01-01T15:30:00.250+01:00",
        "01-01T09:00:00.0001+0800": "01-01T02:00:00.001+01:00",
    }.items():
        sent = duectl.json("send", "t", "x", "--at", f"{NEXT_YEAR}-{typed}")
        assert sent["due"] == f"{NEXT_YEAR}-{meant}"
        assert sent["dueMs"] == round(datetime.fromisoformat(sent["due"]).timestamp() * 1000)

    assert "(in 1h30m)" in duectl.run("send", "t", "x", "--in", "90m")
    assert "2020-01-01T00:00:00.000+01:00 (in the past" in duectl.run(
        "send", "t", "x", "--at", "2020-01-01"
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Commands:"),
        (["sned"], 'no command "sned"'),
        (["topic", "drop", "t"], 'no command "topic drop"'),
        (["send"], "expected TOPIC [BODY]"),
        (["send", "t", "two", "words"], 'too many: "words"'),
        (["send", "t", "x", "--in", "2"], "--in"),
        (["send", "t", "x", "--in", "1h", "--at", "2030-01-01"], "not both"),
        (["send", "t", "x", "--at", "tomorrow"], "not a date"),
        (["send", "t", "x", "--at", "2030-01-01 24:00"], "not a date"),
        (["send", "t", "x", "--at", "2030-01-01 09:00 pm"], "not a date"),
        (["send", "t", "x", "--at", "2030-02-29"], "not in the calendar"),
        (["send", "t", "x", "--at", "1969-01-01"], "before 1975"),
        (["send", "t", "x", "--at", "2030-03-31 02:30"], "never comes"),
        (["send", "t", "x", "--at", "2030-10-27 02:30"], "comes twice"),
        (["send", "t", "x", "--property", "bare"], "NAME=VALUE"),
        (["consume", "t", "--count", "0"], "--count"),
        (["consume", "t", "--from", "middle"], "first or last"),
        (["topic", "show", "a b"], 'topic name "a b"'),
        (["status", "-n", "nowhere"], "HOST:PORT"),
    ],
)
def test_bad_arguments_are_refused_before_connecting(offline, arguments, words):
    assert words in offline.run(*arguments, code=BAD_INPUT)


def test_the_body_from_standard_input_may_be_4_mb_and_no_more(duectl):
    body = b"x" * 4 * 2**20
    assert "4 MB" in duectl.run("send", "t", body=body + b"x", code=BAD_INPUT)
    duectl.run("send", "t", "-", body=body)

    assert duectl.consume("t", 1)[0]["body"].encode() == body


def test_any_bytes_come_out_as_json_and_never_as_control_characters(duectl):
    text = '\x1b[2J\x00\r\n"\\ \x9b \u202e 蓝🐟'
    bodies = [text.encode(), b"", bytes(range(256)), b"\xff", b"\xff\xfe"]
    for body in bodies:
        duectl.run("send", "t", "--order-key=k", "--tag=\x1b]0;x\x07", body=body)

    got = duectl.consume("t", len(bodies))
    table = duectl.run("consume", "t", f"--count={len(bodies)}")

    assert [each["body"] for each in got[:2]] == [text, ""]
    assert [base64.b64decode(each["bodyBase64"], validate=True) for each in got[2:]] == bodies[2:]
    assert table.count("\n") == 1 + len(bodies)
    assert table.replace("\n", "").isprintable()
    assert '\\x1b[2J\\x00\\x0d\\n"\\ \\xc2\\x9b \\xe2\\x80\\xae 蓝🐟' in table


def test_a_group_moves_on_and_shows_its_lag_while_looking_leaves_no_trace(duectl):
    for number in range(3):
        duectl.run("send", "t", str(number), "--order-key=k")
    assert len(duectl.consume("t", 3)) == 3

    assert [each["body"] for each in duectl.consume("t", 2, "--group=g")] == ["0", "1"]

    assert rows(duectl.run("group")) == [["GROUP", "ONLINE", "LAG", "DEAD"], ["g", "0", "1", "0"]]
    assert ["2", "3", "1"] in [row[2:] for row in rows(duectl.run("group", "show", "g"))]
    assert duectl.consume("t", 1, "--group=g")[0]["body"] == "2"
    assert duectl.json("group", "show", "g")["lag"] == 0

    duectl.run("group", "delete", "g")
    assert 'no group "g"' in duectl.run("group", "show", "g", code=NOT_FOUND)
    assert duectl.consume("t", 1, "--group=g")[0]["body"] == "0"


def test_consume_filters_starts_at_the_end_and_times_out(duectl):
    duectl.run("send", "t", "red", "--tag=red")
    duectl.run("send", "t", "blue", "--tag=blue")

    only_blue = duectl.json("consume", "t", "--tag=blue || green", "--timeout=500ms")

    assert only_blue["body"] == "blue"
    assert duectl.run("consume", "t", "--from=last", "--timeout=200ms") == ""
    assert "2 of 3" in duectl.run("consume", "t", "-c3", "--timeout=1s", code=TIMED_OUT)


def test_an_interrupted_consumer_commits_what_it_printed(duectl):
    duectl.run("send", "t", "printed")
    with duectl.start("consume", "t", "--group=g", "--json", "--timeout=1m") as consumer:
        assert json.loads(consumer.stdout.readline())["body"] == "printed"
        assert "online" in duectl.run("group", "delete", "g", code=REFUSED)
        consumer.send_signal(signal.SIGINT)
        assert consumer.wait(PATIENCE_S) == 0

    assert duectl.json("group") == [
        {"name": "g"}
        | dict.fromkeys(["online", "lag", "unacknowledged", "deadLetters", "held", "dropped"], 0)
        | dict.fromkeys(["oldestWaitingMs", "retrying", "expired"], 0)
        | {"paused": False, "retries": 16, "backoffMs": 10_000, "backoffMaxMs": 7_200_000}
    ]


def test_a_consumer_whose_output_is_blocked_still_heeds_a_signal(duectl):
    duectl.run("send", "t", body=b"x" * 1_000_000)
    with duectl.start("consume", "t", "--group=g") as consumer:
        try:
            assert consumer.stdout.read(1)
            consumer.send_signal(signal.SIGTERM)
            assert consumer.wait(PATIENCE_S) == 0
        finally:
            consumer.kill()

    assert duectl.json("group", "show", "g")["lag"] == 1


def test_a_message_that_could_not_be_printed_is_not_committed(duectl):
    duectl.run("send", "t", "unread")
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    with duectl.start("consume", "t", "--group=g", stdout=writing_end) as consumer:
        os.close(writing_end)
        assert consumer.wait(PATIENCE_S) == REFUSED
        assert b"standard output" in consumer.stderr.read()

    assert duectl.json("group", "show", "g")["lag"] == 1


def test_a_topic_is_created_grown_and_deleted(duectl):
    assert duectl.run("topic") == "There are no topics.\n"
    assert duectl.json("topic", "create", "t", "--queues=2")["created"]
    assert duectl.json("topic", "create", "t") == {"name": "t", "queues": 2, "created": False}
    assert "fewer" in duectl.run("topic", "create", "t", "--queues=1", code=REFUSED)
    duectl.run("topic", "create", "t", "--queues=3")
    duectl.run("send", "t", "now")
    duectl.run("send", "t", "later", "--in=1y")
    wait_for(lambda: duectl.json("topic", "show", "t")["messages"], "the message to be counted")

    assert rows(duectl.run("topic", "list"))[1] == ["t", "3", "1", "1", "no", "-"]
    assert ["Timers", "pending", "1"] in rows(duectl.run("topic", "show", "t"))
    assert ["Timers", "pending", "1"] in rows(duectl.run("status"))

    assert "--force" in duectl.run("topic", "delete", "t", code=REFUSED)
    duectl.run("topic", "delete", "t", "--force")
    assert 'no topic "t"' in duectl.run("topic", "delete", "t", code=NOT_FOUND)
    assert duectl.json("status")["timers"].items() >= {"pending": 0, "dropped": 1}.items()


def test_a_list_covers_every_page(server, duectl):
    names = [f"t{number}" for number in range(1100)]
    server.client().call_all(update_topic(name, 1, 6) for name in names)

    assert [topic["name"] for topic in duectl.json("topic")] == names


def test_the_brokers_refusal_names_the_property(duectl):
    assert "TIMER_DELAY_MS" in duectl.run("send", "t", "x", "--in=11y", code=BAD_INPUT)


def test_the_flag_overrides_the_environment_on_either_side_of_the_command(server, offline):
    assert "Connection refused" in offline.run("status", code=UNAVAILABLE)
    assert offline.json("-n", server.address, "status")["brokerName"] == "broker-a"
    assert offline.json("topic", "--namesrv", server.address, "list") == []
