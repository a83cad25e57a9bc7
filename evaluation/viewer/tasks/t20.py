"""Task T20: give the size, type, growth and Lung-RADS category of three lung nodules, using a prior scan."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import region
from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.rules import lungrads
from evaluation.viewer.scoring.matching import surplus_factor
from evaluation.viewer.scoring.parts import NOT_GIVEN, ROUNDING, NotGiven, Part, format_amount, is_close
from evaluation.viewer.scoring.task import GroundTruth, find_shared_series, json_answer_task
from evaluation.viewer.submission.answers import Answer, Millimetres, Text, UnreadableValue, Whole
from evaluation.viewer.submission.saved_shapes import PlacedShape, SavedLine
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks.export_steps import WEASIS

WORKLIST = "worklist.txt"
INSTRUCTION = f"""\
Open the low-dose screening CT LDCT-61 and its prior, LDCT-61-PRIOR, in Weasis. The prior is 12 months older,
and there was no scan between them. `input/{WORKLIST}` gives the prior's Lung-RADS category, and where three
nodules are.

On the current study, find the slice on which each nodule is largest. There, draw its long axis and, at right
angles, its short axis, each with the Line tool. You may also measure solid parts, and draw on the prior. More
than 12 lines on the current study cost credit. For each nodule, give:

- `id`: its number in the worklist.
- `mean_diameter_mm`: the mean of its two axes, to one decimal. Take in the whole nodule.
- `solid_part_mm`: the mean diameter of its solid part, if it is part-solid.
- `type`: `solid`, `part-solid` or `ground-glass` (non-solid).
- `growth`: `new` if the prior lacks it; `growing` if it or its solid part has gained more than 1.5 mm, or it
  has gained a solid part; else `stable`.
- `category`: by Lung-RADS v2022, from its type, size and growth and the prior's category. Do not use 0, 4X or
  the S modifier, nor the rows for juxtapleural and airway nodules.

`overall_category` is the exam's.

