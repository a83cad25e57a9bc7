"""Read the files of the Export ROIs plugin for Horos: a property list, two forms of JSON, and CSV."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from evaluation.intake import IntakeError
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.readers.graphics import MalformedError
from evaluation.viewer.readers.horos import roi_shapes
from evaluation.viewer.readers.horos.roi_shapes import (
    Tool,
    clean_text,
    parse_coordinate,
    parse_numbers,
    require_integer,
)

MAX_LINES = 100_000
# The limit for a CSV file or for one ROI, before an oval's 200 points become four.
MAX_LISTED_POINTS = 400_000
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


def read_document(document: object, name: str) -> Iterator[Shape]:
    """Yield the shapes in a parsed JSON or property-list export. Other documents yield nothing."""
    for image in _dicts_with_key("ROIs", document.get("Images") if isinstance(document, dict) else None):
        index = require_integer(image.get("ImageIndex"), "ImageIndex")
        among = require_integer(image["ImageTotalNum"], "ImageTotalNum") if "ImageTotalNum" in image else None
        rois = image["ROIs"]
        if not isinstance(rois, list) or not all(isinstance(roi, dict) for roi in rois):
            raise MalformedError("the value of ROIs is not a list of ROIs")
        for roi in rois:
            tool = require_integer(roi.get("Type"), "a ROI's Type")
            uid = roi.get("SOPInstanceUID")
            for shape in _read_roi(tool, roi, "Point_px", "Point_mm", name):
                yield _on_image(shape, index, among, uid or image.get("SOPInstanceUID"))
    for roi in _dicts_with_key(
        "ROIPoints", document
    ):  # Whether its Slice counts from 0 or from 1 is not known.
        summary = roi.get("DataSummary")
        if not (word := clean_text(summary.get("Type") if isinstance(summary, dict) else None)):
            raise MalformedError("a ROI has no Type")
        yield from _read_roi(_TOOLS.get(word.upper(), 0), roi, "ROIPoints", "ROI3DPoints", name)


def _dicts_with_key(key: str, members: object) -> list[dict[str, object]]:
    return [m for m in members if isinstance(m, dict) and key in m] if isinstance(members, list) else []


def _read_roi(tool: int, roi: Mapping[str, object], pixels_key: str, mm_key: str, name: str) -> list[Shape]:
    pixels, mm = roi.get(pixels_key), roi.get(mm_key) or []
    if not (isinstance(pixels, list) and isinstance(mm, list) and len(mm) in (0, len(pixels))):
        raise MalformedError(f"a ROI's {pixels_key} and {mm_key} are not two lists of one length")
    if len(pixels) > MAX_LISTED_POINTS:
        raise _too_large(name, f"{MAX_LISTED_POINTS:,} points")
    vertices = [
        parse_numbers(each, 2) + (parse_numbers(mm[at], 3) if mm else ()) for at, each in enumerate(pixels)
    ]
    return roi_shapes.shapes(tool, vertices, roi.get("Name"))


def _on_image(shape: Shape, index: int, among: int | None, uid: object) -> Shape:
    if index < 0:
        raise MalformedError("an image's index is negative")
    return replace(shape, index=index, among=among, sop_instance_uid=clean_text(uid) or None)


def read_csv(text: str, name: str) -> Iterator[Shape]:
    """Yield the shapes in a CSV file from the Export ROIs plugin.

    No CSV library can read it, since the plugin does not escape quotes and line breaks in an ROI's name.
    """
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not (start := CSV.match(text)):
        return
    separator, above = start["mark"], start.start("header")
    line = text.count("\n", 0, above) + 2
    text = text[above:].rstrip().removesuffix("```")
    if text.count("\n") > MAX_LINES:
        raise _too_large(name, f"{MAX_LINES:,} lines")
    if text.count(separator) > _PER_POINT * MAX_LISTED_POINTS:
        raise _too_large(name, f"{_PER_POINT * MAX_LISTED_POINTS:,} cells")
    first, _, body = text.partition("\n")
    header = [column.strip(' "') for column in first.split(separator, 64)]
    if not set(_COLUMNS) <= set(header):
        raise MalformedError(f"its header lacks one of {', '.join(_COLUMNS)}")
    whole_number = rf" *\d+(?:[.,]0+)? *[{separator}]"
    for row in re.split(rf"\n(?={whole_number}{whole_number}| *ImageNo[{separator}])", body):
        if row.strip(f"{separator}\n ") and not _HEADER.match(
            row
        ):  # Files that were joined repeat the header.
            try:
                yield from _read_row(_split_row(row, separator, header.index("RoiName")), header, separator)
            except MalformedError as error:
                raise MalformedError(f"line {line}: {error}") from None
        line += row.count("\n") + 1


def _split_row(row: str, separator: str, name_at: int) -> list[str]:
    """Split a CSV row into cells, whether the plugin wrote it or a spreadsheet saved it again.

    A spreadsheet drops needless quotes around a name, doubles the quotes inside it, and pads short rows.
    """
    *before, rest = row.rstrip(f"{separator}\n ").split(separator, name_at)
    if any('"' in cell for cell in before):
        raise MalformedError("its numbers are in quotes, so it is not as the plugin wrote it")
    rest = rest.lstrip(" ")
    name, _, after = (
        rest[1:].rpartition(f'"{separator}') if rest.startswith('"') else rest.partition(separator)
    )
    if name.partition("\n")[2].count(separator) >= name_at:
        raise MalformedError("the row after it does not begin with the numbers of an image and a ROI")
    if '"' not in name.replace('""', ""):
        name = name.replace('""', '"')
    return [*before, name, *after.split(separator)]


def _read_row(cells: list[str], header: list[str], separator: str) -> list[Shape]:
    def number(cell: str) -> float:
        return parse_coordinate(cell if separator == "," else cell.replace(",", "."))

    first = header.index("NumOfPoints") + 1
    row = dict(zip(header[:first], cells, strict=False))
    if not all(column in row for column in _COLUMNS):
        raise MalformedError("the row has fewer cells than the header")
    index, tool, count = (
        require_integer(number(row[key]), key) for key in ("ImageNo", "RoiType", "NumOfPoints")
    )
    values = cells[first:]
    if len(values) != _PER_POINT * count:
        raise MalformedError(f"{count:,} points need {_PER_POINT * count:,} numbers, not {len(values):,}")
    points = zip(*[map(number, values)] * _PER_POINT, strict=True)
    shapes = roi_shapes.shapes(tool, [point[3:] + point[:3] for point in points], row["RoiName"])
    return [_on_image(shape, index, None, row.get("SOPInstanceUID", "").strip(' "')) for shape in shapes]


def _too_large(name: str, limit: str) -> IntakeError:
    return IntakeError("too-large", f"{name} has more than {limit}. Save only what the task asks for.", name)
