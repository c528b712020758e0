"""Views of a dataset's rows that make counting quick."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Floats, Ints, Words, sums_by
from pgmio.core.jit import kernel
from pgmio.data.dataset import Dataset
from pgmio.engines.inference.network import offsets

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_BLOCK = 512


def merged(data: Dataset) -> Dataset:
    """Each distinct row once, where it first appears, with the weight of all its copies."""
    firsts = np.empty(len(data), np.int64)
    _find_firsts(data.codes, np.zeros(len(data), np.uint64), np.full(2 * len(data) + 1, -1), firsts)
    weights = sums_by(firsts, data.weights, len(data))
    kept = np.flatnonzero(weights)
    return replace(data if len(kept) == len(data) else data.take(kept), weights=weights[kept])


@kernel
def _find_firsts(codes: Ints, hashes: Words, table: Ints, firsts: Ints) -> None:
    for v in range(len(codes)):
        for row in range(len(hashes)):
            mixed = (hashes[row] + np.uint64(codes[v, row] + 2)) * _MULTIPLIER
            hashes[row] = mixed ^ (mixed >> np.uint64(29))
    for row in range(len(hashes)):
        at = np.int64(hashes[row] % np.uint64(len(table)))
        while table[at] >= 0:
            other = table[at]
            same = hashes[other] == hashes[row]
            for v in range(len(codes) if same else 0):
                same = same and codes[v, other] == codes[v, row]
            if same:
                break
            at = (at + 1) % len(table)
        if table[at] < 0:
            table[at] = row
        firsts[row] = table[at]


def state_totals(data: Dataset) -> list[Floats]:
    """For each variable, the weight of each state's rows, and last that of its empty cells."""
    totals = np.zeros((data.cardinalities + 1).sum())
    starts = offsets(data.cardinalities + 1)
    _add_states(data.codes, data.weights, starts, totals)
    return np.split(totals, starts[1:-1])


@kernel
def _add_states(codes: Ints, weights: Floats, starts: Ints, totals: Floats) -> None:
    for v in range(len(codes)):
        own = totals[starts[v] : starts[v + 1]]
        for row in range(len(weights)):
            own[codes[v, row]] += weights[row]


class SparseRows(NamedTuple):
    """Row i is `columns[start[i]:start[i + 1]]`, with one for each cell that has a column."""

    start: Ints
    columns: Ints


def sparse_rows(codes: Ints, column_of: list[Ints]) -> SparseRows:
    """`column_of[v][code]` is the cell's column, or -1 to leave it out. Code -1 is the last."""
    starts, flat = offsets([len(own) for own in column_of]), np.concatenate(column_of)
    ends = np.zeros(codes.shape[1] + 1, np.int64)
    _list_cells(codes, starts, flat, ends[1:], np.empty(0, np.int32))
    start = np.cumsum(ends)
    columns = np.empty(start[-1], np.int32)
    _list_cells(codes, starts, flat, start[:-1].copy(), columns)
    return SparseRows(start, columns)


@kernel
def _list_cells(codes: Ints, starts: Ints, column_of: Ints, ends: Ints, columns: Ints) -> None:
    for v in range(len(codes)):
        own = column_of[starts[v] : starts[v + 1]]
        for row in range(len(ends)):
            column = own[codes[v, row]]
            if len(columns) and column >= 0:
                columns[ends[row]] = column
            ends[row] += column >= 0


def family_counts(data: Dataset, family: Sequence[int]) -> Floats:
    """The weight of the rows that observe the whole family, with an axis for each member."""
    members = np.array(family, np.int64)
    counts = np.zeros(data.cardinalities[members].tolist())
    _add_family(data.codes, data.weights, data.cardinalities, members, counts.reshape(-1))
    return counts


def counts_of_families(data: Dataset, families: Sequence[Sequence[int]]) -> list[Floats]:
    return [family_counts(data, family) for family in families]


def observed_variables(data: Dataset) -> tuple[Ints]:
    """1 for each variable that some row observes, in a form that adds up over partitions."""
    return ((data.codes.max(axis=1) >= 0).astype(np.int64),)


@kernel
def _add_family(codes: Ints, weights: Floats, cards: Ints, members: Ints, counts: Floats) -> None:
    """A block of rows at a time, so that finding their cells is vectorised."""
    cells, signs = np.empty(_BLOCK, np.int64), np.empty(_BLOCK, np.int32)
    for first in range(0, len(weights), _BLOCK):
        own = weights[first : first + _BLOCK]
        for i in range(len(own)):
            cells[i] = signs[i] = 0
        for v in members:
            column, card = codes[v, first : first + _BLOCK], cards[v]
            for i in range(len(own)):
                cells[i], signs[i] = cells[i] * card + column[i], signs[i] | column[i]
        for i in range(len(own)):
            if signs[i] >= 0:
                counts[np.uint64(cells[i])] += own[i]
