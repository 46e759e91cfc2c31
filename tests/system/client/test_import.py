"""duectl timer import: CSV, and running it again."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from client.shell import BAD_INPUT, NEXT_YEAR, Duectl
from client.test_transfer import DUE_MS, export, parse
from harness.timing import PATIENCE_S, now_ms, wait_for

UNCERTAIN = 5
DUE = f"{NEXT_YEAR}-06-01 09:00:00+00"
GUIDE = Path(__file__).parents[3] / "docs/guide/import.md"


def load(duectl, text, *options):
    summary = duectl.json("timer", "import", "-tt", *options, body=text.encode())
    return summary["new"], summary["kept"], summary["duplicate"]


def timers(duectl, *members):
    return [tuple(map(timer.get, members)) for timer in parse(export(duectl))]


SPELLINGS = {
    "commas": 'key,due,body\n1,{0},"a,b;\t""c""\nd"\n,{0},ü \n',
    "semicolons": '\ufeffKey;DUE;Body\r\n1;{0};"a,b;\t""c""\nd"\r\n;{0};ü \r\n',
    "tabs": 'key\tdue\tbody\n1\t{0}\t"a,b;\t""c""\nd"\n\t{0}\tü ',
    "quoted": '"key","due_ms","body"\r"1","{0}","a,b;\t""c""\nd"\r"","{0}","ü "\r',
    "padded": 'key, due, body\n 1 , {0}, "a,b;\t""c""\nd"\n , {0}, "ü "\n',
    "sheet": 'sep=;\n;;;;\n;key;due;body;\n\n;1;{0};"a,b;\t""c""\nd";\n;;;;\n;;{0};ü \n \n',
    "joined": 'key,due,body\n1,{0},"a,b;\t""c""\nd"\n\ufeffkey,due,body\n,{0},ü \n',
}


def test_each_way_to_write_a_table_gives_the_same_timers(duectl):
    for topic, text in SPELLINGS.items():
        duectl.run("timer", "import", "-t", topic, body=text.format(DUE).encode())

    expected = [("1", DUE_MS, 'a,b;\t"c"\nd'), (None, DUE_MS, "ü ")]
    for topic in SPELLINGS:
        got = [(t.get("key"), t["dueMs"], t["body"]) for t in parse(export(duectl, topic))]
        assert got == expected, topic


def test_columns_that_are_not_wanted_are_skipped_by_name(duectl):
    text = f"ID,key,Created,dueMs,every,times,body\n7,a,NULL,{DUE_MS}.0,1h,3.0,x\n"
    line = json.dumps({"id": 8, "created": [], "key": "b", "due": DUE_MS + 1, "body": "x"})

    for content in (text, line):
        load(duectl, content, "--ignore=id, created")

    assert timers(duectl, "key", "dueMs", "times") == [("a", DUE_MS, 3), ("b", DUE_MS + 1, None)]
    assert not {("7",), ("8",)} & set(timers(duectl, "id"))


BAD_FILES = [
    ("key,run_at,body\n", 1, 'column "run_at" is unknown'),
    ("key,due,boddy\n", 1, 'did you mean "body"'),
    ("Reminders for June\nkey,due,body\n", 1, "starts with a header"),
    ("body,due,Body\n", 1, "body twice"),
    ("key,due,body\n1,{0},a,b\n", 2, "4 fields, and the header names 3"),
    ('key,due,body\n1,{0},"a\nb"\n\n2,{0}\n', 5, "2 fields"),
    ("key,due,body,\n1,{0},a,b\n", 2, "column that has no name"),
    ('key,due,body\n1,{0},"a\n2,{0},b\n', 2, "never closed"),
    ('key,due,body\n1,{0},say "a"\n', 2, "field 3 has a double quote"),
    ("key\tdue\tbody\n\\N\t{0}\ta\n", 2, "database's null"),
    ("key,due,body\nNULL,{0},a\n", 2, "database's null"),
    ("key,due,body\nnull,{0},a\n", 2, "database's null"),
    (
        "key,due,body\n1.5,{0},a\n1e5,{0},a\n1.0.0,{0},a\n17.0,{0},a\n",
        5,
        "number that was rewritten",
    ),
    ("key,due,body\n1.23457E+11,{0},a\n", 2, "number that was rewritten"),
    ("key;due;body\n1,23457E+11;{0};a\n", 2, "number that was rewritten"),
    ("key,due,body\n1,{0},caf\udce9\n", 2, "not UTF-8"),
    ("due,body\n{0},\\x41\n{0},text\n", 3, "bytea"),
    ("due,body\n01/02/2030 09:00,a\n", 2, "not a date and time"),
    ("due,body\n1.80424E+12,a\n", 2, "not a date and time"),
    ("due,body,properties\n{0},a,x=1\n", 2, "not a JSON object"),
    ("due,key\n{0},a\n", 2, "no body"),
    ("due,body" + "," * 16384, 1, "over 16384 fields"),
]


def test_a_bad_row_is_reported_by_its_first_line_before_anything_is_sent(duectl):
    for text, line, words in BAD_FILES:
        content = text.format(DUE).encode(errors="surrogateescape")

        said = duectl.run("timer", "import", "-tt", body=content, code=BAD_INPUT)

        assert f"line {line} of standard input" in said, text
        assert words in said
    assert duectl.json("topic") == []


@pytest.fixture
def postgres(tmp_path):
    """Runs SQL in a real PostgreSQL, in its single-user mode, which opens no socket."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        pytest.skip("CSV FROM POSTGRESQL NOT TESTED: it is not installed")
    # It refuses to run as root, so it gets a user namespace in which it is someone else.
    as_user = ["unshare", "--map-user=65534", "--map-group=65534"] if os.getuid() == 0 else []
    data = tmp_path / "postgres"

    def call(name, *arguments, script=""):
        command = [*as_user, found[-1].with_name(name), *arguments]
        done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr

    call("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", data)
    return lambda script: call(
        "postgres",
        "--single",
        "-F",
        "-j",
        "-cexit_on_error=on",
        "-D",
        data,
        "postgres",
        script=script,
    )


