"""A decision graph under search, and the moves on it: split, merge and redirect.

It maximises the log-likelihood less two costs: the nodes', by the lambda score, and the wiring's,
which is the information in the choice of a node for each edge that rows use. Without the second,
edges with few rows pick nodes by chance for free, which is how these models overfit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Flags, Floats, Ints, sums_by
from pgmio.engines.learning.bn.parameters import log_likelihood_of, normalised
from pgmio.engines.learning.pdg import kernels

MOST_CLUSTERED = 256  # lighter edges than these join the nearest cluster afterwards
_LEAST_ROWS = 5  # for an edge to start a node of its own in a split
_LOOKAHEAD = 3


class Prices(NamedTuple):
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


class Draft:
    """An edge is a node of the parent with one of its states, numbered node * states + state.

    successors: for each variable, the node that each edge leads to. A root has one edge.
    reached: for each variable, the node of each row.
    """

    def __init__(
        self, codes: Ints, weights: Floats, cards: Ints, forest: Forest, prices: Prices
    ) -> None:
        self.codes, self.weights, self.cards = codes, weights, cards.tolist()
        self.forest, self.children, self.prices = forest, forest.children(), prices
        self.inner = [v for v in forest.order if forest.parents[v] >= 0]
        self.sizes = [1] * len(cards)
        self.successors: list[Ints] = [
            np.zeros(1 if u < 0 else cards[u], np.int64) for u in forest.parents
        ]
        self.reached: list[Ints] = [np.zeros(len(weights), np.int32)] * len(cards)

    def edges(self, v: int) -> Ints:
        parent = self.forest.parents[v]
        return np.asarray(self.reached[parent] * self.cards[parent] + self.codes[parent])

    def tally(self, v: int, groups: Ints, count: int) -> Floats:
        """The weight of each of v's states in each group of rows."""
        cells = sums_by(groups * self.cards[v] + self.codes[v], self.weights, count * self.cards[v])
        return cells.reshape(count, -1)

    def counts(self, v: int) -> Floats:
        return self.tally(v, self.reached[v], self.sizes[v])

    def score(self) -> float:
        total = sum(log_likelihood_of(self.counts(v)) for v in range(len(self.sizes)))
        for v in self.inner:
            used = np.bincount(self.edges(v), minlength=len(self.successors[v])) > 0
            total += self.prices.wiring * log_likelihood_of(sums_by(self.successors[v], used))
        return total - float((self.prices.node * self.sizes).sum())

    def effective_size(self) -> int:
        each = zip(self.sizes, self.cards, self.children, strict=True)
        return sum(nodes * states * max(len(own), 1) for nodes, states, own in each)

    def rewire(self, v: int, labels: Ints, models: Ints) -> None:
        """Lead each edge to its label's node, whose own edges are those of node `models[edge]`.

        Nodes that no row reaches go, and an edge that no row uses leads to the fullest node.
        """
        edges = self.edges(v)
        weights = np.bincount(edges, self.weights, len(labels))
        used = np.flatnonzero(weights)
        _, first, nodes = np.unique(labels[used], return_index=True, return_inverse=True)
        self.successors[v] = np.full(len(labels), np.bincount(nodes, weights[used]).argmax())
        self.successors[v][used] = nodes
        for child in self.children[v]:
            self.successors[child] = (
                self.successors[child].reshape(-1, self.cards[v])[models[used[first]]].ravel()
            )
        self.sizes[v], self.reached[v] = len(first), self.successors[v].astype(np.int32)[edges]

    def grow(self, width: int, thrifty: bool) -> None:
        """From the top down, the data's prefix tree, with no more than `width` nodes a variable.

        Edges share a node when the next few variables look alike after them: only where the width
        demands it or, if `thrifty`, wherever that pays.
        """
        for v in self.inner:
            ahead = [v]
            for u in ahead:
                ahead += self.children[u][: _LOOKAHEAD - len(ahead)]
            edges, count = self.edges(v), len(self.successors[v])
            counts = np.hstack([self.tally(u, edges, count) for u in ahead])
            cost = self.prices.node[ahead].sum() if thrifty else -np.inf
            wiring = self.prices.wiring * thrifty
            zeros = np.zeros(count, np.int64)
            labels = cluster(
                counts,
                np.ones(count),
                zeros,
                len(ahead),
                cost,
                wiring,
                width,
                _LEAST_ROWS * thrifty,
            )
            self.rewire(v, labels, zeros)

    def _kinds(self, v: int) -> Ints:
        """For each node, a number that it shares with the nodes that have the same successors."""
        if not self.children[v]:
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
                self.counts(v), edges, self._kinds(v), 1, self.prices.node[v], self.prices.wiring
            )
            self.rewire(v, labels[old], old)

    def split(self) -> None:
        """From the top down, give each edge a copy of its node, and join again what is alike."""
        for v in self.inner:
            old, cost, wiring = self.successors[v], self.prices.node[v], self.prices.wiring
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
                p = normalised(counts + normalised(counts.sum(axis=0) + 1) * self.cards[v] / 2)
                fits[v] = np.ascontiguousarray(np.log(p).T).take(self.codes[v], axis=0)
            return fits[v]

        for v in reversed(self.inner):
            own, parent, old, edges = (
                fit_of(v),
                self.forest.parents[v],
                self.successors[v],
                self.edges(v),
            )
            totals = np.zeros((len(old), self.sizes[v]))
            kernels.sum_by_edge(own, edges, self.weights, totals)
            used = np.bincount(edges, minlength=len(old)) > 0
            totals += self.prices.wiring * np.log(
                normalised(sums_by(old, used, self.sizes[v]) + 1e-9)
            )
            self.successors[v] = best_nodes(totals, used, self.prices.node[v])
            following = np.ascontiguousarray(self.successors[v].reshape(-1, self.cards[parent]).T)
            kernels.pass_up(fits.pop(v), following, self.codes[parent], fit_of(parent))
            if self.forest.parents[parent] < 0:
                del fits[parent]  # a root has no choice to make
        for v in self.inner:
            self.rewire(v, self.successors[v], self.successors[v])


