"""What the processor can run."""

from cython.cimports.pgmio.engines.kernels.common import supports_avx2


def has_avx2() -> bool:
    """Whether it runs the build in `avx2/`, which also uses BMI and POPCNT."""
    return supports_avx2()
