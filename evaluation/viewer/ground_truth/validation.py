"""What an organizer's own study and gold must hold. Each fault is a phrase that names its cure."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from evaluation import wording
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.scoring.task import Gold

_NEEDED = (
    "SOPInstanceUID",
    "SeriesInstanceUID",
    "SeriesNumber",
    "InstanceNumber",
    "PhotometricInterpretation",
)
_OF_A_SLICE = {"ImagePositionPatient": 3, "ImageOrientationPatient": 6, "PixelSpacing": 2}
_SAMPLES = 20


def image_faults(images: Sequence[Image]) -> Iterator[str]:
    for image in images:
        if "Rows" not in image.header:
            yield f"{image.name} is no image. Remove it: teams get every file, and it may hold the gold"
        elif lacking := [key for key in _NEEDED if image.header.get(key) in (None, "")]:
            yield f"{image.name} has no {wording.listing(lacking)}"
        elif wrong := [key for key in _NEEDED[2:4] if not isinstance(image.header.get(key), int)]:
            yield f"{image.name}'s {wrong[0]} is no whole number"
        elif wrong := [key for key in _OF_A_SLICE if not _is_sound(image, key)]:
            yield f"{image.name} has no valid {wording.listing(wrong)}"
    first: dict[str, Image] = {}
    for image in images:
        if (uid := image.header.get("SOPInstanceUID")) and first.setdefault(str(uid), image) is not image:
            yield f"{image.name} and {first[str(uid)].name} are one image. Keep one"


def _is_sound(image: Image, keyword: str) -> bool:
    """Or absent."""
    if (given := image.header.get(keyword)) is None:
        return True
    try:
        values = np.array(given, np.float64)
    except (TypeError, ValueError):
        return False
    if values.shape != (_OF_A_SLICE[keyword],) or not np.isfinite(values).all():
        return False
    if keyword == "ImageOrientationPatient":
        return bool(np.linalg.norm(np.cross(values[:3], values[3:])) > 0.9)
    return keyword != "PixelSpacing" or bool(values.min() > 0)


def gold_faults(study: Study, gold: Gold) -> list[str]:
    """Each kind of check relies on those before it."""
    names = gold.series_names()
    return (
        [fault for name, series in names.items() for fault in _series_faults(study, name, series)]
        or [f"{name} lies outside the study" for name in gold.MASKS if not _meets(gold.mask(name), study)]
        or list(gold.faults(study))
    )


def _series_faults(study: Study, name: str, series: Series) -> Iterator[str]:
    stacks = [stack for stack in study.stacks if stack[0].is_of(series)]
    if not stacks:
        there = wording.listing(str(number) for number in sorted({image.series for image in study.images}))
        yield f"{name} is {series}, but the study's series are {there}"
    elif len(stacks) > 1:
        yield f"{name} is {series}, which {len(stacks)} series share. Give its SeriesInstanceUID instead"
    elif twice := [number for number, n in Counter(image.number for image in stacks[0]).items() if n > 1]:
        yield f"series {series} has several images with InstanceNumber {twice[0]}"
    elif stacks[0][0].header.get("Modality") in ("CT", "MR", "PT"):
        yield from _volume_faults(stacks[0], series)


def _volume_faults(stack: Sequence[Image], series: Series) -> Iterator[str]:
    for image in stack:
        if image.frames > 1:
            yield f"{image.name} holds {image.frames} slices. Convert it to a file for each"
            return
        if lacking := [key for key in _OF_A_SLICE if image.header.get(key) is None]:
            yield f"{image.name} has no valid {wording.listing(lacking)}"
            return
    steps = [float((b.axes[0] - a.axes[0]) @ stack[0].normal) for a, b in pairwise(stack)]
    if any(abs(image.normal @ stack[0].normal) < 0.9999 for image in stack):
        yield f"series {series} has slices that are not parallel. Remove any localizer"
    elif steps and (np.ptp(steps) > 0.1 * np.abs(steps).max() or not steps[0]):
        yield f"series {series} is not evenly spaced in the order of InstanceNumber. A slice may be missing"
    elif any(b.number != a.number + 1 for a, b in pairwise(stack)):
        yield f"series {series} skips an InstanceNumber, by which limits in slices are counted. Renumber it"


def _meets(mask: Mask, study: Study) -> bool:
    places = np.flatnonzero(mask.voxels)
    indexes = np.unravel_index(places[:: max(1, len(places) // _SAMPLES)], mask.voxels.shape)
    positions = np.column_stack(indexes[::-1]) @ mask.affine[:3, :3].T + mask.affine[:3, 3]
    return any(
        distance <= image.thickness and image.holds(point)
        for position in positions
        for image in study.images
        if image.lies_in_space
        for point, distance in [image.from_patient(position)]
    )
