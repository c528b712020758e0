"""The loops of DFE and ELR. `Layout` and `Cases` in learning/bn/classifier describe the arrays."""

import cython
from cython import double
from cython.cimports.libc.math import exp, log
from cython.cimports.libc.stdint import int32_t
from cython.cimports.libcpp.vector import vector
from cython.cimports.pgmio.engines.kernels.common import (
    Code,
    Extended,
    Floats,
    Index,
    Ints,
    Ints32,
    OutFloats,
    checkpoint,
)

BLOCK = cython.declare(Index, 256)


def find_cells(
    codes: cython.const[Code][:, ::1], families, target: Index, places: Ints, cells: int32_t[:, ::1]
) -> None:
    """Row i goes to `places[i]`. Columns are read a block at a time, and rows written whole."""
    cards: Ints = families.cards
    start: Ints = families.start
    members: Ints = families.members
    table_at: Ints = families.table_at
    n = cards.shape[0]
    block = cython.declare(vector[int32_t])
    with cython.nogil:
        for first in range(0, places.shape[0], 256):
            size = min(BLOCK, places.shape[0] - first)
            block.assign(n * BLOCK, 0)
            for v in range(n):
                found = block.data() + v * BLOCK
                for m in range(start[v], start[v + 1]):
                    column = cython.address(codes[members[m], first])
                    card: int32_t = cards[members[m]]
                    counted: int32_t = members[m] != target
                    for i in range(size):
                        found[i] = found[i] * card + column[i] * counted
                column = cython.address(codes[v, first])
                offset: int32_t = table_at[v]
                for i in range(size):
                    found[i] = found[i] + offset if column[i] >= 0 else 0
            for i in range(size):
                row = cython.address(cells[places[first + i], 0])
                for v in range(n):
                    row[v] = block[v * BLOCK + i]
            checkpoint(3 * size * n)


def add_frequencies(
    cells: cython.const[int32_t][:, ::1],
    classes: Ints32,
    weights: Floats,
    strides: Ints,
    counts: OutFloats,
) -> None:
    with cython.nogil:
        for row in range(cells.shape[0]):
            for v in range(strides.shape[0]):
                if cells[row, v]:
                    counts[cells[row, v] + classes[row] * strides[v]] += weights[row]
            checkpoint(2 * strides.shape[0])


def dfe_pass(
    cells: cython.const[int32_t][:, ::1],
    classes: Ints32,
    weights: Floats,
    states: Index,
    factors: Index,
    strides: Ints,
    row_of: Ints32,
    counts: OutFloats,
    totals: OutFloats,
) -> None:
    """`counts` and their rows' `totals` include the smoothing.

    Any `factors` counts, or totals, can be multiplied in plain floats. Those products are joined
    in extended range, so that no number of columns underflows, and no log is taken.
    """
    n = strides.shape[0]
    p = cython.declare(vector[Extended])
    p.resize(states + 1)
    whole = cython.declare(Extended)
    with cython.nogil:
        for row in range(cells.shape[0]):
            used = cython.address(cells[row, 0])
            for c in range(0, states, 2):  # two classes at once keep the multipliers busy
                d = min(c + 1, states - 1)
                p[c].fill(1)
                p[c + 1].fill(1)
                first: Index = 0
                while first < n:
                    above_c: double = 1
                    below_c: double = 1
                    above_d: double = 1
                    below_d: double = 1
                    for v in range(first, min(first + factors, n)):
                        if used[v]:
                            at_c, at_d = used[v] + c * strides[v], used[v] + d * strides[v]
                            above_c *= counts[at_c]
                            above_d *= counts[at_d]
                            below_c *= totals[row_of[at_c]]
                            below_d *= totals[row_of[at_d]]
                    p[c] = p[c] * (above_c / below_c)
                    p[c + 1] = p[c + 1] * (above_d / below_d)
                    first += factors
            whole = p[0]
            for c in range(1, states):
                whole = whole + p[c]
            right = classes[row]
            loss: double = weights[row] * max(1 - (p[right] * whole.inverse()).get(0), 0.0)
            for v in range(n):
                if used[v]:
                    at = used[v] + right * strides[v]
                    counts[at] += loss
                    totals[row_of[at]] += loss
            checkpoint(n * (2 + states))


def conditional_likelihood(
    cells: cython.const[int32_t][:, ::1],
    classes: Ints32,
    weights: Floats,
    states: Index,
    strides: Ints,
    log_p: Floats,
    excess: OutFloats,
) -> tuple:
    """The log-likelihood of the classes, and the weight of the rows that are classified wrongly.

    `excess`, unless empty, gets each cell's count less that expected without the class.
    """
    p = cython.declare(vector[double])
    p.resize(states)
    value, wrong = 0.0, 0.0
    with cython.nogil:
        for row in range(cells.shape[0]):
            used, weight, right = cython.address(cells[row, 0]), weights[row], classes[row]
            best: Index = 0
            for c in range(states):
                total: double = 0
                for v in range(strides.shape[0]):
                    if used[v]:
                        total += log_p[used[v] + c * strides[v]]
                p[c] = total
                best = c if total > p[best] else best
            top, whole = p[best], 0.0
            value += weight * (p[right] - top)
            for c in range(states):
                p[c] = exp(p[c] - top)
                whole += p[c]
            value -= weight * log(whole)
            wrong += weight if best != right else 0
            for c in range(states if excess.shape[0] else 0):
                amount: double = weight * ((1 if c == right else 0) - p[c] / whole)
                for v in range(strides.shape[0]):
                    if used[v]:
                        excess[used[v] + c * strides[v]] += amount
            checkpoint(states * (10 + 2 * strides.shape[0]))
    return value, wrong
