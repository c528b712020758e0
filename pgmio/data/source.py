"""A table that can be read again and again in chunks, wherever it is kept.

A chunk is an Arrow record batch, and carries in its fields' metadata whatever is needed to
understand it. So it can be coded on its own, in another thread or on another machine.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import IO, Any, NamedTuple

import pyarrow as pa

from pgmio.core import events, limits
from pgmio.core.errors import DataError, Notice, PgmioError
from pgmio.core.text import listing, quote
from pgmio.data.arrays import is_text
from pgmio.data.cells import tidy
from pgmio.data.options import ReadOptions

Opener = Callable[[], AbstractContextManager[IO[bytes]]]

# Keys of a field's metadata.
DECIMAL = b"pgmio.decimal"  # the decimal mark that the file's numbers have
HEADING = b"pgmio.heading"  # the name as it came, where that is not the field's
UNDECLARED = b"pgmio.undeclared"  # this dictionary only saves space; it declares no states
WEIGHTS = b"pgmio.weights"  # the format itself makes this last column the rows' weights

_CHUNK_CELLS = 1 << 23
_CHUNK_ROWS = 1 << 18


class Window(NamedTuple):
    """Consecutive rows of a file. `start` says where, to a person; `pieces`, to its reader."""

    start: str
    pieces: Sequence[Any]
    last: bool


class TableSource(ABC):
    """Iterating gives at least one row, in chunks that all have the columns `names`.

    place: how messages name the table; empty for one in memory.
    rows: the number of rows, where that is known without reading them.
    fraction: how much of the table the latest chunk completes.
    aligned: whether rows of empty cells between others stay, so that output lines up with input.
    notes: how the table was read, for a person and for JSON; whole after one pass.
    paths: the files, if another process could open them too.
    window: one of `windows`, to read that part alone.
    takes: which of the options for text files and sheets mean something to this kind of table.
    """

    takes: Collection[str] = ()

    def __init__(self, place: str, read: ReadOptions) -> None:
        self.place = place
        self.read = read
        self.names: list[str] = []
        self.rows: int | None = None
        self.fraction = 0.0
        self.aligned = False
        self.notes: dict[str, Any] = {}
        self.paths: Sequence[str] = ()
        self.window: Window | None = None
        self._said: set[Notice] = set()

    @abstractmethod
    def chunks(self) -> Iterator[pa.RecordBatch]:
        """The rows. Errors need not name the table, and chunks may be empty."""

    def windows(self, size: int, cells: int) -> list[Window] | None:
        """The file in parts of about `size` bytes or so many cells, if they can be read alone."""
        return None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self.not_empty(self.located_chunks())

    def located_chunks(self) -> Iterator[pa.RecordBatch]:
        rows = 0
        with located(self.place):
            for i, chunk in enumerate(self.chunks()):
                rows += chunk.num_rows
                if self.rows:
                    self.fraction = rows / self.rows
                if chunk.num_rows:
                    yield chunk
                if (pool := pa.default_memory_pool()).backend_name == "system" and i % 4 == 3:
                    pool.release_unused()  # malloc keeps freed blocks, and the process would grow

    def not_empty(self, chunks: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        empty = True
        for chunk in chunks:
            empty = False
            yield chunk
        if empty:
            raise DataError("the table has column names but no rows", self.place, "no-rows")
        self.fraction = 1.0

    def warn(self, code: str, where: str, message: str) -> None:
        self.say(Notice(code, where, message).within(self.place))

    def say(self, notice: Notice) -> None:
        """Warn once, however often the table is read."""
        if notice not in self._said:
            self._said.add(notice)
            events.emit(notice)


@contextmanager
def located(place: str) -> Iterator[None]:
    """Name the table in the block's errors. Unlike `events.about`, this is safe in a generator."""
    try:
        yield
    except PgmioError as error:
        if error.where != place:
            error.locate(place)
        raise


def chunk_rows(columns: int) -> int:
    return max(64, min(_CHUNK_ROWS, _CHUNK_CELLS // max(columns, 1)))


def column_names(headings: Sequence[str], typed: bool = False) -> list[str]:
    """Tidy names, with "column3" for a third column that has none. Duplicates are an error.

    typed: whether a person typed the headings. If a program set them, their spaces are meant, so
    one stays as it is where tidying would make it blank or like another.
    """
    limits.COLUMNS.check(len(headings), "")
    if not headings:
        raise DataError("the table has no columns", code="empty")
    names = [tidy(heading) for heading in headings]
    taken = Counter(names)
    if len(taken) == len(names) and "" not in taken:
        return names
    if not typed:
        pairs = zip(names, headings, strict=True)
        names = [name if name and taken[name] == 1 else heading for name, heading in pairs]
        taken = Counter(names)
    for name, count in taken.items():
        if name and count > 1:
            places = listing(i + 1 for i, other in enumerate(names) if other == name)
            message = f"columns {places} are all called {quote(name)}; give each its own name"
            raise DataError(message.replace("all", "both", count == 2), code="duplicate-column")
    for i in (i for i, name in enumerate(names) if not name):
        names[i] = f"column{i + 1}"
        while names[i] in taken:
            names[i] += "_"
    return names


def marked(field: pa.Field, key: bytes, value: str) -> pa.Field:
    return field.with_metadata({**(field.metadata or {}), key: value.encode()})


def mark_of(field: pa.Field, key: bytes) -> str | None:
    value = (field.metadata or {}).get(key)
    return None if value is None else str(value.decode())


def named_schema(fields: Sequence[pa.Field], typed: bool = False) -> pa.Schema:
    """The fields under the names that `column_names` gives them."""
    names = column_names([field.name for field in fields], typed)
    return pa.schema(
        field if name == field.name else marked(field, HEADING, field.name).with_name(name)
        for field, name in zip(fields, names, strict=True)
    )


def batches(table: pa.Table) -> Iterator[pa.RecordBatch]:
    """Chunks whose boundaries depend on the table's shape alone, not on how it was built."""
    step = chunk_rows(table.num_columns)
    for start in range(0, table.num_rows, step):
        part = table if table.num_rows <= step else table.slice(start, step)
        yield from part.combine_chunks().to_batches()


def decimal_of(field: pa.Field, read: ReadOptions) -> str:
    """The decimal mark of a column's texts. Those made from typed numbers always have a point."""
    if read.decimal is None and not field.metadata:
        return "."
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    return (mark_of(field, DECIMAL) or read.decimal or ".") if is_text(kind) else "."
