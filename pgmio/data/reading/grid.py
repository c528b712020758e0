"""What text files and sheets share: rows of text, not all of which belong to the table."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgmio.core.arrays import Flags, Ints
from pgmio.core.errors import DataError
from pgmio.core.text import plural, quote
from pgmio.data import cells
from pgmio.data.formulas import unprotect
from pgmio.data.reading.layout import Layout, Row, find_layout, footer_length, is_series
from pgmio.data.source import DECIMAL, TableSource, batches, marked, named_schema

HEAD_ROWS = 1_000
_FOOTER_ROWS = 50
_VALUES_JUDGED = 100
_PLAUSIBLE = 1e-6


@dataclass
class Piece:
    """Consecutive rows. Those of another length are padded or cut, and listed in `ragged`."""

    table: pa.Table
    ragged: dict[int, Row] = field(default_factory=dict)
    gaps: set[int] = field(default_factory=set)  # rows that come after a blank line


class GridSource(TableSource):
    unit = "line"

    def lay_out(self, head: list[Row], separator: str) -> None:
        """Settle the columns from the first rows. Subclasses call this as they open."""
        prefix = self.read.comment
        layout = find_layout(
            [r for r in head if not (prefix and r.text.startswith(prefix))], self.read
        )
        self.layout, self.width = layout, len(layout.headings)
        fields = [pa.field(unprotect(name), pa.string()) for name in layout.headings]
        schema = named_schema(fields, typed=True)
        if layout.header is None:
            schema = pa.schema(schema.field(i).remove_metadata() for i in range(self.width))
            self.notes["header"] = False
        self.names = schema.names
        self._least = self.width  # a row may lack the cells of unnamed columns at the end
        while layout.header and self._least > 1 and not layout.headings[self._least - 1].strip():
            self._least -= 1
        self._least = self.width if self._least == 1 else self._least
        full = [row.cells for row in layout.body if len(row.cells) >= self.width]
        self._hashes_are_data = 5 * sum(row[0].startswith("#") for row in full) > max(5, len(full))
        filled = [row for row in full if any(map(str.strip, row)) and row != layout.headings]
        columns = [Counter(map(str.strip, column)) for column in zip(*filled, strict=False)]
        columns = columns[: self.width]
        self._values = [set(column) for column in columns] or [set()] * self.width
        holes = (column[""] / len(filled) for column in columns if self.width > 1)
        self._chance_of_empty_row = math.prod(holes)
        self._first_values = {row[0].strip() for row in filled[:-_FOOTER_ROWS] or filled[:2]}
        self.schema = self._with_decimal_marks(schema, separator)
        self._explain(layout)

    @abstractmethod
    def pieces(self) -> Iterator[Piece]:
        """The rows after the header. The last piece holds any footer whole."""

    def piece_of(self, rows: Iterable[Row]) -> Piece:
        kept: list[list[str]] = []
        ragged, gaps, width = {}, set(), self.width
        for row in rows:
            found = row.cells
            if len(found) <= 1 and not row.text.strip():
                gaps.add(len(kept))
            elif row.text.startswith(self.read.comment or "#") and self._is_comment(row):
                self._count("comment_lines", 1)
            elif len(found) == width:
                kept.append(found)
            else:
                short = len(found) < self._least and row.filled
                if short or any(map(str.strip, found[width:])):
                    ragged[len(kept)] = row
                kept.append(found[:width] + [""] * (width - len(found)))
        columns = zip(*kept, strict=True) if kept else [()] * width
        arrays = [pa.array(column, pa.string()) for column in columns]
        return Piece(pa.Table.from_arrays(arrays, self.names), ragged, gaps)

    def chunks(self) -> Iterator[pa.RecordBatch]:
        for key in ("comment_lines", "empty_rows", "rows_below"):
            self.notes.pop(key, None)
        for table in self._without_empty_rows(self._tables()):
            yield from batches(pa.Table.from_arrays(table.columns, schema=self.schema))

    @property
    def _reads_the_end(self) -> bool:
        return self.window is None or self.window.last

    def _tables(self) -> Iterator[pa.Table]:
        for piece, following in pairwise(chain(self.pieces(), [None])):
            assert piece is not None
            rows = piece.table.num_rows
            last = following is None and self._reads_the_end
            if last:
                rows -= self._footer(piece)
            for at, row in piece.ragged.items():
                if at < rows:
                    raise self._ragged(row, last and at + _FOOTER_ROWS > rows)
            yield self._without_repeated_header(piece.table.slice(0, rows))

    def _is_comment(self, row: Row) -> bool:
        if self.read.comment is not None:
            return bool(self.read.comment)
        spaced = row.text.startswith("# ")
        if len(row.cells) != self.width:
            return spaced or not self._hashes_are_data
        if spaced and not self._hashes_are_data and len(row.filled) == self.width:
            message = 'skipped lines that begin with "# "; --comment "" takes them as rows'
            self.warn("skipped-rows", "", message)
        return spaced and not self._hashes_are_data

    def _ragged(self, row: Row, near_end: bool) -> DataError:
        model = "the header" if self.layout.header else "the first row"
        advice = "put quotes around a cell that holds the separator"
        if len(row.cells) < self.width:
            advice = "fill it up" + (", or use --skip-footer if it is a note" if near_end else "")
        if self.layout.body and row.line == self.layout.body[0].line:
            advice += ", or see --separator and --skip-rows"
        has = plural(len(row.cells), "cell")
        message = f"has {has}, but {model} has {self.width:,}; {advice}"
        return DataError(message, f"{self.unit} {row.line:,}", "ragged-row")

    def _footer(self, piece: Piece) -> int:
        table = piece.table
        empty = self._empty(table)
        end = len(empty) - (len(empty) if empty.all() else int(np.argmin(empty[::-1])))
        if self.read.skip_footer is not None:
            length = min(self.read.skip_footer, end)
            self._count("rows_below", length)
            return length and length + len(empty) - end
        start = max(0, end - _FOOTER_ROWS)
        tail = zip(*(c.to_pylist() for c in table.slice(start, end - start).columns), strict=True)
        rows: list[list[str]] = []
        places = []
        for at, found in enumerate(tail, start):
            own = piece.ragged[at].cells if at in piece.ragged else list(found)
            rows += [[], own] if at in piece.gaps else [own]
            places += [at] * (1 + (at in piece.gaps))
        length = footer_length(rows, self.width, self._first_values)
        if not length or places[-length] == 0:
            return 0
        count = int(np.count_nonzero(~empty[places[-length] :]))
        self._count("rows_below", count)
        first = next(filter(str.strip, rows[-length]))
        message = f"skipped {plural(count, 'row')} at the end, from {quote(first)}"
        self.warn("skipped-rows", "", f"{message}; --skip-footer 0 keeps every row")
        return len(empty) - places[-length]

    def _without_repeated_header(self, table: pa.Table) -> pa.Table:
        """Files that were joined end to end have their header again."""
        headings = self.layout.headings
        as_data = all(h.strip() in values for h, values in zip(headings, self._values, strict=True))
        if self.read.header is not None or self.layout.header is None or as_data or self.width < 2:
            return table
        at = _rows_like(table, headings)
        if not len(at) or is_series(self.layout.header):
            return table
        self.warn("skipped-rows", "", "skipped rows that repeat the header; --header keeps them")
        return table.filter(pa.array(~np.isin(np.arange(table.num_rows), at)))

    def _empty(self, table: pa.Table) -> Flags:
        flags = np.zeros(table.num_rows, np.bool_)
        flags[_rows_like(table, [""] * self.width)] = True
        return flags

    def _without_empty_rows(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """A row of empty cells is spacing, unless the holes in other rows could explain it."""
        given, chance = self.read.empty_rows, self._chance_of_empty_row
        if given:
            yield from tables
            return
        keep_gaps = given is None and (self.aligned or chance > _PLAUSIBLE)
        waiting: list[pa.Table] = []
        for table in tables:
            empty = self._empty(table)
            if not keep_gaps:
                self._count("empty_rows", int(empty.sum()))
                yield table.filter(pa.array(~empty)) if empty.any() else table
            elif empty.all():
                waiting.append(table)
            else:
                end = len(empty) - int(np.argmin(empty[::-1]))
                yield from (*waiting, table.slice(0, end))
                waiting = [table.slice(end)]
        last = sum(table.num_rows for table in waiting)
        # Padding comes in runs, and at the end.
        if last == 1 or chance**last > _PLAUSIBLE or not self._reads_the_end:
            yield from waiting
        else:
            self._count("empty_rows", last)

    def _count(self, key: str, count: int) -> None:
        if count:
            self.notes[key] = self.notes.get(key, 0) + count

    def _with_decimal_marks(self, schema: pa.Schema, separator: str) -> pa.Schema:
        """Each column goes by its own cells, else by the other columns', else by the separator."""
        if self.read.decimal is not None:
            return schema
        samples = [
            sorted(x for x in values if "," in x or "." in x)[:: 1 + len(values) // _VALUES_JUDGED]
            for values in self._values
        ]
        marks = [cells.decimal_mark(sample) for sample in samples]
        common = max(".,", key=marks.count) if any(marks) else None
        fields = []
        for own, mark, sample, values in zip(schema, marks, samples, self._values, strict=True):
            unsure = next(filter(cells.is_either_way, sample), None)
            if mark is None and unsure is not None:
                by_others = common if separator != "," or "," in unsure else None
                mark = by_others or self._guess_mark(own.name, unsure, values, separator)
            if mark == "," or (mark is None and common == "," and separator != ","):
                own = marked(own, DECIMAL, ",")
                self.notes["decimal"] = ","
            fields.append(own)
        return pa.schema(fields)

    def _guess_mark(self, name: str, unsure: str, values: set[str], separator: str) -> str:
        hundreds = any(len(value) == 3 and value.isdecimal() for value in values)
        if "." in unsure and separator != ";":
            return "."
        mark = "," if separator == ";" and ("," in unsure) != hundreds else "."
        if separator != "," or not hundreds:
            other = "." if mark == "," else ","
            message = f"read {quote(unsure)} as {cells.number(unsure, mark):g}"
            advice = f"if that is wrong, use --decimal {quote(other)}"
            self.warn("ambiguous", f"column {quote(name)}", f"{message}; {advice}")
        return mark

    def _explain(self, layout: Layout) -> None:
        """Warn of each guess that could cost a row or shift a name."""
        first = layout.header or layout.body[0]
        where = f"{self.unit} {first.line:,}"
        if above := len(layout.above) + (self.read.skip_rows or 0):
            self.notes["lines_above"] = above
        titles = [row for row in layout.above if not row.text.startswith(("#", "sep="))]
        if titles:
            message = f"the table starts here, below {quote(titles[0].filled[0].strip())}"
            self.warn("skipped-rows", where, f"{message}; --skip-rows N sets the start")
        if layout.units:
            message = f"skipped a row of units ({quote(layout.units.filled[0])}); --header keeps it"
            self.warn("skipped-rows", f"{self.unit} {layout.units.line:,}", message)
        if layout.row_names and not first.text.startswith('"'):
            message = "the header is one name short, so the first column was taken as row names"
            self.warn("row-names", where, f"{message}; if it is not, add the name")
        if self.read.header is None and layout.header is None:
            message = f"this looks like data, so the columns are called {self.names[0]} and so on"
            self.warn("no-header", where, f"{message}; --header takes it as their names")
        elif self.read.header is None and self._header_could_be_data():
            self.warn("header", where, "taken as the columns' names; --no-header takes it as data")

    def _header_could_be_data(self) -> bool:
        pairs = zip(self.layout.headings, self._values, strict=True)
        return all(
            name.strip() in values
            or (name.strip().isdecimal() and len(values) > 12 and min(values - {""})[0].isdecimal())
            for name, values in pairs
        )


def _rows_like(table: pa.Table, wanted: list[str]) -> Ints:
    """The rows that have just these cells. Most are ruled out by the first column looked at."""
    at: Ints | None = None
    for column, text in zip(table.itercolumns(), wanted, strict=True):
        column = column if at is None else column.take(at)
        same = pc.equal(column if text else pc.utf8_trim_whitespace(column), text)
        found = np.flatnonzero(same.to_numpy())
        at = found if at is None else at[found]
        if not len(at):
            break
    assert at is not None
    return at
