"""The flat circuit that all three languages compile to, and the builder that lays one out."""

from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Flags, Ints

ZERO, ONE = -1, 0  # ONE is a slot and a parameter; ZERO marks a cell that needs no slot


class Circuit(NamedTuple):
    """Slots, each worked out from earlier ones. The last holds the probability of the evidence.

    Slot 0 is the constant 1. Then come the indicators, the look-ups and the sums, in that order.

    indicators: (variable, state, the state's place among all states). The slot holds the state's
        likelihood: 1 if nothing is known, 0 if another state is observed.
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


class _Layer(NamedTuple):
    first: int
    sizes: Ints
    entries: Ints


class Builder:
    """Takes the indicators, then the look-ups, then the layers. Each call returns its new slots."""

    def __init__(self) -> None:
        self._slots = 1
        self._indicators: list[tuple[int, int, int]] = []
        self._lookups: list[tuple[int, int]] = []
        self._keys: list[tuple[int, int]] = []
        self._cells: list[Ints] = []
        self._layers: list[_Layer] = []

    def indicators(self, variable: int, card: int, state_at: int) -> Ints:
        self._indicators += [(variable, state, state_at + state) for state in range(card)]
        return self._new_slots(np.ones(card, bool))

    def lookup(self, keys: list[tuple[int, int]], cells: Ints, possible: Flags) -> Ints:
        """Slots for the `cells` that are `possible`: above 0 for some state of the keys."""
        self._keys += keys
        self._cells.append(cells[possible])
        earlier = self._lookups[-1][1] if self._lookups else 0
        self._lookups.append((len(self._keys), earlier + len(self._cells[-1])))
        return self._new_slots(possible)

    def layer(self, a: Ints, b: Ints, parameter: Ints, sums: int) -> Ints:
        """`sums` sums of a * b * parameter. All three have one shape, with the sums first."""
        nonzero = (a != ZERO) & (b != ZERO)
        sizes = np.count_nonzero(nonzero.reshape(sums, -1), axis=1)
        entries = np.empty((sizes.sum(), 3), np.int32)
        for column, values in enumerate((a, b, parameter)):
            entries[:, column] = values[nonzero]
        self._layers.append(_Layer(self._slots, sizes[sizes > 0], entries))
        return self._new_slots(sizes > 0)

    def _new_slots(self, needed: Flags) -> Ints:
        count = int(np.count_nonzero(needed))
        slots = np.full(needed.shape, ZERO, np.int32)
        slots[needed] = np.arange(self._slots, self._slots + count)
        self._slots += count
        return slots

    def finish(self) -> Circuit:
        """The circuit of the last slot, without the sums that only ever meet a zero further up."""
        live = np.zeros(self._slots, bool)
        live[: self._layers[0].first] = live[-1] = True
        layers = []
        while self._layers:
            first, sizes, entries = self._layers.pop()
            used = live[first : first + len(sizes)]
            if not used.all():
                sizes, entries = sizes[used], entries[np.repeat(used, sizes)]
            live[entries[:, :2]] = True
            layers.append(_Layer(first, sizes, entries))
        layers.reverse()
        entries = np.concatenate([layer.entries for layer in layers])
        if not live.all():
            renumbered = (np.cumsum(live) - 1).astype(np.int32)
            entries[:, :2] = renumbered[entries[:, :2]]
        return Circuit(
            np.array(self._indicators, np.int32).reshape(-1, 3),
            np.array(self._lookups, np.int32).reshape(-1, 2),
            np.array(self._keys, np.int32).reshape(-1, 2),
            np.concatenate([np.empty(0, np.int32), *self._cells]).astype(np.int32),
            np.cumsum(np.concatenate([layer.sizes for layer in layers])).astype(np.int32),
            entries,
            np.cumsum([len(layer.sizes) for layer in layers]).astype(np.int32),
        )
