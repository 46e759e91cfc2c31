"""The machine's limit: a loop that does nothing but append and sync."""

import os
import time

from comparison.trial import Figure, Trial

PROPERTY_BYTES = 83  # of a timer as the stock client sends it
PROBE_BYTES = 128 * 2**20
SYNCS_MIN = 10


def share_of_limit(
    trial: Trial, rate: float, in_flight: int = 512, body_bytes: int = 256, of: str = ""
) -> list[Figure]:
    """Each sync covers as many messages as were in flight. The file stays until the server's folder
    goes, because freeing it would be work for the disk during the next row."""
    batch = os.urandom(in_flight * (body_bytes + PROPERTY_BYTES))
    syncs = max(trial.count(PROBE_BYTES) // len(batch), SYNCS_MIN)
    with trial.server.data.with_name("limit").open("ab", buffering=0) as file:
        started_s = time.monotonic()
        for _ in range(syncs):
            file.write(batch)
            os.fdatasync(file)
        limit = syncs * in_flight / (time.monotonic() - started_s)
    return [
        Figure(f"{of} bare append and sync".lstrip(), limit, "/s"),
        Figure(f"{of} share of that".lstrip(), 100 * rate / limit, "%"),
    ]
