"""Read values, graphics and image references from DICOM presentation states and structured reports."""

import math
import struct
from collections.abc import Sequence
from typing import TypeVar

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence as Items

from evaluation.intake.errors import printable
from evaluation.viewer.imaging.shapes import Kind, Point, Shape, circle

ImageReference = tuple[str | None, int | None]  # An image's SOPInstanceUID and frame number.
NO_IMAGE: ImageReference = (None, None)
_MAX_TEXT_LENGTH = 1024
_COUNTS = {"POINT": 1, "CIRCLE": 2, "ELLIPSE": 4, "ELLIPSOID": 6}
P = TypeVar("P", bound=tuple[float, ...])  # A point in two or three dimensions.


class MalformedError(Exception):
    """Raised when a submitted annotation file is invalid.

    The message gives only the reason, and the caller adds the file's name.
    """


def items(dataset: Dataset, keyword: str) -> Sequence[Dataset]:
    """Return the items of a DICOM sequence, or an empty sequence if the attribute is absent."""
    value = dataset.get(keyword) or ()
    if value and not isinstance(value, Items):
        raise MalformedError(f"{keyword} is not a sequence")
    return value


def text(dataset: Dataset, keyword: str) -> str:
    """Return a DICOM text attribute as one printable line, or an empty string if it is absent."""
    value = dataset.get(keyword)
    return " ".join(printable(value[:_MAX_TEXT_LENGTH]).split()) if isinstance(value, str) else ""


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """Return a numeric DICOM attribute as a list of floats, which is empty if the attribute is absent."""
    value: object = dataset.get(keyword)
    if value is None or value == "":
        return []
    if keyword == "GraphicData" and isinstance(value, bytes) and len(value) % 4 == 0:
        # Data over 64 kB is saved without its value representation (VR).
        value = list(struct.unpack(f"<{len(value) // 4}f", value))
    values = value if isinstance(value, list | MultiValue) else [value]
    valid = [float(each) for each in values if isinstance(each, int | float) and abs(each) < 2**32]
    if len(valid) != len(values):
        raise MalformedError(f"{keyword} holds a value that is not a number, or is far too large")
    return valid


def coordinates(dataset: Dataset, keyword: str, dimensions: int) -> list[tuple[float, ...]]:
    """Return a numeric DICOM attribute as a list of points with `dimensions` coordinates each."""
    values = numbers(dataset, keyword)
    if not values or len(values) % dimensions:
        raise MalformedError(f"{keyword} has {len(values)} numbers, where each point needs {dimensions}")
    return list(zip(*[iter(values)] * dimensions, strict=True))


def pairs(dataset: Dataset, keyword: str) -> list[Point]:
    """Return a numeric DICOM attribute as a list of (x, y) points."""
    return [(x, y) for x, y in coordinates(dataset, keyword, 2)]


def image_references(dataset: Dataset, keyword: str) -> list[ImageReference]:
    """Return the UID and frame number of each image that a DICOM reference sequence lists."""
    references: list[ImageReference] = []
    for image in items(dataset, keyword):
        uid = text(image, "ReferencedSOPInstanceUID")
        frames = numbers(image, "ReferencedFrameNumber")
        references += [(uid or None, int(frame)) for frame in frames] or [(uid or None, None)]
    return references


def require_count(graphic_type: str, points: Sequence[object], count: int) -> None:
    if len(points) != count:
        raise MalformedError(f"a graphic of type {graphic_type} has {len(points)} points, not {count}")


def split_graphic(graphic_type: str, points: Sequence[P]) -> list[tuple[Kind, tuple[P, ...]]]:
    """Split a 2D or 3D DICOM graphic into shapes, and return the kind and the points of each."""
    require_count(graphic_type, points, _COUNTS.get(graphic_type, len(points)))
    match graphic_type:
        case "POINT" | "MULTIPOINT":
            return [("point", (point,)) for point in points]
        case "ELLIPSE":
            return [("ellipse", tuple(points))]
        case "POLYLINE" | "INTERPOLATED" | "POLYGON":
            return [_classify_path(points, closed=graphic_type == "POLYGON")]
    return [("other", tuple(points))]


def shapes(graphic_type: str, points: Sequence[Point]) -> list[Shape]:
    """Convert a 2D DICOM graphic, such as a POLYLINE or a CIRCLE, to shapes."""
    if graphic_type == "CIRCLE":
        require_count(graphic_type, points, _COUNTS[graphic_type])
        return [circle(points[0], math.dist(*points))]
    return [Shape(kind, part) for kind, part in split_graphic(graphic_type, points)]


def _classify_path(points: Sequence[P], *, closed: bool) -> tuple[Kind, tuple[P, ...]]:
    # The double click that ends a drawing leaves its last point twice.
    path = [point for at, point in enumerate(points) if at == 0 or point != points[at - 1]]
    if len(path) > 1 and path[0] == path[-1]:
        path, closed = path[:-1], True
    if len(path) < 3:
        return "point" if len(path) == 1 else "line", tuple(path)
    return "polygon" if closed else "polyline", tuple(path)
