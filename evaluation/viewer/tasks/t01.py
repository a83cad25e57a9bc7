"""T01: three RECIST target lesions, measured at baseline and at follow-up."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel, Field

from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.shapes import region
from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.rules import recist
from evaluation.viewer.scoring.matching import after_surplus, match
from evaluation.viewer.scoring.outlines import sections
from evaluation.viewer.scoring.parts import Part, amount, close
from evaluation.viewer.scoring.task import Gold, lacking_slices, shared_series, typed_task
from evaluation.viewer.submission.answers import Answer, Millimetres, Percent, Text, Unreadable
from evaluation.viewer.submission.saved_shapes import Drawn, Span
from evaluation.viewer.submission.task_output import Run, View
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
VISITS, TARGETS = ("baseline", "followup"), ("liver", "lung", "node")
TOLERANCE, AGREEMENT = 2, 0.5  # Of a line with the gold, and of the answer with its line, in millimetres.
_TITLES = {"baseline": "baseline", "followup": "follow-up"}
_IN_WORDS = {
    "COMPLETE RESPONSE": "CR",
    "PARTIAL RESPONSE": "PR",
    "STABLE DISEASE": "SD",
    "PROGRESSIVE DISEASE": "PD",
}
_SAMPLES = 60  # Along a line.


class Sizes(Answer):
    liver_mm: Millimetres | None = None
    lung_mm: Millimetres | None = None
    node_mm: Millimetres | None = None
    sum_mm: Millimetres | None = None

    @property
    def added(self) -> float | None:
        given = [each for each in (self.liver_mm, self.lung_mm, self.node_mm) if each is not None]
        return sum(given) if len(given) == len(TARGETS) else None


class Assessment(Answer):
    baseline: Sizes | None = None
    followup: Sizes | None = None
    percent_change: Percent | None = None
    category: Text | None = None


class Measured(BaseModel):
    model_config = Gold.model_config
    slice: int
    mm: float = Field(gt=0)


class Course(BaseModel):
    model_config = Gold.model_config
    baseline: Measured
    followup: Measured


class RecistGold(Gold):
    MASKS = tuple(f"{target}_{visit}" for visit in VISITS for target in TARGETS)
    SERIES = VISITS
    baseline: Series
    followup: Series
    liver: Course
    lung: Course
    node: Course
    category: recist.Response

    def measured(self, target: str, visit: str) -> Measured:
        found: Measured = getattr(getattr(self, target), visit)
        return found

    def faults(self, study: Study) -> Iterator[str]:
        yield from shared_series(study, self)
        for visit, series in self.series_names().items():
            for target in TARGETS:
                number = self.measured(target, visit).slice
                yield from lacking_slices(study, series, **{f"{target} at {visit}": number})
                image = study.slice(series, number)
                if image and not sections(self.mask(f"{target}_{visit}"), [image]):
                    yield f"the mask {target}_{visit} has nothing on slice {number}"
                elif not self.mask(f"{target}_{visit}").could_measure(self.measured(target, visit).mm):
                    yield f"{target}'s size at {visit} is far from its mask's. Give it in millimetres"
        sizes = {target: [self.measured(target, visit).mm for visit in VISITS] for target in TARGETS}
        follows = recist.response([recist.Target(a, b, name == "node") for name, (a, b) in sizes.items()])
        if follows != self.category:
            yield f"the sizes give the category {follows}, not {self.category}"


def verify(run: Run[Assessment], gold: RecistGold) -> list[Part]:
    before, after = run.answer.baseline or Sizes(), run.answer.followup or Sizes()
    baseline, followup = _lengths(run, gold, "baseline", before), _lengths(run, gold, "followup", after)
    earned = [any(part.credit for part in parts) for parts in (baseline, followup)]
    return [
        *baseline,
        *followup,
        _sum("baseline", before).only_if(earned[0], "with one of them right"),
        _sum("followup", after).only_if(earned[1], "with one of them right"),
        _change(run.answer.percent_change, before, after).only_if(
            all(earned), "with one right in each study"
        ),
        _category(run, gold),
    ]


def _lengths(run: Run[Assessment], gold: RecistGold, visit: str, sizes: Sizes) -> list[Part]:
    lines = run.on(getattr(gold, visit), "line")
    if len(lines) != len(TARGETS):
        cure = "Delete the others." if len(lines) > len(TARGETS) else "Save one for each target."
        run.warn("saved-shapes", f"The {_TITLES[visit]} needs 3 saved lines, and has {len(lines)}. {cure}")
    reported = {target: getattr(sizes, f"{target}_mm") for target in TARGETS}

    def is_right(target: str, line: Drawn) -> bool:
        true = gold.measured(target, visit)
        if abs(line.image.number - true.slice) > 1:
            return False
        span = Span.of(line)
        fits = close(span.length, true.mm, TOLERANCE) and close(reported[target], span.length, AGREEMENT)
        return fits and _lies_on(span, gold.mask(f"{target}_{visit}"))

    return [
        Part(
            f"{_TITLES[visit]} {target}",
            35 / 3,
            (line is not None) * after_surplus(len(TARGETS), len(lines)),
            f"{amount(reported[target], 'mm')}; saved lines in this study: {len(lines)}",
            "a line on the lesion, within 1 slice and 2 mm, and within 0.5 mm of the reported length",
            _compared(run, gold, visit, target, lines),
            "saved",
        )
        for target, line in zip(TARGETS, match(TARGETS, lines, is_right), strict=True)
    ]


def _lies_on(span: Span, lesion: Mask) -> bool:
    """Two thirds of it will do, since a line may be too long, and a lesion need not be convex."""
    along = (np.arange(_SAMPLES)[:, None] + 0.5) / _SAMPLES
    return bool(3 * lesion.at(span.ends[0] + along * (span.ends[1] - span.ends[0])).sum() >= 2 * _SAMPLES)


def _compared(run: Run[Assessment], gold: RecistGold, visit: str, target: str, lines: Sequence[Drawn]) -> str:
    """Shows the target with the line that is nearest to it, and gives both in words."""
    true, mask = gold.measured(target, visit), gold.mask(f"{target}_{visit}")
    words = f"{amount(true.mm, 'mm')} on slice {true.slice}"
    if not lines:
        return words
    centre = mask.centre
    line = min(lines, key=lambda each: float(np.linalg.norm(Span.of(each).middle - centre)))
    outline = [region(each) for each in sections(mask, [line.image]).values()]
    caption = f"{_TITLES[visit]} {target}, slice {line.image.number}"
    window = (-600, 1500) if target == "lung" else None
    run.show(View(caption, line.image, [line.shape], outline, window=window, secret=True))
    span = Span.of(line)
    place = f"{'on' if _lies_on(span, mask) else 'off'} the lesion on slice {line.image.number}"
    return f"{words}; the nearest line is {amount(span.length, 'mm')}, {place}"


def _sum(visit: str, sizes: Sizes) -> Part:
    agrees, limit = close(sizes.sum_mm, sizes.added, 0.2), "within 0.2 mm of the sum of the reported lengths"
    return Part(f"{_TITLES[visit]} sum", 5, agrees, amount(sizes.sum_mm, "mm"), limit)


def _change(given: float | None, before: Sizes, after: Sizes) -> Part:
    """It may follow from the lengths, or from sums that agree with them."""
    sums = [(before.added, after.added)]
    if all(close(each.sum_mm, each.added, 0.2) for each in (before, after)):
        sums.append((before.sum_mm, after.sum_mm))
    changes = [recist.percent_change(a, b) for a, b in sums if a is not None and b is not None]
    agrees = any(close(given, change, 0.5) for change in changes)
    return Part("percent change", 5, agrees, amount(given, "%"), "within 0.5 points of the reported lengths'")


def _category(run: Run[Assessment], gold: RecistGold) -> Part:
    part = Part("category", 15, 0, "not given", "exact", gold.category)
    if run.answer.category is None:
        return part
    words = re.sub(r"[\W_]+", " ", run.answer.category.upper())
    for phrase, code in _IN_WORDS.items():
        words = words.replace(phrase, code)
    named = set(words.split())
    if len(named) != 1 or not named <= set(_IN_WORDS.values()):
        run.warn("category", "The category is none that RECIST has. Give CR, PR, SD or PD.")
        return part.quoting([Unreadable.of("category", run.answer.category)])
    return replace(part, credit=named == {gold.category}, measured=run.answer.category)


_KEYS = {
    **{f"{_TITLES[visit]} {target}": (f"{visit}.{target}_mm",) for visit in VISITS for target in TARGETS},
    **{f"{_TITLES[visit]} sum": tuple(f"{visit}.{key}" for key in _SIZES) for visit in VISITS},
    "percent change": ("percent_change", *(f"{visit}.{target}_mm" for visit in VISITS for target in TARGETS)),
    "category": ("category",),
}
TASK = typed_task(
    INSTRUCTION, "recist.json", Assessment, EXAMPLE, RecistGold, verify, keys=_KEYS, inputs=("worklist.txt",)
)
