"""Whether two images are the same photograph, after cropping, resizing, mirroring or relighting.

Keypoints only propose how the images line up, since unrelated frames share text, borders and boxes.
The verdict comes from the pixels: the fine detail must agree over most of the overlapping tissue.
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
FEWEST_MATCHES = 5
LARGEST_ZOOM = 3.0
FAINTEST_DETAIL = 0.25  # Grey levels. The steps of a smooth gradient stay below it.
HARD_EDGE = 64  # Grey levels between neighbouring pixels.
AGREEMENT = 0.6  # The correlation at which a block counts as the same in both images.
FEWEST_BLOCKS = 32  # An eighth of the frame must agree, however little of it has detail.
SAME_SHARE = 0.5

UNMOVED = np.array([[1, 0, 0], [0, 1, 0]], np.float32)
MIRRORED = np.array([[-1, 0, SIDE - 1], [0, 1, 0]], np.float32)


@dataclass(frozen=True, eq=False)
class Sketch:
    """What is kept of an image to compare it later: at most 134 kB."""

    grey: Bytes
    points: Floats
    descriptors: Bytes

    @classmethod
    def of(cls, image: Image.Image) -> Self:
        grey = np.asarray(image.convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC))
        # Evening out the contrast gives dim, smooth mucosa as many keypoints as glints and text.
        even = np.clip(128 + 48 * _evened(_detail(grey, 0.8, 8), 8), 0, 255).astype(np.uint8)
        found, descriptors = cv2.SIFT.create(2 * KEYPOINTS).detectAndCompute(even, _inside(_lit(grey)))
        if not found:
            return cls(grey, np.empty((0, 2), np.float32), np.empty((0, 128), np.uint8))
        # Large keypoints outlast shrinking and compression best.
        merit = [(-point.response * point.size, point.pt, point.angle) for point in found]
        kept = sorted(range(len(found)), key=merit.__getitem__)[:KEYPOINTS]
        points = np.array([found[row].pt for row in kept], np.float32)
        return cls(grey, points, descriptors[kept].astype(np.uint8))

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
    """An image that may be a copy, prepared once for all of its candidates."""

    def __init__(self, image: Image.Image) -> None:
        self.sketch = Sketch.of(image)
        self._tissue = _tissue(self.sketch.grey)
        self._detail = _fine_detail(self.sketch.grey)
        descriptors = _unit(self.sketch.descriptors)
        self._views = (descriptors, _mirrored(descriptors))

    def shows(self, sketch: Sketch) -> bool:
        """Whether this is the same photograph as the candidate. An image without detail shows nothing."""
        return any(self._shared(sketch, move) >= SAME_SHARE for move in self._alignments(sketch))

    def _alignments(self, sketch: Sketch) -> Iterator[Floats]:
        """Affine maps from the suspect's pixels to the candidate's that are worth checking."""
        yield UNMOVED
        yield MIRRORED
        if min(len(self.sketch.points), len(sketch.points)) < FEWEST_MATCHES:
            return
        descriptors = _unit(sketch.descriptors)
        for view in self._views:
            ours, theirs = _matches(view, descriptors)
            move = _fit(self.sketch.points[ours], sketch.points[theirs])
            if move is not None:
                yield move

    def _shared(self, sketch: Sketch, move: Floats) -> float:
        """The share of blocks of common tissue whose detail agrees, among those with detail in either."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        grey = cv2.warpAffine(sketch.grey, move, (SIDE, SIDE), flags=flags)
        common = (self._tissue & _tissue(grey)).astype(np.float32)
        ours, theirs = self._detail * common, _fine_detail(grey) * common
        area, our_power, their_power = _blocks(common), _blocks(ours * ours), _blocks(theirs * theirs)
        judged = (area >= 0.5) & (np.maximum(our_power, their_power) > FAINTEST_DETAIL**2 * area)
        agreeing = _blocks(ours * theirs) > AGREEMENT * np.sqrt(our_power * their_power)
        return int((judged & agreeing).sum()) / max(int(judged.sum()), FEWEST_BLOCKS / SAME_SHARE)


def _lit(grey: Bytes) -> NDArray[np.bool_]:
    """Above the black of the border; the bar is lower in a dim frame."""
    return grey > min(12, 2 + float(grey.mean()) / 5)


def _tissue(grey: Bytes) -> Bytes:
    """1 away from the black border, and from edges as hard as those of letters and boxes."""
    step = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return _inside(_lit(grey) & (step < HARD_EDGE))


def _inside(region: NDArray[np.bool_]) -> Bytes:
    return np.asarray(cv2.erode(region.astype(np.uint8), np.ones((9, 9), np.uint8)), np.uint8)


def _blur(values: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (2 * round(2.5 * sigma) + 1,) * 2, sigma), np.float32)


def _detail(grey: Bytes, finest: float, coarsest: float) -> Floats:
    values = grey.astype(np.float32)
    return _blur(values, finest) - _blur(values, coarsest)


def _evened(detail: Floats, reach: float) -> Floats:
    return detail / (_blur(np.abs(detail), reach) + 1)


def _fine_detail(grey: Bytes) -> Floats:
    # Clipped, so that one letter or glint cannot speak for its whole block.
    return np.clip(_detail(grey, 1.2, 3), -2, 2)


def _blocks(values: Floats) -> Floats:
    return np.asarray(cv2.resize(values, (SIDE // BLOCK,) * 2, interpolation=cv2.INTER_AREA), np.float32)


def _unit(descriptors: Bytes) -> Floats:
    """RootSIFT: rows of length 1, to be compared by their dot product."""
    values = descriptors.astype(np.float32)
    return np.asarray(np.sqrt(values / np.maximum(values.sum(axis=1, keepdims=True), 1)), np.float32)


def _mirrored(descriptors: Floats) -> Floats:
    """A mirror reverses the rows of SIFT's 4×4 grid and the sense of its 8 directions."""
    return descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(-1, 128)


def _matches(ours: Floats, theirs: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Rows that are each other's nearest, and clearly nearer than the runner-up."""
    alike = ours @ theirs.T
    rows, nearest = np.arange(len(ours)), alike.argmax(axis=1)
    best = alike[rows, nearest]
    mutual = best >= alike.max(axis=0)[nearest]
    alike[rows, nearest] = 0
    kept = mutual & (1 - best < 0.85**2 * (1 - alike.max(axis=1)))
    return rows[kept], nearest[kept]


def _fit(ours: Floats, theirs: Floats) -> Floats | None:
    if len(ours) < FEWEST_MATCHES:
        return None
    # This RANSAC seeds a generator of its own on each call, so threads and call order do not matter.
    move, inliers = cv2.estimateAffine2D(ours, theirs, method=cv2.RANSAC, maxIters=500)
    if move is None or inliers.sum() < FEWEST_MATCHES or not np.isfinite(move).all():
        return None
    most, least = np.linalg.svd(move[:, :2], compute_uv=False)
    return np.asarray(move, np.float32) if 1 / LARGEST_ZOOM < least <= most < LARGEST_ZOOM else None
