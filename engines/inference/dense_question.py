"""Plans a question and runs it in one call, which saves a third of a small one's time."""

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.core.jit import compiled, kernel
from pgmio.engines.inference.dense import forward
from pgmio.engines.inference.network import Families
from pgmio.engines.inference.numbers import number_type
from pgmio.engines.inference.plan import KEPT, make_plan

_make_plan = compiled(make_plan)
_PLAIN = number_type(1, False)


@kernel
def posterior(
    families: Families,
    parameters: Floats,
    codes: Ints,
    roles: Ints,
    likelihoods: Floats,
    target: int,
    effort: float,
    most_cells: float,
    answer: Floats,
) -> tuple[float, float]:
    """The log of the evidence's weight, and the plan's cells. `answer` gets the target's posterior.

    The log is minus infinity if the plan is too large, or if plain floats cannot give the answer.
    """
    own = np.empty(len(roles), roles.dtype)
    for v in range(len(roles)):
        own[v] = KEPT if v == target else roles[v]
    plan = _make_plan(families, codes, own, np.empty(0, np.int64), effort)
    if plan.cells > most_cells:
        return -np.inf, 0.0
    values = np.empty(int(plan.size), _PLAIN)
    return forward(plan.steps, plan.axes, parameters, likelihoods, values, answer), plan.cells
