"""From a table to a dataset: which columns become variables, and with which states."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats, Ints
from pgmio.core.errors import DataError, OptionError
from pgmio.core.machine import memory_budget
from pgmio.core.text import listing, number_text, plural, quote, shortest
from pgmio.data.cells import Blanks
from pgmio.data.dataset import UNOBSERVED, Dataset, code_type
from pgmio.data.encoding.encoder import no_shared_column
from pgmio.data.encoding.matching import (
    blanks_by_column,
    find_column,
    match_names,
    warn_of_loose_names,
)
from pgmio.data.options import ColumnOptions
from pgmio.data.preparing import judging
from pgmio.data.preparing.column import Column
from pgmio.data.preparing.gathering import RawColumn, gather
from pgmio.data.preparing.settling import (
    Binning,
    Settled,
    binned,
    check_decimal_mark,
    settle,
    wishes_by_column,
    with_known_variable,
)
from pgmio.data.source import TableSource
from pgmio.model import Variable


@dataclass(frozen=True)
class Prepared:
    """A table, ready to learn from.

    summary: the rows that count, and for each column its use and the reason. It is fit for JSON,
        and does not depend on how the table was saved.
    notes: how the file was written, and which of its lines and columns were only layout.
    target: the class variable's name as the dataset spells it.
    """

    dataset: Dataset
    summary: dict[str, Any]
    notes: dict[str, Any]
    target: str | None
    _rows: Ints | None = field(repr=False)
    _binned: dict[int, tuple[RawColumn, Blanks, Binning]] = field(repr=False)

    def fold(
        self, train_rows: Ints, test_rows: Ints, held: Floats | None = None
    ) -> tuple[Dataset, Dataset]:
        """Both parts, with bins that have seen the training rows alone. Other states stay.

        held: how much of each row's weight is the test part's, where rows are in both.
        """
        whole = self.dataset
        weights = [whole.weights] * 2 if held is None else [whole.weights - held, held]
        parts = [np.asarray(rows, np.intp) for rows in (train_rows, test_rows)]
        codes = [whole.codes.take(rows, axis=1) for rows in parts]
        variables = list(whole.variables)
        names = [variable.name for variable in variables]
        classes = None if self.target is None else whole.codes[names.index(self.target)]
        for i, (raw, blanks, binning) in self._binned.items():
            column = Column(raw, blanks, self._rows, weights[0])
            cuts = binning.cuts(column, parts[0], classes)
            variables[i], own = binned(column, cuts, variables[i].missing is not None)
            for part, rows in zip(codes, parts, strict=True):
                part[i] = own[rows]
        train, test = (
            Dataset(tuple(variables), part, own[rows])
            for part, own, rows in zip(codes, weights, parts, strict=True)
        )
        return train, test


def prepare(
    source: TableSource,
    columns: ColumnOptions,
    *,
    target: str | None = None,
    known: Sequence[Variable] = (),
    only: Collection[str] | None = None,
    max_memory: float | str | None = None,
) -> Prepared:
    """Read the table and settle its variables, in the order of its columns.

    known: variables whose states and cuts are kept. Those with no column come last, unobserved.
    only: if given, every column is left out but the target, the known ones and these.
    """
    with events.about(source.place):
        job = Preparation(source, columns, target, known, only)
    gathered = gather(source, job.wanted, job.weights_at, memory_budget(max_memory))
    with events.about(source.place):
        return job.finish(gathered.columns, gathered.weights)


class Preparation:
    """Columns go by their positions in the table."""

    def __init__(
        self,
        source: TableSource,
        options: ColumnOptions,
        target: str | None,
        known: Sequence[Variable],
        only: Collection[str] | None,
    ) -> None:
        self.source, self.read, self.names = source, source.read, source.names
        self.wishes = wishes_by_column(options, self.names)
        self.blanks = blanks_by_column(self.read, self.names)
        found = match_names((variable.name for variable in known), self.names)
        if known and only is not None and not (found or only):
            raise no_shared_column(known, self.names)
        warn_of_loose_names(found, self.names)
        self.all_known = known
        self.known = {found[v.name]: v for v in known if v.name in found}
        self.target = self._position(target, "--target")
        self.weights_at = self._position(self.read.weights, "--weights")
        if target is None and "mdl" in (options.binning or {}).values():
            raise OptionError("mdl looks at the class, so it needs --target", "--binning")
        self.left_out = {i: "dropped" for i, w in enumerate(self.wishes) if "drop" in w.own}
        if self.weights_at is not None:
            self.left_out[self.weights_at] = "weights"
        if self.target in self.left_out:
            flag = "--weights" if self.target == self.weights_at else "--drop"
            raise OptionError(f"--target and {flag} both name {quote(target)}; choose one")
        used = {self.target, *self.known, *match_names(only or (), self.names).values()}
        for i in range(len(self.names)):
            if i not in used and (only is not None or self.wishes[i].get("drop")):
                asked = only is None and self.wishes[i].wants_column
                if not asked:
                    self.left_out.setdefault(i, "dropped" if only is None else "not in the model")
        self.wanted = [i for i in range(len(self.names)) if i not in self.left_out]
        self.rows: Ints | None = None
        self.weights: Floats = np.ones(0)
        self.entries: dict[int, dict[str, Any]] = {}
        self.layout: dict[int, str] = {}
        self.guessed: dict[str, list[str]] = defaultdict(list)
        self.suspects: dict[float, list[str]] = defaultdict(list)

    def _position(self, name: str | None, flag: str) -> int | None:
        return None if name is None else find_column(str(name), self.names, flag)

    def finish(self, raw: dict[int, RawColumn], weights: Floats) -> Prepared:
        summary: dict[str, Any] = {}
        self.weights = weights
        if not weights.all():
            summary["rows_of_no_weight"] = self._keep_rows(weights > 0, "every row has weight 0")
        target = None
        if self.target is not None:
            target, summary["rows_without_class"] = self._settle_target(raw[self.target])
        # Pages of this that are never written take no memory.
        codes: Ints = np.empty((len(raw) + len(self.all_known), len(self.weights)), np.int16)
        variables: list[Variable] = []
        rebinned = {}
        for i in raw:
            events.progress("Choosing states and bins", i / len(self.names))
            settled = target if i == self.target else self._settle(i, raw[i], target)
            if settled is not None:
                codes = codes.astype(np.promote_types(codes.dtype, settled.codes.dtype), copy=False)
                codes[len(variables)] = settled.codes
                if settled.binning is not None and i != self.target:
                    rebinned[len(variables)] = (raw[i], self.blanks[i], settled.binning)
                variables.append(settled.variable)
            if len(variables) - 1 not in rebinned or settled is None:
                raw[i].release()
        self._report(variables)
        dataset = self._dataset(variables, codes)
        return self._prepared(dataset, len(dataset), summary, target, rebinned)

    def _prepared(
        self,
        dataset: Dataset,
        rows: int,
        summary: dict[str, Any],
        target: Settled | None,
        rebinned: dict[int, tuple[RawColumn, Blanks, Binning]],
    ) -> Prepared:
        summary = {"rows": rows, **summary, "columns": self._column_entries()}
        if self.weights_at is not None:
            summary["cases"] = shortest(dataset.total)
            if 0 < dataset.total < rows / 10:
                message = (
                    f"weights are counts, so these {plural(rows, 'row')} count as only "
                    f"{dataset.total:.3g}; if the weights are shares, multiply them by {rows:,}"
                )
                events.warn("light-weights", "--weights", message)
        name = None if target is None else target.variable.name
        notes = {**self.source.notes, **Counter(self.layout.values())}
        return Prepared(dataset, summary, notes, name, self.rows, rebinned)

    def _dataset(self, variables: list[Variable], codes: Ints) -> Dataset:
        present = {variable.name for variable in variables}
        every = (*variables, *(v for v in self.all_known if v.name not in present))
        codes[len(variables) : len(every)] = UNOBSERVED
        kind = code_type(max(len(variable.states) for variable in every))
        return Dataset(every, codes[: len(every)].astype(kind, copy=False), self.weights)

    def _keep_rows(self, flags: Any, if_none: str) -> int:
        """Narrow the rows that count, and say by how many."""
        if not flags.any():
            raise DataError(if_none, code="no-rows")
        self.rows = np.flatnonzero(flags) if self.rows is None else self.rows[flags]
        self.weights = self.weights[flags]
        return len(flags) - len(self.weights)

    def _column(self, i: int, raw: RawColumn) -> Column:
        ones = np.broadcast_to(1.0, len(self.weights))
        return Column(
            raw, self.blanks[i], self.rows, ones if self.weights_at is None else self.weights
        )

    def _settle(self, i: int, raw: RawColumn, target: Settled | None) -> Settled | None:
        column, wishes = self._column(i, raw), self.wishes[i]
        if i in self.known:
            return self._noted(i, with_known_variable(column, self.known[i], self.read.fold_case))
        if not wishes.wants_column or not (len(column.filled) or wishes.own):
            reason = judging.reason_to_leave_out(column, first=i == 0 and len(self.wanted) > 1)
            if reason is not None:
                self.left_out[i] = reason
                if raw.unnamed and reason in (judging.EMPTY, judging.ROW_NAMES):
                    self.layout[i] = "empty_columns" if reason == judging.EMPTY else "row_names"
                else:
                    self.guessed[reason].append(raw.name)
                return None
        if len(column.levels[0]) and self.read.decimal is None:
            check_decimal_mark(column)
        if not wishes.get("categorical") and "states" not in wishes.own:
            code = judging.no_reading_code(column)
            if code is not None:
                self.suspects[code].append(raw.name)
        classes = None if target is None else target.codes
        return self._noted(i, settle(column, wishes, classes, self.read.fold_case))

    def _settle_target(self, raw: RawColumn) -> tuple[Settled, int]:
        assert self.target is not None
        i, column, wishes = self.target, self._column(self.target, raw), self.wishes[self.target]
        if i in self.known:
            settled = with_known_variable(column, self.known[i], self.read.fold_case)
        else:
            insisted = wishes.own.keys() - {"missing"} or wishes.get("categorical")
            _check_target(column, bool(insisted), i == 0)
            settled = settle(column, wishes, None, self.read.fold_case, is_target=True)
        labelled, unlabelled = settled.codes != UNOBSERVED, 0
        if not labelled.all():
            unlabelled = self._keep_rows(labelled, f"no row has a class in {column.where}")
            settled = Settled(settled.variable, settled.codes[labelled], settled.why)
            message = f"left out {plural(unlabelled, 'row')} without a class"
            events.warn("no-class", column.where, message)
        if i not in self.known and settled.codes.min() == settled.codes.max():
            one = quote(settled.variable.states[settled.codes[0]])
            message = f"every row has the class {one}; a target needs at least two"
            raise DataError(message, column.where, "bad-target")
        return self._noted(i, settled), unlabelled

    def _noted(self, i: int, settled: Settled) -> Settled:
        variable = settled.variable
        entry = self.entries[i] = {
            "use": "kept" if variable.cuts is None else "binned",
            "why": settled.why,
            "states": len(variable.states),
            "unobserved": self._unobserved(i, settled.codes),
        }
        if variable.cuts is not None:
            entry["cuts"] = [shortest(cut) for cut in variable.cuts]
        return settled

    def _unobserved(self, i: int, codes: Ints) -> int:
        return int(np.count_nonzero(codes == UNOBSERVED))

    def _column_entries(self) -> list[dict[str, Any]]:
        return [
            {"name": name, **(self.entries.get(i) or {"use": "left out", "why": self.left_out[i]})}
            for i, name in enumerate(self.names)
            if i not in self.layout
        ]

    def _report(self, variables: list[Variable]) -> None:
        if not variables:
            reasons = [
                f"{quote(self.names[i])} ({why})" for i, why in sorted(self.left_out.items())
            ]
            message = f"no column is left to learn from: {', '.join(reasons[:8])}"
            raise DataError(f"{message}; --keep uses one anyway", code="no-columns")
        for reason, names in self.guessed.items():
            advice = "" if reason == judging.EMPTY else "; --keep uses a column anyway"
            events.warn("column-left-out", "", f"left out {listing(names, 30)} ({reason}){advice}")
        for code, names in self.suspects.items():
            text = number_text(code)
            events.warn(
                "no-reading-code",
                f"{'column' if len(names) == 1 else 'columns'} {listing(names, 4)}",
                f'{text} lies far from the other values; if it means "no reading", use --na {text}',
            )
        given = {variable.name for variable in self.all_known}
        constant = [v.name for v in variables if len(v.states) == 1 and v.cuts is None]
        if constant := [name for name in constant if name not in given]:
            message = f"kept {listing(constant, 30)} with one state: every row has the same value"
            events.warn("one-state", "", message)


def _check_target(column: Column, insisted: bool, first: bool) -> None:
    if not len(column.filled):
        raise DataError("the target is empty in every row", column.where, "bad-target")
    if insisted:
        return
    reason = judging.reason_to_leave_out(column, first)
    values = plural(len(column.filled), "different value")
    if reason in (judging.IDENTIFIER, judging.ROW_NAMES):
        looks, advice = "an identifier", "choose another"
    elif reason is not None:
        looks, advice = "no class, but " + reason, "choose another"
    elif column.is_measurement and not judging.is_key(column):
        looks, advice = "a measurement", f"bin it with --bins {quote(column.name + '=3')}"
    else:
        return
    rows = plural(int(column.cell_counts.sum()), "row")
    raise DataError(
        f"the target looks like {looks} ({values} in {rows}); "
        f"{advice}, or take each value as a class with --categorical {quote(column.name)}",
        column.where,
        "bad-target",
    )
