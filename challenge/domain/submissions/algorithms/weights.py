"""Keep the archives of model weights that users upload apart from their algorithms' images."""

import re

from django.conf import settings
from django.core.files import File
from django.db import transaction
from django.db.models import Q, QuerySet

from challenge.domain.access import visibility
from challenge.domain.common import files, locks, names
from challenge.domain.errors import NotFound, OverQuota, Refused
from challenge.domain.participants import teams
from challenge.models import Challenge, Phase, User, Weights

MAX_PER_USER = 10


def usable_by(user: User, challenge: Challenge) -> QuerySet[Weights]:
    """Return the weights that a user or their teammates have uploaded to a challenge, newest first."""
    teammates = challenge.memberships.filter(team__memberships__user=user).values("user")
    return challenge.weights.filter(Q(user=user) | Q(user__in=teammates)).select_related("file", "user")


def may_upload_any(user: User) -> bool:
    """Return whether a user is in a team of any challenge that takes algorithms."""
    return user.memberships.filter(challenge__tasks__phases__takes_algorithms=True).exists()


def add(phase: Phase, content: File[bytes], *, by: User) -> Weights:
    """Store an archive of weights, for any of the challenge's phases that take algorithms."""
    _require_may_add(phase, by)
    files.require_allowed_size(content.size, settings.IMAGE_LIMIT_BYTES)
    file = files.store(content)
    filename = names.clean_line(content.name or "")[:255] or "weights"
    with transaction.atomic():
        locks.lock_challenge(phase.challenge)
        _require_may_add(phase, by)
        return Weights.objects.update_or_create(
            challenge=phase.challenge, user=by, file=file, defaults={"filename": filename}
        )[0]


def remove(challenge: Challenge, sha256: str, *, by: User) -> None:
    """Take weights off the list of a user's team. The submissions that use them keep them."""
    Weights.objects.filter(pk__in=usable_by(by, challenge).filter(file=sha256).values("pk")).delete()


def find(phase: Phase, sha256: str, *, user: User) -> files.StoredContent | None:
    """Return the weights that a submission names by their SHA-256, or None if it names none.

    They must be on the list of the user's team, or belong to one of its submissions.
    """
    if not sha256:
        return None
    _require_algorithms(phase)
    if not re.fullmatch("[0-9a-f]{64}", sha256):
        raise Refused("no-weights", "Name the weights by their SHA-256, which is 64 hexadecimal digits.")
    if listed := usable_by(user, phase.challenge).filter(file=sha256).first():
        return files.StoredContent(listed.file, listed.filename)
    earlier = (
        visibility.submissions(user).filter(phase__task__challenge=phase.challenge, weights=sha256).first()
    )
    if earlier is None or earlier.weights is None:
        raise NotFound("no-weights", "Your team has no such weights. Upload them first, and then the image.")
    return files.StoredContent(earlier.weights, earlier.weights_name)


def _require_may_add(phase: Phase, user: User) -> None:
    _require_algorithms(phase)
    if not visibility.organizes(user, phase.challenge):
        teams.require_may_compete(teams.require_team(user, phase.challenge))
    if phase.challenge.weights.filter(user=user).count() >= MAX_PER_USER:
        raise OverQuota(
            "too-many-weights", f"You can keep {MAX_PER_USER} archives of weights. Remove one first."
        )


def _require_algorithms(phase: Phase) -> None:
    if not phase.takes_algorithms:
        raise Refused("no-algorithms", f"{phase.title} takes result files, and so no weights.")
