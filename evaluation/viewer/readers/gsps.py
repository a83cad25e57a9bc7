"""Read graphic annotations and windows from a DICOM presentation state (GSPS, DICOM PS3.3 C.10.5)."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from pydicom import Dataset

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import report_damage
from evaluation.intake.imaging.dicom import is_dicom, read_dicom
from evaluation.viewer.imaging.shapes import Point, Shape, box, circle
from evaluation.viewer.readers import graphics, weasis
from evaluation.viewer.readers.graphics import (
    NO_IMAGE,
    ImageReference,
    MalformedError,
    items,
    numbers,
    pairs,
    text,
)

_CLASSES = b"1.2.840.10008.5.1.4.1.1.11."  # Greyscale, colour and the rest, which annotate alike.
# Other compound graphics are read from the simple objects saved with them.
_COMPOUNDS = ("ARROW", "RULER", "RECTANGLE", "ELLIPSE")
MAX_WINDOWS = 100_000

# Returns an item's points in pixels, given the keywords of the points and of their units.
InPixels = Callable[[Dataset, str, str], list[Point]]
Drawing = Callable[[InPixels], list[Shape]]


def fits(head: bytes) -> bool:
    """Return whether a file's first bytes are those of a DICOM presentation state."""
    return is_dicom(head) and _CLASSES in head


def read(files: Bundle, name: str) -> Iterator[Shape]:
    """Yield the shapes in a presentation state.

    Weasis also embeds its own XML, which is preferred because it tells the drawing tools apart.
    """
    state = _PresentationState(read_dicom(files, name), name)
    shapes, places = weasis.read_private(state.dataset, name)
    if not shapes:
        return _read_annotations(state)
    # A program that changes UIDs changes the state's own references, and cannot see those in the XML.
    return weasis.on_images(shapes, places if state.places == [NO_IMAGE] else state.places)


def read_windows(files: Bundle, name: str) -> list[tuple[ImageReference, tuple[float, float]]]:
    """Return each image reference in a presentation state with its window (level, width).

    If several windows are listed for an image, return the first, which is the one that viewers display.
    """
    state = _PresentationState(read_dicom(files, name), name)
    windows: list[tuple[ImageReference, tuple[float, float]]] = []
    with report_damage(name, MalformedError):
        for item in items(state.dataset, "SoftcopyVOILUTSequence"):
            levels, widths = numbers(item, "WindowCenter"), numbers(item, "WindowWidth")
            if levels and widths:
                places = graphics.image_references(item, "ReferencedImageSequence") or state.places
                windows += [(place, (levels[0], widths[0])) for place in places]
            if len(windows) > MAX_WINDOWS:
                raise MalformedError(f"it has more than {MAX_WINDOWS:,} windows over all its images")
    return windows


class _PresentationState:
    def __init__(self, dataset: Dataset, name: str) -> None:
        self.dataset, self._name = dataset, name

    @cached_property
    def places(self) -> list[ImageReference]:
        series = items(self.dataset, "ReferencedSeriesSequence")
        return [
            at for each in series for at in graphics.image_references(each, "ReferencedImageSequence")
        ] or [NO_IMAGE]

    def in_pixels(
        self, place: ImageReference, item: Dataset, keyword: str, units_keyword: str
    ) -> list[Point]:
        points = pairs(item, keyword)
        units = text(item, units_keyword)
        if units == "PIXEL" or (not units and keyword == "AnchorPoint"):  # Weasis to 4.5 gives none there.
            return points
        if units != "DISPLAY":
            raise MalformedError(f"{units_keyword} is {units or 'missing'}, not PIXEL or DISPLAY")
        if any(numbers(self.dataset, "ImageRotation")) or text(self.dataset, "ImageHorizontalFlip") == "Y":
            message = (
                f"{self._name} places its shapes on a rotated or flipped display, not on the image. "
                "Undo the rotation or flip, and save it again."
            )
            raise IntakeError("rotated-display", message, self._name)
        (left, top), (right, bottom) = self._corners(place)  # Counted from 1, and inclusive.
        return [(left - 1 + u * (right - left + 1), top - 1 + v * (bottom - top + 1)) for u, v in points]

    def _corners(self, place: ImageReference) -> tuple[Point, Point]:
        for key in (place, (place[0], None), NO_IMAGE):
            if key in self._areas:
                return self._areas[key]
        raise MalformedError("a shape is in DISPLAY units, but its image has no displayed area")

    @cached_property
    def _areas(self) -> dict[ImageReference, tuple[Point, Point]]:
        areas = {}
        for area in items(self.dataset, "DisplayedAreaSelectionSequence"):
            first = pairs(area, "DisplayedAreaTopLeftHandCorner")[0]
            last = pairs(area, "DisplayedAreaBottomRightHandCorner")[0]
            for place in graphics.image_references(area, "ReferencedImageSequence") or [NO_IMAGE]:
                areas[place] = first, last
        return areas


