"""Parameters fitted to predict the class: DFE (Su et al. 2008), ELR (Greiner and Zhou 2002).

An empty cell of a variable without children drops out exactly. One that has children is first
filled with a draw from the model that counting gives.
"""

from collections.abc import Iterator
from itertools import islice
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats, Ints, sums_by
from pgmio.data.dataset import UNOBSERVED, Dataset
from pgmio.engines.inference.network import Families, families_of
from pgmio.engines.learning import class_kernels as kernels
from pgmio.engines.learning.completion import drawn_copies
from pgmio.engines.learning.parameters import Tables, as_network, fit_tables, normalised
from pgmio.engines.learning.splits import stratified_folds
from pgmio.engines.learning.structure.goal import Found
from pgmio.engines.learning.task import Task

PASSES = 4
_LEAST_SMOOTHING = 1e-9  # an unseen state must not zero every class
_MOST_REPEATED_ROWS = 5_000_000
_TUNING_FOLDS, _MOST_ELR_ITERATIONS, _ELR_PATIENCE = 5, 60, 8


class Layout(NamedTuple):
    """Where a network's parameters are, in one flat array whose first place is unused.

    strides: for each table, the step from one class's cell to the next; 0 if it has no class.
    row_of: each cell's row, numbered across all the tables. states: each row's number of cells.
    """

    families: Families
    target: int
    strides: Ints
    row_of: Ints
    states: Ints

    @classmethod
    def of(cls, cards: Ints, parents: Any, target: int) -> "Layout":
        families, strides = families_of(cards, parents), np.zeros(len(cards), np.int64)
        for v, own in enumerate(parents):
            family = [*own, v]
            if target in family:
                strides[v] = cards[family[family.index(target) + 1 :]].prod()
        states = np.concatenate([[1], cards.repeat(np.diff(families.table_at) // cards)])
        return cls(
            families, target, strides, np.arange(len(states), dtype=np.int32).repeat(states), states
        )

    def row_sums(self, flat: Floats) -> Floats:
        """For each cell, the sum of its row."""
        return sums_by(self.row_of, flat)[self.row_of]


class Cases(NamedTuple):
    """cells: rows x tables, the cell that the row would use in class 0, or 0 if it is empty."""

    cells: Ints
    classes: Ints
    weights: Floats

    @classmethod
    def of(cls, data: Dataset, layout: Layout, order: Ints | None = None) -> "Cases":
        """The rows in `order`, which is a permutation."""
        order = np.arange(len(data)) if order is None else order
        places, cells = np.empty_like(order), np.empty(data.codes.shape[::-1], np.int32)
        places[order] = np.arange(len(order))
        kernels.find_cells(data.codes, layout.families, layout.target, places, cells)
        return cls(cells, data.codes[layout.target, order].astype(np.int64), data.weights[order])

    def take(self, rows: Ints) -> "Cases":
        return Cases(self.cells[rows], self.classes[rows], self.weights[rows])


def fit(data: Dataset, found: Found, task: Task) -> tuple[Tables, dict[str, Any]]:
    options, parents = task.options, found.parents
    smoothing = max(options.smoothing or 0.0, _LEAST_SMOOTHING)
    inner = sorted({u for own in parents for u in own})
    if not data.complete and (data.codes[inner] == UNOBSERVED).any():
        tables = fit_tables(data, parents, found.order, smoothing, task)
        model = as_network(data.variables, parents, tables, found.order)
        codes = data.codes.copy()
        codes[inner] = drawn_copies(data, model, 1, options.seed, task).codes[inner]
        data = Dataset(data.variables, codes, data.weights)
    target = [variable.name for variable in data.variables].index(options.target or "")
    layout = Layout.of(data.cardinalities, parents, target)
    if options.estimate == "dfe":
        passes = options.passes or PASSES
        cases = shuffled(data, layout, task)
        *_, counts = islice(dfe_passes(cases, layout, smoothing, task), passes)
        flat, report = counts + smoothing, {"passes": passes}
    else:
        cases = Cases.of(data, layout)
        iterations = _cross_tuned(cases, layout, smoothing, task)
        *_, log_p = islice(elr_steps(cases, layout, smoothing, task), iterations + 1)
        flat, report = np.exp(log_p), {"iterations": iterations}

    def tables_of(values: Floats) -> list[Floats]:
        parts = np.split(values, layout.families.table_at[:-1])[1:]
        return [part.reshape(data.cardinalities[[*parents[v], v]]) for v, part in enumerate(parts)]

    return Tables(
        list(map(normalised, tables_of(flat))), tables_of(frequencies(cases, layout))
    ), report


def frequencies(cases: Cases, layout: Layout) -> Floats:
    counts = np.zeros(len(layout.row_of))
    kernels.add_frequencies(*cases, layout.strides, counts)
    return counts


def shuffled(data: Dataset, layout: Layout, task: Task) -> Cases:
    """The rows in a seeded order. A row that stands for several cases comes that many times."""
    if (
        len(data) < data.total <= _MOST_REPEATED_ROWS
        and (data.weights == data.weights.round()).all()
    ):
        rows = np.arange(len(data)).repeat(data.weights.astype(np.int64))
        data = Dataset(data.variables, data.codes.take(rows, axis=1), np.ones(len(rows)))
    return Cases.of(data, layout, task.generator().permutation(len(data)))


def dfe_passes(cases: Cases, layout: Layout, smoothing: float, task: Task) -> Iterator[Floats]:
    """The counts after each pass. Each row adds 1 - P(its class) to the cells that it matches."""
    counts, totals = (
        np.full(len(layout.row_of), smoothing),
        layout.states.astype(np.float64) * smoothing,
    )
    classes = int(layout.families.cards[layout.target])
    while True:
        kernels.dfe_pass(*cases, classes, layout.strides, layout.row_of, counts, totals)
        yield counts - smoothing
        if task.clock.is_up():
            return


def class_fit(cases: Cases, layout: Layout, log_p: Floats, excess: Floats) -> tuple[float, float]:
    """The conditional log-likelihood, and the weight of the rows that are classified wrongly."""
    classes = int(layout.families.cards[layout.target])
    return kernels.class_fit(*cases, classes, layout.strides, log_p, excess)


def log_softmax(beta: Floats, layout: Layout) -> Floats:
    firsts = np.cumsum(layout.states) - layout.states
    shifted = beta - np.maximum.reduceat(beta, firsts)[layout.row_of]
    return np.asarray(shifted - np.log(layout.row_sums(np.exp(shifted))))


def elr_gradient(cases: Cases, layout: Layout, log_p: Floats) -> tuple[float, Floats]:
    """The conditional log-likelihood, and its gradient in the softmax's parameters."""
    excess = np.zeros(len(log_p))
    value, _ = class_fit(cases, layout, log_p, excess)
    return value, excess - np.exp(log_p) * layout.row_sums(excess)


def elr_steps(cases: Cases, layout: Layout, smoothing: float, task: Task) -> Iterator[Floats]:
    """The log-parameters from counting, then after each Polak-Ribière conjugate gradient step."""
    from scipy.optimize import minimize_scalar

    log_p, nothing = (
        log_softmax(np.log(frequencies(cases, layout) + smoothing), layout),
        np.empty(0),
    )
    value, gradient = elr_gradient(cases, layout, log_p)
    direction, reach = gradient, 1.0
    while True:
        yield log_p
        longest = np.abs(direction).max()
        if task.clock.is_up() or longest < 1e-9 * cases.weights.mean():
            return

        def loss(step: float, at: Floats = log_p, towards: Floats = direction / longest) -> float:
            return -class_fit(cases, layout, log_softmax(at + step * towards, layout), nothing)[0]

        line = minimize_scalar(
            loss, bounds=(0, reach), method="bounded", options={"xatol": reach / 300}
        )
        if -line.fun <= value:
            return
        log_p, reach = (
            log_softmax(log_p + line.x * direction / longest, layout),
            min(6 * line.x, 4.0),
        )
        last, (value, gradient) = gradient, elr_gradient(cases, layout, log_p)
        direction = (
            gradient
            + max((gradient * (gradient - last)).sum() / (last * last).sum(), 0) * direction
        )
        if (direction * gradient).sum() <= 0:
            direction = gradient


def _cross_tuned(cases: Cases, layout: Layout, smoothing: float, task: Task) -> int:
    """The median, over inner folds, of the iteration with the least held-out error."""
    best, nothing = [], np.empty(0)
    folds = stratified_folds(
        cases.classes, min(_TUNING_FOLDS, len(cases.classes)), task.generator()
    )
    for i, (train, test) in enumerate(folds):
        events.progress("Tuning the number of ELR's iterations", i / len(folds))
        held_out, errors = cases.take(test), list[float]()
        for log_p in islice(
            elr_steps(cases.take(train), layout, smoothing, task), _MOST_ELR_ITERATIONS
        ):
            errors.append(class_fit(held_out, layout, log_p, nothing)[1])
            if len(errors) - np.argmin(errors) > _ELR_PATIENCE:
                break
        best.append(int(np.argmin(errors)))
    return median_low(best)