def test_the_recipe_moves_a_table_of_postgresql_in(duectl, postgres, tmp_path):
    recipe = re.search(r'"(COPY .*?)"', GUIDE.read_text(), re.DOTALL)[1]
    postgres(rf"""
        SET timezone = 'Asia/Kolkata';
        CREATE TABLE jobs (id bigint, run_at timestamptz, payload text);
        INSERT INTO jobs VALUES (1, '{DUE}', ' spaces '), (2, '{DUE}', E'"a",\r\n\\x41 蓝'),
            (NULL, '{DUE}'::timestamptz + '0.000001s', NULL);
        {recipe.replace("STDOUT", f"'{tmp_path}/jobs.csv'")};
        COPY (SELECT 'k' AS key, '{DUE}'::timestamp AS due, '\x00ff0a'::bytea AS body,
                     '{{"a": "b", "n": 1}}'::jsonb AS properties, interval '1 day 2h' AS every,
                     3 AS times, NULL AS tag
              UNION ALL SELECT NULL, '{DUE}', '', NULL, NULL, NULL, 'x')
            TO '{tmp_path}/typed.csv' (FORMAT csv, HEADER, DELIMITER ';');
        """)

    said = duectl.run("timer", "import", "--topic", "jobs", tmp_path / "jobs.csv")
    duectl.run("timer", "import", "--topic=typed", "--zone=UTC", tmp_path / "typed.csv")

    assert said.startswith("Imported 3 timers (3 new, 0 kept, 0 duplicate), due from ")
    assert [(t.get("key"), t["dueMs"], t["body"]) for t in parse(export(duectl, "jobs"))] == [
        ("1", DUE_MS, " spaces "),
        ("2", DUE_MS, '"a",\r\n\\x41 蓝'),
        (None, DUE_MS + 1, ""),
    ]
    repeat, empty = parse(export(duectl, "typed"))
    assert (repeat["bodyBase64"], repeat["properties"]) == ("AP8K", {"a": "b", "n": "1"})
    assert (repeat["dueMs"], repeat["every"], repeat["times"]) == (DUE_MS, "1d2h", 3)
    assert (empty["body"], empty["tag"]) == ("", "x")


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_second_run_changes_nothing_unless_it_is_on_purpose(duectl, server, form):
    past = now_ms() - 1000
    rows = [("fired", past), ("", past), ("", past), ("gone", DUE_MS), ("moved", DUE_MS)]
    if form == "csv":
        text = "key,due,body\n" + "".join(f"{key},{due},x\n" for key, due in rows)
    else:
        text = "".join(json.dumps({"key": k, "due": due, "body": "x"}) + "\n" for k, due in rows)
    assert load(duectl, text) == (5, 0, 0)
    assert len({message["id"] for message in duectl.consume("t", 3)}) == 3
    duectl.run("timer", "cancel", "t", "--key=gone")
    moved_ms = duectl.json("timer", "move", "t", "--key=moved", "--in=5d")["dueMs"]
    server.restart_at(now_ms() + 2 * 3_600_000, kill=True)  # past the hour of other resend ids

    assert load(duectl, "\ufeff" + text.replace("\n", "\r\n\r\n")) == (0, 0, 5)

    assert timers(duectl, "key", "dueMs") == [("moved", moved_ms)]
    assert duectl.json("topic", "show", "t")["messages"] == 3
    said = duectl.run("timer", "import", "-tt", "--again", "--keep", body=text.encode())
    assert "(4 new, 1 kept, 0 duplicate)" in said
    again = re.search(r"--again=\w+", said)[0]
    duectl.run("timer", "fire", "t", "--key=moved")
    new, kept, duplicate = load(duectl, text, again, "--keep")
    assert (new, kept + duplicate) == (0, 5)
    assert len(duectl.consume("t", 7)) == 7
    assert timers(duectl, "key") == [("gone",)]


