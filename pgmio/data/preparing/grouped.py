"""`prepare` for a table whose rows stay in their partitions.

A column's states and cuts depend only on how often each of its texts occurs with each class. So
a partition reports those groups of rows, and `Preparation` judges each group as it would one
heavy row. Then every group's code goes back to its partition.
"""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pgmio.core import events
from pgmio.core.arrays import Flags, Floats, Ints, sums_by
from pgmio.core.errors import DataError
from pgmio.data.arrays import looked_up
from pgmio.data.cells import Blanks
from pgmio.data.dataset import UNOBSERVED, Dataset, code_type
from pgmio.data.options import ColumnOptions
from pgmio.data.preparing.column import Column, unit_steps
from pgmio.data.preparing.gathering import RawColumn, gather, index_type
from pgmio.data.preparing.prepare import Preparation, Prepared
from pgmio.data.preparing.settling import Settled
from pgmio.data.source import TableSource
from pgmio.model import Variable

# Calls a function on each `GroupedRows`, with that partition's own arguments.
Ask = Callable[[Callable[..., Any], list[tuple[Any, ...]]], Iterable[Any]]


class Groups(NamedTuple):
    """For each group of one column: its place in `texts`, the target's group, its rows, and their
    weight. `raw` describes the column, and has no rows.
    """

    raw: RawColumn
    texts: pa.Array
    text: Ints
    target: Ints
    rows: Ints
    weights: Floats


class Summary(NamedTuple):
    """rows: all that were read. whole: whether every weight is a whole number."""

    rows: int
    weightless: int
    whole: bool
    columns: dict[int, Groups]


class GroupedRows(NamedTuple):
    """A partition's rows that have a weight, as each one's group in each column."""

    group_of: dict[int, Ints]
    weights: Floats
    summary: Summary


