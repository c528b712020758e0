"""Running totals of how well a model fits rows, and how well it predicts their class."""

from typing import Any

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.core.text import shortest
from pgmio.data.dataset import UNOBSERVED
from pgmio.model import Variable


class Tally:
    """Rows count by their weights. Rows without a class are left out of the target's figures."""

    def __init__(self, target: Variable | None) -> None:
        self._target = target
        self._rows = self._impossible = self._log_likelihood = 0.0
        self._classified = self._log_loss = 0.0
        self._respondents = 0
        states = 0 if target is None else len(target.states)
        self._confusion = np.zeros((states, states))

    def add_rows(self, log_p: Floats, weights: Floats) -> None:
        possible = log_p > -np.inf
        self._rows += weights.sum()
        self._respondents += int(np.count_nonzero(weights))
        self._impossible += weights[~possible].sum()
        self._log_likelihood += (log_p[possible] * weights[possible]).sum()

    def add_predictions(self, posteriors: Floats, classes: Ints, weights: Floats) -> None:
        known = (classes != UNOBSERVED) & (weights > 0)
        posteriors, classes, weights = posteriors[known], classes[known], weights[known]
        self._classified += weights.sum()
        with np.errstate(divide="ignore"):
            self._log_loss -= (np.log(posteriors[np.arange(len(classes)), classes]) * weights).sum()
        # An impossible row has no prediction, and so counts as wrong.
        np.add.at(
            self._confusion, (classes, posteriors.argmax(axis=1)), weights * posteriors.any(axis=1)
        )

    def add(self, other: "Tally") -> None:
        self._rows += other._rows
        self._respondents += other._respondents
        self._impossible += other._impossible
        self._log_likelihood += other._log_likelihood
        self._classified += other._classified
        self._log_loss += other._log_loss
        self._confusion += other._confusion

    def rescale_to_respondents(self) -> None:
        """For sampling weights, which then have a mean of 1."""
        scale = self._respondents / (self._rows or 1)
        self._rows = self._respondents
        self._impossible *= scale
        self._log_likelihood *= scale
        self._classified *= scale
        self._log_loss *= scale
        self._confusion *= scale

    def summary(self) -> dict[str, Any]:
        possible = self._rows - self._impossible
        mean = float(self._log_likelihood / possible) if possible else -np.inf
        summary = {
            "rows": shortest(self._rows),
            "mean_log_likelihood": -np.inf if self._impossible else mean,
            "mean_over_possible_rows": mean,
            "impossible_rows": shortest(self._impossible),
        }
        return summary if self._target is None else summary | self.classification()

    def classification(self) -> dict[str, Any]:
        """`confusion` is true classes x predicted classes, both in the order of `states`."""
        assert self._target is not None
        count = self._classified
        return {
            "target": self._target.name,
            "classified_rows": shortest(count),
            "accuracy": float(np.trace(self._confusion) / count) if count else None,
            "log_loss": float(self._log_loss / count) if count else None,
            "states": list(self._target.states),
            "confusion": [[shortest(cell) for cell in row] for row in self._confusion.tolist()],
        }
