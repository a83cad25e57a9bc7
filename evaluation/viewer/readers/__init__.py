"""The shapes that a saved file holds. A reader is chosen by the file's content."""

from collections.abc import Iterable

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import damaged
from evaluation.intake.imaging.dicom import is_directory
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.readers import gsps, horos, sr, weasis
from evaluation.viewer.readers.graphics import Malformed

MOST_SHAPES = 10_000
MOST_POINTS = 250_000
FARTHEST = 10**6  # In pixels or millimetres. No DICOM image is over 65,535 pixels wide.
HEAD_BYTES = 2048
# Readers yield their shapes one by one, so that the limits stop them early.
_READERS = (weasis, gsps, horos, sr)


def read_shapes(files: Bundle, name: str) -> list[Shape]:
    """Nothing for a file that is of no format with shapes. Raises IntakeError for one that is damaged."""
    with files.open(name) as stream:
        head = stream.read(HEAD_BYTES)
    if is_directory(head):
        return []
    shapes = (shape for reader in _READERS if reader.fits(head) for shape in reader.read(files, name))
    try:
        return _each_once(shapes, name)
    except Malformed as error:
        raise damaged(name, error) from error


def weight(shape: Shape) -> int:
    """In points, of which one takes the memory of a hundred pixels of a mask."""
    return max(len(shape.points), len(shape.patient)) + (
        0 if shape.bitmap is None else shape.bitmap.size // 100
    )


def _each_once(shapes: Iterable[Shape], name: str) -> list[Shape]:
    found: dict[object, Shape] = {}
    points = 0
    for count, shape in enumerate(shapes, 1):
        points += weight(shape)
        if count > MOST_SHAPES or points > MOST_POINTS:
            limit = f"{MOST_SHAPES:,} shapes" if count > MOST_SHAPES else f"{MOST_POINTS:,} points"
            message = f"{name} has more than {limit} over all its images. Save only what the task asks for."
            raise IntakeError("too-large", message, name)
        if not all(abs(value) <= FARTHEST for point in (*shape.points, *shape.patient) for value in point):
            raise Malformed("a coordinate is no number, or lies far outside any image")
        found.setdefault((shape, None if shape.bitmap is None else shape.bitmap.tobytes()), shape)
    return list(found.values())
