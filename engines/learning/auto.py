"""`--kind auto`: tunes each language on held-out rows, and fits the best again on all rows."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from pgmio.core import events
from pgmio.core.errors import OptionError
from pgmio.data.dataset import Dataset
from pgmio.engines.inference import effective_size
from pgmio.engines.learning.bn.learner import find_graph, learn_network
from pgmio.engines.learning.bn.parameters import as_network, fit_tables
from pgmio.engines.learning.evaluation import Judge, Verdict
from pgmio.engines.learning.nb import tuned_mixture
from pgmio.engines.learning.options import penalty_of
from pgmio.engines.learning.pdg.learner import find_wiring, fitted, learn_decision_graph
from pgmio.engines.learning.rows import merged
from pgmio.engines.learning.splits import hold_out, joined
from pgmio.engines.learning.task import Fit, Task
from pgmio.model import LANGUAGES, Model

HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 20_000
_SMOOTHINGS = (0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0)
_PENALTY_STEP, _LEAST_PENALTY = 1.7, 0.15
_TRIAL_EFFORT = 0.2
# A search that presses on the size budget costs about as much as it has variables, and far more
# than one that does not. All such trials together may have this many.
_PRESSING_VARIABLES = 2_000
_WITHIN_REACH = 0.05  # of the leader's log-likelihood: from further back a language is not tuned on


class Entrant(NamedTuple):
    """A language's best model on the training rows. `options` make it again."""

    kind: str
    options: dict[str, Any]
    size: int
    verdict: Verdict
    mixtures: tuned_mixture.Tuned | None = None
    spent: int = 0  # of _PRESSING_VARIABLES, by all the trials that led here


def learn_best(data: Dataset, task: Task) -> Fit:
    valid = task.valid
    task.require_size(int(data.cardinalities.sum()))
    if valid is None:
        share = min(HELD_OUT_SHARE, _MOST_HELD_OUT / data.total)
        (train, valid), everything = hold_out(merged(data), share, task.generator()), data
    else:
        train, everything = data, joined(data, valid)
    judge = Judge(valid, task.options.target)
    trial = replace(task, clock=task.clock.share(0.3), effort=_TRIAL_EFFORT)
    events.progress("Trying the three languages", 0)
    entrants = list(trial.spread(_first_round, (train, judge), ["bn", "pdg"]))
    # Mixtures come last, since they cost the most and use every thread by themselves.
    events.progress("Trying the three languages", 1 / 3)
    if train.cardinalities.sum() < task.options.budget:
        trial = replace(trial, clock=task.clock.share(0.45))
        entrants.insert(
            0, _of_mixtures(tuned_mixture.best_size(train, judge, trial, _bar(entrants)))
        )
    bar = _bar(entrants)
    trial = replace(trial, clock=task.clock.share(0.6))
    entrants = [
        _second_round(e, train, judge, trial) if e.verdict.mean >= bar else e for e in entrants
    ]
    entrants.sort(key=lambda entrant: -entrant.verdict.mean)
    winner = min(
        (e for e in entrants if not entrants[0].verdict.beats(e.verdict)), key=lambda e: e.size
    )
    if winner.mixtures is not None:
        model: Model = tuned_mixture.refit(winner.mixtures, everything, task)
    else:
        learn = learn_network if winner.kind == "bn" else learn_decision_graph
        model = learn(everything, task.with_options(**winner.options)).model
    used = ("search", "estimate", "smoothing")
    report = {key: winner.options[key] for key in used if key in winner.options} | {
        "held_out_rows": round(valid.total),
        "languages": [_entry(entrant, winner) for entrant in entrants],
        "why": _why(winner, next(e for e in entrants if e is not winner), task),
    }
    return Fit(model, report)


def _bar(entrants: list[Entrant]) -> float:
    return max(entrant.verdict.mean for entrant in entrants) * (1 + _WITHIN_REACH)


def _first_round(shared: tuple[Dataset, Judge], task: Task, kind: str) -> Entrant:
    if kind == "bn" and task.resources.threads == 1:  # the graph may be waiting for this thread
        task = replace(task, clock=task.clock.share(0.7))
    with events.on_progress(None):
        return _along_penalties(kind, *shared, task, None, 2 if kind == "pdg" else 99)


