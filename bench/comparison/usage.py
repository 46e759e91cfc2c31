"""What a process, its children and its data folder use, as Linux tells it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# Columns of /proc/PID/stat, counted from the one after the command's name.
PARENT, TICKS = 1, slice(11, 15)  # its own, and those of its children that have exited
OWN_TICKS = slice(11, 13)


def _family(pid: int) -> Iterator[tuple[Path, list[str]]]:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(ProcessLookupError, FileNotFoundError):
            stat = (process / "stat").read_text().rpartition(")")[2].split()
            if str(pid) in (process.name, stat[PARENT]):
                yield process, stat


def _sum_fields(path: Path, *names: str) -> int:
    """Of lines such as "VmHWM: 12 kB"; 0 once the process has exited."""
    with suppress(ProcessLookupError, FileNotFoundError):
        lines = (line.split() for line in path.read_text().splitlines())
        return sum(int(words[1]) for words in lines if words[0].rstrip(":") in names)
    return 0


def cpu_seconds(pid: int) -> float:
    ticks = sum(int(part) for _, stat in _family(pid) for part in stat[TICKS])
    return ticks / os.sysconf("SC_CLK_TCK")


def main_thread_cpu_seconds(pid: int) -> float:
    stat = Path(f"/proc/{pid}/task/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, stat[OWN_TICKS])) / os.sysconf("SC_CLK_TCK")


def _share_of(pid: int, kind: str) -> int:
    """A page that several processes map is divided among them."""
    return 1024 * sum(_sum_fields(path / "smaps_rollup", kind) for path, _ in _family(pid))


def resident_bytes(pid: int) -> int:
    return _share_of(pid, "Pss")


def anonymous_bytes(pid: int) -> int:
    return _share_of(pid, "Pss_Anon")


def shared_bytes() -> int:
    """Of the whole machine."""
    return 1024 * _sum_fields(Path("/proc/meminfo"), "Shmem")


def written_bytes(pid: int) -> int:
    """That it has caused to be sent to the disk."""
    return _sum_fields(Path(f"/proc/{pid}/io"), "write_bytes")


def peak_resident_bytes(pid: int) -> int:
    """The kernel's high-water mark for one process; 0 once that has exited."""
    return 1024 * _sum_fields(Path(f"/proc/{pid}/status"), "VmHWM")


def open_files(pid: int) -> int:
    """Sockets included; 0 once the process has exited."""
    with suppress(ProcessLookupError, FileNotFoundError, PermissionError):
        return sum(1 for _ in Path(f"/proc/{pid}/fd").iterdir())
    return 0


def disk_bytes(folder: Path, pattern: str = "*") -> int:
    """Blocks in use, so that the holes in sparse files do not count."""
    total = 0
    for path in folder.rglob(pattern):
        with suppress(FileNotFoundError):
            total += path.lstat().st_blocks * 512
    return total
