"""Broker groups agree on a callback, whatever their clocks show and whichever was away."""

import json
import uuid

import pytest

from client.shell import Duectl
from forwarding.clusters import TOPIC
from harness import wrong_clock
from harness.codes import Request
from harness.consumers import configure
from harness.timing import SECOND, wait_for

PATH = "/v1/callbacks/hook"
TOOK_DELETION = "as another group has"


def start_with_fast_clock(start_cluster, count, ahead):
    cluster = start_cluster(*[1] * count, callback_hosts="localhost")
    fast = cluster.masters()[ahead]
    fast.stop()
    wrong_clock.set_error(wrong_clock.start(fast), 30 * SECOND)
    return cluster.masters()


def keys(master, rate):
    return {"topic": TOPIC, "url": f"http://localhost:{master.port + 1}/nowhere", "rate": rate}


def settled_rates(masters):
    """A group that has another's newest change has read its earlier ones too."""
    witnesses = {master: f"witness-{uuid.uuid4().hex}" for master in masters}
    for master, witness in witnesses.items():
        master.client().call(configure(witness, retryMaxTimes=5)).ok()
    wait_for(
        lambda: all(a is b or witnesses[a] in b.log for a in masters for b in masters),
        "every group to read the others' changes",
    )
    lists = [master.client().ask(Request.DUE_CALLBACKS).json()["callbacks"] for master in masters]
    return [[callback["rate"] for callback in callbacks] for callbacks in lists]


@pytest.mark.parametrize("ahead", [0, 1])
def test_a_callback_that_is_made_again_outlasts_its_deletion(start_cluster, visit, ahead):
    masters = start_with_fast_clock(start_cluster, 2, ahead)
    api = visit(masters[0])

    api.put(PATH, **keys(masters[0], 10)).ok()
    api.delete(PATH).ok()
    api.put(PATH, **keys(masters[0], 20)).ok()
    api.patch(PATH, rate=30).ok()

    assert settled_rates(masters) == [[30], [30]]
    assert all(TOOK_DELETION not in each.log.rpartition("made the callback")[2] for each in masters)


@pytest.mark.parametrize("is_made_again", [False, True])
def test_a_group_that_was_away_deletes_the_old_callback(start_cluster, visit, is_made_again):
    first, _, away = masters = start_with_fast_clock(start_cluster, 3, 0)
    visit(first).put(PATH, **keys(first, 10)).ok()
    away.stop()

    visit(first).delete(PATH).refused("no_answer", "broker-c")
    if is_made_again:
        slow = masters[1].client()
        slow.ask(
            Request.DUE_CALLBACK_SET, group="hook", mode="put", keys=json.dumps(keys(first, 20))
        ).ok()
    away.start().await_place(serving=True)

    assert settled_rates(masters) == [[20] if is_made_again else []] * 3
    assert TOOK_DELETION in away.log


def test_a_callback_of_a_group_that_is_alone_again_reaches_one_that_joins(start_cluster, visit):
    cluster = start_cluster(1, 1, callback_hosts="localhost")
    first, second = cluster.masters()
    api = visit(first)
    api.put(PATH, **keys(first, 10)).ok()
    api.delete(PATH).ok()
    Duectl(first.address).run("cluster", "drain", "broker-b")
    second.stop()
    cluster.groups.pop()
    first.await_place(lambda place: not place.get("others"))

    api.put(PATH, **keys(first, 20)).ok()
    cluster.add_group(name="broker-c")

    assert settled_rates(cluster.masters()) == [[20], [20]]


def test_a_late_copy_does_not_bring_a_deleted_callback_back(start_cluster, visit):
    first, second = masters = start_with_fast_clock(start_cluster, 2, 1)
    api = visit(first)
    api.put(PATH, **keys(first, 10)).ok()
    changed = first.client().ask(
        Request.DUE_CALLBACK_SET, group="hook", mode="patch", keys='{"rate": 20}'
    )
    api.delete(PATH).ok()
    assert settled_rates(masters) == [[], []]

    definition = changed.ok().json()["definition"]
    late = second.client().ask(
        Request.DUE_CALLBACK_SET, group="hook", mode="copy", definition=definition
    )

    assert "there is no callback" in late.remark
    assert settled_rates(masters) == [[], []]
