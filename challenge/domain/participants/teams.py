"""Create and rename teams, and decide who may compete. A person is in at most one team in each challenge."""

from django.contrib.auth.models import AnonymousUser
from django.db import IntegrityError, transaction
from django.db.models import CharField, Q, QuerySet
from django.db.models.functions import Cast

from challenge.domain.common import locks, names
from challenge.domain.errors import Conflict, Forbidden, Refused
from challenge.domain.participants import prizes
from challenge.infrastructure.prepared_queries import Parameter, PreparedQuery
from challenge.models import (
    AuditEvent,
    Challenge,
    Membership,
    Phase,
    Registration,
    Sanction,
    Submission,
    Team,
    TruthUpload,
    User,
)

# Each of these audited actions shows the user ground truth, or a Result with full feedback.
_HANDLING_GROUND_TRUTH = (
    "truth.uploaded",
    "truth.downloaded",
    "challenge.exported",
    "test.uploaded",
    "baseline.uploaded",
    "result.downloaded",
    "artifact.downloaded",
)


def team_of(user: User | AnonymousUser, challenge: Challenge) -> Team | None:
    if not isinstance(user, User):
        return None
    for team in _teams_of(user.pk, challenge.pk):
        team.challenge = challenge
        return team
    return None


@PreparedQuery
def _teams_of(user: Parameter, challenge: Parameter) -> QuerySet[Team]:
    return Team.objects.filter(memberships__challenge=challenge, memberships__user=user)


def require_team(user: User | AnonymousUser, challenge: Challenge) -> Team:
    team = team_of(user, challenge)
    if team is None:
        raise Forbidden(
            "not-joined", f"You are not on a team in {challenge.title}. Join the challenge on its page first."
        )
    return team


def require_not_disqualified(team: Team) -> None:
    if team.sanction == Sanction.DISQUALIFIED:
        raise Forbidden("disqualified", f"{team.name} is disqualified. The team's page gives the reason.")


def require_qualified(team: Team, phase: Phase) -> None:
    """Refuse a team that has not qualified for a phase that is only for qualified teams."""
    if phase.qualified_only and not phase.qualifications.filter(team=team).exists():
        message = f"{phase.title} is only for qualified teams, and {team.name} is not among them."
        raise Forbidden("not-qualified", message)


def require_may_compete(team: Team) -> None:
    """Refuse a team that is disqualified, or that has a member with access to the ground truth."""
    require_not_disqualified(team)
    if insiders := _insiders(team.pk, team.challenge_id):
        message = (
            f"{insiders[0]} is or was an admin with access to this challenge's ground truth, so {team.name} "
            "cannot submit while they are a member."
        )
        raise Forbidden("admin", message)


@PreparedQuery
def _insiders(team: Parameter, challenge: Parameter) -> QuerySet[User]:
    return admins_with_access(challenge).filter(pk__in=Team.people_of(team)).order_by("pk")


def require_no_admin_access(user: User, challenge: Challenge) -> None:
    """Refuse a user who has or had access to a challenge's ground truth as an admin."""
    if admins_with_access(challenge).filter(pk=user.pk).exists():
        message = (
            "Admins can download the ground truth, so they cannot compete. Nor can anyone else who has "
            "had access to it."
        )
        raise Forbidden("admin", message)


def has_organized(user: User, challenge: Challenge) -> bool:
    """Return whether a user is, or ever was, one of a challenge's organizers."""
    removals = AuditEvent.objects.filter(
        challenge=challenge, action="organizer.removed", before__user=user.pk
    )
    return challenge.organizers.filter(pk=user.pk).exists() or removals.exists()


def admins_with_access(challenge: Challenge | Parameter) -> QuerySet[User]:
    """Find the users who had access to a challenge's ground truth as admins, and therefore cannot compete.

    These are the present admins, and those who were admins while the challenge had ground truth. The audit
    log misses an admin who was demoted directly in the database, but it does record their uploads and
    downloads.
    """
    handled = AuditEvent.objects.filter(challenge=challenge, action__in=_HANDLING_GROUND_TRUTH)
    first_upload = TruthUpload.objects.filter(phase__task__challenge=challenge).order_by("created_at")
    stepped_down = AuditEvent.objects.filter(
        action="user.changed", before__is_superuser=True, at__gte=first_upload.values("created_at")[:1]
    )
    was_admin = Q(id_as_text__in=stepped_down.values("subject_id"))
    users = User.objects.alias(id_as_text=Cast("pk", CharField()))
    return users.filter(Q(is_superuser=True) | Q(pk__in=handled.values("actor")) | was_admin)


@transaction.atomic
def create(*, challenge: Challenge, user: User, name: str) -> Team:
    """Create a team with a registered user as its only member.

    If the user already has a team, return that one.
    """
    locks.lock_challenge(challenge)
    if existing := team_of(user, challenge):
        return existing
    require_registered(user, challenge)
    team = _save_with_name(Team(challenge=challenge), name)
    Membership.objects.create(challenge=challenge, user=user, team=team)
    # The user's earlier submissions count against the new team, even if the user leaves it again.
    team.brought_runs.add(*Submission.objects.filter(borne_by=user, phase__task__challenge=challenge))
    prizes.follow_member(user, team)
    return team


@transaction.atomic
def rename(team: Team, name: str) -> None:
    locks.lock_challenge(team.challenge)
    team.refresh_from_db()
    if team.verified or team.sanction == Sanction.DISQUALIFIED:
        raise Conflict("fixed", "A team that has been verified or disqualified cannot be renamed.")
    _save_with_name(team, name)


def require_registered(user: User, challenge: Challenge) -> None:
    require_no_admin_access(user, challenge)
    if not challenge.registrations.filter(user=user, status=Registration.Status.APPROVED).exists():
        raise Forbidden("not-registered", f"Register for {challenge.title} first.")


def _save_with_name(team: Team, name: str) -> Team:
    """Save a team under a name, or refuse the name if it looks the same as another team's."""
    locks.require_challenge_lock(team.challenge)
    team.name = " ".join(names.clean_line(name).split())
    if not team.name:
        raise Refused("name", "A team's name needs at least one visible character.")
    taken = Conflict("name-taken", f"There is already a team named {team.name}.")
    others = team.challenge.teams.exclude(pk=team.pk).values_list("name", flat=True)
    if names.comparable(team.name) in map(names.comparable, others):
        raise taken
    try:
        with transaction.atomic():
            team.save(update_fields=None if team._state.adding else ["name"])
    # The database may fold upper and lower case differently from Python.
    except IntegrityError:
        raise taken from None
    return team
