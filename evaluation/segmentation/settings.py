"""The settings of a segmentation task."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from evaluation import wording
from evaluation.common.preset_settings import ADVANCED, PRESET_HELP, PresetSettings
from evaluation.segmentation.files.settings import FileSettings
from evaluation.segmentation.metric_catalog import MetricName
from evaluation.segmentation.presets import PRESETS, PresetName

DEFAULT_TOLERANCE_MM = 1.0


def _tidy_name(text: str) -> str:
    name = " ".join(text.split())
    if not 0 < len(name) <= 100 or any(character < " " for character in name):
        raise ValueError(f"{text[:100]!r} is not a valid name; use 1 to 100 printable characters")
    return name


Label = Annotated[int, Field(ge=1, le=65_535)]
Name = Annotated[str, AfterValidator(_tidy_name)]
Tolerance = Annotated[float, Field(ge=0, le=100, strict=True)]


class GroupRule(BaseModel):
    """A rule that puts cases into a subgroup, such as CT, by a pattern for their id and the last number in
    it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    grouping: Name
    name: Name
    match: str = "*"
    first: int | None = None
    last: int | None = None

    def covers(self, case: str) -> bool:
        """Return whether a case id matches this rule's pattern, and the id's last number is in the rule's
        range.
        """
        if not fnmatchcase(case.casefold(), self.match.casefold()):
            return False
        if self.first is None and self.last is None:
            return True
        numbers = [int(digits) for digits in re.findall(r"[0-9]+", case)]
        if not numbers:
            return False
        return (self.first or 0) <= numbers[-1] and (self.last is None or numbers[-1] <= self.last)


