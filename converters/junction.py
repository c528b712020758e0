"""A Bayesian network as a decision graph, by way of its junction tree (Jaeger 2004).

Summing the variables out in the tree's order factors the distribution into P(variable | context),
where a context is the rest of the variable's clique. The context's first variable to go is the
forest parent, and it has the remainder in its own context. So each configuration of a context is
a node, and a successor is a projection. Impossible nodes are dropped, and equal ones merged.
"""

import math
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from pgmio.core import events, limits
from pgmio.core.arrays import Floats, Ints
from pgmio.model import BayesNet, DecisionGraph, LatentClass
from pgmio.model.base import details_of

# Variables from the last to be summed out to the first. Arrays have their axes in this order.
Scope = tuple[str, ...]

_DIGITS = 15


def decision_graph(network: BayesNet) -> DecisionGraph:
    sizes = {name: len(variable.states) for name, variable in network.variables.items()}
    cliques, nodes = _factored(network, sizes)
    order = list(cliques)
    parents = {name: clique[-2] for name, clique in cliques.items() if len(clique) > 1}
    successors = _reach(cliques, sizes, nodes)
    _merge(order, parents, nodes, successors)
    if any(network.table(name).counts is not None for name in order):
        events.warn("dropped", "", "the case counts were dropped: a decision graph has none")
    details = details_of(network)
    details["elimination_order"] = None
    return DecisionGraph(
        network.variables, nodes, parents=parents, successors=successors, **details
    )


def _factored(
    network: BayesNet, sizes: dict[str, int]
) -> tuple[dict[str, Scope], dict[str, Floats]]:
    """Each variable's clique and its conditionals, in the order of elimination.

    A conditional that runs against the arcs can be too small for a float. Eliminating children
    before their parents gives only the network's own numbers, though maybe in a larger graph.
    """
    families = {name: _family(network, name) for name in network.variables}

    def cells(cliques: dict[str, Scope]) -> int:
        return sum(math.prod(sizes[member] for member in clique) for clique in cliques.values())

    cliques = _cliques(_elimination_order(network), families)
    limits.GRAPH_CELLS.check(cells(cliques), "--kind pdg", "keep the model as a Bayesian network")
    with suppress(FloatingPointError), np.errstate(under="raise"):
        return cliques, _conditionals(network, cliques, families)
    along_arcs = _cliques(list(reversed(network.topological_order)), families)
    if cells(along_arcs) <= limits.GRAPH_CELLS.value:
        return along_arcs, _conditionals(network, along_arcs, families)
    message = "some probabilities fall below 1e-308, so rare cases may have become impossible"
    events.warn("rounded", "", message)
    return cliques, _conditionals(network, cliques, families)


def _elimination_order(network: BayesNet) -> list[str]:
    if isinstance(network, LatentClass):
        return list(reversed(network.topological_order))
    from pgmio.engines.inference.lowering import tree_of

    names = list(network.variables)
    return [names[i] for i in tree_of(network).order]


def _family(network: BayesNet, name: str) -> list[str]:
    """The axes of a table that matter: nothing depends on a variable with one state."""
    if len(network.variables[name].states) == 1:
        return [name]
    return [v for v in (*network.parents(name), name) if len(network.variables[v].states) > 1]


def _cliques(order: list[str], families: dict[str, list[str]]) -> dict[str, Scope]:
    """Each variable's context and then itself, in the order of elimination."""
    rank = {name: i for i, name in enumerate(order)}
    members: dict[str, set[str]] = {name: {name} for name in order}
    for family in families.values():
        members[min(family, key=rank.__getitem__)].update(family)
    cliques = {}
    for name in order:
        clique = cliques[name] = tuple(sorted(members[name], key=rank.__getitem__, reverse=True))
        if len(clique) > 1:
            members[clique[-2]].update(clique[:-1])
    return cliques


def _conditionals(
    network: BayesNet, cliques: dict[str, Scope], families: dict[str, list[str]]
) -> dict[str, Floats]:
    """P(variable | context) as configurations x states; zeros where the context is impossible."""
    rank = {name: i for i, name in enumerate(cliques)}
    factors: dict[str, list[tuple[Scope, Any]]] = defaultdict(list)
    for name, family in families.items():
        p = np.ones(1) if len(network.variables[name].states) == 1 else network.table(name).p
        # Long doubles, where there are any, keep a product of rare states from underflowing.
        wide = p.astype(np.longdouble).reshape([len(network.variables[v].states) for v in family])
        scope = tuple(sorted(family, key=rank.__getitem__, reverse=True))
        wide /= wide.sum(axis=-1, keepdims=True)
        factors[scope[-1]].append((scope, wide.transpose([family.index(v) for v in scope])))
    nodes = {}
    for name, clique in cliques.items():
        product = np.ones([len(network.variables[v].states) for v in clique], np.longdouble)
        for scope, factor in factors.pop(name, []):
            product *= _spread(factor, scope, clique)
        total = product.sum(axis=-1, keepdims=True)
        if len(clique) > 1:
            factors[clique[-2]].append((clique[:-1], total[..., 0] / total.max()))
        product /= np.where(total > 0, total, 1)
        nodes[name] = _rounded(product.reshape(-1, product.shape[-1]))
    return nodes


def _spread(array: Any, scope: Scope, clique: Scope) -> Any:
    """`array` with an axis of length 1 for each variable of the clique that it lacks."""
    return array[tuple(slice(None) if name in scope else None for name in clique)]


def _rounded(p: Any) -> Floats:
    """Without the last digit's noise, so that nodes which are equal in theory can merge."""
    ordinary = p > 1e-280
    scale = np.longdouble(10) ** (_DIGITS - 1 - np.floor(np.log10(p[ordinary].astype(np.float64))))
    p[ordinary] = np.rint(p[ordinary] * scale) / scale
    return np.array(p, dtype=np.float64)


def _reach(
    cliques: dict[str, Scope], sizes: dict[str, int], nodes: dict[str, Floats]
) -> dict[str, Ints]:
    """The successors, from the roots down. `nodes` keeps those that a possible case reaches."""
    kept: dict[str, Any] = {}
    successors = {}
    for name, clique in reversed(cliques.items()):
        if len(clique) == 1:
            kept[name] = [0]
            continue
        context, parent = clique[:-1], clique[-2]
        numbers = np.arange(len(nodes[name])).reshape([sizes[v] for v in context])
        shape = [sizes[v] for v in cliques[parent]]
        links = np.broadcast_to(_spread(numbers, context, cliques[parent]), shape)
        links, possible = links.reshape(-1, sizes[parent])[kept[parent]], nodes[parent] > 0
        successors[name] = np.zeros_like(links)
        kept[name], successors[name][possible] = np.unique(links[possible], return_inverse=True)
        nodes[name] = nodes[name][kept[name]]
    return successors


def _merge(
    order: list[str], parents: dict[str, str], nodes: dict[str, Floats], successors: dict[str, Ints]
) -> None:
    """From the leaves up, make one node of those with the same numbers and successors."""
    children = defaultdict(list)
    for child, parent in parents.items():
        children[parent].append(child)
    for name in filter(parents.__contains__, order):
        rows = np.hstack([nodes[name], *(successors[child] for child in children[name])])
        _, first, twins = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        kept = np.sort(first)
        nodes[name] = nodes[name][kept]
        successors[name] = np.searchsorted(kept, first)[twins.ravel()][successors[name]]
        for child in children[name]:
            successors[child] = successors[child][kept]
