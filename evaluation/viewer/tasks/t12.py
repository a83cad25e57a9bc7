"""Task T12: find the lesion with the highest uptake on a fused PET/CT, and measure its SUVmax."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pydantic import ConfigDict, Field

from evaluation import wording
from evaluation.viewer.imaging import fusion, geometry
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Point, Shape, region
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.scoring import exported_pictures, reviews
from evaluation.viewer.scoring.parts import (
    NOT_GIVEN,
    Evidence,
    NotGiven,
    Part,
    format_amount,
    score_within_fraction,
)
from evaluation.viewer.scoring.task import GroundTruth, json_answer_task
from evaluation.viewer.submission.answers import Answer, PatientPosition, Place, Suv, Whole
from evaluation.viewer.submission.task_output import TaskOutput

INSTRUCTION = """\
Open the PET/CT study LYM-005 in RadiAnt, and show the PET fused over the CT. Find the lesion with the highest
uptake. The brain, the myocardium and the bladder are not lesions, and naming one scores 0. Measure the lesion
with the ellipse tool on each of its slices, and give its greatest body-weight SUV as `suv_max`.

Give one point inside it: as the PET's `slice` (its InstanceNumber) and `pixel`, or else as `lps_mm`, the
three patient coordinates. The two series have the same grid.

