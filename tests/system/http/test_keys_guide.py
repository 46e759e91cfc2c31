"""The recipes of docs/guide/keys.md."""

import json
import re

from harness.recipes import run_recipes
from harness.timing import wait_for


def test_the_recipes_work_as_written(server, api):
    output = run_recipes("docs/guide/keys.md", server)

    first, again, history, dry_run = map(json.loads, re.findall(r"^{.*", output, re.MULTILINE))
    assert again == {**first, "duplicate": True}
    assert [event["event"] for event in history["events"]] == ["scheduled", "cancelled"]
    assert dry_run == {"count": 2}
    assert "Cancelled 2 timers in reminders" in output
    assert "Fired 2 timers in reminders" in output
    wait_for(lambda: api.get("/v1/topics/reminders").ok()["timers"]["finished"] == 2, "firings")
