"""What a search maximises, and what it finds."""

from collections.abc import Sequence
from typing import NamedTuple

from pgmio.core.arrays import Ints
from pgmio.engines.learning.bn.rules import Rules
from pgmio.engines.learning.bn.search.scores import Scorer

Parents = Sequence[Sequence[int]]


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
