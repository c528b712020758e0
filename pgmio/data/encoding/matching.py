"""Finding a model's variables among a table's columns, and its states among a column's cells."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pgmio.core import events
from pgmio.core.arrays import Ints
from pgmio.core.text import plural, quote, unknown
from pgmio.data import cells
from pgmio.data.dataset import UNOBSERVED
from pgmio.data.formulas import unprotect
from pgmio.data.options import EVERY, ReadOptions
from pgmio.model import Variable
from pgmio.model.variable import bounds_of, find_state

NO_STATE = -2  # a cell that holds something, but not one of the variable's states
NA_KEY = "na"  # in a binned variable's `meta`: the numbers that mean "no reading"
UNIT_KEY = "unit"  # and the unit that may be typed beside a number

_REMEMBERED = 10_000
_SHOWN = 3
_FEW_CUTS = 32


def match_names(wanted: Iterable[str], names: Sequence[str]) -> dict[str, int]:
    """The position of each wanted name: exactly, or else by a loose match that is unique."""
    exact = {name: i for i, name in enumerate(names)}
    wanted = list(dict.fromkeys(wanted))
    found = {name: exact[name] for name in wanted if name in exact}
    if len(found) in (len(wanted), len(names)):
        return found
    for shared in (cells.tidy, cells.loose_name):  # a table's names have been tidied
        used = set(found.values())
        free = _grouped((name for name in names if exact[name] not in used), shared)
        for key, group in _grouped((n for n in wanted if n not in found), shared).items():
            if len(group) == 1 and len(free.get(key, ())) == 1:
                found[group[0]] = exact[free[key][0]]
    return found


def find_column(name: str, names: Sequence[str], flag: str) -> int:
    """The position of the column that an option names."""
    found = match_names([name], names)
    if not found:
        raise unknown("column", name, names, flag)
    return found[name]


def warn_of_loose_names(found: dict[str, int], names: Sequence[str]) -> None:
    pairs = [
        f"{quote(names[i])} as {quote(name)}"
        for name, i in found.items()
        if names[i] not in (name, cells.tidy(name))
    ]
    if pairs:
        events.warn("loose-column", "", f"read the column {_some(pairs)}")


def blanks_by_column(read: ReadOptions, names: Sequence[str]) -> list[cells.Blanks]:
    given = dict(read.na or {})
    every = given.pop(EVERY, ())
    blanks = [cells.Blanks(every, read.usual_na)] * len(names)
    for name, spellings in given.items():
        blanks[find_column(name, names, "--na")] = cells.Blanks(every + spellings, read.usual_na)
    return blanks


def bin_of(values: NDArray[Any], cuts: Sequence[float] | NDArray[Any]) -> Ints:
    """The bin that holds each number. That of NaN is arbitrary."""
    if len(cuts) > _FEW_CUTS:
        return np.searchsorted(cuts, values, side="right")
    bins = np.zeros(len(values), np.int8)
    for cut in cuts:  # several times quicker than a search, whose branches cannot be predicted
        bins += (values >= cut).view(np.int8)
    return bins


class Findings(NamedTuple):
    """What did not match exactly in part of a column, to be reported with the rest."""

    unseen_cells: int
    unseen: dict[str, int]
    loose: dict[str, str]


class StateFinder:
    """Gives the code of a cell's text for one variable, and keeps count of what found no state."""

    def __init__(self, variable: Variable, blanks: cells.Blanks, fold_case: bool) -> None:
        self.variable = variable
        self.blanks = blanks
        self.empty = UNOBSERVED if variable.missing is None else len(variable.states) - 1
        self.unseen_cells = 0
        self._fold_case = fold_case
        self._unseen: dict[str, int] = {}
        self._loose: dict[str, str] = {}
        self._known: dict[tuple[str, str], int] = {}
        self._by_name = {state: i for i, state in enumerate(variable.states)}
        stored = variable.meta.get(NA_KEY) if variable.meta else None
        if isinstance(stored, tuple | list):
            self.blanks = cells.Blanks([*blanks.texts, *map(str, stored)], blanks.usual)
        # Whether a number's code follows from the cuts, because no state is named for one.
        self.by_cuts_alone = variable.cuts is not None and all(
            ".." in state or math.isnan(cells.number(state)) for state in variable.states
        )

    def codes(self, texts: pa.Array, decimal: str) -> Ints:
        """The code of each text, then that of a null."""
        if not self.by_cuts_alone:
            found = [self.code(text, decimal) for text in texts.to_pylist()]
            return np.array([*found, self.empty], np.int32)
        values = cells.numbers(texts, decimal)
        codes = np.append(bin_of(values, self.variable.cuts or ()), self.empty).astype(np.int32)
        rest = np.flatnonzero(~self.is_binned(values))
        codes[rest] = [self.code(text, decimal) for text in texts.take(rest).to_pylist()]
        return codes

    def is_binned(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        low, high = bounds_of(self.variable)
        inside = (values >= low) & (values <= high)
        return inside & ~np.isin(values, self.blanks.numbers) if self.blanks.numbers else inside

    def code(self, text: str, decimal: str = ".") -> int:
        code = None if self.blanks.texts else self._by_name.get(text)
        if code is None:
            code = self._known.get((text, decimal)) if text else self.empty
        if code is None:
            code = self._find(text, decimal)
            if len(self._known) < _REMEMBERED:
                self._known[text, decimal] = code
        return code

    def _find(self, raw: str, decimal: str) -> int:
        variable, text = self.variable, cells.tidy(raw)
        if self.blanks.is_given(text, decimal):
            return self.empty
        for name in (raw, text, unprotect(text)):
            if name in self._by_name:
                return self._by_name[name]
        if self.blanks.is_usual(text):
            return self.empty
        bare, unit = cells.split_unit(text)
        if unit and variable.meta and unit == variable.meta.get(UNIT_KEY):
            return self._find(bare, decimal)
        value = cells.number(text, decimal)
        if not math.isnan(value):
            found = find_state(variable, cells.number_name(text, value))
            if found is not None:
                return found
        if self.blanks.usual and cells.is_placeholder(text) and self._is_numeric:
            return self.empty
        return self._find_loosely(text)

    def _find_loosely(self, text: str) -> int:
        key = cells.loose_value(text)
        alike = self._by_loose_name.get(key, [])
        if not alike and key in cells.TRUTHS:
            truth = cells.TRUTHS[key]
            words = [word for word, meaning in cells.TRUTHS.items() if meaning == truth]
            if set(self.variable.states) <= {"0", "1", self.variable.missing}:
                words.append(str(int(truth)))
            alike = [state for word in words for state in self._by_loose_name.get(word, [])]
        if len(alike) != 1:
            return NO_STATE
        if key not in cells.TRUTHS and not self._fold_case and cells.tidy(alike[0]) != text:
            self._loose[text] = alike[0]
        return self._by_name[alike[0]]

    @cached_property
    def _by_loose_name(self) -> dict[str, list[str]]:
        return _grouped(self.variable.states, lambda state: cells.loose_value(cells.tidy(state)))

    @cached_property
    def _is_numeric(self) -> bool:
        states = (state for state in self.variable.states if state != self.variable.missing)
        return self.variable.cuts is not None or not any(map(math.isnan, map(cells.number, states)))

    def apply(
        self, texts: pa.Array, index: Ints, decimal: str, repeats: Ints | None = None
    ) -> Ints:
        """The codes of a column that `arrays.distinct` gave. What is no state is unobserved."""
        codes = self.codes(texts, decimal)
        strange = np.flatnonzero(codes == NO_STATE)
        if len(strange):
            counts = np.bincount(index.astype(np.intp), repeats, len(codes))[strange]
            self.unseen_cells += int(counts.sum())
            most = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _REMEMBERED)]
            for text, count in zip(
                texts.take(strange[most]).to_pylist(), counts[most], strict=True
            ):
                self._remember(text, int(count))
            codes[strange] = UNOBSERVED
        return codes.take(index)

    def _remember(self, text: str, count: int) -> None:
        if text in self._unseen or len(self._unseen) < _REMEMBERED:
            self._unseen[text] = self._unseen.get(text, 0) + count

    def findings(self) -> Findings | None:
        found = Findings(self.unseen_cells, self._unseen, self._loose)
        return found if any(found) else None

    def absorb(self, other: Findings) -> None:
        self.unseen_cells += other.unseen_cells
        self._loose |= other.loose
        for text, count in other.unseen.items():
            self._remember(text, count)

    def report(self, column: str) -> None:
        if not (self._loose or self.unseen_cells):
            return
        where = f"column {quote(column)}"
        if self._loose:
            pairs = [f"{quote(text)} as {quote(state)}" for text, state in self._loose.items()]
            events.warn("loose-state", where, f"read {_some(pairs)}")
        if self.unseen_cells:
            message = f"the model has no state for {counted(self._unseen)}; taken as unobserved"
            events.warn("unseen-value", where, message)


def counted(values: dict[str, int]) -> str:
    """The commonest values, each with its number of cells."""
    common = Counter(values).most_common()
    return _some([f"{quote(text)} ({plural(count, 'cell')})" for text, count in common])


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _SHOWN:,} more" if len(items) > _SHOWN else ""
    return ", ".join(items[:_SHOWN]) + more


def _grouped(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return dict(groups)
