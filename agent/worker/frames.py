"""Messages on the pipes between a job's process and its parent: a length, then that many bytes."""

import struct
from typing import IO

_LENGTH = struct.Struct("<Q")
# The first byte of each message from the child says what the rest is.
CANDIDATE, PROBLEM = b"c", b"p"


def write_frame(pipe: IO[bytes], content: bytes | memoryview) -> None:
    pipe.write(_LENGTH.pack(len(content)))
    pipe.write(content)
    pipe.flush()


def read_frame(pipe: IO[bytes]) -> bytes | None:
    """None once the writer has gone, also if it was killed in the middle of a message."""
    header = pipe.read(_LENGTH.size)
    if len(header) < _LENGTH.size:
        return None
    (length,) = _LENGTH.unpack(header)
    content = pipe.read(length)
    return content if len(content) == length else None
