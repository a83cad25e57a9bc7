"""Decide what a segmentation task scores: its labels, and the regions that are made of them."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel

from evaluation import wording
from evaluation.contract import BadTruth, Details, Manifest, Problem
from evaluation.segmentation.dataset_json import LabelNames
from evaluation.segmentation.presets import AMOS_LABELS
from evaluation.segmentation.settings import DEFAULT_TOLERANCE_MM, SegmentationSettings


@dataclass(frozen=True)
class Region:
    """One scored part of a case: the voxels that have any of `labels`. In most tasks it is a single organ."""

    name: str
    labels: tuple[int, ...]
    tolerance_mm: float  # For NSD.


class _StoredLabel(BaseModel):
    label: int
    name: str
    tolerance_mm: float | None = None  # Only a label that is scored by itself has one.


class _StoredTargets(BaseModel):
    """The `details` of a segmentation task's manifest."""

    organs: list[_StoredLabel]
    regions: list[Region] | None = None
    ignore_label: int | None = None


@dataclass(frozen=True)
class Targets:
    """The labels that a prediction may hold, the regions that are scored, and the ground truth's ignore
    label.
    """

    labels: Mapping[int, str]
    regions: list[Region]
    ignore_label: int | None

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        """Read the labels and regions from a segmentation task's public description (its manifest)."""
        stored = _StoredTargets.model_validate(manifest.details)
        regions = stored.regions or [
            Region(organ.name, (organ.label,), organ.tolerance_mm or 0.0) for organ in stored.organs
        ]
        return cls({organ.label: organ.name for organ in stored.organs}, regions, stored.ignore_label)

    @property
    def scores_single_labels(self) -> bool:
        """Return whether the regions are simply the labels, one each."""
        singles = [(name, (label,)) for label, name in self.labels.items()]
        return [(region.name, region.labels) for region in self.regions] == singles

    def as_details(self) -> Details:
        """Return the labels and regions in the form in which a manifest holds them."""
        organs = [_StoredLabel(label=label, name=name) for label, name in self.labels.items()]
        if self.scores_single_labels:
            for organ, region in zip(organs, self.regions, strict=True):
                organ.tolerance_mm = region.tolerance_mm
        regions = None if self.scores_single_labels else self.regions
        stored = _StoredTargets(organs=organs, regions=regions, ignore_label=self.ignore_label)
        return stored.model_dump(mode="json", exclude_none=True)

    def left_right_pairs(self) -> list[tuple[int, int]]:
        """Find the pairs of labels whose names differ only in "left" and "right", the left one first."""
        by_words = {
            tuple(re.findall(r"[^\W_]+", name.casefold())): label for label, name in self.labels.items()
        }
        pairs = []
        for words, label in by_words.items():
            mirrored = tuple("right" if word == "left" else word for word in words)
            if "left" in words and mirrored in by_words:
                pairs.append((label, by_words[mirrored]))
        return pairs


def choose_targets(
    settings: SegmentationSettings,
    *,
    dataset: LabelNames | None = None,
    case_ids: Collection[str] = (),
    find_labels: Callable[[], Iterable[int]],
) -> Targets:
    """Decide a task's labels and regions, or raise BadTruth if the settings do not fit them.

    The labels come from the settings, else from the ground truth's `dataset.json`. Without either, they are
    AMOS's if the cases have AMOS's names, and otherwise those that `find_labels` finds, named by number.
    """
    dataset = dataset or LabelNames({}, None, None)
    ignore_label = settings.ignore_label or dataset.ignore_label
    labels = settings.labels or dataset.labels
    sets = settings.regions or dataset.regions
    in_regions = {label for members in (sets or {}).values() for label in members}
    if not labels and case_ids and all(re.match(r"amos_[0-9]", case.casefold()) for case in case_ids):
        labels = AMOS_LABELS
    if not labels:
        found = in_regions.union(find_labels()) - {ignore_label}
        labels = {label: str(label) for label in sorted(found) or [2 if ignore_label == 1 else 1]}
    labels = {label: name for label, name in labels.items() if label != ignore_label}
    if not labels:
        raise _bad_setting(
            "ignore-label", f"The setting ignore_label is {ignore_label}, the task's only label."
        )
    if unknown := sorted(in_regions - labels.keys()):
        message = (
            f"The regions have labels that this task does not score: {wording.listing(unknown)}. Its labels "
            f"are {wording.listing(labels)}. Correct the setting regions, or list all labels in the setting "
            "labels."
        )
        raise _bad_setting("regions", message)

    members = sets or {name: [label] for label, name in labels.items()}
    if unknown_names := [name for name in settings.crop_to_truth if name not in members]:
        message = (
            f"The setting crop_to_truth names {wording.listing(unknown_names)}, but this task's regions are "
            f"{wording.listing(members)}."
        )
        raise _bad_setting("crop-to-truth", message)
    aliases = {} if sets else {str(label): name for label, name in labels.items()}
    tolerances = _tolerances(settings, members, aliases)
    return Targets(
        labels, [Region(name, tuple(members[name]), tolerances[name]) for name in members], ignore_label
    )


def _tolerances(
    settings: SegmentationSettings, names: Collection[str], aliases: Mapping[str, str]
) -> dict[str, float]:
    """Return each region's NSD tolerance. The settings may name a region or one of its `aliases`."""
    if not isinstance(settings.tolerance_mm, dict):
        return dict.fromkeys(names, settings.tolerance_mm)
    known = {**aliases, **{name.casefold(): name for name in names}}
    by_name: dict[str, float] = {}
    for key, tolerance in settings.tolerance_mm.items():
        if key == "default":
            continue
        name = known.get(key.casefold())
        if name is None or by_name.setdefault(name, tolerance) != tolerance:
            message = (
                f"The setting tolerance_mm names {key!r}, which is not a region of this task, or is given "
                f"two different tolerances. The regions are {wording.listing(names)}."
            )
            raise _bad_setting("tolerance", message)
    return dict.fromkeys(names, settings.tolerance_mm.get("default", DEFAULT_TOLERANCE_MM)) | by_name


def _bad_setting(code: str, message: str) -> BadTruth:
    return BadTruth(Problem.error(code, message))
