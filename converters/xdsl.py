"""XDSL, the format of GeNIe and SMILE.

The model is under <nodes>, with the child fastest and then the last parent. What people see
(names, comments, rectangles) is under <extensions>.
"""

import math
from typing import Any

import numpy as np
from lxml import etree

from pgmio.converters import note
from pgmio.converters import xml_tools as xml
from pgmio.converters.draft import Draft, unsupported_node
from pgmio.converters.export import Dialect, join_numbers
from pgmio.converters.names import Naming
from pgmio.core.arrays import Floats
from pgmio.core.errors import FormatError
from pgmio.core.text import quote
from pgmio.model import BayesNet, Variable

VARIABLES, STATES = Naming(prefix="v"), Naming(prefix="s")

_KINDS = {"mau": "utility", "noisyadder": "noisy-adder"}
_TABLES = {"cpt": "probabilities", "deterministic": "resultingstates", "noisymax": "parameters"}
_HALF_WIDTH, _HALF_HEIGHT = 45, 20


def parse(data: bytes) -> Draft:
    root, draft = xml.parse(data, "smile"), Draft()
    for node in root.iterfind("dynamic/*"):
        raise unsupported_node("temporal", node.get("id", ""), xml.line(node))
    draft.name = root.get("id")
    for view in root.iterfind("extensions/genie"):
        draft.name = view.get("name") or draft.name
        draft.description = _comment(view)
    # A submodel only groups nodes on the screen.
    views = {view.get("id"): view for view in root.iterfind("extensions/genie//node")}
    nodes = [(xml.attribute(node, "id"), node) for node in xml.find_one(root, "nodes")]
    for name, node in nodes:
        if node.tag not in _TABLES:
            raise unsupported_node(_KINDS.get(node.tag, node.tag), name, xml.line(node))
        if node.get("dynamic") is not None:
            raise unsupported_node("temporal", name, xml.line(node))
        states = [state.get("id", "") for state in node.iterchildren("state")]
        draft.declare(name, states, xml.line(node), **_appearance(views.get(name)))
    for name, node in nodes:
        _read_cpt(draft, name, node)
    _read_extras(root, draft)
    return draft


def _comment(view: xml.Element) -> str:
    return (view.findtext("comment") or "").replace("\\n", "\n")


def _appearance(view: xml.Element | None) -> dict[str, Any]:
    if view is None:
        return {}
    fields: dict[str, Any] = {"label": view.findtext("name"), "description": _comment(view)}
    box = [x for position in view.iterchildren("position") for x in xml.numbers(position)]
    if len(box) == 4:
        fields["position"] = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    return fields


def _read_extras(root: xml.Element, draft: Draft) -> None:
    for entry in root.iter("property"):
        if entry.get("id") == "pgmio":
            draft.note.append(xml.text(entry))
        else:
            draft.drop(f"the property {quote(entry.get('id'))}")
    draft.findings += [entry.get("node", "") for entry in root.iterfind("cases//evidence")]
    extras = {
        "extensions//textbox": "text boxes",
        "extensions//submodel": "the grouping into submodels",
        "nodes/*[@diagtype]": "the roles in diagnosis",
        "nodes/*/state[@label]": "the outcomes' diagnostic labels",
        "observationcost": "the costs of observation",
    }
    for path, what in extras.items():
        if root.find(path) is not None:
            draft.drop(what)
    known = {"state", "parents", "strengths", "property", *_TABLES.values()}
    for part in root.iterfind("nodes/*/*"):
        if part.tag not in known:
            draft.drop(f"the element {quote(part.tag)}")


def _read_cpt(draft: Draft, name: str, node: xml.Element) -> None:
    if node.find(_TABLES[node.tag]) is None:
        return
    parents, table = xml.text(node.find("parents")).split(), xml.find_one(node, _TABLES[node.tag])
    where = xml.line(table)
    if node.tag == "cpt":
        draft.set_cpt(name, parents, xml.numbers(table), where)
    elif node.tag == "deterministic":
        draft.set_deterministic_cpt(name, parents, xml.text(table).split(), where)
    else:
        causes = _read_noisy_max(name, node, draft.shape(name, parents, where))
        draft.set_cpt(name, parents, _expand_noisy_max(causes).ravel(), where)
        draft.expanded["noisy-MAX"].append(name)


