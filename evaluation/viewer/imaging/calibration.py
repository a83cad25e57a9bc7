"""Measure millimetres on ultrasound images, which have a scale for each screen region instead of
PixelSpacing.
"""

import math

from pydicom import Dataset

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.geometry import Bounds, Spacing
from evaluation.viewer.imaging.shapes import Point

_TWO_D, _CM = 1, 3  # Codes from DICOM PS3.3 C.8.5.5. Regions that are not 2D hold traces over time.
_CORNERS = ("RegionLocationMinX0", "RegionLocationMinY0", "RegionLocationMaxX1", "RegionLocationMaxY1")


def length_mm(header: Dataset, a: Point, b: Point) -> float | None:
    """Return the distance between two points in mm, or None if no calibrated region contains both."""
    for region in header.get("SequenceOfUltrasoundRegions") or ():
        if scale := _read_scale(region):
            (left, top, right, bottom), spacing = scale
            if all(left <= x <= right and top <= y <= bottom for x, y in (a, b)):
                return geometry.length(a, b, spacing)
    return None


def pixel_size(header: Dataset) -> float | None:
    """Return an ultrasound pixel's size in mm, or None unless all regions have the same square pixels."""
    scales = filter(None, map(_read_scale, header.get("SequenceOfUltrasoundRegions") or ()))
    sizes = {abs(size) for _, spacing in scales for size in spacing}
    return sizes.pop() if len(sizes) == 1 else None


def _read_scale(region: Dataset) -> tuple[Bounds, Spacing] | None:
    units = region.get("PhysicalUnitsXDirection"), region.get("PhysicalUnitsYDirection")
    if region.get("RegionSpatialFormat") != _TWO_D or units != (_CM, _CM):
        return None
    numbers = [region.get(key) for key in (*_CORNERS, "PhysicalDeltaX", "PhysicalDeltaY")]
    if not all(isinstance(each, int | float) and math.isfinite(each) for each in numbers):
        return None
    left, top, right, bottom, across, down = numbers
    # The tags name a region's last pixel, whose far edge is one further on.
    return ((left, top, right + 1, bottom + 1), (10 * across, 10 * down)) if across and down else None
