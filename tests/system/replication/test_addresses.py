"""IPv6, and nodes that come back under another address."""

import os
import socket
import subprocess
from contextlib import closing

import pytest

from client.shell import Duectl
from harness.etcd import Etcd
from harness.network import Host
from harness.records import bodies
from harness.timing import wait_for
from harness.web import Api


@pytest.fixture
def ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError as error:
        pytest.skip(f"IPV6 NOT TESTED: {error}")
    return "::1"


def move(node, host):
    node.host = node.flags["bind"] = host
    return node


def test_clients_reach_a_broker_on_ipv6(new_broker, ipv6):
    broker = move(new_broker(), ipv6).start()
    duectl = Duectl(broker.address)

    duectl.run("send", "orders", "close 17", "--in=100ms", "--key=17")

    assert [message["body"] for message in duectl.consume("orders", 1)] == ["close 17"]
    [entry] = broker.client().route("orders")["brokerDatas"]
    assert list(entry["brokerAddrs"].values()) == [f"[::1]:{broker.port}"]
    with closing(Api(broker)) as api:
        assert api.get("/v1/status").ok()["timers"]["finished"] == 1


def test_a_group_and_its_etcd_fail_over_on_ipv6(new_group, tmp_path, ipv6):
    with closing(Etcd(tmp_path / "etcd", hosts=[Host(ipv6)])) as etcd:
        group = new_group(**etcd.flags)
        for _ in range(3):
            move(group.add(), ipv6).start()
        master = group.settle()
        duectl = Duectl(group.address)
        duectl.run("send", "orders", "close 17", "--in=1h", "--key=17")

        master.kill()
        successor = group.master(other_than=master)

        assert {peer["address"] for peer in successor.place()["nodes"]} == {
            node.address for node in group.nodes
        }
        duectl.run("timer", "fire", "orders", "--key=17")
        assert [message["body"] for message in duectl.consume("orders", 1)] == ["close 17"]


def test_a_slave_finds_its_master_again_by_name(new_group, tmp_path):
    if os.geteuid() or subprocess.run(["unshare", "--mount", "true"], check=False).returncode:
        pytest.skip("RESOLVING NAMES AGAIN NOT TESTED: it needs root and namespaces")
    hosts = tmp_path / "hosts"
    hosts.write_text("127.0.0.2 master.test\n")
    group = new_group()
    master = move(group.add(), "127.0.0.2").start()
    slave = group.add(slave_of=f"master.test:{master.port}")
    script = 'mount --bind "$0" /etc/hosts && exec "$@"'
    slave.launcher = ["unshare", "--mount", "sh", "-c", script, str(hosts)]
    slave.start()
    group.settle().client().send("orders", b"before").ok()

    master.kill()
    # The slave moves too. Otherwise the master would dial it and tell it the new address.
    slave.kill()
    move(slave, "127.0.0.4").start()
    hosts.write_text("127.0.0.3 master.test\n")
    move(master, "127.0.0.3").start()

    wait_for(lambda: master.client().send("orders", b"after").code == 0, "a commit on both")
    assert "master.test now has the address 127.0.0.3" in slave.log
    assert bodies(master.client().contents("orders")) == [b"before", b"after"]
    slave.await_place(lambda place: master.address in [peer["address"] for peer in place["nodes"]])


def test_an_elected_group_recovers_when_every_node_has_a_new_address(group):
    group.settle().client().send("orders", b"before").ok()

    for node in group.nodes:
        node.kill()
    for number, node in enumerate(group.nodes):
        move(node, f"127.0.0.{number + 2}").start()

    master = group.settle()
    master.client().send("orders", b"after").ok()
    assert bodies(master.client().contents("orders")) == [b"before", b"after"]
    addresses = {node.address for node in group.nodes}
    master.await_place(lambda place: {peer["address"] for peer in place["nodes"]} == addresses)
