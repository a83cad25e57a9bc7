"""T08: the end vertebrae and Cobb angle of a thoracic scoliosis."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Self

import shapely
from pydantic import Field, model_validator

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.shapes import Point, Shape
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.scoring.parts import ROUNDING, Evidence, Part, amount, close, within
from evaluation.viewer.scoring.task import Gold, typed_task
from evaluation.viewer.submission.answers import Answer, Degrees, Place, Text, Unreadable
from evaluation.viewer.submission.task_output import Run, View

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


class CobbGold(Gold):
    upper_vertebra: str
    lower_vertebra: str
    angle_deg: float
    # Each body in pixels, beginning with the two ends of its upper endplate.
    outlines: dict[str, Annotated[list[Point], Field(min_length=4)]]

    @model_validator(mode="after")
    def _known_levels(self) -> Self:
        if not {self.upper_vertebra, self.lower_vertebra} <= set(self.outlines) <= set(_LEVELS):
            raise ValueError("needs labels from C1 to L5, and the outline of each end vertebra")
        return self

    def faults(self, study: Study) -> Iterator[str]:
        if len(study.images) != 1:
            yield f"the study has {len(study.images)} images, where one is needed"
        for level in (self.upper_vertebra, self.lower_vertebra):
            if not all(map(study.images[0].holds, self.outlines[level])):
                yield f"{level}'s outline leaves the image"


def verify(run: Run[Cobb], gold: CobbGold) -> list[Part]:
    upper, lower = _level(run, run.answer.upper_vertebra), _level(run, run.answer.lower_vertebra)
    angle = None if run.answer.angle_deg is None else abs(run.answer.angle_deg)
    if angle is not None and angle > 90:
        run.warn("obtuse", f"angle_deg is {amount(angle, '°')}. Give the acute angle between the lines.")
    if upper and lower and _LEVELS.index(upper) > _LEVELS.index(lower):
        run.warn("swapped", f"upper_vertebra, {upper}, is below lower_vertebra, {lower}. Exchange them.")
    lines, evidence = _lines(run)
    ends = [Shape("polygon", tuple(gold.outlines[end])) for end in (gold.upper_vertebra, gold.lower_vertebra)]
    run.show(View("the Cobb lines", run.study.images[0], lines, ends))
    return [
        _end("upper end vertebra", run.answer.upper_vertebra, upper, gold.upper_vertebra),
        _end("lower end vertebra", run.answer.lower_vertebra, lower, gold.lower_vertebra),
        within("angle", angle, gold.angle_deg, 3, weight=50, unit="°"),
        replace(
            _annotation(lines, (upper, lower), angle, gold, run.study.images[0].spacing), evidence=evidence
        ),
    ]


def _level(run: Run[Cobb], label: str | None) -> str | None:
    found = re.fullmatch(r"(C|TH?|D|L)[\s._-]*0?(\d\d?)", (label or "").upper())
    level = found and {"TH": "T", "D": "T"}.get(found[1], found[1]) + found[2]
    if label and level not in _LEVELS:
        run.warn("label", f"“{label}” is not one vertebra from C1 to L5. Write it as T2 or L3.")
    return level if level in _LEVELS else None


def _end(name: str, label: str | None, given: str | None, right: str) -> Part:
    credit = {0: 1, 1: 0.5}.get(abs(_LEVELS.index(given) - _LEVELS.index(right)), 0) if given else 0
    part = Part(name, 20, credit, given or "not given", "exact, or half for one level off", right)
    return part.quoting([Unreadable.of("", label)]) if label and not given else part


def _lines(run: Run[Cobb]) -> tuple[list[Shape], Evidence]:
    """The declared lines, else the saved ones if there are exactly two."""
    declared = [ends for ends in (run.answer.upper_line, run.answer.lower_line) if ends]
    if not declared and (saved := run.saved("line", 2)):
        return saved, "saved"
    return [Shape("line", (start.point, end.point)) for start, end in declared], "declared"


def _annotation(
    lines: list[Shape],
    levels: tuple[str | None, str | None],
    angle: float | None,
    gold: CobbGold,
    spacing: geometry.Spacing,
) -> Part:
    limit = "within 1° of the reported angle, each on its own reported vertebra"
    part = Part("lines", 10, 0, "two lines are not given", limit)
    if len(lines) < 2:
        return part
    if any(line.points[0] == line.points[1] for line in lines):
        return replace(part, measured="a line has no length")
    drawn = geometry.angle_between(lines[0], lines[1], spacing)
    bodies = [gold.outlines.get(level or "") for level in levels]
    placed = levels[0] != levels[1] and any(
        all(body and _lies_on(line, body, spacing) for line, body in zip(order, bodies, strict=True))
        for order in (lines, lines[::-1])
    )
    return replace(
        part,
        credit=placed and close(drawn, angle, 1),
        measured=f"they meet at {amount(drawn, '°')}",
        gold="on the reported vertebrae" if placed else "not on the reported vertebrae",
    )


def _lies_on(line: Shape, outline: list[Point], spacing: geometry.Spacing) -> bool:
    """It runs across the spine, since one along it would touch every vertebra."""
    across = geometry.angle_between(line, Shape("line", tuple(outline[:2])), spacing) <= 45 + ROUNDING
    body, drawn = ([(x * spacing[0], y * spacing[1]) for x, y in points] for points in (outline, line.points))
    # Measured to the body's middle half, since wedged neighbours nearly touch at their corners.
    middle = shapely.Polygon(body).convex_hull & _middle_band(body)
    return across and bool(shapely.LineString(drawn).distance(middle) <= _NEAR_MM + ROUNDING)


def _middle_band(body: list[Point]) -> shapely.Geometry:
    (ax, ay), (bx, by) = body[:2]
    x, y, width = (ax + bx) / 2, (ay + by) / 2, geometry.length(body[0], body[1])
    axis = [(x + reach * (ay - by), y + reach * (bx - ax)) for reach in (-2, 2)]
    return shapely.LineString(axis).buffer(width / 4)


_KEYS = {
    "upper end vertebra": ("upper_vertebra",),
    "lower end vertebra": ("lower_vertebra",),
    "angle": ("angle_deg",),
    "lines": tuple(Cobb.model_fields),
}
TASK = typed_task(
    INSTRUCTION, "cobb.json", Cobb, EXAMPLE, CobbGold, verify, keys=_KEYS, asks_for_picture=True
)
