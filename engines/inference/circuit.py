"""The arithmetic circuit that all three languages compile to, and the backend that evaluates it."""

from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.core.text import amount
from pgmio.engines.inference.backend import LANES, Workspaces
from pgmio.engines.inference.query import Task
from pgmio.engines.inference.resources import Resources
from pgmio.engines.kernels.batch import Batch
from pgmio.engines.kernels.circuit import Evaluator, first_readers

ZERO, ONE = -1, 0  # ONE is a slot and a parameter; ZERO marks a cell that needs no slot

BYTES_PER_CELL = 64  # the most that compiling takes, for each cell of a plan
MOST_CELLS = 2**29  # slots and entries are numbered in 32 bits

# Nanoseconds for each entry and row: alone; in lanes; in lanes that do not fit in the cache.
_ENTRY_NS, _LANE_ENTRY_NS, _UNCACHED_LANE_ENTRY_NS, _CACHED_SLOTS = 1.0, 0.25, 0.6, 20_000
_BYTES_PER_SLOT = 32  # a value and its gradient, in extended range


class Circuit(NamedTuple):
    """Slots, each worked out from earlier ones. The last holds the probability of the evidence.

    Slot 0 is the constant 1. Then come the indicators, the look-ups and the sums, in that order.

    indicators: (variable, state). The slot holds the state's likelihood: 1 if nothing is known, 0
        if another state is observed. A variable with one state may have none.
    lookups, keys, cells: slices of tables at variables that every row observes. Look-up g owns the
        keys and cells up to `lookups[g]`. A cell's slot holds the parameter at `cells[c]` plus,
        for each key (variable, stride), the variable's state times the stride.
    ends, entries: sum i adds up the entries before `ends[i]` that earlier sums have not taken.
        An entry (a, b, p) is slot a times slot b times parameter p, and parameter 0 is 1.
    layers: where each layer of sums ends. No sum depends on another of its own layer.
    """

    indicators: Ints
    lookups: Ints
    keys: Ints
    cells: Ints
    ends: Ints
    entries: Ints
    layers: Ints

    @property
    def first_sum(self) -> int:
        return 1 + len(self.indicators) + len(self.cells)

    @property
    def slots(self) -> int:
        return self.first_sum + len(self.ends)


def evaluation_cost(entries: float, slots: float, task: Task, rows: int) -> float:
    """Rough nanoseconds for each of this many rows."""
    each = _LANE_ENTRY_NS if slots < _CACHED_SLOTS else _UNCACHED_LANE_ENTRY_NS
    passes = 3.0 if task in ("marginals", "counts") or (task, rows) == ("joint", 1) else 1.0
    return passes * entries * (each if rows >= LANES else _ENTRY_NS)


class CircuitBackend:
    """See `Backend`. It takes a joint posterior of one variable only, and a MAP state of all."""

    def __init__(self, circuit: Circuit, variables: int, resources: Resources) -> None:
        size = circuit.slots * _BYTES_PER_SLOT
        resources.require(size, f"the model's circuit has {amount(len(circuit.entries))} entries")
        self.circuit = circuit
        self._has_room_for_lanes = size * LANES * resources.threads <= resources.memory
        read = {*circuit.indicators[:, 0].tolist(), *circuit.keys[:, 0].tolist()}
        inputs = np.array(sorted(read), np.int32)
        readers = np.array(first_readers(circuit, variables), np.int32)
        self._workspaces = Workspaces(lambda: Evaluator(circuit, inputs, readers))

    def run(
        self,
        batch: Batch,
        first: int,
        end: int,
        extended: bool,
        parameters: Floats,
        counts: Floats | None,
    ) -> int:
        lanes = LANES if batch.rows > 2 and self._has_room_for_lanes else 1
        workspace = self._workspaces.borrow()
        underflowed = workspace.run(batch, first, end, extended, parameters, counts, lanes)
        self._workspaces.give_back(workspace)
        return underflowed

    def row_cost(self, batch: Batch) -> float:
        circuit = self.circuit
        entries = len(circuit.entries) + 2 * circuit.first_sum
        return evaluation_cost(entries, circuit.slots, batch.query.task, batch.rows)
