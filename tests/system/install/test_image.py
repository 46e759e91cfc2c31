"""The Dockerfile, built on a base from debootstrap, and run under a memory limit."""

import json
import re
import tempfile
from pathlib import Path

import pytest

from harness import debian
from harness.timing import wait_for

pytestmark = pytest.mark.long


@pytest.fixture
def podman(tmp_path, new_root):
    """With a store of its own, which holds the Dockerfile's base images."""
    state = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # podman needs a short path
    store = ["--root", tmp_path / "images", "--runroot", state.name, "--storage-driver=vfs"]

    def run(*arguments, check=True):
        options = ["--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none"]
        return debian.run("podman", *store, *options, *arguments, check=check)

    debian.run("tar", "-C", new_root("bookworm"), "-cf", tmp_path / "base.tar", ".")
    run("import", tmp_path / "base.tar", "docker.io/library/debian:12")
    run("tag", "docker.io/library/debian:12", "docker.io/library/debian:12-slim")
    yield run
    print(run("logs", "broker", check=False))
    run("rm", "--all", "--force", check=False)
    state.cleanup()


def own_cgroup():
    """The container goes below it, so that whatever limits this test limits that too."""
    text = Path("/proc/self/cgroup").read_text()
    return (re.search(r":memory:(.*)", text) or re.search(r"^0::(.*)", text, re.M))[1]


def test_the_image_keeps_to_its_memory_limit_and_its_volume(podman, sources):
    build = ["--pull-never", "--format=docker", "--layers=false", "--network=host"]
    podman("build", *build, "--tag=duemq", sources)

    def start():
        limits = ["--memory=256m", "--memory-swap=256m", f"--cgroup-parent={own_cgroup()}"]
        limits += ["--ulimit=nofile=4096", "--ulimit=nproc=4096"]  # podman's may exceed ours
        options = ["--name=broker", "--network=none", "--volume=data:/var/lib/duemq", *limits]
        podman("run", "--detach", *options, "--env=DUEMQ_DISK_RESERVE=0", "duemq")
        wait_for(lambda: "OK" in podman("exec", "broker", "duectl", "health", check=False), "it")

    def pending():
        return json.loads(podman("exec", "broker", "duectl", "status", "--json"))["timers"][
            "pending"
        ]

    start()
    podman("healthcheck", "run", "broker")
    assert podman("exec", "broker", "id", "--user", "--name") == "duemq\n"
    metrics = "exec 3<>/dev/tcp/127.0.0.1/9877; printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3; cat <&3"
    assert f"memory_budget_bytes {128 << 20}\n" in podman("exec", "broker", "bash", "-c", metrics)

    # Twice the limit in bodies, with keys.
    podman("exec", "broker", "duebench", "backlog", "--count=2000000", "--size=256", "--keep")
    before = pending()
    podman("stop", "broker")
    assert podman("inspect", "--format={{.State.ExitCode}}", "broker") == "0\n"

    podman("rm", "broker")
    start()
    assert pending() == before > 1_800_000
