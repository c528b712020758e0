"""A text file as blocks of whole lines in UTF-8, whatever its encoding and its line ends."""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import IO, NamedTuple

import numpy as np

from pgmio.core import limits
from pgmio.core.encodings import WESTERN, guess_encoding, western_warning
from pgmio.core.errors import FormatError
from pgmio.data.readers import unpacking

BLOCK_BYTES = 1 << 23

_SAMPLE_BYTES = 1 << 16
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
_LINE_END = re.compile(rb"\r\n?|\n")


class Block(NamedTuple):
    """line: the number of its first line, from 1. offset: where in the text it begins, in bytes."""

    line: int
    content: bytes
    offset: int = 0


class TextReader:
    """The encoding is guessed from the first bytes that are not ASCII, however late they come.

    warn: takes a code, a place and a message.
    """

    def __init__(self, encoding: str | None, warn: Callable[[str, str, str], None]) -> None:
        self.encoding, self._warn = encoding, warn

    def blocks(
        self, stream: IO[bytes], skip: int = 0, end: Callable[[bytes], int] | None = None
    ) -> Iterator[Block]:
        """What follows the first `skip` lines. `end` finds the last place where a block may end."""
        line, rest, decoded = 1, b"", 0

        def next_line() -> int:
            return line + count_lines(rest)

        for piece in chain(self._decode(stream, next_line), [None]):
            rest += (piece or b"") if decoded else (piece or b"").removeprefix(codecs.BOM_UTF8)
            decoded += len(piece or b"")
            at = 0
            while line <= skip and (found := _LINE_END.search(rest, at)):
                if found.end() == len(rest) and piece is not None:
                    break  # it may be half of a line end
                line, at = line + 1, found.end()
            rest = rest[at:]
            _check_lines(rest, line)
            if line <= skip:
                continue
            offset = decoded - len(rest)
            if piece is None:
                rest = rest.removesuffix(b"\x1a")  # the end-of-file mark of DOS
            cut = len(rest) if piece is None else (end or last_line_end)(rest)
            block, rest = rest[:cut], rest[cut:]
            if block:
                yield Block(line, block, offset)
                line += count_lines(block)
            limits.LINE_BYTES.check(len(rest), f"line {line:,}", "close the quote that opens there")

    def _decode(self, stream: IO[bytes], line: Callable[[], int]) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self.encoding or "utf-8")()
        pieces = unpacking.blocks(stream, BLOCK_BYTES)
        for i, piece in enumerate(chain(pieces, [b""])):
            is_ascii = piece.isascii() and (i or b"\0" not in piece[:_SAMPLE_BYTES])
            if self.encoding in (None, "utf-8") and is_ascii and not decoder.getstate()[0]:
                yield piece
                continue
            if self.encoding is None:
                piece += b"".join(islice(pieces, 1 + _SAMPLE_BYTES // BLOCK_BYTES))  # to sample
                self.encoding = self._guess(piece, line())
                decoder = codecs.getincrementaldecoder(self.encoding)()
            try:
                yield decoder.decode(piece, final=not piece).encode()
            except UnicodeError as error:
                before = piece[: getattr(error, "start", 0)].decode(self.encoding, "ignore")
                raise FormatError(
                    f"this is not {self.encoding.upper()} text; name the encoding with --encoding",
                    f"line {line() + count_lines(before.encode(errors='replace')):,}",
                    "encoding",
                ) from None

    def _guess(self, piece: bytes, line: int) -> str:
        if b"\0" in piece[:_SAMPLE_BYTES]:
            first, sample = 0, piece[: min(_SAMPLE_BYTES, len(piece) // 4 * 4)]
        else:  # whole lines, so that no letter is cut in two
            first = last_line_end(piece, int(np.argmax(np.frombuffer(piece, np.uint8) > 127)))
            sample = piece[first : first + _SAMPLE_BYTES]
            sample = sample[: last_line_end(sample)] if first + len(sample) < len(piece) else sample
        encoding = guess_encoding(sample or piece[first:])
        text = sample[:4096].decode(encoding or WESTERN, "replace")
        if len(_CONTROL.findall(text.replace("\0", ""))) > 2 + len(text) / 50 or not text.strip(
            "\0"
        ):
            raise FormatError("this is not a table: pgmio reads CSV, ARFF, Parquet and xlsx")
        if encoding is None:
            raise FormatError(
                "this is neither Unicode nor Western European text; name the encoding, as in "
                "--encoding cp1251, shift-jis, gbk or latin-1",
                f"line {line + count_lines(piece[:first]):,}",
                "encoding",
            )
        if encoding == WESTERN:
            self._warn("encoding", "", western_warning(text, "name the encoding with --encoding"))
        return encoding


def last_line_end(content: bytes, stop: int | None = None) -> int:
    """Just past the last whole line before `stop`. A final CR may be half of a line end."""
    stop = len(content) if stop is None else stop
    feed = content.rfind(b"\n", 0, stop)
    return max(feed, content.rfind(b"\r", feed + 1, min(stop, len(content) - 1))) + 1


def count_lines(content: bytes) -> int:
    feeds = int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
    return feeds + (content.count(b"\r") - content.count(b"\r\n") if b"\r" in content else 0)


def _check_lines(content: bytes, line: int) -> None:
    if len(content) > limits.LINE_BYTES.value:
        lengths = list(map(len, content.splitlines()))
        longest = int(np.argmax(lengths))
        limits.LINE_BYTES.check(lengths[longest], f"line {line + longest:,}")
