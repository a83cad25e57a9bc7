"""What can be told of a volume rendering: its camera's angles, its silhouette and its likeness to another."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image as Pillow
from scipy import ndimage

from evaluation.viewer.imaging.masks import Mask

Silhouette = NDArray[np.bool_]
_CELLS = 256  # Across a silhouette. Strokes of text and thin lines vanish at this size.
_CONTRAST = 16  # In levels from the background: over a JPEG's ringing, and under bone in shadow.
_MARGIN = 0.12  # Horos keeps its text and its orientation cube in the outer tenth.
_SPECK = 0.01  # Of the largest piece.
_MOST_VOXELS = 2_000_000


class Angles(NamedTuple):
    """In degrees from the upright anterior view."""

    azimuth: float  # The camera is toward the patient's left.
    elevation: float  # It is toward the head.
    roll: float  # Its top leans to the picture's right.

    @classmethod
    def of(cls, toward: Sequence[float], up: Sequence[float]) -> "Angles":
        """To a thousandth of a degree, since files hold 32-bit floats."""
        x, y, z = toward
        azimuth, elevation = math.degrees(math.atan2(x, -y)), math.degrees(math.atan2(z, math.hypot(x, y)))
        right, upright, _ = cls(azimuth, elevation, 0).axes
        roll = math.degrees(math.atan2(right @ up, upright @ up))
        return cls(round(azimuth, 3), round(elevation, 3), round(roll, 3))

    @property
    def axes(self) -> NDArray[np.float64]:
        """In LPS, by row: the picture's right, its top, and the way to the camera."""
        (cos_a, cos_e, cos_r), (sin_a, sin_e, sin_r) = np.cos(np.radians(self)), np.sin(np.radians(self))
        right, toward = np.array([cos_a, sin_a, 0]), np.array([sin_a * cos_e, -cos_a * cos_e, sin_e])
        up = np.cross(toward, right)
        return np.array([cos_r * right - sin_r * up, cos_r * up + sin_r * right, toward])


def silhouette(picture: Pillow.Image) -> Silhouette:
    """What stands out from the colour of an RGB picture's border, less specks and the viewer's own marks."""
    pixels = np.asarray(picture.reduce(max(1, max(picture.size) // (2 * _CELLS))), np.int16)
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    red, green, blue = np.abs(pixels - np.median(border, axis=0).astype(np.int16)).transpose(2, 0, 1)
    drawn = Pillow.fromarray(np.maximum(np.maximum(red, green), blue) > _CONTRAST).convert("L")
    pieces, count = ndimage.label(np.asarray(drawn.reduce(max(1, max(drawn.size) // _CELLS))) > 127)
    top, left = (int(_MARGIN * side) for side in pieces.shape)
    middle = pieces[top : pieces.shape[0] - top, left : pieces.shape[1] - left]
    sizes = np.bincount(pieces.ravel()) * (np.bincount(middle.ravel(), minlength=count + 1) > 0)
    sizes[0] = 0
    return np.asarray((sizes > _SPECK * sizes.max())[pieces])


def projections(mask: Mask, views: Sequence[tuple[Angles, float]]) -> list[Silhouette]:
    """From each of these cameras. Its distance is in radii of the region, and infinite for parallel rays."""
    stride = max(1, math.ceil((np.count_nonzero(mask.voxels) / _MOST_VOXELS) ** (1 / 3)))
    places = np.array(np.nonzero(mask.voxels[::stride, ::stride, ::stride])[::-1], np.float32)
    if not places.size:
        return [np.zeros((1, 1), bool) for _ in views]
    places -= (places.min(axis=1, keepdims=True) + places.max(axis=1, keepdims=True)) / 2
    steps = stride * mask.affine[:3, :3]
    radius = float(np.linalg.norm(steps @ (places.max(axis=1) + 0.5)))
    return [_projected(places, angles.axes @ steps / radius, distance) for angles, distance in views]


def _projected(places: NDArray[np.float32], steps: NDArray[np.float64], distance: float) -> Silhouette:
    right, up, near = steps.astype(np.float32) @ places
    scale = _CELLS / 2 / (1 - near / distance)
    found = np.zeros((2 * _CELLS, 2 * _CELLS), bool)
    found[(_CELLS - up * scale).astype(np.intp), (_CELLS + right * scale).astype(np.intp)] = True
    # Each voxel covers its own footprint, so that thick slices leave no stripes.
    footprint = np.ceil(np.abs(steps[1::-1]).max(axis=1) * scale.max())
    return np.asarray(ndimage.maximum_filter(found, footprint.astype(int)))


def overlap(a: Silhouette, b: Silhouette) -> float:
    """Intersection over union, once both have the same centroid and spread. It is 0 if one is empty."""
    if not (a.any() and b.any()):
        return 0.0
    first, second = _centred(a), _centred(b)
    return float((first & second).sum() / max((first | second).sum(), 1))


def _centred(shape: Silhouette) -> Silhouette:
    places = np.argwhere(shape)
    step = 6 * math.sqrt(places.var(axis=0).sum() + 1 / 6) / _CELLS
    corner = places.mean(axis=0) - step * (_CELLS - 1) / 2
    levels = ndimage.affine_transform(
        shape.astype(np.float32), [step, step], corner, (_CELLS, _CELLS), order=1, mode="grid-constant"
    )
    return np.asarray(levels > 0.5)


def solidity(shape: Silhouette) -> float | None:
    """The share of its convex hull that it fills. None if it is empty."""
    if not shape.any():
        return None
    rim = np.argwhere(shape & ~ndimage.binary_erosion(shape))
    corners = (rim[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]).reshape(-1, 2)
    return float(shape.sum() / shapely.convex_hull(shapely.linestrings(corners)).area)


def ssim(picture: Pillow.Image, reference: Pillow.Image) -> float:
    """Of their greys at the reference's size, as Wang and others (2004) define it: 11×11 Gaussian windows."""
    a, b = (np.asarray(each.convert("L").resize(reference.size), np.float64) for each in (picture, reference))
    mean_a, mean_b, squares, product = (
        ndimage.gaussian_filter(each, 1.5, radius=5)[5:-5, 5:-5] for each in (a, b, a * a + b * b, a * b)
    )
    both, each, first, second = mean_a * mean_b, mean_a**2 + mean_b**2, (0.01 * 255) ** 2, (0.03 * 255) ** 2
    local = (2 * both + first) * (2 * (product - both) + second) / (each + first) / (squares - each + second)
    return float(local.mean()) if local.size else 0.0
