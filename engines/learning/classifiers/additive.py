"""The additive model: softmax regression on the attributes' features, with a ridge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats, sums_by
from pgmio.engines.kernels import softmax as kernels
from pgmio.engines.learning.base import Clock
from pgmio.engines.learning.classifiers.features import (
    LANES,
    UNUSED,
    Features,
    Rows,
    Scores,
    Singles,
    class_counts,
)
from pgmio.engines.learning.classifiers.relevance import screened
from pgmio.engines.learning.lbfgs import dot, minimize
from pgmio.engines.learning.model_selection import tune

# A ridge is the precision of a normal prior on each coefficient.
RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1e3, 1e4)
_FIRST_RIDGE = 3.0
_ROUGH, _EXACT, _MOST_STEPS = 1e-4, 1e-5, 100  # the least gains, as shares of the classes' entropy
# Every class has so many cases more, which observe nothing. One without rows then stays possible.
_PRIOR_CASES = 0.1


class Fold(NamedTuple):
    features: Features
    train: Rows
    test: Rows


class _Trial(NamedTuple):
    """A ridge, its held-out log-loss over all folds, and each fold's coefficients."""

    ridge: float
    loss: float
    coefficients: list[Singles]


class Tuned(NamedTuple):
    """scores: each fold's model."""

    ridge: float
    loss: float
    scores: list[Scores]
    is_screened: bool = False


def class_shares(rows: Rows, classes: int) -> Floats:
    cases = sums_by(rows.classes, rows.weights, classes) + _PRIOR_CASES
    return np.asarray(cases / cases.sum())


def fit(
    features: Features,
    rows: Rows,
    classes: int,
    ridge: float,
    clock: Clock,
    start: Singles | None = None,
    tolerance: float = _EXACT,
) -> tuple[Singles, int]:
    """The coefficients, as features x classes in whole blocks; and the passes over the rows."""
    shares, total = class_shares(rows, classes), float(rows.weights.sum()) + classes * _PRIOR_CASES
    nothing = np.tile(np.append(0, features.state_at[2:] - 1).astype(np.int32), (classes, 1))
    prior = Rows(nothing, np.arange(classes, dtype=np.int32), np.full(classes, _PRIOR_CASES))
    cases = Rows._make(np.concatenate([rows[i], prior[i]]) for i in range(len(rows)))
    cases = cases._replace(weights=cases.weights / total)
    first = np.zeros((features.size, classes), np.float32)
    first[0] = np.log(shares)
    ridges = np.append(0, np.full(features.size - 1, ridge / total))[:, None]
    curvatures = np.outer(features.variances(), shares * (1 - shares))
    least_gain = tolerance * -float((shares * np.log(shares)).sum())
    first = first if start is None else start[:, :classes]
    return descend(features, cases, first, ridges, curvatures, least_gain, clock)


def descend(
    features: Features,
    cases: Rows,
    start: Singles,
    ridges: Floats,
    curvatures: Floats,
    least_gain: float,
    clock: Clock,
    targets: Floats | None = None,
) -> tuple[Singles, int]:
    """Minimise the penalised log-loss, or with `targets` the squared error. It returns as `fit`.

    start, curvatures: features x classes. The latter, of the loss, need only be rough.
    """
    classes = start.shape[1]
    coefficients, gradient = np.zeros((2, features.size, -(-classes // LANES) * LANES), np.float32)
    coefficients[0] = UNUSED
    # The search sees each coefficient in units that make its curvature about 1.
    units = (curvatures + ridges) ** -0.5

    def objective(x: Floats) -> tuple[float, Floats]:
        coefficients[:, :classes] = beta = x.reshape(units.shape) * units
        loss = kernels.additive_loss(features, *cases, coefficients, gradient, targets)
        pull = ridges * beta
        scaled_gradient = (gradient[:, :classes] + pull) * units
        return loss + dot(pull.ravel(), beta.ravel()) / 2, scaled_gradient.ravel()

    best, passes = minimize(objective, (start / units).ravel(), least_gain, _MOST_STEPS, clock)
    coefficients[:, :classes] = best.reshape(units.shape) * units
    return coefficients, passes


def scores_of(features: Features, coefficients: Singles, classes: int) -> Scores:
    return Scores(features.table(coefficients)[:, :classes].astype(np.float64), np.arange(classes))


def tune_prior(folds: Sequence[Fold], classes: int, may_screen: bool, clock: Clock) -> Tuned:
    """The ridge, and whether to screen the attributes, by the least held-out log-loss."""
    best = _tune_ridge(folds, classes, clock)
    if not may_screen or clock.is_up():
        return best
    counts = (class_counts(fold.train, len(fold.features.shares), classes) for fold in folds)
    sparse = [
        fold._replace(features=screened(fold.features, own))
        for fold, own in zip(folds, counts, strict=True)
    ]
    other = _tune_ridge(sparse, classes, clock)
    return other._replace(is_screened=True) if other.loss < best.loss else best


def _tune_ridge(folds: Sequence[Fold], classes: int, clock: Clock) -> Tuned:
    def refit(best: _Trial | None, ridge: float) -> _Trial:
        events.progress("Choosing the ridge")
        loss, fits = 0.0, []
        for i, (features, train, test) in enumerate(folds):
            start = None if best is None else best.coefficients[i]
            fits.append(fit(features, train, classes, ridge, clock, start, _ROUGH)[0])
            loss += kernels.additive_loss(features, *test, fits[-1], np.empty_like(fits[-1]))
        return _Trial(ridge, loss, fits)

    first = refit(None, _FIRST_RIDGE)
    best = tune(RIDGES, _FIRST_RIDGE, first, refit, lambda new, old: new.loss < old.loss, clock)
    pairs = zip(folds, best.coefficients, strict=True)
    scores = [scores_of(fold.features, fitted, classes) for fold, fitted in pairs]
    return Tuned(best.ridge, best.loss, scores)
