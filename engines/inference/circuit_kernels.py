"""Kernels that run a circuit, on as many rows at once as `values` has lanes.

`codes` is variables x rows, 32-bit, and padded with valid rows to a whole number of lanes.
"""

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.core.jit import helper, inline, kernel
from pgmio.engines.inference.arithmetic import (
    gather,
    indicator,
    inverse,
    lanes,
    larger,
    lift,
    lift_lanes,
    load,
    log_of,
    plus,
    store,
    times,
    to_float,
    write_lanes,
)
from pgmio.engines.inference.circuit import Circuit
from pgmio.engines.inference.draws import uniform
from pgmio.engines.inference.numbers import Numbers


@inline
def _find_slices(keys: Ints, first: int, end: int, codes: Ints, row: int, offsets: Ints) -> None:
    """Where each lane's slice of a look-up begins."""
    for lane in range(len(offsets)):
        offsets[lane] = 0
    for k in range(first, end):
        variable, stride = np.uint64(keys[k, 0]), keys[k, 1]
        for lane in range(len(offsets)):
            offsets[lane] += codes[variable, np.uint64(row + lane)] * stride


@helper
def upward(
    circuit: Circuit,
    parameters: Floats,
    likelihoods: Floats,
    codes: Ints,
    row: int,
    values: Numbers,
    maximise: bool,
) -> None:
    indicators, lookups, keys, cells, ends, entries, _ = circuit
    store(values, 0, lift(values, 1.0))
    for i in range(len(indicators)):
        at, weight = indicators[i, 0] * codes.shape[1] + row, likelihoods[indicators[i, 2]]
        store(values, 1 + i, indicator(values, codes, at, indicators[i, 1], weight))
    offsets, slot, key, cell = np.empty(lanes(values), np.int64), 1 + len(indicators), 0, 0
    for g in range(len(lookups)):
        _find_slices(keys, key, lookups[g, 0], codes, row, offsets)
        for c in range(cell, lookups[g, 1]):
            store(values, slot + c, gather(values, parameters, cells[c], offsets))
        key, cell = lookups[g, 0], lookups[g, 1]
    slot, e, zero = slot + len(cells), np.uint64(0), lift(values, 0.0)
    for i in range(len(ends)):
        total = zero
        while e < np.uint64(ends[i]):
            weighted = times(
                lift(values, parameters[np.uint32(entries[e, 2])]), load(values, entries[e, 0])
            )
            term = times(weighted, load(values, entries[e, 1]))
            total = larger(total, term) if maximise else plus(total, term)
            e += np.uint64(1)
        store(values, slot + i, total)


@helper
def downward(
    circuit: Circuit,
    parameters: Floats,
    values: Numbers,
    slopes: Numbers,
    lowest: int,
    counts: Floats,
) -> None:
    """Pass the root's slope down as far as sum `lowest`, adding to `counts` if there are any."""
    ends, entries = circuit.ends, circuit.entries
    first, zero = len(values) - len(ends), lift(values, 0.0)
    for slot in range(first if len(counts) else 1 + len(circuit.indicators)):
        store(slopes, slot, zero)
    for slot in range(first + lowest, len(values) - 1):
        store(slopes, slot, zero)
    for i in range(len(ends) - 1, lowest - 1, -1):
        slope = load(slopes, first + i)
        for e in range(np.uint64(ends[i - 1] if i else 0), np.uint64(ends[i])):
            a, b, p = entries[e, 0], entries[e, 1], np.uint32(entries[e, 2])
            weighted = times(slope, lift(values, parameters[p]))
            towards_a = times(weighted, load(values, b))
            store(slopes, a, plus(load(slopes, a), towards_a))
            store(slopes, b, plus(load(slopes, b), times(weighted, load(values, a))))
            if p and len(counts):
                counts[p] += to_float(times(towards_a, load(values, a)))


