"""The states of a column that is not binned."""

import math
import re
from collections import Counter, defaultdict

import numpy as np

from pgmio.core import events, limits
from pgmio.core.arrays import Ints
from pgmio.core.text import listing
from pgmio.data import cells
from pgmio.data.dataset import UNOBSERVED
from pgmio.data.preparing.column import Column

_WHOLE_WITH_ZEROS = re.compile(r"(-?\d+)\.0+")
_LEADING_NUMBER = re.compile(r"[-+]?\d{1,300}(\.\d+)?")


def natural_order(name: str) -> tuple[object, ...]:
    """A key that puts "-2" before "1.5", "b2" before "b10", and "a" beside "A"."""
    value = cells.number(name)
    if math.isnan(value) and (start := _LEADING_NUMBER.match(name)):
        value = float(start[0])
    parts = re.split(r"([0-9]{1,300})", name.casefold())
    pieces = [int(part) if i % 2 else part for i, part in enumerate(parts)]
    return (1, 0, pieces, name) if math.isnan(value) else (0, value, pieces, name)


def settle_states(column: Column, fold_case: bool) -> tuple[list[str], Ints]:
    """The states in order, and the code of each of the column's texts."""
    declared = column.raw.declares
    at = np.flatnonzero(~column.empty) if declared else column.filled
    limits.STATES.check(len(at), column.where, "--drop the column")
    names = column.tidy_texts(at)
    if not declared:
        names = _with_numbers_alike(column, names, column.numbers[at].tolist())
    names = _with_cases_alike(column, names, column.counts[at].tolist(), fold_case)
    states = list(dict.fromkeys(names)) if declared else sorted(set(names), key=natural_order)
    position = {state: i for i, state in enumerate(states)}
    codes = np.full(len(column.texts), UNOBSERVED, np.int32)
    codes[at] = [position[name] for name in names]
    return states, codes


def _with_numbers_alike(column: Column, names: list[str], values: list[float]) -> list[str]:
    """ "1" for "1.0". Among words and codes a number keeps its spelling, as version "1.10" must."""
    if not len(column.words) and not column.has_codes and column.unit is None:
        return [
            name if cells.has_unit(name) else cells.number_name(name, value)
            for name, value in zip(names, values, strict=True)
        ]
    present = set(names)
    wholes = map(_WHOLE_WITH_ZEROS.fullmatch, names)
    return [w[1] if w and w[1] in present else name for name, w in zip(names, wholes, strict=True)]


def _with_cases_alike(
    column: Column, names: list[str], counts: list[float], fold_case: bool
) -> list[str]:
    """Each name, or its commonest spelling where case does not matter."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for name, count in zip(names, counts, strict=True):
        spellings[name.casefold()][name] += int(count)
    merged, apart = {}, []
    for key, group in spellings.items():
        if len(group) > 1 and (fold_case or (key in cells.TRUTHS and not column.raw.declares)):
            commonest = max(group, key=lambda name: (group[name], name))
            merged.update(dict.fromkeys(group, commonest))
        elif len(group) > 1 and not column.raw.declares:
            apart.extend(sorted(group))
    if apart:
        message = (
            f"{listing(apart, 6)} differ only in case, and stay apart; --fold-case merges them"
        )
        events.warn("case-differs", column.where, message)
    if not column.raw.declares:
        _warn_of_near_spellings(column, [next(iter(group)) for group in spellings.values()])
    return [merged.get(name, name) for name in names]


def _warn_of_near_spellings(column: Column, names: list[str]) -> None:
    groups = defaultdict(list)
    for name in names:
        groups[cells.loose_value(name)].append(name)
    if near := [name for group in groups.values() if len(group) > 1 for name in sorted(group)]:
        message = f"{listing(near, 6)} are spelled nearly alike, and stay apart"
        events.warn("spelling-differs", column.where, message)
