"""Incremental triangulation in a fixed order, which keeps a search within its size budget.

A family that fits inside a clique is free. Any other adds fill-in along one path of the elimination
tree, so its cost is known without triangulating again. After an arc is removed, the size is still
an upper bound.
"""

import cython
from cython import bint, double, pointer
from cython.cimports.libcpp.vector import vector
from cython.cimports.pgmio.engines.kernels.common import (
    NONE,
    Index,
    Status,
    Word,
    checkpoint,
    lowest_one,
)
from cython.cimports.pgmio.engines.kernels.tree_bound import Clique


@cython.cclass
class TreeBound:
    """The junction tree of `order` for a graph that changes. It starts with no arcs."""

    def __init__(self, cards, order, price: float, budget: float):
        n = len(order)
        self.price, self.budget, self.words = price, budget, (n + 63) // 64
        self.ranks.resize(n)
        for rank, v in enumerate(order):
            self.ranks[v] = rank
            self.cards.push_back(cards[v])
        self.cliques.resize(n)
        no_arcs = cython.declare(vector[vector[Index]])
        no_arcs.resize(n)
        self.fit(no_arcs)

    def add_arc(self, child: Index, parents, added: Index, commit: bint) -> bool:
        """Whether the budget admits one more parent. With `commit` the tree grows either way."""
        members: vector[Index] = parents
        return self.admit(child, members, added, cython.cast(double, float("inf")), commit)

    def fit(self, parents) -> Status:
        """Triangulate exactly this graph."""
        n: Index = self.ranks.size()
        self.later.assign(n * self.words, 0)
        for v in range(n):
            first = self.ranks[v]
            for parent in parents[v]:
                first = min(first, self.ranks[parent])
            insert(self.later.data() + first * self.words, self.ranks[v])
            for parent in parents[v]:
                insert(self.later.data() + first * self.words, self.ranks[parent])
        for v in range(n):
            neighbours = self.later.data() + v * self.words
            above = measure(self, v, neighbours)
            for w in range(self.words if above != NONE else 0):
                self.later[above * self.words + w] |= neighbours[w]
        self.size = maximal_cells(self)
        checkpoint(n * (20 + self.words))

    def admit(self, child: Index, parents, added: Index, gain: double, commit: bint) -> bint:
        """Whether the family with one more parent is within the budget, and worth its cells."""
        most = min(self.budget, self.size + gain / self.price) if self.price else self.budget
        self.carried.assign(self.words, 0)
        carried = self.carried.data()
        insert(carried, self.ranks[child])
        insert(carried, self.ranks[added])
        v = min(self.ranks[child], self.ranks[added])
        for parent in parents:
            insert(carried, self.ranks[parent])
            v = min(v, self.ranks[parent])
        self.replaced.clear()
        fits: bint = True
        growth, largest = 0.0, 0.0
        while v != NONE and (fits or commit):
            neighbours = self.later.data() + v * self.words
            carried[v >> 6] &= ~bit(v)
            new: Word = 0
            for w in range(self.words):
                new |= carried[w] & ~neighbours[w]
                carried[w] |= neighbours[w]
                neighbours[w] = carried[w] if commit else neighbours[w]
            if not new:
                break
            self.replaced.push_back(self.cliques[v])
            above = measure(self, v, carried)
            # Cliques that merge hide some of the growth, but not much; so most refusals come early.
            growth += self.cliques[v].cells - self.replaced.back().cells
            largest = max(largest, self.cliques[v].cells)
            fits = largest <= most and growth <= 2 * (most - self.size + largest)
            v = above
        size = maximal_cells(self) if self.replaced.size() and (fits or commit) else self.size
        if commit:
            self.size = size
        else:
            for clique in self.replaced:
                self.cliques[clique.vertex] = clique
        checkpoint(50 + self.replaced.size() * (30 + self.words))
        return fits and size <= most


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def bit(v: Index) -> Word:
    return cython.cast(Word, 1) << (v & 63)


@cython.cfunc
@cython.inline
@cython.nogil
def insert(bitset: pointer[Word], v: Index) -> Status:
    bitset[v >> 6] |= bit(v)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def measure(tree: TreeBound, v: Index, neighbours: pointer[Word]) -> Index:
    """Set v's clique from its later neighbours, which lose v itself. Returns the first of them."""
    neighbours[v >> 6] &= ~bit(v)
    clique = Clique(v, 0, NONE, tree.cards[v])
    for w in range(v >> 6, tree.words):
        word = neighbours[w]
        while word:
            u = w * 64 + lowest_one(word)
            clique.parent = clique.parent if clique.degree else u
            clique.degree += 1
            clique.cells *= tree.cards[u]
            word &= word - 1
    tree.cliques[v] = clique
    return clique.parent


@cython.cfunc
@cython.nogil
def maximal_cells(tree: TreeBound) -> double:
    """A clique lies inside another if a child's in the elimination tree has one vertex more."""
    tree.inside.assign(tree.cliques.size(), False)
    total = 0.0
    for clique in tree.cliques:
        if clique.parent != NONE and clique.degree == tree.cliques[clique.parent].degree + 1:
            tree.inside[clique.parent] = True
        total += 0 if tree.inside[clique.vertex] else clique.cells
    return total
