"""Finds the image that a saved shape lies on: by its UID, else by its millimetres, else by its index."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.imaging.shapes import Point, Shape
from evaluation.viewer.imaging.study import Image, Series, Study

T = TypeVar("T")
_SAME_MM = 0.05  # Viewers print coordinates to about six digits.


class Unplaced(Exception):
    """With a code, and words that can follow the file's name."""


_ELSEWHERE = "other-images", "has shapes on images that are not this task's. They are ignored."
_NAMELESS = "no-image", "does not say which image its shapes are on. Export them as the instruction says."


def is_listed(shape: Shape) -> bool:
    """Only its index tells its image, and a viewer's list may run either way."""
    return shape.index is not None and not shape.sop_instance_uid and not shape.patient


class Placer:
    def __init__(self, study: Study, names: Mapping[str, Series], planes: Sequence[Image] = ()) -> None:
        """`names` are those that an instruction gives to series, and so to the files saved from them."""
        self._own = study.by_uid
        self._images = {image.uid: image for image in (*study.images, *planes)}
        self._stacks = [*study.stacks, *Study(planes).stacks]
        self._names = {image.uid: name for name, series in names.items() for image in study.series(series)}

    def place(self, shape: Shape, file: str, *, backwards: bool = False) -> tuple[Image, Shape]:
        if shape.sop_instance_uid:
            if (image := self._images.get(shape.sop_instance_uid)) is None:
                raise Unplaced(*_ELSEWHERE)
        elif shape.patient:
            image = self._likeliest(self._through(shape), file)[0]
        elif shape.index is not None:
            stacks = [s for s in self._stacks if shape.index < len(s) and shape.among in (None, len(s))]
            at = -1 - shape.index if backwards else shape.index
            listed: Sequence[Image] = [stack[at] for stack in stacks]
            listed = _narrowed(listed, lambda each: _starts_at(each, shape.origin))
            image, *others = self._likeliest(listed, file)
            if not all(_coincide(image, other) for other in others):
                raise Unplaced(*_NAMELESS)
        else:
            alone = [stack[0] for stack in self._stacks if len(stack) == 1]
            fitting = [each for each in alone if len(self._images) == 1 or _starts_at(each, shape.origin)]
            if len(fitting) != 1:
                raise Unplaced(*_NAMELESS)
            [image] = fitting
        points = shape.points or [image.from_patient(position)[0] for position in shape.patient]
        # GSPS and SR hold 32-bit floats, and a single image has no frame to name.
        rounded = tuple((round(x, 4), round(y, 4)) for x, y in points)
        frame = shape.frame if image.frames > 1 else None
        patient = () if shape.points else shape.patient
        return image, replace(shape, points=rounded, patient=patient, sop_instance_uid=image.uid, frame=frame)

    def _through(self, shape: Shape) -> list[Image]:
        """The images that fit its millimetres best, and its pixels too if it has them."""
        images, axes, reach = self._spatial
        if not images:
            return []
        positions = np.array(shape.patient)
        ends = positions[np.unique([positions.argmin(axis=0), positions.argmax(axis=0)])]
        off = np.abs(np.einsum("ipk,ik->ip", ends - axes[:, None, 0], axes[:, 3])).max(axis=1)
        fits = off <= reach
        if shape.points:
            (x, y), first = shape.points[0], positions[0]
            drawn = axes[:, 0] + (x - 0.5) * axes[:, 1] + (y - 0.5) * axes[:, 2]
            off = np.linalg.norm(drawn - first, axis=1)
            fits &= off <= reach + np.linalg.norm(axes[:, 1], axis=1)
        if shape.space:
            fits &= [each.header.get("FrameOfReferenceUID", shape.space) == shape.space for each in images]
        if not fits.any():
            return []
        return [images[at] for at in np.flatnonzero(fits & (off <= off[fits].min() + _SAME_MM))]

    def _likeliest(self, images: Sequence[Image], file: str) -> Sequence[Image]:
        if not images:
            raise Unplaced(*_ELSEWHERE)
        letters = re.sub("[^a-z]", "", file.rpartition("/output/")[2].casefold())
        images = _narrowed(images, lambda each: each.uid in self._own)
        images = _narrowed(images, lambda each: each.uid in self._names)
        images = _narrowed(images, lambda each: self._names.get(each.uid, "-").replace("_", "") in letters)
        if len(images) > 1 and len(set(self._names.values())) > 1:
            names = " or ".join(dict.fromkeys(self._names.values()))
            raise Unplaced("which-series", f"fits several series, so it is ignored. Name it {names}.")
        return images

    @cached_property
    def _spatial(self) -> tuple[list[Image], NDArray[np.float64], NDArray[np.float64]]:
        """Each image's origin, steps right and down, and normal, and half its thickness."""
        images = [image for image in self._images.values() if image.lies_in_space]
        axes = np.array([[*image.axes, image.normal] for image in images])
        return images, axes, np.array([image.thickness / 2 for image in images])


def _narrowed(found: Sequence[T], fits: Callable[[T], bool]) -> Sequence[T]:
    return [each for each in found if fits(each)] or found


def _coincide(one: Image, other: Image) -> bool:
    """As a plane that was exported twice does."""
    return one.lies_in_space and other.lies_in_space and np.allclose(one.axes, other.axes, rtol=0, atol=1e-3)


def _starts_at(image: Image, origin: Point | None) -> bool:
    """Horos keeps the first pixel's position along the image's rows and columns."""
    if origin is None or not image.lies_in_space:
        return False
    first, right, down = image.axes
    along = first @ right / image.spacing[0], first @ down / image.spacing[1]
    return any(np.allclose(origin, each, rtol=0, atol=_SAME_MM) for each in (along, first[:2]))
