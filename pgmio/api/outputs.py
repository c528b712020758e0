"""The tables that the command line writes: predictions beside their rows, and samples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgmio.api.batches import Batches, warn_of_impossible
from pgmio.api.engine import Engine, default_target
from pgmio.api.evidence import Given
from pgmio.api.files import PathLike
from pgmio.api.tables import table_writer
from pgmio.core import events
from pgmio.core.arrays import Floats, Ints
from pgmio.core.text import listing
from pgmio.data.arrays import as_text, distinct
from pgmio.data.dataset import UNOBSERVED
from pgmio.data.encoder import decode
from pgmio.data.matching import StateFinder, blanks_by_column, match_names
from pgmio.data.source import HEADING, TableSource, decimal_of, mark_of, marked
from pgmio.engines.inference.scoring import posteriors_of
from pgmio.model import Variable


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
) -> dict[str, Any]:
    """The table's columns, then each target's prediction and posterior, then `log_prob`."""
    batches, model = engine._batches, engine.model
    default = default_target(model)
    variables = [
        model.variables[name] for name in dict.fromkeys(targets or filter(None, [default]))
    ]
    source, encoder = batches.open(table, reading)
    filler = _Filler(batches, source) if fill else None
    predicted = {variable.name: np.zeros(len(variable.states), np.int64) for variable in variables}
    rows = impossible = first_impossible = 0
    with table_writer(out) as writer:
        for chunk, coded in batches.chunks(source, encoder):
            columns = {}
            for variable in variables:
                posteriors = posteriors_of(
                    batches.solver, coded.codes, batches.position(variable.name)
                )
                best = np.where(posteriors.any(axis=1), posteriors.argmax(axis=1), UNOBSERVED)
                columns.update(_target_columns(variable, best, posteriors))
                predicted[variable.name] += np.bincount(
                    best[best >= 0], minlength=len(variable.states)
                )
            log_p = batches.solver.log_prob(coded.codes)
            marks = log_p == -np.inf
            columns["log_prob"] = pa.array(log_p, mask=marks)
            if not impossible:
                first_impossible = rows + int(marks.argmax())
            impossible += int(marks.sum())
            given = chunk if filler is None else filler.fill(chunk, coded.codes)
            writer.write(_beside(given, columns, source.place, first=not rows))
            rows += len(log_p)
        if impossible:
            warn_of_impossible(source, impossible, first_impossible, "their results are left empty")
    counts = {
        v.name: dict(zip(v.states, predicted[v.name].tolist(), strict=True)) for v in variables
    }
    filled = {} if filler is None else {"filled_cells": filler.cells}
    return {
        "rows": rows,
        "impossible_rows": impossible,
        "unseen_cells": encoder.unseen_cells,
        "predicted": counts,
        **filled,
    }


def _target_columns(variable: Variable, best: Ints, posteriors: Floats) -> dict[str, pa.Array]:
    columns = {f"predicted({variable.name})": decode([variable], best[None]).column(0).chunk(0)}
    for state, p in zip(variable.states, posteriors.T, strict=True):
        columns[f"P({variable.name}={state})"] = pa.array(p, mask=best < 0)
    return columns


def _beside(
    chunk: pa.RecordBatch, columns: dict[str, pa.Array], place: str, first: bool
) -> pa.RecordBatch:
    """The chunk with the new columns after its own. One of its own that shares a name gives way."""
    fields, taken = list(chunk.schema), {*chunk.schema.names, *columns}
    clashes = [i for i, field in enumerate(fields) if field.name in columns]
    for i in clashes:
        name = fields[i].name
        while name in taken:
            name += " (input)"
        fields[i] = marked(fields[i].with_name(name), HEADING, name)
    if clashes and first:
        names = listing(chunk.schema.names[i] for i in clashes)
        events.warn("renamed-column", place, f'has {names} already, now marked "(input)"')
    fields += [pa.field(name, array.type) for name, array in columns.items()]
    return pa.RecordBatch.from_arrays([*chunk.columns, *columns.values()], schema=pa.schema(fields))


class _Filler:
    """Gives each row's empty cells their most probable joint state. Others stay as they came."""

    def __init__(self, batches: Batches, source: TableSource) -> None:
        self.cells = 0
        self._solver, self._read = batches.solver, source.read
        found = match_names(batches.model.variables, source.names)
        blanks = blanks_by_column(source.read, source.names)
        self._columns = [
            (v, found[name], StateFinder(variable, blanks[found[name]], source.read.fold_case))
            for v, (name, variable) in enumerate(batches.model.variables.items())
            if name in found
        ]

    def fill(self, chunk: pa.RecordBatch, codes: Ints) -> pa.RecordBatch:
        wanted = np.zeros(len(codes), bool)
        wanted[[v for v, _, _ in self._columns]] = True
        holes = np.flatnonzero((codes[wanted] == UNOBSERVED).any(axis=0))
        filled = codes.copy()
        if len(holes):
            filled[:, holes] = self._solver.complete(codes[:, holes], wanted)
        fields, arrays = list(chunk.schema), chunk.columns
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
            self.cells += int(empty.sum())
        return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))
