"""The tables that the command line writes: predictions beside their rows, and samples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pgmio.api.batches import Batches, warn_of_impossible
from pgmio.api.engine import Engine
from pgmio.api.evidence import Given
from pgmio.api.files import PathLike
from pgmio.api.tables import table_writer
from pgmio.core import events
from pgmio.core.arrays import Floats, Ints
from pgmio.core.text import listing, plural
from pgmio.data import arrays
from pgmio.data.encoder import Encoded, Encoder, decode
from pgmio.data.readers.source import HEADING, decimal_of, mark_of, with_mark
from pgmio.data.writers import as_lines
from pgmio.engines.inference.solver import Solver
from pgmio.model import Variable
from pgmio.model.bayes_net import default_target
from pgmio.model.states import UNOBSERVED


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
    unseen_cells: bool = False,
) -> dict[str, Any]:
    """The table's columns, then each target's prediction and posterior, then `log_prob`."""
    batches, model = engine._batches, engine.model
    names = dict.fromkeys(targets or filter(None, [default_target(model)]))
    variables = [model.variables[name] for name in names]
    predicted = {variable.name: np.zeros(len(variable.states), np.int64) for variable in variables}
    counts, first_impossible = Counter[str](), 0
    with batches.open(table, reading, scheduler) as scan, table_writer(out) as writer:
        place = scan.source.place
        job = _Job(
            batches, variables, scan.encoder if fill else None, unseen_cells, writer.separator
        )
        for part in scan.run(_predict, job):
            if part.renamed and not counts["rows"]:
                message = f'has {listing(part.renamed)} already, now marked "(input)"'
                events.warn("renamed-column", place, message)
            writer.write(part.output)
            for total, more in zip(predicted.values(), part.predicted, strict=True):
                total += more
            if not counts["impossible"]:
                first_impossible = counts["rows"] + part.first_impossible
            counts.update(part.counts)
        if counts["impossible"]:
            warn_of_impossible(
                place, counts["impossible"], first_impossible, "their results are left empty"
            )
        if counts["approximated"]:
            message = (
                f"for {plural(counts['approximated'], 'row')}, summing out the variables with no "
                "column is too costly, so the cells come from the most probable state of all "
                "the variables"
            )
            events.warn("approximate-fill", place, message)
    return {
        "rows": counts["rows"],
        "impossible_rows": counts["impossible"],
        "unseen_cells": scan.unseen_cells,
        "predicted": {
            v.name: dict(zip(v.states, predicted[v.name].tolist(), strict=True)) for v in variables
        },
        **({"filled_cells": counts["filled"]} if fill else {}),
    }


class _Job(NamedTuple):
    """With a `separator`, the output is made into text where it is worked out."""

    batches: Batches
    variables: list[Variable]
    filling: Encoder | None
    unseen_cells: bool
    separator: str | None


class _Predictions(NamedTuple):
    """One partition's output and its counts. `predicted` has each target's rows by state."""

    output: Any
    counts: dict[str, int]
    predicted: list[Ints]
    first_impossible: int
    renamed: list[str]


def _predict(encoded: Encoded, job: _Job) -> _Predictions:
    solver, table, codes, columns, predicted = (
        job.batches.solver,
        encoded.table,
        encoded.data.codes,
        {},
        [],
    )
    for variable in job.variables:
        posteriors = solver.predict(codes, job.batches.position(variable.name))
        best = np.where(posteriors.any(axis=1), posteriors.argmax(axis=1), UNOBSERVED)
        columns.update(_target_columns(variable, best, posteriors))
        predicted.append(np.bincount(best[best >= 0], minlength=len(variable.states)))
    log_p = solver.log_prob(codes)
    impossible = log_p == -np.inf
    columns["log_prob"] = arrays.from_numpy(log_p, ~impossible)
    if job.unseen_cells:
        columns["unseen_cells"] = arrays.from_numpy(encoded.unseen)
    counts = {"rows": len(log_p), "impossible": int(impossible.sum())}
    if job.filling is not None:
        table, counts["filled"], counts["approximated"] = _fill(table, codes, job.filling, solver)
    output = _append_columns(table, columns)
    output = output if job.separator is None else as_lines(output, job.separator)
    renamed = [name for name in table.column_names if name in columns]
    return _Predictions(output, counts, predicted, int(impossible.argmax()), renamed)


def _target_columns(variable: Variable, best: Ints, posteriors: Floats) -> dict[str, pa.Array]:
    columns = {f"predicted({variable.name})": decode([variable], best[None]).column(0)}
    for state, p in zip(variable.states, posteriors.T, strict=True):
        columns[f"P({variable.name}={state})"] = arrays.from_numpy(p, best >= 0)
    return columns


def _append_columns(table: pa.Table, columns: dict[str, pa.Array]) -> pa.Table:
    """A column of the table's that has the name of a new one is renamed."""
    fields, taken = list(table.schema), {*table.column_names, *columns}
    for i, name in enumerate(table.column_names):
        if name in columns:
            while name in taken:
                name += " (input)"
            fields[i] = with_mark(fields[i].with_name(name), HEADING, name)
    fields += [pa.field(name, array.type) for name, array in columns.items()]
    return pa.Table.from_arrays([*table.columns, *columns.values()], schema=pa.schema(fields))


def _fill(
    table: pa.Table, codes: Ints, encoder: Encoder, solver: Solver
) -> tuple[pa.Table, int, int]:
    """Give each row's empty cells their most probable joint state. Others stay as they came.

    Returns the table, how many cells were filled, and in how many rows only approximately.
    """
    import pyarrow.compute as pc

    wanted = np.isin(np.arange(len(codes)), list(encoder.columns))
    incomplete = np.flatnonzero((codes[wanted] == UNOBSERVED).any(axis=0))
    filled, approximated = codes.copy(), 0
    if len(incomplete):
        filled[:, incomplete], approximated = solver.impute(codes[:, incomplete], wanted)
    fields, columns, cells = list(table.schema), table.columns, 0
    for v, (at, column_encoder) in encoder.columns.items():
        # A value that the model does not know is unobserved too, but it is not ours to replace.
        given = np.empty_like(filled[v])
        column_encoder.encode(columns[at], decimal_of(fields[at], encoder.decimal), given)
        empty = (given == UNOBSERVED) & (filled[v] != UNOBSERVED)
        states = arrays.from_texts(column_encoder.variable.states).take(
            arrays.from_numpy(np.maximum(filled[v], 0))
        )
        columns[at] = pc.if_else(
            arrays.from_numpy(empty), states, arrays.as_text(arrays.as_array(columns[at]))
        )
        heading, fields[at] = (
            mark_of(fields[at], HEADING),
            pa.field(fields[at].name, columns[at].type),
        )
        if heading is not None:
            fields[at] = with_mark(fields[at], HEADING, heading)
        cells += int(empty.sum())
    return pa.Table.from_arrays(columns, schema=pa.schema(fields)), cells, approximated
