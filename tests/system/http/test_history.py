"""One call tells what became of a key."""

import shutil

import pytest

from client.shell import NOT_PENDING, Duectl, rows
from harness import consumers, control, requests
from harness.timing import DAY, HOUR, now_ms, wait_for

TOPIC = "/v1/topics/orders"
KEY = f"{TOPIC}/timers/order-4711"


def history(api, key=KEY):
    return api.get(f"{key}/history").ok()


def names(api, key=KEY):
    return [event["event"] for event in history(api, key)["events"]]


def states(api):
    return {each["group"]: each["state"] for each in history(api)["groups"]}


def fire(api):
    api.patch(KEY, fire=True).ok()
    wait_for(lambda: names(api)[-1] == "fired", "the firing")


def receive(api, group, **options):
    def one():
        return api.post(f"{TOPIC}/groups/{group}/receive", wait="1s", **options).ok()["messages"]

    return wait_for(one, "a message")[0]


@pytest.fixture(autouse=True)
def one_queue(api):
    api.put(TOPIC, queues=1).ok()


def live_a_long_life(api):
    api.put(KEY, id="first", delay="1h").ok()
    api.patch(KEY, delay="2h").ok()
    api.put(KEY, id="second", delay="3h").ok()
    api.delete(f"{KEY}?id=undo").ok()
    api.put(KEY, id="third", delay="4h").ok()
    fire(api)


def test_each_event_comes_with_what_explains_it(api):
    start_ms = now_ms()
    live_a_long_life(api)

    events = history(api)["events"]

    assert [(e["event"], e["id"], round((e["dueMs"] - start_ms) / HOUR)) for e in events] == [
        ("scheduled", "first", 1),
        ("moved", "first", 2),
        ("replaced", "second", 3),
        ("cancelled", "undo", 3),
        ("scheduled", "third", 4),
        ("moved", "third", 0),
        ("fired", "third", 0),
    ]
    times = [start_ms, *(event["atMs"] for event in events), now_ms()]
    assert times == sorted(times)
    assert events[-2]["reason"] == "fire now"


def test_a_key_has_only_its_own_events(api):
    for key in ("a", "a%00", "a%00b", "ab"):
        api.put(f"{TOPIC}/timers/{key}", delay="1h").ok()
        api.put(f"{TOPIC}/timers/{key}", delay="1h").ok()

    for key in ("a", "a%00", "a%00b", "ab"):
        assert names(api, f"{TOPIC}/timers/{key}") == ["scheduled", "replaced"]
    for key in ("b", "a%01", "a%02"):
        assert history(api, f"{TOPIC}/timers/{key}") == {"events": [], "groups": []}
    api.get("/v1/topics/none/timers/a/history").refused("not_found")


def test_the_user_who_asked_is_named(new_broker, users_file, visit):
    api = visit(new_broker(users=users_file).start(), "boss")
    api.put(KEY, delay="1h").ok()
    handle = api.patch(KEY, delay="2h").ok()["handle"]
    api.delete(f"{TOPIC}/handles/{handle}").ok()

    assert [event["user"] for event in history(api)["events"]] == ["boss"] * 3


def test_a_key_that_is_used_again_the_moment_it_fires_loses_no_event(server, api):
    client = server.client()
    for i in range(20):
        client.send("orders", b"x", DUE_KEY="order-4711").ok()
        client.receive("orders", 1, offset=i)

    assert names(api) == ["scheduled", "fired"] * 20


def test_a_repeat_keeps_its_newest_hundred_events(server, api):
    api.put(KEY, every="10ms", times=110).ok()
    wait_for(lambda: server.client().pending("orders") == 0, "the last occurrence")

    events = history(api)["events"]

    assert [(e["event"], e["offset"]) for e in events] == [("fired", i) for i in range(10, 110)]


def test_it_outlasts_kills_checkpoints_and_the_key_index_but_not_the_retention(server, api, visit):
    live_a_long_life(api)
    api.put(f"{TOPIC}/timers/far", delay="30d").ok()
    before = history(api)

    assert history(visit(server.restart(kill=True))) == before
    assert history(visit(server.restart())) == before
    server.stop()
    [index] = server.files("keys")
    shutil.rmtree(index)
    assert history(visit(server.start())) == before
    assert history(visit(server.restart_at(now_ms() + 2 * DAY))) == before

    api = visit(server.restart_at(now_ms() + 4 * DAY))
    assert names(api) == []
    assert "last event" not in api.get(KEY).refused("not_pending")["message"]
    assert names(api, f"{TOPIC}/timers/far") == ["scheduled"]


def test_each_group_shows_how_far_it_has_got_with_the_last_firing(server, api):
    server.client().call(consumers.configure("strict", retryMaxTimes=0)).ok()
    api.put(KEY, delay="1h").ok()
    for group in ("idle", "busy", "quick", "strict"):
        api.post(f"{TOPIC}/groups/{group}/receive").ok()
    assert states(api) == {}
    fire(api)
    api.get(KEY).refused("not_pending", 'its last event is "fired"')

    receive(api, "busy", invisible="1h")
    api.delete(f"{TOPIC}/groups/quick/receipts/{receive(api, 'quick')['receipt']}").ok()
    receive(api, "strict", invisible="0s")

    def dead():
        api.post(f"{TOPIC}/groups/strict/receive").ok()
        return names(api)[-1] == "dead"

    wait_for(dead, "a dead letter")
    assert states(api) == {
        "idle": "waiting",
        "busy": "in_flight",
        "quick": "done",
        "strict": "dead",
    }
    assert history(api)["events"][-1]["group"] == "strict"
    api.delete(KEY).refused("not_pending", 'its last event is "dead"')


def test_a_message_that_a_pull_consumer_sends_back_is_in_flight_and_then_dies(server, api):
    client = server.client()
    api.put(KEY, delay="1h").ok()
    fire(api)
    [record] = client.contents("orders")
    client.commit("pullers", "orders", 1)
    assert states(api) == {"pullers": "done"}

    client.call(requests.send_back("pullers", record.position, level=18)).ok()
    assert (names(api)[-1], states(api)) == ("fired", {"pullers": "in_flight"})
    client.call(requests.send_back("pullers", record.position, level=-1)).ok()
    assert (names(api)[-1], states(api)) == ("dead", {"pullers": "dead"})
    assert 'last event is "dead"' in client.call(control.cancel("orders", "order-4711")).remark


def test_duectl_shows_it(server, api):
    duectl = Duectl(server.address)
    live_a_long_life(api)

    table = duectl.run("timer", "history", "orders", "--key", "order-4711")
    events = duectl.json("timer", "history", "orders", "--key", "order-4711")["events"]

    assert [row[1] for row in rows(table)] == ["EVENT", *names(api)]
    assert [event["atMs"] for event in events] == [e["atMs"] for e in history(api)["events"]]
    assert "Nothing has happened" in duectl.run("timer", "history", "orders", "--key", "other")
    assert '"fired"' in duectl.run("timer", "show", "orders", "--key=order-4711", code=NOT_PENDING)
