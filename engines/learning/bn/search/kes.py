"""KES (Nielsen, Kočka and Peña 2003): a search over equivalence classes, by Chickering's moves.

Each step takes the best of a random share k of the improving neighbours, so k = 1 is GES with its
insertions and deletions interleaved, and k = 0 takes any improvement.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats, Ints
from pgmio.engines.inference.elimination_order import greedy_tree, junction_tree
from pgmio.engines.inference.factor_graph import families_of
from pgmio.engines.kernels.scores import FamilyScorer
from pgmio.engines.learning.bn.equivalence import Pdag, cpdag, extension
from pgmio.engines.learning.bn.rules import FORBIDDEN, REQUIRED, Rules
from pgmio.engines.learning.bn.search.goal import Found, Goal, Parents
from pgmio.engines.learning.task import Clock

_SHORTLIST = 20
_CACHED_GAINS = 1 << 24

Gains = Callable[[int, frozenset[int]], Floats]


class Move(NamedTuple):
    """Insert(x, y, turned) or Delete(x, y, turned): `turned` are y's neighbours that get arrows."""

    gain: float
    inserts: bool
    x: int
    y: int
    turned: frozenset[int]


def neighbours(pdag: Pdag[int], gains: Gains, least: float = 1e-6) -> Iterator[Move]:
    """Every valid move that gains more than `least`. `gains(y, parents)` has one for each x."""
    adjacent = pdag.adjacency()
    for y, around in pdag.neighbours.items():
        for clique in _cliques(sorted(around), adjacent):
            own = gains(y, frozenset(pdag.parents[y] | clique))
            excluded = {y} | adjacent[y]
            for other in around - clique:  # every neighbour beside x has to be in the clique
                excluded |= adjacent[other]
            candidates = [x for x in np.flatnonzero(own > least).tolist() if x not in excluded]
            reached = _reachable(pdag, adjacent, y, clique) if candidates else set()
            for x in candidates:
                if x not in reached:
                    yield Move(own[x], True, x, y, clique - adjacent[x])
            for x in sorted((pdag.parents[y] | around) - clique):
                if clique <= adjacent[x]:
                    gain = -gains(y, frozenset((pdag.parents[y] | clique) - {x}))[x]
                    if gain > least:
                        yield Move(gain, False, x, y, frozenset(around & adjacent[x]) - clique)


def _cliques(vertices: list[int], adjacent: dict[int, set[int]]) -> Iterator[frozenset[int]]:
    yield frozenset()
    for i, v in enumerate(vertices):
        for rest in _cliques([u for u in vertices[i + 1 :] if u in adjacent[v]], adjacent):
            yield rest | {v}


def _reachable(
    pdag: Pdag[int], adjacent: dict[int, set[int]], y: int, avoided: frozenset[int]
) -> set[int]:
    """What y reaches without going against an arrow, or through `avoided`."""
    seen, stack = {y, *avoided}, [y]
    while stack:
        v = stack.pop()
        onward = adjacent[v] - pdag.parents[v] - seen
        seen |= onward
        stack += onward
    return seen


def apply(pdag: Pdag[int], move: Move) -> dict[int, set[int]]:
    """A member of the class that the move leads to."""
    after = Pdag(*({v: set(own) for v, own in part.items()} for part in pdag))
    _, inserts, x, y, turned = move
    if inserts:
        arrows = [(x, y), *((t, y) for t in turned)]
    else:
        arrows = [(end, h) for h in turned for end in (x, y) if h in pdag.neighbours[end]]
        after.parents[y].discard(x)
    for a, b in [(x, y), *arrows]:
        after.neighbours[a].discard(b)
        after.neighbours[b].discard(a)
    for a, b in arrows:
        after.parents[b].add(a)
    dag = extension(after)
    assert dag is not None, "a valid move always has an extension"
    return dag


