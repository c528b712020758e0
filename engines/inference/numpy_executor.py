"""Runs a circuit with numpy alone, for one small question that is not worth loading numba for.

It works in logarithms, a layer at a time. Its methods are those of `executor.Executor`.
"""

from collections.abc import Iterator

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.engines.inference.circuit import Circuit

_NO_STATES = np.empty(0, np.int64)


def _log(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)


class NumpyExecutor:
    def __init__(self, circuit: Circuit, parameters: Floats) -> None:
        self.circuit = circuit
        self._log_parameters = _log(parameters)
        self._starts = np.concatenate([[0], circuit.ends])

    def run(
        self, codes: Ints, likelihoods: Floats, wanted: Ints = _NO_STATES
    ) -> tuple[Floats, Floats]:
        values = self._upward(codes, likelihoods, np.logaddexp)
        # A slot's flow is the probability, given the evidence, that a draw passes through it.
        flows = np.zeros_like(values)
        flows[-1] = values[-1] > -np.inf
        for slots, starts, entries in reversed(list(self._layers()) if len(wanted) else []):
            sizes = np.diff(starts, append=len(entries))
            totals = np.where(values[slots] > -np.inf, values[slots], 0).repeat(sizes, axis=0)
            shares = np.exp(self._terms(values, entries) - totals) * flows[slots].repeat(
                sizes, axis=0
            )
            np.add.at(flows, entries[:, 0], shares)
            np.add.at(flows, entries[:, 1], shares)
        return values[-1], flows[1 + wanted]

    def best(self, codes: Ints, likelihoods: Floats) -> tuple[Floats, Ints]:
        circuit, values = self.circuit, self._upward(codes, likelihoods, np.maximum)
        states = np.maximum(codes, 0)
        for row in range(codes.shape[1]):
            stack = [circuit.slots - 1]
            while stack:
                slot = stack.pop()
                if slot >= circuit.first_sum:
                    i = slot - circuit.first_sum
                    entries = circuit.entries[self._starts[i] : self._starts[i + 1]]
                    stack += entries[self._terms(values, entries)[:, row].argmax(), :2].tolist()
                elif 0 < slot <= len(circuit.indicators):
                    variable, state, _ = circuit.indicators[slot - 1]
                    states[variable, row] = state
        return values[-1], states

    def _upward(self, codes: Ints, likelihoods: Floats, combine: np.ufunc) -> Floats:
        """The log of every slot, as slots x rows."""
        circuit = self.circuit
        values = np.zeros((circuit.slots, codes.shape[1]))
        variables, states, places = circuit.indicators.T
        allowed = (codes[variables] < 0) | (codes[variables] == states[:, None])
        slot, key, cell = 1 + len(states), 0, 0
        values[1:slot] = _log(allowed * likelihoods[places, None])
        for key_end, cell_end in circuit.lookups.tolist():
            variables, strides = circuit.keys[key:key_end].T
            at = circuit.cells[cell:cell_end, None] + strides @ codes[variables]
            values[slot + cell : slot + cell_end] = self._log_parameters[at]
            key, cell = key_end, cell_end
        for slots, starts, entries in self._layers():
            values[slots] = combine.reduceat(self._terms(values, entries), starts)
        return values

    def _layers(self) -> Iterator[tuple[slice, Ints, Ints]]:
        """Each layer's slots, where each of its sums begins among its entries, and the entries."""
        first, begin = self.circuit.first_sum, 0
        for end in self.circuit.layers.tolist():
            starts = self._starts[begin : end + 1]
            entries = self.circuit.entries[starts[0] : starts[-1]]
            yield slice(first + begin, first + end), starts[:-1] - starts[0], entries
            begin = end

    def _terms(self, values: Floats, entries: Ints) -> Floats:
        a, b, parameter = entries.T
        terms: Floats = values[a] + values[b] + self._log_parameters[parameter, None]
        return terms
