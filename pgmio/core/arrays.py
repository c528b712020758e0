"""Names for the array types in signatures, and two small helpers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]
Words = NDArray[np.uint64]


def offsets(sizes: Sequence[int] | Ints, first: int = 0) -> Ints:
    """Where each of these blocks begins when they are laid end to end, and where the last ends."""
    return np.cumsum(np.concatenate([[first], sizes]).astype(np.int64))


def sums_by(groups: Ints, weights: Floats | Ints | Flags, count: int = 0) -> Floats:
    """The total weight in each group, for at least `count` groups."""
    return np.bincount(groups, weights, count).astype(np.float64, copy=False)
