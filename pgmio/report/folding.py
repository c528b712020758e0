"""Folds a long layout into strips side by side, which run down and up in turn."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pgmio.report.geometry import Layout, Point, Route, route_through

_MOST_TURNS = 12  # more arcs than this round one corner cannot be told apart
_TURN_COST = 25.0  # how much unevenness of the strips is worth one arc fewer in a turn
_GAP, _RADIUS, _LANE = 44.0, 18.0, 11.0


class _Strip(NamedTuple):
    """Where a strip goes: as it is if `sign` is 1, and turned half round if it is -1."""

    sign: int
    dx: float
    dy: float

    def place(self, point: Point) -> Point:
        return self.dx + self.sign * point[0], self.dy + self.sign * point[1]


def fold_layout(layout: Layout, levels: Sequence[float], strips: int) -> Layout:
    """Fold the layout. It may be cut at `levels`, where no box is and arcs are vertical."""
    cuts = _choose_cuts(layout, levels, strips)
    if not cuts:
        return layout
    lanes = [_lanes(layout, cut) for cut in cuts]
    parts = {arc: _split_route(route, cuts) for arc, route in layout.routes.items()}
    home = {name: bisect_left(cuts, box.centre[1]) for name, box in layout.boxes.items()}
    xs: list[list[float]] = [[] for _ in range(len(cuts) + 1)]
    for name, box in layout.boxes.items():
        xs[home[name]] += box.x, box.end[0]
    for by_strip in parts.values():
        for i, points in by_strip.items():
            xs[i] += [x for x, _ in points]
    places, left = [_Strip(1, -min(xs[0]), 0)], 0.0
    for cut, (before, after) in zip(cuts, pairwise(xs), strict=True):
        sign, left = -places[-1].sign, left + max(before) - min(before) + _GAP
        dx = left - min(after) if sign > 0 else left + max(after)
        places.append(_Strip(sign, dx, places[-1].place((0, cut))[1] - sign * cut))
    boxes, routes = {}, {}
    for name, box in layout.boxes.items():
        x, y = places[home[name]].place(box.centre)
        boxes[name] = box._replace(x=x - box.width / 2, y=y - box.height / 2)
    for arc, by_strip in parts.items():
        route: Route = []
        for i, points in by_strip.items():
            part, sign = route_through(*map(places[i].place, points)), places[i - 1].sign
            if route:  # the arcs nearest to the next strip turn innermost
                inner = sum(sign * x > sign * points[0][0] for x in lanes[i - 1])
                route += _turn(route[-1], part[0], sign * (_RADIUS + inner * _LANE), sign)
            route += part
        routes[arc] = route
    return Layout.enclose(boxes, routes)


def _choose_cuts(layout: Layout, levels: Sequence[float], strips: int) -> list[float]:
    turns = {level: len(_lanes(layout, level)) for level in levels} if strips > 1 else {}
    cuts = set()
    for i in range(1, strips):
        ideal = layout.height * i / strips
        costs = [(abs(y - ideal) + _TURN_COST * n, y) for y, n in turns.items() if n <= _MOST_TURNS]
        cuts |= {min(costs)[1]} if costs else set()
    return sorted(cuts)


def _lanes(layout: Layout, level: float) -> set[float]:
    """The x coordinates at which arcs cross this height."""
    passing = (route for route in layout.routes.values() if route[0][1] < level < route[-1][1])
    return {next(x for x, y in reversed(route[::3]) if y < level) for route in passing}


def _split_route(route: Route, cuts: list[float]) -> dict[int, list[Point]]:
    """By strip, the points that the route goes through."""
    strip = bisect_left(cuts, route[0][1])
    parts = {strip: [route[0]]}
    for point in route[3::3]:
        while strip < len(cuts) and cuts[strip] < point[1]:
            crossing = parts[strip][-1][0], cuts[strip]
            parts[strip].append(crossing)
            strip += 1
            parts[strip] = [crossing]
        parts[strip].append(point)
    return parts


def _turn(start: Point, end: Point, depth: float, sign: int) -> Route:
    """A U-turn with rounded corners, without its two end points."""
    (left, y), right = start, end[0]
    far, near = y + depth, y + depth - sign * _RADIUS
    a, b, c, d = (left, near), (left + _RADIUS, far), (right - _RADIUS, far), (right, near)
    return [start, a, a, a, (left, far), b, b, c, c, c, (right, far), d, d, end]
