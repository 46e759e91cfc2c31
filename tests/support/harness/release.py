"""The programs of the last release, built once from this repository's own history."""

import shutil
import subprocess
from pathlib import Path

from harness.paths import CACHE, ROOT, locked

COMMIT = "d5ffd6a"
PROGRAMS = ("duemq", "duectl")


def _run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def why_absent() -> str | None:
    """None if the release can be built here."""
    if not shutil.which("git"):
        return "git is not installed"
    command = ("git", "-C", ROOT, "cat-file", "-e", f"{COMMIT}^{{commit}}")
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return f"git finds no commit {COMMIT}: {result.stderr.strip()}" if result.returncode else None


def build() -> Path:
    """Returns the folder of the programs and the package. They are not optimised, to save time."""
    with locked(CACHE / f"released-{COMMIT}") as folder:
        results, work = folder / "results", folder / "work"
        if not results.exists():
            shutil.rmtree(work, ignore_errors=True)
            (work / "results").mkdir(parents=True)
            _run("git", "-C", ROOT, "archive", "--output", work / "source.tar", COMMIT)
            _run("tar", "-C", work, "-xf", work / "source.tar")
            _run("cmake", "-S", work, "-B", work / "build", "-GNinja", "-DCMAKE_BUILD_TYPE=None")
            _run("cmake", "--build", work / "build", "--target", "package")
            for name in (*PROGRAMS, *(deb.name for deb in (work / "build").glob("*.deb"))):
                shutil.copy(work / "build" / name, work / "results")
            (work / "results").rename(results)
            shutil.rmtree(work)
    return results


def package() -> Path:
    return next(build().glob("*.deb"))
