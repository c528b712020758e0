"""EM for a latent-class model, with the components in vector lanes."""

import cython
from cython import double, pointer
from cython.cimports.libc.math import log
from cython.cimports.libcpp.vector import vector
from cython.cimports.pgmio.engines.kernels.common import (
    LANES,
    Floats,
    Index,
    Ints,
    Ints32,
    OutFloats,
    PlainLanes,
    checkpoint,
)

ROWS_AT_ONCE = cython.declare(Index, 32)


def set_effects(
    log_p: cython.const[double][:, ::1],
    log_weights: Floats,
    state_at: Ints,
    commonest: Ints,
    effects: double[:, :, ::1],
) -> None:
    """See `expect`. `log_p` is states x components. After each state's column comes one for each
    variable's empty cell, and all are relative to the variable's commonest state.
    """
    states, variables = log_p.shape[0], commonest.shape[0]
    with cython.nogil:
        for b in range(effects.shape[0]):
            first = b * LANES
            lanes = min(LANES, log_p.shape[1] - first)
            base = cython.address(effects[b, states + variables, 0])
            for lane in range(LANES):
                base[lane] = log_weights[first + lane] if lane < lanes else -1e30
            for v in range(variables):
                usual = cython.address(log_p[commonest[v], first])
                for lane in range(lanes):
                    base[lane] += usual[lane]
                    effects[b, states + v, lane] = -usual[lane]
                for state in range(state_at[v], state_at[v + 1]):
                    for lane in range(lanes):
                        effects[b, state, lane] = log_p[state, first + lane] - usual[lane]


def collect_counts(
    sums: cython.const[double][:, :, ::1],
    state_at: Ints,
    commonest: Ints,
    counts: double[:, ::1],
    sizes: OutFloats,
) -> None:
    """From the `sums` of `expect` to the expected counts (states x components) and sizes."""
    states, variables = counts.shape[0], commonest.shape[0]
    with cython.nogil:
        for b in range(sums.shape[0]):
            first = b * LANES
            lanes = min(LANES, counts.shape[1] - first)
            for lane in range(lanes):
                sizes[first + lane] = sums[b, states + variables, lane]
            for v in range(variables):
                rest = cython.declare(double[16])
                for lane in range(lanes):
                    rest[lane] = sizes[first + lane] - sums[b, states + v, lane]
                for state in range(state_at[v], state_at[v + 1]):
                    for lane in range(lanes):
                        counts[state, first + lane] = sums[b, state, lane]
                        rest[lane] -= sums[b, state, lane]
                for lane in range(lanes):
                    counts[commonest[v], first + lane] = max(rest[lane], 0.0)


def normalise(
    weights: cython.const[double][:, ::1], added: double, state_at: Ints, p: double[:, ::1]
) -> None:
    """`weights` plus `added` (states x components), made to sum to 1 for each variable."""
    totals = cython.declare(vector[double])
    with cython.nogil:
        for v in range(state_at.shape[0] - 1):
            totals.assign(p.shape[1], 0)
            total = totals.data()
            for state in range(state_at[v], state_at[v + 1]):
                for k in range(p.shape[1]):
                    p[state, k] = max(weights[state, k] + added, 1e-300)
                    total[k] += p[state, k]
            for state in range(state_at[v], state_at[v + 1]):
                for k in range(p.shape[1]):
                    p[state, k] = max(p[state, k] / total[k], 1e-300)


def expect(
    start: Ints,
    columns: Ints32,
    weights: Floats,
    effects: cython.const[double][:, :, ::1],
    negligible: double,
    log_p: OutFloats,
    sums: double[:, :, ::1],
) -> float:
    """Set each row's `log_p`. Returns the entropy of the rows' components, summed.

    start, columns: row i has the columns `columns[start[i]:start[i + 1]]`.
    effects: blocks x columns x 16 components: how a column changes each one's log-probability.
        A last column has the log-probabilities of a row without any.
    negligible: a block whose components are all this much less likely than the best is left out.
    sums: laid out like `effects`, or with no blocks. The rows' expected counts are added to it.

    Several rows go through one block before the next, so that it stays in the nearest cache.
    """
    blocks, last = effects.shape[0], effects.shape[1] - 1
    cutoff = log(negligible)
    scores = cython.declare(vector[PlainLanes])  # blocks x rows: log-probabilities, and then shares
    counted = cython.declare(vector[cython.char])
    tops = cython.declare(vector[PlainLanes])
    scales = cython.declare(vector[double])
    scores.resize(blocks * ROWS_AT_ONCE)
    counted.resize(blocks * ROWS_AT_ONCE)
    tops.resize(ROWS_AT_ONCE)
    scales.resize(ROWS_AT_ONCE)
    whole = cython.declare(PlainLanes)
    moment = cython.declare(PlainLanes)
    entropy = 0.0
    with cython.nogil:
        for first in range(0, weights.shape[0], 32):
            rows = min(ROWS_AT_ONCE, weights.shape[0] - first)
            starts, listed = cython.address(start[first]), cython.address(columns[0])
            for b in range(blocks):
                effect = cython.cast(pointer[PlainLanes], cython.address(effects[b, 0, 0]))
                for i in range(rows):
                    score: PlainLanes = effect[last]
                    for k in range(starts[i], starts[i + 1]):
                        score = score + effect[listed[k]]
                    scores[b * rows + i] = score
                    tops[i] = tops[i].larger(score) if b else score
            for i in range(rows):
                peak = tops[i].largest()
                whole.fill(0)
                moment.fill(0)
                for b in range(blocks):
                    below: PlainLanes = scores[b * rows + i] - peak
                    counted[b * rows + i] = below.largest() > cutoff
                    if counted[b * rows + i]:
                        scores[b * rows + i] = below.exp()
                        whole = whole + scores[b * rows + i]
                        moment = moment + scores[b * rows + i] * below
                total = whole.sum()
                log_p[first + i] = peak + log(total)
                entropy += weights[first + i] * (log_p[first + i] - peak - moment.sum() / total)
                scales[i] = weights[first + i] / total
            for b in range(sums.shape[0]):
                counts = cython.cast(pointer[PlainLanes], cython.address(sums[b, 0, 0]))
                for i in range(rows):
                    if counted[b * rows + i]:
                        share: PlainLanes = scores[b * rows + i] * scales[i]
                        counts[last] = counts[last] + share
                        for k in range(starts[i], starts[i + 1]):
                            counts[listed[k]] = counts[listed[k]] + share
            checkpoint(blocks * (20 * rows + 3 * (starts[rows] - starts[0])))
    return entropy
