"""The doubly robust estimate of an average effect, with cross-fitted regressions.

Each arm's predicted outcomes are moved until their residuals, weighted by the inverse propensity,
sum to 0. For a number that is augmented inverse probability weighting. For an event the move is in
the log-odds, as in targeted maximum likelihood, so that a risk stays between 0 and 1.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, stdtrit

from pgmio.core import events
from pgmio.core.arrays import Flags, Floats, Ints, sums_by
from pgmio.core.errors import DataError
from pgmio.core.machine import single_threaded_blas
from pgmio.core.text import option, quote, weight_text
from pgmio.engines.analysis.causal import contrast, overlap
from pgmio.engines.analysis.causal.contrast import Interval
from pgmio.engines.analysis.causal.regression import Problem, regress
from pgmio.engines.analysis.causal.result import Balance, Effect
from pgmio.engines.analysis.causal.sample import Sample, complete_cases
from pgmio.engines.learning.model_selection import case_folds
from pgmio.engines.learning.surveys import degrees_of_freedom
from pgmio.parallel import Executor

_FOLDS, _FEW_FOLDS, _MANY_ROWS = 5, 2, 100_000
_ROWS_FOR_THREADS = 20_000  # fewer spend their time in Python
_LEAST_CASES, _MOST_ARMS = 10, 7
_UNDERSMOOTHING = 10.0  # shrinking a confounder's effect in both regressions would leave a bias
_HISTOGRAM = np.linspace(0, 1, 51)


class Estimand(NamedTuple):
    """arms: the cause's state whose effect is wanted, and the one that it is compared with.

    event: the outcome's state, or None for its mean. treated: whether the population is that of
    the first arm.
    """

    cause: str
    arms: tuple[int, int]
    outcome: str
    event: int | None
    confounders: Sequence[str]
    treated: bool


class _Fitted(NamedTuple):
    """Each is rows x arms. seen: the chance that the outcome is not empty."""

    propensities: Floats
    seen: Floats
    outcomes: Floats


@single_threaded_blas()
def estimate_effect(
    sample: Sample,
    estimand: Estimand,
    level: float,
    seed: int,
    threads: int,
    accepted: Collection[str],
) -> Effect:
    """`sample` has the cause, the outcome and the confounders, and no other column."""
    cause, outcome, *confounders = sample.data.variables
    rows = float(sample.cases.sum())
    for variable in (v for v in confounders if v.name not in sample.numbers):
        if len(variable.states) > max(rows / 2, _LEAST_CASES):
            message = f"{quote(variable.name)} has another value in most rows, so none has its like"
            raise DataError(message, code="poor-overlap")
    sample = complete_cases(sample, outcome.name, accepted)
    states = _arm_states(sample, estimand)
    sample, fitted = _cross_fit(sample, estimand, states, seed, threads)
    arms, y = _arms(sample, estimand, states), _outcomes(sample, estimand)
    names = [cause.states[state] for state in states]
    population = arms == 0 if estimand.treated else np.ones(len(arms), bool)
    is_used = (arms[:, None] == np.arange(len(states))) & ~np.isnan(y)[:, None]
    chances, shares = (fitted.propensities * fitted.seen)[:, : len(states)], sample.mass @ is_used
    lacks = overlap.lacking(chances, shares)
    _require_overlap(sample, estimand, fitted, lacks, names, arms, accepted)
    tilt = fitted.propensities[:, :1] if estimand.treated else 1.0
    weights = is_used * tilt / np.maximum(chances, overlap.LEAST_WEIGHTED * shares)
    if estimand.treated:  # they stand for themselves, however unlikely they were
        weights[:, 0] = is_used[:, 0] / fitted.seen[:, 0].clip(overlap.LEAST_WEIGHTED)
        lacks[:, 0] = False
    within = population / (sample.mass @ population)
    found = [
        _mean(sample, y, fitted.outcomes[:, a], weights[:, a], within, estimand, level)
        for a in range(len(states))
    ]
    covariance = sample.covariance(np.column_stack([found[0].influence, found[1].influence]))
    spreads = np.sqrt([found[0].variance, found[1].variance])
    pair = found[0].mean, found[1].mean, float(covariance[0, 1] / (spreads.prod() or 1))
    difference = contrast.difference(*pair)
    ratio = contrast.ratio(*pair) if np.nanmin(y) >= 0 else None
    mass = sample.mass * within
    means = {
        names[a]: found[a].mean
        for a in np.argsort(states)
        if a < 2 or mass @ lacks[:, a] <= overlap.MOST_LACKING
    }
    before, after = (sample.mass * each[:, :2].T for each in (is_used, weights))
    scores = fitted.propensities[:, 0] / fitted.propensities[:, :2].sum(axis=1).clip(1e-300)
    return Effect(
        effect=difference.value,
        low=difference.low,
        high=difference.high,
        ratio=None if ratio is None else ratio.value,
        ratio_low=None if ratio is None else ratio.low,
        ratio_high=None if ratio is None else ratio.high,
        means={name: mean.value for name, mean in means.items()},
        means_low={name: mean.low for name, mean in means.items()},
        means_high={name: mean.high for name, mean in means.items()},
        cause=cause.name,
        states=(names[0], names[1]),
        outcome=outcome.name,
        outcome_state=None if estimand.event is None else outcome.states[estimand.event],
        treated=estimand.treated,
        level=level,
        adjusted_for=list(estimand.confounders),
        overlap=1 - float(mass @ lacks[:, :2].any(axis=1)),
        balance=[
            Balance(column.variable.name, *overlap.imbalance(column, before, after))
            for column in sample.columns(estimand.confounders)
        ],
        propensities=[
            np.histogram(scores, _HISTOGRAM, weights=w / w.sum())[0].tolist() for w in before
        ],
        rows=rows,
        complete_rows=round(float(sample.cases @ ~np.isnan(y)), 6),
    )


def _arm_states(sample: Sample, estimand: Estimand) -> list[int]:
    """The two that are compared, and then the commonest others."""
    cause, codes = sample.data.variables[0], sample.codes(estimand.cause)
    cases = sums_by(codes, sample.cases * (sample.codes(estimand.outcome) >= 0), len(cause.states))
    least = _LEAST_CASES if estimand.confounders else 2
    for state in (state for state in estimand.arms if cases[state] < least):
        message = (
            f"{quote(cause.name)} is {quote(cause.states[state])} in {weight_text(cases[state])} "
            f"of the complete rows, and an arm needs at least {least}"
        )
        raise DataError(message, code="too-few-rows")
    others = [s for s in np.argsort(-cases, kind="stable").tolist() if cases[s] >= least]
    return list(dict.fromkeys([*estimand.arms, *others]))[:_MOST_ARMS]


def _arms(sample: Sample, estimand: Estimand, states: list[int]) -> Ints:
    """Each row's place in `states`. All other states share the place after them."""
    places = np.full(len(sample.data.variables[0].states), len(states))
    places[states] = range(len(states))
    return np.asarray(places[sample.codes(estimand.cause)])


