"""Debian root file systems, made once with debootstrap and copied for each use. It needs root."""

import os
import platform
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness.paths import CACHE, locked


def run(*command: str | Path, check: bool = True) -> str:
    """Returns what the command printed."""
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0 or not check, result.stdout[-15000:] + result.stderr[-5000:]
    return result.stdout


def why_forbidden() -> str | None:
    if os.geteuid() != 0:
        return "it needs root"
    return None if platform.freedesktop_os_release()["ID"] == "debian" else "it needs Debian"


def this_suite() -> str:
    """The release for which this machine's builds are made."""
    return platform.freedesktop_os_release()["VERSION_CODENAME"]


def make_root(suite: str, root: Path) -> Path:
    """A minimal system, which can install packages as this machine does."""
    with locked(CACHE / f"debian-{suite}") as folder:
        base, work = folder / "root", folder / "work"
        if not base.exists():
            shutil.rmtree(work, ignore_errors=True)
            run("unshare", "--mount", "debootstrap", "--variant=minbase", suite, work)
            (work / "etc/dpkg/dpkg.cfg.d/quick").write_text("force-unsafe-io\n")
            run("chroot", work, "apt-get", "clean")
            work.rename(base)
    run("cp", "--archive", base, root)
    for name in ("etc/hosts", "etc/resolv.conf"):
        shutil.copyfile(f"/{name}", root / name)
    return root


def inside(root: Path) -> Sequence[str | Path]:
    """A command that executes another in that root, with this machine's network."""
    script = 'mount --rbind /dev "$0/dev" && mount -t proc proc "$0/proc" && exec chroot "$0" "$@"'
    return ["unshare", "--mount", "--pid", "--kill-child", "sh", "-c", script, root]


def install(root: Path, *packages: str) -> None:
    command = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--yes"]
    run(*inside(root), *command, "update")
    run(*inside(root), *command, "install", "--no-install-recommends", *packages)
