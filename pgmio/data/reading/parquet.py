"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pgmio.core import limits
from pgmio.core.errors import FormatError
from pgmio.data.options import ReadOptions
from pgmio.data.reading.unpacking import check_expansion
from pgmio.data.source import (
    UNDECLARED,
    Opener,
    TableSource,
    Window,
    chunk_rows,
    marked,
    named_schema,
)


class ParquetSource(TableSource):
    def __init__(self, opener: Opener, place: str, read: ReadOptions) -> None:
        super().__init__(place, read)
        self._opener = opener
        with opener() as stream, _plain_errors():
            file = pq.ParquetFile(stream)
            fields, self.rows = list(file.schema_arrow), file.metadata.num_rows
            groups = [file.metadata.row_group(i) for i in range(file.metadata.num_row_groups)]
            self._group_rows = [group.num_rows for group in groups]
            unpacked = sum(group.total_byte_size for group in groups)
            # A cell counts as a bit at least, because a run of equal cells takes no room.
            check_expansion(max(unpacked, self.rows * len(fields) // 8), stream.seek(0, 2))
        # Text is read as it is stored, each value once: that is quicker, and cannot swell.
        self._texts = [f.name for f in fields if f.type in (pa.string(), pa.large_string())]
        self._fields = named_schema(fields)
        self.names = self._fields.names
        self.notes["format"] = "Parquet"

    def windows(self, size: int, cells: int) -> list[Window] | None:
        windows, first, before, rows = [], 0, 0, 0
        for end, own in enumerate(self._group_rows, 1):
            rows, last = rows + own, end == len(self._group_rows)
            if last or (rows - before) * len(self.names) >= cells:
                windows.append(Window(f"row {before + 1:,}", range(first, end), last))
                first, before = end, rows
        return windows

    def chunks(self) -> Iterator[pa.RecordBatch]:
        with self._opener() as stream, _plain_errors():
            for batch in self._batches(stream):
                fields = [
                    field
                    if field.type == array.type or not pa.types.is_dictionary(array.type)
                    else _checked_text(field, array)
                    for field, array in zip(self._fields, batch.columns, strict=True)
                ]
                yield pa.RecordBatch.from_arrays(batch.columns, schema=pa.schema(fields))

    def _batches(self, stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
        file = pq.ParquetFile(stream, read_dictionary=self._texts, pre_buffer=False)
        groups = range(file.num_row_groups) if self.window is None else self.window.pieces
        for group in groups:  # one at a time, or Arrow holds on to them all
            yield from file.iter_batches(chunk_rows(len(self.names)), [group], use_threads=False)


def _checked_text(field: pa.Field, array: pa.DictionaryArray) -> pa.Field:
    longest = pc.max(pc.binary_length(array.dictionary)).as_py()
    limits.LINE_BYTES.check(longest or 0, "")
    return marked(field.with_type(array.type), UNDECLARED, "")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = str(error).partition("\n")[0]
        raise FormatError(f"the Parquet file is damaged or cut short ({cause})") from None
