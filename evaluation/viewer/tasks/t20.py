"""T20: size, type, growth and Lung-RADS category of three listed nodules, against a prior screening."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.shapes import region
from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.rules import lungrads
from evaluation.viewer.scoring.matching import after_surplus
from evaluation.viewer.scoring.parts import ROUNDING, Part, amount, close
from evaluation.viewer.scoring.task import Gold, shared_series, typed_task
from evaluation.viewer.submission.answers import Answer, Millimetres, Text, Unreadable, Whole
from evaluation.viewer.submission.saved_shapes import Drawn, Span
from evaluation.viewer.submission.task_output import Run, View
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
_NODULES, _MOST_LINES, _WINDOW = 3, 12, (-600, 1_500)
_MOST_TRIED = 100  # Of the lines on one nodule. So many have lost nearly all its credit.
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


def _unless_none(value: object) -> object:
    return None if str(value).strip().casefold() in ("none", "na", "-") else value


class Entry(Answer):
    id: Whole | None = None
    mean_diameter_mm: Millimetres | None = None
    solid_part_mm: Annotated[Millimetres | None, BeforeValidator(_unless_none)] = None
    type: Text | None = None
    growth: Text | None = None
    category: Text | None = None


class Report(Answer):
    nodules: Annotated[list[Entry], Field(max_length=100)] | None = None
    overall_category: Text | None = None

    def lacking(self) -> Iterator[str]:
        yield from super().lacking()
        keys = (key for entry in self.nodules or () for key in entry.lacking() if key != "solid_part_mm")
        yield from (f"nodules.{key}" for key in dict.fromkeys(keys))


class Finding(BaseModel):
    """Sizes are mean diameters."""

    model_config = Gold.model_config
    type: Literal["solid", "part-solid", "ground-glass"]
    mean_mm: Size
    solid_mm: Size | None = None  # Only a part-solid one has it.
    prior_mean_mm: Size | None = None  # None if it is new.
    prior_solid_mm: Size | None = None
    growth: lungrads.Growth
    category: Category

    def faults(self, prior_category: lungrads.Category) -> Iterator[str]:
        if (self.type == "part-solid") != bool(self.solid_mm):
            yield "needs solid_mm if it is part-solid, and only then"
            return
        if (self.solid_mm or 0) > self.mean_mm or (self.prior_solid_mm or 0) > (self.prior_mean_mm or 0):
            yield "has a solid part that is larger than the whole"
        now = self._sized(self.mean_mm, self.solid_mm)
        before = self._sized(self.prior_mean_mm, self.prior_solid_mm) if self.prior_mean_mm else None
        if (growth := lungrads.growth(now, before)) != self.growth:
            yield f"is {growth} by its sizes, not {self.growth}"
        if (category := lungrads.at_follow_up(now, before, prior_category)) != self.category:
            yield f"is of category {category} by its sizes, not {self.category}"

    def _sized(self, mean: float, solid: float | None) -> lungrads.Nodule:
        if solid:
            return lungrads.Nodule("part-solid", mean, solid)
        return lungrads.Nodule("solid" if self.type == "solid" else "non-solid", mean)


class ScreeningGold(Gold):
    MASKS = ("nodule1", "nodule2", "nodule3")  # On the current study.
    SERIES = ("current", "prior")
    current: Series
    prior: Series
    prior_category: Annotated[Literal["1", "2", "3", "4A", "4B"], BeforeValidator(str)]
    nodules: Annotated[list[Finding], Field(min_length=_NODULES, max_length=_NODULES)]  # As in the worklist.

    def faults(self, study: Study) -> Iterator[str]:
        current = study.series(self.current)
        yield from shared_series(study, self)
        for number, (finding, name) in enumerate(zip(self.nodules, self.MASKS, strict=True), 1):
            yield from (f"nodule {number} {fault}" for fault in finding.faults(self.prior_category))
            centre = self.mask(name).centre
            places = (each.from_patient(centre) for each in current if each.lies_in_space)
            point, away = min(places, key=lambda place: place[1], default=((-1, -1), 0))
            if not current[0].holds(point) or away > max(current[0].thickness, finding.mean_mm / 2):
                yield f"the mask {name} is not on the current series"
            elif not self.mask(name).could_measure(finding.mean_mm):
                yield f"nodule {number}'s mean_mm is far from its mask's size"


def verify(run: Run[Report], gold: ScreeningGold) -> list[Part]:
    lines = run.on(gold.current, "line")
    if len(lines) > _MOST_LINES:
        message = f"The current study has {len(lines)} saved lines. Leave {_MOST_LINES} at most."
        run.warn("saved-shapes", message)
    spans, parts = sorted(map(Span.of, lines), key=lambda span: (-span.length, *span.middle)), []
    for number, (finding, name) in enumerate(zip(gold.nodules, gold.MASKS, strict=True), 1):
        entry, label = _entry(run, number), f"nodule {number}"
        found = list(_means(spans, gold.mask(name)))
        by_key = {
            "mean_diameter_mm": _measurement(label, entry, finding, found, len(lines)),
            "type": _call(run, f"{label} type", 20 / _NODULES, entry.type, _TYPES, finding.type),
            "growth": _call(run, f"{label} growth", 15 / _NODULES, entry.growth, _GROWTHS, finding.growth),
            "category": _call(
                run, f"{label} category", 20 / _NODULES, entry.category, _CATEGORIES, finding.category
            ),
        }
        # A nodule without an entry may be the one whose id cannot be read.
        unplaced = run.answer.unreadable("nodules.id") if entry == Entry() else []
        parts += [part.quoting(entry.unreadable(key) or unplaced) for key, part in by_key.items()]
    _show(run, gold, lines)
    overall = lungrads.overall(finding.category for finding in gold.nodules)
    return [*parts, _call(run, "overall category", 10, run.answer.overall_category, _CATEGORIES, overall)]


def _entry(run: Run[Report], number: int) -> Entry:
    """By its id or, if none has one, by its place. Entries that differ are no answer."""
    entries = run.answer.nodules or []
    # An entry that is unreadable as a whole keeps its place, but one with an unreadable id could be any.
    if all(entry.id is None and "id" not in {each.key for each in entry.unreadable()} for entry in entries):
        return entries[number - 1] if number <= len(entries) else Entry()
    found = {entry for entry in entries if entry.id == number}
    if len(found) > 1:
        run.warn("answer", f"Nodule {number} has entries that differ, so none counts. Keep one.")
    return found.pop() if len(found) == 1 else Entry()


def _means(spans: Sequence[Span], nodule: Mask) -> Iterator[float]:
    """Of each two lines on one slice that lie across each other, with their middles in the nodule."""
    inside = nodule.at([span.middle for span in spans]) if spans else ()
    on_it = [
        (s.drawn, s.length) for s, holds in zip(spans, inside, strict=True) if holds and s.drawn and s.length
    ]
    for (first, long), (second, short) in combinations(on_it[:_MOST_TRIED], 2):
        angle = geometry.angle_between(first.shape, second.shape, first.image.spacing)
        if first.image is second.image and angle >= 60 - ROUNDING:
            yield lungrads.mean_diameter(long, short)


def _measurement(label: str, entry: Entry, finding: Finding, found: Sequence[float], count: int) -> Part:
    reported = entry.mean_diameter_mm
    agreeing = [mean for mean in found if close(mean, reported, 0.5)]
    drawn = min(agreeing or found, key=lambda mean: abs(mean - finding.mean_mm), default=None)
    right = bool(agreeing) and close(reported, finding.mean_mm, 1.5) and close(drawn, finding.mean_mm, 1.5)
    return Part(
        f"{label} diameter",
        35 / _NODULES,
        after_surplus(_MOST_LINES, count) if right else 0,
        _sizes(reported, entry.solid_part_mm),
        "within 1.5 mm, as reported and as the mean of two saved axes, which is within 0.5 mm of the report",
        f"{_sizes(finding.mean_mm, finding.solid_mm)}; "
        + (
            "no two saved lines cross on it"
            if drawn is None
            else f"the saved axes give {amount(drawn, 'mm')}"
        ),
        evidence="saved",
    )


def _sizes(mean: float | None, solid: float | None) -> str:
    return amount(mean, "mm") + (f", with a solid part of {amount(solid, 'mm')}" if solid else "")


def _call(
    run: Run[Report], name: str, weight: float, given: str | None, words: Mapping[str, str], gold: str
) -> Part:
    letters = re.sub(r"[\W_]+", "", (given or "").casefold())
    meant = next((word for word, pattern in words.items() if re.fullmatch(pattern, letters)), None)
    part = Part(name, weight, meant == gold, meant or "not given", "exact", gold)
    if given and not meant:
        run.warn("answer", f"The {name} is not one of {', '.join(words)}.")
        return part.quoting([Unreadable.of("", given)])
    return part


def _show(run: Run[Report], gold: ScreeningGold, lines: Sequence[Drawn]) -> None:
    """The first slices that the run drew on, and those that it left out, through the nodules' centres."""
    own = sorted({line.image for line in lines}, key=lambda image: image.number)[: 2 * _NODULES]
    masks, stack = [gold.mask(name) for name in gold.MASKS], run.study.series(gold.current)
    centres = [mask.centre for mask in masks]
    middles = [min(stack, key=lambda image: image.from_patient(centre)[1]) for centre in centres]
    for image in dict.fromkeys([*own, *middles]):
        away = [image.from_patient(centre)[1] for centre in centres]
        near = [m for m, mm, each in zip(masks, away, gold.nodules, strict=True) if mm < each.mean_mm / 2]
        shapes = [line.shape for line in lines if line.image is image]
        outlines = [region(mask.on(image)) for mask in near]
        run.show(
            View(f"slice {image.number}", image, shapes, outlines, window=_WINDOW, secret=image not in own)
        )


_KEYS = {"overall category": ("overall_category",)}
TASK = typed_task(
    INSTRUCTION, "lungrads.json", Report, EXAMPLE, ScreeningGold, verify, keys=_KEYS, inputs=(WORKLIST,)
)
