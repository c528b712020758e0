"""The default search: hill climbing, then many small rebuilds, all within the size budget.

Most graphs fit, so the search first runs freely. If its result does not fit, it starts again and
buys cells by falling price: the arcs that gain most for each cell of the tree come first, where
taking them by gain alone would spend the whole budget on one large clique.
"""

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Ints
from pgmio.engines.inference.network import families_of, junction_tree
from pgmio.engines.learning.bn.search.climb import (
    TOLERANCE,
    climb,
    kick_regions,
    look_at_all,
    makes_cycle,
    scratch_for,
)
from pgmio.engines.learning.bn.search.cover import NO_COVER, cover_for, rebuild
from pgmio.engines.learning.bn.search.goal import Found, Goal, Parents, quick_tree
from pgmio.engines.learning.bn.search.graph import empty_graph, memory_for, refresh
from pgmio.engines.learning.task import Clock

_KICKS_PER_VARIABLE, _LEAST_KICKS = 20, 400
_PATIENCE = 0.4  # the share of the kicks that may go by without a gain
_MOST_WORK = 4e9  # in units of `Scorer.effort`, for the kicks
_SLICE_WORK = 5e7  # a kernel returns this often, so that the clock and Ctrl-C are heard
_PRICE_STEP = 3.0
_SHORTLIST, _MOST_VARIABLES_TO_SHORTLIST = 20, 100
_TASK = "Searching for a structure"


def iterated_search(
    goal: Goal, start: Parents, least: Parents, seed: int, effort: float, clock: Clock
) -> Found:
    """From the graph `start`. `least` has the required arcs alone, and must fit the budget."""
    search = _Search(goal, seed, clock)
    if not goal.price:
        search.become(start)
        search.clock = clock.share(1.0 if goal.budget == np.inf else 0.4)  # it may have to restart
        search.climb()
        search.clock = clock
        climbed = search.found(search.fitting_order())
        if climbed.order is not None or goal.budget == np.inf:
            search.kick(effort)
            search.climb()
            order = search.fitting_order()
            if order is not None or goal.budget == np.inf:
                return search.found(order)
            search.become(climbed.parents, climbed.order)
            search.kick(effort)
            return search.found(search.order)
    search.become(least, junction_tree(families_of(goal.scorer.cards, least)).order)
    price = search.buy_cells(float(search.graph.gains.max()), goal.budget / 2)
    search.kick(effort * 0.7)
    search.buy_cells(price, np.inf)
    search.kick(effort * 0.3)
    return search.found(search.order)


