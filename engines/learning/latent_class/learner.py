"""Learns a latent-class model: the best mixture of each size in turn, and a choice among them."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats
from pgmio.core.options import refuse
from pgmio.core.text import plural
from pgmio.data.dataset import Dataset
from pgmio.engines.learning.base import Fit, Task, structure_option
from pgmio.engines.learning.em import tolerance, warn_unless_converged
from pgmio.engines.learning.latent_class import initialization
from pgmio.engines.learning.latent_class.mixture import Mixture, MixtureRows, Run
from pgmio.engines.learning.parameters.estimation import FitOptions
from pgmio.engines.learning.scores import ScoreOptions, penalty_of, weight_scale
from pgmio.model import LatentClass, Variable
from pgmio.model.checks import is_list

SMOOTHING = 0.1
LATENT = "component"

_SHORT_RUN = 15
_STARTS, _STARTS_WORK = (1, 12), 4e8  # fresh starts: as many as this work allows, within these
_FAILED_MOVES = 3
_PATIENCE = 3  # with no range given, how many sizes in a row may be worse than the best
_EVERY_SIZE_UP_TO, _GROWTH = 10, 1.25
_TIGHT = 1e-7
_ALIKE = 0.02


def _components(value: Any, where: str) -> tuple[int, int]:
    """A size, or a range with both its ends: 4, "2..8", (2, 8) or range(2, 9)."""
    if isinstance(value, range) and value.step == 1:
        value = value.start, value.stop - 1
    text = "..".join(map(str, value)) if is_list(value) else str(value)
    found = re.fullmatch(r"\s*(\d{1,9})(?:\s*\.\.\s*(\d{1,9}))?\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]):
        refuse("a number of classes such as 4, or a range such as 2..8", value, where)
    return int(found[1]), int(found[2] or found[1])


class LatentClassOptions(ScoreOptions, FitOptions, total=False):
    components: Annotated[
        int | str | tuple[int, int] | range | None,
        structure_option(
            "A latent-class model's classes, or a range for BIC.", "N|A..B", _components
        ),
    ]


def learn_latent_class(data: Dataset, task: Task) -> Fit:
    """The score chooses the size, or else held-out rows do."""
    options, valid, rows = task.options, task.valid, MixtureRows(data)
    smoothing = SMOOTHING if options.smoothing is None else options.smoothing
    penalty = penalty_of(options.score, rows.cases * weight_scale(data))
    held_out = None if valid is None else MixtureRows(valid)
    table: list[dict[str, Any]] = []
    best, best_value, worse = None, -math.inf, 0
    for run in best_of_each_size(rows, smoothing, task):
        entry = _entry(rows, run)
        value = entry["log_likelihood"] * weight_scale(data) - penalty * entry["parameters"]
        if held_out is not None:
            fit = held_out.expect(run.parameters, task.resources.threads, counting=False)
            value = entry["held_out"] = fit.log_likelihood / held_out.data.total
        table.append(entry)
        worse += 1
        if best is None or value > best_value:
            best, best_value, worse = run, value, 0
        if task.clock.is_up() or (options.components is None and worse == _PATIENCE):
            break
    assert best is not None
    warn_unless_converged(best.converged, task)
    _warn_of_idle_classes(best)
    chosen_by = options.score or "bic" if valid is None else "held_out"
    report = {"smoothing": smoothing, "chosen_by": chosen_by, "sizes": table}
    return Fit(as_latent_class(rows, best.parameters, best.expected.counts), report)


def most_components(rows: MixtureRows, task: Task) -> int:
    """What the budget and the memory allow."""
    each = len(rows.totals) + 1
    least = (task.options.components or (1,))[0]
    task.require_size(least * each, f"a model of {plural(least, 'class', 'classes')}")
    task.resources.require(least * each * 128, f"{least:,} classes have {least * each:,} cells")
    return int(min(task.budget, task.resources.memory / 128) // each)


def best_of_each_size(rows: MixtureRows, smoothing: float, task: Task) -> Iterator[Run]:
    size, last = task.options.components or (1, len(rows.data))
    most = most_components(rows, task)
    if task.options.components and last > most:
        message = f"stops at {most:,}, the most that --max-size and the memory allow"
        events.warn("over-budget", "--components", message)
    run = rows.em(initialization.single(rows), smoothing, task)
    while size <= min(last, most):
        events.progress(f"Fitting {plural(size, 'class', 'classes')}")
        if size > 1:
            run = _best_of_size(rows, run, size, smoothing, task)
        yield run
        skips = task.options.components is None and size >= _EVERY_SIZE_UP_TO
        size = max(min(math.ceil(size * _GROWTH), most) if skips else 0, size + 1)


def _best_of_size(rows: MixtureRows, smaller: Run, size: int, smoothing: float, task: Task) -> Run:
    """Short runs from several starts; the best goes on, and is merged and split while it gains."""
    affordable = _STARTS_WORK * task.effort / (rows.work(size) * _SHORT_RUN)
    restarts = task.options.restarts
    if restarts is None:
        restarts = int(np.clip(affordable, *_STARTS))
    if not len(smaller.expected.log_p):
        here = rows.expect(smaller.parameters, task.resources.threads, counting=False)
        smaller = replace(smaller, expected=here)
    runs = task.map(_short_run, range(2 + restarts), rows, smaller, size, smoothing)
    best = max(filter(None, runs), key=lambda run: run.objective)
    affordable *= rows.share
    best, rng, failed = rows.em(best.parameters, smoothing, task), task.generator(size), 0
    for _ in range(int(min(affordable, size))):
        if failed == _FAILED_MOVES or task.clock.is_up():
            break
        start = initialization.split(rows, initialization.merge(best.parameters, failed), size, rng)
        trial, failed = rows.em(start, smoothing, task, 2 * _SHORT_RUN), failed + 1
        if trial.objective > best.objective + 0.5:
            best, failed = rows.em(trial.parameters, smoothing, task), 0
    # Where iterations are cheap, go on until the criteria's last digits can be trusted.
    iterations = int(min(affordable * 10, 1000))
    refined = rows.em(best.parameters, smoothing, task, iterations, tolerance(task, _TIGHT))
    last_gain = refined.objective - refined.objectives[-2]
    return replace(refined, converged=best.converged or last_gain < tolerance(task) * rows.cases)


def _short_run(
    attempt: int, task: Task, rows: MixtureRows, smaller: Run, size: int, smoothing: float
) -> Run | None:
    rng = task.generator(size, attempt)
    if attempt == 0:
        start = initialization.split(rows, smaller.parameters, size, rng)
    elif task.clock.is_up():
        return None
    elif attempt == 1:
        start = initialization.seeded(rows, smaller, size, rng)
    else:
        start = initialization.fresh(rows, size, rng)
    return rows.em(start, smoothing, task, _SHORT_RUN)


def _entry(rows: MixtureRows, run: Run) -> dict[str, Any]:
    """AIC and BIC are on the usual scale of latent class analysis: -2 L + ..., lower is better.

    `entropy` is 1 when every row's class is certain, and 0 when the classes cannot be told apart.
    """
    size, cases, fit = len(run.parameters.weights), rows.cases, run.expected.log_likelihood
    scale = weight_scale(rows.data)
    parameters = size * (len(rows.totals) - len(rows.cards) + 1) - 1
    return {
        "components": size,
        "log_likelihood": fit,
        "parameters": parameters,
        "aic": 2 * parameters - 2 * fit * scale,
        "bic": math.log(cases * scale) * parameters - 2 * fit * scale,
        "entropy": 1 - run.expected.entropy / (cases * math.log(size)) if size > 1 else None,
    }


def _warn_of_idle_classes(run: Run) -> None:
    p, sizes = run.parameters.p, run.expected.sizes
    empty = sizes < min(0.5, sizes.sum() / len(sizes) / 100)
    used = np.flatnonzero(~empty)
    twins = sum(
        (np.abs(p[:, used[:i]] - p[:, [k]]).max(axis=0) < _ALIKE).any() for i, k in enumerate(used)
    )
    if twins or empty.any():
        message = (
            f"of the {len(sizes)} classes, {int(empty.sum())} are empty and {twins} duplicate "
            f"another; the rows support at most {len(used) - twins}"
        )
        events.warn("idle-classes", "--components", message)


def as_latent_class(rows: MixtureRows, mixture: Mixture, counts: Floats | None) -> LatentClass:
    """With its classes ordered by size. `counts` are expected, and shaped like the mixture's p."""
    variables, order = rows.data.variables, np.argsort(-mixture.weights, kind="stable")
    name, taken = LATENT, {variable.name for variable in variables}
    while name in taken:
        name += "_"
    latent = Variable(name, [f"c{k + 1}" for k in range(len(order))], latent=True)
    weights = np.maximum(mixture.weights[order], 0)
    tables, cases = {name: weights / weights.sum()}, {name: np.array(rows.cases)}
    for v, variable in enumerate(variables):
        states = slice(*rows.state_at[v : v + 2])
        tables[variable.name] = np.where(mixture.p[states] > 1e-290, mixture.p[states], 0).T[order]
        cases[variable.name] = (
            weights * rows.cases if counts is None else counts[states].sum(axis=0)[order]
        )
    return LatentClass([latent, *variables], tables, counts=cases)
