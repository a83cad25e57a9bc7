"""What an exported picture proves. Only one of the image's own size can be checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from scipy import ndimage

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image
from evaluation.viewer.scoring.reviews import TILE_SIDE, Export
from evaluation.viewer.submission.task_output import Run

_LEAST_SIDE, _LEAST_GREYS = 200, 32  # Of a picture in which a person could check anything.
_LEAST_CORRELATION = 0.7
_MOST_MARKED = 0.1  # Of a picture. With more, any shape would find marks along it.
_LEAST_TRACED = 0.7  # Of each side. A label or a handle may hide the rest.
_NEAR = 2  # Pixels.


@dataclass
class Exports:
    confirmed: set[Image] = field(default_factory=set)  # A picture shows the declared shape on these.
    contradicted: set[Image] = field(default_factory=set)  # Their pictures are marked, but only elsewhere.
    unverified: list[Export] = field(default_factory=list)  # Of other sizes; each once, and reduced.


def examine(run: Run[Any], declared: Mapping[Image, Shape]) -> Exports:
    """Sort the run's pictures, and warn of each one that fails its check."""
    found = Exports()
    shown: dict[Image, NDArray[np.uint8]] = {}
    for name, picture in run.pictures():
        fitting = [image for image in run.study.images if image.size == picture.size[::-1]]
        if not fitting and (
            min(picture.size) < _LEAST_SIDE
            or np.count_nonzero(picture.convert("L").histogram()) < _LEAST_GREYS
        ):
            run.warn("picture", f"{name} is too small or too blank to show anything.", name)
            continue
        if not fitting:
            keep_once(found.unverified, name, picture)
            continue
        shown |= {image: image.shown() for image in fitting if image not in shown}
        image = _source(picture, {image: shown[image] for image in fitting})
        if image is None:
            run.warn(
                "picture", f"{name} is none of this task's images. Export it without zoom or flip.", name
            )
        elif image in declared:
            marks = _marks(picture, shown[image])
            if _traces(marks, declared[image]):
                found.confirmed.add(image)
                continue
            run.warn("picture", f"{name} does not show the shape that the answer gives for its image.", name)
            if marks.any():
                found.contradicted.add(image)
    found.contradicted -= found.confirmed
    return found


def keep_once(exports: list[Export], name: str, picture: Pillow.Image) -> None:
    """Add a reduced copy of the picture, unless `exports` has it already."""
    picture.thumbnail((2 * TILE_SIDE, 2 * TILE_SIDE))
    if not any(_alike(picture, other.picture) for other in exports):
        exports.append(Export(name, picture))


def _alike(first: Pillow.Image, second: Pillow.Image) -> bool:
    """The same picture, though it be saved in another format or size."""
    a, b = (np.asarray(each.resize((48, 48), Pillow.Resampling.BOX), np.int16) for each in (first, second))
    return bool(np.percentile(np.abs(a - b), 99) <= 4)


def _source(picture: Pillow.Image, shown: Mapping[Image, NDArray[np.uint8]]) -> Image | None:
    """The image that it shows, under any window, inverted or not."""
    detail = _detail(picture.convert("L"))
    likeness = {image: abs(float(detail @ _detail(Pillow.fromarray(each)))) for image, each in shown.items()}
    best = max(likeness, key=likeness.__getitem__)
    return best if likeness[best] >= _LEAST_CORRELATION else None


def _detail(grey: Pillow.Image) -> NDArray[np.float64]:
    """A unit vector of where it is brighter than its surroundings: in outline, all chests correlate."""
    small = np.asarray(grey.reduce(max(1, min(grey.size) // 200)), np.float64)
    signs = np.clip(small - ndimage.uniform_filter(small, 5), -1, 1).ravel()
    return np.asarray(signs / max(float(np.linalg.norm(signs)), 1))


def _marks(picture: Pillow.Image, shown: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """The pixels in colour, or in a grey far from the one that the picture gives their value elsewhere."""
    red, green, blue = (np.asarray(band, np.int16) for band in picture.split())
    grey = np.asarray(picture.convert("L"))
    counts = np.bincount(shown.ravel().astype(np.int32) * 256 + grey.ravel(), minlength=256**2)
    usual = counts.reshape(256, 256).argmax(axis=1)
    coloured = np.maximum(np.abs(red - green), np.abs(blue - green)) > 60
    return np.asarray(coloured | (np.abs(grey - usual[shown]) > 60))


def _traces(marks: NDArray[np.bool_], shape: Shape) -> bool:
    if marks.mean() > _MOST_MARKED:
        return False
    near = ndimage.maximum_filter(marks, 2 * _NEAR + 1)
    points = np.array(geometry.outline(shape))
    ends = np.roll(points, -1, axis=0) if shape.kind in ("polygon", "ellipse") else points[1:]
    limit = np.array(marks.shape[::-1])
    for start, end in zip(points, ends, strict=False):
        along = np.linspace(start, end, 100)
        x, y = np.clip(along, 0, limit - 1).astype(int).T
        within = ((along >= -_NEAR) & (along <= limit + _NEAR)).all(axis=1)
        if (near[y, x] & within).mean() < _LEAST_TRACED:
            return False
    return len(ends) > 0
