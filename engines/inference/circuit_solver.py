"""Answers questions by passes over one circuit."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pgmio.core.arrays import Flags, Floats, Ints
from pgmio.core.text import amount
from pgmio.engines.inference.circuit import Circuit
from pgmio.engines.inference.network import offsets
from pgmio.engines.inference.numpy_executor import NumpyExecutor
from pgmio.engines.inference.resources import Resources
from pgmio.engines.inference.solver import Evidence

if TYPE_CHECKING:
    from pgmio.engines.inference.executor import Executor

MOST_NUMPY_WORK = 1_000_000  # entries x rows; past this, loading numba is quicker
_CELLS_AT_ONCE = 1 << 24


class CircuitSolver:
    """See `Solver`. If `quick`, small single questions are answered without numba."""

    def __init__(
        self,
        circuit: Circuit,
        parameters: Floats,
        cards: Ints,
        resources: Resources,
        quick: bool = False,
    ) -> None:
        self.circuit, self.parameters = circuit, parameters
        self._cards, self._resources, self._quick = cards, resources, quick
        self._ones = np.ones(offsets(cards)[-1])

    @cached_property
    def _compiled(self) -> "Executor":
        from pgmio.engines.inference.executor import Executor

        return Executor(self.circuit, self.parameters, self._resources)

    def _executor(self, rows: int) -> "Executor | NumpyExecutor":
        if self._quick and len(self.circuit.entries) * rows <= MOST_NUMPY_WORK:
            return NumpyExecutor(self.circuit, self.parameters)
        return self._compiled

    def _indicators_of(self, variable: int) -> Ints:
        return np.flatnonzero(self.circuit.indicators[:, 0] == variable)

    def joint(self, evidence: Evidence, variables: Sequence[int]) -> tuple[float, Floats]:
        """One variable takes one pass. Each joint state of more is a row on top of the evidence."""
        if len(variables) < 2:
            wanted = self._indicators_of(variables[0]) if variables else np.empty(0, np.int64)
            log_p, p = self._executor(1).run(evidence.codes[:, None], evidence.likelihoods, wanted)
            return log_p.item(), p[:, 0] / (p.sum() or 1) if variables else np.ones(())
        shape = self._cards[list(variables)].tolist()
        size = math.prod(shape)
        self._resources.require(size * 24, f"the variables have {amount(size)} joint states")
        step, logs = max(1, _CELLS_AT_ONCE // len(self._cards)), np.empty(size)
        for start in range(0, size, step):
            rows = np.arange(start, min(start + step, size))
            codes = np.repeat(evidence.codes[:, None], len(rows), axis=1)
            codes[list(variables)] = np.unravel_index(rows, shape)
            logs[rows] = self._executor(size).run(codes, evidence.likelihoods)[0]
        top = float(logs.max())
        if top == -np.inf:
            return top, np.zeros(shape)
        p = np.exp(logs - top)
        return top + math.log(p.sum()), (p / p.sum()).reshape(shape)

    def marginals(self, evidence: Evidence) -> tuple[float, Floats]:
        places = self.circuit.indicators[:, 2]
        codes, wanted = evidence.codes[:, None], np.arange(len(places))
        log_p, posteriors = self._executor(1).run(codes, evidence.likelihoods, wanted)
        flat = np.zeros(len(self._ones))
        flat[places] = posteriors[:, 0]
        return float(log_p[0]), flat

    def best(self, evidence: Evidence, variables: Sequence[int]) -> tuple[float, Ints]:
        if leaves_none_out(evidence, variables, self._cards):
            log_p, states = self._executor(1).best(evidence.codes[:, None], evidence.likelihoods)
            return float(log_p[0]), states[list(variables), 0]
        log_evidence, p = self.joint(evidence, variables)
        best = np.array(np.unravel_index(p.argmax(), p.shape), np.int32)
        return log_evidence + math.log(p.max() or 1), best

    def sample(self, evidence: Evidence, seed: int, first: int, count: int) -> tuple[float, Ints]:
        return self._compiled.sample(
            evidence.codes[:, None], evidence.likelihoods, seed, first, count
        )

    def log_prob(self, codes: Ints) -> Floats:
        return self._compiled.run(codes, self._ones)[0]

    def predict(self, codes: Ints, target: int) -> Floats:
        if self._cards[target] == 1:
            return (self.log_prob(codes) > -np.inf).astype(np.float64)[:, None]
        wanted = self._indicators_of(target)
        posteriors = self._compiled.run(codes, self._ones, wanted)[1]
        return np.ascontiguousarray((posteriors / np.maximum(posteriors.sum(axis=0), 0.5)).T)

    def expected_counts(
        self, codes: Ints, weights: Floats, parameters: Floats
    ) -> tuple[Floats, Floats]:
        """Under other `parameters`, which are 0 wherever the circuit's own were."""
        executor = type(self._compiled)(self.circuit, parameters, self._resources)
        return executor.expected_counts(codes, self._ones, weights)

    def complete(self, codes: Ints, wanted: Flags, seed: int = -1) -> Ints:
        log_p, states = self._compiled.best(codes, self._ones, seed)
        return np.where(wanted[:, None] & (log_p > -np.inf), states, codes)


def leaves_none_out(evidence: Evidence, variables: Sequence[int], cards: Ints) -> bool:
    """Whether these are all the open variables, so that their best state needs no sum."""
    return len(variables) == np.count_nonzero((evidence.codes < 0) & (cards > 1))
