"""Bad input gets an error that names its cause, and no caller can keep others out."""

import select
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from harness import usage
from harness.timing import PATIENCE_S, wait_for

TOPIC = "/v1/topics/orders"
READER = f"{TOPIC}/groups/readers"
MB = 1 << 20

BAD_MESSAGES = [
    (b"{", "not JSON"),
    (b"\xff", "not JSON"),
    (b"[]", "must be an object"),
    (b'{"delay":"1s","delay":"2s"}', "duplicate"),
    (b'{"dealy":"1h"}', 'did you mean "delay"'),
    (b'{"delay":90}', "delay must be a string"),
    (b'{"delay":"90"}', "delay"),
    (b'{"delay":"5000d"}', "years"),
    (b'{"delayMs":1.5}', "whole number"),
    (b'{"delayMs":99999999999999999999}', "too big"),
    (b'{"delay":"1s","dueMs":1}', "only one of"),
    (b'{"dueMs":1800000000}', "seconds"),
    (b'{"at":"2030-01-01T09:00:00"}', "with a zone"),
    (b'{"at":"2030-02-30T09:00:00Z"}', "2030-02-30"),
    (b'{"at":"2030-01-01T09:00:00Z\\u0000x"}', "2030-01-01"),
    (b'{"every":"1s"}', "DUE_KEY"),
    (b'{"key":"k","cron":"61 * * * *"}', "61"),
    (b'{"key":"' + b"k" * 257 + b'"}', "256"),
    (b'{"key":"a\\u0001b"}', "the byte 1 or 2"),
    (b'{"properties":{"DUE_CANCEL":"k"}}', "reserved"),
    (b'{"properties":{"a":1}}', "a string"),
    (b'{"properties":{"a":"' + b"x" * 32767 + b'"}}', "32767 bytes"),
    (b'{"body":"a","bodyBase64":"YQ=="}', "only one of"),
    (b'{"bodyBase64":"!"}', "not Base64"),
    (b'{"queue":4}', "queue"),
    (b'{"body":[' + b"1," * 5000 + b"1]}", "4096 values"),
]


@pytest.fixture
def dial():
    with ExitStack() as stack:
        yield lambda server: stack.enter_context(
            socket.create_connection((server.host, server.port + 1), PATIENCE_S)
        )


def test_a_bad_message_is_refused_with_its_cause(api):
    api.put(TOPIC).ok()
    for content, cause in BAD_MESSAGES:
        api.raw("POST", f"{TOPIC}/messages", content).refused("invalid", cause)

    topic = api.get(TOPIC).ok()
    assert (topic["messages"], topic["timers"]["accepted"]) == (0, 0)


def test_other_bad_requests_are_refused_with_their_cause(api):
    api.put(TOPIC).ok()
    queries = {"limt=1": '"limit"', "limit=x": "whole number", "limit=1001": "1000"}
    queries |= {"limit=1&limit=1": "twice", "bodies=yes": "true or false", "cursor=x": "cursor"}
    queries |= {"key=%zz": "%25", "key=k&limit=1": "no parameter but"}
    for query, cause in queries.items():
        api.get(f"{TOPIC}/timers?{query}").refused("invalid", cause)
    wishes = [({"max": 0}, "1 to 32"), ({"max": 33}, "1 to 32"), ({"wait": "31s"}, "at most 30s")]
    wishes += [({"tags": "a", "sql": "b"}, "only one"), ({"sql": "a >"}, "")]
    for wish, cause in wishes:
        api.post(f"{READER}/receive", **wish).refused("invalid", cause)
    for name in ("a%20b", "%FF%00", "x" * 128):
        api.post(f"/v1/topics/{name}/messages").refused("invalid", "topic")
    api.get("/v1/counts?edges=2,1").refused("invalid", "edges")
    api.put(TOPIC, queues=0).refused("invalid")
    api.patch(f"{TOPIC}/timers/k").refused("invalid", "exactly one")
    api.delete(f"{READER}/receipts/x").refused("invalid", "not a receipt")
    api.get("/v2").refused("not_found", "GET /v1")
    wrong = api.post(TOPIC)
    wrong.refused("wrong_method")
    assert wrong.headers["Allow"] == "GET, PUT, PATCH, DELETE"


def test_the_largest_body_passes_and_a_larger_does_not(server, api, dial):
    api.put(f"{TOPIC}/timers/k", delay="1h", body="x" * 4 * MB).ok()
    assert api.get(f"{TOPIC}/timers/k").ok()["bodyBytes"] == 4 * MB
    api.put(f"{TOPIC}/timers/k", body="x" * (4 * MB + 1)).refused("invalid", "body")

    api.raw("POST", f"{TOPIC}/messages", iter([b" " * MB] * 9)).refused("too_large")
    announced = dial(server)
    announced.sendall(b"POST /v1 HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999\r\n\r\n")
    assert announced.recv(100).startswith(b"HTTP/1.1 413")


def test_large_bodies_share_a_budget(new_broker, visit, dial):
    server = new_broker(memory="64MB").start()  # which leaves them the least, 24 MB
    head = f"POST {TOPIC}/messages HTTP/1.1\r\nContent-Type: application/json\r\n"
    head += f"Content-Length: {7 * MB + 2}\r\n\r\n"
    uploads = [dial(server) for _ in range(4)]
    for upload in uploads:
        upload.sendall(head.encode() + b" " * 7 * MB)

    assert select.select(uploads, [], [], PATIENCE_S)[0]
    visit(server).post(f"{TOPIC}/messages", body="small").ok()
    for upload in uploads:
        upload.sendall(b"{}")
    assert sorted(int(upload.recv(12)[9:]) for upload in uploads) == [200, 200, 200, 503]


