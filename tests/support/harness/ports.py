"""Loopback ports that stay ours while a server is down between two starts."""

import random
import socket

LOOPBACK = "127.0.0.1"
BELOW = 3  # a broker may also listen a little below its port, for the VIP channel
BLOCK = BELOW + 10
# Below the range that Linux gives to outgoing connections, which could otherwise take one.
FIRST, LAST = 12000, 20000


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


class Ports:
    """`first` and the nine ports after it, kept from other test processes until `release`."""

    def __init__(self) -> None:
        blocks = range(FIRST, LAST, BLOCK)
        for first in random.sample(blocks, len(blocks)):
            # An abstract socket name is a lock that dies with its process.
            claim = socket.socket(socket.AF_UNIX)
            try:
                claim.bind(f"\0duemq-test-ports-{first}")
            except OSError:
                claim.close()
                continue
            if all(_is_free(port) for port in range(first, first + BLOCK)):
                self.first, self._claim = first + BELOW, claim
                return
            claim.close()
        raise OSError(f"no {BLOCK} free ports in a row between {FIRST} and {LAST}")

    def release(self) -> None:
        self._claim.close()


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
