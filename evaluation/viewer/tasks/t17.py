"""T17: the washout of an adrenal nodule, from one ROI in each of three phases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.shapes import Shape, region
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.rules import washout
from evaluation.viewer.scoring.matching import after_surplus
from evaluation.viewer.scoring.outlines import outlines, sections
from evaluation.viewer.scoring.parts import Part, amount, close, within
from evaluation.viewer.scoring.task import Gold, lacking_slices, shared_series, typed_task
from evaluation.viewer.submission.answers import Answer, Hounsfield, Percent
from evaluation.viewer.submission.saved_shapes import Drawn
from evaluation.viewer.submission.task_output import Run, View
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


class Reading(BaseModel):
    model_config = Gold.model_config
    slice: int  # Those of the three phases are at one level of the nodule.
    hu: float


class Readings(BaseModel):
    model_config = Gold.model_config
    unenhanced: Reading
    venous: Reading
    delayed: Reading


class NoduleGold(Gold):
    MASKS = tuple(f"nodule_{phase}" for phase in PHASES)
    SERIES = PHASES
    unenhanced: Series
    venous: Series
    delayed: Series
    nodule: Readings
    adenoma: bool

    @property
    def values(self) -> list[float]:
        return [reading.hu for _, reading in self.nodule]

    def faults(self, study: Study) -> Iterator[str]:
        yield from shared_series(study, self)
        for phase, reading in self.nodule:
            yield from lacking_slices(study, getattr(self, phase), **{phase: reading.slice})
            image = study.slice(getattr(self, phase), reading.slice)
            if image and not sections(self.mask(f"nodule_{phase}"), [image]):
                yield f"the mask nodule_{phase} has nothing on slice {reading.slice}"
            elif image and not self.mask(f"nodule_{phase}").has_hu(reading.hu, image):
                yield f"the {phase} HU is over 15 HU from what its mask covers on slice {reading.slice}"
        if None in _washouts(self.values):
            yield "the venous HU must be above 0 and above the unenhanced, or there is no washout"
        if washout.favours_adenoma(*self.values) != self.adenoma:
            yield f"the HU values {'do not favour' if self.adenoma else 'favour'} an adenoma"


@dataclass(frozen=True)
class _Roi:
    drawn: Drawn
    inside: float  # The share of its pixels that are the nodule's.
    covered: float  # The share of the nodule's pixels on its slice that are its own.
    level: float  # Millimetres above its phase's gold slice.

    @property
    def is_valid(self) -> bool:
        return self.inside >= 0.9 and self.covered >= 0.5


def verify(run: Run[Washout], gold: NoduleGold) -> list[Part]:
    rois = {phase: _rois(run, gold, phase) for phase in PHASES}
    matching = _matching(rois, max(_step(run.study.series(each)) for each in gold.series_names().values()))
    given = [getattr(run.answer, f"{phase}_hu") for phase in PHASES]
    values = [
        within(f"{phase} HU", value, true, HU_TOLERANCE, weight=10, unit="HU")
        for phase, value, true in zip(PHASES, given, gold.values, strict=True)
    ]
    own = _washouts([value if part.credit else None for value, part in zip(given, values, strict=True)])
    true, call = _washouts(gold.values), run.answer.adenoma
    return [
        *(_placement(phase, rois[phase], phase in matching) for phase in PHASES),
        *values,
        _washout("absolute washout", run.answer.absolute_washout, true[0], own[0]),
        _washout("relative washout", run.answer.relative_washout, true[1], own[1]),
        Part("adenoma", 15, call == gold.adenoma, _said(call), "exact", _said(gold.adenoma)),
    ]


def _rois(run: Run[Washout], gold: NoduleGold, phase: str) -> list[_Roi]:
    series = getattr(gold, phase)
    if len(drawn := outlines(run, series)) != 1:
        cure = "Delete the others." if drawn else "Draw one, and export that series too."
        run.warn("saved-shapes", f"The {phase} series needs 1 saved ROI, and has {len(drawn)}. {cure}")
    if not drawn:
        return []
    nodule = sections(gold.mask(f"nodule_{phase}"), list(dict.fromkeys(each.image for each in drawn)))
    middle = run.study.slice(series, getattr(gold.nodule, phase).slice) or drawn[0].image
    image = min((each.image for each in drawn), key=lambda each: each.number)
    own = [each.shape for each in drawn if each.image is image]
    run.show(
        View(f"{phase}, slice {image.number}", image, own, [region(nodule[image])] if image in nodule else [])
    )
    return [_roi(each, nodule.get(each.image), _height(each.image) - _height(middle)) for each in drawn]


def _roi(drawn: Drawn, nodule: NDArray[np.bool_] | None, level: float) -> _Roi:
    """A polygon may be straight, or a spline through its points."""
    if nodule is None:
        return _Roi(drawn, 0, 0, level)

    def as_shape(shape: Shape) -> _Roi:
        pixels = geometry.filled(shape, drawn.image.size)
        shared = int((pixels & nodule).sum())
        inside, covered = (shared / max(1, int(each.sum())) for each in (pixels, nodule))
        return _Roi(drawn, inside, covered, level)

    return max(map(as_shape, (drawn.shape, geometry.splined(drawn.shape))), key=lambda roi: roi.is_valid)


def _height(image: Image) -> float:
    return float(image.axes[0][2])


def _step(images: Sequence[Image]) -> float:
    return float(np.median([abs(_height(a) - _height(b)) for a, b in pairwise(images)] or [0]))


def _matching(rois: Mapping[str, Sequence[_Roi]], step: float) -> list[str]:
    """The phases whose valid ROIs are within a slice of each other. Of such sets, the one that earns most."""
    valid = dict.fromkeys((roi.level, phase) for phase in PHASES for roi in rois[phase] if roi.is_valid)
    sets = (
        sorted({phase for level, phase in valid if -_SAME_MM <= level - lowest <= step + _SAME_MM})
        for lowest, _ in sorted(valid)
    )
    return max(sets, key=lambda phases: sum(after_surplus(1, len(rois[each])) for each in phases), default=[])


def _placement(phase: str, rois: Sequence[_Roi], matches: bool) -> Part:
    limit = "at least 90% inside the nodule, covering half of it, within 1 slice of the other phases' level"
    part = Part(f"{phase} ROI", 10, 0, "not given", limit, evidence="saved")
    if not rois:
        return part
    best = max(rois, key=lambda roi: (roi.is_valid, roi.inside * roi.covered))
    return replace(
        part,
        credit=matches * after_surplus(1, len(rois)),
        measured=f"{len(rois)} ROIs" if len(rois) > 1 else f"on slice {best.drawn.image.number}",
        gold=f"{best.inside:.1%} inside, covering {best.covered:.1%}, {best.level:+.1f} mm off level",
    )


def _washouts(values: Sequence[float | None]) -> tuple[float | None, float | None]:
    """The absolute and the relative, as far as the values give them."""
    unenhanced, venous, delayed = values
    if venous is None or delayed is None:
        return None, None
    absolute = None if unenhanced is None else washout.absolute(unenhanced, venous, delayed)
    return absolute, washout.relative(venous, delayed)


def _washout(name: str, given: float | None, true: float | None, own: float | None) -> Part:
    passes = close(given, true, 5) or close(given, own, 5)
    limit = "within 5 points of the true one, or of that from reported HU values that are right"
    return Part(name, 12.5, passes, amount(given, "%"), limit, amount(true, "%"))


def _said(adenoma: bool | None) -> str:
    return {True: "favoured", False: "not favoured", None: "not given"}[adenoma]


_KEYS = {
    **{f"{phase} HU": (f"{phase}_hu",) for phase in PHASES},
    "absolute washout": ("absolute_washout",),
    "relative washout": ("relative_washout",),
    "adenoma": ("adenoma",),
}
TASK = typed_task(INSTRUCTION, "adrenal.json", Washout, EXAMPLE, NoduleGold, verify, keys=_KEYS)