Export the fused view of that slice, as a JPEG or BMP, into `output/`."""
EXAMPLE = {"suv_max": 1.0, "slice": 1, "pixel": [10, 10]}
_ONE_SPOT_MM = 60


class HottestLesion(Answer):
    model_config = ConfigDict(title="Finding")  # The title that the task's schema.json gives.
    ONE_OF = (("slice", "pixel"), ("lps_mm",))
    suv_max: Suv | None = None
    slice: Whole | None = None
    pixel: Place | None = None
    lps_mm: list[PatientPosition] | None = Field(None, min_length=3, max_length=3)


class LesionGroundTruth(GroundTruth):
    MASKS = ("lesion", "physiologic")
    SERIES = ("series",)
    series: Series  # The PET series.
    suv_max: float = Field(gt=0)

    def find_problems(self, study: Study) -> Iterator[str]:
        if study.series(self.series)[0].header.get("Modality") != "PT":
            yield f"series {self.series} is not a PET series"
        if self.mask("physiologic").at(self.mask("lesion").centre):
            yield "the lesion lies in the mask of physiologic uptake"


def verify(output: TaskOutput[HottestLesion], ground_truth: LesionGroundTruth) -> list[Part]:
    """Score task T12, finding the lesion with the highest PET uptake: an exported PET/CT fusion picture, the
    lesion's location, and its SUVmax.
    """
    lesion = Part("lesion", 50, 0, _why_no_point(output.answer), "a point inside the hottest lesion")
    physiologic = False
    if place := _find_point(output, ground_truth):
        image, point, evidence = place
        position = image.to_patient(*point)
        physiologic = bool(ground_truth.mask("physiologic").at(position))
        is_inside = bool(ground_truth.mask("lesion").at(position))
        elsewhere = "a physiologic site" if physiologic else "outside"
        lesion = replace(
            lesion,
            credit=is_inside,
            measured=f"({format_amount(point[0])}, {format_amount(point[1])}) on slice {image.number}",
            ground_truth="inside" if is_inside else elsewhere,
            evidence=evidence,
        )
        output.show(View(f"PET, slice {image.number}", image, [Shape("point", (point,))]))
    if middle := _middle_of_lesion(output, ground_truth):
        output.show(
            View(
                f"the lesion, slice {middle.number}",
                middle,
                ground_truth=[region(ground_truth.mask("lesion").on(middle))],
                secret=True,
            )
        )
    uptake = score_within_fraction("SUVmax", output.answer.suv_max, ground_truth.suv_max, 0.10, weight=35)
    return [
        _score_fusion(output, place[0] if place else None).only_if(
            not physiologic, "and no physiologic site named"
        ),
        lesion,
        uptake.only_if(bool(lesion.credit), "on the right lesion"),
    ]


def _why_no_point(answer: HottestLesion) -> str:
    if answer.lps_mm:
        return "lps_mm lies outside the series"
    if answer.slice is None:
        return NotGiven("slice not given") if answer.pixel else NOT_GIVEN
    return f"there is no slice {answer.slice}" if answer.pixel else NotGiven("pixel not given")


def _find_point(
    output: TaskOutput[HottestLesion], ground_truth: LesionGroundTruth
) -> tuple[Image, Point, Evidence] | None:
    """Return where a participant located a PET lesion: the point in their answer file, or else the most
    central of their annotations.

    Return None if there are no annotations, or if they are not all at one spot.
    """
    answer = output.answer
    if (image := output.slice(ground_truth.series, answer.slice)) and answer.pixel:
        return image, answer.pixel.point, "declared"
    if answer.lps_mm:
        image = min(
            output.study.series(ground_truth.series),
            key=lambda each: each.from_patient(answer.lps_mm or ())[1],
        )
        point, distance = image.from_patient(answer.lps_mm)
        return (image, point, "declared") if distance <= float(image.header.SliceThickness) else None
    kinds = (
        [shape for shape in output.shapes if shape.kind == kind] for kind in ("ellipse", "point", "arrow")
    )
    marks = [
        (
            output.study.by_uid[shape.sop_instance_uid or ""],
            shape.points[0] if shape.kind == "arrow" else geometry.centre(shape),
        )
        for shape in next(filter(None, kinds), [])
    ]
    if not marks:
        return None
    places = np.array([image.to_patient(*point) for image, point in marks])
    if np.ptp(places, axis=0).max() > _ONE_SPOT_MM:
        output.warn(
            "saved-shapes",
            "The shapes saved from the viewer mark several places, so it is unclear which lesion you "
            "mean. Give its position in pet.json.",
        )
        return None
    image, point = marks[int(np.square(places - places.mean(axis=0)).sum(axis=1).argmin())]
    return image, point, "saved"


def _middle_of_lesion(output: TaskOutput[HottestLesion], ground_truth: LesionGroundTruth) -> Image | None:
    centre = ground_truth.mask("lesion").centre
    return min(
        output.study.series(ground_truth.series), key=lambda each: each.from_patient(centre)[1], default=None
    )


def _score_fusion(output: TaskOutput[HottestLesion], pet: Image | None) -> Part:
    """Score a participant's exported PET/CT fusion picture.

    If it cannot be matched to the PET slice that they chose, ask the organizers to rate it.
    """
    limit = "a picture of the PET fused over the CT"
    part = Part("fusion", 15, 0, "no picture", limit, evidence="picture")
    unchecked: list[reviews.UncheckedPicture] = []
    for name, picture in output.pictures():
        basename = name.rpartition("/")[2]
        if not fusion.has_colour_over_grey(picture):
            part = replace(part, measured=f"{basename} is not colour over grey")
        elif pet and fusion.shows_fused(picture, pet, output.study):
            return replace(part, credit=1, measured=f"{basename} shows slice {pet.number}, fused")
        else:
            exported_pictures.add_if_new(unchecked, name, picture)
    if not unchecked:
        return part
    question = "Does an exported picture show a PET slice in colour, fused over its CT slice in grey?"
    review = reviews.build_review(output, unchecked, topic="fusion", question=question)
    measured = f"{wording.count(len(unchecked), 'picture')} that cannot be checked"
    return replace(part, credit=review.credit or 0, measured=measured, reviews=[review])


_PLACE = ("slice", "pixel", "lps_mm")
_KEYS = {"lesion": _PLACE, "SUVmax": ("suv_max", *_PLACE)}
TASK = json_answer_task(
    INSTRUCTION,
    "pet.json",
    HottestLesion,
    EXAMPLE,
    LesionGroundTruth,
    verify,
    keys=_KEYS,
    asks_for_picture=True,
)
