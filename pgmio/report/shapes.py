"""The few shapes that pictures are made of. `svg` and `png` render them."""

import math
from typing import NamedTuple

from pgmio.report.geometry import Box, Point, Route

FONTS = ("Helvetica", "Arial", "Liberation Sans", "DejaVu Sans")
INK, MUTED, ARC = "#1c2433", "#667085", "#7d889b"
RULE, PAPER, TINT = "#d5dae3", "#ffffff", "#f4f6fa"
COLOURS = (
    *("#3b76d9", "#e8833a", "#2a9d78", "#d1526b", "#8a63d2"),
    *("#c9a21b", "#2ba3c4", "#a1683f", "#d46bb8", "#76922f"),
)
_HEAD_LENGTH, _HEAD_HALF_WIDTH = 8.0, 3.4


class Rect(NamedTuple):
    box: Box
    fill: str
    stroke: str | None = None
    radius: float = 0
    dashed: bool = False
    tip: str = ""


class Label(NamedTuple):
    """`y` is the text's middle. `align` is the share of its width that lies left of `x`."""

    x: float
    y: float
    text: str
    size: float = 12
    colour: str = INK
    align: float = 0
    bold: bool = False

    @property
    def baseline(self) -> float:
        return self.y + 0.35 * self.size


class Arrow(NamedTuple):
    route: Route
    colour: str = ARC
    width: float = 1.3

    def parts(self) -> tuple[Route, list[Point]]:
        """The line, stopping short so that it does not blunt the head, and the head's corners."""
        *line, (x, y) = self.route
        dx, dy = x - line[-1][0], y - line[-1][1]
        length = math.hypot(dx, dy) or 1
        dx, dy = dx / length, dy / length
        bx, by = x - _HEAD_LENGTH * dx, y - _HEAD_LENGTH * dy
        wx, wy = _HEAD_HALF_WIDTH * dy, -_HEAD_HALF_WIDTH * dx
        return [*line, (x - 3 * dx, y - 3 * dy)], [(x, y), (bx + wx, by + wy), (bx - wx, by - wy)]


Shape = Rect | Label | Arrow


class Drawing(NamedTuple):
    """Shapes from back to front. `frame` is the part of the plane that is shown."""

    frame: Box
    shapes: list[Shape]
    title: str


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]
