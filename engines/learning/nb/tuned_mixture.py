"""A latent-class model for accuracy alone, tuned on held-out rows.

Held-out rows choose the size and the smoothing, and stop EM before it overfits. Then several such
fits are averaged. An average of mixtures is a mixture, with all their components.
"""

import math
from typing import NamedTuple

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats
from pgmio.data.dataset import Dataset
from pgmio.engines.learning.evaluation import Judge, Verdict
from pgmio.engines.learning.nb import mixture_moves as moves
from pgmio.engines.learning.nb.learner import as_latent_class, most_components
from pgmio.engines.learning.nb.mixture import Mixture, MixtureRows
from pgmio.engines.learning.task import Task
from pgmio.model import LatentClass

_SMOOTHINGS = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_STRIDE, _MOST_STRIDES, _PATIENCE = 4, 25, 2  # EM is judged after each stride of iterations
_GROWTH, _AVERAGING_STEPS = 1.6, 2
_MOST_CELLS = 1_000_000  # a larger document is slow to open, for next to no gain
_MOST_ITERATION_WORK = 6e7
_AVERAGING_WORK, _MOST_AVERAGED = 2e10, 12
_REFIT_ITERATIONS = 6
_NEGLIGIBLE = 1e-4  # while tuning, EM is sparse (Neal and Hinton 1998); held-out scores are exact


class Tuned(NamedTuple):
    """`log_p` has, for each of the mixtures, the log-probability of each of the judge's rows."""

    mixtures: list[Mixture]
    log_p: list[Floats]
    smoothing: float
    verdict: Verdict

    @property
    def components(self) -> int:
        return sum(len(mixture.weights) for mixture in self.mixtures)

    @property
    def size(self) -> int:
        return self.components * (1 + len(self.mixtures[0].p))


class _Trials:
    def __init__(self, train: Dataset, judge: Judge) -> None:
        self.rows, self.judge = MixtureRows(train, negligible=_NEGLIGIBLE), judge
        self._held_out = MixtureRows(judge.rows, merge=False)

    def most(self, task: Task) -> int:
        return max(min(most_components(self.rows, task), _MOST_CELLS // len(self.rows.totals)), 1)

    def stopped_early(
        self, mixture: Mixture, smoothing: float, task: Task, strides: int = _MOST_STRIDES
    ) -> Tuned:
        best, failures, expected = None, 0, None
        for _ in range(strides):
            mixture, expected, _ = self.rows.em(
                mixture, smoothing, task, _STRIDE, expected=expected
            )
            log_p = self._held_out.expect(mixture, task.resources.threads, counting=False).log_p
            new = Tuned([mixture], [log_p], smoothing, self.judge.of_log_probs(log_p))
            gain = math.inf if best is None else new.verdict.mean - best.verdict.mean
            best = new if best is None or gain > 0 else best
            failures = 0 if gain > 2e-5 * abs(new.verdict.mean) else failures + 1
            if failures > _PATIENCE or task.clock.is_up():
                break
        assert best is not None
        return best

    def with_best_smoothing(self, best: Tuned, task: Task) -> Tuned:
        for step in (-1, 1):
            start = best
            while 0 <= (at := _SMOOTHINGS.index(best.smoothing) + step) < len(_SMOOTHINGS):
                new = self.stopped_early(best.mixtures[0], _SMOOTHINGS[at], task, strides=1)
                if not new.verdict.beats(best.verdict) or task.clock.is_up():
                    break
                best = new
            if best is not start:
                break
        return best


def best_size(train: Dataset, judge: Judge, task: Task, rival: float) -> Tuned:
    """Growth stops early once its gains show that it cannot come near the `rival` score."""
    trials = _Trials(train, judge)
    rows, most = trials.rows, min(trials.most(task), len(trials.rows.data))
    best = last = trials.stopped_early(moves.single(rows), 0.1, task, strides=1)
    size, failures, scores = 1, 0, [best.verdict.mean]
    while size < most and failures <= _PATIENCE and not task.clock.is_up():
        size = min(math.ceil(size * _GROWTH), most)
        if rows.work(size) > _MOST_ITERATION_WORK and size > 16:
            break
        rng = task.generator(size)
        starts = [moves.fresh(rows, size, rng), moves.split(rows, last.mixtures[0], size, rng)]
        fits = [trials.stopped_early(start, last.smoothing, task) for start in starts]
        last = trials.with_best_smoothing(max(fits, key=lambda fit: fit.verdict.mean), task)
        scores.append(last.verdict.mean)
        best, failures = (last, 0) if last.verdict.beats(best.verdict) else (best, failures + 1)
        # The steps that are left, and averaging, are each taken to gain what the best of late did.
        steps_left = math.log(most / size, _GROWTH) + _AVERAGING_STEPS
        if len(scores) > 5 and max(scores) + steps_left * np.diff(scores[-4:]).max() < rival:
            break
    return best


def averaged(best: Tuned, train: Dataset, judge: Judge, task: Task) -> Tuned:
    """`best` with further fits from fresh starts, as far as they help and there is room."""
    trials, size = _Trials(train, judge), best.components
    affordable = _AVERAGING_WORK / (trials.rows.work(size) * _STRIDE * _MOST_STRIDES / 2)
    count = min(int(affordable) + 2, _MOST_AVERAGED, trials.most(task) // size) - 1
    mixtures, log_p = list(best.mixtures), list(best.log_p)
    for i, fit in enumerate(task.spread(_another, (trials, size, best.smoothing), range(count))):
        events.progress("Averaging latent-class models", (i + 1) / count)
        if fit is not None:
            mixtures, log_p = mixtures + fit.mixtures, log_p + fit.log_p
            verdict = judge.of_log_probs(np.logaddexp.reduce(log_p) - math.log(len(log_p)))
            # An average is larger, so its lead must be worth having as well as real.
            if verdict.beats(best.verdict) and verdict.mean > best.verdict.mean * (1 - 2e-4):
                best = Tuned(mixtures, log_p, best.smoothing, verdict)
    return best


def _another(shared: tuple[_Trials, int, float], task: Task, attempt: int) -> Tuned | None:
    trials, size, smoothing = shared
    if task.clock.is_up():
        return None
    return trials.stopped_early(
        moves.fresh(trials.rows, size, task.generator(size, attempt + 1)), smoothing, task
    )


def refit(tuned: Tuned, data: Dataset, task: Task) -> LatentClass:
    """A few more iterations for each mixture, on all the rows."""
    rows = MixtureRows(data)
    mixtures = [
        rows.em(m, tuned.smoothing, task, _REFIT_ITERATIONS).mixture for m in tuned.mixtures
    ]
    weights = np.concatenate([mixture.weights for mixture in mixtures]) / len(mixtures)
    used = weights > 1e-9 / len(weights)
    return as_latent_class(
        rows, Mixture(weights[used], np.hstack([m.p for m in mixtures])[:, used]), None
    )
