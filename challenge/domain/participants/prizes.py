"""Mark a team as listed, but not for a prize. It keeps its rank.

Organizers set and clear the mark. A member's registration and a merge can set it too, but never clear it.
"""

from django.db import transaction

from challenge.domain.common import audit, locks
from challenge.domain.errors import Conflict, Refused
from challenge.domain.jobs import mail
from challenge.domain.leaderboards import statistics
from challenge.models import Answer, Challenge, Team, User

# The team reads these, so they name neither the member nor the question.
_BY_REGISTRATION = (
    "A member's registration rules out prizes. The team keeps its rank. If this is a mistake, ask the "
    "organizers to change it."
)
_BY_MERGE = (
    "A team that was not for a prize has merged into yours. Your team keeps its rank. If this is a mistake, "
    "ask the organizers to change it."
)


@transaction.atomic
def decide(team: Team, *, not_for_prize: bool, reason: str, by: User) -> None:
    """Set or clear a team's mark on an organizer's decision, and tell the team the reason."""
    if not reason.strip():
        raise Refused("no-reason", "Give a reason for your decision. It is sent to the team.")
    if not _change(team, not_for_prize=not_for_prize, reason=reason, by=by):
        raise Conflict("no-change", "Your decision is already in effect, so nothing was changed.")


def ticked_boxes(user: User, challenge: Challenge) -> set[str]:
    """Return the slugs of the questions whose box rules out prizes, and which a user has ticked.

    A tick under an earlier wording counts until the user answers the new one.
    """
    slugs = challenge.questions.filter(retired_at=None, not_for_prize=True).values("slug")
    answers = Answer.objects.filter(
        registration__challenge=challenge,
        registration__user=user,
        question__slug__in=slugs,
        question__not_for_prize=True,
    )
    latest = dict(answers.order_by("question_id").values_list("question__slug", "text"))
    return {slug for slug, text in latest.items() if text == Answer.TICKED}


def would_mark_a_new_team(user: User, challenge: Challenge) -> bool:
    """Return whether a team that a user joins becomes not for a prize."""
    own = challenge.teams.filter(memberships__user=user, not_for_prize=True).first()
    merges_marked_team = own is not None and own.memberships.count() == 1
    return merges_marked_team or bool(ticked_boxes(user, challenge))


def follow_member(user: User, team: Team) -> None:
    """Mark a team if this member of it has ticked a box that rules out prizes."""
    locks.require_challenge_lock(team.challenge)
    if ticked_boxes(user, team.challenge):
        _change(team, not_for_prize=True, reason=_BY_REGISTRATION, by=None)


def follow_merge(former: Team, *, into: Team) -> None:
    """Mark a team into which a marked team merges, so that merging cannot shed the mark."""
    locks.require_challenge_lock(into.challenge)
    if former.not_for_prize:
        _change(into, not_for_prize=True, reason=_BY_MERGE, by=None)


def _change(team: Team, *, not_for_prize: bool, reason: str, by: User | None) -> bool:
    """Set or clear the mark, and return whether that changed it."""
    locked = locks.lock_challenge(team.challenge)
    team.refresh_from_db(fields=["not_for_prize"])
    action = "team.not-for-prize" if not_for_prize else "team.for-prize"
    if not audit.save_changes(by, action, team, {"not_for_prize": not_for_prize}, reason=reason, public=True):
        return False
    for phase in locked:
        if phase.revealed_at:  # No rank changes, but this job also takes the new snapshot.
            statistics.request_job(phase)
    title = "Your team is listed, but not for a prize" if not_for_prize else "Your team can win a prize again"
    mail.notify_team(team, title, reason)
    return True
