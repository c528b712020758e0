"""Telling the format of a table's file from its first bytes."""

import re

from pgmio.core.errors import FormatError
from pgmio.core.options import Options
from pgmio.data.readers.source import Opener, TableSource

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?(?:\s|%[^\r\n]*+)*+@relation\s", re.I)
_PROGRAMS = {
    "SPSS": rb"\$FL[23]",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00",
    "SAS": rb"\x00{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "R": rb"(?:RDX[23]\n)?X\n\x00\x00\x00[\x02\x03]",
}
_OTHERS = {
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "an archive; unpack it, or use gzip",
    rb"ARROW1": "an Arrow file; save it as Parquet",
    rb"SQLite format|%PDF-|\x89PNG|\x80[\x04\x05]\x95": "not a table "
    "that pgmio reads; save it as CSV, Parquet or xlsx",
    rb'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:': "JSON, not a table (a model, perhaps?); pgmio reads "
    "tables from CSV, ARFF, Parquet and xlsx",
    rb"(?i)\s*<(?:\?xml|!doctype|html)": "XML or HTML, not a table; pgmio reads tables from "
    "CSV, ARFF, Parquet and xlsx",
    rb"network\s[^\n,;]*\s*\{": "a model, not a table",
}


def needs_seeking(start: bytes) -> bool:
    return start.startswith((_PARQUET, *_WORKBOOKS)) or _program_of(start, "") not in (None, "R")


def _program_of(start: bytes, place: str) -> str | None:
    if re.search(r"(?i)\.(rds|rda|rdata)$", place) and re.match(rb"BZh|\xfd7zXZ", start):
        return "R"  # which packs its files in these ways too
    return next((name for name, pattern in _PROGRAMS.items() if re.match(pattern, start)), None)


def open_source(opener: Opener, start: bytes, place: str, read: Options) -> TableSource:
    """Each reader is imported only when it is needed."""
    if start.startswith(_WORKBOOKS):
        from pgmio.data.readers.workbook import WorkbookSource

        return WorkbookSource(opener, place, read)
    if start.startswith(_PARQUET):
        from pgmio.data.readers.parquet import ParquetSource

        return ParquetSource(opener, place, read)
    if program := _program_of(start, place):
        from pgmio.data.readers.labelled import LabelledSource

        return LabelledSource(opener, program, place, read)
    if _ARFF.match(start.replace(b"\0", b"")):
        from pgmio.data.readers.arff import ArffSource

        return ArffSource(opener, place, read)
    for pattern, what in _OTHERS.items():
        if re.match(pattern, start):
            raise FormatError(f"this is {what}")
    from pgmio.data.readers.delimited import DelimitedSource

    return DelimitedSource(opener, place, read)
