"""Task T10: mark four key images of an appendicitis, each with a labelled arrow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict

from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Point, Shape, circle
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.readers import key_objects
from evaluation.viewer.scoring.matching import match, surplus_factor
from evaluation.viewer.scoring.parts import Part, format_amount
from evaluation.viewer.scoring.task import GroundTruth, export_only_task
from evaluation.viewer.submission.saved_shapes import PlacedShape
from evaluation.viewer.submission.task_output import TaskOutput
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
_SLICES = 2
_REACH_MM = 10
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


class SignLocation(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    slice: int
    centre: Point  # In pixels.


class AppendicitisGroundTruth(GroundTruth):
    SERIES = ("series",)
    series: Series
    dilated_appendix: SignLocation
    fat_stranding: SignLocation
    appendicolith: SignLocation
    free_fluid: SignLocation

    def findings(self) -> dict[str, SignLocation]:
        return {key: getattr(self, key) for key in LABELS}

    def find_problems(self, study: Study) -> Iterator[str]:
        for key, finding in self.findings().items():
            if (image := study.slice(self.series, finding.slice)) is None:
                yield f"{key} is on slice {finding.slice}, which the series lacks"
            elif not image.has_position:
                yield f"{key} is on a slice that has no position or orientation"
            elif not image.contains(finding.centre):
                yield f"the centre of {key} is outside its image"
        if len({finding.slice for finding in self.findings().values()}) < len(LABELS):
            yield "the four findings are not on four separate slices"


@dataclass(frozen=True)
class _Target:
    key: str
    image: Image
    centre: Point

    def distance(self, arrow: PlacedShape) -> float:
        """Return the 3D distance in mm from the tip of a participant's arrow to this finding, rounded since
        files hold 32-bit floats.
        """
        offset = arrow.image.to_patient(*arrow.shape.points[0]) - self.image.to_patient(*self.centre)
        return round(float(np.linalg.norm(offset)), 3)

    def is_named_by(self, arrow: PlacedShape) -> bool:
        return _finding_for_label(arrow.shape.text) == self.key

    def worth(self, arrow: PlacedShape) -> float:
        return 50 + 20 * self.is_named_by(arrow) if self.distance(arrow) <= _REACH_MM else 0

    @property
    def reach(self) -> Shape:
        return circle(self.centre, _REACH_MM / self.image.spacing[0], _REACH_MM / self.image.spacing[1])


def verify(output: TaskOutput[None], ground_truth: AppendicitisGroundTruth) -> list[Part]:
    """Score task T10, marking signs of appendicitis on CT: the slices chosen as key images, the positions of
    the arrows, and their labels.
    """
    targets = [
        _Target(key, image, finding.centre)
        for key, finding in ground_truth.findings().items()
        if (image := output.study.slice(ground_truth.series, finding.slice))
    ]
    arrows = _find_arrows(output, ground_truth.series)
    pairs = list(zip(targets, match(targets, arrows, _Target.worth), strict=True))
    _add_views(output, targets, arrows)
    return [
        _score_key_images(targets, _find_key_images(output, ground_truth.series)),
        _score_tips(pairs, arrows),
        _score_labels(pairs, arrows),
    ]


def _score_key_images(targets: list[_Target], keys: list[Image]) -> Part:
    matches = match(targets, keys, lambda target, key: abs(key.number - target.image.number) <= _SLICES)
    return Part(
        "key images",
        30,
        _credit(sum(key is not None for key in matches), len(keys)),
        f"slices {', '.join(str(key.number) for key in keys)}" if keys else "none",
        f"one within {_SLICES} slices of each finding; surplus ones count against it",
        ", ".join(f"{target.key} on {target.image.number}" for target in targets),
        "saved",
    )


def _score_tips(pairs: list[tuple[_Target, PlacedShape | None]], arrows: list[PlacedShape]) -> Part:
    distances = {
        target.key: format_amount(target.distance(arrow), "mm") if arrow else "missed"
        for target, arrow in pairs
    }
    return Part(
        "arrows",
        50,
        _credit(sum(arrow is not None for _, arrow in pairs), len(arrows)),
        f"arrows: {len(arrows)}",
        f"one tip within {_REACH_MM} mm of each finding; surplus ones count against it",
        ", ".join(f"{key} {text}" for key, text in distances.items()),
        "saved",
    )


def _score_labels(pairs: list[tuple[_Target, PlacedShape | None]], arrows: list[PlacedShape]) -> Part:
    right = [target.key for target, arrow in pairs if arrow and target.is_named_by(arrow)]
    return Part(
        "labels",
        20,
        _credit(len(right), len(arrows)),
        ", ".join(sorted(f"“{arrow.shape.text[:40]}”" for arrow in arrows)[:8]) or "none",
        "a listed label, on the arrow at its own finding; surplus arrows count against it",
        f"right for {', '.join(right) or 'none'}",
        "saved",
    )


def _credit(right: int, given: int) -> float:
    return right / len(LABELS) * surplus_factor(len(LABELS), given)


def _finding_for_label(label: str) -> str | None:
    """Return which sign of appendicitis an arrow's label names, ignoring case, spaces and punctuation, or
    None.
    """
    return _BY_LETTERS.get(re.sub(r"[\W_]", "", label.casefold()))


_BY_LETTERS = {label.replace(" ", ""): key for key, labels in LABELS.items() for label in labels}


def _find_arrows(output: TaskOutput[None], series: Series) -> list[PlacedShape]:
    arrows = [arrow for arrow in output.arrows(series) if arrow.image.has_position]
    if output.names and not arrows:
        message = "No arrow is saved on the axial series. Draw them with the Annotation tool, and tick that"
        output.warn("no-arrows", f"{message} series' [GRAPHICS] entry in Weasis's DICOM export dialog.")
    if unlisted := [arrow.shape.text for arrow in arrows if not _finding_for_label(arrow.shape.text)]:
        output.warn(
            "unlisted-label",
            f"“{min(unlisted)[:40]}” is not one of the arrow labels that the instruction lists. Use one of "
            "those.",
        )
    return arrows


def _find_key_images(output: TaskOutput[None], series: Series) -> list[Image]:
    """Return the images of a series that any submitted key object selection lists."""
    images = output.study.series(series)
    own, chosen = {image.uid for image in images}, set()
    for name, places in output.read_each(key_objects.fits, key_objects.read):
        uids = {uid for uid, _ in places}
        chosen |= uids
        if uids - own:
            output.warn(
                "other-images",
                f"{name} lists key images outside the axial series. They are ignored: mark only axial "
                "slices.",
                name,
            )
    if output.names and not chosen:
        output.warn(
            "no-key-images",
            "No key image was submitted. Mark the slices as key images in Weasis, and tick the series that "
            "lists them (the key object selection) when you export.",
        )
    return [image for image in images if image.uid in chosen]


def _add_views(output: TaskOutput[None], targets: list[_Target], arrows: list[PlacedShape]) -> None:
    def on(image: Image) -> list[Shape]:
        return [arrow.shape for arrow in arrows if arrow.image is image]

    for image in sorted({arrow.image for arrow in arrows}, key=lambda each: each.number)[: len(LABELS)]:
        output.show(View(f"slice {image.number}", image, on(image)))
    for target in targets:
        caption = f"{LABELS[target.key][0]}, slice {target.image.number}"
        output.show(View(caption, target.image, on(target.image), [target.reach], secret=True))


TASK = export_only_task(INSTRUCTION, AppendicitisGroundTruth, verify)
