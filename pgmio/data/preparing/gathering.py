"""Reading a whole table into compact form: for each column, its texts and a small index per row."""

import copy
import tempfile
import weakref
from dataclasses import dataclass
from functools import cached_property
from typing import IO

import numpy as np
import pyarrow as pa

from pgmio.core import events
from pgmio.core.arrays import Floats, Ints
from pgmio.core.errors import FileError, TooLargeError
from pgmio.core.text import byte_size, plural
from pgmio.data import cells
from pgmio.data.arrays import distinct, looked_up
from pgmio.data.source import HEADING, UNDECLARED, TableSource, decimal_of, mark_of
from pgmio.data.weights import row_weights

_SHELF_AFTER = 1 << 27  # bytes of texts held in memory before further ones go to a scratch file
_WORTH_SHELVING = 1 << 16
_BYTES_A_CELL = 3  # its index, and then its code
_BYTES_A_ROW = 24  # its weight, and room to work on one column


class _Shelf:
    """Keeps columns of many different texts, which do not shrink, in a nameless scratch file."""

    def __init__(self) -> None:
        self._held = 0

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def put(self, texts: pa.Array, index: Ints) -> "tuple[pa.Array, Ints] | tuple[int, int]":
        self._held += texts.nbytes
        if self._held < _SHELF_AFTER or texts.nbytes < _WORTH_SHELVING:
            return texts, index
        batch = pa.record_batch({"": pa.DictionaryArray.from_arrays(index, texts, safe=False)})
        try:
            start = self._file.seek(0, 2)
            with pa.ipc.new_stream(self._file, batch.schema) as stream:
                stream.write(batch)
            return start, self._file.tell() - start
        except OSError as error:
            message = f"no room for scratch data ({error.strerror}); set TMPDIR to a larger disk"
            raise FileError(message) from None

    def get(self, piece: "tuple[pa.Array, Ints] | tuple[int, int]") -> tuple[pa.Array, Ints]:
        first, second = piece
        if not isinstance(second, int):
            return first, second
        self._file.seek(first)
        array = pa.ipc.open_stream(self._file.read(second)).read_next_batch().column(0)
        return array.dictionary, array.indices.to_numpy()


class RawColumn:
    """A column before anything is decided about it.

    declares: whether its texts are states that the table declares, in their order.
    """

    def __init__(self, field: pa.Field, decimal: str, shelf: _Shelf) -> None:
        self.name: str = field.name
        self.type = field.type
        self.decimal = decimal
        heading = mark_of(field, HEADING)
        self.unnamed = heading is not None and not heading.strip()
        # polars orders a Categorical as its values happened to come, unlike an Enum.
        incidental = (UNDECLARED, b"_PL_CATEGORICAL")
        self.declares = pa.types.is_dictionary(field.type) and not any(
            key.startswith(incidental) for key in field.metadata or ()
        )
        self._shelf = shelf
        self._pieces: list[tuple[pa.Array, Ints] | tuple[int, int]] = []

    def respelled(self, texts: pa.Array, decimal: str) -> pa.Array:
        """Texts from a part of the table that may have another decimal mark than the first."""
        return texts if decimal == self.decimal else cells.with_other_mark(texts)

    def add(self, array: pa.Array, decimal: str) -> None:
        texts, index = distinct(array)
        texts = self.respelled(texts, decimal)
        self._pieces.append(self._shelf.put(texts, index.astype(index_type(len(texts)))))

    def load(self) -> tuple[pa.Array, Ints]:
        """Each text once, in order of appearance, and each row's position among them.

        A null is the text "".
        """
        pieces = [self._shelf.get(piece) for piece in self._pieces]
        null = pa.array([""], pa.large_string())
        parts = [part for texts, _ in pieces for part in (texts.cast(null.type), null)]
        merged = pa.concat_arrays(parts).dictionary_encode()
        moved = merged.indices.to_numpy().astype(index_type(len(merged.dictionary)))
        starts = np.cumsum([0] + [len(texts) + 1 for texts, _ in pieces])
        indexes = [looked_up(moved[at:], own) for at, (_, own) in zip(starts, pieces, strict=False)]
        return merged.dictionary, np.concatenate(indexes)

    def holding(self, pieces: list[tuple[pa.Array, Ints]]) -> "RawColumn":
        """A column like this one, with other texts and rows."""
        twin = copy.copy(self)
        twin._shelf, twin._pieces = _Shelf(), list(pieces)
        return twin

    def release(self) -> None:
        self._pieces.clear()


@dataclass
class Gathered:
    columns: dict[int, RawColumn]  # by position in the table
    weights: Floats


def gather(source: TableSource, wanted: list[int], weights_at: int | None, budget: int) -> Gathered:
    columns: dict[int, RawColumn] = {}
    weights: list[Floats] = []
    shelf, rows = _Shelf(), 0
    for chunk in source:
        _check_size(source.rows or rows + chunk.num_rows, len(wanted), budget, source.place)
        for i in wanted:
            field = chunk.schema.field(i)
            decimal = decimal_of(field, source.read)
            if not rows:
                columns[i] = RawColumn(field, decimal, shelf)
            columns[i].add(chunk.column(i), decimal)
        if weights_at is not None:
            field = chunk.schema.field(weights_at)
            decimal = decimal_of(field, source.read)
            with events.about(source.place):
                weights.append(row_weights(chunk.column(weights_at), field.name, decimal, rows))
        rows += chunk.num_rows
        events.progress("Reading the table", source.fraction)
    return Gathered(columns, np.concatenate(weights) if weights else np.ones(rows))


def rows_that_fit(columns: int, budget: int) -> int:
    return budget // (_BYTES_A_CELL * columns + _BYTES_A_ROW)


def _check_size(rows: int, columns: int, budget: int, place: str) -> None:
    need = rows * (_BYTES_A_CELL * columns + _BYTES_A_ROW)
    if need > budget:
        raise TooLargeError(
            f"learning from {rows:,} rows of {plural(columns, 'column')} needs {byte_size(need)}, "
            f"more than {byte_size(budget)}; use a sample, --drop columns, name a cluster with "
            "--scheduler, or raise --max-memory",
            place,
        )


def index_type(most: int) -> type[np.int8] | type[np.int16] | type[np.int32]:
    return np.int8 if most < 2**7 else np.int16 if most < 2**15 else np.int32
