"""Arrow columns of any type, seen as texts or as numpy arrays."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pgmio.core.arrays import Ints

_TICKS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_MANY_ROWS, _FEW_WHOLES = 10_000, 126


def is_text(kind: pa.DataType) -> bool:
    return bool(kind in (pa.string(), pa.large_string(), pa.string_view()))


def as_text(array: pa.Array) -> pa.Array:
    """Each cell as a CSV file would hold it: floats in their shortest exact form, NaN as null."""
    if pa.types.is_dictionary(array.type):
        return as_text(array.dictionary).take(array.indices)
    if pa.types.is_float16(array.type):
        array = pa.array(array.to_numpy(zero_copy_only=False).astype(str).astype(np.float64))
    if pa.types.is_duration(array.type):  # in seconds, whatever unit the table has
        array = pc.divide(
            array.cast(pa.int64()).cast(pa.float64(), safe=False), _TICKS[array.type.unit]
        )
    if pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_nan(array), pa.scalar(None, array.type), array)
    if pa.types.is_time(array.type) or pa.types.is_timestamp(array.type):
        return pc.replace_substring_regex(array.cast(pa.string()), r"\.0+($|[Z+-])", r"\1")
    try:
        return array.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, records, bytes and the like
        return pa.array([x if x is None else str(x) for x in array.to_pylist()], pa.string())


def distinct(array: pa.Array) -> tuple[pa.Array, Ints]:
    """The column's texts, and each row's position among them; one past the last for a null.

    A text may appear twice, or in no row.
    """
    if pa.types.is_integer(array.type) and len(array) >= _MANY_ROWS and not array.null_count:
        values = array.to_numpy()
        low, high = values.min(), values.max()
        if int(high) - int(low) < _FEW_WHOLES:  # then they are their own index, with no hashing
            texts = pa.array([str(number) for number in range(int(low), int(high) + 1)])
            return texts, np.subtract(values, low, dtype=np.int8, casting="unsafe")
    if not pa.types.is_dictionary(array.type):
        kind = array.type
        quick = pa.types.is_integer(kind) or kind in (pa.float64(), pa.large_string())
        array = (array if quick else as_text(array)).dictionary_encode()
    texts, index = as_text(array.dictionary), array.indices
    if index.null_count:
        index = index.cast(pa.int32()).fill_null(len(texts))
    return texts.fill_null("") if texts.null_count else texts, index.to_numpy()


def looked_up(table: Ints, index: Ints) -> Ints:
    """`table[index]`. Where that changes nothing, as for columns of codes, it is only a copy."""
    used = table[: int(index.max(initial=0)) + 1]
    if np.array_equal(used, np.arange(len(used))):
        return index.astype(table.dtype)
    return table.take(index)


def raw_values(array: pa.Array, dtype: Any) -> NDArray[Any]:
    """A view of a column of numbers. What stands under a null is arbitrary."""
    start = array.offset
    return np.frombuffer(array.buffers()[1], dtype, start + len(array))[start:]


def presence(array: pa.Array) -> NDArray[np.int8]:
    """1 for a value and 0 for a null, in a column that has nulls."""
    first, skip = divmod(array.offset, 8)
    bits = np.frombuffer(array.buffers()[0], np.uint8)[first:]
    return np.unpackbits(bits, count=skip + len(array), bitorder="little")[skip:].view(np.int8)
