"""Learns a probabilistic decision graph: a forest, then its nodes, then their distributions."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats, Ints
from pgmio.data.dataset import Dataset
from pgmio.data.partitions import Lazy
from pgmio.engines.inference import solver_for
from pgmio.engines.kernels.decision_graph import MOST_CLUSTERED
from pgmio.engines.learning.bn.parameters import normalised, resources_for, run_em
from pgmio.engines.learning.completion import with_completions
from pgmio.engines.learning.options import penalty_of
from pgmio.engines.learning.pdg.draft import Draft, Forest, Prices
from pgmio.engines.learning.pdg.forests import forests_from, given_forest
from pgmio.engines.learning.rows import merged
from pgmio.engines.learning.task import Fit, Task
from pgmio.model import DecisionGraph

SMOOTHING = 0.5

_MOST_CELLS = 40_000_000  # rows x variables that the search looks at; the tables use all rows
_WIDTH_WORK = 2e8  # rows x variables x nodes in one pass
_ROUNDS_WORK, _VARIABLE_WORK = 2e8, 10_000  # in cells, with what a variable costs besides its rows
_MOST_ROUNDS = 8
_PRICE_STEP = 1.4


class Wiring(NamedTuple):
    """A decision graph without its distributions. `successors` are as in `Draft`."""

    forest: Forest
    successors: list[Ints]
    score: float


def learn_decision_graph(data: Dataset, task: Task) -> Fit:
    smoothing = SMOOTHING if task.options.smoothing is None else task.options.smoothing
    wiring, counts = find_wiring(data, task)
    return Fit(fitted(data, wiring, counts, smoothing, task), {"smoothing": smoothing})


def find_wiring(data: Dataset, task: Task) -> tuple[Wiring, list[Floats]]:
    """The graph, and the rows' counts at its nodes."""
    data = data.standing_for(None)
    names, cards = [variable.name for variable in data.variables], data.cardinalities
    given = None if task.structure is None else given_forest(names, task.structure)
    apart = Forest([-1] * len(names), range(len(names)))
    task.require_size(int((cards * _fan(given or apart)).sum()))

    def search(rows: Dataset, scale: float, task: Task) -> tuple[Wiring, list[Floats]]:
        penalty, rng = penalty_of(task.options.score, data.total), task.generator()
        seen = rows
        if rows.codes.size > _MOST_CELLS:
            seen = rows.take(np.sort(rng.permutation(len(rows))[: _MOST_CELLS // len(names)]))
        count = 2 * max(task.options.restarts or 1, 1)
        forests = [given] if given else list(islice(forests_from(seen, scale, penalty, rng), count))
        forests = [
            forest for forest in forests if (cards * _fan(forest)).sum() <= task.options.budget
        ]
        starts = [(forest, thrifty) for thrifty in (True, False) for forest in forests]
        found = []
        for wiring in task.spread(_climb, (seen, scale, penalty), starts):
            found.append(wiring)
            events.progress("Splitting, merging and redirecting nodes", len(found) / len(starts))
        best = max(filter(None, found), key=lambda wiring: wiring.score)
        return best, _counts(rows, scale, best)

    return with_completions(
        data, task, search, lambda found, task: fitted(data, *found, SMOOTHING, task)
    )


def _fan(forest: Forest) -> Ints:
    return np.array([max(len(own), 1) for own in forest.children()])


def _climb(
    shared: tuple[Dataset, float, float], task: Task, start: tuple[Forest, bool]
) -> Wiring | None:
    """From a small start if `thrifty`, and else from the prefix tree, which can find what no
    single move would, such as parity. Over the budget, nodes get dearer until enough have gone.
    """
    (rows, scale, penalty), (forest, thrifty) = shared, start
    if not thrifty and task.clock.is_up():
        return None
    cards, budget = rows.cardinalities, task.options.budget
    units = (
        cards * _fan(forest)
        if task.options.penalty == "effective-size"
        else np.maximum(cards - 1, 1e-6)
    )
    prices = Prices(penalty * units + 1e-6, min(penalty, 1.0))
    draft = Draft(rows.codes, rows.weights * scale, cards, forest, prices)
    best = Wiring(forest, list(draft.successors), draft.score())
    draft.grow(
        int(np.clip(_WIDTH_WORK * task.effort / rows.codes.size, 8, MOST_CLUSTERED)), thrifty
    )
    rounds = _ROUNDS_WORK * task.effort / (len(cards) * (len(rows) + _VARIABLE_WORK)) / 4
    for turn in range(int(np.clip(rounds, 1, _MOST_ROUNDS))):
        for move in (draft.split, draft.merge, draft.redirect, draft.merge)[turn == 0 :]:
            if not task.clock.is_up():
                move()
        while draft.effective_size() > budget:
            step = max(_PRICE_STEP, (draft.effective_size() / budget) ** 0.5) ** (
                1 + 3 * task.clock.is_up()
            )
            draft.prices = draft.prices._replace(node=draft.prices.node * step)
            draft.redirect()
            draft.merge()
        searched, draft.prices = draft.prices, prices
        score, draft.prices = draft.score(), searched
        if score <= best.score + 1e-6 and turn:
            break
        best = max(best, Wiring(forest, list(draft.successors), score), key=lambda w: w.score)
    return best


def _counts(rows: Dataset, scale: float, wiring: Wiring) -> list[Floats]:
    draft = Draft(
        rows.codes, rows.weights * scale, rows.cardinalities, wiring.forest, Prices(np.empty(0), 0)
    )
    for v in draft.inner:
        draft.reached[v] = wiring.successors[v].astype(np.int32)[draft.edges(v)]
        draft.sizes[v] = int(wiring.successors[v].max()) + 1
    return [draft.counts(v) for v in range(len(rows.variables))]


def fitted(
    data: Dataset, wiring: Wiring, counts: list[Floats], smoothing: float, task: Task
) -> DecisionGraph:
    """Each node is smoothed towards its variable's own frequencies."""
    names, parents = [variable.name for variable in data.variables], wiring.forest.parents
    inner = [v for v, parent in enumerate(parents) if parent >= 0]
    if data.elsewhere is not None and data.elsewhere.complete:
        counts = list(data.elsewhere.parts.sum(_counts, 1.0, wiring))
    priors = [
        np.broadcast_to(normalised(own.sum(axis=0) + 1) * own.shape[1] * smoothing, own.shape)
        for own in counts
    ]

    def model_with(tables: list[Floats]) -> DecisionGraph:
        return DecisionGraph(
            data.variables,
            dict(zip(names, tables, strict=True)),
            parents={names[v]: names[parents[v]] for v in inner},
            successors={
                names[v]: wiring.successors[v].reshape(counts[parents[v]].shape) for v in inner
            },
        )

    tables = [normalised(own + prior) for own, prior in zip(counts, priors, strict=True)]
    if not data.whole.complete:
        rows = data.whole.derived(merged)
        counter = Lazy(solver_for, model_with(tables), resources_for(rows, task.resources))
        tables = run_em(rows, counter, tables, priors, task).p
    return model_with(tables)
