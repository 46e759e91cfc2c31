"""The Debian package under a real systemd, in a container that has no network but loopback."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import debian, release
from harness.paths import BUILD
from harness.timing import wait_for

pytestmark = pytest.mark.long
SETTINGS = "/etc/duemq/duemq.conf"


class Machine:
    def __init__(self, root):
        self.root, self.nspawn = root, None

    def boot(self):
        options = ["--boot", "--private-network", "--register=no", "--keep-unit", "--console=pipe"]
        private_run = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            'mount -t tmpfs tmpfs /run && exec "$@"',
            "-",
        ]
        self.nspawn = subprocess.Popen(
            [*private_run, "systemd-nspawn", f"--directory={self.root}", *options],
            stdin=subprocess.DEVNULL,
        )
        wait_for(self._has_booted, "the boot", timeout_s=180)

    def _has_booted(self):
        assert self.nspawn.poll() is None, "systemd-nspawn has ended"
        return self.sh("systemctl is-system-running", check=False) in ("running", "degraded")

    def shut_down(self):
        self.nspawn.send_signal(signal.SIGTERM)
        self.nspawn.wait(120)

    def sh(self, script, check=True):
        children = Path(f"/proc/{self.nspawn.pid}/task/{self.nspawn.pid}/children").read_text()
        command = [
            "nsenter",
            "--all",
            "--root",
            "--wd",
            f"--target={(children.split() or [0])[-1]}",
        ]
        return debian.run(*command, "sh", "-ec", script, check=check).strip()

    def service(self, name):
        return self.sh(f"systemctl show duemq --value --property={name}")

    def await_pending(self, count):
        said = f"OK - 1 node, {count} timer"
        wait_for(lambda: said in self.sh("duectl health", check=False), said)


@pytest.fixture
def machine(new_root, released, tmp_path):
    """Booted, with both packages in its root folder and all that they depend on installed."""
    root = new_root(debian.this_suite())
    debian.run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path / "package")
    shutil.copy(next((tmp_path / "package").glob("*.deb")), root / "new.deb")
    shutil.copy(release.package(), root / "old.deb")
    debian.install(root, "systemd", "systemd-sysv", "/old.deb")
    debian.install(root, "--download-only", "--reinstall", "/new.deb")
    assert not (root / "bin/kill").exists(), "a minimal system has no procps"
    machine = Machine(root)
    machine.boot()
    yield machine
    print(machine.sh("journalctl --unit=duemq", check=False))
    machine.shut_down()


def test_the_service_is_upgraded_reloaded_restarted_and_booted(machine):
    machine.await_pending(0)
    machine.sh("duectl send orders 'from the old release' --in 1h --key 17")
    machine.sh(f"echo 'disk-reserve = 0' >>{SETTINGS}")

    machine.sh("DEBIAN_FRONTEND=noninteractive apt-get install -qq --reinstall /new.deb")
    assert machine.service("Type") == "notify"
    assert "1 timer pending" in machine.sh("duectl health"), "it is ready when systemd says so"

    first = machine.service("MainPID")
    machine.sh(f"echo 'body-size-max = 1KB' >>{SETTINGS}; systemctl reload duemq")
    wait_for(lambda: "body-size-max has changed" in machine.sh("journalctl -u duemq"), "the reload")
    assert machine.service("MainPID") == first

    # Many more failed starts than systemd allows by default.
    machine.sh("chown root /var/lib/duemq/lock; chmod 0 /var/lib/duemq/lock")
    machine.sh("systemctl kill --signal=KILL duemq")
    wait_for(lambda: int(machine.service("NRestarts")) > 8, "failed starts")
    machine.sh("rm /var/lib/duemq/lock")
    machine.await_pending(1)

    machine.shut_down()
    machine.boot()
    machine.sh("duectl timer fire orders --key 17")
    assert "from the old release" in machine.sh("duectl consume orders --count 1 --timeout 30s")

    machine.sh(f"echo 'retention = soon' >>{SETTINGS}; ! systemctl restart duemq")
    assert machine.service("ActiveState") == "failed", "bad settings are not tried again"
