"""XMLBIF, as JavaBayes, Weka, AIspace, pgmpy and aGrUM write it.

In version 0.3 (DEFINITION, OUTCOME) a table runs with the child fastest. In version 0.2
(PROBABILITY, VALUE) the child is slowest. In both, the last parent is the fastest of the parents.
"""

from lxml import etree

from pgmio.converters import note
from pgmio.converters import xml_tools as xml
from pgmio.converters.draft import Draft, unsupported_node
from pgmio.converters.export import Dialect, join_numbers
from pgmio.converters.names import Naming
from pgmio.model import BayesNet

# Any text will do, but readers disagree on white space at the ends, and on runs of it.
NAMES = Naming(r"[^\s\ufeff]+(?: [^\s\ufeff]+)*")
_REWORDING = {"=": "\N{FULLWIDTH EQUALS SIGN}"}  # pgmpy fails on a second "=" in a property


def parse(data: bytes) -> Draft:
    network, draft = xml.find_one(xml.parse(data, "BIF"), "NETWORK"), Draft()
    draft.name = xml.text(network.find("name"))
    draft.description = draft.properties(_texts(network, "property")).get("description")
    for variable in network.iterchildren("variable"):
        name, where = xml.text(xml.find_one(variable, "NAME")), xml.line(variable)
        kind = variable.get("TYPE") or variable.get("type") or xml.text(variable.find("type"))
        if kind.lower() not in ("", "nature", "chance", "discrete"):
            raise unsupported_node(kind.lower(), name, where)
        states = _texts(variable, "outcome", "value")
        draft.declare_with_properties(name, states, where, _texts(variable, "property"))
    for definition in network.iterchildren("definition", "probability"):
        _read_cpt(draft, definition)
    return draft


def _texts(parent: xml.Element, *tags: str) -> list[str]:
    return [xml.text(child) for child in parent.iterchildren(*tags)]


def _read_cpt(draft: Draft, definition: xml.Element) -> None:
    name, parents = xml.text(xml.find_one(definition, "FOR")), _texts(definition, "given")
    where, default = xml.line(definition), definition.find("default")
    draft.properties(_texts(definition, "property"))
    rows = [(_texts(entry, "value"), _table(entry)) for entry in definition.iterchildren("entry")]
    if definition.find("table") is not None:
        old = definition.tag == "probability"
        draft.set_cpt(name, parents, _table(definition), where, child_slowest=old)
    if rows or default is not None:
        draft.set_cpt_rows(name, parents, rows, where, None if default is None else _table(default))


def _table(parent: xml.Element) -> list[float]:
    return xml.numbers(xml.find_one(parent, "TABLE"))


def render(network: BayesNet, notes: note.Note) -> bytes:
    root = etree.Element("BIF", VERSION="0.3")
    body = xml.add(root, "NETWORK")
    xml.add(body, "NAME", (network.name or "").strip() or "unknown")
    _add_properties(body, description=network.description)
    for name, variable in network.variables.items():
        element = xml.add(body, "VARIABLE", TYPE="nature")
        xml.add(element, "NAME", name)
        for state in variable.states:
            xml.add(element, "OUTCOME", state)
        position = f"({join_numbers(variable.position or (), ', ')})"
        _add_properties(
            element, position=position, label=variable.label, description=variable.description
        )
    for name in network.variables:
        element = xml.add(body, "DEFINITION")
        xml.add(element, "FOR", name)
        for parent in network.parents(name):
            xml.add(element, "GIVEN", parent)
        xml.add(element, "TABLE", join_numbers(network.table(name).p.ravel().tolist()))
    _add_properties(body, pgmio="\n".join(notes.values()))
    return xml.document(root)


def _add_properties(parent: xml.Element, **values: str | None) -> None:
    for key, value in values.items():
        if value:
            xml.add(parent, "PROPERTY", f"{key} = {value}")


DIALECT = Dialect("xmlbif", parse, render, NAMES, NAMES, rewording=_REWORDING)
read, write = DIALECT.read, DIALECT.write
