"""Finding the cells of a text column among a few known texts, several times quicker than Arrow.

A text is compared eight bytes at a time, in as many steps as the longest known text needs, so that
no branch depends on the cell. Each slot of the hash table holds one text. One that finds no free
slot, or is very long, is simply not found, which costs only time.
"""

from functools import lru_cache
from typing import Any

import numba
import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba.extending import intrinsic

from pgmio.core.arrays import Ints
from pgmio.core.jit import kernel
from pgmio.data.arrays import presence
from pgmio.data.encoding.matching import NO_STATE

_GOLDEN = 0x9E3779B97F4A7C15  # its powers serve as multipliers for the hash
_TRIES = 16
_MASKS = np.array([(1 << 8 * n) - 1 for n in range(8)] + [-1], np.int64)
_LONGEST = 128
_IN_VIEW = 12  # Arrow's string view holds a text of up to this many bytes itself
_PAGE = 4096


class TextLookup:
    """`known` pairs each text with its code, and holds at least the empty text."""

    def __init__(self, known: tuple[tuple[str, int], ...]) -> None:
        texts = [(raw, code) for text, code in known if len(raw := text.encode()) <= _LONGEST]
        steps = range(0, max(1, *(len(raw) for raw, _ in texts)), 8)
        # texts x (code, length, word, word, ...); a word that would pass the end is the last one
        entries = [
            [code, len(raw), *(_signed(raw[max(0, min(i, len(raw) - 8)) :][:8]) for i in steps)]
            for raw, code in texts
        ]
        bits = min(2 * len(texts).bit_length() + 2, 16)
        places: dict[int, int] = {}
        for attempt in range(1, _TRIES + 1):
            factor = pow(_GOLDEN, attempt, 2**64)
            found = {_hash(entry[1:], factor) >> 64 - bits: i for i, entry in enumerate(entries)}
            if len(found) > len(places):
                places, self._hash = found, (_signed(factor.to_bytes(8, "little")), 64 - bits)
            if len(places) == len(entries):
                break
        self._slots = np.zeros(1 << bits, np.uint32)
        self._slots[list(places)] = list(places.values())
        self._entries = np.array(entries, np.int64)

    def find(self, array: pa.Array, out: Ints) -> None:
        """Write each cell's code, or NO_STATE. That of a null is arbitrary."""
        _, index, *contents = array.buffers()
        if pa.types.is_string_view(array.type):
            starts, stops = np.empty((2, len(array)), np.int64)
            present = presence(array) if array.null_count else np.ones(len(array), np.int8)
            buffers = np.array([0 if b is None else b.address for b in contents] or [0], np.int64)
            _unpack_views(index.address + 16 * array.offset, buffers, present, starts, stops)
            self._find(0, starts, stops, out)
            return
        kind = np.int64 if pa.types.is_large_string(array.type) else np.int32
        ends: Any = np.frombuffer(index, kind, array.offset + len(array) + 1)[array.offset :]
        content, end = contents[0], int(ends[-1])
        # A load may pass the last text by 8 bytes, which is harmless within one page of memory.
        if not end or (content.address + end - 1) % _PAGE >= _PAGE - 8:
            start = int(ends[0])
            content = pa.py_buffer(b"".join([memoryview(content or b"")[start:end], bytes(8)]))
            self._find(content.address - start, ends[:-1], ends[1:], out)
        else:
            self._find(content.address, ends[:-1], ends[1:], out)

    def _find(self, base: int, starts: Ints, stops: Ints, out: Ints) -> None:
        # One compiled form serves, whoever owns the memory.
        starts.flags.writeable = stops.flags.writeable = False
        _look_up(base, starts, stops, *self._hash, self._slots, self._entries, out)


@lru_cache(maxsize=4096)
def lookup_for(known: tuple[tuple[str, int], ...]) -> TextLookup:
    return TextLookup(known)


def _signed(word: bytes) -> int:
    return int.from_bytes(word, "little", signed=len(word) == 8)


def _hash(key: list[int], factor: int) -> int:
    mixed, *words = key
    for word in words:
        mixed = (mixed + word) * factor % 2**64
    return mixed


def _load(context: Any, address: Any) -> Any:
    """The eight bytes at an address, which need not be aligned."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], ir.IntType(64).as_pointer()), align=1)

    return numba.int64(numba.int64), generate


_word = intrinsic(_load)


@kernel
def _look_up(
    base: int,
    starts: Ints,
    stops: Ints,
    factor: int,
    shift: int,
    slots: Any,
    entries: Ints,
    out: Ints,
) -> None:
    table, fields = np.int64(entries.ctypes.data), entries.shape[1]
    for row in range(len(out)):
        address, length = base + starts[row], stops[row] - starts[row]
        inside = min(length, 8)
        mask, last = _MASKS[np.uint64(inside)], length - inside
        first = _word(address) & mask
        mixed, i = (length + first) * factor, 3
        while i < fields:
            mixed = (mixed + (_word(address + min(8 * i - 16, last)) & mask)) * factor
            i += 1
        entry = table + 8 * fields * np.int64(slots[np.uint64(mixed) >> np.uint64(shift)])
        differs, i = (_word(entry + 8) ^ length) | (_word(entry + 16) ^ first), 3
        while i < fields:
            differs |= _word(entry + 8 * i) ^ (_word(address + min(8 * i - 16, last)) & mask)
            i += 1
        out[row] = NO_STATE if differs else _word(entry)


@kernel
def _unpack_views(views: int, buffers: Ints, present: Ints, starts: Ints, stops: Ints) -> None:
    """The addresses at which each text starts and stops. A null's view may hold anything."""
    for row in range(len(starts)):
        view = views + 16 * row
        length, place = (_word(view) & 0xFFFFFFFF) * present[row], _word(view + 8)
        outside = (_IN_VIEW - length) >> 63  # all ones or all zeros, for want of a branch
        far = buffers[np.uint64(place & 0xFFFFFFFF & outside)] + (place >> 32)
        starts[row] = (far & outside) | ((view + 4) & ~outside)
        stops[row] = starts[row] + length
