"""Validate an organizer's own DICOM study and ground truth. Each problem is a phrase for an error message."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from evaluation import wording
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.scoring.task import GroundTruth

_REQUIRED_TAGS = (
    "SOPInstanceUID",
    "SeriesInstanceUID",
    "SeriesNumber",
    "InstanceNumber",
    "PhotometricInterpretation",
)
_GEOMETRY_TAGS = {"ImagePositionPatient": 3, "ImageOrientationPatient": 6, "PixelSpacing": 2}
_SAMPLES = 20


def find_image_problems(images: Sequence[Image]) -> Iterator[str]:
    """Yield a description of each file that is not an image, lacks a required tag, or is a duplicate."""
    for image in images:
        if "Rows" not in image.header:
            yield (
                f"{image.name} is not an image. Remove it: teams get every file, and it may contain the "
                "ground truth"
            )
        elif lacking := [key for key in _REQUIRED_TAGS if image.header.get(key) in (None, "")]:
            yield f"{image.name} has no {wording.listing(lacking)}"
        elif wrong := [key for key in _REQUIRED_TAGS[2:4] if not isinstance(image.header.get(key), int)]:
            yield f"{image.name}'s {wrong[0]} is not a whole number"
        elif wrong := [key for key in _GEOMETRY_TAGS if not _is_valid_or_absent(image, key)]:
            yield f"{image.name} has no valid {wording.listing(wrong)}"
    first: dict[str, Image] = {}
    for image in images:
        if (uid := image.header.get("SOPInstanceUID")) and first.setdefault(str(uid), image) is not image:
            yield f"{image.name} and {first[str(uid)].name} have the same SOPInstanceUID. Keep one"


def _is_valid_or_absent(image: Image, keyword: str) -> bool:
    """Return whether an image's position, orientation or spacing tag is either valid or absent."""
    if (given := image.header.get(keyword)) is None:
        return True
    try:
        values = np.array(given, np.float64)
    except (TypeError, ValueError):
        return False
    if values.shape != (_GEOMETRY_TAGS[keyword],) or not np.isfinite(values).all():
        return False
    if keyword == "ImageOrientationPatient":
        return bool(np.linalg.norm(np.cross(values[:3], values[3:])) > 0.9)
    return keyword != "PixelSpacing" or bool(values.min() > 0)


def find_ground_truth_problems(study: Study, ground_truth: GroundTruth) -> list[str]:
    """Check a task's ground truth against its DICOM study: first the series that it names, then its masks,
    then its values.

    Return the problems of the first failing step.
    """
    names = ground_truth.series_names()
    return (
        [reason for name, series in names.items() for reason in _find_series_problems(study, name, series)]
        or [
            f"{name} lies outside the study"
            for name in ground_truth.MASKS
            if not _overlaps_study(ground_truth.mask(name), study)
        ]
        or list(ground_truth.find_problems(study))
    )


def _find_series_problems(study: Study, name: str, series: Series) -> Iterator[str]:
    stacks = [stack for stack in study.stacks if stack[0].is_in_series(series)]
    if not stacks:
        there = wording.listing(str(number) for number in sorted({image.series for image in study.images}))
        yield f"{name} is {series}, but the study's series are {there}"
    elif len(stacks) > 1:
        yield f"{name} is {series}, which {len(stacks)} series share. Give its SeriesInstanceUID instead"
    elif twice := [number for number, n in Counter(image.number for image in stacks[0]).items() if n > 1]:
        yield f"series {series} has several images with InstanceNumber {twice[0]}"
    elif stacks[0][0].header.get("Modality") in ("CT", "MR", "PT"):
        yield from _find_volume_problems(stacks[0], series)


def _find_volume_problems(stack: Sequence[Image], series: Series) -> Iterator[str]:
    for image in stack:
        if image.frames > 1:
            yield f"{image.name} holds {image.frames} slices. Convert it to one file for each slice"
            return
        if lacking := [key for key in _GEOMETRY_TAGS if image.header.get(key) is None]:
            yield f"{image.name} has no valid {wording.listing(lacking)}"
            return
    steps = [float((b.axes[0] - a.axes[0]) @ stack[0].normal) for a, b in pairwise(stack)]
    if any(abs(image.normal @ stack[0].normal) < 0.9999 for image in stack):
        yield f"series {series} has slices that are not parallel. Remove any localizer"
    elif steps and (np.ptp(steps) > 0.1 * np.abs(steps).max() or not steps[0]):
        yield f"series {series} is not evenly spaced in the order of InstanceNumber. A slice may be missing"
    elif any(b.number != a.number + 1 for a, b in pairwise(stack)):
        yield (
            f"series {series} skips an InstanceNumber. Number its slices consecutively, since "
            "tolerances are counted in slices"
        )


def _overlaps_study(mask: Mask, study: Study) -> bool:
    places = np.flatnonzero(mask.voxels)
    indexes = np.unravel_index(places[:: max(1, len(places) // _SAMPLES)], mask.voxels.shape)
    positions = np.column_stack(indexes[::-1]) @ mask.affine[:3, :3].T + mask.affine[:3, 3]
    images = [image for image in study.images if image.has_position]
    for position in positions:
        for image in images:
            point, distance = image.from_patient(position)
            if distance <= image.thickness and image.contains(point):
                return True
    return False
