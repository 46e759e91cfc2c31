"""A repeat's bounds, jitter and missed occurrences, and changing, skipping and previewing it."""

import json
from datetime import datetime, timezone

import pytest

from client.shell import BAD_INPUT, NEXT_YEAR, NOT_PENDING, Duectl
from harness import control
from harness.load import send_in_batches
from harness.timing import DAY, HOUR, MINUTE, SECOND, now_ms, wait_for

TOPIC = "/v1/topics/jobs"
JOB = f"{TOPIC}/timers/job"
YEAR = NEXT_YEAR + 1


def utc(day, hour=0):
    """In January of YEAR."""
    return int(datetime(YEAR, 1, day, hour, tzinfo=timezone.utc).timestamp()) * SECOND


def next_ms(api, path=JOB):
    return api.get(path).ok()["nextMs"]


@pytest.fixture(autouse=True)
def jobs(api):
    api.put(TOPIC, queues=1).ok()


def test_bounds_are_inclusive_and_in_the_repeats_zone(api):
    rule = {"cron": "0 9 * * *", "zone": "Asia/Tokyo"}
    rule |= {"start": f"{YEAR}-01-02 09:00", "until": f"{YEAR}-01-04 09:00"}

    sent = api.put(JOB, **rule, times=9).ok()

    shown = api.get(JOB).ok()
    assert (
        shown["nextMs"]
        == [utc(2), utc(3), utc(4)]
        == api.post("/v1/preview", **rule).ok()["nextMs"]
    )
    assert (sent["dueMs"], shown["zone"], shown["times"]) == (utc(2), "Asia/Tokyo", 9)
    assert shown["until"] == f"{YEAR}-01-04T00:00:00.000Z"


def test_an_end_that_is_only_a_date_includes_that_day(server, api):
    duectl = Duectl(server.address)  # in Berlin
    rule = {"cron": "0 9 * * *", "start": f"{YEAR}-01-02", "until": f"{YEAR}-01-03"}
    options = [f"--{name}={value}" for name, value in rule.items()]
    row = json.dumps(rule | {"key": "imported", "body": "x"})

    api.put(JOB, **rule, zone="UTC").ok()
    duectl.run("send", "jobs", "x", "--key=typed", *options)
    duectl.run("timer", "import", "--topic=jobs", "--zone=UTC", body=row.encode())

    for key in ("job", "typed", "imported"):
        assert next_ms(api, f"{TOPIC}/timers/{key}") == [utc(2, 9), utc(3, 9)]


def test_intervals_count_from_a_start_that_is_past(api):
    start_ms = now_ms() - 90 * MINUTE

    api.put(JOB, every="1h", start=str(start_ms)).ok()

    assert next_ms(api) == [start_ms + hours * HOUR for hours in range(2, 7)]


def test_an_outage_delivers_each_missed_occurrence_up_to_the_end(server, api):
    api.put(JOB, every="1h", start=str(utc(1)), until=str(utc(1, 3)), missed="ALL").ok()

    client = server.restart_at(utc(2), kill=True).client()

    records = client.receive("jobs", 4)
    assert [record.due_ms for record in records] == [utc(1, hour) for hour in range(4)]
    assert len({record.properties["UNIQ_KEY"] for record in records}) == 4
    assert client.pending("jobs") == 0


def test_declaring_a_repeat_again_replaces_the_message_and_keeps_its_progress(server, api):
    declared = {"every": "1h", "times": 5, "jitter": "1m", "ifPending": "update"}
    api.put(JOB, **declared, body="old").ok()
    api.patch(JOB, fire=True).ok()
    server.client().receive("jobs", 1)
    api.patch(JOB, skip=True).ok()
    before = api.get(JOB).ok()

    sent = api.put(JOB, **declared, body="new").ok()

    after = api.get(JOB).ok()
    assert (after["body"], after["times"], after["nextMs"]) == ("new", 4, before["nextMs"])
    assert sent["dueMs"] == before["dueMs"]
    assert api.put(JOB, **declared | {"every": "1d"}).ok()["dueMs"] > now_ms() + 23 * HOUR


def test_an_update_keeps_a_delay_that_is_written_as_before(api):
    first = api.put(JOB, delay="1h", jitter="1d", body="old").ok()

    again = api.put(JOB, delay="1h", jitter="1d", body="new", ifPending="update").ok()

    assert (again["dueMs"], api.get(JOB).ok()["body"]) == (first["dueMs"], "new")
    assert api.put(JOB, delay="2d", ifPending="update").ok()["dueMs"] > now_ms() + 47 * HOUR


