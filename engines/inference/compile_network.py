"""Expands a network's plan into a circuit, leaving out every product that is always zero."""

import math
from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Flags, Ints
from pgmio.engines.inference.circuit import ONE, ZERO, Builder, Circuit
from pgmio.engines.inference.network import Network
from pgmio.engines.inference.plan import (
    CARD,
    END_AXIS,
    FIRST_AXIS,
    LEFT,
    LEFT_STRIDE,
    NONE,
    RIGHT,
    RIGHT_STRIDE,
    SIZE,
    STRIDE,
    VARIABLE,
    Plan,
)

BYTES_PER_CELL = 56  # the most that expanding takes, for each of a plan's cells
MOST_CELLS = 2**30  # slots and entries are numbered in 32 bits


class _Factor(NamedTuple):
    """A slot for each cell, and for a table that no step has used yet, a parameter for each."""

    slots: Ints
    parameters: Ints | None = None


_UNIT = _Factor(np.array([ONE], np.int32))


def compile_network(network: Network, plan: Plan, observed: Flags, optional: Flags) -> Circuit:
    """The circuit of `plan`, which was made with the `observed` variables in their first state.

    Rows must observe all of those, and may say something about the `optional` ones, which get
    indicators. A KEPT variable's come last, so that its posterior needs no pass back down.
    """
    families, builder = network.families, Builder()
    steps = plan.steps.tolist()
    leaves = [step for step in steps if step[LEFT] == NONE]
    indicators = {
        v: builder.indicators(v, int(families.cards[v]), int(families.state_at[v]))
        for v in sorted(step[RIGHT] for step in leaves)
        if optional[v] and families.cards[v] > 1
    }
    root_axes = _axes(plan, steps[-1])
    kept = [indicators.pop(v) for v in root_axes[root_axes[:, STRIDE] > 0, VARIABLE].tolist()]
    tables = [_table(builder, network, step[RIGHT], _axes(plan, step), observed) for step in leaves]
    factors: dict[int, _Factor] = {NONE: _UNIT}
    for s, step in enumerate(steps):
        axes = _axes(plan, step)
        if step[LEFT] == NONE:
            factors[s] = _weighted(builder, tables[s], axes, indicators.get(step[RIGHT]))
        else:
            right = _UNIT if step[RIGHT] == NONE else factors.pop(step[RIGHT])
            factors[s] = _product(builder, factors.pop(step[LEFT]), right, axes, step[SIZE])
    root = factors[len(steps) - 1]
    weights = kept[0] if kept else _UNIT.slots
    builder.layer(root.slots, weights, _or_one(root.parameters, root.slots), sums=1)
    return builder.finish()


def _axes(plan: Plan, step: list[int]) -> Ints:
    return plan.axes[step[FIRST_AXIS] : step[END_AXIS]]


def _spread(values: Ints, axes: Ints, column: int) -> Ints:
    """A view of flat `values` with one dimension for each axis, by the strides in `column`."""
    strides = (axes[:, column] * values.itemsize).tolist()
    return np.ndarray(axes[:, CARD].tolist() or [1], values.dtype, values, 0, strides or [0])


def _or_one(parameters: Ints | None, like: Ints) -> Ints:
    return np.zeros(like.shape, np.int32) if parameters is None else parameters


def _table(builder: Builder, network: Network, v: int, axes: Ints, observed: Flags) -> _Factor:
    """v's table: parameters if none of its variables is observed, and else a look-up."""
    families, family = network.families, network.family(v)
    shape = families.cards[family].tolist()
    first, end = families.table_at[v : v + 2].tolist()
    cells = _spread(np.arange(first, end, dtype=np.int32), axes, LEFT_STRIDE).flatten()
    positive = network.parameters[first:end].reshape(shape) > 0
    sliced = tuple(i for i, u in enumerate(family) if observed[u] and shape[i] > 1)
    possible = np.broadcast_to(positive.any(sliced, keepdims=True), shape).ravel()[cells - first]
    if not sliced:
        return _Factor(np.where(possible, ONE, ZERO).astype(np.int32), cells)
    keys = [(family[i], math.prod(shape[i + 1 :])) for i in sliced]
    return _Factor(builder.lookup(keys, cells, possible))


def _weighted(builder: Builder, table: _Factor, axes: Ints, indicators: Ints | None) -> _Factor:
    """A table times its own variable's indicators."""
    if indicators is None:
        return table
    spread = _spread(indicators, axes, RIGHT_STRIDE).ravel()
    if table.parameters is not None:
        return _Factor(np.where(table.slots == ZERO, table.slots, spread), table.parameters)
    return _Factor(builder.layer(table.slots, spread, _or_one(None, spread), len(spread)))


def _product(builder: Builder, left: _Factor, right: _Factor, axes: Ints, size: int) -> _Factor:
    if left.parameters is not None and right.parameters is not None:
        # An entry has room for one parameter. The left factor is the smaller, so it gets slots.
        ones = _or_one(None, left.slots)
        left = _Factor(builder.layer(left.slots, ones, left.parameters, len(ones)))
    axes = axes[np.argsort(axes[:, STRIDE] == 0, kind="stable")]
    a, b = _spread(left.slots, axes, LEFT_STRIDE), _spread(right.slots, axes, RIGHT_STRIDE)
    if left.parameters is not None:
        parameters = _spread(left.parameters, axes, LEFT_STRIDE)
    else:
        parameters = _spread(_or_one(right.parameters, right.slots), axes, RIGHT_STRIDE)
    return _Factor(builder.layer(a, b, parameters, size))
