"""The settings of a task that is scored by the organizers' own program."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from evaluation import wording
from evaluation.contract import Settings

ConventionName = Literal["medalist", "codabench", "grand-challenge"]
_NAME = re.compile(r"[^\s:,=][^\n:,=]{0,63}")
_EXPORTED_COLUMNS = ("rank", "team", "method", "submission")  # A leaderboard's CSV file starts with these.


class ProgramSettings(Settings):
    metrics: list[str] = Field(
        ["score"],
        min_length=1,
        max_length=100,
        description=(
            "The leaderboard's columns, by their names in the program's output. The first ranks the teams. "
            "Pick a nested value by its path, such as aggregates.dice.mean, or as dice=aggregates.dice.mean."
        ),
    )
    lower_is_better: list[str] = Field([], description="The metrics for which a lower value is better.")
    per_case: list[str] = Field(
        [],
        description=(
            "The metrics for which the program reports a value for each case. Their score is the mean over "
            "the cases, and they get confidence intervals, significance tests and subgroups."
        ),
    )
    labels: dict[str, Annotated[str, Field(min_length=1, max_length=100)]] = Field(
        {},
        json_schema_extra={"advanced": True},
        description="The heading of a metric's column, by the metric's name. By default it is that name.",
    )
    convention: Literal["auto", ConventionName] = Field(
        "auto",
        description=(
            "Where the program finds its inputs and writes its scores. With auto, its files decide: "
            "metadata.yaml means Codabench, and evaluate.py or an image's label means Grand Challenge."
        ),
    )
    time_limit_seconds: int = Field(
        600,
        json_schema_extra={"advanced": True},
        ge=1,
        le=86_400,
        title="Time limit (s)",
        description="How long the program may take on one split.",
    )
    memory_limit_mb: int = Field(
        4_000,
        json_schema_extra={"advanced": True},
        ge=64,
        le=10**6,
        title="Memory limit (MB)",
        description="The memory that the program may use, together with the files that it writes.",
    )

    @property
    def paths(self) -> dict[str, str]:
        """Return the path of each metric in the program's output, by the metric's name."""
        return dict(map(_name_and_path, self.metrics))

    @field_validator("metrics")
    @classmethod
    def _names_are_usable(cls, metrics: list[str]) -> list[str]:
        names = [_name_and_path(metric)[0] for metric in metrics]
        for name in names:
            if not _NAME.fullmatch(name):
                raise ValueError(
                    f"{name[:70]!r} cannot name a column. Use up to 64 characters, without a colon or a "
                    "comma, or write NAME=PATH. In a form, write one metric on each line"
                )
            if name in _EXPORTED_COLUMNS:
                raise ValueError(
                    f"the leaderboard's exports have a column {name} of their own. Give the metric another "
                    f"name, as in own_{name}={name}"
                )
            if names.count(name) > 1:
                raise ValueError(f"{name} is listed twice")
        return metrics

    @model_validator(mode="after")
    def _other_lists_name_metrics(self) -> Self:
        lists = {"lower_is_better": self.lower_is_better, "per_case": self.per_case, "labels": [*self.labels]}
        for setting, names in lists.items():
            if unknown := [name for name in names if name not in self.paths]:
                raise ValueError(
                    f"{setting} names {wording.listing(unknown)}, but the metrics are "
                    f"{wording.listing(self.paths)}"
                )
        return self


def _name_and_path(metric: str) -> tuple[str, str]:
    name, _, path = metric.partition("=")
    return name.strip(), path.strip() or name.strip()