def _read_noisy_max(name: str, node: xml.Element, shape: tuple[int, ...]) -> list[Floats]:
    """The noisy-MAX parameters: a matrix of parent states x child states each, then the leak.

    <parameters> has the rows in the order of <strengths>, which lists each parent's states.
    """
    *sizes, size = shape
    numbers, listed = xml.numbers(xml.find_one(node, "parameters")), node.find("strengths")
    order = [float(i) for n in sizes for i in range(n)] if listed is None else xml.numbers(listed)
    if len(numbers) != (sum(sizes) + 1) * size or len(order) != sum(sizes):
        message = (
            f"the noisy-MAX node {quote(name)} needs {sum(sizes)} strengths and "
            f"{(sum(sizes) + 1) * size} parameters, and has {len(order)} and {len(numbers)}"
        )
        raise FormatError(message, xml.line(node), "wrong-length")
    if not all(0 <= number <= 1 for number in numbers):
        message = f"the parameters of {quote(name)} must be between 0 and 1"
        raise FormatError(message, xml.line(node), "bad-probability")
    rows, causes, start = np.reshape(numbers, (-1, size)), [], 0
    for count in sizes:
        states = order[start : start + count]
        if sorted(states) != list(range(count)):
            message = f"the strengths of {quote(name)} must list each parent's states once each"
            raise FormatError(message, xml.line(node), "syntax")
        causes.append(rows[start + np.argsort(states)])
        start += count
    return [*causes, rows[-1:]]


def _expand_noisy_max(causes: list[Floats]) -> Floats:
    """The CPT of a noisy-MAX node, as rows x states. The first state is the most severe.

    Only sums and products are used: a difference could round a small probability to zero.
    """
    table = causes[0]
    for cause in causes[1:]:
        so_far = table[:, None, :]
        table = so_far * (cause + _sum_later_states(cause)) + _sum_later_states(so_far) * cause
        table = table.reshape(-1, cause.shape[-1])
    return table


def _sum_later_states(p: Floats) -> Floats:
    """For each state, the probability of a later one."""
    later = np.zeros_like(p)
    later[..., :-1] = np.cumsum(p[..., :0:-1], axis=-1)[..., ::-1]
    return later


def render(network: BayesNet, notes: note.Note) -> bytes:
    title = network.name or "unknown"
    root = etree.Element("smile", version="1.0", id=VARIABLES.apply([title])[0], numsamples="10000")
    if notes:
        xml.add(xml.add(root, "properties"), "property", "\n".join(notes.values()), id="pgmio")
    nodes = xml.add(root, "nodes")
    view = xml.add(xml.add(root, "extensions"), "genie", version="1.0", app="pgmio", name=title)
    _add_comment(view, network.description)
    for name, variable in network.variables.items():
        node = xml.add(nodes, "cpt", id=name)
        for state in variable.states:
            xml.add(node, "state", id=state)
        if network.parents(name):
            xml.add(node, "parents", " ".join(network.parents(name)))
        xml.add(node, "probabilities", join_numbers(network.table(name).p.ravel().tolist()))
        _add_view(view, variable)
    return xml.document(root)


def _add_view(parent: xml.Element, variable: Variable) -> None:
    view = xml.add(parent, "node", id=variable.name)
    xml.add(view, "name", variable.label or variable.name)
    xml.add(view, "interior", color="e5f6f7")
    xml.add(view, "outline", color="000080")
    xml.add(view, "font", color="000000", name="Arial", size="8")
    x, y = map(math.floor, variable.position or (0, 0))
    box = (x - _HALF_WIDTH, y - _HALF_HEIGHT, x + _HALF_WIDTH, y + _HALF_HEIGHT)
    xml.add(view, "position", join_numbers(box))
    _add_comment(view, variable.description)


def _add_comment(view: xml.Element, description: str | None) -> None:
    if description:
        xml.add(view, "comment", description.replace("\n", "\\n"))


DIALECT = Dialect("xdsl", parse, render, VARIABLES, STATES, two_states=True, parents_first=True)
read, write = DIALECT.read, DIALECT.write
