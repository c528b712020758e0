"""Coding one column quickly.

`StateFinder.apply` defines every cell's code. Each type of column has a short cut here for its
ordinary cells, and hands the others to it.
"""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pgmio.core.arrays import Ints
from pgmio.data.arrays import as_text, distinct, is_text, presence, raw_values
from pgmio.data.dataset import UNOBSERVED
from pgmio.data.encoding.matching import NO_STATE, StateFinder, bin_of
from pgmio.engines.kernels.text import TextDictionary

_MOST_IN_TABLE = 4096
_NUMPY_TYPES = {
    pa.from_numpy_dtype(np.dtype(code)): np.dtype(code)
    for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")
}


class _Table:
    """The codes of the numbers from 0 up, and then that of an empty cell."""

    def __init__(self, codes: list[int]) -> None:
        self.has_gaps = NO_STATE in codes
        self._codes = codes
        self._same = codes[:-1] == list(range(len(codes) - 1))

    def take(self, index: NDArray[Any], out: Ints, may_be_empty: bool = False) -> None:
        if self._same and not may_be_empty:
            out[:] = index
            return
        # What stands under a null may be anything. Masking it is quicker than clipping it.
        size = 1 << (len(self._codes) - 1).bit_length()
        codes = np.array(self._codes + [0] * (size - len(self._codes)), out.dtype)
        inside = np.bitwise_and(index, size - 1, dtype=np.intp, casting="unsafe")
        codes.take(inside, out=out, mode="wrap")


