"""duectl store: verify, dump and salvage, on folders that real brokers have left."""

import shutil
import struct

import pytest

from client.shell import BAD_INPUT, DAMAGED, REFUSED
from client.wreck import (
    Sample,
    damage_at_random,
    flip,
    overwrite,
    salvage,
    snapshot_of,
    store,
    take_stock,
)
from harness import control, preload
from harness.records import bodies
from harness.timing import DAY, now_ms, wait_for


@pytest.fixture
def folder(whole, tmp_path):
    return whole.copy(tmp_path)


@pytest.fixture
def old_folder(trimmed, tmp_path):
    return trimmed.copy(tmp_path)


@pytest.fixture
def salvaged(new_broker):
    """Salvages a copy of the sample, and holds the outcome to all that salvage promises."""

    def run(sample, folder):
        return salvage(sample, folder, new_broker())

    return run


def largest(folder, pattern):
    return max(folder.glob(pattern), key=lambda path: path.stat().st_size)


def record_in(folder, wanted):
    """The file and offset of the last record that has these members, and the record."""
    *_, record = (r for r in store("dump", folder, "log") if wanted.items() <= r.items())
    base = max(n for p in folder.glob("log-*") if (n := int(p.name[4:])) <= record["position"])
    return folder / f"log-{base:020}", record["position"] - base, record


def test_a_sound_folder_passes_and_is_left_as_it_was(folder, offline):
    (folder / "lock").unlink()
    before = snapshot_of(folder)

    [summary] = store("verify", folder)

    assert summary["faults"] == 0
    assert summary["records"] == len(store("dump", folder, "log"))
    assert summary["logBytes"] == sum(path.stat().st_size for path in folder.glob("log-*"))
    assert offline.run("store", "verify", folder).endswith(": 0 faults\n")
    assert snapshot_of(folder) == before


@pytest.mark.parametrize("kind", ["log", "timers", "queues", "checkpoint"])
def test_verify_names_the_file_and_offset_of_a_flipped_bit(folder, kind):
    path = largest(folder, f"{kind}-*")
    offset = path.stat().st_size // 2
    flip(path, offset)

    fault, summary = store("verify", folder, code=DAMAGED)

    assert fault["file"] == path.name
    assert fault["offset"] <= offset < fault["offset"] + fault["bytes"]
    assert summary["faults"] == 1


def test_a_torn_tail_is_no_fault_and_no_loss(whole, folder, salvaged):
    with max(folder.glob("log-*")).open("ab") as last:
        last.write(b"half a record")

    note, _ = store("verify", folder)

    assert (note["kind"], note["bytes"]) == ("tornTail", 13)
    assert salvaged(whole, folder).losses == []


def test_a_folder_whose_broker_is_running_is_refused(server, offline, tmp_path):
    for command in ("verify",), ("dump", "log"), ("salvage", "--into", tmp_path / "new"):
        said = offline.run("store", command[0], server.data, *command[1:], code=REFUSED)
        assert "in use" in said
    assert not (tmp_path / "new").exists()


def test_what_cannot_be_worked_on_is_refused_with_the_reason(folder, offline, tmp_path):
    def refusal(*arguments, code=BAD_INPUT):
        return offline.run("store", *arguments, code=code)

    (tmp_path / "empty").mkdir()
    assert "store verify DIR" in refusal()
    assert "No such file" in refusal("verify", tmp_path / "nowhere")
    assert "none of DueMQ's files" in refusal("verify", tmp_path / "empty")
    assert "not log, timers or checkpoint" in refusal("dump", folder, "all")
    assert "--into" in refusal("salvage", folder)
    assert "not empty" in refusal("salvage", folder, "--into", folder)
    for path in folder.glob("checkpoint-*"):
        overwrite(path, 8, struct.pack(">I", 1000))
    assert "format version 1000" in refusal("verify", folder, code=REFUSED)
    assert sorted(tmp_path.iterdir()) == [folder, tmp_path / "empty"]


