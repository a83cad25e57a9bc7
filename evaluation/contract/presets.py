"""The classes with which scoring code describes how a known challenge is scored and ranked."""

from collections.abc import Collection
from typing import Annotated, Literal, Self

from pydantic import Field

from evaluation.contract.records import Details, Record

Scheme = Literal["mean-then-rank", "median-then-rank", "rank-then-mean", "rank-then-median", "test-then-rank"]
# Within these limits, every real difference between two weighted mean ranks is far above rounding error.
MIN_WEIGHT = 0.001
MAX_WEIGHT = 1_000
Weight = Annotated[float, Field(ge=MIN_WEIGHT, le=MAX_WEIGHT)]


class RankingRules(Record):
    """How teams are ranked from their metrics.

    Teams are ranked under `scheme` on each of `metrics`, and then ordered by their weighted mean rank.
    """

    metrics: list[str] = Field(
        min_length=1, description="The metrics to rank on. The first also picks each team's best submission."
    )
    scheme: Scheme = "mean-then-rank"
    weights: dict[str, Weight] = Field(
        {}, description="The weight of each metric's rank. A metric that is not named has the weight 1."
    )
    rank_within: str = Field(
        "",
        description=(
            "Rank the teams separately on each part of a case (`part`), or on each subgroup of the grouping "
            "with this name, and average those ranks. By default, the scores are averaged first."
        ),
    )
    combine_per_case: bool = Field(
        False,
        description=(
            "Under rank-then-mean or rank-then-median, average a team's ranks over the metrics and parts "
            "within each case, and then aggregate over the cases. By default, each metric gets a ranking of "
            "its own, and the ranks in those are averaged."
        ),
    )
    tie_breaks: list[str] = Field(
        [],
        description=(
            "The scores that decide between tied teams, in order: a metric such as `dice`, or a metric on "
            "one part such as `dice:tumour`."
        ),
    )
    part_columns: list[str] = Field(
        [], description="The metrics for which the leaderboard also has a column for each part."
    )

    def limited_to(self, available: Collection[str]) -> Self | None:
        """Drop the metrics and tie-breaks that are not `available`. Return None if no metric is left to rank
        on.
        """
        metrics = [name for name in self.metrics if name in available]
        if not metrics:
            return None
        return self.model_copy(
            update={
                "metrics": metrics,
                "weights": {name: weight for name, weight in self.weights.items() if name in metrics},
                "tie_breaks": [name for name in self.tie_breaks if name in available],
                "part_columns": [name for name in self.part_columns if name in available],
            }
        )


class Preset(Record):
    """The settings and the ranking that reproduce a known challenge.

    A preset only fills in settings that the organizer can see and change. It never selects other code.
    """

    title: str
    description: str = Field(description="A sentence or two on what is scored, and how teams are ranked.")
    settings: Details = {}
    ranking: RankingRules | None = None
