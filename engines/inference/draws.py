"""Random numbers for kernels. Each row has its own stream, so chunks and threads change nothing."""

import numpy as np

from pgmio.core.jit import helper

_STEP = np.uint64(0x9E3779B97F4A7C15)


@helper
def _mix(state: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@helper
def uniform(seed: int, row: int, draw: int) -> float:
    """The row's draw of this number, in [0, 1)."""
    stream = _mix(_mix(np.uint64(seed) + _STEP) + np.uint64(row) * _STEP)
    return float(_mix(stream + np.uint64(draw + 1) * _STEP) >> np.uint64(11)) * 2.0**-53
