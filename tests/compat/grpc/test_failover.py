"""Applications carry on by themselves when the broker restarts or the master changes."""

from contextlib import closing, suppress

import pytest

from harness.haproxy import Haproxy
from harness.program import PATIENCE_S
from harness.records import bodies
from harness.sdk_application import RefusedError
from harness.timing import SECOND, now_ms, wait_for


def send_until_accepted(app, body):
    def accepted():
        with suppress(RefusedError):
            return app.send("orders", body)

    wait_for(accepted, "a send to succeed", PATIENCE_S)


def assert_carries_on(app, fault):
    """A timer from before the fault and a message from after it both reach the same consumer."""
    app.start_producer("orders").start_consumer("push", "orders")
    send_until_accepted(app, b"before")
    app.pushed(1)
    app.send("orders", b"timer", due_ms=now_ms() + 3 * SECOND)

    fault()

    send_until_accepted(app, b"after")
    expected = {b"before", b"timer", b"after"}
    wait_for(lambda: set(bodies(app.pushed())) == expected, "all three messages", PATIENCE_S)


def test_it_carries_on_after_a_restart(broker, start_sdk):
    assert_carries_on(start_sdk(broker), lambda: broker.restart(kill=True))


def test_given_all_nodes_it_carries_on_with_the_next_master(group, start_sdk, language):
    master = group.master()
    # Node's SDK takes only one address.
    nodes = group.others(master)[0] if language == "node" else group
    assert_carries_on(start_sdk(nodes), master.kill)


@pytest.mark.long
def test_behind_a_plain_balancer_it_carries_on_with_the_next_master(group, start_sdk, tmp_path):
    with closing(Haproxy(tmp_path / "haproxy")) as haproxy:
        haproxy.start(group.nodes)
        assert_carries_on(start_sdk(haproxy), group.master().kill)
