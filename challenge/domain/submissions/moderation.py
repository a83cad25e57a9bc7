"""Apply organizers' decisions about submissions and teams, such as hiding or disqualifying them.

The leaderboard follows at once, and the team is told the reason.
"""

from collections.abc import Mapping
from enum import StrEnum

from django.db import transaction
from django.db.models import F, Q, QuerySet

from challenge.domain.access import visibility
from challenge.domain.common import audit, locks
from challenge.domain.errors import Conflict, Refused
from challenge.domain.jobs import mail
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.submissions import evaluations
from challenge.models import (
    Challenge,
    Evaluation,
    Phase,
    Rescore,
    Sanction,
    Submission,
    Team,
    User,
)


class Decision(StrEnum):
    """What an organizer can decide about a submission or a team."""

    HIDE = "hidden"
    DISQUALIFY = "disqualified"
    RESTORE = "restored"  # For a submission, this also clears its flags.
    VERIFY = "verified"
    UNVERIFY = "unverified"


_EFFECTS: dict[Decision, dict[str, object]] = {
    Decision.HIDE: {"sanction": Sanction.HIDDEN},
    Decision.DISQUALIFY: {"sanction": Sanction.DISQUALIFIED},
    Decision.RESTORE: {"sanction": Sanction.NONE},
    Decision.VERIFY: {"verified": True},
    Decision.UNVERIFY: {"verified": False},
}


def active_evaluations(challenge: Challenge) -> QuerySet[Evaluation]:
    """Return the current evaluation (scoring status and outcome) of each submission in a challenge, newest
    first.
    """
    all_phases = Phase.objects.filter(task__challenge=challenge)
    upgrading = all_phases.filter(rescores__in=Rescore.objects.open_upgrades())
    shown = Q(
        submission__phase__in=all_phases.exclude(pk__in=upgrading), protocol=F("submission__phase__protocol")
    )
    for phase in upgrading:
        shown |= Q(pk__in=Evaluation.objects.shown_in(phase))
    active = Evaluation.objects.filter(shown)
    return active.select_related("submission__team", "submission__phase__task").order_by(
        "-submission__received_at"
    )


def still_competing(evaluations_: QuerySet[Evaluation]) -> QuerySet[Evaluation]:
    """Filter evaluations down to teams' submissions where organizers have hidden or disqualified neither it
    nor its team.
    """
    return evaluations_.filter(submission__sanction=Sanction.NONE, submission__team__sanction=Sanction.NONE)


def awaiting_decision(challenge: Challenge) -> QuerySet[Evaluation]:
    """Return the evaluations of a challenge's submissions whose scoring raised a warning that no organizer
    has reviewed.
    """
    return still_competing(active_evaluations(challenge)).filter(flagged=True)


@transaction.atomic
def decide_submission(submission: Submission, decision: Decision, *, reason: str, by: User) -> None:
    """Apply an organizer's decision to a submission, update the leaderboard, and tell the team the reason."""
    phase = locks.lock_phase(submission.phase)
    submission = phase.submissions.get(pk=submission.pk)
    active = submission.active_evaluation()
    values = dict(_EFFECTS[decision])
    if decision == Decision.RESTORE:
        holds = [code for code, hold in active.flags.items() if hold]
        values["cleared_flags"] = sorted({*submission.cleared_flags, *active.flags})
        values["cleared_holds"] = sorted({*submission.cleared_holds, *holds})
    # Clearing a flag that the team could not see changes nothing in public, so only organizers learn of it.
    held_in_sight = active.is_held_in(visibility.publicly_visible_scores(phase, active.protocol).splits)
    visible = decision != Decision.RESTORE or submission.sanction != Sanction.NONE or held_in_sight
    public = visible and submission.role != Submission.Role.TEST
    _apply(submission, f"run.{decision}", values, reason=reason, by=by, public=public)
    for evaluation in submission.evaluations.all():
        evaluations.update_flag_state(evaluation, submission)
        evaluation.save(update_fields=["flagged", "held", "holds"])
    # Refresh all teams, because even a submission that does not count appears in the chart of the best score
    # over time.
    leaderboard_entries.refresh(phase)
    if submission.team is not None and visible:
        mail.notify_team(
            submission.team, f"Your submission {submission.filename} was {decision}", reason, about=submission
        )


@transaction.atomic
def decide_team(team: Team, decision: Decision, *, reason: str, by: User) -> None:
    """Apply an organizer's decision to a team, update all its leaderboards, and tell the team the reason."""
    locked = locks.lock_challenge(team.challenge)
    team.refresh_from_db()
    _apply(team, f"team.{decision}", _EFFECTS[decision], reason=reason, by=by, public=True)
    for phase in locked:
        leaderboard_entries.refresh(phase, team)
    mail.notify_team(team, f"Your team was {decision}", reason)


def _apply(
    subject: Submission | Team,
    action: str,
    values: Mapping[str, object],
    *,
    reason: str,
    by: User,
    public: bool,
) -> None:
    if not reason.strip():
        raise Refused(
            "no-reason",
            "Give a reason for your decision on this team or submission, such as why you hide or "
            "disqualify it. The reason is sent to the team.",
        )
    if not audit.save_changes(by, action, subject, values, reason=reason, public=public):
        raise Conflict(
            "no-change",
            "Your decision on this team or submission is already in effect, so nothing was changed.",
        )
