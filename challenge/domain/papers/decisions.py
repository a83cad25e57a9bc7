"""Apply organizers' decisions about method papers: a later deadline for one team, or a rejection."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from challenge.domain.common import audit, locks, phases
from challenge.domain.errors import Conflict, NotFound, Refused
from challenge.domain.jobs import mail
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.papers import duties, reminders
from challenge.models import PaperExtension, Phase, Team, User


@transaction.atomic
def extend(phase: Phase, team: Team, *, closes_at: datetime, reason: str, by: User) -> None:
    """Give one team a later deadline for its paper. This is possible after the reveal too."""
    phase = locks.lock_phase(phase)
    _require_reason(reason, "the later deadline")
    duty = duties.of_team(phase, team)
    if phase.paper == Phase.PaperRule.NONE or duty.deadline is None:
        raise Refused("no-deadline", "This phase has no deadline for papers, so there is none to extend.")
    if closes_at <= timezone.now():
        raise Refused("past", f"{phases.format_time(closes_at)} has passed. Give a deadline in the future.")
    if closes_at <= duty.deadline:
        message = f"{team.name} already has until {phases.format_time(duty.deadline)}. Give a later deadline."
        raise Refused("not-later", message)
    extension, _ = PaperExtension.objects.update_or_create(
        phase=phase, team=team, defaults={"closes_at": closes_at}
    )
    before, after = {"closes_at": duty.deadline}, {"closes_at": closes_at}
    audit.record(by, "paper.extended", extension, before=before, after=after, reason=reason)
    text = f"Your team can send its method paper until {phases.format_time(closes_at)}.\n{reason}"
    mail.notify_team(team, f"You have more time for your paper in {duty.phase_name}", text)
    reminders.record(phase, team)


@transaction.atomic
def reject(phase: Phase, team: Team, *, reason: str, by: User) -> None:
    """Reject a team's paper, so that it counts as not sent. The team can send another until its deadline."""
    phase = locks.lock_phase(phase)
    _require_reason(reason, "rejecting the paper")
    paper = phase.papers.filter(team=team).first()
    if paper is None:
        raise NotFound("not-found", f"{team.name} has sent no paper in this phase.")
    if paper.rejected_at:
        raise Conflict("no-change", f"The paper of {team.name} has already been rejected.")
    paper.rejected_at, paper.rejection_reason = timezone.now(), reason
    paper.save(update_fields=["rejected_at", "rejection_reason"])
    duty = duties.of_team(phase, team)
    loses_rank = bool(phase.revealed_at) and duty.costs_rank
    public = loses_rank and duty.has_entered
    audit.record(by, "paper.rejected", paper, before={"file": paper.file}, reason=reason, public=public)
    if loses_rank:
        leaderboard_entries.refresh(phase, team)
    text = f"{reason}\n{reminders.what_to_do(duty, at=paper.rejected_at)}"
    mail.notify_team(team, f"Your paper in {duty.phase_name} was rejected", text)
    reminders.record(phase, team)


def _require_reason(reason: str, what: str) -> None:
    if not reason.strip():
        raise Refused("no-reason", f"Give a reason for {what}. It is sent to the team.")
