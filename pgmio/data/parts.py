"""One table that is kept in several files."""

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from pgmio.core.errors import DataError
from pgmio.core.text import listing
from pgmio.data.options import ReadOptions
from pgmio.data.source import TableSource


class PartsSource(TableSource):
    """The rows of each part in turn. Parts are opened one at a time, when their turn comes."""

    def __init__(
        self, parts: Sequence[Callable[[], TableSource]], place: str, read: ReadOptions
    ) -> None:
        super().__init__(place, read)
        self.parts = parts
        self._first = parts[0]()
        self.names = self._first.names
        self.notes = {"files": len(parts), **self._first.notes}

    def chunks(self) -> Iterator[pa.RecordBatch]:
        for i, opened in enumerate(self.parts):
            part = opened() if i else self._first
            self._check_columns(part)
            part.aligned = self.aligned
            for chunk in part.located_chunks():
                self.fraction = (i + part.fraction) / len(self.parts)
                yield chunk if part.names == self.names else chunk.select(self.names)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self.not_empty(self.chunks())  # a part's errors already name its file

    def _check_columns(self, part: TableSource) -> None:
        own, first = set(part.names), set(self.names)
        if own != first:
            extra = [name for name in part.names if name not in first]
            absent = [name for name in self.names if name not in own]
            ways = [f"{verb} {listing(n)}" for verb, n in (("has", extra), ("lacks", absent)) if n]
            raise DataError(
                f"{' and '.join(ways)}, unlike {self._first.place}; the files of one table must "
                "have the same columns, so choose them with a pattern such as 'folder/part*.csv'",
                part.place,
                "other-columns",
            )
