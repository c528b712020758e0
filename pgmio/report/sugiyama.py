"""Layered graph drawing (Sugiyama, Tagawa and Toda 1981).

The steps are layer assignment, crossing minimisation and coordinate assignment.
Nodes are in topological order. Effort is counted in steps, not time, so a drawing is deterministic.
"""

import math
import random
from bisect import bisect_right, insort
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, count, groupby, pairwise
from operator import itemgetter

Links = list[list[int]]  # for each node, its neighbours on one side
Layers = list[list[int]]

_ORDER_WORK, _MOST_STARTS, _SWEEPS, _SIFTS, _FARTHEST_SIFT = 8_000, 24, 6, 3, 16
_OVERHANG = 1.2  # a layer may be this much too wide, if it then passes nothing on
_PLACE_WORK, _FEWEST_ROUNDS, _MOST_ROUNDS = 40_000, 6, 60
_PULL_TO_CENTRE = 0.0005


def assign_layers(above: Links, below: Links, widths: Sequence[float], most: float) -> list[int]:
    """A layer for each node, so that arcs are short and no layer is wider than `most`."""
    nodes = range(len(above))
    rank, height = _shorten_arcs(above, below), [0] * len(above)
    for v in reversed(nodes):
        height[v] = max((height[u] + 1 for u in below[v]), default=0)
    # A full layer defers the nodes with the shortest paths below them and the fewest parents.
    waiting = [len(parents) for parents in above]
    ready = [v for v in nodes if not above[v]]
    filled: list[float] = []
    while ready:
        layer, width, later = len(filled), 0.0, []
        wanted = sum(widths[v] for v in ready if rank[v] <= layer)
        room = math.inf if wanted <= _OVERHANG * most else most
        for v in sorted(ready, key=lambda v: (-height[v], rank[v] - len(above[v]), v)):
            if rank[v] > layer or (width and width + widths[v] > room):
                later.append(v)
                continue
            rank[v], width = layer, width + widths[v]
            for u in below[v]:
                waiting[u] -= 1
                if not waiting[u]:
                    later.append(u)
        ready = later
        filled.append(width)
    for v in reversed(nodes):
        if len(below[v]) > len(above[v]):
            lower = range(min(rank[u] for u in below[v]) - 1, rank[v], -1)
            layer = next((r for r in lower if filled[r] + widths[v] <= most), rank[v])
            filled[rank[v]] -= widths[v]
            filled[layer] += widths[v]
            rank[v] = layer
    used = {layer: i for i, layer in enumerate(sorted(set(rank)))}
    return [used[layer] for layer in rank]


def _shorten_arcs(above: Links, below: Links) -> list[int]:
    """Longest-path layering, after which nodes and groups move down to shorten their arcs."""
    nodes, rank = range(len(above)), [0] * len(above)
    for v in nodes:
        rank[v] = max((rank[u] + 1 for u in above[v]), default=0)
    for v in reversed(nodes):
        if below[v] and len(below[v]) >= len(above[v]):
            rank[v] = min(rank[u] for u in below[v]) - 1
    for _ in range(_SWEEPS):
        seen: set[int] = set()
        for start in nodes:
            if start in seen:
                continue
            group, members = [start], {start}  # those that arcs of length 1 hold together
            for v in group:
                near = {u for u in above[v] + below[v] if abs(rank[u] - rank[v]) == 1} - members
                members |= near
                group += near
            seen |= members
            down = [rank[u] - rank[v] for v in group for u in below[v] if u not in members]
            if len(down) > sum(u not in members for v in group for u in above[v]):
                for v in group:
                    rank[v] += min(down) - 1
    return rank


