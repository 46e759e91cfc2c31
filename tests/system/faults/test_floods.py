"""Clients that take every connection leave the broker its files, and its group its members."""

import resource
import threading
from contextlib import contextmanager, suppress

import pytest

from harness import control, trust, usage
from harness.codes import Request
from harness.load import numbered
from harness.records import bodies
from harness.timing import HOUR, now_ms, wait_for

SPARE = 128  # connections beyond the limit


def is_served(client):
    try:
        client.ask(Request.TOPIC_LIST).ok()
    except ConnectionError:
        return False
    return True


def take_every_place(broker):
    """With clients that speak, and then with silent ones."""
    crowd = []
    while is_served(client := broker.client()):
        crowd.append(client)
    for _ in range(2 * SPARE):
        broker.client()
    return crowd


@contextmanager
def knocking(broker):
    """Clients keep coming, to seize any place that falls free."""
    done = threading.Event()

    def knock():
        while not done.wait(0.002):
            with suppress(ConnectionError):
                if not is_served(client := broker.client()):
                    client.close()

    thread = threading.Thread(target=knock)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.mark.io
def test_a_slave_returns_to_a_master_whose_places_are_all_taken(new_group, backend):
    group = new_group(io=backend, connections_max=20)
    master = group.add().start()
    slave = group.add(slave_of=master.address).start()
    group.settle()
    client = master.client()
    client.send("orders", b"before").ok()
    slave.kill()

    crowd = take_every_place(master)
    with knocking(master):
        slave.start()
        client.send("orders", b"after").ok()  # which needs the slave

    assert "raise connections-max" in master.log
    assert all(map(is_served, crowd))
    assert bodies(client.contents("orders")) == [b"before", b"after"]


def test_a_group_fails_over_while_every_node_is_full(new_group, etcd):
    group = new_group(**etcd.flags, connections_max=20, failover_timeout="1s").grow(3)
    old = group.master()
    crowds = {node: take_every_place(node) for node in group.others(old)}

    old.kill()

    [master] = wait_for(lambda: [node for node in crowds if node.health() == 200], "a master")
    crowds[master][0].send("orders").ok()  # which needs the other survivor


@pytest.mark.io
def test_only_the_secret_opens_a_spare_place(start_broker, tmp_path):
    (tmp_path / "secret").write_text("only for this test")
    broker = start_broker(connections_max=5, secret_file=tmp_path / "secret")
    crowd = take_every_place(broker)

    operator, impostor = broker.client(), broker.client()
    trust.prove(operator, "only for this test").ok()
    assert trust.prove(impostor, "a guess at the secret").code != 0

    assert len(crowd) == 5
    assert not is_served(impostor)
    take_every_place(broker)
    assert operator.status()["connections"] <= 5 + SPARE
    crowd.pop().close()
    wait_for(lambda: is_served(broker.client()), "the place to fall free")


@pytest.mark.io
def test_at_the_lowest_limit_of_open_files_clients_leave_enough_for_the_store(new_broker, backend):
    broker = new_broker(io=backend, bucket="1s", checkpoint_interval="50ms", log_file_size="4KB")
    broker.launcher = ["prlimit", "--nofile=1024:1024"]
    client = take_every_place(broker.start())[0]
    sent, start_ms = numbered(450, size=4000), now_ms() + HOUR

    for number, body in enumerate(sent):  # a log file each
        client.send("orders", body, TIMER_DELIVER_MS=start_ms + number, DUE_KEY=number).ok()
    control.checkpoint(client)

    assert len(control.listed(client, "orders")) == len(sent)
    assert usage.descriptors(broker) > 600
    assert "Too many open files" not in broker.log


@pytest.mark.parametrize(("limit", "for_keys"), [(1024, 128), (8192, 256)])
def test_the_key_index_gets_a_share_of_the_limit_of_open_files(new_broker, limit, for_keys):
    if (hard := resource.getrlimit(resource.RLIMIT_NOFILE)[1]) < limit:
        pytest.skip(f"{limit} OPEN FILES NOT TESTED: the limit is {hard}")
    broker = new_broker()
    broker.launcher = ["prlimit", f"--nofile={limit}:{limit}"]
    client = broker.start().client()

    client.send("orders", b"unpaid", TIMER_DELIVER_MS=now_ms() + HOUR, DUE_KEY="order-1").ok()
    control.checkpoint(client)

    options = max((broker.data / "keys").glob("OPTIONS-*"))
    assert f"max_open_files={for_keys}\n" in options.read_text()


def test_a_limit_of_open_files_that_could_starve_the_store_is_refused(new_broker):
    broker = new_broker()
    broker.launcher = ["prlimit", "--nofile=1023:1023"]

    assert "ulimit -n" in broker.refusal()
