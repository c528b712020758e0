"""CSV and its kin."""

import io
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.csv as arrow_csv

from pgmio.data.options import ReadOptions
from pgmio.data.source import Opener, TableSource, batches, column_names
from pgmio.data.unpacking import blocks


class DelimitedSource(TableSource):
    def __init__(self, opener: Opener, place: str, read: ReadOptions, threads: int) -> None:
        super().__init__(place, read)
        with opener() as stream:
            content = b"".join(blocks(stream))
        names = arrow_csv.open_csv(io.BytesIO(content)).schema.names
        as_text = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        self.names = column_names(names)
        table = arrow_csv.read_csv(io.BytesIO(content), convert_options=as_text)
        self._table = table.rename_columns(self.names)

    def chunks(self) -> Iterator[pa.RecordBatch]:
        return batches(self._table)
