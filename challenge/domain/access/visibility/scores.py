"""Decide on which cases, and in how much detail, a reader sees a phase's scores."""

from collections.abc import Collection
from dataclasses import dataclass

from django.utils import timezone

from challenge.domain.access.visibility.readers import (
    Reader,
    organizes,
)
from challenge.domain.common import phases
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.leaderboards.subgroups import ScoreFilter
from challenge.models import (
    Feedback,
    Phase,
    Protocol,
)
from evaluation.contract import Metric


@dataclass(frozen=True)
class VisibleScores:
    """What a user may see of one phase's scores: on which cases (public or private), on which leaderboards,
    and in how much detail.

    The first of `splits` is the set of cases that is shown by default.
    """

    splits: tuple[str, ...]  # Those whose scores show on the submissions that the reader can open.
    leaderboards: dict[str, str]  # For each split with a visible leaderboard: public, frozen or private.
    feedback: str
    rivals: bool  # Whether the per-case scores that the feedback allows are shown for other teams too.


def visible_scores(reader: Reader, phase: Phase, protocol: Protocol) -> VisibleScores:
    """Return what a reader may see of a phase's scores. Organizers see everything."""
    return scores_by_role(phase, protocol, is_organizer=organizes(reader, phase.challenge))


def scores_by_role(phase: Phase, protocol: Protocol, *, is_organizer: bool) -> VisibleScores:
    if is_organizer:
        return _all_splits(phase, protocol, Feedback.FULL, rivals=True)
    return publicly_visible_scores(phase, protocol)


def publicly_visible_scores(phase: Phase, protocol: Protocol) -> VisibleScores:
    """Return what everyone except the organizers may see of a phase's scores. Emails follow this too."""
    if phase.revealed_at is not None:
        feedback = Feedback.SUMMARY if phase.feedback == Feedback.NONE else phase.feedback
        return _all_splits(phase, protocol, feedback, rivals=phase.rivals_cases)
    public = phases.public_split(phase, protocol)
    if public is None or phase.feedback == Feedback.NONE:
        return VisibleScores((), {}, phase.feedback, rivals=False)
    frozen = phase.frozen_at is not None and phase.frozen_at <= timezone.now()
    leaderboard_type = (
        leaderboard_entries.LeaderboardType.FROZEN if frozen else leaderboard_entries.LeaderboardType.PUBLIC
    )
    leaderboards = {} if phase.board_hidden else {public: leaderboard_type.value}
    return VisibleScores((public,), leaderboards, phase.feedback, phase.rivals_cases)


def _all_splits(phase: Phase, protocol: Protocol, feedback: str, *, rivals: bool) -> VisibleScores:
    """Return permissions that show a phase's scores on both its public and its private test cases.

    The private scores are the default once the final results are published.
    """
    pairs = [
        (phases.public_split(phase, protocol), leaderboard_entries.LeaderboardType.PUBLIC.value),
        (phases.private_split(phase, protocol), leaderboard_entries.LeaderboardType.PRIVATE.value),
    ]
    if phase.revealed_at:
        pairs.reverse()
    shown = {split: leaderboard_type for split, leaderboard_type in pairs if split}
    return VisibleScores(tuple(shown), shown, feedback, rivals)


def choose_split(splits: Collection[str], asked: str | None) -> str | None:
    """Choose which set of test cases ("public" or "private") to show: the one asked for, or by default the
    first.

    Return None if the one asked for is not among `splits`.
    """
    return next((split for split in splits if not asked or split == asked), None)


def filter_for_own_scores(
    visible: VisibleScores, phase: Phase, protocol: Protocol, split: str
) -> ScoreFilter | None:
    """Return a filter that hides a team's subgroup means and metrics if they would reveal its scores on
    single cases.

    Return None if the team may see every per-case score anyway.
    """
    return None if sees_every_case_value(visible, protocol) else ScoreFilter(phase, protocol, split)


def sees_every_case_value(visible: VisibleScores, protocol: Protocol) -> bool:
    # The records behind a pooled metric are as secret as the per-case values of a revealing one.
    has_secrets = any(metric.revealing or metric.aggregation == "pooled" for metric in protocol.metrics)
    return visible.feedback == Feedback.FULL or (visible.feedback == Feedback.CASES and not has_secrets)


def revealing_metrics(metrics: list[Metric]) -> set[str]:
    """Return the names of the metrics whose values on single cases would let a team work out the ground
    truth.
    """
    return {metric.source for metric in metrics if metric.revealing}