def test_a_repeat_can_be_declared_before_its_last_occurrence_and_after_it(server, visit, api):
    rule = {"every": "1h", "until": str(now_ms() + 90 * MINUTE), "ifPending": "update"}
    due_ms = api.put(JOB, **rule, body="old").ok()["dueMs"]

    api = visit(server.restart_at(due_ms - 10 * MINUTE))
    assert api.put(JOB, **rule, body="new").ok()["dueMs"] == due_ms

    api = visit(server.restart_at(due_ms + DAY))
    assert [record.body for record in server.client().receive("jobs", 1)] == [b"new"]
    assert api.put(JOB, **rule).ok().keys() == {"id", "ended"}
    send = ("send", "jobs", "x", "--key=job", "--cron=0 0 9 1 1 ? 2020", "--if-pending=update")
    assert Duectl(server.address).json(*send)["ended"]
    assert server.client().pending("jobs") == 0


def test_declaring_an_end_that_has_passed_cancels_the_repeat_once(api):
    ended = {"every": "1h", "until": str(now_ms()), "ifPending": "update", "id": "end-it"}
    api.put(JOB, every="1h").ok()

    assert api.put(JOB, **ended).ok() == {"id": "end-it", "ended": True}

    assert api.get(f"{JOB}/history").ok()["events"][-1]["reason"] == "its rule has ended"
    due_ms = api.put(JOB, every="1d").ok()["dueMs"]
    assert api.put(JOB, **ended).ok() == {"id": "end-it", "ended": True, "duplicate": True}
    assert next_ms(api)[0] == due_ms


def test_a_resend_is_recognised_after_the_repeats_end(server, visit, api):
    rule = {"every": "10m", "until": str(now_ms() + 15 * MINUTE), "id": "once"}
    first = api.put(JOB, **rule).ok()

    api = visit(server.restart_at(now_ms() + 30 * MINUTE))
    server.client().receive("jobs", 1)

    assert api.put(JOB, **rule).ok() == first | {"duplicate": True}


def test_an_update_in_a_batch_sees_what_the_earlier_entries_did(server, api):
    client = server.client()
    declared = {"DUE_KEY": "job", "DUE_EVERY": "1h", "DUE_IF_PENDING": "update"}
    cancel = (b"-", {"DUE_CANCEL": "job"})
    client.send("jobs", **declared).ok()
    skipped_ms = api.patch(JOB, skip=True).ok()["dueMs"]

    send_in_batches(client, "jobs", [cancel, (b"afresh", declared)])
    assert next_ms(api)[0] < skipped_ms

    send_in_batches(client, "jobs", [(b"ended", declared | {"DUE_UNTIL": now_ms()}), cancel])
    assert client.pending("jobs") == 0


def test_a_rule_changes_without_its_message_and_an_occurrence_can_be_skipped(server, api):
    duectl = Duectl(server.address)
    job = ("jobs", "--key=job")
    bounds = (f"--start={YEAR}-01-01 01:00", f"--until={YEAR}-01-03 01:00")  # in Berlin
    duectl.run("send", *job, "report", "--every=1d", *bounds, "--tag=pdf", "--if-pending=update")
    assert duectl.json("timer", "show", *job)["nextMs"] == [utc(1), utc(2), utc(3)]

    assert duectl.json("timer", "skip", *job)["dueMs"] == utc(2)
    duectl.run("timer", "set", *job, "--until=none", "--times=3")
    assert next_ms(api) == [utc(2), utc(3), utc(4)]
    api.patch(JOB, cron="0 7 * * *", times=0).ok()

    shown = api.get(JOB).ok()
    assert shown["nextMs"] == [utc(day, 7) for day in range(1, 6)]
    assert (shown["body"], shown["tag"], "every" in shown) == ("report", "pdf", False)
    events = api.get(f"{JOB}/history").ok()["events"]
    assert [event.get("reason") for event in events[1:]] == ["skipped"] + ["rule changed"] * 2
    preview = ("timer", "preview", "--cron=0 7 * * *", bounds[0], "--count=2")
    assert duectl.run(*preview).split() == [
        f"{YEAR}-01-0{day}T08:00:00.000+01:00" for day in (1, 2)
    ]


