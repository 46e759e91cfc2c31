"""Plain sends in every form that clients use."""

import json

import pytest

from harness import requests
from harness.codes import Request, Response
from harness.load import numbered
from harness.records import bodies, encode_properties
from harness.remoting import FLAG_ONE_WAY, Frame, raw_frame
from harness.timing import now_ms

compatible = pytest.mark.compatible


@compatible
@pytest.mark.parametrize("binary", [False, True], ids=["json", "binary"])
def test_a_message_arrives_as_it_was_sent_where_the_answer_says(broker, topic, binary):
    client = broker.client(binary=binary)
    given = {"UNIQ_KEY": requests.unique_key(), "TAGS": "t", "odd": 'a"b\\c\n\té😀'}
    client.send(topic, b"first").ok()
    before = now_ms()
    answer = client.send(topic, bytes(range(256)), 0, {"g": 42, "h": 7}, **given).ok()

    [record] = client.receive(topic, 1, offset=1)

    assert (answer.number("queueId"), answer.number("queueOffset")) == (0, 1)
    assert answer.fields["transactionId"] == given["UNIQ_KEY"]
    assert "recallHandle" not in answer.fields
    assert int(answer.fields["msgId"][16:], 16) == record.position
    assert (record.body, record.born_ms, record.flag) == (bytes(range(256)), 42, 7)
    assert before <= record.store_ms <= record.received_ms
    assert record.properties.items() >= {**given, "CLUSTER": "DefaultCluster"}.items()
    assert "TIMER_DELIVER_MS" not in record.properties


def test_the_store_host_is_the_address_that_reaches_the_broker(broker, client, topic):
    answer = client.send(topic).ok()

    assert client.receive(topic, 1)[0].store_host == broker.address
    assert answer.fields["msgId"][:16] == f"7F000001{broker.port:08X}"


@compatible
def test_the_go_clients_long_field_names_are_understood(client, topic):
    fields = {"producerGroup": "go", "topic": topic, "queueId": 0, "sysFlag": 0, "flag": 3}
    fields |= {"bornTimestamp": 99, "defaultTopic": "TBW102", "defaultTopicQueueNums": 4}
    fields |= {"maxReconsumeTimes": 0, "properties": encode_properties({"TAGS": "go"})}

    client.call(Frame(Request.SEND, fields, b"hello", version=317)).ok()

    [record] = client.receive(topic, 1)
    assert (record.body, record.flag, record.born_ms) == (b"hello", 3, 99)
    assert record.properties["TAGS"] == "go"


@compatible
def test_the_cpp_clients_bare_numbers_and_trailing_newline_are_understood(client, topic):
    request = requests.send(topic, b"hello")
    header = {"code": 310, "extFields": request.fields, "flag": 0, "language": "CPP", "opaque": 0}

    client.socket.sendall(raw_frame(json.dumps(header).encode() + b"\n", request.body))

    client.answer(request).ok()
    assert bodies(client.receive(topic, 1)) == [b"hello"]


@compatible
def test_the_last_property_needs_no_separator_and_a_missing_id_is_made(client, topic):
    client.send(topic, fields={"i": "TAGS\x01a\x02last\x01value"}).ok()
    client.send(topic, fields={"i": None}).ok()

    first, second = client.receive(topic, 2)

    assert first.properties["last"] == "value"
    assert first.properties["UNIQ_KEY"] != second.properties["UNIQ_KEY"]


@compatible
def test_a_one_way_send_is_stored_and_never_answered(client, topic):
    request = requests.send(topic, b"quiet")
    request.flag = FLAG_ONE_WAY
    client.post(request)

    assert bodies(client.receive(topic, 1)) == [b"quiet"]
    client.send(topic).ok()
    assert not client.answers


@pytest.mark.threads
def test_pipelined_sends_are_stored_in_the_order_written(client, topic):
    sent = numbered(2000)

    answers = client.call_all(requests.send(topic, body) for body in sent)

    assert [answer.number("queueOffset") for answer in answers] == list(range(len(sent)))
    assert bodies(client.receive(topic, len(sent))) == sent


@compatible
@pytest.mark.parametrize("code", [Request.SEND_BATCH, Request.SEND_V2])
def test_a_batch_becomes_consecutive_messages(client, topic, code):
    client.send(topic).ok()
    request = requests.send_batch(topic, [(body, {"TAGS": int(body)}) for body in numbered(3)])
    request.code = code

    answer = client.call(request).ok()

    records = client.receive(topic, 4)[1:]
    assert bodies(records) == numbered(3)
    assert [record.properties["TAGS"] for record in records] == ["0", "1", "2"]
    assert answer.number("queueOffset") == 1
    positions = [int(each[16:], 16) for each in answer.fields["msgId"].split(",")]
    assert positions == [record.position for record in records]


def test_a_batch_that_is_cut_short_anywhere_stores_nothing(client, topic):
    whole = requests.send_batch(topic, [(b"first", {}), (b"other", {})])

    for size in set(range(len(whole.body))) - {len(whole.body) // 2}:
        answer = client.call(Frame(whole.code, whole.fields, whole.body[:size]))
        assert answer.code == Response.ILLEGAL_MESSAGE, size

    assert client.send(topic).ok().number("queueOffset") == 0


@compatible
def test_the_broker_picks_a_queue_when_asked_to(client, name):
    client.create_topic(name, queues=4)

    queue = client.send(name, b"anywhere", queue=-1).ok().number("queueId")

    assert bodies(client.receive(name, 1, queue=queue)) == [b"anywhere"]


@compatible
def test_a_queue_that_does_not_exist_is_refused(client, topic):
    assert client.send(topic, queue=1).code == Response.INVALID_PARAMETER


def test_a_body_may_have_4_mib_and_no_more(client, topic):
    assert client.send(topic, bytes((4 << 20) + 1)).code == Response.ILLEGAL_MESSAGE
    client.send(topic, bytes(4 << 20)).ok()

    assert [len(record.body) for record in client.receive(topic, 1)] == [4 << 20]


@pytest.mark.parametrize("delay_ms", [None, 1])
def test_properties_near_their_limit_are_refused_or_stay_readable(client, topic, delay_ms):
    """The broker adds properties. A record that outgrew its 16-bit length would be lost."""
    sizes = [30_000, *range(32_400, 32_800, 7)]
    codes = {n: client.send(topic, TIMER_DELAY_MS=delay_ms, pad="p" * n).code for n in sizes}

    taken = [size for size in sizes if codes[size] == Response.OK]
    assert set(codes.values()) == {Response.OK, Response.ILLEGAL_MESSAGE}
    assert [len(each.properties["pad"]) for each in client.receive(topic, len(taken))] == taken


def test_a_full_disk_refuses_sends_with_a_code_that_clients_retry(broker, client, topic):
    client.send(topic, b"before").ok()
    client = broker.restart(disk_reserve="1000000GB").client()

    answer = client.send(topic, TIMER_DELAY_MS=1000)

    assert answer.code == Response.UNAVAILABLE
    assert "disk" in answer.remark
    assert client.status()["disk"]["state"] != "ok"
    assert bodies(client.receive(topic, 1)) == [b"before"]
    client.commit("billing", topic, 1)
    assert broker.restart(disk_reserve=0).client().send(topic).ok().number("queueOffset") == 1
