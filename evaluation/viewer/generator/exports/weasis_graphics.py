"""Encode shapes in both forms that Weasis stores in a presentation state: standard DICOM objects, and XML."""

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from pydicom import Dataset

from evaluation.viewer.generator.exams import item
from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.shapes import Point, Shape
from evaluation.viewer.imaging.study import Image

_LEVELS = {"ANNOTATION": 31, "MEASURE": 50}
_GRAPHIC_TYPES = {"point": "POINT", "line": "POLYLINE", "polygon": "POLYLINE", "ellipse": "ELLIPSE"}
_LETTER = 7, 14  # The width and height of one letter, in pixels.


def layers(shapes: Sequence[Shape]) -> list[str]:
    return sorted(set(map(_layer, shapes)))


def annotation(layer: str, shapes: Sequence[Shape], image: Image) -> Dataset:
    """Return a DICOM presentation state's annotation item for the shapes on one graphic layer.

    An arrow is stored as text with an anchor.
    """
    own = [shape for shape in shapes if _layer(shape) == layer]
    objects = {
        "GraphicObjectSequence": [_graphic_object(shape) for shape in own if shape.kind != "arrow"],
        "TextObjectSequence": [_text_object(shape, image) for shape in own],
    }
    return item(GraphicLayer=layer, **{keyword: items for keyword, items in objects.items() if items})


def as_xml(shapes: Sequence[Shape], image: Image, frame: int | None, uuid: str) -> bytes:
    """Return the XML document that Weasis embeds in a presentation state, for the shapes on one image."""
    root = Element("presentation", uuid=uuid)
    series = SubElement(SubElement(root, "references"), "series", uuid=str(image.header.SeriesInstanceUID))
    SubElement(series, "image", frames="" if frame is None else str(frame - 1), uuid=image.uid)
    listed, graphics = SubElement(root, "layers"), SubElement(root, "graphics")
    for layer in layers(shapes):
        usual = {"level": str(_LEVELS[layer]), "locked": "false", "visible": "true"}
        SubElement(listed, "layer", usual, type=layer, uuid=f"{uuid}-{layer}")
    for number, shape in enumerate(shapes, 1):
        graphics.append(_element(shape, image, f"{uuid}-{number}", f"{uuid}-{_layer(shape)}"))
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, "unicode").encode()


def _layer(shape: Shape) -> str:
    return "ANNOTATION" if shape.kind == "arrow" else "MEASURE"


def _graphic_object(shape: Shape) -> Dataset:
    points = [*shape.points, shape.points[0]] if shape.kind == "polygon" else [*shape.points]
    if shape.kind == "ellipse" and math.dist(*points[:2]) < math.dist(*points[2:]):
        points = points[2:] + points[:2]  # The major axis comes first.
    return item(
        GraphicAnnotationUnits="PIXEL",
        GraphicDimensions=2,
        NumberOfGraphicPoints=len(points),
        GraphicData=[float(value) for point in points for value in point],
        GraphicType=_GRAPHIC_TYPES[shape.kind],
        GraphicFilled="N",
    )


def _text_object(shape: Shape, image: Image) -> Dataset:
    left, top, width, height = _label_box(shape, image)
    text = item(
        BoundingBoxAnnotationUnits="PIXEL",
        UnformattedTextValue="\r\n".join(_label(shape, image)),
        BoundingBoxTopLeftHandCorner=[left, top],
        BoundingBoxBottomRightHandCorner=[left + width, top + height],
        BoundingBoxTextHorizontalJustification="LEFT",
    )
    if shape.kind == "arrow":
        tip = [float(value) for value in shape.points[0]]
        text.update(item(AnchorPoint=tip, AnchorPointVisibility="Y", AnchorPointAnnotationUnits="PIXEL"))
    return text


def _element(shape: Shape, image: Image, uuid: str, layer: str) -> Element:
    tool: str = "annotation" if shape.kind == "arrow" else shape.kind
    element = Element(tool, fill="false", showLabel="true", thickness="1.0", uuid=uuid)
    SubElement(element, "layer").text = layer
    SubElement(element, "paint", rgb="ffffff00")
    handles = SubElement(element, "pts")
    for x, y in _ellipse_handles(*shape.points) if shape.kind == "ellipse" else shape.points:
        SubElement(handles, "pt", x=str(float(x)), y=str(float(y)))
    if shape.kind == "arrow":
        bounds = dict(zip(("x", "y", "width", "height"), map(str, _label_box(shape, image)), strict=True))
        SubElement(element, "labelBounds", bounds)
        element.attrib |= {"labelWidth": bounds["width"], "labelHeight": str(float(_LETTER[1]))}
    lines = SubElement(element if shape.kind == "arrow" else SubElement(element, "graphicLabel"), "labels")
    for line in _label(shape, image):
        SubElement(lines, "label").text = line
    return element


def _ellipse_handles(a: Point, b: Point, c: Point, d: Point) -> list[Point]:
    """Convert an ellipse's four axis ends to Weasis's handles.

    Weasis draws the ellipse to the right of the line from the first handle to the second.
    """
    if (b[0] - a[0]) * (d[1] - c[1]) < (b[1] - a[1]) * (d[0] - c[0]):
        c, d = d, c
    right, down = (b[0] - a[0]) / 2, (b[1] - a[1]) / 2
    return [(c[0] - right, c[1] - down), (c[0] + right, c[1] + down), c, d]


def _label(shape: Shape, image: Image) -> list[str]:
    first, last = shape.points[0], shape.points[-1]
    match shape.kind:
        case "arrow":
            return shape.text.splitlines() or [""]
        case "point":
            return [f"X : {first[0]:.1f} pix", f"Y : {first[1]:.1f} pix"]
        case "line":
            return [f"Length : {geometry.length(first, last, image.spacing):.1f} mm"]
    return [f"Area : {geometry.area(shape, image.spacing):.1f} mm2"]


def _label_box(shape: Shape, image: Image) -> tuple[float, float, float, float]:
    """Return a label's left, top, width and height: at an arrow's tail, or right of any other shape."""
    lines = _label(shape, image)
    width = float(_LETTER[0] * max(map(len, lines)))
    height = float(_LETTER[1] * len(lines))
    x, y = map(float, shape.points[-1] if shape.kind == "arrow" else max(shape.points))
    return x - width / 2 if shape.kind == "arrow" else x + _LETTER[0], y - height / 2, width, height
