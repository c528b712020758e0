"""A file's bytes, unpacked if they are gzip, and refused if they swell beyond reason."""

import gzip
import zlib
from collections.abc import Iterator
from typing import IO

from pgmio.core import limits
from pgmio.core.errors import FileError

_GZIP_MAGIC = b"\x1f\x8b"
_STRETCH = 1 << 17  # swelling is judged over this many stored bytes, even in a smaller file
_STEP = 1 << 20


def check_expansion(unpacked: int, stored: int, advice: str = "") -> None:
    limits.EXPANSION.check(unpacked // max(stored, _STRETCH), "", advice)


def is_gzip(stream: IO[bytes]) -> bool:
    stream.seek(0)
    magic = stream.read(2)
    stream.seek(0)
    return magic == _GZIP_MAGIC


def blocks(stream: IO[bytes], size: int = _STEP, may_swell: bool = False) -> Iterator[bytes]:
    """The content from its start, in blocks of `size` bytes."""
    content = gzip.GzipFile(fileobj=stream, mode="rb") if is_gzip(stream) else stream
    unpacked, since = 0, 0
    while block := _read(content, size):
        unpacked, stored = unpacked + len(block), stream.tell() - since
        check_expansion(0 if may_swell else unpacked, stored, "unpack the file first")
        if stored >= 2 * _STRETCH:  # so that an honest start buys no room for the rest
            unpacked, since = 0, stream.tell()
        yield block


def _read(content: IO[bytes] | gzip.GzipFile, size: int) -> bytes:
    try:
        return content.read(size)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise FileError(f"the gzip data is damaged or cut short ({error})") from None


def first_block(stream: IO[bytes]) -> bytes:
    """The start of the content. Gzip that swells from the start is refused before any parsing."""
    content = blocks(stream)
    first = next(content, b"")
    while stream.tell() < 2 * _STRETCH and next(content, None):
        pass
    return first
