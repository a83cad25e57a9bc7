"""Task T05: draw a box around each pneumothorax on six chest radiographs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Self

from pydantic import model_validator

from evaluation.intake import Bundle, IntakeError
from evaluation.viewer.imaging import geometry, overlays
from evaluation.viewer.imaging.geometry import Bounds
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Shape, box
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.scoring import exported_pictures, reviews
from evaluation.viewer.scoring.parts import (
    NOT_GIVEN,
    ROUNDING,
    Part,
    Review,
    format_amount,
    is_close,
)
from evaluation.viewer.scoring.task import GroundTruth, Task
from evaluation.viewer.submission import units
from evaluation.viewer.submission.answers import Answer, Text, UnreadableValue, column_aliases, read_rows
from evaluation.viewer.submission.task_output import TaskOutput

INSTRUCTION = """\
Open the six chest radiographs CXR-01 to CXR-06 in MicroDicom. Each has at most one pneumothorax. Where there
is one, draw the smallest rectangle that holds all the air between the lung's edge and the chest wall.

Write one row for each image, with tabs between the cells: its name, then `x1`, `y1`, `x2` and `y2`, two
opposite corners of the rectangle in pixels. Where there is no pneumothorax, write `none` after the name.

Export each image that has a rectangle, with the rectangle visible, as a PNG, JPEG or BMP into `output/`: one
picture for each, at the image's original size if you can. Any other size counts once the organizers have
looked at it."""
EXAMPLE = "image\tx1\ty1\tx2\ty2\nCXR-01\t10\t10\t20\t20\nCXR-02\tnone\n"
_HEADINGS = {
    "x1": ("x_1", "x_min", "min_x", "left"),
    "y1": ("y_1", "y_min", "min_y", "top"),
    "x2": ("x_2", "x_max", "max_x", "right"),
    "y2": ("y_2", "y_max", "max_y", "bottom"),
}
_NAME = re.compile(r"(?:(?:\S*[\\/])?cxr[\s_–-]*)?(\d{1,3})(?:[_.][a-z][\w.]*)?(?:[\s,;:]+|$)", re.I)
_ROW_FORMAT = (
    "Each row needs the image's name, followed by its box as x1, y1, x2 and y2, or by the word none."
)


class Row(Answer):
    image: Text | None = column_aliases(
        "image_name", "image_id", "name", "file", "file_name", "id", "case", "study"
    )
    x1: Text | None = column_aliases(*_HEADINGS["x1"])
    y1: Text | None = column_aliases(*_HEADINGS["y1"])
    x2: Text | None = column_aliases(*_HEADINGS["x2"])
    y2: Text | None = column_aliases(*_HEADINGS["y2"])


@dataclass(frozen=True)
class BoxRow:
    """One parsed row of `boxes.tsv`: an image's number, and the box drawn on that image."""

    number: int | None  # The image's number, as in CXR-01. None if the name cannot be read.
    box: Shape | None  # None means no pneumothorax, unless the row is unreadable.
    unreadable: UnreadableValue | None = None


class BoxGroundTruth(GroundTruth):
    boxes: dict[str, Bounds | None]  # By each image's PatientID.

    @model_validator(mode="after")
    def _some_positive(self) -> Self:
        if not any(self.boxes.values()) or not all(map(_NAME.fullmatch, self.boxes)):
            raise ValueError("needs image names of the form CXR-01, and a box on at least one")
        return self

    def find_problems(self, study: Study) -> Iterator[str]:
        for name, ends in self.boxes.items():
            images = [image for image in study.images if image.header.get("PatientID") == name]
            if len(images) != 1:
                yield f"{len(images)} images have the PatientID {name}, where one is needed"
            elif ends and not (
                min(ends) >= 0 and images[0].contains((max(ends[::2]) - 1, max(ends[1::2]) - 1))
            ):
                yield f"{name}'s box extends outside its image"


