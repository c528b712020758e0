"""Tables that a formula defines. `model/formulas` does the work, and is imported late."""

import json
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats, Ints
from pgmio.core.errors import ModelError, Notice
from pgmio.core.tabular import Frame
from pgmio.core.text import quote
from pgmio.model.checks import Faults
from pgmio.model.distributions.factors import Factor
from pgmio.model.distributions.full import build_table
from pgmio.model.distributions.protocol import Cpd, Family
from pgmio.model.distributions.table import Table
from pgmio.model.variable import Variable

if TYPE_CHECKING:
    from pgmio.model.formulas.tabulation import Tabulation

FOREIGN = re.compile(r"(dne|net|xdsl|cmpx): ")  # marks another program's text, kept as it is
_TOKEN = r"""'[^']*'|"[^"]*"|`((?:[^`]|``)+)`|(?<![\w.])([^\W\d]\w*+)(?!\s*\()"""
_MOST_PARAMETERS = 1 << 16


class Formula(Table):
    """A CPT or a utility that is written as a formula of its parents and the model's constants.

    Give one in a model's `tables`, where the variables that it names are by default the parents.
    The one that `table` then returns is a whole `Table`, whose numbers are worked out on demand.

    Parameters
    ----------
    text : str
        In the language of the manual's page on formulas.
    rows : mapping or array-like, optional
        A table to use in its place, until the formula's constants or bins change.

    Examples
    --------
    >>> from pgmio import BayesNet, Formula
    >>> model = BayesNet(
    ...     dict.fromkeys(["pump", "valve", "leak"], ["no", "yes"]),
    ...     {"pump": "Bernoulli(p)", "valve": [0.8, 0.2], "leak": Formula("pump or valve")},
    ...     constants={"p": 0.1},
    ... )
    >>> model.parents("leak"), model.table("leak")["no", "yes", "yes"]
    (('pump', 'valve'), 1.0)
    """

    title, key, version = "formula", "formula", 3
    is_utility = False
    constants: Mapping[str, float] = {}  # those that it names

    def __init__(self, text: str, *, rows: Any = None) -> None:
        faults = Faults()
        faults.text(text, "formula")
        faults.raise_any()
        self._text, self._rows, self._basis = text, rows, None

    @property
    def text(self) -> str:
        """The formula."""
        return self._text

    @property
    def has_rows(self) -> bool:
        """Whether a stored table gives its numbers."""
        return self._rows is not None

    @cached_property
    def tabulation(self) -> "Tabulation":
        from pgmio.model.formulas.tabulation import Tabulation

        if FOREIGN.match(self._text):
            message = (
                f"its rows no longer hold, and pgmio cannot evaluate {self._text[:300]!r}; "
                "give it a table or a formula"
            )
            raise ModelError([Notice("unknown-function", self._place(self.family), message)])
        return Tabulation(self._text, self.family, self.constants, self.is_utility)

    @cached_property
    def expanded(self) -> Floats:
        return self._rows if self.has_rows else self.tabulation.table

    def _place(self, family: Family) -> str:
        return f"{'utility' if self.is_utility else 'table'} {quote(family[-1].name)}"

    def named_parents(self, variables: Container[str]) -> Sequence[str]:
        return [name for name in names_in(self._text) if name in variables]

    def with_constants(self, constants: Mapping[str, float]) -> Self:
        own = {name: float(constants[name]) for name in names_in(self._text) if name in constants}
        return self._copy(self.family, constants=own, _others=constants)

    def bind(self, family: Family, faults: Faults) -> Self | None:
        by_name = (
            Table(self.family, self._rows, self._counts) if self.family and self.has_rows else None
        )
        is_moved = [*map(_names, family)] != [*map(_names, self.family)]
        if by_name is None or not is_moved or self.is_utility:
            return self._bound(
                family, self._text, None if is_moved and self.family else self._rows, faults
            )
        is_alike = {v.name: _coding(v) for v in family} == {v.name: _coding(v) for v in self.family}
        fresh = self._copy((), _basis=None, _counts=None)
        return fresh._bound(family, self._text, by_name if is_alike else None, faults)

    def moved_to(self, family: Family, faults: Faults) -> Self | None:
        old = self.family
        if [len(v.states) for v in old] != [len(v.states) for v in family] or all(
            _names(a) == _names(b) for a, b in zip(old, family, strict=True)
        ):
            return self._bound(family, self._text, self._rows, faults)
        try:
            text = self.tabulation.text_for(family)
        except ModelError:  # its stored rows stand, and its names cannot be told
            text = self._text
            if self.named_parents({a.name for a, b in zip(old, family, strict=True) if a != b}):
                events.warn("dropped", self._place(family), "its formula still has the old names")
        return self._bound(family, text, self._rows, faults)

    def _bound(self, family: Family, text: str, rows: Any, faults: Faults) -> Self | None:
        basis, known = (self.constants, [*map(_coding, family)]), len(faults)
        is_same = basis == self._basis
        if self.has_rows and self.family and (rows is None or not is_same):
            events.note(
                "recomputed", self._place(family), "its rows were worked out from its formula"
            )
            rows = None
        bound = self._copy(family, _text=text, _rows=None, _basis=basis)
        if rows is not None:
            return bound._with_rows(rows, faults)
        bound._counts = None
        if is_same and not self.has_rows and [*map(_names, family)] == [*map(_names, self.family)]:
            return bound
        vars(bound).pop("tabulation", None)
        try:
            bound.constants = vars(self).get("_others", {})  # for suggestions
            bound.tabulation.check()
        except ModelError as error:
            faults.extend(error.faults)
        bound.constants = self.constants
        return bound if len(faults) == known else None

    def _with_rows(self, rows: Any, faults: Faults) -> Self | None:
        vars(self).pop("tabulation", None)
        if self.is_utility:
            self._rows = rows
            return self
        table = build_table(self.family[-1], self.family[:-1], rows, self._counts, faults)
        if table is not None:
            self._rows, self._counts = table.p, table.counts
        return None if table is None else self

    def beside(self, rows: Any, counts: Any = None) -> Self:
        """The same text with these rows, for the family that it is next bound to."""
        fresh = type(self)(self._text, rows=rows)
        fresh._counts = counts
        return fresh

    def with_row(self, rows: Floats, counts: Floats | None) -> Self | None:
        return self.beside(rows, counts) if self.has_rows else None

    def select_states(self, axis: int, sources: Sequence[int], new: Variable) -> Self | None:
        """It stays a formula if it only names a parent's states, and those remain."""
        old = self.family[axis]
        is_plain = old.cuts is None and old.values is None and axis < len(self.parents)
        if self.has_rows or not is_plain or re.search("[<>]|index|min|max", self._text):
            return None
        kept = type(self)(self._text).with_constants(self.constants)
        return kept.bind((*self.family[:axis], new, *self.family[axis + 1 :]), Faults())

    @property
    def is_deferred(self) -> bool:
        return not self.has_rows and self.tabulation.is_wide

    @property
    def is_deterministic(self) -> bool:
        return super().is_deterministic if self.has_rows else self.tabulation.is_deterministic

    def rows_at(self, given: Mapping[int, Ints], count: int) -> Floats:
        return self.tabulation.rows(given, count)

    def factors(self) -> list[Factor]:
        # A gate's logic is no parameter.
        if self.has_rows or (
            self.tabulation.is_random and self.tabulation.cells <= _MOST_PARAMETERS
        ):
            return super().factors()
        return self.compact_factors(range(len(self.family)))

    def compact_factors(self, ranks: Sequence[int]) -> list[Factor]:
        found = None if self.has_rows else self.tabulation.small_factors(ranks)
        return found or [Factor(tuple(range(len(self.family))), self.expanded)]

    def parameter_rows(self) -> Iterator[Floats]:
        states = len(self.variable.states)
        yield self.expanded.reshape(-1, states) if self.has_rows else np.zeros((0, states))

    def free_parameters(self) -> int:
        if self.has_rows:
            return super().free_parameters()
        return len(self.constants) + sum(t.op == "number" for t in self.tabulation.syntax.walk())

    def is_same(self, other: Cpd) -> bool:
        is_twin = isinstance(other, Formula) and not (self.has_rows or other.has_rows)
        if is_twin and signature(self) == signature(other):  # type: ignore[arg-type]
            return True
        return super().is_same(other)

    def entry(self) -> dict[str, Any]:
        stored = {"hash": signature(self), **super().entry()} if self.has_rows else {}
        return {self.key: self._text, **stored}

    @classmethod
    def from_entry(cls, entry: Any, variable: Variable, faults: Faults) -> Self:
        return cls(entry)

    def _at(self, at: tuple[int, ...]) -> Any:
        if self.has_rows or self.tabulation.cells <= _MOST_PARAMETERS or not at:
            return super()._at(at)
        given = {axis: np.array([state]) for axis, state in enumerate(at[: len(self.parents)])}
        return Table(self.family[len(given) :], self.rows_at(given, 1)[0], None)._at(
            at[len(given) :]
        )

    def _frame(self, limit: int | None) -> Frame:
        if limit is not None and not self.has_rows and self.tabulation.cells > _MOST_PARAMETERS:
            return Frame(f"{self.variable.name} = {self._text}", 0, [], [])
        found = super()._frame(limit)
        return found._replace(title=f"{found.title} = {self._text}")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Formula) and not (self.family or other.family):
            return self._text == other._text and np.array_equal(self._rows, other._rows)
        return super().__eq__(other)

    def __repr__(self) -> str:
        return (
            super().__repr__()
            if self.family and not self.is_utility
            else f"Formula({self._text!r})"
        )


