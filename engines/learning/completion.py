"""Structural EM by sampling, so that a learner for complete rows also learns from rows with holes.

Each round fills the empty cells with exact draws from the last round's model, in several copies
of the rows. The copies' counts are unbiased for EM's expected counts, for every family at once.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from pgmio.core import events
from pgmio.data.dataset import UNOBSERVED, Dataset
from pgmio.engines.inference import solver_for
from pgmio.engines.learning.bn.parameters import as_network, fit_tables
from pgmio.engines.learning.rows import merged
from pgmio.engines.learning.task import Task
from pgmio.model import Model

T = TypeVar("T")

_MOST_COPIES, _ROWS_TO_DRAW = 8, 30_000
_MOST_ROUNDS = 8


def drawn_copies(data: Dataset, model: Model, copies: int, seed: int, task: Task) -> Dataset:
    """The rows `copies` times over, each with its own draws for the empty cells."""
    has_holes = (data.codes == UNOBSERVED).any(axis=0)
    holes = np.flatnonzero(has_holes)
    filled = data.take(np.concatenate([np.arange(len(data)), np.tile(holes, copies - 1)]))
    filled.weights[: len(data)] *= np.where(has_holes, 1, copies)
    drawn = np.concatenate([holes, np.arange(len(data), len(filled))])
    solver = solver_for(model, task.resources)
    filled.codes[:, drawn] = solver.draw_missing(filled.codes[:, drawn], seed)
    return filled


def with_completions(
    data: Dataset,
    task: Task,
    learn: Callable[[Dataset, float, Task], T],
    model_of: Callable[[T, Task], Model],
) -> T:
    """`learn(rows, scale, task)` on complete rows, each standing for `scale` times its weight.

    `model_of` turns a result into the model that fills the next round's cells. It has no zeros.
    """
    data = merged(data)
    if data.complete:
        return learn(data, 1.0, task)
    share = float(((data.codes == UNOBSERVED) @ data.weights).max() / data.total)
    # EM closes the gap at about the rate at which the emptiest column is observed.
    rounds = min(max(math.ceil(math.log(1e-4) / math.log(min(share, 0.9))), 2), _MOST_ROUNDS)
    copies = min(max(_ROWS_TO_DRAW // len(data), 1), _MOST_COPIES)
    brief, alone = replace(task, effort=task.effort / 10), [()] * len(data.variables)
    model: Model = as_network(
        data.variables, alone, fit_tables(data, alone, None, 1.0, brief), None
    )
    for i in range(rounds):
        events.progress("Filling empty cells and learning again", i / rounds)
        rows = merged(
            drawn_copies(data, model, copies, int(task.generator(i).integers(2**62)), task)
        )
        if i == rounds - 1 or task.clock.is_up():
            break
        brief = replace(brief, clock=task.clock.share(1 / (rounds - i)))
        with events.on_progress(None):
            model = model_of(learn(rows, 1 / copies, brief), brief)
    return learn(rows, 1 / copies, task)
