"""Under a steady load, what the broker takes from the machine stops growing."""

import time
from statistics import mean

import pytest

from harness import usage
from harness.usage import MB

SAMPLES = 60


@pytest.mark.long
def test_memory_descriptors_and_disk_stay_flat_for_half_an_hour(new_broker, start_load):
    small = {"log_file_size": "1MB", "checkpoint_interval": "2s", "window": "2s", "bucket": "1s"}
    broker = new_broker(memory="32MB", retention="30s", **small).start()
    load = start_load(broker, rate=150, near_ms=10_000, body_bytes=500)
    gauges = {
        "memory": lambda: usage.resident_bytes(broker) / MB,
        "descriptors": lambda: usage.descriptors(broker),
        "disk": lambda: usage.disk_bytes(broker, "*-*") / MB,
        "key index": lambda: usage.disk_bytes(broker, "keys/*") / MB,
    }
    samples = {name: [] for name in gauges}

    for _ in range(SAMPLES):
        time.sleep(30 * 60 / SAMPLES)
        load.await_progress()
        for name, gauge in gauges.items():
            samples[name].append(gauge())
        print({name: round(values[-1], 1) for name, values in samples.items()}, flush=True)

    history = load.finish(broker)
    written = broker.client().status()["log"]["end"]
    print(f"{history.lateness()}; {written // MB} MB of log; {usage.cpu_seconds(broker)} s of CPU")
    third = SAMPLES // 3
    for name in ("memory", "descriptors", "disk"):
        assert mean(samples[name][-third:]) < 1.15 * mean(samples[name][third:-third]), name
    # A key's entry stays for an hour after its timer, which is longer than this runs. Most timers
    # here have a key, and the manual allows 200 bytes for each.
    assert samples["key index"][-1] * MB < 150 * history.counts["accepted"]