def test_only_a_new_expression_must_name_its_dialect(api):
    api.put(JOB, cron="CRON_DIALECT=unix 0 0 9 ? * 3").ok()
    before = next_ms(api)

    api.patch(JOB, times=2).ok()

    assert next_ms(api) == before[:2]
    api.patch(JOB, cron="0 0 9 ? * 4").refused("invalid", "write WED or THU")
    api.post("/v1/preview", cron="0 0 9 ? * 4").refused("invalid", "write WED or THU")


def test_an_export_carries_the_rule_and_an_import_adds_no_second_jitter(server, api):
    duectl = Duectl(server.address)
    rule = {"every": "1d", "start": str(utc(1)), "until": str(utc(3)), "missed": "all"}
    api.put(JOB, **rule, jitter="1h", expire="2h").ok()
    before = next_ms(api)
    assert before == api.post("/v1/preview", **rule, jitter="1h", key="job").ok()["nextMs"]
    assert [time_ms - before[0] for time_ms in before] == [0, DAY, 2 * DAY]
    assert utc(1) < before[0] <= utc(1, 1)

    exported = duectl.run("timer", "export", "jobs", "--json")
    api.delete(JOB).ok()
    duectl.json("timer", "import", body=exported.encode())

    assert json.loads(exported).keys() >= {*rule, "jitter", "expire"}
    assert json.loads(duectl.run("timer", "export", "jobs", "--json")) == json.loads(exported)
    assert next_ms(api) == before


def test_a_bad_rule_is_refused_with_the_cause_and_changes_nothing(server, api):
    duectl = Duectl(server.address)
    api.put(JOB, every="1h", start=str(utc(1)), until=str(utc(1))).ok()
    api.put(f"{TOPIC}/timers/once", delay="1h").ok()

    for rule, cause in [
        ({"start": str(utc(1))}, "needs DUE_EVERY or DUE_CRON"),
        ({"every": "1h", "missed": "some"}, "give one or all"),
        ({"every": "1h", "start": str(utc(2)), "until": str(utc(1))}, "is before DUE_START"),
        ({"every": "1h", "until": str(now_ms())}, "would never fire"),
        ({"every": "1h", "start": str(utc(1)), "delay": "1s"}, "is after the time"),
        ({"every": "1h", "until": str(utc(1) // SECOND)}, "seconds"),
        ({"ifPending": "merge"}, "keep, replace or update"),
        ({"ifPending": "update", "keep": True}, "only one of"),
    ]:
        api.put(JOB, **rule).refused("invalid", cause)
    api.patch(JOB, skip=True).refused("invalid", "no later occurrence")
    api.patch(JOB, skip=True, delay="1s").refused("invalid", "no other member")
    api.patch(JOB, cron="61 * * * *").refused("invalid", "DUE_CRON")
    api.patch(f"{TOPIC}/timers/once", jitter="1m").refused("invalid", "no rule")
    api.post("/v1/preview", every="1h", count=101).refused("invalid", "from 1 to 100")
    assert "no rule" in duectl.run("timer", "preview", code=BAD_INPUT)
    assert "not pending" in duectl.run("timer", "skip", "jobs", "--key=x", code=NOT_PENDING)
    assert next_ms(api) == [utc(1)]


@pytest.mark.parametrize("count", [1000, pytest.param(1_000_000, marks=pytest.mark.long)])
def test_jitter_spreads_many_jobs_of_one_rule_and_none_drifts(server, count):
    rule = {"DUE_CRON": "0 9 * * *", "DUE_JITTER": "10m", "DUE_START": utc(1)}
    jobs = ((b"digest", {"DUE_KEY": f"user-{number}", **rule}) for number in range(count))
    send_in_batches(server.client(), "jobs", jobs)

    def by_minute(client, day):
        edges = [utc(day, 9) + minute * MINUTE for minute in range(10)]
        return control.counts(client, "jobs", [*edges, utc(day, 9) + 10 * MINUTE + 1])

    before, *minutes, after = spread = by_minute(server.client(), 1)
    assert (before, after) == (0, 0)
    assert all(abs(found - count / 10) < 5 * (count / 10) ** 0.5 for found in minutes), minutes

    client = server.restart_at(utc(1, 10)).client()
    wait_for(lambda: client.max_offset("jobs") == count, "every job", 600)
    assert by_minute(client, 2) == spread
