"""Task T01: measure three RECIST target lesions at baseline and at follow-up, and give the response."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel, Field

from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import region
from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.rules import recist
from evaluation.viewer.scoring.matching import match, surplus_factor
from evaluation.viewer.scoring.outlines import mask_sections
from evaluation.viewer.scoring.parts import NOT_GIVEN, Part, format_amount, is_close
from evaluation.viewer.scoring.task import (
    GroundTruth,
    find_missing_slices,
    find_shared_series,
    json_answer_task,
)
from evaluation.viewer.submission.answers import Answer, Millimetres, Percent, Text, UnreadableValue
from evaluation.viewer.submission.saved_shapes import PlacedShape, SavedLine
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks.export_steps import HOROS

INSTRUCTION = f"""\
Open both CT studies of patient ONC-017 in Horos. The earlier is the baseline, and the later the follow-up.
`input/worklist.txt` says where three target lesions lie at baseline: one in the liver, one in a lung, and a
lymph node. Find the same three at follow-up.

In each study, measure each target with the Length tool, on the axial slice where it is largest: the longest
diameter of the liver and lung lesions, and the short axis of the node, which is its greatest width at right
angles to its longest diameter. Leave just three lines in each study, since further lines cost credit.

For `baseline` and `followup`, give the three lengths in millimetres, and their sum as `sum_mm`.
`percent_change` is the change of the sum from baseline, negative if it fell. `category` is the RECIST 1.1
response of these targets alone: `CR`, `PR`, `SD` or `PD`.

