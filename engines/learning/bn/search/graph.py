"""A graph under search, with every single change's gain kept up to date."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmio.core.arrays import Floats, Ints, Words
from pgmio.core.jit import inline, kernel
from pgmio.engines.learning.bn.search.scores import Scorer, family_score

FORBIDDEN, ALLOWED, REQUIRED = range(3)
MOST_PARENTS = 40

_CACHED_GAINS = 1 << 24  # numbers
_CACHED_SCORES = 1 << 17


class Rules(NamedTuple):
    """arcs: child x parent; FORBIDDEN, ALLOWED or REQUIRED. most_cells: of one table."""

    arcs: NDArray[np.int8]
    most_parents: int
    most_cells: float


class Memory(NamedTuple):
    """Families that have been scored. Each has one place, by its hash, and a newcomer takes it.

    salts: a random word for each variable as a child, and one as a parent.
    gains: a family's gains, and then its own score.
    """

    salts: Words
    gain_keys: Words
    gains: Floats
    score_keys: Words
    scores: Floats


def memory_for(n: int) -> Memory:
    salts = np.random.default_rng(0).integers(1, 2**64, (n, 2), dtype=np.uint64)
    places = min(max(_CACHED_GAINS // n, 2 * n), 512 * n)
    keys = np.zeros(places, np.uint64), np.zeros(_CACHED_SCORES, np.uint64)
    return Memory(salts, keys[0], np.empty((places, n + 1)), keys[1], np.empty(_CACHED_SCORES))


class Graph(NamedTuple):
    """v has the parents `parents[v, :counts[v]]`, ascending, and its family scores `scores[v]`.

    arcs: child x parent, 1 where there is an arc.
    gains: child x parent; what adding the arc, or removing it, would gain. -inf breaks a rule.
    work: one number, how many families' gains have been counted from the rows.
    """

    parents: Ints
    counts: Ints
    scores: Floats
    arcs: NDArray[np.int8]
    gains: Floats
    work: Ints

    def parent_lists(self) -> list[list[int]]:
        return [own[:count].tolist() for own, count in zip(self.parents, self.counts, strict=False)]


def empty_graph(n: int) -> Graph:
    """Its scores and gains mean nothing until each family has been through `refresh`."""
    parents, arcs = np.zeros((n + 1, MOST_PARENTS + 1), np.int64), np.zeros((n, n), np.int8)
    return Graph(
        parents, np.zeros(n, np.int64), np.zeros(n), arcs, np.empty((n, n)), np.zeros(1, np.int64)
    )


@inline
def toggle(graph: Graph, child: int, parent: int) -> None:
    """Add the arc, or remove it if it is there. The family must then be refreshed."""
    graph.arcs[child, parent] ^= 1
    own, count = graph.parents[child], graph.counts[child]
    if graph.arcs[child, parent]:
        at = count
        while at and own[at - 1] > parent:
            own[at], at = own[at - 1], at - 1
        own[at], graph.counts[child] = parent, count + 1
    else:
        for at in range(count - 1):
            if own[at] >= parent:
                own[at] = own[at + 1]
        graph.counts[child] = count - 1


@kernel
def refresh(scorer: Scorer, memory: Memory, rules: Rules, graph: Graph, v: int) -> None:
    """Bring the score and the gains of v's family up to date."""
    n, count = len(graph.counts), graph.counts[v]
    parents, key, cells = graph.parents[v], memory.salts[v, 0], float(scorer.cards[v])
    for i in range(count):
        key, cells = key ^ memory.salts[parents[i], 1], cells * scorer.cards[parents[i]]
    at = key % np.uint64(len(memory.gain_keys))
    known = memory.gains[at]
    if memory.gain_keys[at] != key:
        memory.gain_keys[at], known[n] = key, family_score(scorer, v, parents[:count], known[:n])
        graph.work[0] += 1
    graph.scores[v] = known[n]
    most_states = rules.most_cells / cells if count < rules.most_parents else 0.0
    for x in range(n):
        may_add = rules.arcs[v, x] != FORBIDDEN and scorer.cards[x] <= most_states
        graph.gains[v, x] = known[x] if may_add else -np.inf
    others = graph.parents[n]  # a spare row
    for i in range(count):
        smaller = key ^ memory.salts[parents[i], 1]
        at = smaller % np.uint64(len(memory.score_keys))
        if memory.score_keys[at] != smaller:
            for j in range(count - 1):
                others[j] = parents[j + (j >= i)]
            memory.score_keys[at] = smaller
            memory.scores[at] = family_score(scorer, v, others[: count - 1], known[:0])
        may_remove = rules.arcs[v, parents[i]] != REQUIRED
        graph.gains[v, parents[i]] = memory.scores[at] - known[n] if may_remove else -np.inf
