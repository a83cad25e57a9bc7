"""Limit a leaderboard, its charts and its comparisons to what a reader may see."""

from collections.abc import Sequence
from dataclasses import dataclass

from challenge.domain.access.visibility.readers import Reader, has_materials, organizes
from challenge.domain.access.visibility.scores import (
    choose_split,
    revealing_metrics,
    scores_by_role,
    sees_every_case_value,
    visible_scores,
)
from challenge.domain.common import phases
from challenge.domain.errors import NotFound
from challenge.domain.leaderboards import placings, ranking_schemes, statistics
from challenge.domain.leaderboards.placings import Placing
from challenge.domain.leaderboards.rows import Rows
from challenge.domain.leaderboards.statistics import ChartData
from challenge.domain.leaderboards.subgroups import ScoreFilter
from challenge.models import (
    Feedback,
    Phase,
    Protocol,
)
from evaluation.contract import Metric


@dataclass(frozen=True)
class Leaderboard:
    """A phase's leaderboard, limited to what one user or anonymous visitor is allowed to see."""

    phase: Phase
    protocol: Protocol
    split: str | None  # None if the leaderboard is hidden from the reader. It then has no rows.
    splits: tuple[str, ...]  # All the splits whose leaderboards the reader may see.
    rows: Rows

    @property
    def type(self) -> str | None:
        """Return which leaderboard this is, or None if the user may not see it.

        It is "public" or "private", after the test cases that it is scored on, or "frozen": the public one
        without the submissions after a set time.
        """
        return self.rows.leaderboard_type

    def require_shown(self) -> str:
        """Return which split of the cases the leaderboard shows, or refuse if it is
        hidden from the reader.
        """
        if self.split is None:
            raise NotFound(
                "hidden", "This leaderboard is hidden until the phase's final results are revealed."
            )
        return self.split


def leaderboard_for(
    reader: Reader, phase: Phase, split: str | None = None, by: str | None = None, only: str | None = None
) -> Leaderboard:
    """Return a phase's leaderboard as a reader may see it.

    `by` names a metric that has a leaderboard of its own, and `only` names a subgroup of the cases.
    """
    protocol = phases.active_protocol(phase)
    visible = visible_scores(reader, phase, protocol)
    shown_split = choose_split(visible.leaderboards, split)
    own_metric = ranking_schemes.metric_with_own_leaderboard(protocol, by)
    if by and by != ranking_schemes.primary_metric(phase, protocol).name and not own_metric:
        raise NotFound(
            "no-board", "This phase has no leaderboard that is ranked by the metric that you asked for."
        )
    if shown_split is None:
        rows = Rows(phase, protocol, None, own_metric, only or "")
    else:
        sees_all = (
            visible.rivals and sees_every_case_value(visible, protocol) and has_materials(reader, phase)
        )
        score_filter = None if sees_all else ScoreFilter(phase, protocol, shown_split)
        rows = Rows(phase, protocol, visible.leaderboards[shown_split], own_metric, only or "", score_filter)
    return Leaderboard(phase, protocol, shown_split, tuple(visible.leaderboards), rows)


def placings_for(reader: Reader, chosen: Sequence[Phase]) -> list[tuple[Leaderboard, list[Placing]]]:
    """Return the main leaderboards of some phases of one challenge, each with its teams' placings.

    This takes no more queries for many phases than for one, if their tasks and protocols are loaded.
    """
    is_organizer = bool(chosen) and organizes(reader, chosen[0].challenge)
    leaderboards = []
    for phase in chosen:
        protocol = phases.active_protocol(phase)
        visible = scores_by_role(phase, protocol, is_organizer=is_organizer).leaderboards
        split = choose_split(visible, None)
        # Placings have no scores, so the strictest filter costs them nothing.
        rows = (
            Rows(phase, protocol, visible[split], score_filter=ScoreFilter(phase, protocol, split))
            if split
            else Rows(phase, protocol, None)
        )
        leaderboards.append(Leaderboard(phase, protocol, split, tuple(visible), rows))
    found = placings.load({each.protocol: each.rows for each in leaderboards})
    return [(each, found[each.protocol]) for each in leaderboards]


def case_metrics(reader: Reader, leaderboard: Leaderboard) -> list[Metric]:
    """List the metrics whose per-case values the reader sees for every submission on the leaderboard."""
    return (
        own_case_metrics(reader, leaderboard)
        if visible_scores(reader, leaderboard.phase, leaderboard.protocol).rivals
        else []
    )


def own_case_metrics(reader: Reader, leaderboard: Leaderboard) -> list[Metric]:
    """List the metrics for which a user may see their own team's score on each single test case."""
    return [metric for metric in comparable_metrics(reader, leaderboard) if metric.has_case_values]


def comparable_metrics(reader: Reader, leaderboard: Leaderboard) -> list[Metric]:
    """List the metrics by which a user may compare two submissions.

    These are the metrics whose per-case values the user sees, and the pooled metrics, which show no case.
    """
    feedback = visible_scores(reader, leaderboard.phase, leaderboard.protocol).feedback
    if leaderboard.split is None or feedback not in (Feedback.CASES, Feedback.FULL):
        return []
    # The names of the cases are released with the starter kit.
    if not has_materials(reader, leaderboard.phase):
        return []
    metrics = leaderboard.protocol.metrics
    secret = set() if feedback == Feedback.FULL else revealing_metrics(metrics)
    return [
        metric
        for metric in metrics
        if metric.aggregation == "pooled" or (metric.has_case_values and metric.source not in secret)
    ]


def chart_data(reader: Reader, leaderboard: Leaderboard) -> ChartData | None:
    """Return the numbers behind a leaderboard's charts, without any that the reader may not see.

    Return None if the leaderboard is hidden, or its statistics are still being computed.
    """
    rows = leaderboard.rows
    if leaderboard.type is None:
        return None
    data = statistics.load_chart_data(leaderboard.protocol, leaderboard.type, rows.by.name if rows.by else "")
    if data is None:
        return None
    data["cuts"] = {subgroup: means for subgroup, means in data["cuts"].items() if subgroup in rows.subgroups}
    if rows.scheme.primary not in case_metrics(reader, leaderboard):
        data["cases"] = []
        data["hardest"] = []
    return data
