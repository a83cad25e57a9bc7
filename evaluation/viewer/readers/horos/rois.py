"""Convert the ROI objects in a Horos or OsiriX archive to shapes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.readers.graphics import MalformedError
from evaluation.viewer.readers.horos import roi_shapes
from evaluation.viewer.readers.horos.archives import Instance
from evaluation.viewer.readers.horos.roi_shapes import Tool, Vertex, parse_numbers, require_integer

# The position at which Horos saves each field, by the key that OsiriX uses for it.
_FIELD_POSITIONS = {"points": 0, "rect": 1, "type": 2, "name": 10, "imageOrigin": 13}
_BRUSH_POSITIONS = {
    "textureWidth": 15,
    "textureHeight": 17,
    "textureUpLeftCornerX": 19,
    "textureUpLeftCornerY": 20,
    "textureBuffer": 23,
}
_ROTATION_POSITION, _ROTATION_SINCE = 37, 14  # The second is a version of the class.


def shapes(root: object) -> Iterator[Shape]:
    """Yield the shapes in an archive's root: a list of ROIs, or a series' ROIs by time point and image."""
    for member in _members(root):
        if not isinstance(member, list):
            yield from _read_roi(member)
            continue
        for index, rois in enumerate(member):
            for roi in _members(rois):
                yield from (replace(shape, index=index, among=len(member)) for shape in _read_roi(roi))


def _members(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _read_roi(roi: object) -> list[Shape]:
    if not (isinstance(roi, Instance) and "ROI" in roi.classes):
        return []
    fields = _fields_by_name(roi)
    tool = require_integer(fields.get("type"), "a ROI's type")
    name = fields.get("name")
    shapes_of_roi = (
        _read_brush(fields) if tool == Tool.BRUSH else roi_shapes.shapes(tool, _vertices(tool, fields), name)
    )
    if fields.get("imageOrigin") is None:
        return shapes_of_roi
    x, y = parse_numbers(fields["imageOrigin"], 2)
    return [replace(shape, origin=(x, y)) for shape in shapes_of_roi]


def _fields_by_name(roi: Instance) -> Mapping[str, object]:
    rotation = {"roiRotation": _ROTATION_POSITION} if roi.classes["ROI"] >= _ROTATION_SINCE else {}
    places = _FIELD_POSITIONS | _BRUSH_POSITIONS | rotation
    return {key: roi.fields[at] for key, at in places.items() if at < len(roi.fields)} | dict(roi.keyed)


def _vertices(tool: int, fields: Mapping[str, object]) -> list[Vertex]:
    if tool not in (Tool.RECTANGLE, Tool.OVAL, Tool.POINT, Tool.TEXT):
        points = fields.get("points")
        if not isinstance(points, list):
            raise MalformedError("a ROI has no list of points")
        return [parse_numbers(_text_of(point), 2) for point in points]
    x, y, width, height = parse_numbers(fields.get("rect"), 4)
    if tool == Tool.OVAL:  # Its rectangle begins at its centre, and has its radii for sides.
        offsets = [(width, 0.0), (0.0, height), (-width, 0.0), (0.0, -height)]
    elif tool == Tool.RECTANGLE:
        x, y = x + width / 2, y + height / 2
        offsets = [(a * width / 2, b * height / 2) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    else:
        return [(x, y)]
    degrees = fields.get("roiRotation") or 0
    if not (isinstance(degrees, int | float) and abs(degrees) < 2**32):
        raise MalformedError("a ROI's rotation is not a number")
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return [(x + right * cos - down * sin, y + right * sin + down * cos) for right, down in offsets]


def _text_of(point: object) -> object:
    return point.fields[0] if isinstance(point, Instance) and point.fields else point


def _read_brush(fields: Mapping[str, object]) -> list[Shape]:
    """Convert a brush ROI to a mask, cropped to the painted pixels.

    The saved bottom-right corner is ignored, since Horos is inconsistent about it.
    """
    width, height, left, top = (
        require_integer(fields.get(key), f"a brush's {key}") for key in [*_BRUSH_POSITIONS][:4]
    )
    if min(width, height) < 0:
        raise MalformedError("a brush ROI has a negative size")
    if not width * height:
        return []
    data = fields.get("textureBuffer")
    if not isinstance(data, bytes) or len(data) != width * height:
        raise MalformedError(f"a brush ROI lacks its {width} × {height} pixels")
    painted = np.frombuffer(data, np.uint8).reshape(height, width) > 0
    if not painted.any():
        return []
    (x1, x2), (y1, y2) = (_extent(painted.any(axis=axis).tobytes()) for axis in (0, 1))
    corners = (left + x1, top + y1), (left + x2, top + y2)
    bitmap = painted[y1:y2, x1:x2].copy()
    return [Shape("mask", corners, roi_shapes.clean_text(fields.get("name")), bitmap=bitmap)]


def _extent(painted: bytes) -> tuple[int, int]:
    return painted.index(1), painted.rindex(1) + 1
