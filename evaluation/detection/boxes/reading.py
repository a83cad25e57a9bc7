"""Read the boxes and classes of a ground truth, and the boxes of a submission."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evaluation import wording
from evaluation.common.curves import Booleans
from evaluation.contract import BadTruth, Problem
from evaluation.contract.pooling import Floats, Indices
from evaluation.detection.boxes.formats import (
    CLASS,
    CLASS_NAME,
    CROWD,
    box_columns,
    coco_table,
    read_boxes,
    rectangles,
)
from evaluation.detection.files.cases import Cases, case_columns, read_cases, submitted_cases
from evaluation.detection.files.names import UNKNOWN, Names, in_one_spelling, natural_order
from evaluation.detection.files.tables import ID, SCORE, Table, key_of, submitted_table
from evaluation.detection.files.truth_files import TruthFiles, is_coco
from evaluation.detection.settings import DetectionSettings
from evaluation.intake import Bundle, DataFile

MAX_IMAGES_TIMES_CLASSES = 2_000_000  # The records have a row for each.
NO_FINDING_BOX = (0.0, 0.0, 1.0, 1.0)
_NO_FINDING = "No finding"
_READER = "rad_id"
_ONLY_CLASS = {"0": "lesion"}


@dataclass(frozen=True)
class Boxes:
    """Boxes, each of one class in one image."""

    cases: Indices
    classes: Indices
    rectangles: Floats  # A row of x, y, width and height for each box.
    scores: Floats  # All 0 in a ground truth.
    is_crowd: Booleans  # All false in a submission.

    def take(self, rows: Indices | Booleans) -> "Boxes":
        return Boxes(**{name: column[rows] for name, column in vars(self).items()})


@dataclass(frozen=True)
class BoxTruth:
    cases: Cases
    classes: dict[str, str]  # Each class's name by its id, in the order that `Boxes.classes` counts in.
    boxes: Boxes
    warnings: list[Problem]


def class_names(classes: dict[str, str]) -> Names:
    """Return a list in which a class is found by its id, or else by its name."""
    return Names(classes, {name: place for place, name in enumerate(classes.values())})


def read_truth(files: TruthFiles, settings: DetectionSettings) -> BoxTruth:
    """Read a ground truth of boxes, or raise BadTruth or IntakeError."""
    file, case_list, about_cases = files.only("boxes"), files.case_list(), case_columns(settings)
    table = read_boxes(file, [], [CLASS, CLASS_NAME, CROWD, _READER, *about_cases])
    if is_coco(file):
        images = coco_table(file, "images", [f"{key_of(ID)}|id"], about_cases)
        cases = read_cases(images, case_list, settings, has_every_case=True)
    else:
        cases = read_cases(table, case_list, settings, has_every_case=False)
    rows = table.take(~_is_no_finding(table, settings))
    classes = _classes(file, rows, settings)
    if len(classes) * len(cases.ids) > MAX_IMAGES_TIMES_CLASSES:
        problem = f"has {len(classes):,} classes in {len(cases.ids):,} images"
        raise file.fault(f"{problem}. Their product may be at most {MAX_IMAGES_TIMES_CLASSES:,}", "too-large")
    boxes = _boxes(rows, cases.of_rows(rows), classes)
    if rows.has(CROWD):
        flags = np.array([text.casefold() for text in rows.texts(CROWD)], str)
        is_crowd, is_single = np.isin(flags, ["1", "1.0", "true"]), np.isin(flags, ["", "0", "0.0", "false"])
        rows.refuse(~is_crowd & ~is_single, "iscrowd", "has {} as iscrowd", "Write 0 or 1", column=CROWD)
        boxes = replace(boxes, is_crowd=is_crowd)
    warnings = _warnings(rows, boxes)
    if not is_coco(file) and case_list is None and len(rows) == len(table):
        message = (
            f"Every image in {file.name} has a box, and teams can see the list of images. If there are "
            "normal images too, give each a row with an empty box, or list all images in cases.csv."
        )
        warnings.append(Problem.warning("case-list", message, file=file.name))
    if settings.no_finding_class:
        no_finding = class_names(classes).find(settings.no_finding_class)
        boxes = _with_normal_images(boxes, len(cases.ids), no_finding)
    return BoxTruth(cases, classes, boxes, warnings)


def read_submission(submission: Bundle, names: Names, classes: dict[str, str]) -> Boxes:
    """Read a submission's boxes, or raise IntakeError. A row with nothing but an id is no box."""
    required = [SCORE, CLASS] if len(classes) > 1 else [SCORE]
    table = read_boxes(submitted_table(submission), required, [CLASS, CLASS_NAME])
    cases = submitted_cases(table, names)
    is_box = ~table.is_blank(*box_columns(table), SCORE)
    rows = table.take(is_box)
    return replace(_boxes(rows, cases[is_box], classes), scores=rows.numbers(SCORE))


