"""Answers a table's rows from a network, by the cheaper of one circuit and a plan for each row.

The circuit is made for the table's pattern: a column that is always observed is sliced out of the
graph, and a variable that nothing observed depends on is dropped.
"""

import threading
from collections.abc import Callable
from functools import cache

import numpy as np

from pgmio.core import jit
from pgmio.core.arrays import Flags, Floats, Ints
from pgmio.engines.inference.circuit_solver import CircuitSolver
from pgmio.engines.inference.compile_network import BYTES_PER_CELL, MOST_CELLS, compile_network
from pgmio.engines.inference.network import TREE_EFFORT, Network
from pgmio.engines.inference.numbers import LANES
from pgmio.engines.inference.plan import KEPT, MAXIMISED, NO_RANKS, SUMMED, UNASKED, Plan, make_plan
from pgmio.engines.inference.resources import Resources
from pgmio.engines.inference.row_plans import VISIT_NS, RowPlans, least_row_cost, row_cost

# What things cost, in nanoseconds, beside the costs in `row_plans`.
EXPANDING_NS, _EXPANDING_STEP_NS, ENTRY_NS = 60, 50_000, 2.0
_LANE_ENTRY_NS, _UNCACHED_LANE_ENTRY_NS, _CACHED_SLOTS = 0.25, 0.8, 20_000
_TRIFLE_NS = 30e6  # a circuit that is built as fast as this is built without a second thought

_CIRCUITS_KEPT = 8
_FEW_VARIABLES, _FEW_CELLS = 40, 5_000  # such a plan is not worth compiling the planner for


def fits_as_circuit(plan: Plan, resources: Resources) -> bool:
    return plan.cells <= min(MOST_CELLS, resources.memory / BYTES_PER_CELL)


