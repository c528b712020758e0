"""Family scores on complete rows: one family's, and its gain from every further parent at once.

Bitsets, one for each state, split the rows into the family's cells. Each cell's rows are then added
up across all the other variables together, which costs little more than counting one of them.
Each variable's commonest state is never counted, nor is the cell of all the commonest states:
both follow by subtraction.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmio.core.arrays import Floats, Ints, Words
from pgmio.core.jit import helper, inline, kernel
from pgmio.data.dataset import Dataset
from pgmio.engines.inference.network import offsets
from pgmio.engines.learning.bn.bits import BLOCK, add_block, count_ones, lowest_one
from pgmio.engines.learning.rows import sparse_rows, state_totals

_BYTE_FULL = 255
_MOST_DENSE_BYTES = 400_000_000
_MOST_TABLED = 4_000_000


class Scorer(NamedTuple):
    """A family scores `scale` times its log-likelihood, less `penalty` for each free parameter;
    or, if `prior` is not 0, its BDeu with that equivalent sample size.

    bits: states x words, with each variable's commonest state last.
    column_at, totals: each variable's columns, one for each of its other states, and their weights.
    dense: rows x columns as one-hot bytes; if it is empty, `start` and `columns` list the rows.
    weights: empty with `dense`, where each row counts once.
    logs: n log n for whole n, if the weights are whole.
    """

    cards: Ints
    bits: Words
    column_at: Ints
    totals: Floats
    dense: Words
    start: Ints
    columns: Ints
    weights: Floats
    logs: Floats
    total: float
    scale: float
    penalty: float
    prior: float

    @property
    def effort(self) -> float:
        """Roughly the nanoseconds that the gains of a small family take."""
        rows = self.bits.shape[1] * 64
        return float(rows + self.dense.size / 8 + len(self.columns) / 2 + 60 * len(self.totals))


def scorer_for(data: Dataset, scale: float = 1.0) -> Scorer:
    """For complete rows, each of which stands for `scale` times its weight. It has no penalty."""
    cards, weights = data.cardinalities, data.weights
    totals = [own[:-1] for own in state_totals(data)]
    orders = [np.argsort(own, kind="stable") for own in totals]
    column_at = offsets(cards - 1)
    column_of = [
        np.where(np.argsort(order) < len(order) - 1, first + np.argsort(order), -1)
        for order, first in zip(orders, column_at, strict=False)
    ]
    column_totals = np.concatenate(
        [own[order[:-1]] for own, order in zip(totals, orders, strict=True)]
    )
    whole = bool((weights == weights.round()).all())
    width = -(-int(column_at[-1]) // BLOCK) * BLOCK
    listed = column_totals.sum() / data.total * len(data)
    codes, dense, rows = (
        data.codes,
        np.empty((0, 0), np.uint64),
        (np.empty(0, np.int64), np.empty(0, np.int32)),
    )
    if (
        whole
        and data.total * width <= min(_MOST_DENSE_BYTES, 16 * (listed + 4 * len(data)))
        and width
    ):
        if data.total > len(data):
            codes = codes.repeat(weights.astype(np.int64), axis=1)
        one_hot, weights = np.zeros((codes.shape[1], width), np.uint8), np.empty(0)
        _set_bytes(codes, offsets(cards), np.concatenate(column_of), one_hot)
        dense = one_hot.view(np.uint64)
    else:
        rows = sparse_rows(codes, column_of)
    bits = np.zeros((cards.sum(), -(-codes.shape[1] // 64)), np.uint64)
    _set_bits(codes, offsets(cards), np.concatenate([np.argsort(order) for order in orders]), bits)
    n = np.arange(
        int(data.total) + 1 if whole and data.total <= _MOST_TABLED else 0, dtype=np.float64
    )
    logs = n * np.log(np.maximum(n, 1))
    return Scorer(
        cards,
        bits,
        column_at,
        column_totals,
        dense,
        *rows,
        weights,
        logs,
        data.total,
        scale,
        0.0,
        0.0,
    )


@kernel
def _set_bytes(codes: Ints, state_at: Ints, column_of: Ints, one_hot: NDArray[np.uint8]) -> None:
    for row in range(codes.shape[1]):
        for v in range(len(codes)):
            column = column_of[np.uint64(state_at[v] + codes[v, row])]
            one_hot[row, np.uint64(max(column, 0))] |= column >= 0


@kernel
def _set_bits(codes: Ints, state_at: Ints, rank_of: Ints, bits: Words) -> None:
    for v in range(len(codes)):
        for row in range(codes.shape[1]):
            state = np.uint64(state_at[v] + rank_of[np.uint64(state_at[v] + codes[v, row])])
            bits[state, row >> 6] |= np.uint64(1) << np.uint64(row & 63)


@inline
def _n_log_n(logs: Floats, n: float) -> float:
    if len(logs):
        return float(logs[np.uint32(n)])
    return n * math.log(n) if n > 1e-9 else 0.0


@inline
def _rising(n: float, prior: float) -> float:
    return math.lgamma(n + prior) - math.lgamma(prior) if n > 1e-9 else 0.0


@helper
def _add_terms(
    s: Scorer, total: float, counts: Floats, prior: float, sign: float, gains: Floats
) -> float:
    """A cell's term of the score. `gains` get how it changes when each variable splits the cell."""
    logs, column_at, scale = s.logs, s.column_at, s.scale
    whole = _rising(total * scale, prior) if prior else _n_log_n(logs, total) * scale
    for x in range(len(gains)):
        rest, parts = total, 0.0
        first, end = np.uint64(column_at[x]), np.uint64(column_at[x + 1])
        if prior:
            for column in range(first, end):
                rest -= counts[column]
                parts += _rising(counts[column] * scale, prior / s.cards[x])
            gains[x] += sign * (parts + _rising(rest * scale, prior / s.cards[x]) - whole)
        else:
            for column in range(first, end):
                rest -= counts[column]
                parts += _n_log_n(logs, counts[column])
            gains[x] += sign * ((parts + _n_log_n(logs, rest)) * scale - whole)
    return sign * whole


