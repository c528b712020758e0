"""One table that is kept in several files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from pgmio.core.errors import DataError
from pgmio.core.text import listing
from pgmio.data.options import FILE_OPTIONS, ReadOptions
from pgmio.data.source import TableSource

_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


class Columns(NamedTuple):
    """What every part of a table must have. `place` names the table, and `model` its first part.

    A folder on the way to a part that is named like `year=2024` gives its rows that column.
    """

    place: str
    names: list[str]
    model: str

    def chunks_of(self, part: TableSource) -> Iterator[pa.RecordBatch]:
        keys = _keys(part, self.place)
        self._check([*part.names, *keys], part.place)
        for chunk in part.located_chunks():
            for name, value in keys.items():
                chunk = chunk.append_column(name, pa.repeat(value, chunk.num_rows))
            yield chunk if chunk.schema.names == self.names else chunk.select(self.names)

    def _check(self, names: list[str], place: str) -> None:
        own, first = set(names), set(self.names)
        if own != first:
            extra = [name for name in names if name not in first]
            absent = [name for name in self.names if name not in own]
            ways = [f"{verb} {listing(n)}" for verb, n in (("has", extra), ("lacks", absent)) if n]
            rule = "the partitions of one table must have the same columns"
            if self.place:
                rule = rule.replace("partitions", "files")
                rule += ", so choose them with a pattern such as 'folder/part*.csv'"
            message = f"{' and '.join(ways)}, unlike {self.model}; {rule}"
            raise DataError(message, place, "other-columns")


def _keys(part: TableSource, table: str) -> dict[str, str]:
    given = PurePath(table).parts
    folders = (name for name in PurePath(part.place).parts[:-1] if name not in given)
    pairs = (map(unquote, name.split("=", 1)) for name in folders if "=" in name[1:])
    return {key: "" if value == _NO_KEY else value for key, value in pairs if key not in part.names}


class PartsSource(TableSource):
    """The rows of each part in turn. Parts are opened one at a time, when their turn comes."""

    takes = FILE_OPTIONS  # each part takes those that it can

    def __init__(
        self, parts: Sequence[Callable[[], TableSource]], place: str, read: ReadOptions
    ) -> None:
        super().__init__(place, read)
        self.parts = parts
        self._first = first = parts[0]()
        self._said, self.read = first._said, first.read  # a format may name the weights
        self.names = [*first.names, *_keys(first, place)]
        self.columns = Columns(place, self.names, first.place)
        self.notes = {"files": len(parts), **first.notes}

    def chunks(self) -> Iterator[pa.RecordBatch]:
        for i, opened in enumerate(self.parts):
            part = opened() if i else self._first
            part.aligned = self.aligned
            for chunk in self.columns.chunks_of(part):
                self.fraction = (i + part.fraction) / len(self.parts)
                yield chunk

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self.not_empty(self.chunks())  # a part's errors already name its file
