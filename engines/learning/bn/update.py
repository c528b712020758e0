"""Refines a network's tables with new rows, keeping everything else about it."""

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats
from pgmio.core.errors import OptionError
from pgmio.core.text import listing, number_text, plural
from pgmio.data.dataset import Dataset
from pgmio.data.partitions import Lazy
from pgmio.engines.inference import effective_size, solver_for
from pgmio.engines.inference.solver import Solver
from pgmio.engines.learning.bn.parameters import normalised, resources_for, run_em
from pgmio.engines.learning.rows import merged, observed_variables
from pgmio.engines.learning.task import Fit, Task
from pgmio.model import BayesNet

PRIOR_WEIGHT = 10.0


def update(data: Dataset, task: Task) -> Fit:
    """`data` has the model's variables, in its order.

    A row of a table weighs its count plus the cases that smoothing once added to it. So updating
    gives what learning from the old and the new rows together would have.
    """
    model = task.previous
    assert model is not None
    if model.discriminative:
        message = "a discriminative model's tables are not counts; learn again from all the rows"
        raise OptionError(message, "--update")
    task.require_size(effective_size(model), "the model to update")
    smoothing = _smoothing_of(model) if task.options.smoothing is None else task.options.smoothing
    names, rows = list(model.variables), data.whole.derived(merged)
    start = [normalised(model.table(name).p) for name in names]
    cases = _old_cases(model, task.options.prior_weight)
    priors = [
        p * (old + smoothing * p.shape[-1])[..., None] for p, old in zip(start, cases, strict=True)
    ]
    counter = Lazy(solver_for, model, resources_for(rows, task.resources))
    (impossible,) = rows.parts.sum(_impossible_cases, rows.parts.kept(counter))
    if impossible:
        message = f"the model gives {plural(round(impossible), 'row')} probability 0"
        events.warn(
            "impossible-rows", "--update", f"{message}; they are left out, and its zeros stay"
        )
    fitted = run_em(rows, counter, start, priors, task)
    (observed,) = rows.parts.sum(observed_variables)
    informed = _informed(model, {name for name, seen in zip(names, observed, strict=True) if seen})
    tables, counts = {}, {}
    for name, p, new, old in zip(names, fitted.p, fitted.counts, cases, strict=True):
        tables[name] = p if name in informed else model.table(name).p
        counts[name] = (
            (old + new.sum(axis=-1)).round(9) if name in informed else model.table(name).counts
        )
    report = {"smoothing": smoothing, "em_iterations": len(fitted.objectives)}
    return Fit(model.replace(tables=tables, counts=counts), report)


def _impossible_cases(rows: Dataset, counter: Lazy[Solver]) -> tuple[float]:
    return (float(rows.weights[counter.value.log_prob(rows.codes) == -np.inf].sum()),)


def _smoothing_of(model: BayesNet) -> float:
    report = (model.provenance or {}).get("report")
    smoothing = report.get("smoothing") if isinstance(report, dict) else None
    return float(smoothing) if isinstance(smoothing, int | float) and smoothing > 0 else 0.0


def _old_cases(model: BayesNet, prior_weight: float | None) -> list[Floats]:
    tables = {name: model.table(name) for name in model.variables}
    cases = {
        n: np.full(t.p.shape[:-1], np.nan) if t.counts is None else t.counts
        for n, t in tables.items()
    }
    uncounted = [name for name, own in cases.items() if np.isnan(own).any()]
    if uncounted and prior_weight is None:
        message = (
            f"{listing(uncounted, 3)} have rows without a count, so each weighs "
            f"{number_text(PRIOR_WEIGHT)} cases; --prior-weight says how far to trust them"
        )
        events.warn("prior-weight", "--update", message)
    weight = PRIOR_WEIGHT if prior_weight is None else prior_weight
    return [np.where(np.isnan(own), weight, own) for own in cases.values()]


def _informed(model: BayesNet, observed: set[str]) -> set[str]:
    """The observed variables and their ancestors. The rows say nothing about any other table."""
    for name in reversed(model.topological_order):
        if name in observed:
            observed.update(model.parents(name))
    return observed
