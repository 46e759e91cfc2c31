"""An SDK chooses a broker group without regard to a message's key."""

from contextlib import closing

import pytest

from forwarding.clusters import KEYS, TOPIC, Cluster
from harness.haproxy import Haproxy
from harness.records import bodies
from harness.timing import DAY, now_ms, wait_for


@pytest.fixture
def cluster(new_group, etcd):
    return Cluster(new_group, etcd.flags, (1, 1))


def test_keys_reach_their_groups_and_so_do_the_ends_of_transactions(cluster, start_sdk):
    app = start_sdk(cluster.masters()[0]).start_producer(TOPIC)

    for key in KEYS[:10]:
        app.send(TOPIC, due_ms=now_ms() + DAY, DUE_KEY=key)
    for key in KEYS[10:]:
        app.send(TOPIC, transaction="commit", DUE_KEY=key, TIMER_DELAY_MS=str(DAY))

    wait_for(lambda: sum(map(len, cluster.keys())) == len(KEYS), "the commits")
    assert all(cluster.keys())
    assert not app.events("check")
    for key in KEYS:
        app.send(TOPIC, DUE_CANCEL=key)
    assert cluster.keys() == [[], []]


def test_behind_one_address_it_receives_from_both_groups(new_group, etcd, start_sdk, tmp_path):
    with closing(Haproxy(tmp_path / "haproxy")) as haproxy:
        cluster = Cluster(new_group, {**etcd.flags, "advertise": haproxy.address}, (1, 1))
        haproxy.start(cluster.masters())
        app = start_sdk(haproxy).start_producer(TOPIC).start_consumer("push", TOPIC)

        for key in KEYS:
            app.send(TOPIC, key.encode(), due_ms=now_ms() + 100, DUE_KEY=key)

        assert sorted(bodies(app.pushed(len(KEYS)))) == sorted(key.encode() for key in KEYS)
