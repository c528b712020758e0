"""Answers a single question to a network, by the cheaper of its own plan and the full circuit."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from pgmio.core import jit
from pgmio.core.arrays import Floats, Ints
from pgmio.core.machine import in_parallel
from pgmio.engines.inference.circuit_solver import MOST_NUMPY_WORK, CircuitSolver, leaves_none_out
from pgmio.engines.inference.compile_network import BYTES_PER_CELL
from pgmio.engines.inference.network import Network
from pgmio.engines.inference.network_rows import (
    ENTRY_NS,
    EXPANDING_NS,
    NetworkRows,
    fits_as_circuit,
)
from pgmio.engines.inference.numbers import Numbers, allocate
from pgmio.engines.inference.plan import (
    CARD,
    END_AXIS,
    FIRST_AXIS,
    KEPT,
    MAXIMISED,
    NO_RANKS,
    SIZE,
    STRIDE,
    SUMMED,
    UNASKED,
    VARIABLE,
    Plan,
    make_plan,
)
from pgmio.engines.inference.resources import Resources
from pgmio.engines.inference.row_plans import CELL_NS
from pgmio.engines.inference.solver import Evidence

QUESTION_EFFORT = 1.0  # looking for an order may take about as long as using it
_CHEAP_CELLS = 30_000  # a plan this small is run without weighing the alternatives
_TREE_CELLS = 50_000_000  # the work in plans after which the search for the whole tree has paid
_INTERPRETED_VARIABLES = 1_200  # planning this many in Python takes as long as loading numba
_DRAWS_AT_ONCE = 8_192


@cache
def _kernels() -> tuple[Any, Callable[..., Plan]]:
    from pgmio.engines.inference import dense

    return dense, jit.compiled(make_plan)


@cache
def _posterior_kernel() -> Callable[..., tuple[float, float]]:
    from pgmio.engines.inference.dense_question import posterior

    return posterior


class NetworkSolver(NetworkRows):
    """See `Solver`. If `quick`, the first small questions are answered without numba."""

    def __init__(self, network: Network, resources: Resources, quick: bool = False) -> None:
        super().__init__(network, resources)
        self._interpreting = _INTERPRETED_VARIABLES if quick else 0
        self._spent = 0.0  # the cells of all the large plans so far
        self._most_at_once = min(resources.memory / 32, _TREE_CELLS / 4)

    def joint(self, evidence: Evidence, variables: Sequence[int]) -> tuple[float, Floats]:
        if len(variables) == 1 and not self._interpreting and self._spent < _TREE_CELLS:
            network, target = self.network, variables[0]
            answer = np.empty(network.families.cards[target])
            log_p, cells = _posterior_kernel()(
                network.families,
                network.parameters,
                *evidence,
                target,
                QUESTION_EFFORT,
                self._most_at_once,
                answer,
            )
            if cells > _CHEAP_CELLS:
                self._spent += cells
            if log_p > -math.inf:
                return log_p, answer
        if not variables and not evidence.roles.any():
            return 0.0, np.ones(())
        roles = evidence.roles.copy()
        for v in variables:
            roles[v] = KEPT
        plan = self._choose(evidence, roles, variables)
        if isinstance(plan, CircuitSolver):
            return plan.joint(evidence, variables)
        log_p, _, answer = self._forward(plan, evidence)
        if len(variables) == 1:
            return log_p, answer
        axes = plan.axes[plan.steps[-1, FIRST_AXIS] : plan.steps[-1, END_AXIS]]
        kept = axes[axes[:, STRIDE] > 0]
        order = [kept[:, VARIABLE].tolist().index(v) for v in variables]
        return log_p, answer.reshape(kept[:, CARD]).transpose(order)

    def marginals(self, evidence: Evidence) -> tuple[float, Floats]:
        roles, flat = evidence.roles | (evidence.codes < 0), np.zeros(len(evidence.likelihoods))
        if not np.count_nonzero(roles):
            return 0.0, flat
        plan = self._choose(evidence, roles, ())
        if isinstance(plan, CircuitSolver):
            return plan.marginals(evidence)
        log_p, values, _ = self._forward(plan, evidence, copies=2)
        _kernels()[0].backward(
            plan.steps, plan.axes, values, values[int(plan.size) :], 1.0, False, flat
        )
        return log_p, flat

    def best(self, evidence: Evidence, variables: Sequence[int]) -> tuple[float, Ints]:
        if not variables:
            return self.joint(evidence, variables)[0], np.empty(0, np.int32)
        roles, states = evidence.roles.copy(), evidence.codes.copy()
        roles[list(variables)] = MAXIMISED
        one_pass = leaves_none_out(evidence, variables, self.network.families.cards)
        plan = self._choose(evidence, roles, () if one_pass else variables)
        if isinstance(plan, CircuitSolver):
            return plan.best(evidence, variables)
        log_p, values, _ = self._forward(plan, evidence)
        _kernels()[0].descend(plan.steps, plan.axes, values, states, -1, 0)
        return log_p, states[list(variables)]

    def sample(self, evidence: Evidence, seed: int, first: int, count: int) -> tuple[float, Ints]:
        network, roles = self.network, evidence.roles.copy()
        if not roles.any():  # a plan needs some table, and a root's costs nothing
            unset = [v for v in network.topological_order if evidence.codes[v] < 0]
            if not unset:
                return 0.0, np.repeat(evidence.codes[:, None], count, axis=1)
            roles[unset[0]] = SUMMED
        plan = self._plan(evidence, roles)
        log_p, values, _ = self._forward(plan, evidence)
        codes = np.where(network.families.cards == 1, np.int32(0), evidence.codes)
        states = np.zeros((len(codes), count), np.int32)
        model = network.families, network.parameters, network.topological_order

        def draw(start: int) -> None:
            out = np.empty((len(codes), min(_DRAWS_AT_ONCE, count - start)), np.int32)
            _kernels()[0].sample(
                plan.steps, plan.axes, values, *model, codes, seed, first + start, out
            )
            states[:, start : start + _DRAWS_AT_ONCE] = out

        if log_p > -np.inf:
            list(in_parallel(draw, range(0, count, _DRAWS_AT_ONCE), self.resources.threads))
        return log_p, states

    def _choose(
        self, evidence: Evidence, roles: Ints, enumerated: Sequence[int]
    ) -> Plan | CircuitSolver:
        """The cheaper way. A circuit needs a pass for each joint state of `enumerated`."""
        if self._interpreting and (small := self._interpreted(evidence, roles, enumerated)):
            return small
        plan = self._plan(evidence, roles)
        if plan.cells <= _CHEAP_CELLS or self._spent < _TREE_CELLS:
            return plan
        # The full circuit is built once plans have cost as much as building it would.
        intervened = (evidence.codes >= 0) & (evidence.roles == UNASKED)
        due = self._spent * CELL_NS > self._full_plan.cells * EXPANDING_NS
        if due and not intervened.any() and fits_as_circuit(self._full_plan, self.resources):
            entries = len(self.full_circuit.circuit.entries) * self._joint_states(enumerated)
            if entries < plan.cells * CELL_NS / ENTRY_NS:
                return self.full_circuit
        return plan

    def _joint_states(self, variables: Sequence[int]) -> int:
        return math.prod(self.network.families.cards[list(variables)].tolist())

    def _plan(self, evidence: Evidence, roles: Ints) -> Plan:
        families, planner = self.network.families, _kernels()[1]
        plan = planner(families, evidence.codes, roles, NO_RANKS, QUESTION_EFFORT)
        if plan.cells > _CHEAP_CELLS:
            self._spent += plan.cells
            if self._spent >= _TREE_CELLS or plan.size * 16 > self.resources.memory:
                following = planner(families, evidence.codes, roles, self.network.ranks, 0.0)
                return following if following.cells < plan.cells else plan
        return plan

    def _interpreted(
        self, evidence: Evidence, roles: Ints, enumerated: Sequence[int]
    ) -> CircuitSolver | None:
        """A circuit for this question alone, made and run without numba, if it is small enough."""
        self._interpreting = max(self._interpreting - len(roles), 0)
        if not self._interpreting:
            return None
        observed, asked = evidence.codes >= 0, np.minimum(roles, SUMMED)
        plan = make_plan(self.network.families, np.minimum(evidence.codes, 0), asked, NO_RANKS, 0.0)
        if self._joint_states(enumerated) > MOST_NUMPY_WORK / plan.cells or not fits_as_circuit(
            plan, self.resources
        ):
            self._interpreting = 0
            return None
        return self._expand(plan, observed, (asked != UNASKED) & ~observed, quick=True)

    @cached_property
    def _full_plan(self) -> Plan:
        n = len(self.network.families.cards)
        codes, roles = np.full(n, -1, np.int32), np.full(n, SUMMED, np.int8)
        planner = jit.quickest(make_plan, small=n < self._interpreting)
        return planner(self.network.families, codes, roles, self.network.ranks, 0.0)

    @cached_property
    def full_circuit(self) -> CircuitSolver:
        """The circuit of the whole junction tree, with an indicator for every state."""
        plan, everything = self._full_plan, np.ones(len(self.network.families.cards), bool)
        self.resources.require_for_clique(plan.cells * BYTES_PER_CELL, plan.largest)
        return self._expand(plan, ~everything, everything)

    def _forward(
        self, plan: Plan, evidence: Evidence, copies: int = 1
    ) -> tuple[float, Numbers, Floats]:
        """Run the plan: the log of its total, its numbers, and its last step, normalised."""
        steps, axes, size = plan[:3]
        for wide in (False, True):
            self.resources.require_for_clique(size * copies * (16 if wide else 8), plan.largest)
            values, answer = allocate(int(size) * copies, 1, wide), np.empty(steps[-1, SIZE])
            log_p = _kernels()[0].forward(
                steps, axes, self.network.parameters, evidence.likelihoods, values, answer
            )
            if log_p > -math.inf:
                break
        return log_p, values, answer