@kernel
def run(
    circuit: Circuit,
    parameters: Floats,
    likelihoods: Floats,
    codes: Ints,
    values: Numbers,
    slopes: Numbers,
    lowest: int,
    log_p: Floats,
    wanted: Ints,
    posteriors: Floats,
    weights: Floats,
    counts: Floats,
) -> None:
    """Each row's `log_p`; the `posteriors` (wanted x rows) of the `wanted` indicators; and, if
    `counts` is not empty, the parameters' expected counts. A row whose `log_p` comes out as minus
    infinity adds nothing to those.
    """
    root, width = len(values) - 1, lanes(values)
    offsets, shares = np.empty(width, np.int64), np.empty(width)
    for row in range(0, codes.shape[1], width):
        upward(circuit, parameters, likelihoods, codes, row, values, root < 0)
        for lane in range(width):
            log_p[row + lane] = log_of(load(values, root), lane)
            shares[lane] = weights[row + lane] if log_p[row + lane] > -np.inf else 0.0
        if len(wanted) + len(counts) == 0:
            continue
        store(slopes, root, times(inverse(load(values, root)), lift_lanes(values, shares, 0)))
        downward(circuit, parameters, values, slopes, lowest, counts)
        for i in range(len(wanted)):
            share = times(load(values, 1 + wanted[i]), load(slopes, 1 + wanted[i]))
            write_lanes(share, posteriors, i * codes.shape[1] + row)
        slot, key, cell = 1 + len(circuit.indicators), 0, 0
        for g in range(len(circuit.lookups) if len(counts) else 0):
            _find_slices(circuit.keys, key, circuit.lookups[g, 0], codes, row, offsets)
            for c in range(cell, circuit.lookups[g, 1]):
                write_lanes(times(load(values, slot + c), load(slopes, slot + c)), shares, 0)
                for lane in range(width):
                    counts[circuit.cells[c] + offsets[lane]] += shares[lane]
            key, cell = circuit.lookups[g, 0], circuit.lookups[g, 1]


@kernel
def descend(
    circuit: Circuit,
    parameters: Floats,
    likelihoods: Floats,
    codes: Ints,
    values: Numbers,
    seed: int,
    first_row: int,
    log_p: Floats,
    out: Ints,
) -> None:
    """Walk down from the root, in one lane, and set the states that are reached in `out`.

    Each row of `out` (variables x rows) gets its best states if `seed` is negative, and else a
    draw. `codes` has as many rows, or one for all.
    """
    indicators, ends, entries = circuit.indicators, circuit.ends, circuit.entries
    first, root = len(values) - len(ends), len(values) - 1
    stack = np.empty(len(circuit.layers) + 2, np.int64)
    for row in range(out.shape[1]):
        if row < codes.shape[1]:
            upward(circuit, parameters, likelihoods, codes, row, values, seed < 0)
            log_p[row] = log_of(load(values, root), 0)
        stack[0], top = root, int(log_p[min(row, len(log_p) - 1)] > -np.inf)
        while top:
            top -= 1
            slot = stack[top]
            if slot < first:
                if 0 < slot <= len(indicators):
                    out[indicators[slot - 1, 0], row] = indicators[slot - 1, 1]
                continue
            chosen = ends[slot - first - 1] if slot > first else 0
            scale, best = inverse(load(values, slot)), 0.0
            rest = uniform(seed, first_row + row, slot) if seed >= 0 else np.inf
            for e in range(chosen, ends[slot - first]):
                term = times(load(values, entries[e, 0]), load(values, entries[e, 1]))
                share = to_float(times(times(term, lift(values, parameters[entries[e, 2]])), scale))
                if share > best:  # when drawing, `best` stays 0: this is the last possible entry
                    chosen, best = e, share if seed < 0 else 0.0
                rest -= share
                if rest < 0:
                    break
            stack[top], stack[top + 1], top = entries[chosen, 0], entries[chosen, 1], top + 2
