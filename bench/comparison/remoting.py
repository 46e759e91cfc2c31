"""One request of the remoting protocol, on a connection of its own."""

import json
import socket
import struct
from dataclasses import dataclass

# As in proto/remoting/codes.h.
MAX_OFFSET = 30
ROUTE = 105
SEND_V2 = 310
STATUS = 21000
TOPICS = 21001
TIMER_LIST = 21003
TIMER_COUNT = 21005
PLACE = 21007
RATES = 21020

SIZES = struct.Struct(">II")  # of all that follows the first, and of the header


@dataclass(frozen=True)
class Answer:
    fields: dict[str, str]
    body: bytes


def call(
    address: tuple[str, int], code: int, body: bytes = b"", timeout_s: float = 5, **fields: object
) -> Answer:
    """Raises OSError unless the answer is a success."""
    texts = {name: str(value) for name, value in fields.items()}
    header = json.dumps({"code": code, "flag": 0, "opaque": 0, "extFields": texts}).encode()
    with socket.create_connection(address, timeout_s) as connection:
        connection.sendall(SIZES.pack(4 + len(header) + len(body), len(header)) + header + body)
        with connection.makefile("rb") as stream:

            def read(size: int) -> bytes:
                if len(data := stream.read(size)) < size:
                    raise ConnectionError("the answer was cut short")
                return data

            size, header_size = SIZES.unpack(read(SIZES.size))
            head = json.loads(read(header_size))
            if head["code"]:
                raise OSError(f"refused with code {head['code']}: {head.get('remark')}")
            return Answer(head.get("extFields", {}), read(size - 4 - header_size))
