"""Groups with different broker names under one etcd serve a topic together."""

from contextlib import closing

import pytest

from client.shell import Duectl
from harness import control
from harness.timing import DAY, wait_for
from replication.steps import TOPIC

DEFAULT_TOPIC = "TBW102"
KEYS = [f"order-{number}" for number in range(12)]


@pytest.fixture
def start_groups(new_group, etcd):
    """Gives broker-a, of one node, and broker-b. Both have the topic."""

    def start(b_nodes=1):
        a = new_group(**etcd.flags, broker_name="broker-a", min_in_sync=1).grow(1)
        b = new_group(**etcd.flags, broker_name="broker-b", min_in_sync=min(b_nodes, 2))
        await_routes(DEFAULT_TOPIC, a, b.grow(b_nodes))
        Duectl(a.address).run("topic", "create", TOPIC)
        await_routes(TOPIC, a, b)
        return a, b

    return start


def masters_in_route(node, topic):
    with closing(node.client()) as client:
        brokers = (client.route(topic) or {}).get("brokerDatas", [])
    return {broker["brokerName"]: broker["brokerAddrs"].get("0") for broker in brokers}


def await_routes(topic, *groups):
    """Until every node names every group's master."""
    wanted = {group.nodes[0].flags["broker_name"]: group.master().address for group in groups}
    for node in (node for group in groups for node in group.nodes if node.runs):
        wait_for(lambda node=node: masters_in_route(node, topic) == wanted, f"routes to {wanted}")


def keys_in(group):
    listed = control.listed(group.master().client(), TOPIC)
    return [timer.record.properties["DUE_KEY"] for timer in listed]


def test_every_node_routes_to_every_master_even_after_a_failover(start_groups):
    a, b = start_groups(b_nodes=3)
    [other] = a.master().place()["others"]
    assert other["brokerName"] == "broker-b"
    assert sorted(other["addresses"]) == sorted(node.address for node in b.nodes)

    b.master().kill()

    await_routes(TOPIC, a, b)


def test_the_stock_client_spreads_over_the_groups_and_reads_them_all(start_groups, start_java):
    a, b = start_groups()
    java = start_java(a)
    messages = [{"body": f"m{number}", "level": 1} for number in range(32)]

    java.run("send", topic=TOPIC, messages=messages)
    java.run("consume", topic=TOPIC, group="billing")

    got = [event["body"] for event in java.wait("message", len(messages))]
    assert sorted(got) == sorted(message["body"] for message in messages)
    assert [g.master().client().topic(TOPIC)["messages"] for g in (a, b)] == [16, 16]


def test_a_key_has_one_timer_whichever_group_is_sent_it(start_groups):
    a, b = start_groups()
    clients = [group.master().client() for group in (a, b)]

    for key in KEYS:
        for client in clients:
            client.send(TOPIC, TIMER_DELAY_MS=DAY, DUE_KEY=key).ok()

    assert keys_in(a)
    assert keys_in(b)
    assert sorted(keys_in(a) + keys_in(b)) == sorted(KEYS)
