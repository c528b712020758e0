"""EM for a latent-class model, with the components in vector lanes.

It has a kernel of its own, rather than the circuit's, because a row then costs only as much as its
cells that are not in their commonest state, and most tables have few of those.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.core.jit import kernel
from pgmio.core.machine import in_parallel
from pgmio.data.dataset import Dataset
from pgmio.data.partitions import Partitions
from pgmio.engines.inference.arithmetic import (
    exp_of,
    larger,
    largest_lane,
    lift,
    load,
    plus,
    store,
    times,
    to_float,
)
from pgmio.engines.inference.network import offsets
from pgmio.engines.inference.numbers import LANES, Numbers, allocate
from pgmio.engines.learning.bn.parameters import CONVERGED, MOST_ITERATIONS, normalised
from pgmio.engines.learning.rows import merged, sparse_rows, state_totals
from pgmio.engines.learning.task import Task

_TINY = 1e-300
_NEGLIGIBLE = 1e-12  # a row's share in sixteen components that is not worth counting
_CHUNK_WORK, _MOST_CHUNKS = 20_000_000, 8
_ROUND_TRIP_WORK = 3e7  # an iteration that is quicker than this is not worth sending to workers


class Mixture(NamedTuple):
    """weights: the components'. p: every variable's states x components."""

    weights: Floats
    p: Floats


class Expectation(NamedTuple):
    """entropy: of the rows' components, summed. sizes, counts: shaped like a mixture's fields.

    log_p: for each row; empty if the rows are on a cluster.
    """

    log_p: Floats
    log_likelihood: float
    entropy: float
    sizes: Floats
    counts: Floats


class Run(NamedTuple):
    """A mixture, what it expects, and after each iteration its log-likelihood plus log prior."""

    mixture: Mixture
    expected: Expectation
    objectives: list[float]

    @property
    def objective(self) -> float:
        return self.objectives[-1]


class MixtureRows:
    """A table's distinct rows. Each state has a column, then each variable's empty cell.

    share: how much of the table these rows are. `em` fits all of it, even from a sample.
    """

    def __init__(self, data: Dataset, merge: bool = True) -> None:
        self._elsewhere = data.elsewhere
        self.share = len(data) / data.elsewhere.rows if data.elsewhere else 1.0
        self.data = data = merged(data) if merge else data
        self.cards, self.state_at = data.cardinalities, offsets(data.cardinalities)
        totals, states = state_totals(data), self.state_at[-1]
        self.totals = np.concatenate([own[:-1] for own in totals])
        self.commonest: Ints = self.state_at[:-1] + np.array([own[:-1].argmax() for own in totals])
        column_of = [
            np.append(np.arange(*self.state_at[v : v + 2]), states + v) for v in range(len(totals))
        ]
        self.rows = sparse_rows(
            data.codes,
            [np.where(own == c, -1, own) for own, c in zip(column_of, self.commonest, strict=True)],
        )
        self.marginals = self.normalised(self.totals[:, None] + 0.5)

    def __getstate__(self) -> dict[str, Any]:
        """In another process, these rows stand for themselves alone."""
        return {**vars(self), "_elsewhere": None, "share": 1.0, "_partitions": None}

    @property
    def cases(self) -> float:
        """Of all the rows that `em` fits."""
        return (self._elsewhere or self.data).total

    @cached_property
    def _partitions(self) -> Partitions | None:
        return self._elsewhere.parts.derived(MixtureRows) if self._elsewhere else None

    def _expect_of_all(self, mixture: Mixture, threads: int) -> Expectation:
        far = self.share < 1 or self.work(len(mixture.weights)) > _ROUND_TRIP_WORK
        if far and (parts := self._partitions) is not None:
            return Expectation(np.empty(0), *parts.sum(_sums, mixture, parts.threads(threads)))
        return self.expect(mixture, threads)

    def work(self, components: int) -> float:
        """Roughly the nanoseconds of one iteration."""
        rows, lanes = len(self.data), -(-components // LANES) * LANES
        return (0.2 * len(self.rows.columns) + 1.5 * rows + 25 * len(self.totals)) * lanes + 1e5

    def normalised(self, weights: Floats) -> Floats:
        """`weights` (states x components), made to sum to 1 for each variable."""
        weights = np.maximum(weights, _TINY)
        return weights / np.add.reduceat(weights, self.state_at[:-1]).repeat(self.cards, axis=0)

    def expect(self, mixture: Mixture, threads: int, counting: bool = True) -> Expectation:
        size, states, rows = len(mixture.weights), len(self.totals), len(self.data)
        blocks, log_p = -(-size // LANES), np.log(np.maximum(mixture.p, _TINY))
        usual = log_p[self.commonest]
        numbers, table = _lanes(states + len(usual) + 1, blocks)
        table[:states, :size], table[states:-1, :size] = (
            log_p - usual.repeat(self.cards, axis=0),
            -usual,
        )
        table[-1], table[-1, :size] = (
            -1e30,
            np.log(np.maximum(mixture.weights, _TINY)) + usual.sum(axis=0),
        )
        row_log_p = np.empty(rows)

        def work(part: slice) -> tuple[float, Floats]:
            sums, as_floats = _lanes(len(table) * counting, blocks)
            start, weights = self.rows.start[part.start : part.stop + 1], self.data.weights[part]
            scores = allocate(blocks, LANES)
            return _expect(
                start, self.rows.columns, weights, numbers, scores, row_log_p[part], sums
            ), as_floats

        chunks = min(
            2 ** int(math.log2(1 + self.work(size) / _CHUNK_WORK * 8)),
            _MOST_CHUNKS if rows > 50_000 else 2,
        )
        ends = np.linspace(0, rows, chunks + 1).astype(int).tolist()
        entropies, parts = zip(*in_parallel(work, map(slice, ends, ends[1:]), threads), strict=True)
        log_likelihood = float((row_log_p * self.data.weights).sum())
        if not counting:
            return Expectation(row_log_p, log_likelihood, sum(entropies), np.empty(0), np.empty(0))
        sums = sum(parts[1:], parts[0])[:, :size]
        counts, others = sums[:states], np.add.reduceat(sums[:states], self.state_at[:-1])
        counts[self.commonest] = np.maximum(sums[-1] - sums[states:-1] - others, 0)
        return Expectation(row_log_p, log_likelihood, sum(entropies), sums[-1], counts)

    def maximise(self, expected: Expectation, smoothing: float) -> Mixture:
        return Mixture(normalised(expected.sizes), self.normalised(expected.counts + smoothing))

    def em(
        self,
        mixture: Mixture,
        smoothing: float,
        task: Task,
        iterations: int = MOST_ITERATIONS,
        converged: float = CONVERGED,
    ) -> Run:
        """At least one iteration, so that the result is fitted and smoothed."""
        objectives: list[float] = []
        while True:
            expected = self._expect_of_all(mixture, task.resources.threads)
            log_prior = smoothing * np.log(np.maximum(mixture.p, _TINY)).sum()
            objectives.append(expected.log_likelihood + float(log_prior))
            if len(objectives) > 1:
                settled = objectives[-1] - objectives[-2] < converged * self.cases
                if settled or len(objectives) > iterations or task.clock.is_up():
                    return Run(mixture, expected, objectives)
            mixture = self.maximise(expected, smoothing)


def _sums(rows: MixtureRows, mixture: Mixture, threads: int) -> tuple[Any, ...]:
    return rows.expect(mixture, threads)[1:]


def _lanes(rows: int, blocks: int) -> tuple[Numbers, Floats]:
    """Zeros, as numbers for a kernel and as the same memory in rows of floats."""
    numbers = allocate(rows * blocks, LANES)
    floats = numbers.view(np.float64).reshape(rows, blocks * LANES)
    floats[:] = 0
    return numbers, floats


@kernel
def _expect(
    start: Ints,
    columns: Ints,
    weights: Floats,
    table: Numbers,
    scores: Numbers,
    log_p: Floats,
    sums: Numbers,
) -> float:
    """`table` has, for each column, how it changes each component's log-probability; and last,
    the log-probability of a row of commonest states. `sums` is laid out alike, or is empty.
    """
    blocks, entropy = len(scores), 0.0
    last = len(table) - blocks
    for row in range(len(weights)):
        first, end, top = np.uint64(start[row]), np.uint64(start[row + 1]), lift(table, -np.inf)
        for b in range(blocks):
            score = load(table, last + b)
            for k in range(first, end):
                score = plus(score, load(table, columns[k] * blocks + b))
            store(scores, b, score)
            top = larger(top, score)
        peak, whole, moment = largest_lane(top), lift(table, 0.0), lift(table, 0.0)
        for b in range(blocks):
            below = plus(load(scores, b), lift(table, -peak))
            share = exp_of(below)
            store(scores, b, share)
            whole, moment = plus(whole, share), plus(moment, times(share, below))
        total = to_float(whole)
        log_p[row] = peak + math.log(total)
        entropy += weights[row] * (log_p[row] - peak - to_float(moment) / total)
        for b in range(blocks if len(sums) else 0):
            if to_float(load(scores, b)) > _NEGLIGIBLE:
                share = times(load(scores, b), lift(table, weights[row] / total))
                store(sums, last + b, plus(load(sums, last + b), share))
                for k in range(first, end):
                    at = columns[k] * blocks + b
                    store(sums, at, plus(load(sums, at), share))
    return entropy
