"""A message that is acknowledged in time is never copied, and any other is not lost."""

import pytest

from client.shell import Duectl
from harness.codes import Response
from harness.consumers import pop_at_least

BODY = bytes(range(256)) * 256


def test_a_pop_and_its_acknowledgement_log_no_copy_and_make_no_key_index(new_broker):
    broker = new_broker().start()
    client = broker.client()
    for _ in range(8):
        client.send("t", BODY).ok()
    before = client.status()["log"]["end"]

    for popped in pop_at_least(client, "t", "g", 8):
        client.call(popped.ack()).ok()

    assert client.status()["log"]["end"] - before < len(BODY) / 8
    broker.stop()
    assert not broker.files("keys")


@pytest.mark.parametrize("kill", [False, True])
def test_receipts_outlive_a_restart_and_the_rest_comes_again(new_broker, kill):
    broker = new_broker().start()
    client = broker.client()
    for body in (b"acknowledged before", b"acknowledged after", b"extended", b"forgotten"):
        client.send("t", body).ok()
    before, after, extended, forgotten = pop_at_least(client, "t", "g", 4, invisible_ms=300_000)
    client.call(before.ack()).ok()

    client = broker.restart(kill=kill).client()

    assert client.group("g")["unacknowledged"] == 3
    assert client.call(before.ack()).code == Response.NOT_PENDING
    client.call(after.ack()).ok()
    extended = extended.changed_by(client.call(extended.change(86_400_000)))
    client = broker.restart_at(forgotten.visible_ms + 1000, kill=kill).client()
    [again] = pop_at_least(client, "t", "g")
    assert (again.record.body, again.record.reconsume_times) == (b"forgotten", 1)
    client.call(extended.ack()).ok()


def test_a_salvaged_folder_keeps_what_is_in_flight(new_broker):
    broker, salvaged = new_broker().start(), new_broker()
    client = broker.client()
    for body in (b"acknowledged", b"forgotten"):
        client.send("t", body).ok()
    acknowledged, forgotten = pop_at_least(client, "t", "g", 2, invisible_ms=300_000)
    client.call(acknowledged.ack()).ok()
    broker.kill()

    Duectl(broker.address).run("store", "salvage", broker.data, "--into", salvaged.data)

    client = salvaged.start().restart_at(forgotten.visible_ms + 1000).client()
    assert [again.record.body for again in pop_at_least(client, "t", "g")] == [b"forgotten"]
