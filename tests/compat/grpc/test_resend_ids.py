"""The broker takes the message_id of a keyed send for its resend id."""

from contextlib import closing

import pytest

from harness.timing import wait_for
from harness.web import Api


@pytest.mark.every_sdk
def test_a_message_that_is_sent_again_on_purpose_has_a_new_id(app):
    sent = app.send("orders", twice=True, DUE_KEY="order-1")

    assert sent["firstId"] != sent["id"]


def test_a_keyed_send_with_the_same_id_is_a_resend(app, broker, client):
    keyed = app.send("orders", DUE_KEY="order-1")
    plain = app.send("orders")
    wait_for(lambda: client.pending("orders") == 0, "the firing")
    records = {r.properties["UNIQ_KEY"]: r for q in range(4) for r in client.contents("orders", q)}

    def is_duplicate(message_id, **more):
        """No SDK resends on request, so this sends over HTTP all that the SDK has sent."""
        given = records[message_id].properties
        own = {k: v for k, v in given.items() if not k.startswith(("DUE_", "TIMER_", "UNIQ_KEY"))}
        message = {"id": message_id, "body": "x", "properties": own, **more}
        with closing(Api(broker)) as api:
            return "duplicate" in api.post("/v1/topics/orders/messages", **message).ok()

    assert is_duplicate(keyed["id"], key="order-1")
    assert not is_duplicate(plain["id"])
