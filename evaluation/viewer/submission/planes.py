"""Images that a viewer reformatted from the study, and that a run hands in with its measurements."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import damaged
from evaluation.intake.imaging.dicom import decode_pixels, read_dicom
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.readers.graphics import Malformed, numbers, text

_LONGEST_SIDE = 4_096
_COUNTS = {"ImagePositionPatient": 3, "ImageOrientationPatient": 6, "PixelSpacing": 2}
_OPTIONAL = ("SliceThickness", "RescaleSlope", "RescaleIntercept")


def read_plane(study: Study, files: Bundle, name: str) -> Image | None:
    """None for a file that is no image, or is one of the study's own. Only checked values are kept."""
    given = read_dicom(files, name)
    if "Rows" not in given or text(given, "SOPInstanceUID") in study.by_uid:
        return None
    if lacking := [keyword for keyword in _COUNTS if not given.get(keyword)]:
        message = f"{name} has no {lacking[0]}, so it does not say where it lies. Export one view alone."
        raise IntakeError("no-geometry", message, name)
    try:
        header = _checked(given)
    except Malformed as error:
        raise damaged(name, error) from error
    return Image(name, header, partial(_pixels, files, name, (header.Rows, header.Columns)))


def _checked(given: Dataset) -> Dataset:
    header = Dataset()
    for keyword, count in _COUNTS.items():
        if len(values := numbers(given, keyword)) != count:
            raise Malformed(f"{keyword} has {len(values)} numbers, not {count}")
        setattr(header, keyword, values)
    axes = np.array(header.ImageOrientationPatient, np.float64).reshape(2, 3)
    if not np.allclose(axes @ axes.T, np.eye(2), atol=0.01):
        raise Malformed("ImageOrientationPatient is not two unit vectors at a right angle")
    if not all(0.001 <= step <= 100 for step in header.PixelSpacing):
        raise Malformed("PixelSpacing is not between 0.001 and 100 mm")
    for keyword in ("Rows", "Columns"):
        if not 1 <= (side := _first(given, keyword)) <= _LONGEST_SIDE:
            raise Malformed(f"{keyword} is not between 1 and {_LONGEST_SIDE:,}")
        setattr(header, keyword, int(side))
    for keyword in _OPTIONAL:
        if value := _first(given, keyword):
            setattr(header, keyword, value)
    for keyword in ("SOPInstanceUID", "SeriesInstanceUID"):
        setattr(header, keyword, text(given, keyword))
    header.SeriesNumber, header.InstanceNumber = 0, int(_first(given, "InstanceNumber")) % 2**31
    header.PhotometricInterpretation = "MONOCHROME2"
    return header


def _first(given: Dataset, keyword: str) -> float:
    return next(iter(numbers(given, keyword)), 0)


def _pixels(files: Bundle, name: str, size: tuple[int, int]) -> NDArray[Any]:
    """They are only shown, never measured, so any that cannot be decoded are black."""
    try:
        pixels = decode_pixels(read_dicom(files, name, pixels=True), name)
    except IntakeError:
        return np.zeros(size)
    grey = pixels.mean(axis=-1) if pixels.shape == (*size, 3) else pixels
    return grey if grey.shape == size else np.zeros(size)
