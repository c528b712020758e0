"""Which rows are the cases of a latent class analysis: those that answer at least one item.

A row without any answer has likelihood 1 under every model, so it changes no estimate. Counting it
would still raise N in the information criteria, and lower the entropy.
"""

from dataclasses import replace

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Flags
from pgmio.core.errors import DataError
from pgmio.core.text import plural
from pgmio.data.dataset import UNOBSERVED, Dataset, TrainingSet


def has_answer(items: Dataset) -> Flags:
    """For each row, whether any of its cells is observed."""
    return np.asarray(items.codes.max(axis=0) > UNOBSERVED)


def keep_rows(data: Dataset, kept: Flags) -> Dataset:
    """These rows alone, with sampling weights scaled to a mean of 1 again."""
    rows = data.take(np.flatnonzero(kept))
    return rows if data.design_effect is None else rows.as_respondents()


def report_empty_rows(rows: int, answered: int) -> None:
    """Note the rows that answer no item. It is an error if none is left."""
    if not answered:
        raise DataError("every item is empty in every row", code="no-rows")
    if answered < rows:
        message = f"left out {plural(rows - answered, 'row')} in which every item is empty"
        events.note("no-items", "", message)


def drop_empty_rows(training: TrainingSet) -> TrainingSet:
    """Leave out the rows that answer no item, both here and on any workers."""
    items, table = training
    if table.complete:
        return training
    rows, total, squares, incomplete = table.sum(_answered_totals)
    report_empty_rows(table.rows, rows)
    if rows == table.rows:
        return training
    if len(items) == table.rows:
        return keep_rows(items, has_answer(items)).whole()
    is_sampled = items.design_effect is not None
    scaling = (rows / total, rows * squares / total**2) if is_sampled else (1.0, None)
    table = table.map(_answered_rows, *scaling)
    table = table._replace(rows=rows, total=total * scaling[0], complete=not incomplete)
    return TrainingSet(_answered_rows(items, *scaling), table)


def _answered_totals(items: Dataset) -> tuple[int, float, float, bool]:
    """The rows with an answer, their weights and squared weights, and whether any has a gap."""
    kept = has_answer(items)
    weights, has_gap = items.weights[kept], items.codes.min(axis=0)[kept] == UNOBSERVED
    return len(weights), float(weights.sum()), float(np.square(weights).sum()), bool(has_gap.any())


def _answered_rows(items: Dataset, scale: float, design_effect: float | None) -> Dataset:
    rows = items.take(np.flatnonzero(has_answer(items)))
    return replace(rows, weights=rows.weights * scale, design_effect=design_effect)
