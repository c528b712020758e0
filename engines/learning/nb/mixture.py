"""EM for a latent-class model, with the components in vector lanes.

It has a kernel of its own, rather than the circuit's, because a row then costs only as much as its
cells that are not in their commonest state, and most tables have few of those.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pgmio.core.arrays import Floats, Ints, offsets
from pgmio.core.machine import in_parallel
from pgmio.data.dataset import Dataset
from pgmio.data.partitions import Partitions
from pgmio.engines.inference.backend import LANES
from pgmio.engines.kernels import mixture as kernels
from pgmio.engines.learning.bn.parameters import CONVERGED, MOST_ITERATIONS, normalised
from pgmio.engines.learning.rows import merged, sparse_rows, state_totals
from pgmio.engines.learning.task import Task

_TINY = 1e-300
_CACHE_LINE = 8  # floats
_CHUNK_WORK, _MOST_CHUNKS = 20_000_000, 8
_ROUND_TRIP_WORK = 3e7  # an iteration that is quicker than this is not worth sending to workers


class Mixture(NamedTuple):
    """weights: the components'. p: every variable's states x components."""

    weights: Floats
    p: Floats


class Expectation(NamedTuple):
    """entropy: of the rows' components, summed. sizes, counts: shaped like a mixture's fields.

    log_p: for each row; empty if the rows are on a cluster.
    log_prior: for a smoothing of 1.
    """

    log_p: Floats
    log_likelihood: float
    entropy: float
    sizes: Floats
    counts: Floats
    log_prior: float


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
    negligible: how much less likely than a row's best component one may be and still count.
    """

    def __init__(self, data: Dataset, merge: bool = True, negligible: float = 1e-15) -> None:
        self._negligible = negligible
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
            fit, entropy, sizes, counts = parts.sum(_sums, mixture, parts.threads(threads))
            log_prior = np.log(np.maximum(mixture.p, _TINY)).sum()
            return Expectation(np.empty(0), fit, entropy, sizes, counts, log_prior)
        return self.expect(mixture, threads)

    def work(self, components: int) -> float:
        """Roughly the nanoseconds of one iteration."""
        rows, lanes = len(self.data), -(-components // LANES) * LANES
        return (0.2 * len(self.rows.columns) + 1.5 * rows + 25 * len(self.totals)) * lanes + 1e5

    def normalised(self, weights: Floats, added: float = 0.0) -> Floats:
        """`weights` plus `added` (states x components), made to sum to 1 for each variable."""
        p = np.empty(weights.shape)
        kernels.normalise(np.ascontiguousarray(weights), added, self.state_at, p)
        return p

    def expect(self, mixture: Mixture, threads: int, counting: bool = True) -> Expectation:
        size, states, rows = len(mixture.weights), len(self.totals), len(self.data)
        log_p = np.log(np.maximum(mixture.p, _TINY, order="C"))
        table = _lanes(-(-size // LANES), states + len(self.cards) + 1)
        log_weights = np.log(np.maximum(mixture.weights, _TINY))
        kernels.set_effects(log_p, log_weights, self.state_at, self.commonest, table)
        row_log_p = np.empty(rows)

        def work(part: slice) -> tuple[float, Floats]:
            sums = _lanes(len(table) * counting, table.shape[1])
            start, weights = self.rows.start[part.start : part.stop + 1], self.data.weights[part]
            rows = start, self.rows.columns, weights
            return kernels.expect(*rows, table, self._negligible, row_log_p[part], sums), sums

        chunks = min(
            2 ** int(math.log2(1 + self.work(size) / _CHUNK_WORK * 8)),
            _MOST_CHUNKS if rows > 50_000 else 2,
        )
        ends = np.linspace(0, rows, chunks + 1).astype(int).tolist()
        entropies, parts = zip(*in_parallel(work, map(slice, ends, ends[1:]), threads), strict=True)
        log_likelihood = float((row_log_p * self.data.weights).sum())
        counts, sizes = np.empty((states * counting, size)), np.empty(size * counting)
        kernels.collect_counts(
            sum(parts[1:], parts[0]), self.state_at, self.commonest, counts, sizes
        )
        return Expectation(row_log_p, log_likelihood, sum(entropies), sizes, counts, log_p.sum())

    def maximise(self, expected: Expectation, smoothing: float) -> Mixture:
        return Mixture(normalised(expected.sizes), self.normalised(expected.counts, smoothing))

    def em(
        self,
        mixture: Mixture,
        smoothing: float,
        task: Task,
        iterations: int = MOST_ITERATIONS,
        converged: float = CONVERGED,
        expected: Expectation | None = None,
    ) -> Run:
        """At least one iteration, so that the result is fitted and smoothed.

        expected: what `mixture` expects, if that is known.
        """
        objectives: list[float] = []
        while True:
            expected = expected or self._expect_of_all(mixture, task.resources.threads)
            objectives.append(expected.log_likelihood + smoothing * float(expected.log_prior))
            if len(objectives) > 1:
                settled = objectives[-1] - objectives[-2] < converged * self.cases
                if settled or len(objectives) > iterations or task.clock.is_up():
                    return Run(mixture, expected, objectives)
            mixture, expected = self.maximise(expected, smoothing), None


def _sums(rows: MixtureRows, mixture: Mixture, threads: int) -> tuple[Any, ...]:
    return rows.expect(mixture, threads)[1:-1]


def _lanes(blocks: int, columns: int) -> Floats:
    """Zeros, blocks x columns x lanes, aligned to the cache's lines."""
    size = blocks * columns * LANES
    zeros = np.zeros(size + _CACHE_LINE)
    skip = -(zeros.ctypes.data // zeros.itemsize) % _CACHE_LINE
    return zeros[skip : skip + size].reshape(blocks, columns, LANES)
