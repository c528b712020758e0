"""Rows as DFE and ELR see them: by the parameters that each would use in each class.

An empty cell of a variable without children drops out of its row. A row with any other empty cell
is *open*: it has no single cell in some table, so inference sums over the possibilities.
"""

from collections.abc import Sequence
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
from pgmio.engines.learning.bn.search.goal import Parents

_MOST_ROWS_WRITTEN_OUT, _MOST_CELLS_WRITTEN_OUT = 5e6, 1e8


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
        for v, own in enumerate(parents):
            family = [*own, v]
            if target in family:
                strides[v] = cards[family[family.index(target) + 1 :]].prod()
        states = np.concatenate([[1], cards.repeat(np.diff(families.table_at) // cards)])
        row_of = np.arange(len(states), dtype=np.int32).repeat(states)
        inner = sorted({u for own in parents for u in own} - {target})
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

    def open_rows(self, data: Dataset) -> Flags:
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
    """The rows in `order`, a permutation: the open ones as they came, and the others as `cases`.

    guide: the parameters that counting gives, without zeros. They share an open row out among the
        cells that it may match, and are not needed if no row is open.
    """

    def __init__(
        self, data: Dataset, order: Ints, layout: Layout, guide: Floats, resources: Resources
    ) -> None:
        self.layout, self._guide, self._resources = layout, guide, resources
        is_open = layout.open_rows(data)
        self.open = data.take(order[is_open[order]] if is_open.any() else order[:0])
        if len(self.open):
            data = data.take(order[~is_open[order]])
            order = np.arange(len(data))
        cells = np.empty(data.codes.shape[::-1], np.int32)
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        kernels.find_cells(data.codes, layout.families, layout.target, places, cells)
        classes = data.codes[layout.target].take(order).astype(np.int32)
        self.cases = Cases(cells, classes, data.weights.take(order))
        self._without_class = self.open.codes.copy()
        self._without_class[layout.target] = UNOBSERVED

    def frequencies(self) -> Floats:
        """What counting adds to each cell."""
        counts = self.open_counts(self.open.weights)
        kernels.add_frequencies(*self.cases, self.layout.strides, counts)
        return counts

    def open_counts(self, weights: Floats, part: slice = slice(None)) -> Floats:
        """What counting adds to each cell for these open rows, if they have these weights."""
        if not len(weights):
            return np.zeros(len(self.layout.row_of))
        codes = self.open.codes[:, part]
        return self._solver.expected_counts(codes, weights, self._guide, every_table=False)[1]

    def open_posteriors(self, parameters: Floats, part: slice = slice(None)) -> Floats:
        """Rows x classes."""
        return self._solver.predict(self.open.codes[:, part], self.layout.target, parameters)

    def errors(self, log_p: Floats) -> float:
        """The weight of the rows that are classified wrongly."""
        wrong = self._fit_of_cases(log_p, np.empty(0))[1]
        if len(self.open):
            best = self.open_posteriors(np.exp(log_p)).argmax(axis=1)
            wrong += self.open.weights[best != self.open.codes[self.layout.target]].sum()
        return wrong

    def conditional(self, log_p: Floats) -> tuple[float, Floats]:
        """The conditional log-likelihood, and each cell's count with the class less without it."""
        excess = np.zeros(len(log_p))
        value = self._fit_of_cases(log_p, excess)[0]
        if len(self.open):
            weights, parameters = self.open.weights, np.exp(log_p)
            for sign, codes in ((1, self.open.codes), (-1, self._without_class)):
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


def written_out(data: Dataset) -> Dataset:
    """A row of weight w as ceil(w) equal rows; as fewer and heavier ones if those would not fit."""
    room = min(_MOST_ROWS_WRITTEN_OUT, _MOST_CELLS_WRITTEN_OUT / len(data.variables))
    copies = np.ceil(data.weights / max(data.total / max(room, len(data)), 1)).astype(np.int64)
    if (copies == 1).all():
        return data
    rows = np.arange(len(data)).repeat(copies)
    return Dataset(data.variables, data.codes.take(rows, axis=1), data.weights[rows] / copies[rows])


def order_by_content(data: Dataset) -> Ints:
    """An order that depends on what the rows hold, and not on where they stand in the table."""
    factors = np.random.default_rng(0).integers(2**64, size=len(data.variables), dtype=np.uint64)
    hashes = data.weights.view(np.uint64).copy()
    add_hashes(data.codes, factors, hashes)
    return np.argsort(hashes)
