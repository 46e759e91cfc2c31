"""The SDKs that use TLS only when told to, and then check the broker's certificate."""

import pytest

from harness.credentials import Authority
from harness.records import bodies
from harness.sdk_application import RefusedError

pytestmark = pytest.mark.sdk("python", "node")


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


def test_messages_pass_over_tls_with_a_trusted_certificate(start_broker, start_sdk, authority):
    certificate = authority.issue("broker")
    broker = start_broker(tls="enforcing", tls_cert_file=certificate)
    app = start_sdk(broker, authority=authority.file).start_producer("orders")

    app.start_consumer("push", "orders", group="pushed").start_consumer("simple", "orders")
    app.send("orders", b"secret")

    assert bodies(app.receive()) == bodies(app.pushed(1)) == [b"secret"]


def test_the_certificate_that_the_broker_makes_is_not_trusted(start_broker, start_sdk, authority):
    with pytest.raises(RefusedError):
        start_sdk(start_broker(), authority=authority.file).start_producer("orders").send("orders")
