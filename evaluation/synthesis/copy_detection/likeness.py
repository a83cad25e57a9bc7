"""Decide whether two images are the same photograph, even after cropping, resizing, mirroring or relighting.

Keypoints only propose how the images line up, since unrelated frames share text, borders and boxes. The
decision comes from the pixels: the fine detail must agree over most of the overlapping tissue.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]

SIDE = 256  # Every image is squeezed to this square, which undoes any resize, in proportion or not.
BLOCK = 16
KEYPOINTS = 500
MIN_MATCHES = 5
MAX_ZOOM = 3.0
MIN_DETAIL = 0.25  # Grey levels. The steps of a smooth gradient stay below it.
HARD_EDGE = 64  # Grey levels between neighbouring pixels.
AGREEMENT = 0.6  # The correlation at which a block counts as the same in both images.
MIN_BLOCKS = 32  # An eighth of the frame must agree, however little of it has detail.
MIN_AGREEING_SHARE = 0.5

UNMOVED = np.array([[1, 0, 0], [0, 1, 0]], np.float32)
MIRRORED = np.array([[-1, 0, SIDE - 1], [0, 1, 0]], np.float32)


@dataclass(frozen=True, eq=False)
class Sketch:
    """A small grey copy of an image and its SIFT keypoints, at most 134 kB, for comparing it with others."""

    grey: Bytes
    points: Floats
    descriptors: Bytes

    @classmethod
    def of(cls, image: Image.Image) -> Self:
        grey = np.asarray(image.convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC))
        # Evening out the contrast gives dim, smooth mucosa as many keypoints as glints and text.
        equalized = np.clip(128 + 48 * _equalize(_detail(grey, 0.8, 8), 8), 0, 255).astype(np.uint8)
        keypoints, descriptors = cv2.SIFT.create(2 * KEYPOINTS).detectAndCompute(
            equalized, _erode(_lit_pixels(grey))
        )
        if not keypoints:
            return cls(grey, np.empty((0, 2), np.float32), np.empty((0, 128), np.uint8))
        # Large keypoints outlast shrinking and compression best.
        merit = [(-point.response * point.size, point.pt, point.angle) for point in keypoints]
        best = sorted(range(len(keypoints)), key=merit.__getitem__)[:KEYPOINTS]
        points = np.array([keypoints[row].pt for row in best], np.float32)
        return cls(grey, points, descriptors[best].astype(np.uint8))

    def to_bytes(self) -> bytes:
        return self.grey.tobytes() + self.points.tobytes() + self.descriptors.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        pixels = SIDE * SIDE
        count = (len(data) - pixels) // (8 + 128)
        return cls(
            np.frombuffer(data, np.uint8, pixels).reshape(SIDE, SIDE),
            np.frombuffer(data, np.float32, 2 * count, pixels).reshape(count, 2),
            np.frombuffer(data, np.uint8, offset=pixels + 8 * count).reshape(count, 128),
        )


class Suspect:
    """An image that may be a copy, prepared once for comparison with all of its possible originals."""

    def __init__(self, image: Image.Image) -> None:
        self.sketch = Sketch.of(image)
        self._tissue = _tissue_mask(self.sketch.grey)
        self._detail = _fine_detail(self.sketch.grey)
        descriptors = _root_sift(self.sketch.descriptors)
        self._views = (descriptors, _mirrored(descriptors))

    def shows(self, sketch: Sketch) -> bool:
        """Return whether this image is the same photograph as another.

        An image without detail never matches.
        """
        return any(
            self._agreeing_share(sketch, transform) >= MIN_AGREEING_SHARE
            for transform in self._alignments(sketch)
        )

    def _alignments(self, sketch: Sketch) -> Iterator[Floats]:
        """Yield the affine maps under which this image might line up with another."""
        yield UNMOVED
        yield MIRRORED
        if min(len(self.sketch.points), len(sketch.points)) < MIN_MATCHES:
            return
        descriptors = _root_sift(sketch.descriptors)
        for view in self._views:
            ours, theirs = _match_keypoints(view, descriptors)
            transform = _fit_transform(self.sketch.points[ours], sketch.points[theirs])
            if transform is not None:
                yield transform

    def _agreeing_share(self, sketch: Sketch, transform: Floats) -> float:
        """Return the share of blocks whose fine detail agrees in two aligned images.

        Only blocks of tissue that both images show, and that have detail in at least one, are counted.
        """
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        grey = cv2.warpAffine(sketch.grey, transform, (SIDE, SIDE), flags=flags)
        common = (self._tissue & _tissue_mask(grey)).astype(np.float32)
        ours, theirs = self._detail * common, _fine_detail(grey) * common
        area, our_power, their_power = (
            _block_means(common),
            _block_means(ours * ours),
            _block_means(theirs * theirs),
        )
        judged = (area >= 0.5) & (np.maximum(our_power, their_power) > MIN_DETAIL**2 * area)
        agreeing = _block_means(ours * theirs) > AGREEMENT * np.sqrt(our_power * their_power)
        return int((judged & agreeing).sum()) / max(int(judged.sum()), MIN_BLOCKS / MIN_AGREEING_SHARE)


def _lit_pixels(grey: Bytes) -> NDArray[np.bool_]:
    """Mark the pixels that are brighter than an image's black border.

    The threshold is lower in a dim image.
    """
    return grey > min(12, 2 + float(grey.mean()) / 5)


def _tissue_mask(grey: Bytes) -> Bytes:
    """Mark the pixels that are away from the black border, and from hard edges such as letters and boxes."""
    step = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return _erode(_lit_pixels(grey) & (step < HARD_EDGE))


def _erode(region: NDArray[np.bool_]) -> Bytes:
    return np.asarray(cv2.erode(region.astype(np.uint8), np.ones((9, 9), np.uint8)), np.uint8)


def _blur(values: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (2 * round(2.5 * sigma) + 1,) * 2, sigma), np.float32)


def _detail(grey: Bytes, finest: float, coarsest: float) -> Floats:
    values = grey.astype(np.float32)
    return _blur(values, finest) - _blur(values, coarsest)


def _equalize(detail: Floats, reach: float) -> Floats:
    return detail / (_blur(np.abs(detail), reach) + 1)


def _fine_detail(grey: Bytes) -> Floats:
    # Clipping keeps one letter or glint from dominating its whole block.
    return np.clip(_detail(grey, 1.2, 3), -2, 2)


def _block_means(values: Floats) -> Floats:
    return np.asarray(cv2.resize(values, (SIDE // BLOCK,) * 2, interpolation=cv2.INTER_AREA), np.float32)


def _root_sift(descriptors: Bytes) -> Floats:
    """Convert SIFT descriptors to RootSIFT: rows of length 1, which are compared by their dot product."""
    values = descriptors.astype(np.float32)
    return np.asarray(np.sqrt(values / np.maximum(values.sum(axis=1, keepdims=True), 1)), np.float32)


def _mirrored(descriptors: Floats) -> Floats:
    """Compute the SIFT descriptors of the mirrored image, by reversing their grid rows and directions."""
    return descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(-1, 128)


def _match_keypoints(ours: Floats, theirs: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pair the keypoints of two images that are each other's nearest, and clearly nearer than the next."""
    similarity = ours @ theirs.T
    rows, nearest = np.arange(len(ours)), similarity.argmax(axis=1)
    best = similarity[rows, nearest]
    mutual = best >= similarity.max(axis=0)[nearest]
    similarity[rows, nearest] = 0
    accepted = mutual & (1 - best < 0.85**2 * (1 - similarity.max(axis=1)))
    return rows[accepted], nearest[accepted]


def _fit_transform(ours: Floats, theirs: Floats) -> Floats | None:
    """Fit an affine map between matched keypoints.

    Return None with too few matches or an implausible zoom.
    """
    if len(ours) < MIN_MATCHES:
        return None
    # This RANSAC seeds a generator of its own on each call, so threads and call order do not matter.
    transform, inliers = cv2.estimateAffine2D(ours, theirs, method=cv2.RANSAC, maxIters=500)
    if transform is None or inliers.sum() < MIN_MATCHES or not np.isfinite(transform).all():
        return None
    max_zoom, min_zoom = np.linalg.svd(transform[:, :2], compute_uv=False)
    return np.asarray(transform, np.float32) if 1 / MAX_ZOOM < min_zoom <= max_zoom < MAX_ZOOM else None
