"""The features of an attribute's states, by which a regression shares strength between states.

A nominal attribute has a feature for each state. A number has a linear term, a few cosines of its
rank, and a step at each cut that MDL finds, so that a ridge prefers smooth effects but allows a
threshold.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmio.core import cells
from pgmio.core.arrays import Floats, Ints, offsets, sums_by
from pgmio.data.dataset import Dataset
from pgmio.data.fitting.column import MOST_NUMBER_STATES
from pgmio.data.fitting.discretize import mdl_starts
from pgmio.engines.kernels import softmax as kernels
from pgmio.engines.learning.model_selection import draw_rows
from pgmio.engines.learning.scores import weight_scale
from pgmio.model import Variable

Singles = NDArray[np.float32]

LANES = 8  # the kernels take scores in blocks of so many
UNUSED = -1e4  # the intercept of a score that only fills a block
_MOST_SCORES = 1_000_000  # rows x components

# The scales of a number's features, where that of a nominal attribute's is 1. A number with few
# values is not binned, and may be a code, so each of its states has a feature of its own too.
_LINEAR, _COSINE, _STEP, _ONE_HOT = 0.7, 0.5, 0.7, 0.5
_FARTHEST, _COSINES = 4.0, 6  # the linear term is clipped at so many standard deviations


class Rows(NamedTuple):
    """cells: rows x variables, each cell's state as `Features` numbers them. weights: cases."""

    cells: NDArray[np.int32]
    classes: NDArray[np.int32]
    weights: Floats

    def with_weights(self, weights: Floats) -> "Rows":
        """Rows of no weight are left out."""
        kept = np.flatnonzero(weights > 0)
        return Rows(self.cells[kept], self.classes[kept], weights[kept])

    def draw(self, count: int, rng: "np.random.Generator") -> tuple[Ints, Floats]:
        """How often each row is drawn, and the weight that it then stands for.

        A rare class gets more than its share of the draws, and each of them weighs less.
        """
        boost = sums_by(self.classes, self.weights)[self.classes] ** -0.5
        drawn = np.bincount(draw_rows(self.weights * boost, count, rng), minlength=len(boost))
        return drawn, drawn / boost * ((self.weights * boost).sum() / count)

    def few(self, components: int, rng: "np.random.Generator") -> "Rows":
        """A sample whose scores can be held at once."""
        room = max(_MOST_SCORES // components, 1_000)
        return self if len(self.weights) <= room else self.with_weights(self.draw(room, rng)[1])


class Features(NamedTuple):
    """A sparse matrix of states x features, whose columns are centred as they are used.

    state_at: where each variable's states begin. The first variable is the intercept, with one
        state and one feature. Every other is an attribute, with a last state for an empty cell.
    entry_at: state s has the entries from `entry_at[s]` to `entry_at[s + 1]`.
    shares: each state's share of the cases that observe its attribute; 0 for the intercept.
    """

    state_at: Ints
    entry_at: Ints
    columns: NDArray[np.int32]
    values: Singles
    shares: Singles
    size: int

    def table(self, coefficients: Singles) -> Singles:
        """States x scores: what each state adds to each score."""
        table = np.empty((len(self.shares), coefficients.shape[1]), np.float32)
        kernels.fill_table(self, coefficients, table)
        return table

    def variances(self) -> Floats:
        """Each feature's, and 1 for the intercept."""
        shares, values = self.shares.repeat(np.diff(self.entry_at)), self.values.astype(float)
        mean, square = (sums_by(self.columns, shares * values**k, self.size) for k in (1, 2))
        return np.concatenate([[1], (square - mean**2)[1:].clip(0)])

    def scaled(self, variances: Floats) -> "Features":
        """So that a ridge gives each attribute's coefficients this multiple of its variance."""
        scales = np.sqrt(np.append(1, variances)).repeat(np.diff(self.entry_at[self.state_at]))
        return self._replace(values=(self.values * scales).astype(np.float32))


class Scores(NamedTuple):
    """A fitted model. table: states x components. classes: each component's, in ascending order."""

    table: Floats
    classes: Ints

    def of(self, rows: Rows) -> Floats:
        """Rows x components."""
        width = len(self.classes)
        table = np.zeros((len(self.table), width + -width % LANES), np.float32)
        table[:, :width] = self.table
        scores = np.empty((len(rows.cells), table.shape[1]), np.float32)
        kernels.fill_scores(rows.cells, table, scores)
        return scores[:, :width].astype(np.float64)

    def posteriors(self, rows: Rows) -> Floats:
        """Rows x components."""
        scores = self.of(rows)
        p = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(p / p.sum(axis=1, keepdims=True))


def state_offsets(attributes: Sequence[Variable]) -> Ints:
    return offsets([1, *(len(variable.states) + 1 for variable in attributes)])


def rows_of(data: Dataset) -> Rows:
    """The last variable is the class."""
    state_at = state_offsets(data.variables[:-1])
    found = np.zeros(data.codes.shape, np.int32)
    for v, codes in enumerate(data.codes[:-1], 1):  # the code of an empty cell picks the last state
        found[v] = np.arange(state_at[v], state_at[v + 1], dtype=np.int32)[codes]
    classes = data.codes[-1].astype(np.int32)
    return Rows(np.ascontiguousarray(found.T), classes, data.weights * weight_scale(data))


def class_counts(rows: Rows, states: int, classes: int) -> Floats:
    """States x classes."""
    counts = np.zeros((states, classes))
    kernels.add_class_counts(*rows, counts)
    return counts


def features_for(attributes: Sequence[Variable], counts: Floats) -> Features:
    """Before they are scaled by relevance. `counts` is states x classes."""
    state_at = state_offsets(attributes)
    parts: list[tuple[Ints, Ints, Floats]] = [(np.zeros(1, int), np.zeros(1, int), np.ones(1))]
    shares, size = np.zeros(len(counts), np.float32), 1
    for variable, first, empty in zip(attributes, state_at[1:-1], state_at[2:] - 1, strict=True):
        totals = counts[first:empty].sum(axis=1)
        share = totals / totals.sum() if totals.any() else np.full(len(totals), 1 / len(totals))
        states, columns, values = _entries(variable, counts[first:empty], share)
        parts.append((first + states, size + columns, values))
        # An empty cell has the mean of every feature, so that it adds nothing.
        means = sums_by(columns, values * share[states])
        parts.append((np.full(len(means), empty), size + np.arange(len(means)), means))
        shares[first:empty], size = share, size + len(means)
    states, columns, values = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    entry_at = offsets(np.bincount(states, minlength=len(counts)))
    return Features(
        state_at, entry_at, columns.astype(np.int32), values.astype(np.float32), shares, size
    )


def _entries(variable: Variable, counts: Floats, shares: Floats) -> tuple[Ints, Ints, Floats]:
    """The state, feature and value of each entry, by state. `counts` is states x classes."""
    numbers, count = _numbers_of(variable), len(shares)
    if numbers is None or not shares[: len(numbers)].any():
        return np.arange(count), np.arange(count), np.ones(count)
    measured = len(numbers)
    smooth = _smooth_features(numbers, counts[:measured], shares[:measured])
    one_hot = np.zeros((count, count - measured)) if variable.cuts else _ONE_HOT * np.eye(count)
    one_hot[measured:, -1:] = 1  # the state that stands for an empty cell, if there is one
    matrix = np.hstack(
        [np.vstack([smooth, np.zeros((count - measured, smooth.shape[1]))]), one_hot]
    )
    states, columns = np.nonzero(matrix)
    return states, columns, matrix[states, columns]


def _numbers_of(variable: Variable) -> Floats | None:
    """A number for each state but that of an empty cell, if there are at least three in order."""
    states = variable.states[: len(variable.states) - (variable.missing is not None)]
    if len(states) < 3:
        return None
    if variable.cuts is not None:
        cuts = _from_0_to_1(np.array(variable.cuts))
        edges = np.concatenate([[2 * cuts[0] - cuts[1]], cuts, [2 * cuts[-1] - cuts[-2]]])
        return np.asarray((edges[:-1] + edges[1:]) / 2)
    numbers = np.array([cells.number(state) for state in states[: MOST_NUMBER_STATES + 1]])
    if len(numbers) > MOST_NUMBER_STATES or not np.isfinite(numbers).all():
        return None
    return _from_0_to_1(numbers) if (numbers[1:] > numbers[:-1]).all() else None


def _from_0_to_1(ascending: Floats) -> Floats:
    """So that no square overflows, whatever the unit."""
    rises = np.ldexp(ascending, -np.frexp(np.abs(ascending).max())[1])
    rises -= rises[0]
    return np.asarray(rises / rises[-1])


def _smooth_features(numbers: Floats, counts: Floats, shares: Floats) -> Floats:
    """States x features, each with a mean of 0."""
    shares = shares / shares.sum()
    centred = numbers - (shares * numbers).sum()
    spread = math.sqrt((shares * centred**2).sum()) or 1.0
    ranks, waves = np.cumsum(shares) - shares / 2, np.arange(1, min(_COSINES + 1, len(numbers)))
    states, classes = np.nonzero(counts)
    starts = mdl_starts(states, classes, counts[states, classes])
    matrix = np.column_stack(
        [
            _LINEAR * (centred / spread).clip(-_FARTHEST, _FARTHEST),
            _COSINE * np.cos(np.pi * np.outer(ranks, waves)) / waves,
            _STEP * (np.arange(len(numbers))[:, None] >= np.array(starts)),
        ]
    )
    return np.asarray(matrix - (shares[:, None] * matrix).sum(axis=0))
