"""duectl timer export and import."""

import base64
import json
import zlib
from datetime import UTC, datetime

from client.shell import BAD_INPUT, NEXT_YEAR, Duectl
from harness.requests import send

DUE_MS = int(datetime(NEXT_YEAR, 6, 1, 9, tzinfo=UTC).timestamp()) * 1000
BERLIN = "--zone=Europe/Berlin"
GOOD = {"topic": "t", "body": "x", "due": DUE_MS}


def export(duectl, *arguments):
    return duectl.run("timer", "export", "--json", *arguments)


def parse(lines):
    return [json.loads(line) for line in lines.splitlines()]


def test_timers_reach_another_broker_unchanged_and_in_order(duectl, server, new_broker, tmp_path):
    client = server.client(binary=True)
    client.create_topic("wide", queues=8)
    packed = send("wide", zlib.compress(b"tea" * 999), 7, TIMER_DELIVER_MS=DUE_MS, DUE_KEY="packed")
    packed.fields.update(f=0x301, h=-5, j=2)
    ties = [send("wide", b"%d" % i, i % 8, TIMER_DELIVER_MS=DUE_MS + 1) for i in range(1500)]
    assert {answer.code for answer in client.call_all([packed, *ties])} == {0}
    client.close()
    binary = b"\0\xff\n"
    duectl.run("send", "t", "--in=1h", "--tag=蓝", "--keys=a b", "-pcup=1", body=binary)
    duectl.run("send", "t", "--key=e", "--every=90m", "--times=3", body=b"a\0b")
    duectl.run("send", "t", "x", "--key=c", "--cron=0 9 * * *", "--zone=Asia/Tokyo", "--in=3d")
    (tmp_path / "timers").write_text(original := export(duectl))
    other = Duectl(new_broker().start().address)

    assert other.json("timer", "import", tmp_path / "timers")["imported"] == 1504

    assert export(other) == original
    first, *tied = parse(export(other, "wide"))
    assert first.items() >= {"queue": 7, "compression": "zlib", "flag": -5, "retries": 2}.items()
    assert [timer["body"] for timer in tied] == [str(i) for i in range(1500)]
    plain, every, cron = parse(export(other, "t"))
    assert base64.b64decode(plain["bodyBase64"]) == binary
    assert (plain["tag"], plain["keys"], plain["properties"]) == ("蓝", "a b", {"cup": "1"})
    assert (every["every"], every["times"], every["body"]) == ("1h30m", 3, "a\0b")
    assert (cron["cron"], cron["zone"]) == ("0 9 * * *", "Asia/Tokyo")
    assert other.json("timer", "show", "wide", "--key=packed")["body"] == "tea" * 999
    other.run("timer", "fire", "wide", "--key=packed")
    assert other.consume("wide", 1)[0]["body"] == "tea" * 999


def test_rows_of_a_database_are_taken_as_they_come(duectl):
    rows = [
        {"body": "0", "due": DUE_MS, "key": 17, "tag": None},
        {"body": "1", "due": str(DUE_MS), "key": None, "properties": {"a": None, "b": 2}},
        {"body": "2", "dueMs": DUE_MS - 0.5, "key": ""},
        {"body": "3", "due": f"{NEXT_YEAR}-06-01T09:00:00.000000+00:00", "dueMs": None},
        {"body": 4, "due": f"{NEXT_YEAR}-06-01 11:00:00"},
        {"body": None, "bodyBase64": "NTU1\nNQ==", "due": f"{NEXT_YEAR}-06-01 04:00:00-05"},
        {"body": None, "due": DUE_MS},
    ]
    text = "\ufeff" + "\r\n \r\n".join(map(json.dumps, rows))

    assert "Would import 7" in duectl.run(
        "timer", "import", "-tt", "--dry-run", BERLIN, body=text.encode()
    )
    assert export(duectl) == ""
    duectl.run("timer", "import", "--topic=t", BERLIN, body=text.encode())

    timers = parse(export(duectl))
    assert [timer["body"] for timer in timers] == ["0", "1", "2", "3", "4", "5555", ""]
    assert {timer["dueMs"] for timer in timers} == {DUE_MS}
    assert [timer.get("key") for timer in timers] == ["17", *[None] * 6]
    assert timers[1]["properties"] == {"b": "2"}


def test_a_time_with_no_zone_is_read_in_the_zone_that_is_given_and_never_in_the_local_one(duectl):
    line = json.dumps(GOOD | {"due": f"{NEXT_YEAR}-06-01 09:00:00"}).encode()
    for zone, hours in [("UTC", 0), ("Asia/Shanghai", -8), ("-05:00", 5)]:
        summary = duectl.json("timer", "import", "--dry-run", f"--zone={zone}", body=line)
        assert summary["firstDueMs"] == DUE_MS + hours * 3_600_000
    assert "--zone" in duectl.run("timer", "import", "--zone=Mars", body=line, code=BAD_INPUT)


