"""A failure counts wherever the worker reports it."""

from forwarding.clusters import READER_PATH, TOPIC
from forwarding.test_gathering import GROUP_PATH, receive


def test_failures_reported_through_another_broker_group_use_up_the_retries(start_cluster, visit):
    near, far = start_cluster(1, 1).masters()
    api = visit(near)
    far.client().send(TOPIC).ok()
    [first] = receive(api, 1)
    api.patch(GROUP_PATH, retries=2, backoff="1ms").ok()

    api.patch(f"{READER_PATH}/receipts/{first['receipt']}", invisible="0ms").ok()
    [second] = receive(api, 1)
    api.patch(f"{READER_PATH}/receipts/{second['receipt']}", retry=True).ok()
    [third] = receive(api, 1)

    assert [message["attempt"] for message in (first, second, third)] == [1, 2, 3]
    assert api.patch(f"{READER_PATH}/receipts/{third['receipt']}", retry=True).ok()["dead"]
