"""Messages cross between gRPC, remoting and HTTP intact."""

import base64
import ctypes
import random
import zlib
from contextlib import closing

from harness import requests
from harness.web import Api

BINARY = bytes(range(256))
COMPRESSED_WITH_LZ4 = 0x101
COMPRESSED_WITH_ZSTD = 0x201
COMPRESSED_WITH_ZLIB = 0x301


def compress(library, function, body):
    """With a library that the broker itself needs. Both functions take 0 for default settings."""
    room, size = ctypes.create_string_buffer(2 * len(body)), ctypes.c_size_t
    run = getattr(ctypes.CDLL(library), function)
    return ctypes.string_at(room, run(room, size(len(room)), body, size(len(body)), None))


def test_what_an_sdk_sends_reaches_remoting_and_http(broker, client, start_sdk):
    client.create_topic("orders")
    app = start_sdk(broker).start_producer("orders")
    sent = app.send("orders", BINARY, tag="paid", keys=["k1"], group="ann", city="Zürich")

    [record] = client.receive("orders", 1)
    with closing(Api(broker)) as api:
        [got] = api.post("/v1/topics/orders/groups/web/receive", wait="10s").ok()["messages"]

    expected = {"UNIQ_KEY": sent["id"], "TAGS": "paid", "KEYS": "k1", "__SHARDINGKEY": "ann"}
    assert record.properties.items() >= {**expected, "city": "Zürich"}.items()
    assert record.body == base64.b64decode(got["bodyBase64"]) == BINARY
    assert (got["id"], got["tag"], got["properties"]["city"]) == (sent["id"], "paid", "Zürich")


def test_what_remoting_and_http_send_reaches_an_sdk(broker, client, start_sdk):
    client.create_topic("orders")
    client.send("orders", BINARY, UNIQ_KEY="A1", TAGS="paid", KEYS="k1 k2", city="Zürich").ok()
    packed = requests.send("orders", zlib.compress(b"tea" * 5000), UNIQ_KEY="B2")
    packed.fields["f"] = COMPRESSED_WITH_ZLIB
    client.call(packed).ok()
    with closing(Api(broker)) as api:
        message = {"id": "C3", "delay": "10ms", "body": "東京", "properties": {"city": "Tokyo"}}
        due_ms = api.put("/v1/topics/orders/timers/order-17", **message).ok()["dueMs"]

    plain, inflated, timer = start_sdk(broker).start_consumer("simple", "orders").receive(3)

    assert (plain.id, plain.body, plain.tag, plain.keys) == ("A1", BINARY, "paid", ["k1", "k2"])
    assert plain.properties == {"city": "Zürich"}
    assert (inflated.id, inflated.body) == ("B2", b"tea" * 5000)
    assert (timer.id, timer.body, timer.due_ms) == ("C3", "東京".encode(), due_ms)
    assert timer.properties == {"city": "Tokyo", "DUE_FIRED_KEY": "order-17"}


def test_bodies_compressed_with_lz4_or_zstd_reach_an_sdk_decompressed(broker, client, start_sdk):
    client.create_topic("orders")
    body = BINARY * 100
    for flag, packed in (
        (COMPRESSED_WITH_LZ4, compress("liblz4.so.1", "LZ4F_compressFrame", body)),
        (COMPRESSED_WITH_ZSTD, compress("libzstd.so.1", "ZSTD_compress", body)),
    ):
        send = requests.send("orders", packed, UNIQ_KEY=str(flag))
        send.fields["f"] = flag
        client.call(send).ok()

    got = start_sdk(broker).start_consumer("simple", "orders").receive(2)

    assert [each.body for each in got] == [body, body]


def test_large_bodies_arrive_whole(app):
    """Together they are more than Node's SDK takes in one gRPC message."""
    large = [random.Random(seed).randbytes(3 << 20) for seed in (1, 2)]
    for body in large:
        app.send("orders", body, group="one queue")

    got = app.start_consumer("simple", "orders").receive(2)

    assert [zlib.crc32(each.body) for each in got] == [zlib.crc32(body) for body in large]
