"""CSV and its kin. Arrow parses each block that is regular, and Python's csv module the others."""

from collections.abc import Iterator
from itertools import islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from pgmio.core import limits
from pgmio.core.text import quote
from pgmio.data.formulas import unprotect
from pgmio.data.options import LAYOUT_OPTIONS, ReadOptions
from pgmio.data.reading import unpacking
from pgmio.data.reading.dialect import guess_dialect
from pgmio.data.reading.grid import HEAD_ROWS, GridSource, Piece
from pgmio.data.reading.layout import Row
from pgmio.data.reading.text import Block, TextReader, count_lines, last_line_end
from pgmio.data.source import Opener, Window, located

_HEAD_BYTES = 1 << 18
_LEAST_HEAD_LINES = 30
_FOOTER_BYTES = 1 << 18


class DelimitedSource(GridSource):
    takes = ("separator", "quote", "encoding", *LAYOUT_OPTIONS)

    def __init__(
        self, opener: Opener, start: bytes, place: str, read: ReadOptions, threads: int
    ) -> None:
        super().__init__(place, read)
        self._opener, self._threads = opener, threads
        self._text = TextReader(start, read.encoding, self.warn)
        with opener() as stream:
            head = _head(self._text.blocks(stream, read.skip_rows or 0))
        self._dialect, rival = guess_dialect(head.content, read, ".csv" in place.lower())
        separator = self._dialect.separator
        if rival is not None:
            message = f"cells were split at {quote(separator)}, but {quote(rival)} fits as well"
            self.warn("ambiguous", "", f"{message}; --separator settles it")
        rows = list(islice(self._dialect.rows(head), HEAD_ROWS + head.content.count(b"\n#")))
        limits.COLUMNS.check(max((len(row.cells) for row in rows), default=0), "")
        self.lay_out(rows, separator)
        self._skip = self._lines_before_data(head, rows)
        self.notes["separator"] = separator if self.width > 1 else ","
        self.notes["encoding"] = self._text.encoding or "utf-8"

    def _lines_before_data(self, head: Block, rows: list[Row]) -> int:
        if self.layout.body:
            return self.layout.body[0].line - 1
        last = rows[-1]
        self._dialect.check_quotes(head)  # which may be what left no rows
        return last.line + sum(count_lines(cell.encode()) for cell in last.cells)

    def windows(self, size: int, cells: int) -> list[Window] | None:
        """Only a scan can tell where rows end, because a quoted cell may hold line ends."""
        with self._opener() as stream, located(self.place):
            end = stream.seek(-1, 2) + 1
            if stream.read() == b"\x1a" or unpacking.is_gzip(stream):
                return None
            lengths = []
            for block in self._blocks(stream):
                if self._text.encoding not in (None, "utf-8"):  # then its bytes are not the file's
                    return None
                lengths.append((block.line, len(block.content)))
        self.notes["encoding"] = "utf-8"
        at, windows = end - sum(length for _, length in lengths), []
        pieces: list[tuple[int, int, int]] = []
        for line, length in lengths:
            pieces.append((line, at, length))
            at += length
            if at == end or (at - pieces[0][1] >= size and end - at >= _FOOTER_BYTES):
                windows.append(Window(f"line {pieces[0][0]:,}", pieces, at == end))
                pieces = []
        return windows

    def _blocks(self, stream: IO[bytes]) -> Iterator[Block]:
        if self.window is None:
            yield from self._text.blocks(stream, self._skip, self._dialect.last_row_end)
            return
        for line, start, length in self.window.pieces:
            stream.seek(start)
            yield Block(line, stream.read(length))

    def pieces(self) -> Iterator[Piece]:
        with self._opener() as stream:
            size, held = max(stream.seek(0, 2), 1), None
            for block in self._blocks(stream):
                if held is None:
                    held = block
                elif len(block.content) < _FOOTER_BYTES:
                    held = Block(held.line, held.content + block.content)
                else:
                    yield self._parse(held)
                    held, self.fraction = block, stream.tell() / size
            self.notes["encoding"] = self._text.encoding or "utf-8"
            if held is not None:
                yield self._parse(held)

    def _parse(self, block: Block) -> Piece:
        table = self._parse_quickly(block.content)
        if table is None:
            self._dialect.check_quotes(block)
            piece = self.piece_of(self._dialect.rows(block))
        else:
            piece = Piece(table)
        if b"'" in block.content:
            columns = [_unprotected(column) for column in piece.table.columns]
            piece.table = pa.Table.from_arrays(columns, self.names)
        return piece

    def _parse_quickly(self, content: bytes) -> pa.Table | None:
        dialect = self._dialect
        comment = ("# " if self.read.comment is None else self.read.comment).encode()
        if comment and comment[:1] in content:
            starts = (b"\n" + comment, b"\r" + comment)
            if content.startswith(comment) or any(start in content for start in starts):
                return None
        tail = content[-4096:].rstrip().replace(b"\r\n", b"\n")
        if b"\n\n" in tail or not dialect.is_plain(content):  # a blank line may set off a footer
            return None
        try:
            return arrow_csv.read_csv(
                pa.BufferReader(content),
                arrow_csv.ReadOptions(
                    column_names=self.names,
                    use_threads=self._threads > 1 and len(content) > 1 << 20,
                    block_size=len(content) // self._threads + (1 << 20),
                ),
                arrow_csv.ParseOptions(
                    delimiter=dialect.separator,
                    quote_char=dialect.quote or False,
                    newlines_in_values=bool(dialect.quote) and dialect.quote.encode() in content,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(self.names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None


def _head(blocks: Iterator[Block]) -> Block:
    """Enough whole lines to judge the file by."""
    line, content = next(blocks, Block(1, b""))
    if len(content) < _HEAD_BYTES or count_lines(content[:_HEAD_BYTES]) < _LEAST_HEAD_LINES:
        content += next(blocks, Block(1, b"")).content
    if len(content) <= _HEAD_BYTES:
        return Block(line, content)
    if count_lines(content[:_HEAD_BYTES]) < _LEAST_HEAD_LINES:
        return Block(line, b"".join(content.splitlines(keepends=True)[:_LEAST_HEAD_LINES]))
    return Block(line, content[: last_line_end(content, _HEAD_BYTES)])


def _unprotected(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    found = column.combine_chunks().dictionary_encode()
    texts = [unprotect(text) for text in found.dictionary.to_pylist()]
    return pa.array(texts, pa.string()).take(found.indices)
