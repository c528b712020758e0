"""Seeded ways to divide or resample a dataset's rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pgmio.core.arrays import Floats, Ints, sums_by
from pgmio.core.errors import DataError, OptionError
from pgmio.data.dataset import Dataset

_MOST_EXACT_CASES = 10**9  # numpy's limit


def stratified_folds(
    classes: Ints, count: int, rng: np.random.Generator
) -> list[tuple[Ints, Ints]]:
    """(training rows, test rows) for each fold. Every fold gets its share of each class."""
    order = rng.permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    fold_of = np.empty(len(classes), np.int64)
    fold_of[order] = np.arange(len(classes)) % count
    return [(np.flatnonzero(fold_of != i), np.flatnonzero(fold_of == i)) for i in range(count)]


def case_folds(
    classes: Ints, data: Dataset, count: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """For each fold, the weight of each row that is held out. Each gets its share of each class.

    A row that stands for several cases is divided like that many rows.
    """
    left = _counts_of_cases(data)
    cases = len(data) if left is None else int(left.sum())
    if count > cases:
        raise OptionError(f"{count:,} folds need as many rows, and there are {cases:,}", "--folds")
    if left is None or (left == 1).all():
        for _, rows in stratified_folds(classes, count, rng):
            yield sums_by(rows, data.weights[rows], len(data))
        return
    members = [np.flatnonzero(classes == own) for own in np.unique(classes)]
    ends = np.cumsum([0] + [left[rows].sum() for rows in members])
    for i in range(count):
        held = np.zeros_like(left)
        for rows, share in zip(members, np.diff((ends + i) // count), strict=True):
            held[rows] = _drawn(left[rows], share, rng)
        left = left - held
        yield held.astype(np.float64)


def hold_out(data: Dataset, share: float, rng: np.random.Generator) -> tuple[Dataset, Dataset]:
    """The rows to learn from, and about `share` of the cases to judge by.

    A row that stands for several cases is divided like that many rows.
    """
    whole = _counts_of_cases(data)
    cases = whole if whole is not None else np.ones(len(data), np.int64)
    total = int(cases.sum())
    if total < 2:
        raise DataError("holding rows out needs at least two rows", code="too-few-rows")
    count = min(max(round(share * total), 1), total - 1)
    held = _drawn(cases, count, rng) / cases.clip(1)
    return _reweighted(data, data.weights * (1 - held), whole), _reweighted(
        data, data.weights * held, whole
    )


def resampled(data: Dataset, rng: np.random.Generator) -> Dataset:
    """A bootstrap sample: as many cases again, drawn with replacement."""
    whole = _counts_of_cases(data)
    if whole is None:
        return _reweighted(
            data, data.weights * rng.multinomial(len(data), np.full(len(data), 1 / len(data))), None
        )
    return _reweighted(data, rng.multinomial(whole.sum(), whole / whole.sum()).astype(float), whole)


def _drawn(cases: Ints, count: int, rng: np.random.Generator) -> Ints:
    """How many of each row's cases are among `count` that are drawn without replacement."""
    total = int(cases.sum())
    if total < _MOST_EXACT_CASES:
        return rng.multivariate_hypergeometric(cases, count)
    return rng.binomial(
        cases, min(count / total, 1)
    )  # about as many, which is as good at this size


def _reweighted(data: Dataset, weights: Floats, whole: Ints | None) -> Dataset:
    weights = weights if whole is None else weights.round()
    return replace(data, weights=weights).take(np.flatnonzero(weights))


def joined(first: Dataset, second: Dataset) -> Dataset:
    codes = np.concatenate([first.codes, second.codes], axis=1)
    return Dataset(first.variables, codes, np.concatenate([first.weights, second.weights]))


def _counts_of_cases(data: Dataset) -> Ints | None:
    whole = (data.weights == data.weights.round()).all() and data.total < 2**62
    return data.weights.astype(np.int64) if whole else None
