"""A table as partitions, each of which a worker reads by itself where that is possible."""

import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from pgmio.api.cluster.connection import Cluster, Future
from pgmio.api.tables import is_parquet, open_file
from pgmio.core import events
from pgmio.core.errors import DataError, FileError, Notice, PgmioError
from pgmio.data.options import ReadOptions
from pgmio.data.reading.frames import FrameSource, frame_failure, partition_name, partition_source
from pgmio.data.reading.parts import Columns, PartsSource
from pgmio.data.source import TableSource

PARTITION_BYTES = 1 << 25  # of text
PARTITION_CELLS = 1 << 24  # of Parquet, in whole row groups

_FRAMES_AT_ONCE = 64
_COUNTED_NOTES = ("comment_lines", "empty_rows", "rows_below")


class _Part(TableSource):
    """One partition, on its worker. Unlike a table, it may have no rows."""

    def __init__(self, source: TableSource, columns: Columns | None, place: str) -> None:
        super().__init__(place, source.read)
        self.names = source.names if columns is None else columns.names
        self.notes, self._source, self._columns = source.notes, source, columns

    def chunks(self) -> Iterator[pa.RecordBatch]:
        if self._columns is None:
            return self._source.located_chunks()
        return self._columns.chunks_of(self._source)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self.chunks()


class _Chunk(TableSource):
    def __init__(self, chunk: pa.RecordBatch, read: ReadOptions) -> None:
        super().__init__("", read)
        self.names, self._chunk = chunk.schema.names, chunk

    def chunks(self) -> Iterator[pa.RecordBatch]:
        yield self._chunk


class _File(NamedTuple):
    """A file, or a window on it. `path` is absolute, and `place` is as the user wrote it."""

    path: str
    place: str
    size: int
    window: Any
    first: bool
    aligned: bool
    columns: Columns | None


class _Sent(NamedTuple):
    chunk: pa.RecordBatch
    place: str


class _Computed(NamedTuple):
    """A partition of a Dask DataFrame."""

    number: int
    columns: Columns


class Reading(NamedTuple):
    """What a partition's reader noticed."""

    notices: list[Notice]
    notes: dict[str, Any]


def _opened(what: _File | _Sent | _Computed, frame: Any, read: ReadOptions) -> TableSource:
    if isinstance(what, _Sent):
        return _Part(_Chunk(what.chunk, read), None, what.place)
    if isinstance(what, _Computed):
        source = partition_source(frame, what.number, read)
        return _Part(source, what.columns, source.place)
    if not os.path.isfile(what.path) or os.path.getsize(what.path) != what.size:
        raise FileError(
            f"a worker finds no such file at {what.path}, or another one; workers read the files "
            "themselves, so put them where all see them under one path, or pipe the table in as -",
            what.place,
        )
    source = open_file(what.path, read, 1, what.place)
    source.aligned, source.window = what.aligned, what.window
    place = what.place if what.first else f"{what.place}, from {what.window.start}"
    return _Part(source, what.columns, place)


def _read(
    what: _File | _Sent | _Computed, frame: Any, read: ReadOptions, work: Any, *args: Any
) -> tuple[Any, Reading]:
    with events.collecting() as notices:
        source = _opened(what, frame, read)
        return work(source, *args), Reading(notices, source.notes)


class Partitioned:
    """One pass over a table's partitions. `work(partition, *args)` takes each as a source."""

    def __init__(self, cluster: Cluster, source: TableSource) -> None:
        self._cluster, self._source = cluster, source
        self._fractions: list[float] = []
        self._frames: dict[int, Future] = {}
        self._done = 0
        self._counts = dict.fromkeys(_COUNTED_NOTES, 0)

    def submit(
        self, how: Callable[..., Future], work: Callable[..., Any], *args: Any
    ) -> Iterator[Future]:
        """Futures of (result, `Reading`), made by `Cluster.hold` or `Cluster.ask`."""
        for what, frame, fraction in self._partitions():
            self._fractions.append(fraction)
            yield how(_read, what, frame, self._source.read, work, *args)

    def results(self, answers: Iterator[tuple[Any, Reading]], doing: str) -> Iterator[Any]:
        """The results alone. What the readers noticed goes to the table, as if read here."""
        try:
            for result, reading in answers:
                self._note(reading)
                self._frames.pop(self._done, None)
                events.progress(doing, self._fractions[self._done])
                self._done += 1
                yield result
        except Exception as error:
            frame = self._frames.get(self._done)
            if frame is None or frame.status != "error" or isinstance(error, PgmioError):
                raise
            raise frame_failure(error, partition_name(self._done)) from error

    def no_rows(self) -> DataError:
        return DataError("the table has column names but no rows", self._source.place, "no-rows")

    def _note(self, reading: Reading) -> None:
        for notice in reading.notices:
            self._source.say(notice)
        if not isinstance(self._source, PartsSource):
            for key in reading.notes.keys() & self._counts.keys():
                self._counts[key] += reading.notes[key]
                self._source.notes[key] = self._counts[key]

    def _partitions(self) -> Iterator[tuple[Any, Future | None, float]]:
        source = self._source
        if isinstance(source, FrameSource):
            yield from self._of_frame(source)
            return
        if isinstance(source, PartsSource) and source.paths:
            for i, path in enumerate(source.paths):
                size = os.path.getsize(path)
                windows = None
                if size > PARTITION_BYTES or is_parquet(path):
                    with events.collecting():  # its workers will say the same
                        opened = open_file(path, source.read, 1)
                    windows = opened.windows(PARTITION_BYTES, PARTITION_CELLS)
                for what, done in self._of_file(path, windows, source.columns):
                    yield what, None, (i + done) / len(source.paths)
            return
        windows = source.windows(PARTITION_BYTES, PARTITION_CELLS) if source.paths else None
        if windows:
            yield from (
                (w, None, done) for w, done in self._of_file(source.paths[0], windows, None)
            )
            return
        rows = 0
        for chunk in source:  # a table in memory, a pipe, or a file that cannot be divided
            place = ", ".join(filter(None, [source.place, f"from row {rows + 1:,}" * (rows > 0)]))
            yield _Sent(chunk, place), None, source.fraction
            rows += chunk.num_rows

    def _of_file(
        self, path: str, windows: list[Any] | None, columns: Columns | None
    ) -> Iterator[tuple[_File, float]]:
        real = os.path.abspath(os.path.expanduser(path))
        size, aligned, windows = os.path.getsize(real), self._source.aligned, windows or [None]
        for i, window in enumerate(windows):
            yield _File(real, path, size, window, not i, aligned, columns), (i + 1) / len(windows)

    def _of_frame(self, source: FrameSource) -> Iterator[tuple[Any, Future, float]]:
        """A group at a time, so that the workers never hold the whole frame."""
        delayed = source.frame.to_delayed()
        step = max(_FRAMES_AT_ONCE, 4 * self._cluster.threads)
        for first in range(0, len(delayed), step):
            with self._cluster.plain_errors():
                group = self._cluster.client.compute(delayed[first : first + step])
            self._frames.update(enumerate(group, first))
            del group
            for i in range(first, min(first + step, len(delayed))):
                yield _Computed(i, source.columns), self._frames[i], (i + 1) / len(delayed)
