"""A send with the id and the content of an earlier one is a resend, and changes nothing."""

import pytest

from harness import control, requests
from harness.timing import DAY, HOUR, MINUTE, now_ms, wait_for

TOPIC = "/v1/topics/orders"
KEY = f"{TOPIC}/timers/order-1"


def delivered(server):
    """All that the topic's queue will ever hold of what has been sent with no delay."""
    client = server.client()
    wait_for(lambda: client.pending("orders") == 0, "the timers to fire")
    return [record.body for record in client.contents("orders")]


@pytest.fixture(autouse=True)
def one_queue(api):
    api.put(TOPIC, queues=1).ok()


@pytest.mark.parametrize("keep", [False, True])
def test_a_put_that_is_repeated_after_its_timer_has_fired_is_delivered_once(server, api, keep):
    put = {"id": "try 1", "delay": "1ms", "body": "x", "keep": keep}
    first = api.put(KEY, **put).ok()
    assert delivered(server) == [b"x"]

    assert api.put(KEY, **put).ok() == {**first, "duplicate": True}

    assert delivered(server) == [b"x"]


def test_a_put_that_is_repeated_after_a_cancel_does_not_revive_the_timer(api):
    first = api.put(KEY, id="a", delay="1h").ok()
    api.delete(KEY).ok()

    assert api.put(KEY, id="a", delay="1h").ok() == {**first, "duplicate": True}

    api.get(KEY).refused("not_pending", '"cancelled"')


def test_no_put_that_has_been_replaced_comes_back_however_many_followed(api):
    answers = [api.put(KEY, id=f"id{i}", delay="1h", body=f"{i}").ok() for i in range(120)]
    assert not any("duplicate" in answer for answer in answers)

    for i in (0, 1, 60, 118):
        again = api.put(KEY, id=f"id{i}", delay="1h", body=f"{i}").ok()
        assert again == {**answers[i], "duplicate": True}

    assert api.get(KEY).ok()["body"] == "119"


def test_while_the_first_is_pending_keep_decides_also_after_a_move(api):
    first = api.put(KEY, id="a", delay="1h").ok()
    kept = api.put(KEY, id="a", delay="1h", keep=True).ok()
    api.patch(KEY, delay="5h").ok()
    replaced = api.put(KEY, id="a", delay="1h").ok()

    assert kept == {"id": "a", "handle": first["handle"], "kept": True}
    assert "duplicate" not in replaced
    assert api.get(KEY).ok()["dueMs"] == replaced["dueMs"] < now_ms() + 2 * HOUR


def test_a_put_that_kept_another_timer_schedules_nothing_when_that_has_fired(server, api):
    api.put(KEY, delay="1h", body="old").ok()
    put = {"id": "b", "delay": "1ms", "body": "new", "keep": True}
    first = api.put(KEY, **put).ok()
    api.patch(KEY, fire=True).ok()
    assert delivered(server) == [b"old"]

    assert api.put(KEY, **put).ok() == {**first, "duplicate": True}

    assert first["kept"]
    assert delivered(server) == [b"old"]


@pytest.mark.parametrize("key", [{}, {"key": "k"}])
def test_other_content_is_a_new_request(server, api, key):
    first = {"id": "a", "delay": "1ms", "body": "x", "properties": {"p": "1", "q": "2"}, **key}
    changes = [{}, {"id": "b"}, {"body": "y"}, {"tag": "t"}, {"delay": "2ms"}, {"key": "other"}]
    changes += [{"properties": {"p": "2", "q": "1"}}]
    for count, change in enumerate(changes, 1):
        assert "duplicate" not in api.post(f"{TOPIC}/messages", **{**first, **change}).ok()
        assert len(delivered(server)) == count

    reordered = {**first, "properties": {"q": "2", "p": "1"}}
    assert api.post(f"{TOPIC}/messages", **reordered).ok()["duplicate"]


def test_a_stock_client_gets_the_firsts_answer_for_its_due_id_but_not_for_its_unique_key(server):
    client = server.client()
    client.send("orders", b"before").ok()
    first = client.send("orders", b"once", DUE_ID="a").ok().fields
    again = client.send("orders", b"once", DUE_ID="a").ok().fields
    for _ in range(2):
        client.send("orders", b"twice", UNIQ_KEY="same").ok()

    assert again == {**first, "duplicate": "true"}
    assert delivered(server) == [b"before", b"once", b"twice", b"twice"]
    assert "DUE_ID" not in client.contents("orders")[1].properties


