"""Hold-out validation, k-fold cross-validation, the bootstrap, and tuning on held-out rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats, Ints, sums_by
from pgmio.core.errors import DataError, OptionError
from pgmio.core.text import option
from pgmio.data.dataset import UNOBSERVED, Dataset, concatenate
from pgmio.engines.inference import solver_for
from pgmio.engines.inference.resources import Resources
from pgmio.engines.inference.scoring import Tally, spread
from pgmio.engines.learning.base import Clock, Learner, Task
from pgmio.engines.learning.evaluation import (
    codes_for,
    finite_or_none,
    mean_and_error,
    row_log_probs,
)
from pgmio.engines.learning.scores import weight_scale
from pgmio.engines.learning.surveys import replicate_factors, strata_of
from pgmio.model import Model

_MOST_EXACT_CASES = 10**9  # numpy's limit


def merge_cases(data: Dataset) -> Dataset:
    """Equal rows as one with their count. In a survey, each respondent stays a row."""
    return data if data.is_survey else data.distinct_rows()


def stratified_folds(
    classes: Ints, count: int, rng: "np.random.Generator"
) -> list[tuple[Ints, Ints]]:
    """(training rows, test rows) for each fold. Every fold gets its share of each class."""
    order = rng.permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    fold_of = np.empty(len(classes), np.int64)
    fold_of[order] = np.arange(len(classes)) % count
    return [(np.flatnonzero(fold_of != i), np.flatnonzero(fold_of == i)) for i in range(count)]


def case_folds(
    classes: Ints, data: Dataset, count: int, rng: "np.random.Generator"
) -> Iterator[Floats]:
    """For each fold, the weight of each row that is held out. Each gets its share of each class.

    A row that stands for several cases is divided like that many rows. A cluster stays whole.
    """
    if data.units is not None and (clusters := int(data.units[1].max()) + 1) < len(data):
        if count > clusters:
            message = f"{count:,} folds need as many clusters, and there are {clusters:,}"
            raise OptionError(message, option("folds"))
        for _, held_units in stratified_folds(strata_of(data.units), count, rng):
            yield data.weights * np.isin(data.units[1], held_units)
        return
    left = _counts_of_cases(data)
    cases = len(data) if left is None else int(left.sum())
    if count > cases:
        raise OptionError(
            f"{count:,} folds need as many rows, and there are {cases:,}", option("folds")
        )
    if left is None or (left == 1).all():
        for _, rows in stratified_folds(classes, count, rng):
            yield sums_by(rows, data.weights[rows], len(data))
        return
    members = [np.flatnonzero(classes == code) for code in np.unique(classes)]
    ends = np.cumsum([0] + [left[rows].sum() for rows in members])
    for i in range(count):
        held = np.zeros_like(left)
        for rows, share in zip(members, np.diff((ends + i) // count), strict=True):
            held[rows] = _draw_cases(left[rows], share, rng)
        left = left - held
        yield held.astype(np.float64)


def hold_out(data: Dataset, share: float, rng: "np.random.Generator") -> tuple[Dataset, Dataset]:
    """The rows to learn from, and about `share` of the cases to validate on.

    A row that stands for several cases is divided like that many rows. A cluster stays whole.
    """
    if data.units is not None and 1 < len(clusters := np.unique(data.units[1])) < len(data):
        count = min(max(round(share * len(clusters)), 1), len(clusters) - 1)
        is_held = np.isin(data.units[1], rng.choice(clusters, count, replace=False))
        return data.take(np.flatnonzero(~is_held)), data.take(np.flatnonzero(is_held))
    whole = _counts_of_cases(data)
    cases = whole if whole is not None else np.ones(len(data), np.int64)
    total = int(cases.sum())
    if total < 2:
        raise DataError("holding rows out needs at least two rows", code="too-few-rows")
    count = min(max(round(share * total), 1), total - 1)
    held = _draw_cases(cases, count, rng) / cases.clip(1)
    train = _reweight(data, data.weights * (1 - held), whole)
    return train, _reweight(data, data.weights * held, whole)


def bootstrap_sample(data: Dataset, rng: "np.random.Generator") -> Dataset:
    """A bootstrap sample: as many cases again, drawn with replacement."""
    return _reweight(data, bootstrap_weights(data, rng), None)


def bootstrap_weights(data: Dataset, rng: "np.random.Generator") -> Floats:
    """What each row weighs in a bootstrap sample."""
    if data.units is not None:
        return data.weights * replicate_factors(data.units, rng)
    whole = _counts_of_cases(data)
    if whole is None:
        return data.weights * rng.multinomial(len(data), np.full(len(data), 1 / len(data)))
    return rng.multinomial(whole.sum(), whole / whole.sum()).astype(np.float64)


def draw_rows(weights: Floats, count: int, rng: "np.random.Generator") -> Ints:
    """In random order, each as nearly in proportion to its weight as can be."""
    ends = np.cumsum(weights)
    marks = (np.arange(count) + rng.random()) * (ends[-1] / count)
    return rng.permutation(np.searchsorted(ends[:-1], marks, side="right"))


def _draw_cases(cases: Ints, count: int, rng: "np.random.Generator") -> Ints:
    """How many of each row's cases are among `count` that are drawn without replacement."""
    total = int(cases.sum())
    if total < _MOST_EXACT_CASES:
        return rng.multivariate_hypergeometric(cases, count)
    return rng.binomial(cases, min(count / total, 1))  # about as many, which will do at this size


