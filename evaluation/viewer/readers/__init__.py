"""Read annotation shapes from the files that DICOM viewers save. The format is detected from the content."""

from collections.abc import Iterable

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import damaged
from evaluation.intake.imaging.dicom import is_directory
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.readers import gsps, horos, sr, weasis
from evaluation.viewer.readers.graphics import MalformedError

MAX_SHAPES = 10_000
MAX_POINTS = 250_000
MAX_COORDINATE = 10**6  # In pixels or millimetres. No DICOM image is over 65,535 pixels wide.
HEAD_BYTES = 2048
# Readers yield their shapes one by one, so that the limits stop them early.
_READERS = (weasis, gsps, horos, sr)


def read_shapes(files: Bundle, name: str) -> list[Shape]:
    """Return the distinct shapes in a saved file, or an empty list if its format holds no shapes.

    Raise IntakeError if the file is damaged or too large.
    """
    with files.open(name) as stream:
        head = stream.read(HEAD_BYTES)
    if is_directory(head):
        return []
    shapes = (shape for reader in _READERS if reader.fits(head) for shape in reader.read(files, name))
    try:
        return _deduplicate(shapes, name)
    except MalformedError as error:
        raise damaged(name, error) from error


def size_in_points(shape: Shape) -> int:
    """Return a shape's memory cost as a number of points. A hundred mask pixels count as one point."""
    mask_points = 0 if shape.bitmap is None else shape.bitmap.size // 100
    return max(len(shape.points), len(shape.patient)) + mask_points


def _deduplicate(shapes: Iterable[Shape], name: str) -> list[Shape]:
    distinct: dict[object, Shape] = {}
    points = 0
    for count, shape in enumerate(shapes, 1):
        points += size_in_points(shape)
        if count > MAX_SHAPES or points > MAX_POINTS:
            limit = f"{MAX_SHAPES:,} shapes" if count > MAX_SHAPES else f"{MAX_POINTS:,} points"
            message = f"{name} has more than {limit} over all its images. Save only what the task asks for."
            raise IntakeError("too-large", message, name)
        if not all(
            abs(value) <= MAX_COORDINATE for point in (*shape.points, *shape.patient) for value in point
        ):
            raise MalformedError("a coordinate is not a number, or lies far outside any image")
        distinct.setdefault((shape, None if shape.bitmap is None else shape.bitmap.tobytes()), shape)
    return list(distinct.values())
