"""Rows as DFE and ELR see them: by the parameters that each would use in each class.

An empty cell of a variable without children drops out of its row. A row with any other empty cell
is *incomplete*: it has no single cell in some table, so inference sums over the possibilities.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Flags, Floats, Ints, sums_by
from pgmio.data.dataset import UNOBSERVED, Dataset
from pgmio.engines.inference.factor_graph import FactorGraph, Families, families_of
from pgmio.engines.inference.resources import Resources
from pgmio.engines.inference.solver import Solver
from pgmio.engines.kernels import classifier as kernels
from pgmio.engines.kernels.counting import add_hashes
from pgmio.engines.learning.structure.objective import Parents

_MOST_ROWS_EXPANDED, _MOST_CELLS_EXPANDED = 5e6, 1e8


class Layout(NamedTuple):
    """Where a network's parameters are, in one flat array whose first place is no table's.

    strides: for each table, the step from one class's cell to the next; 0 if it has no class.
    row_of: each cell's row, numbered across all the tables. states: each row's number of cells.
    inner: the variables that have children, other than the target.
    """

    families: Families
    target: int
    strides: Ints
    row_of: Ints
    states: Ints
    inner: Sequence[int]

    @classmethod
    def of(cls, cards: Ints, parents: Parents, target: int) -> "Layout":
        families, strides = families_of(cards, parents), np.zeros(len(cards), np.int64)
        for v, parent_set in enumerate(parents):
            family = [*parent_set, v]
            if target in family:
                strides[v] = cards[family[family.index(target) + 1 :]].prod()
        states = np.concatenate([[1], cards.repeat(np.diff(families.table_at) // cards)])
        row_of = np.arange(len(states), dtype=np.int32).repeat(states)
        inner = sorted({u for parent_set in parents for u in parent_set} - {target})
        return cls(families, target, strides, row_of, states, inner)

    @property
    def classes(self) -> int:
        return int(self.families.cards[self.target])

    def row_sums(self, flat: Floats) -> Floats:
        """For each cell, the sum of its row."""
        return sums_by(self.row_of, flat)[self.row_of]

    def tables(self, flat: Floats) -> list[Floats]:
        """Each with an axis for each parent, then one for its variable."""
        cards, start, members, table_at = self.families
        shapes = np.split(cards[members], start[1:-1])
        parts = np.split(flat, table_at[:-1])[1:]
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def incomplete_rows(self, data: Dataset) -> Flags:
        found = np.zeros(len(data), bool)
        for v in self.inner:
            found |= data.codes[v] == UNOBSERVED
        return found


class Cases(NamedTuple):
    """cells: rows x tables, the cell that the row would use in class 0, or 0 if it is empty."""

    cells: Ints
    classes: Ints
    weights: Floats

    def part(self, start: int, stop: int) -> "Cases":
        return Cases(self.cells[start:stop], self.classes[start:stop], self.weights[start:stop])


class ClassRows:
    """The rows in `order`, a permutation: incomplete ones as they came, and others as `cases`.

    guide: the parameters that counting gives, without zeros. They divide an incomplete row among
        the cells that it may match, and are not needed if there is no such row.
    """

    def __init__(
        self, data: Dataset, order: Ints, layout: Layout, guide: Floats, resources: Resources
    ) -> None:
        self.layout, self._guide, self._resources = layout, guide, resources
        is_incomplete = layout.incomplete_rows(data)
        self.incomplete = data.take(
            order[is_incomplete[order]] if is_incomplete.any() else order[:0]
        )
        if len(self.incomplete):
            data = data.take(order[~is_incomplete[order]])
            order = np.arange(len(data))
        cells = np.empty(data.codes.shape[::-1], np.int32)
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        kernels.find_cells(data.codes, layout.families, layout.target, places, cells)
        classes = data.codes[layout.target].take(order).astype(np.int32)
        self.cases = Cases(cells, classes, data.weights.take(order))
        self._without_class = self.incomplete.codes.copy()
        self._without_class[layout.target] = UNOBSERVED

    def frequencies(self) -> Floats:
        """What counting adds to each cell."""
        counts = self.incomplete_counts(self.incomplete.weights)
        kernels.add_frequencies(*self.cases, self.layout.strides, counts)
        return counts

    def incomplete_counts(self, weights: Floats, part: slice = slice(None)) -> Floats:
        """What counting adds to each cell for these incomplete rows, if they have these weights."""
        if not len(weights):
            return np.zeros(len(self.layout.row_of))
        codes = self.incomplete.codes[:, part]
        return self._solver.expected_counts(codes, weights, self._guide, every_table=False)[1]

    def incomplete_posteriors(self, parameters: Floats, part: slice = slice(None)) -> Floats:
        """Rows x classes."""
        return self._solver.predict(self.incomplete.codes[:, part], self.layout.target, parameters)

    def errors(self, log_p: Floats) -> float:
        """The weight of the rows that are classified wrongly."""
        wrong = self._fit_of_cases(log_p, np.empty(0))[1]
        if len(self.incomplete):
            best = self.incomplete_posteriors(np.exp(log_p)).argmax(axis=1)
            wrong += self.incomplete.weights[
                best != self.incomplete.codes[self.layout.target]
            ].sum()
        return wrong

    def conditional(self, log_p: Floats) -> tuple[float, Floats]:
        """The conditional log-likelihood, and each cell's count with the class less without it."""
        excess = np.zeros(len(log_p))
        value = self._fit_of_cases(log_p, excess)[0]
        if len(self.incomplete):
            weights, parameters = self.incomplete.weights, np.exp(log_p)
            for sign, codes in ((1, self.incomplete.codes), (-1, self._without_class)):
                of_rows, counts = self._solver.expected_counts(codes, weights, parameters)
                value += sign * float((of_rows * weights).sum())
                excess += sign * counts
        return value, excess

    def _fit_of_cases(self, log_p: Floats, excess: Floats) -> tuple[float, float]:
        layout = self.layout
        return kernels.conditional_likelihood(
            *self.cases, layout.classes, layout.strides, log_p, excess
        )

    @cached_property
    def _solver(self) -> Solver:
        return Solver(FactorGraph(self.layout.families, self._guide), self._resources)


def expand_counts(data: Dataset) -> Dataset:
    """A row of weight w as ceil(w) equal rows; as fewer and heavier ones if those would not fit.

    A row with a sampling weight is one respondent, and stays one row.
    """
    if data.design_effect is not None:
        return data
    room = min(_MOST_ROWS_EXPANDED, _MOST_CELLS_EXPANDED / len(data.variables))
    copies = np.ceil(data.weights / max(data.total / max(room, len(data)), 1)).astype(np.int64)
    if (copies == 1).all():
        return data
    rows = np.arange(len(data)).repeat(copies)
    return replace(data, weights=data.weights / copies.clip(1)).take(rows)


def order_by_content(data: Dataset) -> Ints:
    """An order that depends on what the rows hold, and not on where they stand in the table."""
    factors = np.random.default_rng(0).integers(2**64, size=len(data.variables), dtype=np.uint64)
    hashes = data.weights.view(np.uint64).copy()
    add_hashes(data.codes, factors, hashes)
    return np.argsort(hashes)
