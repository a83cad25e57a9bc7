"""The classes with which a task's scoring code declares its settings and its leaderboard metrics."""

from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from evaluation.contract.records import Record


class Settings(BaseModel):
    """Everything that an organizer chooses for a task and that can change a score.

    Participants can read the settings, so they never hold URLs, keys or paths.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    exclude: list[str] = Field([], description="The ids of test cases to leave out of scoring.")


SettingsT = TypeVar("SettingsT", bound=Settings)


class Metric(Record):
    """A column of the leaderboard, and how its value is computed from the cases.

    `aggregation` is one of:

    - `mean`: the weighted mean of the cases that have a value.
    - `group-mean`: that mean in each subgroup of `grouping`, such as CT and MRI, and then their plain mean.
    - `unit-mean`: that mean in each set of related cases, such as one scan's, and then their plain mean.
    - `part-mean`: that mean for each part of a case, such as an organ, and then their plain mean.
    - `pooled`: a value, such as AUROC, that `Verifier.pool` computes from the records of all cases together.
    - `set`: a value, such as FID, that the scoring code computes from all cases of a split at once. Unlike
      the others, it has no confidence intervals and no subgroups.
    """

    name: str
    label: str
    higher_is_better: bool = True
    aggregation: Literal["mean", "group-mean", "unit-mean", "part-mean", "pooled", "set"] = "mean"
    grouping: str | None = None
    of: str | None = Field(
        None,
        description=(
            "The name of the per-case metric that is averaged to give this metric, or of the records "
            "from which a pooled metric is computed. By default, it is this metric's own name."
        ),
    )
    parts: tuple[str, ...] | None = Field(
        None,
        description=(
            "The parts of a case, such as organs, on which this metric also has values, in display order. An "
            "empty tuple means none. If it is not given, a site learns them from the first scored submission."
        ),
    )
    revealing: bool = Field(
        False,
        description="Whether a team could work out the ground truth from this metric's per-case values.",
    )
    headline: bool = Field(True, description="Whether the leaderboard shows this metric by default.")
    own_board: bool = Field(
        False,
        description="Whether this metric also has a leaderboard of its own, which ranks each team's "
        "best submission by this metric.",
    )
    caveat: bool = Field(
        False,
        description=(
            "Whether this metric reports how much of a submission's score is provisional, such as the "
            "share that people have yet to rate. The leaderboard marks submissions with a value above 0, "
            "and shows each team's least provisional one."
        ),
    )

    @property
    def source(self) -> str:
        """Return the name of the per-case metric, or of the records, from which this metric is computed."""
        return self.of or self.name

    @property
    def has_case_values(self) -> bool:
        """Return whether this metric averages per-case values, which `pooled` and `set` metrics do not."""
        return self.aggregation not in ("pooled", "set")

    @model_validator(mode="after")
    def _group_mean_names_its_grouping(self) -> Self:
        if (self.aggregation == "group-mean") != (self.grouping is not None):
            raise ValueError("Set `grouping` if the metric's aggregation is `group-mean`, and only then")
        return self
