"""The inner loops of the moves on a decision graph."""

import math

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.core.jit import helper, inline, kernel


@inline
def _n_log_n(n: float) -> float:
    return n * math.log(n) if n > 0 else 0.0


@helper
def _fit(counts: Floats, a: int, b: int, variables: int, wiring: float) -> float:
    """What groups a and b are worth as one node. `b` may be the last row, which is zeros."""
    total = fit = 0.0
    for column in range(counts.shape[1] - 1):
        both = counts[a, column] + counts[b, column]
        total, fit = total + both, fit + _n_log_n(both)
    edges = counts[a, -1] + counts[b, -1]
    return fit - variables * _n_log_n(total / variables) + wiring * _n_log_n(edges)


@kernel
def agglomerate(
    counts: Floats, kinds: Ints, variables: int, cost: float, wiring: float, most: int, labels: Ints
) -> None:
    """Merge groups of the same kind, best pair first, while that gains or there are over `most`.

    counts: for each group, the states' counts of `variables` variables and then its number of
        edges; and a last row of zeros. It is overwritten.
    cost: what a node costs. labels: gets, for each group, the first group of its cluster.
    """
    n = len(kinds)
    fits, losses, partners = np.empty(n), np.empty((n, n)), np.zeros(n, np.int64)
    for a in range(n):
        fits[a], labels[a] = _fit(counts, a, n, variables, wiring), a
        for b in range(a + 1):
            allowed = a != b and kinds[a] == kinds[b]
            losses[a, b] = losses[b, a] = (
                fits[a] + fits[b] - _fit(counts, a, b, variables, wiring) if allowed else np.inf
            )
    a = b = -1
    for left in range(n, 1, -1):
        best = 0
        for i in range(n):
            if labels[i] == i and (a < 0 or i == a or partners[i] == a or partners[i] == b):
                for j in range(n):
                    if losses[i, j] < losses[i, partners[i]]:
                        partners[i] = j
            elif losses[i, a] < losses[i, partners[i]]:
                partners[i] = a
            if losses[i, partners[i]] < losses[best, partners[best]]:
                best = i
        a, b = min(best, partners[best]), max(best, partners[best])
        if losses[a, b] == np.inf or (losses[a, b] >= cost and left <= most):
            break
        for column in range(counts.shape[1]):
            counts[a, column] += counts[b, column]
        fits[a] = _fit(counts, a, n, variables, wiring)
        for i in range(n):
            losses[i, b] = losses[b, i] = np.inf
            labels[i] = a if labels[i] == b else labels[i]
        for i in range(n):
            if losses[a, i] < np.inf:
                losses[a, i] = losses[i, a] = (
                    fits[a] + fits[i] - _fit(counts, a, i, variables, wiring)
                )


@kernel
def sum_by_edge(fits: Floats, edges: Ints, weights: Floats, totals: Floats) -> None:
    """`fits` is rows x nodes, and `totals` edges x nodes."""
    for row in range(len(edges)):
        own, total, weight = fits[row], totals[edges[row]], weights[row]
        for node in range(len(own)):
            total[node] += weight * own[node]


@kernel
def pass_up(fits: Floats, successors: Ints, states: Ints, above: Floats) -> None:
    """Add to each row's fit from each node `above` its fit from the node that then follows.

    successors: the parent's states x its nodes.
    """
    for row in range(len(states)):
        own, following, total = fits[row], successors[states[row]], above[row]
        for node in range(len(total)):
            total[node] += own[np.uint64(following[node])]
