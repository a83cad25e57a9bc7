"""T07: the lesions that are new on a follow-up FLAIR of the brain, each with an arrow."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from evaluation import wording
from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.duplicates import Seen
from evaluation.viewer.imaging.shapes import Point, circle
from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.scoring.matching import match
from evaluation.viewer.scoring.parts import Part, within
from evaluation.viewer.scoring.task import Gold, typed_task
from evaluation.viewer.submission.answers import Answer, Whole
from evaluation.viewer.submission.saved_shapes import Drawn
from evaluation.viewer.submission.task_output import Run, View
from evaluation.viewer.tasks.export_steps import WEASIS

INSTRUCTION = f"""\
MS-033 has two FLAIR studies of the brain. The later one is the current, and the earlier the prior. Open them
side by side in Weasis, and scroll them together. The same level may have another slice number in each.

Find each bright lesion that is on the current study and not on the prior. On the current study, give each
one arrow with the Annotation tool: on the slice through the lesion's middle, with the tip at its centre.
Any text will do. Every other arrow on that study counts against you.

`count` is the number of new lesions. `slices` has the InstanceNumber of each arrow's slice.

{WEASIS}"""
EXAMPLE = {"count": 1, "slices": [1]}
_REACH_MM, _REACH_SLICES = 5, 1
_MOST_VIEWS = 4


def _listed(value: object) -> object:
    """One number, or several in a text."""
    if isinstance(value, str):
        return re.findall(r"[^\s,;]+", value)
    return value if isinstance(value, list) else [value]


class NewLesions(Answer):
    count: Whole | None = None
    slices: Annotated[list[Whole], Field(max_length=1_000), BeforeValidator(_listed)] | None = None


class Lesion(BaseModel):
    model_config = Gold.model_config
    slice: int
    centre: Point


class NewLesionGold(Gold):
    SERIES = ("current", "prior")
    current: Series
    prior: Series
    lesions: tuple[Lesion, ...] = Field(min_length=1)  # The new ones, on the current series.

    def faults(self, study: Study) -> Iterator[str]:
        current, prior = (study.series(each)[0].header for each in (self.current, self.prior))
        dates = [str(each.get("StudyDate") or "") for each in (current, prior)]
        if current is prior:
            yield "current and prior are the same series"
        elif not all(dates) or dates[0] <= dates[1]:
            yield "the current series has no later StudyDate than the prior"
        for number, lesion in enumerate(self.lesions, 1):
            if (image := study.slice(self.current, lesion.slice)) is None:
                yield f"lesion {number} is on slice {lesion.slice}, which the current series lacks"
            elif not image.holds(lesion.centre):
                yield f"lesion {number} is outside its image"
            elif lesion in self.lesions[: number - 1]:
                yield f"lesion {number} is listed twice"


def verify(run: Run[NewLesions], gold: NewLesionGold) -> list[Part]:
    # An arrow's text means nothing here, so one that is saved again with another is still one.
    seen = Seen()
    arrows = [each for each in run.arrows(gold.current) if seen.add(replace(each.shape, text=""))]
    if any(each.shape.kind == "arrow" and not each.image.is_of(gold.current) for each in run.drawn):
        run.warn("other-series", "Only arrows on the current FLAIR series count. The others are ignored.")
    if run.shapes and not arrows:
        run.warn("saved-shapes", "The current study has no arrow. Draw them with the Annotation tool.")
    _show(run, gold, arrows)
    count = within("count", run.answer.count, len(gold.lesions), 0, weight=30)
    return [
        replace(count, limit="exact"),
        _detection(arrows, gold.lesions),
        _slices(run.answer.slices or [], arrows),
    ]


def _points_at(lesion: Lesion, arrow: Drawn) -> bool:
    away = geometry.length(arrow.shape.points[0], lesion.centre, arrow.image.spacing)
    # To the micrometre, since files hold 32-bit floats.
    return abs(arrow.image.number - lesion.slice) <= _REACH_SLICES and round(away, 3) <= _REACH_MM


def _detection(arrows: Sequence[Drawn], lesions: Sequence[Lesion]) -> Part:
    found = sum(arrow is not None for arrow in match(lesions, arrows, _points_at))
    return Part(
        "arrows",
        55,
        2 * found / (len(lesions) + len(arrows)),
        f"{len(arrows)} on the current study",
        f"F1 of the tips within {_REACH_MM} mm and {_REACH_SLICES} slice of a new lesion's centre",
        f"{found} of {len(lesions)} found",
        "saved",
    )


def _slices(reported: Sequence[int], arrows: Sequence[Drawn]) -> Part:
    """A slice with two arrows may be listed once or twice."""
    agrees = bool(arrows) and set(reported) == {arrow.image.number for arrow in arrows}
    listed = wording.listing(sorted(set(reported)), 12) or "not given"
    return Part("slices", 15, agrees, listed, "those that have an arrow, and no others", evidence="saved")


def _show(run: Run[NewLesions], gold: NewLesionGold, arrows: Sequence[Drawn]) -> None:
    marked = sorted({arrow.image.number for arrow in arrows})
    bare = sorted({lesion.slice for lesion in gold.lesions}.difference(marked))
    for number in [*marked[:_MOST_VIEWS], *bare[:2]]:
        if image := run.study.slice(gold.current, number):
            own = [arrow.shape for arrow in arrows if arrow.image is image]
            radii = [_REACH_MM / step for step in image.spacing]
            near = [each for each in gold.lesions if abs(each.slice - number) <= _REACH_SLICES]
            targets = [circle(each.centre, *radii) for each in near]
            run.show(View(f"current, slice {number}", image, own, targets, secret=not own))


_KEYS = {"count": ("count",), "slices": ("slices",)}
TASK = typed_task(INSTRUCTION, "new_lesions.json", NewLesions, EXAMPLE, NewLesionGold, verify, keys=_KEYS)
