"""A regression that adapts to its rows, for propensity scores and for outcomes.

It is a generalised additive model. Each group of coefficients has a normal prior, whose variance is
chosen by empirical Bayes. Where a few slopes stand out from many, theirs is a scale mixture, as in
Stephens's adaptive shrinkage. Products and steps are then added while a score test finds some that
the residuals call for, as in Friedman's MARS.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Floats, Ints, sums_by
from pgmio.engines.analysis.causal.terms import (
    FREE,
    LINEAR,
    MODIFIER,
    Predictor,
    Term,
    as_features,
    on_grid,
    tensor_product,
)
from pgmio.engines.learning.base import Clock
from pgmio.engines.learning.classifiers.additive import descend, scores_of
from pgmio.engines.learning.classifiers.features import Rows

_VARIANCES = 10.0 ** np.arange(-6, 1.6, 0.25)  # of a prior, from which each group chooses
_FIRST_VARIANCE = {FREE: 100.0, MODIFIER: 0.01, "curve": 0.01, "codes": 0.01}
_LEAST_GAIN = 0.01  # nats
_MIXTURE_GAIN, _MIXTURE_STEPS = 4.0, 50  # the nats by which it must beat one normal; steps of EM
_ROUNDS, _ADDED_AT_ONCE, _ALIKE = 6, 6, 0.6
_MOST_FACTORS, _MOST_TESTED_ROWS = 100, 50_000
_PRIOR_CASES = 0.1  # in each class, so that one without rows stays possible


class Problem(NamedTuple):
    """target: each row's class, or its number if `classes` is 0.

    arms: each row's treatment, if the target may depend on it.
    undersmoothing: the factor by which the priors are wider than would predict best.
    """

    predictors: Sequence[Predictor]
    target: Floats | Ints
    classes: int
    arms: Ints | None = None
    undersmoothing: float = 1.0


def regress(problem: Problem, weights: Floats, rows: Ints) -> Floats:
    """Fit to the rows that have a weight, and predict these: as arms x rows x classes."""
    fit = _Regression(problem, weights)
    for _ in range(_ROUNDS):
        fit.descend()
        if not fit.add_terms() and fit.fits > 1:
            break
    fit.descend()
    return np.array([fit.predict(rows, arm) for arm in range(fit.count)])


class _Candidate(NamedTuple):
    """z: its score statistic. contrast: its factor in each arm, if they differ.

    sources: the predictors of which it is a product.
    """

    z: float
    column: Floats
    contrast: Floats | None
    sources: frozenset[int]


class _Regression:
    def __init__(self, problem: Problem, weights: Floats) -> None:
        self.problem, self.rows = problem, np.flatnonzero(weights)
        self.weights, target = weights[self.rows], problem.target[self.rows]
        self.total, self.fits = float(self.weights.sum()), 0
        self.arms = np.zeros(len(weights), int) if problem.arms is None else problem.arms
        self.count = int(self.arms.max()) + 1
        if problem.classes:
            self.observed = np.eye(problem.classes)[target.astype(int)]
            shares = (self.weights @ self.observed + _PRIOR_CASES) / (self.total + _PRIOR_CASES)
            self.beta, self.curvature = np.log(shares)[None], shares * (1 - shares) + 1e-12
        else:
            margin = np.ptp(target) / 2  # an outlying row must not be extrapolated without end
            self.limits = target.min() - margin, target.max() + margin
            self.mean = self.weights @ target / self.total
            self.spread = math.sqrt(self.weights @ (target - self.mean) ** 2 / self.total) or 1.0
            self.observed = ((target - self.mean) / self.spread)[:, None]
            self.beta, self.curvature = np.zeros((1, 1)), np.ones(1)
        self.noise, self.variances = 1.0, dict[tuple[str, int], float]()
        self.scales = np.ones(1)  # each coefficient's prior variance, over its group's
        self.terms = [predictor.main for predictor in problem.predictors]
        self.contrasts = np.zeros((self.count, 0))
        if self.count > 1:
            # Centred, so that a small arm borrows the slopes of the large ones.
            shares = sums_by(self.arms[self.rows], self.weights, self.count) / self.total
            self.contrasts = (np.eye(self.count) - shares)[:, int(self.count == 2) :]
            level = Term.of(0 * self.arms, np.ones((1, 1)), [FREE])
            self.terms.append(level.times(self.contrasts, FREE))
            self.terms += [p.slopes.times(self.contrasts, MODIFIER) for p in problem.predictors]
        self.tested = np.arange(0, len(self.rows), 1 + len(self.rows) // _MOST_TESTED_ROWS)
        self.factors, self.products = self._factors(), list[Floats]()
        self.pairs: set[frozenset[int]] = set()  # the predictors that have a tensor product
        self._lay_out()

    def _factors(self) -> list[tuple[Ints, Floats, int]]:
        """Each as codes, a table and its predictor. Of many, those nearest to the target."""
        numbered = enumerate(self.problem.predictors)
        found = [(p.main.codes, table, i) for i, p in numbered for table in p.factors.T]
        if len(found) > _MOST_FACTORS:
            centred = self.observed - self.weights @ self.observed / self.total
            found.sort(key=lambda f: -np.abs(f[1][f[0][self.rows]] * self.weights @ centred).max())
        return [(0 * self.arms, np.ones(1), -1), *found[:_MOST_FACTORS]]

    def _lay_out(self) -> None:
        features, self.cells = as_features(self.terms, self.arms, self.count)
        cells = self.cells[self.rows]
        for column in cells.T[1:]:
            features.shares[:] += sums_by(column, self.weights, len(features.shares)) / self.total
        self.features = features
        classes = self.observed.argmax(axis=1).astype(np.int32)
        self.cases = Rows(cells, classes, self.weights / self.total)
        keys = [(FREE, 0)] + [
            (group, 0 if group in (FREE, LINEAR, MODIFIER) else t)
            for t, term in enumerate(self.terms)
            for group in term.groups
        ]
        for key in keys:
            self.variances.setdefault(key, _FIRST_VARIANCE.get(key[0], 0.5))
        places = {key: i for i, key in enumerate(self.variances)}
        self.groups = np.array([places[key] for key in keys])
        self.beta = np.pad(self.beta, ((0, features.size - len(self.beta)), (0, 0)))
        self.scales = np.append(self.scales, np.ones(features.size - len(self.scales)))

    def descend(self) -> None:
        """Fit the coefficients, and then choose the priors for the next fit."""
        classes, width = self.problem.classes, self.beta.shape[1]
        variances = np.array([*self.variances.values()])[self.groups] * self.scales
        ridges = self.noise / self.total / variances[:, None]
        curvatures = np.outer(self.features.variances(), self.curvature)
        found, _ = descend(
            self.features,
            self.cases,
            self.beta.astype(np.float32),
            ridges,
            curvatures,
            _LEAST_GAIN * self.noise / min(self.total, 1e6),
            Clock(),
            None if classes else self.observed[:, 0],
        )
        self.scores, self.beta = scores_of(self.features, found, width), found[:, :width]
        self.fitted = (self.scores.posteriors if classes else self.scores.of)(self.cases)
        self.fits += 1
        if classes:
            self.curvature = self.cases.weights @ (self.fitted * (1 - self.fitted)) + 1e-9
            curvatures = np.outer(self.features.variances(), self.curvature) * width / (width - 1)
        else:
            freedom = max(self.total - (curvatures / (curvatures + ridges)).sum(), self.total / 5)
            squares = self.weights @ (self.observed - self.fitted)[:, 0] ** 2
            self.noise = max(squares / freedom, 1e-6)
        self._choose_priors(curvatures + 1e-12, ridges)

    def _choose_priors(self, curvatures: Floats, ridges: Floats) -> None:
        """By the marginal likelihood of the unshrunk coefficients, as if they were independent."""
        width = self.beta.shape[1]
        estimates = self.beta * (1 + ridges / curvatures)
        errors = self.noise / self.total / curvatures
        spread = errors[..., None] + _VARIANCES
        free = (width - 1) / width or 1  # a softmax has one score too many
        deviances = (estimates[..., None] ** 2 / spread + free * np.log(spread)).sum(axis=1)
        by_group = np.zeros((len(self.variances), len(_VARIANCES)))
        np.add.at(by_group, self.groups, deviances)
        for group, key in enumerate(self.variances):
            best = _VARIANCES[by_group[group].argmin()]
            if key[0] != FREE:
                self.variances[key] = best * self.problem.undersmoothing
            if key[0] == LINEAR:
                slopes = self.groups == group
                own = _mixed_variances(deviances[slopes], errors[slopes].mean(axis=1))
                self.scales[slopes] = 1 if own is None else own / best

    def add_terms(self) -> bool:
        chosen: list[Floats] = []
        candidates = sorted([*self._products(), *self._steps()], key=lambda c: -c.z)
        for _, column, contrast, sources in candidates:
            seen = column if contrast is None else column * contrast[self.arms]
            seen = seen[self.rows] - seen[self.rows].mean()
            seen /= np.linalg.norm(seen) or 1
            if len(chosen) < _ADDED_AT_ONCE and all(abs(seen @ c) < _ALIKE for c in chosen):
                chosen.append(seen)
                codes, values = on_grid(column)
                values = (values - values[codes].mean()) / (values[codes].std() or 1)
                term = Term.of(codes, values[:, None], ["product"])
                if len(sources) == 1 and contrast is None:  # such as a step, which may meet another
                    self.factors.append((codes, values, min(sources)))
                else:
                    self.products.append(values[codes])
                self.terms.append(
                    term if contrast is None else term.times(contrast[:, None], "product")
                )
                if len(sources) == 2 and contrast is None and sources not in self.pairs:
                    self.pairs.add(sources)
                    self.terms.append(
                        tensor_product(*(self.problem.predictors[i] for i in sources))
                    )
        if chosen:
            self._lay_out()
        return bool(chosen)

    def _residuals(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Each class's weighted residuals, with their variances as observed and as modelled."""
        for k in range(int(self.problem.classes == 2), self.beta.shape[1]):
            p = self.fitted[:, k]
            errors = self.observed[:, k] - p
            expected = p * (1 - p) if self.problem.classes else self.noise
            yield self.weights * errors, self.weights * errors**2, self.weights * expected

    def _products(self) -> Iterator[_Candidate]:
        """Of a factor with another, or with a term that was added; alone, or by arm."""
        rows = self.rows[self.tested]
        right = np.column_stack([table[codes[rows]] for codes, table, _ in self.factors])
        left = np.column_stack([right, *(column[rows] for column in self.products)])
        width, squares = right.shape[1], (left**2, right**2)
        contrasts = [None, *self.contrasts.T]
        least = _threshold(left.shape[1] * width / 2 * len(contrasts))
        for residuals in self._residuals():
            for contrast in contrasts:
                sign = 1.0 if contrast is None else contrast[self.arms[rows]]
                errors, *variances = (each[self.tested] for each in residuals)
                spreads = [(squares[0].T * (v * sign**2)) @ squares[1] for v in variances]
                z = np.abs((left.T * (errors * sign)) @ right) / np.sqrt(
                    np.maximum(*spreads) + 1e-9
                )
                z = np.tril(z).round(6)
                for at in np.argsort(-z, axis=None, kind="stable")[: 2 * _ADDED_AT_ONCE]:
                    if z.flat[at] > least:
                        i, j = divmod(int(at), width)
                        first = self._column(i) if i < width else self.products[i - width]
                        sources = frozenset(self.factors[k][2] for k in (i, j) if k and i < width)
                        yield _Candidate(z.flat[at], first * self._column(j), contrast, sources)

    def _column(self, factor: int) -> Floats:
        codes, table, _ = self.factors[factor]
        return np.asarray(table[codes])

    def _steps(self) -> Iterator[_Candidate]:
        """A jump in one number. Only the part of it that the curve cannot follow counts."""
        least, residuals = _threshold(100 * len(self.problem.predictors)), [*self._residuals()]
        for i, (main, *_, smooth) in enumerate(self.problem.predictors):
            if smooth is None:
                continue
            codes = main.codes[self.rows]
            shares = sums_by(codes, self.cases.weights, main.states)
            weighted = shares[:, None] * smooth
            gram = weighted.T @ smooth + 1e-8 * np.eye(smooth.shape[1])
            inner = weighted.cumsum(axis=0)  # steps x smooth functions
            fits = inner @ np.linalg.inv(gram)
            left = (shares.cumsum() - (fits * inner).sum(axis=1)).clip(1e-4)
            for each in residuals:
                errors, *variances = (sums_by(codes, x, main.states) for x in each)
                # What is left of a step lies around it, and so has the variance found there.
                near = [_around(v) / _around(shares).clip(1e-300) for v in variances]
                spread = np.maximum(np.maximum(*near), variances[1].sum() / 4) * left
                z = np.abs(errors.cumsum() - fits @ (errors @ smooth)) / np.sqrt(spread + 1e-9)
                if z.max() > least:
                    step = 1.0 * (main.codes > z.round(6).argmax())
                    yield _Candidate(z.max(), step, None, frozenset([i]))

    def predict(self, rows: Ints, arm: int) -> Floats:
        """Rows x classes, if all of them were in this arm."""
        strides = np.array([0, *(term.states * term.by_arm for term in self.terms)])
        cells = self.cells[rows] + np.outer(arm - self.arms[rows], strides).astype(np.int32)
        cases = self.cases._replace(cells=cells)
        if self.problem.classes:
            return self.scores.posteriors(cases)
        return np.asarray((self.mean + self.spread * self.scores.of(cases)).clip(*self.limits))


