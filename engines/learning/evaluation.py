"""How well a model fits a dataset's rows."""

import math
from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.data.dataset import UNOBSERVED, Dataset
from pgmio.data.partitions import Lazy
from pgmio.engines.inference import solver_for
from pgmio.engines.inference.resources import Resources
from pgmio.engines.inference.solver import Solver
from pgmio.engines.learning.bn.parameters import log_likelihood_of, resources_for
from pgmio.engines.learning.rows import counts_of_families, merged
from pgmio.engines.learning.splits import joined
from pgmio.model import BayesNet, LatentClass, Model


def codes_for(model: Model, data: Dataset) -> Ints:
    """The codes in the model's order. A variable that the rows lack is unobserved."""
    index = {variable.name: v for v, variable in enumerate(data.variables)}
    if list(index) == list(model.variables):
        return data.codes
    absent = np.full(len(data), UNOBSERVED, data.codes.dtype)
    return np.array(
        [data.codes[index[name]] if name in index else absent for name in model.variables]
    )


def row_log_probs(model: Model, data: Dataset, resources: Resources) -> Floats:
    return solver_for(model, resources).log_prob(codes_for(model, data))


def log_likelihood(model: Model, data: Dataset, resources: Resources) -> float:
    """Of all the rows that `data` stands for."""
    whole = data.whole
    if isinstance(model, BayesNet) and not isinstance(model, LatentClass) and whole.complete:
        index = {variable.name: v for v, variable in enumerate(data.variables)}
        families = [[index[u] for u in (*model.parents(n), n)] for n in model.variables]
        counts = zip(model.variables, whole.parts.sum(counts_of_families, families), strict=True)
        with np.errstate(divide="ignore"):
            return sum(log_likelihood_of(own, model.table(name).p) for name, own in counts)
    solver = Lazy(solver_for, model, resources_for(whole, resources))
    return float(whole.parts.sum(_log_likelihood, whole.parts.kept((model, solver)))[0])


def _log_likelihood(data: Dataset, shared: tuple[Model, Lazy[Solver]]) -> tuple[float]:
    (model, solver), rows = shared, merged(data)
    return (float((solver.value.log_prob(codes_for(model, rows)) * rows.weights).sum()),)


def mean_and_error(values: Floats, weights: Floats) -> tuple[float, float]:
    """The mean over cases, and its standard error."""
    cases = float(weights.sum())
    mean = float((values * weights).sum()) / cases
    if not math.isfinite(mean) or cases <= 1:
        return mean, math.inf
    return mean, math.sqrt(float(((values - mean) ** 2 * weights).sum()) / (cases - 1) / cases)


class Verdict(NamedTuple):
    """Each held-out row's log-probability under one model, and the rows' weights."""

    log_p: Floats
    weights: Floats

    @property
    def mean(self) -> float:
        return mean_and_error(self.log_p, self.weights)[0]

    def lead_over(self, other: "Verdict") -> tuple[float, float]:
        """The mean difference on the same rows, and its standard error."""
        return mean_and_error(self.log_p - other.log_p, self.weights)

    def beats(self, other: "Verdict") -> bool:
        """Whether the lead is worth leaving a simpler choice for."""
        lead, error = self.lead_over(other)
        return lead > max(error / 2, 1e-5 * abs(other.mean))


class Judge:
    """Scores models on held-out rows: on whole rows, or on the target given the rest."""

    def __init__(self, valid: Dataset, target: str | None) -> None:
        self.rows = valid = merged(valid)
        self._weights = valid.weights
        if target is not None:
            codes = valid.codes.copy()
            codes[[variable.name for variable in valid.variables].index(target)] = UNOBSERVED
            self.rows = joined(valid, Dataset(valid.variables, codes, valid.weights))

    def of_log_probs(self, log_p: Floats) -> Verdict:
        """From the log-probability of each of `rows`."""
        whole, *without_target = log_p.reshape(-1, len(self._weights))
        return Verdict(whole - sum(without_target), self._weights)

    def of_model(self, model: Model, resources: Resources) -> Verdict:
        return self.of_log_probs(row_log_probs(model, self.rows, resources))
