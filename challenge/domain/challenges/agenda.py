"""Collect what concerns one user in all challenges: invitations, deadlines, quota, submissions and news."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from challenge.domain.access import visibility
from challenge.domain.access.visibility import SubmissionView
from challenge.domain.common import phases
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.participants import invitations as invitation_rules
from challenge.domain.participants import quotas
from challenge.domain.participants.quotas import Quota
from challenge.models import (
    Announcement,
    BoardEntry,
    Challenge,
    Invitation,
    Notice,
    Phase,
    PrivateMessage,
    Registration,
    Submission,
    Team,
    User,
)
from evaluation.contract import Metric

MAX_PHASES_PER_CHALLENGE = 6
MAX_RECENT = 10
_SOON = timedelta(days=14)


class _Ahead(NamedTuple):
    phase: Phase
    deadline: datetime | None  # The team's own.


@dataclass(frozen=True)
class TeamPhase:
    """Where a team stands in a phase that is open or still to come."""

    phase: Phase
    has_opened: bool
    deadline: datetime | None  # With any extension that the team was granted.
    quota: Quota | None  # None while the phase takes no submissions.
    rank: int | None  # None if the team is not on the leaderboard, or that is hidden.
    ranked: int  # How many rows of the leaderboard have a rank.
    is_frozen: bool = False  # Whether the rank is that at the leaderboard's freeze.

    @property
    def closes_soon(self) -> bool:
        return self.deadline is not None and self.deadline - timezone.now() < _SOON


@dataclass(frozen=True)
class Participation:
    """A challenge for which a user has registered."""

    challenge: Challenge
    status: str  # That of the registration.
    team: Team | None
    phases: list[TeamPhase]  # The most urgent ones, soonest deadline first.
    further_phases: int


@dataclass(frozen=True)
class RecentSubmission:
    view: SubmissionView
    metric: Metric  # The phase's primary metric.


@dataclass(frozen=True)
class Notification:
    """A notice or a private message to the user's team, or an announcement of a challenge."""

    at: datetime
    challenge: Challenge
    title: str
    url: str


def invitations(user: User) -> QuerySet[Invitation]:
    """Return the invitations that still await a user's answer, newest first."""
    registrations = Registration.objects.filter(user=user, challenge=OuterRef("challenge"))
    received = invitation_rules.addressed_to(user).filter(challenge__in=visibility.challenges(user))
    # An invitation to the challenge itself is answered by registering.
    waiting = received.exclude(Q(team=None) & Exists(registrations))
    return waiting.select_related("challenge", "team").order_by("-pk")


def participations(user: User) -> list[Participation]:
    """List a user's challenges, with those that still have phases to come first."""
    teams = {each.challenge_id: each.team for each in user.memberships.select_related("team")}
    registrations = user.registrations.filter(challenge__in=visibility.challenges(user))
    found = []
    for registration in registrations.select_related("challenge").order_by("-pk"):
        team = teams.get(registration.challenge_id)
        ahead = _phases_ahead(team) if team else []
        shown = _team_phases(user, team, ahead[:MAX_PHASES_PER_CHALLENGE]) if team else []
        found.append(
            Participation(registration.challenge, registration.status, team, shown, len(ahead) - len(shown))
        )
    return sorted(found, key=lambda participation: not participation.phases)


def recent_submissions(user: User) -> list[RecentSubmission]:
    """List the latest submissions of a user's teams, with the scores that the user may see."""
    of_own_teams = Q(team__in=user.memberships.values("team")) | Q(uploaded_by=user)
    submissions = visibility.submissions(user).filter(
        of_own_teams, role=Submission.Role.ENTRY, phase__task__challenge__in=visibility.challenges(user)
    )
    views = [
        visibility.submission_status(user, submission)
        for submission in submissions.select_related("uploaded_by")[:MAX_RECENT]
    ]
    return [
        RecentSubmission(
            view, ranking_schemes.primary_metric(view.submission.phase, view.evaluation.protocol)
        )
        for view in views
    ]


def notifications(user: User) -> list[Notification]:
    """List the latest notices and messages to a user's teams, and their challenges' announcements."""
    visible = visibility.challenges(user)
    own_teams = Q(team__in=user.memberships.values("team")) | Q(team__last_member=user)
    notices = Notice.objects.filter(own_teams, team__challenge__in=visible).select_related("team__challenge")
    joined = user.registrations.filter(status=Registration.Status.APPROVED, challenge__in=visible)
    announcements = Announcement.objects.filter(challenge__in=joined.values("challenge"))
    teams = Team.objects.filter(Q(memberships__user=user) | Q(last_member=user), challenge__published=True)
    messages = PrivateMessage.objects.filter(by_organizer=True, submission__team__in=teams).order_by("-pk")
    found = [
        Notification(notice.created_at, notice.team.challenge, notice.title, _url_of(notice))
        for notice in notices[:MAX_RECENT]
    ] + [
        Notification(each.created_at, each.challenge, each.title, each.challenge.get_absolute_url())
        for each in announcements.select_related("challenge")[:MAX_RECENT]
    ]
    for message in messages.select_related("submission__phase__task__challenge")[:MAX_RECENT]:
        title = f"The organizers wrote about {message.submission.filename}"
        found.append(Notification(message.created_at, message.challenge, title, message.get_absolute_url()))
    return sorted(found, key=lambda notification: notification.at, reverse=True)[:MAX_RECENT]


def _url_of(notice: Notice) -> str:
    if notice.submission_id:
        return reverse("submission", args=[notice.submission_id])
    return reverse("team", args=[notice.team.challenge.slug])


def _phases_ahead(team: Team) -> list[_Ahead]:
    """List the phases that have not closed for a team, soonest deadline first.

    Among phases with the same deadline, those in which the team has submitted most come first.
    """
    now = timezone.now()
    grants = phases.grants_of(team)
    unrevealed = Phase.objects.filter(task__challenge=team.challenge_id, revealed_at=None)
    admitted = Q(qualified_only=False) | Q(pk__in=team.qualifications.values("phase"))
    counted = unrevealed.filter(admitted).annotate(
        sent=Count("submissions", filter=Q(submissions__team=team))
    )
    every = [
        _Ahead(phase, phases.deadline_with(phase, grants[phase.pk]))
        for phase in counted.select_related("task__challenge", "protocol").order_by("-sent", "opens_at", "pk")
    ]
    ahead = [each for each in every if each.deadline is None or now <= each.deadline]
    return sorted(ahead, key=lambda each: (each.deadline is None, each.deadline or now))


def _team_phases(user: User, team: Team, ahead: list[_Ahead]) -> list[TeamPhase]:
    now = timezone.now()
    running = [phase for phase, _ in ahead if phase.opens_at <= now and phase.protocol]
    quota_in = quotas.quotas_in(running, team, at=now)
    standings = {
        leaderboard.phase: (leaderboard, rows) for leaderboard, rows in visibility.placings_for(user, running)
    }
    found = []
    for phase, deadline in ahead:
        if phase not in standings:
            found.append(TeamPhase(phase, phase.opens_at <= now, deadline, quota=None, rank=None, ranked=0))
            continue
        leaderboard, rows = standings[phase]
        rank = min((row.place for row in rows if row.team_id == team.pk and row.place), default=None)
        is_frozen = leaderboard.type == BoardEntry.Board.FROZEN
        found.append(
            TeamPhase(phase, True, deadline, quota_in[phase], rank, len(rows) if rank else 0, is_frozen)
        )
    return found
