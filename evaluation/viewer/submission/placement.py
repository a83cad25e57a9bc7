"""Find the DICOM image that a submitted annotation was drawn on: by UID, by patient coordinates or by slice
index.
"""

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


class PlacementError(Exception):
    """Raised when a submitted annotation cannot be matched to a DICOM image.

    `reason` is worded to follow the annotation file's name in a message.
    """

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code = code
        self.reason = reason


_OTHER_IMAGES = "other-images", "has shapes on images that are not this task's. They are ignored."
_NO_IMAGE = "no-image", "does not say which image its shapes are on. Export them as the instruction says."


def has_only_index(shape: Shape) -> bool:
    """Return whether an annotation identifies its image only by a slice index, which may count from either
    end of a series.
    """
    return shape.index is not None and not shape.sop_instance_uid and not shape.patient


class ShapePlacer:
    """Finds the image of a study that each saved shape was drawn on."""

    def __init__(self, study: Study, names: Mapping[str, Series], planes: Sequence[Image] = ()) -> None:
        """Index a study's images. `names` maps names such as "baseline", which file names may contain, to
        series.
        """
        self._own = study.by_uid
        self._images = {image.uid: image for image in (*study.images, *planes)}
        self._stacks = [*study.stacks, *Study(planes).stacks]
        self._names = {image.uid: name for name, series in names.items() for image in study.series(series)}

    def place(self, shape: Shape, file: str, *, backwards: bool = False) -> tuple[Image, Shape]:
        """Return the DICOM image that an annotation was drawn on, and the annotation in that image's pixel
        coordinates.

        Raise PlacementError if no image fits.
        """
        if shape.sop_instance_uid:
            if (image := self._images.get(shape.sop_instance_uid)) is None:
                raise PlacementError(*_OTHER_IMAGES)
        elif shape.patient:
            image = self._narrow_by_series(self._images_through(shape), file)[0]
        elif shape.index is not None:
            stacks = [s for s in self._stacks if shape.index < len(s) and shape.among in (None, len(s))]
            at = -1 - shape.index if backwards else shape.index
            listed: Sequence[Image] = [stack[at] for stack in stacks]
            listed = _filter_if_any(listed, lambda each: _starts_at(each, shape.origin))
            image, *others = self._narrow_by_series(listed, file)
            if not all(_coincide(image, other) for other in others):
                raise PlacementError(*_NO_IMAGE)
        else:
            alone = [stack[0] for stack in self._stacks if len(stack) == 1]
            fitting = [each for each in alone if len(self._images) == 1 or _starts_at(each, shape.origin)]
            if len(fitting) != 1:
                raise PlacementError(*_NO_IMAGE)
            [image] = fitting
        points = shape.points or [image.from_patient(position)[0] for position in shape.patient]
        # Round, since GSPS and SR files hold 32-bit floats.
        rounded = tuple((round(x, 4), round(y, 4)) for x, y in points)
        frame = shape.frame if image.frames > 1 else None
        patient = () if shape.points else shape.patient
        return image, replace(shape, points=rounded, patient=patient, sop_instance_uid=image.uid, frame=frame)

    def _images_through(self, shape: Shape) -> list[Image]:
        """Return the DICOM images whose planes best fit an annotation's 3D points.

        If it also has pixel coordinates, those must agree too.
        """
        images, axes, reach = self._spatial_index
        if not images:
            return []
        positions = np.array(shape.patient)
        ends = positions[np.unique([positions.argmin(axis=0), positions.argmax(axis=0)])]
        distances = np.abs(np.einsum("ipk,ik->ip", ends - axes[:, None, 0], axes[:, 3])).max(axis=1)
        fits = distances <= reach
        if shape.points:
            (x, y), first = shape.points[0], positions[0]
            drawn = axes[:, 0] + (x - 0.5) * axes[:, 1] + (y - 0.5) * axes[:, 2]
            distances = np.linalg.norm(drawn - first, axis=1)
            fits &= distances <= reach + np.linalg.norm(axes[:, 1], axis=1)
        if shape.space:
            fits &= [each.header.get("FrameOfReferenceUID", shape.space) == shape.space for each in images]
        if not fits.any():
            return []
        return [images[at] for at in np.flatnonzero(fits & (distances <= distances[fits].min() + _SAME_MM))]

    def _narrow_by_series(self, images: Sequence[Image], file: str) -> Sequence[Image]:
        if not images:
            raise PlacementError(*_OTHER_IMAGES)
        letters = re.sub("[^a-z]", "", file.rpartition("/output/")[2].casefold())
        images = _filter_if_any(images, lambda each: each.uid in self._own)
        images = _filter_if_any(images, lambda each: each.uid in self._names)
        images = _filter_if_any(
            images, lambda each: self._names.get(each.uid, "-").replace("_", "") in letters
        )
        if len(images) > 1 and len(set(self._names.values())) > 1:
            names = " or ".join(dict.fromkeys(self._names.values()))
            raise PlacementError(
                "which-series",
                f"could belong to several series, so it is ignored. Put {names} in the file's name.",
            )
        return images

    @cached_property
    def _spatial_index(self) -> tuple[list[Image], NDArray[np.float64], NDArray[np.float64]]:
        """Return the images that have a position, their axes (origin, right, down, normal) and
        half-thicknesses.
        """
        images = [image for image in self._images.values() if image.has_position]
        axes = np.array([[*image.axes, image.normal] for image in images])
        return images, axes, np.array([image.thickness / 2 for image in images])


def _filter_if_any(items: Sequence[T], fits: Callable[[T], bool]) -> Sequence[T]:
    return [each for each in items if fits(each)] or items


def _coincide(one: Image, other: Image) -> bool:
    """Return whether two images have the same position and axes, as a plane that was exported twice does."""
    return one.has_position and other.has_position and np.allclose(one.axes, other.axes, rtol=0, atol=1e-3)


def _starts_at(image: Image, origin: Point | None) -> bool:
    """Return whether an image has the origin that Horos saved with a shape.

    Horos saves the first pixel's position as measured along the image's rows and columns.
    """
    if origin is None or not image.has_position:
        return False
    first, right, down = image.axes
    along = first @ right / image.spacing[0], first @ down / image.spacing[1]
    return any(np.allclose(origin, each, rtol=0, atol=_SAME_MM) for each in (along, first[:2]))