def best_nodes(totals: Floats, used: Flags, cost: float) -> Ints:
    """Each edge's best node (`totals` is edges x nodes), once nodes that do not pay have gone."""
    chosen: Ints = totals.argmax(axis=1)
    load = np.bincount(chosen, used, totals.shape[1])
    alive = load > 0
    for node in np.argsort(load, kind="stable")[np.count_nonzero(~alive) : -1].tolist():
        own, alive[node] = np.flatnonzero((chosen == node) & used), False
        others = np.where(alive, totals[own], -np.inf)
        alive[node] = (totals[own, node] - others.max(axis=1)).sum() >= cost
        if not alive[node]:
            chosen[own] = others.argmax(axis=1)
    return chosen


def worth(counts: Floats, labels: Ints, cost: float, wiring: float) -> float:
    """What one variable adds to the score if edges with these `counts` share nodes by `labels`."""
    used = counts.sum(axis=1) > 0
    nodes = np.zeros((labels.max() + 1, counts.shape[1]))
    np.add.at(nodes, labels, counts)
    edges = sums_by(labels, used)
    return (
        log_likelihood_of(nodes)
        + wiring * log_likelihood_of(edges)
        - cost * int(np.count_nonzero(edges))
    )


def cluster(
    counts: Floats,
    edges: Floats,
    kinds: Ints,
    variables: int,
    cost: float,
    wiring: float,
    most: int = MOST_CLUSTERED,
    least: float = 0,
) -> Ints:
    """A label for each group of rows. Only groups of one kind share one. See `agglomerate`.

    A group of under `least` rows starts no cluster, unless it is the largest of its kind.
    """
    weights = counts.sum(axis=1) / variables
    by_weight = np.argsort(-weights, kind="stable")
    starts = (
        (weights[by_weight] > 0)
        & (weights[by_weight] >= least)
        & (np.arange(len(kinds)) < MOST_CLUSTERED)
    )
    starts[np.unique(kinds[by_weight], return_index=True)[1]] = True
    heavy, light = by_weight[starts], by_weight[~starts]
    table, found = np.zeros((len(heavy) + 1, counts.shape[1] + 1)), np.empty(len(heavy), np.int64)
    table[:-1, :-1], table[:-1, -1] = counts[heavy], edges[heavy]
    kernels.agglomerate(table, kinds[heavy], variables, float(cost), wiring, most, found)
    labels, clusters = np.empty(len(kinds), np.int64), np.unique(found)
    labels[heavy] = heavy[found]
    fits = np.einsum("gs,cs->gc", counts[light], np.log(normalised(table[clusters, :-1] + 0.5)))
    fits += wiring * np.log(table[clusters, -1] + 1e-9)
    fits[kinds[light, None] != kinds[heavy[clusters]]] = -np.inf
    labels[light] = heavy[clusters[fits.argmax(axis=1)]]
    return labels
