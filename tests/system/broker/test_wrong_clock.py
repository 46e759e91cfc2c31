"""A large step of the wall clock is doubted, and nothing comes early whichever way that ends.

`set_error` sets the wall clock alone. `step_clock` lets time pass, which the boot clock shows."""

import os
from pathlib import Path

import pytest

from client.shell import Duectl
from harness import control, requests, wrong_clock
from harness.codes import Request
from harness.consumers import pop, pop_at_least, popped_from
from harness.producers import COMMIT, begin, half, next_check
from harness.records import bodies
from harness.timing import DAY, HOUR, MINUTE, SECOND, YEAR, wait_for
from harness.wrong_clock import accept, await_issues, issues, set_error

TOPIC = "orders"


@pytest.fixture
def broker(new_broker):
    broker = wrong_clock.start(new_broker())
    broker.client().create_topic(TOPIC)
    return broker


def delivered(client, topic=TOPIC):
    """All that has fired by now, which a timer that is due at once proves."""
    mark = os.urandom(8).hex().encode()
    records = control.delivered_through(client, topic, client.status()["nowMs"], mark)
    return [body for body in bodies(records) if len(body) != len(mark)]


def believe_a_wrong_clock(broker, error_ms):
    set_error(broker, error_ms)
    assert abs(accept(broker)) > MINUTE


def test_a_clock_that_is_a_year_ahead_for_a_while_fires_and_expires_nothing(new_broker):
    broker = wrong_clock.start(new_broker(checkpoint_interval="100ms", checkpoint_size="4KB"))
    client = broker.client()
    client.send(TOPIC, b"unread").ok()
    client.send(TOPIC, b"later", TIMER_DELAY_MS=HOUR).ok()
    client.send("ticks", b"tick", DUE_KEY="tick", DUE_EVERY="100ms").ok()
    control.checkpoint(client)

    set_error(broker, YEAR)
    client.send(TOPIC, b"soon", TIMER_DELAY_MS=200).ok()
    await_issues(broker, "clock_step")
    assert bodies(client.receive(TOPIC, 2)) == [b"unread", b"soon"]
    client.receive("ticks", 3, client.max_offset("ticks"))
    control.checkpoint(client)

    set_error(broker, 0)
    await_issues(broker)
    client.receive("ticks", 3, client.max_offset("ticks"))
    assert delivered(client) == [b"unread", b"soon"]
    assert client.pending(TOPIC) == 1


def test_a_step_of_under_a_minute_is_followed_at_once(broker, client):
    client.send(TOPIC, b"due", TIMER_DELAY_MS=50 * SECOND).ok()
    set_error(broker, 55 * SECOND)

    assert delivered(client) == [b"due"]
    assert issues(broker) == set()
    assert "the clock stepped forward by 55s; timers follow it" in broker.log


def test_an_admin_accepts_a_step_that_health_reports(broker, client):
    duectl = Duectl(broker.address)
    assert "No node" in duectl.run("clock", "accept")
    client.send(TOPIC, b"due", TIMER_DELAY_MS=DAY).ok()
    set_error(broker, 2 * DAY)
    await_issues(broker, "clock_step")
    with duectl.start("health") as health:
        assert b"the clock is in doubt: it is 2d ahead" in health.communicate()[0]
    assert health.returncode == 1
    assert duectl.json("clock")["inDoubt"]

    assert duectl.run("clock", "accept") == f"{broker.address} has accepted a step forward by 2d\n"

    assert delivered(client) == [b"due"]
    assert "accepted a step of the clock" in broker.log
    assert issues(broker.restart(kill=True)) == set()


@pytest.mark.parametrize(
    ("step_ms", "believed"), [(HOUR, True), (-23 * HOUR, True), (DAY, False), (-YEAR, False)]
)
def test_only_a_step_of_under_a_day_is_believed_after_five_minutes(broker, step_ms, believed):
    set_error(broker, step_ms)
    await_issues(broker, "clock_step")
    broker.step_clock(4 * MINUTE)
    assert issues(broker) == issues(broker) == {"clock_step"}

    broker.step_clock(MINUTE)
    issues(broker)  # it has now taken a turn
    assert issues(broker) == (set() if believed else {"clock_step"})


def test_a_second_step_starts_the_five_minutes_again(broker):
    for error_ms in (HOUR, 2 * HOUR):
        set_error(broker, error_ms)
        issues(broker)
        broker.step_clock(3 * MINUTE)
        assert issues(broker) == issues(broker) == {"clock_step"}


def test_a_step_while_the_broker_is_down_is_doubted_through_restarts(broker, client):
    client.send(TOPIC, b"later", TIMER_DELAY_MS=HOUR).ok()
    broker.kill()
    set_error(broker, YEAR)

    for _ in range(2):
        assert delivered(broker.start().client()) == []
        assert issues(broker) == {"clock_step"}
        broker.kill()


def test_a_damaged_clock_file_is_replaced(broker):
    broker.stop()
    (broker.data / "clock").write_bytes(b"\xff" * 24)
    assert issues(broker.start()) == set()

    broker.kill()
    set_error(broker, YEAR)
    await_issues(broker.start(), "clock_step")


