"""The spatial coordinates of a structured report, wherever they hang in its tree.

Writers lay out a measurement group (TID 1500) differently and code it differently, so neither is relied on.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydicom import Dataset

from evaluation.intake import Bundle
from evaluation.intake.imaging.dicom import is_dicom, read_dicom
from evaluation.viewer.imaging.shapes import Kind, Shape
from evaluation.viewer.readers import graphics
from evaluation.viewer.readers.graphics import NOWHERE, Malformed, Place, items, numbers, text

_CLASSES = re.compile(rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.88\.(?!59)")  # All but key object selections.
_GROUP, _TRACKING, _FINDING, _SHORT_LABEL = "125007", "112039", "121071", "125309"
_REFERENCE_POINTS = "122438"  # Where dwv keeps a label's position.
_TOOL = re.compile(r"cornerstone\w*@[^:]*:(\w+)", re.IGNORECASE)


@dataclass(frozen=True)
class _Group:
    label: str = ""
    is_arrow: bool = False


def fits(head: bytes) -> bool:
    return is_dicom(head) and _CLASSES.search(head) is not None


def read(files: Bundle, name: str) -> Iterator[Shape]:
    report = read_dicom(files, name)
    for item, group in _walk(report, _Group()):
        if _concept(item) == _REFERENCE_POINTS:
            continue
        if text(item, "ValueType") == "SCOORD3D":
            points = graphics.coordinates(item, "GraphicData", 3)
            for kind, part in _parts(item, points, group):
                space = text(item, "ReferencedFrameOfReferenceUID") or None
                yield Shape(kind, (), group.label, patient=part, space=space)
        elif text(item, "ValueType") == "SCOORD":
            shapes = [Shape(*part) for part in _parts(item, graphics.pairs(item, "GraphicData"), group)]
            for uid, frame in _places(item, report):
                yield from (replace(s, text=group.label, sop_instance_uid=uid, frame=frame) for s in shapes)


def _walk(parent: Dataset, group: _Group) -> Iterator[tuple[Dataset, _Group]]:
    for item in items(parent, "ContentSequence"):
        yield item, group
        yield from _walk(item, _group(item) if _concept(item) == _GROUP else group)


def _group(container: Dataset) -> _Group:
    """Its label is what the user typed or chose, and never the name of the tool."""
    said = {
        _concept(item): text(item, "TextValue") or _code(item, "ConceptCodeSequence", "CodeMeaning")
        for item in reversed(items(container, "ContentSequence"))
    }
    tool = _TOOL.match(tracking := said.get(_TRACKING, ""))
    label = said.get(_SHORT_LABEL) or said.get(_FINDING) or ("" if tool else tracking)
    return _Group(label, is_arrow=tool is not None and tool[1] == "ArrowAnnotate")


def _parts(item: Dataset, points: Sequence[Any], group: _Group) -> list[tuple[Kind, tuple[Any, ...]]]:
    graphic_type = text(item, "GraphicType")
    # Cornerstone saves an arrow as a POINT: the tip alone, or in later versions the tip and the tail.
    if graphic_type == "POINT" and (len(points) == 2 or (len(points) == 1 and group.is_arrow)):
        return [("arrow", (points[0], points[-1]))]
    return graphics.parts(graphic_type, points)


def _places(item: Dataset, report: Dataset) -> Iterator[Place]:
    found = False
    for child in items(item, "ContentSequence"):
        if text(child, "RelationshipType") == "SELECTED FROM":
            for place in graphics.places(_target(child, report), "ReferencedSOPSequence"):
                found = True
                yield place
    if not found:
        yield NOWHERE


def _target(item: Dataset, report: Dataset) -> Dataset:
    """An item may stand for another, which it names by its position at each level from the root."""
    if not (path := numbers(item, "ReferencedContentItemIdentifier")):
        return item
    target = report
    for position in path[1:]:
        children = items(target, "ContentSequence")
        if not 1 <= position <= len(children):
            raise Malformed("a shape refers to an item that the report lacks")
        target = children[int(position) - 1]
    return target


def _concept(item: Dataset) -> str:
    return _code(item, "ConceptNameCodeSequence", "CodeValue")


def _code(item: Dataset, sequence: str, keyword: str) -> str:
    return next((text(code, keyword) for code in items(item, sequence)), "")
