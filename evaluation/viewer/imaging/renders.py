"""Measure a 3D volume rendering: its camera angles, its silhouette, and its similarity to a reference."""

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
_CELLS = 256  # The width of a silhouette's grid. Text and thin lines vanish at this size.
_CONTRAST = 16  # Grey levels from the background: more than JPEG artefacts, less than bone in shadow.
_MARGIN = 0.12  # Horos keeps its text and its orientation cube in the outer tenth.
_SPECK = 0.01  # Pieces smaller than this fraction of the largest piece are dropped.
_MAX_VOXELS = 2_000_000


class Angles(NamedTuple):
    """A camera's direction, in degrees from the upright anterior view."""

    azimuth: float  # Positive when the camera is toward the patient's left.
    elevation: float  # Positive when the camera is toward the head.
    roll: float  # Positive when the camera's top leans to the picture's right.

    @classmethod
    def of(cls, toward: Sequence[float], up: Sequence[float]) -> "Angles":
        """Compute camera angles from direction vectors, rounded to 0.001° since files hold 32-bit floats."""
        x, y, z = toward
        azimuth = math.degrees(math.atan2(x, -y))
        elevation = math.degrees(math.atan2(z, math.hypot(x, y)))
        right, upright, _ = cls(azimuth, elevation, 0).axes
        roll = math.degrees(math.atan2(right @ up, upright @ up))
        return cls(round(azimuth, 3), round(elevation, 3), round(roll, 3))

    @property
    def axes(self) -> NDArray[np.float64]:
        """Return a 3D camera's axes as three rows in LPS coordinates: screen right, screen up, and toward the
        camera.
        """
        (cos_a, cos_e, cos_r) = np.cos(np.radians(self))
        (sin_a, sin_e, sin_r) = np.sin(np.radians(self))
        right = np.array([cos_a, sin_a, 0])
        toward = np.array([sin_a * cos_e, -cos_a * cos_e, sin_e])
        up = np.cross(toward, right)
        return np.array([cos_r * right - sin_r * up, cos_r * up + sin_r * right, toward])


def silhouette(picture: Pillow.Image) -> Silhouette:
    """Return the foreground of a rendered RGB picture, without specks and the viewer's own labels.

    The background colour is taken from the picture's border.
    """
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


def project_mask(mask: Mask, views: Sequence[tuple[Angles, float]]) -> list[Silhouette]:
    """Return the silhouette of a 3D mask as seen from each camera.

    A camera is its angles and its distance. The distance is in radii of the mask, and is infinite for a
    parallel projection.
    """
    stride = max(1, math.ceil((np.count_nonzero(mask.voxels) / _MAX_VOXELS) ** (1 / 3)))
    places = np.array(np.nonzero(mask.voxels[::stride, ::stride, ::stride])[::-1], np.float32)
    if not places.size:
        return [np.zeros((1, 1), bool) for _ in views]
    places -= (places.min(axis=1, keepdims=True) + places.max(axis=1, keepdims=True)) / 2
    steps = stride * mask.affine[:3, :3]
    radius = float(np.linalg.norm(steps @ (places.max(axis=1) + 0.5)))
    return [_project(places, angles.axes @ steps / radius, distance) for angles, distance in views]


def _project(places: NDArray[np.float32], steps: NDArray[np.float64], distance: float) -> Silhouette:
    right, up, near = steps.astype(np.float32) @ places
    scale = _CELLS / 2 / (1 - near / distance)
    pixels = np.zeros((2 * _CELLS, 2 * _CELLS), bool)
    pixels[(_CELLS - up * scale).astype(np.intp), (_CELLS + right * scale).astype(np.intp)] = True
    # Each voxel covers its own footprint, so that thick slices leave no stripes.
    footprint = np.ceil(np.abs(steps[1::-1]).max(axis=1) * scale.max())
    return np.asarray(ndimage.maximum_filter(pixels, footprint.astype(int)))


def overlap(a: Silhouette, b: Silhouette) -> float:
    """Return the IoU of two silhouettes after aligning their centres and sizes, or 0 if either is empty."""
    if not (a.any() and b.any()):
        return 0.0
    first, second = _normalize(a), _normalize(b)
    return float((first & second).sum() / max((first | second).sum(), 1))


def _normalize(shape: Silhouette) -> Silhouette:
    places = np.argwhere(shape)
    step = 6 * math.sqrt(places.var(axis=0).sum() + 1 / 6) / _CELLS
    corner = places.mean(axis=0) - step * (_CELLS - 1) / 2
    levels = ndimage.affine_transform(
        shape.astype(np.float32), [step, step], corner, (_CELLS, _CELLS), order=1, mode="grid-constant"
    )
    return np.asarray(levels > 0.5)


def solidity(shape: Silhouette) -> float | None:
    """Return the fraction of its convex hull that a silhouette fills, or None if it is empty."""
    if not shape.any():
        return None
    rim = np.argwhere(shape & ~ndimage.binary_erosion(shape))
    corners = (rim[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]).reshape(-1, 2)
    return float(shape.sum() / shapely.convex_hull(shapely.linestrings(corners)).area)


def ssim(picture: Pillow.Image, reference: Pillow.Image) -> float:
    """Return the structural similarity (SSIM) of two pictures, in grey and at the reference's size.

    It uses 11×11 Gaussian windows, as defined by Wang and others (2004).
    """
    a, b = (np.asarray(each.convert("L").resize(reference.size), np.float64) for each in (picture, reference))
    mean_a, mean_b, squares, product = (
        ndimage.gaussian_filter(each, 1.5, radius=5)[5:-5, 5:-5] for each in (a, b, a * a + b * b, a * b)
    )
    mean_product = mean_a * mean_b
    mean_squares = mean_a**2 + mean_b**2
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    numerator = (2 * mean_product + c1) * (2 * (product - mean_product) + c2)
    local = numerator / (mean_squares + c1) / (squares - mean_squares + c2)
    return float(local.mean()) if local.size else 0.0
