"""The settings of a segmentation task. The defaults are those of the AMOS challenge."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from evaluation.segmentation.files.settings import FileSettings

AMOS_LABELS = {
    1: "spleen",
    2: "right kidney",
    3: "left kidney",
    4: "gallbladder",
    5: "esophagus",
    6: "liver",
    7: "stomach",
    8: "aorta",
    9: "inferior vena cava",
    10: "pancreas",
    11: "right adrenal gland",
    12: "left adrenal gland",
    13: "duodenum",
    14: "bladder",
    15: "prostate/uterus",
}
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


class SegmentationSettings(FileSettings):
    labels: Annotated[dict[Label, Name], Field(min_length=1)] | None = Field(
        None,
        description=(
            "The organ name for each label number. By default, the names in the ground truth's "
            "dataset.json, or else the 15 organs of the AMOS data set."
        ),
    )
    tolerance_mm: Tolerance | dict[str, Tolerance] = Field(
        DEFAULT_TOLERANCE_MM,
        description=(
            "The tolerance of the normalized surface Dice (NSD), in millimetres: one number, or a "
            "number for each organ with `default` for the rest."
        ),
    )
    missing: Literal["invalid", "zero"] = Field(
        "invalid", description="Whether a missing case makes the submission invalid, or scores zero."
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
    )
    pictures: Annotated[int, Field(ge=0, strict=True)] | Literal["all"] = Field(
        3,
        description=(
            "How many of a submission's worst-scoring cases are shown as pictures, in each of the public "
            'and private test sets: a number, or "all".'
        ),
    )

    @field_validator("labels")
    @classmethod
    def _sorted_with_distinct_names(cls, labels: dict[int, str] | None) -> dict[int, str] | None:
        if labels and len({name.casefold() for name in labels.values()}) < len(labels):
            raise ValueError("two labels have the same name")
        return labels and dict(sorted(labels.items()))

    def groups_of(self, case: str) -> dict[str, str]:
        """Return a case's subgroup (such as CT) in each grouping (such as modality), by the first matching
        rule.
        """
        return {rule.grouping: rule.name for rule in reversed(self.groups) if rule.covers(case)}
