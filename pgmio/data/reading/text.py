"""A text file as blocks of whole lines in UTF-8, whatever its encoding and its line ends."""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO, NamedTuple

import numpy as np

from pgmio.core import limits
from pgmio.core.errors import FormatError
from pgmio.data.reading import unpacking

BLOCK_BYTES = 1 << 23
WESTERN = "cp1252"

_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UTF8_LETTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
_LINE_END = re.compile(rb"\r\n?|\n")


class Block(NamedTuple):
    line: int  # the number of its first line, from 1
    content: bytes


class TextReader:
    """warn: takes a code, a place and a message."""

    def __init__(
        self, start: bytes, encoding: str | None, warn: Callable[[str, str, str], None]
    ) -> None:
        self.encoding = encoding or _marked_encoding(start)
        self._warn = warn

    def blocks(
        self, stream: IO[bytes], skip: int = 0, end: Callable[[bytes], int] | None = None
    ) -> Iterator[Block]:
        """What follows the first `skip` lines. `end` finds the last place where a block may end."""
        line, rest = 1, b""

        def next_line() -> int:
            return line + count_lines(rest)

        for piece in chain(self._decoded(stream, next_line), [None]):
            rest += piece or b""
            at = 0
            while line <= skip and (found := _LINE_END.search(rest, at)):
                if found.end() == len(rest) and piece is not None:
                    break  # it may be half of a line end
                line, at = line + 1, found.end()
            rest = rest[at:]
            _check_lines(rest, line)
            if line <= skip:
                continue
            if piece is None:
                rest = rest.removesuffix(b"\x1a")  # the end-of-file mark of DOS
            cut = len(rest) if piece is None else (end or last_line_end)(rest)
            block, rest = rest[:cut], rest[cut:]
            if block:
                yield Block(line, block)
                line += count_lines(block)
            limits.LINE_BYTES.check(len(rest), f"line {line:,}", "close the quote that opens there")

    def _decoded(self, stream: IO[bytes], line: Callable[[], int]) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self.encoding or "utf-8")()
        for i, piece in enumerate(chain(unpacking.blocks(stream, BLOCK_BYTES), [b""])):
            if self.encoding in (None, "utf-8") and piece.isascii() and not decoder.getstate()[0]:
                yield piece
                continue
            if self.encoding is None:
                self.encoding = self._guess(piece, line())
                decoder = codecs.getincrementaldecoder(self.encoding)()
            try:
                content = decoder.decode(piece, final=not piece).encode()
            except UnicodeError as error:
                before = piece[: getattr(error, "start", 0)].decode(self.encoding, "ignore")
                raise FormatError(
                    f"this is not {self.encoding.upper()} text; name the encoding with --encoding",
                    f"line {line() + count_lines(before.encode(errors='replace')):,}",
                    "encoding",
                ) from None
            yield content if i else content.removeprefix(codecs.BOM_UTF8)

    def _guess(self, piece: bytes, line: int) -> str:
        """Judge by the first bytes that are not ASCII, however late they come."""
        try:
            codecs.getincrementaldecoder("utf-8")().decode(piece)
        except UnicodeDecodeError as error:
            if len(_UTF8_LETTER.findall(piece, 0, error.start)) > 1:
                return "utf-8"  # with a fault, which is reported with its line
            if odd := _NOT_WESTERN.search(piece):
                raise FormatError(
                    "this is neither UTF-8 nor Western European text; name the encoding, as in "
                    "--encoding cp1251, shift-jis, gbk or latin-1",
                    f"line {line + count_lines(piece[: odd.start()]):,}",
                    "encoding",
                ) from None
            if re.search(rb"[A-Za-z][\x83-\x89\xa3\xb9\xbf][a-z]|[\xc0-\xff]{3}", piece):
                message = "read as Windows-1252, which may be wrong; --encoding names another"
                self._warn("encoding", "", message)
            return WESTERN
        return "utf-8"


def _marked_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    start = start[:4096]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > max(len(start) / 8, 10 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(_CONTROL.findall(start.replace(b"\0", b""))) > 2 + len(start) / 50 or (
        start and not start.strip(b"\0")
    ):
        raise FormatError("this is not a table: pgmio reads CSV, ARFF, Parquet and xlsx")
    return None


def last_line_end(content: bytes, stop: int | None = None) -> int:
    """Just past the last whole line before `stop`. A final CR may be half of a line end."""
    stop = len(content) if stop is None else stop
    feed = content.rfind(b"\n", 0, stop)
    return max(feed, content.rfind(b"\r", feed + 1, min(stop, len(content) - 1))) + 1


def count_lines(content: bytes) -> int:
    view = np.frombuffer(content, np.uint8)
    feeds = view == ord("\n")
    count = int(np.count_nonzero(feeds))
    if b"\r" in content:
        alone = view == ord("\r")
        alone[:-1] &= ~feeds[1:]
        count += int(np.count_nonzero(alone))
    return count


def _check_lines(content: bytes, line: int) -> None:
    if len(content) > limits.LINE_BYTES.value:
        view = np.frombuffer(content, np.uint8)
        ends = np.flatnonzero((view == ord("\n")) | (view == ord("\r")))
        starts = np.append(0, ends + 1)
        lengths = np.append(ends, len(content)) - starts
        longest = int(lengths.argmax())
        where = f"line {line + count_lines(content[: starts[longest]]):,}"
        limits.LINE_BYTES.check(int(lengths[longest]), where)
