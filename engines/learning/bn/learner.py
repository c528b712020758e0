"""Learns a Bayesian network: a graph by one of the searches, then its tables."""

from dataclasses import replace
from typing import Any

import numpy as np

from pgmio.core import events
from pgmio.core.errors import OptionError
from pgmio.data.dataset import Dataset
from pgmio.engines.inference.elimination_order import junction_tree
from pgmio.engines.inference.factor_graph import families_of
from pgmio.engines.learning.bn.classifier import discriminative
from pgmio.engines.learning.bn.parameters import as_network, fit_tables
from pgmio.engines.learning.bn.rules import required_parents, rules_for
from pgmio.engines.learning.bn.search.goal import Found, Goal, Parents
from pgmio.engines.learning.bn.search.iterated import iterated_search
from pgmio.engines.learning.bn.search.kes import kes
from pgmio.engines.learning.bn.search.scores import scorer_for
from pgmio.engines.learning.bn.search.trees import best_tree
from pgmio.engines.learning.completion import with_completions
from pgmio.engines.learning.options import CLASSIFIER_SEARCHES, penalty_of
from pgmio.engines.learning.rows import observed_variables
from pgmio.engines.learning.task import Fit, Task
from pgmio.model import BayesNet
from pgmio.model.table import table_shape

SMOOTHING, CLASSIFIER_SMOOTHING = 0.5, 1.0
_BDEU_CASES = 1.0
# The pair that does best in the reproduction; see docs/classifiers.md.
_CLASSIFIER = {"search": "hgc", "estimate": "dfe"}
# When cells are priced, an arc inside a clique would be free, so parameters keep part of theirs.
_PARAMETER_SHARE = 0.5


def learn_network(data: Dataset, task: Task) -> Fit:
    task = with_defaults(task)
    options = task.options
    if options.restarts and task.structure and data.whole.parts.sum(observed_variables)[0].all():
        raise OptionError("does not apply to a --structure without hidden variables", "--restarts")
    found = find_graph(data, task)
    if options.estimate == "fe":
        tables, report = (
            fit_tables(data, found.parents, found.order, options.smoothing or 0.0, task),
            dict[str, Any](),
        )
        report.update({"em_iterations": len(tables.objectives)} if tables.objectives else {})
    else:
        tables, report = discriminative.fit(data, found, task)
    model = as_network(data.variables, found.parents, tables, found.order)
    if options.estimate != "fe":
        model = model.replace(target=options.target, discriminative=True)
    used = {"search": options.search, "estimate": options.estimate, "smoothing": options.smoothing}
    return Fit(model, used | report)


def with_defaults(task: Task) -> Task:
    """A graph that is built around the class is fitted to it, and any other is counted."""
    options = task.options
    defaults: dict[str, Any] = {"search": "auto", "estimate": "fe", "smoothing": SMOOTHING}
    if task.structure is not None:
        defaults["search"] = None
    elif options.target is not None and not (options.require or options.forbid or options.tiers):
        defaults["search"] = _CLASSIFIER["search"]
    if options.target is not None:
        defaults["smoothing"] = CLASSIFIER_SMOOTHING
    if (options.search or defaults["search"]) in CLASSIFIER_SEARCHES:
        defaults["estimate"] = _CLASSIFIER["estimate"]
    if options.passes:
        defaults["estimate"] = "dfe"
    return task.with_options(**{k: v for k, v in defaults.items() if getattr(options, k) is None})


def find_graph(data: Dataset, task: Task) -> Found:
    """The graph, with an elimination order that keeps it within the budget."""
    data = data.standing_for(None)  # a search asks too many small questions to send them away
    if task.structure is not None:
        index = {variable.name: v for v, variable in enumerate(data.variables)}
        given = [[index[parent] for parent in task.structure.get(name, ())] for name in index]
        return _fixed(data, given, task, "the given structure")
    if task.options.search not in ("auto", "kes"):
        return _searched(data, task)
    # These searches draw at random, so they see the variables in an order that no table changes.
    names = [variable.name for variable in data.variables]
    columns = np.array(sorted(range(len(names)), key=names.__getitem__))
    found = _searched(data.select(sorted(names)), task)
    parents = [sorted(columns[list(found.parents[v])].tolist()) for v in np.argsort(columns)]
    return Found(parents, None if found.order is None else columns[found.order], found.score)


def _searched(data: Dataset, task: Task) -> Found:
    rules = rules_for(data.variables, task.options)
    least = _fixed(data, required_parents(rules), task, "the smallest possible model")
    if task.options.search == "naive":
        return least
    last = [least.parents]

    def search(rows: Dataset, scale: float, task: Task) -> Found:
        options = task.options
        penalty = penalty_of(options.score, data.total)
        price = penalty if options.penalty == "effective-size" else 0.0
        scorer = scorer_for(rows, scale)._replace(
            penalty=penalty * (_PARAMETER_SHARE if price else 1),
            prior=_BDEU_CASES if options.score == "bdeu" else 0.0,
        )
        found = _best_of_restarts(
            Goal(scorer, rules, price, options.budget), last[0], least.parents, task
        )
        last[0] = found.parents
        return found

    def model_of(found: Found, task: Task) -> BayesNet:
        tables = fit_tables(data, found.parents, found.order, SMOOTHING, task)
        return as_network(data.variables, found.parents, tables, found.order)

    return _tightened(
        data,
        with_completions(data, replace(task, clock=task.clock.share(0.9)), search, model_of),
        task,
    )


def _fixed(data: Dataset, parents: Parents, task: Task, what: str) -> Found:
    for variable, own in zip(data.variables, parents, strict=True):
        table_shape(variable, [data.variables[u] for u in own])
    if task.options.budget == np.inf:
        return Found(parents, None, 0.0)
    tree = junction_tree(families_of(data.cardinalities, parents))
    task.require_size(tree.cells, what)
    return Found(parents, tree.order, 0.0)


def _tightened(data: Dataset, found: Found, task: Task) -> Found:
    """With the better of the search's order and the one that inference would find by itself."""
    if found.order is None or task.effort < 1 or task.clock.is_up():
        return found
    families = families_of(data.cardinalities, found.parents)
    trees = junction_tree(families), junction_tree(families, found.order)
    return found._replace(order=min(trees, key=lambda tree: tree.cells).order)


def _best_of_restarts(goal: Goal, start: Parents, least: Parents, task: Task) -> Found:
    runs, found = max(task.options.restarts or 1, 1), []
    for result in task.spread(_search, (goal, start, least), range(runs)):
        found.append(result)
        events.progress("Searching for a structure", len(found) / runs)
    return max(found, key=lambda result: result.score)


def _search(shared: tuple[Goal, Parents, Parents], task: Task, restart: int) -> Found:
    (goal, start, least), options = shared, task.options
    seed = int(task.generator(restart).integers(2**62))
    if options.search in ("tree", "tan"):
        return best_tree(goal, least)
    if options.search == "kes":
        return kes(
            goal, least, 1.0 if options.greediness is None else options.greediness, seed, task.clock
        )
    effort = 0.0 if options.search == "hgc" and not restart else task.effort
    return iterated_search(goal, start, least, seed, effort, task.clock)
