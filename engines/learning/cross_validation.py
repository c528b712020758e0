"""Any learner's figures on rows that it did not see."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats, Ints
from pgmio.data.dataset import Dataset
from pgmio.engines.inference import solver_for
from pgmio.engines.inference.scoring import Tally
from pgmio.engines.learning.evaluation import codes_for
from pgmio.engines.learning.splits import case_folds
from pgmio.engines.learning.task import Fit, Task


def cross_validate(
    data: Dataset,
    fold: Callable[[Ints, Ints, Floats], tuple[Dataset, Dataset]],
    learn: Callable[[Dataset, Task], Fit],
    task: Task,
) -> dict[str, Any]:
    """Every row's figures from the model that did not see it. `fold` bins each part afresh."""
    count, names = task.options.folds or 0, [variable.name for variable in data.variables]
    target = None if task.options.target is None else names.index(task.options.target)
    classes = np.zeros(len(data), int) if target is None else data.codes[target]
    tally = Tally(None if target is None else data.variables[target])
    for i, held in enumerate(case_folds(classes, data, count, task.generator())):
        events.progress("Cross-validating", i / count)
        train, test = fold(np.flatnonzero(held < data.weights), np.flatnonzero(held), held)
        with events.collecting(), events.on_progress(None):
            model = learn(train, replace(task, clock=task.clock.share(1 / (count - i)))).model
        solver, codes = solver_for(model, task.resources), codes_for(model, test)
        tally.add_rows(solver.log_prob(codes), test.weights)
        if target is not None:
            posteriors = solver.predict(codes, list(model.variables).index(names[target]))
            tally.add_predictions(posteriors, test.codes[target], test.weights)
    figures = {
        key: None if value in (np.inf, -np.inf) else value for key, value in tally.summary().items()
    }
    return {"folds": count, **figures}
