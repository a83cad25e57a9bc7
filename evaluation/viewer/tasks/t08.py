"""Task T08: find the end vertebrae of a thoracic scoliosis, and measure its Cobb angle."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Self

import shapely
from pydantic import Field, model_validator

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Point, Shape
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.scoring.parts import (
    NOT_GIVEN,
    ROUNDING,
    Evidence,
    NotGiven,
    Part,
    format_amount,
    is_close,
    score_within,
)
from evaluation.viewer.scoring.task import GroundTruth, json_answer_task
from evaluation.viewer.submission.answers import Answer, Degrees, Place, Text, UnreadableValue
from evaluation.viewer.submission.task_output import TaskOutput

INSTRUCTION = """\
Open the standing spine radiograph SCOL-12 in RadiAnt. Find the end vertebrae of the major thoracic curve: the
ones above and below its apex that tilt the most. T1 bears the first pair of ribs, and T12 the last. With the
Cobb angle tool, draw one line along the top of the upper end vertebra, and one along the bottom of the lower.

Give their labels, such as `T2` or `L3`, as `upper_vertebra` and `lower_vertebra`. `angle_deg` is the acute
angle between the lines. `upper_line` and `lower_line` each hold the two ends of a line, in pixels.

Export the image with both lines visible, as a JPEG or BMP, into `output/`."""
EXAMPLE = {
    "upper_vertebra": "C3",
    "lower_vertebra": "C7",
    "angle_deg": 0,
    "upper_line": [[10, 10], [90, 10]],
    "lower_line": [[10, 50], [90, 50]],
}
_LEVELS = [f"{part}{n}" for part, count in (("C", 7), ("T", 12), ("L", 5)) for n in range(1, count + 1)]
_NEAR_MM = 2  # A line along an endplate may lie just outside the bone.


class Cobb(Answer):
    upper_vertebra: Text | None = None
    lower_vertebra: Text | None = None
    angle_deg: Degrees | None = None
    upper_line: list[Place] | None = Field(None, min_length=2, max_length=2)
    lower_line: list[Place] | None = Field(None, min_length=2, max_length=2)


class CobbGroundTruth(GroundTruth):
    upper_vertebra: str
    lower_vertebra: str
    angle_deg: float
    # Each vertebral body's outline in pixels, starting with the two ends of its upper endplate.
    outlines: dict[str, Annotated[list[Point], Field(min_length=4)]]

    @model_validator(mode="after")
    def _known_levels(self) -> Self:
        if not {self.upper_vertebra, self.lower_vertebra} <= set(self.outlines) <= set(_LEVELS):
            raise ValueError("needs labels from C1 to L5, and the outline of each end vertebra")
        return self

    def find_problems(self, study: Study) -> Iterator[str]:
        if len(study.images) != 1:
            yield f"the study has {len(study.images)} images, where one is needed"
        for level in (self.upper_vertebra, self.lower_vertebra):
            if not all(map(study.images[0].contains, self.outlines[level])):
                yield f"{level}'s outline extends outside the image"


def verify(output: TaskOutput[Cobb], ground_truth: CobbGroundTruth) -> list[Part]:
    """Score task T08, measuring a scoliosis: the upper and lower end vertebrae, the Cobb angle, and the two
    lines drawn to measure it.
    """
    upper = _parse_level(output, output.answer.upper_vertebra)
    lower = _parse_level(output, output.answer.lower_vertebra)
    angle = None if output.answer.angle_deg is None else abs(output.answer.angle_deg)
    if angle is not None and angle > 90:
        output.warn(
            "obtuse", f"angle_deg is {format_amount(angle, '°')}. Give the acute angle between the lines."
        )
    if upper and lower and _LEVELS.index(upper) > _LEVELS.index(lower):
        output.warn("swapped", f"upper_vertebra, {upper}, is below lower_vertebra, {lower}. Exchange them.")
    lines, evidence = _find_lines(output)
    ends = [
        Shape("polygon", tuple(ground_truth.outlines[end]))
        for end in (ground_truth.upper_vertebra, ground_truth.lower_vertebra)
    ]
    output.show(View("the Cobb lines", output.study.images[0], lines, ends))
    return [
        _score_end_vertebra(
            "upper end vertebra", output.answer.upper_vertebra, upper, ground_truth.upper_vertebra
        ),
        _score_end_vertebra(
            "lower end vertebra", output.answer.lower_vertebra, lower, ground_truth.lower_vertebra
        ),
        score_within("angle", angle, ground_truth.angle_deg, 3, weight=50, unit="°"),
        replace(
            _score_lines(lines, (upper, lower), angle, ground_truth, output.study.images[0].spacing),
            evidence=evidence,
        ),
    ]


def _parse_level(output: TaskOutput[Cobb], label: str | None) -> str | None:
    match = re.fullmatch(r"(C|TH?|D|L)[\s._-]*0?(\d\d?)", (label or "").upper())
    level = match and {"TH": "T", "D": "T"}.get(match[1], match[1]) + match[2]
    if label and level not in _LEVELS:
        output.warn("label", f"“{label}” is not one vertebra from C1 to L5. Write it as T2 or L3.")
    return level if level in _LEVELS else None


def _score_end_vertebra(name: str, label: str | None, given: str | None, expected: str) -> Part:
    credit = {0: 1, 1: 0.5}.get(abs(_LEVELS.index(given) - _LEVELS.index(expected)), 0) if given else 0
    part = Part(name, 20, credit, given or NOT_GIVEN, "exact, or half for one level off", expected)
    return part.with_unreadable([UnreadableValue.of("", label)]) if label and not given else part


def _find_lines(output: TaskOutput[Cobb]) -> tuple[list[Shape], Evidence]:
    """Return a participant's lines for measuring a Cobb angle: from their answer file, or else from their
    annotations if these have exactly two lines.
    """
    declared = [ends for ends in (output.answer.upper_line, output.answer.lower_line) if ends]
    if not declared and (saved := output.shapes_if_exactly("line", 2)):
        return saved, "saved"
    return [Shape("line", (start.point, end.point)) for start, end in declared], "declared"


def _score_lines(
    lines: list[Shape],
    levels: tuple[str | None, str | None],
    angle: float | None,
    ground_truth: CobbGroundTruth,
    spacing: geometry.Spacing,
) -> Part:
    limit = "within 1° of the reported angle, each on its own reported vertebra"
    part = Part("lines", 10, 0, NotGiven("two lines are not given"), limit)
    if len(lines) < 2:
        return part
    if any(line.points[0] == line.points[1] for line in lines):
        return replace(part, measured="a line has no length")
    drawn = geometry.angle_between(lines[0], lines[1], spacing)
    bodies = [ground_truth.outlines.get(level or "") for level in levels]
    placed = levels[0] != levels[1] and any(
        all(body and _lies_on(line, body, spacing) for line, body in zip(order, bodies, strict=True))
        for order in (lines, lines[::-1])
    )
    return replace(
        part,
        credit=placed and is_close(drawn, angle, 1),
        measured=f"they meet at {format_amount(drawn, '°')}",
        ground_truth="on the reported vertebrae" if placed else "not on the reported vertebrae",
    )


def _lies_on(line: Shape, outline: list[Point], spacing: geometry.Spacing) -> bool:
    """Return whether a line runs across a vertebra and passes near its middle.

    A line along the spine would touch every vertebra, so it does not count.
    """
    across = geometry.angle_between(line, Shape("line", tuple(outline[:2])), spacing) <= 45 + ROUNDING
    body, drawn = ([(x * spacing[0], y * spacing[1]) for x, y in points] for points in (outline, line.points))
    # Measured to the body's middle half, since wedged neighbours nearly touch at their corners.
    middle = shapely.Polygon(body).convex_hull & _middle_band(body)
    return across and bool(shapely.LineString(drawn).distance(middle) <= _NEAR_MM + ROUNDING)


def _middle_band(body: list[Point]) -> shapely.Geometry:
    (ax, ay), (bx, by) = body[:2]
    x = (ax + bx) / 2
    y = (ay + by) / 2
    width = geometry.length(body[0], body[1])
    axis = [(x + reach * (ay - by), y + reach * (bx - ax)) for reach in (-2, 2)]
    return shapely.LineString(axis).buffer(width / 4)


_KEYS = {
    "upper end vertebra": ("upper_vertebra",),
    "lower end vertebra": ("lower_vertebra",),
    "angle": ("angle_deg",),
    "lines": tuple(Cobb.model_fields),
}
TASK = json_answer_task(
    INSTRUCTION, "cobb.json", Cobb, EXAMPLE, CobbGroundTruth, verify, keys=_KEYS, asks_for_picture=True
)
