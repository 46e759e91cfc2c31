"""The recipes of docs/guide/keys.md."""

import json
import os
import re
import subprocess
from pathlib import Path

from harness.paths import ROOT, program
from harness.timing import PATIENCE_S, wait_for


def test_the_recipes_work_as_written(server, api):
    page = (ROOT / "docs/guide/keys.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    path = f"{Path(program('duectl')).parent}:{os.environ['PATH']}"

    output = subprocess.run(
        ["bash", "-ec", script.replace("127.0.0.1:9877", f"{server.host}:{server.port + 1}")],
        env={**os.environ, "PATH": path, "NAMESRV_ADDR": server.address, "no_proxy": "*"},
        capture_output=True,
        text=True,
        check=True,
        timeout=2 * PATIENCE_S,
    ).stdout

    first, again, history, dry_run = map(json.loads, re.findall(r"^{.*", output, re.MULTILINE))
    assert again == {**first, "duplicate": True}
    assert [event["event"] for event in history["events"]] == ["scheduled", "cancelled"]
    assert dry_run == {"count": 2}
    assert "Cancelled 2 timers in reminders" in output
    assert "Fired 2 timers in reminders" in output
    wait_for(lambda: api.get("/v1/topics/reminders").ok()["timers"]["finished"] == 2, "firings")