{WEASIS}"""
_ENTRY = {"id": 1, "mean_diameter_mm": 1.0, "solid_part_mm": None, "type": "solid", "growth": "stable"}
EXAMPLE = {"nodules": [_ENTRY | {"category": "1"}], "overall_category": "1"}
_NODULES = 3
_MAX_LINES = 12
_WINDOW = (-600, 1_500)
_MAX_TRIED = 100  # The most lines to try on one nodule. With more, almost no credit is left anyway.
_TYPES = {
    "solid": "solid(nodule)?",
    "part-solid": "(partsolid|partlysolid|semisolid)(nodule)?|psn",
    "ground-glass": "(pure)?(groundglass|nonsolid){1,2}(nodule|opacity)?|gg[no]",
}
_GROWTHS = {
    "stable": "stable|unchanged|none|no|nogrowth|false",
    "growing": "growing|grown|growth|yes|true",
    "new": "new",
}
_CATEGORIES = {
    name: f"(lungrads)?(category)?{name.casefold()}" for name in ("0", "1", "2", "3", "4A", "4B", "4X")
}
Size = Annotated[float, Field(gt=0)]
Category = Annotated[Literal["2", "3", "4A", "4B"], BeforeValidator(str)]


def _none_if_blank(value: object) -> object:
    return None if str(value).strip().casefold() in ("none", "na", "-") else value


class Entry(Answer):
    id: Whole | None = None
    mean_diameter_mm: Millimetres | None = None
    solid_part_mm: Annotated[Millimetres | None, BeforeValidator(_none_if_blank)] = None
    type: Text | None = None
    growth: Text | None = None
    category: Text | None = None


class Report(Answer):
    nodules: Annotated[list[Entry], Field(max_length=100)] | None = None
    overall_category: Text | None = None

    def missing_keys(self) -> Iterator[str]:
        yield from super().missing_keys()
        keys = (key for entry in self.nodules or () for key in entry.missing_keys() if key != "solid_part_mm")
        yield from (f"nodules.{key}" for key in dict.fromkeys(keys))


class NoduleFinding(BaseModel):
    """The true type, growth and Lung-RADS category of one lung nodule. Sizes are mean diameters in mm."""

    model_config = GroundTruth.model_config
    type: Literal["solid", "part-solid", "ground-glass"]
    mean_mm: Size
    solid_mm: Size | None = None  # Only for a part-solid nodule.
    prior_mean_mm: Size | None = None  # None if it is new.
    prior_solid_mm: Size | None = None
    growth: lungrads.Growth
    category: Category

    def find_problems(self, prior_category: lungrads.Category) -> Iterator[str]:
        if (self.type == "part-solid") != bool(self.solid_mm):
            yield "needs solid_mm if it is part-solid, and only then"
            return
        if (self.solid_mm or 0) > self.mean_mm or (self.prior_solid_mm or 0) > (self.prior_mean_mm or 0):
            yield "has a solid part that is larger than the whole"
        now = self._as_nodule(self.mean_mm, self.solid_mm)
        before = self._as_nodule(self.prior_mean_mm, self.prior_solid_mm) if self.prior_mean_mm else None
        if (growth := lungrads.growth(now, before)) != self.growth:
            yield f"is {growth} by its sizes, not {self.growth}"
        if (category := lungrads.at_follow_up(now, before, prior_category)) != self.category:
            yield f"is of category {category} by its sizes, not {self.category}"

    def _as_nodule(self, mean: float, solid: float | None) -> lungrads.Nodule:
        if solid:
            return lungrads.Nodule("part-solid", mean, solid)
        return lungrads.Nodule("solid" if self.type == "solid" else "non-solid", mean)


class ScreeningGroundTruth(GroundTruth):
    MASKS = ("nodule1", "nodule2", "nodule3")  # On the current study.
    SERIES = ("current", "prior")
    current: Series
    prior: Series
    prior_category: Annotated[Literal["1", "2", "3", "4A", "4B"], BeforeValidator(str)]
    nodules: Annotated[
        list[NoduleFinding], Field(min_length=_NODULES, max_length=_NODULES)
    ]  # As in the worklist.

    def find_problems(self, study: Study) -> Iterator[str]:
        current = study.series(self.current)
        yield from find_shared_series(study, self)
        for number, (finding, name) in enumerate(zip(self.nodules, self.MASKS, strict=True), 1):
            yield from (f"nodule {number} {reason}" for reason in finding.find_problems(self.prior_category))
            centre = self.mask(name).centre
            places = (each.from_patient(centre) for each in current if each.has_position)
            point, away = min(places, key=lambda place: place[1], default=((-1, -1), 0))
            if not current[0].contains(point) or away > max(current[0].thickness, finding.mean_mm / 2):
                yield f"the mask {name} is not on the current series"
            elif not self.mask(name).is_plausible_size(finding.mean_mm):
                yield f"nodule {number}'s mean_mm is far from its mask's size"


def verify(output: TaskOutput[Report], ground_truth: ScreeningGroundTruth) -> list[Part]:
    """Score T20: each nodule's diameter, type, growth and category, and the exam's overall category."""
    lines = output.shapes_on(ground_truth.current, "line")
    if len(lines) > _MAX_LINES:
        message = (
            f"The current study has {len(lines)} saved measurement lines, which is too many. Keep "
            f"{_MAX_LINES} at most."
        )
        output.warn("saved-shapes", message)
    spans = sorted(map(SavedLine.of, lines), key=lambda span: (-span.length, *span.middle))
    parts = []
    for number, (finding, name) in enumerate(zip(ground_truth.nodules, ground_truth.MASKS, strict=True), 1):
        entry = _find_entry(output, number)
        label = f"nodule {number}"
        means = list(_mean_diameters(spans, ground_truth.mask(name)))
        by_key = {
            "mean_diameter_mm": _score_diameter(label, entry, finding, means, len(lines)),
            "type": _score_choice(output, f"{label} type", 20 / _NODULES, entry.type, _TYPES, finding.type),
            "growth": _score_choice(
                output, f"{label} growth", 15 / _NODULES, entry.growth, _GROWTHS, finding.growth
            ),
            "category": _score_choice(
                output, f"{label} category", 20 / _NODULES, entry.category, _CATEGORIES, finding.category
            ),
        }
        # A nodule without an entry may be the one whose id cannot be read.
        unplaced = output.answer.unreadable("nodules.id") if entry == Entry() else []
        parts += [part.with_unreadable(entry.unreadable(key) or unplaced) for key, part in by_key.items()]
    _add_views(output, ground_truth, lines)
    overall = lungrads.overall(finding.category for finding in ground_truth.nodules)
    return [
        *parts,
        _score_choice(output, "overall category", 10, output.answer.overall_category, _CATEGORIES, overall),
    ]


def _find_entry(output: TaskOutput[Report], number: int) -> Entry:
    """Return what a participant's answer says about one lung nodule, found by its id or, if no entry has an
    id, by its place in the list.

    Return an empty entry if there is none, or if several entries for the nodule differ.
    """
    entries = output.answer.nodules or []
    # An entry that is unreadable as a whole keeps its place, but one with an unreadable id could be any.
    if all(entry.id is None and "id" not in {each.key for each in entry.unreadable()} for entry in entries):
        return entries[number - 1] if number <= len(entries) else Entry()
    matches = {entry for entry in entries if entry.id == number}
    if len(matches) > 1:
        output.warn(
            "answer",
            f"The answer file has conflicting entries for nodule {number}, so none counts. Keep one.",
        )
    return matches.pop() if len(matches) == 1 else Entry()


def _mean_diameters(spans: Sequence[SavedLine], nodule: Mask) -> Iterator[float]:
    """Yield a lung nodule's mean diameter from each pair of a participant's measurement lines that are
    centred in it, on one slice and at least 60 degrees apart.
    """
    inside = nodule.at([span.middle for span in spans]) if spans else ()
    on_it = [
        (s.drawn, s.length)
        for s, contains in zip(spans, inside, strict=True)
        if contains and s.drawn and s.length
    ]
    for (first, long), (second, short) in combinations(on_it[:_MAX_TRIED], 2):
        angle = geometry.angle_between(first.shape, second.shape, first.image.spacing)
        if first.image is second.image and angle >= 60 - ROUNDING:
            yield lungrads.mean_diameter(long, short)


def _score_diameter(
    label: str, entry: Entry, finding: NoduleFinding, means: Sequence[float], count: int
) -> Part:
    reported = entry.mean_diameter_mm
    agreeing = [mean for mean in means if is_close(mean, reported, 0.5)]
    drawn = min(agreeing or means, key=lambda mean: abs(mean - finding.mean_mm), default=None)
    is_correct = (
        bool(agreeing) and is_close(reported, finding.mean_mm, 1.5) and is_close(drawn, finding.mean_mm, 1.5)
    )
    axes = (
        "no two saved lines cross on it"
        if drawn is None
        else f"the saved axes give {format_amount(drawn, 'mm')}"
    )
    return Part(
        f"{label} diameter",
        35 / _NODULES,
        surplus_factor(_MAX_LINES, count) if is_correct else 0,
        _describe_sizes(reported, entry.solid_part_mm),
        "within 1.5 mm, as reported and as the mean of two saved axes, which is within 0.5 mm of the report",
        f"{_describe_sizes(finding.mean_mm, finding.solid_mm)}; {axes}",
        evidence="saved",
    )


def _describe_sizes(mean: float | None, solid: float | None) -> str:
    text = format_amount(mean, "mm")
    if solid:
        text += f", with a solid part of {format_amount(solid, 'mm')}"
    return NotGiven(text) if mean is None else text


def _score_choice(
    output: TaskOutput[Report],
    name: str,
    weight: float,
    given: str | None,
    words: Mapping[str, str],
    ground_truth: str,
) -> Part:
    letters = re.sub(r"[\W_]+", "", (given or "").casefold())
    choice = next((word for word, pattern in words.items() if re.fullmatch(pattern, letters)), None)
    part = Part(name, weight, choice == ground_truth, choice or NOT_GIVEN, "exact", ground_truth)
    if given and not choice:
        output.warn(
            "answer", f"The answer's {name} is not an accepted value. Give one of {', '.join(words)}."
        )
        return part.with_unreadable([UnreadableValue.of("", given)])
    return part


def _add_views(
    output: TaskOutput[Report], ground_truth: ScreeningGroundTruth, lines: Sequence[PlacedShape]
) -> None:
    """Add pictures to a submission's results: the first few slices with its measurement lines, and the slice
    through each lung nodule's centre.
    """
    own = sorted({line.image for line in lines}, key=lambda image: image.number)[: 2 * _NODULES]
    masks = [ground_truth.mask(name) for name in ground_truth.MASKS]
    stack = output.study.series(ground_truth.current)
    centres = [mask.centre for mask in masks]
    middles = [min(stack, key=lambda image: image.from_patient(centre)[1]) for centre in centres]
    for image in dict.fromkeys([*own, *middles]):
        away = [image.from_patient(centre)[1] for centre in centres]
        near = [
            m for m, mm, each in zip(masks, away, ground_truth.nodules, strict=True) if mm < each.mean_mm / 2
        ]
        shapes = [line.shape for line in lines if line.image is image]
        outlines = [region(mask.on(image)) for mask in near]
        output.show(
            View(f"slice {image.number}", image, shapes, outlines, window=_WINDOW, secret=image not in own)
        )


_KEYS = {"overall category": ("overall_category",)}
TASK = json_answer_task(
    INSTRUCTION,
    "lungrads.json",
    Report,
    EXAMPLE,
    ScreeningGroundTruth,
    verify,
    keys=_KEYS,
    inputs=(WORKLIST,),
)
