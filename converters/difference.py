"""Comparison of two models, ignoring the order of variables, states, parents and nodes."""

import dataclasses
import heapq
import math
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from pgmio.converters.model_conversion import as_network
from pgmio.core import events, limits
from pgmio.core.arrays import Floats
from pgmio.core.text import listing
from pgmio.engines.learning.structure.equivalence import cpdag
from pgmio.model import BayesNet, DecisionGraph, Model, Table, Variable
from pgmio.model.states import state_name
from pgmio.model.variable import index_of

CHANGES_KEPT = 10

Arc = tuple[str, str]
SharedStates = Mapping[str, list[str]]  # each variable's states that are in both models
# A variable's numbers in both models, as rows x shared states, and the condition of a row.
Alignment = tuple[str, Floats, Floats, Callable[[int], dict[str, str]]]


@dataclasses.dataclass(frozen=True)
class Change:
    """One probability that differs between two models.

    Attributes
    ----------
    variable, state : str
        The probability is P(variable = state | given).
    given : dict of str to str
        The parents' states, or in a decision graph the path to the node.
    before, after : float
        Its value in the first model and in the second.
    """

    variable: str
    state: str
    given: dict[str, str]
    before: float
    after: float


@dataclasses.dataclass(frozen=True)
class Difference:
    """The result of `pgmio.diff`: what the second model adds, removes and changes.

    Attributes
    ----------
    variables_added, variables_removed : list of str
        The variables that are only in the second model, or only in the first.
    states_added, states_removed : dict of str to list of str
        The same for the states of each variable that is in both.
    arcs_added, arcs_removed : list of (str, str)
        The same for arcs, as (parent, child).
    coding_changed : list of str
        The variables with other intervals, values, missing state, `meta["na"]` or `meta["unit"]`.
    change_count : int
        How many probabilities differ by more than the tolerance.
    largest_changes : list of Change
        The ten largest of those.
    largest_change : float
        The largest difference of all, within the tolerance or not.
    shd : int or None
        The structural Hamming distance between the CPDAGs, if both models are networks.

    Examples
    --------
    >>> import pgmio
    >>> model = pgmio.load("samples/chest-clinic.json")
    >>> difference = pgmio.diff(model, model.with_table("smoke", p=[0.25, 0.75]))
    >>> difference.same, difference.change_count, difference.largest_change
    (False, 2, 0.25)
    """

    variables_added: list[str]
    variables_removed: list[str]
    states_added: dict[str, list[str]]
    states_removed: dict[str, list[str]]
    arcs_added: list[Arc]
    arcs_removed: list[Arc]
    coding_changed: list[str]
    change_count: int
    largest_changes: list[Change]
    largest_change: float
    shd: int | None

    @property
    def same(self) -> bool:
        """Whether nothing differs, apart from probabilities within the tolerance."""
        return not any(value for key, value in vars(self).items() if key != "largest_change")

    def to_dict(self) -> dict[str, Any]:
        """Convert the result to plain values.

        Returns
        -------
        dict
            `same` and every attribute, as `pgmio diff --json` prints them.
        """
        return {"same": self.same, **dataclasses.asdict(self)}


