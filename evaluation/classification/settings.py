"""The settings of a classification task."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from evaluation.classification.metric_catalog import MetricName, TaskType
from evaluation.classification.presets import PRESETS, PresetName
from evaluation.common.preset_settings import ADVANCED, PRESET_HELP, PresetSettings
from evaluation.contract import RankingRules

MAX_CLASSES = 200

Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]


class ClassificationSettings(PresetSettings):
    PRESETS = PRESETS

    preset: PresetName | None = Field(None, description=PRESET_HELP)
    task: Literal["auto", TaskType] = Field(
        "auto",
        description=(
            "What teams predict: one of two classes (binary), one of several (multi-class), yes or no for "
            "each of several findings (multi-label), a grade (ordinal), a number (regression) or a time to "
            "an event (survival). With auto, the ground truth decides, and you are asked if it is unclear."
        ),
    )
    metrics: list[MetricName] = Field(
        [],
        description=(
            "The metrics to report. By default they are the usual ones for the task. Unless a preset or you "
            "choose otherwise, the first ranks the teams."
        ),
    )
    label_columns: list[Name] = Field(
        [],
        max_length=MAX_CLASSES,
        description=(
            "The column of the ground truth that teams predict, or a column for each class. For survival, it "
            "is the time. By default it is the column with a name such as label, or the only one left."
        ),
    )
    positive_class: Name = Field(
        "",
        description=(
            "In a binary task, the class that a high score stands for, such as malignant. It is not needed "
            "for 0 and 1, no and yes, or false and true."
        ),
    )
    classes: list[Name] = Field(
        [],
        max_length=MAX_CLASSES,
        description=(
            "All classes, or all grades from the lowest up. By default they come from the ground truth."
        ),
    )
    patient_column: Name = Field(
        "",
        description=(
            "The column that names each case's patient. Intervals and tests treat a patient's cases as one "
            "observation. By default it is the column patient, patient_id, subject or subject_id."
        ),
    )
    subgroup_columns: list[Name] = Field(
        [],
        max_length=20,
        description=(
            "The columns whose values get leaderboards of their own. Teams see these values, but not which "
            "case has which. By default they are those with names such as site, scanner or sex."
        ),
    )
    id_column: Name = Field(
        "",
        description="The column that names each case. By default it has a name such as id, or is the first.",
        json_schema_extra=ADVANCED,
    )
    split_column: Name = Field(
        "",
        description="The column that says public or private. By default it is the column split or Usage.",
        json_schema_extra=ADVANCED,
    )
    weight_column: Name = Field(
        "",
        description=(
            "The column with each case's weight, where 0 means unscored. By default it is the column "
            "sample_weight or score_weight."
        ),
        json_schema_extra=ADVANCED,
    )
    event_column: Name = Field(
        "",
        description=(
            "For survival, the column that is 1 if the event was observed, and 0 if the time is censored. By "
            "default it is the column event."
        ),
        json_schema_extra=ADVANCED,
    )
    ignore_columns: list[Name] = Field(
        [], description="Columns of the ground truth that play no part.", json_schema_extra=ADVANCED
    )
    unscored_labels: list[Name] = Field(
        [],
        description=(
            "Values of the ground truth that mean unknown, such as -1, or the word blank for an empty cell. "
            "Such a cell is left out of every metric, and the case's other columns still count."
        ),
        json_schema_extra=ADVANCED,
    )
    ungradable_class: Name = Field(
        "",
        description=(
            "The label of cases that cannot be graded. Only the metrics ungradable_kappa and "
            "ungradable_auroc count them, and measure how well teams find them."
        ),
        json_schema_extra=ADVANCED,
    )
    threshold: float = Field(
        0.5,
        description="For metrics such as accuracy and F1, a score above this number means positive.",
        json_schema_extra=ADVANCED,
    )
    kappa_weights: Literal["quadratic", "linear", "unweighted"] = Field(
        "quadratic",
        description="How kappa weighs the distance between two grades. In other tasks it is unweighted.",
        json_schema_extra=ADVANCED,
    )
    max_false_positive_rate: float = Field(
        0.1, ge=0.001, le=1, description="Where the partial AUC ends.", json_schema_extra=ADVANCED
    )
    at_specificity: float = Field(
        0.95,
        gt=0,
        le=1,
        description="The specificity for sensitivity_at_specificity.",
        json_schema_extra=ADVANCED,
    )
    class_weights: list[Name] = Field(
        [],
        description="The classes that weigh other than 1 in the log loss, each written like any=2.",
        json_schema_extra=ADVANCED,
    )
    log_loss_clip: float = Field(
        1e-15,
        ge=1e-16,
        lt=0.5,
        description="The log loss keeps probabilities at least this far from 0 and from 1.",
        json_schema_extra=ADVANCED,
    )
    survival_prediction: Literal["risk", "time"] = Field(
        "risk",
        description="Whether a higher prediction means an earlier event (risk) or a later one (time).",
        json_schema_extra=ADVANCED,
    )
    allow_missing_predictions: bool = Field(
        False,
        description=(
            "For survival, accept a submission that has no prediction for some cases. Each pair with such a "
            "case then counts one half in the C-index, as in the HECKTOR challenge."
        ),
        json_schema_extra=ADVANCED,
    )

    @field_validator("metrics", "label_columns", "subgroup_columns")
    @classmethod
    def _each_once(cls, names: list[str]) -> list[str]:
        return list(dict.fromkeys(names))

    @field_validator("class_weights")
    @classmethod
    def _weights_can_be_read(cls, lines: list[str]) -> list[str]:
        _weights_of(lines)
        return lines

    @model_validator(mode="after")
    def _ungradable_metrics_have_their_class(self) -> Self:
        if not self.ungradable_class and any(name.startswith("ungradable") for name in self.metrics):
            raise ValueError("the metrics of ungradability need the setting ungradable_class")
        return self

    @property
    def weight_of_class(self) -> dict[str, float]:
        """Return the setting `class_weights` as a number for each class that it names."""
        return _weights_of(self.class_weights)

    @property
    def preset_ranking(self) -> RankingRules | None:
        """Return the ranking of the chosen preset, without the metrics that the settings have dropped."""
        rules = PRESETS[self.preset].ranking if self.preset else None
        return rules and rules.limited_to(self.metrics)

    def free_of(self, original: Self) -> set[str]:
        return {"exclude", "id_column", "patient_column", "subgroup_columns", "split_column"}


def _weights_of(lines: list[str]) -> dict[str, float]:
    weights = {}
    for line in lines:
        name, _, number = line.rpartition("=")
        try:
            weight = float(number)
        except ValueError:
            weight = 0
        if not name.strip() or not 0.001 <= weight <= 1_000:
            raise ValueError(f"{line!r} is not a class and a weight from 0.001 to 1000; write it like any=2")
        weights[name.strip()] = weight
    return weights