def test_a_changed_file_schedules_only_the_rows_that_are_new(duectl, server):
    def table(*rows):
        return "topic,key,due,body\n" + "".join(f"{t},{k},{DUE},{b}\n" for t, k, b in rows)

    client = server.client()
    client.create_topic("sealed", permissions=4)
    client.close()
    twin, keyed, last = ("t", "", "twin"), ("t", "k", "old"), ("t", "", "last")
    first = table(twin, keyed, twin, ("sealed", "", "mended"), last)
    assert "line 5 of" in duectl.run("timer", "import", body=first.encode(), code=1)

    mended = table(("t", "", "added"), last, twin, twin, twin, ("t", "", "mended"), keyed)
    duectl.run("timer", "import", body=mended.encode())

    bodies = sorted(body for (body,) in timers(duectl, "body"))
    assert bodies == ["added", "last", "mended", "old", "twin", "twin", "twin"]
    assert load(duectl, table(("t", "k", "new"), twin)) == (1, 0, 1)
    assert load(duectl, json.dumps({"body": "last", "dueMs": DUE_MS})) == (0, 0, 1)
    assert load(duectl, f"id,due,body\n1,{DUE},last\n") == (1, 0, 0)
    assert load(duectl, f"id,due,body\n2,{DUE},last\n1,{DUE},last\n") == (1, 0, 1)


def test_an_equal_row_of_another_file_is_a_timer_of_its_own(duectl, tmp_path):
    (tmp_path / "moved").mkdir()
    for name, counts in (("a", (1, 0, 0)), ("b", (1, 0, 0)), ("moved/a", (0, 0, 1))):
        (tmp_path / name).write_text(f"due,body\n{DUE},ping\n")
        assert load(duectl, "", tmp_path / name) == counts


def test_an_interrupted_import_says_where_it_stopped_and_the_next_adds_the_rest(
    duectl, server, tmp_path
):
    count = 12_000  # several times what may be under way
    rows = "".join(f"{f'k{i}' * (i % 2)},{DUE},{i}\n" for i in range(count))
    (path := tmp_path / "timers.csv").write_text("key,due,body\n" + rows)
    client = server.client()
    client.create_topic("t")
    client.close()

    with duectl.start("timer", "import", "-tt", path) as process:
        # Stopped, it cannot finish while it is looked at.
        def has_begun():
            process.send_signal(signal.SIGSTOP)
            if duectl.json("topic", "show", "t")["timers"]["pending"]:
                return True
            process.send_signal(signal.SIGCONT)
            return False

        wait_for(has_begun, "the first timer")
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGCONT)
        said = process.communicate(timeout=PATIENCE_S)[1].decode()

    assert process.returncode == UNCERTAIN
    line, done = map(int, re.search(r"stopped at line (\d+) of .*, with (\d+) of", said).groups())
    assert line == done + 2
    assert "import the file again" in said
    assert load(duectl, "", path) == (count - done, 0, done)
    assert duectl.json("topic", "show", "t")["timers"]["accepted"] == count


def test_rows_take_expiry_jitter_bounds_and_what_to_do_if_pending(duectl, new_broker):
    header = "key,due,body,every,start,until,missed,expire,jitter,if_pending\n"
    until_ms = DUE_MS + 86_400_000
    load(duectl, header + f"r,,a,1h,{DUE},{until_ms},ALL,5m,,\nj,{DUE},a,,,,,,10m,\n")
    [(jittered_ms,)] = [row[1:] for row in timers(duectl, "key", "dueMs") if row[0] == "j"]

    again = f"r,,b,1h,{DUE},{until_ms},all,5m,,keep\nj,{DUE},b,,,,,,10m,update\n"
    assert load(duectl, header + again) == (1, 1, 0)

    repeat, once = sorted(parse(original := export(duectl)), key=lambda t: t["key"], reverse=True)
    assert (repeat["body"], repeat["dueMs"], repeat["missed"]) == ("a", DUE_MS, "all")
    assert (repeat["until"], repeat["expire"]) == (f"{NEXT_YEAR}-06-02T09:00:00.000Z", "5m")
    assert (once["body"], once["dueMs"]) == ("b", jittered_ms)
    assert DUE_MS <= jittered_ms <= DUE_MS + 600_000
    other = Duectl(new_broker().start().address)
    other.run("timer", "import", body=original.encode())
    assert export(other) == original


def test_an_import_into_the_released_broker_says_that_a_second_run_is_not_safe(
    new_broker, released
):
    server = new_broker()
    server.executable = released / "duemq"
    client = server.start().client()
    client.create_topic("sealed", permissions=4)
    client.close()
    text = f"topic,key,due,body\nt,k,{DUE},a\nsealed,,{DUE},b\n"

    said = Duectl(server.address).run("timer", "import", body=text.encode(), code=1)

    assert "line 3 of standard input, with 1 of 2 timers confirmed" in said
    assert "keeps no resend ids" in said
