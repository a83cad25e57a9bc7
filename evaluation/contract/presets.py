"""The classes with which scoring code describes how a known challenge is scored and ranked."""

from typing import Annotated, Literal

from pydantic import Field

from evaluation.contract.records import Details, Record

Scheme = Literal["mean-then-rank", "median-then-rank", "rank-then-mean", "rank-then-median", "test-then-rank"]


class RankingRules(Record):
    """How teams are ranked from their metrics.

    Teams are ranked under `scheme` on each of `metrics`, and then ordered by their weighted mean rank.
    """

    metrics: list[str] = Field(
        min_length=1, description="The metrics to rank on. The first also picks each team's best submission."
    )
    scheme: Scheme = "mean-then-rank"
    weights: dict[str, Annotated[float, Field(gt=0)]] = Field(
        {}, description="The weight of each metric's rank. A metric that is not named has the weight 1."
    )
    rank_within: str = Field(
        "",
        description=(
            "Rank the teams separately on each part of a case (`part`), or on each subgroup of the grouping "
            "with this name, and average those ranks. By default, the scores are averaged first."
        ),
    )
    tie_breaks: list[str] = Field(
        [],
        description=(
            "The scores that decide between tied teams, in order: a metric such as `dice`, or a metric on "
            "one part such as `dice:tumour`."
        ),
    )


class Preset(Record):
    """The settings and the ranking that reproduce a known challenge.

    A preset only fills in settings that the organizer can see and change. It never selects other code.
    """

    title: str
    description: str = Field(description="A sentence or two on what is scored, and how teams are ranked.")
    settings: Details = {}
    ranking: RankingRules | None = None
