"""T03: the attenuation of liver and spleen, in two circles on one slice."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.shapes import Shape, circle, region
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.scoring.parts import NOT_GIVEN, ROUNDING, Evidence, Part, amount, close
from evaluation.viewer.scoring.task import Gold, typed_task
from evaluation.viewer.submission.answers import Answer, Hounsfield, Pixels, Place, Whole
from evaluation.viewer.submission.task_output import Run, View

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


class OrganGold(Gold):
    MASKS = ("liver", "spleen", "vessels")  # The liver's has its right lobe alone.
    SERIES = ("series",)
    series: Series
    liver_hu: float
    spleen_hu: float

    def faults(self, study: Study) -> Iterator[str]:
        for organ, given in (("liver", self.liver_hu), ("spleen", self.spleen_hu)):
            centre = self.mask(organ).centre
            image = min(study.series(self.series), key=lambda each: each.from_patient(centre)[1])
            if not self.mask(organ).has_hu(given, image):
                yield f"{organ}_hu is over 15 HU from what its mask covers on slice {image.number}"


@dataclass(frozen=True)
class _Drawn:
    image: Image
    shape: Shape
    evidence: Evidence


def verify(run: Run[Attenuation], gold: OrganGold) -> list[Part]:
    rois = {"liver": run.answer.liver or Roi(), "spleen": run.answer.spleen or Roi()}
    drawn = {organ: _drawn(run, gold, organ, roi) for organ, roi in rois.items()}
    one_slice = len({each.image for each in drawn.values() if each}) < 2
    places = [
        _placement(organ, roi, drawn[organ], gold).only_if(one_slice, "both on one slice")
        for organ, roi in rois.items()
    ]
    values = [
        _value(organ, roi.mean_hu, drawn[organ], getattr(gold, f"{organ}_hu")) for organ, roi in rois.items()
    ]
    liver, spleen, given = rois["liver"].mean_hu, rois["spleen"].mean_hu, run.answer.difference_hu
    agrees = liver is not None and spleen is not None and close(given, liver - spleen, 1)
    difference = Part(
        "difference", 30, agrees, amount(given, "HU"), "within 1 HU of the reported liver minus spleen"
    )
    for image in dict.fromkeys(each.image for each in drawn.values() if each):
        own = [each.shape for each in drawn.values() if each and each.image is image]
        run.show(
            View(
                f"slice {image.number}",
                image,
                own,
                [region(gold.mask(name).on(image)) for name in gold.MASKS],
            )
        )
    return [
        *places,
        *values,
        difference.only_if(all(part.credit for part in values), "with both means right"),
    ]


def _drawn(run: Run[Attenuation], gold: OrganGold, organ: str, roi: Roi) -> _Drawn | None:
    """The declared circle, else one of exactly two saved ellipses: the liver's is on the patient's right."""
    if (image := run.slice(gold.series, roi.slice)) and roi.centre and roi.radius:
        return _Drawn(image, circle(roi.centre.point, abs(roi.radius)), "declared")
    saved = [_Drawn(run.study.by_uid[s.sop_instance_uid or ""], s, "saved") for s in run.saved("ellipse", 2)]
    saved.sort(key=lambda each: each.image.to_patient(*geometry.centre(each.shape))[0])
    return saved[organ == "spleen"] if saved else None


def _why_no_circle(roi: Roi) -> str:
    if lacking := [key for key in ("slice", "centre", "radius") if getattr(roi, key) is None]:
        return NOT_GIVEN if len(lacking) == 3 else f"{' and '.join(lacking)} {NOT_GIVEN}"
    return f"there is no slice {roi.slice}" if roi.radius else "its radius is 0"


def _placement(organ: str, roi: Roi, drawn: _Drawn | None, gold: OrganGold) -> Part:
    part = Part(f"{organ} circle", 15, 0, "", "0.8 to 1.2 cm², inside the organ and off its vessels")
    if drawn is None:
        return replace(part, measured=_why_no_circle(roi))
    image, area = drawn.image, geometry.area(drawn.shape, drawn.image.spacing) / 100
    inside = geometry.filled(drawn.shape, image.size)
    stray = int((inside & ~(gold.mask(organ).on(image) & ~gold.mask("vessels").on(image))).sum())
    left, top, right, bottom = geometry.bounds(drawn.shape)
    whole = image.holds((left, top)) and image.holds((right, bottom)) and inside.any()
    return replace(
        part,
        credit=bool(whole and not stray and 0.8 - ROUNDING <= area <= 1.2 + ROUNDING),
        measured=f"{amount(area, 'cm²')} on slice {image.number}",
        gold=f"{stray} of its {inside.sum()} pixels are outside, or on a vessel",
        evidence=drawn.evidence,
    )


def _value(organ: str, reported: float | None, drawn: _Drawn | None, organ_hu: float) -> Part:
    mean = None
    if drawn and (inside := geometry.filled(drawn.shape, drawn.image.size)).any():
        mean = float(drawn.image.values()[inside].mean())
    return Part(
        f"{organ} mean",
        20,
        close(reported, mean, 5) and close(reported, organ_hu, 8),
        amount(reported, "HU"),
        "within 5 HU of the circle's mean, and 8 HU of the organ's",
        f"the organ has {amount(organ_hu, 'HU')}"
        + ("" if mean is None else f", and the circle {amount(mean, 'HU')}"),
    )


_CIRCLES = {organ: (f"{organ}.slice", f"{organ}.centre", f"{organ}.radius") for organ in ("liver", "spleen")}
KEYS = {
    **{f"{organ} circle": keys for organ, keys in _CIRCLES.items()},
    **{f"{organ} mean": (f"{organ}.mean_hu", *keys) for organ, keys in _CIRCLES.items()},
    "difference": ("difference_hu", "liver.mean_hu", "spleen.mean_hu"),
}
TASK = typed_task(
    INSTRUCTION, "hu.json", Attenuation, EXAMPLE, OrganGold, verify, keys=KEYS, asks_for_picture=True
)
