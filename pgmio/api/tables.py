"""The one way in and out for tables."""

import glob
import io
import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from pgmio.api import files
from pgmio.core import events
from pgmio.core.errors import FileError, OptionError
from pgmio.core.machine import thread_count
from pgmio.core.options import flag
from pgmio.core.text import listing
from pgmio.data.options import FILE_OPTIONS, ReadOptions
from pgmio.data.preparing.states import natural_order
from pgmio.data.reading import unpacking
from pgmio.data.reading.formats import needs_seeking, open_source
from pgmio.data.reading.frames import FrameSource, is_dask_frame
from pgmio.data.reading.memory import MemorySource
from pgmio.data.reading.parts import PartsSource
from pgmio.data.source import Opener, TableSource, located
from pgmio.data.writers import ParquetWriter, TextWriter

_PARQUET = (".parquet", ".pq")
_TABS = (".tsv", ".tab")
_IN_FOLDERS = (".csv", *_TABS, *_PARQUET)
_OTHER_TABLES = (".txt", ".dat", ".data", ".arff", ".xlsx", ".xls")
_NOT_WRITTEN = {".xlsx", ".xls", ".ods", ".arff", ".json", ".jsonl", ".xml", ".html", ".feather"}
_NOT_WRITTEN |= {".arrow", ".zip", ".bz2", ".xz", ".zst"}


def open_table(
    source: object,
    read: ReadOptions | None = None,
    threads: int | None = None,
    *,
    aligned: bool = False,
    borrowed: bool = False,
) -> TableSource:
    """A path, "-", a folder, a glob, a table in memory or a Dask DataFrame, to read in chunks.

    aligned: keep rows of empty cells that stand between others, for output with a row for each.
    borrowed: the options were given for another table, so those that do not apply are no error.
    """
    read = read or ReadOptions()
    if isinstance(source, TableSource):
        return source
    if isinstance(source, str | os.PathLike):
        table = _open_files(source, read, thread_count(threads))
        table.aligned = aligned
    else:
        table = (FrameSource if is_dask_frame(source) else MemorySource)(source, read)
    for name in FILE_OPTIONS:
        if getattr(read, name) is not None and name not in table.takes and not borrowed:
            needs = "a workbook" if name == "sheet" else "a CSV file or its kin"
            raise OptionError(f"{flag(name)} needs {needs}, and this is none", table.place)
    return table


def _open_files(source: files.PathLike, read: ReadOptions, threads: int) -> TableSource:
    place = files.place_of(source)
    paths = _paths(source)
    parts = [partial(open_file, path, read, threads) for path in paths]
    table = parts[0]() if paths == [os.fspath(source)] else PartsSource(parts, place, read)
    if all(_is_shareable(path) for path in paths):
        table.paths = paths
    return table


@contextmanager
def table_writer(path: files.PathLike) -> Iterator[TextWriter | ParquetWriter]:
    """A writer whose `write` takes Arrow chunks. The file appears only if the block ends well."""
    suffix = files.suffix_of(path)
    if suffix in _NOT_WRITTEN:
        message = f"tables are written as .csv, .tsv or .parquet, not as {suffix}"
        raise OptionError(message, files.place_of(path))
    with files.writing(path) as stream:
        separator = "\t" if suffix in _TABS else ","
        writer = ParquetWriter(stream) if suffix in _PARQUET else TextWriter(stream, separator)
        try:
            yield writer
        except BaseException:
            with suppress(OSError):
                writer.close()
            raise
        writer.close()


def is_parquet(path: files.PathLike) -> bool:
    return files.suffix_of(path) in _PARQUET


def _is_shareable(path: str) -> bool:
    """Whether the path means the same file to another process, as /dev/stdin does not."""
    whole = os.path.abspath(os.path.expanduser(path))
    own = whole.startswith(("/dev/fd/", "/dev/stdin", "/proc/"))
    return path != files.PIPE and not own and os.path.isfile(whole)


def _paths(source: files.PathLike) -> list[str]:
    """The files of a table, in the order of their names: part-2 before part-10."""
    given = os.fspath(source)
    path = os.path.expanduser(given)
    if given != files.PIPE and os.path.isdir(path):
        every = list(_files_in(Path(path)))
        found = [str(file) for file in every if files.suffix_of(file) in _IN_FOLDERS]
        advice = "to read other files, give a pattern such as 'folder/*.txt'"
        if not found:
            raise FileError(f"this folder holds no CSV or Parquet files; {advice}", given)
        if others := sorted(file.name for file in every if files.suffix_of(file) in _OTHER_TABLES):
            events.warn("skipped-files", given, f"skipped {listing(others, 3)}; {advice}")
    elif not os.path.exists(path) and any(sign in path for sign in "*?["):
        found = [name for name in glob.glob(path, recursive=True) if os.path.isfile(name)]
        if not found:
            raise FileError("no file matches this pattern", given)
    else:
        return [given]
    return sorted(found, key=natural_order)


def _files_in(folder: Path) -> Iterator[Path]:
    for file in folder.rglob("*"):
        # Spark and its kin keep their records in names that begin so.
        hidden = any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
        if not hidden and file.is_file():
            yield file


def open_file(path: str, read: ReadOptions, threads: int, place: str = "") -> TableSource:
    """Content decides the format, not the suffix."""
    place = place or files.place_of(path)
    opener: Opener = partial(files.reading, path)
    with located(place):
        with opener() as stream:
            if path == files.PIPE or not stream.seekable():
                opener = _Copy(iter(partial(stream.read, 1 << 20), b""), place).open
        with opener() as stream:
            start = unpacking.first_block(stream)
            if needs_seeking(start) and unpacking.is_gzip(stream):
                opener = _Copy(unpacking.blocks(stream), place).open
        return open_source(opener, start, place, read, threads)


class _Copy:
    """A nameless scratch copy of what can be read only once, such as a pipe."""

    def __init__(self, blocks: Iterable[bytes], place: str) -> None:
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.lock = threading.Lock()
        weakref.finalize(self, self.file.close)
        for block in blocks:
            try:
                while block:
                    block = block[self.file.write(block) :]
            except OSError as error:
                message = f"no room for a scratch copy ({error.strerror}); set TMPDIR elsewhere"
                raise FileError(message, place) from None

    def open(self) -> IO[bytes]:
        return io.BufferedReader(_Reader(self))


class _Reader(io.RawIOBase):
    """Has a place of its own in the copy, so that two passes can be under way at once."""

    def __init__(self, copy: _Copy) -> None:
        self._copy, self._at = copy, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self._copy.lock:
            self._copy.file.seek(self._at)
            self._at = self._copy.file.seek(offset, whence)
        return self._at

    def readinto(self, buffer: Any) -> int:
        with self._copy.lock:
            self._copy.file.seek(self._at)
            count = self._copy.file.readinto(buffer) or 0
        self._at += count
        return count
