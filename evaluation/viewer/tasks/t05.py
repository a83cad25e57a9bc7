"""T05: a box around each pneumothorax on six chest radiographs."""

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
from evaluation.viewer.imaging.shapes import Shape, box
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.scoring import exported_pictures, reviews
from evaluation.viewer.scoring.parts import ROUNDING, Part, Review, amount, close
from evaluation.viewer.scoring.task import Gold, Task
from evaluation.viewer.submission import units
from evaluation.viewer.submission.answers import Answer, Text, Unreadable, also, read_rows
from evaluation.viewer.submission.task_output import Run, View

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
_CURE = "Write the image's name, then x1, y1, x2 and y2, or none."


class Row(Answer):
    image: Text | None = also("image_name", "image_id", "name", "file", "file_name", "id", "case", "study")
    x1: Text | None = also(*_HEADINGS["x1"])
    y1: Text | None = also(*_HEADINGS["y1"])
    x2: Text | None = also(*_HEADINGS["x2"])
    y2: Text | None = also(*_HEADINGS["y2"])


@dataclass(frozen=True)
class Finding:
    number: int | None  # Of the image, as in CXR-01. None if its name cannot be read.
    box: Shape | None  # None says that there is no pneumothorax, unless the row is unreadable.
    unreadable: Unreadable | None = None


class BoxGold(Gold):
    boxes: dict[str, Bounds | None]  # By each image's PatientID.

    @model_validator(mode="after")
    def _some_positive(self) -> Self:
        if not any(self.boxes.values()) or not all(map(_NAME.fullmatch, self.boxes)):
            raise ValueError("needs images named as CXR-01 is, and a box on at least one")
        return self

    def faults(self, study: Study) -> Iterator[str]:
        for name, ends in self.boxes.items():
            images = [image for image in study.images if image.header.get("PatientID") == name]
            if len(images) != 1:
                yield f"{len(images)} images have the PatientID {name}, where one is needed"
            elif ends and not (min(ends) >= 0 and images[0].holds((max(ends[::2]) - 1, max(ends[1::2]) - 1))):
                yield f"{name}'s box leaves its image"


def verify(run: Run[Sequence[Finding]], gold: BoxGold) -> list[Part]:
    images = {str(image.header.get("PatientID")): image for image in run.study.images}
    said = _one_each(run, list(gold.boxes))
    boxes = {name: shape for name, shape in said.items() if shape}
    right = {name: box(*ends) for name, ends in gold.boxes.items() if ends}
    agreed = sum((name in boxes) == (name in right) for name in said)
    overlaps = {name: geometry.overlap(boxes[name], right[name]) if name in boxes else 0 for name in right}
    for name in gold.boxes:
        own, true = ([shapes[name]] if name in shapes else [] for shapes in (boxes, right))
        run.show(View(name, images[name], own, true))
    parts = [
        Part(
            "presence",
            40,
            agreed / len(gold.boxes),
            f"{len(boxes)} with a box, {len(said) - len(boxes)} with none",
            "right for each image",
            f"present on {', '.join(right)}",
        ),
        Part(
            "boxes",
            45,
            sum(each >= 0.5 - ROUNDING for each in overlaps.values()) / len(right),
            f"on {', '.join(boxes)}" if boxes else "no box" if run.answer else "not given",
            "IoU at least 0.5 for each pneumothorax",
            "; ".join(f"{name}: IoU {amount(each)}" for name, each in overlaps.items()),
        ),
    ]
    annotations = _annotations(run, {images[name]: shape for name, shape in boxes.items()}, least=len(right))
    return [*(part.quoting(_unreadable(run.answer)) for part in parts), annotations]


def _unreadable(findings: Sequence[Finding]) -> list[Unreadable]:
    return [each.unreadable for each in findings if each.unreadable]


def _one_each(run: Run[Sequence[Finding]], names: Sequence[str]) -> dict[str, Shape | None]:
    """Return each image's box. One without a single readable answer is left out, and so is wrong."""
    numbers = {int(re.sub(r"\D", "", name)): name for name in names}
    for number in sorted({each.number for each in run.answer if each.number is not None} - set(numbers))[:5]:
        run.warn("other-images", f"There is no image CXR-{number:02}. Its row is ignored.")
    said = {}
    for number, name in numbers.items():
        rows = [each for each in run.answer if each.number == number]
        given = [*{each.box for each in rows}]
        if _unreadable(rows):  # The check of the submission has warned of it.
            continue
        if len(given) > 1:
            run.warn("rows", f"{name} has rows that differ, so it counts as wrong. Give it one.")
        elif given and given[0] and not geometry.area(given[0]):
            run.warn("rows", f"The box on {name} has no area, so it counts as wrong. {_CURE}")
        elif given:
            said[name] = given[0]
        elif run.answer:
            run.warn("rows", f"{name} has no answer, so it counts as wrong. {_CURE}")
    return said


