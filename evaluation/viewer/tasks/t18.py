"""T18: a mass on both views of the right breast, with its clock position, depth and size."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.shapes import Point, Shape
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.rules.clock import hours_apart
from evaluation.viewer.scoring.matching import after_surplus
from evaluation.viewer.scoring.parts import Part, amount, close, within
from evaluation.viewer.scoring.task import Gold, typed_task
from evaluation.viewer.submission.answers import Answer, Centimetres, Millimetres, Number
from evaluation.viewer.submission.task_output import Run, View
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
_LEAST_OVERLAP, _SIZE_MM = 0.5, 3
_TIME = re.compile(r"([0-9]{1,2}(?:\.[0-9]+)?)(?::([0-5][0-9]))? ?(?:o\W?clock|h)?")


def _hours(value: Any) -> Any:
    found = _TIME.fullmatch(value.strip().casefold()) if isinstance(value, str) else None
    return float(found[1]) + int(found[2] or 0) / 60 if found else value


class Mass(Answer):
    clock: Annotated[Number, BeforeValidator(_hours)] | None = None
    nipple_distance_cm: Centimetres | None = None
    size_mm: Millimetres | None = None


class Sighting(BaseModel):
    """The mass on one view."""

    model_config = Gold.model_config
    image: int  # Its InstanceNumber, since all views may be in one series.
    ellipse: tuple[Point, Point, Point, Point]  # The ends of one axis, then of the other.
    nipple_distance_cm: float = Field(gt=0, le=30)
    size_mm: float = Field(gt=0)

    @property
    def shape(self) -> Shape:
        return Shape("ellipse", self.ellipse)

    def faults(self, image: Image | None) -> Iterator[str]:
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
        elif not image.holds(first):
            yield "is outside its image"
        elif not close(self.size_mm, long, max(_SIZE_MM, long / 3)):
            yield f"has a size of {amount(self.size_mm, 'mm')}, but an ellipse of {amount(long, 'mm')}"


class MassGold(Gold):
    SERIES = ("cc", "mlo")
    cc: Series
    mlo: Series
    on_cc: Sighting
    on_mlo: Sighting
    clock: float = Field(gt=0, lt=13)

    def views(self, study: Study) -> dict[str, tuple[Image | None, Sighting]]:
        return {
            "CC": (study.slice(self.cc, self.on_cc.image), self.on_cc),
            "MLO": (study.slice(self.mlo, self.on_mlo.image), self.on_mlo),
        }

    def faults(self, study: Study) -> Iterator[str]:
        views = self.views(study)
        if views["CC"][0] and views["CC"][0] is views["MLO"][0]:
            yield "on_cc and on_mlo are on the same image"
        if (mlo := views["MLO"][0]) and not mlo.header.get("PositionerPrimaryAngle"):
            yield f"{mlo.name} has no PositionerPrimaryAngle, to which the instruction refers"
        for name, (image, sighting) in views.items():
            yield from (f"on_{name.lower()} {fault}" for fault in sighting.faults(image))


def verify(run: Run[Mass], gold: MassGold) -> list[Part]:
    views = gold.views(run.study)
    right = [image for image, _ in views.values()]
    if any(each.shape.kind == "ellipse" and each.image not in right for each in run.drawn):
        run.warn("other-series", "Only ellipses on the right CC and MLO views count. The others are ignored.")
    if run.shapes and not any(shape.kind == "ellipse" for shape in run.shapes):
        run.warn("saved-shapes", "None of the saved shapes is an ellipse. Draw them with the Ellipse tool.")
    size = max(gold.on_cc.size_mm, gold.on_mlo.size_mm)
    return [
        *(_ellipse(run, name, image, sighting) for name, (image, sighting) in views.items()),
        _clock(run, gold.clock),
        _distance(run.answer.nipple_distance_cm, gold),
        within("size", run.answer.size_mm, size, _SIZE_MM, weight=20, unit="mm"),
    ]


def _ellipse(run: Run[Mass], name: str, image: Image | None, mass: Sighting) -> Part:
    own = [each.shape for each in run.drawn if each.image is image and each.shape.kind == "ellipse"]
    if image:
        run.show(View(f"right {name}", image, own, [mass.shape]))
    overlaps = (geometry.overlap(shape, mass.shape) for shape in _nearest(own, mass.shape))
    best = round(max(overlaps, default=0), 4)  # Files hold 32-bit floats.
    return Part(
        f"{name} ellipse",
        20,
        (best >= _LEAST_OVERLAP) * after_surplus(1, len(own)),
        f"{len(own)} on the right {name}",
        f"IoU at least {_LEAST_OVERLAP}. More ellipses on the view divide the credit",
        f"IoU {best:g}",
        "saved",
    )


def _nearest(shapes: Sequence[Shape], mass: Shape) -> list[Shape]:
    """Overlaps are slow, and among more ellipses than these a right one would earn next to nothing."""
    middle = geometry.centre(mass)
    return sorted(shapes, key=lambda each: (geometry.length(geometry.centre(each), middle), each.points))[
        :200
    ]


def _clock(run: Run[Mass], hour: float) -> Part:
    given = run.answer.clock
    shown = amount(given, "o'clock")
    if given is not None and not 0 <= given < 13:
        run.warn("clock", f"A clock has no hour {amount(given)}. Give one from 1 to 12.")
        given = None
    near = given is not None and close(hours_apart(given, hour), 0, 1)
    return Part("clock position", 20, near, shown, "within 1 hour", amount(hour, "o'clock"))


def _distance(given: float | None, gold: MassGold) -> Part:
    cc, mlo = gold.on_cc.nipple_distance_cm, gold.on_mlo.nipple_distance_cm
    return Part(
        "nipple distance",
        20,
        close(given, cc, 1) or close(given, mlo, 1),
        amount(given, "cm"),
        "within 1 cm, on either view",
        f"{amount(cc, 'cm')} on CC, and {amount(mlo, 'cm')} on MLO",
    )


_KEYS = {"clock position": ("clock",), "nipple distance": ("nipple_distance_cm",), "size": ("size_mm",)}
TASK = typed_task(INSTRUCTION, "mass.json", Mass, EXAMPLE, MassGold, verify, keys=_KEYS)