def kes(goal: Goal, start: Parents, greediness: float, seed: int, clock: Clock) -> Found:
    """`start` must keep the rules and fit the budget."""
    scorer, rng, cards = FamilyScorer(goal.scorer), np.random.default_rng(seed), goal.scorer.cards
    tolerance = goal.scorer.tolerance

    @lru_cache(_CACHED_GAINS // len(cards))
    def gains(y: int, parents: frozenset[int]) -> Floats:
        found: Floats = scorer.gains(y, parents)
        return found

    family_score = lru_cache(4 * len(cards))(scorer.score)

    def objective(parents: Parents, size: float) -> float:
        scores = (family_score(v, frozenset(own)) for v, own in enumerate(parents))
        return math.fsum(scores) - goal.price * size

    bounded = goal.price > 0 or goal.budget < np.inf
    tree = junction_tree(families_of(cards, start))
    parents, size, order = start, tree.cells, tree.order

    def feasible(
        pdag: Pdag[int], moves: Iterable[Move]
    ) -> Iterator[tuple[float, Parents, float, Ints]]:
        """For each move within the rules and the budget: its net gain, graph, size and order."""
        for move in moves:
            after = _member(apply(pdag, move), goal.rules, cards)
            if after is not None and not bounded:
                yield move.gain, after, size, order
            elif after is not None:
                tree = junction_tree(families_of(cards, after), order)
                if goal.price or tree.cells > min(goal.budget, 2 * size):
                    tree = min(
                        tree,
                        greedy_tree(families_of(cards, after), bound=tree.cells),
                        key=lambda t: t.cells,
                    )
                gain = move.gain - goal.price * (tree.cells - size)
                if tree.cells <= goal.budget and gain > tolerance:
                    yield gain, after, tree.cells, tree.order

    def in_time(moves: Iterable[Move]) -> Iterator[Move]:
        return takewhile(lambda _: not clock.is_up(), moves)

    score = objective(parents, size)
    while not clock.is_up():
        events.progress("Searching among equivalence classes")
        pdag = cpdag(dict(enumerate(parents)))
        ranked = _in_turn(list(in_time(neighbours(pdag, gains, tolerance))), greediness, rng)
        moves = in_time(ranked)
        shortlist = list(islice(feasible(pdag, moves), _SHORTLIST if goal.price else 1))
        if not shortlist:
            break
        _, after, new_size, new_order = max(shortlist, key=lambda option: option[0])
        # A gain may be rounding. The score depends on the graph alone, so by this none comes back.
        if not (new_score := objective(after, new_size)) > score:
            break
        parents, size, order, score = after, new_size, new_order, new_score
    return Found(parents, order if bounded else None, score)


def _in_turn(moves: list[Move], greediness: float, rng: np.random.Generator) -> list[Move]:
    """The drawn share of the moves by falling gain, then the rest in case none of those fits."""
    drawn = max(1, round(greediness * len(moves)))
    if drawn < len(moves):
        moves = [moves[i] for i in rng.permutation(len(moves))]
    return [
        move
        for part in (moves[:drawn], moves[drawn:])
        for move in sorted(part, key=lambda m: -m.gain)
    ]


def _member(dag: dict[int, set[int]], rules: Rules, cards: Ints) -> Parents | None:
    """A member of the DAG's class that keeps the rules, if there is one."""
    required = np.count_nonzero(rules.arcs == REQUIRED)

    def keeps_rules(graph: dict[int, set[int]]) -> bool:
        used = [rules.arcs[v, u] for v, own in graph.items() for u in own]
        return FORBIDDEN not in used and used.count(REQUIRED) == required

    if not keeps_rules(dag):
        pdag = cpdag(dag)
        for v, around in pdag.neighbours.items():
            for u in sorted(around):
                if rules.arcs[v, u] == REQUIRED or rules.arcs[u, v] == FORBIDDEN:
                    pdag.parents[v].add(u)
                    around.discard(u)
                    pdag.neighbours[u].discard(v)
        dag = extension(pdag) or {}
    small = all(
        len(own) <= rules.most_parents and math.prod(cards[[v, *own]].tolist()) <= rules.most_cells
        for v, own in dag.items()
    )
    return [sorted(own) for own in dag.values()] if dag and small and keeps_rules(dag) else None
