"""What a search maximises, and the junction tree that bounds it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgmio.core import jit
from pgmio.core.arrays import Ints
from pgmio.engines.inference.elimination import Triangulation, eliminate, moral_graph
from pgmio.engines.inference.network import families_of
from pgmio.engines.learning.bn.search.graph import Rules
from pgmio.engines.learning.bn.search.scores import Scorer

Parents = Sequence[Sequence[int]]

_FEW_VARIABLES = 16  # their trees are not worth compiling for


class Goal(NamedTuple):
    """The families' scores less `price` for each cell of the tree, which has at most `budget`."""

    scorer: Scorer
    rules: Rules
    price: float
    budget: float


class Found(NamedTuple):
    """order: an elimination order whose tree is within the budget, if there is a budget."""

    parents: Parents
    order: Ints | None
    score: float


def quick_tree(
    cards: Ints, parents: Parents, first_attempt: int = 0, bound: float = np.inf
) -> Triangulation:
    """The best of one pass of each heuristic, with infinite cells if none comes under `bound`."""
    small = len(cards) <= _FEW_VARIABLES
    graph = jit.quickest(moral_graph, small)(*families_of(cards, parents)[:3])
    stages, order, trees = np.zeros(len(cards), np.int64), np.arange(len(cards)), []
    for attempt in range(first_attempt, first_attempt + 3):
        trees.append(jit.quickest(eliminate, small)(graph, stages, order, attempt, float(bound)))
        bound = min(bound, trees[-1].cells)
        if trees[-1].new_edges == 0 and trees[-1].cells < np.inf:
            break
    return min(trees, key=lambda tree: tree.cells)
