"""Writing chunks as CSV, TSV or Parquet."""

import io
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgmio.core.errors import DataError
from pgmio.data.arrays import as_text
from pgmio.data.formulas import protect
from pgmio.data.options import GUESSED_SEPARATORS
from pgmio.data.source import HEADING, UNDECLARED, mark_of

_ROWS_AT_ONCE = 1 << 16
_FORMULA_START = r"^'*[\s\x{a0}\pZ\x0b\x1c-\x1f\x85]*[-=+@]"


class Lines(NamedTuple):
    """A chunk that is text already, so that another process can do that work."""

    header: bytes
    rows: bytes


def as_lines(chunk: pa.RecordBatch, separator: str) -> Lines:
    stream = io.BytesIO()
    writer = TextWriter(stream, separator)
    writer.write(chunk.slice(0, 0))
    header = stream.getvalue()
    stream.seek(0)
    stream.truncate()
    writer.write(chunk)
    return Lines(header, stream.getvalue())


class TextWriter:
    """Quotes only what needs it, so that cells go out as they came."""

    def __init__(self, stream: IO[bytes], separator: str) -> None:
        self._stream, self.separator = stream, separator
        self._started = False

    def write(self, chunk: pa.RecordBatch | pa.Table | Lines) -> None:
        if isinstance(chunk, Lines):
            self._send(memoryview(b"" if self._started else chunk.header))
            self._send(memoryview(chunk.rows))
            self._started = True
            return
        if not self._started:
            headings = ((mark_of(field, HEADING), field.name) for field in chunk.schema)
            names = [name if heading is None else heading for heading, name in headings]
            cells = self._cells(pa.array(names, pa.string()), GUESSED_SEPARATORS)
            line = self.separator.join(cells.to_pylist())
            self._send(memoryview(line.encode() + b"\n"))
            self._started = True
        for batch in chunk.to_batches() if isinstance(chunk, pa.Table) else [chunk]:
            for start in range(0, batch.num_rows, _ROWS_AT_ONCE):
                self._write_rows(batch.slice(start, _ROWS_AT_ONCE))

    def close(self) -> None:
        self._stream.flush()

    def _write_rows(self, batch: pa.RecordBatch) -> None:
        signs = GUESSED_SEPARATORS if batch.num_columns == 1 else self.separator
        columns = [self._cells(array, signs) for array in batch.columns]
        if len(columns) == 1:  # a blank line would not be read as a row
            columns[0] = pc.if_else(pc.equal(columns[0].fill_null(""), ""), '""', columns[0])
        columns[-1] = pc.binary_join_element_wise(columns[-1], "", "\n", null_handling="replace")
        lines = pc.binary_join_element_wise(*columns, self.separator, null_handling="replace")
        self._send(_bytes_of(lines))

    def _send(self, content: memoryview) -> None:
        # A pipe that closes or a disk that fills takes a part, and fails only on the next write.
        while content:
            content = content[self._stream.write(content) :]

    def _cells(self, array: pa.Array, signs: str) -> pa.Array:
        """Quoted where a reader could take `signs` to separate, or an apostrophe to quote."""
        kind = array.type
        if pa.types.is_dictionary(kind):
            return self._cells(array.dictionary, signs).take(array.indices)
        texts = as_text(array)
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            return texts
        content = bytes(_bytes_of(texts))
        if any(sign in content for sign in (b"=", b"+", b"-", b"@")):
            texts = _protected(texts)
        marks = f'{signs}"\r\n'
        if any(mark.encode() in content for mark in marks + "'"):
            quoted = pc.binary_join_element_wise(
                '"', pc.replace_substring(texts, '"', '""'), '"', ""
            )
            texts = pc.if_else(
                pc.match_substring_regex(texts, f"[{marks}]|^ ?'+([^-=+@']|$)|^'.*'$"),
                quoted,
                texts,
            )
        return texts


def _protected(texts: pa.Array) -> pa.Array:
    suspect = pc.match_substring_regex(texts, _FORMULA_START).fill_null(False)
    found = texts.filter(suspect).dictionary_encode()
    before = found.dictionary.to_pylist()
    after = [protect(text) for text in before]
    if after == before:
        return texts
    return pc.replace_with_mask(texts, suspect, pa.array(after, texts.type).take(found.indices))


def _bytes_of(texts: pa.Array) -> memoryview:
    _, offsets, content = texts.buffers()
    if content is None or not len(texts):
        return memoryview(b"")
    ends = np.frombuffer(offsets, np.int32, texts.offset + len(texts) + 1)
    return memoryview(content)[ends[texts.offset] : ends[-1]]


class ParquetWriter:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._writer: pa.parquet.ParquetWriter | None = None

    def write(self, chunk: pa.RecordBatch | pa.Table) -> None:
        import pyarrow.parquet as pq

        if self._writer is None:
            self._writer = pq.ParquetWriter(self._stream, pa.schema(map(_as_it_came, chunk.schema)))
        try:
            self._writer.write(pa.table(chunk).cast(self._writer.schema))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            message = f"the rows do not fit one Parquet file ({error}); write CSV instead"
            raise DataError(message) from None

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


def _as_it_came(field: pa.Field) -> pa.Field:
    kind = field.type if mark_of(field, UNDECLARED) is None else field.type.value_type
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        kind = pa.dictionary(kind.index_type, pa.string(), kind.ordered)  # Parquet has no views
    metadata = {k: v for k, v in (field.metadata or {}).items() if not k.startswith(b"pgmio.")}
    return pa.field(field.name, kind, metadata=metadata or None)
