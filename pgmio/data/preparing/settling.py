"""Turning one column into a variable: its states or bins, and what an empty cell means."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgmio.core import events, limits
from pgmio.core.arrays import Floats, Ints
from pgmio.core.errors import DataError, OptionError
from pgmio.core.text import listing, quote, shortest
from pgmio.data import cells
from pgmio.data.arrays import looked_up
from pgmio.data.dataset import UNOBSERVED, code_type
from pgmio.data.encoding.matching import (
    NA_KEY,
    NO_STATE,
    UNIT_KEY,
    StateFinder,
    bin_of,
    counted,
    find_column,
)
from pgmio.data.options import EVERY, ColumnOptions
from pgmio.data.preparing import binning
from pgmio.data.preparing.column import Column
from pgmio.data.preparing.judging import is_key
from pgmio.data.preparing.states import settle_states
from pgmio.model import Variable


@dataclass
class Wishes:
    """The column options as they bear on one column. `own` holds those that name it."""

    every: dict[str, Any]
    own: dict[str, Any] = field(default_factory=dict)

    def get(self, option: str) -> Any:
        return self.own.get(option, self.every.get(option))

    @property
    def wants_bins(self) -> bool:
        return not self.own.keys().isdisjoint(("bins", "binning", "cuts"))

    @property
    def wants_column(self) -> bool:
        return bool(self.get("keep") or self.own.keys() - {"missing", "drop"})


def wishes_by_column(options: ColumnOptions, names: Sequence[str]) -> list[Wishes]:
    every: dict[str, Any] = {}
    wishes = [Wishes(every) for _ in names]
    for option, given in vars(options).items():
        values = given if isinstance(given, dict) else dict.fromkeys(given or (), True)
        for name, value in values.items():
            if name == EVERY:
                every[option] = value
                continue
            # A comma separates names, unless a column has just that name.
            whole = isinstance(given, dict) or name in names
            for part in [name] if whole else name.split(","):
                wishes[find_column(part.strip(), names, f"--{option}")].own[option] = value
    return wishes


@dataclass(frozen=True)
class Binning:
    """How a column is binned, so that it can be done again on other rows."""

    method: str
    bins: int | None

    def cuts(self, column: Column, rows: Ints | slice, classes: Ints | None) -> list[float]:
        values, rank = column.levels
        finite = np.append(np.isfinite(values), False)  # the last entry serves rank -1
        rank, weights = rank[column.index[rows]], column.weights[rows]
        usable = finite[rank]
        rank, weights = rank[usable], weights[usable]
        totals: Floats = np.bincount(rank, weights, len(values)).astype(np.float64)
        seen = totals > 0
        if self.method == "mdl" and classes is not None:
            rank = (np.cumsum(seen) - 1)[rank]
            return binning.mdl_cuts(values[seen], rank, classes[rows][usable], weights, self.bins)
        if self.method == "width":
            return binning.width_cuts(values[seen], self.bins or binning.DEFAULT_BINS)
        return binning.frequency_cuts(values[seen], totals[seen], self.bins or binning.DEFAULT_BINS)


@dataclass(frozen=True)
class Settled:
    variable: Variable
    codes: Ints  # for each row
    why: str
    binning: Binning | None = None


def settle(
    column: Column, wishes: Wishes, classes: Ints | None, fold_case: bool, is_target: bool = False
) -> Settled:
    missing = None if is_target else wishes.get("missing")
    own_state = missing == "state" and column.has_empty_cells
    if "states" in wishes.own:
        return _with_given_states(column, wishes.own["states"], own_state)
    if wishes.wants_bins or (
        column.is_measurement and not wishes.get("categorical") and not is_key(column)
    ):
        return _with_bins(column, wishes, classes, own_state)
    states, codes = settle_states(column, fold_case)
    if not states:
        message = "is empty throughout, so it has no states; give them with --states, or --drop it"
        raise DataError(message, column.where, "empty-column")
    tick_box = len(states) == 1 and column.has_empty_cells and missing is None and not is_target
    variable = _variable(column.name, states, own_state or tick_box)
    why = "tick box" if tick_box else "few values"
    return Settled(variable, _row_codes(column, variable, codes), why)


def with_known_variable(column: Column, variable: Variable, fold_case: bool) -> Settled:
    finder = StateFinder(variable, column.blanks, fold_case)
    codes = finder.apply(column.texts, column.index, column.raw.decimal, column.repeats)
    finder.report(column.name)
    return Settled(variable, codes.astype(code_type(len(variable.states))), "the given model's")


def binned(column: Column, cuts: Sequence[float], own_state: bool) -> tuple[Variable, Ints]:
    # Without these notes, the model could not read the very table that it was learned from.
    codes = [shortest(x) for x in column.blanks.numbers if x in column.numbers and np.isfinite(x)]
    meta = {key: value for key, value in ((NA_KEY, codes), (UNIT_KEY, column.unit)) if value}
    names = binning.bin_names(cuts)
    variable = _variable(column.name, names, own_state, cuts=cuts, meta=meta or None)
    bins = np.where(np.isnan(column.numbers), UNOBSERVED, bin_of(column.numbers, cuts))
    return variable, _row_codes(column, variable, bins.astype(np.int32))


def _with_bins(column: Column, wishes: Wishes, classes: Ints | None, own_state: bool) -> Settled:
    if len(column.words):
        at = column.words[np.argsort(-column.cell_counts[column.words], kind="stable")[:10_000]]
        words = dict(zip(column.tidy_texts(at), column.cell_counts[at].tolist(), strict=True))
        if not len(column.levels[0]):
            raise DataError(f"cannot be binned: it holds {listing(words, 3)}", column.where)
        events.warn(
            "not-a-number",
            column.where,
            f"among its numbers is {counted(words)}, taken as unobserved; name such values with "
            "--na, or use --categorical if these are all codes",
        )
    if "cuts" in wishes.own:
        return Settled(*binned(column, wishes.own["cuts"], own_state), "given cuts")
    bins = wishes.get("bins")
    limits.STATES.check(bins or 0, "--bins")
    method = wishes.get("binning") or ("frequency" if classes is None or bins else "mdl")
    if method == "mdl" and classes is None:
        if "binning" in wishes.own:
            raise OptionError("the target cannot be binned by mdl, which needs it", "--binning")
        method = "frequency"
    how = Binning(method, bins)
    return Settled(*binned(column, how.cuts(column, slice(None), classes), own_state), method, how)


def _with_given_states(column: Column, states: Sequence[str], own_state: bool) -> Settled:
    finder = StateFinder(Variable(column.name, states), column.blanks, fold_case=True)
    codes = finder.codes(column.texts, column.raw.decimal)[:-1]
    strange = np.flatnonzero((codes == NO_STATE) & (column.cell_counts > 0))[:10_000]
    if len(strange):
        counts = column.cell_counts[strange].tolist()
        values = counted(dict(zip(column.tidy_texts(strange), counts, strict=True)))
        message = f"--states does not list {values}; taken as unobserved"
        events.warn("unseen-value", column.where, message)
    empty = codes == UNOBSERVED
    variable = _variable(column.name, states, own_state and bool(column.cell_counts[empty].any()))
    if variable.missing is not None:
        codes[empty] = len(states)
    codes = np.maximum(codes, UNOBSERVED).astype(code_type(len(variable.states)))
    return Settled(variable, codes.take(column.index), "given states")


def _variable(name: str, states: Sequence[str], own_state: bool, **more: Any) -> Variable:
    if not own_state:
        return Variable(name, states, **more)
    missing = "missing"
    while missing in states:
        missing = f"({missing})"
    return Variable(name, [*states, missing], missing=missing, **more)


def _row_codes(column: Column, variable: Variable, codes: Ints) -> Ints:
    """Each row's code, from each text's."""
    codes[column.empty] = UNOBSERVED if variable.missing is None else len(variable.states) - 1
    narrow: Ints = np.asarray(codes, code_type(len(variable.states)))
    return looked_up(narrow, column.index)


def check_decimal_mark(column: Column) -> None:
    """The mark was chosen from the first rows, or not at all. The whole column may disagree."""
    shown = cells.decimal_mark(column.sample)
    if shown not in (None, column.raw.decimal):
        unsure = next(filter(cells.is_either_way, column.sample), None)
        if unsure is not None:
            raise DataError(
                f"{quote(unsure)} could have a decimal or a thousands mark; "
                f"settle it with --decimal {quote(shown)}",
                column.where,
                "ambiguous",
            )
