"""The ROI objects of a Horos or OsiriX archive."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.readers.graphics import Malformed
from evaluation.viewer.readers.horos import roi_shapes
from evaluation.viewer.readers.horos.archives import Instance
from evaluation.viewer.readers.horos.roi_shapes import Tool, Vertex, numbers, whole

# Where Horos saves each field, by the name that OsiriX saves it under.
_PLACES = {"points": 0, "rect": 1, "type": 2, "name": 10, "imageOrigin": 13}
_BRUSH_PLACES = {
    "textureWidth": 15,
    "textureHeight": 17,
    "textureUpLeftCornerX": 19,
    "textureUpLeftCornerY": 20,
    "textureBuffer": 23,
}
_ROTATION_PLACE, _ROTATION_SINCE = 37, 14  # The second is a version of the class.


def shapes(root: Any) -> Iterator[Shape]:
    """Of a list of ROIs, or of a series' list of time points, each a list of images with their ROIs."""
    for member in _members(root):
        if not isinstance(member, list):
            yield from _of_roi(member)
            continue
        for index, rois in enumerate(member):
            for roi in _members(rois):
                yield from (replace(shape, index=index, among=len(member)) for shape in _of_roi(roi))


def _members(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _of_roi(roi: Any) -> list[Shape]:
    if not (isinstance(roi, Instance) and "ROI" in roi.classes):
        return []
    fields = _named(roi)
    tool, name = whole(fields.get("type"), "a ROI's type"), fields.get("name")
    found = _brush(fields) if tool == Tool.BRUSH else roi_shapes.shapes(tool, _vertices(tool, fields), name)
    if fields.get("imageOrigin") is None:
        return found
    x, y = numbers(fields["imageOrigin"], 2)
    return [replace(shape, origin=(x, y)) for shape in found]


def _named(roi: Instance) -> Mapping[str, Any]:
    rotation = {"roiRotation": _ROTATION_PLACE} if roi.classes["ROI"] >= _ROTATION_SINCE else {}
    places = _PLACES | _BRUSH_PLACES | rotation
    return {key: roi.fields[at] for key, at in places.items() if at < len(roi.fields)} | dict(roi.keyed)


def _vertices(tool: int, fields: Mapping[str, Any]) -> list[Vertex]:
    if tool not in (Tool.RECTANGLE, Tool.OVAL, Tool.POINT, Tool.TEXT):
        if not isinstance(points := fields.get("points"), list):
            raise Malformed("a ROI has no list of points")
        return [numbers(_text_of(point), 2) for point in points]
    x, y, width, height = numbers(fields.get("rect"), 4)
    if tool == Tool.OVAL:  # Its rectangle begins at its centre, and has its radii for sides.
        offsets = [(width, 0.0), (0.0, height), (-width, 0.0), (0.0, -height)]
    elif tool == Tool.RECTANGLE:
        x, y = x + width / 2, y + height / 2
        offsets = [(a * width / 2, b * height / 2) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    else:
        return [(x, y)]
    degrees = fields.get("roiRotation") or 0
    if not (isinstance(degrees, int | float) and abs(degrees) < 2**32):
        raise Malformed("a ROI's rotation is no number")
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return [(x + right * cos - down * sin, y + right * sin + down * cos) for right, down in offsets]


def _text_of(point: Any) -> Any:
    return point.fields[0] if isinstance(point, Instance) and point.fields else point


def _brush(fields: Mapping[str, Any]) -> list[Shape]:
    """Cropped to what is painted. The saved far corner is not used: Horos is inconsistent about it."""
    width, height, left, top = (whole(fields.get(key), f"a brush's {key}") for key in [*_BRUSH_PLACES][:4])
    if min(width, height) < 0:
        raise Malformed("a brush has a negative size")
    if not width * height:
        return []
    if not isinstance(data := fields.get("textureBuffer"), bytes) or len(data) != width * height:
        raise Malformed(f"a brush lacks its {width} × {height} pixels")
    painted = np.frombuffer(data, np.uint8).reshape(height, width) > 0
    if not painted.any():
        return []
    (x1, x2), (y1, y2) = (_extent(painted.any(axis=axis).tobytes()) for axis in (0, 1))
    corners = (left + x1, top + y1), (left + x2, top + y2)
    bitmap = painted[y1:y2, x1:x2].copy()
    return [Shape("mask", corners, roi_shapes.words(fields.get("name")), bitmap=bitmap)]


def _extent(painted: bytes) -> tuple[int, int]:
    return painted.index(1), painted.rindex(1) + 1
