"""Telling the format of a table's file from its first bytes."""

import re

from pgmio.core.errors import FormatError
from pgmio.data.options import ReadOptions
from pgmio.data.source import Opener, TableSource

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?(?:\s|%[^\r\n]*+)*+@relation\s", re.I)
_OTHERS = {
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "an archive; unpack it, or use gzip",
    rb"ARROW1": "an Arrow file; save it as Parquet",
    rb"SQLite format|%PDF-|\x89PNG|\$FL2|<stata_dta>|RDX\d\n|\x80[\x04\x05]\x95": "not a table "
    "that pgmio reads; save it as CSV, Parquet or xlsx",
    rb'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:': "JSON, not a table (a model, perhaps?); pgmio reads "
    "tables from CSV, ARFF, Parquet and xlsx",
    rb"(?i)\s*<(?:\?xml|!doctype|html)": "XML or HTML, not a table; pgmio reads tables from "
    "CSV, ARFF, Parquet and xlsx",
    rb"network\s[^\n,;]*\s*\{": "a model, not a table",
}


def needs_seeking(start: bytes) -> bool:
    return start.startswith((_PARQUET, *_WORKBOOKS))


def open_source(
    opener: Opener, start: bytes, place: str, read: ReadOptions, threads: int
) -> TableSource:
    """Each reader is imported only when it is needed."""
    if start.startswith(_WORKBOOKS):
        from pgmio.data.reading.workbook import WorkbookSource

        return WorkbookSource(opener, place, read)
    if start.startswith(_PARQUET):
        from pgmio.data.reading.parquet import ParquetSource

        return ParquetSource(opener, place, read)
    if _ARFF.match(start.replace(b"\0", b"")):
        from pgmio.data.reading.arff import ArffSource

        return ArffSource(opener, start, place, read)
    for pattern, what in _OTHERS.items():
        if re.match(pattern, start):
            raise FormatError(f"this is {what}")
    from pgmio.data.reading.delimited import DelimitedSource

    return DelimitedSource(opener, start, place, read, threads)
