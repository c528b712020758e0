"""Adapts a network to another program's format: names, states, positions and pgmio's note."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pgmio.converters import note, registry
from pgmio.converters.draft import Draft
from pgmio.converters.model_conversion import as_network
from pgmio.converters.names import Naming, make_unique
from pgmio.core import events
from pgmio.core.text import listing, number_text, quote
from pgmio.model import BayesNet, Model, Table, Variable
from pgmio.model.base import details_of
from pgmio.model.table import table_shape
from pgmio.model.variable import index_of

_MARGIN = 60
_FARTHEST = 10**9  # editors keep positions in 32-bit integers
_UNDONE = "(undone when pgmio reads the file)"


class Dialect(NamedTuple):
    """How a format is read and written. Its `read` and `write` are the module's.

    parse: the file as other programs see it, and the lines of pgmio's note.
    render: the file for a network that is legal in this format, with the note.
    rewording: patterns in labels and descriptions that break other readers, and replacements.
    """

    format: str
    parse: Callable[[bytes], Draft]
    render: Callable[[BayesNet, note.Note], bytes]
    variables: Naming
    states: Naming
    two_states: bool = False
    parents_first: bool = False
    lays_out: bool = True
    rewording: Mapping[str, str] = {}

    def read(self, data: bytes) -> BayesNet:
        draft = self.parse(data)
        return note.restore(draft.finish(), draft.note)

    def write(self, model: Model) -> bytes:
        network = as_network(model)
        ids = dict(zip(network.variables, self.variables.apply([*network.variables]), strict=True))
        written = self._adapt_network(network, ids)
        # A round trip of the variables alone shows what the format changes in their fields.
        uniform = {v.name: [1 / len(v.states)] * len(v.states) for v in written.variables.values()}
        outline = BayesNet(written.variables, uniform, **details_of(written))
        with events.collecting():
            seen = self.parse(self.render(outline, {})).finish()
        return self.render(written, note.make(network, written, seen, ids))

    def _adapt_network(self, network: BayesNet, ids: Mapping[str, str]) -> BayesNet:
        format = registry.get_format(self.format, writing=True)
        places = _assign_positions(network, self.lays_out) if "position" in format.holds else {}
        order = network.topological_order if self.parents_first else network.variables
        variables = {
            name: self._adapt_variable(network.variables[name], ids[name], places.get(name))
            for name in order
        }
        for name, variable in network.variables.items():
            _report_changes(variable, variables[name], format.title)
        self._report_rewording(network, format)
        tables, counts = {}, {}
        for name, variable in variables.items():
            shape = table_shape(variable, [variables[parent] for parent in network.parents(name)])
            tables[ids[name]], cases = _pad_cpt(network.table(name), shape)
            counts[ids[name]] = cases if "counts" in format.holds else None
        parents = {ids[name]: [ids[parent] for parent in network.parents(name)] for name in ids}
        return BayesNet(
            variables.values(),
            tables,
            parents=parents,
            counts=counts,
            name=self._reword_text(network.name),
            description=self._reword_text(network.description),
        )

    def _reword_text(self, text: str | None) -> str | None:
        for pattern, replacement in self.rewording.items():
            text = text and re.sub(pattern, replacement, text)
        return text

    def _report_rewording(self, network: BayesNet, format: registry.Format) -> None:
        keys = [key for key in ("label", "description") if key in format.holds]
        texts = [("the model", network.name)]
        texts += [("the model", network.description)] * ("description" in keys)
        for name, variable in network.variables.items():
            texts += [(f"variable {quote(name)}", getattr(variable, key)) for key in keys]
        for where, text in texts:
            matches = (re.search(pattern, text or "") for pattern in self.rewording)
            if found := [match[0].strip() for match in matches if match]:
                message = f"respelled {listing(found)} in its text, for readers of {format.title}"
                events.warn("reworded", where, f"{message} {_UNDONE}")

    def _adapt_variable(self, variable: Variable, name: str, position: Any) -> Variable:
        states = self.states.apply(variable.states)
        # A name that had to change is still shown to people, as the label.
        label = variable.label or (None if name == variable.name else variable.name)
        shown = {
            "label": self._reword_text(label),
            "description": self._reword_text(variable.description),
            "position": position,
        }
        if self.two_states and len(states) == 1:
            return Variable(name, [*states, make_unique("impossible", states)], **shown)
        labels = variable.state_labels or (
            None if tuple(states) == variable.states else variable.states
        )
        binned = variable.cuts is not None and variable.missing is None
        bins: dict[str, Any] = {"cuts": variable.cuts, "range": variable.range} if binned else {}
        return Variable(name, states, state_labels=labels, values=variable.values, **bins, **shown)


def _pad_cpt(table: Table, shape: tuple[int, ...]) -> tuple[Any, Any]:
    """A CPT and its counts, padded to `shape` with states of probability zero."""
    p, counts = table.p, table.counts
    if p.shape != shape:
        p = np.zeros(shape)
        p[..., : table.p.shape[-1]] = table.p
    if counts is None or np.isnan(counts).any():
        return p, None
    return p, np.broadcast_to(counts, shape[:-1])


def _assign_positions(network: BayesNet, lay_out: bool) -> dict[str, tuple[int, int]]:
    """Integer canvas positions. Variables without a position go below those that have one."""
    places = {name: v.position for name, v in network.variables.items() if v.position is not None}
    if lay_out and len(places) < len(network.variables):
        from pgmio.report.layout import positions

        below = max((y + _MARGIN for _, y in places.values()), default=0)
        places = {name: (x, y + below) for name, (x, y) in positions(network).items()} | places
    clipped = np.clip(np.reshape([*places.values()], (-1, 2)), -_FARTHEST, _FARTHEST)
    least = clipped.min(axis=0, initial=0)
    whole = np.rint(clipped + np.where(least < 0, _MARGIN - least, 0)).astype(int).tolist()
    return {name: (x, y) for name, (x, y) in zip(places, whole, strict=True)}


def _report_changes(old: Variable, new: Variable, title: str) -> None:
    where = f"variable {quote(old.name)}"
    pairs = zip(old.states, new.states, strict=False)
    states = [f"{quote(before)} to {quote(after)}" for before, after in pairs if before != after]
    changes = [f"to {quote(new.name)}"] * (old.name != new.name)
    if states:
        changes.append(f"the state{'s' * (len(states) > 1)} {', '.join(states)}")
    if changes:
        events.warn("renamed", where, f"renamed {', and '.join(changes)} {_UNDONE}")
    if len(old.states) < len(new.states):
        message = f"readers of {title} need two states, so it got a second of probability 0"
        events.warn("expanded", where, f"{message} {_UNDONE}")


def join_numbers(numbers: Iterable[float], separator: str = " ") -> str:
    """Numbers in the shortest form that reads back exactly."""
    return separator.join(map(number_text, numbers))


def bounds(variable: Variable, infinity: str) -> list[str]:
    """The ends of a binned variable's intervals, as text."""
    low, high = index_of(variable).bounds
    ends = (low, *(variable.cuts or ()), high)
    return [number_text(x) if math.isfinite(x) else "-" * (x < 0) + infinity for x in ends]


def text_file(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
