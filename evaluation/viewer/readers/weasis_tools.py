"""Convert the control points (handles) that the Weasis viewer saves for each drawing tool to lines, polygons
and other shapes.

The shapes are the same as those read from Weasis's standard DICOM export of the drawing.
"""

import math
from collections.abc import Sequence

from evaluation.viewer.imaging.shapes import Point, Shape, box, circle
from evaluation.viewer.readers import graphics

TOOLS = (
    "angle",
    "annotation",
    "cobbAngle",
    "ellipse",
    "fourPointsAngle",
    "line",
    "lineWithGap",
    "openAngle",
    "parallelLine",
    "perpendicularLine",
    "pixelInfo",
    "point",
    "polygon",
    "polyline",
    "rectangle",
    "threePointsCircle",
)


def shapes(tool: str, handles: Sequence[Point]) -> list[Shape]:
    """Convert a Weasis tool's handles to shapes. Unsupported or unfinished drawings get the kind "other"."""
    match tool, len(handles):
        case _, 0:
            return []
        case "point", 1:
            return graphics.shapes("POINT", handles)
        case ("line" | "lineWithGap", 2) | ("angle", 3) | ("polyline", _):
            return graphics.shapes("POLYLINE", handles)
        case "polygon", _:
            return graphics.shapes("POLYGON", handles)
        case ("openAngle" | "perpendicularLine", 4) | ("cobbAngle", 4 | 5):  # The fifth places Cobb's arc.
            return graphics.shapes("POLYLINE", handles[:2]) + graphics.shapes("POLYLINE", handles[2:4])
        case "rectangle" | "ellipse", 8:
            return shapes(tool, _convert_old_handles(*handles[:2]))
        case "rectangle" | "ellipse", 4 if handles[0] != handles[1] and handles[2] != handles[3]:
            return [_rectangle(*handles) if tool == "rectangle" else _ellipse(*handles)]
        case "threePointsCircle", 3 if centre := _circle_centre(*handles):
            return [circle(centre, math.dist(centre, handles[0]))]
    return [Shape("other", tuple(handles))]


def _convert_old_handles(corner: Point, opposite: Point) -> list[Point]:
    """Convert two opposite corners, as Weasis 3.6 saves a rectangle, to later versions' four handles."""
    (left, top), _, (right, bottom), _ = box(*corner, *opposite).points
    middle = (left + right) / 2
    return [(left, top), (right, top), (middle, top), (middle, bottom)]


def _rectangle(a: Point, b: Point, c: Point, d: Point) -> Shape:
    """Build a rectangle from Weasis's handles: AB is a side, C its middle, and D the far side's middle."""
    x, y = d[0] - c[0], d[1] - c[1]
    return Shape("polygon", (a, b, (b[0] + x, b[1] + y), (a[0] + x, a[1] + y)))


def _ellipse(a: Point, b: Point, c: Point, d: Point) -> Shape:
    """Build an ellipse, longer axis first, from the four Weasis handles of the rectangle around it."""
    x, y = (c[0] + d[0]) / 2, (c[1] + d[1]) / 2
    right, down = (b[0] - a[0]) / 2, (b[1] - a[1]) / 2
    along = (x - right, y - down), (x + right, y + down)
    return Shape("ellipse", (c, d, *along) if math.dist(a, b) < math.dist(c, d) else (*along, c, d))


def _circle_centre(a: Point, b: Point, c: Point) -> Point | None:
    """Return the centre of the circle through three points, or None if they lie on one line."""
    (bx, by) = (b[0] - a[0], b[1] - a[1])
    (cx, cy) = (c[0] - a[0], c[1] - a[1])
    turn = 2 * (bx * cy - by * cx)
    if abs(turn) < 1e-6:
        return None
    to_b, to_c = bx * bx + by * by, cx * cx + cy * cy
    return a[0] + (cy * to_b - by * to_c) / turn, a[1] + (bx * to_c - cx * to_b) / turn
