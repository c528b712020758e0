"""Models with known answers, and the ways of answering that tests go through."""

import numpy as np
import pyarrow as pa

import pgmio
from pgmio import BayesNet, DecisionGraph, LatentClass, Variable
from tests.support.places import SAMPLES, SHARED
from tests.support.strategies import random_rows


def chest_clinic():
    return pgmio.load(SAMPLES / "chest-clinic.json")


def network(name):
    return pgmio.load(SHARED / f"models/bnlearn/{name}.bif.gz")


def parity(bits):
    names = [f"b{i}" for i in range(bits)]
    nodes = {name: [[0.5, 0.5]] * 2 for name in names}
    nodes.update({names[0]: [[0.5, 0.5]], names[-1]: [[1, 0], [0, 1]]})
    successors = {name: [[0, 1], [1, 0]] for name in names[2:]} | {names[1]: [[0, 1]]}
    parents = dict(zip(names[1:], names, strict=False))
    return DecisionGraph(
        dict.fromkeys(names, (0, 1)), nodes, parents=parents, successors=successors
    )


def two_classes(items):
    """Each item names the true class nine times in ten."""
    variables = [Variable("c", ["a", "b"], latent=True)]
    variables += [Variable(f"x{i}", ["a", "b"]) for i in range(items)]
    tables = {variable.name: [[0.9, 0.1], [0.1, 0.9]] for variable in variables}
    return LatentClass(variables, tables | {"c": [0.5, 0.5]})


def random_network(parents, states=2, seed=0, zeros=0.0):
    """`parents` maps each name to its parents."""
    rng = np.random.default_rng(seed)
    tables = {n: random_rows(rng, states ** len(own), states, zeros) for n, own in parents.items()}
    return BayesNet(dict.fromkeys(parents, range(states)), tables, parents=parents)


def lattice(side, **options):
    """A square grid, whose junction tree grows as 2 ** side."""
    cells = [(i, j) for i in range(side) for j in range(side)]
    above = {f"{i}_{j}": [f"{i - 1}_{j}"] * (i > 0) + [f"{i}_{j - 1}"] * (j > 0) for i, j in cells}
    return random_network(above, **options)


def table_of(model, codes):
    """An Arrow table of state names from codes (variables x rows), with nulls for -1."""
    columns = {
        name: pa.array(
            [None if code < 0 else variable.states[code] for code in column], pa.string()
        )
        for (name, variable), column in zip(model.variables.items(), codes, strict=True)
    }
    return pa.table(columns)


def with_holes(table, share, seed=0):
    rng = np.random.default_rng(seed)
    columns = {
        name: pa.array(table[name].to_pylist(), mask=rng.random(len(table)) < share)
        for name in table.column_names
    }
    return pa.table(columns)