def _outcomes(sample: Sample, estimand: Estimand) -> Floats:
    if estimand.event is None:
        return sample.numbers[estimand.outcome]
    codes = sample.codes(estimand.outcome)
    return np.where(codes < 0, np.nan, codes == estimand.event)


def _cross_fit(
    sample: Sample, estimand: Estimand, states: list[int], seed: int, threads: int
) -> tuple[Sample, _Fitted]:
    """The rows fold by fold, each with what the other folds predict for it."""
    arms, y = _arms(sample, estimand, states), _outcomes(sample, estimand)
    is_seen, count, mass = ~np.isnan(y), int(arms.max()) + 1, sample.mass
    if not estimand.confounders:
        parts = mass, mass * is_seen, mass * np.nan_to_num(y)
        shares, seen, sums = (np.tile(sums_by(arms, w), (len(y), 1)) for w in parts)
        return sample, _Fitted(shares, seen / shares, sums / seen.clip(1e-300))
    predictors, is_event = (
        [*map(sample.predictor, estimand.confounders)],
        estimand.event is not None,
    )
    evidence = [sample.evidence(arms == 0), sample.evidence(is_seen), sample.evidence(y) * is_seen]

    def predict(held: Floats) -> tuple[Ints, _Fitted]:
        rows, rest = np.flatnonzero(held), [w * (1 - held) for w in evidence]
        propensities = regress(Problem(predictors, arms, count), rest[0], rows)[0]
        seen = np.ones(propensities.shape)
        if not is_seen.all():
            seen = regress(Problem(predictors, 1 * is_seen, 2, arms), rest[1], rows)[..., 1].T
        problem = Problem(predictors, y, 2 * is_event, arms, _UNDERSMOOTHING)
        return rows, _Fitted(propensities, seen, regress(problem, rest[2], rows)[..., -1].T)

    data, folds = sample.data, _FOLDS if len(y) < _MANY_ROWS else _FEW_FOLDS
    if data.units is not None:  # a fold holds whole clusters, of those that are left
        units = np.array([data.units[0], np.unique(data.units[1], return_inverse=True)[1]])
        data, folds = replace(data, units=units), min(folds, int(units[1].max()) + 1)
    groups = 3 * arms + np.where(is_seen, y if is_event else 0, 2).astype(int)
    held = [w / data.weights for w in case_folds(groups, data, folds, np.random.default_rng(seed))]
    for arm in (arm for arm in (0, 1) if any(h[is_seen & (arms == arm)].min() == 1 for h in held)):
        state = data.variables[0].states[states[arm]]
        message = f"{quote(estimand.cause)} is {quote(state)} in too few clusters for a variance"
        raise DataError(message, option("clusters"), "too-few-rows")
    found = []
    for each in Executor(threads if len(y) > _ROWS_FOR_THREADS else 1).map(predict, held):
        found.append(each)
        events.progress("Cross-fitting the regressions", len(found) / folds)
    rows = np.concatenate([rows for rows, _ in found])
    cases = sample.cases[rows] * np.concatenate([h[h > 0] for h in held])
    fitted = _Fitted(*map(np.concatenate, zip(*(fit for _, fit in found), strict=True)))
    return replace(sample.take(rows), cases=cases), fitted


