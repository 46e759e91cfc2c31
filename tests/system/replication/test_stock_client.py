"""The stock Java client across a failover. It asks for routes only every 30 s, so it takes a load
balancer to find it the new master sooner."""

from contextlib import closing

import pytest

from harness.group import Node
from harness.haproxy import Haproxy
from harness.program import PATIENCE_S
from harness.promises import assert_each_once
from harness.records import bodies
from harness.timing import SECOND, now_ms, wait_for
from replication import steps
from replication.steps import TOPIC

long = pytest.mark.long


@pytest.fixture
def haproxy(tmp_path):
    with closing(Haproxy(tmp_path / "haproxy")) as proxy:
        yield proxy


def start_application(java):
    """It consumes, and has timers falling due for some seconds. Returns the bodies that it sent."""
    java.run("consume", topic=TOPIC, group="billing")
    java.run("send", topic=TOPIC, messages=[{"body": "before"}])
    java.wait("message", body="before")
    way = "TIMER_DELAY_MS" if java.version.startswith("4.") else "setDelayTimeMs"
    timers = [{"body": f"timer {n}", way: str(500 + 100 * n)} for n in range(30)]
    java.run("send", topic=TOPIC, messages=timers)
    return ["before", *(timer["body"] for timer in timers)]


def assert_arrived(java, master, sent):
    """Each is in the queue once. Consumption is at least once."""
    wait_for(
        lambda: {event["body"] for event in java.events("message")} == set(sent),
        "the consumer to have them all",
        PATIENCE_S,
    )
    assert_each_once(bodies(master.client().contents(TOPIC)), map(str.encode, sent))


@pytest.mark.parametrize("java_version", ["5.5.0", pytest.param("4.9.8", marks=long)])
def test_given_all_nodes_it_finds_the_next_master_in_a_route(group, start_java):
    old = group.master()
    steps.with_topic(old)
    java = start_java(group)
    sent = start_application(java)

    old.kill()

    wait_for(
        lambda: "error" not in java.attempt("send", topic=TOPIC, messages=[{"body": "after"}]),
        "a send to succeed",
        PATIENCE_S,
    )
    assert_arrived(java, group.master(), [*sent, "after"])


# The bounds tell apart a client that has waited 30 s for a parked pull to time out, as release
# 4.9.8 does whenever a connection ends without an answer.
@pytest.mark.parametrize(
    ("java_version", "fault", "consumes_within_s"),
    [
        ("5.5.0", Node.kill, 25),
        pytest.param("5.5.0", Node.stop, 25, marks=long),
        pytest.param("4.9.8", Node.kill, 55, marks=long),
    ],
)
def test_behind_a_plain_balancer_no_send_fails_and_it_waits_for_no_route(
    new_group, etcd, haproxy, start_java, fault, consumes_within_s
):
    group = new_group(**etcd.flags, advertise=haproxy.address).grow(3)
    haproxy.start(group.nodes)
    old = group.master()
    [brokers] = steps.with_topic(old).route(TOPIC)["brokerDatas"]
    assert set(brokers["brokerAddrs"].values()) == {haproxy.address}
    java = start_java(haproxy)
    sent = start_application(java)

    fault(old)
    failed_ms = now_ms()

    java.run("send", topic=TOPIC, messages=[{"body": "after"}])
    [event, *_] = java.wait("message", body="after")
    assert event["received_ms"] - failed_ms < consumes_within_s * SECOND
    assert_arrived(java, group.master(), [*sent, "after"])
