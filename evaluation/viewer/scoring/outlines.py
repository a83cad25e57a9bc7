"""The pixels of a series that a run outlined, and those that a gold region has."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.study import Image, Series
from evaluation.viewer.submission.saved_shapes import Drawn
from evaluation.viewer.submission.task_output import Run

Sections = dict[Image, NDArray[np.bool_]]
MOST_OUTLINES = 600
_MOST_WORK = 30_000_000  # Enough for a ball 200 pixels wide, on 250 slices.


def outlines(run: Run[Any], series: Series) -> list[Drawn]:
    """Its polygons, ellipses and brush masks. None, if filling them would take long."""
    if run.on(series, "polyline"):
        run.warn("open-outline", "An open polygon encloses nothing, and is ignored. Draw a closed one.")
    found = run.on(series, "polygon", "ellipse", "mask")
    if len(found) > MOST_OUTLINES or sum(map(_work, found)) > _MOST_WORK:
        run.warn("too-large", "A series has far too many or too long outlines, so none of them counts.")
        return []
    return found


def _work(drawn: Drawn) -> float:
    """Each pixel of its box is tested against each edge that crosses the pixel's row."""
    shapes = drawn.shape, geometry.splined(drawn.shape)
    rims = (np.clip(geometry.outline(shape), 0, drawn.image.size[::-1]) for shape in shapes)
    return max(float((np.ptp(rim[:, 0]) + 2) * np.abs(rim - np.roll(rim, 1, axis=0)).sum()) for rim in rims)


def sections(mask: Mask, images: Sequence[Image]) -> Sections:
    """`Mask.on` each image that has any of the region. Only the box around the region is sampled."""
    if not mask.voxels.any():
        return {}
    spans = (np.flatnonzero(mask.voxels.any(axis=others)) for others in ((0, 1), (0, 2), (1, 2)))
    corners = (
        np.array(list(product(*((span[0] - 1, span[-1] + 1) for span in spans), [1]))) @ mask.affine[:3].T
    )
    found = ((image, _section(mask, image, corners)) for image in images if image.lies_in_space)
    return {image: section for image, section in found if section is not None}


def _section(mask: Mask, image: Image, corners: NDArray[np.float64]) -> NDArray[np.bool_] | None:
    depths = (corners - image.axes[0]) @ image.normal
    if depths.min() > 0 or depths.max() < 0:
        return None
    points = np.clip([image.from_patient(corner)[0] for corner in corners], 0, image.size[::-1])
    (left, top), (right, bottom) = points.min(axis=0).astype(int), np.ceil(points.max(axis=0)).astype(int)
    y, x = np.mgrid[top:bottom, left:right]
    section = np.zeros(image.size, bool)
    section[y, x] = mask.at(image.to_patient(x + 0.5, y + 0.5))
    return section if section.any() else None
