"""The three steps of a layered drawing (Sugiyama, Tagawa and Toda 1981): ranks, orders, places.

Nodes are numbered parents first. Effort is budgeted by work, so a graph always gets one drawing.
"""

import math
import random
from bisect import bisect_right, insort
from collections.abc import Sequence
from itertools import accumulate, pairwise

Links = list[list[int]]  # for each node, its neighbours on one side
Layers = list[list[int]]

_ORDER_WORK, _MOST_STARTS, _SWEEPS = 6_000, 24, 6
_PLACE_WORK, _FEWEST_ROUNDS, _MOST_ROUNDS = 40_000, 6, 60
_PULL_TO_CENTRE = 0.0005


def ranks(above: Links, below: Links, widths: Sequence[float], most: float) -> list[int]:
    """A layer for each node, so that arcs are short and no layer is wider than `most`."""
    nodes = range(len(above))
    rank, height = [0] * len(above), [0] * len(above)
    for v in nodes:
        rank[v] = max((rank[u] + 1 for u in above[v]), default=0)
    for v in reversed(nodes):
        height[v] = max((height[u] + 1 for u in below[v]), default=0)
        if below[v] and len(below[v]) >= len(above[v]):
            rank[v] = min(rank[u] for u in below[v]) - 1
    # A full layer passes on the nodes with the least beneath them.
    waiting = [len(parents) for parents in above]
    ready = [v for v in nodes if not above[v]]
    filled: list[float] = []
    while ready:
        layer, width, later = len(filled), 0.0, []
        for v in sorted(ready, key=lambda v: (-height[v], v)):
            if rank[v] > layer or (width and width + widths[v] > most):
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


def ordered(layers: Layers, above: Links, below: Links) -> Layers:
    """The layers, each in an order with few crossings. Every link joins neighbouring layers."""
    rng, index = random.Random(0), [0.0] * len(above)
    best, fewest = layers, math.inf
    for start in range(min(1 + _ORDER_WORK // (1 + sum(map(len, below))), _MOST_STARTS)):
        trial = [sorted(own, key=lambda _: rng.random()) if start else own[:] for own in layers]
        for layer in trial:
            _number(layer, index)
        for sweep in range(_SWEEPS):
            side, way = (below, trial[::-1]) if sweep % 2 else (above, trial)
            for layer in way:
                layer.sort(key=lambda v: _mean(side[v], index, index[v]))
                _number(layer, index)
            if sweep >= _SWEEPS // 2:
                for layer in way:
                    _swap_neighbours(layer, above, below, index)
            count = sum(_crossings(layer, below, index) for layer in trial)
            if count < fewest:
                best, fewest = [layer[:] for layer in trial], count
            if not fewest:
                return best
    return best


def _number(layer: list[int], index: list[float]) -> None:
    for i, v in enumerate(layer):
        index[v] = (i + 0.5) / len(layer)


def _mean(nodes: list[int], values: list[float], default: float) -> float:
    return sum([values[u] for u in nodes]) / len(nodes) if nodes else default


def _crossings(layer: list[int], below: Links, index: list[float]) -> int:
    seen: list[float] = []
    count = 0
    for v in layer:
        for end in sorted([index[u] for u in below[v]]):
            count += len(seen) - bisect_right(seen, end)
            insort(seen, end)
    return count


def _swap_neighbours(layer: list[int], above: Links, below: Links, index: list[float]) -> None:
    """An insertion sort, in which a node moves left for as long as that saves crossings."""
    ends = {v: [[index[u] for u in side[v]] for side in (above, below)] for v in layer}
    for start in range(1, len(layer)):
        for i in range(start, 0, -1):
            sides = zip(ends[layer[i - 1]], ends[layer[i]], strict=True)
            if sum([(a > b) - (a < b) for left, right in sides for a in left for b in right]) <= 0:
                break
            layer[i - 1], layer[i] = layer[i], layer[i - 1]
    _number(layer, index)


def placed(
    layers: Layers, above: Links, below: Links, widths: Sequence[float], boxes: int
) -> list[float]:
    """Each node's centre along its layer. Nodes from `boxes` on are bends, and like to line up."""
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
            wishes = []
            for v, offset in zip(layer, offsets, strict=True):
                weight, moment = _PULL_TO_CENTRE, 0.0
                for u, strength in pulls[v]:
                    pull = strength / (abs(x[u] - x[v]) + slack)
                    weight, moment = weight + pull, moment + pull * x[u]
                wishes.append((moment / weight - offset, weight))
            for v, offset, shift in zip(layer, offsets, _ascending(wishes), strict=True):
                x[v] = offset + shift
    return x


def _ascending(wishes: list[tuple[float, float]]) -> list[float]:
    """The ascending sequence nearest to the (value, weight) pairs: pool adjacent violators."""
    pools: list[tuple[float, float, int]] = []
    for value, weight in wishes:
        count = 1
        while pools and pools[-1][0] > value:
            other, its_weight, its_count = pools.pop()
            value = (value * weight + other * its_weight) / (weight + its_weight)
            weight, count = weight + its_weight, count + its_count
        pools.append((value, weight, count))
    return [value for value, _, count in pools for _ in range(count)]
