"""Turn COCO's JSON, Kaggle's prediction strings and plain tables of boxes into one form of table."""

from collections.abc import Mapping, Sequence

import numpy as np

from evaluation.contract.pooling import Floats
from evaluation.detection.files.tables import ID, SCORE, Table, X, Y, has_column, headings_of, key_of
from evaluation.detection.files.truth_files import CORNERS, HEIGHT, WIDTH, is_coco
from evaluation.intake import DataFile
from evaluation.intake.tables import MAX_ROWS, cell_text, heading

CLASS = "class_id|category_id|class|category|label|class_name|category_name"
CLASS_NAME = "class_name|category_name"
CROWD = "iscrowd|is_crowd"
SIDES = (f"{X}|{CORNERS[0]}", f"{Y}|{CORNERS[1]}", WIDTH, HEIGHT)
_BBOX = "bbox"
_PUNCTUATION = str.maketrans(dict.fromkeys("[](),\"'", " "))
_PREDICTION_STRING = "predictionstring|prediction_string"


def read_boxes(file: DataFile, required: Sequence[str], optional: Sequence[str]) -> Table:
    """Read a file of boxes as a table with a row for each. It has the columns `CORNERS` or `SIDES`."""
    if is_coco(file):
        return _split_bbox(coco_table(file, "annotations", [ID, _BBOX, CLASS, *required], optional))
    items = file.document
    # COCO's list of results is often huge, and the reader for all layouts of JSON takes three times as long.
    if isinstance(items, list) and items and all(isinstance(each, dict) and _BBOX in each for each in items):
        return _split_bbox(_table_of_objects(file, items, "", [ID, _BBOX, *required], optional))
    headings = headings_of(file)
    if SCORE in required and has_column(headings, _PREDICTION_STRING):
        return _split_prediction_strings(Table.read(file, [_PREDICTION_STRING]))
    if has_column(headings, _BBOX) and not has_column(headings, CORNERS[0]):
        return _split_bbox(Table.read(file, [_BBOX, *required], optional))
    has_sides = has_column(headings, f"{X}|{WIDTH}") and not has_column(headings, CORNERS[2])
    return Table.read(file, [*(SIDES if has_sides else CORNERS), *required], optional)


def coco_table(file: DataFile, name: str, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Read one of the lists of a COCO file, such as `images`, as a table."""
    items = file.document.get(name) if isinstance(file.document, dict) else None
    if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        raise file.fault(f'needs a list "{name}" of objects, as in COCO\'s format', "missing-column")
    return _table_of_objects(file, items, f' of "{name}"', required, optional)


def box_columns(table: Table) -> Sequence[str]:
    return CORNERS if table.has(CORNERS[0]) else SIDES


def rectangles(table: Table) -> Floats:
    """Return each row's x, y, width and height. Raise IntakeError for an inverted box."""
    boxes = table.coordinates(*box_columns(table))
    if table.has(CORNERS[0]):
        boxes[:, 2:] -= boxes[:, :2]
        fault, fix = "its x_max or y_max is below its x_min or y_min", "Give the smaller corner first"
    else:
        fault, fix = "its width or height is negative", "Give x, y, width and height"
    is_inverted = (boxes[:, 2] < 0) | (boxes[:, 3] < 0)
    table.refuse(is_inverted, "inverted-box", f"has an inverted box in {{}}: {fault}", fix)
    return boxes


def _table_of_objects(
    file: DataFile,
    items: Sequence[Mapping[str, object]],
    where: str,
    required: Sequence[str],
    optional: Sequence[str],
) -> Table:
    """Read JSON objects as the rows of a table. `where` names their list in messages."""
    keys = {heading(key): key for key in sorted(set[str]().union(*items))}
    columns: dict[str, Sequence[str]] = {}
    for column in dict.fromkeys((*required, *optional)):
        key = next((keys[each] for each in column.split("|") if each in keys), None)
        if key is not None:
            columns[key_of(column)] = [_text(item.get(key)) for item in items]
        elif column in required and items:
            raise file.fault(f"has no key {key_of(column)} in the items{where}. Add it", "missing-column")
        elif column in required:
            columns[key_of(column)] = []
    return Table(file.name, [f"item {number}{where}" for number in range(1, len(items) + 1)], columns)


def _text(value: object) -> str:
    """Turn a JSON value into a cell's text. For numbers and lists, `repr` is much faster than `cell_text`."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return repr(value) if isinstance(value, int | float | list) else cell_text(value)


def _split_bbox(table: Table) -> Table:
    """Replace COCO's column `bbox`, whose cells are like `[10, 20, 5, 5]`, with four columns."""
    boxes = [text.translate(_PUNCTUATION).split() or [""] * 4 for text in table.texts(_BBOX)]
    is_wrong = np.array([len(box) != 4 for box in boxes], bool)
    table.refuse(is_wrong, "bbox", "has the bbox {}", "Write [x, y, width, height]", column=_BBOX)
    # The JSON reader turns NaN into None.
    sides = {
        key_of(column): ["NaN" if box[index] in ("null", "None") else box[index] for box in boxes]
        for index, column in enumerate(SIDES)
    }
    others = {key: texts for key, texts in table.columns.items() if key != _BBOX}
    return Table(table.file, table.places, others | sides)


def _split_prediction_strings(table: Table) -> Table:
    """Make a row of each six values of Kaggle's column PredictionString, and of each empty string."""
    by_row, boxes = [], 0
    for text in table.texts(_PREDICTION_STRING):
        by_row.append(text.split(maxsplit=6 * MAX_ROWS) or [""] * 6)
        boxes += len(by_row[-1]) // 6
        if boxes > MAX_ROWS or len(by_row[-1]) > 6 * MAX_ROWS:
            fault = f"brings the file over the limit of {MAX_ROWS:,} boxes"
            table.refuse(np.arange(len(table)) == len(by_row) - 1, "too-large", fault, "Send the best ones")
    table.refuse(
        np.array([len(values) % 6 > 0 for values in by_row], bool),
        "prediction-string",
        "has an incomplete PredictionString for {}",
        "Write six values for each box: class, score, x_min, y_min, x_max and y_max",
    )
    rows = [row for row, values in enumerate(by_row) for _ in range(len(values) // 6)]
    values = [value for each in by_row for value in each]
    ids = table.texts(ID)
    columns: Mapping[str, Sequence[str]] = {
        key_of(ID): [ids[row] for row in rows],
        **{key_of(column): values[index::6] for index, column in enumerate((CLASS, SCORE, *CORNERS))},
    }
    return Table(table.file, [table.places[row] for row in rows], columns)
