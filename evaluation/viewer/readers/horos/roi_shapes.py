"""Convert a Horos or OsiriX ROI's tool type and points to a shape, the same way for every file format."""

import re
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from evaluation.intake.errors import printable
from evaluation.viewer.imaging.shapes import Kind, Shape
from evaluation.viewer.readers import graphics
from evaluation.viewer.readers.graphics import MalformedError

Vertex = tuple[float, ...]  # Pixels x and y, and then millimetres x, y and z if the file gives them.
_MAX_TEXT_LENGTH = 256
_ON_RIM = 0.05  # Pixels.
_BRACKETS = re.compile(r"[(){}\[\]]")


class Tool(IntEnum):
    """The number that Horos and OsiriX save for each drawing tool."""

    LENGTH = 5
    RECTANGLE = 6
    OVAL = 9
    OPEN_POLYGON = 10
    CLOSED_POLYGON = 11
    ANGLE = 12
    TEXT = 13
    ARROW = 14
    PENCIL = 15
    POINT = 19
    BRUSH = 20


def clean_text(value: object) -> str:
    """Return a value as one printable line of text, or an empty string if it is not text."""
    return " ".join(printable(value[:_MAX_TEXT_LENGTH]).split()) if isinstance(value, str) else ""


def require_integer(value: object, what: str) -> int:
    if not (isinstance(value, int | float) and abs(value) < 2**31 and value == int(value)):
        raise MalformedError(f"{what} is missing, or is not a whole number")
    return int(value)


def parse_numbers(text: object, count: int) -> Vertex:
    """Parse exactly `count` numbers from text such as `{1.5, 2}`, `(1.5, 2)` or `{{1, 2}, {3, 4}}`."""
    cells = (
        _BRACKETS.sub("", text).split(",") if isinstance(text, str) and len(text) <= _MAX_TEXT_LENGTH else []
    )
    if len(cells) != count:
        raise MalformedError(f"a ROI has a position that is not {count} numbers")
    return tuple(map(parse_coordinate, cells))


def parse_coordinate(text: str) -> float:
    try:
        value = float(text)
        if abs(value) < 2**32:
            return value
    except ValueError:
        pass
    raise MalformedError(f"the coordinate {text.strip()[:20]!r} is not a number, or is far too large")


def shapes(tool: int, vertices: Sequence[Vertex], name: object) -> list[Shape]:
    """Convert an ROI's tool and vertices to a list of one shape, or of none if there are no vertices.

    An oval is given as points spread evenly around its edge.
    """
    if not vertices:
        return []
    kind, points = _classify(tool, vertices)
    patient = tuple((each[2], each[3], each[4]) for each in points if len(each) > 2)
    return [Shape(kind, tuple((each[0], each[1]) for each in points), clean_text(name), patient=patient)]


def _classify(tool: int, vertices: Sequence[Vertex]) -> tuple[Kind, Sequence[Vertex]]:
    match tool, len(vertices):
        case Tool.POINT, 1:
            return "point", vertices
        case Tool.ARROW, 2:
            return "arrow", vertices
        case (Tool.LENGTH, 2) | (Tool.OPEN_POLYGON | Tool.ANGLE, _):
            return graphics.split_graphic("POLYLINE", vertices)[0]
        case Tool.RECTANGLE, 4:
            return "polygon", _order_clockwise(vertices)
        case Tool.OVAL, count if count > 3 and (ends := _fit_axis_ends(vertices)):
            return "ellipse", ends
        case Tool.CLOSED_POLYGON | Tool.PENCIL, _:
            return graphics.split_graphic("POLYGON", vertices)[0]
        case Tool.OVAL | Tool.RECTANGLE | Tool.BRUSH, _:  # A brush's contour must not pass for a length.
            kind, path = graphics.split_graphic("POLYGON", vertices)[0]
            return kind if kind == "polygon" else "other", path
    return "other", vertices


def _order_clockwise(corners: Sequence[Vertex]) -> Sequence[Vertex]:
    """Order a rectangle's corners clockwise, starting from the top left."""
    a, b, c, _ = corners
    turn = (b[0] - a[0]) * (c[1] - b[1]) - (b[1] - a[1]) * (c[0] - b[0])
    ring = list(corners if turn > 0 else reversed(corners))
    first = ring.index(min(ring, key=_from_top_left))
    return ring[first:] + ring[:first]


def _fit_axis_ends(rim: Sequence[Vertex]) -> list[Vertex]:
    """Return the four ends of an ellipse's axes, or an empty list if the points do not form an ellipse."""
    points = np.array(rim)
    turns = np.linspace(0, 2 * np.pi, len(rim), endpoint=False)
    waves = np.array([np.cos(turns), np.sin(turns)])
    centre = points.mean(axis=0)
    halves = waves @ points * 2 / len(rim)
    if np.abs(centre + waves.T @ halves - points)[:, :2].max() > _ON_RIM:
        return []
    axes = [np.round([centre - half, centre + half], 6).tolist() for half in halves]
    return [tuple(end) for ends in axes for end in sorted(ends, key=_from_top_left)]


def _from_top_left(vertex: Sequence[float]) -> float:
    return vertex[0] + vertex[1]
