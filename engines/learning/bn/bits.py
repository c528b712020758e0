"""Two instructions on 64-bit words that numba does not offer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _count_ones(_: Any, word: Any) -> Any:
    return types.int64(word), lambda _, builder, __, values: builder.ctpop(values[0])


def _lowest_one(_: Any, word: Any) -> Any:
    zero_is_excluded = ir.IntType(1)(1)
    return types.int64(word), lambda _, builder, __, values: builder.cttz(
        values[0], zero_is_excluded
    )


count_ones, lowest_one = intrinsic(_count_ones), intrinsic(_lowest_one)