def _second_round(entrant: Entrant, train: Dataset, judge: Judge, task: Task) -> Entrant:
    events.progress(f"Tuning the {LANGUAGES[entrant.kind]}")
    if entrant.mixtures is not None:
        return _of_mixtures(tuned_mixture.averaged(entrant.mixtures, train, judge, task))
    with events.on_progress(None):
        if entrant.kind == "pdg":
            return _along_penalties("pdg", train, judge, task, entrant, 99)
        others = (
            [{"score": "bdeu"}] * (entrant.spent < _PRESSING_VARIABLES)
            if task.options.target is None
            else [{"search": "tan"}, {"search": "hgc"}]
        )
        for options in others:
            with suppress(OptionError):  # a classifier's arcs may not fit the budget
                if not task.clock.is_up():
                    entrant = _better(
                        entrant,
                        _tuned(
                            "bn", {**entrant.options, "score": None, **options}, train, judge, task
                        ),
                    )
    return entrant


def _of_mixtures(tuned: tuned_mixture.Tuned) -> Entrant:
    options = {
        "components": tuned.components,
        "averaged": len(tuned.mixtures),
        "smoothing": tuned.smoothing,
    }
    return Entrant("nb", options, tuned.size, tuned.verdict, tuned)


def _better(old: Entrant | None, new: Entrant) -> Entrant:
    return new if old is None or new.verdict.beats(old.verdict) else old


def _along_penalties(
    kind: str, train: Dataset, judge: Judge, task: Task, best: Entrant | None, steps: int
) -> Entrant:
    """Ever cheaper parameters, from BIC's price or from below `best`'s, until twice that fails."""
    penalty = (
        penalty_of("bic", train.total) + 1e-3
        if best is None
        else penalty_of(best.options["score"], 1) / _PENALTY_STEP
    )
    failures, spent, variables = 0, 0, len(train.variables)
    for _ in range(steps):
        options: dict[str, Any] = {"search": "auto", "estimate": "fe"} if kind == "bn" else {}
        options |= {
            "score": round(1 / (1 + penalty), 3),
            "smoothing": best.options["smoothing"] if best else 0.5,
        }
        new = _tuned(kind, options, train, judge, task)
        best, penalty = _better(best, new), penalty / _PENALTY_STEP
        failures = 0 if best is new else failures + 1
        if kind == "bn" and new.size > task.options.budget / 4:
            spent += variables
            if 3 * variables > _PRESSING_VARIABLES:  # few steps are left, so they are longer
                penalty /= _PENALTY_STEP
        ended = failures == 2 or penalty < _LEAST_PENALTY or spent >= _PRESSING_VARIABLES
        if ended or task.clock.is_up():
            break
    assert best is not None
    return best._replace(spent=spent)


def _tuned(kind: str, options: dict[str, Any], train: Dataset, judge: Judge, task: Task) -> Entrant:
    """One structure, with the smoothing that suits it."""
    task = task.with_options(**options)
    if kind == "bn":
        graph = find_graph(train, task)

        def model_with(smoothing: float) -> Model:
            tables = fit_tables(train, graph.parents, graph.order, smoothing, task)
            return as_network(train.variables, graph.parents, tables, graph.order)
    else:
        wiring, counts = find_wiring(train, task)

        def model_with(smoothing: float) -> Model:
            return fitted(train, wiring, counts, smoothing, task)

    at = _SMOOTHINGS.index(options["smoothing"])
    model = model_with(_SMOOTHINGS[at])
    verdict = judge.of_model(model, task.resources)
    for step in (-1, 1):
        start = at
        while 0 <= at + step < len(_SMOOTHINGS) and not task.clock.is_up():
            other = judge.of_model(model_with(_SMOOTHINGS[at + step]), task.resources)
            if not other.beats(verdict):
                break
            at, verdict = at + step, other
        if at != start:
            break
    chosen = {key: value for key, value in options.items() if value is not None}
    return Entrant(kind, chosen | {"smoothing": _SMOOTHINGS[at]}, effective_size(model), verdict)


def _entry(entrant: Entrant, winner: Entrant) -> dict[str, Any]:
    behind, error = winner.verdict.lead_over(entrant.verdict)
    return {
        "kind": entrant.kind,
        "settings": entrant.options,
        "effective_size": entrant.size,
        "held_out": entrant.verdict.mean,
        "behind": behind,
        "behind_se": error if math.isfinite(error) else None,
    }


def _why(winner: Entrant, rival: Entrant, task: Task) -> str:
    lead, error = winner.verdict.lead_over(rival.verdict)
    what = (
        "the held-out rows"
        if task.options.target is None
        else f"the held-out {task.options.target}"
    )
    ours, theirs = LANGUAGES[winner.kind], LANGUAGES[rival.kind]
    figures = f"{lead:+.3f} a row in log-likelihood, standard error {error:.3f}"
    if not winner.verdict.beats(rival.verdict):
        return f"The {ours} predicts {what} as well as the {theirs} ({figures}), and is no larger."
    clearly = "clearly" if lead > 2 * error else "a little"
    return f"The {ours} predicts {what} {clearly} better than the {theirs} ({figures})."
