"""Dictionary encoding of Arrow's text columns.

For the short texts that states are, it is several times quicker than Arrow's own: a text of up to
16 bytes is known by its length and by its first and last eight bytes, with no loop.
"""

import cython
import numpy as np
from cython import p_char, pointer
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.libcpp.vector import vector
from cython.cimports.pgmio.engines.kernels.common import NONE, Index, Status, Word

MULTIPLIER = cython.declare(Word, 0x9E3779B97F4A7C15)

# A text's first eight bytes, and its last eight; if it has fewer, both are all of it.
Slot = cython.struct(head=Word, tail=Word, length=int32_t, index=int32_t)

masks = cython.declare(Word[9])  # for each length up to 8, the bytes of a word that it covers
for covered in range(9):
    masks[covered] = 0
    memcpy(cython.address(masks[covered]), cython.cast(p_char, b"\xff" * 8), covered)


@cython.final
@cython.cclass
class TextDictionary:
    """Numbers texts as they first appear. Number 0 is the empty text, and also null."""

    contents: vector[cython.char]  # the texts, end to end, and eight bytes more
    starts: vector[int64_t]
    slots: vector[Slot]  # a hash table with linear probing
    shift: Index

    def __init__(self):
        self.contents.assign(8, 0)
        self.starts.assign(2, 0)
        rehash(self, 8)

    def __len__(self):
        return self.starts.size() - 1

    def texts(self, numbers=None) -> list:
        """Those with these numbers, or all."""
        data = self.contents.data()
        found = []
        i: Index
        for i in range(len(self)) if numbers is None else numbers:
            found.append(data[self.starts[i] : self.starts[i + 1]].decode(errors="replace"))
        return found

    def buffers(self) -> tuple:
        """The offsets and the content of all the texts, as an Arrow array of large strings has."""
        offsets = cython.cast(p_char, self.starts.data())[: self.starts.size() * 8]
        return offsets, self.contents.data()[: self.starts.back()]

    def __reduce__(self):
        return TextDictionary, (), self.buffers()

    def __setstate__(self, buffers):
        self.encode((None, *buffers), 0, len(buffers[0]) // 8 - 1, True)

    def encode(self, buffers, offset: Index, rows: Index, large: cython.bint):
        """The number of each cell of a string or large string array, from its buffers."""
        validity, offsets, content = buffers
        bitmap: cython.const[cython.schar][::1] = validity
        ends: cython.const[cython.schar][::1] = offsets
        data: cython.const[cython.schar][::1] = content
        numbers = np.zeros(rows, np.int32)
        if not rows or content is None or not data.shape[0]:
            return numbers
        out: int32_t[::1] = numbers
        has_nulls: cython.bint = validity is not None
        base = cython.cast(p_char, cython.address(data[0]))
        narrow = cython.cast(pointer[int32_t], cython.address(ends[0])) + offset
        wide = cython.cast(pointer[int64_t], cython.address(ends[0])) + offset
        with cython.nogil:
            for row in range(rows):
                start: Index = wide[row] if large else narrow[row]
                length: Index = (wide[row + 1] if large else narrow[row + 1]) - start
                if has_nulls:
                    length *= (bitmap[(offset + row) >> 3] >> ((offset + row) & 7)) & 1
                out[row] = number_of(self, base + start, length, data.shape[0] - start)
        return numbers


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def word_at(text: p_char) -> Word:
    word: Word = 0
    memcpy(cython.address(word), text, 8)
    return word


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def slot_for(text: p_char, length: Index, readable: Index) -> Slot:
    """`readable` is how many bytes of its buffer there are from the text's start."""
    slot = Slot(0, 0, length, NONE)
    if readable >= 8:
        covered = min(length, 8)
        slot.head = word_at(text) & masks[covered]
        slot.tail = word_at(text + length - covered) & masks[covered]
    else:
        last: cython.char[8] = [0, 0, 0, 0, 0, 0, 0, 0]
        memcpy(last, text, length)
        slot.head = slot.tail = word_at(last)
    return slot


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def first_place(d: TextDictionary, slot: Slot, text: p_char) -> Index:
    hashed: Word = (slot.head * MULTIPLIER + slot.length) ^ (slot.tail >> 7)
    for at in range(8, slot.length - 8, 8):
        hashed = (hashed ^ (hashed >> 32)) * MULTIPLIER + word_at(text + at)
    return ((hashed ^ (hashed >> 32)) * MULTIPLIER) >> d.shift


@cython.cfunc
@cython.inline
@cython.nogil
def number_of(d: TextDictionary, text: p_char, length: Index, readable: Index) -> int32_t:
    wanted = slot_for(text, length, readable)
    at = first_place(d, wanted, text)
    while d.slots[at].index != NONE:
        slot = cython.address(d.slots[at])
        differs = (slot.head ^ wanted.head) | (slot.tail ^ wanted.tail) | (slot.length ^ length)
        if not differs and (
            length <= 16 or not memcmp(text, d.contents.data() + d.starts[slot.index], length)
        ):
            return slot.index
        at = (at + 1) & (d.slots.size() - 1)
    return add_text(d, text, wanted, at)


@cython.cfunc
@cython.nogil
def add_text(d: TextDictionary, text: p_char, slot: Slot, at: Index) -> int32_t:
    start = d.starts.back()
    d.contents.resize(start + slot.length + 8)
    memcpy(d.contents.data() + start, text, slot.length)
    slot.index = d.starts.size() - 1
    d.slots[at] = slot
    d.starts.push_back(start + slot.length)
    # While it is small the table stays very sparse, since a collision is a mispredicted branch.
    if d.starts.size() * (16 if d.slots.size() < 4096 else 2) > d.slots.size():
        rehash(d, 64 - d.shift + 1)
    return slot.index


@cython.cfunc
@cython.nogil
def rehash(d: TextDictionary, bits: Index) -> Status:
    d.shift = 64 - bits
    d.slots.assign(cython.cast(Index, 1) << bits, Slot(0, 0, 0, NONE))
    for index in range(d.starts.size() - 1):
        text = d.contents.data() + d.starts[index]
        slot = slot_for(text, d.starts[index + 1] - d.starts[index], 8)
        slot.index = index
        at = first_place(d, slot, text)
        while d.slots[at].index != NONE:
            at = (at + 1) & (d.slots.size() - 1)
        d.slots[at] = slot
