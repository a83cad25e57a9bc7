"""T10: four key images of an appendicitis, each with a labelled arrow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict

from evaluation.viewer.imaging.shapes import Point, Shape, circle
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.readers import key_objects
from evaluation.viewer.scoring.matching import after_surplus, match
from evaluation.viewer.scoring.parts import Part, amount
from evaluation.viewer.scoring.task import Gold, unanswered_task
from evaluation.viewer.submission.saved_shapes import Drawn
from evaluation.viewer.submission.task_output import Run, View
from evaluation.viewer.tasks.export_steps import WEASIS

LABELS = {
    "dilated_appendix": ("dilated appendix", "enlarged appendix", "inflamed appendix", "appendix"),
    "fat_stranding": (
        "periappendiceal fat stranding",
        "periappendiceal stranding",
        "fat stranding",
        "stranding",
    ),
    "appendicolith": ("appendicolith", "fecalith", "faecalith", "stone"),
    "free_fluid": ("free fluid", "pelvic free fluid", "free pelvic fluid", "fluid"),
}
_WHERE = {
    "dilated_appendix": "The dilated appendix, where it is widest",
    "fat_stranding": "The stranding of the fat beside it, where the patch is largest",
    "appendicolith": "The appendicolith",
    "free_fluid": "The free fluid, where the pocket is largest",
}
_SLICES, _REACH_MM = 2, 10
_ROWS = "\n".join(f"| {_WHERE[key]} | {', '.join(f'`{each}`' for each in LABELS[key])} |" for key in LABELS)
INSTRUCTION = f"""\
Open the abdominal CT ABD-311 in Weasis. Its axial series shows four signs of appendicitis, each best on a
slice of its own. Mark those four slices as key images, in a new key object selection. On each, draw one
arrow with the Annotation tool, with its tip in the **middle** of the finding, and type the finding's label.

| Finding | Its label: any one of these, in any letter case, with no other words |
|---|---|
{_ROWS}

A key image may be {_SLICES} slices off, and a tip {_REACH_MM} mm. A label counts only on an arrow
that is at its finding. Further key images and arrows cost credit.

{WEASIS} Tick the key object selection's series too. There is no answer file."""