def test_dumped_timers_are_those_pending_and_can_be_imported(whole, folder, server, duectl):
    dumped = duectl.run("store", "dump", folder, "timers", "--json")
    duectl.run("timer", "import", body=dumped.encode())

    imported, _ = take_stock(server.client())
    assert {(timer.topic, timer.due_ms, timer.key, timer.body) for timer in imported} == {
        (timer.topic, timer.due_ms, timer.key, timer.body) for timer in whole.timers
    }
    assert duectl.json("timer", "show", "orders", "--key=hourly")["every"] == "1h"


def test_the_log_and_the_checkpoint_are_dumped_as_json_and_as_text(whole, folder, offline):
    records = store("dump", folder, "log")
    lines = store("dump", folder, "checkpoint")
    text = offline.run("store", "dump", folder, "log")

    assert {
        (r["position"], r["queue"], r["offset"], r["body"].encode())
        for r in records
        if r["type"] in ("message", "fire")
    } >= {(m.position, m.queue, m.offset, m.body) for m in whole.messages}
    assert len(text.splitlines()) == len(records)
    assert r'body="a line\nand \u001B[31m"' in text
    assert lines[0]["file"] == max(folder.glob("checkpoint-*")).name
    assert {line["topic"] for line in lines if line["kind"] == "topic"} >= {"orders", "events"}
    assert [line["group"] for line in lines if line["kind"] == "group"] == ["billing"]
    assert all((folder / line["file"]).exists() for line in lines if "file" in line)


def test_a_salvaged_broker_cancels_fires_and_starts_again(whole, folder, new_broker):
    broker = new_broker(retention="30d")
    assert salvage(whole, folder, broker).losses == []
    by_key, by_handle, *rest = (t for t in whole.timers if t.key and t.key != "hourly")

    client = broker.start().client()
    assert client.committed("billing", "events") == Sample.COMMITTED
    assert control.was_pending(client, control.cancel("orders", by_key.key))
    assert control.was_pending(client, control.recall("orders", by_handle.handle))
    assert control.was_pending(client, control.cancel("orders", "hourly"))
    end = client.max_offset("orders")
    client = broker.restart_at(now_ms() + 20 * DAY, kill=True).client()
    wait_for(lambda: client.pending("orders") == 0, "the timers to fire")

    unkeyed = [timer for timer in whole.timers if timer.topic == "orders" and not timer.key]
    assert sorted(bodies(client.contents("orders")[end:])) == sorted(t.body for t in rest + unkeyed)


def test_the_log_stands_in_for_segments_indexes_and_checkpoints(whole, tmp_path, salvaged):
    for number, pattern in enumerate(["timers-*", "queues-*", "checkpoint-*", "[tqc]*"]):
        folder = whole.copy(tmp_path / str(number))
        for path in folder.glob(pattern):
            path.unlink()
        assert salvaged(whole, folder).losses == []


def test_a_bad_block_costs_its_timers_by_name(trimmed, old_folder, salvaged):
    flip(largest(old_folder, "timers-*"), 100)

    outcome = salvaged(trimmed, old_folder)

    assert outcome.kinds == {"timerGone"}
    assert any("key" in loss for loss in outcome.losses)


def test_a_missing_segment_costs_an_exact_count(trimmed, old_folder, salvaged):
    largest(old_folder, "timers-*").unlink()

    outcome = salvaged(trimmed, old_folder)

    assert outcome.kinds == {"timersGone"}
    assert all(loss["exact"] for loss in outcome.losses)


def test_the_blocks_before_a_cut_are_kept_without_their_index(trimmed, tmp_path, salvaged):
    gone = []
    for size in 0, max(trimmed.first_sizes.values()) * 2 // 3:
        folder = trimmed.copy(tmp_path / str(size))
        with largest(folder, "timers-*").open("r+b") as segment:
            segment.truncate(size)
        gone.append(sum(loss.get("count", 0) for loss in salvaged(trimmed, folder).losses))
    assert gone[0] > gone[1] > 0


