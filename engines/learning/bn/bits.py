"""Instructions on words and blocks of bytes that numba does not offer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 32  # the bytes that `add_block` adds at once


def _count_ones(_: Any, word: Any) -> Any:
    return types.int64(word), lambda _, builder, __, values: builder.ctpop(values[0])


def _lowest_one(_: Any, word: Any) -> Any:
    zero_is_excluded = ir.IntType(1)(1)
    return types.int64(word), lambda _, builder, __, values: builder.cttz(
        values[0], zero_is_excluded
    )


def _add_block(_: Any, table: Any, rows: Any, count: Any, word: Any, sums: Any) -> Any:
    """Sum BLOCK bytes, from `word` on, of the table's `rows[:count]`, into the same part of `sums`.

    numba leaves LLVM's straight-line vectoriser off, so plain code would add a word at a time.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table, rows, sums = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 1, 4)
        )
        count, word = values[2:4]
        vector = ir.VectorType(ir.IntType(8), BLOCK)
        total = cgutils.alloca_once_value(builder, ir.Constant(vector, None))
        first, width = builder.gep(table.data, [word]), builder.extract_value(table.shape, 1)
        with cgutils.for_range(builder, count) as loop:
            row = builder.load(builder.gep(rows.data, [loop.index]))
            at = builder.bitcast(builder.gep(first, [builder.mul(row, width)]), vector.as_pointer())
            builder.store(builder.add(builder.load(total), builder.load(at, align=1)), total)
        out = builder.bitcast(builder.gep(sums.data, [word]), vector.as_pointer())
        builder.store(builder.load(total), out, align=1)
        return context.get_dummy_value()

    return types.void(table, rows, types.int64, types.int64, sums), generate


count_ones, lowest_one, add_block = map(intrinsic, (_count_ones, _lowest_one, _add_block))