# The step, and whether it is then accepted or taken back.
ENDINGS = pytest.mark.parametrize(
    ("step_ms", "accepted"), [(YEAR, True), (YEAR, False), (-YEAR, True), (-YEAR, False)]
)


def end_doubt(broker, accepted):
    if accepted:
        accept(broker)
    else:
        set_error(broker, 0)
    await_issues(broker)


@ENDINGS
def test_a_delay_accepted_in_a_doubt_keeps_its_length_and_its_handle(broker, step_ms, accepted):
    client = broker.client()
    client.send(TOPIC, b"moved", DUE_KEY="moved", TIMER_DELAY_MS=3 * YEAR).ok()
    set_error(broker, step_ms)
    client.send(TOPIC, b"level", DELAY=17).ok()  # an hour
    client.send(TOPIC, b"every", DUE_KEY="every", DUE_EVERY="1h").ok()
    client.call(control.move(TOPIC, key="moved", delayMs=HOUR)).ok()
    committed = begin(client, half(TOPIC, "bank", b"committed", TIMER_DELAY_MS=HOUR))
    handles = [
        control.handle_of(client.send(TOPIC, b"cancelled", TIMER_DELAY_MS=HOUR, **key))
        for key in ({}, {"DUE_KEY": "cancelled"})
    ]

    client = broker.restart(kill=True).client()
    end_doubt(broker, accepted)
    client.call(committed.end(COMMIT)).ok()
    broker.step_clock(55 * MINUTE)
    assert delivered(client) == []
    client = broker.restart().client()
    assert control.were_pending(client, [control.recall(TOPIC, h) for h in handles]) == [True] * 2

    broker.step_clock(5 * MINUTE + SECOND)
    assert sorted(delivered(client)) == [b"committed", b"every", b"level", b"moved"]


@ENDINGS
def test_invisible_times_and_retries_keep_their_length(broker, client, step_ms, accepted):
    for body in (b"acknowledged", b"returns"):
        client.send(TOPIC, body).ok()
    set_error(broker, step_ms)
    acknowledged, returns = pop_at_least(client, TOPIC, "poppers", 2, HOUR)
    client.call(requests.send_back("pullers", returns.record.position, level=17)).ok()

    end_doubt(broker, accepted)
    broker.step_clock(55 * MINUTE)
    assert delivered(client, "%RETRY%pullers") == []
    assert popped_from(client.call(pop(TOPIC, "poppers")), "poppers") == []
    client.call(acknowledged.ack()).ok()

    broker.step_clock(5 * MINUTE + SECOND)
    assert [popped.record.body for popped in pop_at_least(client, TOPIC, "poppers")] == [b"returns"]
    assert delivered(client, "%RETRY%pullers") == [b"returns"]


def test_a_cancel_made_while_the_clock_is_behind_can_be_resent_afterwards(broker, client):
    client.send(TOPIC, b"cancelled", DUE_KEY="k", TIMER_DELAY_MS=DAY).ok()
    set_error(broker, -YEAR)
    assert control.was_pending(client, control.cancel(TOPIC, "k", UNIQ_KEY="C1"))

    set_error(broker, 0)
    assert control.was_pending(client, control.cancel(TOPIC, "k", UNIQ_KEY="C1"))


@pytest.mark.parametrize("rebooted", [False, True])
def test_repeats_are_due_within_a_period_once_a_false_future_is_put_right(broker, rebooted):
    client = broker.client()
    hourly = control.handle_of(client.send(TOPIC, b"hourly", DUE_KEY="hourly", DUE_EVERY="1h"))
    client.send(TOPIC, b"daily", DUE_KEY="daily", DUE_CRON="0 9 * * *").ok()
    far_ms = broker.now_ms() + 2 * YEAR
    client.send(TOPIC, b"far", DUE_KEY="far", DUE_EVERY="1h", TIMER_DELIVER_MS=far_ms).ok()
    believe_a_wrong_clock(broker, YEAR)
    client.receive(TOPIC, 2)

    if rebooted:
        broker.kill()
        (broker.data / "clock").unlink()
        set_error(broker, 0)
        client = broker.start().client()
    else:
        believe_a_wrong_clock(broker, 0)

    wait_for(lambda: "rescheduled 2 timers" in broker.log, "the repeats to be planned again")
    assert control.shown(client, TOPIC, handle=hourly).fires_ms <= broker.now_ms() + HOUR
    daily_ms = control.shown(client, TOPIC, key="daily").fires_ms
    assert daily_ms <= broker.now_ms() + DAY
    assert daily_ms % DAY == 9 * HOUR
    assert control.shown(client, TOPIC, key="far").fires_ms == far_ms
    for _ in range(2):
        offset = client.max_offset(TOPIC)
        broker.step_clock(HOUR)
        wait_for(lambda o=offset: b"hourly" in bodies(client.contents(TOPIC))[o:], "a firing")


