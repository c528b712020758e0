"""ProbModelXML, the format of OpenMarkov: Bayesian networks with plain tables.

A potential lists the child first, and earlier variables run faster.
"""

import math
from typing import Any

import numpy as np

from pgmio.converters import xml_tools as xml
from pgmio.converters.draft import Draft, unsupported_node
from pgmio.core import events
from pgmio.core.errors import FormatError
from pgmio.core.text import listing, quote
from pgmio.model import BayesNet

_POTENTIALS = {"ICIModel": "a canonical model (ICIModel)", "Tree/ADD": "a tree (Tree/ADD)"}


def read(data: bytes) -> BayesNet:
    root, draft = xml.parse(data, "ProbModelXML"), Draft()
    network = xml.find_one(root, "ProbNet")
    draft.description = xml.text(network.find("comment"))
    for variable in network.iterfind("variables/variable"):
        _declare(draft, variable)
    for potential in network.iterfind("potentials/potential"):
        _read_cpt(draft, potential)
    if (kind := xml.attribute(network, "type")) != "BayesianNetwork":
        message = f"this is a network of the type {quote(kind)}; pgmio reads only BayesianNetwork"
        raise FormatError(message, xml.line(network), "unsupported")
    _check_links(draft, network)
    draft.findings += [entry.get("variable", "") for entry in root.iterfind("evidence//finding")]
    for entry in network.iterfind(".//additionalproperties/property"):
        draft.drop(f"the property {quote(entry.get('name'))}")
    for tag, what in (
        ("uncertainvalues", "uncertainty about tables"),
        ("thresholds", "thresholds"),
    ):
        if network.find(f".//{tag}") is not None:
            draft.drop(what)
    return draft.finish()


def _declare(draft: Draft, variable: xml.Element) -> None:
    name, where = xml.attribute(variable, "name"), xml.line(variable)
    if (role := variable.get("role", "chance")) != "chance":
        raise unsupported_node(role, name, where)
    if variable.get("type") == "numeric":
        raise unsupported_node("continuous", name, where)
    if variable.get("timeSlice") is not None:
        raise unsupported_node("temporal", name, where)
    fields: dict[str, Any] = {"description": xml.text(variable.find("comment"))}
    for place in variable.iterchildren("coordinates"):
        both = " ".join(xml.attribute(place, axis) for axis in "xy")
        fields["position"] = xml.numbers_in(both, place)
    states = [xml.attribute(state, "name") for state in variable.iterfind("states/state")]
    draft.declare(name, states, where, **fields)


def _members(parent: xml.Element, path: str) -> list[str]:
    return [xml.attribute(member, "name") for member in parent.iterfind(path)]


def _read_cpt(draft: Draft, potential: xml.Element) -> None:
    name, *parents = _members(potential, "variables/variable") or [""]
    kind, where = xml.attribute(potential, "type"), xml.line(potential)
    if kind not in ("Table", "ProbTable", "Uniform"):
        message = (
            f"the potential of {quote(name)} is {_POTENTIALS.get(kind, quote(kind))}, and pgmio "
            "reads only tables; in OpenMarkov, change its relation type to Table"
        )
        raise FormatError(message, where, "unsupported")
    shape = draft.shape(name, parents, where)
    if kind == "Uniform":
        numbers = np.full(math.prod(shape), 1 / shape[-1])
    else:
        numbers = np.array(xml.numbers(xml.find_one(potential, "Values")))
    if len(numbers) == math.prod(shape):
        *backwards, child = range(len(shape))
        numbers = numbers.reshape(*shape[-2::-1], shape[-1]).transpose(*backwards[::-1], child)
    draft.set_cpt(name, parents, numbers.ravel(), where)


def _check_links(draft: Draft, network: xml.Element) -> None:
    """Parents come from the potentials. A link that no table depends on changes no answer."""
    links = [_members(link, "variable") for link in network.iterfind("links/link")]
    idle = [
        " -> ".join(ends)
        for ends in links
        if len(ends) == 2 and ends[0] not in draft.parents.get(ends[1], ends)
    ]
    if idle:
        events.warn("dropped", "", f"links that no table depends on were dropped: {listing(idle)}")
