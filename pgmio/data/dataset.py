"""A table as learners see it: variables, small integer codes and weights, in partitions."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from pgmio.core.arrays import Floats, Ints, sums_by
from pgmio.engines.kernels.counting import find_first_copies
from pgmio.model import Variable
from pgmio.model.states import UNOBSERVED as UNOBSERVED
from pgmio.parallel.executor import Executor, Work


def code_type(variables: Iterable[Variable]) -> type[np.int16] | type[np.int32]:
    """There are only two types of codes, because kernels are compiled once for each."""
    return np.int16 if max(len(variable.states) for variable in variables) < 2**15 else np.int32


class Partitions(NamedTuple):
    """All of a table's rows, as a dataset in each of the executor's `parts`.

    total: their cases. complete: whether no cell is empty.
    """

    executor: Executor
    parts: Sequence[Any]
    rows: int
    total: float
    complete: bool

    def sum(self, work: Work, *shared: Any) -> Sequence[Any]:
        """Each of the numbers or arrays that `work` returns, added up in the partitions' order."""
        results = self.executor.map(work, self.parts, *shared)
        return reduce(
            lambda total, more: [a + b for a, b in zip(total, more, strict=True)], results
        )

    def map(self, work: Work, *shared: Any) -> "Partitions":
        """What `work` makes of each partition, kept beside it."""
        made = self.executor.persist(_only_kept, self.parts, work, *shared)
        return self._replace(parts=[part for part, _ in made])

    def collect(self, share: float, seed: int) -> Iterable["Dataset"]:
        """About this share of each one's rows. A row's draw depends on its place in the table."""
        firsts = accumulate(self.executor.map(len, self.parts), initial=0)
        return self.executor.map(_sample, zip(self.parts, firsts, strict=False), share, seed)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows in this process, in file order. Every part of a split shares the variables.

    codes: variables x rows, C-contiguous; a state's position, or UNOBSERVED.
    weights: how many cases each row stands for; or sampling weights, scaled to a mean of 1.
    design_effect: None for counts. For sampling weights, Kish's: by what factor their unevenness
        inflates variances. A row is then one respondent, whatever it weighs.
    units: in a survey with a design, each row's stratum and its cluster, as 2 x rows.
    regimes: where some rows were experiments, each row's place in `targets`, which has the names
        of the variables that were set.
    """

    variables: tuple[Variable, ...]
    codes: Ints
    weights: Floats
    design_effect: float | None = None
    units: Ints | None = None
    regimes: Ints | None = None
    targets: tuple[frozenset[str], ...] = ()

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @cached_property
    def cardinalities(self) -> Ints:
        return np.array([len(variable.states) for variable in self.variables], dtype=np.int64)

    @cached_property
    def total(self) -> float:
        """The number of cases: the rows, each counted by its weight."""
        return float(self.weights.sum())

    @property
    def is_survey(self) -> bool:
        """Whether it has sampling weights, strata or clusters, so that its rows are not i.i.d."""
        return self.design_effect is not None or self.units is not None

    @cached_property
    def complete(self) -> bool:
        return bool(self.codes.min(initial=0) > UNOBSERVED)

    def whole(self) -> "TrainingSet":
        """As all the rows that there are."""
        parts = Partitions(Executor(1), [self], len(self), self.total, self.complete)
        return TrainingSet(self, parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, tuple(getattr(self, field.name) for field in fields(self))

    def __sizeof__(self) -> int:  # by which Dask moves work to the data
        return self.codes.nbytes + self.weights.nbytes

    def take(self, rows: Ints) -> "Dataset":
        codes, units = self.codes.take(rows, axis=1), self.units
        units = None if units is None else units.take(rows, axis=1)
        regimes = None if self.regimes is None else self.regimes[rows]
        return replace(self, codes=codes, weights=self.weights[rows], units=units, regimes=regimes)

    def natural_rows(self, v: int) -> "Dataset":
        """Those in which no experiment set this variable."""
        if self.regimes is None:
            return self
        is_natural = np.array([self.names[v] not in names for names in self.targets])[self.regimes]
        rows = np.flatnonzero(is_natural)
        return self.take(rows) if len(rows) < len(self) else self

    def by_regime(self) -> list[tuple[Ints | slice, frozenset[str]]]:
        """The rows of each experiment, with the names of the variables that it set."""
        if self.regimes is None:
            return [(slice(None), frozenset())]
        found = ((np.flatnonzero(self.regimes == i), names) for i, names in enumerate(self.targets))
        return [(rows, names) for rows, names in found if len(rows)]

    def with_bins(self, variables: Iterable[Variable]) -> "Dataset":
        """With these variables in place of their namesakes, whose bins they may join."""
        given = {variable.name: variable for variable in variables}
        pairs = [(old, given.get(old.name, old)) for old in self.variables]
        if all(old.cuts == new.cuts for old, new in pairs):
            return self
        merged = tuple(new for _, new in pairs)
        codes: Ints = self.codes.astype(code_type(merged))
        for v, (old, new) in enumerate(pairs):
            if old.cuts != new.cuts:
                codes[v] = np.append(joined_states(old, new), UNOBSERVED)[self.codes[v]]
        return replace(self, variables=merged, codes=codes)

    def select(self, names: Sequence[str]) -> "Dataset":
        """These variables, in this order."""
        index = {name: v for v, name in enumerate(self.names)}
        order = [index[name] for name in names]
        variables = tuple(self.variables[v] for v in order)
        return replace(self, variables=variables, codes=self.codes[order])

    def as_respondents(self) -> "Dataset":
        """The same rows, with their weights taken as sampling weights."""
        weights = self.weights / self.weights.mean()
        return replace(self, weights=weights, design_effect=float(np.square(weights).mean()))

    def distinct_rows(self) -> "Dataset":
        """Each different row once, where it first appears, with the weight of all its copies."""
        firsts = np.empty(len(self), np.int64)
        keys = self.codes if self.regimes is None else np.vstack([self.codes, self.regimes])
        find_first_copies(keys, firsts)
        weights = sums_by(firsts, self.weights, len(self))
        kept = np.flatnonzero(weights)
        rows = self if len(kept) == len(self) else self.take(kept)
        return replace(rows, weights=weights[kept], units=None)

    def digest(self) -> str:
        """A hash of the content, the same however the table was saved."""
        names = [[variable.name, variable.states] for variable in self.variables]
        digest = hashlib.sha256(json.dumps(names).encode())
        for column, states in zip(self.codes, self.cardinalities, strict=True):
            digest.update(column.astype("i1" if states <= 128 else "<i4").tobytes())
        digest.update(self.weights.astype("<f8").tobytes())
        for groups in (self.units, self.regimes):
            digest.update(b"" if groups is None else groups.astype("<i8").tobytes())
        return digest.hexdigest()


class TrainingSet(NamedTuple):
    """The rows here, to search on; and all of them, to fit parameters to. Often they are one."""

    sample: Dataset
    partitions: Partitions

    @property
    def is_sample(self) -> bool:
        return len(self.sample) < self.partitions.rows

    def select(self, names: Sequence[str]) -> "TrainingSet":
        if not self.partitions.executor.workers and not self.is_sample:
            return self.sample.select(names).whole()
        return TrainingSet(self.sample.select(names), self.partitions.map(Dataset.select, names))

    def with_bins(self, variables: Sequence[Variable]) -> "TrainingSet":
        if (sample := self.sample.with_bins(variables)) is self.sample:
            return self
        if not self.partitions.executor.workers and not self.is_sample:
            return sample.whole()
        return TrainingSet(sample, self.partitions.map(Dataset.with_bins, variables))


def joined_states(fine: Variable, coarse: Variable) -> Ints:
    """For each state of `fine`, that of `coarse`, whose cuts are among its own."""
    states = np.searchsorted(coarse.cuts or (), [-np.inf, *(fine.cuts or ())], side="right")
    return states if fine.missing is None else np.append(states, len(coarse.states) - 1)


def concatenate(parts: Sequence[Dataset]) -> Dataset:
    if len(parts) == 1:
        return parts[0]
    codes = np.concatenate([part.codes for part in parts], axis=1)
    return replace(parts[0], codes=codes, weights=np.concatenate([part.weights for part in parts]))


def _only_kept(part: Any, work: Work, *shared: Any) -> tuple[Any, None]:
    return work(part, *shared), None


def _sample(placed: tuple[Dataset, int], share: float, seed: int) -> Dataset:
    data, first = placed
    if share >= 1:
        return data
    draws = np.random.Generator(np.random.PCG64(seed).advance(first)).random(len(data))
    return data.take(np.flatnonzero(draws < share))