class SegmentationSettings(FileSettings, PresetSettings):
    PRESETS = PRESETS

    preset: PresetName | None = Field(None, description=PRESET_HELP)
    metrics: list[MetricName] = Field(
        ["dice", "nsd"],
        min_length=1,
        description=(
            "The metrics to report. Unless a preset or you choose otherwise, the first ranks the teams."
        ),
    )
    labels: Annotated[dict[Label, Name], Field(min_length=1)] | None = Field(
        None,
        description=(
            'The name of each label, such as {"1": "kidney", "2": "tumour"}. By default they come from the '
            "ground truth's dataset.json. Without one, they are AMOS's organs for AMOS's file names, and "
            "otherwise the labels in the ground truth, named by number."
        ),
    )
    regions: (
        Annotated[dict[Name, Annotated[list[Label], Field(min_length=1)]], Field(min_length=1)] | None
    ) = Field(
        None,
        description=(
            "Sets of labels that are scored in place of the single labels, such as "
            '{"kidney and tumour": [1, 2], "tumour": [2]}.'
        ),
    )
    ignore_label: Label | None = Field(
        None, description="A label of the ground truth that marks voxels which count for nothing."
    )
    tolerance_mm: Tolerance | dict[str, Tolerance] = Field(
        DEFAULT_TOLERANCE_MM,
        description=(
            "The tolerance of the normalized surface Dice (NSD), in millimetres: one number, or a "
            "number for each region with `default` for the rest."
        ),
    )
    missing: Literal["invalid", "zero"] = Field(
        "invalid",
        description=(
            "Whether a missing case makes the submission invalid, or gets each metric's worst value, which "
            "for Dice is zero."
        ),
    )
    both_empty: Literal["skip", "best"] = Field(
        "skip",
        description="Whether a region that neither map has is left out, or gets each metric's best value.",
        json_schema_extra=ADVANCED,
    )
    truth_empty: Literal["worst", "skip"] = Field(
        "worst",
        description=(
            "Whether predicting a region that the ground truth lacks gets Dice 0 and the worst distance, or "
            "such a region counts only for the false-positive volume, whatever is predicted."
        ),
        json_schema_extra=ADVANCED,
    )
    empty_case: Literal["best", "worst", "skip"] = Field(
        "best",
        description="What a case scores if all its regions are left out because neither map has any of them.",
        json_schema_extra=ADVANCED,
    )
    average: Literal["parts-first", "cases-first"] = Field(
        "parts-first",
        description=(
            "Whether the regions of each case are averaged first, or the cases of each region. The order "
            "matters only if values are left out."
        ),
        json_schema_extra=ADVANCED,
    )
    worst_distance_mm: Annotated[float, Field(gt=0, le=1e6, strict=True)] | None = Field(
        None,
        description=(
            "The distance that a missed or falsely predicted region or lesion gets. By default, the image's "
            "diagonal."
        ),
        json_schema_extra=ADVANCED,
    )
    iou_threshold: float = Field(
        0.65,
        ge=0,
        le=1,
        description="Thresholded IoU counts an IoU below this as 0.",
        json_schema_extra=ADVANCED,
    )
    connectivity: Literal[6, 18, 26, 4, 8] = Field(
        26,
        description=(
            "By how many neighbours voxels join into one lesion: 6, 18 or 26. In 2D, 4 is the same as 6, "
            "and 8 the same as 26."
        ),
        json_schema_extra=ADVANCED,
    )
    lesion_dilations: int = Field(
        3,
        ge=0,
        le=20,
        description=(
            "For the lesion-wise metrics, by how many voxels a lesion is dilated to find what belongs to it."
        ),
        json_schema_extra=ADVANCED,
    )
    negligible_lesion_mm3: float = Field(
        50,
        ge=0,
        description="The lesion-wise metrics leave out a ground truth lesion of at most this volume.",
        json_schema_extra=ADVANCED,
    )
    nsd_min_dice: float = Field(
        0,
        ge=0,
        le=1,
        description="A region whose Dice is below this gets an NSD of 0.",
        json_schema_extra=ADVANCED,
    )
    crop_to_truth: list[Name] = Field(
        [],
        description=(
            "The regions that are scored only on the slices in which the ground truth has them, less the "
            "last such slice, as in FLARE22."
        ),
        json_schema_extra=ADVANCED,
    )
    decimals: Annotated[int, Field(ge=1, le=15)] | None = Field(
        None,
        description=(
            "To how many decimals each region's values are rounded before averaging. By default, not at all."
        ),
        json_schema_extra=ADVANCED,
    )
    groups: list[GroupRule] = Field(
        [
            GroupRule(grouping="modality", name="CT", match="amos_*", last=500),
            GroupRule(grouping="modality", name="MRI", match="amos_*", first=501),
        ],
        description=(
            "Rules that put cases into subgroups, such as CT and MRI. Within each grouping, such as "
            "modality, the first rule that matches a case decides its subgroup."
        ),
        json_schema_extra=ADVANCED,
    )
    pictures: Annotated[int, Field(ge=0, strict=True)] | Literal["all"] = Field(
        3,
        description=(
            "How many of a submission's worst-scoring cases are shown as pictures, in each of the public "
            'and private test sets: a number, or "all".'
        ),
        json_schema_extra=ADVANCED,
    )

    @field_validator("metrics")
    @classmethod
    def _each_metric_once(cls, metrics: list[MetricName]) -> list[MetricName]:
        return list(dict.fromkeys(metrics))

    @field_validator("labels")
    @classmethod
    def _sorted_with_distinct_names(cls, labels: dict[int, str] | None) -> dict[int, str] | None:
        if labels and _has_repeats(labels.values()):
            raise ValueError("two labels have the same name")
        return labels and dict(sorted(labels.items()))

    @field_validator("regions")
    @classmethod
    def _distinct_regions(cls, regions: dict[str, list[int]] | None) -> dict[str, list[int]] | None:
        if regions and _has_repeats(regions):
            raise ValueError("two regions have the same name")
        # Neither the database nor an import keeps the order of names, so the largest region comes first.
        members = [(name, sorted(set(labels))) for name, labels in (regions or {}).items()]
        return dict(sorted(members, key=lambda region: (-len(region[1]), region[1], region[0]))) or None

    @field_validator("average", mode="before")
    @classmethod
    def _pooling_is_a_metric(cls, average: object) -> object:
        if average == "pooled":
            raise ValueError("to pool the voxels of all cases, choose the metric pooled_dice instead")
        return average

    @model_validator(mode="after")
    def _regions_and_the_ignore_label_fit_the_labels(self) -> Self:
        in_regions = {label for labels in (self.regions or {}).values() for label in labels}
        if self.ignore_label in in_regions.union(self.labels or ()):
            raise ValueError(f"the ignore label {self.ignore_label} is also among the labels that are scored")
        if self.labels and (unknown := sorted(in_regions - self.labels.keys())):
            raise ValueError(
                f"the regions have labels that the setting labels lacks: {wording.listing(unknown)}"
            )
        return self

    def free_of(self, original: Self) -> set[str]:
        free = {"exclude", "groups", "pictures", "missing", "strip_suffixes"}
        # A preset without labels takes any, and further metrics do not change those that it has.
        if self.preset and "labels" not in PRESETS[self.preset].settings:
            free |= {"labels", "regions", "ignore_label"}
        if set(self.metrics) >= set(original.metrics) and self.metrics[0] == original.metrics[0]:
            free.add("metrics")
        return free

    def groups_of(self, case: str) -> dict[str, str]:
        """Return a case's subgroup (such as CT) in each grouping (such as modality), by the first matching
        rule.
        """
        return {rule.grouping: rule.name for rule in reversed(self.groups) if rule.covers(case)}


def _has_repeats(names: Iterable[str]) -> bool:
    folded = [name.casefold() for name in names]
    return len(set(folded)) < len(folded)
