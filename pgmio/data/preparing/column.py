"""One column's distinct values, and what each is: empty, a number, or a word."""

import re
from collections import Counter
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgmio.core.arrays import Flags, Floats, Ints
from pgmio.core.text import quote
from pgmio.data import cells
from pgmio.data.preparing.gathering import RawColumn

MOST_NUMBER_STATES = 12
_GLANCE = 2_000


def unit_steps(values: Floats) -> Ints:
    steps = np.diff(values.clip(-1e300, 1e300))
    return np.array([np.count_nonzero(steps == 1), np.count_nonzero(steps == -1)])


class Column:
    """Arrays other than `index` and `weights` have one entry for each distinct text.

    rows: the rows of the table that count, or None for all. `weights` are theirs.
    repeats: how many rows each entry of `index` stands for, or None for one.
    """

    repeats: Ints | None = None

    def __init__(
        self, raw: RawColumn, blanks: cells.Blanks, rows: Ints | None, weights: Floats
    ) -> None:
        self.raw, self.name, self.blanks, self.weights = raw, raw.name, blanks, weights
        self.where = f"column {quote(raw.name)}"
        self.texts, index = raw.load()
        self.index: Ints = index if rows is None else index[rows]

    @cached_property
    def cell_counts(self) -> Ints:
        return np.bincount(self.index, minlength=len(self.texts))

    @cached_property
    def counts(self) -> Floats:
        """The cases with each text. Weights that are not counts of rows say nothing about that."""
        weights = self.weights
        if not weights.strides[0] or (weights != np.round(weights)).any():
            return self.cell_counts.astype(np.float64)
        return np.bincount(self.index, weights, len(self.texts)).astype(np.float64)

    @cached_property
    def unit(self) -> str | None:
        """The unit that is typed beside nearly all of many numbers, as in "12 kg"."""
        if self.raw.declares or len(self.texts) <= MOST_NUMBER_STATES + 2:
            return None
        texts = self.tidy_texts(np.arange(0, len(self.texts), 1 + len(self.texts) // 100))
        parts = [cells.split_unit(text) for text in texts if text and text not in cells.USUAL_NA]
        unit, count = Counter([unit for _, unit in parts] or [""]).most_common(1)[0]
        # "12A" is a seat or a flat, unless there are fractions too.
        spaced = any(text.endswith(" " + unit) for text in texts) or len(unit) > 1
        measured = spaced or any("." in number for number, _ in parts)
        return (
            unit
            if unit and count > max(MOST_NUMBER_STATES, 0.9 * len(parts)) and measured
            else None
        )

    @cached_property
    def numbers(self) -> Floats:
        """NaN for what is not a number."""
        if self.unit is not None:
            parts = map(cells.split_unit, self.tidy_texts(np.arange(len(self.texts))))
            bare = [text if unit in (self.unit, "") else "" for text, unit in parts]
            return cells.numbers(pa.array(bare), self.raw.decimal)
        if len(self.texts) > 50 * _GLANCE:  # do not parse millions of names one by one
            glance = self.texts.take(np.linspace(0, len(self.texts) - 1, _GLANCE).astype(np.int64))
            if np.isnan(cells.numbers(glance, self.raw.decimal)).mean() > 0.9:
                return np.full(len(self.texts), np.nan)
        return cells.numbers(self.texts, self.raw.decimal)

    @cached_property
    def empty(self) -> Flags:
        """Which texts stand for an empty cell. A declared state beats a usual spelling."""
        blanks = self.blanks
        usual = blanks.usual and not self.raw.declares
        empty = np.isin(self.numbers, blanks.numbers)
        words = np.flatnonzero(np.isnan(self.numbers))
        if len(words) > 50 * _GLANCE:
            words = words[np.argsort(-self.cell_counts[words], kind="stable")[:_GLANCE]]
        marks, others = [], 0
        for i, text in zip(words, self.tidy_texts(words), strict=True):
            if not text or text in blanks.texts or (usual and text in cells.USUAL_NA):
                empty[i] = True
            elif cells.is_placeholder(text):
                marks.append(i)
            else:
                others += bool(self.cell_counts[i])
        numbers = np.count_nonzero(~np.isnan(self.numbers) & (self.cell_counts > 0))
        if usual and numbers and (not others or numbers > max(others, MOST_NUMBER_STATES)):
            empty[marks] = True
        return empty

    @cached_property
    def filled(self) -> Ints:
        """The texts that are in some row and are not empty."""
        return np.flatnonzero((self.cell_counts > 0) & ~self.empty)

    @cached_property
    def has_empty_cells(self) -> bool:
        return bool(self.cell_counts[self.empty].any())

    @cached_property
    def words(self) -> Ints:
        """Those of `filled` that are not numbers."""
        return self.filled[np.isnan(self.numbers[self.filled])]

    @cached_property
    def levels(self) -> tuple[Floats, Ints]:
        """The distinct numbers in order, and each text's position among them, or else -1."""
        at = self.filled[~np.isnan(self.numbers[self.filled])]
        values, inverse = np.unique(self.numbers[at], return_inverse=True)
        rank = np.full(len(self.texts), -1, np.int32)
        rank[at] = inverse
        return values, rank

    @cached_property
    def has_codes(self) -> bool:
        """Whether there are digits with a leading zero, in a column of whole numbers."""
        values = self.levels[0]
        if (values != np.floor(values)).any() or values.min(initial=0) < 0:
            return False
        at = self.filled
        if len(at) > _GLANCE:
            zero = pc.starts_with(pc.utf8_ltrim_whitespace(self.texts), "0")
            at = at[zero.to_numpy(zero_copy_only=False)[at]]
        return any(map(cells.is_code, self.tidy_texts(at)))

    @cached_property
    def is_measurement(self) -> bool:
        """Whether there are too many numbers to be states, and at most a few stray words."""
        numbers, words = len(self.levels[0]), len(self.words)
        if self.raw.declares or numbers <= MOST_NUMBER_STATES or self.has_codes:
            return False
        share = self.counts[self.words].sum() / self.counts[self.filled].sum()
        fractions = (self.levels[0] % 1 > 0).any() if np.isfinite(self.levels[0]).all() else True
        return bool(words <= 3 or share <= 0.1 or (fractions and words < numbers))

    @cached_property
    def sample(self) -> list[str]:
        """Enough of the different texts to judge them by."""
        step = max(1, len(self.filled) // _GLANCE)
        return self.tidy_texts(self.filled[::step])

    @cached_property
    def name_words(self) -> list[str]:
        """The words of the name in lower case: "PassengerId" has "passenger" and "id"."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name)
        return re.findall(r"[^\W_]+|#", spaced.lower()) or [""]

    def unit_steps(self) -> Ints:
        """How often a number is 1 more than the one before it, and how often 1 less."""
        values, rank = self.levels
        ranks = rank[self.index]
        return unit_steps(values[ranks[ranks >= 0]])

    def tidy_texts(self, at: Ints) -> list[str]:
        if len(self.texts) <= _GLANCE:
            return [self._all_tidy_texts[i] for i in at.tolist()]
        return [cells.tidy(text) for text in self.texts.take(pa.array(at)).to_pylist()]

    @cached_property
    def _all_tidy_texts(self) -> list[str]:
        return [cells.tidy(text) for text in self.texts.to_pylist()]
