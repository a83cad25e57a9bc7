"""Task T03: measure the attenuation of the liver and the spleen, with two circles on one CT slice."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Shape, circle, region
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.scoring.parts import (
    NOT_GIVEN,
    ROUNDING,
    Evidence,
    NotGiven,
    Part,
    format_amount,
    is_close,
)
from evaluation.viewer.scoring.task import GroundTruth, json_answer_task
from evaluation.viewer.submission.answers import Answer, Hounsfield, Pixels, Place, Whole
from evaluation.viewer.submission.task_output import TaskOutput

JOB = """\
On one slice, place a circle of 1 cm² in the right lobe of the liver, and another in the spleen. Keep both
wholly inside their organ, and clear of vessels. For each, give its slice's InstanceNumber, its `centre` and
`radius` in pixels, and its `mean_hu`. `difference_hu` is the liver's mean minus the spleen's."""
INSTRUCTION = f"""\
Open the unenhanced CT ABD-102 in RadiAnt, and use its ellipse tool. {JOB}

Export the slice with both circles visible, as a JPEG or BMP, into `output/`."""
_ROI = {"slice": 1, "centre": [10, 10], "radius": 6, "mean_hu": 0}
EXAMPLE = {"liver": _ROI, "spleen": _ROI, "difference_hu": 0}


class Roi(Answer):
    slice: Whole | None = None
    centre: Place | None = None
    radius: Pixels | None = None
    mean_hu: Hounsfield | None = None


class Attenuation(Answer):
    liver: Roi | None = None
    spleen: Roi | None = None
    difference_hu: Hounsfield | None = None


class OrganGroundTruth(GroundTruth):
    MASKS = ("liver", "spleen", "vessels")  # The liver's mask covers only the right lobe.
    SERIES = ("series",)
    series: Series
    liver_hu: float
    spleen_hu: float

    def find_problems(self, study: Study) -> Iterator[str]:
        for organ, given in (("liver", self.liver_hu), ("spleen", self.spleen_hu)):
            centre = self.mask(organ).centre
            image = min(study.series(self.series), key=lambda each: each.from_patient(centre)[1])
            if not self.mask(organ).matches_hu(given, image):
                yield f"{organ}_hu is over 15 HU from what its mask covers on slice {image.number}"


@dataclass(frozen=True)
class _Circle:
    image: Image
    shape: Shape
    evidence: Evidence


def verify(output: TaskOutput[Attenuation], ground_truth: OrganGroundTruth) -> list[Part]:
    """Score the liver and spleen attenuation task: both circles' placement, their mean HU, and the
    difference.
    """
    rois = {"liver": output.answer.liver or Roi(), "spleen": output.answer.spleen or Roi()}
    drawn = {organ: _find_circle(output, ground_truth, organ, roi) for organ, roi in rois.items()}
    one_slice = len({each.image for each in drawn.values() if each}) < 2
    places = [
        _score_placement(organ, roi, drawn[organ], ground_truth).only_if(one_slice, "both on one slice")
        for organ, roi in rois.items()
    ]
    values = [
        _score_mean(organ, roi.mean_hu, drawn[organ], getattr(ground_truth, f"{organ}_hu"))
        for organ, roi in rois.items()
    ]
    liver = rois["liver"].mean_hu
    spleen = rois["spleen"].mean_hu
    given = output.answer.difference_hu
    agrees = liver is not None and spleen is not None and is_close(given, liver - spleen, 1)
    difference = Part(
        "difference", 30, agrees, format_amount(given, "HU"), "within 1 HU of the reported liver minus spleen"
    )
    for image in dict.fromkeys(each.image for each in drawn.values() if each):
        own = [each.shape for each in drawn.values() if each and each.image is image]
        output.show(
            View(
                f"slice {image.number}",
                image,
                own,
                [region(ground_truth.mask(name).on(image)) for name in ground_truth.MASKS],
            )
        )
    return [
        *places,
        *values,
        difference.only_if(all(part.credit for part in values), "with both means right"),
    ]


def _find_circle(
    output: TaskOutput[Attenuation], ground_truth: OrganGroundTruth, organ: str, roi: Roi
) -> _Circle | None:
    """Return a participant's circular ROI for the liver or the spleen: from their answer file, or else from
    their annotations if these have exactly two ellipses.

    Of those two, the one further to the patient's right is taken for the liver.
    """
    if (image := output.slice(ground_truth.series, roi.slice)) and roi.centre and roi.radius:
        return _Circle(image, circle(roi.centre.point, abs(roi.radius)), "declared")
    saved = [
        _Circle(output.study.by_uid[s.sop_instance_uid or ""], s, "saved")
        for s in output.shapes_if_exactly("ellipse", 2)
    ]
    saved.sort(key=lambda each: each.image.to_patient(*geometry.centre(each.shape))[0])
    return saved[organ == "spleen"] if saved else None


def _why_no_circle(roi: Roi) -> str:
    if lacking := [key for key in ("slice", "centre", "radius") if getattr(roi, key) is None]:
        return NOT_GIVEN if len(lacking) == 3 else NotGiven(f"{' and '.join(lacking)} {NOT_GIVEN}")
    return f"there is no slice {roi.slice}" if roi.radius else "its radius is 0"


def _score_placement(organ: str, roi: Roi, drawn: _Circle | None, ground_truth: OrganGroundTruth) -> Part:
    part = Part(f"{organ} circle", 15, 0, "", "0.8 to 1.2 cm², inside the organ and off its vessels")
    if drawn is None:
        return replace(part, measured=_why_no_circle(roi))
    image = drawn.image
    area = geometry.area(drawn.shape, drawn.image.spacing) / 100
    inside = geometry.rasterize(drawn.shape, image.size)
    stray = int(
        (inside & ~(ground_truth.mask(organ).on(image) & ~ground_truth.mask("vessels").on(image))).sum()
    )
    left, top, right, bottom = geometry.bounds(drawn.shape)
    whole = image.contains((left, top)) and image.contains((right, bottom)) and inside.any()
    return replace(
        part,
        credit=bool(whole and not stray and 0.8 - ROUNDING <= area <= 1.2 + ROUNDING),
        measured=f"{format_amount(area, 'cm²')} on slice {image.number}",
        ground_truth=f"{stray} of its {inside.sum()} pixels are outside, or on a vessel",
        evidence=drawn.evidence,
    )


def _score_mean(organ: str, reported: float | None, drawn: _Circle | None, organ_hu: float) -> Part:
    mean = None
    if drawn and (inside := geometry.rasterize(drawn.shape, drawn.image.size)).any():
        mean = float(drawn.image.values()[inside].mean())
    expected = f"the organ has {format_amount(organ_hu, 'HU')}"
    if mean is not None:
        expected += f", and the circle {format_amount(mean, 'HU')}"
    return Part(
        f"{organ} mean",
        20,
        is_close(reported, mean, 5) and is_close(reported, organ_hu, 8),
        format_amount(reported, "HU"),
        "within 5 HU of the circle's mean, and 8 HU of the organ's",
        expected,
    )


_CIRCLES = {organ: (f"{organ}.slice", f"{organ}.centre", f"{organ}.radius") for organ in ("liver", "spleen")}
KEYS = {
    **{f"{organ} circle": keys for organ, keys in _CIRCLES.items()},
    **{f"{organ} mean": (f"{organ}.mean_hu", *keys) for organ, keys in _CIRCLES.items()},
    "difference": ("difference_hu", "liver.mean_hu", "spleen.mean_hu"),
}
TASK = json_answer_task(
    INSTRUCTION, "hu.json", Attenuation, EXAMPLE, OrganGroundTruth, verify, keys=KEYS, asks_for_picture=True
)
