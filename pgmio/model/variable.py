"""A discrete variable, and how a user's value finds its state."""

import dataclasses
import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from functools import cached_property
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np

from pgmio.core.errors import UnknownNameError
from pgmio.core.text import number_text, quote, shortest, unknown
from pgmio.model.checks import Faults, is_list
from pgmio.model.frozen import thaw

_NUMBER = re.compile(r"\s*[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)\s*", re.I | re.ASCII)


def state_name(value: object) -> str:
    """The text that stands for a value: 7, 7.0 and "7" are all "7", and True is "true"."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, np.floating):
        return number_text(float(str(value)))  # by way of text, so that float32 0.1 is "0.1"
    return number_text(float(value)) if isinstance(value, Real) else str(value)


def _exact_number(text: str) -> Decimal | None:
    """Decimal rather than float, so that two long numeric codes never pass for each other."""
    try:
        return Decimal(text) if _NUMBER.fullmatch(text) else None
    except InvalidOperation:
        return None


@dataclasses.dataclass(frozen=True, init=False, repr=False)
class Variable:
    """A variable and its states, for example `Variable("heat", ["cool", "hot"], cuts=[24])`.

    cuts: ascending numbers; x is in state i when `cuts[i-1] <= x < cuts[i]`.
    range: `(low, high)` for the numbers that the bins hold, None where unbounded.
    values: a number for each state.
    missing: the name of the last state, if that state stands for an empty cell.
    latent: whether the variable is never observed in data.
    label, state_labels, description, position, meta: for people and editors.
    """

    name: str
    states: tuple[str, ...]
    cuts: tuple[float, ...] | None
    range: tuple[float | None, float | None] | None
    values: tuple[float, ...] | None
    missing: str | None
    latent: bool
    label: str | None
    state_labels: tuple[str, ...] | None
    description: str | None
    position: tuple[float, float] | None
    meta: Mapping[str, Any] | None = dataclasses.field(hash=False)

    def __init__(
        self,
        name: str,
        states: Iterable[object],
        *,
        cuts: Iterable[float] | None = None,
        range: Sequence[float | None] | None = None,
        values: Iterable[float] | None = None,
        missing: str | None = None,
        latent: bool = False,
        label: str | None = None,
        state_labels: Iterable[str] | None = None,
        description: str | None = None,
        position: Iterable[float] | None = None,
        meta: Mapping[str, Any] | None = None,
    ) -> None:
        faults, where = Faults(), f"variable {quote(name)}"
        faults.name(name, where)
        names = _checked_states(states, missing, faults, where)
        if cuts is not None:
            cuts = _checked_cuts(cuts, len(names) - (missing is not None), faults, where)
        if range is not None and cuts is None:
            faults.add("bad-range", f"{where}, range", "bounds the bins, so it needs `cuts`")
        elif range is not None:
            range = _checked_range(range, tuple(cuts or ()), faults, f"{where}, range")
        if values is not None:
            values = faults.numbers(values, f"{where}, values", len(names))
        if state_labels is not None:
            state_labels = _checked_labels(state_labels, len(names), faults, where)
        if position is not None:
            position = faults.numbers(position, f"{where}, position", 2)
        if meta is not None:
            meta = faults.json_object(meta, f"{where}, meta")
        for key, text in (("label", label), ("description", description)):
            if text is not None:
                faults.text(text, f"{where}, {key}")
        faults.raise_any()
        vars(self).update(
            name=name,
            states=names,
            cuts=cuts,
            range=range,
            values=values,
            missing=missing,
            latent=bool(latent),
            label=label,
            state_labels=state_labels,
            description=description,
            position=position,
            meta=meta,
        )

    def replace(self, **changes: Any) -> "Variable":
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    def to_dict(self) -> dict[str, Any]:
        """The variable as it stands in a document."""
        entry: dict[str, Any] = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, tuple):
                entry[field.name] = [shortest(x) if isinstance(x, float) else x for x in value]
            elif value is not None and value is not False:
                entry[field.name] = thaw(value)
        return entry

    def index(self, value: object) -> int:
        """The position of the state that `value` means as evidence, or an error."""
        found = find_state(self, value)
        if found is not None:
            return found
        where = f"variable {quote(self.name)}"
        if self.range is not None and _exact_number(state_name(value)) is not None:
            low, high = ("" if x is None else number_text(x) for x in self.range)
            message = f"{state_name(value)} is outside the range {low}..{high}"
            raise UnknownNameError(message, where, "out-of-range")
        error = unknown("state", value, self.states, where)
        if self.cuts is not None:
            error.message += " (a number works too)"
        raise error

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {state: i for i, state in enumerate(self.states)}

    @cached_property
    def _by_number(self) -> dict[Decimal | None, int | None]:
        """States by the number that they are named for, or else given in `values`."""
        found: dict[Decimal | None, int | None] = {}
        measured = len(self.states) - (self.missing is not None)
        values = () if self.cuts is not None else (self.values or ())[:measured]
        for texts in (map(number_text, values), self.states):
            own: dict[Decimal | None, int | None] = {}
            for i, number in enumerate(map(_exact_number, texts)):
                own[number] = None if number in own else i  # "1" beside "01" is ambiguous
            found.update(own)
        return found

    def __repr__(self) -> str:
        name, states, *others = self.to_dict().items()
        keywords = "".join(f", {key}={value!r}" for key, value in others)
        return f"Variable({name[1]!r}, {states[1]!r}{keywords})"


def find_state(variable: Variable, value: object) -> int | None:
    """The state of exactly this name, else a numerically equal one, else the bin that holds it.

    A number is never taken for a position. True and False find a state so named in any case.
    """
    text = value if type(value) is str else state_name(value)
    if text in variable._by_name:
        return variable._by_name[text]
    if isinstance(value, bool | np.bool_):
        alike = [i for i, state in enumerate(variable.states) if state.lower() == text]
        return alike[0] if len(alike) == 1 else variable._by_number.get(Decimal(int(value)))
    number = _exact_number(text)
    if number is None:
        return None
    if number in variable._by_number:
        return variable._by_number[number]
    low, high = bounds_of(variable)
    if variable.cuts is not None and low <= float(number) <= high:
        return bisect_right(variable.cuts, float(number))
    return None


def bounds_of(variable: Variable) -> tuple[float, float]:
    """`range`, with infinities for what it leaves open."""
    low, high = variable.range or (None, None)
    return -math.inf if low is None else low, math.inf if high is None else high


def _checked_states(states: Any, missing: object, faults: Faults, where: str) -> tuple[str, ...]:
    names = tuple(s if type(s) is str else state_name(s) for s in states) if is_list(states) else ()
    if not names:
        faults.add("no-states", where, f"needs a list of at least one state, not {quote(states)}")
    for name in names:
        faults.name(name, f"{where}, states")
    if len(set(names)) < len(names):
        faults.distinct(names, "state", where)
    if missing is not None and names and missing != names[-1]:
        message = f"must name the last state, {quote(names[-1])}, not {quote(missing)}"
        faults.add("bad-missing", f"{where}, missing", message)
    return names


def _checked_cuts(cuts: object, bins: int, faults: Faults, where: str) -> tuple[float, ...]:
    numbers = faults.numbers(cuts, f"{where}, cuts", bins - 1)
    if any(a >= b for a, b in pairwise(numbers)):
        faults.add("bad-cuts", f"{where}, cuts", f"must be strictly ascending: {quote(cuts)}")
    return numbers


def _checked_range(
    pair: Any, cuts: tuple[float, ...], faults: Faults, where: str
) -> tuple[float | None, ...]:
    ends = list(pair) if is_list(pair) else []
    if len(ends) != 2:
        faults.add("bad-range", where, f"must be [low, high], not {quote(pair)}")
        return ()
    low, high = (() if end is None else faults.numbers([end], where) for end in ends)
    if any(a > b for a, b in pairwise((*low, *sorted(cuts), *high))) or (low and low == high):
        faults.add("bad-range", where, f"must ascend and hold every cut: {quote(pair)}")
    return (low[0] if low else None, high[0] if high else None)


def _checked_labels(labels: Any, count: int, faults: Faults, where: str) -> tuple[str, ...]:
    texts, where = tuple(labels) if is_list(labels) else (), f"{where}, state_labels"
    if len(texts) != count:
        faults.add("wrong-length", where, f"has {len(texts)} labels for {count} states")
    for text in texts:
        faults.text(text, where)
    return texts
