"""The stock Java client, with a broker on IPv6."""

from replication.test_addresses import ipv6, move  # noqa: F401


def test_it_sends_consumes_and_retries(new_broker, ipv6, start_java):  # noqa: F811
    java = start_java(move(new_broker(), ipv6).start())
    messages = [{"body": "now"}, {"body": "later", "level": 1}]

    now, later = java.run("send", topic="orders", messages=messages)["results"]
    java.run("consume", topic="orders", group="billing", failures=1)

    got = {(each["body"], each["id"], each["reconsume_times"]) for each in java.wait("message", 4)}
    sent = [("now", now["id"]), ("later", later["id"])]
    assert got == {(*each, times) for each in sent for times in (0, 1)}