def _require_overlap(
    sample: Sample,
    estimand: Estimand,
    fitted: _Fitted,
    lacks: Flags,
    names: list[str],
    arms: Ints,
    accepted: Collection[str],
) -> None:
    mass, columns = sample.mass * (arms == 0 if estimand.treated else 1), estimand.confounders
    is_lacking = lacks[:, 1] if estimand.treated else lacks[:, 0] | lacks[:, 1]
    arm = 1 if estimand.treated else int((mass @ lacks[:, :2]).argmax())
    untreated = overlap.lacking(fitted.propensities[:, arm], float(sample.mass @ (arms == arm)))
    what, advice = f"has {quote(estimand.cause)} = {names[arm]}", "; leave those rows out"
    if mass @ untreated < mass @ lacks[:, arm] / 2:
        what += f" and a value of {quote(estimand.outcome)}"
    elif not estimand.treated:
        other = f"{option('cause', f'{estimand.cause}={names[1]}')} with " * arm
        advice += f", or ask {other}{option('treated', True)} for the effect on those who have it"
    shown = sample.columns(columns)
    overlap.require(is_lacking, mass, shown, what, advice, accepted, lacks[:, arm])


class _Mean(NamedTuple):
    mean: Interval
    influence: Floats
    variance: float


def _mean(
    sample: Sample,
    y: Floats,
    predicted: Floats,
    weights: Floats,
    within: Floats,
    estimand: Estimand,
    level: float,
) -> _Mean:
    """One arm's. `weights` are 0 outside it, and `within` is 0 outside the population."""
    y, mass = np.nan_to_num(y), sample.mass
    weights = weights / (mass @ weights)
    parts = mass * weights
    if estimand.event is None:
        predicted = predicted + parts @ (y - predicted)
    else:
        predicted = _with_mean(predicted, parts, float(parts @ y))
    value = float(mass @ (within * predicted))
    influence = within * (predicted - value) + weights * (y - predicted)
    squares = parts**2 / sample.cases
    cases = 1 / squares.sum()
    variance = sample.covariance(influence[:, None]).item()
    if sample.all_units is None:
        variance *= cases / max(cases - 1, 1)
    if estimand.event is None:
        # Satterthwaite's, since a few heavy rows give a rough variance.
        freedom = max(squares.sum() ** 2 / (squares**2 / sample.cases).sum() - 1, 1)
    else:
        # The events that did not happen have weights too.
        variance, freedom = max(variance, float(squares @ (predicted * (1 - predicted)))), np.inf
    if sample.all_units is not None:
        freedom = min(freedom, degrees_of_freedom(sample.all_units))
    quantile = float(stdtrit(freedom, (1 + level) / 2))
    if estimand.event is None:
        margin = quantile * variance**0.5
        return _Mean(Interval(value, value - margin, value + margin), influence, variance)
    value = min(max(value, 0), 1)
    cases = value * (1 - value) / variance if 1e-12 < value < 1 - 1e-12 else cases
    return _Mean(contrast.wilson(value, float(cases), quantile), influence, variance)


def _with_mean(risks: Floats, shares: Floats, mean: float) -> Floats:
    """With a constant added to their log-odds, which Newton's method finds."""
    if not 1e-12 < mean < 1 - 1e-12:
        return np.full(len(risks), float(round(mean)))
    odds = logit(risks.clip(1e-9, 1 - 1e-9))
    for _ in range(100):
        risks = expit(odds)
        step = float(np.clip((mean - shares @ risks) / (shares @ (risks * (1 - risks))), -1, 1))
        if abs(step) < 1e-10:
            break
        odds += step
    return risks