class ColumnCoder:
    def __init__(self, finder: StateFinder) -> None:
        self.finder = finder
        self._dictionary: tuple[pa.Array, str, _Table] | None = None
        self._wholes: tuple[int, int, _Table] | None = None
        self._texts: dict[str, tuple[TextDictionary, Ints]] = {}  # by decimal mark

    def code(self, array: pa.Array, decimal: str, out: Ints) -> None:
        kind = array.type
        if pa.types.is_dictionary(kind):
            missed = self._from_dictionary(array, decimal, out)
        elif is_text(kind):
            missed = self._from_text(array, decimal, out)
        elif kind in _NUMPY_TYPES:
            missed = self._from_numbers(array, raw_values(array, _NUMPY_TYPES[kind]), out)
        elif pa.types.is_boolean(kind):
            words = pa.array([False, True])
            array = pa.DictionaryArray.from_arrays(array.cast(pa.int8()), words, safe=False)
            missed = self._from_dictionary(array, decimal, out)
        else:
            missed = None
        if missed is None:
            out[:] = self.finder.apply(*distinct(array), decimal)
        elif missed:
            at = np.flatnonzero(out == NO_STATE)
            rest = (as_text(array) if pa.types.is_string_view(kind) else array).take(at)
            out[at] = self.finder.apply(*distinct(rest), decimal)

    # Each of these gives whether any cell is left as NO_STATE, or None if it does not apply.

    def _from_dictionary(self, array: pa.Array, decimal: str, out: Ints) -> bool | None:
        words = array.dictionary
        if not len(words) or len(words) > max(len(array), _MOST_IN_TABLE):
            return None
        held = self._dictionary
        if held is None or held[1] != decimal or not held[0].equals(words):
            texts = words if is_text(words.type) else as_text(words)
            if len(texts) < 64:
                codes = [self.finder.code(text or "", decimal) for text in (*texts.to_pylist(), "")]
            else:
                codes = self.finder.codes(as_text(texts).fill_null(""), decimal).tolist()
            held = self._dictionary = words, decimal, _Table(codes)
        held[2].take(raw_values(array, _NUMPY_TYPES[array.type.index_type]), out)
        return self._finish(array, held[2], out)

    def _from_numbers(self, array: pa.Array, values: NDArray[Any], out: Ints) -> bool | None:
        if self.finder.by_cuts_alone:
            return self._from_measurements(array, values, out)
        floats = values.dtype.kind == "f"
        if array.null_count:
            present = presence(array)
            values = np.where(present, values, np.nan) if floats else values * present.view("u1")
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if not (-(2**22) < float(low) <= float(high) < 2**22):  # exact in any float, and not NaN
            return None
        first, last = 0 if 0 < low < 4 else int(low), int(high)
        if self._wholes is None or first < self._wholes[0] or last > self._wholes[1]:
            if last - first > max(16, len(array) // 200):
                return None
            codes = [self.finder.code(str(number)) for number in range(first, last + 1)]
            self._wholes = first, last, _Table([*codes, self.finder.empty])
        first, last, table = self._wholes
        if floats:
            values = np.fmin(values, last + 1)  # NaN becomes the place of an empty cell
            wholes = values.astype(np.int32)
            if (wholes != values).any() or (low, high) != (int(low), int(high)):
                return None
            values = wholes
        index = np.subtract(values, first, dtype=np.intp, casting="unsafe") if first else values
        table.take(index, out, may_be_empty=floats)
        return self._finish(array, table, out)

    def _from_measurements(self, array: pa.Array, values: NDArray[Any], out: Ints) -> bool | None:
        finder = self.finder
        special = finder.variable.range is not None or finder.blanks.numbers
        if values.dtype == np.float32 and special:
            return None
        cuts = self._short_cuts if values.dtype == np.float32 else finder.variable.cuts or ()
        values = values if values.dtype.kind == "f" else values.astype(np.float64)
        out[:] = bin_of(values, cuts)
        if special:
            out[~finder.is_binned(values)] = NO_STATE
        if (known := values == values).all() and not array.null_count:
            return bool(special and (out == NO_STATE).any())
        self._blank(out, known.view(np.int8) & (presence(array) if array.null_count else 1))
        return bool(special and (out == NO_STATE).any())

    @cached_property
    def _short_cuts(self) -> NDArray[np.float32]:
        """Cuts for 32-bit floats, which mean their shortest decimal: 0.7 is not 0.699999988."""
        cuts = np.array(self.finder.variable.cuts, np.float64)
        near = cuts.clip(-3.4e38, 3.4e38).astype(np.float32)
        low = near.astype(str).astype(np.float64) < cuts
        return np.where(low, np.nextafter(near, np.float32(np.inf)), near)

    def _from_text(self, array: pa.Array, decimal: str, out: Ints) -> bool | None:
        if self.finder.by_cuts_alone and array[0].as_py() not in self.finder.variable.states:
            return self._from_written_numbers(array, out) if decimal == "." else None
        if pa.types.is_string_view(array.type):
            array = array.cast(pa.large_string())
        if decimal not in self._texts or len(self._texts[decimal][0]) > _MOST_IN_TABLE:
            self._texts[decimal] = TextDictionary(), np.empty(0, out.dtype)
        texts, codes = self._texts[decimal]
        is_large = pa.types.is_large_string(array.type)
        numbers = texts.encode(array.buffers(), array.offset, len(array), is_large)
        if len(texts) > len(codes):
            new = [self.finder.code(text, decimal) for text in texts.texts(len(codes))]
            codes = np.append(codes, np.array(new, out.dtype))
            self._texts[decimal] = texts, codes
        codes.take(numbers, out=out, mode="wrap")
        return bool(out.min() == NO_STATE)

    def _from_written_numbers(self, array: pa.Array, out: Ints) -> bool | None:
        texts = as_text(array)
        try:
            parsed = pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.float64())
        except pa.ArrowInvalid:
            return None
        values = raw_values(parsed, np.float64)
        missed = self._from_measurements(parsed, values, out)
        odd = ~np.isfinite(values) & (
            presence(parsed).view(np.bool_) if parsed.null_count else True
        )
        out[odd] = NO_STATE
        return missed or bool(odd.any())

    def _finish(self, array: pa.Array, table: _Table, out: Ints) -> bool:
        if array.null_count:
            self._blank(out, presence(array))
        return table.has_gaps and bool(out.min() == NO_STATE)

    def _blank(self, out: Ints, present: NDArray[Any]) -> None:
        """Give the absent cells their code, by arithmetic, because a mask's branches are slow."""
        if self.finder.empty == UNOBSERVED:
            out |= present - 1
        else:
            out -= self.finder.empty
            out *= present
            out += self.finder.empty
