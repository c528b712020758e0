"""What a search maximises, and what it finds."""

from collections.abc import Sequence
from typing import NamedTuple

from pgmio.core.arrays import Ints
from pgmio.engines.learning.scores import Scorer
from pgmio.engines.learning.structure.constraints import Constraints

Parents = Sequence[Sequence[int]]


class Objective(NamedTuple):
    """The families' scores less `price` for each cell of the tree, which has at most `budget`."""

    scorer: Scorer
    constraints: Constraints
    price: float
    budget: float


class SearchResult(NamedTuple):
    """order: an elimination order whose tree is within the budget, if there is a budget."""

    parents: Parents
    order: Ints | None
    score: float
