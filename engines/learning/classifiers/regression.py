"""The default classifier: the additive model, or a mixture where inner folds find it better.

Both are fitted to the conditional likelihood as regressions, and then written as networks.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats, sums_by
from pgmio.data.dataset import Dataset, TrainingSet
from pgmio.data.fitting.plan import TablePlan
from pgmio.data.fitting.table import FittedTable, Fitter
from pgmio.engines.learning.base import Fit, Task
from pgmio.engines.learning.classifiers import additive, mixture
from pgmio.engines.learning.classifiers.additive import Fold
from pgmio.engines.learning.classifiers.as_network import as_network
from pgmio.engines.learning.classifiers.blending import (
    Blend,
    HeldOut,
    beats_additive,
    best_blend,
    matching_shares,
)
from pgmio.engines.learning.classifiers.elr import canonical_rows
from pgmio.engines.learning.classifiers.features import (
    Features,
    Rows,
    Scores,
    class_counts,
    features_for,
    rows_of,
    state_offsets,
)
from pgmio.engines.learning.classifiers.relevance import (
    by_relevance,
    screened,
    some_stand_out,
)
from pgmio.engines.learning.counting import family_counts
from pgmio.engines.learning.model_selection import case_folds
from pgmio.model import Variable
from pgmio.model.distributions.protocol import table_shape

_FOLDS, _ENOUGH_HELD_OUT, _MOST_TUNING_ROWS = 3, 2_000, 60_000
_ENOUGH_EVENTS = 500  # held-out rows outside the commonest class
_MOST_CELLS = 10_000_000  # of a mixture, whatever the budget
_BYTES_A_CELL = 200  # for L-BFGS's history, or for Adam's moments in blocks that may not be full


def learn_regression(training: TrainingSet, task: Task) -> Fit:
    data = training.sample
    most = _most_components(data.variables, task)
    cases = _in_canonical_order(data, task.target or "")
    *attributes, target = cases.variables
    classes = len(target.states)
    rows, trial = rows_of(cases), replace(task, clock=task.clock.share(0.6))
    counts = class_counts(rows, int(state_offsets(attributes)[-1]), classes)
    unscaled = features_for(attributes, counts)
    folds = _inner_folds(cases, rows, unscaled, task)
    may_screen = some_stand_out(unscaled, counts)
    prior = additive.tune_prior(folds, classes, may_screen, trial.clock.share(0.5))
    blend = _blend(folds, prior.scores, most, trial) if most else None

    events.progress("Fitting the additive model")
    features = by_relevance(unscaled, counts)
    clock = task.clock if blend is None else task.clock.share(0.5)
    # The mixture keeps every attribute, since those of an interaction may tell nothing alone.
    own = screened(features, counts) if prior.is_screened else features
    coefficients, passes = additive.fit(own, rows, classes, prior.ridge, clock)
    scores = additive.scores_of(own, coefficients, classes)
    if blend is not None:
        rng = task.generator(_FOLDS + 1)
        components, more = mixture.fit(features, rows, classes, most, rng, task.clock)
        scores = blend.of(scores, components, additive.class_shares(rows, classes))
        scores = matching_shares(scores, rows, rng)
        passes += math.ceil(more)

    shares = _component_shares(scores, rows, task.generator(_FOLDS + 2))
    model = as_network(scores, shares, counts, cases.variables, blend is not None)
    hidden = [variable for variable in model.variables.values() if variable.name not in data.names]
    # Every network's report has an estimate and a smoothing. Here the ridge does the latter's job.
    report = {"search": "mixture" if hidden else "additive", "estimate": "conditional"}
    figures = {"smoothing": 0.0, "passes": passes, "ridge": prior.ridge}
    return Fit(model.replace(variables=[*data.variables, *hidden]), report | figures)


def _in_canonical_order(data: Dataset, target: str) -> Dataset:
    """With the class last. How the table orders or names things then changes no random choice."""
    position = data.names.index(target)

    def content(v: int) -> tuple[bytes, str]:
        return family_counts(data, [v, position]).astype("<f4").tobytes(), data.names[v]

    order = sorted((v for v in range(len(data.names)) if v != position), key=content)
    return canonical_rows(data.select([data.names[v] for v in (*order, position)]))


def fit_finely(plan: TablePlan, fit: Fitter, budget: float) -> FittedTable:
    """With fine bins, unless even the additive model would then be over the budget."""
    with events.collecting() as notices:
        fitted = fit(plan._replace(binning="fine"))
    if additive_size(fitted.variables, fitted.target) > budget:
        return fit(plan)
    events.emit_all(notices)
    return fitted


def additive_size(variables: Sequence[Variable], target: str | None) -> int:
    """The additive model's effective size."""
    states = {variable.name: len(variable.states) for variable in variables}
    return states.pop(target or "") * max(sum(states.values()), 1)


