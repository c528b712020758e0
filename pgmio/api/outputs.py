"""The tables that the command line writes: predictions beside their rows, and samples."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgmio.api.batches import Batches, warn_of_impossible
from pgmio.api.engine import Engine
from pgmio.api.evidence import Given
from pgmio.api.files import PathLike
from pgmio.api.tables import table_writer
from pgmio.core import events
from pgmio.core.arrays import Floats, Ints
from pgmio.core.text import listing
from pgmio.data.arrays import as_text, distinct
from pgmio.data.dataset import UNOBSERVED, Dataset
from pgmio.data.encoding.encoder import decode
from pgmio.data.encoding.matching import StateFinder, blanks_by_column, match_names
from pgmio.data.options import ReadOptions
from pgmio.data.partitions import Lazy
from pgmio.data.source import HEADING, decimal_of, mark_of, marked
from pgmio.data.writers import TextWriter, as_lines
from pgmio.model import Variable
from pgmio.model.bayes_net import default_target


def write_sample(
    engine: Engine, out: PathLike, n: int, evidence: Given, do: Given, seed: int
) -> None:
    variables = tuple(engine.model.variables.values())
    with table_writer(out) as writer:
        for codes in engine._draws(n, evidence, seed, do):
            writer.write(decode(variables, codes))


def write_predictions(
    engine: Engine,
    table: Any,
    out: PathLike,
    targets: Sequence[str],
    fill: bool,
    reading: Mapping[str, Any],
    scheduler: Any = None,
) -> dict[str, Any]:
    """The table's columns, then each target's prediction and posterior, then `log_prob`."""
    batches, model = engine._batches, engine.model
    default = default_target(model)
    variables = [
        model.variables[name] for name in dict.fromkeys(targets or filter(None, [default]))
    ]
    predicted = {variable.name: np.zeros(len(variable.states), np.int64) for variable in variables}
    rows = impossible = first_impossible = filled = 0
    with batches.open(table, reading, scheduler) as chunks, table_writer(out) as writer:
        source = chunks.source
        filler = Lazy(_Filler, batches, source.read, source.names) if fill else None
        separator = writer.separator if chunks.cluster and isinstance(writer, TextWriter) else None
        for part in chunks.reported(_predicted, _Job(batches, variables, filler, separator)):
            if part.renamed and not rows:
                message = f'has {listing(part.renamed)} already, now marked "(input)"'
                events.warn("renamed-column", source.place, message)
            writer.write(part.output)
            for total, own in zip(predicted.values(), part.predicted, strict=True):
                total += own
            if not impossible:
                first_impossible = rows + part.first_impossible
            impossible += part.impossible
            rows, filled = rows + part.rows, filled + part.filled
        if impossible:
            warn_of_impossible(source, impossible, first_impossible, "their results are left empty")
    counts = {
        v.name: dict(zip(v.states, predicted[v.name].tolist(), strict=True)) for v in variables
    }
    return {
        "rows": rows,
        "impossible_rows": impossible,
        "unseen_cells": chunks.encoder.unseen_cells,
        "predicted": counts,
        **({"filled_cells": filled} if fill else {}),
    }


class _Job(NamedTuple):
    """With a `separator`, the output is made into text where it is worked out."""

    batches: Batches
    variables: list[Variable]
    filler: "Lazy[_Filler] | None"
    separator: str | None


class _Predicted(NamedTuple):
    """One chunk's output and its counts. `predicted` has each target's rows by state."""

    output: Any
    rows: int
    predicted: list[Ints]
    impossible: int
    first_impossible: int
    filled: int
    renamed: list[str]


def _predicted(job: _Job, chunk: pa.RecordBatch, coded: Dataset) -> _Predicted:
    solver, columns, counts = job.batches.solver, {}, []
    for variable in job.variables:
        posteriors = solver.predict(coded.codes, job.batches.position(variable.name))
        best = np.where(posteriors.any(axis=1), posteriors.argmax(axis=1), UNOBSERVED)
        columns.update(_target_columns(variable, best, posteriors))
        counts.append(np.bincount(best[best >= 0], minlength=len(variable.states)))
    log_p = solver.log_prob(coded.codes)
    marks = log_p == -np.inf
    columns["log_prob"] = pa.array(log_p, mask=marks)
    given, filled = (chunk, 0) if job.filler is None else job.filler.value.fill(chunk, coded.codes)
    output = _beside(given, columns)
    return _Predicted(
        output if job.separator is None else as_lines(output, job.separator),
        len(log_p),
        counts,
        int(marks.sum()),
        int(marks.argmax()),
        filled,
        [name for name in chunk.schema.names if name in columns],
    )


def _target_columns(variable: Variable, best: Ints, posteriors: Floats) -> dict[str, pa.Array]:
    columns = {f"predicted({variable.name})": decode([variable], best[None]).column(0).chunk(0)}
    for state, p in zip(variable.states, posteriors.T, strict=True):
        columns[f"P({variable.name}={state})"] = pa.array(p, mask=best < 0)
    return columns


def _beside(chunk: pa.RecordBatch, columns: dict[str, pa.Array]) -> pa.RecordBatch:
    """The chunk with the new columns after its own. One of its own that shares a name gives way."""
    fields, taken = list(chunk.schema), {*chunk.schema.names, *columns}
    clashes = [i for i, field in enumerate(fields) if field.name in columns]
    for i in clashes:
        name = fields[i].name
        while name in taken:
            name += " (input)"
        fields[i] = marked(fields[i].with_name(name), HEADING, name)
    fields += [pa.field(name, array.type) for name, array in columns.items()]
    return pa.RecordBatch.from_arrays([*chunk.columns, *columns.values()], schema=pa.schema(fields))


class _Filler:
    """Gives each row's empty cells their most probable joint state. Others stay as they came."""

    def __init__(self, batches: Batches, read: ReadOptions, names: list[str]) -> None:
        self._solver, self._read = batches.solver, read
        found = match_names(batches.model.variables, names)
        blanks = blanks_by_column(read, names)
        self._columns = [
            (v, found[name], StateFinder(variable, blanks[found[name]], read.fold_case))
            for v, (name, variable) in enumerate(batches.model.variables.items())
            if name in found
        ]

    def fill(self, chunk: pa.RecordBatch, codes: Ints) -> tuple[pa.RecordBatch, int]:
        """The chunk, and how many of its cells were filled."""
        wanted = np.zeros(len(codes), bool)
        wanted[[v for v, _, _ in self._columns]] = True
        holes = np.flatnonzero((codes[wanted] == UNOBSERVED).any(axis=0))
        filled = codes.copy()
        if len(holes):
            filled[:, holes] = self._solver.impute(codes[:, holes], wanted)
        fields, arrays, cells = list(chunk.schema), chunk.columns, 0
        for v, column, finder in self._columns:
            texts, index = distinct(arrays[column])
            # A value that the model does not know is unobserved too, but it is not ours to replace.
            empty = finder.codes(texts, decimal_of(fields[column], self._read))[index] == UNOBSERVED
            empty &= filled[v] != UNOBSERVED
            states = pa.array(finder.variable.states).take(np.maximum(filled[v], 0))
            arrays[column] = pc.if_else(empty, states, as_text(arrays[column]))
            heading = mark_of(fields[column], HEADING)
            fields[column] = pa.field(fields[column].name, arrays[column].type)
            if heading is not None:
                fields[column] = marked(fields[column], HEADING, heading)
            cells += int(empty.sum())
        return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields)), cells
