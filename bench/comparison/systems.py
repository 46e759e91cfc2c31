"""The systems under comparison, and one of them running on loopback."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from comparison import remoting, usage

LOOPBACK = "127.0.0.1"
PORT_COUNT = 10  # enough for RocketMQ, or for a group with its etcd and a neighbour
PORT_TIMEOUT_S = 10
START_TIMEOUT_S = 120
CALL_TIMEOUT_S = 120
QUIET_TIMEOUT_S = 60
QUIET_CORES, QUIET_S = 0.25, 0.2
JAVA_QUIET_CORES, JAVA_QUIET_S = 0.6, 1.0  # an idle RocketMQ takes up to half of this
DIES_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")
PEERS = Path(__file__).resolve().parents[1] / "peer"
CLAIM_COUNT = 1000  # timers that a consumer takes at once, where speed matters
ROCKETMQ_SETTINGS = (
    "flushDiskType=SYNC_FLUSH",
    f"maxTransferCountOnMessageInMemory={CLAIM_COUNT}",
    f"maxTransferCountOnMessageInDisk={CLAIM_COUNT}",
    "maxTransferBytesOnMessageInDisk=262144",
)


# The systems' titles, by which their figures are kept.
ROCKETMQ = "RocketMQ"
ROCKETMQ_ROCKSDB = "RocketMQ on RocksDB"
ROCKETMQ_100MS = "RocketMQ at 100 ms"
POSTGRES = "PostgreSQL"
REDIS = "Redis"
DUEMQ = "DueMQ"
EPOLL = "DueMQ on epoll"
GROUP = "DueMQ, three nodes"


class MeasurementError(Exception):
    """Something kept a figure from being taken."""


class Kind(IntEnum):
    """Each can do all that those before it can. The faults of all but the last are figures, not
    failures."""

    DATABASE = 1
    BROKER = 2
    DUEMQ = 3


@dataclass(frozen=True)
class System:
    title: str
    command: Sequence[str]  # takes --data and --port
    preparation: Sequence[str] = ()  # a command to run first, untimed
    kind: Kind = Kind.DUEMQ
    options: Sequence[str] = ()  # for duebench
    stop_signal: signal.Signals = signal.SIGKILL
    is_group: bool = False  # three nodes under etcd
    grpc_flags: Sequence[str] = ()  # what makes it speak gRPC
    grpc_port_offset: int = 0
    is_java: bool = False  # it needs warming up, and is never quite idle
    only_rows: Sequence[str] = ()  # if any, it runs no others

    def with_defaults(self, flags: Sequence[str]) -> "System":
        """The flags go first, so that the user's own override them."""
        return replace(self, command=[self.command[0], *flags, *self.command[1:]])

    def with_grpc(self) -> "System":
        return replace(self, command=[*self.command, *self.grpc_flags])


def _database(title: str, name: str, stop_signal: signal.Signals) -> System:
    options = [f"--baseline={name}", f"--pull={CLAIM_COUNT}"]
    return System(title, [str(PEERS / name)], (), Kind.DATABASE, options, stop_signal)


def known_systems(
    build: Path, duemq_flags: Sequence[str], rocketmq_settings: Sequence[str]
) -> dict[str, System]:
    duemq = [str(build / "duemq"), *duemq_flags]
    script = str(PEERS / "rocketmq")

    def rocketmq(title: str, *settings: str, only_rows: Sequence[str] = ()) -> System:
        return System(
            title,
            [script, "serve", *ROCKETMQ_SETTINGS, *settings, *rocketmq_settings],
            preparation=[script, "classpath"],  # downloads the jars
            kind=Kind.BROKER,
            grpc_flags=["--grpc"],
            grpc_port_offset=6,
            is_java=True,
            only_rows=only_rows,
        )

    return {
        "rocketmq": rocketmq(ROCKETMQ),
        "rocketmq-rocksdb": rocketmq(
            ROCKETMQ_ROCKSDB,
            "timerRocksDBEnable=true",
            "flushDiskType=ASYNC_FLUSH",  # the best case for its rate of firing
            only_rows=["burst"],
        ),
        "rocketmq-100ms": rocketmq(ROCKETMQ_100MS, "timerPrecisionMs=100", only_rows=["lateness"]),
        "postgres": _database(POSTGRES, "postgres", signal.SIGQUIT),
        "redis": _database(REDIS, "redis", signal.SIGKILL),
        "duemq": System(DUEMQ, duemq),
        "duemq-epoll": System(EPOLL, [*duemq, "--io", "epoll"]),
        "duemq-group": System(GROUP, duemq, is_group=True),
    }


