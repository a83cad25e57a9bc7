"""Collect the regions that a participant outlined on a series, and the matching ground-truth regions."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.study import Image, Series
from evaluation.viewer.submission.saved_shapes import PlacedShape
from evaluation.viewer.submission.task_output import TaskOutput

Sections = dict[Image, NDArray[np.bool_]]
MAX_OUTLINES = 600
_MAX_WORK = 30_000_000  # Enough for a ball 200 pixels wide, on 250 slices.


def saved_outlines(output: TaskOutput[object], series: Series) -> list[PlacedShape]:
    """Return the polygons, ellipses and brush masks drawn on a series.

    If filling them would take too long, warn and return an empty list.
    """
    if output.shapes_on(series, "polyline"):
        output.warn("open-outline", "An open polygon encloses nothing, and is ignored. Draw a closed one.")
    outlines = output.shapes_on(series, "polygon", "ellipse", "mask")
    if len(outlines) > MAX_OUTLINES or sum(map(_estimate_fill_cost, outlines)) > _MAX_WORK:
        output.warn(
            "too-large",
            "A series has far too many or too long outlines, so none of them counts. Outline only what the "
            "task asks for.",
        )
        return []
    return outlines


def _estimate_fill_cost(drawn: PlacedShape) -> float:
    """Estimate the cost of filling an outline: each pixel of its box is tested against its row's edges."""
    shapes = drawn.shape, geometry.smooth_polygon(drawn.shape)
    rims = (np.clip(geometry.outline(shape), 0, drawn.image.size[::-1]) for shape in shapes)
    return max(float((np.ptp(rim[:, 0]) + 2) * np.abs(rim - np.roll(rim, 1, axis=0)).sum()) for rim in rims)


def mask_sections(mask: Mask, images: Sequence[Image]) -> Sections:
    """Return a 3D mask's cross-section on each image that it touches, as a boolean image."""
    if not mask.voxels.any():
        return {}
    spans = (np.flatnonzero(mask.voxels.any(axis=others)) for others in ((0, 1), (0, 2), (1, 2)))
    corners = (
        np.array(list(product(*((span[0] - 1, span[-1] + 1) for span in spans), [1]))) @ mask.affine[:3].T
    )
    sections = ((image, _sample_section(mask, image, corners)) for image in images if image.has_position)
    return {image: section for image, section in sections if section is not None}


def _sample_section(mask: Mask, image: Image, corners: NDArray[np.float64]) -> NDArray[np.bool_] | None:
    depths = (corners - image.axes[0]) @ image.normal
    if depths.min() > 0 or depths.max() < 0:
        return None
    points = np.clip([image.from_patient(corner)[0] for corner in corners], 0, image.size[::-1])
    (left, top) = points.min(axis=0).astype(int)
    (right, bottom) = np.ceil(points.max(axis=0)).astype(int)
    y, x = np.mgrid[top:bottom, left:right]
    section = np.zeros(image.size, bool)
    section[y, x] = mask.at(image.to_patient(x + 0.5, y + 0.5))
    return section if section.any() else None
