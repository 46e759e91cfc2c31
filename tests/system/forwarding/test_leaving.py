"""Clients, masters and nodes that leave in the middle of forwarded requests. The sanitizers judge
the nodes as they stop."""

import random
import socket
import time
from contextlib import closing

from forwarding.clusters import KEYS, READER_PATH, TOPIC, TOPIC_PATH
from harness import requests
from harness.timing import DAY

HTTP_REQUESTS = [
    ("POST", f"{READER_PATH}/receive", '{"wait":"2s","invisible":"10ms"}'),
    ("GET", f"{TOPIC_PATH}/timers?limit=3", ""),
    ("GET", "/v1/topics", ""),
    ("GET", "/v1/status", ""),
    ("GET", "/v1/groups/readers/dead-letters", ""),
    ("PATCH", TOPIC_PATH, '{"paused":false}'),
    ("PUT", f"{TOPIC_PATH}/timers/soon", '{"delayMs":1}'),
    (
        "POST",
        f"{TOPIC_PATH}/bulk/send",
        '{"items":[{"key":"a","delayMs":1},{"key":"b","delayMs":1}]}',
    ),
]


def begin_something(node, chance):
    """Returns the connection."""
    if chance.random() < 0.6:
        method, path, body = chance.choice(HTTP_REQUESTS)
        head = f"{method} {path} HTTP/1.1\r\nContent-Type: application/json\r\n"
        connection = socket.create_connection((node.host, node.port + 1))
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        return connection
    client = node.dial()
    entries = [(b"x", {"TIMER_DELAY_MS": DAY, "DUE_KEY": key}) for key in KEYS]
    client.post(
        requests.heartbeat("worker", "pullers", {TOPIC: "*"}),
        requests.pull(TOPIC, 10**6, group="pullers", wait_ms=2000),
        requests.send_batch(TOPIC, entries),
    )
    return client


def test_what_is_abandoned_is_freed_and_the_node_serves_on(start_cluster, visit):
    cluster, chance = start_cluster(2, 1), random.Random(1)
    a, b = cluster.masters()
    nodes = [a, *cluster.groups[0].others(a)]
    held = []

    for step in range(300):
        held.append(begin_something(chance.choice(nodes), chance))
        if chance.random() < 0.8:
            held.pop(chance.randrange(len(held))).close()
        time.sleep(chance.random() / 200)
        if step == 100:
            b.kill()
        if step == 200:
            b.start()

    for node in nodes:
        with closing(node.client()) as client:
            entries = [(b"x", {"TIMER_DELAY_MS": DAY, "DUE_KEY": key}) for key in KEYS]
            client.call(requests.send_batch(TOPIC, entries)).ok()
        assert visit(node).get("/v1/counts?prefix=order&topic=orders").ok() == {
            "counts": [len(KEYS)]
        }
    b.kill()
    held += [begin_something(nodes[1], chance) for _ in range(20)]
    nodes[1].stop()
    for connection in held:
        connection.close()
