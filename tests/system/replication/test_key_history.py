"""History and resend ids in a broker group."""

from contextlib import closing

from client.shell import BAD_INPUT, Duectl
from harness.timing import HOUR, PATIENCE_S, wait_for
from harness.web import Api
from replication import steps

TOPIC = f"/v1/topics/{steps.TOPIC}"
KEY = f"{TOPIC}/timers/order-1"


def test_they_reach_a_new_master_by_the_log_and_by_a_snapshot(new_group, etcd):
    group = new_group(**etcd.flags, log_file_size="64KB").grow(3)
    old = group.master()
    steps.with_topic(old)
    with closing(Api(old)) as api:
        first = api.put(KEY, id="a", delay="1h").ok()
        api.put(KEY, id="b", delay="1h").ok()
        api.delete(KEY).ok()
        history = api.get(f"{KEY}/history").ok()
    assert [event["event"] for event in history["events"]] == ["scheduled", "replaced", "cancelled"]

    def check(master):
        with closing(Api(master)) as api:
            assert api.put(KEY, id="a", delay="1h").ok() == {**first, "duplicate": True}
            assert api.get(f"{KEY}/history").ok() == history

    old.wipe()
    check(group.master(other_than=old))
    old.start()
    check(group.switch_over(old))
    assert "snapshot" in old.log


def test_beside_a_node_of_the_last_release_only_what_is_new_is_refused(new_group, released):
    group = new_group()
    master = group.add()
    master.executable = released / "duemq"
    steps.with_topic(master.start()).send(steps.TOPIC, DUE_KEY="old", TIMER_DELAY_MS=HOUR).ok()
    slave = group.add(slave_of=master.address)
    slave.executable = master.executable
    slave.start()
    group.settle()
    cancel = ["timer", "cancel", steps.TOPIC, "--prefix", "other", "--yes"]
    assert "cannot narrow" in Duectl(master.address).run(*cancel, code=BAD_INPUT)
    master.executable = None
    client = master.restart().client()
    group.settle()

    with closing(Api(master)) as api:
        api.put(KEY, id="a", delay="1h").ok()
        assert api.delete(f"{TOPIC}/timers?prefix=order-").ok() == {"count": 1}
        assert "duplicate" not in api.put(KEY, id="a", delay="1h").ok()
        assert api.post(f"{TOPIC}/fire?prefix=order-").ok() == {"count": 1}
        assert slave.address in client.send(steps.TOPIC, DUE_ID="a").remark
        assert slave.address in api.get(f"{KEY}/history").refused("invalid")["message"]
        assert api.get("/v1/cluster").ok()["resendIds"] is False
        group.settle()

        slave.executable = None
        slave.restart()
        wait_for(lambda: api.get("/v1/cluster").ok()["resendIds"], "format level 2")
        api.delete(f"{TOPIC}/timers/old").ok()
        [event] = api.get(f"{TOPIC}/timers/old/history").ok()["events"]
        assert event["event"] == "cancelled"


def test_a_cancel_by_prefix_finds_timers_that_came_from_a_longer_log(new_group, etcd):
    def add_group(name):
        return new_group(**etcd.flags, broker_name=name, min_in_sync=1).grow(1).master()

    old = add_group("broker-a")
    client = steps.with_topic(old)
    client.send(steps.TOPIC, b"x" * 1_000_000).ok()
    for number in range(20):
        client.send(steps.TOPIC, DUE_KEY=f"order-{number}", TIMER_DELAY_MS=HOUR).ok()
    new = add_group("broker-b")
    with Duectl(old.address).start("cluster", "rebalance") as rebalance:
        rebalance.communicate(timeout=PATIENCE_S)
    assert new.place()["pending"] > 0

    with closing(Api(new)) as api:
        assert api.delete(f"{TOPIC}/timers?prefix=order-").ok() == {"count": 20}
