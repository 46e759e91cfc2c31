"""The workloads and rows for gRPC, small, against a real broker."""

import pytest

from harness.timing import wait_for


def test_schedule_over_grpc_leaves_its_count_pending(duebench, duemq):
    arguments = f"schedule --count=1000 --json --keep --grpc-port={duemq.port}"
    topic = duebench(duemq, arguments).finish().report["topic"]
    client = duemq.client()
    wait_for(lambda: client.pending(topic) == 1000, "all to be pending")


@pytest.mark.parametrize("options", ["", "--ack-entries=7", "--size=100KB --in-flight=8"])
def test_receive_acknowledges_every_message(duebench, duemq, options):
    arguments = f"receive --count=200 --json --keep --grpc-port={duemq.port} {options}"
    report = duebench(duemq, arguments).finish().report
    assert (report["acksFailed"], report["receiveRate"] > 0) == (0, True)


def test_refusal_over_grpc_is_shown(duebench, new_broker):
    duemq = new_broker().start(body_size_max="1KB")
    run = duebench(duemq, f"schedule --size=2KB --grpc-port={duemq.port}").finish(code=2)
    assert "a send was refused with code 41301" in run.errors


@pytest.mark.long
def test_grpc_rows_time_every_message(compare):
    rows = "--rows=grpc-lateness,grpc-receive,grpc-schedule"
    code, saved = compare("--systems=duemq", rows, "--duemq=--disk-reserve 0")
    figures = {(each["row"], each["figure"]): each["values"]["DueMQ"] for each in saved["figures"]}

    assert (code, saved["problems"]) == (0, [])
    assert figures["grpc-lateness", "p99"] >= figures["grpc-lateness", "p50"] >= [0]
    assert figures["grpc-receive", "rate"] > [0]
    assert figures["grpc-schedule", "rate"] > [0]
