"""One table that is kept in several files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from urllib.parse import unquote

import pyarrow as pa

from pgmio.core.errors import DataError
from pgmio.core.text import listing
from pgmio.data.options import ReadOptions
from pgmio.data.source import TableSource

_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


class PartsSource(TableSource):
    """The rows of each part in turn. Parts are opened one at a time, when their turn comes.

    A folder on the way to a part that is named like `year=2024` gives its rows that column.
    """

    def __init__(
        self, parts: Sequence[Callable[[], TableSource]], place: str, read: ReadOptions
    ) -> None:
        super().__init__(place, read)
        self.parts = parts
        self._first = parts[0]()
        self.names = self._names_of(self._first)
        self.notes = {"files": len(parts), **self._first.notes}

    def chunks(self) -> Iterator[pa.RecordBatch]:
        for i, opened in enumerate(self.parts):
            part = opened() if i else self._first
            self._check_columns(part)
            part.aligned = self.aligned
            for chunk in part.located_chunks():
                self.fraction = (i + part.fraction) / len(self.parts)
                for name, value in self._keys(part).items():
                    chunk = chunk.append_column(name, pa.repeat(value, chunk.num_rows))
                yield chunk if chunk.schema.names == self.names else chunk.select(self.names)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self.not_empty(self.chunks())  # a part's errors already name its file

    def _keys(self, part: TableSource) -> dict[str, str]:
        given = PurePath(self.place).parts
        folders = (name for name in PurePath(part.place).parts[:-1] if name not in given)
        pairs = (map(unquote, name.split("=", 1)) for name in folders if "=" in name[1:])
        return {
            key: "" if value == _NO_KEY else value for key, value in pairs if key not in part.names
        }

    def _names_of(self, part: TableSource) -> list[str]:
        return [*part.names, *self._keys(part)]

    def _check_columns(self, part: TableSource) -> None:
        own, first = set(self._names_of(part)), set(self.names)
        if own != first:
            extra = [name for name in self._names_of(part) if name not in first]
            absent = [name for name in self.names if name not in own]
            ways = [f"{verb} {listing(n)}" for verb, n in (("has", extra), ("lacks", absent)) if n]
            raise DataError(
                f"{' and '.join(ways)}, unlike {self._first.place}; the files of one table must "
                "have the same columns, so choose them with a pattern such as 'folder/part*.csv'",
                part.place,
                "other-columns",
            )
