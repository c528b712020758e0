"""A table as learners see it: variables, small integer codes and weights."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.data.partitions import OnePartition, Whole
from pgmio.model import Variable

UNOBSERVED = -1


def code_type(most_states: int) -> type[np.int16] | type[np.int32]:
    """The type of codes. There are only two, because kernels are compiled once for each."""
    return np.int16 if most_states <= np.iinfo(np.int16).max else np.int32


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows in file order. The states are settled once, so every part of a split shares them.

    codes: variables x rows, C-contiguous; a state's position, or UNOBSERVED.
    weights: how many cases each row stands for.
    elsewhere: the table on a cluster, of which these rows are a copy or a sample. No dataset that
        is made from this one has it, nor does one that is sent to another process.
    """

    variables: tuple[Variable, ...]
    codes: Ints
    weights: Floats
    elsewhere: Whole | None = field(default=None, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def cardinalities(self) -> Ints:
        return np.array([len(variable.states) for variable in self.variables], dtype=np.int64)

    @cached_property
    def total(self) -> float:
        """The number of cases: the rows, each counted by its weight."""
        return float(self.weights.sum())

    @cached_property
    def complete(self) -> bool:
        return bool(self.codes.min(initial=0) > UNOBSERVED)

    @property
    def whole(self) -> Whole:
        """The rows to fit parameters to."""
        return self.elsewhere or Whole(OnePartition(self), len(self), self.total, self.complete)

    def standing_for(self, whole: Whole | None) -> "Dataset":
        if whole is self.elsewhere:
            return self
        twin = replace(self)
        object.__setattr__(twin, "elsewhere", whole)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.variables, self.codes, self.weights)

    def take(self, rows: Ints) -> "Dataset":
        return replace(self, codes=self.codes.take(rows, axis=1), weights=self.weights[rows])

    def select(self, names: Sequence[str]) -> "Dataset":
        """These variables, in this order."""
        index = {variable.name: v for v, variable in enumerate(self.variables)}
        order = [index[name] for name in names]
        here = Dataset(tuple(self.variables[v] for v in order), self.codes[order], self.weights)
        return here.standing_for(self.elsewhere and self.elsewhere.derived(Dataset.select, names))

    def digest(self) -> str:
        """A hash of the content, the same however the table was saved."""
        names = [[variable.name, variable.states] for variable in self.variables]
        digest = hashlib.sha256(json.dumps(names).encode())
        for column, states in zip(self.codes, self.cardinalities, strict=True):
            digest.update(column.astype("i1" if states <= 128 else "<i4").tobytes())
        digest.update(self.weights.astype("<f8").tobytes())
        return digest.hexdigest()