def _most_components(variables: Sequence[Variable], task: Task) -> int:
    """As many as the budget and the memory allow; 0 if no mixture is to be tried."""
    target = next(variable for variable in variables if variable.name == task.target)
    attributes = [variable for variable in variables if variable is not target]
    classes, search = len(target.states), task.options["search"]
    least = additive_size(variables, target.name)
    task.require_size(least, "the additive model")
    for variable in attributes:
        table_shape(variable, [target])
    task.resources.require(least * _BYTES_A_CELL, f"the additive model has {least:,} cells")
    each = least // classes + classes
    if search == "mixture":
        task.require_size(each * classes, "the smallest mixture")
    most = int(min(task.budget, _MOST_CELLS, task.resources.memory / _BYTES_A_CELL) // each)
    if search == "mixture":
        return max(most, classes)
    return most if search is None and most > classes and len(attributes) > 1 else 0


def _inner_folds(data: Dataset, rows: Rows, unscaled: Features, task: Task) -> list[Fold]:
    """Three, or fewer on a large table with many events; none if there are hardly any rows."""
    rng, classes = task.generator(), len(data.variables[-1].states)
    # A row that stands for several cases is divided like that many rows.
    pieces = np.ceil(data.weights) if data.design_effect is None else np.ones(len(data))
    if len(data) > _MOST_TUNING_ROWS:
        drawn, weights = rows.draw(_MOST_TUNING_ROWS, rng)
        # The sample is worth as much as the class that it covers best, which is the rarest.
        worth = min(float((drawn[drawn > 0] / weights[drawn > 0]).max()), 1)
        rows, pieces = rows.with_weights(worth * weights), np.minimum(drawn, pieces)[drawn > 0]
    pieces = np.ceil(pieces / max(pieces.sum() / 1e15, 1))  # so that they are counted exactly
    if pieces.sum() < 2 * _FOLDS:
        return []
    folds: list[Fold] = []
    counted = Dataset(data.variables[-1:], rows.classes[None], pieces)
    for held in case_folds(rows.classes, counted, _FOLDS, rng):
        train, test = (rows.with_weights(rows.weights * n / pieces) for n in (pieces - held, held))
        counts = class_counts(train, len(unscaled.shares), classes)
        folds.append(Fold(by_relevance(unscaled, counts), train, test))
        tested = sum(np.bincount(fold.test.classes, minlength=classes) for fold in folds)
        if np.sum(tested) >= _ENOUGH_HELD_OUT and np.sum(tested) - np.max(tested) >= _ENOUGH_EVENTS:
            break
    return folds


def _blend(folds: list[Fold], fits: list[Scores], most: int, task: Task) -> Blend | None:
    """None if the additive model will do."""
    is_named = task.options["search"] == "mixture"
    if not is_named and (not folds or task.clock.is_up()):
        return None
    if not folds:
        return Blend(0.5, 0.5, np.zeros(1))
    # The folds stay in this process, which has their rows.
    here, jobs = task.on_threads(task.resources.threads), zip(count(1), folds, fits)
    held = here.map(_held_out, jobs, most, doing="Trying mixtures")
    shares = additive.class_shares(folds[0].train, len(fits[0].classes))
    blend = best_blend(held, shares, task.clock)
    return blend if is_named or beats_additive(blend, held) else None


def _held_out(job: tuple[int, Fold, Scores], task: Task, most: int) -> HeldOut:
    number, (features, train, test), plain = job
    classes, rng = len(plain.classes), task.generator(number)
    with events.on_progress(None):
        scores, _ = mixture.fit(features, train, classes, most, rng, task.clock)
    rows = test.few(len(scores.classes), rng)
    return HeldOut(rows, plain, scores, additive.class_shares(train, classes))


def _component_shares(scores: Scores, rows: Rows, rng: "np.random.Generator") -> Floats:
    """Each class's share of the rows, divided as its rows' posteriors divide it."""
    classes, sample = scores.classes, rows.few(len(scores.classes), rng)
    logits = np.where(classes == sample.classes[:, None], scores.of(sample), -np.inf)
    p = np.exp(logits - logits.max(axis=1, keepdims=True))
    cases = np.einsum("ij,i->j", p, sample.weights / p.sum(axis=1)) + 0.1  # none may be 0
    shares = additive.class_shares(rows, int(classes[-1]) + 1)
    return np.asarray(cases * (shares / sums_by(classes, cases))[classes])