def compare_models(first: Model, second: Model, tolerance: float) -> Difference:
    """Compare two models. Against a network, a decision graph is first converted to one."""
    networks = isinstance(first, BayesNet) and isinstance(second, BayesNet)
    if isinstance(first, DecisionGraph) != isinstance(second, DecisionGraph):
        with events.collecting():
            first, second = as_network(first), as_network(second)
    first, second = _adopt_names(first, second), _adopt_names(second, first)
    pairs = {
        n: (v, second.variables[n]) for n, v in first.variables.items() if n in second.variables
    }
    removed = {name: _subtract(old.states, new.states) for name, (old, new) in pairs.items()}
    added = {name: _subtract(new.states, old.states) for name, (old, new) in pairs.items()}
    shared = {name: _subtract(old.states, removed[name]) for name, (old, _) in pairs.items()}
    align: Any = _align_nodes if isinstance(first, DecisionGraph) else _align_cpts
    changed, changes, largest = _find_changes(align(first, second, shared), shared, tolerance)
    return Difference(
        variables_added=_subtract(second.variables, first.variables),
        variables_removed=_subtract(first.variables, second.variables),
        states_added={name: states for name, states in added.items() if states},
        states_removed={name: states for name, states in removed.items() if states},
        arcs_added=_subtract(second.arcs, first.arcs),
        arcs_removed=_subtract(first.arcs, second.arcs),
        coding_changed=[
            n for n, (a, b) in pairs.items() if _coding(a, shared[n]) != _coding(b, shared[n])
        ],
        change_count=changed,
        largest_changes=changes,
        largest_change=largest,
        shd=_hamming_distance(first, second) if networks else None,
    )


def _coding(variable: Variable, states: list[str]) -> object:
    """All that maps a value to one of these states: bins, values, missing codes and the unit."""
    low, high = index_of(variable).bounds
    ends = () if variable.cuts is None else (low, *variable.cuts, high)
    intervals = dict(zip(variable.states, pairwise(ends), strict=False))
    values = dict(zip(variable.states, variable.values or (), strict=False))
    meta = variable.meta or {}
    na = set(map(state_name, meta["na"])) if isinstance(meta.get("na"), list) else set()
    meanings = [(intervals.get(s), values.get(s), s == variable.missing) for s in states]
    return ends, meanings, na, meta.get("unit") or None


def _adopt_names(model: Model, other: Model) -> Model:
    """Give a network with indices for names, as from UAI, the names of `other` if they fit."""
    if not isinstance(model, BayesNet) or not model.variables.keys().isdisjoint(other.variables):
        return model
    indexed = [
        (str(i), tuple(map(str, range(len(variable.states)))))
        for i, variable in enumerate(other.variables.values())
    ]
    if indexed != [(name, variable.states) for name, variable in model.variables.items()]:
        return model
    events.warn(
        "guessed", "", "one model has no names, so variables and states are matched in order"
    )
    names = dict(zip(model.variables, other.variables, strict=True))
    return BayesNet(
        other.variables,
        {new: model.table(old).p for old, new in names.items()},
        parents={
            new: [names[parent] for parent in model.parents(old)] for old, new in names.items()
        },
    )


def _subtract(items: Any, others: Any) -> list[Any]:
    excluded = set(others)
    return [item for item in items if item not in excluded]


def _find_changes(
    aligned: Iterator[Alignment], shared: SharedStates, tolerance: float
) -> tuple[int, list[Change], float]:
    count, largest, changes, ruled_out = 0, 0.0, [], []
    for name, before, after, condition in aligned:
        gaps = np.abs(after - before)
        beyond = np.flatnonzero(gaps > tolerance)
        count, largest = count + len(beyond), max(largest, float(gaps.max(initial=0)))
        if ((gaps <= tolerance) & ((before == 0) != (after == 0))).any():
            ruled_out.append(name)
        for at in beyond[np.argsort(-gaps.flat[beyond], kind="stable")[:CHANGES_KEPT]].tolist():
            row, state = divmod(at, gaps.shape[1])
            numbers = float(before[row, state]), float(after[row, state])
            changes.append(Change(name, shared[name][state], condition(row), *numbers))
    if ruled_out:
        message = (
            f"a state of {listing(ruled_out)} is rare in one model and impossible in the "
            "other, which is within the tolerance"
        )
        events.warn("rare-state", "", message)
    return count, heapq.nlargest(CHANGES_KEPT, changes, lambda c: abs(c.after - c.before)), largest


