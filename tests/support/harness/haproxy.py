"""HAProxy in front of some nodes, as a plain TCP balancer."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from harness.broker import DIES_WITH_PARENT, Broker
from harness.client import Client
from harness.codes import Request
from harness.ports import LOOPBACK, Ports
from harness.timing import wait_for

# As in docs/operations/forwarding.md.
DEFAULTS = """\
global
    maxconn 256
    nbthread 1

defaults
    mode tcp
    timeout connect 500ms
    timeout client 3m
    timeout server 3m
    option redispatch 1
    default-server check
"""


class Haproxy:
    """Its address is known before it starts, so that nodes can be told to advertise it. The next
    port leads to their HTTP ports."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self._folder = folder
        self._ports = Ports()
        self._process: subprocess.Popen[bytes] | None = None
        self.host, self.port = LOOPBACK, self._ports.first
        self.address = f"{LOOPBACK}:{self.port}"

    def start(self, nodes: Iterable[Broker]) -> None:
        program = shutil.which("haproxy", path=os.environ["PATH"] + ":/usr/sbin")
        assert program, "haproxy is not installed"
        lines, servers = [DEFAULTS], list(nodes)
        for step in (0, 1):
            lines += [f"listen port{step}", f"    bind {LOOPBACK}:{self.port + step}"]
            lines += [f"    server n{n.port} {n.host}:{n.port + step}" for n in servers]
        path = self._folder / "haproxy.cfg"
        path.write_text("\n".join([*lines, ""]))
        with (self._folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [*DIES_WITH_PARENT, program, "-db", "-f", str(path)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        wait_for(self._passes, "HAProxy to start")

    def _passes(self) -> bool:
        with suppress(ConnectionError), closing(Client(self.port)) as client:
            return bool(client.ask(Request.DUE_PLACE).json())
        return False

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        self._ports.release()
