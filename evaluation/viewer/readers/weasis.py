"""Read Weasis's own XML graphics, from a file beside an exported picture or from a presentation state."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element

from pydicom import Dataset

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import printable
from evaluation.intake.text import read_whole
from evaluation.viewer.imaging.shapes import Point, Shape
from evaluation.viewer.readers import weasis_tools, weasis_xml
from evaluation.viewer.readers.graphics import NO_IMAGE, ImageReference, MalformedError

PRIVATE_CREATOR = "weasis/model/xml/2.5"
_GROUP = 0x7107
_ELEMENT_IN_BLOCK = 0x01
_MAX_TEXT_LENGTH = 1024
_MARKS_AND_SPACE = b"\xef\xbb\xbf\xfe\xff \t\r\n"
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_ELEMENT = re.compile(rb"<([A-Za-z_][\w.:-]*)")
# A file beside a picture also holds what Weasis drew by itself, such as where another series crosses.
_NOT_DRAWN = ("CROSSLINES", "TEMP_DRAW")


def fits(head: bytes) -> bool:
    """Return whether a file's first bytes look like Weasis XML, judging by the root element.

    Other formats have a `line` or an `annotation` element too, but without `pts`.
    """
    start = head.replace(b"\0", b"").lstrip(_MARKS_AND_SPACE)  # Without its zeros, UTF-16 reads as ASCII.
    if not start.startswith(b"<") or not (root := _ELEMENT.search(_COMMENT.sub(b"", start))):
        return False
    return root[1] == b"presentation" or (root[1].decode() in weasis_tools.TOOLS and b"<pts" in start)


def read(files: Bundle, name: str) -> Iterator[Shape]:
    """Yield the shapes in a Weasis XML file."""
    root = weasis_xml.parse(
        read_whole(files, name, weasis_xml.MAX_BYTES, weasis_xml.DESCRIPTION), name, files
    )
    return on_images(_read_shapes(root), _read_references(root))


def read_private(state: Dataset, name: str) -> tuple[list[Shape], list[ImageReference]]:
    """Return the shapes and image references in the Weasis XML embedded in a presentation state.

    Both lists are empty if the XML is absent or unreadable.
    """
    try:
        data = state.private_block(_GROUP, PRIVATE_CREATOR)[_ELEMENT_IN_BLOCK].value
        root = weasis_xml.parse(weasis_xml.gunzip(data if isinstance(data, bytes) else b"", name), name)
        return _read_shapes(root), _read_references(root)
    except (KeyError, IntakeError, MalformedError):
        return [], []


def on_images(shapes: Sequence[Shape], places: Sequence[ImageReference]) -> Iterator[Shape]:
    """Yield a copy of every annotation for each (image UID, frame number) in `places`."""
    return (replace(shape, sop_instance_uid=uid, frame=frame) for shape in shapes for uid, frame in places)


def _read_references(root: Element) -> list[ImageReference]:
    references: list[ImageReference] = []
    for image in root.iterfind("references/series/image"):
        uid = _one_line(image.get("uuid", "")) or None
        frames = image.get("frames", "").split()
        if not all(re.fullmatch("[0-9]{1,9}", frame) for frame in frames):
            raise MalformedError("a frame number is not a whole number")
        references += [(uid, int(frame) + 1) for frame in frames] or [(uid, None)]
    return references or [NO_IMAGE]


def _read_shapes(root: Element) -> list[Shape]:
    skipped = {each.get("uuid") for each in root.iterfind("layers/layer") if each.get("type") in _NOT_DRAWN}
    graphics = root.findall("graphics/*") if root.tag == "presentation" else [root]
    drawn = (each for each in graphics if each.findtext("layer", "").strip() not in skipped)
    return [shape for graphic in drawn for shape in _read_graphic(graphic)]


def _read_graphic(graphic: Element) -> list[Shape]:
    """Convert one Weasis graphic to shapes. A measurement's label is ignored, since it may be out of date."""
    # A handle that is not set has no coordinates.
    handles = [
        _read_pair(each, "x", "y") for each in graphic.iterfind("pts/pt") if {"x", "y"} & {*each.attrib}
    ]
    if graphic.tag == "annotation" and handles:
        return [_read_annotation(graphic, handles)]
    return weasis_tools.shapes(graphic.tag, handles)


def _read_annotation(graphic: Element, handles: Sequence[Point]) -> Shape:
    """Convert a Weasis annotation to a shape: an arrow if it has two handles, and otherwise a text box."""
    lines = graphic.findall("labels/label") or graphic.findall("label/label")
    words = _one_line("\r\n".join(line.text or "" for line in lines))
    if len(handles) == 2:
        return Shape("arrow", tuple(handles), words)
    if (bounds := graphic.find("labelBounds")) is None:
        return Shape("other", tuple(handles), words)
    (x, y), (width, height) = _read_pair(bounds, "x", "y"), _read_pair(bounds, "width", "height")
    return Shape("other", ((x, y), (x + width, y + height)), words)


def _read_pair(element: Element, first: str, second: str) -> Point:
    try:
        x, y = float(element.get(first, "")), float(element.get(second, ""))
    except ValueError:
        raise MalformedError("a coordinate is not a number") from None
    if not (abs(x) < 2**32 and abs(y) < 2**32):
        raise MalformedError("a coordinate is not a number, or is far too large")
    return x, y


def _one_line(text: str) -> str:
    return " ".join(printable(text[:_MAX_TEXT_LENGTH]).split())
