"""A column that says how many cases each row stands for."""

import numpy as np
import pyarrow as pa

from pgmio.core.arrays import Floats
from pgmio.core.errors import DataError
from pgmio.core.text import quote
from pgmio.data import cells
from pgmio.data.arrays import as_text, distinct


def row_weights(array: pa.Array, name: str, decimal: str, rows_before: int) -> Floats:
    weights: Floats
    if pa.types.is_integer(array.type) or pa.types.is_float64(array.type):
        weights = array.to_numpy(zero_copy_only=False).astype(np.float64)
    else:
        texts, index = distinct(array)
        weights = np.append(cells.numbers(texts, decimal), np.nan).take(index)
    wrong = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(wrong):
        row = int(wrong[0])
        text = as_text(array.slice(row, 1))[0].as_py()
        found = quote(text) if text else "an empty cell"
        raise DataError(
            f"a weight must be a number, 0 or more, not {found}",
            f"column {quote(name)}, row {rows_before + row + 1:,}",
            "bad-weight",
        )
    return weights
