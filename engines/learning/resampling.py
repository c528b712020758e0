"""Learning again on other rows: the bootstrap for arcs, and cross-validation."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Ints
from pgmio.core.errors import OptionError
from pgmio.data.dataset import Dataset
from pgmio.engines.inference import solver_for
from pgmio.engines.inference.scoring import Tally, posteriors_of
from pgmio.engines.learning.equivalence import cpdag
from pgmio.engines.learning.evaluation import codes_for
from pgmio.engines.learning.network import find_graph, with_defaults
from pgmio.engines.learning.splits import resampled, stratified_folds
from pgmio.engines.learning.structure.goal import Parents
from pgmio.engines.learning.task import Fit, Task
from pgmio.model import Model

_BOOTSTRAP_EFFORT = 0.25


def bootstrap(data: Dataset, model: Model, task: Task) -> dict[str, Any]:
    """For each pair that any resample joins: how often, and how often then in this direction.

    The rows cannot tell the direction of an arc that equivalent graphs reverse, so such an arc
    counts half each way, unless the user's rules have had a say in directions.
    """
    options, names = task.options, [variable.name for variable in data.variables]
    ruled = options.require or options.forbid or options.tiers or options.target
    arcs, samples = Counter[tuple[int, int]](), 0  # in halves
    task = replace(with_defaults(task), effort=_BOOTSTRAP_EFFORT)
    for parents in task.spread(_resampled_graph, data, range(options.bootstrap or 0)):
        if parents is not None:
            samples += 1
            events.progress("Bootstrapping the arcs", samples / (options.bootstrap or 1))
            loose = {} if ruled else cpdag(dict(enumerate(parents))).neighbours
            for v, own in enumerate(parents):
                for u in own:
                    arcs.update([(u, v), (v, u) if u in loose.get(v, ()) else (u, v)])
    learned = {(names.index(parent), names.index(child)) for parent, child in model.arcs}
    entries = []
    for a, b in sorted({(min(arc), max(arc)) for arc in [*arcs, *learned]}):
        if (b, a) in learned or ((a, b) not in learned and arcs[b, a] > arcs[a, b]):
            a, b = b, a
        both = arcs[a, b] + arcs[b, a]
        shares = {"strength": both / 2 / samples, "direction": arcs[a, b] / both if both else None}
        entries.append(
            {"parent": names[a], "child": names[b], **shares, "in_model": (a, b) in learned}
        )
    return {"samples": samples, "arcs": sorted(entries, key=lambda entry: -entry["strength"])}


def _resampled_graph(data: Dataset, task: Task, sample: int) -> Parents | None:
    if sample and task.clock.is_up():
        return None
    return find_graph(resampled(data, task.generator(sample, 1)), task).parents


def cross_validate(
    data: Dataset,
    fold: Callable[[Ints, Ints], tuple[Dataset, Dataset]],
    learn: Callable[[Dataset, Task], Fit],
    task: Task,
) -> dict[str, Any]:
    """Every row's figures from the model that did not see it. `fold` bins each part afresh."""
    count, names = task.options.folds or 0, [variable.name for variable in data.variables]
    if count > len(data):
        raise OptionError(
            f"{count:,} folds need as many rows, and there are {len(data):,}", "--folds"
        )
    target = None if task.options.target is None else names.index(task.options.target)
    classes = np.zeros(len(data), int) if target is None else data.codes[target]
    tally = Tally(None if target is None else data.variables[target])
    for i, rows in enumerate(stratified_folds(classes, count, task.generator())):
        events.progress("Cross-validating", i / count)
        train, test = fold(*rows)
        with events.collecting(), events.on_progress(None):
            model = learn(train, replace(task, clock=task.clock.share(1 / (count - i)))).model
        solver, codes = solver_for(model, task.resources), codes_for(model, test)
        tally.add_rows(solver.log_prob(codes), test.weights)
        if target is not None:
            posteriors = posteriors_of(solver, codes, list(model.variables).index(names[target]))
            tally.add_predictions(posteriors, test.codes[target], test.weights)
    figures = {
        key: None if value in (np.inf, -np.inf) else value for key, value in tally.summary().items()
    }
    return {"folds": count, **figures}