def _boxes(rows: Table, cases: Indices, classes: dict[str, str]) -> Boxes:
    places = np.zeros(len(rows), np.intp)
    if rows.has(CLASS):
        known = wording.listing(id_ if id_ == name else f"{id_} ({name})" for id_, name in classes.items())
        places = rows.find(CLASS, class_names(classes), "class", f"The classes are {known}")
        if rows.has(CLASS_NAME):
            # A team that numbers the classes in its own way would otherwise get a low score without a word.
            by_name = Names(classes.values()).find_all(rows.texts(CLASS_NAME))
            differs = (by_name != UNKNOWN) & (by_name != places)
            fault = "has the class name {}, which is not that of its class_id"
            rows.refuse(differs, "classes", fault, f"The classes are {known}", column=CLASS_NAME)
    return Boxes(cases, places, rectangles(rows), np.zeros(len(rows)), np.zeros(len(rows), bool))


def _is_no_finding(table: Table, settings: DetectionSettings) -> Booleans:
    """Return which rows of a ground truth only say that an image is normal."""
    is_blank = table.is_blank(*box_columns(table), or_not_available=True)
    if not table.has(CLASS):
        return is_blank
    says_normal = table.is_blank(CLASS, or_not_available=True)
    for column in filter(table.has, (CLASS, CLASS_NAME)):
        says_normal |= Names([_NO_FINDING, "normal"]).find_all(table.texts(column)) != UNKNOWN
    if not settings.no_finding_class:
        return is_blank & says_normal
    of_class = Names([settings.no_finding_class]).find_all(table.texts(CLASS)) != UNKNOWN
    boxed = table.take(of_class & ~is_blank)
    fault = "has a real box of the class {}, which stands for no finding"
    fix = "Change the setting no_finding_class"
    boxed.refuse((rectangles(boxed) != NO_FINDING_BOX).any(axis=1), "no-finding", fault, fix, column=CLASS)
    return np.asarray(of_class | (is_blank & says_normal))


def _classes(file: DataFile, rows: Table, settings: DetectionSettings) -> dict[str, str]:
    """Find each class's id and name: in COCO's categories, else in the settings, else in the table."""
    if is_coco(file):
        categories = coco_table(file, "categories", ["id"], ["name"])
        classes = _named(categories.texts("id"), categories.texts("name" if categories.has("name") else "id"))
    elif settings.classes:
        classes = {str(number): name for number, name in enumerate(settings.classes)}
    elif rows.has(CLASS):
        classes = _named(rows.texts(CLASS), rows.texts(CLASS_NAME if rows.has(CLASS_NAME) else CLASS))
    else:
        classes = dict(_ONLY_CLASS)
    if len(classes) > 1 and not rows.has(CLASS):
        raise file.fault("has no column class_id, which the setting classes needs", "missing-column")
    if rows.has(CLASS_NAME) and len(rows):
        names = class_names(classes)
        by_id, by_name = names.find_all(rows.texts(CLASS)), names.find_all(rows.texts(CLASS_NAME))
        differs = (by_id != by_name) & (by_id != UNKNOWN) & ~rows.is_blank(CLASS_NAME)
        fault, fix = "has the class name {}, which is not that of its class_id", "Give each class one name"
        rows.refuse(differs, "classes", fault, fix, column=CLASS_NAME)
    if settings.no_finding_class and class_names(classes).find(settings.no_finding_class) == UNKNOWN:
        classes[settings.no_finding_class] = _NO_FINDING
    if repeated := [name for name, count in Counter(classes.values()).items() if count > 1]:
        message = f"Two classes are named {repeated[0][:100]}. Give each its own name."
        raise BadTruth(Problem.error("classes", message))
    return classes


def _named(ids: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Pair class ids with their names, sorted by id. pandas writes the id 3 as 3.0 beside an empty cell."""
    classes: dict[str, str] = {}
    for text, name in zip(in_one_spelling(ids), in_one_spelling(names), strict=True):
        id_ = text.removesuffix(".0")
        if id_:
            classes.setdefault(id_, id_ if name in ("", text) else name)
    return {id_: classes[id_] for id_ in sorted(classes, key=natural_order)}


def _with_normal_images(boxes: Boxes, images: int, no_finding: int) -> Boxes:
    """Give each image without any box the box that stands for no finding."""
    normal = np.setdiff1d(np.arange(images), boxes.cases)
    added = Boxes(
        cases=normal,
        classes=np.full(len(normal), no_finding),
        rectangles=np.tile(NO_FINDING_BOX, (len(normal), 1)),
        scores=np.zeros(len(normal)),
        is_crowd=np.zeros(len(normal), bool),
    )
    return Boxes(**{name: np.concatenate([each, vars(added)[name]]) for name, each in vars(boxes).items()})


def _warnings(rows: Table, boxes: Boxes) -> list[Problem]:
    messages = {}
    if not rows.has(CLASS):
        messages["one-class"] = "has no column class_id, so all its boxes are of one class"
    if rows.has(_READER):
        readers = set(zip(boxes.cases.tolist(), rows.texts(_READER), strict=True))
        if len(readers) > len(np.unique(boxes.cases)):
            messages["several-readers"] = (
                "has boxes of several radiologists in one image. Each box counts as a lesion of its own, so "
                "merge those that mark the same lesion"
            )
    if flat := int((boxes.rectangles[:, 2:] == 0).any(axis=1).sum()):
        messages["empty-box"] = f"has boxes without area, which nothing can match ({flat:,} of them)"
    return [Problem.warning(code, f"{rows.file} {text}.", file=rows.file) for code, text in messages.items()]
