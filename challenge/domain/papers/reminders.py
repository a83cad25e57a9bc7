"""Remind the teams that lack a required method paper, on their pages and by email.

A team is reminded a week and a day before its deadline or, without a deadline, when the phase closes. It is
also told when the reveal leaves it without a rank. The time of its last reminder is stored under the
challenge's lock, so each is sent once however many workers there are.
"""

from collections import defaultdict
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.urls import reverse

from challenge.domain.common import locks, phases
from challenge.domain.jobs import mail
from challenge.domain.papers import duties
from challenge.domain.papers.duties import Duty
from challenge.infrastructure import database
from challenge.models import Challenge, Notice, PaperReminder, Phase, Sanction, Team

DAYS_BEFORE_DEADLINE = (7, 1)


def send_due() -> None:
    """Send the reminders that are due in all published challenges. Workers call this regularly."""
    requiring = Phase.objects.filter(paper=Phase.PaperRule.REQUIRED).values("task__challenge")
    for challenge in Challenge.objects.filter(pk__in=requiring, published=True):
        if _due(challenge, at=database.now()):
            _send(challenge)


def record(phase: Phase, team: Team) -> None:
    """Record that a team has just been told how it stands, so that no reminder repeats that at once."""
    locks.require_phase_lock(phase)
    PaperReminder.objects.update_or_create(phase=phase, team=team, defaults={"sent_at": database.now()})


def what_to_do(duty: Duty, *, at: datetime) -> str:
    """Tell a team without a valid paper what that costs it, and until when it can send one."""
    sentences = []
    if duty.costs_rank and duty.phase.revealed_at:
        sentences.append("Without a method paper, your team is listed without a final rank.")
    elif duty.costs_rank:
        sentences.append("Without a method paper, your team will get no final rank.")
    if duty.deadline is None:
        sentences.append("You can send one at any time.")
    elif duty.is_open(at):
        sentences.append(f"Send one by {phases.format_time(duty.deadline)}.")
    else:
        sentences.append(
            f"It was due on {phases.format_time(duty.deadline)}. Ask the organizers for more time."
        )
    return " ".join(sentences)


@transaction.atomic
def _send(challenge: Challenge) -> None:
    """Send each team one message about all the papers of which it is to be reminded."""
    locks.lock_challenge(challenge)
    now = database.now()
    by_team = defaultdict(list)
    for duty in _due(challenge, at=now):
        by_team[duty.team].append(duty)
        record(duty.phase, duty.team)
    title = "Your team's method paper is missing"
    for team, lacking in by_team.items():
        text = "\n".join(f"{duty.phase_name}: {what_to_do(duty, at=now)}" for duty in lacking)
        Notice.objects.create(team=team, title=title, text=text)
        mail.to_team(team, title, text, path=reverse("papers", args=[challenge.slug]))


def _due(challenge: Challenge, *, at: datetime) -> list[Duty]:
    found = []
    for phase in duties.phases_with_papers(challenge).filter(paper=Phase.PaperRule.REQUIRED):
        # A team's own deadline is never earlier than the phase's, so neither is its first reminder.
        if not _reminder_times(phase, phase.paper_closes_at, at=at):
            continue
        last = dict(phase.paper_reminders.values_list("team", "sent_at"))
        for duty in duties.of_teams([phase], _teams_to_remind(phase, at=at)):
            times = _reminder_times(phase, duty.deadline, at=at)
            if not duty.is_open(at):  # Then only the reveal is still worth a message.
                times = [time for time in times if time == phase.revealed_at]
            if times and (duty.team.pk not in last or last[duty.team.pk] < max(times)):
                found.append(duty)
    return found


def _reminder_times(phase: Phase, deadline: datetime | None, *, at: datetime) -> list[datetime]:
    """List the times up to `at` at which a team with this deadline was to be reminded."""
    times = (
        [deadline - timedelta(days=days) for days in DAYS_BEFORE_DEADLINE] if deadline else [phase.ends_at]
    )
    return [time for time in (*times, phase.revealed_at) if time and time <= at]


def _teams_to_remind(phase: Phase, *, at: datetime) -> list[Team]:
    """List the teams without a paper that have entered a phase, or are likely to.

    Many teams submit to a test phase only in its last hours. So until it closes, the teams that have entered
    another phase of its task are reminded too.
    """
    concerned = Q(pk__in=duties.entries().filter(phase=phase).values("team"))
    if not phases.has_closed(phase, at=at):
        in_task = duties.entries().filter(phase__task=phase.task_id)
        likely = phase.qualifications if phase.qualified_only else in_task
        concerned |= Q(pk__in=likely.values("team"), dissolved_at=None, sanction=Sanction.NONE)
    lacking = Team.objects.filter(concerned).exclude(pk__in=phase.papers.counting().values("team"))
    return list(lacking.select_related("challenge"))