@pytest.mark.parametrize("passed_ms", [0, 10 * DAY])
def test_a_repeat_that_was_catching_up_in_a_false_future_keeps_its_times(broker, passed_ms):
    client = broker.client()
    start_ms = broker.now_ms() + HOUR
    until_ms = start_ms + 100 * HOUR
    rule = {"DUE_EVERY": "1h", "DUE_START": start_ms, "DUE_UNTIL": until_ms, "DUE_MISSED": "all"}
    client.send(TOPIC, b"hourly", DUE_KEY="hourly", **rule).ok()
    client.ask(Request.DUE_TOPIC_CONTROL, topic=TOPIC, paused="true", rate=1).ok()
    broker.step_clock(passed_ms)
    believe_a_wrong_clock(broker, YEAR + MINUTE)
    client.ask(Request.DUE_TOPIC_CONTROL, topic=TOPIC, paused="false").ok()
    client.receive(TOPIC, 1)
    client.ask(Request.DUE_TOPIC_CONTROL, topic=TOPIC, paused="true").ok()

    believe_a_wrong_clock(broker, 0)

    wait_for(lambda: "rescheduled 1 timer" in broker.log, "the repeat to be planned again")
    due_ms = int(control.shown(client, TOPIC, key="hourly").record.properties["TIMER_DELIVER_MS"])
    assert due_ms in range(start_ms, until_ms + 1, HOUR)
    assert due_ms <= broker.now_ms() + HOUR


def test_a_repeat_that_only_expired_in_a_false_future_is_due_within_a_period(broker):
    client = broker.client()
    client.send(TOPIC, b"hourly", DUE_KEY="hourly", DUE_EVERY="1h", DUE_EXPIRE="5m").ok()
    believe_a_wrong_clock(broker, YEAR + 30 * MINUTE)
    wait_for(lambda: client.status()["timers"]["expired"], "the occurrence to expire")
    assert client.max_offset(TOPIC) == 0

    believe_a_wrong_clock(broker, 0)

    def is_near():
        return control.shown(client, TOPIC, key="hourly").fires_ms <= broker.now_ms() + HOUR

    wait_for(is_near, "the repeat to be planned again")


def test_pops_retries_and_transactions_of_a_false_future_come_back(new_broker):
    broker = wrong_clock.start(new_broker(transaction_timeout="1h"))
    client = broker.client()
    client.create_topic(TOPIC)
    client.create_topic("paid")
    believe_a_wrong_clock(broker, YEAR)
    client.send(TOPIC, b"popped").ok()
    [popped] = pop_at_least(client, TOPIC, "poppers", 1, HOUR)
    [copied] = pop_at_least(client, TOPIC, "extenders", 1, HOUR)
    client.call(copied.change(HOUR)).ok()
    client.call(requests.send_back("pullers", popped.record.position, level=17)).ok()
    transaction = begin(client, half("paid", "bank", b"committed", TIMER_DELAY_MS=10 * MINUTE))

    believe_a_wrong_clock(broker, 0)
    wait_for(lambda: "rescheduled 3 timers" in broker.log, "the timers to be planned again")
    wait_for(lambda: client.group("poppers")["retrying"], "the open pop to become a timer")
    broker.step_clock(55 * MINUTE)
    for group in ("poppers", "extenders"):
        assert popped_from(client.call(pop(TOPIC, group)), group) == []

    broker.step_clock(5 * MINUTE + SECOND)
    for group in ("poppers", "extenders"):
        assert [again.record.body for again in pop_at_least(client, TOPIC, group)] == [b"popped"]
    assert next_check(client)[0].number == transaction.number
    client.call(transaction.end(COMMIT)).ok()
    assert delivered(client, "paid") == [b"committed"]
    broker.step_clock(HOUR)
    assert delivered(client, "%RETRY%pullers") == [b"popped"]


def test_a_step_that_libfaketime_makes_is_doubted(new_broker, tmp_path):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if not library:
        pytest.skip("LIBFAKETIME NOT TESTED: install the package faketime")
    offset = tmp_path / "offset"

    def set_offset(text):
        (tmp_path / "new").write_text(text)
        (tmp_path / "new").replace(offset)

    set_offset("+0")
    broker = new_broker()
    broker.launcher = [
        *("env", f"LD_PRELOAD={library}", "ASAN_OPTIONS=verify_asan_link_order=0"),
        *(f"FAKETIME_TIMESTAMP_FILE={offset}", "FAKETIME_NO_CACHE=1", "DONT_FAKE_MONOTONIC=1"),
    ]
    client = broker.start().client()
    client.send(TOPIC, b"later", TIMER_DELAY_MS=HOUR).ok()

    set_offset("+1y")
    await_issues(broker, "clock_step")
    assert delivered(client) == []
    set_offset("+0")
    await_issues(broker)

    # Without that variable it fakes the boot clock too, which must not mislead the next start.
    for launcher in (broker.launcher[:-1], ()):
        broker.launcher = launcher
        assert issues(broker.restart()) == issues(broker) == set()
