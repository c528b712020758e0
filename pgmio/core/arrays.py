"""Names for the array types in signatures, and a `bincount` that is known to give floats."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]
Words = NDArray[np.uint64]


def sums_by(groups: Ints, weights: Floats | Flags, count: int = 0) -> Floats:
    """The total weight in each group, for at least `count` groups."""
    return np.bincount(groups, weights, count).astype(np.float64, copy=False)
