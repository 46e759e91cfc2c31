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

    def is_duplicate(message_id, **key):
        """No SDK can be told to resend, so this sends the same message over HTTP."""
        with closing(Api(broker)) as api:
            sent = api.post("/v1/topics/orders/messages", id=message_id, body="x", **key).ok()
            return "duplicate" in sent

    assert is_duplicate(keyed["id"], key="order-1")
    assert not is_duplicate(plain["id"])