def test_timers_whose_tombstones_are_lost_are_named_as_unsure(trimmed, old_folder, salvaged):
    segment = largest(old_folder, "timers-*")
    first_run_bytes = trimmed.first_sizes[segment.name]
    overwrite(segment, first_run_bytes, bytes(segment.stat().st_size - first_run_bytes))

    outcome = salvaged(trimmed, old_folder)

    assert outcome.revived > 0
    assert "timerUnsure" in outcome.kinds


def test_an_old_message_leaves_a_gap_that_consumers_pass(whole, folder, salvaged):
    path, offset, record = record_in(folder, {"type": "message", "queue": 1, "offset": 3})
    flip(path, offset + 40)

    [loss] = salvaged(whole, folder).losses

    assert loss == {
        "kind": "messagesGone",
        "topic": "events",
        "queue": 1,
        "firstOffset": record["offset"],
        "lastOffset": record["offset"],
    }


def test_a_recent_cancel_that_is_lost_is_owned_up_to(whole, folder, salvaged):
    path, offset, record = record_in(folder, {"type": "cancel", "key": "cancelled last"})
    flip(path, offset + 20)

    outcome = salvaged(whole, folder)

    assert outcome.revived == 1
    [loss] = outcome.losses
    assert loss["firstPosition"] == record["position"]
    # The hole could have held that many of the shortest cancels, which have no key or history.
    assert loss["unsureTimersMax"] == record["bytes"] // 47


@pytest.mark.parametrize(
    "wanted", [{"type": "cancel", "replaced": True}, {"type": "fire", "key": "hourly"}], ids=str
)
def test_a_timer_whose_key_was_taken_over_does_not_come_back(whole, folder, salvaged, wanted):
    path, offset, _ = record_in(folder, wanted)
    flip(path, offset + 20)
    assert salvaged(whole, folder).revived == 0


def test_without_checkpoints_or_the_early_log_every_timer_is_found(trimmed, old_folder, salvaged):
    for path in old_folder.glob("checkpoint-*"):
        flip(path, 30)

    outcome = salvaged(trimmed, old_folder)

    assert outcome.kinds == {"changesGone", "nameGone"}
    assert outcome.missing == 0


def test_a_log_with_a_gap_is_not_replayed_as_if_it_had_none(whole, folder, new_broker):
    path, offset, _ = record_in(folder, {"type": "cancel", "key": "cancelled last"})
    flip(path, offset + 20)
    broker = new_broker()
    store("salvage", folder, "--into", broker.data, code=DAMAGED)
    for checkpoint in broker.files("checkpoint-*"):
        checkpoint.unlink()

    assert "duectl store salvage" in broker.refusal()
    shutil.rmtree(folder)
    shutil.copytree(broker.data, folder)
    assert salvage(whole, folder, new_broker()).kinds == {"changesGone"}


@pytest.mark.parametrize(
    "seed", [*range(16), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(16, 600))]
)
def test_recovered_and_listed_as_gone_is_what_was_there(whole, trimmed, tmp_path, salvaged, seed):
    sample = (whole, trimmed)[seed % 2]
    folder = sample.copy(tmp_path)
    print(*damage_at_random(folder, seed), sep="\n")
    salvaged(sample, folder)


def test_an_unreadable_end_of_the_log_is_damage_and_no_torn_tail(whole, tmp_path, offline):
    folder = whole.copy(tmp_path)
    last = max(folder.glob("log-*"))
    offline.environment |= preload.environment("bad_sector") | {"BAD_SECTOR_FILE": str(last)}

    offline.run("store", "verify", folder, code=DAMAGED)
    offline.run("store", "salvage", folder, "--into", tmp_path / "new", code=DAMAGED)
