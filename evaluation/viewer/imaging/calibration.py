"""Millimetres on an ultrasound image, which has no PixelSpacing but a scale for each region of the screen."""

import math

from pydicom import Dataset

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.geometry import Bounds, Spacing
from evaluation.viewer.imaging.shapes import Point

_TWO_D, _CM = 1, 3  # PS3.3 C.8.5.5. Other regions hold traces against time.
_CORNERS = ("RegionLocationMinX0", "RegionLocationMinY0", "RegionLocationMaxX1", "RegionLocationMaxY1")


def length_mm(header: Dataset, a: Point, b: Point) -> float | None:
    """None unless one calibrated region holds both points."""
    for region in header.get("SequenceOfUltrasoundRegions") or ():
        if scale := _scale(region):
            (left, top, right, bottom), spacing = scale
            if all(left <= x <= right and top <= y <= bottom for x, y in (a, b)):
                return geometry.length(a, b, spacing)
    return None


def pixel_size(header: Dataset) -> float | None:
    """Return the millimetres to a pixel, if all calibrated regions have the same square pixels."""
    scales = filter(None, map(_scale, header.get("SequenceOfUltrasoundRegions") or ()))
    sizes = {abs(size) for _, spacing in scales for size in spacing}
    return sizes.pop() if len(sizes) == 1 else None


def _scale(region: Dataset) -> tuple[Bounds, Spacing] | None:
    units = region.get("PhysicalUnitsXDirection"), region.get("PhysicalUnitsYDirection")
    if region.get("RegionSpatialFormat") != _TWO_D or units != (_CM, _CM):
        return None
    numbers = [region.get(key) for key in (*_CORNERS, "PhysicalDeltaX", "PhysicalDeltaY")]
    if not all(isinstance(each, int | float) and math.isfinite(each) for each in numbers):
        return None
    left, top, right, bottom, across, down = numbers
    # The tags name a region's last pixel, whose far edge is one further on.
    return ((left, top, right + 1, bottom + 1), (10 * across, 10 * down)) if across and down else None
