"""What the Export ROIs plugin writes: a property list, two forms of JSON, and CSV."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from evaluation.intake import IntakeError
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.readers.graphics import Malformed
from evaluation.viewer.readers.horos import roi_shapes
from evaluation.viewer.readers.horos.roi_shapes import Tool, coordinate, numbers, whole, words

MOST_LINES = 100_000
MOST_LISTED_POINTS = 400_000  # Of a CSV, or of one ROI, before an oval's 200 become four.
JSON = re.compile(
    r'\s*(\{\s*"Images"\s*:|\[\s*\{.*?"(DataSummary|DataValues|ROI(3D)?Points)"\s*:)', re.DOTALL
)
_HEADER = re.compile(r'[ \t]*"?ImageNo"?(?P<mark>[,;\t|])\s*"?RoiNo\b')
# A few lines may stand above the header: a title, Excel's `sep=`, or a Markdown fence.
CSV = re.compile(rf"\s*+(?:[^\r\n]++[\r\n]\s*+){{0,4}}?(?P<header>{_HEADER.pattern})")
_COLUMNS = ("RoiName", "RoiType", "NumOfPoints")
_PER_POINT = 5  # Millimetres x, y and z, then pixels x and y.
_TOOLS = {tool.name.replace("_", " "): tool for tool in Tool} | {
    "OPENED POLYGON": Tool.OPEN_POLYGON,
    "MEASUREMENT": Tool.LENGTH,
    "2D POINT": Tool.POINT,
}


def of_document(document: Any, name: str) -> Iterator[Shape]:
    """Nothing for a document of another kind."""
    for image in _having("ROIs", document.get("Images") if isinstance(document, dict) else None):
        index = whole(image.get("ImageIndex"), "ImageIndex")
        among = whole(image["ImageTotalNum"], "ImageTotalNum") if "ImageTotalNum" in image else None
        if not isinstance(rois := image["ROIs"], list) or not all(isinstance(roi, dict) for roi in rois):
            raise Malformed("ROIs is no list of ROIs")
        for roi in rois:
            tool, uid = whole(roi.get("Type"), "a ROI's Type"), roi.get("SOPInstanceUID")
            for shape in _listed(tool, roi, "Point_px", "Point_mm", name):
                yield _on_image(shape, index, among, uid or image.get("SOPInstanceUID"))
    for roi in _having("ROIPoints", document):  # Whether its Slice counts from 0 or from 1 is not known.
        summary = roi.get("DataSummary")
        if not (word := words(summary.get("Type") if isinstance(summary, dict) else None)):
            raise Malformed("a ROI has no Type")
        yield from _listed(_TOOLS.get(word.upper(), 0), roi, "ROIPoints", "ROI3DPoints", name)


def _having(key: str, members: Any) -> list[dict[str, Any]]:
    return [m for m in members if isinstance(m, dict) and key in m] if isinstance(members, list) else []


def _listed(tool: int, roi: Mapping[str, Any], pixels_key: str, mm_key: str, name: str) -> list[Shape]:
    pixels, mm = roi.get(pixels_key), roi.get(mm_key) or []
    if not (isinstance(pixels, list) and isinstance(mm, list) and len(mm) in (0, len(pixels))):
        raise Malformed(f"a ROI's {pixels_key} and {mm_key} are not two lists of one length")
    if len(pixels) > MOST_LISTED_POINTS:
        raise _too_large(name, f"{MOST_LISTED_POINTS:,} points")
    vertices = [numbers(each, 2) + (numbers(mm[at], 3) if mm else ()) for at, each in enumerate(pixels)]
    return roi_shapes.shapes(tool, vertices, roi.get("Name"))


def _on_image(shape: Shape, index: int, among: int | None, uid: Any) -> Shape:
    if index < 0:
        raise Malformed("an image's index is negative")
    return replace(shape, index=index, among=among, sop_instance_uid=words(uid) or None)


def of_csv(text: str, name: str) -> Iterator[Shape]:
    """No CSV library reads it: a name is put in quotes as it is, with any quotes and line breaks in it."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not (start := CSV.match(text)):
        return
    mark, above = start["mark"], start.start("header")
    line = text.count("\n", 0, above) + 2
    text = text[above:].rstrip().removesuffix("```")
    if text.count("\n") > MOST_LINES:
        raise _too_large(name, f"{MOST_LINES:,} lines")
    if text.count(mark) > _PER_POINT * MOST_LISTED_POINTS:
        raise _too_large(name, f"{_PER_POINT * MOST_LISTED_POINTS:,} cells")
    first, _, body = text.partition("\n")
    header = [column.strip(' "') for column in first.split(mark, 64)]
    if not set(_COLUMNS) <= set(header):
        raise Malformed(f"its header lacks one of {', '.join(_COLUMNS)}")
    whole_number = rf" *\d+(?:[.,]0+)? *[{mark}]"
    for row in re.split(rf"\n(?={whole_number}{whole_number}| *ImageNo[{mark}])", body):
        if row.strip(f"{mark}\n ") and not _HEADER.match(row):  # Files that were joined repeat the header.
            try:
                yield from _of_row(_cells(row, mark, header.index("RoiName")), header, mark)
            except Malformed as fault:
                raise Malformed(f"line {line}: {fault}") from None
        line += row.count("\n") + 1


def _cells(row: str, mark: str, name_at: int) -> list[str]:
    """A spreadsheet drops the quotes that a name does not need, doubles those in it, and pads short rows."""
    *before, rest = row.rstrip(f"{mark}\n ").split(mark, name_at)
    if any('"' in cell for cell in before):
        raise Malformed("its numbers are in quotes, so it is not as the plugin wrote it")
    rest = rest.lstrip(" ")
    name, _, after = rest[1:].rpartition(f'"{mark}') if rest.startswith('"') else rest.partition(mark)
    if name.partition("\n")[2].count(mark) >= name_at:
        raise Malformed("the row after it does not begin with the numbers of an image and a ROI")
    if '"' not in name.replace('""', ""):
        name = name.replace('""', '"')
    return [*before, name, *after.split(mark)]


def _of_row(cells: list[str], header: list[str], mark: str) -> list[Shape]:
    def number(cell: str) -> float:
        return coordinate(cell if mark == "," else cell.replace(",", "."))

    first = header.index("NumOfPoints") + 1
    row = dict(zip(header[:first], cells, strict=False))
    if not all(column in row for column in _COLUMNS):
        raise Malformed("it has fewer cells than the header")
    index, tool, count = (whole(number(row[key]), key) for key in ("ImageNo", "RoiType", "NumOfPoints"))
    if len(values := cells[first:]) != _PER_POINT * count:
        raise Malformed(f"{count:,} points need {_PER_POINT * count:,} numbers, not {len(values):,}")
    points = zip(*[map(number, values)] * _PER_POINT, strict=True)
    found = roi_shapes.shapes(tool, [point[3:] + point[:3] for point in points], row["RoiName"])
    return [_on_image(shape, index, None, row.get("SOPInstanceUID", "").strip(' "')) for shape in found]


def _too_large(name: str, limit: str) -> IntakeError:
    return IntakeError("too-large", f"{name} has more than {limit}. Save only what the task asks for.", name)