@helper
def _count_cell(s: Scorer, mask: Words, counts: Floats, rows: Ints, sums: Words) -> float:
    """The weight of the rows in `mask`. Their columns are added to `counts`, if there are any."""
    dense, start, columns, weights = s.dense, s.start, s.columns, s.weights
    total, held, sum_bytes = 0.0, 0, sums.view(np.uint8)
    if len(dense) and not len(counts):
        for w in range(len(mask)):
            held += count_ones(mask[w])
        return float(held)
    for w in range(len(mask)):
        word = mask[w]
        while word:
            rows[np.uint64(held)], held = w * 64 + lowest_one(word), held + 1
            word &= word - np.uint64(1)
        if held <= _BYTE_FULL - 64 and w + 1 < len(mask):
            continue
        if len(dense):
            for j in range(0, dense.shape[1], BLOCK // 8):
                add_block(dense, rows, held, j, sums)
            for column in range(len(counts)):
                counts[column] += sum_bytes[column]
            total += held
        else:
            for i in range(held):
                row = np.uint64(rows[i])
                weight, first = weights[row], np.uint64(start[row])
                total += weight
                for k in range(
                    first, np.uint64(start[row + np.uint64(1)]) if len(counts) else first
                ):
                    counts[np.uint32(columns[k])] += weight
        held = 0
    return total


@kernel
def family_score(s: Scorer, child: int, parents: Ints, gains: Floats) -> float:
    """The family's score. If `gains` is not empty, it gets each variable's gain as a parent."""
    cards, bits, last = s.cards, s.bits, len(parents)
    width = len(s.totals) if len(gains) else 0
    counts = np.zeros((3, width))
    cell, row, counted = counts[0], counts[1], counts[2]
    masks, sums = (
        np.empty((last + 2, bits.shape[1]), np.uint64),
        np.empty(s.dense.shape[1] + 1, np.uint64),
    )
    states, rows = np.zeros(last + 1, np.int64), np.empty(_BYTE_FULL + 1, np.int64)
    for w in range(bits.shape[1]):
        masks[0, w] = ~np.uint64(0)
    for x in range(len(gains)):
        gains[x] = 0.0
    table_rows = 1.0
    for i in range(last):
        table_rows *= cards[parents[i]]
    score = row_total = counted_total = 0.0
    level, states[0] = 0, -1
    while level >= 0:  # depth first over the parents' states and then the child's
        v = parents[level] if level < last else child
        states[level] += 1
        if states[level] == cards[v]:
            if level == last:
                score += _add_terms(s, row_total, row, s.prior / table_rows, -1.0, gains)
                row_total = 0.0
                for column in range(width):
                    row[column] = 0.0
            level -= 1
            continue
        state, found = np.uint64(s.column_at[v] + v + states[level]), np.uint64(0)
        above, below = np.uint64(level), np.uint64(level + 1)
        for w in range(bits.shape[1]):
            masks[below, w] = masks[above, w] & bits[state, w]
            found |= masks[below, w]
        if found and level < last:
            level += 1
            states[level] = -1
        elif found:
            commonest = states[last] == cards[child] - 1
            for i in range(last):
                commonest = commonest and states[i] == cards[parents[i]] - 1
            for column in range(width):
                cell[column] = s.totals[column] - counted[column] if commonest else 0.0
            total = (
                s.total - counted_total
                if commonest
                else _count_cell(s, masks[below], cell, rows, sums)
            )
            score += _add_terms(s, total, cell, s.prior / table_rows / cards[child], 1.0, gains)
            row_total, counted_total = row_total + total, counted_total + total
            for column in range(width):
                row[column] += cell[column]
                counted[column] += cell[column]
    cost = s.penalty * table_rows * (cards[child] - 1)
    for x in range(len(gains)):
        gains[x] -= cost * (cards[x] - 1)
    return float(score - cost)