def test_a_batch_that_is_sent_again_repeats_neither_its_sends_nor_its_cancel(server):
    client = server.client()
    entries = [
        (b"plain", {"DUE_ID": "a"}),
        (b"plain", {"DUE_ID": "a"}),
        (b"timer", {"DUE_ID": "b", "DUE_KEY": "k", "TIMER_DELAY_MS": HOUR}),
        (b"-", {"DUE_ID": "c", "DUE_CANCEL": "k"}),
    ]
    for _ in range(2):
        client.call(requests.send_batch("orders", entries)).ok()

    assert delivered(server) == [b"plain"]


def test_a_batchs_time_is_part_of_the_schedule_of_its_entries(server, api):
    client = server.client()
    declared = {"DUE_KEY": "order-1", "DUE_IF_PENDING": "update"}

    def send(entry, delay_ms):
        batch = requests.send_batch("orders", [(b"x", entry)])
        batch.fields["i"] = requests.send("orders", TIMER_DELAY_MS=delay_ms).fields["i"]
        return client.call(batch)

    answers = [send({"DUE_ID": "a"}, delay_ms).ok() for delay_ms in (HOUR, HOUR, DAY)]
    assert ["duplicate" in answer.fields for answer in answers] == [False, True, False]

    times_ms = []
    for delay_ms in (HOUR, HOUR, DAY):
        send(declared, delay_ms).ok()
        times_ms.append(api.get(KEY).ok()["dueMs"])
    assert times_ms[0] == times_ms[1] < times_ms[2] - HOUR

    bounded = {"DUE_KEY": "k", "DUE_EVERY": "1m", "DUE_UNTIL": now_ms() + HOUR}
    assert "cannot take its batch's time" in send(bounded, DAY).remark


def test_an_id_lasts_an_hour_through_kills_and_that_of_an_import_for_the_retention(server):
    def duplicates():
        client = server.client()
        sends = [
            {"DUE_ID": "a"},
            {"DUE_ID": "a", "DUE_KEY": "k"},
            {"DUE_ID": "b", "DUE_ID_LASTS": "retention"},
            {"DUE_ID": "b", "DUE_ID_LASTS": "retention", "DUE_KEY": "l", "TIMER_DELAY_MS": 9 * DAY},
        ]
        answers = [client.send("orders", b"x", **properties).ok() for properties in sends]
        wait_for(lambda: client.pending("orders") == 1, "the timer to fire")
        return ["duplicate" in answer.fields for answer in answers]

    start_ms = now_ms()
    assert duplicates() == [False] * 4
    server.restart_at(start_ms + 50 * MINUTE, kill=True)
    assert duplicates() == [True] * 4
    server.restart_at(start_ms + 70 * MINUTE, kill=True)
    assert duplicates() == [False, False, True, True]
    server.restart_at(start_ms + 4 * DAY)
    assert duplicates() == [False] * 4


def test_deleting_a_topic_forgets_its_ids(server, api):
    api.post(f"{TOPIC}/messages", id="a", body="x").ok()
    api.delete(f"{TOPIC}?force=true").ok()
    api.put(TOPIC, queues=1).ok()

    assert api.post(f"{TOPIC}/messages", id="a", body="x").ok() == {"id": "a"}
    assert delivered(server) == [b"x"]


@pytest.mark.parametrize(
    ("properties", "saying"),
    [
        ({"DUE_ID": "x" * 256}, "over the limit of 255"),
        ({"DUE_ID_LASTS": "retention"}, "needs DUE_ID"),
        ({"DUE_ID": "a", "DUE_ID_LASTS": "2h"}, "give retention"),
    ],
)
def test_a_bad_id_is_refused(server, properties, saying):
    client = server.client()

    assert saying in client.send("orders", b"x", **properties).remark
    assert saying in client.call(control.cancel("orders", "k", **properties)).remark
    assert delivered(server) == []
