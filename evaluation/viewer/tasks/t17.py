"""Task T17: compute the washout of an adrenal nodule, from one ROI in each of three CT phases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Shape, region
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.rules import washout
from evaluation.viewer.scoring.matching import surplus_factor
from evaluation.viewer.scoring.outlines import mask_sections, saved_outlines
from evaluation.viewer.scoring.parts import NOT_GIVEN, Part, format_amount, is_close, score_within
from evaluation.viewer.scoring.task import (
    GroundTruth,
    find_missing_slices,
    find_shared_series,
    json_answer_task,
)
from evaluation.viewer.submission.answers import Answer, Hounsfield, Percent
from evaluation.viewer.submission.saved_shapes import PlacedShape
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks.export_steps import HOROS

INSTRUCTION = f"""\
Open the adrenal CT ADR-03 in Horos. It has an unenhanced series, a portal venous one, and one delayed by 15
minutes. In each, place one oval or closed polygon on the nodule of the patient's left adrenal gland. Keep it
inside the nodule, and let it cover at least half of the nodule on its slice. All three must be at the same
level of the nodule, to within one slice. The patient may have moved between phases. Further ROIs cost credit.

Give each ROI's mean as `unenhanced_hu` (U), `venous_hu` (V) and `delayed_hu` (D). `absolute_washout` is
100 (V - D) / (V - U), and `relative_washout` is 100 (V - D) / V. `adenoma` is `true` if the result favours an
adenoma, which it does if U is at most 10 HU or the absolute washout at least 60%, and otherwise `false`.