def minimize_crossings(layers: Layers, above: Links, below: Links) -> Layers:
    """Order each layer by barycentres and sifting. Every link joins adjacent layers."""
    rng, index = random.Random(0), [0.0] * len(above)
    best, fewest = layers, math.inf
    effort = _ORDER_WORK // (1 + sum(map(len, below)))
    reach = min(max(effort, 2), _FARTHEST_SIFT)
    for start in range(min(max(effort // 3, 1), _MOST_STARTS)):
        trial = [
            sorted(layer, key=lambda _: rng.random()) if start else layer[:] for layer in layers
        ]
        for layer in trial:
            _index_layer(layer, index)
        for sweep in range(_SWEEPS + _SIFTS):
            side, way = (below, trial[::-1]) if sweep % 2 else (above, trial)
            for layer in way:
                if sweep < _SWEEPS:
                    layer.sort(key=lambda v: _barycentre(side[v], index, index[v]))
                    _index_layer(layer, index)
                else:
                    _sift(layer, above, below, index, reach)
            crossings = sum(_count_crossings(layer, below, index) for layer in trial)
            if crossings < fewest:
                best, fewest = [layer[:] for layer in trial], crossings
            if not fewest:
                return best
    return best


def centre_branches(layer: list[int], above: Links, below: Links) -> list[int]:
    """Among adjacent siblings, put the only one with children in the middle."""
    result = []
    for parents, group in groupby(layer, above.__getitem__):
        run = list(group)
        stems = [v for v in run if below[v]]
        if len(parents) == len(stems) == 1 and len(run) > 2:
            run.remove(stems[0])
            run.insert(len(run) // 2, stems[0])
        result += run
    return result


def _index_layer(layer: list[int], index: list[float]) -> None:
    for i, v in enumerate(layer):
        index[v] = (i + 0.5) / len(layer)


def _barycentre(nodes: list[int], values: list[float], default: float) -> float:
    return sum([values[u] for u in nodes]) / len(nodes) if nodes else default


def _count_crossings(layer: list[int], below: Links, index: list[float]) -> int:
    seen: list[float] = []
    total = 0
    for v in layer:
        for end in sorted([index[u] for u in below[v]]):
            total += len(seen) - bisect_right(seen, end)
            insort(seen, end)
    return total


def _sift(layer: list[int], above: Links, below: Links, index: list[float], reach: int) -> None:
    """Move each node to the place within `reach` where its links cross the fewest others."""
    ends = {v: [[index[u] for u in side[v]] for side in (above, below)] for v in layer}

    @cache
    def gain(v: int, u: int) -> int:
        """The crossings saved if v, which is left of u, passes it."""
        sides = zip(ends[v], ends[u], strict=True)
        return sum([(a > b) - (a < b) for left, right in sides for a in left for b in right])

    for v in layer[:]:
        at = layer.index(v)
        leftwards = accumulate(gain(u, v) for u in layer[max(at - reach, 0) : at][::-1])
        rightwards = accumulate(gain(v, u) for u in layer[at + 1 : at + 1 + reach])
        moves = [(0, at), *zip(leftwards, count(at - 1, -1)), *zip(rightwards, count(at + 1))]
        layer.insert(max(moves, key=itemgetter(0))[1], layer.pop(at))
    _index_layer(layer, index)


def assign_coordinates(
    layers: Layers, above: Links, below: Links, widths: Sequence[float], boxes: int
) -> list[float]:
    """Each node's x coordinate. Nodes from `boxes` on are dummy nodes, which align more firmly."""
    x = [0.0] * len(widths)
    packed = [
        list(accumulate(((widths[a] + widths[b]) / 2 for a, b in pairwise(layer)), initial=0.0))
        for layer in layers
    ]
    for layer, offsets in zip(layers, packed, strict=True):
        for v, offset in zip(layer, offsets, strict=True):
            x[v] = offset - offsets[-1] / 2
    pulls = [
        [(u, (1, 1.5, 5)[(u >= boxes) + (v >= boxes)]) for u in above[v] + below[v]]
        for v in range(len(widths))
    ]
    rounds = min(max(_PLACE_WORK // len(widths), _FEWEST_ROUNDS), _MOST_ROUNDS)
    for done in range(rounds):
        # Reweighting turns least squares into least distances, which makes most arcs straight.
        slack = 2 + 200 * (1 - done / (rounds - 1)) ** 3
        for layer, offsets in list(zip(layers, packed, strict=True))[:: -1 if done % 2 else 1]:
            targets = []
            for v, offset in zip(layer, offsets, strict=True):
                weight, moment = _PULL_TO_CENTRE, 0.0
                for u, strength in pulls[v]:
                    pull = strength / (abs(x[u] - x[v]) + slack)
                    weight, moment = weight + pull, moment + pull * x[u]
                targets.append((moment / weight - offset, weight))
            for v, offset, shift in zip(layer, offsets, _isotonic_regression(targets), strict=True):
                x[v] = offset + shift
    return x


def straighten_trunks(
    x: list[float], layers: Layers, widths: Sequence[float], trunks: Links
) -> None:
    """Line up each trunk's bends, in runs as long as their neighbours leave room for."""
    left = {b: a for layer in layers for a, b in pairwise(layer)}
    right = {a: b for b, a in left.items()}
    for source, *bends in trunks:
        run: list[int] = []
        low, high, target = -math.inf, math.inf, x[source]
        for v in bends:
            least = x[left[v]] + (widths[left[v]] + widths[v]) / 2 if v in left else -math.inf
            most = x[right[v]] - (widths[right[v]] + widths[v]) / 2 if v in right else math.inf
            if max(low, least) > min(high, most) + 1e-6:
                run, low, high, target = [], least, most, x[v]
            run, low, high = [*run, v], max(low, least), min(high, most)
            for u in run:
                x[u] = min(max(target, low), high)


def _isotonic_regression(targets: list[tuple[float, float]]) -> list[float]:
    """Weighted isotonic regression of (value, weight) pairs, by pooling adjacent violators."""
    pools: list[tuple[float, float, int]] = []
    for value, weight in targets:
        size = 1
        while pools and pools[-1][0] > value:
            other, its_weight, its_size = pools.pop()
            value = (value * weight + other * its_weight) / (weight + its_weight)
            weight, size = weight + its_weight, size + its_size
        pools.append((value, weight, size))
    return [value for value, _, size in pools for _ in range(size)]
