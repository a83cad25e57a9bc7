"""The sections of a challenge's definition that describe a phase."""

from typing import Annotated, Literal, Self

from pydantic import (
    AwareDatetime,
    ConfigDict,
    Field,
    JsonValue,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from challenge.domain.blueprints.base import Blueprint, Named, Quota, Title
from evaluation.algorithms.settings import MAX_EXAMPLES, AlgorithmSettings
from evaluation.contract.presets import Weight
from evaluation.sandbox.description import Limits


class AttachmentBlueprint(Blueprint):
    title: Title = Field(
        description=(
            "The attachment's title. Importing challenge.yaml updates the attachment that already has "
            "this title."
        )
    )
    url: str | None = Field(
        None,
        max_length=2_000,
        description="The http or https link from which participants download the attachment.",
    )
    file: str | None = Field(None, description="The path of the file to attach. Give either this or a url.")

    @model_validator(mode="after")
    def _file_or_link(self) -> Self:
        if bool(self.url) == bool(self.file):
            raise PydanticCustomError("file-or-link", "give either a file or a url")
        return self


class LimitsBlueprint(Limits):
    """The most that one run of an algorithm may use."""

    model_config = ConfigDict(extra="forbid")


class AlgorithmBlueprint(AlgorithmSettings):
    """How a phase runs the algorithms that teams submit, and on which hidden inputs."""

    # A phase needs no examples until it has ground truth.
    examples: list[Annotated[str, Field(min_length=1)]] = Field(
        [], max_length=MAX_EXAMPLES, description=AlgorithmSettings.model_fields["examples"].description
    )
    limits: LimitsBlueprint = Field(
        LimitsBlueprint(), description=AlgorithmSettings.model_fields["limits"].description
    )
    inputs: str | None = Field(
        None,
        description=(
            "The path of the cases' hidden inputs, such as their scans: a folder or an archive. If left "
            "out, the phase keeps its present inputs."
        ),
    )

    @field_validator("examples")
    @classmethod
    def _examples_fit_profile(cls, examples: list[str], info: ValidationInfo) -> list[str]:
        return AlgorithmSettings._examples_fit_profile(examples, info) if examples else examples

    @property
    def settings(self) -> dict[str, JsonValue]:
        """Return the settings for running algorithms as the site stores them, with every default."""
        return self.model_dump(mode="json", exclude={"inputs"})


class PhaseBlueprint(Named):
    opens_at: AwareDatetime | None = Field(
        None,
        description=(
            "When submissions open. If left out, a new phase opens now, and an existing one keeps its date."
        ),
    )
    closes_at: AwareDatetime | None = Field(
        None, description="The phase's deadline for submissions, or null for no deadline."
    )
    grace_minutes: int = Field(
        0,
        ge=0,
        le=24 * 60,
        description="How many minutes after the deadline an upload that began in time may still finish.",
    )
    release_at: AwareDatetime | None = Field(
        None,
        description=(
            "When participants can download the starter kit and the attachments. If null, when the "
            "phase opens."
        ),
    )
    qualified_only: bool = Field(
        False,
        description=(
            "Only the teams that the organizers qualify on the site can submit, and get the starter kit and "
            "the attachments."
        ),
    )
    daily_quota: Quota | None = Field(
        5, description="How many submissions a team can have scored per day (UTC), or null for no limit."
    )
    total_quota: Quota | None = Field(
        None, description="How many submissions a team can have scored in this phase, or null for no limit."
    )
    feedback: Literal["none", "summary", "cases", "full"] = Field(
        "summary",
        description=(
            "How much a team sees of its results: none, summary (overall scores), cases (scores per case) "
            "or full (those and the ground truth itself). Ground truth can also be worked out from scores "
            "per case."
        ),
    )
    rivals_cases: bool = Field(
        False,
        description="If feedback is cases or full, also show participants the other teams' scores per case.",
    )
    scans_public: bool = Field(
        False,
        description=(
            "If feedback is cases or full, the image browser sends teams the scans of the cases whose scores "
            "they see."
        ),
    )
    primary_metric: str = Field(
        "",
        max_length=100,
        description=(
            "The metric that ranks the leaderboard. If empty, it is the task's first metric, or the phase is "
            "ranked as the preset in its settings says. The ranking keys below then change the preset's "
            "ranking only where they differ from their defaults. Name a metric to replace that ranking."
        ),
    )
    combined_metrics: list[str] = Field(
        [],
        max_length=20,
        description="Further metrics to rank by. Teams are then ordered by their mean rank over all of them.",
    )
    scheme: Literal[
        "mean-then-rank", "median-then-rank", "rank-then-mean", "rank-then-median", "test-then-rank"
    ] = Field(
        "mean-then-rank",
        description=(
            "How scores per case become a ranking: mean-then-rank, median-then-rank, rank-then-mean, "
            "rank-then-median or test-then-rank."
        ),
    )
    holm: bool = Field(
        False,
        description=(
            "If teams are ranked by significance tests (test-then-rank), correct for multiple testing "
            "by Holm's method."
        ),
    )
    metric_weights: dict[str, Weight] = Field(
        {},
        max_length=21,
        description=(
            "The weight of each metric's rank in the mean rank, such as {dice: 2}. A metric that is not "
            "named has the weight 1."
        ),
    )
    rank_within: str = Field(
        "",
        max_length=100,
        description=(
            "Rank the teams separately on each part of a case, such as a region (write `part`), or on each "
            "subgroup of a grouping (write its name), and average those ranks."
        ),
    )
    combine_per_case: bool = Field(
        False,
        description=(
            "Under rank-then-mean or rank-then-median, average a team's ranks over the metrics and parts "
            "within each case first, as BraTS does."
        ),
    )
    tie_breaks: list[str] = Field(
        [],
        max_length=10,
        description=(
            "The scores that decide between tied teams, in order: a metric such as dice, or a metric on one "
            "part such as dice:tumour."
        ),
    )
    part_columns: list[str] | None = Field(
        None,
        max_length=20,
        description=(
            "The metrics for which the leaderboard also has a column for each part, such as each region. If "
            "null, those of the preset."
        ),
    )
    ranks_methods: bool = Field(
        False,
        description="Give a team one leaderboard row for each method that it names, instead of a single row.",
    )
    shows_costs: bool = Field(
        False,
        description="Show each algorithm's total seconds and peak memory on the leaderboard.",
    )
    private: bool = Field(
        False,
        description=(
            "Hide all scores until the final results are revealed. If the ground truth has a splits.csv, "
            "that file decides which cases are private instead."
        ),
    )
    board_hidden: bool = Field(
        False,
        description=(
            "Hide the leaderboard until the final results are revealed. Teams still see their own "
            "public scores."
        ),
    )
    frozen_at: AwareDatetime | None = Field(
        None,
        description=(
            "When the leaderboard stops updating. Later submissions appear on it only once the final "
            "results are revealed."
        ),
    )
    choice_closes_at: AwareDatetime | None = Field(
        None,
        description="Until when a team can choose its final submission. If null, until the phase's deadline.",
    )
    reveal_at: AwareDatetime | None = Field(
        None,
        description=(
            "When the private scores and the final ranking are published. If null, an organizer "
            "publishes them by hand."
        ),
    )
    paper: Literal["none", "optional", "required"] = Field(
        "none",
        description=(
            "Whether each team sends a method paper as a PDF: none, optional or required. Without a required "
            "paper, a team is listed without a final rank."
        ),
    )
    paper_closes_at: AwareDatetime | None = Field(
        None, description="The deadline for method papers, or null for no deadline."
    )
    truth: str | None = Field(
        None,
        description=(
            "The path of the phase's ground truth: a folder, archive or single file. If left out, the "
            "phase keeps its present ground truth."
        ),
    )
    settings: dict[str, JsonValue] = Field(
        {},
        description=(
            "The phase's scoring settings. Changing them or the ground truth re-scores existing submissions."
        ),
    )
    algorithm: AlgorithmBlueprint | None = Field(
        None,
        description=(
            "With this section, teams submit container images or code, which run on hidden inputs. Without "
            "it, they submit results. That cannot change once the phase has ground truth."
        ),
    )
    attachments: list[AttachmentBlueprint] = Field(
        [], description="Downloads for participants, such as data. Each has a title, and a url or a file."
    )
