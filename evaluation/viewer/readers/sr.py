"""Read shapes from the spatial coordinates anywhere in a DICOM structured report (SR).

Programs lay out and code a measurement group (TID 1500) differently, so this relies on neither.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pydicom import Dataset

from evaluation.intake import Bundle
from evaluation.intake.imaging.dicom import is_dicom, read_dicom
from evaluation.viewer.imaging.shapes import Kind, Position, Shape
from evaluation.viewer.readers import graphics
from evaluation.viewer.readers.graphics import NO_IMAGE, ImageReference, MalformedError, items, numbers, text

_CLASSES = re.compile(rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.88\.(?!59)")  # All but key object selections.
_GROUP = "125007"
_TRACKING = "112039"
_FINDING = "121071"
_SHORT_LABEL = "125309"
_REFERENCE_POINTS = "122438"  # Where dwv keeps a label's position.
_TOOL = re.compile(r"cornerstone\w*@[^:]*:(\w+)", re.IGNORECASE)


@dataclass(frozen=True)
class _Group:
    label: str = ""
    is_arrow: bool = False


def fits(head: bytes) -> bool:
    """Return whether a file's first bytes are those of a DICOM structured report."""
    return is_dicom(head) and _CLASSES.search(head) is not None


def read(files: Bundle, name: str) -> Iterator[Shape]:
    """Yield the 2D and 3D shapes in a DICOM structured report."""
    report = read_dicom(files, name)
    for item, group in _walk(report, _Group()):
        if _concept(item) == _REFERENCE_POINTS:
            continue
        if text(item, "ValueType") == "SCOORD3D":
            positions = [(x, y, z) for x, y, z in graphics.coordinates(item, "GraphicData", 3)]
            space = text(item, "ReferencedFrameOfReferenceUID") or None
            for kind, part in _split_3d_graphic(item, positions, group):
                yield Shape(kind, (), group.label, patient=part, space=space)
        elif text(item, "ValueType") == "SCOORD":
            shapes = _read_2d_graphic(item, group)
            for uid, frame in _referenced_images(item, report):
                yield from (replace(s, text=group.label, sop_instance_uid=uid, frame=frame) for s in shapes)


def _walk(parent: Dataset, group: _Group) -> Iterator[tuple[Dataset, _Group]]:
    for item in items(parent, "ContentSequence"):
        yield item, group
        yield from _walk(item, _read_group(item) if _concept(item) == _GROUP else group)


def _read_group(container: Dataset) -> _Group:
    """Read a measurement group's label, which is what the user typed or chose and never the tool's name."""
    texts = {
        _concept(item): text(item, "TextValue") or _code(item, "ConceptCodeSequence", "CodeMeaning")
        for item in reversed(items(container, "ContentSequence"))
    }
    tracking = texts.get(_TRACKING, "")
    tool = _TOOL.match(tracking)
    label = texts.get(_SHORT_LABEL) or texts.get(_FINDING) or ("" if tool else tracking)
    return _Group(label, is_arrow=tool is not None and tool[1] == "ArrowAnnotate")


def _read_2d_graphic(item: Dataset, group: _Group) -> list[Shape]:
    points = graphics.pairs(item, "GraphicData")
    if _is_arrow(item, len(points), group):
        return [Shape("arrow", (points[0], points[-1]))]
    return graphics.shapes(text(item, "GraphicType"), points)


def _split_3d_graphic(
    item: Dataset, positions: Sequence[Position], group: _Group
) -> list[tuple[Kind, tuple[Position, ...]]]:
    if _is_arrow(item, len(positions), group):
        return [("arrow", (positions[0], positions[-1]))]
    return graphics.split_graphic(text(item, "GraphicType"), positions)


def _is_arrow(item: Dataset, point_count: int, group: _Group) -> bool:
    # Cornerstone saves an arrow as a POINT: the tip alone, or in later versions the tip and the tail.
    return text(item, "GraphicType") == "POINT" and (
        point_count == 2 or (point_count == 1 and group.is_arrow)
    )


def _referenced_images(item: Dataset, report: Dataset) -> Iterator[ImageReference]:
    has_reference = False
    for child in items(item, "ContentSequence"):
        if text(child, "RelationshipType") == "SELECTED FROM":
            for place in graphics.image_references(
                _resolve_reference(child, report), "ReferencedSOPSequence"
            ):
                has_reference = True
                yield place
    if not has_reference:
        yield NO_IMAGE


def _resolve_reference(item: Dataset, report: Dataset) -> Dataset:
    """Return the content item that another item refers to by its path from the root, or the item itself."""
    if not (path := numbers(item, "ReferencedContentItemIdentifier")):
        return item
    target = report
    for position in path[1:]:
        children = items(target, "ContentSequence")
        if not 1 <= position <= len(children):
            raise MalformedError("a shape refers to an item that the report lacks")
        target = children[int(position) - 1]
    return target


def _concept(item: Dataset) -> str:
    return _code(item, "ConceptNameCodeSequence", "CodeValue")


def _code(item: Dataset, sequence: str, keyword: str) -> str:
    return next((text(code, keyword) for code in items(item, sequence)), "")
