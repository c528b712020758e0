"""Hill climbing over single arcs, and an iterated search that rebuilds one region at a time."""

from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.core.jit import helper, inline, kernel
from pgmio.engines.inference.draws import uniform
from pgmio.engines.learning.bn.search.cover import Cover, extend, rebuild
from pgmio.engines.learning.bn.search.graph import (
    MOST_PARENTS,
    REQUIRED,
    Graph,
    Memory,
    Rules,
    refresh,
    toggle,
)
from pgmio.engines.learning.bn.search.scores import Scorer

TOLERANCE = 1e-6
_LARGEST_REGION = 9
_PAIRED_SHARE = 0.2

_EPOCH, _ACTIVE, _SAVED, _VISIT = range(4)


class Scratch(NamedTuple):
    """blocked: child x parent; a move is passed over while this equals the current epoch.
    active, place: the variables that a climb looks at, and each one's place among them plus 1.
    best: each one's best gain, when it was last looked at.
    saved: for each family changed since the last kick, its child, count and parents as they were.
    seen, stack, region: for walks through the graph. counters: see the constants above.
    """

    blocked: Ints
    active: Ints
    place: Ints
    best: Floats
    saved: Ints
    is_saved: Ints
    seen: Ints
    stack: Ints
    region: Ints
    counters: Ints


def scratch_for(n: int) -> Scratch:
    active, place, is_saved, seen, stack = np.zeros((5, n + 1), np.int64)
    blocked, saved = np.zeros((n, n), np.int32), np.zeros((n, MOST_PARENTS + 2), np.int64)
    return Scratch(
        blocked,
        active,
        place,
        np.zeros(n),
        saved,
        is_saved,
        seen,
        stack,
        np.zeros(_LARGEST_REGION, np.int64),
        np.array([1, 0, 0, 0]),
    )


@inline
def _activate(scratch: Scratch, v: int) -> None:
    if not scratch.place[v]:
        scratch.active[scratch.counters[_ACTIVE]] = v
        scratch.counters[_ACTIVE] += 1
        scratch.place[v] = scratch.counters[_ACTIVE]
    scratch.best[v] = np.inf


@helper
def _change(graph: Graph, scratch: Scratch, child: int, parent: int) -> None:
    """Toggle an arc, remembering how to undo it, and wake whoever could now reverse an arc."""
    if not scratch.is_saved[child]:
        entry = scratch.saved[scratch.counters[_SAVED]]
        scratch.is_saved[child], entry[0], entry[1] = 1, child, graph.counts[child]
        scratch.counters[_SAVED] += 1
        for i in range(graph.counts[child]):
            entry[2 + i] = graph.parents[child, i]
    toggle(graph, child, parent)
    for i in range(graph.counts[child] + 2):
        _activate(scratch, child if i == 0 else parent if i == 1 else graph.parents[child, i - 2])


@kernel
def makes_cycle(graph: Graph, scratch: Scratch, child: int, parent: int) -> bool:
    """Whether `child` is above `parent` by some path other than a direct arc."""
    scratch.counters[_VISIT] += 1
    visit, seen, stack = scratch.counters[_VISIT], scratch.seen, scratch.stack
    stack[0], top = parent, 1
    while top:
        top -= 1
        v = stack[top]
        for i in range(graph.counts[v]):
            u = graph.parents[v, i]
            if u == child and v != parent:
                return True
            if u != child and seen[u] != visit:
                seen[u], stack[top], top = visit, u, top + 1
    return False


@helper
def _best_move(graph: Graph, cover: Cover, scratch: Scratch, y: int) -> tuple[int, float]:
    """The best x whose arc into y may be added, removed, or had by reversing y's arc into x."""
    gains, arcs, blocked, epoch = graph.gains, graph.arcs, scratch.blocked, scratch.counters[_EPOCH]
    parents, best, best_gain = graph.parents[y][: graph.counts[y]], -1, TOLERANCE
    for x in range(len(gains)):
        if gains[y, x] <= best_gain or blocked[y, x] == epoch:
            continue
        gain = gains[y, x] + (gains[x, y] if arcs[x, y] else 0.0)
        if gain > best_gain and not arcs[y, x]:
            affordable = not len(cover.ranks) or extend(cover, y, parents, x, gain, False)
            if not affordable or makes_cycle(graph, scratch, y, x):
                blocked[y, x], gain = epoch, 0.0
        if gain > best_gain:
            best, best_gain = x, gain
    return best, best_gain if best >= 0 else 0.0


@kernel
def climb(
    scorer: Scorer,
    memory: Memory,
    rules: Rules,
    graph: Graph,
    cover: Cover,
    scratch: Scratch,
    most_moves: int,
) -> int:
    """Make the best move among the active variables until none gains. Returns the moves made."""
    moves = 0
    while moves < most_moves and scratch.counters[_ACTIVE]:
        y = scratch.active[0]
        for i in range(1, scratch.counters[_ACTIVE]):
            if scratch.best[scratch.active[i]] > scratch.best[y]:
                y = scratch.active[i]
        if scratch.best[y] <= 0:
            break
        promised = scratch.best[y]
        x, scratch.best[y] = _best_move(graph, cover, scratch, y)
        if scratch.best[y] < promised:  # its promise was stale, so another may now be the best
            continue
        if len(cover.ranks) and not graph.arcs[y, x]:
            extend(cover, y, graph.parents[y][: graph.counts[y]], x, promised, True)
        for _ in range(1 + graph.arcs[x, y]):
            _change(graph, scratch, y, x)
            refresh(scorer, memory, rules, graph, y)
            x, y = y, x
        moves += 1
    return moves


