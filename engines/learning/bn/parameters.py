"""A network's tables for a given graph: by counting, and by EM where cells are empty."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Flags, Floats, Ints, offsets
from pgmio.data.dataset import Dataset
from pgmio.data.partitions import Lazy, Whole
from pgmio.engines.inference.factor_graph import FactorGraph, families_of, flat_parameters
from pgmio.engines.inference.resources import Resources
from pgmio.engines.inference.solver import Solver
from pgmio.engines.learning.bn.search.goal import Parents
from pgmio.engines.learning.rows import counts_of_families, merged, observed_variables
from pgmio.engines.learning.task import Task
from pgmio.model import BayesNet, Variable
from pgmio.model.table import table_shape

MOST_ITERATIONS = 200
CONVERGED = 1e-5  # the gain for each case at which EM stops
_HIDDEN_STARTS = 5


class Tables(NamedTuple):
    """Each has an axis for each parent, then one for the variable. `counts` are the rows' alone.

    objectives: after each iteration of EM, the log-likelihood plus the log of the prior.
    """

    p: list[Floats]
    counts: list[Floats]
    objectives: Sequence[float] = ()


def normalised(weights: Floats, otherwise: Floats | None = None) -> Floats:
    """Each row divided by its sum. A row of zeros is that of `otherwise`, or else uniform."""
    sums = weights.sum(axis=-1, keepdims=True)
    fallback = 1 / weights.shape[-1] if otherwise is None else otherwise
    return np.where(sums > 0, weights / np.where(sums > 0, sums, 1), fallback)


def counts_for(data: Dataset, parents: Parents) -> list[Floats]:
    for variable, own in zip(data.variables, parents, strict=True):
        table_shape(variable, [data.variables[u] for u in own])
    families = [[*own, v] for v, own in enumerate(parents)]
    return list(data.whole.parts.sum(counts_of_families, families))


def resources_for(rows: Whole, resources: Resources) -> Resources:
    """What the work on one partition may use."""
    return resources._replace(threads=rows.parts.threads(resources.threads))


def log_likelihood_of(counts: Floats, p: Floats | None = None) -> float:
    """Of counts under `p`, or else under their own frequencies."""
    seen = counts > 0
    return float((counts[seen] * np.log((normalised(counts) if p is None else p)[seen])).sum())


def fit_tables(
    data: Dataset, parents: Parents, order: Ints | None, smoothing: float, task: Task
) -> Tables:
    """Smoothed tables. A variable that no row observes starts from several random tables."""
    counts = counts_for(data, parents)
    priors = [np.full(own.shape, smoothing) for own in counts]
    if data.whole.complete:
        return Tables(
            [normalised(own + prior) for own, prior in zip(counts, priors, strict=True)], counts
        )
    hidden = data.whole.parts.sum(observed_variables)[0] == 0
    starts = max(task.options.restarts or _HIDDEN_STARTS, 1) if hidden.any() else 1
    problem = _Problem(data.whole.derived(merged), parents, order, counts, priors, hidden)
    if data.elsewhere is not None:  # then each start keeps the workers busy by itself
        task = replace(task, workers=None)
    fits = task.spread(_from_start, problem, range(starts))
    return max(fits, key=lambda tables: tables.objectives[-1])


class _Problem(NamedTuple):
    """`counts` are those of the rows that observe each table's whole family."""

    rows: Whole
    parents: Parents
    order: Ints | None
    counts: list[Floats]
    priors: list[Floats]
    hidden: Flags


def _from_start(problem: _Problem, task: Task, attempt: int) -> Tables:
    rows, parents, order, counts, priors, hidden = problem
    rng, start = task.generator(attempt), []
    for v, own in enumerate(counts):
        jolt = rng.gamma(2.0, size=own.shape) if hidden[[*parents[v], v]].any() else 1.0
        start.append(normalised(own + jolt))
    cards = np.array([own.shape[-1] for own in counts])
    network = FactorGraph(families_of(cards, parents), flat_parameters(start), order)
    counter = Lazy(Solver, network, resources_for(rows, task.resources))
    return run_em(rows, counter, start, priors, task)


def _expected(rows: Dataset, counter: Lazy[Solver], parameters: Floats) -> tuple[float, Floats]:
    log_p, counts = counter.value.expected_counts(rows.codes, rows.weights, parameters)
    return float((np.where(log_p > -np.inf, log_p, 0) * rows.weights).sum()), counts


def run_em(
    rows: Whole,
    counter: Lazy[Solver],
    start: list[Floats],
    priors: Sequence[Floats],
    task: Task,
) -> Tables:
    """EM from `start`. A row that its zeros make impossible is left out."""
    parameters, kept = flat_parameters(start), rows.parts.kept(counter)
    prior = np.concatenate([[0], *(own.ravel() for own in priors)])
    sizes = np.concatenate([[1], *(np.full(p.size // p.shape[-1], p.shape[-1]) for p in start)])
    objectives: list[float] = []
    while True:
        fit, counts = rows.parts.sum(_expected, kept, parameters)
        objectives.append(fit + log_likelihood_of(prior, parameters))
        sums = np.add.reduceat(counts + prior, np.cumsum(sizes) - sizes).repeat(sizes)
        parameters = np.divide(counts + prior, sums, out=parameters.copy(), where=sums > 0)
        gain = objectives[-1] - objectives[-2] if len(objectives) > 1 else np.inf
        if (
            gain < CONVERGED * rows.total
            or len(objectives) >= MOST_ITERATIONS * task.effort
            or task.clock.is_up()
        ):
            return Tables(unflattened(parameters, start), unflattened(counts, start), objectives)
        events.progress("Fitting parameters by EM")


def unflattened(flat: Floats, like: Sequence[Floats]) -> list[Floats]:
    """The tables of a flat array whose first place is not a table's."""
    parts = np.split(flat, offsets([table.size for table in like], first=1)[:-1])[1:]
    return [part.reshape(table.shape) for part, table in zip(parts, like, strict=True)]


def as_network(
    variables: Sequence[Variable], parents: Parents, tables: Tables, order: Ints | None
) -> BayesNet:
    names = [variable.name for variable in variables]
    return BayesNet(
        variables,
        dict(zip(names, tables.p, strict=True)),
        parents={name: [names[u] for u in own] for name, own in zip(names, parents, strict=True)},
        counts={name: own.sum(axis=-1) for name, own in zip(names, tables.counts, strict=True)},
        elimination_order=None if order is None else [names[v] for v in order],
    )
