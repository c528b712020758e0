"""A file's bytes, unpacked if they are gzip, and refused if they swell beyond reason."""

import gzip
from collections.abc import Iterator
from typing import IO

from pgmio.core import limits

GZIP_MAGIC = b"\x1f\x8b"

_ALWAYS_ALLOWED = 1 << 16  # a smaller file is judged as if it had this many bytes
_STEP = 1 << 20


def check_expansion(unpacked: int, stored: int) -> None:
    limits.EXPANSION.check(unpacked // max(stored, _ALWAYS_ALLOWED), "", "unpack the file")


def is_gzip(stream: IO[bytes]) -> bool:
    stream.seek(0)
    magic = stream.read(2)
    stream.seek(0)
    return magic == GZIP_MAGIC


def blocks(stream: IO[bytes], size: int = _STEP) -> Iterator[bytes]:
    """The content from its start, in blocks of `size` bytes."""
    content = gzip.GzipFile(fileobj=stream, mode="rb") if is_gzip(stream) else stream
    unpacked = 0
    while block := content.read(size):
        unpacked += len(block)
        check_expansion(unpacked, stream.tell())
        yield block
