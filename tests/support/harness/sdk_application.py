"""An application on one of the gRPC SDKs. tests/compat/grpc/README.md describes its commands."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import sdks
from harness.program import Program
from harness.timing import wait_for


@dataclass
class Delivery:
    """A message as the SDK showed it. What it lacks is empty or 0, whatever the language."""

    id: str
    topic: str
    body: bytes = field(repr=False)
    tag: str
    keys: list[str]
    group: str
    due_ms: int
    attempt: int
    properties: dict[str, str]
    received_ms: int

    @staticmethod
    def of(event: Any) -> "Delivery":
        assert not event.get("corrupted"), "the SDK found that the body does not match its digest"
        return Delivery(
            id=event["id"],
            topic=event["topic"],
            body=base64.b64decode(event["body"]),
            tag=event.get("tag") or "",
            keys=sorted(event.get("keys") or []),
            group=event.get("group") or "",
            due_ms=event.get("dueMs") or 0,
            attempt=event.get("attempt") or 0,
            properties=event.get("properties") or {},
            received_ms=event["receivedMs"],
        )


class RefusedError(Exception):
    """The SDK raised an error, whose text this has."""


class SdkApplication(Program):
    def __init__(
        self,
        language: str,
        address: str,
        folder: Path,
        login: Sequence[str],
        authority: Path | None = None,
    ) -> None:
        """Given an authority's certificate, Python's and Node's SDKs use TLS and trust it."""
        # Node's SDK would take a list for one host name, and ask a DNS server for it.
        assert language != "node" or ";" not in address, "Node's SDK takes only one address"
        command = sdks.command(language, "application", folder)
        if authority:
            command.insert(command.index("-i") + 1, f"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH={authority}")
        super().__init__([*command, address, *login], folder)

    def call(self, command: str, **arguments: object) -> Any:
        reply = self.attempt(command, **arguments)
        if "error" in reply:
            raise RefusedError(reply["error"])
        return reply

    def start_producer(self, *topics: str) -> "SdkApplication":
        self.call("producer", topics=topics)
        return self

    def start_consumer(
        self, kind: str, *topics: str, group: str = "readers", tags: str = "*", sql: str = ""
    ) -> "SdkApplication":
        """`kind` is "simple" or "push"."""
        self.call(kind, group=group, topics=topics, filter=sql or tags, sql=bool(sql))
        return self

    def send(
        self,
        topic: str,
        body: bytes = b"x",
        *,
        tag: str = "",
        keys: Sequence[str] = (),
        group: str = "",
        due_ms: int = 0,
        transaction: str = "",
        twice: bool = False,
        **properties: str,
    ) -> Mapping[str, str]:
        """Returns the message's `id` and its recall `handle`."""
        message = {"topic": topic, "body": base64.b64encode(body).decode(), "tag": tag}
        options = {"keys": keys, "group": group, "dueMs": due_ms, "properties": properties}
        return dict(self.call("send", **message, **options, transaction=transaction, twice=twice))

    def receive(self, count: int = 1, *, ack: bool = True, invisible_s: int = 60) -> list[Delivery]:
        """Has the simple consumer receive until it holds `count`. The last call may bring more."""
        held: list[Delivery] = []

        def enough() -> bool:
            for event in self.call("receive", invisibleS=invisible_s)["messages"]:
                held.append(Delivery.of(event))
                if ack:
                    self.call("ack", id=event["id"])
            return len(held) >= count

        wait_for(enough, f"{count} messages")
        return held

    def pushed(self, count: int = 0) -> list[Delivery]:
        """Waits until the push consumer's listener has had `count`, and returns all that it had."""
        return [Delivery.of(event) for event in self.wait("message", count)]
