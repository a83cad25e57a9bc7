"""The settings of a detection task."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator

from evaluation.common.preset_settings import ADVANCED, PRESET_HELP, PresetSettings
from evaluation.detection.presets import PRESETS, PresetName

Interpolation = Literal["101-point", "11-point", "all-points"]


def _sorted_numbers(texts: list[str]) -> list[str]:
    """Check numbers such as `0.5` or `1/8`, and return them in one spelling, in rising order."""
    numbers = set()
    for text in texts:
        numerator, slash, denominator = text.partition("/")
        try:
            number = float(numerator) / float(denominator if slash else 1)
        except (ValueError, ZeroDivisionError):
            number = math.nan
        if not 0 < number < 1e6:
            raise ValueError(f"{text[:40]!r} is not a positive number such as 0.5 or 1/8")
        numbers.add(f"{number:.12g}")
    return sorted(numbers, key=float)


# The numbers are kept as text, so that the organizers' form takes one per line instead of JSON.
Numbers = Annotated[list[str], Field(min_length=1, max_length=20), AfterValidator(_sorted_numbers)]


class DetectionSettings(PresetSettings):
    PRESETS = PRESETS

    preset: PresetName | None = Field(None, description=PRESET_HELP)
    predictions: Literal["auto", "points", "maps", "boxes", "landmarks"] = Field(
        "auto",
        description=(
            "What teams submit: points (scored by FROC), detection maps (AP and AUROC), boxes (mAP) or "
            "landmarks (distances). With auto, the ground truth's files decide."
        ),
    )
    false_positive_rates: Numbers = Field(
        ["0.125", "0.25", "0.5", "1", "2", "4", "8"],
        description="For points: the false positives per scan at which the sensitivity is measured.",
    )
    min_iou: float = Field(
        0.1, gt=0, le=1, description="For maps: the smallest IoU at which a candidate finds a lesion."
    )
    iou_thresholds: Numbers = Field(
        ["0.5", "0.55", "0.6", "0.65", "0.7", "0.75", "0.8", "0.85", "0.9", "0.95"],
        description="For boxes: the IoU thresholds over which the average precision is averaged.",
    )
    distances_mm: Numbers = Field(
        ["2", "2.5", "3", "4"],
        description="For landmarks: the distances at which the successful detection rate (SDR) is measured.",
    )
    mm_per_pixel: float | None = Field(
        None,
        gt=0,
        lt=1e6,
        description=(
            "For landmarks: the pixel size of the images for which the ground truth has none in a column "
            "mm_per_pixel. Use 1 if the coordinates are in millimetres."
        ),
    )
    max_detections: int = Field(
        100,
        ge=1,
        le=10_000,
        description="How many of the best points count in each scan, or boxes in each image and class.",
        json_schema_extra=ADVANCED,
    )
    unknown_diameter_mm: float = Field(
        10,
        gt=0,
        lt=1e6,
        description="For points: the diameter of an excluded finding whose own diameter is negative.",
        json_schema_extra=ADVANCED,
    )
    iou_must_be: Literal["at-least", "above"] = Field(
        "at-least",
        description="For boxes: whether a match needs an IoU of at least the threshold, or above it.",
        json_schema_extra=ADVANCED,
    )
    interpolation: Interpolation = Field(
        "101-point",
        description=(
            "For boxes: whether precision is averaged at 101 recalls (COCO), at 11 (PASCAL VOC 2007), or "
            "over the whole curve (PASCAL VOC 2010)."
        ),
        json_schema_extra=ADVANCED,
    )
    classes: list[str] = Field(
        [],
        description=(
            "For a table of boxes: the names of the classes 0, 1, 2 and so on. By default, the classes are "
            "those in the ground truth."
        ),
        json_schema_extra=ADVANCED,
    )
    no_finding_class: str = Field(
        "",
        description=(
            "For boxes: the id of a class that stands for a normal image. Each image without a true box then "
            "has the box 0 0 1 1 of this class."
        ),
        json_schema_extra=ADVANCED,
    )
    distance_must_be: Literal["below", "at-most"] = Field(
        "below",
        description="For landmarks: whether a success needs an error below the distance, or at most that.",
        json_schema_extra=ADVANCED,
    )
    patient_column: str = Field(
        "",
        description=(
            "The ground truth's column that names each case's patient, whose cases are resampled together. "
            "By default, it is the column patient or patient_id, if there is one."
        ),
        json_schema_extra=ADVANCED,
    )
    subgroup_columns: list[str] = Field(
        [],
        description=(
            "The ground truth's columns that divide the cases into subgroups, which teams can see. By "
            "default, they are those with a usual name, such as site, scanner or sex."
        ),
        json_schema_extra=ADVANCED,
    )

    @field_validator("iou_thresholds")
    @classmethod
    def _thresholds_are_shares(cls, thresholds: list[str]) -> list[str]:
        if float(thresholds[-1]) > 1:
            raise ValueError(f"{thresholds[-1]} is above 1; write an IoU of 50% as 0.5")
        return thresholds

    def free_of(self, original: Self) -> set[str]:
        return {"exclude", "patient_column", "subgroup_columns"}
