"""Weasis's own XML graphics: in a file beside an exported picture, or inside a presentation state."""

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
from evaluation.viewer.readers.graphics import NOWHERE, Malformed, Place

PRIVATE_CREATOR = "weasis/model/xml/2.5"
_GROUP, _ELEMENT_IN_BLOCK = 0x7107, 0x01
_LONGEST_TEXT = 1024
_MARKS_AND_SPACE = b"\xef\xbb\xbf\xfe\xff \t\r\n"
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_ELEMENT = re.compile(rb"<([A-Za-z_][\w.:-]*)")
# A file beside a picture also holds what Weasis drew by itself, such as where another series crosses.
_NOT_DRAWN = ("CROSSLINES", "TEMP_DRAW")


def fits(head: bytes) -> bool:
    """By its root element. Other formats have a `line` or an `annotation` too, but not with `pts`."""
    start = head.replace(b"\0", b"").lstrip(_MARKS_AND_SPACE)  # Without its zeros, UTF-16 reads as ASCII.
    if not start.startswith(b"<") or not (root := _ELEMENT.search(_COMMENT.sub(b"", start))):
        return False
    return root[1] == b"presentation" or (root[1].decode() in weasis_tools.TOOLS and b"<pts" in start)


def read(files: Bundle, name: str) -> Iterator[Shape]:
    root = weasis_xml.parse(read_whole(files, name, weasis_xml.MOST_BYTES, weasis_xml.WHAT), name, files)
    return on_images(_shapes(root), _places(root))


def read_private(state: Dataset, name: str) -> tuple[list[Shape], list[Place]]:
    """The shapes in a presentation state's XML and the images that it names. Empty if it is unreadable."""
    try:
        data = state.private_block(_GROUP, PRIVATE_CREATOR)[_ELEMENT_IN_BLOCK].value
        root = weasis_xml.parse(weasis_xml.gunzip(data if isinstance(data, bytes) else b"", name), name)
        return _shapes(root), _places(root)
    except (KeyError, IntakeError, Malformed):
        return [], []


def on_images(shapes: Sequence[Shape], places: Sequence[Place]) -> Iterator[Shape]:
    return (replace(shape, sop_instance_uid=uid, frame=frame) for shape in shapes for uid, frame in places)


def _places(root: Element) -> list[Place]:
    found: list[Place] = []
    for image in root.iterfind("references/series/image"):
        uid, frames = _one_line(image.get("uuid", "")) or None, image.get("frames", "").split()
        if not all(re.fullmatch("[0-9]{1,9}", frame) for frame in frames):
            raise Malformed("a frame is no whole number")
        found += [(uid, int(frame) + 1) for frame in frames] or [(uid, None)]
    return found or [NOWHERE]


def _shapes(root: Element) -> list[Shape]:
    skipped = {each.get("uuid") for each in root.iterfind("layers/layer") if each.get("type") in _NOT_DRAWN}
    graphics = root.findall("graphics/*") if root.tag == "presentation" else [root]
    drawn = (each for each in graphics if each.findtext("layer", "").strip() not in skipped)
    return [shape for graphic in drawn for shape in _graphic(graphic)]


def _graphic(graphic: Element) -> list[Shape]:
    """A measurement's label is left out: it is only a print of its numbers, and may be stale."""
    # A handle that is not set has no coordinates.
    handles = [_pair(each, "x", "y") for each in graphic.iterfind("pts/pt") if {"x", "y"} & {*each.attrib}]
    if graphic.tag == "annotation" and handles:
        return [_annotation(graphic, handles)]
    return weasis_tools.shapes(graphic.tag, handles)


def _annotation(graphic: Element, handles: Sequence[Point]) -> Shape:
    """Its handles are the arrow's tip and the middle of the text box, or that middle alone."""
    lines = graphic.findall("labels/label") or graphic.findall("label/label")
    words = _one_line("\r\n".join(line.text or "" for line in lines))
    if len(handles) == 2:
        return Shape("arrow", tuple(handles), words)
    if (bounds := graphic.find("labelBounds")) is None:
        return Shape("other", tuple(handles), words)
    (x, y), (width, height) = _pair(bounds, "x", "y"), _pair(bounds, "width", "height")
    return Shape("other", ((x, y), (x + width, y + height)), words)


def _pair(element: Element, first: str, second: str) -> Point:
    try:
        x, y = float(element.get(first, "")), float(element.get(second, ""))
    except ValueError:
        raise Malformed("a coordinate is no number") from None
    if not (abs(x) < 2**32 and abs(y) < 2**32):
        raise Malformed("a coordinate is no number, or is absurdly large")
    return x, y


def _one_line(text: str) -> str:
    return " ".join(printable(text[:_LONGEST_TEXT]).split())
