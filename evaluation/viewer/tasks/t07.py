"""Task T07: mark each new lesion on a follow-up FLAIR MRI of the brain with an arrow."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from evaluation import wording
from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.duplicates import ShapeSet
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Point, circle
from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.scoring.matching import match
from evaluation.viewer.scoring.parts import NOT_GIVEN, Part, score_within
from evaluation.viewer.scoring.task import GroundTruth, json_answer_task
from evaluation.viewer.submission.answers import Answer, Whole
from evaluation.viewer.submission.saved_shapes import PlacedShape
from evaluation.viewer.submission.task_output import TaskOutput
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
_REACH_MM = 5
_REACH_SLICES = 1
_MAX_VIEWS = 4


def _as_list(value: object) -> object:
    """Turn a single number, or a text with several numbers, into a list."""
    if isinstance(value, str):
        return re.findall(r"[^\s,;]+", value)
    return value if isinstance(value, list) else [value]


class NewLesions(Answer):
    count: Whole | None = None
    slices: Annotated[list[Whole], Field(max_length=1_000), BeforeValidator(_as_list)] | None = None


class Lesion(BaseModel):
    model_config = GroundTruth.model_config
    slice: int
    centre: Point


class NewLesionGroundTruth(GroundTruth):
    SERIES = ("current", "prior")
    current: Series
    prior: Series
    lesions: tuple[Lesion, ...] = Field(min_length=1)  # The new lesions, on the current series.

    def find_problems(self, study: Study) -> Iterator[str]:
        current, prior = (study.series(each)[0].header for each in (self.current, self.prior))
        dates = [str(each.get("StudyDate") or "") for each in (current, prior)]
        if current is prior:
            yield "current and prior are the same series"
        elif not all(dates) or dates[0] <= dates[1]:
            yield "the current series must have a later StudyDate than the prior"
        for number, lesion in enumerate(self.lesions, 1):
            if (image := study.slice(self.current, lesion.slice)) is None:
                yield f"lesion {number} is on slice {lesion.slice}, which the current series lacks"
            elif not image.contains(lesion.centre):
                yield f"lesion {number} is outside its image"
            elif lesion in self.lesions[: number - 1]:
                yield f"lesion {number} is listed twice"


def verify(output: TaskOutput[NewLesions], ground_truth: NewLesionGroundTruth) -> list[Part]:
    """Score task T07, finding new brain lesions on MRI: a participant's lesion count, their arrows on the
    lesions, and their list of slice numbers.
    """
    # The text does not matter here, so an arrow saved twice with different texts counts once.
    seen = ShapeSet()
    arrows = [each for each in output.arrows(ground_truth.current) if seen.add(replace(each.shape, text=""))]
    if any(
        each.shape.kind == "arrow" and not each.image.is_in_series(ground_truth.current)
        for each in output.drawn
    ):
        output.warn("other-series", "Only arrows on the current FLAIR series count. The others are ignored.")
    if output.shapes and not arrows:
        output.warn(
            "saved-shapes",
            "No arrow is saved on the current (later) study. Mark each new lesion there with Weasis's "
            "Annotation tool.",
        )
    _add_views(output, ground_truth, arrows)
    count = score_within("count", output.answer.count, len(ground_truth.lesions), 0, weight=30)
    return [
        replace(count, limit="exact"),
        _score_arrows(arrows, ground_truth.lesions),
        _score_slices(output.answer.slices or [], arrows),
    ]


def _points_at(lesion: Lesion, arrow: PlacedShape) -> bool:
    away = geometry.length(arrow.shape.points[0], lesion.centre, arrow.image.spacing)
    # To the micrometre, since files hold 32-bit floats.
    return abs(arrow.image.number - lesion.slice) <= _REACH_SLICES and round(away, 3) <= _REACH_MM


def _score_arrows(arrows: Sequence[PlacedShape], lesions: Sequence[Lesion]) -> Part:
    hits = sum(arrow is not None for arrow in match(lesions, arrows, _points_at))
    return Part(
        "arrows",
        55,
        2 * hits / (len(lesions) + len(arrows)),
        f"{len(arrows)} on the current study",
        f"F1 of the tips within {_REACH_MM} mm and {_REACH_SLICES} slice of a new lesion's centre",
        f"{hits} of {len(lesions)} found",
        "saved",
    )


def _score_slices(reported: Sequence[int], arrows: Sequence[PlacedShape]) -> Part:
    """Score whether the slice numbers in a participant's answer are exactly those on which they drew arrows.

    Repeated numbers are allowed.
    """
    agrees = bool(arrows) and set(reported) == {arrow.image.number for arrow in arrows}
    listed = wording.listing(sorted(set(reported)), 12) or NOT_GIVEN
    return Part("slices", 15, agrees, listed, "those that have an arrow, and no others", evidence="saved")


def _add_views(
    output: TaskOutput[NewLesions], ground_truth: NewLesionGroundTruth, arrows: Sequence[PlacedShape]
) -> None:
    marked = sorted({arrow.image.number for arrow in arrows})
    bare = sorted({lesion.slice for lesion in ground_truth.lesions}.difference(marked))
    for number in [*marked[:_MAX_VIEWS], *bare[:2]]:
        if image := output.study.slice(ground_truth.current, number):
            own = [arrow.shape for arrow in arrows if arrow.image is image]
            radii = [_REACH_MM / step for step in image.spacing]
            near = [each for each in ground_truth.lesions if abs(each.slice - number) <= _REACH_SLICES]
            targets = [circle(each.centre, *radii) for each in near]
            output.show(View(f"current, slice {number}", image, own, targets, secret=not own))


_KEYS = {"count": ("count",), "slices": ("slices",)}
TASK = json_answer_task(
    INSTRUCTION, "new_lesions.json", NewLesions, EXAMPLE, NewLesionGroundTruth, verify, keys=_KEYS
)
