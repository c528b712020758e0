"""Tests of conditional independence, each on the rows that observe its variables.

Categories get Pearson's chi-square, summed over the strata of the given variables. Its p-value
comes from its exact mean and variance under permutation (Haldane 1940), which suits sparse tables.
Two rare states that meet by chance still give it too long a tail, so the G-test must agree.

Strata cannot hold a number fixed, and counts cannot carry a survey's weights. There both variables
are regressed on the given ones, and the mean product of their residuals is tested (the generalised
covariance measure of Shah and Peters 2020).
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, xlogy

from pgmio.core.arrays import Floats, Ints, sums_by
from pgmio.data.dataset import Dataset
from pgmio.engines.learning import surveys
from pgmio.engines.learning.counting import family_counts, state_totals
from pgmio.engines.learning.model_selection import merge_cases
from pgmio.engines.learning.normal_scores import mid_ranks, normal_scores

_DENSE_CELLS, _MOST_CELLS = 20_000, 20_000_000
_MOST_INDICATORS, _CASES_A_COLUMN, _COSINES = 12, 15, 8
_TAIL = 0.1
_MOST_GIVEN_BINS = 20_000  # cases; more would detect what is left of a number within its bins
_ON_TREND = 0.8  # the share of the level that goes to the test of a monotone trend


class Test(NamedTuple):
    statistic: float
    df: int
    p: float
    cases: float

    @property
    def strength(self) -> float:
        return math.sqrt(min(max(self.statistic - self.df, 0) / max(self.cases, 1), 1))


_NOTHING = Test(0.0, 0, 1.0, 0.0)


class Tester:
    def __init__(self, data: Dataset) -> None:
        self.data = merge_cases(data)
        self.is_number = [v.cuts is not None and len(v.cuts) > 1 for v in data.variables]
        self.tables = [
            _features(cases[:-1], len(variable.cuts or ()) + 1 if is_number else 0)
            for variable, cases, is_number in zip(
                data.variables, state_totals(self.data), self.is_number, strict=True
            )
        ]

    def test(self, a: int, b: int, given: Sequence[int]) -> Test:
        members, data = [*given, a, b], self.data
        is_plain = not self.data.is_survey and not any(self.is_number[v] for v in members)
        cards = data.cardinalities[members].tolist()
        if is_plain and math.prod(cards) <= _DENSE_CELLS:
            return pearson(family_counts(data, members).reshape(-1, *cards[-2:]))
        rows = np.flatnonzero((data.codes[members] >= 0).all(axis=0))
        strata = np.zeros(len(rows), np.int64)
        for v in (v for v in given if not self.is_number[v]):
            strata = np.unique(strata * data.cardinalities[v] + data.codes[v, rows], False, True)[1]
        shape = strata.max(initial=0) + 1, *cards[-2:]
        if is_plain and math.prod(shape) <= _MOST_CELLS:
            cells = np.ravel_multi_index((strata, *data.codes[[a, b]][:, rows]), shape)
            return pearson(sums_by(cells, data.weights[rows], math.prod(shape)).reshape(shape))
        return self._by_residuals(a, b, given, rows, strata) if len(rows) > 2 else _NOTHING

    def _by_residuals(self, a: int, b: int, given: Sequence[int], rows: Ints, strata: Ints) -> Test:
        data, weights = self.data, self.data.weights[rows]
        cases = weights if data.design_effect is None else np.ones(len(rows))
        total, sizes = float(cases.sum()), sums_by(strata, weights)

        def centred(table: Floats) -> Floats:
            means = [sums_by(strata, column * weights) / sizes for column in table.T]
            return np.asarray(table - np.array(means).T[strata])

        ends = [self.tables[v][data.codes[v, rows]] for v in (a, b)]
        ends = [x[:, :2] if self.is_number[v] else x for x, v in zip(ends, (a, b), strict=True)]
        errors, used = centred(np.hstack(ends)), len(sizes)
        if design := self._design(given, rows, int(total // _CASES_A_COLUMN)):
            x = centred(np.column_stack(design))
            weighted = x.T * weights
            fit, _, rank, _ = np.linalg.lstsq(weighted @ x, weighted @ errors, 1e-10)
            errors, used = errors - x @ fit, used + int(rank)
        errors[:, np.abs(errors).max(axis=0) < 1e-6] = 0
        width = ends[0].shape[1]
        products = errors[:, :width, None] * errors[:, None, width:] * weights[:, None, None]
        spare = max(total - used, 0) / total  # residuals are smaller than errors by this share
        spare *= min(_MOST_GIVEN_BINS / total, 1) if design else 1
        whole = self._mean_is_zero(products.reshape(len(rows), -1), rows, cases, spare)
        trend = products[:, : 1 if self.is_number[a] else None, : 1 if self.is_number[b] else None]
        if trend.size == products.size:
            return whole
        part = self._mean_is_zero(trend.reshape(len(rows), -1), rows, cases, spare)
        shares = (part, _ON_TREND), (whole, 1 - _ON_TREND)
        return min((t._replace(p=min(t.p / share, 1)) for t, share in shares), key=lambda t: t.p)

    def _design(self, given: Sequence[int], rows: Ints, room: int) -> list[Floats]:
        """Curves of the given numbers, and products with them: the simplest, as the rows allow."""
        columns = {v: self.tables[v][self.data.codes[v, rows]].T for v in given}
        numbers = [columns[v] for v in given if self.is_number[v]]
        others = [x for v in given if not self.is_number[v] for x in columns[v]]
        design = [x for order in range(3) for each in numbers for x in each[order : order + 1]]
        design += [first[0] * second[0] for first, second in combinations(numbers, 2)]
        design += [x * each[0] for each in numbers for x in others]
        rest = (
            x for order in range(3, 3 + _COSINES) for e in numbers for x in e[order : order + 1]
        )
        return [*design, *rest][: max(room, len(numbers))]

    def _mean_is_zero(self, terms: Floats, rows: Ints, cases: Floats, spare: float) -> Test:
        """Hotelling's test. `terms` is rows x columns."""
        units, total = self.data.units, float(cases.sum())
        if units is None:
            covariance, freedom = (terms.T / cases) @ terms, 0
        else:
            totals = [sums_by(units[1, rows], x, units[1].max() + 1) for x in terms.T]
            covariance = surveys.covariance(np.array(totals).T, units)
            freedom = surveys.degrees_of_freedom(units)
        variances, axes = np.linalg.eigh(covariance)
        kept = np.flatnonzero(variances > max(1e-9 * variances[-1], 1e-20))
        kept = kept[-max(freedom // 2, 1) :] if freedom else kept  # few clusters carry few columns
        if not (df := len(kept)) or not spare:
            return _NOTHING
        statistic = (
            float(((terms.sum(axis=0) @ axes[:, kept]) ** 2 / variances[kept]).sum()) * spare
        )
        if not freedom:
            return Test(statistic, df, float(chdtrc(df, statistic)), total)
        rest = freedom - df + 1
        return Test(statistic, df, float(fdtrc(df, rest, statistic * rest / df / freedom)), total)


def _features(cases: Floats, ordered: int) -> Floats:
    """States x functions of them: curves of the first `ordered`, or else indicators."""
    if not ordered:
        commonest = np.argsort(-cases, kind="stable")[
            : max(min(len(cases) - 1, _MOST_INDICATORS), 1)
        ]
        return np.asarray(np.arange(len(cases))[:, None] == commonest, np.float64)
    z, ranks = (score(cases[:ordered] + 1e-9) for score in (normal_scores, mid_ranks))
    waves = np.cos(np.pi * np.outer(ranks, np.arange(1, _COSINES + 1)))
    curves = np.column_stack([z, z**2 - 1, z**3 - 3 * z, waves])[:, : ordered - 1]
    table = np.zeros((len(cases), curves.shape[1] + len(cases) - ordered))
    table[:ordered, : curves.shape[1]] = curves
    table[ordered:, -1] = 1  # the state of an empty cell, if there is one
    return table


def pearson(counts: Floats) -> Test:
    """`counts` is strata x one variable's states x the other's."""
    margins = counts.sum(axis=2), counts.sum(axis=1)
    r, c = ((margin > 0).sum(axis=1) for margin in margins)
    n = margins[0].sum(axis=1)
    # A stratum of under four cases has next to nothing to permute.
    if not (used := (r > 1) & (c > 1) & (n >= 4)).any():
        return _NOTHING
    cases, r, c, n = float(n.sum()), r[used], c[used], n[used]
    rows, columns = ((m[used] > 0) / m[used].clip(1e-300) for m in margins)
    statistic = float(n @ (np.einsum("sij,si,sj->s", counts[used] ** 2, rows, columns) - 1))
    df = (r - 1) * (c - 1)
    nu, mu = (r - 1) * (n - r) / (n - 1), (c - 1) * (n - c) / (n - 1)
    sigma, tau = ((n * x.sum(axis=1) - k**2) / (n - 2) for x, k in ((rows, r), (columns, c)))
    variance = (2 * n / (n - 3) * (nu - sigma) * (mu - tau) + n**2 / (n - 1) * sigma * tau).sum()
    if variance < 1e-9:
        return _NOTHING
    scale = 2 * (mean := (df * n / (n - 1)).sum()) / variance
    p = float(chdtrc(mean * scale, max(statistic, 0) * scale))
    if p < _TAIL:
        p = max(p, _likelihood_ratio_p(counts[used], int(df.sum())))
    return Test(statistic, int(df.sum()), p, cases)


def _likelihood_ratio_p(counts: Floats, df: int) -> float:
    """The G-test's, in which a cell that is hardly ever filled is not a whole degree of freedom."""
    n = counts.sum(axis=(1, 2), keepdims=True)
    rows, columns = (counts.sum(axis=axis, keepdims=True) / n for axis in (2, 1))
    expected = (n * rows * columns).clip(1e-300)
    statistic = 2 * float(xlogy(counts, counts / expected).sum())
    means = np.minimum(2 * expected * np.log1p(1 / expected), 1) * (1 - rows) * (1 - columns)
    return float(chdtrc(min(means.sum() + 1, df), max(statistic, 0)))