{HOROS}
Name what you save of each series `unenhanced`, `venous` or `delayed`, as in `venous.rois_series`."""
EXAMPLE = {
    "unenhanced_hu": 200,
    "venous_hu": 300,
    "delayed_hu": 300,
    "absolute_washout": 0,
    "relative_washout": 0,
    "adenoma": False,
}
PHASES = ("unenhanced", "venous", "delayed")
HU_TOLERANCE = 5
_SAME_MM = 0.02  # Headers round their positions.


class Washout(Answer):
    unenhanced_hu: Hounsfield | None = None
    venous_hu: Hounsfield | None = None
    delayed_hu: Hounsfield | None = None
    absolute_washout: Percent | None = None
    relative_washout: Percent | None = None
    adenoma: bool | None = None


class PhaseValue(BaseModel):
    model_config = GroundTruth.model_config
    slice: int  # The slices of the three phases must show the same level of the nodule.
    hu: float


class PhaseValues(BaseModel):
    model_config = GroundTruth.model_config
    unenhanced: PhaseValue
    venous: PhaseValue
    delayed: PhaseValue


class AdrenalGroundTruth(GroundTruth):
    MASKS = tuple(f"nodule_{phase}" for phase in PHASES)
    SERIES = PHASES
    unenhanced: Series
    venous: Series
    delayed: Series
    nodule: PhaseValues
    adenoma: bool

    @property
    def values(self) -> list[float]:
        return [reading.hu for _, reading in self.nodule]

    def find_problems(self, study: Study) -> Iterator[str]:
        yield from find_shared_series(study, self)
        for phase, reading in self.nodule:
            yield from find_missing_slices(study, getattr(self, phase), **{phase: reading.slice})
            image = study.slice(getattr(self, phase), reading.slice)
            if image and not mask_sections(self.mask(f"nodule_{phase}"), [image]):
                yield f"the mask nodule_{phase} has nothing on slice {reading.slice}"
            elif image and not self.mask(f"nodule_{phase}").matches_hu(reading.hu, image):
                yield f"the {phase} HU is over 15 HU from what its mask covers on slice {reading.slice}"
        if None in _compute_washouts(self.values):
            yield "the venous HU must be above 0 and above the unenhanced, or there is no washout"
        if washout.favours_adenoma(*self.values) != self.adenoma:
            yield f"the HU values {'do not favour' if self.adenoma else 'favour'} an adenoma"


@dataclass(frozen=True)
class _Roi:
    drawn: PlacedShape
    inside: float  # The fraction of the ROI's pixels that are in the nodule.
    covered: float  # The fraction of the nodule's pixels on this slice that are in the ROI.
    level: float  # Millimetres above the ground-truth slice of the ROI's phase.

    @property
    def is_valid(self) -> bool:
        return self.inside >= 0.9 and self.covered >= 0.5


def verify(output: TaskOutput[Washout], ground_truth: AdrenalGroundTruth) -> list[Part]:
    """Score T17: the ROI and the HU in each phase, both washouts, and whether they favour an adenoma."""
    rois = {phase: _read_rois(output, ground_truth, phase) for phase in PHASES}
    matching = _phases_at_same_level(
        rois, max(_slice_spacing(output.study.series(each)) for each in ground_truth.series_names().values())
    )
    given = [getattr(output.answer, f"{phase}_hu") for phase in PHASES]
    values = [
        score_within(f"{phase} HU", value, expected, HU_TOLERANCE, weight=10, unit="HU")
        for phase, value, expected in zip(PHASES, given, ground_truth.values, strict=True)
    ]
    own = _compute_washouts(
        [value if part.credit else None for value, part in zip(given, values, strict=True)]
    )
    expected = _compute_washouts(ground_truth.values)
    call = output.answer.adenoma
    return [
        *(_score_placement(phase, rois[phase], phase in matching) for phase in PHASES),
        *values,
        _score_washout("absolute washout", output.answer.absolute_washout, expected[0], own[0]),
        _score_washout("relative washout", output.answer.relative_washout, expected[1], own[1]),
        Part(
            "adenoma",
            15,
            call == ground_truth.adenoma,
            _describe_adenoma(call),
            "exact",
            _describe_adenoma(ground_truth.adenoma),
        ),
    ]


def _read_rois(output: TaskOutput[Washout], ground_truth: AdrenalGroundTruth, phase: str) -> list[_Roi]:
    series = getattr(ground_truth, phase)
    drawn = saved_outlines(output, series)
    if len(drawn) != 1:
        fix = "Delete the others." if drawn else "Draw an ROI on the series, and export it too."
        output.warn("saved-shapes", f"The {phase} series needs 1 saved ROI, and has {len(drawn)}. {fix}")
    if not drawn:
        return []
    nodule = mask_sections(
        ground_truth.mask(f"nodule_{phase}"), list(dict.fromkeys(each.image for each in drawn))
    )
    middle = output.study.slice(series, getattr(ground_truth.nodule, phase).slice) or drawn[0].image
    image = min((each.image for each in drawn), key=lambda each: each.number)
    own = [each.shape for each in drawn if each.image is image]
    output.show(
        View(f"{phase}, slice {image.number}", image, own, [region(nodule[image])] if image in nodule else [])
    )
    return [
        _measure_roi(each, nodule.get(each.image), _height(each.image) - _height(middle)) for each in drawn
    ]


def _measure_roi(drawn: PlacedShape, nodule: NDArray[np.bool_] | None, level: float) -> _Roi:
    """Measure how an ROI overlaps the nodule. A polygon is tried both with straight sides and as a spline."""
    if nodule is None:
        return _Roi(drawn, 0, 0, level)

    def as_shape(shape: Shape) -> _Roi:
        pixels = geometry.rasterize(shape, drawn.image.size)
        shared = int((pixels & nodule).sum())
        inside, covered = (shared / max(1, int(each.sum())) for each in (pixels, nodule))
        return _Roi(drawn, inside, covered, level)

    return max(
        map(as_shape, (drawn.shape, geometry.smooth_polygon(drawn.shape))), key=lambda roi: roi.is_valid
    )


def _height(image: Image) -> float:
    return float(image.axes[0][2])


def _slice_spacing(images: Sequence[Image]) -> float:
    return float(np.median([abs(_height(a) - _height(b)) for a, b in pairwise(images)] or [0]))


def _phases_at_same_level(rois: Mapping[str, Sequence[_Roi]], step: float) -> list[str]:
    """Return the CT contrast phases in which a participant's valid ROIs lie within one slice of each other.

    If there are several such sets, return the one that scores best.
    """
    valid = dict.fromkeys((roi.level, phase) for phase in PHASES for roi in rois[phase] if roi.is_valid)
    sets = (
        sorted({phase for level, phase in valid if -_SAME_MM <= level - lowest <= step + _SAME_MM})
        for lowest, _ in sorted(valid)
    )
    return max(
        sets, key=lambda phases: sum(surplus_factor(1, len(rois[each])) for each in phases), default=[]
    )


def _score_placement(phase: str, rois: Sequence[_Roi], matches: bool) -> Part:
    limit = "at least 90% inside the nodule, covering half of it, within 1 slice of the other phases' level"
    part = Part(f"{phase} ROI", 10, 0, NOT_GIVEN, limit, evidence="saved")
    if not rois:
        return part
    best = max(rois, key=lambda roi: (roi.is_valid, roi.inside * roi.covered))
    return replace(
        part,
        credit=matches * surplus_factor(1, len(rois)),
        measured=f"{len(rois)} ROIs" if len(rois) > 1 else f"on slice {best.drawn.image.number}",
        ground_truth=f"{best.inside:.1%} inside, covering {best.covered:.1%}, {best.level:+.1f} mm off level",
    )


def _compute_washouts(values: Sequence[float | None]) -> tuple[float | None, float | None]:
    """Return the absolute and relative washout in percent.

    Each is None if a value that it needs is missing.
    """
    unenhanced, venous, delayed = values
    if venous is None or delayed is None:
        return None, None
    absolute = None if unenhanced is None else washout.absolute(unenhanced, venous, delayed)
    return absolute, washout.relative(venous, delayed)


def _score_washout(name: str, given: float | None, expected: float | None, own: float | None) -> Part:
    passes = is_close(given, expected, 5) or is_close(given, own, 5)
    limit = "within 5 points of the true one, or of that from reported HU values that are right"
    return Part(name, 12.5, passes, format_amount(given, "%"), limit, format_amount(expected, "%"))


def _describe_adenoma(adenoma: bool | None) -> str:
    return {True: "favoured", False: "not favoured", None: NOT_GIVEN}[adenoma]


_KEYS = {
    **{f"{phase} HU": (f"{phase}_hu",) for phase in PHASES},
    "absolute washout": ("absolute_washout",),
    "relative washout": ("relative_washout",),
    "adenoma": ("adenoma",),
}
TASK = json_answer_task(INSTRUCTION, "adrenal.json", Washout, EXAMPLE, AdrenalGroundTruth, verify, keys=_KEYS)
