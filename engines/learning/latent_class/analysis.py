"""A latent class analysis of one table: its fits, and their figures as the report has them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pgmio.core.arrays import Floats
from pgmio.data.dataset import TrainingSet
from pgmio.engines.learning.base import Task
from pgmio.engines.learning.em import iteration_limit, tolerance
from pgmio.engines.learning.latent_class import bootstrap, statistics
from pgmio.engines.learning.latent_class.cases import drop_empty_rows
from pgmio.engines.learning.latent_class.covariates import Covariates, split_covariates
from pgmio.engines.learning.latent_class.information import Estimates, is_identified
from pgmio.engines.learning.latent_class.mixture import Expected, PartitionedRows
from pgmio.engines.learning.latent_class.responses import Design, Responses
from pgmio.engines.learning.latent_class.search import Run, Search, Stage
from pgmio.engines.learning.scores import weight_scale
from pgmio.engines.learning.surveys import widening

ON_A_SAMPLE = "only a sample of the rows fitted in memory"
_LEVEL = 0.05
ZERO = 1e-9  # EM keeps probabilities a little above 0


class Solution(NamedTuple):
    """A maximum, with its classes in order of size and its coefficients against the first."""

    run: Run[Floats]
    expected: Expected

    @property
    def classes(self) -> int:
        return len(self.expected.sizes)


class Analysis:
    """The cases of one table, and the fits to them.

    data: the items, in the rows that are cases. scale: what a unit of weight is worth as evidence.
    left_out: which statistics are not given, and why.
    """

    def __init__(self, training: TrainingSet, task: Task) -> None:
        self.covariates: Covariates | None = None
        if task.covariates:
            data, self.covariates = split_covariates(training.sample, task.covariates)
            training = data.whole()
        else:
            training = drop_empty_rows(training)
        self.training, data = training, training.sample
        self.data, self.cases, self.scale = data, training.partitions.total, weight_scale(data)
        self.design = self.covariates.design if self.covariates else Design.intercept(len(data))
        self.rows = Responses(data.codes, data.cardinalities, data.weights, self.design)
        self.widening = widening(data.units, 1 - _LEVEL)
        self.is_sample = training.is_sample
        self._table = PartitionedRows(*training) if self.is_sample else None
        self.left_out: list[dict[str, Any]] = []
        self._has_chi_squares = self.allows(
            ["g2", "chi2", *["df"] * bool(self.covariates)],
            {
                "with covariates, the rows do not share one distribution": bool(self.covariates),
                "in a survey, they have no chi-square distribution": data.is_survey,
                "they need complete rows, and some answers are missing": not data.complete,
                ON_A_SAMPLE: self.is_sample,
            },
        )

    def allows(self, names: list[str], obstacles: dict[str, bool]) -> bool:
        """Whether these statistics can be given. If not, the first obstacle is noted."""
        for reason in filter(obstacles.get, obstacles):
            self.left_out.append({"statistics": names, "why": reason})
            return False
        return True

    def solve(self, search: Search[Floats, Expected], smaller: Solution | None) -> Solution:
        known = smaller.run.parameters if smaller else self.rows.single(0)
        return self._solution(search.best(known, search.task.generator(search.size)), search.task)

    def refine(self, search: Search[Floats, Expected], solution: Solution) -> Solution:
        """Go on with a run that has not converged."""
        run = search.finish(solution.run.parameters)
        starts, reached = solution.run.starts, solution.run.reached
        return self._solution(run._replace(starts=starts, reached=reached), search.task)

    def _solution(self, run: Run[Floats], task: Task) -> Solution:
        """If the rows are a sample, EM first goes on with the whole table."""
        rows, parameters = self.rows, run.parameters
        if self._table is None:
            _, expected = rows.e_step(parameters)
        else:
            start = rows.parameters(rows.shares(parameters), parameters[: rows.states], 1e-4)
            found = self._table.em(start, Stage(0, tolerance(task), iteration_limit(task)), task)
            parameters, expected = found.parameters, found.expected
            run = run._replace(converged=found.converged)
        order = np.argsort(-expected.sizes, kind="stable")
        parameters = parameters[:, order]
        parameters[rows.states :] -= parameters[rows.states :, :1]
        expected = expected._replace(sizes=expected.sizes[order], counts=expected.counts[:, order])
        return Solution(run._replace(parameters=parameters), expected)

    def mixture(self, solution: Solution, smoothing: float) -> tuple[Floats, Floats]:
        """The classes' shares, and the probabilities: states x classes."""
        _, _, sizes, counts = solution.expected
        return sizes / sizes.sum(), self.rows.normalize(counts, smoothing)

    def estimates(self, solution: Solution) -> Estimates:
        coefficients = solution.run.parameters[self.rows.states :]
        shares, p = self.mixture(solution, 0)
        return Estimates(shares, self.rows.normalize(np.where(p < ZERO, 0, p)), coefficients)

    def fit(self, solution: Solution) -> dict[str, Any]:
        """The fit statistics of one number of classes: a row of the report's `sizes`."""
        rows, run, classes = self.rows, solution.run, solution.classes
        count = statistics.parameter_count(rows, classes)
        df = None if self.covariates else statistics.degrees_of_freedom(rows, classes, self.cases)
        tests = statistics.chi_squares(rows, run.parameters) if self._has_chi_squares else {}
        return {
            "components": classes,
            "log_likelihood": solution.expected.log_likelihood,
            "parameters": count,
            **{"df": df, "g2": None, "chi2": None} | tests,
            **statistics.criteria(solution.expected, count, self.cases, self.scale),
            "smallest_share": float(solution.expected.sizes.min() / self.cases),
            "identified": self._is_identified(classes, count),
            "converged": run.converged,
            "starts": run.starts,
            "starts_at_best": run.reached,
        }

    def _is_identified(self, classes: int, count: int) -> bool:
        """With covariates this only counts parameters; the information matrix decides later."""
        cards = statistics.answered_states(self.rows)
        if self.covariates:
            return count <= (math.prod(cards) - 1) * len(self.design.matrix)
        return is_identified(tuple(sorted(cards)), classes)

    def test_sizes(
        self, solutions: Sequence[Solution], table: list[dict[str, Any]], task: Task
    ) -> dict[str, Any]:
        """Add each size's bootstrap likelihood-ratio test to the table. Returns their summary."""
        for entry in table:
            entry.update(blrt=None, blrt_p=None)
        tested = [(s, entry) for s, entry in zip(solutions, table, strict=True) if s.classes > 1]
        obstacles = {
            "in a survey, the model cannot simulate the sample": self.data.is_survey,
            "the weights are not whole numbers of cases": bool((self.data.weights % 1).any()),
            ON_A_SAMPLE: self.is_sample,
            "there are too many cases to simulate": not bootstrap.can_simulate(self.rows),
        }
        if not tested or not self.allows(["blrt"], obstacles):
            return {"test_samples": 0, "components": None}
        by_size, tests = {solution.classes: solution for solution in solutions}, []
        for solution, entry in tested:
            size = solution.classes - 1
            fewer = by_size.get(size) or self.solve(Search(self.rows, size, task), None)
            entry["blrt"] = 2 * max(solution.run.objective - fewer.run.objective, 0.0)
            tests.append(bootstrap.Test(fewer.run.parameters, entry["blrt"]))
        found, samples = bootstrap.p_values(self.rows, tests, task)
        for (_, entry), p in zip(tested, found, strict=True):
            entry["blrt_p"] = p
        kept = (entry["components"] - 1 for _, entry in tested if entry["blrt_p"] > _LEVEL)
        can_reject = 1 / (samples + 1) <= _LEVEL
        return {"test_samples": samples, "components": next(kept, None) if can_reject else None}


def as_json(numbers: Floats) -> Any:
    """Nested lists, with None for NaN."""
    return np.where(np.isfinite(numbers), numbers.astype(object), np.array(None)).tolist()
