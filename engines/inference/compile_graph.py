"""Compiles a probabilistic decision graph: a sum for each node, an entry for each of its states."""

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.engines.inference.circuit import ONE, ZERO, Builder, Circuit
from pgmio.engines.inference.network import flat_parameters, offsets
from pgmio.model import DecisionGraph
from pgmio.model.decision_graph import children_of


def compile_graph(model: DecisionGraph) -> tuple[Circuit, Floats]:
    """The circuit, and its parameters: the constant 1, then each variable's nodes x states."""
    builder, names, children = Builder(), list(model.variables), children_of(model)
    cards = [len(variable.states) for variable in model.variables.values()]
    state_at = offsets(cards).tolist()
    indicators = {
        name: builder.indicators(v, cards[v], state_at[v]) for v, name in enumerate(names)
    }
    tables = [model.nodes(name) for name in names]
    table_at = dict(zip(names, offsets([p.size for p in tables], first=1).tolist(), strict=False))
    nodes: dict[str, Ints] = {}
    for name in reversed(model.topological_order):
        p = model.nodes(name)
        below = [nodes.pop(child)[model.successors(child)] for child in children[name]]
        own = np.where(p > 0, indicators[name], ZERO)
        parameters = table_at[name] + np.arange(p.size).reshape(p.shape)
        nodes[name] = _sum_of_products(builder, [own, *below], parameters)
    _sum_of_products(builder, [root.reshape(1, 1) for root in nodes.values()], np.full((1, 1), ONE))
    return builder.finish(), flat_parameters(tables)


def _sum_of_products(builder: Builder, factors: list[Ints], parameters: Ints) -> Ints:
    """For each row, the sum over columns of the parameter times all the factors."""
    ones = np.full(parameters.shape, ONE)
    product, *middle, last = factors if len(factors) > 1 else [*factors, ones]
    for factor in middle:
        product = builder.layer(product, factor, ones, ones.size).reshape(ones.shape)
    return builder.layer(product, last, parameters, len(parameters))