def _reweight(data: Dataset, weights: Floats, whole: Ints | None) -> Dataset:
    weights = weights if whole is None else weights.round()
    return replace(data, weights=weights).take(np.flatnonzero(weights))


def _counts_of_cases(data: Dataset) -> Ints | None:
    """None if a row cannot be divided: its weight is a fraction, or a sampling weight."""
    if data.design_effect is not None:
        return None
    whole = (data.weights == data.weights.round()).all() and data.total < 2**62
    return data.weights.astype(np.int64) if whole else None


def cross_validate(
    data: Dataset,
    fold: Callable[[Ints, Ints, Floats], tuple[Dataset, Dataset]],
    learn: Learner,
    task: Task,
) -> dict[str, Any]:
    """K-fold cross-validation of a learner. `fold` bins each part afresh."""
    count, names = task.options["folds"] or 0, data.names
    target = None if task.target is None else names.index(task.target)
    classes = np.zeros(len(data), int) if target is None else data.codes[target]
    variable = None if target is None else data.variables[target]
    total, summaries = Tally(variable), []
    for i, held in enumerate(case_folds(classes, data, count, task.generator())):
        events.progress("Cross-validating", i / count)
        train, test = fold(np.flatnonzero(held < data.weights), np.flatnonzero(held), held)
        with events.collecting(), events.on_progress(None):
            model = learn(
                train.whole(), replace(task, clock=task.clock.share(1 / (count - i)))
            ).model
        test = test.with_bins(model.variables.values())
        solver, codes = solver_for(model, task.resources), codes_for(model, test)
        tally = Tally(variable)
        tally.add_rows(solver.log_prob(codes), test.weights)
        if target is not None:
            posteriors = solver.predict(codes, list(model.variables).index(names[target]))
            tally.add_predictions(posteriors, test.codes[target], test.weights)
        total.add(tally)
        summaries.append(tally.summary())
    figures = finite_or_none(total.summary())
    if data.design_effect is not None:  # weights with a mean of 1 sum to the rows only roughly
        figures |= {key: len(data) for key in ("rows", "classified_rows") if key in figures}
    return {"folds": count, **figures, "spread": spread(summaries)}


class HoldOutScores(NamedTuple):
    """Each held-out row's log-probability under one model, and the rows' weights."""

    log_p: Floats
    weights: Floats

    @property
    def mean(self) -> float:
        return mean_and_error(self.log_p, self.weights)[0]

    def lead_over(self, other: "HoldOutScores") -> tuple[float, float]:
        """The mean difference on the same rows, and its standard error."""
        return mean_and_error(self.log_p - other.log_p, self.weights)

    def beats(self, other: "HoldOutScores") -> bool:
        """Whether the lead is worth leaving a simpler choice for."""
        lead, error = self.lead_over(other)
        return lead > max(error / 2, 1e-5 * abs(other.mean))


class HoldOutScorer:
    """Scores models on held-out rows: on whole rows, or on the target given the rest."""

    def __init__(self, valid: Dataset, target: str | None) -> None:
        self.rows = valid = valid.distinct_rows()
        self._weights = valid.weights * weight_scale(valid)
        if target is not None:
            codes = valid.codes.copy()
            codes[valid.names.index(target)] = UNOBSERVED
            self.rows = concatenate([valid, replace(valid, codes=codes)])

    def of_log_probs(self, log_p: Floats) -> HoldOutScores:
        """From the log-probability of each of `rows`."""
        whole, *without_target = log_p.reshape(-1, len(self._weights))
        return HoldOutScores(whole - sum(without_target), self._weights)

    def of_model(self, model: Model, resources: Resources) -> HoldOutScores:
        return self.of_log_probs(row_log_probs(model, self.rows, resources))


class _Validated(Protocol):
    @property
    def scores(self) -> HoldOutScores: ...


T = TypeVar("T")


def beats(new: _Validated, old: _Validated) -> bool:
    """Whether a fit's held-out scores are better by enough to prefer it."""
    return new.scores.beats(old.scores)


def tune(
    grid: Sequence[float],
    start: float,
    best: T,
    refit: Callable[[T, float], T],
    is_better: Callable[[T, T], bool],
    clock: Clock,
) -> T:
    """Line search on a grid: from `best`, the fit at `start`, step down or else up while it pays.

    `refit` gets the best fit so far and the value to try; `is_better`, the new fit and the best.
    """
    first, at = best, grid.index(start)
    for values in (grid[:at][::-1], grid[at + 1 :]):
        for value in values:
            if clock.is_up() or not is_better(fit := refit(best, value), best):
                break
            best = fit
        if best is not first:
            break
    return best
