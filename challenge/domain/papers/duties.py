"""Work out which teams are asked for a method paper, by when, and what they have sent."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from challenge.models import (
    Challenge,
    Evaluation,
    Paper,
    PaperExtension,
    Phase,
    Qualification,
    Sanction,
    Submission,
    Team,
    User,
)


@dataclass(frozen=True)
class Duty:
    """Where one team stands with the method paper of one phase."""

    phase: Phase
    team: Team
    deadline: datetime | None  # The team's own.
    paper: Paper | None  # It may have been rejected.
    has_entered: bool  # Whether the team has a submission that can be ranked in the phase.

    @property
    def key(self) -> str:
        return f"{self.phase.pk}:{self.team.pk}"

    @property
    def phase_name(self) -> str:
        return f"{self.phase.task.title}, {self.phase.title}"

    @property
    def is_met(self) -> bool:
        return self.paper is not None and self.paper.rejected_at is None

    @property
    def costs_rank(self) -> bool:
        """Return whether the team gets no final rank in the phase as things stand."""
        return self.phase.paper == Phase.PaperRule.REQUIRED and not self.is_met

    @property
    def is_extended(self) -> bool:
        return self.deadline != self.phase.paper_closes_at

    def is_open(self, at: datetime) -> bool:
        return self.deadline is None or at <= self.deadline


def phases_with_papers(challenge: Challenge) -> QuerySet[Phase]:
    with_papers = Phase.objects.filter(task__challenge=challenge).exclude(paper=Phase.PaperRule.NONE)
    return with_papers.select_related("task").order_by("task", "opens_at", "pk")


def entries() -> QuerySet[Submission]:
    """Return the submissions by which teams have entered phases, which are the valid or unscored ones."""
    departures = Team.left_phases.through.objects.filter(team=OuterRef("team"), phase=OuterRef("phase"))
    return Submission.objects.filter(
        ~Exists(departures),
        sanction=Sanction.NONE,
        team__sanction=Sanction.NONE,
        evaluations__protocol=F("phase__protocol"),
        evaluations__status__in=Evaluation.SCORED_OR_UNFINISHED,
    ).order_by()


def of_teams(phases: Sequence[Phase], teams: Collection[Team]) -> list[Duty]:
    """Return the duty of each of these teams in each of these phases, in three queries."""
    among = Q(phase__in=phases)
    if len(teams) <= 100:  # SQLite limits the values in one query.
        among &= Q(team__in=teams)
    papers = {(each.phase_id, each.team_id): each for each in Paper.objects.filter(among)}
    extensions = {(each.phase_id, each.team_id): each for each in PaperExtension.objects.filter(among)}
    entered = set(entries().filter(among).values_list("phase", "team").distinct())
    return [
        Duty(
            phase=phase,
            team=team,
            deadline=_deadline(phase, extensions.get((phase.pk, team.pk))),
            paper=papers.get((phase.pk, team.pk)),
            has_entered=(phase.pk, team.pk) in entered,
        )
        for phase in phases
        for team in teams
    ]


def of_team(phase: Phase, team: Team) -> Duty:
    return of_teams([phase], [team])[0]


def of_user(user: User, challenge: Challenge, phases: Sequence[Phase] | None = None) -> list[Duty]:
    """List the papers that a user can send or has sent, in some phases or in all that take papers.

    They are those of the user's team. A team that merged into it stays on the leaderboards of the phases that
    had closed, so its last member also sends its papers for those.
    """
    phases = list(phases_with_papers(challenge)) if phases is None else phases
    if not phases:
        return []
    own = Q(pk__in=user.memberships.values("team")) | Q(last_member=user)
    teams = list(challenge.teams.filter(own).order_by("-created_at"))
    every = of_teams(phases, teams)
    qualified = set(Qualification.objects.filter(team__in=teams).values_list("phase", "team"))
    of_former_teams = {duty.phase for duty in every if duty.team.dissolved_at and duty.has_entered}

    def could_enter(duty: Duty) -> bool:
        is_admitted = not duty.phase.qualified_only or (duty.phase.pk, duty.team.pk) in qualified
        return is_admitted and not duty.team.dissolved_at and duty.phase not in of_former_teams

    return [duty for duty in every if duty.has_entered or duty.paper or could_enter(duty)]


def in_phase(phase: Phase) -> list[Duty]:
    """List the duties of the teams that have entered a phase, sent a paper or got a later deadline."""
    concerned = Q(pk__in=entries().filter(phase=phase).values("team"))
    concerned |= Q(pk__in=phase.papers.values("team")) | Q(pk__in=phase.paper_extensions.values("team"))
    teams = sorted(phase.challenge.teams.filter(concerned), key=lambda team: team.name.casefold())
    return of_teams([phase], teams)


def entries_without_paper() -> QuerySet[Submission]:
    """Return the submissions whose teams lack a paper that their phase requires."""
    sent = Paper.objects.counting().filter(phase=OuterRef("phase"), team=OuterRef("team"))
    return entries().filter(~Exists(sent), phase__paper=Phase.PaperRule.REQUIRED)


def teams_without_paper(phase: Phase) -> set[UUID]:
    """Return the ids of the teams that have entered a phase, and lack a paper that it requires."""
    if phase.paper != Phase.PaperRule.REQUIRED:
        return set()
    return set(entries_without_paper().filter(phase=phase).values_list("team", flat=True))


def _deadline(phase: Phase, extension: PaperExtension | None) -> datetime | None:
    if phase.paper_closes_at is None or extension is None:
        return phase.paper_closes_at
    return max(phase.paper_closes_at, extension.closes_at)
