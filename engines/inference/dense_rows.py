"""The kernel of `row_plans`."""

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.core.jit import compiled, kernel
from pgmio.engines.inference import plan
from pgmio.engines.inference.dense import backward, descend, forward
from pgmio.engines.inference.network import Families
from pgmio.engines.inference.numbers import Numbers
from pgmio.engines.inference.plan import MAXIMISED, SUMMED, UNASKED

make_plan = compiled(plan.make_plan)


@kernel
def run_rows(
    families: Families,
    parameters: Floats,
    codes: Ints,
    roles: Ints,
    weights: Floats,
    log_p: Floats,
    answers: Floats,
    counts: Floats,
    values: Numbers,
    effort: float,
    seed: int,
    first_row: int,
) -> tuple[int, float, float]:
    """Answer the rows from `first_row` on, until one needs more numbers than `values` has.

    Returns the row at which it stopped, and the numbers and largest clique of that row.

    codes: rows x variables. The best states of MAXIMISED variables are written into it; or, if
        `seed` is not negative, a draw of all that have a role.
    roles: rows x variables. What a row observes is evidence whatever its role.
    answers: rows x states of the KEPT variable, or rows x 1.
    counts: if not empty, each row's expected counts are added to it, times the row's weight.
    """
    n = len(families.cards)
    ones, no_ranks = np.ones(families.state_at[n]), np.empty(0, np.int64)
    own_roles = np.empty(n, np.int8)
    for row in range(first_row, len(codes)):
        maximises = asked = False
        for v in range(n):
            own_roles[v] = SUMMED if codes[row, v] >= 0 else roles[row, v]
            maximises, asked = (
                maximises or own_roles[v] == MAXIMISED,
                asked or own_roles[v] != UNASKED,
            )
        if not asked:
            log_p[row] = 0.0
            continue
        made = make_plan(families, codes[row], own_roles, no_ranks, effort)
        needed = made.size * (2 if len(counts) else 1)
        if needed > len(values):
            return row, needed, made.largest
        log_p[row] = forward(made.steps, made.axes, parameters, ones, values, answers[row])
        if len(counts) and log_p[row] > -np.inf:
            slopes = values[int(made.size) :]
            backward(made.steps, made.axes, values, slopes, weights[row], len(counts) > 0, counts)
        if (maximises or seed >= 0) and log_p[row] > -np.inf:
            descend(made.steps, made.axes, values, codes[row], seed, row)
    return len(codes), 0.0, 0.0
