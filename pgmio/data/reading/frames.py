"""A Dask DataFrame as a table."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from pgmio.core.errors import DataError
from pgmio.data.options import ReadOptions
from pgmio.data.reading.memory import MemorySource
from pgmio.data.reading.parts import Columns
from pgmio.data.source import TableSource


def is_dask_frame(table: object) -> bool:
    return hasattr(table, "dask") and hasattr(table, "npartitions") and hasattr(table, "_meta")


def frame_failure(error: BaseException, place: str = "") -> DataError:
    cause = " ".join(str(error).split())[:300]
    message = f"the Dask DataFrame could not be computed ({type(error).__name__}: {cause})"
    return DataError(message, place)


class FrameSource(TableSource):
    """Iterating computes one partition at a time. A cluster takes `frame` apart by itself."""

    def __init__(self, frame: Any, read: ReadOptions) -> None:
        super().__init__("", read)
        self.frame = frame
        self.names = MemorySource(frame._meta, read).names
        self.columns = Columns("", self.names, "the DataFrame as a whole")

    def chunks(self) -> Iterator[pa.RecordBatch]:
        for i, delayed in enumerate(self.frame.to_delayed()):
            try:
                computed = delayed.compute()
            except Exception as error:
                raise frame_failure(error, partition_name(i)) from error
            self.fraction = (i + 1) / self.frame.npartitions
            yield from self.columns.chunks_of(partition_source(computed, i, self.read))


def partition_name(i: int) -> str:
    return f"partition {i}"  # from 0, as in `frame.partitions[i]`


def partition_source(partition: Any, i: int, read: ReadOptions) -> TableSource:
    source = MemorySource(partition, read)
    source.place = partition_name(i)
    return source
