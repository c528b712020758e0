"""Coding one column."""

import pyarrow as pa

from pgmio.core.arrays import Ints
from pgmio.data.arrays import distinct
from pgmio.data.matching import StateFinder


class ColumnCoder:
    def __init__(self, finder: StateFinder) -> None:
        self.finder = finder

    def code(self, array: pa.Array, decimal: str, out: Ints) -> None:
        out[:] = self.finder.apply(*distinct(array), decimal)