{HOROS}
Export each study by itself, under the name `baseline` or `followup`, as in `baseline.rois_series`."""
_SIZES = {"liver_mm": 1, "lung_mm": 1, "node_mm": 1, "sum_mm": 3}
EXAMPLE = {"baseline": _SIZES, "followup": _SIZES, "percent_change": 0, "category": "CR"}
VISITS = ("baseline", "followup")
TARGETS = ("liver", "lung", "node")
TOLERANCE = 2  # In millimetres, between a saved line and the ground truth.
AGREEMENT = 0.5  # In millimetres, between a reported length and its saved line.
_TITLES = {"baseline": "baseline", "followup": "follow-up"}
_IN_WORDS = {
    "COMPLETE RESPONSE": "CR",
    "PARTIAL RESPONSE": "PR",
    "STABLE DISEASE": "SD",
    "PROGRESSIVE DISEASE": "PD",
}
_SAMPLES = 60  # The number of points to test along a line.


class Sizes(Answer):
    liver_mm: Millimetres | None = None
    lung_mm: Millimetres | None = None
    node_mm: Millimetres | None = None
    sum_mm: Millimetres | None = None

    @property
    def total(self) -> float | None:
        reported = [each for each in (self.liver_mm, self.lung_mm, self.node_mm) if each is not None]
        return sum(reported) if len(reported) == len(TARGETS) else None


class Assessment(Answer):
    baseline: Sizes | None = None
    followup: Sizes | None = None
    percent_change: Percent | None = None
    category: Text | None = None


class LesionSize(BaseModel):
    model_config = GroundTruth.model_config
    slice: int
    mm: float = Field(gt=0)


class LesionSizes(BaseModel):
    model_config = GroundTruth.model_config
    baseline: LesionSize
    followup: LesionSize


class RecistGroundTruth(GroundTruth):
    MASKS = tuple(f"{target}_{visit}" for visit in VISITS for target in TARGETS)
    SERIES = VISITS
    baseline: Series
    followup: Series
    liver: LesionSizes
    lung: LesionSizes
    node: LesionSizes
    category: recist.Response

    def measured(self, target: str, visit: str) -> LesionSize:
        size: LesionSize = getattr(getattr(self, target), visit)
        return size

    def find_problems(self, study: Study) -> Iterator[str]:
        yield from find_shared_series(study, self)
        for visit, series in self.series_names().items():
            for target in TARGETS:
                number = self.measured(target, visit).slice
                yield from find_missing_slices(study, series, **{f"{target} at {visit}": number})
                image = study.slice(series, number)
                if image and not mask_sections(self.mask(f"{target}_{visit}"), [image]):
                    yield f"the mask {target}_{visit} has nothing on slice {number}"
                elif not self.mask(f"{target}_{visit}").is_plausible_size(self.measured(target, visit).mm):
                    yield f"{target}'s size at {visit} is far from its mask's. Give it in millimetres"
        sizes = {target: [self.measured(target, visit).mm for visit in VISITS] for target in TARGETS}
        computed = recist.response([recist.Target(a, b, name == "node") for name, (a, b) in sizes.items()])
        if computed != self.category:
            yield f"the lesions' sizes give the category {computed}, not {self.category}"


def verify(output: TaskOutput[Assessment], ground_truth: RecistGroundTruth) -> list[Part]:
    """Score T01: the six RECIST lengths, their two sums, the percent change and the response category."""
    before, after = output.answer.baseline or Sizes(), output.answer.followup or Sizes()
    baseline = _score_lengths(output, ground_truth, "baseline", before)
    followup = _score_lengths(output, ground_truth, "followup", after)
    earned = [any(part.credit for part in parts) for parts in (baseline, followup)]
    return [
        *baseline,
        *followup,
        _score_sum("baseline", before).only_if(earned[0], "with one of them right"),
        _score_sum("followup", after).only_if(earned[1], "with one of them right"),
        _score_change(output.answer.percent_change, before, after).only_if(
            all(earned), "with one right in each study"
        ),
        _score_category(output, ground_truth),
    ]


def _score_lengths(
    output: TaskOutput[Assessment], ground_truth: RecistGroundTruth, visit: str, sizes: Sizes
) -> list[Part]:
    lines = output.shapes_on(getattr(ground_truth, visit), "line")
    if len(lines) != len(TARGETS):
        fix = (
            "Delete the others."
            if len(lines) > len(TARGETS)
            else "Save one measurement line for each target lesion."
        )
        output.warn(
            "saved-shapes", f"The {_TITLES[visit]} study needs 3 saved lines, and has {len(lines)}. {fix}"
        )
    reported = {target: getattr(sizes, f"{target}_mm") for target in TARGETS}

    def is_right(target: str, line: PlacedShape) -> bool:
        expected = ground_truth.measured(target, visit)
        if abs(line.image.number - expected.slice) > 1:
            return False
        span = SavedLine.of(line)
        fits = is_close(span.length, expected.mm, TOLERANCE) and is_close(
            reported[target], span.length, AGREEMENT
        )
        return fits and _lies_on(span, ground_truth.mask(f"{target}_{visit}"))

    return [
        Part(
            f"{_TITLES[visit]} {target}",
            35 / 3,
            surplus_factor(len(TARGETS), len(lines)) if line else 0,
            format_amount(reported[target], "mm"),
            "a line on the lesion, within 1 slice and 2 mm, and within 0.5 mm of the reported length",
            _show_comparison(output, ground_truth, visit, target, lines),
            "saved",
            saved_note=f"saved lines in this study: {len(lines)}",
        )
        for target, line in zip(TARGETS, match(TARGETS, lines, is_right), strict=True)
    ]


def _lies_on(span: SavedLine, lesion: Mask) -> bool:
    """Return whether at least two thirds of a line is inside a lesion's mask.

    The whole line need not be inside, since it may be a little too long, and a lesion need not be convex.
    """
    along = (np.arange(_SAMPLES)[:, None] + 0.5) / _SAMPLES
    return bool(3 * lesion.at(span.ends[0] + along * (span.ends[1] - span.ends[0])).sum() >= 2 * _SAMPLES)


def _show_comparison(
    output: TaskOutput[Assessment],
    ground_truth: RecistGroundTruth,
    visit: str,
    target: str,
    lines: Sequence[PlacedShape],
) -> str:
    """Add a picture of a RECIST target lesion and the participant's nearest measurement line to their
    results.

    Return a text that compares the line with the true size.
    """
    expected = ground_truth.measured(target, visit)
    mask = ground_truth.mask(f"{target}_{visit}")
    words = f"{format_amount(expected.mm, 'mm')} on slice {expected.slice}"
    if not lines:
        return words
    centre = mask.centre
    line = min(lines, key=lambda each: float(np.linalg.norm(SavedLine.of(each).middle - centre)))
    outline = [region(each) for each in mask_sections(mask, [line.image]).values()]
    caption = f"{_TITLES[visit]} {target}, slice {line.image.number}"
    window = (-600, 1500) if target == "lung" else None
    output.show(View(caption, line.image, [line.shape], outline, window=window, secret=True))
    span = SavedLine.of(line)
    place = f"{'on' if _lies_on(span, mask) else 'off'} the lesion on slice {line.image.number}"
    return f"{words}; the nearest line is {format_amount(span.length, 'mm')}, {place}"


def _score_sum(visit: str, sizes: Sizes) -> Part:
    agrees = is_close(sizes.sum_mm, sizes.total, 0.2)
    limit = "within 0.2 mm of the sum of the reported lengths"
    return Part(f"{_TITLES[visit]} sum", 5, agrees, format_amount(sizes.sum_mm, "mm"), limit)


def _score_change(reported: float | None, before: Sizes, after: Sizes) -> Part:
    """Score the percent change in tumour size that a participant gives.

    It must agree with their own lesion measurements, or with the sums that they give for them.
    """
    sums = [(before.total, after.total)]
    if all(is_close(each.sum_mm, each.total, 0.2) for each in (before, after)):
        sums.append((before.sum_mm, after.sum_mm))
    changes = [recist.percent_change(a, b) for a, b in sums if a is not None and b is not None]
    agrees = any(is_close(reported, change, 0.5) for change in changes)
    return Part(
        "percent change",
        5,
        agrees,
        format_amount(reported, "%"),
        "within 0.5 points of the reported lengths'",
    )


def _score_category(output: TaskOutput[Assessment], ground_truth: RecistGroundTruth) -> Part:
    part = Part("category", 15, 0, NOT_GIVEN, "exact", ground_truth.category)
    if output.answer.category is None:
        return part
    words = re.sub(r"[\W_]+", " ", output.answer.category.upper())
    for phrase, code in _IN_WORDS.items():
        words = words.replace(phrase, code)
    named = set(words.split())
    if len(named) != 1 or not named <= set(_IN_WORDS.values()):
        output.warn(
            "category", "The answer's category is not a RECIST response category. Give CR, PR, SD or PD."
        )
        return part.with_unreadable([UnreadableValue.of("category", output.answer.category)])
    return replace(part, credit=named == {ground_truth.category}, measured=output.answer.category)


_KEYS = {
    **{f"{_TITLES[visit]} {target}": (f"{visit}.{target}_mm",) for visit in VISITS for target in TARGETS},
    **{f"{_TITLES[visit]} sum": tuple(f"{visit}.{key}" for key in _SIZES) for visit in VISITS},
    "percent change": ("percent_change", *(f"{visit}.{target}_mm" for visit in VISITS for target in TARGETS)),
    "category": ("category",),
}
TASK = json_answer_task(
    INSTRUCTION,
    "recist.json",
    Assessment,
    EXAMPLE,
    RecistGroundTruth,
    verify,
    keys=_KEYS,
    inputs=("worklist.txt",),
)