def _is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def require_free_ports(first: int) -> None:
    """Whatever else listened there would be measured instead. A killed broker's port takes a moment
    to come free, since the kernel winds up an io_uring after its process has gone."""
    deadline = time.monotonic() + PORT_TIMEOUT_S
    for port in range(first, first + PORT_COUNT):
        while not _is_free(port):
            if time.monotonic() > deadline:
                raise MeasurementError(f"port {port} is in use; choose others with --port")
            time.sleep(0.002)


class Server:
    """Its processes are `pid` and the children of that."""

    def __init__(self, system: System, folder: Path, port: int) -> None:
        self.address = f"{LOOPBACK}:{port}"
        self.data = folder / "data"
        folder.mkdir(exist_ok=True)
        self.system = system
        self.port = port
        self._log = folder / "log"
        self._shared_before = usage.shared_bytes()
        self.start_s = self._start()

    def _is_up(self) -> bool:
        """Whether a producer could start: the default topic has a route once a broker is up. A node
        of a group need only answer."""
        if self.system.kind is Kind.DATABASE:
            return "ready to accept connections" in self.last_words.lower()
        code = remoting.PLACE if self.system.is_group else remoting.ROUTE
        try:
            remoting.call((LOOPBACK, self.port), code, timeout_s=5, topic="TBW102")
        except OSError:
            return False
        return True

    def _start(self, environment: Mapping[str, str] | None = None) -> float:
        command = [*self.system.command, "--data", str(self.data), "--port", str(self.port)]
        started = time.monotonic()
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [*DIES_WITH_PARENT, *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                env={**os.environ, **(environment or {})},
            )
        while not self._is_up():
            waited_s = time.monotonic() - started
            if not self.running or waited_s > START_TIMEOUT_S:
                self.close()
                raise MeasurementError(f"{self.system.title} did not start:\n{self.last_words}")
            time.sleep(max(waited_s / 100, 0.002))
        return time.monotonic() - started

    def restart(self, environment: Mapping[str, str] | None = None) -> None:
        self.close()
        self._start(environment)

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()

    def close(self) -> None:
        """Abruptly, and so that its other processes go too."""
        self._process.send_signal(self.system.stop_signal)
        self._process.wait()
        deadline = time.monotonic() + 5
        with suppress(ProcessLookupError):
            while time.monotonic() < deadline:
                os.killpg(self.pid, 0)
                time.sleep(0.01)

    def evict_files(self) -> None:
        """Drops the data folder from the page cache, which lets go only of what is synced."""
        for path in filter(Path.is_file, self.data.rglob("*")):
            with path.open("rb") as file:
                os.fdatasync(file)
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def call(self, code: int, body: bytes = b"", **fields: object) -> remoting.Answer:
        try:
            return remoting.call((LOOPBACK, self.port), code, body, CALL_TIMEOUT_S, **fields)
        except OSError as error:
            raise MeasurementError(f"request {code} failed: {error}\n{self.last_words}") from error

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def last_words(self) -> str:
        return "\n".join(self._log.read_text(errors="replace").splitlines()[-10:])

    def own_bytes(self) -> int:
        """Memory without pages of files, which the kernel may take back. A database's shared memory
        may be mapped by none of its processes just now, so the machine's is counted."""
        shared = usage.shared_bytes() - self._shared_before
        return usage.anonymous_bytes(self.pid) + shared * (self.system.kind is Kind.DATABASE)

    def cores_used(self, over_s: float) -> float:
        before = usage.cpu_seconds(self.pid)
        time.sleep(over_s)
        return (usage.cpu_seconds(self.pid) - before) / over_s

    def wait_until_quiet(self, cores: float = QUIET_CORES, over_s: float = QUIET_S) -> None:
        """Lets it finish the work that it put off."""
        if self.system.is_java:
            cores, over_s = JAVA_QUIET_CORES, JAVA_QUIET_S
        deadline = time.monotonic() + QUIET_TIMEOUT_S
        while self.cores_used(over_s) > cores and time.monotonic() < deadline:
            pass
