"""Gives each row of a table a plan of its own.

On a large network with most cells observed, that is far less work than a pass over one circuit.
"""

from typing import NamedTuple

import numpy as np

from pgmio.core import jit
from pgmio.core.arrays import Floats, Ints
from pgmio.core.machine import in_parallel
from pgmio.engines.inference.network import Families
from pgmio.engines.inference.numbers import allocate, number_type
from pgmio.engines.inference.plan import KEPT, MAXIMISED, NO_RANKS, SUMMED, UNASKED, make_plan
from pgmio.engines.inference.resources import Resources

# What things cost, in nanoseconds. Only the ratios matter, and those only roughly.
CELL_NS, VISIT_NS = 1.5, 1.5
_PLAN_NS, _STEP_NS = 1_500, 90

_EFFORT = 0.5
_PROBED_ROWS = 8
_ROWS_AT_ONCE = 64
_MOST_NUMBERS_TO_FILL = 1_000_000


class Rows(NamedTuple):
    """Rows and their results, a row of the table in each row of the arrays. See `run_rows`."""

    codes: Ints
    roles: Ints
    weights: Floats
    log_p: Floats
    answers: Floats


def least_row_cost(tables: int) -> float:
    return _PLAN_NS + 2 * tables * _STEP_NS


def row_cost(families: Families, codes: Ints, asked: Ints) -> float:
    """The nanoseconds that a row's own plan takes, judged by a few rows spread over the table."""
    planner, costs = jit.compiled(make_plan), []
    for row in codes[:, :: -(-codes.shape[1] // _PROBED_ROWS)].T.astype(np.int32, order="C"):
        roles = np.where(row >= 0, np.int8(SUMMED), asked)
        if roles.any():
            plan = planner(families, row, roles, NO_RANKS, 0.0)
            costs.append(len(plan.steps) * _STEP_NS + plan.visits * VISIT_NS + plan.cells * CELL_NS)
    return _PLAN_NS + sum(costs) / max(len(costs), 1)


class RowPlans(NamedTuple):
    families: Families
    parameters: Floats
    resources: Resources

    def run(
        self, codes: Ints, roles: Ints, weights: Floats | None = None, seed: int = -1
    ) -> tuple[Rows, Floats]:
        """The rows with their results, and with `weights`, their expected counts."""
        count, states = codes.shape[1], self.families.cards[roles == KEPT].prod()
        rows = Rows(
            codes.T.astype(np.int32, order="C"),
            np.tile(roles, (count, 1)),
            np.ones(count) if weights is None else weights,
            np.empty(count),
            np.empty((count, states)),
        )
        total = np.zeros(0 if weights is None else len(self.parameters))

        def work(start: int) -> Floats:
            counts, own_seed = np.zeros_like(total), seed + start * (seed >= 0)
            self._run(
                Rows._make(part[start : start + _ROWS_AT_ONCE] for part in rows),
                counts,
                own_seed,
                False,
            )
            again = start + np.flatnonzero(rows.log_p[start : start + _ROWS_AT_ONCE] == -np.inf)
            if len(again):
                unlikely = Rows._make(part[again] for part in rows)
                self._run(unlikely, counts, own_seed, wide=True)
                for part, results in zip(
                    rows[:1] + rows[3:], unlikely[:1] + unlikely[3:], strict=True
                ):
                    part[again] = results
            return counts

        for counts in in_parallel(work, range(0, count, _ROWS_AT_ONCE), self.resources.threads):
            total += counts
        return rows, total

    def _run(self, rows: Rows, counts: Floats, seed: int, wide: bool) -> None:
        """Fill in `rows`, with as much room for numbers as they turn out to need."""
        from pgmio.engines.inference.dense_rows import run_rows

        row, room = 0, 8_192
        while row < len(rows.codes):
            values = allocate(room, 1, wide)
            row, needed, clique = run_rows(
                self.families, self.parameters, *rows, counts, values, _EFFORT, seed, row
            )
            if needed > _MOST_NUMBERS_TO_FILL and {MAXIMISED, UNASKED} <= set(
                rows.roles[row].tolist()
            ):
                rows.roles[row] = MAXIMISED  # summing out the rest first is too hard; this is not
            else:
                self.resources.require_for_clique(needed * number_type(1, wide).itemsize, clique)
                room = max(room, int(min(2 * needed, max(needed, _MOST_NUMBERS_TO_FILL))))
