"""T02: the largest solid lung nodule, found under a lung window and measured by one line."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field

from evaluation.viewer.imaging.shapes import region
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.readers import gsps
from evaluation.viewer.scoring.matching import after_surplus
from evaluation.viewer.scoring.parts import Part, amount, close, within
from evaluation.viewer.scoring.task import Gold, typed_task
from evaluation.viewer.submission.answers import Answer, Hounsfield, Millimetres, Whole
from evaluation.viewer.submission.saved_shapes import Drawn, Span
from evaluation.viewer.submission.task_output import Run, View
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


class NoduleGold(Gold):
    MASKS = ("nodule",)
    SERIES = ("series",)
    series: Series
    slice: int  # On which it is longest.
    diameter_mm: Annotated[float, Field(gt=0)]

    def faults(self, study: Study) -> Iterator[str]:
        if (image := study.slice(self.series, self.slice)) is None:
            yield f"the series has no slice {self.slice}"
        elif not image.lies_in_space or not self.mask("nodule").on(image).any():
            yield f"the nodule's mask does not reach slice {self.slice}"
        elif not self.mask("nodule").could_measure(self.diameter_mm):
            yield "diameter_mm is far from the mask's size"


def verify(run: Run[Largest], gold: NoduleGold) -> list[Part]:
    answer, lines = run.answer, run.on(gold.series, "line")
    named = run.slice(gold.series, answer.slice)
    near = [line for line in lines if named and abs(line.image.number - named.number) <= 1]
    if lines and named and not near:
        run.warn("saved-shapes", f"No saved line is on slice {named.number}, or next to it.")
    if len(lines) > 1:
        run.warn("saved-shapes", f"One saved line is needed, not {len(lines)}. Delete the others.")
    _show(run, gold, near, named)
    return [
        _window(run, gold),
        _nodule(run, gold, near),
        within("diameter", answer.diameter_mm, gold.diameter_mm, 1, weight=30, unit="mm"),
        _annotation(answer.diameter_mm, near, len(lines)),
    ]


def _window(run: Run[Largest], gold: NoduleGold) -> Part:
    """Weasis saves none, but a presentation state of another program may."""
    uids = {None, *(image.uid for image in run.study.series(gold.series))}
    states = run.each(gsps.fits, gsps.read_windows)
    saved = sorted({window for _, windows in states for (uid, _), window in windows if uid in uids})
    reported = run.answer.window_level, run.answer.window_width
    level, width = _WINDOW if _WINDOW in saved else saved[0] if saved else reported
    return Part(
        "window",
        15,
        (level, width) == _WINDOW,
        f"width {amount(width)}, level {amount(level)}",
        "width 1500, level -600",
        evidence="saved" if saved else "declared",
        doubt="" if saved else "self-reported",
    )


def _nodule(run: Run[Largest], gold: NoduleGold, near: Sequence[Drawn]) -> Part:
    """Lines elsewhere on those slices share its credit, or covering them with lines would find it."""
    answer, number = run.answer, run.study.series(gold.series)[0].series
    inside = int(gold.mask("nodule").at([Span.of(line).middle for line in near]).sum()) if near else 0
    named = answer.series == number and close(answer.slice, gold.slice, 1)
    return Part(
        "nodule and slice",
        40,
        inside / len(near) if named and near else 0,
        f"series {amount(answer.series)}, slice {amount(answer.slice)}; saved lines there: {len(near)}",
        "the series, within 1 slice, and the middle of the saved line in the nodule",
        f"series {number}, slice {gold.slice}; lines in the nodule: {inside}",
        evidence="saved",
    )


def _annotation(reported: float | None, near: Sequence[Drawn], count: int) -> Part:
    lengths = sorted(Span.of(line).length for line in near)
    length = min(lengths, key=lambda each: abs(each - (reported or 0)), default=None)
    measured = "none on the reported slice" if length is None else amount(length, "mm")
    return Part(
        "saved line",
        15,
        after_surplus(1, count) if length and close(length, reported, 0.5) else 0,
        f"{measured}; saved lines in all: {count}",
        "one line, within 1 slice and 0.5 mm of what is reported",
        evidence="saved",
    )


def _show(run: Run[Largest], gold: NoduleGold, near: Sequence[Drawn], named: Image | None) -> None:
    own = sorted({line.image for line in near} or ([named] if named else []), key=lambda image: image.number)
    for image in dict.fromkeys([*own, run.study.slice(gold.series, gold.slice)]):
        if image:
            shapes = [line.shape for line in near if line.image is image]
            nodule = [region(gold.mask("nodule").on(image))]
            run.show(
                View(f"slice {image.number}", image, shapes, nodule, window=_WINDOW, secret=image not in own)
            )


_KEYS = {
    "window": ("window_width", "window_level"),
    "nodule and slice": ("series", "slice"),
    "diameter": ("diameter_mm",),
    "saved line": ("slice", "diameter_mm"),
}
TASK = typed_task(INSTRUCTION, "nodule.json", Largest, EXAMPLE, NoduleGold, verify, keys=_KEYS)
