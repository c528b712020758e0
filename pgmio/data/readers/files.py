"""The two kinds of `Opener`: a file that is stored, and a copy of what can be read only once."""

import io
import os
import threading
import weakref
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import IO, Any

from pgmio.core.errors import FileError


class StoredFile:
    """A file that another process can open too, by `opener(path)`."""

    def __init__(
        self, path: str, opener: Callable[[str], AbstractContextManager[IO[bytes]]]
    ) -> None:
        self._path, self._opener = os.path.abspath(os.path.expanduser(path)), opener
        self._size, self._process = os.path.getsize(self._path), os.getpid()

    def __call__(self) -> AbstractContextManager[IO[bytes]]:
        is_same = os.path.isfile(self._path) and os.path.getsize(self._path) == self._size
        if not is_same and os.getpid() != self._process:
            raise FileError(
                f"a worker finds no such file at {self._path}, or another one; workers read the "
                "files themselves, so put them where all see them under one path, or pipe the "
                "table in as -"
            )
        return self._opener(self._path)


class ScratchCopy:
    """A nameless file with the blocks of a pipe, or of what had to be unpacked."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        import tempfile

        self.file, self.lock = tempfile.TemporaryFile(buffering=0), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        for block in blocks:
            try:
                while block:
                    block = block[self.file.write(block) :]
            except OSError as error:
                message = f"no room for a scratch copy ({error.strerror}); set TMPDIR elsewhere"
                raise FileError(message) from None

    def __call__(self) -> IO[bytes]:
        return io.BufferedReader(_Reader(self))


class _Reader(io.RawIOBase):
    """Has a place of its own in the copy, so that two passes can be under way at once."""

    def __init__(self, copy: ScratchCopy) -> None:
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
