"""Answers a table's rows from a network, by the cheaper of one circuit and a plan for each row.

The circuit is made for the table's pattern: a column that is always observed is sliced out of the
graph, and a variable that nothing observed depends on is dropped.
"""

import threading
from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Flags, Floats, Ints
from pgmio.core.machine import in_parallel
from pgmio.core.text import amount
from pgmio.engines import jit
from pgmio.engines.inference.circuit_solver import CircuitSolver
from pgmio.engines.inference.compile_network import BYTES_PER_CELL, MOST_CELLS, compile_network
from pgmio.engines.inference.network import TREE_EFFORT, Network
from pgmio.engines.inference.numbers import LANES, allocate, number_type
from pgmio.engines.inference.plan import KEPT, MAXIMISED, SUMMED, UNASKED, Plan, make_plan
from pgmio.engines.inference.resources import Resources

NO_RANKS = np.empty(0, np.int64)

# What things cost, in nanoseconds. Only the ratios matter, and those only roughly.
EXPANDING_NS, _EXPANDING_STEP_NS = 60, 50_000
_LANE_ENTRY_NS, _UNCACHED_LANE_ENTRY_NS, _CACHED_SLOTS = 0.25, 0.8, 20_000
_PLAN_NS, _STEP_NS, _VISIT_NS, _CELL_NS = 1_500, 90, 1.5, 1.5
_TRIFLE_NS = 30e6  # a circuit that is built as fast as this is built without a second thought

_ROW_EFFORT = 0.5
_PROBED_ROWS = 8
_CIRCUITS_KEPT = 8
_ROWS_AT_ONCE = 64
_MOST_NUMBERS_TO_FILL = 1_000_000


class _Rows(NamedTuple):
    log_p: Floats
    answers: Floats
    counts: Floats
    codes: Ints


def fits_as_circuit(plan: Plan, resources: Resources) -> bool:
    return plan.cells <= min(MOST_CELLS, resources.memory / BYTES_PER_CELL)


