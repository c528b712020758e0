"""Kernels that run a plan as it is, on dense factors."""

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.core.jit import inline, kernel
from pgmio.engines.inference.arithmetic import (
    inverse,
    larger,
    lift,
    load,
    log_of,
    plus,
    store,
    times,
    to_float,
)
from pgmio.engines.inference.draws import uniform
from pgmio.engines.inference.network import Families
from pgmio.engines.inference.numbers import Numbers
from pgmio.engines.inference.plan import (
    AT,
    CARD,
    END_AXIS,
    FIRST_AXIS,
    LEFT,
    LEFT_AT,
    LEFT_STRIDE,
    MAXIMISED,
    NONE,
    RIGHT_AT,
    RIGHT_STRIDE,
    ROLE,
    SIZE,
    STRIDE,
    VARIABLE,
)

# A step's last axes are listed cell by cell in a tile, so that the inner loop has no counters.
_TILE, _LEAST_TILE = 2048, 96


@inline
def _fill_tile(axes: Ints, first: int, end: int, tile: Ints) -> tuple[int, int, int]:
    """List the offsets (own, left, right) of the last axes' cells.

    Returns where the other axes end, the cells in the tile, and how many times it repeats.
    """
    tile[0, 0] = tile[0, 1] = tile[0, 2] = 0
    count = repeats = 1
    while end > first and count < _LEAST_TILE and count * axes[end - 1, CARD] <= _TILE:
        end -= 1
        own, left, right = axes[end, STRIDE], axes[end, LEFT_STRIDE], axes[end, RIGHT_STRIDE]
        for t in range(np.uint64(count * (axes[end, CARD] - 1))):
            following = t + np.uint64(count)
            tile[following, 0] = tile[t, 0] + own
            tile[following, 1] = tile[t, 1] + left
            tile[following, 2] = tile[t, 2] + right
        count *= axes[end, CARD]
    for j in range(first, end):
        repeats *= axes[j, CARD]
    return end, count, repeats


@inline
def _corner(steps: Ints, s: int, axes: Ints, end: int, repeat: int) -> tuple[int, int, int]:
    """Where this repeat of the tile begins in the step's own numbers and in its two factors."""
    own, left, right, j = steps[s, AT], steps[s, LEFT_AT], steps[s, RIGHT_AT], end
    rest = np.uint64(repeat)
    while rest:
        j -= 1
        card = np.uint64(axes[j, CARD])
        state, rest = np.int64(rest % card), rest // card
        own += state * axes[j, STRIDE]
        left += state * axes[j, LEFT_STRIDE]
        right += state * axes[j, RIGHT_STRIDE]
    return own, left, right


@kernel
def forward(
    steps: Ints,
    axes: Ints,
    parameters: Floats,
    likelihoods: Floats,
    values: Numbers,
    answer: Floats,
) -> float:
    """Work out every step. Returns the log of the last one's sum, and divides it into `answer`."""
    tile, zero = np.empty((_TILE, 3), np.int64), lift(values, 0.0)
    store(values, 0, lift(values, 1.0))
    for s in range(len(steps)):
        split, count, repeats = _fill_tile(axes, steps[s, FIRST_AXIS], steps[s, END_AXIS], tile)
        adds = count * repeats > steps[s, SIZE]
        for i in range(steps[s, SIZE] if adds else 0):
            store(values, steps[s, AT] + i, zero)
        for repeat in range(repeats):
            own, left, right = _corner(steps, s, axes, split, repeat)
            if steps[s, LEFT] == NONE:
                for t in range(count):
                    p = lift(values, parameters[np.uint64(left + tile[t, 1])])
                    weight = lift(values, likelihoods[np.uint64(right + tile[t, 2])])
                    store(values, own + tile[t, 0], times(p, weight))
                continue
            maximises = steps[s, ROLE] == MAXIMISED
            for t in range(count):
                at = own + tile[t, 0]
                term = times(load(values, left + tile[t, 1]), load(values, right + tile[t, 2]))
                if adds:
                    old = load(values, at)
                    term = larger(old, term) if maximises else plus(old, term)
                store(values, at, term)
    total, root = zero, steps[-1, AT]
    for i in range(len(answer)):
        total = plus(total, load(values, root + i))
    scale, whole = inverse(total), 0.0
    for i in range(len(answer)):
        answer[i] = to_float(times(load(values, root + i), scale))
        whole += answer[i]
    for i in range(len(answer) if whole else 0):
        answer[i] /= whole  # a true division, so that what is certain is exactly 1
    return float(log_of(total, 0))