def grouped(
    source: TableSource, wanted: list[int], weights_at: int | None, target: int | None
) -> GroupedRows:
    gathered = gather(source, wanted, weights_at, sys.maxsize)
    counted = slice(None) if gathered.weights.all() else gathered.weights > 0
    weights = gathered.weights[counted]
    group_of: dict[int, Ints] = {}
    columns: dict[int, Groups] = {}
    for i in sorted(gathered.columns, key=lambda i: i != target):
        raw = gathered.columns[i]
        texts, index = raw.load()
        keys, classes = index[counted], 1
        if target in columns and len(weights):
            classes = len(columns[target].rows)
            keys = keys.astype(np.int64) * classes + group_of[target]
        used, rows, group_of[i] = _numbered(keys, len(texts) * classes)
        totals = (
            rows.astype(float) if weights_at is None else sums_by(group_of[i], weights, len(used))
        )
        of_target = np.arange(len(used)) if i == target else used % classes
        columns[i] = Groups(raw.holding([]), texts, used // classes, of_target, rows, totals)
        raw.release()
    rows_read, whole = len(gathered.weights), bool((weights == weights.round()).all())
    summary = Summary(rows_read, rows_read - len(weights), whole, columns)
    return GroupedRows(group_of, weights, summary)


def _numbered(keys: Ints, bound: int) -> tuple[Ints, Ints, Ints]:
    """The keys that occur, how often each does, and each row's position among them."""
    if bound > 4 * len(keys):
        used, index, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return used, counts, index.astype(index_type(len(used)))
    counts = np.bincount(keys, minlength=bound)
    used = np.flatnonzero(counts)
    return (
        used,
        counts[used],
        looked_up((np.cumsum(counts > 0) - 1).astype(index_type(len(used))), keys),
    )


class Recipe(NamedTuple):
    """How to code one partition: a column and its groups' codes for each variable that has one,
    and the target's column, if its unobserved rows must go.
    """

    columns: list[tuple[int, Ints]]
    target: int | None


def coded(part: GroupedRows, variables: tuple[Variable, ...], recipe: Recipe) -> Dataset:
    kind = code_type(max(len(variable.states) for variable in variables))
    codes = np.full((len(variables), len(part.weights)), UNOBSERVED, kind)
    for v, (i, of_group) in enumerate(recipe.columns):
        codes[v] = looked_up(of_group, part.group_of[i])
    data = Dataset(variables, codes, part.weights)
    if recipe.target is None:
        return data
    classes = codes[[i for i, _ in recipe.columns].index(recipe.target)]
    return data.take(np.flatnonzero(classes != UNOBSERVED))


def _steps(part: GroupedRows, i: int, numbers: Floats) -> tuple[Ints, Floats]:
    """The steps of 1 within this partition, and its first and last number."""
    values = numbers[part.group_of[i]]
    values = values[~np.isnan(values)]
    return unit_steps(values), values[[0, -1]] if len(values) else values


class _GroupedColumn(Column):
    """A column whose `index` and `weights` have an entry for each group of rows."""

    def __init__(
        self,
        raw: RawColumn,
        blanks: Blanks,
        kept: Flags,
        groups: Sequence[Groups],
        whole: bool,
        steps: Callable[[Floats], Ints],
    ) -> None:
        weights = np.concatenate([own.weights for own in groups])
        super().__init__(raw, blanks, np.flatnonzero(kept), weights[kept])
        self.repeats = np.concatenate([own.rows for own in groups])[kept]
        self._kept, self._whole, self._steps = kept, whole, steps

    @cached_property
    def cell_counts(self) -> Ints:
        return np.bincount(self.index, self.repeats, len(self.texts)).astype(np.int64)

    @cached_property
    def counts(self) -> Floats:
        if not self._whole:
            return self.cell_counts.astype(np.float64)
        return sums_by(self.index, self.weights, len(self.texts))

    def unit_steps(self) -> Ints:
        values, rank = self.levels
        numbers = np.full(len(self._kept), np.nan)
        numbers[self._kept] = np.append(values, np.nan)[rank[self.index]]
        return self._steps(numbers)


class GroupedPreparation(Preparation):
    """Groups are numbered through all partitions, in each column separately."""

    def __init__(
        self,
        source: TableSource,
        options: ColumnOptions,
        target: str | None,
        known: Sequence[Variable],
        only: Collection[str] | None,
    ) -> None:
        super().__init__(source, options, target, known, only)
        self._summaries: Sequence[Summary] = ()
        self._labelled: Flags | None = None  # for each of the target's groups

    def settle(self, summaries: Sequence[Summary], ask: Ask) -> tuple[Prepared, list[Recipe]]:
        """From partitions that have rows. The result's dataset has the variables, and no rows."""
        self._summaries, self._ask = summaries, ask
        weightless = sum(summary.weightless for summary in summaries)
        rows = sum(summary.rows for summary in summaries) - weightless
        if not rows:
            raise DataError("every row has weight 0", code="no-rows")
        facts: dict[str, Any] = {"rows_of_no_weight": weightless} if weightless else {}
        target, unlabelled = None, 0
        if self.target is not None:
            target, unlabelled = self._settle_target(self._raw(self.target))
            facts["rows_without_class"] = unlabelled
        variables = []
        recipes = [Recipe([], self.target if unlabelled else None) for _ in summaries]
        for i in self.wanted:
            events.progress("Choosing states and bins", i / len(self.names))
            settled = target
            if i != self.target:
                settled = self._settle(i, self._raw(i), target and self._classes_for(i, target))
            if settled is not None:
                variables.append(settled.variable)
                codes = np.full(len(kept := self._kept(i)), UNOBSERVED, settled.codes.dtype)
                codes[kept] = settled.codes
                for recipe, own in zip(recipes, self._by_partition(i, codes), strict=True):
                    recipe.columns.append((i, own))
        self._report(variables)
        empty = self._dataset(variables, np.empty((len(variables) + len(self.all_known), 0), int))
        return self._prepared(empty, rows - unlabelled, facts, target, {}), recipes

    def _groups(self, i: int) -> list[Groups]:
        return [summary.columns[i] for summary in self._summaries]

    def _by_partition(self, i: int, values: Any) -> list[Any]:
        return np.split(values, np.cumsum([len(own.rows) for own in self._groups(i)])[:-1])

    def _raw(self, i: int) -> RawColumn:
        groups = self._groups(i)
        first = groups[0].raw
        return first.holding([(first.respelled(g.texts, g.raw.decimal), g.text) for g in groups])

    def _through_target(self, i: int, values: Any) -> Any:
        """`values` for the target's groups, as values for those of column i."""
        assert self.target is not None
        parts = zip(self._by_partition(self.target, values), self._groups(i), strict=True)
        return np.concatenate([own[groups.target] for own, groups in parts])

    def _kept(self, i: int) -> Flags:
        if self._labelled is None:
            return np.ones(sum(len(own.rows) for own in self._groups(i)), bool)
        return np.asarray(self._through_target(i, self._labelled))

    def _repeats(self, i: int) -> Ints:
        return np.concatenate([own.rows for own in self._groups(i)])[self._kept(i)]

    def _classes_for(self, i: int, target: Settled) -> Settled:
        assert self.target is not None
        position = np.cumsum(self._kept(self.target)) - 1
        return replace(target, codes=target.codes[self._through_target(i, position)[self._kept(i)]])

    def _steps_in(self, i: int, numbers: Floats) -> Ints:
        arguments = [(i, own) for own in self._by_partition(i, numbers)]
        within, ends = zip(*self._ask(_steps, arguments), strict=True)
        seams = np.concatenate(ends)[1:-1].reshape(-1, 2)
        return np.asarray(sum(within, unit_steps(seams)))

    def _keep_rows(self, flags: Any, if_none: str) -> int:
        assert self.target is not None
        if not flags.any():
            raise DataError(if_none, code="no-rows")
        dropped, self._labelled = self._repeats(self.target)[~flags].sum(), flags
        return int(dropped)

    def _column(self, i: int, raw: RawColumn) -> Column:
        whole, steps = all(own.whole for own in self._summaries), partial(self._steps_in, i)
        return _GroupedColumn(raw, self.blanks[i], self._kept(i), self._groups(i), whole, steps)

    def _unobserved(self, i: int, codes: Ints) -> int:
        return int(self._repeats(i)[codes == UNOBSERVED].sum())
