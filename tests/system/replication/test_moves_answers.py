"""Answers stay true where a move meets a restore, a deletion, or a pass over all timers."""

from contextlib import closing

import pytest

from client.shell import Duectl
from harness import control, producers
from harness.codes import Request
from harness.records import bodies
from harness.timing import DAY, wait_for
from harness.web import Api
from replication.steps import TOPIC
from replication.test_moves import (
    KEYS,
    UNCERTAIN,
    group_in,
    held_by,
    move,
    routed,
    schedule,
    waits_for,
)
from replication.test_starting_over import back_up, keys_held_by, restore


@pytest.fixture
def add_group(new_group, etcd):
    """Starts a group of one node, and gives that node."""
    return lambda name: new_group(**etcd.flags, broker_name=name, min_in_sync=1).grow(1).master()


@pytest.fixture
def a(add_group):
    node = add_group("broker-a")
    node.client().create_topic(TOPIC)
    return node


def begin_transactions(client):
    """Their keys come before all others, so a move waits for them with every timer still there."""
    halves = (
        producers.half(TOPIC, "shop", b"x", TIMER_DELAY_MS=DAY, DUE_KEY=f"early-{number}")
        for number in range(8)
    )
    return [producers.begin(client, half) for half in halves]


def roll_back(client, transactions):
    for transaction in transactions:
        client.call(transaction.end(producers.ROLLBACK)).ok()


def test_a_group_that_deletes_a_topic_alone_does_not_get_back_the_keys_it_gave(a, add_group):
    schedule(a.client(), KEYS)
    b = add_group("broker-b")
    move(a, "rebalance")
    given = keys_held_by(b.client())

    a.client().ask(Request.DELETE_TOPIC, topic=TOPIC).ok()

    assert all(control.were_pending(a.client(), [control.cancel(TOPIC, key) for key in given]))
    assert given
    assert held_by(b) == 0


def test_an_heir_that_has_accepted_no_timer_finds_those_that_it_has_taken(a, add_group):
    b = add_group("broker-b")
    client = b.client()
    wait_for(lambda: client.route(TOPIC), "the new group to hear of the topic")
    handle = control.handle_of(client.send(TOPIC, TIMER_DELAY_MS=DAY))
    assert held_by(b) == 1

    move(a, "drain", "broker-b")

    assert control.was_pending(a.client(), control.recall(TOPIC, handle))


def test_a_restored_group_leaves_the_keys_that_it_has_given_to_their_owner(a, add_group, tmp_path):
    handles = schedule(a.client(), KEYS)
    transactions = begin_transactions(a.client())
    back_up(a, tmp_path / "backup")
    roll_back(a.client(), transactions)
    b = add_group("broker-b")
    move(a, "rebalance")
    by_key, by_handle, *kept = keys_held_by(b.client())
    a.wipe()
    restore(a, tmp_path / "backup")
    a.start().await_place(lambda place: "trouble" in place)
    a.command(Request.DUE_PROMOTE, force="true").ok()
    wait_for(lambda: "open transaction" in waits_for(b, "broker-a"), "it to give the keys again")

    cancels = [control.cancel(TOPIC, by_key), control.recall(TOPIC, handles[by_handle])]
    assert all(control.were_pending(a.client(), cancels))
    assert keys_held_by(b.client()) == kept

    roll_back(a.client(), transactions)
    move(a, "rebalance")
    assert keys_held_by(b.client()) == kept
    assert held_by(a) + held_by(b) == len(KEYS) - 2


def test_a_restored_taker_loses_what_it_had_taken_and_owns_its_keys_again(a, add_group, tmp_path):
    handles = schedule(a.client(), KEYS)
    b = add_group("broker-b")
    Duectl(b.address).run("backup", tmp_path / "backup", "--broker=broker-b")
    move(a, "rebalance")
    taken = keys_held_by(b.client())
    b.wipe()
    restore(b, tmp_path / "backup")
    b.start().await_place(lambda place: "trouble" in place)
    b.command(Request.DUE_PROMOTE, force="true").ok()
    b.await_place(serving=True)
    move(b, "rebalance")

    assert (held_by(a), held_by(b)) == (len(KEYS) - len(taken), 0)
    for node in (a, b):
        for cancel in (control.cancel(TOPIC, taken[0]), control.recall(TOPIC, handles[taken[0]])):
            assert not control.was_pending(node.client(), cancel)
    schedule(a.client(), KEYS)
    assert sorted(keys_held_by(b.client())) == sorted(taken)
    move(b, "drain", "broker-a")
    assert held_by(b) == len(KEYS)


def test_a_pass_over_all_timers_during_a_move_does_not_claim_to_be_whole(a, add_group):
    schedule(a.client(), KEYS)
    transactions = begin_transactions(a.client())
    b = add_group("broker-b")
    with closing(Api(b)) as web:
        web.post("/v1/cluster/rebalance").ok()
    wait_for(lambda: "open transaction" in waits_for(b, "broker-a"), "the move to wait")
    duectl = Duectl(a.address)

    for command in (
        ["export", TOPIC],
        ["fire", TOPIC, "--prefix=order-1", "--yes"],
        ["cancel", TOPIC, "--prefix=order-2", "--yes"],
    ):
        assert "are moving" in duectl.run("timer", *command, code=UNCERTAIN)
    reports = (
        ["timer", "list", TOPIC],
        ["timer", "count", TOPIC],
        ["topic", "show", TOPIC],
        ["status"],
    )
    for command in reports:
        assert "This is partial" in duectl.run(*command)
        assert duectl.json(*command)["partial"]
    assert "This is partial" in duectl.run("topic", "list")
    assert duectl.json("topic", "list")[0]["partial"]

    roll_back(a.client(), transactions)
    move(a, "rebalance")
    for command in reports:
        assert "partial" not in duectl.json(*command)
    assert len(duectl.run("timer", "export", TOPIC, "--json").splitlines()) == len(KEYS) - 22


def test_a_drained_group_that_is_started_again_forwards_the_keys_of_new_topics(a, add_group):
    b = add_group("broker-b")
    move(b, "drain", "broker-a")
    a.kill()
    a.start().await_place(serving=True)

    a.client().send("made-later", TIMER_DELAY_MS=DAY, DUE_KEY="order").ok()

    assert (held_by(a), held_by(b)) == (0, 1)


def test_a_drained_group_keeps_no_retry_that_a_consumer_with_an_old_route_sends(a, add_group):
    b = add_group("broker-b")
    move(b, "drain", "broker-a")

    a.client().send("%RETRY%billing", b"again").ok()

    assert bodies(b.client().contents("%RETRY%billing")) == [b"again"]


def test_a_lost_group_is_given_no_keys_and_its_own_are_taken_over(a, add_group):
    schedule(a.client(), KEYS)
    b = add_group("broker-b")
    wait_for(lambda: len(routed(a)) == 2, "it to hear of the new group")
    wait_for(lambda: not a.client().send("made-together").code, "the groups to agree")
    b.kill()
    a.await_place(lambda place: not group_in(place["moves"], "broker-b")["answers"])

    with closing(Api(a)) as web:
        assert web.post("/v1/cluster/rebalance").status == 503

    move(a, "drain", "broker-b", "--force", "--timeout=20s")
    for key in KEYS:
        a.client().send("made-together", TIMER_DELAY_MS=DAY, DUE_KEY=key).ok()
    assert held_by(a) == 2 * len(KEYS)
