"""Tables that are already in memory: pandas, polars, Arrow, and plain Python."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pgmio.core.errors import DataError
from pgmio.core.text import plural, quote
from pgmio.data.arrays import as_text
from pgmio.data.options import ReadOptions
from pgmio.data.source import UNDECLARED, TableSource, batches, column_names, named_schema
from pgmio.model.variable import state_name


class MemorySource(TableSource):
    def __init__(self, table: object, read: ReadOptions) -> None:
        super().__init__("", read)
        arrow = _to_arrow(table)
        self.names = column_names(arrow.schema.names)
        if self.names != arrow.schema.names:
            arrow = pa.Table.from_arrays(arrow.columns, schema=named_schema(arrow.schema))
        self.table = arrow
        self.rows = arrow.num_rows

    def chunks(self) -> Iterator[pa.RecordBatch]:
        return batches(self.table)


def _to_arrow(table: Any) -> pa.Table:
    if isinstance(table, pa.Table):
        return table
    library = type(table).__module__.partition(".")[0]
    if library in ("pandas", "polars") and hasattr(table, "to_frame"):
        table = table.to_frame()
    if hasattr(table, "iloc") and hasattr(table, "items") and not hasattr(table, "dask"):
        return _from_pandas(table)
    if library == "polars" and hasattr(table, "collect"):
        table = table.collect()
    if hasattr(table, "__arrow_c_stream__"):
        try:
            return pa.table(table)
        except pa.ArrowException as error:
            message = (
                f"the table cannot be read as Arrow ({error}); cast its columns to plain types"
            )
            raise DataError(message) from None
    if isinstance(table, np.ndarray) and table.dtype.names:
        table = {name: table[name] for name in table.dtype.names}
    if isinstance(table, Sequence) and all(isinstance(row, Mapping) for row in table):
        names = dict.fromkeys(name for row in table for name in row)
        table = {name: [row.get(name) for row in table] for name in names}
    if isinstance(table, Mapping):
        return _from_columns(table)
    raise DataError(
        "expected a table with named columns (a path, a pandas, polars or Arrow table, a mapping "
        f"of columns, or a list of rows as mappings), not {type(table).__name__}"
    )


def _from_pandas(frame: Any) -> pa.Table:
    """Column by column, because Arrow's own way is slow to start and refuses mixed columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [frame.index.get_level_values(name).values for name in levels]
    # Making a Series of each column takes longer than coding a thousand of its cells.
    quickly = getattr(frame, "_iter_column_arrays", None)
    columns += quickly() if quickly else (series.values for _, series in frame.items())
    names = [
        " ".join(map(state_name, name)) if isinstance(name, tuple) else state_name(name)
        for name in (*levels, *frame.columns.tolist())
    ]
    return _table(names, columns)


def _table(names: list[str], columns: list[Any]) -> pa.Table:
    shared = [_from_shared_objects(values) for values in columns]
    arrays = [
        _from_array(x) if own is None else own for own, x in zip(shared, columns, strict=True)
    ]
    fields = (
        pa.field(name, array.type, metadata=None if own is None else {UNDECLARED: b""})
        for name, array, own in zip(names, arrays, shared, strict=True)
    )
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _from_array(values: Any) -> pa.Array:
    if isinstance(values, np.ndarray):
        plain = values.dtype.kind in "iuf" and values.dtype.isnative and values.itemsize <= 8
        # NaN stays NaN, which every reader of chunks takes as empty.
        return pa.array(values) if plain and values.ndim == 1 else _from_values(values)
    if hasattr(values, "categories"):
        codes = np.ascontiguousarray(values.codes)
        states = _from_array(values.categories.values)
        if isinstance(states, pa.ChunkedArray):
            states = states.chunk(0) if states.num_chunks == 1 else states.combine_chunks()
        kind = pa.dictionary(pa.from_numpy_dtype(codes.dtype), states.type, values.ordered)
        buffers = [pa.py_buffer(np.packbits(codes >= 0, bitorder="little")), pa.py_buffer(codes)]
        return pa.DictionaryArray.from_buffers(kind, len(codes), buffers, states)
    if hasattr(values, "__arrow_array__"):
        array = values.__arrow_array__()
        # Intervals and periods, whose Arrow forms are pandas's own business.
        return _from_objects(values) if isinstance(array.type, pa.ExtensionType) else array
    return _from_values(values)


def _from_shared_objects(values: Any) -> pa.DictionaryArray | None:
    """A column of Python objects mostly repeats a few, and their addresses tell which."""
    if not isinstance(values, np.ndarray) or values.dtype != object or values.ndim != 1:
        return None
    if len(values) < 1000 or len(set(map(id, values[:256]))) > 64:
        return None
    found = pa.array(np.frombuffer(values.tobytes(), np.intp)).dictionary_encode()
    rows = np.empty(len(found.dictionary), np.intp)
    rows[found.indices.to_numpy()] = np.arange(len(values))
    texts = as_text(_from_values(values[rows]))
    return pa.DictionaryArray.from_arrays(found.indices, texts, safe=False)


def _from_columns(columns: Mapping[Any, Any]) -> pa.Table:
    found: list[Any] = []
    for name, values in columns.items():
        where = f"column {quote(name)}"
        if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            raise DataError(f"must be a list of values, not {quote(values)}", where)
        values = getattr(values, "values", values) if hasattr(values, "iloc") else values
        found.append(values if hasattr(values, "__len__") else list(values))
        if len(found[-1]) != len(found[0]):
            has = plural(len(found[-1]), "value")
            raise DataError(f"has {has}, but the first column has {len(found[0]):,}", where)
    return _table([state_name(name) for name in columns], found)


def _from_values(values: Any) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(values, "to_arrow"):
        return values.to_arrow()
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return _from_objects(values)


def _from_objects(values: Iterable[Any]) -> pa.Array:
    """A column of mixed types, as text."""
    texts = (None if value is None else state_name(value) for value in values)
    return pa.array(
        [
            None if text is None or _is_nan(value, text) else text.encode(errors="replace")
            for value, text in zip(values, texts, strict=True)
        ],
        pa.string(),
    )


def _is_nan(value: object, text: str) -> bool:
    return not isinstance(value, str) and text in ("nan", "<NA>", "NaT")
