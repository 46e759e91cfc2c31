"""Behind a TCP balancer that only checks for a connection, clients outlast a master."""

import json
import subprocess
from contextlib import closing

import pytest

from forwarding.clusters import KEYS, READER_PATH, TOPIC_PATH
from harness.haproxy import Haproxy
from harness.program import PATIENCE_S


@pytest.fixture
def haproxy(tmp_path):
    with closing(Haproxy(tmp_path / "haproxy")) as proxy:
        yield proxy


def curl(haproxy, method, path, **body):
    command = ["curl", "--silent", "--fail-with-body", "--noproxy", "*", "-X", method]
    command += ["--json", json.dumps(body)] if body else []
    url = f"http://{haproxy.host}:{haproxy.port + 1}{path}"
    done = subprocess.run([*command, url], capture_output=True, timeout=PATIENCE_S)
    assert done.returncode == 0, done
    return json.loads(done.stdout or "null")


def test_no_request_of_curl_fails_through_an_election(start_cluster, haproxy):
    cluster = start_cluster(3, 1)
    haproxy.start(node for group in cluster.groups for node in group.nodes)
    for key in KEYS[:10]:
        curl(haproxy, "PUT", f"{TOPIC_PATH}/timers/{key}", delay="1s", body=key)

    cluster.masters()[0].kill()

    for key in KEYS[10:]:
        curl(haproxy, "PUT", f"{TOPIC_PATH}/timers/{key}", delay="1s", body=key)
    got = []
    while len(got) < len(KEYS):
        [message] = curl(haproxy, "POST", f"{READER_PATH}/receive", wait="20s")["messages"]
        curl(haproxy, "DELETE", f"{READER_PATH}/receipts/{message['receipt']}")
        got.append(message["body"])
    assert sorted(got) == sorted(KEYS)
