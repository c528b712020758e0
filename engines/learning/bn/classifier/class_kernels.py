"""Kernels for DFE and ELR. See `Layout` and `Cases` in `class_rows` for the arrays."""

import math

import numpy as np

from pgmio.core.arrays import Floats, Ints, Words
from pgmio.core.jit import kernel
from pgmio.engines.inference.network import Families

_BLOCK = 256
_TINY = 1e-150


@kernel
def add_hashes(codes: Ints, factors: Words, hashes: Words) -> None:
    for first in range(0, len(hashes), 8 * _BLOCK):
        own = hashes[first : first + 8 * _BLOCK]
        for v in range(len(codes)):
            column, factor = codes[v, first : first + 8 * _BLOCK], factors[v]
            for i in range(len(own)):
                own[i] += np.uint64(np.uint32(column[i] + 1)) * factor


@kernel
def find_cells(codes: Ints, families: Families, target: int, places: Ints, cells: Ints) -> None:
    """Row i goes to `places[i]`. Columns are read a block at a time, and rows written whole."""
    cards, start, members = families.cards, families.start, families.members
    block = np.empty((len(cards), _BLOCK), np.int32)
    for first in range(0, len(places), _BLOCK):
        count = min(_BLOCK, len(places) - first)
        for v in range(len(cards)):
            own = block[v]
            for i in range(count):
                own[i] = 0
            for u in members[start[v] : start[v + 1]]:
                column, card, counted = codes[u, first : first + count], cards[u], u != target
                for i in range(count):
                    own[i] = own[i] * card + column[i] * counted
            column, table_at = codes[v, first : first + count], families.table_at[v]
            for i in range(count):
                own[i] = own[i] + table_at if column[i] >= 0 else 0
        for i in range(count):
            row = cells[places[first + i]]
            for v in range(len(cards)):
                row[v] = block[v, i]


@kernel
def add_frequencies(
    cells: Ints, classes: Ints, weights: Floats, strides: Ints, counts: Floats
) -> None:
    for row in range(len(cells)):
        own, weight = classes[row], weights[row]
        for v in range(len(strides)):
            if cells[row, v]:
                counts[np.uint64(cells[row, v] + own * strides[v])] += weight


@kernel
def dfe_pass(
    cells: Ints,
    classes: Ints,
    weights: Floats,
    states: int,
    factors: int,
    strides: Ints,
    row_of: Ints,
    counts: Floats,
    totals: Floats,
) -> None:
    """`counts` and their rows' `totals` include the smoothing.

    Any `factors` probabilities have a product above _TINY. A class's probability is kept as
    `p * _TINY ** depths`, so that no number of columns makes it underflow, and no log is taken.
    """
    p, depths, n = np.empty(states + 1), np.empty(states + 1, np.int64), len(strides)
    for row in range(len(cells)):
        least = n
        for c in range(0, states, 2):  # two classes at once keep the multipliers busy
            other, p_a, p_b, depth_a, depth_b = min(c + 1, states - 1), 1.0, 1.0, 0, 0
            first = 0
            while first < n:
                above_a = below_a = above_b = below_b = 1.0
                for v in range(np.uint64(first), np.uint64(min(first + factors, n))):
                    cell, stride = cells[row, v], strides[v]
                    if cell:
                        a, b = np.uint64(cell + c * stride), np.uint64(cell + other * stride)
                        above_a, above_b = above_a * counts[a], above_b * counts[b]
                        below_a *= totals[np.uint32(row_of[a])]
                        below_b *= totals[np.uint32(row_of[b])]
                p_a, p_b = p_a * (above_a / below_a), p_b * (above_b / below_b)
                if p_a < _TINY:
                    p_a, depth_a = p_a / _TINY, depth_a + 1
                if p_b < _TINY:
                    p_b, depth_b = p_b / _TINY, depth_b + 1
                first += factors
            p[c], p[c + 1], depths[c], depths[c + 1] = p_a, p_b, depth_a, depth_b
            least = min(least, depth_a, depth_b)
        whole = 0.0
        for c in range(states):
            if depths[c] > least:
                p[c] *= _TINY if depths[c] == least + 1 else 0.0
            whole += p[c]
        own = classes[row]
        loss = weights[row] * (1 - p[own] / whole)
        for v in range(n):
            if cells[row, v]:
                at = np.uint64(cells[row, v] + own * strides[v])
                counts[at] += loss
                totals[np.uint32(row_of[at])] += loss


@kernel
def class_fit(
    cells: Ints,
    classes: Ints,
    weights: Floats,
    states: int,
    strides: Ints,
    log_p: Floats,
    excess: Floats,
) -> tuple[float, float]:
    """`excess`, unless empty, gets each cell's count less that expected without the class."""
    p, value, wrong = np.empty(states), 0.0, 0.0
    for row in range(len(cells)):
        best = 0
        for c in range(states):
            total = 0.0
            for v in range(len(strides)):
                if cells[row, v]:
                    total += log_p[np.uint64(cells[row, v] + c * strides[v])]
            p[c] = total
            best = c if total > p[best] else best
        top, whole = p[best], 0.0
        value += weights[row] * (p[classes[row]] - top)
        for c in range(states):
            p[c] = math.exp(p[c] - top)
            whole += p[c]
        value -= weights[row] * math.log(whole)
        wrong += weights[row] * (best != classes[row])
        for c in range(states if len(excess) else 0):
            amount = weights[row] * ((c == classes[row]) - p[c] / whole)
            for v in range(len(strides)):
                if cells[row, v]:
                    excess[np.uint64(cells[row, v] + c * strides[v])] += amount
    return value, wrong