def _align_cpts(first: BayesNet, second: BayesNet, shared: SharedStates) -> Iterator[Alignment]:
    """Align each variable's two CPTs, over the union of their parents."""
    for name in shared:
        tables = first.table(name), second.table(name)
        axes = {v.name: shared.get(v.name, list(v.states)) for t in tables for v in t.parents}
        shape = [*map(len, axes.values())]
        cells = math.prod(shape) * len(shared[name])
        if cells > limits.TABLE_CELLS.value or len(shape) >= 64:
            message = f"the tables of {listing([name])} have too many different parents to compare"
            events.warn("not-compared", "", message)
        elif cells:
            before, after = (
                _broadcast_cpt(table, {**axes, name: shared[name]}) for table in tables
            )
            yield name, before, after, _row_condition(axes)


def _row_condition(axes: SharedStates) -> Callable[[int], dict[str, str]]:
    def condition(row: int) -> dict[str, str]:
        indices = np.unravel_index(row, [*map(len, axes.values())])
        return {name: axes[name][i] for name, i in zip(axes, indices, strict=True)}

    return condition


def _broadcast_cpt(table: Table, axes: SharedStates) -> Floats:
    """The CPT broadcast over these variables and states, in their order, as rows x states."""
    family = {variable.name: variable for variable in (*table.parents, table.variable)}
    p = table.p
    for axis, variable in enumerate(family.values()):
        p = p.take([variable.index(state) for state in axes[variable.name]], axis)
    p = p.transpose([[*family].index(name) for name in axes if name in family])
    shape = [len(states) for states in axes.values()]
    p = p.reshape([size if name in family else 1 for name, size in zip(axes, shape, strict=True)])
    return np.broadcast_to(p, shape).reshape(-1, shape[-1])


def _align_nodes(
    first: DecisionGraph, second: DecisionGraph, shared: SharedStates
) -> Iterator[Alignment]:
    """Pair the nodes that some case reaches in both graphs, where the ancestors are the same."""
    # For each variable and pair of its nodes: the parent's pair and state that first led to it.
    reached: dict[str, dict[tuple[int, int], Any]] = {}
    for name in first.topological_order:
        parents = first.parents(name)
        if (
            name not in shared
            or parents != second.parents(name)
            or not reached.keys() >= {*parents}
        ):
            continue
        pairs = reached[name] = {} if parents else {(0, 0): None}
        for parent in parents:
            links = [
                _select_states(g, parent, g.successors(name), shared).tolist()
                for g in (first, second)
            ]
            for i, j in reached[parent]:
                for state, *pair in zip(shared[parent], links[0][i], links[1][j], strict=True):
                    pairs.setdefault((pair[0], pair[1]), (parent, (i, j), state))
        before, after = (
            _select_states(graph, name, graph.nodes(name), shared)[[pair[side] for pair in pairs]]
            for side, graph in enumerate((first, second))
        )
        yield name, before, after, _path_condition(reached, name)


def _select_states(graph: DecisionGraph, name: str, array: Any, shared: SharedStates) -> Any:
    return array[:, [graph.variables[name].index(state) for state in shared[name]]]


def _path_condition(reached: Mapping[str, Any], name: str) -> Callable[[int], dict[str, str]]:
    def condition(row: int) -> dict[str, str]:
        step, path = [*reached[name].values()][row], []
        while step is not None:
            parent, pair, state = step
            path.append((parent, state))
            step = reached[parent][pair]
        return dict(reversed(path))

    return condition


def _hamming_distance(first: Model, second: Model) -> int:
    """The structural Hamming distance between the two networks' CPDAGs."""
    ours, theirs = _cpdag_arcs(first), _cpdag_arcs(second)
    return len({frozenset(arc) for arc in ours ^ theirs})


def _cpdag_arcs(network: Model) -> set[Arc]:
    """The arcs of the network's CPDAG, with each undirected edge in both directions."""
    found = cpdag({name: network.parents(name) for name in network.variables})
    return {(u, v) for v in found.parents for u in found.parents[v] | found.neighbours[v]}
