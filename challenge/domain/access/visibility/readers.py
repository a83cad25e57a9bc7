"""Decide which challenges, submissions, snapshots and materials a reader may open."""

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet
from django.utils import timezone

from challenge.domain.common import phases
from challenge.domain.errors import Forbidden, Refused
from challenge.domain.participants import teams
from challenge.domain.participants.paperwork import agreements as agreement_rules
from challenge.models import (
    Agreement,
    Attachment,
    Challenge,
    Phase,
    Snapshot,
    Submission,
    User,
)

Reader = User | AnonymousUser


def organizes(reader: Reader, challenge: Challenge) -> bool:
    """Return whether a reader has an organizer's rights in a challenge.

    Admins have them in every challenge.
    """
    return isinstance(reader, User) and (
        reader.is_superuser or challenge.organizers.filter(pk=reader.pk).exists()
    )


def challenges(reader: Reader) -> QuerySet[Challenge]:
    """Return the challenges that a reader can open: the published ones, and the drafts that they organize."""
    if not isinstance(reader, User):
        return Challenge.objects.filter(published=True)
    if reader.is_superuser:
        return Challenge.objects.all()
    return Challenge.objects.filter(Q(published=True) | Q(pk__in=reader.organized.all()))


def submissions(reader: User) -> QuerySet[Submission]:
    """Return the submissions that a user can open: their own, and all in the challenges
    that they organize.
    """
    found = Submission.objects.select_related("phase__task__challenge", "phase__protocol", "team", "file")
    if reader.is_superuser:
        return found
    return found.filter(own_filter(reader) | Q(phase__task__challenge__in=reader.organized.all()))


def own_filter(reader: User) -> Q:
    """Build a query filter for a user's own submissions: those of their teams, and any they uploaded for a
    former team.
    """
    acts_for = Q(team__in=reader.memberships.values("team")) | Q(team__last_member=reader)
    return acts_for | Q(uploaded_by=reader, role=Submission.Role.ENTRY)


def snapshots(reader: Reader) -> QuerySet[Snapshot]:
    """Return the permanent, citable copies (snapshots) of final leaderboards that a user may open.

    A copy that was ever public stays public.
    """
    return Snapshot.objects.filter(Q(was_published=True) | Q(phase__task__challenge__in=challenges(reader)))


def agreements(reader: Reader, challenge: Challenge) -> QuerySet[Agreement]:
    """Return the versions of an agreement that a reader can open: the present one, and any they accepted."""
    if organizes(reader, challenge):
        return challenge.agreements.all()
    accepted = reader.acceptances.values("agreement") if isinstance(reader, User) else []
    return challenge.agreements.filter(Q(ended_at=None) | Q(pk__in=accepted))


def awaits_agreement(reader: User, challenge: Challenge) -> bool:
    """Return whether a challenge's data is withheld from a reader until they accept its present agreement."""
    return agreement_rules.is_awaited(reader, challenge) and not organizes(reader, challenge)


def require_agreement(reader: User, challenge: Challenge) -> None:
    if awaits_agreement(reader, challenge):
        raise agreement_rules.refusal_for(reader, challenge)


def require_materials(reader: Reader, phase: Phase) -> None:
    """Refuse a reader who may not download a phase's starter kit, sample submission, case list and
    attachments.

    Organizers always may, and members of a qualified team may from the phase's release date, once they have
    accepted any data-use agreement.
    """
    require_release(reader, phase)
    assert isinstance(reader, User)  # A visitor has no team.
    require_agreement(reader, phase.challenge)


def require_release(reader: Reader, phase: Phase) -> None:
    """Refuse a reader to whom a phase's data has not been released, whether or not they accept its terms."""
    if not organizes(reader, phase.challenge):
        teams.require_qualified(teams.require_team(reader, phase.challenge), phase)
        if timezone.now() < (release := phases.release_time(phase)):
            message = (
                f"The starter kit and data of {phase.title} are released on {phases.format_time(release)}."
            )
            raise Forbidden("not-released", message)


def has_materials(reader: Reader, phase: Phase) -> bool:
    """Return whether a phase's data is released to a reader, who may still have to accept its terms."""
    try:
        require_release(reader, phase)
    except Refused:
        return False
    return True


def attachments(reader: Reader, phase: Phase) -> QuerySet[Attachment]:
    require_materials(reader, phase)
    return phase.attachments.select_related("file")
