"""Task T02: find the largest solid lung nodule under a lung window, and measure it with one line."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field

from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import region
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.readers import gsps
from evaluation.viewer.scoring.matching import surplus_factor
from evaluation.viewer.scoring.parts import NotGiven, Part, format_amount, is_close, score_within
from evaluation.viewer.scoring.task import GroundTruth, json_answer_task
from evaluation.viewer.submission.answers import Answer, Hounsfield, Millimetres, Whole
from evaluation.viewer.submission.saved_shapes import PlacedShape, SavedLine
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks.export_steps import WEASIS

INSTRUCTION = f"""\
Open the chest CT CHEST-044 in Weasis, and set the window to width 1500 and level -600. Scroll through the
axial series, and find the largest solid lung nodule. Ground-glass and part-solid nodules do not count. On the
slice where it is longest, draw its longest diameter with the Line tool. Delete any other lines: they cost
credit.

Give the SeriesNumber as `series`, that slice's InstanceNumber as `slice`, the line's length as `diameter_mm`,
and the window that you used as `window_width` and `window_level`.

{WEASIS}"""
EXAMPLE = {"series": 1, "slice": 1, "diameter_mm": 1.0, "window_width": 400, "window_level": 40}
_WINDOW = -600, 1_500


class Largest(Answer):
    series: Whole | None = None
    slice: Whole | None = None
    diameter_mm: Millimetres | None = None
    window_width: Hounsfield | None = None
    window_level: Hounsfield | None = None


class NoduleGroundTruth(GroundTruth):
    MASKS = ("nodule",)
    SERIES = ("series",)
    series: Series
    slice: int  # The slice on which the nodule is longest.
    diameter_mm: Annotated[float, Field(gt=0)]

    def find_problems(self, study: Study) -> Iterator[str]:
        if (image := study.slice(self.series, self.slice)) is None:
            yield f"the series has no slice {self.slice}"
        elif not image.has_position or not self.mask("nodule").on(image).any():
            yield f"the nodule's mask does not reach slice {self.slice}"
        elif not self.mask("nodule").is_plausible_size(self.diameter_mm):
            yield "diameter_mm is far from the mask's size. Give it in millimetres"


def verify(output: TaskOutput[Largest], ground_truth: NoduleGroundTruth) -> list[Part]:
    """Score task T02, finding the largest solid lung nodule: the display window, the choice of nodule and
    slice, and its diameter as typed and as drawn.
    """
    answer = output.answer
    lines = output.shapes_on(ground_truth.series, "line")
    named = output.slice(ground_truth.series, answer.slice)
    near = [line for line in lines if named and abs(line.image.number - named.number) <= 1]
    if lines and named and not near:
        output.warn(
            "saved-shapes",
            f"No saved line is on slice {named.number}, or next to it. Give the slice on which you drew the "
            "line.",
        )
    if len(lines) > 1:
        output.warn("saved-shapes", f"One saved line is needed, not {len(lines)}. Delete the others.")
    _add_views(output, ground_truth, near, named)
    return [
        _score_window(output, ground_truth),
        _score_nodule(output, ground_truth, near),
        score_within("diameter", answer.diameter_mm, ground_truth.diameter_mm, 1, weight=30, unit="mm"),
        _score_saved_line(answer.diameter_mm, near, len(lines)),
    ]


def _score_window(output: TaskOutput[Largest], ground_truth: NoduleGroundTruth) -> Part:
    """Score whether a participant used a lung window, judging by a submitted DICOM presentation state or else
    by their answer file.

    The Weasis viewer does not save the window, but other programs may.
    """
    uids = {None, *(image.uid for image in output.study.series(ground_truth.series))}
    states = output.read_each(gsps.fits, gsps.read_windows)
    saved = sorted({window for _, windows in states for (uid, _), window in windows if uid in uids})
    level, width = output.answer.window_level, output.answer.window_width
    if saved:
        level, width = _WINDOW if _WINDOW in saved else saved[0]
    measured = f"width {format_amount(width)}, level {format_amount(level)}"
    return Part(
        "window",
        15,
        (level, width) == _WINDOW,
        NotGiven(measured) if None in (level, width) else measured,
        "width 1500, level -600",
        evidence="saved" if saved else "declared",
        doubt="" if saved else "self-reported",
    )


def _score_nodule(
    output: TaskOutput[Largest], ground_truth: NoduleGroundTruth, near: Sequence[PlacedShape]
) -> Part:
    """Score whether a participant found the right lung nodule and slice.

    Measurement lines outside that nodule reduce the credit, to deter guessing.
    """
    answer = output.answer
    number = output.study.series(ground_truth.series)[0].series
    inside = (
        int(ground_truth.mask("nodule").at([SavedLine.of(line).middle for line in near]).sum()) if near else 0
    )
    named = answer.series == number and is_close(answer.slice, ground_truth.slice, 1)
    measured = f"series {format_amount(answer.series)}, slice {format_amount(answer.slice)}"
    return Part(
        "nodule and slice",
        40,
        inside / len(near) if named and near else 0,
        NotGiven(measured) if None in (answer.series, answer.slice) else measured,
        "the series, within 1 slice, and the middle of the saved line in the nodule",
        f"series {number}, slice {ground_truth.slice}; lines in the nodule: {inside}",
        evidence="saved",
        saved_note=f"saved lines there: {len(near)}",
    )


def _score_saved_line(reported: float | None, near: Sequence[PlacedShape], count: int) -> Part:
    lengths = sorted(SavedLine.of(line).length for line in near)
    length = min(lengths, key=lambda each: abs(each - (reported or 0)), default=None)
    measured = "none on the reported slice" if length is None else format_amount(length, "mm")
    return Part(
        "saved line",
        15,
        surplus_factor(1, count) if length and is_close(length, reported, 0.5) else 0,
        measured,
        "one line, within 1 slice and 0.5 mm of what is reported",
        evidence="saved",
        saved_note=f"saved lines in all: {count}",
    )


def _add_views(
    output: TaskOutput[Largest],
    ground_truth: NoduleGroundTruth,
    near: Sequence[PlacedShape],
    named: Image | None,
) -> None:
    own = sorted({line.image for line in near} or ([named] if named else []), key=lambda image: image.number)
    for image in dict.fromkeys([*own, output.study.slice(ground_truth.series, ground_truth.slice)]):
        if image:
            shapes = [line.shape for line in near if line.image is image]
            nodule = [region(ground_truth.mask("nodule").on(image))]
            output.show(
                View(f"slice {image.number}", image, shapes, nodule, window=_WINDOW, secret=image not in own)
            )


_KEYS = {
    "window": ("window_width", "window_level"),
    "nodule and slice": ("series", "slice"),
    "diameter": ("diameter_mm",),
    "saved line": ("slice", "diameter_mm"),
}
TASK = json_answer_task(INSTRUCTION, "nodule.json", Largest, EXAMPLE, NoduleGroundTruth, verify, keys=_KEYS)
