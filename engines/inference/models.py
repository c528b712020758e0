"""From a model of any kind to what answers its questions, and to what that costs."""

import numpy as np

from pgmio.core.text import amount
from pgmio.engines.inference.circuit_solver import CircuitSolver
from pgmio.engines.inference.compile_graph import compile_graph
from pgmio.engines.inference.compile_network import BYTES_PER_CELL
from pgmio.engines.inference.network import Network
from pgmio.engines.inference.network_solver import NetworkSolver
from pgmio.engines.inference.resources import Resources
from pgmio.engines.inference.solver import Solver
from pgmio.model import BayesNet, DecisionGraph, LatentClass, Model
from pgmio.model.decision_graph import children_of


def solver_for(model: Model, resources: Resources, quick: bool = False) -> Solver:
    """`quick` is for a process that asks one question: it spares numba where it can."""
    if isinstance(model, BayesNet):
        return NetworkSolver(Network.of(model), resources, quick)
    return full_circuit(model, resources, quick)


def full_circuit(model: Model, resources: Resources, quick: bool = False) -> CircuitSolver:
    """The circuit that takes any evidence. A one-state variable may have no indicator in it."""
    if isinstance(model, BayesNet):
        return NetworkSolver(Network.of(model), resources, quick).full_circuit
    assert isinstance(model, DecisionGraph)
    size = effective_size(model)
    resources.require(size * BYTES_PER_CELL, f"the model's effective size is {amount(size)}")
    cards = np.array([len(variable.states) for variable in model.variables.values()])
    return CircuitSolver(*compile_graph(model), cards, resources, quick)


def effective_size(model: Model) -> int:
    """What inference costs: for a network, the cells of its junction tree's cliques."""
    if isinstance(model, DecisionGraph):
        return sum(
            model.nodes(name).size * max(1, len(own)) for name, own in children_of(model).items()
        )
    assert isinstance(model, BayesNet)
    if isinstance(model, LatentClass):
        return sum(model.table(name).p.size for name in model.variables)
    return int(Network.of(model).tree.cells)