class UtilityFormula(Formula):
    """Its family ends in a variable of one state, whose "probability" is the utility."""

    is_utility = True


def formulas_of(model: Any) -> dict[str, Formula]:
    """Those of a model's tables and utilities."""
    found = {**model.tables, **{name: term.formula for name, term in model.utilities.items()}}
    return {name: table for name, table in found.items() if isinstance(table, Formula)}


def names_in(text: str) -> list[str]:
    found = re.finditer(_TOKEN, text)
    return [*dict.fromkeys(m[2] or m[1].replace("``", "`") for m in found if m[1] or m[2])]


def with_names(text: str, names: Mapping[str, str]) -> str:
    from pgmio.model.formulas.terms import name_text

    def renamed(found: re.Match[str]) -> str:
        name = found[2] or (found[1] or "").replace("``", "`")
        return found[0] if names.get(name, name) == name else name_text(names[name])

    return re.sub(_TOKEN, renamed, text)


def _names(variable: Variable) -> tuple[str, tuple[str, ...]]:
    return variable.name, variable.states


def _coding(variable: Variable) -> list[Any]:
    """All but names that a formula's rows depend on."""
    fields = variable.cuts, variable.range, variable.values
    numbers = [x and [n if n is None else float(n) for n in x] for x in fields]
    return [len(variable.states), *numbers, variable.closed, variable.missing is not None]


def signature(formula: Formula, family: Family = ()) -> str:
    """A hash of the text, its constants and its bins. Saved documents hold it, so it is fixed."""
    import hashlib

    codings = [[*_coding(member), member.states] for member in family or formula.family]
    text = json.dumps([formula.text, sorted(formula.constants.items()), codings])
    return hashlib.sha256(text.encode()).hexdigest()[:12]