def _read_annotations(state: _PresentationState) -> Iterator[Shape]:
    for annotation in items(state.dataset, "GraphicAnnotationSequence"):
        places = graphics.image_references(annotation, "ReferencedImageSequence") or state.places
        for draw in _list_drawings(annotation):
            for uid, frame in places:
                for shape in draw(partial(state.in_pixels, (uid, frame))):
                    yield replace(shape, sop_instance_uid=uid, frame=frame)


def _list_drawings(annotation: Dataset) -> Iterator[Drawing]:
    """Yield one function for each graphic or text in a DICOM presentation state's annotation.

    Calling it parses that item into shapes.

    A compound graphic is also saved as simple objects for older viewers. Those copies are skipped.
    """
    texts = items(annotation, "TextObjectSequence")
    labels = {_compound_id(each): text(each, "UnformattedTextValue") for each in texts if _compound_id(each)}
    drawn = set()
    for item in items(annotation, "CompoundGraphicSequence"):
        if text(item, "CompoundGraphicType") in _COMPOUNDS:
            drawn.add(_compound_id(item))
            yield partial(_read_compound, item, labels.get(_compound_id(item), ""))
    for draw, objects in ((_read_graphic, items(annotation, "GraphicObjectSequence")), (_read_text, texts)):
        for item in objects:
            if not _compound_id(item) or _compound_id(item) not in drawn:
                yield partial(draw, item)


def _compound_id(item: Dataset) -> tuple[float, ...]:
    return tuple(numbers(item, "CompoundGraphicInstanceID"))


def _read_graphic(item: Dataset, in_pixels: InPixels) -> list[Shape]:
    points = in_pixels(item, "GraphicData", "GraphicAnnotationUnits")
    return graphics.shapes(text(item, "GraphicType"), points)


def _read_text(item: Dataset, in_pixels: InPixels) -> list[Shape]:
    """Convert a text object to a shape. Text with an anchor becomes an arrow from its box to the anchor."""
    words = text(item, "UnformattedTextValue")
    corners = [
        in_pixels(item, keyword, "BoundingBoxAnnotationUnits")[0]
        for keyword in ("BoundingBoxTopLeftHandCorner", "BoundingBoxBottomRightHandCorner")
        if numbers(item, keyword)
    ]
    if numbers(item, "AnchorPoint"):
        tip = in_pixels(item, "AnchorPoint", "AnchorPointAnnotationUnits")[0]
        return [Shape("arrow", (tip, _middle(corners[0], corners[-1]) if corners else tip), words)]
    if not corners:
        raise MalformedError("a text annotation has neither a box nor an anchor")
    return [Shape("other", tuple(corners), words)]


def _read_compound(item: Dataset, label: str, in_pixels: InPixels) -> list[Shape]:
    graphic_type = text(item, "CompoundGraphicType")
    points = in_pixels(item, "GraphicData", "CompoundGraphicUnits")
    graphics.require_count(graphic_type, points, 2)
    (x1, y1), (x2, y2) = points
    match graphic_type:
        case "RECTANGLE":
            shape = box(x1, y1, x2, y2)
        case "ELLIPSE":
            shape = circle(_middle(*points), abs(x2 - x1) / 2, abs(y2 - y1) / 2)
        case _:
            shape = Shape("arrow" if graphic_type == "ARROW" else "line", tuple(points))
    angle = numbers(item, "RotationAngle")
    if any(angle):
        pivot = in_pixels(item, "RotationPoint", "CompoundGraphicUnits")[0]
        shape = replace(shape, points=tuple(_rotate(point, pivot, angle[0]) for point in shape.points))
    return [replace(shape, text=label)]


def _middle(a: Point, b: Point) -> Point:
    return (a[0] + b[0]) / 2, (a[1] + b[1]) / 2


def _rotate(point: Point, pivot: Point, degrees: float) -> Point:
    """Rotate a point about a pivot, counter-clockwise as seen on a screen where y runs down."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = point[0] - pivot[0], point[1] - pivot[1]
    return pivot[0] + x * cos + y * sin, pivot[1] - x * sin + y * cos