@kernel
def backward(
    steps: Ints,
    axes: Ints,
    values: Numbers,
    slopes: Numbers,
    weight: float,
    by_parameter: bool,
    out: Floats,
) -> None:
    """After `forward`, add `weight` times the posterior to `out`, for each parameter or state."""
    tile, zero, root = np.empty((_TILE, 3), np.int64), lift(values, 0.0), steps[-1, AT]
    for i in range(root):
        store(slopes, i, zero)
    store(slopes, root, inverse(load(values, root)))
    for s in range(len(steps) - 1, -1, -1):
        split, count, repeats = _fill_tile(axes, steps[s, FIRST_AXIS], steps[s, END_AXIS], tile)
        for repeat in range(repeats):
            own, left, right = _corner(steps, s, axes, split, repeat)
            if steps[s, LEFT] == NONE:
                first, column = (left, 1) if by_parameter else (right, 2)
                for t in range(count):
                    share = times(load(values, own + tile[t, 0]), load(slopes, own + tile[t, 0]))
                    out[np.uint64(first + tile[t, column])] += weight * to_float(share)
                continue
            for t in range(count):
                slope, a, b = load(slopes, own + tile[t, 0]), left + tile[t, 1], right + tile[t, 2]
                store(slopes, a, plus(load(slopes, a), times(slope, load(values, b))))
                store(slopes, b, plus(load(slopes, b), times(slope, load(values, a))))


@kernel
def descend(steps: Ints, axes: Ints, values: Numbers, states: Ints, seed: int, row: int) -> None:
    """After `forward`, choose states for the plan's variables, from the last step to the first.

    A negative `seed` takes the best states of the maximised variables. Any other draws them all.
    """
    for s in range(len(steps) - 1, -1, -1):
        if steps[s, LEFT] == NONE or (seed < 0 and steps[s, ROLE] != MAXIMISED):
            continue
        first, end = steps[s, FIRST_AXIS], steps[s, END_AXIS]
        own, left, right, choices = steps[s, AT], steps[s, LEFT_AT], steps[s, RIGHT_AT], 1
        for j in range(first, end):
            if axes[j, STRIDE]:
                own += states[axes[j, VARIABLE]] * axes[j, STRIDE]
                left += states[axes[j, VARIABLE]] * axes[j, LEFT_STRIDE]
                right += states[axes[j, VARIABLE]] * axes[j, RIGHT_STRIDE]
            else:
                choices *= axes[j, CARD]
        if choices == 1:
            continue
        total, chosen, best = load(values, own), 0, 0.0
        rest = uniform(seed, row, s) if seed >= 0 else np.inf
        for choice in range(choices):
            a, b, digits = left, right, choice
            for j in range(first, end):
                if not axes[j, STRIDE]:
                    state, digits = digits % axes[j, CARD], digits // axes[j, CARD]
                    a, b = a + state * axes[j, LEFT_STRIDE], b + state * axes[j, RIGHT_STRIDE]
            share = to_float(times(times(load(values, a), load(values, b)), inverse(total)))
            if share > best:  # when drawing, `best` stays 0: this is the last possible choice
                chosen, best = choice, share if seed < 0 else 0.0
            rest -= share
            if rest < 0:
                break
        for j in range(first, end):
            if not axes[j, STRIDE]:
                states[axes[j, VARIABLE]], chosen = chosen % axes[j, CARD], chosen // axes[j, CARD]


@kernel
def sample(
    steps: Ints,
    axes: Ints,
    values: Numbers,
    families: Families,
    parameters: Floats,
    topological_order: Ints,
    codes: Ints,
    seed: int,
    first_row: int,
    out: Ints,
) -> None:
    """Exact draws into `out` (variables x rows). What the plan leaves out follows its parents."""
    cards, start, members = families.cards, families.start, families.members
    states = np.empty(len(cards), np.int32)
    for row in range(out.shape[1]):
        for v in range(len(cards)):
            states[v] = codes[v]
        descend(steps, axes, values, states, seed, first_row + row)
        for v in topological_order:
            if states[v] < 0:
                at = 0
                for i in range(start[v], start[v + 1] - 1):
                    at = at * cards[members[i]] + states[members[i]]
                at = families.table_at[v] + at * cards[v]
                rest = uniform(seed, first_row + row, len(steps) + v)
                for state in range(cards[v]):
                    if parameters[at + state] > 0 and rest >= 0:
                        states[v] = state
                    rest -= parameters[at + state]
            out[v, row] = states[v]
