"""Choose the teams that may take part in a phase that is only for qualified teams."""

from uuid import UUID

from django.contrib.auth.models import AnonymousUser
from django.db import transaction

from challenge.domain.access import visibility
from challenge.domain.analysis import overall
from challenge.domain.common import audit, locks, phases
from challenge.domain.errors import Conflict, NotFound
from challenge.domain.jobs import mail
from challenge.domain.participants import teams
from challenge.models import BoardEntry, Phase, Team, User


@transaction.atomic
def qualify(phase: Phase, team: Team, *, by: User) -> None:
    phase = locks.lock_phase(phase)
    team.refresh_from_db()
    teams.require_not_disqualified(team)
    if team.dissolved_at:
        raise Conflict("dissolved", f"{team.name} has been dissolved.")
    if not _add(phase, team, by=by):
        raise Conflict("no-change", f"{team.name} has already qualified.")


@transaction.atomic
def qualify_best(phase: Phase, *, source: Phase, count: int, by: User) -> list[Team]:
    """Qualify the teams that rank `count` or better in another phase, and return those that are new.

    The ranks are those that everyone sees, since who qualifies would otherwise give hidden scores away.
    """
    locked = {each.pk: each for each in locks.lock_challenge(phase.challenge)}
    ranks = _public_ranks(locked[source.pk])
    best = phase.challenge.teams.filter(pk__in=[team for team, rank in ranks.items() if rank <= count])
    # A team that has merged since stays on a closed phase's leaderboard, and lives on in the one it joined.
    successors = (
        teams.team_of(team.last_member, phase.challenge) if team.last_member else team
        for team in best.order_by("name")
    )
    return [
        team for team in successors if team and not team.dissolved_at and _add(locked[phase.pk], team, by=by)
    ]


@transaction.atomic
def withdraw(phase: Phase, team: Team, *, reason: str, by: User) -> None:
    """Take a team's qualification back. The submissions that it has made still count."""
    phase = locks.lock_phase(phase)
    qualification = phase.qualifications.filter(team=team).first()
    if qualification is None:
        raise NotFound("not-found", f"{team.name} has not qualified for this phase.")
    audit.record(by, "qualification.withdrawn", qualification, reason=reason)
    qualification.delete()
    mail.notify_team(team, f"Your team is no longer qualified for {_name_of(phase)}", reason)


def _public_ranks(source: Phase) -> dict[UUID, int]:
    [(leaderboard, placings)] = visibility.placings_for(AnonymousUser(), [source])
    if leaderboard.type in (None, BoardEntry.Board.FROZEN):
        message = (
            f"The leaderboard of {_name_of(source)} is hidden or frozen. Reveal its final results first."
        )
        raise Conflict("hidden", message)
    ranks = overall.team_ranks((placing.team_id, placing.place) for placing in placings if placing.place)
    if not ranks:
        raise Conflict("no-ranks", f"No team has a rank in {_name_of(source)} yet. Its leaderboard says why.")
    return ranks


def _add(phase: Phase, team: Team, *, by: User) -> bool:
    """Qualify a team and tell it so. Return False if it had qualified already."""
    locks.require_phase_lock(phase)
    qualification, is_new = phase.qualifications.get_or_create(team=team)
    if is_new:
        audit.record(by, "qualification.given", qualification)
        text = f"Your team can submit to this phase from {phases.format_time(phase.opens_at)} on."
        mail.notify_team(team, f"Your team has qualified for {_name_of(phase)}", text)
    return is_new


def _name_of(phase: Phase) -> str:
    return f"{phase.task.title}, {phase.title}"