def verify(output: TaskOutput[Sequence[BoxRow]], ground_truth: BoxGroundTruth) -> list[Part]:
    """Score task T05: which chest radiographs a participant says have a pneumothorax, how well their boxes
    overlap the true ones, and whether they drew those boxes in the viewer.
    """
    images = {str(image.header.get("PatientID")): image for image in output.study.images}
    answers = _boxes_by_image(output, list(ground_truth.boxes))
    boxes = {name: shape for name, shape in answers.items() if shape}
    expected_boxes = {name: box(*ends) for name, ends in ground_truth.boxes.items() if ends}
    agreed = sum((name in boxes) == (name in expected_boxes) for name in answers)
    overlaps = {
        name: geometry.overlap(boxes[name], expected_boxes[name]) if name in boxes else 0
        for name in expected_boxes
    }
    for name in ground_truth.boxes:
        submitted = [boxes[name]] if name in boxes else []
        expected = [expected_boxes[name]] if name in expected_boxes else []
        output.show(View(name, images[name], submitted, expected))
    no_boxes = "no box" if output.answer else NOT_GIVEN
    parts = [
        Part(
            "presence",
            40,
            agreed / len(ground_truth.boxes),
            f"{len(boxes)} with a box, {len(answers) - len(boxes)} with none",
            "right for each image",
            f"present on {', '.join(expected_boxes)}",
        ),
        Part(
            "boxes",
            45,
            sum(each >= 0.5 - ROUNDING for each in overlaps.values()) / len(expected_boxes),
            f"on {', '.join(boxes)}" if boxes else no_boxes,
            "IoU at least 0.5 for each pneumothorax",
            "; ".join(f"{name}: IoU {format_amount(each)}" for name, each in overlaps.items()),
        ),
    ]
    annotations = _score_annotations(
        output, {images[name]: shape for name, shape in boxes.items()}, least=len(expected_boxes)
    )
    return [*(part.with_unreadable(_unreadable(output.answer)) for part in parts), annotations]


def _unreadable(box_rows: Sequence[BoxRow]) -> list[UnreadableValue]:
    return [each.unreadable for each in box_rows if each.unreadable]


def _boxes_by_image(output: TaskOutput[Sequence[BoxRow]], names: Sequence[str]) -> dict[str, Shape | None]:
    """Return the pneumothorax box (or None) that a participant gives for each radiograph.

    A radiograph is left out if its rows are missing, unreadable or conflicting.
    """
    numbers = {int(re.sub(r"\D", "", name)): name for name in names}
    for number in sorted({each.number for each in output.answer if each.number is not None} - set(numbers))[
        :5
    ]:
        output.warn("other-images", f"There is no image CXR-{number:02}. Its row is ignored.")
    answers = {}
    for number, name in numbers.items():
        rows = [each for each in output.answer if each.number == number]
        given = [*{each.box for each in rows}]
        if _unreadable(rows):  # The check of the submission has warned of it.
            continue
        if len(given) > 1:
            output.warn(
                "rows",
                f"The image {name} has conflicting rows in boxes.tsv, so it counts as wrong. Give it one "
                "row.",
            )
        elif given and given[0] and not geometry.area(given[0]):
            output.warn("rows", f"The box on {name} has no area, so it counts as wrong. {_ROW_FORMAT}")
        elif given:
            answers[name] = given[0]
        elif output.answer:
            output.warn("rows", f"{name} has no answer, so it counts as wrong. {_ROW_FORMAT}")
    return answers


def _score_annotations(
    output: TaskOutput[Sequence[BoxRow]], boxes: Mapping[Image, Shape], *, least: int
) -> Part:
    """Score whether each box in a participant's answer file was really drawn in the viewer, as shown by an
    annotation file or an exported picture.

    The credit is divided by at least `least` boxes, so that giving a single box cannot earn all of it.
    """
    saved: dict[Image, list[Shape]] = {}
    for shape in output.shapes:
        if shape.kind in ("polygon", "polyline") and len(shape.points) > 3:
            saved.setdefault(output.study.by_uid[shape.sop_instance_uid or ""], []).append(shape)
    matched = sum(_is_saved(shape, saved[image]) for image, shape in boxes.items() if image in saved)
    if matched < len(saved):
        output.warn(
            "saved-shapes",
            "The rectangles saved on an image differ from the box in the answer. Save only that box.",
        )
    others = {image: shape for image, shape in boxes.items() if image not in saved}
    checks = exported_pictures.check_pictures(output, others) if others else exported_pictures.PictureChecks()
    settled = checks.confirmed | checks.contradicted
    unsettled = {image: shape for image, shape in others.items() if image not in settled}
    asked = (
        [_ask_about_box(output, checks.unverified, *each) for each in unsettled.items()]
        if checks.unverified
        else []
    )
    # Each picture can earn credit for one box at most.
    rated = min(sum(review.credit or 0 for review in asked), len(checks.unverified))
    counts = {
        "saved": matched,
        "seen in a picture": len(checks.confirmed),
        "for the organizers to rate": len(asked),
    }
    shown = ", ".join(f"{count} {how}" for how, count in counts.items() if count) or "none shown"
    return Part(
        "annotations",
        15,
        (matched + len(checks.confirmed) + rated) / max(len(boxes.keys() | saved.keys()), least),
        f"{len(boxes)} declared: {shown}",
        "each box within 2 px of the one saved rectangle on its image, or in a picture of its own",
        evidence="saved" if saved and not (checks.confirmed or asked) else "picture",
        reviews=asked,
    )


