"""Runs a circuit in compiled code: rows in lanes, chunks on threads, wide numbers where needed."""

from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.core.machine import in_parallel
from pgmio.core.text import amount
from pgmio.engines.inference import circuit_kernels as kernels
from pgmio.engines.inference.circuit import Circuit
from pgmio.engines.inference.numbers import LANES, Numbers, allocate, number_type
from pgmio.engines.inference.resources import Resources

_NO_STATES, _NO_COUNTS, _ONE_CASE = np.empty(0, np.int64), np.empty(0), np.ones(1)
_CHUNK_ENTRIES = 8_000_000  # rows x entries: a few milliseconds of work
_LEAST_CHUNK, _MOST_CHUNK = 16 * LANES, 256 * LANES


class _Job(NamedTuple):
    likelihoods: Floats
    wanted: Ints
    counting: bool
    lowest: int
    lanes: int


class Executor:
    """`codes` is always variables x rows. An impossible row has log_p -inf and posteriors of 0."""

    def __init__(self, circuit: Circuit, parameters: Floats, resources: Resources) -> None:
        self.circuit, self.parameters, self.resources = circuit, parameters, resources

    def run(
        self, codes: Ints, likelihoods: Floats, wanted: Ints = _NO_STATES
    ) -> tuple[Floats, Floats]:
        """Each row's log-probability, and the `wanted` indicators' posteriors (wanted x rows)."""
        if codes.shape[1] == 1:
            return self._one_row(codes, likelihoods, wanted)
        log_p, posteriors, _ = self._run(codes, likelihoods, wanted, None)
        return log_p, posteriors

    def _one_row(self, codes: Ints, likelihoods: Floats, wanted: Ints) -> tuple[Floats, Floats]:
        """Without chunks and padding, which would be most of a small question's time."""
        log_p, posteriors, slots = np.empty(1), np.empty((len(wanted), 1)), self.circuit.slots
        model = self.circuit, self.parameters, likelihoods, np.ascontiguousarray(codes, np.int32)
        for wide in (False, True):
            values = self._allocate(1, wide, copies=2)
            kernels.run(
                *model,
                values[:slots],
                values[slots:],
                0,
                log_p,
                wanted,
                posteriors,
                _ONE_CASE,
                _NO_COUNTS,
            )
            if log_p[0] > -np.inf:
                break
        return log_p, posteriors

    def expected_counts(
        self, codes: Ints, likelihoods: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Each row's log-probability, and how often the rows are expected to use each parameter."""
        log_p, _, counts = self._run(codes, likelihoods, _NO_STATES, weights)
        return log_p, counts

    def best(self, codes: Ints, likelihoods: Floats, seed: int = -1) -> tuple[Floats, Ints]:
        """Each row's most probable completion, with its log-probability; or with a seed, a draw."""
        log_p, states = self._descend(codes, likelihoods, seed, 0, codes.shape[1], wide=False)
        again = np.flatnonzero(log_p == -np.inf)
        if len(again):
            log_p[again], states[:, again] = self._descend(
                codes[:, again], likelihoods, seed, 0, len(again), wide=True
            )
        return log_p, states

    def sample(
        self, codes: Ints, likelihoods: Floats, seed: int, first: int, count: int
    ) -> tuple[float, Ints]:
        """The log-probability of one row of evidence, and the draws under it from `first` on."""
        for wide in (False, True):
            log_p, states = self._descend(codes, likelihoods, seed, first, max(count, 1), wide)
            if log_p[0] > -np.inf:
                break
        return float(log_p[0]), states[:, :count]

    def _descend(
        self, codes: Ints, likelihoods: Floats, seed: int, first: int, count: int, wide: bool
    ) -> tuple[Floats, Ints]:
        codes = np.ascontiguousarray(codes, np.int32)
        log_p, states = np.empty(codes.shape[1]), np.empty((len(codes), count), np.int32)
        states[:] = np.maximum(codes, 0)
        values = self._allocate(1, wide, copies=1)
        kernels.descend(
            self.circuit, self.parameters, likelihoods, codes, values, seed, first, log_p, states
        )
        return log_p, states

    def _run(
        self, codes: Ints, likelihoods: Floats, wanted: Ints, weights: Floats | None
    ) -> tuple[Floats, Floats, Floats]:
        rows, counting = codes.shape[1], weights is not None
        weights = np.ones(rows) if weights is None else weights
        one_lane = self.circuit.slots * number_type(1, True).itemsize * 2
        lanes = LANES if rows > 2 and one_lane * LANES <= self.resources.memory else 1
        threads = max(1, min(self.resources.threads, self.resources.memory // (one_lane * lanes)))
        job = _Job(
            likelihoods, wanted, counting, 0 if counting else self._lowest(wanted, rows), lanes
        )
        size = _CHUNK_ENTRIES // (len(self.circuit.entries) + len(codes))
        size = min(max(size - size % LANES, _LEAST_CHUNK), _MOST_CHUNK)
        log_p, posteriors = np.empty(rows), np.empty((len(wanted), rows))

        def work(start: int) -> Floats:
            part = slice(start, start + size)
            log_p[part], posteriors[:, part], counts = self._chunk(
                job, codes[:, part], weights[part], False
            )
            again = start + np.flatnonzero(log_p[part] == -np.inf)
            if len(again):
                log_p[again], posteriors[:, again], more = self._chunk(
                    job, codes[:, again], weights[again], True
                )
                counts += more
            return counts

        counts = np.zeros(len(self.parameters) * counting)
        for more in in_parallel(work, range(0, rows, size), threads):
            counts += more
        return log_p, posteriors, counts

    def _lowest(self, wanted: Ints, rows: int) -> int:
        """The first sum that reads a wanted indicator. The way down can stop there."""
        if rows <= LANES or not len(wanted):
            return 0  # looking would cost more than it saves
        reads = np.zeros(self.circuit.slots, bool)
        reads[1 + wanted] = True
        entries = self.circuit.entries
        first_entry = np.argmax(reads[entries[:, 0]] | reads[entries[:, 1]])
        return int(np.searchsorted(self.circuit.ends, first_entry, side="right"))

    def _chunk(
        self, job: _Job, codes: Ints, weights: Floats, wide: bool
    ) -> tuple[Floats, Floats, Floats]:
        rows = codes.shape[1]
        padded = -(-rows // job.lanes) * job.lanes
        block, block_weights = np.empty((len(codes), padded), np.int32), np.zeros(padded)
        block[:, :rows], block[:, rows:], block_weights[:rows] = codes, codes[:, :1], weights
        down = job.counting or len(job.wanted) > 0
        values = self._allocate(job.lanes, wide, copies=1 + down)
        slots = self.circuit.slots
        log_p, posteriors = np.empty(padded), np.empty((len(job.wanted), padded))
        counts = np.zeros(len(self.parameters)) if job.counting else _NO_COUNTS
        kernels.run(
            self.circuit,
            self.parameters,
            job.likelihoods,
            block,
            values[:slots],
            values[-slots:],
            job.lowest,
            log_p,
            job.wanted,
            posteriors,
            block_weights,
            counts,
        )
        return log_p[:rows], posteriors[:, :rows], counts

    def _allocate(self, lanes: int, wide: bool, copies: int) -> Numbers:
        count = self.circuit.slots * copies
        if (size := count * number_type(lanes, wide).itemsize) > self.resources.memory:
            self.resources.require(
                size, f"the model's circuit has {amount(len(self.circuit.entries))} entries"
            )
        return allocate(count, lanes, wide)
