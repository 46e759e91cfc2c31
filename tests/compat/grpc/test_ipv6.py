"""A broker on IPv6. Python's SDK cannot parse such an address, so Java's is the one tested."""

import pytest

from harness.records import bodies
from replication.test_addresses import ipv6, move  # noqa: F401


@pytest.mark.sdk("java")
@pytest.mark.parametrize(
    "flags",
    [{}, pytest.param({"advertise": "::1"}, marks=pytest.mark.long)],
    ids=["dialled", "advertised"],
)
def test_an_sdk_follows_a_route_to_ipv6(new_broker, ipv6, start_sdk, flags):  # noqa: F811
    app = start_sdk(move(new_broker(**flags), ipv6).start()).start_producer("orders")

    app.send("orders", b"close 17")

    assert bodies(app.start_consumer("simple", "orders").receive()) == [b"close 17"]
