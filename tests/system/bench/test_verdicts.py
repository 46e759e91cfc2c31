"""duebench against a stand-in for a broker that misbehaves in one chosen way."""

import bisect
import json
import socketserver
import threading
import time
from contextlib import suppress

import pytest

from harness.codes import Request, Response
from harness.ports import LOOPBACK
from harness.records import FIXED_PART, MAGIC_V1
from harness.remoting import FLAG_RESPONSE, Frame, counted
from harness.timing import now_ms

BURST = "burst --json --queues=1 --count=20 --lead=500ms"
VICTIM = 5  # the send that meets the fault


def record(offset, body):
    rest = body + counted(">b", b"topic") + counted(">h", b"")
    size = FIXED_PART.size + len(rest)
    unused = (0, 0, 0, bytes(4), 0, 0, bytes(4), 0, 0, 0)
    return FIXED_PART.pack(size, MAGIC_V1, 0, 0, 0, offset, *unused, len(body)) + rest


class Connection(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            while size := self.rfile.read(4):
                request = Frame.decode(self.rfile.read(int.from_bytes(size, "big")))
                response = self.server.answer(request)
                response.opaque, response.flag = request.opaque, FLAG_RESPONSE
                self.wfile.write(response.encode(binary=True))


class FaultyBroker(socketserver.ThreadingTCPServer):
    """Has one queue."""

    daemon_threads = True

    def __init__(self):
        super().__init__((LOOPBACK, 0), Connection)
        self.address = f"{LOOPBACK}:{self.server_address[1]}"
        self.fault = None
        self.sends = 0
        self.timers = []  # (due time, body), in the order of firing
        self.topic = None
        self.keyed = {}  # timers, by key

    def queue(self):
        return [body for due_ms, body in list(self.timers) if due_ms <= now_ms()]

    def answer(self, request):
        if request.code == Request.CLUSTER_INFO:
            return Frame(0, body=f'{{"brokerAddrs":{{0:"{self.address}"}}}}'.encode())
        if request.code == Request.SEND_V2:
            return self.send(request)
        if request.code == Request.DUE_TOPICS:
            return self.count()
        if request.code == Request.MAX_OFFSET:
            return Frame(0, {"offset": len(self.queue())})
        if request.code == Request.PULL:
            time.sleep(0.005)
            queue = self.queue()
            found = list(enumerate(queue))[request.number("queueOffset") :]
            records = b"".join(record(*pair) for pair in found)
            code = Response.OK if found else Response.PULL_AT_END
            return Frame(code, {"nextBeginOffset": len(queue)}, records)
        return Frame(0)

    def count(self):
        pending = len(self.timers) - len(self.queue()) + (self.fault == "miscount")
        topic = {"name": self.topic, "timers": {"pending": pending}}
        return Frame(0, body=json.dumps({"topics": [topic]}).encode())

    def send_keyed(self, properties, body):
        key = properties.get("DUE_KEY") or properties["DUE_CANCEL"]
        old = self.keyed.pop(key, None)
        if "DUE_KEY" in properties:
            self.keyed[key] = (int(properties["TIMER_DELIVER_MS"]), body)
            bisect.insort(self.timers, self.keyed[key], key=lambda timer: timer[0])
        elif self.fault == "fire cancelled" and old[0] < now_ms() + 60_000:
            return Frame(0)
        if old:
            self.timers.remove(old)
        if "DUE_CANCEL" in properties and self.fault == "deny cancels":
            return Frame(Response.ILLEGAL_MESSAGE, remark="not pending: never heard of it")
        return Frame(0)

    def send(self, request):
        properties = dict(pair.split("\x01") for pair in request.fields["i"].split("\x02") if pair)
        self.topic = request.fields["b"]
        if properties.keys() & {"DUE_KEY", "DUE_CANCEL"}:
            return self.send_keyed(properties, request.body)
        due_ms, body = int(properties["TIMER_DELIVER_MS"]), request.body
        self.sends += 1
        # Only the first message can come early without also being out of order.
        victim = 1 if self.fault == "early" else VICTIM
        fault = self.fault if self.sends == victim else None
        if fault == "busy" or self.fault == "full":
            return Frame(Response.UNAVAILABLE, remark="no room")
        if fault == "illegal":
            return Frame(Response.ILLEGAL_MESSAGE, remark="not like that")

        if fault == "early":
            self.timers.insert(0, (0, body))
        elif fault == "swap":
            self.timers.insert(-1, (due_ms, body))
        elif fault == "damage":
            self.timers.append((due_ms, body[:-1] + bytes([body[-1] ^ 1])))
        elif fault != "lose":
            self.timers += [(due_ms, body)] * (2 if fault == "repeat" else 1)
        if fault == "hang up":
            raise ConnectionResetError
        return Frame(0)


@pytest.fixture
def faulty():
    with FaultyBroker() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("fault", "found"),
    [
        ("lose", {"lost": 1}),
        ("repeat", {"twice": 1}),
        ("damage", {"damaged": 1, "lost": 1}),
        ("swap", {"outOfOrder": 1}),
        ("early", {"early": 1}),
    ],
)
def test_fault_in_a_burst_fails_the_run(duebench, faulty, fault, found):
    faulty.fault = fault
    run = duebench(faulty, f"{BURST} --timeout=1s").finish(code=1)
    assert run.faults == found
    assert run.report["checks"] == "failed"
    assert ("heldRate" in run.report) == ("lost" not in found)