class Finding(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    slice: int
    centre: Point  # In pixels.


class AppendicitisGold(Gold):
    SERIES = ("series",)
    series: Series
    dilated_appendix: Finding
    fat_stranding: Finding
    appendicolith: Finding
    free_fluid: Finding

    def findings(self) -> dict[str, Finding]:
        return {key: getattr(self, key) for key in LABELS}

    def faults(self, study: Study) -> Iterator[str]:
        for key, finding in self.findings().items():
            if (image := study.slice(self.series, finding.slice)) is None:
                yield f"{key} is on slice {finding.slice}, which the series lacks"
            elif not image.lies_in_space:
                yield f"{key} is on a slice that has no position or orientation"
            elif not image.holds(finding.centre):
                yield f"the centre of {key} is outside its image"
        if len({finding.slice for finding in self.findings().values()}) < len(LABELS):
            yield "the four findings are not on four separate slices"


@dataclass(frozen=True)
class _Target:
    key: str
    image: Image
    centre: Point

    def distance(self, arrow: Drawn) -> float:
        """From its tip, in space. To the micrometre, since files hold 32-bit floats."""
        offset = arrow.image.to_patient(*arrow.shape.points[0]) - self.image.to_patient(*self.centre)
        return round(float(np.linalg.norm(offset)), 3)

    def is_named_by(self, arrow: Drawn) -> bool:
        return _named(arrow.shape.text) == self.key

    def worth(self, arrow: Drawn) -> float:
        return 50 + 20 * self.is_named_by(arrow) if self.distance(arrow) <= _REACH_MM else 0

    @property
    def reach(self) -> Shape:
        return circle(self.centre, _REACH_MM / self.image.spacing[0], _REACH_MM / self.image.spacing[1])


def verify(run: Run[None], gold: AppendicitisGold) -> list[Part]:
    targets = [
        _Target(key, image, finding.centre)
        for key, finding in gold.findings().items()
        if (image := run.study.slice(gold.series, finding.slice))
    ]
    arrows = _arrows(run, gold.series)
    pairs = list(zip(targets, match(targets, arrows, _Target.worth), strict=True))
    _show(run, targets, arrows)
    return [_key_images(targets, _keys(run, gold.series)), _tips(pairs, arrows), _labels(pairs, arrows)]


def _key_images(targets: list[_Target], keys: list[Image]) -> Part:
    found = match(targets, keys, lambda target, key: abs(key.number - target.image.number) <= _SLICES)
    return Part(
        "key images",
        30,
        _share(sum(key is not None for key in found), len(keys)),
        f"slices {', '.join(str(key.number) for key in keys)}" if keys else "none",
        f"one within {_SLICES} slices of each finding; surplus ones count against it",
        ", ".join(f"{target.key} on {target.image.number}" for target in targets),
        "saved",
    )


def _tips(pairs: list[tuple[_Target, Drawn | None]], arrows: list[Drawn]) -> Part:
    off = {target.key: amount(target.distance(arrow), "mm") if arrow else "missed" for target, arrow in pairs}
    return Part(
        "arrows",
        50,
        _share(sum(arrow is not None for _, arrow in pairs), len(arrows)),
        f"arrows: {len(arrows)}",
        f"one tip within {_REACH_MM} mm of each finding; surplus ones count against it",
        ", ".join(f"{key} {said}" for key, said in off.items()),
        "saved",
    )


def _labels(pairs: list[tuple[_Target, Drawn | None]], arrows: list[Drawn]) -> Part:
    right = [target.key for target, arrow in pairs if arrow and target.is_named_by(arrow)]
    return Part(
        "labels",
        20,
        _share(len(right), len(arrows)),
        ", ".join(sorted(f"“{arrow.shape.text[:40]}”" for arrow in arrows)[:8]) or "none",
        "a listed label, on the arrow at its own finding; surplus arrows count against it",
        f"right for {', '.join(right) or 'none'}",
        "saved",
    )


def _share(right: int, given: int) -> float:
    return right / len(LABELS) * after_surplus(len(LABELS), given)


def _named(label: str) -> str | None:
    """The finding that a label names. Spaces and punctuation do not matter."""
    return _BY_LETTERS.get(re.sub(r"[\W_]", "", label.casefold()))


_BY_LETTERS = {label.replace(" ", ""): key for key, labels in LABELS.items() for label in labels}


def _arrows(run: Run[None], series: Series) -> list[Drawn]:
    arrows = [arrow for arrow in run.arrows(series) if arrow.image.lies_in_space]
    if run.names and not arrows:
        message = "No arrow is saved on the axial series. Draw them with the Annotation tool, and export the"
        run.warn("no-arrows", f"{message} series' [GRAPHICS] entry.")
    if unlisted := [arrow.shape.text for arrow in arrows if not _named(arrow.shape.text)]:
        run.warn("unlisted-label", f"“{min(unlisted)[:40]}” is none of the instruction's labels. Use one.")
    return arrows


def _keys(run: Run[None], series: Series) -> list[Image]:
    """The images of all its selections together."""
    images = run.study.series(series)
    own, chosen = {image.uid for image in images}, set()
    for name, places in run.each(key_objects.fits, key_objects.read):
        chosen |= (uids := {uid for uid, _ in places})
        if uids - own:
            run.warn("other-images", f"{name} lists images of other series. They are ignored.", name)
    if run.names and not chosen:
        run.warn("no-key-images", "No key image is saved. Export the key object selection's series too.")
    return [image for image in images if image.uid in chosen]


def _show(run: Run[None], targets: list[_Target], arrows: list[Drawn]) -> None:
    def on(image: Image) -> list[Shape]:
        return [arrow.shape for arrow in arrows if arrow.image is image]

    for image in sorted({arrow.image for arrow in arrows}, key=lambda each: each.number)[: len(LABELS)]:
        run.show(View(f"slice {image.number}", image, on(image)))
    for target in targets:
        caption = f"{LABELS[target.key][0]}, slice {target.image.number}"
        run.show(View(caption, target.image, on(target.image), [target.reach], secret=True))


TASK = unanswered_task(INSTRUCTION, AppendicitisGold, verify)