def test_an_export_fixes_how_its_cron_expressions_are_read(duectl, new_broker):
    # The first is stored just as an earlier release stored "0 0 9 ? * 2".
    for key in ("unix", "quartz"):
        duectl.run("send", "t", "x", f"--key={key}", f"--cron=CRON_DIALECT={key} 0 0 9 ? * 2")
    original = export(duectl)
    timers = {timer["cronDialect"]: timer for timer in parse(original)}
    assert timers["unix"]["cron"] == "0 0 9 ? * 2"
    assert timers["quartz"]["cron"] == "CRON_DIALECT=quartz 0 0 9 ? * 2"
    other = Duectl(new_broker().start().address)

    other.run("timer", "import", body=original.encode())

    assert export(other) == original
    for dialect, weekday in [("unix", "Tue"), ("quartz", "Mon")]:
        line = GOOD | {"due": None, "key": "k", "cron": "0 0 9 ? * 2", "cronDialect": dialect}
        other.run("timer", "import", body=json.dumps(line).encode())
        due_ms = other.json("timer", "show", "t", "--key=k")["dueMs"]
        assert datetime.fromtimestamp(due_ms / 1000, UTC).strftime("%a") == weekday


def test_a_pending_key_is_replaced_unless_kept(duectl):
    for body, options, survivor in [("a", [], "a"), ("b", ["--keep"], "a"), ("c", [], "c")]:
        line = json.dumps({**GOOD, "key": "k", "body": body})
        duectl.run("timer", "import", *options, body=line.encode())
        assert [timer["body"] for timer in parse(export(duectl))] == [survivor]


BAD_LINES = [
    (b'{"body": "x",', "not a JSON object"),
    (b"[1]", "not a JSON object"),
    (b'{"body": "x", "body": "y"}', "duplicate"),
    (json.dumps(GOOD).encode("utf-16"), "UTF-16"),
    (b'{"topic": "t", "due": %d}' % DUE_MS, "no body"),
    ({"due_at": 1}, '"due_at" is unknown'),
    ({"topic": None}, "--topic"),
    ({"topic": "a b"}, "topic name"),
    ({"due": None}, "no due time"),
    ({"due": DUE_MS // 1000}, "looks like seconds"),
    ({"due": DUE_MS * 1000}, "over 10 years"),
    ({"due": "01/02/2027"}, "not a date and time"),
    ({"due": f"{NEXT_YEAR}-06-01 09:00:00"}, "--zone"),
    ({"due": int(f"{NEXT_YEAR}06010900")}, f"the date {NEXT_YEAR}-06-01T09:00"),
    ({"key": "k", "every": "3M"}, "months or minutes"),
    ({"key": "k", "cron": "0 0 9 ? * 2"}, "MON or TUE"),
    ({"key": "k", "cron": "@daily", "cronDialect": "aws"}, "unix, quartz or spring"),
    ({"key": "k", "cron": "CRON_DIALECT=spring @daily", "cronDialect": "unix"}, "disagree"),
    ({"key": "k", "cron": "CRON_TZ=UTC @daily", "zone": "Asia/Tokyo"}, "keep one"),
    ({"key": "k", "cron": "0 0 0 * * ? 2020", "due": None}, "no time in the next"),
    ({"dueMs": DUE_MS + 1}, "disagree"),
    ({"key": "k" * 257}, "256 bytes"),
    ({"every": "1m"}, "every needs key"),
    ({"key": "k", "every": "9ms"}, "from 10ms"),
    ({"key": "k", "every": "1m", "times": 0}, "times is not"),
    ({"key": "k", "cron": "61 * * * *"}, "61"),
    ({"key": "k", "cron": "* * * * *", "zone": "Mars/Olympus"}, "Mars/Olympus"),
    ({"expire": "soon"}, "expire"),
    ({"jitter": "11y"}, "jitter is over 10 years"),
    ({"missed": "all"}, "need a repeat"),
    ({"key": "k", "every": "1h", "missed": "some"}, "not one of one, all"),
    ({"key": "k", "every": "1h", "start": DUE_MS, "until": DUE_MS - 1}, "until is before start"),
    ({"key": "k", "ifPending": "skip"}, "not one of replace, keep, update"),
    ({"properties": {"DUE_CANCEL": "k"}}, "reserved"),
    ({"properties": {"big": "x" * 32767}}, "32767"),
    ({"body": {"order": 17}}, "cast it to text"),
    ({"body": "x" * (4 * 1024 * 1024 + 1)}, "over the limit"),
    ({"body": None, "bodyBase64": "?"}, "not Base64"),
    ({"compression": "rar"}, "zlib"),
    ({"queue": 1024}, "queue is not"),
]


def test_a_bad_line_is_reported_by_number_before_anything_is_sent(duectl):
    for bad, words in BAD_LINES:
        line = bad if isinstance(bad, bytes) else json.dumps(GOOD | bad).encode()

        said = duectl.run(
            "timer", "import", body=json.dumps(GOOD).encode() + b"\n\n" + line, code=BAD_INPUT
        )

        assert "line 3 of standard input" in said
        assert words in said
    assert duectl.json("topic") == []


def test_an_import_that_the_broker_refuses_says_how_far_it_came(duectl, server):
    client = server.client()
    client.create_topic("sealed", permissions=4)
    client.close()
    lines = "\n".join(json.dumps(line) for line in [GOOD, GOOD | {"topic": "sealed"}])

    said = duectl.run("timer", "import", body=lines.encode(), code=1)

    assert "stopped at line 2 of standard input, with 1 of 2 timers confirmed" in said
