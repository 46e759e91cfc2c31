"""What is restored or made anew is not confused with what went before."""

from client.shell import Duectl
from harness import control
from harness.codes import Request, Response
from harness.timing import DAY, now_ms, wait_for

TOPIC = "orders"
KEYS = [f"order-{number}" for number in range(12)]


def back_up(node, path):
    with Duectl(node.address).start("backup", path) as process:
        assert process.wait() == 0, process.stderr.read()


def restore(node, path):
    with Duectl(node.address).start("restore", path, "--data", node.data) as process:
        assert process.wait() == 0, process.stderr.read()


def schedule_keys(client):
    for key in KEYS:
        client.send(TOPIC, TIMER_DELAY_MS=DAY, DUE_KEY=key).ok()


def keys_held_by(client):
    """In its own group, which a send does not show, since any node accepts any key."""
    return [timer.record.properties["DUE_KEY"] for timer in control.listed(client, TOPIC)]


def test_a_handle_from_after_a_backup_does_not_cancel_what_takes_its_place(new_broker, tmp_path):
    source = new_broker().start()
    source.client().create_topic(TOPIC)
    back_up(source, tmp_path / "backup")
    midnight_ms = now_ms() + DAY
    handles = []
    for unique_key in ("lost", "kept"):
        broker = new_broker()
        restore(broker, tmp_path / "backup")
        client = broker.start().client()
        sent = client.send(TOPIC, b"x", TIMER_DELIVER_MS=midnight_ms, UNIQ_KEY=unique_key)
        handles.append(control.handle_of(sent))

    assert not control.was_pending(client, control.recall(TOPIC, handles[0]))
    assert control.was_pending(client, control.recall(TOPIC, handles[1]))


def test_a_group_that_etcd_remembers_is_rebuilt_from_a_backup(new_group, etcd, tmp_path):
    group = new_group(**etcd.flags).grow(2)
    group.master().client().send(TOPIC, TIMER_DELAY_MS=DAY).ok()
    back_up(group.master(), tmp_path / "backup")
    for node in group.nodes:
        node.wipe()
    restored, empty = group.nodes
    restore(restored, tmp_path / "backup")
    restored.start()
    empty.start()

    assert "promote --force" in restored.await_place(lambda place: "trouble" in place)["trouble"]
    restored.command(Request.DUE_PROMOTE, force="true").ok()

    assert group.settle() is restored
    assert restored.client().pending(TOPIC) == 1


def test_a_topic_made_anew_at_once_shares_its_keys_among_all_groups(new_group, etcd):
    def start(name):
        return new_group(**etcd.flags, broker_name=name, min_in_sync=1).grow(1).master().client()

    a = start("broker-a")
    a.create_topic(TOPIC)
    b = start("broker-b")
    wait_for(lambda: b.route(TOPIC), "the new group to hear of the topic")
    b.create_topic(TOPIC, queues=3)
    wait_for(
        lambda: 3 in (queues["writeQueueNums"] for queues in a.route(TOPIC)["queueDatas"]),
        "the old group to hear that the new one has it",
    )

    for client in (a, b):
        client.ask(Request.DELETE_TOPIC, topic=TOPIC).ok()

    for client in (a, b):
        schedule_keys(client)
    assert sorted(keys_held_by(a) + keys_held_by(b)) == sorted(KEYS)
    assert keys_held_by(b)


def test_a_group_that_etcd_has_forgotten_keeps_its_keys(new_group, etcd):
    first, second = (
        new_group(**etcd.flags, broker_name=name, min_in_sync=1).grow(1).master()
        for name in ("broker-a", "broker-b")
    )

    second.client().create_topic(TOPIC)
    wait_for(lambda: first.client().route(TOPIC), "the other group to hear of the topic")
    schedule_keys(second.client())
    kept = keys_held_by(second.client())

    etcd.wipe()
    etcd.start()
    epoch = first.await_place(lambda place: "missing" in place.get("trouble", ""))["epoch"]
    first.command(Request.DUE_PROMOTE, force="true").ok()
    first.await_place(epoch=epoch + 1, serving=True)

    for key in KEYS:
        answer = first.client().send(TOPIC, TIMER_DELAY_MS=DAY, DUE_KEY=key)
        assert answer.code == Response.OK or key in kept
    assert kept
    assert sorted(keys_held_by(first.client()) + kept) == sorted(KEYS)


def test_a_damaged_node_is_not_advised_to_go_back_to_a_copy_of_its_folder(new_group, etcd):
    group = new_group(**etcd.flags).grow(2)
    [slave] = group.others(group.master())
    slave.await_place(lambda place: place["committed"])
    slave.stop()
    for log in slave.data.glob("log-*"):
        log.write_bytes(log.read_bytes()[:30])

    assert "start this one on an empty folder" in slave.refusal()
