"""Coding a table against an existing model's variables, and turning codes back into a table."""

import difflib
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from pgmio.core import events
from pgmio.core.arrays import Floats, Ints
from pgmio.core.errors import DataError
from pgmio.core.machine import in_parallel
from pgmio.core.text import listing, quote
from pgmio.data.cells import loose_name
from pgmio.data.dataset import UNOBSERVED, Dataset, code_type
from pgmio.data.encoding.coding import ColumnCoder
from pgmio.data.encoding.matching import (
    Findings,
    StateFinder,
    blanks_by_column,
    find_column,
    match_names,
    warn_of_loose_names,
)
from pgmio.data.options import ReadOptions
from pgmio.data.source import WEIGHTS, decimal_of, mark_of
from pgmio.data.weights import row_weights
from pgmio.model import Variable

_ROWS_FOR_THREADS = 30_000  # with fewer, threads only take turns at the interpreter
_NAMES_COMPARED = 10_000


class Encoder:
    """Codes the chunks of one table. The variables named in `ignore` stay unobserved."""

    def __init__(
        self, variables: Iterable[Variable], read: ReadOptions, ignore: Iterable[str] = ()
    ) -> None:
        self.variables = tuple(variables)
        self._read = read
        self._ignore = {ignore} if isinstance(ignore, str) else set(ignore)
        self._type = code_type(max(len(variable.states) for variable in self.variables))
        self._names: list[str] | None = None
        self._found: dict[str, int] = {}
        self._coders: list[tuple[int, int, ColumnCoder]] = []  # variable, column, coder
        self._absent: list[int] = []
        self._rows = 0

    @property
    def unseen_cells(self) -> int:
        """How many cells so far held a value that is no state."""
        return sum(coder.finder.unseen_cells for _, _, coder in self._coders)

    @property
    def with_unseen_cells(self) -> list[str]:
        """The variables whose columns have held such a value."""
        return [self.variables[v].name for v, _, coder in self._coders if coder.finder.unseen_cells]

    @property
    def observed(self) -> list[str]:
        """The variables that have a column, once a chunk has been seen."""
        return [self.variables[variable].name for variable, _, _ in self._coders]

    def encode(self, chunk: pa.RecordBatch | pa.Table, threads: int = 1) -> Dataset:
        schema, rows = chunk.schema, chunk.num_rows
        self.match(schema.names)
        arrays = chunk.columns
        if isinstance(chunk, pa.Table):
            arrays = [array.combine_chunks() for array in arrays]
        codes = np.empty((len(self.variables), rows), self._type)
        codes[self._absent] = UNOBSERVED

        def code(share: Sequence[tuple[int, int, ColumnCoder]]) -> None:
            for variable, column, coder in share:
                decimal = decimal_of(schema.field(column), self._read)
                coder.code(arrays[column], decimal, codes[variable])

        threads = threads if rows >= _ROWS_FOR_THREADS else 1
        if rows:
            list(in_parallel(code, [self._coders[i::threads] for i in range(threads)], threads))
        weights = self._weights(schema, arrays)
        self._rows += rows
        return Dataset(self.variables, codes, weights)

    def fresh(self) -> "Encoder":
        """One like this that has seen nothing, for a part of the table."""
        return Encoder(self.variables, self._read, self._ignore)

    def findings(self) -> dict[int, Findings]:
        return {v: own for v, _, coder in self._coders if (own := coder.finder.findings())}

    def absorb(self, findings: dict[int, Findings]) -> None:
        """Count a part's findings as this encoder's own. It must have matched its columns."""
        for v, _, coder in self._coders:
            if v in findings:
                coder.finder.absorb(findings[v])

    def finish(self) -> None:
        """Warn of whatever did not match exactly, once for each column."""
        names = self._names or []
        warn_of_loose_names(self._found, names)
        self._warn_of_near_names(names)
        for _, column, coder in self._coders:
            coder.finder.report(names[column])

    def _weights(self, schema: pa.Schema, arrays: list[pa.Array]) -> Floats:
        if self._read.weights is not None:
            at = find_column(self._read.weights, schema.names, "--weights")
        elif mark_of(schema.field(-1), WEIGHTS) is not None:
            at = -1
        else:
            return np.ones(len(arrays[0]))
        field = schema.field(at)
        return row_weights(arrays[at], field.name, decimal_of(field, self._read), self._rows)

    def match(self, names: list[str]) -> None:
        """Pair variables with columns, as the first chunk does by itself."""
        if self._names is not None:
            if names != self._names:
                message = f"a part has the columns {listing(names)}, not {listing(self._names)}"
                raise DataError(message, code="other-columns")
            return
        found = match_names((variable.name for variable in self.variables), names)
        if not found:
            raise no_shared_column(self.variables, names)
        blanks = blanks_by_column(self._read, names)
        for i, variable in enumerate(self.variables):
            if variable.name in found and variable.name not in self._ignore:
                column = found[variable.name]
                finder = StateFinder(variable, blanks[column], self._read.fold_case)
                self._coders.append((i, column, ColumnCoder(finder)))
            else:
                self._absent.append(i)
        self._names, self._found = names, found

    def _warn_of_near_names(self, names: list[str]) -> None:
        """An absent column is ordinary, unless a spare one looks like a slip of the pen."""
        used = set(self._found.values())
        spare = [name for i, name in enumerate(names) if i not in used]
        absent = [self.variables[i].name for i in self._absent]
        absent = [name for name in absent if name not in self._found and name not in self._ignore]
        if len(spare) * len(absent) > _NAMES_COMPARED:
            return
        for name in absent:
            key = loose_name(name)
            near = [n for n in spare if difflib.get_close_matches(key, [loose_name(n)], 1, 0.8)]
            if near:
                message = f"has no column, and is unobserved; if it is {listing(near)}, rename that"
                events.warn("absent-column", f"variable {quote(name)}", message)


def no_shared_column(variables: Iterable[Variable], names: Sequence[str]) -> DataError:
    return DataError(
        f"none of the table's columns ({listing(names, 4)}) is a variable of the model "
        f"({listing((variable.name for variable in variables), 4)}); check that this is the "
        "right table, and that its first row names the columns (--header, --separator)",
        code="no-shared-column",
    )


def decode(variables: Sequence[Variable], codes: Ints) -> pa.Table:
    """A table of categorical columns, from codes that are variables x rows."""
    columns = [
        pa.DictionaryArray.from_arrays(
            pa.array(column, mask=column < 0 if column.min(initial=0) < 0 else None),
            pa.array(variable.states, pa.string()),
        )
        for variable, column in zip(variables, codes, strict=True)
    ]
    return pa.Table.from_arrays(columns, [variable.name for variable in variables])
