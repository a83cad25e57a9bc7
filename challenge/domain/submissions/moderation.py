"""Organizers' decisions about runs and teams. The board follows at once, and the team is told why."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet

from challenge.domain.access import visibility
from challenge.domain.common import audit, phases
from challenge.domain.errors import Conflict, Refused
from challenge.domain.jobs import mail
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.submissions import evaluations
from challenge.models import (
    Announcement,
    Challenge,
    Evaluation,
    Phase,
    Sanction,
    Submission,
    Team,
    User,
)


class Decision(StrEnum):
    HIDE = "hidden"
    DISQUALIFY = "disqualified"
    RESTORE = "restored"  # For a run, it also clears its flags.
    VERIFY = "verified"
    UNVERIFY = "unverified"


_EFFECTS: dict[Decision, dict[str, Any]] = {
    Decision.HIDE: {"sanction": Sanction.HIDDEN},
    Decision.DISQUALIFY: {"sanction": Sanction.DISQUALIFIED},
    Decision.RESTORE: {"sanction": Sanction.NONE},
    Decision.VERIFY: {"verified": True},
    Decision.UNVERIFY: {"verified": False},
}


def active_evaluations(challenge: Challenge) -> QuerySet[Evaluation]:
    every = Phase.objects.filter(task__challenge=challenge)
    upgrading = every.filter(rescores__state="open", rescores__is_upgrade=True)
    shown = Q(
        submission__phase__in=every.exclude(pk__in=upgrading), protocol=F("submission__phase__protocol")
    )
    for phase in upgrading:
        shown |= Q(pk__in=Evaluation.objects.shown_in(phase))
    found = Evaluation.objects.filter(shown)
    return found.select_related("submission__team", "submission__phase__task").order_by(
        "-submission__received_at"
    )


def in_contention(evaluations_: QuerySet[Evaluation]) -> QuerySet[Evaluation]:
    """Teams' runs that no moderator has taken off the board."""
    return evaluations_.filter(submission__sanction=Sanction.NONE, submission__team__sanction=Sanction.NONE)


def queue(challenge: Challenge) -> QuerySet[Evaluation]:
    """Flagged and held runs that await a decision."""
    return in_contention(active_evaluations(challenge)).filter(flagged=True)


@transaction.atomic
def decide_run(submission: Submission, decision: Decision, *, reason: str, by: User) -> None:
    phase = phases.lock(submission.phase)
    submission = phase.submissions.get(pk=submission.pk)
    values, active = dict(_EFFECTS[decision]), submission.active_evaluation()
    if decision == Decision.RESTORE:
        values["cleared_flags"] = sorted({*submission.cleared_flags, *evaluations.flag_marks(active)})
    # Clearing a flag that the team could not see changes nothing in public, so it stays between organizers.
    held_in_sight = active.is_held_in(visibility.public_sight(phase, active.protocol).splits)
    visible = decision != Decision.RESTORE or submission.sanction != Sanction.NONE or held_in_sight
    public = visible and submission.role != Submission.Role.TEST
    _apply(submission, f"run.{decision}", values, reason=reason, by=by, public=public)
    for evaluation in submission.evaluations.all():
        evaluations.weigh_flags(evaluation, submission.cleared_flags)
        evaluation.save(update_fields=["flagged", "held", "holds"])
    leaderboard_entries.refresh(phase)  # Even a run that no longer counts is in the best score over time.
    if submission.team is not None and visible:
        mail.tell(submission.team, f"Your run {submission.filename} was {decision}", reason, about=submission)


@transaction.atomic
def decide_team(team: Team, decision: Decision, *, reason: str, by: User) -> None:
    locked = phases.lock_all(team.challenge)
    team.refresh_from_db()
    _apply(team, f"team.{decision}", _EFFECTS[decision], reason=reason, by=by, public=True)
    for phase in locked:
        leaderboard_entries.refresh(phase, team)
    mail.tell(team, f"Your team was {decision}", reason)


def participants(challenge: Challenge) -> QuerySet[User]:
    return User.objects.filter(registrations__challenge=challenge, registrations__status="approved")


@transaction.atomic
def announce(challenge: Challenge, *, title: str, text: str, by: User) -> None:
    announcement = Announcement.objects.create(challenge=challenge, title=title, text=text)
    audit.record(by, "announcement.made", announcement, after={"title": title, "text": text})
    mail.to_users(participants(challenge), f"{challenge}: {title}", text, path=challenge.get_absolute_url())


def _apply(
    subject: Submission | Team,
    action: str,
    values: Mapping[str, Any],
    *,
    reason: str,
    by: User,
    public: bool,
) -> None:
    if not reason.strip():
        raise Refused("no-reason", "Give a reason: the team is told.")
    if not audit.change(by, action, subject, values, reason=reason, public=public):
        raise Conflict("no-change", "That would change nothing.")
