"""The data types for a submission's scores: per case, and as the stored Result of each test-set split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field, FiniteFloat, model_validator

from evaluation.contract.charts import Chart
from evaluation.contract.pooling import CaseColumns, Records
from evaluation.contract.problems import Flag, Problem
from evaluation.contract.records import Details, Record, Text, Values


class CaseResult(Record):
    """A submission's metric values for one test case.

    The fields `unit`, `groups` and `weight` say how the case is resampled and averaged. They must be the same
    for every submission, because statistics compare submissions case by case.
    """

    id: str
    unit: str = Field(
        "",
        description=(
            "The id of what this test case is part of, such as a scan. Cases with the same id are "
            "resampled together for bootstrap confidence intervals. By default, each case is resampled "
            "alone."
        ),
    )
    groups: dict[str, str] = {}
    weight: Annotated[int | FiniteFloat, Field(ge=0)] = 1  # A case of weight 0 is shown, but is in no mean.
    metrics: Values = {}
    parts: dict[str, Values] = {}
    details: Details = {}
    revealing: Details = {}

    @model_validator(mode="before")
    @classmethod
    def _unit_defaults_to_the_case(cls, data: object) -> object:
        return {"unit": data.get("id"), **data} if isinstance(data, dict) else data


class Artifact(Record):
    """An extra output file of scoring, such as a zip of pictures, named by its path in `Context.artifacts`.

    A picture inside such a zip is named like `pictures.zip/7.jpg`.
    """

    name: str
    case: str | None = None
    revealing: bool = True
    for_moderators: bool = Field(
        False,
        description=(
            "Whether this file, which scoring produced, is for moderators only. The team that submitted "
            "never sees it, even if teams may see all other details of their results."
        ),
    )


@dataclass(frozen=True, kw_only=True)
class Scores:
    """The raw scores that a task's scoring code returns for a submission.

    Medalist aggregates them into one Result for each split of the test set, such as public and private.
    """

    cases: list[CaseResult] = field(default_factory=list)
    sets: Mapping[str, Values] = field(default_factory=dict)  # By split, then by set-level metric.
    records: Mapping[str, Records] = field(default_factory=dict)  # For pooled metrics, by `Metric.source`.
    case_columns: CaseColumns | None = None  # In place of `cases`, if no metric has per-case values.
    details: Mapping[str, Details] = field(default_factory=dict)  # By split, and shown with its scores.
    charts: Mapping[str, Sequence[Chart]] = field(default_factory=dict)  # By split.
    problems: list[Problem] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    artifacts: list[Artifact] = field(default_factory=list)
    log: str = ""  # What a scoring program printed and wrote. Only organizers see it, and no Result has it.


class Spread(Record):
    """The mean and sample standard deviation over test cases of a detailed score, such as the liver's Dice.

    Cases without a value are left out, and `count` is the number of cases that have one. For a pooled
    metric, `mean` is the pooled value, `sd` is null, and `count` is the number of cases that have records.
    """

    mean: float | None
    sd: float | None
    count: int


class Provenance(Record):
    """The code version, settings, models and file hashes behind a submission's scores,
    for reproducing them.
    """

    verifier_version: int
    settings: Details
    models: dict[str, str] = {}
    split: str
    truth_sha256: str
    ratings_sha256: str | None = None
    submission_sha256: str | None = Field(
        description="The SHA-256 of the submission's files, or null if the submission is invalid."
    )


class Result(Record):
    """The outcome of scoring one submission on one split of the ground truth."""

    format: int = 1
    kind: str
    valid: bool
    metrics: Values = {}
    groups: dict[str, dict[str, Values]] = {}
    parts: dict[str, dict[str, Spread]] = {}
    details: Details = {}
    charts: list[Chart] = []
    cases: list[CaseResult] = []
    problems: list[Problem] = []
    flags: list[Flag] = []
    artifacts: list[Artifact] = []
    provenance: Provenance


class Item(Record):
    """A submitted picture or text, with a yes-or-no question for human raters, who are not told the team."""

    case: str
    key: str = Field(
        description=(
            "The id of a submitted picture or text that people judge with yes or no: its SHA-256, "
            "optionally after a label for its type, as in `prompt:HASH`. Identical content in several "
            "submissions has the same id, so it is judged only once."
        )
    )
    question: Text
    picture: str = ""
    text: Text = ""