class _Search:
    def __init__(self, goal: Goal, seed: int, clock: Clock) -> None:
        self.goal, self.seed, self.clock, self.n = goal, seed, clock, len(goal.scorer.cards)
        self.graph, self.scratch = empty_graph(self.n), scratch_for(self.n)
        self.state = goal.scorer, memory_for(self.n), goal.rules, self.graph
        self.order: Ints | None = None
        self.cover = NO_COVER
        self.kicks = self.attempts = 0
        self.slice = max(int(_SLICE_WORK / goal.scorer.effort), 1)

    def found(self, order: Ints | None) -> Found:
        rebuild(self.cover, self.graph.parents, self.graph.counts)
        score = self.graph.scores.sum() - self.goal.price * self.cover.size[0]
        return Found(self.graph.parent_lists(), order, float(score))

    def become(self, parents: Parents, order: Ints | None = None) -> None:
        """Take this graph. From when it has an order, every move is held to the budget."""
        self.graph.arcs[:] = 0
        for v, own in enumerate(parents):
            self.graph.parents[v, : len(own)], self.graph.counts[v] = sorted(own), len(own)
            self.graph.arcs[v, list(own)] = 1
            refresh(*self.state, v)
        if order is not None:
            self._cover(order, self.goal.price)

    def _cover(self, order: Ints, price: float) -> None:
        self.order, self.cover = (
            order,
            cover_for(self.goal.scorer.cards, order, price, self.goal.budget),
        )
        rebuild(self.cover, self.graph.parents, self.graph.counts)

    def fitting_order(self) -> Ints | None:
        """An order whose tree is within a finite budget, if one can be found."""
        if self.goal.budget == np.inf:
            return None
        cards, parents = self.goal.scorer.cards, self.graph.parent_lists()
        tree = quick_tree(cards, parents)
        if self.goal.budget < tree.cells < 8 * self.goal.budget:
            tree = junction_tree(families_of(cards, parents))
        return tree.order if tree.cells <= self.goal.budget else None

    def _tighten(self) -> None:
        """Fit the cover to the graph as it is now, in a better order if one turns up."""
        rebuild(self.cover, self.graph.parents, self.graph.counts)
        if self.order is not None:
            size, self.attempts = self.cover.size[0], self.attempts + 3
            tree = quick_tree(
                self.goal.scorer.cards, self.graph.parent_lists(), self.attempts, size + 1
            )
            if tree.cells <= size:
                self._cover(tree.order, self.cover.price)

    def climb(self) -> None:
        at_once = self.slice if self.order is None else min(self.slice, 1 + self.n // 12)
        moved = True
        while moved:  # a move can free one that was passed over
            look_at_all(self.scratch)
            moved = False
            while not self.clock.is_up() and climb(*self.state, self.cover, self.scratch, at_once):
                moved = True
                self._tighten()

    def buy_cells(self, price: float, enough: float) -> float:
        """Climb at falling prices until the tree has `enough` cells. Returns the last price."""
        floor = self.goal.price or 1 / self.goal.budget
        while True:
            price = max(price / _PRICE_STEP, floor)
            self.cover = self.cover._replace(price=price if price > floor else self.goal.price)
            events.progress(
                f"{_TASK} within the budget",
                min(np.log(self.cover.size[0]) / np.log(self.goal.budget + 1), 1),
            )
            self.climb()
            while (
                self.n <= _MOST_VARIABLES_TO_SHORTLIST
                and not self.clock.is_up()
                and self._add_in_new_order()
            ):
                self.climb()
            if price == floor or self.cover.size[0] >= enough:
                return price

    def _add_in_new_order(self) -> bool:
        """Add one of the best arcs that only the cover's own order had made too dear."""
        gains = np.where(self.graph.arcs | self.graph.arcs.T, 0, self.graph.gains)
        for at in np.argsort(-gains, axis=None, kind="stable")[:_SHORTLIST]:
            child, parent = divmod(int(at), self.n)
            if gains[child, parent] > TOLERANCE and not makes_cycle(
                self.graph, self.scratch, child, parent
            ):
                worth = gains[child, parent] / self.cover.price if self.cover.price else np.inf
                most = min(self.goal.budget, self.cover.size[0] + worth)
                parents = self.graph.parent_lists()
                parents[child].append(parent)
                tree = quick_tree(self.goal.scorer.cards, parents, bound=most + 1)
                if tree.cells <= most:
                    price = self.cover.price
                    self.become(parents)
                    self._cover(tree.order, price)
                    return True
        return False

    def kick(self, effort: float) -> None:
        first, count = self.kicks, int(effort * max(_KICKS_PER_VARIABLE * self.n, _LEAST_KICKS))
        work, most_work = self.graph.work[0], effort * _MOST_WORK / self.goal.scorer.effort
        best, gained_at = self.graph.scores.sum(), first
        patience = max(_PATIENCE * count, effort * _LEAST_KICKS / 2)
        while count and not self.clock.is_up():
            done = max((self.kicks - first) / count, (self.graph.work[0] - work) / most_work)
            if done >= 1 or self.kicks - gained_at >= patience:
                break
            events.progress(_TASK, done)
            end = min(self.kicks + 1 + self.slice // 10, first + count)
            if self.order is None:
                end = min(end, self.kicks + self.n)
            kick_regions(*self.state, self.cover, self.scratch, self.seed, self.kicks, end)
            self.kicks = end
            self._tighten()
            # Under a budget, a kick may gain room and no score.
            if self.order is not None or self.graph.scores.sum() > best + TOLERANCE:
                best, gained_at = self.graph.scores.sum(), end
