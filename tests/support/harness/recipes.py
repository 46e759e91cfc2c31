"""Runs the shell examples of a page of the manual."""

import os
import re
import subprocess

from harness.broker import Broker
from harness.paths import ROOT, program
from harness.timing import PATIENCE_S


def run_recipes(page: str, broker: Broker) -> str:
    """All of them as one script, against that broker. Returns what they print."""
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    path = f"{program('duectl').parent}:{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-ec", script.replace("127.0.0.1:9877", f"{broker.host}:{broker.port + 1}")],
        env={**os.environ, "PATH": path, "NAMESRV_ADDR": broker.address, "no_proxy": "*"},
        capture_output=True,
        text=True,
        check=True,
        timeout=2 * PATIENCE_S,
    ).stdout
