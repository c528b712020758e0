"""Chooses the learner for a task, and records what it did."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pgmio.core import events
from pgmio.data.dataset import Dataset
from pgmio.engines.learning.evaluation import log_likelihood
from pgmio.engines.learning.task import Fit, Task

Learner = Callable[[Dataset, Task], Fit]


def learner_for(kind: str, task: Task) -> Learner:
    """Imported only when chosen, because each brings kernels and libraries of its own."""
    if task.previous is not None:
        from pgmio.engines.learning.bn.update import update

        return update
    if kind == "auto":
        from pgmio.engines.learning.auto import learn_best

        return partial(_in_name_order, learn_best)
    if kind == "nb":
        from pgmio.engines.learning.nb.learner import learn_latent_class

        return partial(_in_name_order, learn_latent_class)
    if kind == "pdg":
        from pgmio.engines.learning.pdg.learner import learn_decision_graph

        return partial(_in_name_order, learn_decision_graph)
    from pgmio.engines.learning.bn.learner import learn_network

    return learn_network


def _in_name_order(learner: Learner, data: Dataset, task: Task) -> Fit:
    """So that the order of a table's columns changes no random choice, and so not the model."""
    names = {variable.name for variable in data.variables}
    valid = None if task.valid is None else task.valid.select(sorted(names))
    model, report = learner(data.select(sorted(names)), replace(task, valid=valid))
    added = [variable for name, variable in model.variables.items() if name not in names]
    return Fit(model.replace(variables=[*added, *data.variables]), report)


def fit_report(fit: Fit, data: Dataset, task: Task) -> dict[str, Any]:
    """`bic_score` is the log-likelihood less half the log of the cases for each free parameter."""
    total = log_likelihood(fit.model, data, task.resources)
    cases = data.whole.total
    bic = total - math.log(cases) / 2 * fit.model.parameters
    figures = {"mean_log_likelihood": total / cases, "bic_score": bic}
    if task.clock.was_reached:
        events.warn(
            "time-limit", "--time-limit", "the time ran out, so this is the best model so far"
        )
    return {
        key: value if math.isfinite(value) else None for key, value in figures.items()
    } | fit.report
