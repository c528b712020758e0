"""The forms in which kernels hold probabilities, as array types. See `arithmetic` for their use.

Work is first done in plain floats, with no rescaling. That is safe to check afterwards: every
value is at most 1, and so is the derivative of P(evidence) by it, so all underflows together cost
less than 1e-290. A result above `SAFE` is therefore exact, and any other is worked out again in
*wide* numbers, which carry an exponent of their own and cannot underflow. Rescaling whole messages
would not do: it loses a state that strong evidence first rules out and then brings back.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

LANES = 16
SAFE = 1e-240

Numbers = NDArray[Any]
_CACHE_LINE = 64


@cache
def number_type(lanes: int, wide: bool) -> np.dtype[Any]:
    """An item with one number for each of `lanes` rows."""
    if lanes == 1 and not wide:
        return np.dtype(np.float64)
    fields = [("mantissa", "f8", (lanes,)), ("exponent", "i8", (lanes,))]
    return np.dtype(fields if wide else fields[:1])


def allocate(count: int, lanes: int = 1, wide: bool = False) -> Numbers:
    """An array of numbers that are not yet set. Lanes are aligned to the cache's lines."""
    kind = number_type(lanes, wide)
    if lanes == 1:
        return np.empty(count, kind)
    raw = np.empty(count * kind.itemsize + _CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % _CACHE_LINE
    return raw[skip : skip + count * kind.itemsize].view(kind)
