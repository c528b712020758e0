"""A Bayesian network as flat arrays, and the size of its junction tree."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmio.core import jit
from pgmio.core.arrays import Floats, Ints
from pgmio.engines.inference.elimination import Triangulation, moral_graph, triangulate
from pgmio.model import BayesNet

# A tree is planned once and used for many rows, so its order is worth a long search.
TREE_EFFORT = 200.0
_MOST_INTERPRETED_VARIABLES = 150
_MOST_INTERPRETED_VISITS = 300_000


class Families(NamedTuple):
    """A network's structure. Variable v's parents, then v, are `members[start[v]:start[v + 1]]`.

    table_at: where each table begins among the parameters; it runs with v's own state fastest.
    state_at: where each variable begins in an array with a place for every state.
    """

    cards: Ints
    start: Ints
    members: Ints
    table_at: Ints
    state_at: Ints


def offsets(sizes: Sequence[int] | Ints, first: int = 0) -> Ints:
    """Where each of these blocks begins when they are laid end to end, and where the last ends."""
    return np.cumsum(np.concatenate([[first], sizes]).astype(np.int64))


def families_of(cards: Sequence[int] | Ints, parents: Sequence[Sequence[int]]) -> Families:
    sizes = np.array(cards, dtype=np.int64)
    start = offsets([len(own) + 1 for own in parents])
    members = np.array([u for v, own in enumerate(parents) for u in (*own, v)], dtype=np.int64)
    cells = np.multiply.reduceat(sizes[members], start[:-1])
    return Families(sizes, start, members, offsets(cells, first=1), offsets(sizes))


def flat_parameters(tables: Sequence[Floats]) -> Floats:
    """The constant 1, then each table with its rows divided by their sums."""
    rows = [(table / table.sum(axis=-1, keepdims=True)).ravel() for table in tables]
    return np.concatenate([np.ones(1), *rows])


def junction_tree(families: Families, order: Sequence[int] | Ints | None = None) -> Triangulation:
    """The tree of the given elimination order, or of the best one that a search finds."""
    cards, start, members = families[:3]
    stages = np.zeros(len(cards), np.int64) if order is None else np.argsort(order)
    if not jit.is_ready(triangulate) and len(cards) <= _MOST_INTERPRETED_VARIABLES:
        graph = moral_graph(cards, start, members)
        if triangulate(graph, stages, 0.0).cells * TREE_EFFORT <= _MOST_INTERPRETED_VISITS:
            return triangulate(graph, stages, TREE_EFFORT)
    graph = jit.compiled(moral_graph)(cards, start, members)
    return jit.compiled(triangulate)(graph, stages, TREE_EFFORT)


class Network:
    """What inference needs of a network. Variables are numbered in the model's order."""

    def __init__(
        self, families: Families, parameters: Floats, order: Sequence[int] | Ints | None = None
    ) -> None:
        self.families = families
        self.parameters = parameters
        self._order = order
        self.has_order = order is not None

    @classmethod
    def of(cls, model: BayesNet) -> "Network":
        index = {name: i for i, name in enumerate(model.variables)}
        cards = [len(variable.states) for variable in model.variables.values()]
        parents = [[index[parent] for parent in model.parents(name)] for name in index]
        order = [index[name] for name in model.elimination_order or ()] or None
        parameters = flat_parameters([model.table(name).p for name in index])
        return cls(families_of(cards, parents), parameters, order)

    def family(self, v: int) -> list[int]:
        start = self.families.start
        members: list[int] = self.families.members[start[v] : start[v + 1]].tolist()
        return members

    @cached_property
    def tree(self) -> Triangulation:
        return junction_tree(self.families, self._order)

    @cached_property
    def ranks(self) -> Ints:
        """Each variable's position in the tree's elimination order."""
        return np.argsort(self.tree.order)

    @cached_property
    def topological_order(self) -> Ints:
        from graphlib import TopologicalSorter

        parents = {v: self.family(v)[:-1] for v in range(len(self.families.cards))}
        return np.array(list(TopologicalSorter(parents).static_order()), dtype=np.int64)
