"""A refusal says why in the field `reason`, so that no program has to read its remark."""

from contextlib import closing

from harness import control, requests
from harness.codes import Request, Response
from harness.credentials import USERS, Caller
from harness.remoting import Frame
from harness.timing import DAY


def why(answer: Frame) -> tuple[int, str]:
    return answer.code, answer.fields["reason"]


def test_a_missing_timer_is_told_from_a_missing_topic(client, topic):
    handle = control.handle_of(client.send(topic, DUE_KEY="k", TIMER_DELAY_MS=DAY))
    client.call(control.cancel(topic, "k")).ok()

    for name, reason in (topic, "not_pending"), ("nowhere", "no_topic"):
        assert why(client.call(control.cancel(name, "other"))) == (Response.ILLEGAL_MESSAGE, reason)
        for request in (
            control.recall(name, handle),
            control.recall(name, "junk"),
            control.show(name, key="k"),
            control.move(name, key="k", fire="true"),
        ):
            assert why(client.call(request)) == (Response.NOT_PENDING, reason)


def test_a_bad_message_is_told_from_a_bad_queue(client, topic):
    client.send(topic).ok()

    assert why(client.send(topic, DUE_EVERY="1s")) == (Response.ILLEGAL_MESSAGE, "bad_message")
    no_queue = client.ask(Request.SEND_V2, b=topic, e=999)
    assert why(no_queue) == (Response.INVALID_PARAMETER, "")


def test_a_topic_with_timers_and_an_unknown_group_have_reasons(client, topic):
    client.send(topic, TIMER_DELAY_MS=DAY).ok()

    assert why(client.ask(Request.DELETE_TOPIC, topic=topic, ifNoTimers="true"))[1] == "has_timers"
    assert why(client.ask(Request.DUE_GROUPS, group="nobody"))[1] == "no_group"


def test_only_missing_or_wrong_credentials_are_unauthenticated(new_broker, tmp_path):
    (tmp_path / "users.yml").write_text(USERS)
    server = new_broker(users_file=tmp_path / "users.yml").start()
    unknown, denied = (Response.NO_PERMISSION, "unauthenticated"), (Response.NO_PERMISSION, "")

    for credentials in (), ("shop", "guess"):
        with closing(Caller(server, *credentials)) as client:
            assert why(client.send("orders")) == unknown
            assert why(client.ask(Request.DELETE_TOPIC, topic="orders")) == unknown
    with closing(Caller(server, "shop")) as shop:
        assert why(shop.call(requests.send("not-granted"))) == denied
        assert why(shop.ask(Request.DELETE_TOPIC, topic="orders")) == denied
