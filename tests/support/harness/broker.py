"""A duemq process on a free loopback port."""

import os
import re
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness import shifted_clock
from harness.client import Client
from harness.paths import program
from harness.ports import LOOPBACK, Ports, address_of
from harness.timing import PATIENCE_S, now_ms, wait_for

READY = re.compile(r"^(?=.*\bready\b).*\b(io_uring|epoll)\b.*$", re.MULTILINE)
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|runtime error:")
# Whatever ends the test run also ends its servers.
DIES_WITH_PARENT = ["setpriv", "--pdeathsig", "KILL"]


class Broker:
    """Keyword arguments are flags: `log_file_size="64KB"` is `--log-file-size 64KB`, and None
    leaves a flag out. The port, data folder and flags last from one start to the next."""

    def __init__(self, folder: Path, **flags: object) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._ports = Ports()
        self.host, self.port = LOOPBACK, self._ports.first
        self.data = folder / "data"
        self.flags = {"data": self.data, "port": self.port, "disk_reserve": 0, **flags}
        self.arguments: Sequence[str] = ()  # follow the flags
        self.launcher: Sequence[str] = ()  # a command that executes the broker
        self.executable: Path | None = None  # in place of the duemq under test
        self.clock_shift_ms = 0  # how far its wall clock is ahead, from the next start on
        self.process: subprocess.Popen[bytes] | None = None
        self._folder = folder
        self._logs: list[Path] = []
        self._clients: list[Client] = []

    def launch(self, **flags: object) -> subprocess.Popen[bytes]:
        """Starts the process without waiting for it."""
        assert self.process is None, "the broker is running"
        self.flags.update(flags)
        command = [*DIES_WITH_PARENT, *self.launcher, str(self.executable or program("duemq"))]
        for name, value in self.flags.items():
            if value is not None:
                command += ["--" + name.replace("_", "-"), str(value)]
        environment = {"UBSAN_OPTIONS": "print_stacktrace=1", **os.environ}
        if self.clock_shift_ms:
            environment |= shifted_clock.environment(self._folder, self.clock_shift_ms)
        self._logs.append(self._folder / f"start-{len(self._logs) + 1}.log")
        with self._logs[-1].open("wb") as log:
            self.process = subprocess.Popen(
                [*command, *self.arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
            )
        return self.process

    def try_start(self, **flags: object) -> int | None:
        """None once the broker is ready; its exit code if it ends first."""
        process = self.launch(**flags)
        wait_for(lambda: process.poll() is not None or READY.search(self.log), "the ready line")
        if READY.search(self.log):
            return None
        self.process = None
        return process.returncode

    def start(self, **flags: object) -> "Broker":
        code = self.try_start(**flags)
        assert code is None, f"the broker exited with {code}:\n{self.log}"
        return self

    def refusal(self, **flags: object) -> str:
        """Expects the broker not to start, and returns what it said."""
        code = self.try_start(**flags)
        assert code is not None, f"the broker started:\n{self.log}"
        assert code > 0, f"the broker ended with {code}:\n{self.log}"
        return self.log

    def _end(self, signal_number: int, expected_code: int) -> None:
        process, self.process = self.process, None
        assert process is not None, "the broker is not running"
        assert process.poll() is None, f"the broker had exited, {process.returncode}:\n{self.log}"
        process.send_signal(signal_number)
        try:
            code = process.wait(PATIENCE_S)
        finally:
            process.kill()
            process.wait()
        assert code == expected_code, f"the broker exited with {code}:\n{self.log}"

    def stop(self, signal_number: int = signal.SIGTERM) -> None:
        """Asks for a clean stop, and insists on exit code 0."""
        self._end(signal_number, 0)

    def kill(self) -> None:
        """kill -9."""
        self._end(signal.SIGKILL, -signal.SIGKILL)

    def abandon(self) -> None:
        """For a broker that may have stopped by itself: kill -9 if it has not."""
        assert self.process is not None, "the broker is not running"
        self.process.kill()
        assert self.process.wait() in (1, -signal.SIGKILL), self.log
        self.process = None

    def restart(self, *, kill: bool = False, **flags: object) -> "Broker":
        if kill:
            self.kill()
        else:
            self.stop()
        return self.start(**flags)

    def restart_at(self, time_ms: int, *, kill: bool = False, **flags: object) -> "Broker":
        """Restarts with the broker's clock set to that time, from where it runs on."""
        self.clock_shift_ms = time_ms - now_ms()
        return self.restart(kill=kill, **flags)

    def step_clock(self, by_ms: int) -> None:
        """Under a running broker, which must have started with a shift."""
        self.clock_shift_ms += by_ms
        shifted_clock.step(self._folder, self.clock_shift_ms)

    def close(self) -> None:
        """Stops the broker if it runs. Fails if it died, or if a sanitizer ever spoke."""
        try:
            for client in self._clients:
                client.close()
            if self.process is not None:
                self.stop()
        finally:
            self._ports.release()
        assert not SANITIZER_REPORT.search(self.all_logs), self.all_logs

    def client(self, *, binary: bool = False) -> Client:
        """A new connection, closed with the broker."""
        self._clients.append(self.dial(binary=binary))
        return self._clients[-1]

    def dial(self, *, binary: bool = False) -> Client:
        """A new connection, which the caller closes."""
        return Client(self.port, host=self.host, binary=binary, clock=self.now_ms)

    def now_ms(self) -> int:
        """The time by the broker's clock."""
        return now_ms() + self.clock_shift_ms

    def files(self, pattern: str) -> list[Path]:
        """Those in the data folder, oldest position first."""
        return sorted(self.data.glob(pattern))

    @property
    def address(self) -> str:
        return address_of(self.host, self.port)

    @property
    def backend(self) -> str:
        """The one that the ready line names."""
        ready = READY.search(self.log)
        assert ready, self.log
        return ready[1]

    @property
    def log(self) -> str:
        """What it wrote since its last start."""
        return self._logs[-1].read_text(errors="replace")

    @property
    def all_logs(self) -> str:
        return "".join(f"[{log}]\n{log.read_text(errors='replace')}" for log in self._logs)
