"""A real etcd of one member or three, on free loopback ports or on hosts of a test network."""

import base64
import http.client
import json
import os
import shutil
import ssl
import subprocess
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from harness.broker import DIES_WITH_PARENT
from harness.network import HERE, Host
from harness.ports import LOOPBACK, Ports, address_of
from harness.timing import wait_for

MEMBERS_MAX = 5  # each takes two ports of one block
USER, PASSWORD = "duemq", "open sesame"


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


class Etcd:
    """If `secure`, it speaks TLS and wants both a client certificate and a password.
    `flags` are those that a node needs to use it."""

    def __init__(
        self, folder: Path, members: int = 1, *, secure: bool = False, hosts: Sequence[Host] = ()
    ) -> None:
        assert members <= MEMBERS_MAX
        folder.mkdir(parents=True)
        self.members = range(members)
        self._folder, self._hosts = folder, hosts or [HERE] * members
        self._ports = Ports()
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._tls: ssl.SSLContext | None = None
        self._certificate, self._key = folder / "etcd.pem", folder / "etcd.key"
        self.flags: dict[str, object] = {}
        if secure:
            self._make_certificate()
        self.flags["etcd"] = ",".join(map(self._client_url, self.members))
        try:
            self.start()
            if secure:
                self._require_login()
        except BaseException:
            self.close()
            raise

    def _make_certificate(self) -> None:
        """One serves as authority, server and client. etcd's gateway refuses a Common Name."""
        command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", "/O=tests"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-addext", f"subjectAltName=IP:{LOOPBACK}"]
        command += ["-out", str(self._certificate), "-keyout", str(self._key)]
        subprocess.run(command, check=True, capture_output=True)
        self._tls = ssl.create_default_context(cafile=self._certificate)
        self._tls.load_cert_chain(self._certificate, self._key)
        self.flags |= {
            "etcd_ca_file": self._certificate,
            "etcd_cert_file": self._certificate,
            "etcd_key_file": self._key,
        }

    def _require_login(self) -> None:
        for name in ("root", USER):
            self._call("auth/user/add", name=name, password=PASSWORD, options={})
            self._call("auth/role/add", name=name)
            self._call("auth/user/grant", user=name, role=name)
        everything = {"key": _base64(b"\0"), "range_end": _base64(b"\0")}
        self._call("auth/role/grant", name=USER, perm={"permType": "READWRITE", **everything})
        self._call("auth/enable")
        (self._folder / "password").write_text(PASSWORD + "\n")
        self.flags |= {"etcd_user": USER, "etcd_password_file": self._folder / "password"}

    def _client_url(self, member: int) -> str:
        scheme = "https" if self._tls else "http"
        return f"{scheme}://{address_of(self._hosts[member].ip, self._ports.first + member)}"

    def _peer_url(self, member: int) -> str:
        port = self._ports.first + MEMBERS_MAX + member
        return f"http://{address_of(self._hosts[member].ip, port)}"

    def _launch(self, member: int) -> None:
        options: dict[str, object] = {
            "name": f"m{member}",
            "listen-client-urls": self._client_url(member),
            "advertise-client-urls": self._client_url(member),
            "listen-peer-urls": self._peer_url(member),
            "initial-advertise-peer-urls": self._peer_url(member),
            "initial-cluster": ",".join(f"m{each}={self._peer_url(each)}" for each in self.members),
            "heartbeat-interval": 50,
            "election-timeout": 500,
            "bcrypt-cost": 4,
            "unsafe-no-fsync": "true",  # other tests keep the disk busy
        }
        if self._tls:
            options |= {"cert-file": self._certificate, "key-file": self._key}
            options |= {"trusted-ca-file": self._certificate, "client-cert-auth": "true"}
        command = [*DIES_WITH_PARENT, *self._hosts[member].launcher, "etcd"]
        with (self._folder / f"m{member}.log").open("ab") as log:
            self._processes[member] = subprocess.Popen(
                [*command, *(f"--{name}={to}" for name, to in options.items())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._folder,
                env={"PATH": os.environ["PATH"]},  # no ETCD_*, and no proxy
            )

    def _post(self, path: str, request: object) -> tuple[int, bytes]:
        member = min(self._processes)
        ip, port = self._hosts[member].ip, self._ports.first + member
        connection = (
            http.client.HTTPSConnection(ip, port, timeout=10, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(ip, port, timeout=10)
        )
        with closing(connection):
            headers = {"Grpc-Metadata-hasleader": "true"}
            connection.request("POST", f"/v3/{path}", json.dumps(request), headers)
            response = connection.getresponse()
            return response.status, response.read()

    def _call(self, path: str, **request: object) -> Any:
        status, body = self._post(path, request)
        assert status == 200, body
        return json.loads(body)

    def get(self, key: str) -> str:
        [entry] = self._call("kv/range", key=_base64(key.encode()))["kvs"]
        return base64.b64decode(entry["value"]).decode()

    def put(self, key: str, value: str) -> None:
        self._call("kv/put", key=_base64(key.encode()), value=_base64(value.encode()))

    def revision(self) -> int:
        return int(self._call("maintenance/status")["header"]["revision"])

    def set_space_alarm(self, *, raised: bool) -> None:
        """As etcd does by itself when its database is full."""
        member = self._call("maintenance/status")["header"]["member_id"]
        action = "ACTIVATE" if raised else "DEACTIVATE"
        self._call("maintenance/alarm", action=action, memberID=member, alarm="NOSPACE")

    def save_snapshot(self) -> None:
        """Copies its data between two starts."""
        self.kill()
        for data in self._folder.glob("*.etcd"):
            shutil.copytree(data, data.with_suffix(".saved"))
        self.start()

    def restore_snapshot(self) -> None:
        self.wipe()
        for saved in self._folder.glob("*.saved"):
            saved.rename(saved.with_suffix(".etcd"))
        self.start()

    def log_in(self) -> None:
        """Adds an entry to etcd's own log, as any write does."""
        self._call("auth/authenticate", name=USER, password=PASSWORD)

    def _serves(self) -> bool:
        for process in self._processes.values():
            assert process.poll() is None, f"etcd exited: see its log in {self._folder}"
        try:
            return self._post("kv/txn", {})[0] < 500  # it may refuse a caller with no login
        except OSError:
            return False

    def start(self) -> None:
        """Starts the members that are down, and waits until it serves."""
        for member in self.members:
            if member not in self._processes:
                self._launch(member)
        wait_for(self._serves, "etcd to serve")

    def kill(self, *members: int) -> None:
        """kill -9 of those members, or of all."""
        for member in members or list(self._processes):
            process = self._processes.pop(member)
            process.kill()
            process.wait()

    def signal(self, member: int, number: int) -> None:
        self._processes[member].send_signal(number)

    def wipe(self) -> None:
        """Kills it, and makes it forget everything."""
        self.kill()
        for data in self._folder.glob("*.etcd"):
            shutil.rmtree(data)

    def close(self) -> None:
        self.kill()
        self._ports.release()
