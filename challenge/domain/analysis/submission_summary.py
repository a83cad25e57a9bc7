"""Work out how a scored submission stands: its rank, and its change from the team's best earlier one.

Both come only from what the visibility rule shows the reader, on the split that the reader is looking at.
"""

from dataclasses import dataclass
from uuid import UUID

from challenge.domain.access import visibility
from challenge.domain.access.visibility import Leaderboard, SubmissionView
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.leaderboards.rows import Row
from challenge.models import Evaluation, Sanction, SplitResult, User
from evaluation.contract import Metric


@dataclass(frozen=True)
class Placement:
    """Where a submission, or else its team, stands on a leaderboard."""

    row: Row | None  # The submission's own row, if it is the one that counts.
    team_row: Row | None  # Otherwise the row of the submission that counts in its place.
    ranked_count: int  # The number of teams or methods, that take part in the ranking.
    is_shared: bool  # Whether another row has the same rank.
    is_after_freeze: bool


@dataclass(frozen=True)
class Change:
    """A submission's score compared with the best that its team had before."""

    earlier_id: UUID
    earlier_score: float
    difference: float  # The new score minus the earlier one.
    is_better: bool
    is_provisional: bool  # Whether either score can still change, such as by people's ratings.


@dataclass(frozen=True)
class Progress:
    """How a submission compares with its team's earlier ones."""

    change: Change | None  # None if no earlier submission has a score that counts.


def placement(view: SubmissionView, leaderboard: Leaderboard) -> Placement | None:
    """Return where a submission stands, or None if the reader sees no leaderboard of its scores."""
    if leaderboard.split != view.require_result().provenance.split:
        return None
    if leaderboard.protocol.pk != view.evaluation.protocol_id:
        return None
    submission, phase, rows = view.submission, leaderboard.phase, leaderboard.rows
    row = next(iter(rows.of_submissions([submission.pk])), None)
    team_row = None
    if row is None and submission.team_id:
        team_row = rows.of_entrant(submission.team_id, submission.method if phase.ranks_methods else "")
    counting = row or team_row
    is_frozen = leaderboard.type == leaderboard_entries.LeaderboardType.FROZEN
    return Placement(
        row=row,
        team_row=team_row,
        ranked_count=len(rows.competing()),
        is_shared=counting is not None and rows.shares_rank(counting),
        is_after_freeze=is_frozen
        and phase.frozen_at is not None
        and submission.received_at > phase.frozen_at,
    )


def progress(reader: User, view: SubmissionView, metric: Metric) -> Progress | None:
    """Compare a submission with its team's best earlier one in the same phase, by one metric.

    Submissions that are hidden, disqualified or held do not count as the best. Return None if no true answer
    can be given: the submission has no team or no score, or the reader may not see all the earlier ones.
    """
    submission, result = view.submission, view.require_result()
    score = result.metrics.get(metric.name)
    if submission.team_id is None or score is None:
        return None
    earlier = submission.phase.submissions.filter(
        team=submission.team_id, received_at__lt=submission.received_at, sanction=Sanction.NONE
    )
    # During an upgrade of the scoring code, the earlier submissions may not have comparable scores yet.
    if view.evaluation.protocol_id != submission.phase.protocol_id:
        return None
    if earlier.exclude(pk__in=visibility.submissions(reader).values("pk")).exists():
        return None
    results = SplitResult.objects.filter(
        evaluation__submission__in=earlier,
        evaluation__protocol=view.evaluation.protocol_id,
        evaluation__status=Evaluation.Status.SCORED,
        split=result.provenance.split,
    )
    # A hold counts only if the reader sees the split that raised it. Otherwise the change would reveal it.
    candidates = [
        each
        for each in results.select_related("evaluation").only(
            "metrics", "evaluation__holds", "evaluation__submission"
        )
        if each.metrics.get(metric.name) is not None and not each.evaluation.is_held_in(view.splits)
    ]
    if not candidates:
        return Progress(None)
    best = min(candidates, key=lambda each: leaderboard_entries.sort_key_of(metric, each.metrics))
    difference = score - best.metrics[metric.name]
    caveats = [each.name for each in view.evaluation.protocol.metrics if each.caveat]
    visible_caveats = [name for name in caveats if result.metrics.get(name) is not None]
    return Progress(
        Change(
            earlier_id=best.evaluation.submission_id,
            earlier_score=best.metrics[metric.name],
            difference=difference,
            is_better=difference > 0 if metric.higher_is_better else difference < 0,
            is_provisional=any(result.metrics[name] or best.metrics.get(name) for name in visible_caveats),
        )
    )
