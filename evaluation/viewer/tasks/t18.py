"""Task T18: mark a mass on both mammogram views of the right breast, and give its position and size."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Point, Shape
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.rules.clock import hours_apart
from evaluation.viewer.scoring.matching import surplus_factor
from evaluation.viewer.scoring.parts import Part, format_amount, is_close, score_within
from evaluation.viewer.scoring.task import GroundTruth, json_answer_task
from evaluation.viewer.submission.answers import Answer, Centimetres, Millimetres, Number
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks.export_steps import WEASIS

INSTRUCTION = f"""\
Open the screening mammogram MAM-17 in Weasis. One mass shows on both the CC and the MLO view of the right
breast. On each of the two, draw one ellipse that fits its edge. More ellipses on a view count against you.

- `clock` is its hour, from 1 to 12, as you face the patient: on the right breast, 9 is lateral.
- `nipple_distance_cm` runs from the nipple, where it meets the skin, to the mass's centre, on either view.
- `size_mm` is its longest dimension, on the view where that is greater.

Height on MLO is not true height. The nipple line runs back from the nipple, at a right angle to the chest
wall on CC, and to the pectoral muscle's edge on MLO. A mass that is L lateral to that line on CC, and M above
it on MLO, is (M - L cos t) / sin t above the nipple, where t is the MLO's Positioner Primary Angle, unsigned.

{WEASIS}"""
EXAMPLE = {"clock": 12, "nipple_distance_cm": 0, "size_mm": 0}
_MIN_OVERLAP = 0.5
_SIZE_MM = 3
_TIME = re.compile(r"([0-9]{1,2}(?:\.[0-9]+)?)(?::([0-5][0-9]))? ?(?:o\W?clock|h)?")


def _parse_clock(value: object) -> object:
    match = _TIME.fullmatch(value.strip().casefold()) if isinstance(value, str) else None
    return float(match[1]) + int(match[2] or 0) / 60 if match else value


class Mass(Answer):
    clock: Annotated[Number, BeforeValidator(_parse_clock)] | None = None
    nipple_distance_cm: Centimetres | None = None
    size_mm: Millimetres | None = None


class MassOnView(BaseModel):
    """The true position and size of the breast mass on one mammogram view."""

    model_config = GroundTruth.model_config
    image: int  # Its InstanceNumber, since all views may be in one series.
    ellipse: tuple[Point, Point, Point, Point]  # The ends of one axis, then of the other.
    nipple_distance_cm: float = Field(gt=0, le=30)
    size_mm: float = Field(gt=0)

    @property
    def shape(self) -> Shape:
        return Shape("ellipse", self.ellipse)

    def find_problems(self, image: Image | None) -> Iterator[str]:
        if image is None:
            yield f"names image {self.image}, which its series lacks"
            return
        if (image.header.get("ImageLaterality") or image.header.get("Laterality") or "R") != "R":
            yield "is not on the right breast"
        axes = self.ellipse[:2], self.ellipse[2:]
        short, long = sorted(geometry.length(a, b, image.spacing) for a, b in axes)
        first, second = (geometry.centre(Shape("line", ends)) for ends in axes)
        if not geometry.area(self.shape) or geometry.length(first, second, image.spacing) > short / 4:
            yield "has an ellipse whose two axes do not cross at their middles"
        elif not image.contains(first):
            yield "is outside its image"
        elif not is_close(self.size_mm, long, max(_SIZE_MM, long / 3)):
            yield (
                f"has a size of {format_amount(self.size_mm, 'mm')}, but an ellipse of "
                f"{format_amount(long, 'mm')}"
            )


class MassGroundTruth(GroundTruth):
    SERIES = ("cc", "mlo")
    cc: Series
    mlo: Series
    on_cc: MassOnView
    on_mlo: MassOnView
    clock: float = Field(gt=0, lt=13)

    def views(self, study: Study) -> dict[str, tuple[Image | None, MassOnView]]:
        return {
            "CC": (study.slice(self.cc, self.on_cc.image), self.on_cc),
            "MLO": (study.slice(self.mlo, self.on_mlo.image), self.on_mlo),
        }

    def find_problems(self, study: Study) -> Iterator[str]:
        views = self.views(study)
        if views["CC"][0] and views["CC"][0] is views["MLO"][0]:
            yield "on_cc and on_mlo are on the same image"
        if (mlo := views["MLO"][0]) and not mlo.header.get("PositionerPrimaryAngle"):
            yield f"{mlo.name} has no PositionerPrimaryAngle, to which the instruction refers"
        for name, (image, sighting) in views.items():
            yield from (f"on_{name.lower()} {reason}" for reason in sighting.find_problems(image))


def verify(output: TaskOutput[Mass], ground_truth: MassGroundTruth) -> list[Part]:
    """Score T18: the ellipse on each view, and the mass's clock position, nipple distance and size."""
    views = ground_truth.views(output.study)
    right = [image for image, _ in views.values()]
    if any(each.shape.kind == "ellipse" and each.image not in right for each in output.drawn):
        output.warn(
            "other-series", "Only ellipses on the right CC and MLO views count. The others are ignored."
        )
    if output.shapes and not any(shape.kind == "ellipse" for shape in output.shapes):
        output.warn(
            "saved-shapes", "None of the saved shapes is an ellipse. Draw them with the Ellipse tool."
        )
    size = max(ground_truth.on_cc.size_mm, ground_truth.on_mlo.size_mm)
    return [
        *(_score_ellipse(output, name, image, sighting) for name, (image, sighting) in views.items()),
        _score_clock(output, ground_truth.clock),
        _score_distance(output.answer.nipple_distance_cm, ground_truth),
        score_within("size", output.answer.size_mm, size, _SIZE_MM, weight=20, unit="mm"),
    ]