class NetworkRows:
    """The part of `Solver` that takes tables, and expected counts for EM."""

    def __init__(self, network: Network, resources: Resources) -> None:
        self.network, self.resources = network, resources
        self._circuits: dict[bytes, CircuitSolver] = {}
        self._plans = RowPlans(network.families, network.parameters, resources)
        self._lock = threading.Lock()

    def log_prob(self, codes: Ints) -> Floats:
        roles = np.full(len(codes), UNASKED, np.int8)
        if codes.max(initial=-1) < 0:
            return np.zeros(codes.shape[1])
        circuit = self._circuit_for(codes, roles)
        return circuit.log_prob(codes) if circuit else self._plans.run(codes, roles)[0].log_p

    def predict(self, codes: Ints, target: int) -> Floats:
        roles = np.full(len(codes), UNASKED, np.int8)
        roles[target] = KEPT
        circuit = self._circuit_for(codes, roles)
        if circuit:
            return circuit.predict(codes, target)
        rows, _ = self._plans.run(codes, roles)
        return rows.answers * (rows.log_p > -np.inf)[:, None]

    def expected_counts(
        self, codes: Ints, weights: Floats, parameters: Floats
    ) -> tuple[Floats, Floats]:
        """Each row's log-probability, and how often the rows are expected to use each parameter.

        `parameters` take the place of the network's own, and are 0 wherever those are.
        """
        roles = np.full(len(codes), SUMMED, np.int8)
        circuit = self._circuit_for(codes, roles, reuses=10)
        if circuit:
            return circuit.expected_counts(codes, weights, parameters)
        rows, counts = self._plans._replace(parameters=parameters).run(codes, roles, weights)
        return rows.log_p, counts

    def complete(self, codes: Ints, wanted: Flags, seed: int = -1) -> Ints:
        roles = np.where(wanted, MAXIMISED if seed < 0 else SUMMED, UNASKED).astype(np.int8)
        if seed >= 0 and (circuit := self._circuit_for(codes, roles, drawing=True)):
            return circuit.complete(codes, wanted, seed)
        rows, _ = self._plans.run(codes, roles, seed=seed)
        return np.where(
            wanted[:, None] & (rows.log_p > -np.inf), np.maximum(rows.codes.T, 0), codes
        )

    def _expand(
        self, plan: Plan, observed: Flags, optional: Flags, quick: bool = False
    ) -> CircuitSolver:
        network = self.network
        circuit = compile_network(network, plan, observed, optional)
        return CircuitSolver(
            circuit, network.parameters, network.families.cards, self.resources, quick
        )

    def _circuit_for(
        self, codes: Ints, asked: Ints, reuses: int = 1, drawing: bool = False
    ) -> CircuitSolver | None:
        """The circuit for these rows, unless a plan for each of them is cheaper."""
        rows = codes.shape[1]
        if rows < LANES:
            return None
        observed, seen = codes.min(axis=1) >= 0, codes.max(axis=1) >= 0
        roles = np.where(seen, np.int8(SUMMED), asked)
        optional = ~observed & (seen | (roles == KEPT) | drawing)
        by_row = cache(lambda: rows * row_cost(self.network.families, codes, asked))
        key = observed.tobytes() + optional.tobytes() + roles.tobytes()
        with self._lock:
            solver = self._circuits.pop(key, None)
            if solver is None:
                plan = self._pattern_plan(observed, roles, by_row)
                building = len(plan.steps) * _EXPANDING_STEP_NS + plan.cells * EXPANDING_NS
                if building > _TRIFLE_NS and building > by_row() * reuses:
                    return None
                if not fits_as_circuit(plan, self.resources):
                    return None
                solver = self._expand(plan, observed, optional)
            self._circuits[key] = solver
            held = sum(s.circuit.entries.nbytes for s in self._circuits.values())
            if len(self._circuits) > _CIRCUITS_KEPT or held > self.resources.memory / 4:
                del self._circuits[next(iter(self._circuits))]
        circuit = solver.circuit
        each = _LANE_ENTRY_NS if circuit.slots < _CACHED_SLOTS else _UNCACHED_LANE_ENTRY_NS
        cost = rows * (len(circuit.entries) + len(circuit.cells)) * (ENTRY_NS if drawing else each)
        return solver if cost < rows * least_row_cost(int(seen.sum())) or cost < by_row() else None

    def _pattern_plan(self, observed: Flags, roles: Ints, by_row: Callable[[], float]) -> Plan:
        families, codes = self.network.families, observed.astype(np.int32) - 1
        if KEPT in roles:
            roles = np.where(self._bearing_on(roles, observed), roles, np.int8(UNASKED))
        plan = jit.quickest(make_plan, len(roles) <= _FEW_VARIABLES)(
            families, codes, roles, NO_RANKS, 0.0
        )
        if plan.cells <= _FEW_CELLS:
            return plan
        # A better order is sought for a tenth of the time that the rows would take one by one.
        planner, effort = jit.compiled(make_plan), 0.1 * by_row() / VISIT_NS / plan.cells
        plans = [plan, planner(families, codes, roles, NO_RANKS, min(effort, TREE_EFFORT))]
        if self.network.has_order:
            plans.append(planner(families, codes, roles, self.network.ranks, 0.0))
        return min(plans, key=lambda plan: plan.cells)

    def _bearing_on(self, roles: Ints, observed: Flags) -> Flags:
        """The tables that can move the KEPT variable, or that can make a row impossible.

        Tables that share no unobserved variable, however indirectly, only scale each other.
        """
        network, group = self.network, list(range(len(roles)))

        def find(v: int) -> int:
            while group[v] != v:
                group[v] = group[group[v]]
                v = group[v]
            return v

        hidden, tables = (~observed).tolist(), np.flatnonzero(roles).tolist()
        planned = set(tables)
        for v in tables:  # the list grows by the unobserved ancestors
            for parent in network.family(v)[:-1]:
                if hidden[parent]:
                    group[find(parent)] = find(v)
                    if parent not in planned:
                        planned.add(parent)
                        tables.append(parent)
        zeros = np.minimum.reduceat(network.parameters, network.families.table_at[:-1]) == 0
        needed = {find(v) for v in tables if zeros[v] or roles[v] == KEPT}
        return np.array([find(v) in needed for v in range(len(roles))])