def test_burst_that_begins_early_is_timed_from_its_first_delivery(duebench, faulty):
    faulty.fault = "early"
    report = duebench(faulty, BURST).finish(code=1).report
    curve = report["heldCurveMs"]
    assert report["heldMs"] == pytest.approx(curve[-1] - curve[0])


def test_far_timer_that_fires_fails_the_run(duebench, faulty):
    faulty.fault = "early"
    run = duebench(faulty, "schedule --json --queues=1 --count=20").finish(code=1)
    assert run.faults == {"early": 1}


@pytest.mark.parametrize(
    ("fault", "found"), [("fire cancelled", {"unwanted": 1}), ("deny cancels", {"miscounted": 95})]
)
def test_untrue_answer_to_a_cancel_fails_the_run(duebench, faulty, fault, found):
    faulty.fault = fault
    run = duebench(faulty, "cancel --json --queues=1 --count=100 --spread=1ms").finish(code=1)
    assert run.faults == found


def test_wrong_count_of_a_backlog_fails_the_run(duebench, faulty):
    faulty.fault = "miscount"
    run = duebench(faulty, "backlog --json --queues=1 --count=40 --timeout=1s").finish(code=1)
    assert run.faults == {"miscounted": 1}


def test_refused_send_is_counted_and_made_up_for(duebench, faulty):
    faulty.fault = "busy"
    report = duebench(faulty, BURST).finish().report
    assert (report["refused"], report["acknowledged"], len(faulty.timers)) == (1, 20, 20)


def test_stored_send_that_was_never_answered_is_no_duplicate(duebench, faulty):
    faulty.fault = "hang up"
    report = duebench(faulty, f"{BURST} --in-flight=1").finish().report
    assert (report["unconfirmed"], report["acknowledged"], len(faulty.timers)) == (1, 20, 21)


@pytest.mark.parametrize(
    ("fault", "complaint"), [("illegal", "code 13: not like that"), ("full", "code 14: no room")]
)
def test_lasting_refusal_ends_the_run_with_its_remark(duebench, faulty, fault, complaint):
    faulty.fault = fault
    run = duebench(faulty, "schedule --count=20 --queues=1 --timeout=1s").finish(code=2)
    assert complaint in run.errors
    assert not run.output


def test_burst_that_falls_due_while_loading_is_not_measured(duebench, faulty):
    faulty.fault = "full"
    run = duebench(faulty, "burst --count=20 --lead=1ms").finish(code=2)
    assert "fell due while it was being loaded, with 0 of 20 sent" in run.errors
    assert "--lead" in run.errors


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "name a workload"),
        ("sprint", 'no workload "sprint"'),
        ("schedule --lead=1s", "--lead does not apply to schedule"),
        ("schedule --count=many", '"many" is not a whole number'),
        ("schedule --count=-1", "-1 is outside 1 to"),
        ("schedule --size=23", "bad value for --size"),
        ("lateness --delay-min=6s", "--delay-min (6s) is over --delay-max (5s)"),
        ("topics --queues=7", "--topics times --queues is over"),
        ("schedule -n 127.0.0.1", "is not HOST:PORT"),
    ],
)
def test_bad_command_line_names_its_cause(duebench, faulty, arguments, complaint):
    assert complaint in duebench(faulty, arguments).finish(code=2).errors
    assert faulty.sends == 0
