"""Reduces a ROI's type and points to a shape, alike for every file that Horos and OsiriX save it in."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from evaluation.intake.errors import printable
from evaluation.viewer.imaging.shapes import Kind, Shape
from evaluation.viewer.readers import graphics
from evaluation.viewer.readers.graphics import Malformed

Vertex = tuple[float, ...]  # Pixels x and y, and then millimetres x, y and z if the file gives them.
_LONGEST_TEXT = 256
_ON_RIM = 0.05  # Pixels.
_BRACKETS = re.compile(r"[(){}\[\]]")


class Tool(IntEnum):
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


def words(value: Any) -> str:
    """On one line."""
    return " ".join(printable(value[:_LONGEST_TEXT]).split()) if isinstance(value, str) else ""


def whole(value: Any, what: str) -> int:
    if not (isinstance(value, int | float) and abs(value) < 2**31 and value == int(value)):
        raise Malformed(f"{what} is missing, or is no whole number")
    return int(value)


def numbers(text: Any, count: int) -> Vertex:
    """From text such as `{1.5, 2}`, `(1.5, 2)` or `{{1, 2}, {3, 4}}`."""
    cells = _BRACKETS.sub("", text).split(",") if isinstance(text, str) and len(text) <= _LONGEST_TEXT else []
    if len(cells) != count:
        raise Malformed(f"a ROI has a position that is not {count} numbers")
    return tuple(map(coordinate, cells))


def coordinate(text: str) -> float:
    try:
        if abs(value := float(text)) < 2**32:
            return value
    except ValueError:
        pass
    raise Malformed(f"the coordinate {text.strip()[:20]!r} is no number, or is absurdly large")


def shapes(tool: int, vertices: Sequence[Vertex], name: Any) -> list[Shape]:
    """An oval is given by points evenly spread round its rim. A ROI without points is no shape."""
    if not vertices:
        return []
    kind, kept = _reduced(tool, vertices)
    patient = tuple((each[2], each[3], each[4]) for each in kept if len(each) > 2)
    return [Shape(kind, tuple((each[0], each[1]) for each in kept), words(name), patient=patient)]


def _reduced(tool: int, vertices: Sequence[Vertex]) -> tuple[Kind, Sequence[Vertex]]:
    match tool, len(vertices):
        case Tool.POINT, 1:
            return "point", vertices
        case Tool.ARROW, 2:
            return "arrow", vertices
        case (Tool.LENGTH, 2) | (Tool.OPEN_POLYGON | Tool.ANGLE, _):
            return graphics.parts("POLYLINE", vertices)[0]
        case Tool.RECTANGLE, 4:
            return "polygon", _clockwise(vertices)
        case Tool.OVAL, count if count > 3 and (ends := _axis_ends(vertices)):
            return "ellipse", ends
        case Tool.CLOSED_POLYGON | Tool.PENCIL, _:
            return graphics.parts("POLYGON", vertices)[0]
        case Tool.OVAL | Tool.RECTANGLE | Tool.BRUSH, _:  # A brush's contour must not pass for a length.
            kind, path = graphics.parts("POLYGON", vertices)[0]
            return kind if kind == "polygon" else "other", path
    return "other", vertices


def _clockwise(corners: Sequence[Vertex]) -> Sequence[Vertex]:
    """From the top left."""
    a, b, c, _ = corners
    turn = (b[0] - a[0]) * (c[1] - b[1]) - (b[1] - a[1]) * (c[0] - b[0])
    ring = list(corners if turn > 0 else reversed(corners))
    first = ring.index(min(ring, key=_from_top_left))
    return ring[first:] + ring[:first]


def _axis_ends(rim: Sequence[Vertex]) -> list[Vertex]:
    """Nothing if the points are not those of an ellipse."""
    points = np.array(rim)
    turns = np.linspace(0, 2 * np.pi, len(rim), endpoint=False)
    waves = np.array([np.cos(turns), np.sin(turns)])
    centre, halves = points.mean(axis=0), waves @ points * 2 / len(rim)
    if np.abs(centre + waves.T @ halves - points)[:, :2].max() > _ON_RIM:
        return []
    axes = [np.round([centre - half, centre + half], 6).tolist() for half in halves]
    return [tuple(end) for ends in axes for end in sorted(ends, key=_from_top_left)]


def _from_top_left(vertex: Sequence[float]) -> float:
    return vertex[0] + vertex[1]