def _score_ellipse(output: TaskOutput[Mass], name: str, image: Image | None, mass: MassOnView) -> Part:
    own = [each.shape for each in output.drawn if each.image is image and each.shape.kind == "ellipse"]
    if image:
        output.show(View(f"right {name}", image, own, [mass.shape]))
    overlaps = (geometry.overlap(shape, mass.shape) for shape in _nearest(own, mass.shape))
    best = round(max(overlaps, default=0), 4)  # Files hold 32-bit floats.
    return Part(
        f"{name} ellipse",
        20,
        (best >= _MIN_OVERLAP) * surplus_factor(1, len(own)),
        f"{len(own)} on the right {name}",
        f"IoU at least {_MIN_OVERLAP}. More ellipses on the view divide the credit",
        f"IoU {best:g}",
        "saved",
    )


def _nearest(shapes: Sequence[Shape], mass: Shape) -> list[Shape]:
    """Return the 200 submitted ellipses nearest to the true breast mass, since computing overlaps is slow.

    Extra ellipses are penalized, so with more than 200 even a correct one would earn almost nothing.
    """
    middle = geometry.centre(mass)
    by_distance = sorted(
        shapes, key=lambda each: (geometry.length(geometry.centre(each), middle), each.points)
    )
    return by_distance[:200]


def _score_clock(output: TaskOutput[Mass], hour: float) -> Part:
    given = output.answer.clock
    shown = format_amount(given, "o'clock")
    if given is not None and not 0 <= given < 13:
        output.warn("clock", f"A clock has no hour {format_amount(given)}. Give one from 1 to 12.")
        given = None
    near = given is not None and is_close(hours_apart(given, hour), 0, 1)
    return Part("clock position", 20, near, shown, "within 1 hour", format_amount(hour, "o'clock"))


def _score_distance(given: float | None, ground_truth: MassGroundTruth) -> Part:
    cc, mlo = ground_truth.on_cc.nipple_distance_cm, ground_truth.on_mlo.nipple_distance_cm
    return Part(
        "nipple distance",
        20,
        is_close(given, cc, 1) or is_close(given, mlo, 1),
        format_amount(given, "cm"),
        "within 1 cm, on either view",
        f"{format_amount(cc, 'cm')} on CC, and {format_amount(mlo, 'cm')} on MLO",
    )


_KEYS = {"clock position": ("clock",), "nipple distance": ("nipple_distance_cm",), "size": ("size_mm",)}
TASK = json_answer_task(INSTRUCTION, "mass.json", Mass, EXAMPLE, MassGroundTruth, verify, keys=_KEYS)
