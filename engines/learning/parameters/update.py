"""Refines a network's tables with new rows, keeping everything else about it."""

from typing import Annotated

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats
from pgmio.core.errors import OptionError
from pgmio.core.options import number
from pgmio.core.text import listing, number_text, plural
from pgmio.data.dataset import Dataset
from pgmio.engines.inference import effective_size, solver_for
from pgmio.engines.inference.solver import Solver
from pgmio.engines.learning.base import Fit, Task, parameter_option
from pgmio.engines.learning.counting import observed_variables
from pgmio.engines.learning.em import warn_unless_converged
from pgmio.engines.learning.parameters.estimation import ParameterOptions, fit_by_em, normalize_rows
from pgmio.model import BayesNet

PRIOR_WEIGHT = 10.0


class UpdateOptions(ParameterOptions, total=False):
    prior_weight: Annotated[
        float | None,
        parameter_option("With --update: the cases behind a row without a count.", "N", number(0)),
    ]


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
    names, rows = list(model.variables), data.partitions.map(Dataset.distinct_rows)
    start = [normalize_rows(model.table(name).p) for name in names]
    cases = _old_cases(model, task.options.prior_weight)
    priors = [
        p * (old + smoothing * p.shape[-1])[..., None] for p, old in zip(start, cases, strict=True)
    ]
    solver = solver_for(model, task.resources)
    (impossible,) = rows.sum(_impossible_cases, rows.executor.share(solver))
    if impossible:
        rows_text = plural(round(impossible), "row")
        message = (
            f"the model gives {rows_text} probability 0; they are left out, and its zeros stay"
        )
        events.warn("impossible-rows", "--update", message)
    fitted = fit_by_em(rows, solver, start, priors, task)
    warn_unless_converged(fitted.converged, task)
    (observed,) = rows.sum(observed_variables)
    informed = _with_ancestors(
        model, {name for name, seen in zip(names, observed, strict=True) if seen}
    )
    tables = {name: model.table(name).p for name in names}
    counts = {name: model.table(name).counts for name in names}
    for name, p, new, old in zip(names, fitted.p, fitted.counts, cases, strict=True):
        if name in informed:
            tables[name], counts[name] = p, (old + new.sum(axis=-1)).round(9)
    report = {"smoothing": smoothing, "em_iterations": len(fitted.objectives)}
    return Fit(model.replace(tables=tables, counts=counts), report)


def _impossible_cases(rows: Dataset, solver: Solver) -> tuple[float]:
    return (float(rows.weights[solver.log_prob(rows.codes) == -np.inf].sum()),)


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
    uncounted = [name for name, counts in cases.items() if np.isnan(counts).any()]
    if uncounted and prior_weight is None:
        message = (
            f"{listing(uncounted, 3)} have rows without a count, so each weighs "
            f"{number_text(PRIOR_WEIGHT)} cases; --prior-weight says how far to trust them"
        )
        events.warn("prior-weight", "--update", message)
    weight = PRIOR_WEIGHT if prior_weight is None else prior_weight
    return [np.where(np.isnan(counts), weight, counts) for counts in cases.values()]


def _with_ancestors(model: BayesNet, observed: set[str]) -> set[str]:
    """The observed variables and their ancestors. The rows say nothing about any other table."""
    for name in reversed(model.topological_order):
        if name in observed:
            observed.update(model.parents(name))
    return observed