def _mixed_variances(deviances: Floats, errors: Floats) -> Floats | None:
    """The variances that shrink each estimate as the best scale mixture does, if one is called for.

    deviances: estimates x `_VARIANCES`. errors: their sampling variances.
    """
    logs = (deviances.min(axis=1, keepdims=True) - deviances) / 2
    likelihoods, shares = np.exp(logs), np.full(len(_VARIANCES), 1 / len(_VARIANCES))
    for _ in range(_MIXTURE_STEPS):
        marginals = (likelihoods * shares).sum(axis=1, keepdims=True)
        posteriors = likelihoods * shares / marginals
        shares = posteriors.mean(axis=0)
    if np.log(marginals).sum() < logs.sum(axis=0).max() + _MIXTURE_GAIN:
        return None
    weights = posteriors / (errors[:, None] + _VARIANCES)
    return np.asarray((weights * _VARIANCES).sum(axis=1) / weights.sum(axis=1))


def _around(values: Floats) -> Floats:
    """Sums over a window of a tenth of them."""
    sums, places, half = (
        np.append(0, values.cumsum()),
        np.arange(len(values)),
        len(values) // 20 + 1,
    )
    return np.asarray(
        sums[(places + half + 1).clip(max=len(values))] - sums[(places - half).clip(0)]
    )


def _threshold(candidates: float) -> float:
    """About the greatest of so many normal deviates."""
    return max(math.sqrt(2 * math.log(max(candidates, 1))) - 0.2, 2.5)
