"""The recipes of docs/guide/campaigns.md and docs/guide/repeats.md work as they are written."""

import os
import re
import subprocess
from collections import Counter
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from harness.paths import ROOT, program
from harness.timing import DAY, MINUTE, PATIENCE_S, SECOND, now_ms, wait_for


def run_recipe(duectl, page):
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    path = f"{Path(program('duectl')).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        env={**duectl.environment, "PATH": path},
        capture_output=True,
        text=True,
        timeout=4 * PATIENCE_S,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_one_campaign_is_withdrawn_while_the_other_goes_on(server, duectl):
    output = run_recipe(duectl, "docs/guide/campaigns.md")

    client = server.client()
    wait_for(lambda: client.pending("reminders") == 0, "the rest of the campaign")
    records = [record for queue in range(4) for record in client.contents("reminders", queue)]
    cancelled = client.topic("reminders")["timers"]["cancelled"]
    assert Counter(record.body for record in records) == +Counter(
        {b"spring offer": 500, b"loyalty offer": 500 - cancelled}
    )
    assert "Topic reminders is paused, with a rate of 200/s" in output
    times_ms = [record.store_ms for record in records]
    assert max(times_ms) - min(times_ms) >= (len(records) - 20) * SECOND / 200


def test_a_users_repeats_are_declared_twice_changed_and_skipped(duectl):
    began_ms = now_ms()

    output = run_recipe(duectl, "docs/guide/repeats.md")

    assert len(re.findall(r"^\S+ +\S+ +user-17/", output, re.MULTILINE)) == 2
    digest = duectl.json("timer", "show", "jobs", "--key=user-17/digest")
    assert digest["body"] == "send digest, version 2"
    assert len(digest["nextMs"]) == 5
    assert digest["nextMs"][0] > began_ms + DAY - 70 * MINUTE
    for time_ms in digest["nextMs"]:
        local = datetime.fromtimestamp(time_ms / SECOND, ZoneInfo("Europe/Berlin"))
        assert "08:30" <= local.strftime("%H:%M") <= "08:40"