class NetworkRows:
    """The part of `Solver` that takes tables, and expected counts for EM."""

    def __init__(self, network: Network, resources: Resources) -> None:
        self.network, self.resources = network, resources
        self._circuits: dict[bytes, CircuitSolver] = {}
        self._lock = threading.Lock()

    def log_prob(self, codes: Ints) -> Floats:
        roles = np.full(len(codes), UNASKED, np.int8)
        if codes.max(initial=-1) < 0:
            return np.zeros(codes.shape[1])
        circuit = self._circuit_for(codes, roles)
        return circuit.log_prob(codes) if circuit else self._row_by_row(codes, roles).log_p

    def predict(self, codes: Ints, target: int) -> Floats:
        roles = np.full(len(codes), UNASKED, np.int8)
        roles[target] = KEPT
        circuit = self._circuit_for(codes, roles)
        if circuit:
            return circuit.predict(codes, target)
        rows = self._row_by_row(codes, roles)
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
        rows = self._row_by_row(codes, roles, weights, parameters)
        return rows.log_p, rows.counts

    def complete(self, codes: Ints, wanted: Flags) -> Ints:
        rows = self._row_by_row(codes, np.where(wanted, MAXIMISED, UNASKED).astype(np.int8))
        return np.where(wanted[:, None] & (rows.log_p > -np.inf), np.maximum(rows.codes, 0), codes)

    def require(self, size: float, clique: float) -> None:
        if size > self.resources.memory:
            self.resources.require(size, f"its largest clique has {amount(clique)} cells")

    def _expand(
        self, plan: Plan, observed: Flags, optional: Flags, quick: bool = False
    ) -> CircuitSolver:
        network = self.network
        circuit = compile_network(network, plan, observed, optional)
        return CircuitSolver(
            circuit, network.parameters, network.families.cards, self.resources, quick
        )

    def _circuit_for(self, codes: Ints, asked: Ints, reuses: int = 1) -> CircuitSolver | None:
        """The circuit for these rows, unless a plan for each of them is cheaper."""
        rows = codes.shape[1]
        if rows < LANES:
            return None
        observed, seen = codes.min(axis=1) >= 0, codes.max(axis=1) >= 0
        roles = np.where(seen, np.int8(SUMMED), asked)
        key = observed.tobytes() + seen.tobytes() + roles.tobytes()
        by_row = rows * self._row_cost(codes, asked)
        with self._lock:
            solver = self._circuits.pop(key, None)
            if solver is None:
                plan = self._pattern_plan(observed, roles, by_row)
                building = len(plan.steps) * _EXPANDING_STEP_NS + plan.cells * EXPANDING_NS
                if building > max(by_row * reuses, _TRIFLE_NS) or not fits_as_circuit(
                    plan, self.resources
                ):
                    return None
                solver = self._expand(plan, observed, (seen & ~observed) | (roles == KEPT))
            self._circuits[key] = solver
            held = sum(s.circuit.entries.nbytes for s in self._circuits.values())
            if len(self._circuits) > _CIRCUITS_KEPT or held > self.resources.memory / 4:
                del self._circuits[next(iter(self._circuits))]
        circuit = solver.circuit
        each = _LANE_ENTRY_NS if circuit.slots < _CACHED_SLOTS else _UNCACHED_LANE_ENTRY_NS
        return (
            solver if rows * (len(circuit.entries) + len(circuit.cells)) * each < by_row else None
        )

    def _pattern_plan(self, observed: Flags, roles: Ints, by_row: float) -> Plan:
        families, planner = self.network.families, jit.compiled(make_plan)
        codes = observed.astype(np.int32) - 1
        if KEPT in roles:
            roles = np.where(self._bearing_on(roles, observed), roles, np.int8(UNASKED))
        plan = planner(families, codes, roles, NO_RANKS, 0.0)
        # A better order is sought for a tenth of the time that the rows would take one by one.
        effort = min(TREE_EFFORT, 0.1 * by_row / _VISIT_NS / plan.cells)
        plans = [plan, planner(families, codes, roles, NO_RANKS, effort)]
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

    def _row_cost(self, codes: Ints, asked: Ints) -> float:
        """What a row's own plan costs, judged by a few rows spread over the table."""
        planner, costs = jit.compiled(make_plan), []
        for row in codes[:, :: -(-codes.shape[1] // _PROBED_ROWS)].T.astype(np.int32, order="C"):
            roles = np.where(row >= 0, np.int8(SUMMED), asked)
            if roles.any():
                plan = planner(self.network.families, row, roles, NO_RANKS, 0.0)
                costs.append(
                    len(plan.steps) * _STEP_NS + plan.visits * _VISIT_NS + plan.cells * _CELL_NS
                )
        return _PLAN_NS + sum(costs) / max(len(costs), 1)

    def _row_by_row(
        self,
        codes: Ints,
        roles: Ints,
        weights: Floats | None = None,
        parameters: Floats | None = None,
    ) -> _Rows:
        rows, kept = codes.shape[1], self.network.families.cards[roles == KEPT]
        parameters = self.network.parameters if parameters is None else parameters
        result = _Rows(
            np.empty(rows),
            np.empty((rows, kept.prod())),
            np.zeros(0 if weights is None else len(parameters)),
            codes.T.astype(np.int32, order="C"),
        )
        all_weights = np.ones(rows) if weights is None else weights

        def work(start: int) -> Floats:
            counts, part = (
                np.zeros_like(result.counts),
                np.arange(start, min(start + _ROWS_AT_ONCE, rows)),
            )
            for wide in (False, True):
                own = _Rows(result.log_p[part], result.answers[part], counts, result.codes[part])
                if len(part):
                    self._run_rows(
                        own, np.tile(roles, (len(part), 1)), all_weights[part], parameters, wide
                    )
                result.log_p[part], result.answers[part], result.codes[part] = (
                    own.log_p,
                    own.answers,
                    own.codes,
                )
                part = part[own.log_p == -np.inf]
            return counts

        for counts in in_parallel(work, range(0, rows, _ROWS_AT_ONCE), self.resources.threads):
            result.counts[:] += counts
        return result._replace(codes=result.codes.T)

    def _run_rows(
        self, rows: _Rows, roles: Ints, weights: Floats, parameters: Floats, wide: bool
    ) -> None:
        """Fill in `rows`, with as much room for numbers as they turn out to need."""
        from pgmio.engines.inference.dense_rows import run_rows

        row, room = 0, 8_192
        while row < len(weights):
            row, needed, clique = run_rows(
                self.network.families,
                parameters,
                rows.codes,
                roles,
                _ROW_EFFORT,
                allocate(room, 1, wide),
                rows.log_p,
                rows.answers,
                weights,
                rows.counts,
                row,
            )
            if needed > _MOST_NUMBERS_TO_FILL and {MAXIMISED, UNASKED} <= set(roles[row].tolist()):
                roles[row] = MAXIMISED  # summing out the rest first is too hard; maximising is not
            else:
                self.require(needed * number_type(1, wide).itemsize, clique)
                room = max(room, int(min(2 * needed, max(needed, _MOST_NUMBERS_TO_FILL))))
