"""A triangulation in a fixed order that covers a changing graph, to keep a search within budget.

A family that fits inside a clique is free. Any other adds fill along one path of the elimination
tree, so its cost is known without triangulating again. Removing an arc leaves the cover valid.
"""

from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Floats, Ints, Words
from pgmio.core.jit import helper, kernel
from pgmio.engines.learning.bn.bits import lowest_one

DEGREE, PARENT, CELLS, _INSIDE = range(4)


class Cover(NamedTuple):
    """Vertices are numbered by `ranks`, their places in the order. Empty arrays mean no budget.

    later: each vertex's later neighbours, as a bitset.
    cliques: for each vertex, how many those are, the first of them, and its clique's cells.
    size: one number, the cells of the maximal cliques.
    carried, saved: room for `extend` to work in.
    price: what a cell costs, in units of the score. most: the budget.
    """

    ranks: Ints
    cards: Ints
    later: Words
    cliques: Floats
    size: Floats
    carried: Words
    saved: Floats
    price: float
    most: float


def cover_for(cards: Ints, order: Ints, price: float = 0.0, most: float = np.inf) -> Cover:
    """A cover that `rebuild` has yet to fit to a graph."""
    n = len(order)
    later = np.zeros((n, -(-n // 64)), np.uint64)
    sizes, room = (
        (np.zeros((n, 4)), np.zeros(1)),
        (np.empty(later.shape[1], np.uint64), np.empty((n, 4))),
    )
    return Cover(np.argsort(order), cards[order], later, *sizes, *room, price, float(most))


NO_COVER = cover_for(np.empty(0, np.int64), np.empty(0, np.int64))


@helper
def _describe(cards: Ints, v: int, later: Words, clique: Floats) -> int:
    """Fill in the vertex's `clique` from its later neighbours. Returns the first, or -1."""
    degree, parent, cells = 0, -1, float(cards[v])
    for w in range(v >> 6, len(later)):
        word = later[w]
        while word:
            u = w * 64 + lowest_one(word)
            degree, parent, cells = degree + 1, parent if degree else u, cells * cards[u]
            word &= word - np.uint64(1)
    clique[DEGREE], clique[PARENT], clique[CELLS] = degree, parent, cells
    return parent


@helper
def _total(cliques: Floats) -> float:
    total = 0.0
    for v in range(len(cliques)):
        parent = int(cliques[v, PARENT])
        if parent >= 0 and cliques[v, DEGREE] == cliques[parent, DEGREE] + 1:
            cliques[parent, _INSIDE] = 1
        total += 0.0 if cliques[v, _INSIDE] else cliques[v, CELLS]
        cliques[v, _INSIDE] = 0
    return total


@kernel
def rebuild(cover: Cover, parents: Ints, counts: Ints) -> None:
    """Cover exactly this graph, in which v has the parents `parents[v, :counts[v]]`."""
    ranks, later = cover.ranks, cover.later
    for v in range(len(ranks)):
        for w in range(later.shape[1]):
            later[v, w] = 0
    for v in range(len(ranks)):
        first = ranks[v]
        for i in range(counts[v]):
            first = min(first, ranks[parents[v, i]])
        for i in range(counts[v] + 1):
            u = ranks[parents[v, i]] if i < counts[v] else ranks[v]
            later[first, u >> 6] |= np.uint64(1) << np.uint64(u & 63)
    for v in range(len(ranks)):
        later[v, v >> 6] &= ~(np.uint64(1) << np.uint64(v & 63))
        parent = _describe(cover.cards, v, later[v], cover.cliques[v])
        for w in range(later.shape[1] if parent >= 0 else 0):
            later[parent, w] |= later[v, w]
    cover.size[0] = _total(cover.cliques)


@kernel
def extend(cover: Cover, child: int, parents: Ints, added: int, gain: float, commit: bool) -> bool:
    """Whether the family with one more parent is within the budget, and worth its cells' price."""
    ranks, later, cliques = cover.ranks, cover.later, cover.cliques
    most = min(cover.most, cover.size[0] + gain / cover.price) if cover.price else cover.most
    carried, saved, v = cover.carried, cover.saved, len(ranks)
    for w in range(len(carried)):
        carried[w] = 0
    for i in range(len(parents) + 2):
        u = ranks[parents[i] if i < len(parents) else child if i == len(parents) else added]
        carried[u >> 6] |= np.uint64(1) << np.uint64(u & 63)
        v = min(v, u)
    changed, fits, growth, largest = 0, True, 0.0, 0.0
    while v >= 0 and (fits or commit):
        carried[v >> 6] &= ~(np.uint64(1) << np.uint64(v & 63))
        new = np.uint64(0)
        for w in range(len(carried)):
            new |= carried[w] & ~later[v, w]
            carried[w] |= later[v, w]
        if not new:
            break
        for w in range(len(carried) if commit else 0):
            later[v, w] = carried[w]
        for column in range(3):
            saved[changed, column] = cliques[v, column]
        saved[changed, 3], changed = v, changed + 1
        parent = _describe(cover.cards, v, carried, cliques[v])
        # Cliques that merge hide some of the growth, but not much; so most refusals come early.
        growth += cliques[v, CELLS] - saved[changed - 1, CELLS]
        largest = max(largest, cliques[v, CELLS])
        fits, v = largest <= most and growth <= 2 * (most - cover.size[0] + largest), parent
    size = _total(cliques) if changed and (fits or commit) else cover.size[0]
    if commit:
        cover.size[0] = size
    for i in range(0 if commit else changed):
        for column in range(3):
            cliques[int(saved[i, 3]), column] = saved[i, column]
    return bool(fits and size <= most)
