"""T12: the place and SUVmax of the hottest lesion, on fused PET and CT."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pydantic import Field

from evaluation import wording
from evaluation.viewer.imaging import fusion, geometry
from evaluation.viewer.imaging.shapes import Point, Shape, region
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.scoring import exported_pictures, reviews
from evaluation.viewer.scoring.parts import Evidence, Part, amount, within_share
from evaluation.viewer.scoring.task import Gold, typed_task
from evaluation.viewer.submission.answers import Answer, PatientPosition, Place, Suv, Whole
from evaluation.viewer.submission.task_output import Run, View

INSTRUCTION = """\
Open the PET/CT study LYM-005 in RadiAnt, and show the PET fused over the CT. Find the lesion with the highest
uptake. The brain, the myocardium and the bladder are not lesions, and naming one scores 0. Measure the lesion
with the ellipse tool on each of its slices, and give its greatest body-weight SUV as `suv_max`.

Give one point inside it: as the PET's `slice` (its InstanceNumber) and `pixel`, or else as `lps_mm`, the
three patient coordinates. The two series have the same grid.

Export the fused view of that slice, as a JPEG or BMP, into `output/`."""
EXAMPLE = {"suv_max": 1.0, "slice": 1, "pixel": [10, 10]}
_ONE_SPOT_MM = 60


class Finding(Answer):
    ONE_OF = (("slice", "pixel"), ("lps_mm",))
    suv_max: Suv | None = None
    slice: Whole | None = None
    pixel: Place | None = None
    lps_mm: list[PatientPosition] | None = Field(None, min_length=3, max_length=3)


class LesionGold(Gold):
    MASKS = ("lesion", "physiologic")
    SERIES = ("series",)
    series: Series  # The PET's.
    suv_max: float = Field(gt=0)

    def faults(self, study: Study) -> Iterator[str]:
        if study.series(self.series)[0].header.get("Modality") != "PT":
            yield f"series {self.series} is no PET"
        if self.mask("physiologic").at(self.mask("lesion").centre):
            yield "the lesion lies in the mask of physiologic uptake"


def verify(run: Run[Finding], gold: LesionGold) -> list[Part]:
    lesion = Part("lesion", 50, 0, _why_no_point(run.answer), "a point inside the hottest lesion")
    physiologic = False
    if place := _place(run, gold):
        image, point, evidence = place
        position = image.to_patient(*point)
        physiologic, found = (
            bool(gold.mask("physiologic").at(position)),
            bool(gold.mask("lesion").at(position)),
        )
        lesion = replace(
            lesion,
            credit=found,
            measured=f"({amount(point[0])}, {amount(point[1])}) on slice {image.number}",
            gold="inside" if found else "a physiologic site" if physiologic else "outside",
            evidence=evidence,
        )
        run.show(View(f"PET, slice {image.number}", image, [Shape("point", (point,))]))
    if middle := _middle_of_lesion(run, gold):
        run.show(
            View(
                f"the lesion, slice {middle.number}",
                middle,
                gold=[region(gold.mask("lesion").on(middle))],
                secret=True,
            )
        )
    uptake = within_share("SUVmax", run.answer.suv_max, gold.suv_max, 0.10, weight=35)
    return [
        _fusion(run, place[0] if place else None).only_if(not physiologic, "and no physiologic site named"),
        lesion,
        uptake.only_if(bool(lesion.credit), "on the right lesion"),
    ]


def _why_no_point(answer: Finding) -> str:
    if answer.lps_mm:
        return "lps_mm lies outside the series"
    if answer.slice is None:
        return "slice not given" if answer.pixel else "not given"
    return f"there is no slice {answer.slice}" if answer.pixel else "pixel not given"


def _place(run: Run[Finding], gold: LesionGold) -> tuple[Image, Point, Evidence] | None:
    """The declared point, else the middle one of the saved ellipses or points, if all mark one spot."""
    answer = run.answer
    if (image := run.slice(gold.series, answer.slice)) and answer.pixel:
        return image, answer.pixel.point, "declared"
    if answer.lps_mm:
        image = min(run.study.series(gold.series), key=lambda each: each.from_patient(answer.lps_mm or ())[1])
        point, distance = image.from_patient(answer.lps_mm)
        return (image, point, "declared") if distance <= float(image.header.SliceThickness) else None
    kinds = ([shape for shape in run.shapes if shape.kind == kind] for kind in ("ellipse", "point", "arrow"))
    marks = [
        (
            run.study.by_uid[shape.sop_instance_uid or ""],
            shape.points[0] if shape.kind == "arrow" else geometry.centre(shape),
        )
        for shape in next(filter(None, kinds), [])
    ]
    if not marks:
        return None
    places = np.array([image.to_patient(*point) for image, point in marks])
    if np.ptp(places, axis=0).max() > _ONE_SPOT_MM:
        run.warn("saved-shapes", "The saved shapes mark several places. Give the lesion's in the answer.")
        return None
    image, point = marks[int(np.square(places - places.mean(axis=0)).sum(axis=1).argmin())]
    return image, point, "saved"


def _middle_of_lesion(run: Run[Finding], gold: LesionGold) -> Image | None:
    centre = gold.mask("lesion").centre
    return min(run.study.series(gold.series), key=lambda each: each.from_patient(centre)[1], default=None)


def _fusion(run: Run[Finding], pet: Image | None) -> Part:
    """Confirm a picture against the slice that the answer names. Leave any other fused view to the raters."""
    limit = "a picture of the PET fused over the CT"
    part = Part("fusion", 15, 0, "no picture", limit, evidence="picture")
    unchecked: list[reviews.Export] = []
    for name, picture in run.pictures():
        basename = name.rpartition("/")[2]
        if not fusion.has_colour_over_grey(picture):
            part = replace(part, measured=f"{basename} is not colour over grey")
        elif pet and fusion.shows_fused(picture, pet, run.study):
            return replace(part, credit=1, measured=f"{basename} shows slice {pet.number}, fused")
        else:
            exported_pictures.keep_once(unchecked, name, picture)
    if not unchecked:
        return part
    question = "Does an exported picture show a PET slice in colour, fused over its CT slice in grey?"
    review = reviews.review(run, unchecked, topic="fusion", question=question)
    measured = f"{wording.count(len(unchecked), 'picture')} that cannot be checked"
    return replace(part, credit=review.credit or 0, measured=measured, reviews=[review])


_PLACE = ("slice", "pixel", "lps_mm")
_KEYS = {"lesion": _PLACE, "SUVmax": ("suv_max", *_PLACE)}
TASK = typed_task(
    INSTRUCTION, "pet.json", Finding, EXAMPLE, LesionGold, verify, keys=_KEYS, asks_for_picture=True
)
