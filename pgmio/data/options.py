"""The options for reading a table and for turning its columns into variables.

Field names are keywords of `pgmio.learn` and, with dashes, flags of the command line. An option
that can differ by column is held as a mapping from column names, with `EVERY` for all the rest.
"""

import codecs
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from pgmio.core.errors import OptionError
from pgmio.core.options import Check, Options, one_of, refuse, whole_number
from pgmio.core.text import listing
from pgmio.model.variable import state_name

EVERY = "*"
BINNINGS = ("frequency", "width", "mdl")
MISSING = ("unobserved", "state")
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
GUESSED_SEPARATORS = "\t;|,"  # of two that fit equally well, the earlier is rarer inside a cell
DECIMAL_MARKS = {"point": ".", "comma": ","}
# The reading options that only some kinds of table take.
LAYOUT_OPTIONS = ("header", "skip_rows", "skip_footer", "comment", "empty_rows")
FILE_OPTIONS = ("separator", "quote", "encoding", "sheet", *LAYOUT_OPTIONS)


class _Options(Options):
    def given(self) -> dict[str, Any]:
        """Fit for JSON and for use as keywords."""
        return {name: _plain(value) for name, value in super().given().items()}


@dataclass(frozen=True)
class ReadOptions(_Options):
    """How to read a table, whether to learn from it or to use a model on it. None is a guess.

    separator, quote, encoding, decimal: how a text file is written.
    header: whether the first row names the columns.
    skip_rows, skip_footer: how many lines stand above the table, and how many rows below it.
    comment: lines that begin with this text are not rows; "" for no such lines.
    empty_rows: whether a row of empty cells is a case.
    sheet: a workbook's sheet, by name or by number from 1.
    na: more spellings of an empty cell: a value, a list, or either for each column.
    usual_na: whether "NA", "?", "null" and their kin are empty cells.
    weights: the column that says how many cases each row stands for.
    fold_case: whether values that differ only in case are one state.
    """

    separator: str | None = None
    quote: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    comment: str | None = None
    empty_rows: bool | None = None
    sheet: str | int | None = None
    na: Any = None
    usual_na: bool = True
    weights: str | None = None
    fold_case: bool = False

    def __post_init__(self) -> None:
        self._check(
            separator=_separator,
            quote=_quote_mark,
            encoding=_encoding,
            decimal=_decimal,
            header=_flag,
            skip_rows=whole_number(0),
            skip_footer=whole_number(0),
            comment=_name,
            empty_rows=_flag,
            sheet=_name,
            na=_per_column(_names),
            usual_na=_flag,
            weights=_name,
            fold_case=_flag,
        )
        if self.separator is not None and self.separator == self.quote:
            refuse("other than the separator", self.quote, "--quote")


@dataclass(frozen=True)
class ColumnOptions(_Options):
    """How columns become variables. None leaves the choice to pgmio.

    keep: columns to use although they look like identifiers, dates or free text.
    drop: columns to leave out.
    categorical: columns whose numbers are states, never binned; True or "*" for all.
    states: for each column named, its states in order.
    bins, binning: how many bins, and by "frequency", "width" or "mdl"; for all, or by column.
    cuts: for each column named, the numbers between its bins.
    missing: whether an empty cell is "unobserved" or a "state"; for all, or by column.
    """

    keep: Any = ()
    drop: Any = ()
    categorical: Any = ()
    states: Any = None
    bins: Any = None
    binning: Any = None
    cuts: Any = None
    missing: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.categorical, bool):
            object.__setattr__(self, "categorical", EVERY if self.categorical else ())
        for name in ("keep", "drop", "categorical"):
            if getattr(self, name) is None:
                object.__setattr__(self, name, ())
        self._check(
            keep=_names,
            drop=_names,
            categorical=_names,
            states=_per_column(_states, named=True),
            bins=_per_column(whole_number(2)),
            binning=_per_column(one_of(BINNINGS)),
            cuts=_per_column(_cuts, named=True),
            missing=_per_column(one_of(MISSING)),
        )
        as_numbers = ("bins", "binning", "cuts")
        self._exclude(("drop",), ("keep", "categorical", "states", *as_numbers))
        self._exclude(("categorical", "states"), as_numbers)
        self._exclude(("cuts",), ("bins", "binning"))

    def _exclude(self, these: Iterable[str], those: Iterable[str]) -> None:
        for one, other in ((one, other) for one in these for other in those):
            both = set(getattr(self, one) or ()) & set(getattr(self, other) or ()) - {EVERY}
            if both:
                message = f"--{one} and --{other} both name {listing(sorted(both))}; choose one"
                raise OptionError(message)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        if list(value) == [EVERY]:
            return _plain(value[EVERY])
        return {key: _plain(item) for key, item in value.items()}
    return list(value) if isinstance(value, tuple) else value


def _per_column(check: Check, named: bool = False) -> Check:
    def checked(value: Any, flag: str) -> dict[str, Any] | None:
        if not isinstance(value, Mapping):
            if named:
                refuse("a mapping from a column's name to a list", value, flag)
            value = {EVERY: value}
        return {_name(column, flag): check(item, flag) for column, item in value.items()} or None

    return checked


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _name(value: object, flag: str) -> str:
    if value is None or _is_collection(value):
        refuse("a name", value, flag)
    return state_name(value)


def _names(value: Any, flag: str) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        refuse("a name or a list", value, flag)
    names = [_name(item, flag) for item in (value if _is_collection(value) else [value])]
    return tuple(sorted(names) if isinstance(value, set | frozenset) else names)


def _states(value: Any, flag: str) -> tuple[str, ...]:
    states = _names(value, flag)
    if not states or "" in states or len(set(states)) < len(states):
        refuse("a list of different, non-empty states", value, flag)
    return states


def _cuts(value: Any, flag: str) -> tuple[float, ...]:
    try:
        cuts = tuple(map(float, _names(value, flag)))
    except ValueError:
        refuse("numbers", value, flag)
    if not all(map(math.isfinite, cuts)) or any(a >= b for a, b in pairwise(cuts)):
        refuse("finite and strictly ascending", value, flag)
    return cuts


def _flag(value: object, flag: str) -> bool:
    # Not 0 or 1, because `header=0` means the opposite in pandas.
    if isinstance(value, str) or state_name(value) not in ("true", "false"):
        refuse("True or False", value, flag)
    return bool(value)


def _separator(value: object, flag: str) -> str:
    mark = {**SEPARATORS, "\\t": "\t"}.get(str(value).lower(), str(value))
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '\r\n"\0':
        refuse(f"one ASCII sign, or one of {listing(SEPARATORS)}", value, flag)
    return mark


def _quote_mark(value: object, flag: str) -> str:
    if value not in ('"', "'", "", "none"):
        refuse('a double or a single quote, or "none"', value, flag)
    return "" if value == "none" else str(value)


def _decimal(value: object, flag: str) -> str:
    mark = DECIMAL_MARKS.get(str(value).lower(), str(value))
    if mark not in DECIMAL_MARKS.values():
        refuse('"." or ","', value, flag)
    return mark


def _encoding(value: object, flag: str) -> str:
    try:
        "a".encode(str(value))
    except (LookupError, ValueError):
        refuse('an encoding such as "utf-8", "cp1252" or "shift-jis"', value, flag)
    return codecs.lookup(str(value)).name