def _annotations(run: Run[Sequence[Finding]], boxes: Mapping[Image, Shape], *, least: int) -> Part:
    """Shared among the boxes, or `least` if they are fewer: one box must not earn it all."""
    saved: dict[Image, list[Shape]] = {}
    for shape in run.shapes:
        if shape.kind in ("polygon", "polyline") and len(shape.points) > 3:
            saved.setdefault(run.study.by_uid[shape.sop_instance_uid or ""], []).append(shape)
    matched = sum(_is_saved(shape, saved[image]) for image, shape in boxes.items() if image in saved)
    if matched < len(saved):
        run.warn(
            "saved-shapes", "An image's saved rectangles are not just the one that the answer gives for it."
        )
    others = {image: shape for image, shape in boxes.items() if image not in saved}
    found = exported_pictures.examine(run, others) if others else exported_pictures.Exports()
    settled = found.confirmed | found.contradicted
    unsettled = {image: shape for image, shape in others.items() if image not in settled}
    asked = [_review(run, found.unverified, *each) for each in unsettled.items()] if found.unverified else []
    rated = min(
        sum(review.credit or 0 for review in asked), len(found.unverified)
    )  # One box for each picture.
    counts = {
        "saved": matched,
        "seen in a picture": len(found.confirmed),
        "for the organizers to rate": len(asked),
    }
    shown = ", ".join(f"{count} {how}" for how, count in counts.items() if count) or "none shown"
    return Part(
        "annotations",
        15,
        (matched + len(found.confirmed) + rated) / max(len(boxes.keys() | saved.keys()), least),
        f"{len(boxes)} declared: {shown}",
        "each box within 2 px of the one saved rectangle on its image, or in a picture of its own",
        evidence="saved" if saved and not (found.confirmed or asked) else "picture",
        reviews=asked,
    )


def _review(
    run: Run[Sequence[Finding]], exports: Sequence[reviews.Export], image: Image, shape: Shape
) -> Review:
    name = image.header.get("PatientID")
    expected = overlays.render(View("", image, [shape]), with_gold=False, side=reviews.TILE_SIDE)
    return reviews.review(
        run,
        exports,
        topic="box",
        question=f"Does an exported picture show {name} with the rectangle that the answer gives?",
        claim=f"{image.uid} {[float(side) for side in geometry.bounds(shape)]}",
        expected={f"{name}, as in the answer": expected},
    )


def _is_saved(declared: Shape, saved: Sequence[Shape]) -> bool:
    sides = zip(geometry.bounds(declared), geometry.bounds(saved[0]), strict=True)
    return len({geometry.bounds(each) for each in saved}) == 1 and all(close(a, b, 2) for a, b in sides)


def read(files: Bundle, name: str) -> list[Finding]:
    """Cells are joined and split again, since people also type spaces between them."""
    rows = read_rows(files, name, Row, key="image")
    lines = [" ".join(_cells(row)) for row in rows]
    order = list(_HEADINGS)
    if lines and not _NAME.match(lines[0]) and sorted(headed := _columns(lines[0])) == sorted(order):
        order, lines = headed, lines[1:]
    findings = [each for line in lines if (each := _finding(line, order))]
    # Under a header such as "x y w h", four numbers are not two corners.
    if (lines and not findings) or any(
        map(_is_a_header, takewhile(lambda line: not _NAME.match(line), lines))
    ):
        raise IntakeError("answer", f"{name} has no columns named x1, y1, x2 and y2. {_CURE}", name)
    return findings


def _is_a_header(line: str) -> bool:
    return bool(line) and not re.search(r"(\b\d+|\bnone)$", line, re.I)


def _cells(row: Row) -> list[str]:
    too_long = {each.key: each.given for each in row.unreadable()}
    return [text for key, cell in row if (text := cell or too_long.get(key))]


def _columns(header: str) -> list[str]:
    """The corners' order in a header that the table reader took for a row."""
    known = {each.replace("_", ""): key for key, others in _HEADINGS.items() for each in (key, *others)}
    return [known.get(word, "") for word in re.sub("[_-]", "", header.casefold()).split()[-4:]]


def _finding(line: str, order: Sequence[str]) -> Finding | None:
    """Return None for a row that is empty, or has only a name."""
    found = _NAME.match(line)
    number = int(found[1]) if found else None
    rest = line[found.end() if found else 0 :].casefold().strip("()[]'\" ")
    if not rest:
        return None
    if found and re.fullmatch(r"(none|absent|negative|no)([\s,.0-]|none|n/?a)*", rest):
        return Finding(number, None)
    rest = re.sub(r"(?<=\d) (?=px|pixel)", "", rest)
    for words in (rest.split(), rest.replace(",", " ").split()) if found else ():
        with suppress(ValueError):
            corners = [units.convert(word, units.PIXEL_POSITION) for word in words]
            if len(corners) == 4 and max(map(abs, corners)) <= 1e6:
                return Finding(number, box(**dict(zip(order, corners, strict=True))))
    fault = "cannot be read. Write the image's name, then x1, y1, x2 and y2 in pixels, or none"
    return Finding(number, None, Unreadable.of("the row", line, fault))


TASK = Task[Sequence[Finding], BoxGold](
    instruction=INSTRUCTION,
    answer_file="boxes.tsv",
    read=read,
    blank=(),
    example=EXAMPLE,
    schema=Row.model_json_schema(),
    gold=BoxGold,
    verify=verify,
    unreadable=_unreadable,
    asks_for_picture=True,
)
