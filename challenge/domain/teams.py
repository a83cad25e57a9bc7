"""Joining a challenge."""

from django.contrib.auth.models import AnonymousUser
from django.db import IntegrityError, transaction

from challenge.domain.refusals import Conflict, Forbidden
from challenge.models import Challenge, Membership, Team, User


def team_of(user: User | AnonymousUser, challenge: Challenge) -> Team | None:
    if not isinstance(user, User):
        return None
    return Team.objects.filter(challenge=challenge, memberships__user=user).first()


def require_team(user: User, challenge: Challenge) -> Team:
    team = team_of(user, challenge)
    if team is None:
        raise Forbidden("not-joined", f"Join {challenge.title} on its page first.")
    return team


def join(*, challenge: Challenge, user: User, team_name: str) -> Team:
    """Make `user` a team of one. Joining again changes nothing."""
    try:
        with transaction.atomic():
            team = Team.objects.create(challenge=challenge, name=" ".join(team_name.split()))
            Membership.objects.create(challenge=challenge, user=user, team=team)
    except IntegrityError:
        if existing := team_of(user, challenge):
            return existing
        raise Conflict("name-taken", f"There is already a team named {team_name}.") from None
    return team
