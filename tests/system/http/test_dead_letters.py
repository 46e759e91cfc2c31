"""A resent dead letter reaches a consumer of its group, or the resend fails."""

from harness import consumers, requests
from harness.records import bodies
from harness.timing import wait_for

GROUP = "/v1/groups/readers"
RESEND = f"{GROUP}/dead-letters/resend"


def receive(api, topic, **options):
    path = f"/v1/topics/{topic}/groups/readers/receive"
    return wait_for(lambda: api.post(path, wait="1s", **options).ok()["messages"], "a message")


def let_die(server, api, topic, body, **settings):
    """The message claims to have come from another topic."""
    settings = settings or {"retryMaxTimes": 0}
    server.client().call(consumers.configure("readers", **settings)).ok()
    before = api.get(GROUP).ok()["deadLetters"]
    server.client().send(topic, body, RETRY_TOPIC="other").ok()
    receive(api, topic, invisible="0s")

    def is_dead():
        assert not api.post(f"/v1/topics/{topic}/groups/readers/receive").ok()["messages"]
        return api.get(GROUP).ok()["deadLetters"] > before

    wait_for(is_dead, "the dead letter")


def test_it_returns_to_the_topic_that_it_died_in_whatever_its_producer_wrote(server, api):
    server.client().create_topic("other")
    let_die(server, api, "orders", b"one")

    assert api.get(f"{GROUP}/dead-letters").ok()["letters"][0]["topic"] == "orders"
    assert api.post(RESEND).ok()["count"] == 1
    assert receive(api, "orders")[0]["body"] == "one"


def test_a_choice_that_is_null_does_not_take_all(server, api):
    let_die(server, api, "orders", b"one")
    discard = f"{GROUP}/dead-letters/discard"

    for member in ("key", "ids", "offsets"):
        api.post(discard, **{member: None}).refused("invalid", f"{member} is null")

    assert api.post(discard, key=None, ids=None, offsets=[0]).ok()["count"] == 1


def test_a_group_without_retries_gets_it_once_more(server, api):
    let_die(server, api, "orders", b"one", retryQueueNums=0)

    assert api.post(RESEND).ok()["count"] == 1
    assert receive(api, "orders")[0]["body"] == "one"


def test_it_follows_a_group_that_moves_between_stock_consumers_and_http(server, api):
    stock = server.client()
    heartbeat = requests.heartbeat("java", "readers", {"orders": "*", "%RETRY%readers": "*"})
    stock.call(heartbeat).ok()
    stock.close()
    wait_for(lambda: not server.client().members("readers"), "the stock consumer to leave")
    let_die(server, api, "orders", b"one")
    let_die(server, api, "orders", b"two")

    api.post(RESEND, untilOffset=1).ok()
    assert receive(api, "orders")[0]["body"] == "one"

    stock = server.client()
    stock.call(heartbeat).ok()
    api.post(RESEND).ok()
    assert bodies(stock.receive("%RETRY%readers", 1)) == [b"two"]


def test_one_that_nobody_would_get_is_refused_and_kept(server, api):
    let_die(server, api, "orders", b"one")
    let_die(server, api, "gone", b"two")
    api.delete("/v1/topics/gone").ok()

    api.post(RESEND).refused("invalid", "offset 1 would reach nobody")

    assert receive(api, "orders")[0]["body"] == "one"
    assert [x["body"] for x in api.get(f"{GROUP}/dead-letters").ok()["letters"]] == ["two"]


def test_a_retry_names_the_topic_that_the_group_read(new_broker):
    client = new_broker(delay_levels="1ms").start().client()
    client.send("orders", RETRY_TOPIC="other").ok()

    client.call(requests.send_back("readers", client.receive("orders", 1)[0].position)).ok()
    [retry] = client.receive("%RETRY%readers", 1)
    client.call(requests.send_back("readers", retry.position, level=-1)).ok()
    [dead] = client.receive("%DLQ%readers", 1)

    assert retry.properties["RETRY_TOPIC"] == dead.properties["RETRY_TOPIC"] == "orders"
