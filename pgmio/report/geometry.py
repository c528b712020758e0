"""Boxes and curves. Lengths are pixels, and y grows downwards."""

from collections.abc import Mapping
from typing import NamedTuple

Point = tuple[float, float]
Arc = tuple[str, str]
Route = list[Point]  # a start, then two controls and an end for each cubic Bézier piece


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def end(self) -> Point:
        return self.x + self.width, self.y + self.height


class Layout(NamedTuple):
    width: float
    height: float
    boxes: dict[str, Box]
    routes: dict[Arc, Route]

    @classmethod
    def enclose(cls, boxes: Mapping[str, Box], routes: Mapping[Arc, Route]) -> "Layout":
        """These boxes and routes, moved to the origin."""
        points = [point for box in boxes.values() for point in (box[:2], box.end)]
        xs, ys = zip(*points, *(point for route in routes.values() for point in route), strict=True)
        layout = cls(max(xs) - min(xs), max(ys) - min(ys), dict(boxes), dict(routes))
        return layout.translate(-min(xs), -min(ys))

    def translate(self, dx: float, dy: float) -> "Layout":
        boxes = {name: b._replace(x=b.x + dx, y=b.y + dy) for name, b in self.boxes.items()}
        routes = {arc: [(x + dx, y + dy) for x, y in route] for arc, route in self.routes.items()}
        return self._replace(boxes=boxes, routes=routes)

    def transpose(self) -> "Layout":
        boxes = {name: Box(b.y, b.x, b.height, b.width) for name, b in self.boxes.items()}
        routes = {arc: [(y, x) for x, y in route] for arc, route in self.routes.items()}
        return Layout(self.height, self.width, boxes, routes)


def route_through(*points: Point) -> Route:
    """A Bézier route with a vertical tangent at each of these points."""
    route = [points[0]]
    for point in points[1:]:
        if point != route[-1]:
            middle = (route[-1][1] + point[1]) / 2
            route += [(route[-1][0], middle), (point[0], middle), point]
    return route
