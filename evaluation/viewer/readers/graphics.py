"""What presentation states and structured reports have in common: graphic types and image references."""

import math
import struct
from collections.abc import Sequence
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence as Items

from evaluation.intake.errors import printable
from evaluation.viewer.imaging.shapes import Kind, Point, Shape, circle

Place = tuple[str | None, int | None]  # An image's UID, and a frame of it.
NOWHERE: Place = (None, None)
_LONGEST_TEXT = 1024
_COUNTS = {"POINT": 1, "CIRCLE": 2, "ELLIPSE": 4, "ELLIPSOID": 6}


class Malformed(Exception):
    """Says what is wrong with a file, in words that can follow its name."""


def items(dataset: Dataset, keyword: str) -> Sequence[Dataset]:
    value = dataset.get(keyword) or ()
    if value and not isinstance(value, Items):
        raise Malformed(f"{keyword} is not a sequence")
    return value


def text(dataset: Dataset, keyword: str) -> str:
    """On one line."""
    value = dataset.get(keyword)
    return " ".join(printable(value[:_LONGEST_TEXT]).split()) if isinstance(value, str) else ""


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    value: Any = dataset.get(keyword)
    if value is None or value == "":
        return []
    if keyword == "GraphicData" and isinstance(value, bytes) and len(value) % 4 == 0:
        value = list(struct.unpack(f"<{len(value) // 4}f", value))  # Over 64 kB, it is saved with no VR.
    values = value if isinstance(value, list | MultiValue) else [value]
    if not all(isinstance(each, int | float) and abs(each) < 2**32 for each in values):
        raise Malformed(f"{keyword} holds a value that is no number, or is absurdly large")
    return [float(each) for each in values]


def coordinates(dataset: Dataset, keyword: str, dimensions: int) -> list[tuple[float, ...]]:
    values = numbers(dataset, keyword)
    if not values or len(values) % dimensions:
        raise Malformed(f"{keyword} has {len(values)} numbers, where each point needs {dimensions}")
    return list(zip(*[iter(values)] * dimensions, strict=True))


def pairs(dataset: Dataset, keyword: str) -> list[Point]:
    return [(x, y) for x, y in coordinates(dataset, keyword, 2)]


def places(dataset: Dataset, keyword: str) -> list[Place]:
    found: list[Place] = []
    for image in items(dataset, keyword):
        uid, frames = text(image, "ReferencedSOPInstanceUID"), numbers(image, "ReferencedFrameNumber")
        found += [(uid or None, int(frame)) for frame in frames] or [(uid or None, None)]
    return found


def require_count(graphic_type: str, points: Sequence[object], count: int) -> None:
    if len(points) != count:
        raise Malformed(f"a graphic of type {graphic_type} has {len(points)} points, not {count}")


def parts(graphic_type: str, points: Sequence[Any]) -> list[tuple[Kind, tuple[Any, ...]]]:
    """A graphic as kinds of shape with their points, in two dimensions or three."""
    require_count(graphic_type, points, _COUNTS.get(graphic_type, len(points)))
    match graphic_type:
        case "POINT" | "MULTIPOINT":
            return [("point", (point,)) for point in points]
        case "ELLIPSE":
            return [("ellipse", tuple(points))]
        case "CIRCLE" if len(points[0]) == 2:
            return [("ellipse", circle(points[0], math.dist(*points)).points)]
        case "POLYLINE" | "INTERPOLATED" | "POLYGON":
            return [_path(points, closed=graphic_type == "POLYGON")]
    return [("other", tuple(points))]


def shapes(graphic_type: str, points: Sequence[Point]) -> list[Shape]:
    return [Shape(kind, part) for kind, part in parts(graphic_type, points)]


def _path(points: Sequence[Any], *, closed: bool) -> tuple[Kind, tuple[Any, ...]]:
    # The double click that ends a drawing leaves its last point twice.
    path = [point for at, point in enumerate(points) if at == 0 or point != points[at - 1]]
    if len(path) > 1 and path[0] == path[-1]:
        path, closed = path[:-1], True
    if len(path) < 3:
        return "point" if len(path) == 1 else "line", tuple(path)
    return "polygon" if closed else "polyline", tuple(path)