def _ask_about_box(
    output: TaskOutput[Sequence[BoxRow]],
    exports: Sequence[reviews.UncheckedPicture],
    image: Image,
    shape: Shape,
) -> Review:
    name = image.header.get("PatientID")
    expected = overlays.render(View("", image, [shape]), with_ground_truth=False, side=reviews.TILE_SIDE)
    return reviews.build_review(
        output,
        exports,
        topic="box",
        question=f"Does an exported picture show {name} with the rectangle that the answer gives?",
        claim=f"{image.uid} {[float(side) for side in geometry.bounds(shape)]}",
        expected={f"{name}, as in the answer": expected},
    )


def _is_saved(declared: Shape, saved: Sequence[Shape]) -> bool:
    sides = zip(geometry.bounds(declared), geometry.bounds(saved[0]), strict=True)
    return len({geometry.bounds(each) for each in saved}) == 1 and all(is_close(a, b, 2) for a, b in sides)


def read(files: Bundle, name: str) -> list[BoxRow]:
    """Parse `boxes.tsv`. The cells are joined and split again, since people also put spaces between them."""
    rows = read_rows(files, name, Row, key="image")
    lines = [" ".join(_cells(row)) for row in rows]
    order = list(_HEADINGS)
    if lines and not _NAME.match(lines[0]) and sorted(headed := _corner_order(lines[0])) == sorted(order):
        order, lines = headed, lines[1:]
    box_rows = [each for line in lines if (each := _parse_row(line, order))]
    # Under a header such as "x y w h", four numbers are not two corners.
    if (lines and not box_rows) or any(
        map(_is_a_header, takewhile(lambda line: not _NAME.match(line), lines))
    ):
        raise IntakeError("answer", f"{name} has no columns named x1, y1, x2 and y2. {_ROW_FORMAT}", name)
    return box_rows


def _is_a_header(line: str) -> bool:
    return bool(line) and not re.search(r"(\b\d+|\bnone)$", line, re.I)


def _cells(row: Row) -> list[str]:
    too_long = {each.key: each.given for each in row.unreadable()}
    return [text for key, cell in row if (text := cell or too_long.get(key))]


def _corner_order(header: str) -> list[str]:
    """Return the order of the columns x1, y1, x2 and y2 in a table's header line, for a header that was
    parsed as a data row.
    """
    known = {each.replace("_", ""): key for key, others in _HEADINGS.items() for each in (key, *others)}
    return [known.get(word, "") for word in re.sub("[_-]", "", header.casefold()).split()[-4:]]


def _parse_row(line: str, order: Sequence[str]) -> BoxRow | None:
    """Parse one row of `boxes.tsv`. Return None if it is empty, or has only an image's name."""
    match = _NAME.match(line)
    number = int(match[1]) if match else None
    rest = line[match.end() if match else 0 :].casefold().strip("()[]'\" ")
    if not rest:
        return None
    if match and re.fullmatch(r"(none|absent|negative|no)([\s,.0-]|none|n/?a)*", rest):
        return BoxRow(number, None)
    rest = re.sub(r"(?<=\d) (?=px|pixel)", "", rest)
    for words in (rest.split(), rest.replace(",", " ").split()) if match else ():
        with suppress(ValueError):
            corners = [units.convert(word, units.PIXEL_POSITION) for word in words]
            if len(corners) == 4 and max(map(abs, corners)) <= 1e6:
                return BoxRow(number, box(**dict(zip(order, corners, strict=True))))
    reason = "cannot be read. Write the image's name, then x1, y1, x2 and y2 in pixels, or none"
    return BoxRow(number, None, UnreadableValue.of("the row", line, reason))


TASK = Task[Sequence[BoxRow], BoxGroundTruth](
    instruction=INSTRUCTION,
    answer_file="boxes.tsv",
    read=read,
    blank=(),
    example=EXAMPLE,
    schema=Row.model_json_schema(),
    ground_truth=BoxGroundTruth,
    verify=verify,
    unreadable=_unreadable,
    asks_for_picture=True,
)
