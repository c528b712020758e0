"""The backend that plans each row for itself, and multiplies dense factors.

It needs no preparation. It wins on single questions, and on large and mostly observed networks.
"""

from pgmio.core.arrays import Floats
from pgmio.engines.inference.backend import Workspaces
from pgmio.engines.inference.factor_graph import FactorGraph
from pgmio.engines.inference.resources import Resources
from pgmio.engines.kernels.batch import Batch
from pgmio.engines.kernels.elimination import Eliminator


class VariableElimination:
    """See `Backend`."""

    def __init__(self, graph: FactorGraph, resources: Resources) -> None:
        self._workspaces = Workspaces(lambda: Eliminator(graph, resources))

    def run(
        self,
        batch: Batch,
        first: int,
        end: int,
        extended: bool,
        parameters: Floats,
        counts: Floats | None,
    ) -> int:
        workspace = self._workspaces.borrow()
        underflowed = workspace.run(batch, first, end, extended, parameters, counts)
        self._workspaces.give_back(workspace)
        return underflowed

    def row_cost(self, batch: Batch) -> float:
        """Rough nanoseconds, from the plans of a few rows."""
        workspace = self._workspaces.borrow()
        cost: float = workspace.planner.row_cost(batch)
        self._workspaces.give_back(workspace)
        return cost
