"""Behind a TCP balancer that only checks for a connection, clients outlast a master."""

import json
import subprocess
from contextlib import closing

import pytest

from client.shell import Duectl
from forwarding.clusters import KEYS, READER_PATH, TOPIC, TOPIC_PATH
from harness.haproxy import Haproxy
from harness.program import PATIENCE_S
from harness.timing import DAY, wait_for


@pytest.fixture
def haproxy(tmp_path):
    with closing(Haproxy(tmp_path / "haproxy")) as proxy:
        yield proxy


def curl(haproxy, method, path, may_be_unconfirmed=False, **body):
    command = ["curl", "--silent", "--fail-with-body", "--noproxy", "*", "-X", method]
    command += ["--json", json.dumps(body)] if body else []
    url = f"http://{haproxy.host}:{haproxy.port + 1}{path}"
    done = subprocess.run([*command, url], capture_output=True, timeout=PATIENCE_S)
    if may_be_unconfirmed and b"may or may not have taken effect" in done.stdout:
        return curl(haproxy, method, path, **body)
    assert done.returncode == 0, done
    return json.loads(done.stdout or "null")


def test_no_request_of_curl_fails_through_an_election(start_cluster, haproxy):
    cluster = start_cluster(3, 1)
    haproxy.start(node for group in cluster.groups for node in group.nodes)
    for key in KEYS[:10]:
        curl(haproxy, "PUT", f"{TOPIC_PATH}/timers/{key}", delay="1s", body=key)

    cluster.masters()[0].kill()

    for key in KEYS[10:]:
        # The first may be forwarded before the slave has seen its link close.
        path, is_first = f"{TOPIC_PATH}/timers/{key}", key == KEYS[10]
        curl(haproxy, "PUT", path, may_be_unconfirmed=is_first, delay="1s", body=key)
    got = []
    while len(got) < len(KEYS):
        [message] = curl(haproxy, "POST", f"{READER_PATH}/receive", wait="20s")["messages"]
        curl(haproxy, "DELETE", f"{READER_PATH}/receipts/{message['receipt']}")
        got.append(message["body"])
    assert sorted(got) == sorted(KEYS)


@pytest.mark.parametrize("java_version", ["5.5.0"])
def test_stock_consumers_share_the_queues_of_two_groups_behind_one_address(
    start_cluster, haproxy, start_java
):
    cluster = start_cluster(1, 1, advertise=haproxy.address)
    haproxy.start(cluster.masters())
    java = start_java(haproxy)

    def share(member):
        events = java.events("assigned", member=member)
        return len(events[-1]["queues"]) if events else 0

    java.run("consume", topic=TOPIC, group="readers", member="a")
    whole = wait_for(lambda: share("a"), "the first member's queues")
    java.run("consume", topic=TOPIC, group="readers", member="b")
    wait_for(lambda: share("a") == share("b") == whole // 2, "each member to hold half")
    java.run("send", topic=TOPIC, messages=[{"body": key} for key in KEYS])

    assert sorted(event["body"] for event in java.wait("message", len(KEYS))) == sorted(KEYS)
    for master in cluster.masters():
        assert any(queue["maxOffset"] for queue in master.client().topic(TOPIC)["queues"])


def test_duectl_reaches_each_of_two_groups_behind_one_address(start_cluster, haproxy):
    cluster = start_cluster(1, 1, advertise=haproxy.address)
    haproxy.start(cluster.masters())
    for key in KEYS:
        curl(haproxy, "PUT", f"{TOPIC_PATH}/timers/{key}", delayMs=DAY, body=key)

    listed = Duectl(haproxy.address).run("timer", "list", TOPIC)

    assert sorted(word for word in listed.split() if word in KEYS) == sorted(KEYS)
