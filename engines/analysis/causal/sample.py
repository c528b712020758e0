"""The rows from which an effect is estimated: the complete ones, weighted to stand for all."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pgmio.core.arrays import Flags, Floats, Ints, sums_by
from pgmio.core.errors import DataError
from pgmio.core.text import option, quote
from pgmio.data.dataset import Dataset
from pgmio.engines.analysis.causal import overlap
from pgmio.engines.analysis.causal.regression import Problem, regress
from pgmio.engines.analysis.causal.terms import Predictor, categorical, numeric
from pgmio.engines.learning import surveys


@dataclass(frozen=True)
class Sample:
    """numbers: the columns that are used as numbers, with NaN for an empty cell.

    cases: the independent cases in each row. weights: what each of them weighs.
    all_units: the survey's design, before any row was left out.
    """

    data: Dataset
    numbers: Mapping[str, Floats]
    cases: Floats
    weights: Floats
    all_units: Ints | None

    @classmethod
    def of(cls, data: Dataset, numbers: Mapping[str, Floats]) -> "Sample":
        """In an order that depends on the rows' content alone, so that the folds do too."""
        ones, is_sampled = np.ones(len(data)), data.design_effect is not None
        cases, weights = (ones, data.weights) if is_sampled else (data.weights, ones)
        sample = cls(data, numbers, cases, weights, data.units)
        return sample.take(np.lexsort([data.weights, *map(sample.column, data.names)]))

    def take(self, rows: Ints) -> "Sample":
        numbers = {name: x[rows] for name, x in self.numbers.items()}
        parts = self.data.take(rows), numbers, self.cases[rows], self.weights[rows]
        return Sample(*parts, self.all_units)

    @property
    def mass(self) -> Floats:
        """Each row's share of the population."""
        return np.asarray(self.cases * self.weights / (self.cases @ self.weights))

    def codes(self, name: str) -> Ints:
        return np.asarray(self.data.codes[self.data.names.index(name)])

    def column(self, name: str) -> Floats | Ints:
        return self.numbers[name] if name in self.numbers else self.codes(name)

    def predictor(self, name: str) -> Predictor:
        if name in self.numbers:
            return numeric(self.numbers[name], self.mass)
        return categorical(self.codes(name), self.mass)

    def columns(self, names: Sequence[str]) -> list[overlap.Column]:
        variables = dict(zip(self.data.names, self.data.variables, strict=True))
        return [overlap.Column(variables[n], self.codes(n), self.numbers.get(n)) for n in names]

    def evidence(self, target: Floats | Ints | Flags) -> Floats:
        """Weights for a regression, which sum to the effective sample size."""
        mass, deviations = self.mass, np.nan_to_num(target - np.nanmean(target))[:, None]
        plain = replace(self, all_units=None).covariance(deviations).item()
        clustering = max(self.covariance(deviations).item() / (plain or 1), 1)
        return np.asarray(mass / (mass**2 / self.cases).sum() / clustering)

    def covariance(self, influence: Floats) -> Floats:
        """Of the population's means of these columns, which are rows x estimates."""
        terms = influence * self.mass[:, None]
        if self.all_units is None or self.data.units is None:
            return np.asarray(np.einsum("ij,ik->jk", terms / self.cases[:, None], terms))
        count = self.all_units[1].max() + 1
        totals = np.column_stack([sums_by(self.data.units[1], x, count) for x in terms.T])
        return surveys.covariance(totals, self.all_units)


def complete_cases(sample: Sample, outcome: str, accepted: Collection[str]) -> Sample:
    """The rows that have all columns but the outcome, weighted by the inverse of that chance.

    The columns are taken from the fullest to the emptiest. Whether one is empty may depend on
    those before it, and on the outcome.
    """
    needed = [name for name in sample.data.names if name != outcome]
    is_complete = np.all([sample.codes(name) >= 0 for name in needed], axis=0)
    lost = sample.mass * (sample.codes(outcome) < 0)
    if lost @ is_complete < overlap.LEAST_PROPENSITY * lost.sum() * (sample.mass @ is_complete):
        needed.append(outcome)  # it is empty together with the others, as for those who left early
    gaps = {name: float(sample.mass @ (sample.codes(name) < 0)) for name in needed}
    for name in sorted(filter(gaps.get, gaps), key=gaps.__getitem__):
        del gaps[name]
        if (is_seen := sample.codes(name) >= 0).all():
            continue
        known = [n for n in sample.data.names if n != name and not gaps.get(n)]
        problem = Problem([*map(sample.predictor, known)], is_seen.astype(int), 2)
        chances = regress(problem, sample.evidence(is_seen), np.arange(len(is_seen)))[0, :, 1]
        share = float(sample.mass @ is_seen)
        advice = f"; if that tells something, give {option('missing', {name: 'state'})}"
        if not share:
            raise DataError(f"{quote(name)} is empty in every row that is left", code="no-rows")
        lacks = overlap.lacking(chances, share)
        what = f"has a value of {quote(name)}"
        overlap.require(lacks, sample.mass, sample.columns(known), what, advice, accepted)
        weights = sample.weights / chances.clip(overlap.LEAST_WEIGHTED * share)
        sample = replace(sample, weights=weights).take(np.flatnonzero(is_seen))
    return sample
