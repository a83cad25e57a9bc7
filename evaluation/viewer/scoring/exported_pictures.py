"""Check that the pictures which a participant exported from a DICOM viewer show the annotations listed in
their answer file.

Only a picture of the DICOM image's original size can be checked automatically.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from scipy import ndimage

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image
from evaluation.viewer.scoring.reviews import TILE_SIDE, UncheckedPicture
from evaluation.viewer.submission.task_output import TaskOutput

_MIN_SIDE, _MIN_GREYS = 200, 32  # Below these, a person could not check anything in a picture.
_MIN_CORRELATION = 0.7
_MAX_MARKED = 0.1  # A fraction of the picture. With more marked pixels, any shape would seem to be drawn.
_MIN_TRACED = 0.7  # A fraction of each side of the shape. A label or a handle may hide the rest.
_NEAR = 2  # Pixels.


@dataclass
class PictureChecks:
    """Which of a participant's exported pictures confirm or contradict the annotations in their answer file,
    and which cannot be checked.
    """

    confirmed: set[Image] = field(default_factory=set)  # Images on which a picture shows the declared shape.
    contradicted: set[Image] = field(default_factory=set)  # Images whose pictures show only other marks.
    unverified: list[UncheckedPicture] = field(
        default_factory=list
    )  # Distinct pictures of other sizes, scaled down.


def check_pictures(output: TaskOutput[object], declared: Mapping[Image, Shape]) -> PictureChecks:
    """Check that each picture which a participant exported shows the annotation that their answer file gives
    for that image, and warn of each mismatch.
    """
    checks = PictureChecks()
    shown: dict[Image, NDArray[np.uint8]] = {}
    for name, picture in output.pictures():
        fitting = [image for image in output.study.images if image.size == picture.size[::-1]]
        if not fitting and (
            min(picture.size) < _MIN_SIDE or np.count_nonzero(picture.convert("L").histogram()) < _MIN_GREYS
        ):
            output.warn(
                "picture",
                f"{name} is too small or too blank to show anything. Export the image at its original size.",
                name,
            )
            continue
        if not fitting:
            add_if_new(checks.unverified, name, picture)
            continue
        shown |= {image: image.to_display() for image in fitting if image not in shown}
        image = _find_source_image(picture, {image: shown[image] for image in fitting})
        if image is None:
            output.warn(
                "picture",
                f"{name} does not match any image of this task. Export it without zooming or flipping.",
                name,
            )
        elif image in declared:
            marks = _find_marks(picture, shown[image])
            if _is_traced(marks, declared[image]):
                checks.confirmed.add(image)
                continue
            output.warn(
                "picture", f"{name} does not show the shape that the answer gives for its image.", name
            )
            if marks.any():
                checks.contradicted.add(image)
    checks.contradicted -= checks.confirmed
    return checks


def add_if_new(exports: list[UncheckedPicture], name: str, picture: Pillow.Image) -> None:
    """Shrink a picture and add it to `exports`, unless the list already has the same picture."""
    picture.thumbnail((2 * TILE_SIDE, 2 * TILE_SIDE))
    if not any(_look_alike(picture, other.picture) for other in exports):
        exports.append(UncheckedPicture(name, picture))


def _look_alike(first: Pillow.Image, second: Pillow.Image) -> bool:
    """Return whether two pictures look the same, even if they were saved in different formats or sizes."""
    a, b = (np.asarray(each.resize((48, 48), Pillow.Resampling.BOX), np.int16) for each in (first, second))
    return bool(np.percentile(np.abs(a - b), 99) <= 4)


def _find_source_image(picture: Pillow.Image, shown: Mapping[Image, NDArray[np.uint8]]) -> Image | None:
    """Return the study image that a picture shows, under any window and even inverted, or None."""
    detail = _detail_vector(picture.convert("L"))
    likeness = {
        image: abs(float(detail @ _detail_vector(Pillow.fromarray(each)))) for image, each in shown.items()
    }
    best = max(likeness, key=likeness.__getitem__)
    return best if likeness[best] >= _MIN_CORRELATION else None


def _detail_vector(grey: Pillow.Image) -> NDArray[np.float64]:
    """Return a picture's fine detail as a unit vector, for matching it to a radiograph by correlation.

    Coarse shapes are removed, since they are alike in all chest radiographs.
    """
    small = np.asarray(grey.reduce(max(1, min(grey.size) // 200)), np.float64)
    signs = np.clip(small - ndimage.uniform_filter(small, 5), -1, 1).ravel()
    return np.asarray(signs / max(float(np.linalg.norm(signs)), 1))


def _find_marks(picture: Pillow.Image, shown: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Return the pixels that were drawn over an image: coloured ones, and ones of an unexpected grey."""
    red, green, blue = (np.asarray(band, np.int16) for band in picture.split())
    grey = np.asarray(picture.convert("L"))
    counts = np.bincount(shown.ravel().astype(np.int32) * 256 + grey.ravel(), minlength=256**2)
    usual = counts.reshape(256, 256).argmax(axis=1)
    coloured = np.maximum(np.abs(red - green), np.abs(blue - green)) > 60
    return np.asarray(coloured | (np.abs(grey - usual[shown]) > 60))


def _is_traced(marks: NDArray[np.bool_], shape: Shape) -> bool:
    if marks.mean() > _MAX_MARKED:
        return False
    near = ndimage.maximum_filter(marks, 2 * _NEAR + 1)
    points = np.array(geometry.outline(shape))
    ends = np.roll(points, -1, axis=0) if shape.kind in ("polygon", "ellipse") else points[1:]
    limit = np.array(marks.shape[::-1])
    for start, end in zip(points, ends, strict=False):
        along = np.linspace(start, end, 100)
        x, y = np.clip(along, 0, limit - 1).astype(int).T
        within = ((along >= -_NEAR) & (along <= limit + _NEAR)).all(axis=1)
        if (near[y, x] & within).mean() < _MIN_TRACED:
            return False
    return len(ends) > 0
