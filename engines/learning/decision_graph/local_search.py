"""Local search over decision graphs on one forest, with the moves split, merge and redirect.

It maximises the log-likelihood less two costs: the nodes', by the lambda score, and the wiring's,
which is the information in the choice of a node for each edge that rows use. Without the second,
edges with few rows pick nodes by chance for free, which is how these models overfit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Floats, Ints, sums_by
from pgmio.engines.kernels import decision_graph as kernels
from pgmio.engines.kernels.decision_graph import cluster, worth
from pgmio.engines.learning.parameters.estimation import normalize_rows

_LEAST_ROWS = 5  # for an edge to start a node of its own in a split
_LOOKAHEAD = 3


class Penalties(NamedTuple):
    """node: what a node of each variable costs. wiring: what a nat of wiring costs."""

    node: Floats
    wiring: float


class Forest(NamedTuple):
    """`parents[v]` is -1 for a root. `order` has each variable after its parent."""

    parents: Sequence[int]
    order: Sequence[int]

    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.parents]
        for v in self.order:
            if self.parents[v] >= 0:
                children[self.parents[v]].append(v)
        return children


class LocalSearch:
    """An edge is a node of the parent with one of its states, numbered node * states + state.

    successors: for each variable, the node that each edge leads to. A root has one edge.
    reached: for each variable, the node of each row.
    """

    def __init__(
        self, codes: Ints, weights: Floats, cards: Ints, forest: Forest, penalties: Penalties
    ) -> None:
        self.codes, self.weights, self.cards = codes, weights, cards.tolist()
        self.forest, self.children, self.penalties = forest, forest.children(), penalties
        self.inner = [v for v in forest.order if forest.parents[v] >= 0]
        self.sizes = [1] * len(cards)
        self.successors: list[Ints] = [
            np.zeros(1 if u < 0 else cards[u], np.int64) for u in forest.parents
        ]
        self.reached: list[Ints] = [np.zeros(len(weights), np.int32)] * len(cards)

    def edges(self, v: int) -> Ints:
        parent = self.forest.parents[v]
        if parent < 0:
            return self.reached[v]
        return np.asarray(self.reached[parent] * self.cards[parent] + self.codes[parent])

    def tally(self, v: int, groups: Ints, count: int) -> Floats:
        """The weight of each of v's states in each group of rows."""
        cells: Floats = kernels.tally(groups, self.codes[v], self.weights, (count, self.cards[v]))
        return cells

    def counts(self, v: int) -> Floats:
        return self.tally(v, self.reached[v], self.sizes[v])

    def score(self) -> float:
        total = 0.0
        for v, (successors, cost) in enumerate(
            zip(self.successors, self.penalties.node, strict=True)
        ):
            counts = self.tally(v, self.edges(v), len(successors))
            total += worth(counts, successors, cost, self.penalties.wiring)
        return total

    def effective_size(self) -> int:
        each = zip(self.sizes, self.cards, self.children, strict=True)
        return sum(nodes * states * max(len(children), 1) for nodes, states, children in each)

    def rewire(self, v: int, labels: Ints, models: Ints) -> None:
        """Lead each edge to its label's node, whose own edges are those of node `models[edge]`.

        Nodes that no row reaches go, and an edge that no row uses leads to the fullest node.
        """
        edges = self.edges(v)
        self.successors[v], first = kernels.renumber(edges, self.weights, labels)
        for child in self.children[v]:
            self.successors[child] = (
                self.successors[child].reshape(-1, self.cards[v])[models[first]].ravel()
            )
        self.sizes[v], self.reached[v] = len(first), self.successors[v].astype(np.int32)[edges]

    def grow(self, width: int, penalized: bool) -> None:
        """From the top down, the data's prefix tree, with no more than `width` nodes a variable.

        Edges share a node when the next few variables look alike after them: only where the width
        demands it or, if `penalized`, wherever that pays.
        """
        for v in self.inner:
            ahead = [v]
            for u in ahead:
                ahead += self.children[u][: _LOOKAHEAD - len(ahead)]
            edges, count = self.edges(v), len(self.successors[v])
            counts = np.hstack([self.tally(u, edges, count) for u in ahead])
            cost = self.penalties.node[ahead].sum() if penalized else -np.inf
            wiring = self.penalties.wiring * penalized
            zeros = np.zeros(count, np.int64)
            least, ones = _LEAST_ROWS * penalized, np.ones(count)
            labels = cluster(counts, ones, zeros, len(ahead), cost, wiring, width, least)
            self.rewire(v, labels, zeros)

    def _kinds(self, v: int) -> Ints:
        """For each node, a number that it shares with the nodes that have the same successors."""
        if not self.children[v] or self.sizes[v] == 1:
            return np.zeros(self.sizes[v], np.int64)
        onward = np.hstack(
            [self.successors[c].reshape(self.sizes[v], -1) for c in self.children[v]]
        )
        seen: dict[bytes, int] = {}
        return np.array([seen.setdefault(row.tobytes(), len(seen)) for row in onward])

    def merge(self) -> None:
        """From the bottom up, join nodes that have the same successors."""
        for v in (v for v in reversed(self.inner) if self.sizes[v] > 1):
            old = self.successors[v]
            used = np.bincount(self.edges(v), minlength=len(old)) > 0
            edges = sums_by(old, used, self.sizes[v])
            labels = cluster(
                self.counts(v),
                edges,
                self._kinds(v),
                1,
                self.penalties.node[v],
                self.penalties.wiring,
            )
            self.rewire(v, labels[old], old)

    def split(self) -> None:
        """From the top down, give each edge a copy of its node, and join again what is alike."""
        for v in self.inner:
            old, cost, wiring = self.successors[v], self.penalties.node[v], self.penalties.wiring
            counts = self.tally(v, self.edges(v), len(old))
            new = cluster(
                counts, np.ones(len(old)), self._kinds(v)[old], 1, cost, wiring, least=_LEAST_ROWS
            )
            if worth(counts, new, cost, wiring) > worth(counts, old, cost, wiring) + 1e-9:
                self.rewire(v, new, old)

    def redirect(self) -> None:
        """From the bottom up, lead each edge to the node below which its rows are likeliest."""
        fits: dict[int, Floats] = {}  # rows x nodes: each row's log-likelihood from there down

        def fit_of(v: int) -> Floats:
            if v not in fits:
                counts = self.counts(v)
                p = normalize_rows(
                    counts + normalize_rows(counts.sum(axis=0) + 1) * self.cards[v] / 2
                )
                fits[v] = np.ascontiguousarray(np.log(p).T).take(self.codes[v], axis=0)
            return fits[v]

        for v in reversed(self.inner):
            parent, old, edges = self.forest.parents[v], self.successors[v], self.edges(v)
            totals = np.zeros((len(old), self.sizes[v]))
            kernels.sum_by_edge(fit_of(v), edges, self.weights, totals)
            used = np.bincount(edges, minlength=len(old)) > 0
            totals += self.penalties.wiring * np.log(
                normalize_rows(sums_by(old, used, self.sizes[v]) + 1e-9)
            )
            self.successors[v] = kernels.best_nodes(totals, used * 1.0, self.penalties.node[v])
            following = np.ascontiguousarray(self.successors[v].reshape(-1, self.cards[parent]).T)
            kernels.pass_up(fits.pop(v), following, self.codes[parent], fit_of(parent))
            if self.forest.parents[parent] < 0:
                del fits[parent]  # a root has no choice to make
        for v in self.inner:
            self.rewire(v, self.successors[v], self.successors[v])
