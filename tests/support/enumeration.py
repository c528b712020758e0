"""Brute force from a model's document alone: the judge of every engine."""

import itertools

import numpy as np


def joint(model):
    """The whole distribution, with an axis for each variable in the model's order."""
    document = model.to_dict()
    states = {variable["name"]: variable["states"] for variable in document["variables"]}
    probability = _in_forest if document["kind"] == "pdg" else _in_tables
    values = [
        probability(document, states, dict(zip(states, row, strict=True)))
        for row in itertools.product(*states.values())
    ]
    return np.reshape(values, [len(names) for names in states.values()])


def _share(p, index):
    return p[index] / sum(p)


def _in_tables(document, states, row):
    result = 1.0
    for table in document["tables"]:
        name, given = table["variable"], [row[parent] for parent in table["parents"]]
        (p,) = (entry["p"] for entry in table["rows"] if entry["given"] == given)
        result *= _share(p, states[name].index(row[name]))
    return result


def _in_forest(document, states, row):
    nodes = {branch["variable"]: branch["nodes"] for branch in document["forest"]}
    reached = [(branch["variable"], 0) for branch in document["forest"] if branch["parent"] is None]
    result = 1.0
    while reached:
        name, index = reached.pop()
        node, state = nodes[name][index], states[name].index(row[name])
        result *= _share(node["p"], state)
        reached += [(child, links[state]) for child, links in node.get("next", {}).items()]
    return result


def weighted(model, table, evidence):
    """`table` times the evidence: a state, a set of states or a mapping to likelihoods each."""
    for axis, variable in enumerate(model.variables.values()):
        given = evidence.get(variable.name)
        if given is not None:
            if not isinstance(given, dict):
                given = dict.fromkeys(given if isinstance(given, set) else [given], 1.0)
            weights = np.array([given.get(state, 0.0) for state in variable.states])
            table = table * weights.reshape([-1 if i == axis else 1 for i in range(table.ndim)])
    return table


def marginal(model, table, names):
    """`table` summed down to `names`, with the axes in that order."""
    axes = [list(model.variables).index(name) for name in names]
    return np.einsum(table, range(table.ndim), axes)