def leave_unread(server, api, dial, body_bytes):
    """Makes the broker hold a response of six times that size: JSON escapes each control byte."""
    api.put(f"/v1/topics/big/timers/k{body_bytes}", delay="1h", body="\1" * body_bytes).ok()
    reader = dial(server)
    reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    reader.sendall(f"GET /v1/topics/big/timers/k{body_bytes} HTTP/1.0\r\n\r\n".encode())
    assert reader.recv(12).endswith(b"200")
    return reader


def test_a_receive_that_has_taken_a_message_is_answered_whatever_its_size(new_broker, visit, dial):
    server = new_broker(memory="64MB").start()  # 24 MB for responses
    api = visit(server)
    api.post(f"{TOPIC}/messages", body="\1" * MB).ok()
    for size in range(MB, MB + 3):
        leave_unread(server, api, dial, size + 100_000)

    (message,) = api.post(f"{READER}/receive").ok()["messages"]
    assert message["attempt"] == 1


def test_a_receive_goes_on_once_its_own_message_fits(new_broker, visit, dial):
    server = new_broker(memory="64MB").start()
    api = visit(server)
    api.post(f"{TOPIC}/messages", body="x" * 4 * MB).ok()
    readers = [leave_unread(server, api, dial, MB + 200_000 + i) for i in range(3)]
    receiver = dial(server)
    request = f"POST {READER}/receive HTTP/1.0\r\nContent-Type: application/json\r\n"
    receiver.sendall(request.encode() + b"Content-Length: 2\r\n\r\n{}")
    assert not select.select([receiver], [], [], 0.5)[0]

    readers[0].close()
    assert receiver.recv(12).endswith(b"200")


def test_what_is_not_http_harms_nobody(server, api, dial):
    long_header = b"GET /v1 HTTP/1.1\r\nA: " + b"x" * 40_000 + b"\r\n\r\n"
    for junk in (b"\0\0\0\x10junk\r\n\r\n", b"\x16junk", long_header):
        caller = dial(server)
        with suppress(ConnectionError):
            caller.sendall(junk)
            assert b" 200 " not in caller.recv(100)
    api.get("/v1/status").ok()


def test_probes_take_head_and_options(api):
    assert api.get("/health?from=probe").content == b"ok\n"
    assert api.raw("HEAD", "/health").status == 200
    api.begin("OPTIONS", "/health/master")
    assert api.connection.getresponse().status == 200


def test_callers_that_stall_keep_nobody_out_and_leave_nothing_behind(new_broker, visit, dial):
    server = new_broker(http_connections=8).start()
    before = usage.descriptors(server)
    stalled = [dial(server) for _ in range(30)]
    for caller in stalled[::2]:
        with suppress(ConnectionError):
            caller.sendall(b"GET /v1/status HTTP/1.1\r\n")

    assert visit(server).get("/health").status == 200

    for caller in stalled:
        with suppress(ConnectionError):
            assert caller.recv(1) == b""
    wait_for(lambda: usage.descriptors(server) <= before, "the connections to be freed")


def test_waiting_receivers_keep_no_sender_out_and_hold_up_no_stop(new_broker, visit):
    server = new_broker(http_connections=8, connections_max=1).start()
    server.client().status()
    receivers = {}
    for api in (visit(server) for _ in range(5)):
        api.begin("POST", f"{READER}/receive", b'{"wait":"30s"}')
        receivers[api.connection.sock] = api

    def next_reply():
        [ready, *_], _, _ = select.select(list(receivers), [], [], PATIENCE_S)
        return receivers.pop(ready).finish()

    next_reply().refused("unavailable", "http-connections")
    visit(server).post(f"{TOPIC}/messages", body="x").ok()
    assert next_reply().ok()["messages"][0]["body"] == "x"
    server.stop()
    assert next_reply().status in (503, 504)


@pytest.mark.io
def test_hundreds_of_receives_wait_without_a_thread_each(server, api, dial):
    def threads():
        return len(list(Path(f"/proc/{server.process.pid}/task").iterdir()))

    api.post(f"{READER}/receive").ok()
    before = threads()
    request = f"POST {READER}/receive HTTP/1.0\r\nContent-Type: application/json\r\n"
    receivers = select.poll()
    for receiver in (dial(server) for _ in range(900)):
        receiver.sendall(request.encode() + b'Content-Length: 14\r\n\r\n{"wait":"30s"}')
        receivers.register(receiver, select.POLLIN)

    assert api.get("/health/master").status == 200
    assert threads() < before + 10
    assert receivers.poll(0) == []
    api.post(f"{TOPIC}/messages").ok()
    assert len(receivers.poll(PATIENCE_S * 1000)) == 1


def test_the_two_ports_share_the_limit_of_open_files(new_broker, visit, dial):
    server = new_broker()
    server.launcher = ["prlimit", "--nofile=1024:1024"]
    server.start()
    for _ in range(300):
        dial(server)

    assert visit(server).get("/health").status == 200
    server.client().status()
    assert usage.descriptors(server) < 300


def test_a_port_in_use_names_the_flag(server, new_broker):
    assert "--http-port" in new_broker().refusal(http_port=server.port + 1)
