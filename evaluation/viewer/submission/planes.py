"""Read the reformatted (MPR) images that a participant exported from the viewer with their measurements."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import damaged
from evaluation.intake.imaging.dicom import decode_pixels, read_dicom
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.readers.graphics import MalformedError, numbers, text

_MAX_SIDE = 4_096
_COUNTS = {"ImagePositionPatient": 3, "ImageOrientationPatient": 6, "PixelSpacing": 2}
_OPTIONAL = ("SliceThickness", "RescaleSlope", "RescaleIntercept")


def read_plane(study: Study, files: Bundle, name: str) -> Image | None:
    """Read an exported MPR image, keeping only validated header values.

    Return None if the file is not an image, or is one of the study's own images.
    """
    given = read_dicom(files, name)
    if "Rows" not in given or text(given, "SOPInstanceUID") in study.by_uid:
        return None
    if lacking := [keyword for keyword in _COUNTS if not given.get(keyword)]:
        message = (
            f"{name} has no {lacking[0]}, so its position in the patient is unknown. Export a single "
            "MPR view as DICOM."
        )
        raise IntakeError("no-geometry", message, name)
    try:
        header = _validate_header(given)
    except MalformedError as error:
        raise damaged(name, error) from error
    return Image(name, header, partial(_read_pixels, files, name, (header.Rows, header.Columns)))


def _validate_header(given: Dataset) -> Dataset:
    header = Dataset()
    for keyword, count in _COUNTS.items():
        values = numbers(given, keyword)
        if len(values) != count:
            raise MalformedError(f"{keyword} has {len(values)} numbers, not {count}")
        setattr(header, keyword, values)
    axes = np.array(header.ImageOrientationPatient, np.float64).reshape(2, 3)
    if not np.allclose(axes @ axes.T, np.eye(2), atol=0.01):
        raise MalformedError("ImageOrientationPatient is not two unit vectors at a right angle")
    if not all(0.001 <= step <= 100 for step in header.PixelSpacing):
        raise MalformedError("PixelSpacing is not between 0.001 and 100 mm")
    for keyword in ("Rows", "Columns"):
        side = _first_number(given, keyword)
        if not 1 <= (side) <= _MAX_SIDE:
            raise MalformedError(f"{keyword} is not between 1 and {_MAX_SIDE:,}")
        setattr(header, keyword, int(side))
    for keyword in _OPTIONAL:
        if value := _first_number(given, keyword):
            setattr(header, keyword, value)
    for keyword in ("SOPInstanceUID", "SeriesInstanceUID"):
        setattr(header, keyword, text(given, keyword))
    header.SeriesNumber = 0
    header.InstanceNumber = int(_first_number(given, "InstanceNumber")) % 2**31
    header.PhotometricInterpretation = "MONOCHROME2"
    return header


def _first_number(given: Dataset, keyword: str) -> float:
    return next(iter(numbers(given, keyword)), 0)


def _read_pixels(files: Bundle, name: str, size: tuple[int, int]) -> NDArray[np.number]:
    """Decode an exported plane for display. Return a black image on failure, since it is never measured."""
    try:
        pixels = decode_pixels(read_dicom(files, name, pixels=True), name)
    except IntakeError:
        return np.zeros(size)
    grey = pixels.mean(axis=-1) if pixels.shape == (*size, 3) else pixels
    return grey if grey.shape == size else np.zeros(size)