def look_at_all(scratch: Scratch) -> None:
    """Let the next climb consider every move again."""
    n = len(scratch.best)
    scratch.active[:n], scratch.place[:n], scratch.best[:] = np.arange(n), np.arange(n) + 1, np.inf
    scratch.counters[_ACTIVE] = n
    scratch.counters[_EPOCH] += 1


@helper
def _choose_region(graph: Graph, scratch: Scratch, seed: int, kick: int) -> int:
    """A few variables that hang together where they can, in a random order. Returns how many."""
    n, region = len(graph.counts), scratch.region
    wanted = min(2 + int(uniform(seed, kick, 0) ** 1.5 * (len(region) - 1)), n)
    region[0], size = int(uniform(seed, kick, 1) * n), 1
    scratch.counters[_VISIT] += 1
    scratch.seen[region[0]] = visit = scratch.counters[_VISIT]
    for draw in range(3, 9 * wanted, 3):
        v, found = region[int(uniform(seed, kick, draw) * size)], 0
        for u in range(n if size < wanted else 0):
            near = graph.arcs[v, u] or graph.arcs[u, v] or draw > 6 * wanted
            if near and scratch.seen[u] != visit:
                scratch.stack[found], found = u, found + 1
        if found:
            u = scratch.stack[int(uniform(seed, kick, draw + 1) * found)]
            at = int(uniform(seed, kick, draw + 2) * (size + 1))
            region[size], scratch.seen[u] = region[min(at, size - 1)], visit
            region[at], size = u, size + 1
    return size


@kernel
def kick_regions(
    scorer: Scorer,
    memory: Memory,
    rules: Rules,
    graph: Graph,
    cover: Cover,
    scratch: Scratch,
    seed: int,
    first: int,
    end: int,
) -> None:
    """Each kick takes all parents from a region, climbs in a random order, then climbs freely.

    The result stays unless it scores less. So gains in different regions add up, and equivalent
    graphs take each other's place, which opens moves that the last one hid.
    """
    counters = scratch.counters
    for kick in range(first, end):
        for i in range(counters[_ACTIVE]):
            scratch.place[scratch.active[i]] = 0
        for i in range(counters[_SAVED]):
            scratch.is_saved[scratch.saved[i, 0]] = 0
        counters[_ACTIVE] = counters[_SAVED] = 0
        counters[_EPOCH] += 1
        gain = cover.price * cover.size[0]
        for v in range(len(graph.scores)):
            gain -= graph.scores[v]
        region = scratch.region[: _choose_region(graph, scratch, seed, kick)]
        for i in range(len(region)):
            v = region[i]
            for j in range(graph.counts[v] - 1, -1, -1):
                if rules.arcs[v, graph.parents[v, j]] != REQUIRED:
                    _change(graph, scratch, v, graph.parents[v, j])
            for j in range(i + 1, len(region)):
                scratch.blocked[v, region[j]] = counters[_EPOCH]
            # Two parents can tell much together and nothing apart, so some kicks start with both.
            paired = i == len(region) - 1 and uniform(seed, kick, 2) < _PAIRED_SHARE
            for j in range(i - 1, max(i - 3, -1) if paired else i - 1, -1):
                refresh(scorer, memory, rules, graph, v)
                if (
                    graph.gains[v, region[j]] > -np.inf
                    and not graph.arcs[region[j], v]
                    and not makes_cycle(graph, scratch, v, region[j])
                ):
                    _change(graph, scratch, v, region[j])
            refresh(scorer, memory, rules, graph, v)
        for _ in range(2):
            rebuild(cover, graph.parents, graph.counts)
            climb(scorer, memory, rules, graph, cover, scratch, end << 30)
            counters[_EPOCH] += 1
            for i in range(counters[_ACTIVE]):
                scratch.best[scratch.active[i]] = np.inf
        for v in range(len(graph.scores)):
            gain += graph.scores[v]
        if gain - cover.price * cover.size[0] >= -TOLERANCE and cover.size[0] <= cover.most:
            continue
        for i in range(counters[_SAVED]):
            v, count = scratch.saved[i, 0], scratch.saved[i, 1]
            for j in range(graph.counts[v]):
                graph.arcs[v, graph.parents[v, j]] = 0
            for j in range(count):
                graph.parents[v, j] = scratch.saved[i, 2 + j]
                graph.arcs[v, graph.parents[v, j]] = 1
            graph.counts[v] = count
            refresh(scorer, memory, rules, graph, v)
        rebuild(cover, graph.parents, graph.counts)
